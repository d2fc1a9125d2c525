//! Runs a launch, a warp at a time.
//!
//! An instruction is issued once for all lanes of a warp that stand at it, even if its guard is false in each.
//! Where lanes have parted, those at the lowest address go first, and they meet again where the code says.

use std::iter;

use super::lane::{Banks, Lane, Operand};
use super::listing::Line;
use super::memory::{Kind, Spaces};
use super::{Binary, Code, Effect, STEP};
use crate::hardware::{JUNK_BYTE, MAX_SHARED_BYTES, WARP_SIZE};
use crate::machine::{Launch, Tally};
use crate::memory::Memory;
use crate::status::{Result, bail, error};

/// Places in constant bank 0, which starts with the extents of a team and of the grid.
const STACK_TOP: usize = 0x28;
const PARAMETERS: usize = 0x210;

/// A bit for each lane of a warp.
type Mask = u32;

/// What concerns more than one lane.
pub enum Control {
    Nothing,
    /// To a label, or to where a register says, for the lanes in which the predicate holds.
    Jump(Operand, Option<Operand>),
    /// To a label, if it is as this says whether all lanes of the mask are here.
    JumpIfWhole(bool, Operand, Operand),
    /// The lanes whose value is the same.
    Match(Operand, Operand),
    /// Combines the lanes' values.
    Reduce(Operand, Operand, fn(u32, u32) -> u32),
    Exit,
    /// The lanes that are here will meet again under this number.
    Part(Operand),
    /// They no longer wait for these.
    Leave(Operand),
    Meet(Operand),
    MeetLanes(Option<Operand>),
    Barrier,
    /// The lane to read, given the caller's and the operand.
    Shuffle([Operand; 4], fn(usize, usize) -> usize),
    /// The mask, whether any or all agree, and the vote.
    Vote(Option<Operand>, Operand, bool, Operand),
}

impl Control {
    pub fn decode(line: &Line) -> Option<Self> {
        Some(match (line.name, &line.operands[..]) {
            ("NOP" | "YIELD" | "DEPBAR" | "MEMBAR" | "ERRBAR" | "CGAERRBAR" | "CCTL" | "ENDCOLLECTIVE", _) => {
                Self::Nothing
            }
            ("BRA", &[mask, label]) if let Some(is_whole) = line.pick(&[("CONV", true), ("DIV", false)]) => {
                Self::JumpIfWhole(is_whole, mask, label)
            }
            ("MATCH", &[result, value]) if line.modifiers == ["ANY"] => Self::Match(result, value),
            ("BRA", &[condition, label]) if condition.is_predicate() => Self::Jump(label, Some(condition)),
            ("BRA" | "CALL", &[target]) | ("RET", &[target, _]) => Self::Jump(target, None),
            ("REDUX", &[result, value]) => {
                let ways: [(_, Binary<u32>); 2] = [("OR", |a, b| a | b), ("SUM", u32::wrapping_add)];
                Self::Reduce(result, value, line.pick(&ways)?)
            }
            ("EXIT", []) => Self::Exit,
            ("BSSY", &[number, _]) => Self::Part(number),
            ("BREAK", &[number]) => Self::Leave(number),
            ("BSYNC", &[number]) => Self::Meet(number),
            ("WARPSYNC", operands) => Self::MeetLanes(operands.first().copied().filter(|_| !line.has("ALL"))),
            ("BAR", _) => Self::Barrier,
            ("SHFL", &[inside, result, value, operand, _]) => {
                let sources: [(_, Binary<usize>); 4] = [
                    ("IDX", |_, lane| lane % WARP_SIZE),
                    ("UP", usize::wrapping_sub),
                    ("DOWN", usize::wrapping_add),
                    ("BFLY", |lane, bits| lane ^ bits),
                ];
                Self::Shuffle([inside, result, value, operand], line.pick(&sources)?)
            }
            ("VOTE" | "VOTEU", &[ref mask @ .., verdict, vote]) => {
                Self::Vote(mask.first().copied(), verdict, line.pick(&[("ANY", false), ("ALL", true)])?, vote)
            }
            _ => return None,
        })
    }
}

