//! What a batch of generated programs links. It runs each region and its serial twin on the same inputs, and
//! prints a verdict for each input.

mod buffers;
mod input;
mod judge;
pub mod library;
pub mod record;
mod run;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, process, thread};

pub use buffers::{Buffers, Grid, RecordedGrid, Tally};
use buffers::{InRegion, InTwin};
pub use input::Arguments;
use input::Input;
use judge::Verdict;
pub use record::Recorded;

pub type RegionArguments<'a> = Arguments<'a, InRegion>;
pub type SerialArguments<'a> = Arguments<'a, InTwin>;

pub struct Program {
    pub seed: u64,
    /// Or the variable for a race on which the compiler has refused it.
    pub region: Result<fn(RegionArguments) -> u64, &'static str>,
    /// The same tokens on the same lines, with calls of [`record`] for the directives.
    pub serial: fn(SerialArguments) -> u64,
}

const INPUTS: usize = 5;
/// For a refused program. Its race may need a loop that few inputs give two iterations.
const INPUTS_FOR_TWIN: usize = 40;
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs the programs from the position that the first argument gives. For each it prints a line for every verdict,
/// and then an empty one. It stops after a faulty program, which may have spoilt the process.
pub fn main(programs: &[Program]) {
    let first = env::args().nth(1).map_or(0, |position| position.parse().expect("the argument is a position"));
    run::note_panics();
    let (progress, watched) = mpsc::channel();
    thread::spawn(move || {
        let end = std::iter::repeat_with(|| watched.recv_timeout(PATIENCE)).find_map(Result::err);
        if end == Some(RecvTimeoutError::Timeout) {
            eprintln!("no end after {PATIENCE:?}");
            process::abort();
        }
    });

    for program in &programs[first..] {
        let mut is_faulty = false;
        let mut try_on = |input: &Input| {
            let verdict = judge::judge(program, input);
            match &verdict {
                Verdict::Sound(agreement) => println!("{agreement:?}"),
                Verdict::Faulty(fault, how) => println!("{fault:?}\t{}, with {input}", how.replace('\n', " ")),
            }
            is_faulty |= matches!(verdict, Verdict::Faulty(..));
        };
        let mut random = fastrand::Rng::with_seed(program.seed);
        let count = if program.region.is_ok() { INPUTS } else { INPUTS_FOR_TWIN };
        let inputs: Vec<_> = (0..count).map(|_| Input::random(&mut random)).collect();
        inputs.iter().for_each(&mut try_on);
        inputs[0].tightened(run::serial(program, &inputs[0], &[]).reach).iter().for_each(&mut try_on);
        println!();
        if is_faulty {
            return;
        }
        progress.send(()).expect("the watcher lives as long as this sender");
    }
}
