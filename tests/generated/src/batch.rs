//! Builds many programs as one crate, and runs them on each device.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::compiler::{Compiler, Diagnostic, Goal};
use crate::write::Program;

pub enum Device {
    Host,
    Emulated,
    CudaSim(PathBuf),
    OpenCl,
}

impl Device {
    fn name(&self) -> &'static str {
        match self {
            Self::Host => "the host",
            Self::Emulated => "the emulated device",
            Self::CudaSim(_) => "cuda-sim",
            Self::OpenCl => "the OpenCL device",
        }
    }

    fn select(&self, command: &mut Command) {
        command.env_remove("OMPX_DEVICES").env("OMP_TARGET_OFFLOAD", "mandatory");
        match self {
            // The count of threads is fixed, so that a seed repeats on any machine.
            Self::Host => command.env("OMP_TARGET_OFFLOAD", "disabled").env("OMP_NUM_THREADS", "2"),
            Self::Emulated => command.env("OMPX_DEVICES", "emulated").env("OMP_NUM_THREADS", "1"),
            Self::CudaSim(library) => command.env("OMPX_CUDA_DRIVER", library),
            Self::OpenCl => command.env("OMPX_DEVICES", "opencl"),
        };
    }
}

pub struct Fault {
    pub kind: String,
    pub details: String,
}

/// What became of a program.
pub struct Trial {
    pub program: Program,
    /// The first compile error.
    pub refusal: Option<String>,
    /// The harness's word for each run that was sound.
    pub agreements: Vec<String>,
    pub faults: Vec<Fault>,
}

impl Trial {
    fn fail(&mut self, kind: &str, details: String) {
        self.faults.push(Fault { kind: kind.to_owned(), details });
    }

    /// No macro can see what a glob imports, or that `assert_ne!` is not the language's. If either hides a variable of an
    /// index, that looks like a race, or the body finds that the proof was about another index.
    fn allow_for_hidden_names(&mut self) {
        if ["glob_import", "lookalike_macro"].iter().any(|way| self.program.ways.contains(way)) {
            let is_for_a_name = |fault: &mut Fault| {
                let reasons = ["a name does not mean what it seems to", "could write the same part"];
                fault.kind == "RefusedWithoutRace" && reasons.iter().any(|it| fault.details.contains(it))
            };
            self.agreements.extend(self.faults.extract_if(.., is_for_a_name).map(|_| "HiddenNameRefused".to_owned()));
        }
    }

    fn is_built(&self) -> bool {
        self.refusal.is_none() && self.faults.is_empty()
    }

    /// The variable, if it was refused for a race. Then its twin still runs, to show that.
    fn raced_on(&self) -> Option<&str> {
        self.refusal.as_ref()?.strip_prefix("error: data race")?.split('`').nth(1)
    }

    fn is_run(&self) -> bool {
        self.is_built() || self.raced_on().is_some()
    }
}

pub struct Batch<'a> {
    pub compiler: &'a Compiler,
    pub devices: &'a [Device],
    pub folder: &'a Path,
}

