//! One run of a region, or of its serial twin.

use std::any::Any;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::input::{Contents, Input, Lengths};
use crate::record::{Record, Recorded};
use crate::{Program, RegionArguments, library};

/// All that a run which did not panic leaves behind.
#[derive(PartialEq)]
pub struct Results {
    pub returned: u64,
    /// How often the functions of [`library`] that count were called, where the region's code should run.
    pub calls: u32,
    /// `y`, `z`, `h`, and the bits of `f`.
    pub buffers: [Vec<u64>; 4],
}

impl Results {
    fn new(returned: u64, calls: u32, written: [&[u32]; 3], f: &[f64]) -> Self {
        let [y, z, h] = written.map(|words| words.iter().map(|&word| word.into()).collect());
        Self { returned, calls, buffers: [y, z, h, f.iter().map(|value| value.to_bits()).collect()] }
    }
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
    let Contents { written: [y, z, h], f, x } = input.contents();
    let [mut y, mut z, mut h, x] = [("y", y), ("z", z), ("h", h), ("x", x)].map(|(name, it)| Recorded::new(name, it));
    let mut f = Recorded::new("f", f);
    let arguments = input.arguments([&mut y, &mut z, &mut h], &mut f, &x);
    let returned = panic::catch_unwind(AssertUnwindSafe(|| (program.serial)(arguments)));
    let calls = library::take_calls();
    Serial {
        end: match returned {
            Ok(returned) => Ok(Results::new(returned, calls, [&y, &z, &h], &f)),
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
    let Contents { written, f, x } = input.contents();
    let mut written = written.map(|words| Guarded::new(&words, 0xdead_beef));
    let (mut f, mut x) = (Guarded::new(&f, -1.0), Guarded::new(&x, 0xdead_beef));
    let arguments = input.arguments(written.each_mut().map(Guarded::inside), f.inside(), x.inside());
    // The host code of an `#[offload]` function may panic too, and that passes through `omp::catch`.
    let returned = panic::catch_unwind(AssertUnwindSafe(|| omp::catch(|| region(arguments))));
    let panics = take_panics();
    let calls = omp::catch(library::take_calls_on_the_device);
    // What a region has wrongly counted on the host must not count for the next run.
    library::take_calls();

    let end = match (returned, calls) {
        (Ok(Ok(returned)), Ok(calls)) => {
            Ok(Results::new(returned, calls, written.each_mut().map(|it| &*it.inside()), f.inside()))
        }
        (Ok(Err(error)), Ok(_)) | (_, Err(error)) => {
            Err(Failure { kind: error.kind(), message: error.to_string(), panics })
        }
        (Err(payload), Ok(_)) => Err(Failure { kind: omp::ErrorKind::Panic, message: text(&*payload), panics }),
    };
    Region { end, guards_are_intact: written.iter().chain([&x]).all(Guarded::is_intact) && f.is_intact() }
}

fn text(payload: &(dyn Any + Send)) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or(payload.downcast_ref::<String>().map(String::as_str)).unwrap_or_default().to_owned()
}

/// A buffer with cells on both sides that nothing may touch.
struct Guarded<T> {
    cells: Vec<T>,
    guard: Vec<T>,
}

impl<T: Copy + PartialEq> Guarded<T> {
    const WIDTH: usize = 1024;

    fn new(contents: &[T], pattern: T) -> Self {
        let guard = [pattern].repeat(Self::WIDTH);
        Self { cells: [&guard, contents, &guard].concat(), guard }
    }

    fn inside(&mut self) -> &mut [T] {
        let end = self.cells.len() - Self::WIDTH;
        &mut self.cells[Self::WIDTH..end]
    }

    fn is_intact(&self) -> bool {
        self.cells.starts_with(&self.guard) && self.cells.ends_with(&self.guard)
    }
}
