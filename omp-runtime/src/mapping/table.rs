//! A device's blocks, in order of host address.
//!
//! They lie in chunks, and the table remembers where its last search ended. A directive takes its leaves in rising
//! order, so each of them is found, added or removed in a step or two.

use std::cell::Cell;
use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use super::lookup::{Entry, Lookup};
use crate::base::marks::Marks;

const CHUNK: usize = if cfg!(test) { 4 } else { 128 };

pub(crate) struct Table<State> {
    /// None is empty.
    chunks: VecDeque<VecDeque<Entry<State>>>,
    last_search: Cell<Position>,
    /// Where each block starts.
    marks: Arc<Marks>,
}

/// A chunk, and an index in it. Only in the last chunk may that be the length.
type Position = (usize, usize);

impl<State> Table<State> {
    pub fn new(marks: Arc<Marks>) -> Self {
        Self { chunks: VecDeque::new(), last_search: Cell::default(), marks }
    }

    #[inline]
    fn get(&self, (chunk, index): Position) -> Option<&Entry<State>> {
        self.chunks.get(chunk)?.get(index)
    }

    #[inline]
    fn after(&self, (chunk, index): Position) -> Position {
        let is_at_seam = chunk + 1 < self.chunks.len() && index + 1 == self.chunks[chunk].len();
        if is_at_seam { (chunk + 1, 0) } else { (chunk, index + 1) }
    }

    /// The position of the first entry that ends after `address`.
    #[inline]
    fn seek(&self, address: usize) -> Position {
        let is_passed = |entry: &Entry<State>| entry.block.host.end <= address;
        let last @ (chunk, index) = self.last_search.get();
        let before = match index {
            0 => chunk.checked_sub(1).map(|chunk| self.chunks.get(chunk).and_then(VecDeque::back)),
            _ => Some(self.get((chunk, index - 1))),
        };
        let near = match self.get(last) {
            Some(entry) if is_passed(entry) => {
                Some(self.after(last)).filter(|&next| !self.get(next).is_some_and(is_passed))
            }
            None if chunk + 1 != self.chunks.len() => None,
            _ => before.is_none_or(|entry| entry.is_some_and(is_passed)).then_some(last),
        };
        let found = near.unwrap_or_else(|| {
            let chunk = self.chunks.partition_point(|chunk| chunk.back().is_some_and(is_passed));
            let chunk = chunk.min(self.chunks.len().saturating_sub(1));
            (chunk, self.chunks.get(chunk).map_or(0, |entries| entries.partition_point(is_passed)))
        });
        self.last_search.set(found);
        found
    }

    /// The entry that starts at `start`.
    #[inline]
    pub fn at(&mut self, start: usize) -> Option<&mut Entry<State>> {
        let (chunk, index) = self.seek(start);
        self.chunks.get_mut(chunk)?.get_mut(index).filter(|entry| entry.block.host.start == start)
    }

    /// Adds an entry that overlaps none here.
    #[inline]
    pub fn insert(&mut self, entry: Entry<State>) {
        let (chunk, index) = self.seek(entry.block.host.start);
        self.marks.set(entry.block.host.start, true);
        let Some(entries) = self.chunks.get_mut(chunk).filter(|_| index < CHUNK) else {
            self.last_search.set((self.chunks.len(), 0));
            let room = if self.chunks.is_empty() { 0 } else { CHUNK };
            return self.chunks.push_back_mut(VecDeque::with_capacity(room)).push_back(entry);
        };
        if entries.len() == CHUNK {
            let upper = entries.split_off(CHUNK / 2);
            self.chunks.insert(chunk + 1, upper);
            return self.insert(entry);
        }
        entries.insert(index, entry);
    }

    /// Removes the entry that starts at `start`, if it is `wanted`.
    #[inline]
    pub fn remove_if(&mut self, start: usize, wanted: impl FnOnce(&Entry<State>) -> bool) -> Option<Entry<State>> {
        self.at(start).filter(|entry| wanted(entry))?;
        let (chunk, index) = self.last_search.get();
        let entry = self.chunks[chunk].remove(index);
        if self.chunks[chunk].is_empty() {
            self.chunks.remove(chunk);
        }
        self.marks.set(start, false);
        entry
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry<State>> {
        self.chunks.iter().flatten()
    }
}

impl<State: 'static> Lookup<State> for Table<State> {
    #[inline]
    fn ending_after(&self, address: usize) -> impl Iterator<Item = &Entry<State>> {
        let mut position = self.seek(address);
        iter::from_fn(move || self.get(position).inspect(|_| position = self.after(position)))
    }
}