impl Batch<'_> {
    pub fn try_all(&self, programs: Vec<Program>) -> Result<Vec<Trial>> {
        fs::create_dir_all(self.folder)?;
        for Program { seed, region, serial, .. } in &programs {
            fs::write(self.folder.join(format!("p{seed}_region.rs")), region)?;
            fs::write(self.folder.join(format!("p{seed}_serial.rs")), serial)?;
        }
        let trial = |program| Trial { program, refusal: None, agreements: Vec::new(), faults: Vec::new() };
        let mut trials: Vec<_> = programs.into_iter().map(trial).collect();
        self.compile(&mut trials.iter_mut().collect::<Vec<_>>(), Goal::Check)?;
        self.build_and_run(trials.iter_mut().filter(|trial| trial.is_run()).collect())?;
        for trial in trials.iter_mut().filter(|trial| trial.raced_on().is_some()) {
            let has = |word: &str| trial.agreements.iter().any(|it| it == word);
            if has("NoRaceWithThisInput") && !has("RaceRefused") {
                trial.fail("RefusedWithoutRace", trial.refusal.clone().unwrap_or_default());
            }
        }
        trials.iter_mut().for_each(Trial::allow_for_hidden_names);
        fs::remove_dir_all(self.folder)?;
        Ok(trials)
    }

    /// Gives rustc's errors, and notes each in the trial that it names.
    fn compile(&self, trials: &mut [&mut Trial], goal: Goal) -> Result<Vec<Diagnostic>> {
        let main = match goal {
            Goal::Check => only_regions(trials),
            Goal::Program => main_file(trials)?,
        };
        fs::write(self.folder.join("main.rs"), main)?;
        let errors = self.compiler.compile(self.folder, goal)?;
        trials.iter_mut().try_for_each(|trial| blame(trial, &errors))?;
        Ok(errors)
    }

    fn build_and_run(&self, mut trials: Vec<&mut Trial>) -> Result<()> {
        if trials.is_empty() {
            return Ok(());
        }
        let errors = self.compile(&mut trials, Goal::Program)?;
        let Some(first) = errors.first() else {
            return self.devices.iter().try_for_each(|device| self.run(&mut trials, device));
        };
        if trials.iter().any(|trial| !trial.is_run()) {
            trials.retain(|trial| trial.is_run());
            return self.build_and_run(trials);
        }
        // An error without a place, such as the device linker's, is no refusal: every program can run on a device.
        if let [only] = &mut trials[..] {
            only.fail("BuildFailure", first.rendered.clone());
            return Ok(());
        }
        let second_half = trials.split_off(trials.len() / 2);
        self.build_and_run(trials)?;
        self.build_and_run(second_half)
    }

    /// The process ends after a faulty program, or in it. Another takes the rest.
    fn run(&self, trials: &mut [&mut Trial], device: &Device) -> Result<()> {
        let mut next = 0;
        while next < trials.len() {
            let mut command = Command::new(self.folder.join("main"));
            device.select(command.arg(next.to_string()));
            let output = command.output().context("cannot run a batch")?;
            let (first, errors) = (next, String::from_utf8_lossy(&output.stderr));
            for line in String::from_utf8_lossy(&output.stdout).lines() {
                match line.split_once('\t') {
                    _ if line.is_empty() => next += 1,
                    Some((kind, details)) => trials[next].fail(kind, format!("on {}: {details}", device.name())),
                    None => trials[next].agreements.push(line.to_owned()),
                }
            }
            if !output.status.success() || next == first {
                // Damage to the heap may show only as the process exits, after its last program.
                let has_ended = next == trials.len() || next > first && !trials[next - 1].faults.is_empty();
                let crashed = next - usize::from(has_ended);
                trials[crashed].fail("Crash", format!("on {}: {}\n{errors}", device.name(), output.status));
                next = crashed + 1;
            }
        }
        Ok(())
    }
}

fn only_regions(trials: &[&mut Trial]) -> String {
    let modules = trials.iter().map(|trial| format!("mod p{}_region;\n", trial.program.seed));
    modules.collect::<String>() + "fn main() {}\n"
}

fn main_file(trials: &[&mut Trial]) -> Result<String> {
    let (mut modules, mut list) = (String::new(), String::new());
    for trial @ Trial { program: Program { seed, .. }, .. } in trials.iter().map(|trial| &**trial) {
        writeln!(modules, "mod p{seed}_serial;")?;
        let region = match trial.raced_on() {
            Some(variable) => format!("Err({variable:?})"),
            None => writeln!(modules, "mod p{seed}_region;").map(|()| format!("Ok(p{seed}_region::run)"))?,
        };
        writeln!(list, "harness::Program {{ seed: {seed}, region: {region}, serial: p{seed}_serial::run }},")?;
    }
    Ok(format!("{modules}fn main() {{ harness::main(&[\n{list}]) }}\n"))
}

fn blame(trial: &mut Trial, errors: &[Diagnostic]) -> Result<()> {
    let Program { seed, serial, .. } = &trial.program;
    let in_file = |form: &str| {
        let file = format!("p{seed}_{form}.rs:");
        // rustc's notes may go on to name other programs of the batch.
        errors.iter().find(|error| {
            let mut places = error.rendered.split_whitespace();
            let first = places.find(|word| word.contains("_serial.rs:") || word.contains("_region.rs:"));
            first.is_some_and(|place| place.contains(&file))
        })
    };
    if let Some(error) = in_file("serial").filter(|_| in_file("region").is_none()) {
        // The macro's error has hidden one of rustc's, which the region has too.
        if trial.raced_on().is_some() {
            trial.refusal = Some(error.rendered.clone());
            return Ok(());
        }
        bail!("the generator is wrong: the serial twin of seed {seed} does not compile\n{serial}\n{}", error.rendered);
    }
    match in_file("region") {
        Some(error) if error.message.contains("panicked") && !error.message.contains("evaluation") => {
            trial.fail("MacroPanic", error.rendered.clone());
        }
        Some(error) => trial.refusal = Some(error.rendered.clone()),
        None => {}
    }
    Ok(())
}
