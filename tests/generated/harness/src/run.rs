//! One run of a region, or of its serial twin.

use std::any::Any;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::buffers::{Buffers, Element, Grid, InRegion, InTwin, RecordedGrid};
use crate::input::{Contents, Input, Lengths};
use crate::record::{Record, Recorded};
use crate::{Program, RegionArguments, library};

/// All that a run which did not panic leaves behind.
#[derive(PartialEq)]
pub struct Results {
    pub returned: u64,
    /// How often the functions of [`library`] that count were called, where the region's code should run.
    pub calls: u32,
    /// Those that [`WRITTEN`] names, word by word.
    pub buffers: [Vec<u64>; WRITTEN.len()],
}

pub const WRITTEN: [&str; 7] = ["y", "z", "h", "f", "g", "r", "u"];

fn words(elements: &[impl Element]) -> Vec<u64> {
    elements.iter().flat_map(|element| element.words()).collect()
}

pub struct Panic {
    pub message: String,
    pub file: String,
    pub line: u32,
}

static PANICS: Mutex<Vec<Panic>> = Mutex::new(Vec::new());

/// From now on panics are noted, and not printed.
pub fn note_panics() {
    panic::set_hook(Box::new(|info| {
        let place = info.location().expect("a panic has a place");
        let message = info.payload_as_str().unwrap_or_default().to_owned();
        PANICS.lock().unwrap().push(Panic { message, file: place.file().to_owned(), line: place.line() });
    }));
}

fn take_panics() -> Vec<Panic> {
    mem::take(&mut PANICS.lock().unwrap())
}

pub struct Serial {
    pub end: Result<Results, Panic>,
    pub record: Record,
    pub reach: Lengths,
}

/// Runs the serial twin without the tasks that have these numbers.
pub fn serial(program: &Program, input: &Input, skipped: &[usize]) -> Serial {
    Record::start(skipped);
    let Contents { y, z, h, f, g, r, u, x } = input.contents();
    let [y, z, h, u, x] =
        &mut [("y", y), ("z", z), ("h", h), ("u", u), ("x", x)].map(|(name, it)| Recorded::new(name, it));
    let (f, g, r) = &mut (Recorded::new("f", f), Recorded::new("g", g), Recorded::new("r", r));
    let grid = RecordedGrid { cells: u, layout: input.layout };
    let arguments = input.arguments(Buffers::<InTwin> { y, z, h, f, g, r, u: grid, x });
    let returned = panic::catch_unwind(AssertUnwindSafe(|| (program.serial)(arguments)));
    let calls = library::take_calls();
    Serial {
        end: match returned {
            Ok(returned) => Ok(Results {
                returned,
                calls,
                buffers: [words(y), words(z), words(h), words(f), words(g), words(r), words(u)],
            }),
            Err(_) => Err(take_panics().pop().expect("the hook has noted it")),
        },
        record: Record::finish(),
        reach: Lengths { y: y.reach(), z: z.reach(), x: x.reach() },
    }
}

pub struct Failure {
    pub kind: omp::ErrorKind,
    pub message: String,
    /// The panics that host threads went through.
    pub panics: Vec<Panic>,
}

pub struct Region {
    pub end: Result<Results, Failure>,
    pub guards_are_intact: bool,
}

pub fn region(region: fn(RegionArguments) -> u64, input: &Input) -> Region {
    let Contents { y, z, h, f, g, r, u, x } = input.contents();
    let mut all = ([y, z, h, u, x].map(Guarded::new), Guarded::new(f), Guarded::new(g), Guarded::new(r));
    let ([y, z, h, u, x], f, g, r) =
        (all.0.each_mut().map(Guarded::inside), all.1.inside(), all.2.inside(), all.3.inside());
    let grid = Grid { cells: u, layout: input.layout };
    let arguments = input.arguments(Buffers::<InRegion> { y, z, h, f, g, r, u: grid, x });
    // The host code of an `#[offload]` function may panic too, and that passes through `omp::catch`.
    let returned = panic::catch_unwind(AssertUnwindSafe(|| omp::catch(|| region(arguments))));
    let panics = take_panics();
    let calls = omp::catch(library::take_calls_on_the_device);
    // What a region has wrongly counted on the host must not count for the next run.
    library::take_calls();

    let end = match (returned, calls) {
        (Ok(Ok(returned)), Ok(calls)) => Ok(Results {
            returned,
            calls,
            buffers: [words(y), words(z), words(h), words(f), words(g), words(r), words(u)],
        }),
        (Ok(Err(error)), Ok(_)) | (_, Err(error)) => {
            Err(Failure { kind: error.kind(), message: error.to_string(), panics })
        }
        (Err(payload), Ok(_)) => Err(Failure { kind: omp::ErrorKind::Panic, message: text(&*payload), panics }),
    };
    let (plain, f, g, r) = all;
    let guards_are_intact = plain.iter().all(Guarded::is_intact) && f.is_intact() && g.is_intact() && r.is_intact();
    Region { end, guards_are_intact }
}

fn text(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or(payload.downcast_ref::<String>().map(String::as_str)).unwrap_or_default().to_owned()
}

/// A buffer with cells on both sides that nothing may touch.
struct Guarded<T>(Vec<T>);

impl<T: Element> Guarded<T> {
    const WIDTH: usize = 1024;

    fn new(contents: Vec<T>) -> Self {
        let guard = [T::GUARD].repeat(Self::WIDTH);
        Self([&guard[..], &contents, &guard].concat())
    }

    fn inside(&mut self) -> &mut [T] {
        let end = self.0.len() - Self::WIDTH;
        &mut self.0[Self::WIDTH..end]
    }

    fn is_intact(&self) -> bool {
        let guard = [T::GUARD].repeat(Self::WIDTH);
        self.0.starts_with(&guard) && self.0.ends_with(&guard)
    }
}
