//! Turns a kernel into a loop with one place at which its threads wait.
//!
//! A thread that would wait, or end, notes what for and where it is, and goes to the *meeting*. There the team makes the
//! shuffles for which all lanes have come, and decides who goes on: those that have shuffled or only
//! paused, or else those at a barrier. So a lock's holder runs while its neighbours wait. Nobody leaves the kernel until
//! all have ended or one has failed, and then all leave from this one place.
//!
//! All threads come to each barrier in every turn, as OpenCL wants. So the shuffles go through team memory, and need no warps.
//! What threads run before their first wait stays outside the loop.

use std::collections::HashSet;

use anyhow::Result;
use omp_abi::hooks::Primitive;

use super::{luggage, primitive_of};
use crate::compile::resumption::{self, resumption};
use crate::llvm::{Block, Builder, Comparison, Form, Linkage, Machine, Module, Type, Value, reverse_post_order};
use crate::target::Lockstep;

const OF_WARP: &str = "omp.meeting.warp";
const OF_TEAM: &str = "omp.meeting.team";
const SUM_OVER_TEAM: &str = "omp.meeting.sum_over_team";
/// Stands where a thread that has not yet waited comes to code that is in the loop.
const ENTER: &str = "omp.meeting.enter";

/// What a thread comes to the meeting for. `meeting.ll` has these numbers too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Running = 0,
    Paused = 1,
    AtBarrier = 2,
    Ended = 3,
    Failed = 4,
    ShuffleDown = 5,
    ShuffleUp = 6,
    ShuffleFrom = 7,
    Ballot = 8,
    MatchAny = 9,
    SyncWarp = 10,
}

impl State {
    fn at(call: Value) -> Self {
        match primitive_of(call) {
            Some(Primitive::Sleep | Primitive::Yield) => Self::Paused,
            Some(Primitive::Barrier | Primitive::BarrierCount) => Self::AtBarrier,
            Some(Primitive::Exit) => Self::Failed,
            Some(Primitive::ShuffleDown) => Self::ShuffleDown,
            Some(Primitive::ShuffleUp) => Self::ShuffleUp,
            Some(Primitive::ShuffleFrom) => Self::ShuffleFrom,
            Some(Primitive::Ballot) => Self::Ballot,
            Some(Primitive::MatchAny) => Self::MatchAny,
            Some(Primitive::SyncWarp) => Self::SyncWarp,
            _ => Self::Running,
        }
    }

    fn is_warp_step(self) -> bool {
        self as u64 >= Self::ShuffleDown as u64
    }

    fn value<'m>(self) -> Value<'m> {
        Value::int(Type::int(32), self as u64)
    }
}

/// Adds the code of the meeting, which is dropped once it is inlined.
pub fn link(module: &mut Module, lockstep: &dyn Lockstep, machine: &Machine) -> Result<()> {
    let meeting = Module::parse(include_str!("meeting.ll"))?;
    machine.adopt(&meeting);
    module.link(meeting)?;
    [OF_WARP, OF_TEAM]
        .into_iter()
        .filter_map(|name| module.global(name))
        .for_each(|it| it.set_linkage(Linkage::Internal));
    for call in module.calls_of(SUM_OVER_TEAM) {
        call.replace_with(lockstep.sum_over_team(module, &Builder::before(call), call.operand(0)));
    }
    Ok(())
}

