//! A serial run's record of its accesses, and of which could happen at once in the region.
//!
//! The serial twin calls [`fork`] and [`join`] around each construct, and says where each *task* starts: an iteration,
//! or a thread's part of a block. Two accesses race if they lie in tasks of different actors under one fork.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};
use std::panic::Location;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    #[default]
    None,
    Atomic,
    Critical,
}

#[derive(Clone, Copy, PartialEq)]
enum Actor {
    Thread(usize),
    /// Whichever thread is dealt this task.
    Anyone(usize),
    /// The same in a block, whose threads are what the check at run time tells apart.
    OneOfTheBlock(usize),
    /// The only thread, in this task.
    Alone(usize),
}

/// What two accesses by different actors come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hazard {
    /// One thread makes both, in order. A region may refuse that all the same.
    Harmless,
    /// They race unless one thread is dealt both.
    BySchedule,
    Certain,
}

impl Actor {
    fn hazard(self, other: Self) -> Option<Hazard> {
        match (self, other) {
            _ if self == other => None,
            (Self::Alone(_), Self::Alone(_) | Self::Thread(0)) | (Self::Thread(0), Self::Alone(_)) => {
                Some(Hazard::Harmless)
            }
            (Self::OneOfTheBlock(_), _) | (_, Self::OneOfTheBlock(_)) => Some(Hazard::BySchedule),
            _ => Some(Hazard::Certain),
        }
    }
}

