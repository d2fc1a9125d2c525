//! The device memory that work reads, and that it writes.

use std::ops::Range;

use crate::device::Usage;

/// Ranges of device memory. Once tidied they are in order, and apart.
#[derive(Default)]
struct Ranges(Vec<Range<usize>>);

impl Ranges {
    fn tidy(&mut self) {
        self.0.sort_unstable_by_key(|range| range.start);
        self.0.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            earlier.end = if joins { earlier.end.max(later.end) } else { earlier.end };
            joins
        });
    }

    /// Both are tidy.
    fn overlap(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (&self.0, &other.0) } else { (&other.0, &self.0) };
        let meets = |range: &Range<usize>| {
            many.get(many.partition_point(|it| it.end <= range.start)).is_some_and(|it| it.start < range.end)
        };
        few.iter().any(meets)
    }
}

#[derive(Default)]
pub(super) struct Footprint {
    reads: Ranges,
    writes: Ranges,
}

impl Footprint {
    pub fn add(&mut self, range: Range<usize>, usage: Usage) {
        let ranges = if usage == Usage::Read { &mut self.reads } else { &mut self.writes };
        ranges.0.extend((!range.is_empty()).then_some(range));
    }

    /// Takes over the ranges of `other`.
    pub fn append(&mut self, other: &mut Self) {
        self.reads.0.append(&mut other.reads.0);
        self.writes.0.append(&mut other.writes.0);
        self.tidy();
    }

    pub fn clear(&mut self) {
        self.reads.0.clear();
        self.writes.0.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.reads.0.is_empty() && self.writes.0.is_empty()
    }

    pub fn tidy(&mut self) {
        self.reads.tidy();
        self.writes.tidy();
    }

    /// Both are tidy.
    pub fn conflicts(&self, other: &Self) -> bool {
        self.writes.overlap(&other.writes) || self.writes.overlap(&other.reads) || self.reads.overlap(&other.writes)
    }
}
