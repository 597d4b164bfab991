//! Loops. Each has a counter that nothing else assigns to, so that it ends.

use super::function::{Counter, Function, get, number};
use crate::types::Type::{self, I32};
use crate::types::clause;

/// A counter up to this, times the largest scale, is still an address in the first page.
const LARGEST_INDEX: i128 = 4000;

/// The three parts of a `for` statement.
struct Header {
    counter: Counter,
    initialize: String,
    advance: String,
    /// The test for another iteration, as a comparison's name and its second operand.
    comparison: String,
    limit: String,
}

impl Header {
    fn goes_on(&self, counter_value: &str) -> String {
        format!("({} {counter_value} {})", self.comparison, self.limit)
    }
}

impl Function<'_> {
    pub fn can_loop(&self) -> bool {
        self.frequency * 2 <= self.frequency_limit
    }

    /// A loop tested at its top or its bottom, which may carry values round on the operand stack.
    pub fn counted_loop(&mut self) -> String {
        let trips = self.trips();
        let header = self.header(trips);
        let (exit, head, next) = (self.label(), self.label(), self.label());
        let carried = if self.one_in(4) { self.random_types(4) } else { Vec::new() };
        let arguments = self.expressions(&carried, 1);

        self.open_exit(&exit, &carried);
        let body = self.repeated(header.counter, trips, |this| {
            let mut statements = this.statements_within(&next, &[], 7);
            if this.can_loop() && this.rng.bool() {
                statements += &(this.counted_loop() + &this.statement());
            }
            format!("(block {next}\n{statements}){}{}", this.consume(&carried), this.expressions(&carried, 1))
        });
        self.exits.pop();

        let Header { counter: Counter { local, .. }, initialize, advance, .. } = &header;
        let code = if self.one_in(3) {
            let test = header.goes_on(&get(*local));
            format!("(br_if {exit} (i32.eqz {test}))\n{body}\n(local.set {local} {advance}) (br {head})")
        } else {
            format!("{body}\n(br_if {head} {})", header.goes_on(&format!("(local.tee {local} {advance})")))
        };
        let signature = format!("{} {}", clause("param", &carried), clause("result", &carried));
        let nest = format!("(block {exit} {signature} (loop {head} {signature}\n{code}))");
        format!("{initialize} {arguments}\n{nest}\n{}", self.consume(&carried))
    }

    /// Either all the iterations that are left to spend, or few enough to leave some for inner loops.
    pub fn trips(&mut self) -> u64 {
        let most = self.frequency_limit / self.frequency;
        if self.one_in(3) { self.rng.u64(most / 2..=most) } else { self.rng.u64(2..=most.min(16)) }
    }

    /// A counter for at most `trips` trips, the code that starts it, and an expression that steps it towards zero.
    pub fn countdown(&mut self, trips: u64) -> (Counter, String, String) {
        let local = self.private_local(I32);
        let counter = Counter { local, ty: I32, late_value: 1, is_index: i128::from(trips) <= LARGEST_INDEX };
        let step = format!("(local.tee {local} (i32.sub {} (i32.const 1)))", get(local));
        (counter, format!("(local.set {local} (i32.const {trips}))"), step)
    }

    pub fn repeated(&mut self, counter: Counter, trips: u64, body: impl FnOnce(&mut Self) -> String) -> String {
        self.counters.push(counter);
        self.frequency *= trips;
        let code = body(self);
        self.frequency /= trips;
        self.counters.pop();
        code
    }

    /// Counts up or down through at most `trips` values, often right at an end of the counter's type.
    fn header(&mut self, trips: u64) -> Header {
        let ty = self.integer_type();
        let (trips, stride) = (i128::from(trips), self.pick(&[1, 1, 1, 2, 3, 4, 8]));
        let (span, half) = (trips * stride, 1 << (ty.bits() - 1));
        let counts_up = !self.one_in(3);
        let ordered = if counts_up { "lt" } else { "gt" };
        // Where the counter's range may begin. Only a test for inequality lets it wrap.
        let (comparison, extremes) = match self.rng.u8(..3) {
            0 => (format!("{ty}.ne"), [-span / 2, half - span / 2, -span]),
            1 => (format!("{ty}.{ordered}_s"), [-span / 2, -half, half - 1 - span]),
            _ => (format!("{ty}.{ordered}_u"), [1, half - span / 2, 2 * half - 1 - span]),
        };
        let low = if self.one_in(3) { self.pick(&extremes) } else { 0 };
        let (start, step) = if counts_up { (low, stride) } else { (low + span, -stride) };

        let local = self.private_local(ty);
        let mut initialize = format!("(local.set {local} {})", number(ty, start));
        let mut limit = number(ty, start + trips * step);
        if self.rng.bool() {
            let variable = self.private_local(ty);
            initialize += &format!("(local.set {variable} {})", self.earlier_limit(ty, &limit, trips, step));
            limit = get(variable);
        }
        let is_index = low >= 0 && low + span <= LARGEST_INDEX;
        let counter = Counter { local, ty, late_value: start + self.rng.i128(trips / 2..trips) * step, is_index };
        let advance = format!("({ty}.add {} {})", get(local), number(ty, step));
        Header { counter, initialize, advance, comparison, limit }
    }

    /// `limit`, brought forward by up to half of the loop's steps at run time.
    fn earlier_limit(&mut self, ty: Type, limit: &str, trips: i128, step: i128) -> String {
        let skipped = format!("({ty}.rem_u {} {})", self.expression(ty, 1), number(ty, trips / 2 + 1));
        format!("({ty}.sub {limit} ({ty}.mul {skipped} {}))", number(ty, step))
    }
}
