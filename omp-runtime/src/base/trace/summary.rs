//! `OMPX_SUMMARY`: time and bytes for each directive, printed at exit.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::AddAssign;
use std::time::Duration;

use parking_lot::Mutex;

use super::Topic;
use crate::base::error::Site;

#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub runs: u64,
    pub time: Duration,
    pub kernels: u64,
    pub kernel_time: Duration,
    pub copy_time: Duration,
    /// By `Direction`.
    pub bytes: [u64; 2],
    /// Whether a launch has checked its writes as it ran.
    pub has_checks: bool,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.runs += other.runs;
        self.time += other.time;
        self.kernels += other.kernels;
        self.kernel_time += other.kernel_time;
        self.copy_time += other.copy_time;
        self.has_checks |= other.has_checks;
        self.bytes = [0, 1].map(|direction| self.bytes[direction] + other.bytes[direction]);
    }
}

/// A directive's file, line, text and device.
type Key = (&'static str, u32, &'static str, i32);

static ROWS: Mutex<BTreeMap<Option<Key>, Totals>> = Mutex::new(BTreeMap::new());

/// Work outside any directive is that of the memory routines.
pub(super) fn add(directive: Option<(&'static Site, i32)>, mut totals: Totals) {
    if Topic::Summary.is_on() {
        if directive.is_none() {
            (totals.runs, totals.time) = (1, totals.kernel_time + totals.copy_time);
        }
        let key = directive.map(|(site, device)| (site.file, site.line, site.directive, device));
        *ROWS.lock().entry(key).or_default() += totals;
    }
}

pub(super) fn print() {
    if !Topic::Summary.is_on() {
        return;
    }
    let mut rows: Vec<_> = ROWS.lock().iter().map(|(&key, &totals)| (key, totals)).collect();
    rows.sort_by_key(|(_, totals)| Reverse(totals.time));
    let mut table = String::from("omp summary:\n");
    let mut line = |cells: [&str; 8], directive: &str| {
        cells.iter().for_each(|cell| _ = write!(table, "{cell:>11} "));
        _ = writeln!(table, " {directive}");
    };
    line(["runs", "total ms", "kernels", "kernel ms", "copy ms", "bytes to", "bytes from", "device"], "directive");
    for (key, Totals { runs, time, kernels, kernel_time, copy_time, bytes, has_checks }) in rows {
        let [time, kernel_time, copy_time] =
            [time, kernel_time, copy_time].map(|time| format!("{:.3}", time.as_secs_f64() * 1e3));
        let [runs, kernels, to, from] = [runs, kernels, bytes[0], bytes[1]].map(|count| count.to_string());
        let (device, directive) = match key {
            Some((file, line, directive, device)) => (device.to_string(), Site { directive, file, line }.to_string()),
            None => ("-".into(), "routines".into()),
        };
        let mark = if has_checks { ", with writes checked as it runs" } else { "" };
        line([&runs, &time, &kernels, &kernel_time, &copy_time, &to, &from, &device], &(directive + mark));
    }
    super::print(&table);
}
