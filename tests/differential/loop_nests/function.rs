//! The state of one function while it is generated, and its beginning and end.

use fastrand::Rng;

use super::{Family, Kind};
use crate::scalar::Scalar::{self, I32, I64};
use crate::scalar::{SCRATCH_LOCALS, clause, constant};

pub struct Function<'a> {
    pub rng: &'a mut Rng,
    pub callees: &'a [Family],
    pub family: &'a Family,
    /// The type of every local, the parameters first.
    locals: Vec<Scalar>,
    /// How many of `locals` any statement may assign to. The later ones steer loops.
    variables: usize,
    /// The counters of the enclosing loops, the innermost last.
    pub counters: Vec<Counter>,
    /// The enclosing blocks that a branch may leave, the innermost last.
    pub exits: Vec<Exit>,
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
    pub ty: Scalar,
    /// A value that it takes late in its loop, if the loop runs that far.
    pub late_value: i128,
    /// Whether it stays so small that it can index memory without a mask.
    pub is_index: bool,
}

#[derive(Clone)]
pub struct Exit {
    pub label: String,
    pub results: Vec<Scalar>,
    /// How many loops enclose the block.
    pub loop_depth: usize,
}

impl<'a> Function<'a> {
    /// Returns the locals and code of a member of `family`, and at most how many statements a call of it runs.
    pub fn generate(rng: &'a mut Rng, family: &'a Family, callees: &'a [Family]) -> (String, u64) {
        let mut locals = family.parameters.clone();
        for ty in Scalar::ALL {
            let count = match family.kind {
                // Twenty of one type are more than there are registers for it.
                Kind::Nest { .. } => rng.choice([1, 2, 3, 6, 20]).unwrap(),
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
            callees,
            family,
            variables: locals.len(),
            locals,
            counters: Vec::new(),
            exits: Vec::new(),
            labels: 0,
            statements_left,
            frequency: 1,
            frequency_limit: iterations,
            cost: 0,
        };
        let code = if family.is_helper() { function.helper_body() } else { function.nest_body() };
        let declared = clause("local", &function.locals[family.parameters.len()..]);
        (format!("{declared} {SCRATCH_LOCALS}\n{code}"), function.cost + 1)
    }

    fn nest_body(&mut self) -> String {
        let mut code = String::new();
        for local in self.family.parameters.len()..self.variables {
            let ty = self.locals[local];
            let value = match self.rng.u8(..8) {
                0 => continue,
                1 => self.constant(ty),
                _ if ty.is_float() => format!("({ty}.convert_i32_s (i32.load16_s (i32.const {})))", local * 8),
                _ => format!("({ty}.load (i32.const {}))", local * 8),
            };
            code += &format!("(local.set {local} {value})\n");
        }
        while self.statements_left > 0 || self.cost < 2 * self.frequency_limit {
            code += &if self.can_loop() && self.rng.bool() { self.counted_loop() } else { self.statement() };
        }
        self.cost += self.variables as u64;
        code + &self.trace_variables() + &self.return_values()
    }

    /// Traces most variables, which keeps them live until here. The others die at their last use.
    pub fn trace_variables(&mut self) -> String {
        let traced = (0..self.variables).filter(|_| self.rng.u8(..5) > 0);
        traced.map(|local| trace(self.locals[local], &get(local))).collect()
    }

    pub fn return_values(&mut self) -> String {
        self.family.results.iter().map(|ty| ty.canonical(&self.expression(*ty, 1))).collect()
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    pub fn any_type(&mut self) -> Scalar {
        self.pick(&[I32, I32, I64, Scalar::F32, Scalar::F64])
    }

    pub fn integer_type(&mut self) -> Scalar {
        self.pick(&[I32, I32, I64])
    }

    pub fn constant(&mut self, ty: Scalar) -> String {
        constant(ty.random(self.rng))
    }

    /// A local that may be assigned to.
    pub fn variable(&mut self, ty: Scalar) -> usize {
        let candidates: Vec<usize> = (0..self.variables).filter(|&local| self.locals[local] == ty).collect();
        self.pick(&candidates)
    }

    /// A local that no other code will assign to.
    pub fn private_local(&mut self, ty: Scalar) -> usize {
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

pub fn number(ty: Scalar, value: impl Into<i128>) -> String {
    constant(ty.number(value.into()))
}

/// Mixes a value into the global `$trace`, so that a wrong one shows even if the program overwrites it later.
pub fn trace(ty: Scalar, value: &str) -> String {
    let value = ty.canonical(value);
    let bits = match ty {
        I32 => format!("(i64.extend_i32_u {value})"),
        I64 => value,
        Scalar::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Scalar::F64 => format!("(i64.reinterpret_f64 {value})"),
    };
    format!("(global.set $trace (i64.add (i64.rotl (global.get $trace) (i64.const 7)) {bits}))\n")
}
