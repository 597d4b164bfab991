//! Statements that branch forward.

use super::function::{Exit, Function};
use crate::types::Type::{self, I32};
use crate::types::clause;

impl Function<'_> {
    pub fn open_exit(&mut self, label: &str, results: &[Type]) {
        self.exits.push(Exit { label: label.to_owned(), results: results.to_vec(), loop_depth: self.counters.len() });
    }

    /// Statements that may branch to `label`, passing it `results`.
    pub fn statements_within(&mut self, label: &str, results: &[Type], most: u32) -> String {
        self.open_exit(label, results);
        let code = self.statements(most);
        self.exits.pop();
        code
    }

    pub fn if_else(&mut self) -> String {
        let (condition, then) = (self.condition(2), self.statements(3));
        let otherwise = if self.rng.bool() { self.statements(2) } else { String::new() };
        format!("(if {condition} (then\n{then}) (else\n{otherwise}))\n")
    }

    pub fn late_branch(&mut self) -> String {
        let (condition, ending) = match self.rng.u8(..16) {
            0 => (self.trap_condition(), "(unreachable)".to_owned()),
            1 => (self.trap_condition(), self.leave()),
            _ => (self.late_condition(), String::new()),
        };
        format!("(if {condition} (then\n{}{ending}))\n", self.statements(3))
    }

    /// A `break` or a `continue`. One that leaves a loop fires late, or the loop would hardly run.
    pub fn branch_out(&mut self) -> String {
        let Some(exit) = self.rng.choice(&self.exits).cloned() else { return self.store() };
        let condition = if exit.loop_depth == self.counters.len() { self.condition(1) } else { self.late_condition() };
        let values = self.expressions(&exit.results, 1);
        format!("(br_if {} {values} {condition})\n{}", exit.label, self.consume(&exit.results))
    }

    /// A block or an `if` that takes values from the operand stack and leaves others.
    pub fn block_with_parameters(&mut self) -> String {
        let (parameters, results) = (self.random_types(4), self.random_types(4));
        let (label, arguments) = (self.label(), self.expressions(&parameters, 1));
        let head = format!("{label} {} {}", clause("param", &parameters), clause("result", &results));
        let arm = |this: &mut Self| {
            this.statements_within(&label, &results, 3) + &this.consume(&parameters) + &this.expressions(&results, 1)
        };
        let block = if self.rng.bool() {
            format!("(block {head}\n{})", arm(self))
        } else {
            format!("(if {head} {} (then\n{}) (else\n{}))", self.condition(1), arm(self), arm(self))
        };
        format!("{arguments} {block}\n{}", self.consume(&results))
    }

    /// A `br_table` that passes values to its arms, some of which fall into the next.
    pub fn switch(&mut self) -> String {
        let (end, carried) = (self.label(), self.random_types(2));
        let arms: Vec<String> = (0..self.rng.usize(2..6)).map(|_| self.label()).collect();
        let targets: Vec<String> = (0..self.rng.usize(1..10)).map(|_| self.pick(&arms)).collect();
        let index = match self.rng.u8(..4) {
            0 => self.late_condition(),
            1 => format!("(i32.rem_s {} (i32.const 5))", self.expression(I32, 1)),
            _ => format!("(i32.and {} (i32.const 7))", self.expression(I32, 1)),
        };
        let mut code = format!("(br_table {} {} {index})\n", targets.join(" "), self.expressions(&carried, 1));
        for arm in arms {
            code = format!("(block {arm} {}\n{code})\n{}", clause("result", &carried), self.consume(&carried));
            code += &self.statements_within(&end, &[], 2);
            code += &if self.one_in(3) { self.expressions(&carried, 0) } else { format!("(br {end})") };
        }
        format!("(block {end}\n{code}{})\n", self.consume(&carried))
    }
}
