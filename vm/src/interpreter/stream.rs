//! The steps of a function while they can still be changed, and their layout as a stream.

use skerry_jit::ids::{Id, IdVec, Span};
use skerry_jit::x64::Label;

use super::{Action, Output, Step};
use crate::runtime::code::OutOfCodeMemory;
use crate::x64::handler_for;

/// An offset from the frame pointer.
pub type Slot = i32;

pub struct Draft {
    pub action: Action,
    /// Where the result goes besides the accumulator.
    pub output: Option<Slot>,
    words: Span,
    origin: u32,
}

#[derive(Default)]
pub struct StreamBuilder {
    pub steps: Vec<Draft>,
    /// The steps' words, then those written so far for the next.
    words: Vec<u32>,
    /// The step that each label stands before.
    labels: IdVec<Label, u32>,
    /// The words that hold a label in place of a target.
    targets: Vec<usize>,
    /// The offset in the module of the instruction being translated.
    pub origin: u32,
}

/// A laid-out stream. Positions are byte offsets.
pub struct Stream {
    pub words: Box<[u32]>,
    pub labels: IdVec<Label, u32>,
    pub origins: Box<[(u32, u32)]>,
}

impl StreamBuilder {
    pub fn word(&mut self, word: u32) {
        self.words.push(word);
    }

    pub fn slot(&mut self, slot: Slot) {
        self.word(slot as u32);
    }

    pub fn double_word(&mut self, bits: u64) {
        self.words.extend([bits as u32, (bits >> 32) as u32]);
    }

    pub fn target(&mut self, label: Label) {
        self.targets.push(self.words.len());
        self.word(label.0);
    }

    /// Ends a step that has the words written since the last one.
    pub fn step(&mut self, action: Action, output: Option<Slot>) {
        let start = self.steps.last().map_or(0, |last| last.words.end as usize);
        self.steps.push(Draft { action, output, words: Span::new(start, self.words.len()), origin: self.origin });
    }

    /// Takes back the last step, which has no target, and returns its words.
    pub fn retract(&mut self) -> impl Iterator<Item = u32> {
        let start = self.steps.pop().map_or(0, |last| last.words.start as usize);
        self.words.drain(start..)
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(0)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.steps.len() as u32;
    }

    pub fn finish(mut self) -> Result<Stream, OutOfCodeMemory> {
        const WORD: usize = size_of::<u32>();
        let (mut positions, mut size) = (Vec::with_capacity(self.steps.len()), 0);
        for draft in &self.steps {
            positions.push((size * WORD) as u32);
            size += size_of::<usize>() / WORD + draft.words.len() + usize::from(draft.output.is_some());
        }
        let labels: IdVec<Label, u32> = self.labels.values().map(|&step| positions[step as usize]).collect();

        let (mut stream, mut origins) = (Vec::with_capacity(size), Vec::new());
        let mut targets = self.targets.into_iter().peekable();
        for (draft, position) in self.steps.iter().zip(positions) {
            while let Some(word) = targets.next_if(|&word| word < draft.words.end as usize) {
                self.words[word] = labels[Label::new(self.words[word] as usize)].wrapping_sub(position);
            }
            let output = draft.output.map_or(Output::Accumulator, |_| Output::Slot);
            let handler = handler_for(Step { action: draft.action, output })?;
            stream.extend([handler as u32, (handler >> 32) as u32]);
            stream.extend(&self.words[draft.words.range()]);
            stream.extend(draft.output.map(|slot| slot as u32));
            if draft.action.traps_or_calls() {
                origins.push((position, draft.origin));
            }
        }
        Ok(Stream { words: stream.into(), labels, origins: origins.into() })
    }
}