pub fn run(code: &Code, launch: &Launch, memory: &Memory, tally: &mut Tally) -> Result {
    let mut bank: Vec<_> =
        [launch.block.0, launch.grid.0].as_flattened().iter().flat_map(|it| it.to_le_bytes()).collect();
    bank.resize(STACK_TOP, 0);
    bank.extend((code.stack_bytes as u32).to_le_bytes());
    bank.resize(PARAMETERS, 0);
    bank.extend(&launch.parameters);
    let banks = Banks { launch: bank, others: &code.constants };
    let mut spaces = Spaces { global: memory, shared: vec![JUNK_BYTE; MAX_SHARED_BYTES] };
    let threads = launch.block.volume() as usize;
    tally.stack_bytes = code.stack_bytes as u64;

    for team in 0..launch.grid.volume() {
        let lane = |rank: usize| {
            let stack = vec![JUNK_BYTE; code.stack_bytes];
            Lane::new(&banks, rank, launch.block.position(rank as u64), launch.grid.position(team), stack)
        };
        let warp = |first: usize| Warp::new((first..threads.min(first + WARP_SIZE)).map(lane).collect());
        let mut warps: Vec<_> = (0..threads).step_by(WARP_SIZE).map(warp).collect();
        while !warps.is_empty() {
            warps.iter_mut().try_for_each(|warp| warp.advance(code, &mut spaces, tally))?;
            warps.retain(|warp| warp.alive != 0);
            let arrivals = warps.iter().map(|warp| warp.alive.count_ones()).sum();
            warps.iter_mut().for_each(|warp| warp.pass_barrier(arrivals));
            tally.barriers += u64::from(arrivals != 0);
        }
        tally.teams += 1;
        tally.threads += threads as u64;
    }
    Ok(())
}

struct Warp<'l> {
    lanes: Vec<Lane<'l>>,
    /// The address of each lane's next instruction.
    next: [u32; WARP_SIZE],
    alive: Mask,
    at_barrier: Mask,
    /// Those that wait for others of the warp, and for which.
    waiting: Mask,
    awaited: [Mask; WARP_SIZE],
    meetings: [Mask; 16],
}

fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

impl<'l> Warp<'l> {
    fn new(lanes: Vec<Lane<'l>>) -> Self {
        let alive = Mask::MAX >> (WARP_SIZE - lanes.len());
        Self { lanes, next: [0; _], alive, at_barrier: 0, waiting: 0, awaited: [0; _], meetings: [0; _] }
    }

    fn pass_barrier(&mut self, arrivals: u32) {
        self.at_barrier = 0;
        self.lanes.iter_mut().for_each(|lane| lane.arrivals = arrivals);
    }

    fn those(&self, among: Mask, test: impl Fn(usize) -> bool) -> Mask {
        lanes_of(among).filter(|&lane| test(lane)).fold(0, |mask, lane| mask | 1 << lane)
    }

