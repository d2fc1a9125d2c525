//! Times contenders in interleaved rounds, and checks their results.

use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use omp::Resident;

use crate::bench::Bench;
use crate::clock::Clock;
use crate::options::Device;
use crate::output::{Number, Output};
use crate::peers::{Argument, Cuda, Launch, OnGpu, Shape};
use crate::report::{Counted, Entry, Figures, Outcome, Timing, Work};
use crate::worker::catch;

/// What serial Rust gives.
struct Expected<T> {
    values: Vec<T>,
    /// The greatest error, as a part of the greatest value.
    tolerance: f64,
}

impl<T: Number> Expected<T> {
    fn check(&self, got: &[T]) -> Result<()> {
        ensure!(got.len() == self.values.len(), "it gave {} values, not {}", got.len(), self.values.len());
        let greatest = || self.values.iter().map(|&value| value.into().abs()).fold(0.0, f64::max);
        let limit = if self.tolerance == 0.0 { 0.0 } else { self.tolerance * greatest() };
        let is_close = |(&got, &expected): (&T, &T)| (got.into() - expected.into()).abs() <= limit;
        match got.iter().zip(&self.values).position(|pair| !is_close(pair)) {
            Some(at) => bail!("element {at} is {}, but serial Rust gives {}", got[at].into(), self.values[at].into()),
            None => Ok(()),
        }
    }
}

/// Does the work once, and waits for it.
type Run<'a, O> = Box<dyn FnMut(&mut O) -> Result<()> + 'a>;

/// A contender with its type of output erased. Its variants are numbered.
trait Contender<T: Number> {
    fn variants(&self) -> usize;
    fn label(&self, variant: usize) -> &str;
    fn run(&mut self, variant: usize, times: u32) -> Result<()>;
    fn output(&mut self) -> &mut dyn Output<T>;

    /// The mean time of a run.
    fn time(&mut self, variant: usize, times: u32, clock: Clock) -> Result<Duration> {
        let start = clock.read();
        self.run(variant, times)?;
        Ok((clock.read() - start) / times)
    }

    /// How many runs take about as long as `turn`. Finding out warms the contender up.
    fn runs_in(&mut self, variant: usize, turn: Duration) -> Result<u32> {
        let mut times = 1;
        self.run(variant, 1)?;
        while !turn.is_zero() && self.time(variant, times, Clock::Wall)? * times < turn {
            times *= 2;
        }
        Ok(times)
    }
}

struct Variants<'a, O> {
    output: O,
    runs: Vec<(String, Run<'a, O>)>,
}

impl<T: Number, O: Output<T>> Contender<T> for Variants<'_, O> {
    fn variants(&self) -> usize {
        self.runs.len()
    }

    fn label(&self, variant: usize) -> &str {
        &self.runs[variant].0
    }

    fn run(&mut self, variant: usize, times: u32) -> Result<()> {
        let run = &mut self.runs[variant].1;
        (0..times).try_for_each(|_| run(&mut self.output))
    }

    fn output(&mut self) -> &mut dyn Output<T> {
        &mut self.output
    }
}

/// One contender's progress through a race.
struct Lane<'a, T> {
    name: &'static str,
    contender: Box<dyn Contender<T> + 'a>,
    variant: usize,
    runs_in_turn: u32,
    times: Vec<Duration>,
    failure: Option<anyhow::Error>,
}

impl<T: Number> Lane<'_, T> {
    /// Takes a step, unless an earlier one has failed.
    fn attempt<R>(&mut self, step: impl FnOnce(&mut Self) -> Result<R>) -> Option<R> {
        if self.failure.is_some() {
            return None;
        }
        catch(|| step(self)).map_err(|error| self.failure = Some(error)).ok()
    }
}

/// One piece of work, and those who do it. Ours enters first.
pub struct Race<'a, T> {
    bench: &'a Bench,
    work: Work,
    expected: Expected<T>,
    lanes: Vec<Lane<'a, T>>,
}

impl<'a, T: Number> Race<'a, T> {
    pub fn new(bench: &'a Bench, work: Work, expected: Vec<T>, tolerance: f64) -> Self {
        Self { bench, work, expected: Expected { values: expected, tolerance }, lanes: Vec::new() }
    }

