//! Where each node and instruction came from, in one number.
//!
//! The function being compiled and each copy of a function inlined into it get a range of their own, as long as their
//! bytecode. A number in that range names both the instruction and the calls that led to it.

/// The range of one activation.
#[derive(Clone, Copy, Debug)]
struct Range {
    start: u32,
    function: u32,
    /// The offset in the module that `start` stands for.
    offset: u32,
    /// The origin of the call that it was inlined at.
    call: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Origins {
    ranges: Vec<Range>,
    end: u32,
}

impl Origins {
    /// Adds an activation of the body of `size` bytes at `offset`, and returns the origin of its first byte.
    pub fn add(&mut self, function: u32, offset: u32, size: usize, call: Option<u32>) -> u32 {
        let start = self.end;
        self.ranges.push(Range { start, function, offset, call });
        self.end += size as u32;
        start
    }

    fn range_of(&self, origin: u32) -> Range {
        self.ranges[self.ranges.partition_point(|range| range.start <= origin) - 1]
    }

    /// The function and the offset in the module of each activation at `origin`, innermost first.
    pub fn frames(&self, origin: u32) -> impl Iterator<Item = (u32, u32)> {
        std::iter::successors(Some(origin), |&origin| self.range_of(origin).call).map(|origin| {
            let range = self.range_of(origin);
            (range.function, range.offset + (origin - range.start))
        })
    }

    pub fn are_in_one_activation(&self, first: u32, second: u32) -> bool {
        self.range_of(first).start == self.range_of(second).start
    }

    /// How many calls have been inlined.
    pub fn inlined_calls(&self) -> usize {
        self.ranges.len().saturating_sub(1)
    }
}
