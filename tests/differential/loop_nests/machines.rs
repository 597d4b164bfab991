//! Loops round a `br_table` on a state variable, as a guest's interpreter or Go's control flow has.

use super::function::{Function, get, trace};
use crate::types::Type::I32;

impl Function<'_> {
    pub fn state_machine(&mut self) -> String {
        let trips = self.trips();
        let ((counter, start, count_down), state) = (self.countdown(trips), self.private_local(I32));
        let (exit, head) = (self.label(), self.label());
        let states: Vec<String> = (0..self.rng.usize(2..7)).map(|_| self.label()).collect();

        // With the steps counted on the back edges, there may be nothing at all between the header and the table.
        let leave = format!("(br_if {exit} (i32.eqz {count_down}))");
        let (at_top, again) = if self.rng.bool() {
            (leave, format!("(br {head})\n"))
        } else {
            (String::new(), format!("{leave} (br {head})\n"))
        };

        let mut uses = Vec::new();
        let body = self.repeated(counter, trips, |this| {
            let mut dispatch = String::new();
            for _ in 0..this.rng.u8(..3) {
                let ty = this.any_type();
                let mut value = this.expression(ty, 1);
                if ty == I32 {
                    value = format!("(i32.add {value} {})", get(state));
                }
                uses.push(trace(ty, &this.hold(ty, &value, &mut dispatch)));
            }
            let mut code = format!("{dispatch}(br_table {} {})\n", states.join(" "), get(state));
            for label in &states {
                let work = if this.rng.bool() { this.statements(2) } else { this.mark() };
                code = format!("(block {label}\n{code})\n{work}");
                code.extend(uses.iter().filter(|_| this.rng.bool()).cloned());
                code += &this.transition(state, states.len());
                if this.one_in(8) {
                    code += &format!("(br_if {exit} {})", this.late_condition());
                }
                if !this.one_in(4) {
                    code += &again;
                }
            }
            code
        });
        uses.push(trace(I32, &get(state)));
        uses.retain(|_| !self.one_in(3));
        let start = format!("{start} (local.set {state} (i32.const 0))");
        let entry = if self.one_in(3) { self.transition(state, states.len()) } else { String::new() };
        format!("{start} {entry}\n(block {exit} (loop {head} {at_top}\n{body}{again}))\n{}", uses.concat())
    }

    /// Moves to a constant state, one of two, the next, or any. A state past the last takes the table's default.
    fn transition(&mut self, state: usize, states: usize) -> String {
        let [first, second] = [(); 2].map(|()| format!("(i32.const {})", self.rng.usize(..=states)));
        let successor = match self.rng.u8(..12) {
            0..5 => first,
            5..9 => {
                let condition = self.steering_condition();
                self.choice(I32, condition, [first, second])
            }
            9 => format!("(select {first} {} {})", get(state), self.steering_condition()),
            10 => format!("(i32.and (i32.add {} (i32.const 1)) (i32.const 3))", get(state)),
            _ => self.noise(7),
        };
        format!("(local.set {state} {successor})")
    }
}
