//! A device's blocks, in order of host address.
//!
//! They lie in chunks, and the table remembers where its last search ended. A directive takes its leaves in rising
//! order, so most of them are found or removed in a step or two.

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
        let (chunk, index) = self.last_search.get();
        let holds = |index| self.get((chunk, index)).is_some_and(|entry| entry.block.host.contains(&address));
        let found = [index, index + 1]
            .into_iter()
            .find(|&index| holds(index))
            .map_or_else(|| self.search(address), |index| (chunk, index));
        self.last_search.set(found);
        found
    }

    fn search(&self, address: usize) -> Position {
        let is_passed = |entry: &Entry<State>| entry.block.host.end <= address;
        let is_all_passed = |entries: &VecDeque<_>| entries.back().is_some_and(is_passed);
        match self.chunks.back() {
            None => (0, 0),
            Some(last) if is_all_passed(last) => (self.chunks.len() - 1, last.len()),
            Some(_) => {
                let chunk = self.chunks.partition_point(is_all_passed);
                (chunk, self.chunks[chunk].partition_point(is_passed))
            }
        }
    }

    #[inline]
    pub fn holding(&mut self, address: usize) -> Option<&mut Entry<State>> {
        let (chunk, index) = self.seek(address);
        self.chunks.get_mut(chunk)?.get_mut(index).filter(|entry| entry.block.host.start <= address)
    }

    /// Adds an entry that overlaps none here.
    #[inline]
    pub fn insert(&mut self, entry: Entry<State>) {
        let (chunk, index) = self.seek(entry.block.host.start);
        self.marks.set(entry.block.host.start, true);
        let Some(entries) = self.chunks.get_mut(chunk).filter(|_| index < CHUNK) else {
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
        self.holding(start).filter(|entry| entry.block.host.start == start && wanted(entry))?;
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
