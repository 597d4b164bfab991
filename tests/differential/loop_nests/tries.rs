//! Statements that catch exceptions. Each can be written with `try_table` or with the legacy instructions.

use super::function::{Function, OpenTry};
use crate::types::{Type, clause};

struct Handler {
    /// `None` catches everything.
    tag: Option<usize>,
    code: String,
    /// What to do with a reference to the exception, if the handler takes one.
    reference_use: Option<String>,
}

impl Function<'_> {
    pub fn exception_statement(&mut self) -> String {
        let may_nest = self.statements_left > 0;
        match self.rng.u8(..10) {
            0..4 if may_nest => {
                let catches_all = !self.one_in(3);
                self.try_statement(catches_all, Self::try_body)
            }
            4 if may_nest && self.can_loop() => self.retry_loop(),
            5 if !self.tries.is_empty() => self.delegation(),
            _ => self.throw_statement(),
        }
    }

    fn try_body(&mut self) -> String {
        let last = match self.rng.u8(..6) {
            0 => self.delegation(),
            1 => self.try_statement(false, Self::delegation),
            2 | 3 => self.call(),
            _ => self.throw_statement(),
        };
        self.statements(2) + &last
    }

    /// A `try` round `statements`, at times with parameters and results, and with values waiting below it.
    pub fn try_statement(&mut self, catches_all: bool, statements: impl FnOnce(&mut Self) -> String) -> String {
        let most = self.pick(&[0, 0, 3]);
        let [waiting, parameters, results] = [(); 3].map(|()| self.random_types(most));
        let operands = self.expressions(&waiting, 1) + &self.expressions(&parameters, 1);
        let label = self.label();

        self.open_exit(&label, &results);
        let body = self.within_try(Some(&label), catches_all, statements);
        let body = body + &self.consume(&parameters) + &self.expressions(&results, 1);
        // A tag may come twice, and then only its first handler runs.
        let count = self.rng.usize(usize::from(!catches_all)..3);
        let mut tags: Vec<_> = (0..count).map(|_| Some(self.rng.usize(..self.plan.tags.len()))).collect();
        tags.extend(catches_all.then_some(None));
        let handlers: Vec<_> = tags.into_iter().map(|tag| self.handler(&label, tag, &results)).collect();
        self.exits.pop();

        let (parameters, results_clause) = (clause("param", &parameters), clause("result", &results));
        let code = if self.plan.is_legacy {
            let handlers: String = handlers.iter().map(|handler| catch(handler.tag, "") + &handler.code).collect();
            format!("try {label} {parameters} {results_clause}\n{body} {handlers} end")
        } else {
            let nest = self.try_table(&label, &parameters, body, &handlers);
            format!("(block {label} {parameters} {results_clause}\n{nest})")
        };
        format!("{operands} {code}\n{}{}", self.observe_operands(&results), self.observe_operands(&waiting))
    }

    fn within_try(&mut self, label: Option<&str>, catches_all: bool, body: impl FnOnce(&mut Self) -> String) -> String {
        self.tries.push(OpenTry { label: label.map(str::to_owned), catches_all, loop_depth: self.counters.len() });
        let code = body(self);
        self.tries.pop();
        code
    }

    fn payload(&self, tag: Option<usize>) -> Vec<Type> {
        tag.map_or(Vec::new(), |tag| self.plan.tags[tag].clone())
    }

    fn handler(&mut self, label: &str, tag: Option<usize>, results: &[Type]) -> Handler {
        let mut code = self.observe_operands(&self.payload(tag));
        self.handlers.push(label.to_owned());
        code += &match self.rng.u8(..6) {
            0 => String::new(),
            1 if !self.family.is_helper() => self.trace_variables(),
            2 | 3 if self.statements_left > 0 => self.statements(2),
            _ => self.mark(),
        };
        if self.one_in(4) {
            code += &self.throwing(|this| this.rethrow(label));
        }
        self.handlers.pop();
        code += &self.expressions(results, 1);

        let kept_in = (self.plan.keeps_exceptions() && self.one_in(3)).then(|| self.pick(&["local", "global"]));
        let is_rethrown = code.contains(&format!("(local.get {label})"));
        if is_rethrown && !self.exception_locals.iter().any(|local| local == label) {
            self.exception_locals.push(label.to_owned());
        }
        let reference_use = match (kept_in, is_rethrown) {
            (Some(place), true) => Some(format!("(local.tee {label}) ({place}.set $kept)")),
            (Some(place), false) => Some(format!("({place}.set $kept)")),
            (None, _) => is_rethrown.then(|| format!("(local.set {label})")),
        };
        Handler { tag, code, reference_use }
    }

    /// A `try_table` within a block for each handler. They all end by branching to `label`.
    fn try_table(&self, label: &str, parameters: &str, body: String, handlers: &[Handler]) -> String {
        let mut body = format!("{body} (br {label})");
        if body.contains(&delegated(label)) {
            body = format!("(block {} {parameters} (result exnref)\n{body}) (throw_ref)", delegated(label));
        }
        let clauses = handlers.iter().enumerate().map(|(depth, handler)| {
            format!("({}{depth})", catch(handler.tag, if handler.reference_use.is_some() { "_ref" } else { "" }))
        });
        let innermost = format!("(try_table {parameters} {}\n{body}) (unreachable)", clauses.collect::<String>());
        handlers.iter().fold(innermost, |inner, Handler { tag, code, reference_use }| {
            let (reference, reference_use) = reference_use.as_ref().map_or(("", ""), |code| ("(result exnref)", code));
            let payload = clause("result", &self.payload(*tag));
            format!("(block {parameters} {payload} {reference}\n{inner})\n{reference_use} {code} (br {label})")
        })
    }

    /// Statements whose exceptions pass over the handlers that lie within a `try` further out.
    fn delegation(&mut self) -> String {
        let target = self.rng.usize(..self.tries.len());
        let Some(label) = self.tries[target].label.clone() else { return self.throw_statement() };
        let passed_over = self.tries.split_off(target + 1);
        let body = self.call() + &self.throw_statement();
        self.tries.extend(passed_over);
        if self.plan.is_legacy {
            format!("try {body} delegate {label}\n")
        } else {
            format!("(try_table (catch_all_ref {})\n{body})\n", delegated(&label))
        }
    }

    /// A loop that goes round by catching, and perhaps only so.
    fn retry_loop(&mut self) -> String {
        let (trips, thrown) = (self.trips(), self.rng.usize(..self.plan.tags.len()));
        let tag = self.rng.bool().then_some(thrown);
        let (counter, start, count_down) = self.countdown(trips);
        let (exit, head, payload) = (self.label(), self.label(), self.payload(tag));
        let (arguments, received) = (self.expressions(&payload, 1), self.observe_operands(&payload));
        let body = self.repeated(counter, trips, |this| {
            this.within_try(None, tag.is_none(), |this| {
                let mut code = this.statements(3);
                if this.rng.bool() {
                    code += &format!(
                        "(if {} (then (br {head} {})))",
                        this.steering_condition(),
                        this.expressions(&payload, 0)
                    );
                }
                code + &this.throw_new(thrown)
            })
        });
        let attempt = if self.plan.is_legacy {
            format!("try {body} {} (br {head}) end", catch(tag, ""))
        } else {
            format!("(try_table ({}{head})\n{body})", catch(tag, ""))
        };
        let round = format!("{received} (br_if {exit} (i32.eqz {count_down}))\n{attempt}");
        format!("{start} (block {exit} {arguments} (loop {head} {}\n{round}))\n", clause("param", &payload))
    }
}

fn catch(tag: Option<usize>, suffix: &str) -> String {
    tag.map_or(format!("catch_all{suffix} "), |tag| format!("catch{suffix} $t{tag} "))
}

/// The block whose end throws an exception on from just inside the `try` called `label`.
fn delegated(label: &str) -> String {
    format!("{label}_delegated")
}