/// A fork that has not been joined, and the task that is running under it.
#[derive(Clone, Copy)]
struct Branch {
    fork: usize,
    task: Option<(usize, Actor)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Manner {
    writes: bool,
    protection: Protection,
    /// Or the whole element.
    field: Option<&'static str>,
}

impl Manner {
    fn conflicts_with(self, other: Self) -> bool {
        let overlaps = self.field.zip(other.field).is_none_or(|(a, b)| a == b);
        overlaps
            && (self.writes || other.writes)
            && (self.protection == Protection::None || self.protection != other.protection)
    }
}

struct Access {
    branches: Vec<Branch>,
    line: u32,
}

impl Access {
    fn hazard(&self, other: &Self) -> Option<Hazard> {
        let common = self.branches.iter().zip(&other.branches).take_while(|(a, b)| a.fork == b.fork);
        common.filter_map(|(a, b)| a.task?.1.hazard(b.task?.1)).max()
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Race {
    pub buffer: &'static str,
    pub element: usize,
    pub lines: [u32; 2],
    pub hazard: Hazard,
}

#[derive(Default)]
pub(crate) struct Record {
    /// The first of the worst races.
    pub race: Option<Race>,
    /// For each buffer, the forks under which it was written, each with the tasks that did.
    writers: BTreeMap<(&'static str, usize), BTreeSet<usize>>,
    skipped: Vec<usize>,
    branches: Vec<Branch>,
    protection: Protection,
    field: Option<&'static str>,
    /// The last number that a buffer, fork or task was given.
    count: usize,
    /// By buffer and element, and then by manner, so that many atomic updates are not all compared.
    accesses: BTreeMap<(usize, usize), BTreeMap<Manner, Vec<Access>>>,
}

thread_local! {
    static RECORD: RefCell<Record> = RefCell::default();
}

impl Record {
    /// Starts a record in which the tasks with these numbers do not run.
    pub fn start(skipped: &[usize]) {
        RECORD.set(Self { skipped: skipped.to_vec(), ..Self::default() });
    }

    pub fn finish() -> Self {
        RECORD.take()
    }

    /// The number of the innermost task that has not ended.
    pub fn running_task(&self) -> Option<usize> {
        self.branches.iter().rev().find_map(|branch| Some(branch.task?.0))
    }

    /// Whether so many tasks of each construct have written the buffer that a plain race could hardly stay hidden.
    pub fn has_many_writers(&self, buffer: &str) -> bool {
        let counts = || self.writers.iter().filter(|((name, _), _)| *name == buffer).map(|(_, tasks)| tasks.len());
        counts().any(|tasks| tasks > 2) && counts().all(|tasks| tasks > 1)
    }

    fn number(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn note(&mut self, name: &'static str, buffer: usize, elements: Range<usize>, writes: bool, line: u32) {
        for &Branch { fork, task } in self.branches.iter().filter(|_| writes) {
            self.writers.entry((name, fork)).or_default().extend(task.map(|(task, _)| task));
        }
        for element in elements {
            let known = self.race.as_ref().map(|race| race.hazard);
            if known == Some(Hazard::Certain) {
                return;
            }
            let (access, manner) = (
                Access { branches: self.branches.clone(), line },
                Manner { writes, protection: self.protection, field: self.field },
            );
            let earlier = self.accesses.entry((buffer, element)).or_default();
            let rivals = earlier.iter().filter(|(other, _)| manner.conflicts_with(**other)).flat_map(|(_, all)| all);
            let worst = rivals.filter_map(|other| Some((access.hazard(other)?, other.line))).max();
            if let Some((hazard, its_line)) = worst.filter(|&(hazard, _)| Some(hazard) > known) {
                self.race = Some(Race { buffer: name, element, lines: [its_line, line], hazard });
            }
            earlier.entry(manner).or_default().push(access);
        }
    }

    fn skips(&mut self, actor: impl FnOnce(usize) -> Actor) -> bool {
        let number = self.number();
        let skips = self.skipped.binary_search(&number).is_ok();
        self.branches.last_mut().expect("a task lies under a fork").task = (!skips).then(|| (number, actor(number)));
        skips
    }
}

pub fn fork() {
    RECORD.with_borrow_mut(|record| {
        let fork = record.number();
        record.branches.push(Branch { fork, task: None });
    });
}

pub fn join() {
    RECORD.with_borrow_mut(|record| record.branches.pop());
}

pub fn barrier() {
    join();
    fork();
}

/// Starts a task that any thread may run, and says whether to leave it out.
pub fn skips_task() -> bool {
    RECORD.with_borrow_mut(|record| record.skips(Actor::Anyone))
}

/// The same for an iteration that the threads of a block share.
pub fn skips_task_in_block() -> bool {
    RECORD.with_borrow_mut(|record| record.skips(Actor::OneOfTheBlock))
}

/// The same for a task of the only thread.
pub fn skips_task_alone() -> bool {
    RECORD.with_borrow_mut(|record| record.skips(Actor::Alone))
}

/// Starts a task of this thread, and says whether to leave it out.
pub fn skips_task_of(thread: usize) -> bool {
    RECORD.with_borrow_mut(|record| record.skips(|_| Actor::Thread(thread)))
}

/// Sets the protection of the accesses that follow.
pub fn protect(protection: Protection) {
    RECORD.with_borrow_mut(|record| record.protection = protection);
}

/// Says which field of their elements the accesses that follow use, if not all.
pub fn narrow_to(field: Option<&'static str>) {
    RECORD.with_borrow_mut(|record| record.field = field);
}

/// It is not generic, so that no batch compiles it again.
fn note(name: &'static str, buffer: usize, elements: Range<usize>, writes: bool, line: u32) {
    RECORD.with_borrow_mut(|record| record.note(name, buffer, elements, writes, line));
}

/// A buffer that records each indexed access. Its iterators record nothing, since borrowing keeps their items apart.
pub struct Recorded<T> {
    name: &'static str,
    number: usize,
    elements: Vec<T>,
    reach: std::cell::Cell<usize>,
}

impl<T> Recorded<T> {
    pub fn new(name: &'static str, elements: impl Into<Vec<T>>) -> Self {
        Self { name, number: RECORD.with_borrow_mut(Record::number), elements: elements.into(), reach: 0.into() }
    }

    /// The least length that holds every element that was indexed.
    pub(crate) fn reach(&self) -> usize {
        self.reach.get()
    }

    #[track_caller]
    fn note(&self, elements: Range<usize>, writes: bool) {
        let line = Location::caller().line();
        if self.elements.get(elements.clone()).is_none() {
            return;
        }
        self.reach.set(self.reach().max(elements.end));
        note(self.name, self.number, elements, writes, line);
    }
}

impl<T> Deref for Recorded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.elements
    }
}

impl<T> DerefMut for Recorded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.elements
    }
}

macro_rules! index_by {
    ($index:ident: $key:ty => $output:ty, $elements:expr) => {
        impl<T> Index<$key> for Recorded<T> {
            type Output = $output;

            #[track_caller]
            fn index(&self, $index: $key) -> &$output {
                self.note($elements, false);
                &self.elements[$index]
            }
        }

        impl<T> IndexMut<$key> for Recorded<T> {
            #[track_caller]
            fn index_mut(&mut self, $index: $key) -> &mut $output {
                self.note($elements, true);
                &mut self.elements[$index]
            }
        }
    };
}

index_by!(index: usize => T, index..index.saturating_add(1));
index_by!(range: Range<usize> => [T], range.clone());

#[cfg(test)]
mod tests {
    use super::*;

