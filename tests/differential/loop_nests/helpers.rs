//! The bodies of functions that are small enough to inline, or would be without their cold paths.

use super::Kind;
use super::function::{Function, get, trace};
use crate::types::Type::I32;

/// A recursive function's first parameter, masked with this, is how much deeper it may go.
const DEPTH_MASK: u8 = 7;

/// How many activations that makes at most, when each calls with `depth - 1` and with a quarter of that.
const MOST_ACTIVATIONS: u64 = 21;

/// The same mask for a chain of tail calls.
const CHAIN_MASK: u8 = 63;

impl Function<'_> {
    pub fn helper_body(&mut self) -> String {
        let mut code = String::new();
        if self.family.kind == Kind::Recursive {
            let depth = self.hold(I32, &format!("(i32.and (local.get 0) (i32.const {DEPTH_MASK}))"), &mut code);
            code += &(self.helper_part() + &self.recursion(&depth));
            self.cost *= MOST_ACTIVATIONS;
        } else if self.family.kind == Kind::Chain {
            code += &self.chain_link();
        } else {
            code.extend((0..self.rng.u8(..4)).map(|_| self.helper_part()));
        }
        // Locals that were never assigned must be zero in every call, also once it is inlined in a loop.
        if self.rng.bool() {
            let ty = self.any_type();
            let local = self.variable(ty);
            code += &format!("{}(local.set {local} {})\n", trace(ty, &get(local)), self.expression(ty, 1));
        }
        code + &self.ending()
    }

    fn helper_part(&mut self) -> String {
        self.cost += 1;
        match self.rng.u8(..if self.plan.has_exceptions() { 28 } else { 20 }) {
            0..3 => format!("(if {} (then {}))\n", self.steering_condition(), self.leave()),
            3..7 => self.cold_path(),
            7..12 => self.call(),
            12 | 13 => {
                let mut body = self.small_statement();
                if self.one_in(3) {
                    body += &format!("(if {} (then {}))", self.rare_condition(), self.leave());
                }
                self.odd_loop(&body)
            }
            14 => match self.rng.u8(..3) {
                0 => format!("(if {} (then (unreachable)))\n", self.trap_condition()),
                1 => trace(I32, &self.risky_division()),
                _ => trace(I32, &format!("(i32.load {})", self.risky_address())),
            },
            15 => self.stack_frame(),
            20.. => self.throw_statement(),
            _ => self.small_statement(),
        }
    }

    /// A path that is large enough to be left out, and shows whether the exit to it restored every variable.
    fn cold_path(&mut self) -> String {
        let waiting = [self.any_type()];
        let (operand, condition) = (self.expressions(&waiting, 1), self.rare_condition());
        let mut path = self.trace_variables() + &self.statements(2);
        if self.one_in(3) {
            path += &self.leave();
        }
        format!("{operand} (if {condition} (then\n{path}))\n{}", self.consume(&waiting))
    }

    fn chain_link(&mut self) -> String {
        let (family, mut code) = (self.family, String::new());
        let left = self.hold(I32, &format!("(i32.and (local.get 0) (i32.const {CHAIN_MASK}))"), &mut code);
        code += &self.helper_part();
        self.cost *= u64::from(CHAIN_MASK) + 1;
        // Bare variables make the arguments a permutation of the parameters, which must not overwrite one another.
        let depth = self.rng.u32(..2);
        let arguments = format!("(i32.sub {left} (i32.const 1)) {}", self.expressions(&family.parameters[1..], depth));
        format!("{code}(if {left} (then {}))\n", self.call_member("return_call", family, &arguments))
    }

    /// One or two calls of this function or another of its family. The last may be in tail position.
    fn recursion(&mut self, depth: &str) -> String {
        let family = self.family;
        let call = |this: &mut Self, shift: u8| {
            let depth = format!("(i32.shr_u (i32.sub {depth} (i32.const 1)) (i32.const {shift}))");
            let arguments = depth + &this.expressions(&family.parameters[1..], 1);
            this.call_member("call", family, &arguments)
        };
        let first = if self.rng.bool() { call(self, 2) + &self.consume(&family.results) } else { String::new() };
        let last = call(self, 0) + &if self.one_in(3) { "(return)".to_owned() } else { self.consume(&family.results) };
        format!("(if {depth} (then\n{first}{last}))\n")
    }
}
