//! Run-time failures, and how they reach the caller.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe, Location};

use parking_lot::Mutex;

use crate::base::panic_place;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// How the message of a panic starts that stands for [`ErrorKind::Race`].
pub(crate) const DATA_RACE: &str = "data race: ";

/// Where a directive stands in the user's source.
#[derive(Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Site {
    pub directive: &'static str,
    pub file: &'static str,
    pub line: u32,
}

impl Site {
    /// The place from which `routine` was called. Each is made once.
    #[track_caller]
    pub(crate) fn of_caller(routine: &'static str) -> &'static Self {
        static KNOWN: Mutex<Vec<&Site>> = Mutex::new(Vec::new());
        let (caller, mut known) = (Location::caller(), KNOWN.lock());
        let site = Self { directive: routine, file: caller.file(), line: caller.line() };
        known.iter().copied().find(|&it| *it == site).unwrap_or_else(|| known.push_mut(Box::leak(Box::new(site))))
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}:{}", self.directive, self.file, self.line)
    }
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An environment variable has a value that cannot be used.
    Environment,
    /// The device does not exist or cannot be used.
    NoDevice,
    /// The device or an allocator has too little memory.
    OutOfMemory,
    /// Data is absent, overlaps a mapping in part, or is otherwise mapped against the rules.
    Mapping,
    /// A routine or clause was given a value outside its range.
    InvalidArgument,
    /// A launch asks for more threads or team memory than the device has, or for an atomic update that it cannot make.
    Limit,
    /// Two iterations of a parallel loop could touch the same element.
    Race,
    /// The region's own code panicked.
    Panic,
    /// The driver reported a failure.
    Driver,
}

/// A failure of a directive or routine: its cause and, for a directive, its place and variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    cause: String,
    site: Option<&'static Site>,
    variable: Option<&'static str>,
    others: Vec<Error>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, cause: cause.into(), site: None, variable: None, others: Vec::new() }))
    }

    /// A panic in a region, with its place if that is known.
    pub(crate) fn of_panic(message: &str, place: Option<String>) -> Self {
        let kind = if message.starts_with(DATA_RACE) { ErrorKind::Race } else { ErrorKind::Panic };
        let place = place.map(|place| format!(" at {place}")).unwrap_or_default();
        Self::new(kind, format!("the region panicked{place}: {message}"))
    }

    /// One that has its place already is an earlier directive's, which a wait has found.
    pub(crate) fn about(mut self, variable: &'static str) -> Self {
        if self.0.site.is_none() {
            self.0.variable.get_or_insert(variable);
        }
        self
    }

    pub(crate) fn at(mut self, site: &'static Site) -> Self {
        self.0.site.get_or_insert(site);
        self
    }

    pub(crate) fn along_with(mut self, others: impl Iterator<Item = Self>) -> Self {
        self.0.others.extend(others);
        self
    }

    /// The failures of later tasks that the same wait has found, oldest first. The message names the first few.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The list item that the failure concerns, as the directive spells it.
    pub fn variable(&self) -> Option<&str> {
        self.0.variable
    }

    /// Fails the directive at `site`.
    #[cold]
    #[track_caller]
    pub(crate) fn raise(self, site: &'static Site) -> ! {
        self.at(site).throw()
    }

    #[cold]
    #[track_caller]
    pub(crate) fn throw(self) -> ! {
        if CATCHING.get() && cfg!(panic = "unwind") {
            panic::resume_unwind(Box::new(self))
        }
        panic!("{self}")
    }
}

const MOST_SHOWN: usize = 15;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(site) = self.0.site {
            write!(f, "{site}: ")?;
        }
        if let Some(variable) = self.0.variable {
            write!(f, "`{variable}`: ")?;
        }
        f.write_str(&self.0.cause)?;
        let (shown, rest) = self.others().split_at(self.others().len().min(MOST_SHOWN));
        shown.iter().try_for_each(|other| write!(f, "\nalso {other}"))?;
        if rest.is_empty() { Ok(()) } else { write!(f, "\nand {} more", rest.len()) }
    }
}

impl std::error::Error for Error {}

pub(crate) trait OrRaise<T> {
    /// The value, or else the failure of the directive at `site`.
    fn or_raise(self, site: &'static Site) -> T;
}

impl<T> OrRaise<T> for Result<T> {
    #[inline]
    #[track_caller]
    fn or_raise(self, site: &'static Site) -> T {
        match self {
            Ok(value) => value,
            Err(error) => error.raise(site),
        }
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Sets whether this thread works for a [`catch`], and says whether it did.
pub(crate) fn swap_catching(is_catching: bool) -> bool {
    CATCHING.replace(is_catching)
}

/// Runs `work`, and gives a failure of any directive in it as an [`Error`] instead of a panic.
///
/// A panic inside a target region counts as such a failure, on every device. Other panics pass
/// through. With `panic = "abort"` nothing can be caught.
///
/// To learn where a panic on host cores took place, the first call puts a panic hook before the program's
/// own. If the program replaces that later, errors name only the directive's line.
///
/// ```
/// #[omp::target]
/// fn third(x: &[u32]) -> u32 {
///     x[2]
/// }
///
/// let error = omp::catch(|| third(&[1, 2])).unwrap_err();
/// assert_eq!(error.kind(), omp::ErrorKind::Panic);
/// ```
pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R> {
    panic_place::watch();
    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    outcome.map_err(|payload| match payload.downcast::<Error>() {
        Ok(error) => *error,
        Err(other) => panic::resume_unwind(other),
    })
}

/// Carries on with a panic of a region that ran on host cores. The panic hook has already shown it.
#[cold]
pub(crate) fn resume_region_panic(payload: Box<dyn Any + Send>, site: &'static Site) -> ! {
    let message =
        (payload.downcast_ref::<String>().map(String::as_str)).or_else(|| payload.downcast_ref::<&str>().copied());
    match message {
        Some(message) if CATCHING.get() => Error::of_panic(message, panic_place::take()).raise(site),
        _ => panic::resume_unwind(payload),
    }
}
