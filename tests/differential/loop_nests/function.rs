//! The state of one function while it is generated, and its beginning and end.

use fastrand::Rng;

use super::plan::Plan;
use super::{Family, Kind};
use crate::types::Type::{self, I32, I64, V128};
use crate::types::{clause, constant, scratch_locals};

pub struct Function<'a> {
    pub rng: &'a mut Rng,
    pub plan: &'a Plan,
    pub callees: &'a [Family],
    pub family: &'a Family,
    /// The type of every local, the parameters first.
    locals: Vec<Type>,
    /// How many of `locals` any statement may assign to. The later ones steer loops.
    variables: usize,
    /// The counters of the enclosing loops, the innermost last.
    pub counters: Vec<Counter>,
    /// The enclosing blocks that a branch may leave, the innermost last.
    pub exits: Vec<Exit>,
    /// The `try` blocks whose bodies enclose the code, and the labels of those whose handlers do.
    pub tries: Vec<OpenTry>,
    pub handlers: Vec<String>,
    /// The names of the `exnref` locals. The one that holds what a `try` has caught is named like its label.
    pub exception_locals: Vec<String>,
    /// Whether exceptions are meant to leave it.
    pub throws: bool,
    labels: usize,
    pub statements_left: u32,
    /// At most how often the code now being generated runs in one call, and the limit for that.
    pub frequency: u64,
    pub frequency_limit: u64,
    /// At most how many statements one call runs.
    pub cost: u64,
}

#[derive(Clone, Copy)]
pub struct Counter {
    pub local: usize,
    pub ty: Type,
    /// A value that it takes late in its loop, if the loop runs that far.
    pub late_value: i128,
    /// Whether it stays so small that it can index memory without a mask.
    pub is_index: bool,
}

#[derive(Clone)]
pub struct Exit {
    pub label: String,
    pub results: Vec<Type>,
    /// How many loops enclose the block.
    pub loop_depth: usize,
}

pub struct OpenTry {
    /// Only one that has a label can be delegated to.
    pub label: Option<String>,
    pub catches_all: bool,
    pub loop_depth: usize,
}

pub struct Body {
    /// The locals and the code.
    pub text: String,
    pub cost: u64,
    pub throws: bool,
}

impl<'a> Function<'a> {
    /// Makes a member of `family`.
    pub fn generate(rng: &'a mut Rng, plan: &'a Plan, family: &'a Family, callees: &'a [Family]) -> Body {
        let mut locals = family.parameters.clone();
        for ty in plan.types() {
            let count = match family.kind {
                // The largest count is more than there are registers for the type.
                Kind::Nest { .. } => rng.choice([1, 2, 3, 6, if ty == V128 { 36 } else { 20 }]).unwrap(),
                _ => usize::from(!locals.contains(&ty) || rng.bool()),
            };
            locals.extend(vec![ty; count]);
        }
        let (iterations, statements_left) = match family.kind {
            Kind::Nest { iterations } => (iterations, rng.u32(4..if iterations > 100 { 50 } else { 12 })),
            _ => (1, 0),
        };
        let mut function = Function {
            rng,
            plan,
            callees,
            family,
            variables: locals.len(),
            locals,
            counters: Vec::new(),
            exits: Vec::new(),
            tries: Vec::new(),
            handlers: Vec::new(),
            exception_locals: Vec::from_iter(plan.keeps_exceptions().then(|| "$kept".to_owned())),
            throws: false,
            labels: 0,
            statements_left,
            frequency: 1,
            frequency_limit: iterations,
            cost: 0,
        };
        let code = if family.is_helper() { function.helper_body() } else { function.nest_body() };
        let declared = clause("local", &function.locals[family.parameters.len()..]);
        let exceptions: String =
            function.exception_locals.iter().map(|name| format!("(local {name} exnref)")).collect();
        let text = format!("{declared} {}{exceptions}\n{code}", scratch_locals(&plan.types()));
        Body { text, cost: function.cost + 1, throws: function.throws }
    }

    fn nest_body(&mut self) -> String {
        let mut code = String::new();
        for local in self.family.parameters.len()..self.variables {
            let ty = self.locals[local];
            let value = match self.rng.u8(..8) {
                0 => continue,
                1 => self.constant(ty),
                _ if ty.is_float() => format!("({ty}.convert_i32_s (i32.load16_s $main (i32.const {})))", local * 8),
                _ => format!("({ty}.load $main (i32.const {}))", local * 8),
            };
            code += &format!("(local.set {local} {value})\n");
        }
        while self.statements_left > 0 || self.cost < 2 * self.frequency_limit {
            code += &if self.can_loop() && self.rng.bool() { self.counted_loop() } else { self.statement() };
        }
        self.cost += self.variables as u64;
        code + &self.trace_variables() + &self.ending()
    }

    /// Traces most variables, which keeps them live until here. The others die at their last use.
    pub fn trace_variables(&mut self) -> String {
        let traced = (0..self.variables).filter(|_| self.rng.u8(..5) > 0);
        traced.map(|local| trace(self.locals[local], &get(local))).collect()
    }

    pub fn return_values(&mut self) -> String {
        self.canonical_values(&self.family.results)
    }

    /// Values that the host may see.
    pub fn canonical_values(&mut self, types: &[Type]) -> String {
        types.iter().map(|ty| ty.canonical(&self.expression(*ty, 1))).collect()
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn any_type(&mut self) -> Type {
        if self.plan.has_vectors && self.one_in(3) { V128 } else { self.pick(&[I32, I32, I64, Type::F32, Type::F64]) }
    }

    pub fn random_types(&mut self, most: usize) -> Vec<Type> {
        self.plan.random_types(self.rng, most)
    }

    pub fn integer_type(&mut self) -> Type {
        self.pick(&[I32, I32, I64])
    }

    pub fn constant(&mut self, ty: Type) -> String {
        constant(ty.random(self.rng))
    }

    /// A local that may be assigned to.
    pub fn variable(&mut self, ty: Type) -> usize {
        let candidates: Vec<usize> = (0..self.variables).filter(|&local| self.locals[local] == ty).collect();
        self.pick(&candidates)
    }

    /// A local that no other code will assign to.
    pub fn private_local(&mut self, ty: Type) -> usize {
        self.locals.push(ty);
        self.locals.len() - 1
    }

    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("$l{}", self.labels)
    }
}

pub fn get(local: usize) -> String {
    format!("(local.get {local})")
}

pub fn number(ty: Type, value: impl Into<i128>) -> String {
    constant(ty.number(value.into()))
}

/// Mixes a value into the global `$trace`, so that a wrong one shows even if the program overwrites it later.
pub fn trace(ty: Type, value: &str) -> String {
    let value = ty.canonical(value);
    let bits = match ty {
        I32 => format!("(i64.extend_i32_u {value})"),
        I64 => value,
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {value})"),
        V128 => {
            let high = "(i64.mul (i64x2.extract_lane 1 (local.get $scratch_v128)) (i64.const 0x9e3779b9))";
            format!("(i64.add (i64x2.extract_lane 0 (local.tee $scratch_v128 {value})) {high})")
        }
    };
    format!("(global.set $trace (i64.add (i64.rotl (global.get $trace) (i64.const 7)) {bits}))\n")
}
