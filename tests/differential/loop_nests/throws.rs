//! Throws, and the care that keeps most of them from ending the loops around them.

use super::STACK_TOP;
use super::function::Function;

impl Function<'_> {
    pub fn throw_statement(&mut self) -> String {
        self.throwing(|this| format!("(if {} (then {}))\n", this.steering_condition(), this.throw()))
    }

    /// Statements that may throw often. Unless they are in a helper or something near catches everything, they get a
    /// handler of their own, or run rarely.
    pub fn throwing(&mut self, statements: impl FnOnce(&mut Self) -> String) -> String {
        if self.tries.iter().any(|open| open.catches_all && open.loop_depth == self.counters.len()) {
            return statements(self);
        }
        let lets_escape = if self.family.is_helper() { !self.one_in(3) } else { self.one_in(5) };
        if !lets_escape {
            return self.try_statement(true, statements);
        }
        self.throws = true;
        if self.family.is_helper() {
            return statements(self);
        }
        let condition =
            if self.tries.is_empty() && self.family.is_entry() { self.trap_condition() } else { self.rare_condition() };
        format!("(if {condition} (then {}))\n", statements(self))
    }

    /// Throws a new exception, one that is being handled, or one that was kept.
    fn throw(&mut self) -> String {
        match self.rng.u8(..6) {
            0 | 1 if !self.handlers.is_empty() => {
                let label = self.pick(&self.handlers.clone());
                self.rethrow(&label)
            }
            2 | 3 if self.plan.keeps_exceptions() => {
                let kept = format!("({}.get $kept)", self.pick(&["local", "global"]));
                let mut condition = format!("(i32.eqz (ref.is_null {kept}))");
                if self.one_in(8) {
                    condition = format!("(i32.or {condition} {})", self.trap_condition());
                }
                format!("(if {condition} (then {}))", unwinding(&format!("(throw_ref {kept})")))
            }
            _ => {
                let tag = self.rng.usize(..self.plan.tags.len());
                self.throw_new(tag)
            }
        }
    }

    pub fn throw_new(&mut self, tag: usize) -> String {
        unwinding(&format!("(throw $t{tag} {})", self.canonical_values(&self.plan.tags[tag])))
    }

    /// Throws what the handler of the `try` called `label` has caught.
    pub fn rethrow(&self, label: &str) -> String {
        unwinding(&if self.plan.is_legacy {
            format!("(rethrow {label})")
        } else {
            format!("(throw_ref (local.get {label}))")
        })
    }
}

/// The frames that a throw leaves do not pop the shadow stack, which would soon run out.
fn unwinding(throw: &str) -> String {
    format!("(global.set $stack (i32.const {STACK_TOP})) {throw}\n")
}