/// The kernel must have no edge from a block with several successors to one with several predecessors.
pub fn join<'m>(module: &'m Module, entry: Value<'m>, target: &dyn Lockstep) {
    let arrays: Vec<_> = entry.instructions().into_iter().filter(|it| it.form() == Some(Form::StackSlot)).collect();
    let builder = Builder::at_start(entry);
    let slots @ [state, place, operand, mask, value] = [32, 32, 32, 64, 64].map(|bits| builder.slot(Type::int(bits)));
    for (slot, bits) in slots.into_iter().zip([32, 32, 32, 64, 64]) {
        builder.store(Value::zero(Type::int(bits)), slot);
    }

    let mut stops = entry.instructions();
    stops.retain(|&call| primitive_of(call).is_some());
    stops.extend(mark_ways_into_loop(module, entry, &stops));
    let result = |builder: &Builder<'m>, call: Value<'m>| builder.narrow(builder.load(Type::int(64), value), call.ty());
    let in_memory = luggage::carry(entry, &stops, &resumption::prepare(entry, &stops, result));
    let (in_loop, mut ends) = (after(&stops), entry.blocks());
    ends.retain(|block| block.terminator().form() == Some(Form::Return));

    let [before_loop, top, choice, meeting, end] = [(); 5].map(|()| Block::new(entry));
    let stop = |block: Block<'m>, why: State| {
        let builder = Builder::replacing_end_of(block);
        builder.store(why.value(), state);
        builder.jump(if in_loop.contains(&block) { meeting } else { before_loop });
    };
    ends.into_iter().for_each(|block| stop(block, State::Ended));
    let states: Vec<_> = stops.iter().map(|&call| State::at(call)).collect();
    let mut resumptions = Vec::new();
    for ((number, call), &why) in (0..).zip(stops).zip(&states) {
        let builder = Builder::before(call);
        if why != State::Failed {
            builder.store(Value::int(Type::int(32), number), place);
            resumptions.push((number, resumption(call)));
        }
        if why.is_warp_step() {
            for (argument, (slot, bits)) in call.arguments().into_iter().zip([(mask, 64), (value, 64), (operand, 32)]) {
                builder.store(builder.widen(argument, Type::int(bits)), slot);
            }
        }
        stop(call.block(), why);
        call.erase();
    }

    let builder = Builder::at_end(before_loop);
    target.mark_as_irregular(module, &builder);
    builder.jump(top);
    let builder = Builder::at_end(top);
    let is_running = builder.compare(Comparison::Equal, builder.load(Type::int(32), state), State::Running.value());
    builder.branch(is_running, choice, meeting);
    let builder = Builder::at_end(choice);
    builder.switch(builder.load(Type::int(32), place), resumptions, meeting);

    let builder = Builder::at_end(meeting);
    if states.iter().any(|it| it.is_warp_step()) {
        let arguments = [state, value, builder.load(Type::int(64), mask), builder.load(Type::int(32), operand)];
        builder.call_named(module, OF_WARP, &arguments, Type::void());
    }
    builder.branch(builder.call_named(module, OF_TEAM, &[state, value], Type::int(1)), end, top);
    Builder::at_end(end).return_void();
    let stowed = in_memory.map(|luggage| luggage::stow(module, entry, &[&slots, &*luggage].concat(), target));
    luggage::show(module, arrays.into_iter().chain(stowed), end, target);
}

/// The blocks that a thread can come to once it has left the block of one of `stops`.
fn after<'m>(stops: &[Value<'m>]) -> HashSet<Block<'m>> {
    let first = || stops.iter().flat_map(|call| call.block().successors()).collect();
    let onwards = |from: Option<Block<'m>>| from.map_or_else(first, Block::successors).into_iter().map(Some).collect();
    reverse_post_order(None, onwards).into_iter().flatten().collect()
}

/// Adds a stop wherever a thread could come to the loop's code without one, so that its top is the only way in.
fn mark_ways_into_loop<'m>(module: &'m Module, entry: Value<'m>, stops: &[Value<'m>]) -> Vec<Value<'m>> {
    let (in_loop, stopping) = (after(stops), stops.iter().map(|call| call.block()).collect::<HashSet<_>>());
    let mut outside = entry.blocks();
    outside.retain(|block| !in_loop.contains(block) && !stopping.contains(block));
    outside.retain(|block| block.successors().iter().any(|next| in_loop.contains(next)));
    let mark = |block: Block<'m>| Builder::before(block.terminator()).call_named(module, ENTER, &[], Type::void());
    outside.into_iter().map(mark).collect()
}
