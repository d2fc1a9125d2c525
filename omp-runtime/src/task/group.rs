//! `taskgroup` and `taskwait`.

use std::marker::PhantomData;
use std::thread;

use super::event::{self, Event};
use super::{Depend, Task, end_group, finish_all, finish_from, pending, predecessors, siblings, take_failures};
use crate::base::error::{Site, catch};

/// An open `taskgroup`. Dropping it waits for its tasks.
pub struct TaskGroup {
    first: u64,
    earlier: Event,
    on_one_thread: PhantomData<*const ()>,
}

impl TaskGroup {
    pub fn open() -> Self {
        let first = siblings(|siblings| {
            siblings.groups += 1;
            siblings.made + 1
        });
        Self { first, earlier: event::latest(), on_one_thread: PhantomData }
    }

    /// Runs a directive as a task. Its failure is kept for the wait.
    pub fn spawn(&self, site: &'static Site, depends: &[Depend], directive: impl FnOnce(&Task)) {
        event::await_predecessors(depends);
        Task::spawn(site, depends, |task| catch(|| directive(task))).expect("a group is open");
    }
}

impl Drop for TaskGroup {
    fn drop(&mut self) {
        event::await_those_after(self.earlier);
        siblings(|siblings| siblings.groups -= 1);
        if let Err(error) = end_group(self.first)
            && !thread::panicking()
        {
            error.throw();
        }
    }
}

/// The tasks whose results a wait brings to the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    All,
    Finished,
}

impl Wait {
    /// Starts a `taskwait` with `depend` clauses.
    pub fn for_predecessors(depends: &[Depend]) -> Self {
        event::await_predecessors(depends);
        finish_all(predecessors(depends).iter());
        Self::Finished
    }

    /// Ends a `taskwait`.
    #[track_caller]
    pub fn end(self) {
        if self == Self::All {
            event::await_those_after(Event::default());
            finish_from(0);
        }
        pending::land_promised();
        if let Err(error) = take_failures(0) {
            error.throw();
        }
    }
}

/// Holds the borrows of the variables that tasks copy back to, and lends them to the code around
/// the tasks. So it can bring them the results however that code is left.
pub struct Landing<Roots, F: FnMut(&mut Roots, Wait)>(Vec<(Roots, F)>);

impl<Roots, F: FnMut(&mut Roots, Wait)> Landing<Roots, F> {
    pub fn empty() -> Self {
        Self(Vec::new())
    }

    /// `land` gives each of the roots' items to its `Wait`.
    pub fn hold(&mut self, roots: Roots, land: F) -> &mut Roots {
        &mut self.0.push_mut((roots, land)).0
    }
}

impl<Roots, F: FnMut(&mut Roots, Wait)> Drop for Landing<Roots, F> {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|(roots, land)| land(roots, Wait::All));
    }
}
