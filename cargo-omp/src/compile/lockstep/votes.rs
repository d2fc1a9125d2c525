//! Lets a thread fail in a kernel whose threads wait together.
//!
//! It skips ahead to a place that the others come to before they next wait. There all vote, and leave if one has failed.
//! If only its warp comes there, the whole warp skips further, to a vote of the team.

use std::collections::{HashMap, HashSet};

use omp_abi::hooks::Primitive;

use super::primitive_of;
use super::uniformity::{Point, Uniformity, needed_by};
use crate::compile::resumption::keep_in_slot;
use crate::compile::stack::live_at_ends;
use crate::llvm::{Block, Builder, Comparison, Module, Opcode, Type, Value, reverse_post_order};
use crate::target::{Group, Lockstep};

/// Where threads that have failed go on.
struct Vote<'m> {
    /// It is held after this block's phis.
    block: Block<'m>,
    /// The calls of [`Primitive::Exit`] that lead here.
    exits: Vec<Value<'m>>,
    /// The values that later code uses, and that those threads never compute.
    missed: Vec<Value<'m>>,
    /// For a warp's vote, where it goes if one has failed.
    further: Option<Point<'m>>,
}

struct Plan<'a, 'm> {
    uniformity: &'a Uniformity<'m>,
    /// What is still needed at each block's end.
    live: HashMap<Block<'m>, HashSet<Value<'m>>>,
    votes: Vec<Vote<'m>>,
}

/// Says whether it could. It leaves the exits after which nobody waits. The kernel must have no edge from a block with
/// several successors to one with several predecessors.
pub fn hold<'m>(module: &'m Module, entry: Value<'m>, uniformity: &Uniformity<'m>, target: &dyn Lockstep) -> bool {
    let (mut plan, mut known) = (Plan { uniformity, live: live_at_ends(entry), votes: Vec::new() }, Vec::new());
    for block in entry.blocks().into_iter().filter(|&block| uniformity.can_return(block)) {
        let doomed = block.successors().into_iter().filter(|&next| !uniformity.can_return(next));
        let reached =
            doomed.flat_map(|first| reverse_post_order(first, Block::successors)).flat_map(Block::instructions);
        let exits: Vec<_> = reached.filter(|&it| primitive_of(it) == Some(Primitive::Exit)).collect();
        if exits.is_empty() {
            continue;
        }
        let goal = plan.skip(uniformity.up_to_reunion(block), target.least_waiting_group());
        for exit in exits {
            match known.iter().find(|&&(other, _)| other == exit) {
                Some(&(_, its_goal)) if its_goal != goal => return false,
                Some(_) => {}
                None => {
                    known.push((exit, goal));
                    plan.votes
                        .iter_mut()
                        .filter(|vote| Some(vote.block) == goal)
                        .for_each(|vote| vote.exits.push(exit));
                }
            }
        }
    }
    build(module, entry, &plan.votes, target);
    true
}

