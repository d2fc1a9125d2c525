//! NVIDIA's architectures.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// Each compute capability, with the PTX ISA for it: 7.8, or the first that knows it. Those before
/// 7.0 lack the independent scheduling of threads that barriers and locks rely on.
const KNOWN: &[(u16, u16)] = &[
    (70, 78),
    (72, 78),
    (75, 78),
    (80, 78),
    (86, 78),
    (87, 78),
    (88, 90),
    (89, 78),
    (90, 78),
    (100, 86),
    (101, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

/// The oldest GPU that the PTX is for. A driver compiles it for any later one.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Serialize, Deserialize)]
pub struct Arch {
    capability: u16,
    ptx_isa: u16,
}

impl Arch {
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|arch| arch.to_string() == name)
    }

    pub fn names() -> Vec<String> {
        Self::all().map(|arch| arch.to_string()).collect()
    }

    pub fn ptx_feature(self) -> String {
        format!("+ptx{}", self.ptx_isa)
    }

    fn all() -> impl Iterator<Item = Self> {
        KNOWN.iter().map(|&(capability, ptx_isa)| Self { capability, ptx_isa })
    }
}

impl Default for Arch {
    fn default() -> Self {
        let (capability, ptx_isa) = KNOWN[0];
        Self { capability, ptx_isa }
    }
}

impl Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}", self.capability)
    }
}