    /// The element on which `run` races.
    fn race(run: impl FnOnce(&mut Recorded<u32>)) -> Option<usize> {
        Record::start(&[]);
        run(&mut Recorded::new("y", [0; 8]));
        Record::finish().race.map(|race| race.element)
    }

    fn in_parallel(count: usize, mut body: impl FnMut(usize)) {
        fork();
        (0..count).filter(|_| !skips_task()).for_each(&mut body);
        join();
    }

    #[test]
    fn iterations_race_where_one_writes_what_another_touches() {
        assert_eq!(race(|y| in_parallel(4, |i| y[i] += y[7])), None);
        assert_eq!(race(|y| in_parallel(4, |i| y[i] = y[i + 1])), Some(1));
        assert_eq!(race(|y| in_parallel(2, |i| y[2 * i..2 * i + 3].fill(1))), Some(2));
    }

    #[test]
    fn a_join_orders_only_the_tasks_of_its_own_fork() {
        let team = |y: &mut Recorded<u32>, first: usize| {
            in_parallel(2, |j| y[first + j] = 1);
            in_parallel(2, |j| y[first + 1 - j] = 2);
        };
        assert_eq!(race(|y| in_parallel(2, |i| team(y, 2 * i))), None);
        assert_eq!(race(|y| in_parallel(2, |i| team(y, i))), Some(1));
    }

    #[test]
    fn threads_need_a_barrier_to_read_one_another() {
        let phases = |between: fn(), shift: usize| {
            race(|y| {
                fork();
                (0..2).filter(|&me| !skips_task_of(me)).for_each(|me| y[me] = 1);
                between();
                (0..2).filter(|&me| !skips_task_of(me)).for_each(|me| y[4 + me] = y[me + shift]);
            })
        };
        assert_eq!([phases(|| (), 0), phases(|| (), 1), phases(barrier, 1)], [None, Some(1), None]);
    }

    #[test]
    fn a_field_meets_only_itself_and_its_whole_element() {
        let through = |fields: [Option<&'static str>; 2]| {
            race(|y| {
                in_parallel(2, |i| {
                    narrow_to(fields[i]);
                    y[3] += 1;
                })
            })
        };
        let (a, b) = (Some("a"), Some("b"));
        assert_eq!([[a, b], [a, a], [a, None]].map(through), [None, Some(3), Some(3)]);
    }

    #[test]
    fn protections_exclude_only_their_own_kind() {
        let under = |kinds: [Protection; 2]| {
            race(|y| {
                in_parallel(2, |i| {
                    protect(kinds[i]);
                    y[3] += 1;
                })
            })
        };
        assert_eq!(under([Protection::Atomic; 2]), None);
        assert_eq!(under([Protection::Atomic, Protection::Critical]), Some(3));
    }
}
