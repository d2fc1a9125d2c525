//! Judges our GPU code against nvcc's for the same algorithm, without a GPU: by the instructions
//! that cuda-sim executes, and by the machine code of the kernels that it was asked to launch.

mod sass;

use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use self::sass::{Cubin, Sass, Tools};
use crate::options::{Device, Options};
use crate::peers::{Source, find_tool};
use crate::report::{Counted, Outcome, Row, Timing};
use crate::worker;

/// The most instructions that a row may execute, as a multiple of nvcc's.
fn instruction_limit(row: &str) -> f64 {
    match row {
        // Each column comes from memory, and is checked before it indexes the vector.
        "sparse" => 1.35,
        // The tile is zeroed first, and the few elements that a thread moves are indexed in 64 bits.
        "transpose" => 1.4,
        _ => 1.1,
    }
}

/// The least occupancy that a row may have, as a multiple of nvcc's.
fn occupancy_limit(row: &str) -> f64 {
    // Bounds checks part the Dslash's eight terms, and ptxas then holds all twelve loads of each in registers at once.
    if row == "dslash" { 0.6 } else { 1.0 }
}

/// One side of a row.
struct Code<'a> {
    counted: &'a Counted,
    sass: Sass,
}

/// Says whether everything holds, or was skipped with leave.
pub fn judge(options: &Options) -> Result<bool> {
    let tools = match find_tool(&["nvcc"]).and_then(|_| Tools::find()) {
        Ok(tools) => tools,
        Err(error) if env::var_os("OMPX_REQUIRE_CUDA_TOOLS").is_some_and(|value| value == "1") => return Err(error),
        Err(error) => {
            println!("skipped the comparison with nvcc's code: {error}");
            return Ok(true);
        }
    };
    ensure!(!cfg!(debug_assertions), "`--code` judges a release build");
    let section = worker::supervise(options, Device::Gpu)?.context("set OMPX_CUDA_DRIVER to cuda-sim")?;
    ensure!(section.skipped.iter().all(|peer| !peer.starts_with("cuda:")), "nvcc's kernels could not be run");

    let (folder, ptx) = (options.peers()?, own_ptx()?);
    fs::write(folder.join("ours.ptx"), &ptx)?;
    let ours = tools.assemble(&folder.join("ours.ptx"))?;
    let theirs = tools.assemble(&Source::Kernels { arch: 90 }.compile(&folder)?)?;

    println!("\nOurs, and nvcc's for the same algorithm, on sm_90");
    println!(
        "{:<14}{:>22}{:>7}{:>12}{:>14}{:>12}{:>12}",
        "", "instructions/element", "ratio", "registers", "occupancy", "LDG bits", "LDS bits"
    );
    let mut holds = true;
    for row in &section.rows {
        let ours = Code::of(row, "ours", &ours)?.context("ours did not run")?;
        // The scan's only peer is CUB, which cuda-sim cannot run.
        let theirs = Code::of(row, "cuda", &theirs)?;
        print_row(&row.name, &ours, theirs.as_ref());
        let mut checks = vec![
            (ours.sass.uses_stack, "it spills, or uses local memory"),
            (ours.sass.has_generic_access, "it has a generic load or store"),
        ];
        if row.group == "streams" {
            checks.push((can_panic(&ptx, &ours.counted.last.symbol)?, "it has a bounds check"));
            checks.push((ours.sass.registers > 32, "it has more than 32 registers"));
        }
        checks.extend(theirs.iter().flat_map(|theirs| ours.against(theirs, &row.name)));
        for (_, fault) in checks.into_iter().filter(|&(fails, _)| fails) {
            println!("    FAILED: {fault}");
            holds = false;
        }
    }
    Ok(holds)
}

impl<'a> Code<'a> {
    /// `None` if the row has no such contender.
    fn of(row: &'a Row, contender: &str, cubin: &Cubin) -> Result<Option<Self>> {
        let Outcome::Raced { entries, .. } = &row.outcome else { bail!("`{}` did not run", row.name) };
        let Some(entry) = entries.iter().find(|entry| entry.name == contender) else { return Ok(None) };
        let Timing::Checked(figures) = &entry.timing else { bail!("`{}` failed for `{contender}`", row.name) };
        let counted = figures.counted.as_ref().context("set OMPX_CUDA_DRIVER to cuda-sim")?;
        Ok(Some(Self { counted, sass: cubin.kernel(&counted.last)? }))
    }

    /// Whether each check fails, and what that means.
    fn against(&self, theirs: &Self, row: &str) -> [(bool, &'static str); 3] {
        let mut widths = self.sass.widest_loads.iter().zip(&theirs.sass.widest_loads);
        [
            (
                self.counted.instructions > instruction_limit(row) * theirs.counted.instructions,
                "it executes too many instructions",
            ),
            (self.sass.occupancy < occupancy_limit(row) * theirs.sass.occupancy, "its occupancy is lower"),
            (widths.any(|(ours, theirs)| ours < theirs), "its loads are narrower, or miss the read-only cache"),
        ]
    }
}

fn print_row(name: &str, ours: &Code, theirs: Option<&Code>) {
    let both = |cell: fn(&Code) -> String| format!("{}, {}", cell(ours), theirs.map_or("-".into(), cell));
    let ratio = theirs.map(|theirs| format!("{:.2}", ours.counted.instructions / theirs.counted.instructions));
    println!(
        "{name:<14}{:>22}{:>7}{:>12}{:>14}{:>12}{:>12}",
        both(|code| format!("{:.2}", code.counted.instructions)),
        ratio.unwrap_or_default(),
        both(|code| code.sass.registers.to_string()),
        both(|code| format!("{:.0}%", 100.0 * code.sass.occupancy)),
        both(|code| code.sass.widest_loads[0].to_string()),
        both(|code| code.sass.widest_loads[1].to_string()),
    );
}

fn own_ptx() -> Result<String> {
    let image = omp_abi::image::linked().pop().context("this program has no GPU code")?;
    Ok(str::from_utf8(image.code)?.into())
}

/// A thread that panics exits, where others return.
fn can_panic(ptx: &str, symbol: &str) -> Result<bool> {
    let (_, rest) = ptx.split_once(&format!(".entry {symbol}(")).with_context(|| format!("no kernel `{symbol}`"))?;
    Ok(rest.split("\n}\n").next().is_some_and(|kernel| kernel.contains("exit;")))
}
