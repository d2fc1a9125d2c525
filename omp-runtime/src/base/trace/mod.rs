//! Tells what the runtime does: as lines on standard error, as a timeline, and as a summary.
//!
//! While all three are off, each entry point costs one relaxed load.

mod display;
mod interval;
mod profile;
mod summary;

use std::fmt::Arguments;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub use display::display_env;
pub(crate) use interval::{Direction, Interval, Mappings, note_block, note_checks};

use crate::base::error::{Error, Result};
use crate::base::settings::settings;

/// What can be asked for. The low half has the bits of LLVM's `LIBOMPTARGET_INFO`.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Topic {
    Items = 0x01,
    Found = 0x02,
    Table = 0x04,
    Changed = 0x08,
    Kernels = 0x10,
    Copies = 0x20,
    Absent = 0x40,
    Profile = 1 << 32,
    Summary = 1 << 33,
}

static TOPICS: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(crate) fn is_on() -> bool {
    TOPICS.load(Ordering::Relaxed) != 0
}

/// Whether the time of each copy and kernel is wanted.
#[inline]
pub(crate) fn takes_times() -> bool {
    Topic::Profile.is_on() || Topic::Summary.is_on()
}

impl Topic {
    #[inline]
    pub(crate) fn is_on(self) -> bool {
        TOPICS.load(Ordering::Relaxed) & self as u64 != 0
    }

    fn turn_on(self) {
        TOPICS.fetch_or(self as u64, Ordering::Relaxed);
    }
}

/// Does, once, what the environment asks for.
pub(crate) fn start() -> Result<()> {
    extern "C" fn at_exit() {
        profile::finish();
        summary::print();
    }
    static STARTED: LazyLock<Result<()>> = LazyLock::new(|| {
        let settings = settings()?;
        TOPICS.store(settings.info.into(), Ordering::Relaxed);
        if let Some(path) = &settings.profile {
            profile::start(path)?;
            Topic::Profile.turn_on();
        }
        if settings.summary {
            Topic::Summary.turn_on();
        }
        if settings.summary || settings.profile.is_some() {
            // SAFETY: the handler touches only statics that are never dropped.
            unsafe { libc::atexit(at_exit) };
        }
        settings.display_env.map_or(Ok(()), display_env)
    });
    STARTED.as_ref().copied().map_err(Error::clone)
}

/// Replaces the bits of `LIBOMPTARGET_INFO`, for all threads, and gives those that were set.
///
/// ```
/// const COPIES: u32 = 0x20;
///
/// let before = omp::ext::set_info_flag(COPIES);
/// // Each copy of the directives here is listed on standard error.
/// assert_eq!(omp::ext::set_info_flag(before), COPIES);
/// ```
#[doc(alias = "__tgt_set_info_flag")]
pub fn set_info_flag(bits: u32) -> u32 {
    // The next directive reports a bad environment.
    _ = start();
    let replace = |topics| topics & !u64::from(u32::MAX) | u64::from(bits);
    TOPICS.update(Ordering::Relaxed, Ordering::Relaxed, replace) as u32
}

/// In one write, so that the lines of threads do not mix. A closed stream is no reason to fail.
fn print(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// Prints a line about this thread's directive.
pub(crate) fn say(what: Arguments) {
    print(&match interval::current_directive() {
        Some((site, device)) => format!("omp info: device {device}: {site}: {what}\n"),
        None => format!("omp info: {what}\n"),
    });
}