    pub fn enter<O: Output<T> + 'a>(
        &mut self,
        name: &'static str,
        output: O,
        run: impl FnMut(&mut O) -> Result<()> + 'a,
    ) {
        self.enter_variants(name, Variants { output, runs: vec![(String::new(), Box::new(run))] });
    }

    /// Enters our kernel, whose output stays on the device.
    pub fn ours(&mut self, mut run: impl FnMut(&mut [T]) + 'a) -> Result<()> {
        self.enter("ours", Resident::new(self.zeros())?, move |output| {
            run(output.device_mut());
            Ok(())
        });
        Ok(())
    }

    /// Enters a contender whose output is in the host's memory.
    pub fn host(&mut self, name: &'static str, mut run: impl FnMut(&mut [T]) + 'a) {
        self.enter(name, self.zeros(), move |output| {
            run(output);
            Ok(())
        });
    }

    /// Enters rayon, if it is a peer on this device.
    pub fn rayon(&mut self, run: impl Fn(&mut [T]) + Sync + 'a) {
        if let Some(pool) = &self.bench.peers.rayon {
            self.host("rayon", move |output| pool.install(|| run(output)));
        }
    }

    /// Enters the best launch of a kernel in `kernels.cl`, if OpenCL is a peer on this device.
    pub fn opencl(
        &mut self,
        kernel: &str,
        launches: impl IntoIterator<Item = Shape>,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        let Some(opencl) = &self.bench.peers.opencl else { return Ok(()) };
        let mut runs = Vec::<(_, Run<Resident<Vec<T>>>)>::new();
        for shape in launches {
            let launch = opencl.launch(kernel, shape, arguments)?;
            runs.push((launch.to_string(), Box::new(move |output| launch.run(output.device_mut()))));
        }
        self.enter_variants("opencl", Variants { output: Resident::new(self.zeros())?, runs });
        Ok(())
    }

    /// Enters the best of some launches, each of which takes `output` as its first argument.
    pub fn cuda<O: Output<T> + OnGpu + 'a>(
        &mut self,
        name: &'static str,
        output: O,
        launches: impl IntoIterator<Item = Result<Launch<'a>>>,
    ) -> Result<()> {
        let mut runs = Vec::<(_, Run<O>)>::new();
        for launch in launches {
            let launch = launch?;
            runs.push((launch.to_string(), Box::new(move |output| launch.run(output.address()))));
        }
        self.enter_variants(name, Variants { output, runs });
        Ok(())
    }

    pub fn finish(mut self) -> Result<Outcome> {
        let (bench, expected) = (self.bench, &self.expected);
        let elements = self.work.elements;
        for lane in &mut self.lanes {
            settle(bench);
            lane.attempt(|lane| {
                lane.variant = best_variant(bench, &mut *lane.contender, expected)?;
                if !bench.is_simulated {
                    lane.runs_in_turn = lane.contender.runs_in(lane.variant, bench.turn())?;
                }
                Ok(())
            });
        }
        let count = self.lanes.len();
        // The order rotates, so that nobody always follows the same contender.
        for at in (0..bench.rounds).flat_map(|round| (round..round + count).map(|at| at % count)) {
            settle(bench);
            self.lanes[at].attempt(|lane| {
                // Wakes the contender's threads, and fills the caches with its data.
                lane.contender.run(lane.variant, lane.runs_in_turn / 2)?;
                lane.times.push(lane.contender.time(lane.variant, lane.runs_in_turn, bench.clock)?);
                Ok(())
            });
        }
        let entries = self.lanes.into_iter().map(|mut lane| {
            let counted =
                lane.attempt(|lane| check(bench, &mut *lane.contender, lane.variant, expected, elements)).flatten();
            let timing = match lane.failure {
                Some(error) => Timing::Failed(format!("{error:#}")),
                None => Timing::Checked(Figures::new(lane.times, &self.work, counted)),
            };
            Entry { name: lane.name.into(), variant: lane.contender.label(lane.variant).into(), timing }
        });
        let entries = entries.collect();
        Ok(Outcome::raced(self.work, entries))
    }

    fn zeros(&self) -> Vec<T> {
        vec![T::default(); self.expected.values.len()]
    }

    fn enter_variants(&mut self, name: &'static str, contender: impl Contender<T> + 'a) {
        let contender = Box::new(contender);
        self.lanes.push(Lane { name, contender, variant: 0, runs_in_turn: 1, times: Vec::new(), failure: None });
    }
}

/// Checks one run on a cleared output, and gives what cuda-sim counted in it.
fn check<T: Number>(
    bench: &Bench,
    contender: &mut dyn Contender<T>,
    variant: usize,
    expected: &Expected<T>,
    elements: usize,
) -> Result<Option<Counted>> {
    let cuda = bench.peers.cuda.as_ref();
    contender.output().clear()?;
    let before = cuda.and_then(Cuda::launches);
    contender.run(variant, 1)?;
    expected.check(&contender.output().read()?)?;
    Ok(cuda.zip(before).and_then(|(cuda, before)| cuda.longest_launch(before, elements)))
}

/// The fastest variant. Under cuda-sim it is the one with the fewest instructions, and all are checked.
fn best_variant<T: Number>(bench: &Bench, contender: &mut dyn Contender<T>, expected: &Expected<T>) -> Result<usize> {
    if contender.variants() == 1 {
        return Ok(0);
    }
    let is_counted = bench.peers.cuda.as_ref().and_then(Cuda::launches).is_some();
    let mut costs = Vec::new();
    for variant in 0..contender.variants() {
        let mut cost = || -> Result<u128> {
            if is_counted {
                return Ok(check(bench, contender, variant, expected, 1)?.map_or(0, |it| it.instructions as u128));
            }
            let times = contender.runs_in(variant, bench.turn() / 4)?;
            Ok(contender
                .time(variant, times, bench.clock)?
                .min(contender.time(variant, times, bench.clock)?)
                .as_nanos())
        };
        costs.push(cost().with_context(|| contender.label(variant).to_owned())?);
    }
    (0..costs.len()).min_by_key(|&variant| costs[variant]).context("it has no variant")
}

/// Waits until the last contender's workers have stopped spinning, so that the next has every core.
fn settle(bench: &Bench) {
    if bench.device != Device::Host {
        return;
    }
    let running_threads = || {
        let tasks = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let states = tasks.filter_map(|task| fs::read_to_string(task.path().join("stat")).ok());
        states.filter(|state| state.contains(") R ")).count()
    };
    let start = Instant::now();
    while running_threads() > 1 && start.elapsed() < Duration::from_millis(250) {
        thread::sleep(Duration::from_micros(500));
    }
}
