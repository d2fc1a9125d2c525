//! The code of an [Intel](crate::image::Vendor::Intel) image.
//!
//! Each kernel is a SPIR-V module of its own, so a driver compiles only those that run. Modules cannot share a
//! variable, so they define none: all of the program's lie in one block of device memory.
//!
//! A kernel has three arguments: its [parameters](Module::parameter_bytes), the address of the [`Data`], and its
//! dynamic team memory.

use std::env;

use crate::image::{Reader, Writer};

/// The sub-group size of a kernel that needs [`Feature::SubGroups`], and the width of any kernel's warps.
pub const WARP_WIDTH: u32 = 32;

/// Every OpenCL device takes this much beside two pointers.
pub const MOST_BYTES_BY_VALUE: usize = 1008;

/// What a device with this `CL_DEVICE_VERSION` needs in the environment and does not find there, as a shell would set it.
///
/// By default PoCL runs the first thread of a team apart, to learn which barrier comes next, and then runs some code
/// twice. It also adds barriers to loops of its own accord. Only the environment turns either off.
pub fn missing_settings(version: &str) -> Option<String> {
    const OF_POCL: [(&str, &str); 2] = [("POCL_WORK_GROUP_METHOD", "cbs"), ("POCL_FORCE_PARALLEL_OUTER_LOOP", "0")];
    let is_set = |&(name, value): &(&str, &str)| env::var_os(name).is_some_and(|given| given == value);
    let missing = OF_POCL.iter().filter(|setting| is_pocl(version) && !is_set(setting));
    missing.map(|(name, value)| format!("{name}={value}")).reduce(|all, next| all + " " + &next)
}

/// Whether a device with this version and these extensions may have [`Feature::SubGroups`].
///
/// PoCL lists them, but has the whole team wait at each shuffle, and is wrong if only one sub-group comes there.
pub fn has_sub_groups(version: &str, extensions: &str) -> bool {
    !is_pocl(version) && extensions.split_whitespace().any(|it| it == "cl_intel_subgroups")
}

fn is_pocl(version: &str) -> bool {
    version.contains("PoCL")
}

/// All of a program's kernels and variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program<'a> {
    /// Its constants and statics.
    pub data: Data<'a>,
    /// One for each kernel, in no order.
    pub modules: Vec<Module<'a>>,
}

/// The block that holds a program's variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data<'a> {
    /// In bytes.
    pub len: usize,
    /// How it starts. The rest is zeros.
    pub start: &'a [u8],
    /// Where it has addresses. Each is a `u64` that counts from the block's own.
    pub pointers: Vec<usize>,
    /// The variables that the host reads or writes, each with its offset.
    pub variables: Vec<(&'a str, usize)>,
}

/// One kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module<'a> {
    /// Its [entry](crate::symbols::kernel).
    pub symbol: &'a str,
    /// A multiple of 16. Up to [`MOST_BYTES_BY_VALUE`] they are the first argument, and otherwise their address is.
    pub parameter_bytes: usize,
    /// Whether a team must be whole warps, and be launched with the lanes along x and the warps along y.
    pub has_warps_as_rows: bool,
    /// What it needs of a device.
    pub features: Vec<Feature>,
    /// SPIR-V. It is not aligned.
    pub code: &'a [u8],
}

/// What only some devices have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// `cl_khr_fp64`.
    Float64,
    /// `cl_khr_int64_base_atomics` and `cl_khr_int64_extended_atomics`.
    Atomics64,
    /// `cl_intel_subgroups`, with a size of [`WARP_WIDTH`].
    SubGroups,
}

impl Feature {
    const ALL: [Self; 3] = [Self::Float64, Self::Atomics64, Self::SubGroups];
}

impl Data<'_> {
    /// The alignment that the block needs. A `static mut` has pages of its own.
    pub const ALIGN: usize = 4096;

    /// Its contents, if it lies at `address`.
    pub fn placed_at(&self, address: usize) -> Vec<u8> {
        let mut bytes = self.start.to_vec();
        bytes.resize(self.len, 0);
        for &offset in &self.pointers {
            let pointer = bytes[offset..].first_chunk_mut().expect("a pointer lies within the block");
            *pointer = u64::from_le_bytes(*pointer).wrapping_add(address as u64).to_le_bytes();
        }
        bytes
    }

    /// Where one of the [`variables`](Self::variables) lies.
    pub fn offset_of(&self, symbol: &str) -> Option<usize> {
        self.variables.iter().find(|&&(name, _)| name == symbol).map(|&(_, offset)| offset)
    }
}

impl<'a> Program<'a> {
    /// In the form of the [table](crate::image).
    pub fn encode(&self) -> Vec<u8> {
        let (Data { len, start, pointers, variables }, mut out) = (&self.data, Writer::default());
        out.number(*len).bytes(start);
        out.list(pointers, |out, &offset| out.number(offset));
        out.list(variables, |out, &(symbol, offset)| out.bytes(symbol.as_bytes()).number(offset));
        out.list(&self.modules, |out, Module { symbol, parameter_bytes, has_warps_as_rows, features, code }| {
            out.bytes(symbol.as_bytes()).number(*parameter_bytes).number((*has_warps_as_rows).into());
            out.list(features, |out, &feature| out.number(feature as usize)).bytes(code)
        });
        out.0
    }

    /// Undoes [`encode`](Self::encode); `None` if `code` is damaged.
    pub fn decode(code: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(code);
        let data = Data {
            len: reader.number()?,
            start: reader.bytes()?,
            pointers: reader.list(Reader::number)?,
            variables: reader.list(|reader| Some((reader.text()?, reader.number()?)))?,
        };
        let module = |reader: &mut Reader<'a>| {
            Some(Module {
                symbol: reader.text()?,
                parameter_bytes: reader.number()?,
                has_warps_as_rows: reader.number()? != 0,
                features: reader.list(|reader| Feature::ALL.get(reader.number()?).copied())?,
                code: reader.bytes()?,
            })
        };
        Some(Self { data, modules: reader.list(module)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_read_back_and_placed() {
        let data = Data { len: 12, start: &[7, 2, 0, 0, 0, 0, 0, 0, 0], pointers: vec![1], variables: vec![("v", 9)] };
        let module = |code: &'static [u8]| Module {
            symbol: "k",
            parameter_bytes: 32,
            has_warps_as_rows: code.is_empty(),
            features: Feature::ALL.into(),
            code,
        };
        let program = Program { data, modules: vec![module(b"code"), module(b"")] };
        let code = program.encode();
        assert_eq!(Program::decode(&code).as_ref(), Some(&program));
        assert_eq!(Program::decode(&code[..code.len() - 1]), None);
        assert_eq!(program.data.placed_at(0x300), [7, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(program.data.offset_of("v"), Some(9));
    }
}
