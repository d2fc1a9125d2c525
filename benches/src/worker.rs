//! Both ends of a worker process, which runs one device's jobs and prints a line of JSON for each.

use std::env;
use std::io::{BufRead, BufReader};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::options::{Device, Options};
use crate::report::{Outcome, Row, Section};
use crate::work;

#[derive(Serialize, Deserialize)]
enum Message {
    Absent,
    Ready(Section),
    Done(Outcome),
}

impl Message {
    fn send(&self) -> Result<()> {
        println!("{}", serde_json::to_string(self)?);
        Ok(())
    }
}

/// Turns a panic, which is how a region fails, into an error.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(anyhow!("{}", text.unwrap_or("it panicked")))
    })
}

/// Runs jobs until one fails, after which the device may be unusable.
pub fn serve(options: &Options, device: Device) -> Result<()> {
    let Some(mut bench) = Bench::open(options, device)? else { return Message::Absent.send() };
    Message::Ready(bench.section()?).send()?;
    for job in work::jobs(options, device).into_iter().skip(options.done) {
        bench.start(job.scale);
        let outcome = catch(|| (job.run)(&bench)).unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
        let has_failed = outcome.has_failure();
        Message::Done(outcome).send()?;
        if has_failed {
            break;
        }
    }
    Ok(())
}

/// Starts workers until each job has a row, and prints the rows as they come.
pub fn supervise(options: &Options, device: Device) -> Result<Option<Section>> {
    let jobs = work::jobs(options, device);
    let (mut section, mut rows) = (None::<Section>, Vec::new());
    while rows.len() < jobs.len() {
        let mut worker = command(options, device, rows.len())?.spawn().context("cannot start a worker")?;
        let record = |rows: &mut Vec<Row>, outcome| {
            let job = &jobs[rows.len()];
            let row = Row { name: job.name.into(), group: job.group.into(), outcome };
            print!("{row}");
            rows.push(row);
        };
        for line in BufReader::new(worker.stdout.take().context("the worker has no output")?).lines() {
            let line = line?;
            match serde_json::from_str(&line) {
                Ok(Message::Ready(ready)) if section.is_none() => section.insert(ready).print_heading(),
                Ok(Message::Ready(_)) => {}
                Ok(Message::Done(outcome)) => record(&mut rows, outcome),
                Ok(Message::Absent) => {
                    println!(
                        "\n{}: not measured: none was found, or `cargo omp` did not build this for it",
                        device.name()
                    );
                    worker.wait()?;
                    return Ok(None);
                }
                Err(_) => eprintln!("{line}"),
            }
        }
        let status = worker.wait()?;
        if section.is_none() {
            bail!("the worker for the {} device could not start: {status}", device.name());
        }
        if !status.success() && rows.len() < jobs.len() {
            record(&mut rows, Outcome::Failed(format!("the worker ended with {status}")));
        }
    }
    Ok(section.map(|section| section.finish(rows)))
}

fn command(options: &Options, device: Device, done: usize) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["--worker", device.name(), "--done", &done.to_string()]).args(env::args_os().skip(1));
    for variable in ["OMP_TARGET_OFFLOAD", "OMP_DEFAULT_DEVICE", "OMPX_DEVICES", "OMPX_CHECK"] {
        command.env_remove(variable);
    }
    match device {
        Device::Gpu if options.code => command.env("CUDA_SIM_SASS", "1"),
        Device::Gpu => &mut command,
        Device::OpenCl => command.env("OMPX_DEVICES", "opencl"),
        Device::Host => command.env("OMP_TARGET_OFFLOAD", "disabled"),
        Device::Emulated => command.env("OMPX_DEVICES", "emulated"),
    }
    .stdout(Stdio::piped());
    Ok(command)
}
