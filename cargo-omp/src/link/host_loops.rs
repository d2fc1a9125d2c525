//! The copies of the host cores' loops, which are compiled beside the device code.

use std::ffi::OsString;
use std::thread::{Scope, ScopedJoinHandle};

use anyhow::{Result, bail};

use super::job::{Job, Outcome};
use crate::compile::inputs::Unit;
use crate::host::{self, Vectors};
use crate::llvm;

pub struct Started<'scope>(Vec<(Vectors, ScopedJoinHandle<'scope, Result<Outcome>>)>);

pub fn start<'scope>(
    scope: &'scope Scope<'scope, '_>,
    units: &[Unit],
    arguments: &'scope [OsString],
) -> Started<'scope> {
    let wanted = Vectors::ALL.into_iter().filter(|_| units.iter().any(host::is_marked_in));
    Started(wanted.map(|vectors| (vectors, scope.spawn(move || Job::Host(vectors).run(arguments)))).collect())
}

impl Started<'_> {
    /// An object for each width of vector.
    pub fn finish(self) -> Result<Vec<Vec<u8>>> {
        let mut objects = Vec::new();
        for (vectors, job) in self.0 {
            match job.join().expect("it only waits for a process")? {
                Outcome::Done(object) => objects.push(object),
                Outcome::Refused(refusal) => bail!(refusal),
                Outcome::Failed(reason) => bail!(
                    "LLVM {} cannot compile the loops of host cores for {}: {reason}\n  help: this is a fault of \
                     `cargo-omp` or of LLVM; please report it, with the program. `OMPX_VECTORISE=never` may avoid it",
                    llvm::version(),
                    vectors.name()
                ),
            }
        }
        Ok(objects)
    }
}
