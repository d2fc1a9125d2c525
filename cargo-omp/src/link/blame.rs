//! Finds the region that LLVM fails on, by compiling ever fewer of them. Its own messages name none.

use std::ffi::OsString;

use anyhow::{Result, bail};

use super::job::{Job, Outcome, Task};
use crate::compile::{ALL_ROOTS, Roots};
use crate::llvm;
use crate::settings::Settings;

/// A table of the program's image for one of the settings' targets, or an error that names the region at fault.
pub fn compile(target: usize, arguments: &[OsString], settings: &Settings) -> Result<Vec<u8>> {
    let run = |task| Job::Device { target, task }.run(arguments);
    let reason = match run(Task::Compile(ALL_ROOTS))? {
        Outcome::Done(table) => return Ok(table),
        Outcome::Refused(refusal) => bail!(refusal),
        Outcome::Failed(reason) => reason,
    };
    let (version, arch) = (llvm::version(), &*settings.targets[target]);
    let Some((subject, reason)) = find_culprit(run, &reason)? else {
        bail!("LLVM {version} cannot compile any code for {arch}: {reason}");
    };
    bail!(
        "{subject} cannot be compiled for {arch} by LLVM {version}: {reason}\n  help: unless it needs a later \
         `--arch`, this is a fault of `cargo-omp` or of LLVM; please report it, with the region"
    )
}

/// The fewest roots that fail, in words, and why they do. `None` if the failure needs no root.
fn find_culprit(run: impl Fn(Task) -> Result<Outcome>, reason: &str) -> Result<Option<(String, String)>> {
    let failure = |roots: &Roots| -> Result<_> {
        Ok(match run(Task::Compile(roots.clone()))? {
            Outcome::Failed(reason) => Some(reason),
            Outcome::Done(_) | Outcome::Refused(_) => None,
        })
    };
    let (None, Outcome::Done(count)) = (failure(&(0..0))?, run(Task::Count)?) else {
        return Ok(None);
    };

    let (mut suspects, mut reason) = (0..str::from_utf8(&count)?.parse::<usize>()?, reason.to_owned());
    'narrow: while suspects.len() > 1 {
        let middle = suspects.start.midpoint(suspects.end);
        for half in [suspects.start..middle, middle..suspects.end] {
            if let Some(its_reason) = failure(&half)? {
                (suspects, reason) = (half, its_reason);
                continue 'narrow;
            }
        }
        break;
    }
    let subject = match run(Task::Describe(suspects))? {
        Outcome::Done(subjects) => str::from_utf8(&subjects)?.replace('\n', ", with "),
        Outcome::Refused(refusal) => bail!(refusal),
        Outcome::Failed(_) => "a target region whose name cannot be read".to_owned(),
    };
    Ok(Some((subject, reason)))
}
