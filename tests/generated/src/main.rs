//! The generated-program test. See the README.

mod batch;
mod compiler;
mod report;
mod write;

use std::num::NonZero;
use std::process::{self, ExitCode};
use std::sync::Mutex;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use batch::{Batch, Device};
use compiler::{Build, Compiler, GpuCode};
use report::Report;
use write::Program;

/// Runs seeded random regions beside the same tokens as serial Rust. Each build takes the next seeds.
#[derive(Parser)]
#[command(arg_required_else_help = true)]
struct Options {
    /// How many programs to run on the host and the emulated device, as a debug build
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    debug: usize,
    /// The same, as a release build
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    release: usize,
    /// How many to build with `cargo omp`, and to run under cuda-sim too
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    cuda_debug: usize,
    /// The same, as a release build
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    cuda_release: usize,
    /// How many to build as SPIR-V, and to run on the first OpenCL device too
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    opencl_debug: usize,
    /// The same, as a release build
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    opencl_release: usize,
    /// The first seed
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    first: u64,
    /// How many batches to build at once; the default is one for each core
    #[arg(long, value_name = "COUNT")]
    jobs: Option<NonZero<usize>>,
    /// Take only the seeds whose programs use all of these ways to write
    #[arg(long, value_name = "WAYS", value_delimiter = ',')]
    with: Vec<String>,
    /// Take only the seeds whose programs use none of these
    #[arg(long, value_name = "WAYS", value_delimiter = ',')]
    without: Vec<String>,
    /// How many programs to print for each kind of fault
    #[arg(long, value_name = "COUNT", default_value_t = 1)]
    examples: usize,
    /// Also count the programs by way to write, and by compile error
    #[arg(long)]
    details: bool,
    /// Print each program, its serial twin and what became of it
    #[arg(long)]
    verbose: bool,
}

impl Options {
    fn builds(&self) -> impl Iterator<Item = (Build, usize)> {
        let all = [
            (Some(GpuCode::Cuda), true, self.cuda_release),
            (Some(GpuCode::Cuda), false, self.cuda_debug),
            (Some(GpuCode::OpenCl), true, self.opencl_release),
            (Some(GpuCode::OpenCl), false, self.opencl_debug),
            (None, true, self.release),
            (None, false, self.debug),
        ];
        all.into_iter().filter(|&(.., count)| count > 0).map(|(gpu, release, count)| (Build { gpu, release }, count))
    }

    /// The next `count` seeds whose programs are wanted.
    fn seeds(&self, next: &mut u64, count: usize) -> Result<Vec<u64>> {
        const LONGEST_SEARCH: usize = 200_000;
        let is_wanted = |&seed: &u64| {
            let ways = Program::new(seed).ways;
            let uses = |way: &String| ways.contains(way.as_str());
            self.with.iter().all(uses) && !self.without.iter().any(uses)
        };
        let mut find = || {
            let seed = (*next..).take(LONGEST_SEARCH).find(is_wanted);
            seed.inspect(|seed| *next = seed + 1).context("no program uses those ways; `--details` lists their names")
        };
        (0..count).map(|_| find()).collect()
    }
}

/// The programs of a crate share one start of rustc and one link, but a type error in one has all compiled again.
const LARGEST_BATCH: usize = 40;

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let workers = options.jobs.map_or_else(thread::available_parallelism, Ok)?.get();

    let mut setups = Vec::new();
    let mut next_seed = options.first;
    for (build, count) in options.builds() {
        let mut devices = vec![Device::Host, Device::Emulated];
        match build.gpu {
            Some(GpuCode::Cuda) => devices.push(Device::CudaSim(compiler::simulator()?)),
            Some(GpuCode::OpenCl) => devices.push(Device::OpenCl),
            None => {}
        }
        setups.push((Compiler::new(build)?, devices, options.seeds(&mut next_seed, count)?));
    }
    ensure!(!setups.is_empty(), "no build has been given a count of programs");
    let batches = setups.iter().flat_map(|(compiler, devices, seeds)| {
        let count = seeds.len().div_ceil(LARGEST_BATCH);
        seeds.chunks(seeds.len().div_ceil(count)).map(move |seeds| (compiler, devices, seeds))
    });

    let scratch = env::temp_dir().join(format!("generated-{}", process::id()));
    let (batches, report) = (Mutex::new(batches.collect::<Vec<_>>().into_iter()), Mutex::new(Report::default()));
    let next_batch = || batches.lock().unwrap().next();
    let work = || -> Result<()> {
        while let Some((compiler, devices, seeds)) = next_batch() {
            let batch = Batch { compiler, devices, folder: &scratch.join(seeds[0].to_string()) };
            let trials = batch.try_all(seeds.iter().copied().map(Program::new).collect());
            // An error of the test's own stops the other workers too.
            let trials = trials.inspect_err(|_| batches.lock().unwrap().by_ref().for_each(drop))?;
            let faulty = trials.iter().filter(|trial| !trial.faults.is_empty()).count();
            eprintln!("{} seeds {} to {}: {faulty} faulty", compiler.build, seeds[0], seeds[seeds.len() - 1]);
            let mut report = report.lock().unwrap();
            for trial in trials {
                if options.verbose {
                    report::print_trial(&trial);
                }
                report.add(compiler.build, trial);
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker has panicked"))
    })?;
    fs::remove_dir(scratch)?;

    let report = report.into_inner()?;
    if options.details {
        report.print_details();
    }
    Ok(if report.conclude(options.examples) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
