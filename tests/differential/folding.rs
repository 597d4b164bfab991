//! Constant folding against execution: every scalar operator on edge values, with each mix of constant and variable
//! operands. The optimizer folds or rewrites what the interpreter and Wasmi compute.

use fastrand::Rng;
use skerry::{Module, Store};

use crate::operators::{OPERATORS, Operator};
use crate::scalar::Scalar::{self, F32, F64, I32, I64};
use crate::scalar::{SCRATCH_LOCALS, clause, constant};
use crate::support::guest::Guest;
use crate::support::mode::in_every_mode;
use crate::support::oracle;
use crate::support::value::{Call, Value};

/// Enough calls that the eager modes run a function both interpreted and compiled.
const LEAST_CALLS: usize = 4;

/// Expressions that cannot trap share a function, as its results: a compile for each would take minutes.
const EXPRESSIONS_PER_FUNCTION: usize = 16;

/// A module of small functions, and the calls that try them.
#[derive(Default)]
struct Suite {
    functions: Vec<String>,
    calls: Vec<Call>,
}

impl Suite {
    /// Adds a function that returns `expressions`, and a call for each list of arguments.
    fn add(&mut self, parameters: &[Scalar], result: Scalar, expressions: &[String], arguments: &[Vec<Value>]) {
        // The name is all that a failure shows, so it is the code itself.
        let body = expressions.join(" ");
        let name = format!("{}: {body}", self.functions.len());
        let (parameters, results) = (clause("param", parameters), clause("result", &vec![result; expressions.len()]));
        self.functions.push(format!("(func (export {name:?}) {parameters} {results} {SCRATCH_LOCALS} {body})"));
        let arguments = arguments.iter().cycle().take(arguments.len().max(LEAST_CALLS));
        self.calls.extend(arguments.map(|arguments| Call::new(&name, arguments.clone())));
    }

    /// Adds `operator` on each list of operands, in each context that its result can appear in.
    fn add_uses(&mut self, operator: &Operator, operands: &[Vec<String>], parameters: &[Scalar], calls: &[Vec<Value>]) {
        let may_trap = operator.is_integer_division() || operator.is_trapping_conversion();
        for group in operands.chunks(if may_trap { 1 } else { EXPRESSIONS_PER_FUNCTION }) {
            let uses: Vec<String> = group.iter().flat_map(|operands| uses_of(operator, operands)).collect();
            self.add(parameters, operator.result, &uses, calls);
        }
    }

    fn add_operator(&mut self, operator: &Operator) {
        let types = &operator.operands[..];
        let inputs = edge_inputs(types);
        let parameter = |index| format!("(local.get {index})");
        self.add_uses(operator, &[(0..types.len()).map(parameter).collect()], types, &inputs);

        let constants: Vec<Vec<String>> =
            inputs.iter().map(|input| input.iter().copied().map(constant).collect()).collect();
        self.add_uses(operator, &constants, &[], &[vec![]]);

        if let [ty, _] = *types {
            let edges = ty.edges();
            let mut mixed = vec![vec![parameter(0), parameter(0)]];
            for &edge in &edges {
                mixed.extend([vec![parameter(0), constant(edge)], vec![constant(edge), parameter(0)]]);
            }
            self.add_uses(operator, &mixed, &[ty], &singletons(edges));
        }
    }

    fn check(self) {
        let text = format!(
            "(module (global $fallen (export \"fallen\") (mut i32) (i32.const 0)) {})",
            self.functions.concat()
        );
        let wasm = wat::parse_str(text).unwrap();
        let steps = oracle::record(&wasm, self.calls).unwrap();
        let runs = in_every_mode(|engine| {
            let module = Module::new(engine, &wasm).unwrap();
            Guest::new(Store::new(engine, ()), &module).unwrap().follow(&steps);
            module.tier_stats()
        });
        runs.iter().for_each(|(mode, stats)| mode.assert_compiled_as_promised(stats));
    }
}

/// An operation as a value and, if it can be one, as the condition of a select and of a branch in either sense.
fn uses_of(operator: &Operator, operands: &[String]) -> Vec<String> {
    let value = operator.apply(operands);
    if operator.result != I32 {
        return vec![if operator.keeps_nan_bits() { value } else { operator.result.canonical(&value) }];
    }
    // The write keeps the branch from becoming a select.
    let fall_through = "(global.set $fallen (i32.add (global.get $fallen) (i32.const 1))) (i32.const 6)";
    vec![
        format!("(select (i32.const 3) (i32.const 4) {value})"),
        format!("(block (result i32) (drop (br_if 0 (i32.const 5) {value})) {fall_through})"),
        format!("(if (result i32) (i32.eqz {value}) (then (i32.const 7)) (else (i32.const 8)))"),
        value,
    ]
}

fn edge_inputs(types: &[Scalar]) -> Vec<Vec<Value>> {
    let edges = types[0].edges();
    match types {
        [ty] => singletons([edges, ty.conversion_edges()].concat()),
        _ => edges.iter().flat_map(|&left| edges.iter().map(move |&right| vec![left, right])).collect(),
    }
}

fn singletons(values: impl IntoIterator<Item = Value>) -> Vec<Vec<Value>> {
    values.into_iter().map(|value| vec![value]).collect()
}

fn check_operators_on(ty: Scalar) {
    let mut suite = Suite::default();
    OPERATORS.iter().filter(|operator| operator.operands[0] == ty).for_each(|operator| suite.add_operator(operator));
    suite.check();
}

#[test]
fn operators_on_i32() {
    check_operators_on(I32);
}

#[test]
fn operators_on_i64() {
    check_operators_on(I64);
}

#[test]
fn operators_on_f32() {
    check_operators_on(F32);
}

#[test]
fn operators_on_f64() {
    check_operators_on(F64);
}

#[test]
fn division_by_constants() {
    let mut rng = Rng::with_seed(0);
    let mut suite = Suite::default();
    for ty in [I32, I64] {
        let bits = ty.bits();
        let mut divisors: Vec<i128> = (2..130).collect();
        divisors.extend((8..bits).flat_map(|power| [-1, 0, 1].map(|step| (1 << power) + step)));
        divisors.extend((3..).map(|power| 10i128.pow(power)).take_while(|power| power >> bits == 0));
        divisors.extend((8..bits).map(|power| rng.i128(1 << (power - 1)..1 << power)));
        for magnitude in divisors {
            for divisor in [magnitude, -magnitude] {
                let operand = constant(ty.number(divisor));
                let divisions =
                    ["div_s", "div_u", "rem_s", "rem_u"].map(|name| format!("({ty}.{name} (local.get 0) {operand})"));
                suite.add(&[ty], ty, &divisions, &singletons(hard_dividends(ty, magnitude)));
            }
        }
    }
    suite.check();
}

/// A reciprocal that is slightly off first goes wrong beside the multiples of the divisor that are furthest from zero.
fn hard_dividends(ty: Scalar, divisor: i128) -> Vec<Value> {
    let half = 1 << (ty.bits() - 1);
    let limits = [0, divisor, -divisor, half - 1, -half, 2 * half - 1];
    let multiples = limits.map(|limit| limit / divisor * divisor);
    multiples.into_iter().flat_map(|x| [x - 1, x, x + 1]).chain([half - 1, -half]).map(|x| ty.number(x)).collect()
}
