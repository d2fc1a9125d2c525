//! The extra entry points with which tests count calls and inject failures.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::{c_char, c_int};
use std::slice;

use super::{Text, process, unversioned, write_text};
use crate::driver::Driver;
use crate::machine::Tally;
use crate::memory::Kind;

/// How many calls it remembers in their order.
const REMEMBERED: usize = 1024;

struct Failure {
    successes_left: u64,
    code: c_int,
}

pub(super) struct Ledger {
    calls: BTreeMap<&'static str, u64>,
    latest: VecDeque<&'static str>,
    failures: BTreeMap<String, Failure>,
}

impl Ledger {
    pub(super) const fn new() -> Self {
        Self { calls: BTreeMap::new(), latest: VecDeque::new(), failures: BTreeMap::new() }
    }

    /// Counts a call, and gives the code with which it must fail, if it must.
    pub(super) fn note_call(&mut self, function: &'static str) -> Option<c_int> {
        *self.calls.entry(function).or_default() += 1;
        self.latest.truncate(REMEMBERED - 1);
        self.latest.push_front(function);
        if self.failures.get(function)?.successes_left > 0 {
            return None;
        }
        self.failures.remove(function).map(|failure| failure.code)
    }

    pub(super) fn note_success(&mut self, function: &str) {
        if let Some(failure) = self.failures.get_mut(function) {
            failure.successes_left -= 1;
        }
    }
}

/// Gives one of the figures that the README lists, or the calls of the function with that name. Any other
/// name ends the process, since a test of it could not fail.
///
/// # Safety
/// `what` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudaSimCount(what: Text) -> u64 {
    let (process, what) = (process(), what.get().unwrap_or_default());
    let calls = |is_wanted: &dyn Fn(&str) -> bool| {
        process.ledger.calls.iter().filter(|(function, _)| is_wanted(function)).map(|(_, calls)| calls).sum()
    };
    match what {
        "calls" => return calls(&|_| true),
        "waits" => return calls(&makes_the_host_wait),
        _ if what.starts_with("cu") => return calls(&|function| function == unversioned(what)),
        _ => {}
    }
    let count = |driver| of_driver(what, driver).or_else(|| of_launches(what, &driver.machine.launches));
    process.driver.as_ref().map_or(Some(0), count).unwrap_or_else(|| panic!("cuda-sim: there is no count of {what:?}"))
}

fn makes_the_host_wait(function: &str) -> bool {
    function.ends_with("Synchronize") || (function.starts_with("cuMemcpy") && !function.ends_with("Async"))
}

fn of_driver(what: &str, driver: &Driver) -> Option<u64> {
    Some(match what {
        "allocations" => {
            let kinds = driver.memory.allocations().iter().map(|allocation| allocation.kind);
            kinds.filter(|kind| matches!(kind, Kind::Device | Kind::Managed)).count()
        }
        "device bytes" => driver.used_on_devices(),
        "peak device bytes" => driver.peaks.on_devices,
        "local bytes" => (0..driver.config.devices).map(|device| driver.local_memory(device)).sum(),
        "pinned bytes" => driver.memory.pinned(),
        "peak pinned bytes" => driver.peaks.pinned,
        "busy streams" => driver.chains().len(),
        "ready streams" => driver.chains().into_iter().filter(|&len| len == 1).count(),
        "longest chain of streams" => return Some(driver.chains().into_iter().max().unwrap_or(0)),
        _ => return None,
    } as u64)
}

fn of_launches(what: &str, all: &[Tally]) -> Option<u64> {
    let (name, launches) = match what.split_once(" of ") {
        None => (what, all),
        Some((name, "the last launch")) => (name, slice::from_ref(all.last()?)),
        Some((name, which)) => (name, slice::from_ref(all.get(which.strip_prefix("launch ")?.parse::<usize>().ok()?)?)),
    };
    Tally::figure(name, launches)
}

/// Writes as much as fits of the names of the functions that were called since this one last was, in their order.
///
/// # Safety
/// `names` has room for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudaSimTakeCalls(names: *mut c_char, len: usize) -> usize {
    let calls = Vec::from_iter(process().ledger.latest.drain(..).rev());
    // SAFETY: the caller's promise.
    unsafe { write_text(&calls.join(" "), names, len) }
}

/// Makes `function` do nothing and return `code`, once, after `after` more successful calls.
///
/// # Safety
/// `function` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cudaSimFail(function: Text, after: u64, code: c_int) {
    let function = unversioned(function.get().unwrap_or_default()).to_owned();
    let failure = Failure { successes_left: after, code };
    process().ledger.failures.insert(function, failure);
}
