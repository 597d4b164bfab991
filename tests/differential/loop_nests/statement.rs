//! The choice among statements, and those that do not branch. A statement leaves the operand stack as it found it.

use super::GLOBALS_PER_TYPE;
use super::function::{Function, get, number, trace};
use crate::shape::Shape;
use crate::types::Type::{self, I64, V128};

impl Function<'_> {
    pub fn statements(&mut self, most: u32) -> String {
        (0..self.rng.u32(1..=most)).map(|_| self.statement()).collect()
    }

    pub fn statement(&mut self) -> String {
        self.cost += self.frequency;
        self.statements_left = self.statements_left.saturating_sub(1);
        let may_nest = self.statements_left > 0;
        let ty = self.any_type();
        match self.rng.u8(..104) {
            0..7 => self.store(),
            7..10 => self.rotation(ty),
            10..13 => trace(ty, &self.expression(ty, 2)),
            13 | 14 => self.global_assignment(ty, 2),
            15 => format!("(drop {})\n", self.expression(ty, 2)),
            16 | 82 => self.bulk_operation(),
            17..25 => self.call(),
            25..27 => self.branch_out(),
            27..41 => {
                let value = self.idiom(ty);
                self.observe(ty, &value)
            }
            41..47 => self.diamond(),
            47..50 => self.flag_chain(),
            50..53 => self.related_tests(),
            53..59 => self.memory_pattern(),
            59..62 => self.dead_loop(),
            62..68 if may_nest && self.can_loop() => self.counted_loop(),
            68..71 if may_nest && self.can_loop() => self.state_machine(),
            71..74 if may_nest => self.if_else(),
            74..77 if may_nest => self.late_branch(),
            77 if may_nest => self.switch(),
            78 | 79 if may_nest => self.block_with_parameters(),
            80 | 81 if may_nest => self.statements_over_operands(),
            83..86 if self.plan.has_wide_arithmetic => self.wide_arithmetic(),
            86..97 if self.plan.has_exceptions() => self.exception_statement(),
            _ => self.assignment(ty),
        }
    }

    /// A few instructions, for places where more would put the code round them beyond the optimizer's size limits.
    pub fn small_statement(&mut self) -> String {
        let ty = self.any_type();
        match self.rng.u8(..5) {
            0 => format!("({ty}.store $main {} {})\n", self.noise(31), ty.canonical(&self.expression(ty, 0))),
            1 => self.global_assignment(ty, 1),
            2 => trace(ty, &self.expression(ty, 1)),
            _ => self.expression(ty, 1) + &self.consume(&[ty]),
        }
    }

    /// Records that this place was reached.
    pub fn mark(&mut self) -> String {
        trace(I64, &number(I64, self.rng.i32(1..)))
    }

    /// Makes use of a value, mostly in a way that is sure to show.
    pub fn observe(&mut self, ty: Type, value: &str) -> String {
        if self.one_in(4) { format!("{value}\n{}", self.consume(&[ty])) } else { trace(ty, value) }
    }

    /// The same for values on the operand stack.
    pub fn observe_operands(&mut self, types: &[Type]) -> String {
        let observe = |&ty: &Type| {
            let variable = self.variable(ty);
            if self.one_in(3) {
                self.consume(&[ty])
            } else {
                format!("(local.set {variable}) {}", trace(ty, &get(variable)))
            }
        };
        types.iter().rev().map(observe).collect()
    }

    fn global_assignment(&mut self, ty: Type, depth: u32) -> String {
        let value = ty.canonical(&self.expression(ty, depth));
        format!("(global.set ${ty}_{} {value})\n", self.rng.usize(..GLOBALS_PER_TYPE))
    }

    fn assignment(&mut self, ty: Type) -> String {
        let value = self.expression(ty, 3);
        value + "\n" + &self.consume(&[ty])
    }

    /// Pops values into variables. All but floats are mostly mixed in, since plain assignments soon leave only 0 and 1.
    pub fn consume(&mut self, types: &[Type]) -> String {
        let mut code = String::new();
        for &ty in types.iter().rev() {
            let variable = self.variable(ty);
            if !ty.is_float() && !self.one_in(4) {
                let name = self.pick(&["add", "sub", "xor"]);
                let prefix =
                    if ty == V128 && name != "xor" { self.pick(&Shape::INTEGERS).to_string() } else { ty.to_string() };
                code += &format!("{} ({prefix}.{name}) ", get(variable));
            }
            code += &format!("(local.set {variable})\n");
        }
        code
    }

    /// Passes values round a ring of variables. In a loop this makes a cycle of phis.
    fn rotation(&mut self, ty: Type) -> String {
        let mut ring: Vec<usize> = (0..self.rng.usize(2..6)).map(|_| self.variable(ty)).collect();
        let reads: String = ring.iter().copied().map(get).collect();
        ring.rotate_left(1);
        let writes: String = ring.iter().rev().map(|local| format!("(local.set {local})")).collect();
        format!("{reads} {writes}\n")
    }

    /// Leaves values on the operand stack while statements run, which may assign to the locals that they came from.
    fn statements_over_operands(&mut self) -> String {
        let types = self.random_types(5);
        let depth = self.rng.u32(..2);
        format!("{}\n{}{}", self.expressions(&types, depth), self.statements(3), self.consume(&types))
    }
}
