//! `try_table`, and the older `try`, become ordinary edges and tests.
//!
//! Each call inside a `try` ends its block, with a second edge to the `try`'s landing block. That comes after the
//! body, takes the exception, and compares its tag with each clause's in turn. If none matches, it throws it again.
//! So the runtime has only to find the nearest call that has a landing, and entering a `try` is no instruction at all.

use wasmparser::{BlockType, Catch};

use super::Decoder;
use crate::bytecode::{Exit, Instr, Variable};
use crate::operator::{Builtin, Condition, Type};

/// What an open `try` or `try_table` has yet to do.
pub(super) struct Try {
    /// Those of a `try_table`. A `try`'s come as operators.
    clauses: Vec<Catch>,
    /// Where an exception that no clause so far has matched is waiting, if there can be one.
    unmatched: Option<usize>,
    /// The local that has the exception, from the landing block on.
    exception: Option<Variable>,
    /// Where it goes if no clause matches.
    onward: Option<usize>,
}

impl Decoder<'_> {
    fn innermost_try(&mut self) -> &mut Try {
        self.innermost().catching.as_mut().expect("validation admits a clause only in a `try`")
    }

    /// The body starts a block, so that an exception finds the values below it in their slots.
    pub(super) fn open_try(&mut self, ty: BlockType, clauses: Vec<Catch>) {
        let (body, landing) = (self.new_label(), Some(self.new_label()));
        self.jump((body, 0));
        self.place(body);
        self.open(ty);
        let onward = std::mem::replace(&mut self.innermost().landing, landing);
        self.innermost().catching = Some(Box::new(Try { clauses, unmatched: landing, exception: None, onward }));
    }

    /// Gives the call that has just been decoded its second edge, if it is in a `try`.
    pub(super) fn catch_from_call(&mut self) {
        let Some(landing) = self.innermost().landing else { return };
        let returned = self.new_label();
        self.add_edge((returned, 0));
        self.add_edge((landing, 1));
        self.end_block(Exit::Invoke);
        self.place(returned);
        self.body.catches = true;
    }

    pub(super) fn throw_new(&mut self, tag: u32) {
        self.push_instr(Instr::RefTag(tag));
        self.push_instr(Instr::Builtin(Builtin::NewException));
        self.push_instr(Instr::Pack(tag));
        self.throw();
    }

    pub(super) fn rethrow(&mut self, depth: u32) {
        let caught =
            self.frames[self.frames.len() - 1 - depth as usize].catching.as_ref().and_then(|open| open.exception);
        self.push_instr(Instr::LocalGet(caught.expect("validation admits `rethrow` only in a clause")));
        self.throw();
    }

    /// Within the function, throwing is a jump.
    pub(super) fn throw(&mut self) {
        match self.innermost().landing {
            Some(landing) => self.jump((landing, 1)),
            None => {
                self.stack.pop();
                self.end_block(Exit::Throw);
            }
        }
    }

    /// Ends the body or clause before, and goes on with an exception that is still unmatched, if there can be one.
    fn take_unmatched(&mut self) -> Option<Variable> {
        self.innermost().landing = self.innermost_try().onward;
        let unmatched = self.innermost_try().unmatched.take().filter(|&label| self.is_reached(label))?;
        self.end_arm();
        let (height, held) = (self.innermost().height, self.innermost_try().exception);
        self.replace_top(height, if held.is_some() { &[] } else { &[Type::Ref] });
        self.place(unmatched);
        held.or_else(|| {
            let exception = self.scratch_local(Type::Ref, self.held_exceptions);
            self.held_exceptions += 1;
            self.push_instr(Instr::LocalSet(exception));
            self.innermost_try().exception = Some(exception);
            Some(exception)
        })
    }

    fn end_arm(&mut self) {
        if self.reachable {
            self.jump(self.target(0));
        }
    }

    /// Goes on with the payload if the tag is right. Without a tag, any exception matches and gives none.
    fn match_tag(&mut self, exception: Variable, tag: Option<u32>) {
        let Some(tag) = tag else { return };
        let unmatched = self.new_label();
        for instr in [Instr::LocalGet(exception), Instr::TagOfException, Instr::RefTag(tag)] {
            self.push_instr(instr);
        }
        self.push_instr(Instr::Compare(Condition::Ne, Type::Ref));
        self.branch((unmatched, 0));
        self.innermost_try().unmatched = Some(unmatched);
        self.push_instr(Instr::Unpack { tag, exception });
    }

    pub(super) fn start_catch(&mut self, tag: Option<u32>) {
        self.end_arm();
        if let Some(exception) = self.take_unmatched() {
            self.match_tag(exception, tag);
        }
    }

    pub(super) fn delegate(&mut self, depth: u32) {
        self.innermost_try().onward = self.frames[self.frames.len() - 2 - depth as usize].landing;
        self.close_frame();
    }

    pub(super) fn finish_try(&mut self) {
        for clause in std::mem::take(&mut self.innermost_try().clauses) {
            let Some(exception) = self.take_unmatched() else { break };
            let (tag, depth) = match clause {
                Catch::One { tag, label } | Catch::OneRef { tag, label } => (Some(tag), label),
                Catch::All { label } | Catch::AllRef { label } => (None, label),
            };
            self.match_tag(exception, tag);
            if matches!(clause, Catch::OneRef { .. } | Catch::AllRef { .. }) {
                self.push_instr(Instr::LocalGet(exception));
            }
            self.jump(self.target(depth + 1));
        }
        if let Some(exception) = self.take_unmatched() {
            self.push_instr(Instr::LocalGet(exception));
            self.throw();
        }
        self.held_exceptions -= usize::from(self.innermost_try().exception.is_some());
    }
}
