//! The results, as JSON has them.

mod chart;
mod table;

use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Clock;
use crate::options::{Device, Options};

#[derive(Serialize)]
pub struct Report {
    pub processor: String,
    pub threads: usize,
    pub rounds: usize,
    pub clock: Clock,
    pub sections: Vec<Section>,
}

/// One device's results.
#[derive(Serialize, Deserialize)]
pub struct Section {
    pub device: Device,
    pub name: String,
    pub caveat: Option<String>,
    /// The peers that could not run, and why.
    pub skipped: Vec<String>,
    pub rows: Vec<Row>,
    pub means: Vec<Mean>,
}

/// The geometric mean of a group's ratios.
#[derive(Serialize, Deserialize)]
pub struct Mean {
    pub group: String,
    pub rows: usize,
    pub ratio: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub group: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Raced {
        work: Work,
        /// Ours is first.
        entries: Vec<Entry>,
        /// The fastest peer's median time over ours: above 1, ours is faster.
        ratio: Option<f64>,
    },
    Memory {
        mapped_bytes: usize,
        extra_bytes: usize,
    },
    Skipped(String),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct Work {
    pub elements: usize,
    pub amount: Amount,
}

/// What one run does, from which its rate follows.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amount {
    /// The least that it must read and write.
    Bytes(usize),
    Flops(usize),
    Overhead,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    /// The best of its launches, if it has several.
    pub variant: String,
    #[serde(flatten)]
    pub timing: Timing,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    Checked(Figures),
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct Figures {
    /// Seconds for a run, in each round.
    pub seconds: Vec<f64>,
    pub median: f64,
    /// The interquartile range, as a part of the median.
    pub spread: f64,
    /// GB/s or GFLOP/s.
    pub rate: Option<f64>,
    pub counted: Option<Counted>,
}

/// What cuda-sim saw of a run's launch. Only `--code` knows the loads, the barriers and the stack.
#[derive(Serialize, Deserialize)]
pub struct Counted {
    /// Those of all threads, for each element: PTX, or with `--code` SASS.
    pub instructions: f64,
    /// From global memory, likewise.
    pub loads: f64,
    pub read_only_loads: f64,
    /// For each team.
    pub barriers: f64,
    pub registers: u64,
    pub stack_bytes: u64,
    /// On one multiprocessor.
    pub resident_threads: u64,
}

impl Figures {
    pub fn new(times: Vec<Duration>, work: &Work, counted: Option<Counted>) -> Self {
        let seconds: Vec<_> = times.iter().map(Duration::as_secs_f64).collect();
        let mut sorted = seconds.clone();
        sorted.sort_by(f64::total_cmp);
        let quantile = |part: f64| {
            let at = part * (sorted.len() - 1) as f64;
            let (below, above) = (sorted[at as usize], sorted[at.ceil() as usize]);
            below + at.fract() * (above - below)
        };
        let median = quantile(0.5);
        let rate = match work.amount {
            Amount::Bytes(amount) | Amount::Flops(amount) => Some(amount as f64 / median / 1e9),
            Amount::Overhead => None,
        };
        Self { seconds, median, spread: (quantile(0.75) - quantile(0.25)) / median, rate, counted }
    }
}

impl Entry {
    fn median(&self) -> Option<f64> {
        match &self.timing {
            Timing::Checked(figures) => Some(figures.median),
            Timing::Failed(_) => None,
        }
    }
}

impl Outcome {
    pub fn raced(work: Work, entries: Vec<Entry>) -> Self {
        let fastest = entries[1..].iter().filter_map(Entry::median).min_by(f64::total_cmp);
        let ratio = fastest.zip(entries[0].median()).map(|(peer, ours)| peer / ours);
        Self::Raced { work, entries, ratio }
    }

    pub fn has_failure(&self) -> bool {
        match self {
            Self::Raced { entries, .. } => entries.iter().any(|entry| entry.median().is_none()),
            Self::Memory { .. } | Self::Skipped(_) => false,
            Self::Failed(_) => true,
        }
    }

    fn ratio(&self) -> Option<f64> {
        if let Self::Raced { ratio, .. } = self { *ratio } else { None }
    }
}

impl Section {
    /// Takes the rows, and prints their means.
    pub fn finish(mut self, rows: Vec<Row>) -> Self {
        let groups = rows.chunk_by(|a, b| a.group == b.group).map(|rows| (rows[0].group.as_str(), rows));
        let all = matches!(self.device, Device::Host | Device::OpenCl).then_some(("all", &rows[..]));
        for (group, rows) in groups.chain(all) {
            let logarithms: Vec<_> = rows.iter().filter_map(|row| row.outcome.ratio()).map(f64::ln).collect();
            if !logarithms.is_empty() {
                let ratio = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
                self.means.push(Mean { group: group.into(), rows: logarithms.len(), ratio });
            }
        }
        self.means.iter().for_each(|mean| println!("{mean}"));
        Self { rows, ..self }
    }
}

impl Report {
    /// An empty report, whose heading it prints.
    pub fn start(options: &Options) -> Self {
        let (threads, rounds) = (omp::get_max_threads(), options.repeat.get());
        let report = Self { processor: processor(), threads, rounds, clock: options.clock, sections: Vec::new() };
        report.print_heading();
        report
    }

    pub fn has_failure(&self) -> bool {
        self.sections.iter().flat_map(|section| &section.rows).any(|row| row.outcome.has_failure())
    }
}

/// The CPU's model.
pub fn processor() -> String {
    let text = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = text.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    model.unwrap_or(std::env::consts::ARCH).into()
}
