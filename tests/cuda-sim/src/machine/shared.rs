//! A team's shared memory, which watches for races and for reads of what was never written.

use std::ops::Range;

use super::Launch;
use crate::address::SHARED_SLOT;
use crate::hardware::JUNK_BYTE;
use crate::order::{Access, Effect, History};
use crate::ptx::Strength;
use crate::status::{Result, bail, error};

const WORD: usize = 4;
/// The size of the widest atomic.
const LINE: usize = size_of::<u128>();

const PLAIN_READ: u8 = 1;
const PLAIN_WRITE: u8 = 2;
const STRONG_READ: u8 = 4;
const STRONG_STORE: u8 = 8;
const UPDATE: u8 = 16;

/// An access's class, and the classes with which it can race in PTX's memory model.
fn classes(access: Access) -> (u8, u8) {
    match (access.strength, access.effect) {
        (Strength::Strong(_), Effect::Read) => (STRONG_READ, PLAIN_WRITE),
        (Strength::Strong(_), Effect::Write) => (STRONG_STORE, PLAIN_READ | PLAIN_WRITE),
        (Strength::Strong(_), _) => (UPDATE, PLAIN_READ | PLAIN_WRITE),
        (_, Effect::Read) => (PLAIN_READ, PLAIN_WRITE | STRONG_STORE | UPDATE),
        _ => (PLAIN_WRITE, u8::MAX),
    }
}

/// An access to one word.
#[derive(Clone, Copy)]
struct Record {
    access: Access,
    time: u32,
    /// A bit for each byte touched.
    bytes: u8,
}

#[derive(Default)]
struct Word {
    /// The records count only while this is the memory's epoch.
    epoch: u64,
    records: Vec<Record>,
    /// The classes among the records; most accesses can race with none of them.
    classes: u8,
    /// A bit for each byte that the team has written.
    written: u8,
}

impl Word {
    /// Adds a record, or gives an earlier access that races with it.
    fn record(&mut self, new: Record, history: &History, is_racecheck: bool) -> Option<Access> {
        let (class, mut rivals) = classes(new.access);
        if is_racecheck {
            rivals |= class & STRONG_STORE;
        }
        if self.classes & rivals != 0 {
            let race = self.records.iter().find(|old| {
                classes(old.access).0 & rivals != 0
                    && old.bytes & new.bytes != 0
                    && !history.follows(history.team(), old.access.thread, old.time)
            });
            if let Some(old) = race {
                return Some(old.access);
            }
        }
        if class == PLAIN_WRITE {
            // Whatever would race with those will race with this.
            self.records.retain(|old| old.bytes & !new.bytes != 0);
        } else if self.records.len() >= 64 && self.records.len() == self.records.capacity() {
            self.drop_repeats();
        }
        self.classes |= class;
        self.records.push(new);
        None
    }

    /// Keeps each thread's latest access of each sort, so that a loop does not fill the memory.
    fn drop_repeats(&mut self) {
        let sort = |record: &Record| (record.access.thread, classes(record.access).0, record.bytes);
        self.records.sort_unstable_by_key(|record| (sort(record), !record.time));
        self.records.dedup_by_key(|record| sort(record));
        self.records.reserve(self.records.len());
    }
}

struct Variable<'m> {
    name: &'m str,
    address: u64,
    /// Where it is in the team's bytes.
    range: Range<usize>,
}

pub struct SharedMemory<'m> {
    /// By address slot.
    variables: Vec<Option<Variable<'m>>>,
    lines: Vec<u128>,
    words: Vec<Word>,
    is_racecheck: bool,
    epoch: u64,
}

impl<'m> SharedMemory<'m> {
    pub fn new(launch: &'m Launch, is_racecheck: bool) -> Self {
        let dynamic = ("dynamic shared memory", SHARED_SLOT, launch.dynamic_shared_size);
        let fixed = launch.kernel.shared.iter();
        let fixed = fixed.map(|variable| (&*variable.name, variable.address, variable.size));
        let (mut variables, mut end) = (Vec::new(), 0);
        for (name, address, size) in [dynamic].into_iter().chain(fixed) {
            // An aligned address must stay aligned.
            let start = end + address as usize % LINE;
            end = (start + size).next_multiple_of(LINE);
            let range = start..start + size;
            variables.resize_with((address / SHARED_SLOT) as usize, || None);
            variables.push(Some(Variable { name, address, range }));
        }
        Self {
            variables,
            lines: vec![0; end / LINE],
            words: (0..end / WORD).map(|_| Word::default()).collect(),
            is_racecheck,
            epoch: 0,
        }
    }

    pub fn reset(&mut self) {
        self.lines.fill(u128::from_ne_bytes([JUNK_BYTE; LINE]));
        self.words.iter_mut().for_each(|word| word.written = 0);
        self.forget_accesses();
    }

    pub fn forget_accesses(&mut self) {
        self.epoch += 1;
    }

    /// Checks and records an aligned access.
    pub fn bytes(&mut self, address: u64, size: usize, access: Access, history: &History) -> Result<*mut u8> {
        let variable = self.variables.get((address / SHARED_SLOT) as usize);
        let Variable { name, address: base, range } = variable
            .and_then(Option::as_ref)
            .ok_or_else(|| error!(IllegalAddress, "shared address {address:#x} is outside every variable"))?;
        let offset = address as i64 - *base as i64;
        if offset < 0 || offset as usize + size > range.len() {
            bail!(IllegalAddress, "{size} bytes at offset {offset} are outside the {} bytes of `{name}`", range.len());
        }

        let start = range.start + offset as usize;
        let time = history.time_for(access.effect, access.strength);
        let record = Record { access, time, bytes: ((1 << size.min(WORD)) - 1) << (start % WORD) };
        let mut is_defined = matches!(access.effect, Effect::Write | Effect::Exchange);
        for word in &mut self.words[start / WORD..(start + size).div_ceil(WORD)] {
            if word.epoch != self.epoch {
                (word.epoch, word.classes) = (self.epoch, 0);
                word.records.clear();
            }
            if let Some(earlier) = word.record(record, history, self.is_racecheck) {
                let Access { thread, line, .. } = earlier;
                bail!(
                    LaunchFailed,
                    "race on shared memory: this {access} at offset {offset} of `{name}` is not \
                     ordered after the {earlier} by thread number {thread} at PTX line {line}"
                );
            }
            is_defined |= word.written & record.bytes != 0;
            if access.effect.writes() {
                word.written |= record.bytes;
            }
        }
        // Correct code loads padding, and the payload of another variant than an enum has. Those are of any size.
        let may_be_unused = || access.strength == Strength::Plain && self.is_partly_written(name);
        if !is_defined && !may_be_unused() {
            bail!(LaunchFailed, "read of shared memory that was never written: offset {offset} of `{name}`");
        }
        Ok(self.lines.as_mut_ptr().cast::<u8>().wrapping_add(start))
    }

    /// LLVM splits a variable `v` into `v_$_0`, `v_$_1` and so on, which count as one here.
    fn is_partly_written(&self, name: &str) -> bool {
        let whole = |name| str::split_once(name, "_$_").map_or(name, |(whole, _)| whole);
        let parts = self.variables.iter().flatten().filter(|part| whole(part.name) == whole(name));
        parts
            .flat_map(|Variable { range, .. }| &self.words[range.start / WORD..range.end.div_ceil(WORD)])
            .any(|word| word.written != 0)
    }
}
