//! The command line.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use serde::{Deserialize, Serialize};

use crate::clock::Clock;

/// Times the kernels and the runtime against their peers, and checks every result.
#[derive(Parser)]
pub struct Options {
    /// Run only the work whose name contains one of these.
    pub names: Vec<String>,
    /// The devices to compare on.
    #[arg(long, value_name = "DEVICES", value_delimiter = ',', default_value = "gpu,host,emulated")]
    pub on: Vec<Device>,
    /// How many times each contender is timed.
    #[arg(long, value_name = "ROUNDS", default_value = "11")]
    pub repeat: NonZero<usize>,
    /// Use little data and time single runs, as a smoke test. The races under cuda-sim always do.
    #[arg(long)]
    pub small: bool,
    /// What times the runs.
    #[arg(long, default_value = "wall")]
    pub clock: Clock,
    /// Under cuda-sim, run our sm_90 machine code, and hold it to nvcc's.
    #[arg(long, conflicts_with_all = ["on", "repeat", "json", "chart"])]
    pub code: bool,
    /// Write the report as JSON.
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Draw the ratios as SVG.
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// Where compiled peers are kept [default: `peers`, beside this program]
    #[arg(long, value_name = "FOLDER")]
    peers: Option<PathBuf>,
    /// Only compile the CUDA peers for an architecture such as sm_90, which needs no GPU.
    #[arg(long, value_name = "ARCH", value_parser = architecture)]
    pub prebuild: Option<u32>,
    /// Be the worker process for this device.
    #[arg(long, hide = true)]
    pub worker: Option<Device>,
    /// How many jobs earlier workers have done.
    #[arg(long, hide = true, default_value_t = 0)]
    pub done: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// Against CUDA and CUB.
    Gpu,
    /// Against OpenCL C, on the first OpenCL device, which may be a CPU.
    #[value(name = "opencl")]
    OpenCl,
    /// Against gcc's OpenMP and rayon.
    Host,
    /// Against libomptarget.
    Emulated,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::OpenCl => "opencl",
            Self::Host => "host",
            Self::Emulated => "emulated",
        }
    }
}

impl Options {
    pub fn peers(&self) -> Result<PathBuf> {
        Ok(match &self.peers {
            Some(folder) => std::path::absolute(folder)?,
            None => env::current_exe()?.with_file_name("peers"),
        })
    }
}

fn architecture(text: &str) -> Result<u32, &'static str> {
    text.strip_prefix("sm_").and_then(|number| number.parse().ok()).ok_or("expected a name such as sm_90")
}
