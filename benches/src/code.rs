//! Judges our GPU code against nvcc's for the same algorithm, without a GPU: cuda-sim runs the machine code of both.

use std::env;

use anyhow::{Context, Result, bail, ensure};

use crate::options::{Device, Options};
use crate::peers::find_tool;
use crate::report::{Counted, Outcome, Row, Timing};
use crate::worker;

/// The most instructions that the rows may issue, as a multiple of nvcc's, in the geometric mean.
const MEAN_LIMIT: f64 = 0.9;
/// The same for one row.
const ROW_LIMIT: f64 = 1.2;
/// Those that a multiprocessor of sm_90 holds.
const THREADS: f64 = 2048.0;

/// As a multiple of nvcc's.
fn least_occupancy(row: &str) -> f64 {
    // Its source holds one hop's result while it computes the next, where the peer adds each to the sum at once.
    if row == "dslash" { 0.75 } else { 1.0 }
}

/// The barriers that a team may wait at beyond nvcc's.
fn spare_barriers(row: &str) -> f64 {
    // Other rows fill a team's arrays before their first use, or add up the teams' sums.
    if row == "softmax" { 0.0 } else { 2.0 }
}

/// Says whether everything holds, or was skipped with leave.
pub fn judge(options: &Options) -> Result<bool> {
    match ["nvcc", "ptxas", "nvdisasm"].into_iter().try_for_each(|tool| find_tool(&[tool]).map(drop)) {
        Ok(()) => {}
        Err(error) if env::var_os("OMPX_REQUIRE_CUDA_TOOLS").is_some_and(|value| value == "1") => return Err(error),
        Err(error) => {
            println!("skipped the comparison with nvcc's code: {error}");
            return Ok(true);
        }
    }
    ensure!(!cfg!(debug_assertions), "`--code` judges a release build");
    let section = worker::supervise(options, Device::Gpu)?.context("set OMPX_CUDA_DRIVER to cuda-sim")?;
    ensure!(section.skipped.iter().all(|peer| !peer.starts_with("cuda:")), "nvcc's kernels could not be run");

    println!("\nOurs, and nvcc's for the same algorithm, on sm_90. Counts are for each element.");
    println!(
        "{:<14}{:>18}{:>7}{:>14}{:>11}{:>12}{:>10}",
        "", "SASS", "ratio", "loads", "registers", "occupancy", "barriers"
    );
    let (mut holds, mut ratios) = (true, Vec::new());
    let mut require = |is_so: bool, fault: &str| {
        if !is_so {
            println!("    FAILED: {fault}");
            holds = false;
        }
    };
    for row in &section.rows {
        let ours = counted(row, "ours")?.context("ours did not run")?;
        // The scan's only peer is CUB, which cuda-sim cannot run.
        let theirs = counted(row, "cuda")?;
        print_row(&row.name, ours, theirs);
        require(ours.stack_bytes == 0, "it spills, or uses local memory");
        let Some(theirs) = theirs else { continue };
        let ratio = ours.instructions / theirs.instructions;
        require(ratio <= ROW_LIMIT, "it issues too many instructions");
        let occupancy = ours.resident_threads as f64 / theirs.resident_threads as f64;
        require(occupancy >= least_occupancy(&row.name), "its occupancy is lower");
        require(ours.barriers <= theirs.barriers + spare_barriers(&row.name), "it has more barriers");
        require(ours.loads <= 1.05 * theirs.loads, "it has more loads, or narrower ones");
        require(
            ours.read_only_loads / ours.loads >= 0.95 * theirs.read_only_loads / theirs.loads,
            "its loads miss the read-only cache",
        );
        ratios.push(ratio);
    }
    let mean = ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64);
    println!("{:<32}{mean:>7.2}", "geometric mean");
    require(mean <= MEAN_LIMIT || !options.names.is_empty(), "the mean is too high");
    Ok(holds)
}

/// `None` if the row has no such contender.
fn counted<'a>(row: &'a Row, contender: &str) -> Result<Option<&'a Counted>> {
    let Outcome::Raced { entries, .. } = &row.outcome else { bail!("`{}` did not run", row.name) };
    let Some(entry) = entries.iter().find(|entry| entry.name == contender) else { return Ok(None) };
    let Timing::Checked(figures) = &entry.timing else { bail!("`{}` failed for `{contender}`", row.name) };
    figures.counted.as_ref().context("set OMPX_CUDA_DRIVER to cuda-sim").map(Some)
}

fn print_row(name: &str, ours: &Counted, theirs: Option<&Counted>) {
    let both = |cell: fn(&Counted) -> String| format!("{}, {}", cell(ours), theirs.map_or("-".into(), cell));
    println!(
        "{name:<14}{:>18}{:>7}{:>14}{:>11}{:>12}{:>10}",
        both(|it| format!("{:.2}", it.instructions)),
        theirs.map(|theirs| format!("{:.2}", ours.instructions / theirs.instructions)).unwrap_or_default(),
        both(|it| format!("{:.2}", it.loads)),
        both(|it| it.registers.to_string()),
        both(|it| format!("{:.0}%", 100.0 * it.resident_threads as f64 / THREADS)),
        both(|it| format!("{:.0}", it.barriers)),
    );
}