    /// Runs until each lane has exited, or stands at a barrier.
    fn advance(&mut self, code: &Code, spaces: &mut Spaces, tally: &mut Tally) -> Result {
        loop {
            let has_met = |lane: usize| {
                lanes_of(self.awaited[lane] & self.alive)
                    .all(|other| self.waiting >> other & 1 == 1 && self.awaited[other] == self.awaited[lane])
            };
            self.waiting &= !self.those(self.waiting, has_met);
            let ready = self.alive & !self.waiting & !self.at_barrier;
            let Some(address) = lanes_of(ready).map(|lane| self.next[lane]).min() else { break };
            let instruction = code.instructions.get((address / STEP) as usize);
            let instruction = instruction.ok_or_else(|| error!(InvalidPc, "no instruction at {address:#x}"))?;
            let here = self.those(ready, |lane| self.next[lane] == address);
            let active = self.those(here, |lane| self.lanes[lane].holds(instruction.guard));
            lanes_of(here).for_each(|lane| self.next[lane] += STEP);
            tally.instructions += WARP_SIZE as u64;
            match &instruction.effect {
                _ if active == 0 => {}
                Some(Effect::Compute(compute)) => lanes_of(active).for_each(|lane| compute(&mut self.lanes[lane])),
                Some(Effect::Access(kind, access)) => {
                    tally.global_loads += u64::from(matches!(kind, Kind::ReadOnlyLoad | Kind::GlobalLoad));
                    tally.read_only_loads += u64::from(matches!(kind, Kind::ReadOnlyLoad));
                    let outcome = lanes_of(active).try_for_each(|lane| access(&mut self.lanes[lane], spaces));
                    outcome.map_err(|error| error.at(format_args!("`{}` at {address:#x}", instruction.text)))?;
                }
                Some(Effect::Control(control)) => self.control(control, active),
                None => bail!(LaunchFailed, "the machine instruction `{}` is not simulated", instruction.text),
            }
        }
        if self.waiting != 0 {
            bail!(LaunchFailed, "some lanes of a warp wait for others that stand at a barrier");
        }
        Ok(())
    }

    fn control(&mut self, control: &Control, active: Mask) {
        let first = &self.lanes[active.trailing_zeros() as usize];
        match *control {
            Control::Nothing => {}
            Control::Jump(target, condition) => {
                let jumping = self.those(active, |lane| condition.is_none_or(|it| self.lanes[lane].holds(it)));
                lanes_of(jumping).for_each(|lane| self.next[lane] = self.lanes[lane].word(target));
            }
            Control::JumpIfWhole(is_whole, mask, label) => {
                if (first.word(mask) & self.alive & !active == 0) == is_whole {
                    self.control(&Control::Jump(label, None), active);
                }
            }
            Control::Match(result, value) => {
                let values: Vec<_> = self.lanes.iter().map(|lane| lane.word(value)).collect();
                for lane in lanes_of(active) {
                    let same = self.those(active, |other| values[other] == values[lane]);
                    self.lanes[lane].set(result, same);
                }
            }
            Control::Reduce(result, value, combine) => {
                let total = lanes_of(active).map(|lane| self.lanes[lane].word(value)).fold(0, combine);
                lanes_of(active).for_each(|lane| self.lanes[lane].set(result, total));
            }
            Control::Exit => self.alive &= !active,
            Control::Part(number) => self.meetings[first.word(number) as usize] = active,
            Control::Leave(number) => {
                let meeting = &mut self.meetings[first.word(number) as usize];
                self.awaited.iter_mut().filter(|awaited| **awaited == *meeting).for_each(|awaited| *awaited &= !active);
                *meeting &= !active;
            }
            Control::Meet(number) => self.wait(active, self.meetings[first.word(number) as usize]),
            Control::MeetLanes(mask) => self.wait(active, mask.map_or(Mask::MAX, |mask| first.word(mask))),
            Control::Barrier => self.at_barrier |= active,
            Control::Shuffle([inside, result, value, operand], source) => {
                let values: Vec<_> = self.lanes.iter().map(|lane| lane.word(value)).collect();
                for number in lanes_of(active) {
                    let lane = &mut self.lanes[number];
                    let source = source(number, lane.word(operand) as usize);
                    lane.set(result, *values.get(source).unwrap_or(&values[number]));
                    lane.set(inside, source < WARP_SIZE);
                }
            }
            Control::Vote(mask, verdict, needs_all, vote) => {
                let votes = self.those(active, |lane| self.lanes[lane].holds(vote));
                for lane in lanes_of(active) {
                    mask.into_iter().for_each(|mask| self.lanes[lane].set(mask, votes));
                    self.lanes[lane].set(verdict, if needs_all { votes == active } else { votes != 0 });
                }
            }
        }
    }

    fn wait(&mut self, lanes: Mask, awaited: Mask) {
        self.waiting |= lanes;
        lanes_of(lanes).for_each(|lane| self.awaited[lane] = awaited);
    }
}
