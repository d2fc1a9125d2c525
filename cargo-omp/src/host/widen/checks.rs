//! How a group finds out, before it writes anything, that one of its iterations will panic.

use std::collections::HashSet;

use super::analysis::Analysis;
use super::step::Step;
use crate::host::loops::Part;
use crate::llvm::{Block, Value};

#[derive(Clone, Copy)]
pub enum Checks {
    /// They all come before the first store.
    InPlace,
    /// The group first rehearses so many parts of the body without their stores, and then runs it without the checks.
    Rehearsed(usize),
}

/// What one pass over the body does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Both,
    Checks,
    Stores,
}

impl Checks {
    /// `None` if the way to a check depends on what the iteration may have written.
    pub fn of<'m>(analysis: &Analysis<'_, 'm>) -> Option<Self> {
        let parts = &analysis.parallel.parts;
        let leaves = |part: &Part<'m>| part.blocks().iter().any(|&block| analysis.leaves_early(block));
        let checked = &parts[..parts.iter().rposition(leaves).map_or(0, |last| last + 1)];
        let Some(first) = checked.iter().position(|part| instructions(part).any(|it| analysis.step(it) == Step::Store))
        else {
            return Some(Self::InPlace);
        };

        let late: Vec<_> = checked[first..].iter().flat_map(instructions).collect();
        let is_straight = matches!(checked[first], Part::Block(_));
        let after_a_store = late.iter().copied().skip_while(|&it| is_straight && analysis.step(it) != Step::Store);
        let mut pending: Vec<_> = after_a_store.filter(|&it| analysis.step(it) == Step::Load).collect();
        let mut unvisited: HashSet<_> = late.into_iter().collect();
        while let Some(stale) = pending.pop() {
            for user in stale.users().into_iter().filter(|user| unvisited.remove(user)) {
                match analysis.step(user) {
                    Step::Branch | Step::Load => return None,
                    Step::Computation(computation) if computation.divides_integers() => return None,
                    _ => pending.push(user),
                }
            }
        }
        Some(Self::Rehearsed(checked.len()))
    }
}

fn instructions<'m>(part: &Part<'m>) -> impl Iterator<Item = Value<'m>> {
    part.blocks().iter().copied().flat_map(Block::instructions)
}
