//! `ptxas` and `nvdisasm`, from `CUDA_HOME/bin` or `PATH`.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use crate::status::{Result, bail, error};

/// A module, as the two tools describe it.
pub struct Assembly {
    report: String,
    pub(super) listing: String,
}

impl Assembly {
    pub fn of(ptx: &str) -> Result<Self> {
        // The driver's lock keeps a process to one assembly at a time.
        let source = env::temp_dir().join(format!("cuda-sim-{}.ptx", process::id()));
        let cubin = source.with_extension("cubin");
        fs::write(&source, ptx).map_err(|cause| error!(InvalidPtx, "cannot write {}: {cause}", source.display()))?;
        let report =
            run(tool("ptxas").args(["--gpu-name", "sm_90", "--verbose", "--output-file"]).args([&cubin, &source]));
        let listing = run(tool("nvdisasm").arg("--no-dataflow").arg(&cubin));
        for path in [source, cubin] {
            _ = fs::remove_file(path);
        }
        Ok(Self { report: report?, listing: listing? })
    }

    /// The number before `unit` in the report on a kernel.
    pub(super) fn figure(&self, entry: &str, unit: &str) -> Result<usize> {
        let (_, report) = self.report.split_once(&format!("'{entry}'")).unwrap_or_default();
        let word = report.split_once(unit).and_then(|(before, _)| before.split_whitespace().last());
        word.and_then(|word| word.parse().ok()).ok_or_else(|| error!(InvalidPtx, "ptxas gave no {unit} for `{entry}`"))
    }
}

fn tool(name: &str) -> Command {
    let in_toolkit = env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin").join(name));
    Command::new(in_toolkit.filter(|path| path.is_file()).unwrap_or(PathBuf::from(name)))
}

/// Gives all that it has printed.
fn run(command: &mut Command) -> Result<String> {
    let ran = command.output().map_err(|cause| error!(InvalidPtx, "cannot run {command:?}: {cause}"))?;
    let printed = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    if !ran.status.success() {
        bail!(InvalidPtx, "{command:?} failed: {}", printed.trim());
    }
    Ok(printed)
}
