//! Turns a pattern such as `(and x (sub x 1))` into code, either as it stands or with one detail wrong.
//!
//! Types are inferred from the outside in. A comparison's operands have the pattern's subject type.
//!
//! | word | meaning |
//! |---|---|
//! | `x`, `y`, `z` | operands, each evaluated once |
//! | `test`, `cmp` | any condition, and any comparison operator |
//! | `(if c a b)`, `(? c a b)` | a choice that evaluates one arm, and one that may evaluate both |
//! | `c`, `small`, `divisor` | a new constant at each use |
//! | `k`, `w`, `w-k`, `2^k`, `2^k-1` | a bit count, the type's width, and constants made of them |

use super::function::{Function, get, number, trace};
use crate::operators::{OPERATORS, Operator, comparisons};
use crate::types::Type::{self, I32, I64};

const OPERANDS: [&str; 3] = ["x", "y", "z"];

/// Operators that a careless rule could take for one another. None can trap where its neighbours cannot.
const LOOKALIKES: [&[&str]; 12] = [
    &["eq", "ne", "lt_s", "lt_u", "gt_s", "gt_u", "le_s", "le_u", "ge_s", "ge_u", "lt", "gt", "le", "ge"],
    &["add", "sub", "mul", "div"],
    &["and", "or", "xor", "add"],
    &["shl", "shr_s", "shr_u", "rotl", "rotr"],
    &["div_s", "div_u", "rem_s", "rem_u"],
    &["neg", "abs"],
    &["min", "max"],
    &["extend8_s", "extend16_s", "extend32_s"],
    &["extend_i32_s", "extend_i32_u"],
    &["convert_i32_s", "convert_i32_u"],
    &["trunc_sat_f32_s", "trunc_sat_f32_u"],
    &["trunc_sat_f64_s", "trunc_sat_f64_u"],
];

struct Term<'p> {
    word: &'p str,
    operands: Vec<Term<'p>>,
}

impl<'p> Term<'p> {
    fn parse(text: &mut &'p str) -> Term<'p> {
        let is_list = skip(text, '(');
        let word;
        (word, *text) = text.split_at(text.find([' ', ')']).unwrap_or(text.len()));
        let mut operands = Vec::new();
        while is_list && !skip(text, ')') {
            operands.push(Term::parse(text));
        }
        Term { word, operands }
    }

    fn size(&self) -> usize {
        1 + self.operands.iter().map(Term::size).sum::<usize>()
    }
}

fn skip(text: &mut &str, bracket: char) -> bool {
    *text = text.trim_start();
    text.strip_prefix(bracket).map(|rest| *text = rest).is_some()
}

fn operator_named(name: &str) -> Option<&'static Operator> {
    OPERATORS.iter().find(|operator| operator.name == name)
}

impl Function<'_> {
    /// An expression of type `result`. Half of them are near misses, and some have an inner value with a second user.
    pub fn instantiate(&mut self, pattern: &str, subject: Type, result: Type) -> String {
        let term = Term::parse(&mut { pattern });
        let (flawed, shared) = (self.rng.usize(..2 * term.size()), self.rng.usize(..4 * term.size()));
        let k = if self.one_in(3) { self.pick(&[1, 8, 16, 24, 31]) } else { self.rng.u32(1..subject.bits()) };
        let (operands, before, after) = Default::default();
        let mut instance = Instance { function: self, subject, k, terms: 0, flawed, shared, operands, before, after };
        let code = instance.term(&term, result);
        format!("(block (result {result}) {}{code} {})", instance.before, instance.after)
    }
}

struct Instance<'f, 'a> {
    function: &'f mut Function<'a>,
    subject: Type,
    k: u32,
    /// How many terms have been written, and which of them are to be wrong and to have a second user.
    terms: usize,
    flawed: usize,
    shared: usize,
    /// The name, type and code of each operand so far.
    operands: Vec<(String, Type, String)>,
    before: String,
    after: String,
}

impl Instance<'_, '_> {
    fn term(&mut self, term: &Term, ty: Type) -> String {
        let (is_flawed, is_shared) = (self.terms == self.flawed, self.terms == self.shared);
        self.terms += 1;
        let code = match (term.word, &term.operands[..]) {
            ("test", []) => self.function.steering_condition(),
            (name, []) if OPERANDS.contains(&name) => {
                let name = if is_flawed { self.function.pick(&OPERANDS) } else { name };
                self.operand(name, ty)
            }
            (word, []) => self.constant(word, ty, is_flawed),
            (word @ ("if" | "?"), [condition, then, otherwise]) => {
                let (condition, mut arms) =
                    (self.term(condition, I32), [then, otherwise].map(|arm| self.term(arm, ty)));
                if word == "if" {
                    self.function.lazy_choice(ty, condition, arms)
                } else {
                    arms.rotate_left(is_flawed.into());
                    self.function.choice(ty, condition, arms)
                }
            }
            _ => self.operation(term, ty, is_flawed),
        };
        if !is_shared {
            return code;
        }
        let local = self.function.private_local(ty);
        self.after += &trace(ty, &get(local));
        format!("(local.tee {local} {code})")
    }

    fn operand(&mut self, name: &str, ty: Type) -> String {
        if let Some((.., code)) = self.operands.iter().find(|known| known.0 == name && known.1 == ty) {
            return code.clone();
        }
        let code = self.function.held_operand(ty, &mut self.before);
        self.operands.push((name.to_owned(), ty, code.clone()));
        code
    }

    fn constant(&mut self, word: &str, ty: Type, is_flawed: bool) -> String {
        let (k, width) = (i128::from(self.k), i128::from(ty.bits()));
        let value = match word {
            "c" => return self.function.constant(ty),
            "small" => self.function.rng.i128(-9..42),
            // Not 0 or -1, even when it is off by one.
            "divisor" => self.function.pick(&[3, 4, 5, 7, 10, 16, 100, 255, 641, 65535, -3, -8, -10]),
            "k" => k,
            "w" => width,
            "w-k" => width - k,
            "2^k" => 1 << k,
            "2^k-1" => (1 << k) - 1,
            _ if ty.is_float() => {
                let value: f64 = word.parse().unwrap();
                let value = if is_flawed { self.function.pick(&[-value, -value, value + 1.0]) } else { value };
                return format!("({ty}.const {value:?})");
            }
            _ => word.parse().unwrap(),
        };
        number(ty, value + if is_flawed { self.function.pick(&[-1, 1]) } else { 0 })
    }

    fn operation(&mut self, term: &Term, ty: Type, is_flawed: bool) -> String {
        let mut name = if term.word == "cmp" { self.function.pick(comparisons(self.subject)) } else { term.word };
        let is_test = name == "eqz" || comparisons(self.subject).contains(&name);
        let prefix = if is_test { self.subject } else { ty };
        let named = |name: &str| operator_named(&format!("{prefix}.{name}"));
        let original = named(name).unwrap_or_else(|| panic!("there is no {prefix}.{name}"));
        let mut operands: Vec<String> =
            term.operands.iter().zip(&original.operands).map(|(operand, ty)| self.term(operand, *ty)).collect();
        if is_flawed && operands.len() == 2 && !original.is_integer_division() && self.function.rng.bool() {
            operands.reverse();
        } else if is_flawed && let Some(group) = LOOKALIKES.iter().find(|group| group.contains(&name)) {
            name = self.function.pick(group);
        }
        let code = named(name).unwrap_or(original).apply(&operands);
        if is_test && ty == I64 { format!("(i64.extend_i32_u {code})") } else { code }
    }
}