impl<'m> Plan<'_, 'm> {
    /// Finds the vote for threads that skip some blocks, and then come to a point. They may not skip a wait that
    /// needs the group `among` or more.
    ///
    /// It is the last that will do, so that one serves many checks. But a driver must still see that the threads agree
    /// on what they did before, so they skip no such value if later code needs it.
    fn skip(&mut self, (blocks, mut point): (Vec<Block<'m>>, Point<'m>), among: Group) -> Point<'m> {
        let uniformity = self.uniformity;
        let waits = |block: &Block| block.instructions().into_iter().any(|it| needed_by(it) >= Some(among));
        let (mut skipped, mut found) = (blocks, None);
        loop {
            let block = point?;
            let (missed, present) = (self.missed_before(block, &skipped), uniformity.at(block));
            if present >= among && (found.is_none() || missed.iter().all(|&value| uniformity.of(value) < present)) {
                found = Some((block, missed));
            }
            let (between, next) = uniformity.up_to_reunion(block);
            if waits(&block) || between.iter().any(waits) {
                break;
            }
            skipped.extend([block].into_iter().chain(between));
            point = next;
        }

        let (block, missed) = found.expect("threads that wait are together");
        if let Some(vote) = self.votes.iter_mut().find(|vote| vote.block == block) {
            vote.missed.extend(missed);
        } else {
            let (mut between, next) = uniformity.up_to_reunion(block);
            between.push(block);
            let further = (uniformity.at(block) == Group::Warp).then(|| self.skip((between, next), Group::Team));
            self.votes.push(Vote { block, exits: Vec::new(), missed, further });
        }
        Some(block)
    }

    /// What is computed in the `skipped` blocks or by the phis of `block`, and needed after those.
    fn missed_before(&self, block: Block<'m>, skipped: &[Block<'m>]) -> Vec<Value<'m>> {
        let own = block.instructions().into_iter().filter(|it| it.opcode() != Opcode::Phi).flat_map(Value::operands);
        let needed: HashSet<_> = own.chain(self.live[&block].iter().copied()).collect();
        let computed = skipped.iter().filter(|&&it| it != block).flat_map(|it| it.instructions());
        computed.filter(|value| needed.contains(value)).chain(block.phis()).collect()
    }
}

fn build<'m>(module: &'m Module, entry: Value<'m>, votes: &[Vote<'m>], target: &dyn Lockstep) {
    if votes.is_empty() {
        return;
    }
    let (builder, end) = (Builder::at_start(entry), Block::new(entry));
    let has_failed = builder.slot(Type::int(1));
    builder.store(Value::zero(Type::int(1)), has_failed);
    Builder::at_end(end).return_void();

    // Each vote gets a block of its own, whose only instruction so far is a placeholder.
    let mark = |block| Builder::at_top(block).freeze(Value::zero(Type::int(1)));
    let (marks, mut slots) = (votes.iter().map(|vote| mark(vote.block)).collect::<Vec<_>>(), Vec::new());
    for &value in votes.iter().flat_map(|vote| &vote.missed) {
        if value.opcode() != Opcode::StackSlot && slots.iter().all(|&(known, _)| known != value) {
            slots.push((value, keep_in_slot(value)));
        }
    }
    let place = |mark: Value<'m>| {
        let second = Builder::after(mark).copy(mark);
        mark.split_after();
        second.split_after();
        second.block()
    };
    let places: Vec<_> = marks.into_iter().map(place).collect();

    let fail = |builder: Builder<'m>, goal: Point<'m>| {
        let Some(index) = votes.iter().position(|vote| Some(vote.block) == goal) else { return builder.jump(end) };
        builder.store(Value::int(Type::int(1), 1), has_failed);
        // Or else what the slots held in a loop's last turn would have to be kept.
        for &(value, slot) in slots.iter().filter(|(value, _)| votes[index].missed.contains(value)) {
            builder.store(Value::zero(value.ty()), slot);
        }
        builder.jump(places[index]);
    };
    for (vote, &place) in votes.iter().zip(&places) {
        for &exit in &vote.exits {
            fail(Builder::replacing_end_of(exit.block()), Some(vote.block));
            exit.erase();
        }
        let (passed, lost) = (place.successors()[0], Block::new(entry));
        let builder = Builder::replacing_end_of(place);
        let own = builder.load(Type::int(1), has_failed);
        let all = match vote.further {
            Some(_) => {
                let everyone = Value::int(Type::int(64), u64::MAX);
                builder.call_named(module, Primitive::Ballot.symbol(), &[everyone, own], Type::int(64))
            }
            None => target.sum_over_team(module, &builder, builder.widen(own, Type::int(32))),
        };
        builder.branch(builder.compare(Comparison::Equal, all, Value::zero(all.ty())), passed, lost);
        fail(Builder::at_end(lost), vote.further.flatten());
    }
}
