//! Runs a grid, one thread at a time, in an order that the seed decides.

mod barrier;
mod bus;
mod global;
mod grid;
mod interpret;
mod shared;
mod stack;
mod tally;
mod team;
mod thread;
mod time;
mod warp;

use std::sync::Arc;

use self::global::GlobalMemory;
use self::grid::Grid;
pub use self::tally::Tally;
use self::time::Time;
use crate::config::Config;
use crate::memory::Memory;
use crate::order::{Log, Turn};
use crate::ptx::{Function, Kernel, Module};
use crate::random::Random;
use crate::sass;
use crate::status::Result;

/// The shape of a grid or of a team.
#[derive(Clone, Copy)]
pub struct Extent(pub [u32; 3]);

impl Extent {
    pub fn volume(self) -> u64 {
        self.0.into_iter().map(u64::from).product()
    }

    pub fn position(self, index: u64) -> [u32; 3] {
        let [x, y, _] = self.0.map(u64::from);
        [index % x, index / x % y, index / (x * y)].map(|coordinate| coordinate as u32)
    }
}

pub struct Launch {
    pub module: Arc<Module>,
    pub kernel: Arc<Kernel>,
    pub sass: Option<Arc<sass::Code>>,
    pub grid: Extent,
    pub block: Extent,
    pub dynamic_shared_size: usize,
    pub parameters: Vec<u8>,
    pub registers: usize,
    /// How many of its teams the device holds at once.
    pub resident_teams: usize,
    /// The context's limit, which counts only in a recursion or a call through a pointer: a driver can size any other stack itself.
    pub stack_limit: usize,
}

impl Launch {
    fn entry(&self) -> &Function {
        &self.module.functions[self.kernel.entry]
    }

    fn shared_size(&self) -> usize {
        self.kernel.static_shared_size + self.dynamic_shared_size
    }
}

/// What lasts from one launch to the next.
pub struct Machine {
    pub random: Random,
    pub log: Log,
    /// Every launch that has run, in that order.
    pub launches: Vec<Tally>,
    threads_started: u64,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), log: Log::default(), launches: Vec::new(), threads_started: 0 }
    }

    pub fn run(&mut self, launch: &Launch, memory: &Memory, config: &Config, turn: Turn) -> Result {
        let resident_threads = (launch.resident_teams / config.multiprocessors) as u64 * launch.block.volume();
        let mut tally = Tally { registers: launch.registers as u64, resident_threads, ..Tally::default() };
        if let Some(code) = &launch.sass {
            let outcome = sass::run(code, launch, memory, &mut tally);
            self.launches.push(tally);
            return outcome;
        }
        let grid = Grid {
            launch,
            global: GlobalMemory::new(memory, config, turn.device),
            watch: self.log.launch(turn, &launch.entry().name),
            random: &mut self.random,
            tally: &mut tally,
            threads_started: &mut self.threads_started,
            time: Time::default(),
            ready_elsewhere: 0,
        };
        let outcome = grid.run();
        self.launches.push(tally);
        outcome
    }
}
