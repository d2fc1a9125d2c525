//! What `cargo-omp`'s linker and `omp-runtime` agree on. Programs do not use this crate.
//!
//! | Module | Says |
//! |---|---|
//! | [`hooks`] | What the runtime calls, and the linker gives a meaning |
//! | [`builtins`] | What the runtime defines, and the linker calls |
//! | [`host`] | How the loops of host cores reach the linker, and what it is told of them |
//! | [`symbols`] | How kernels and variables are named, and what the linker knows of the launch state |
//! | [`assumptions`] | What a launch must confirm of its parameters, before it may use a faster kernel |
//! | [`leaves`] | Which values of a panic's message the host formats |
//! | [`image`] | How a program holds its device code, and the facts about each kernel |
//! | [`spirv`] | What an image for Intel's GPUs holds, and how its kernels are started |

#![warn(missing_docs)]

pub mod assumptions;
pub mod builtins;
pub mod hooks;
pub mod host;
pub mod image;
pub mod leaves;
pub mod spirv;
pub mod symbols;

/// Rises with every change to this contract.
///
/// `cargo omp` passes its own as the value of the cfg [`VERSION_CFG`], and the runtime's build script
/// refuses any other.
pub const VERSION: u32 = 7;

/// See [`VERSION`].
pub const VERSION_CFG: &str = "omp_abi";

/// The cfg of a build that has device code, for any vendor.
pub const DEVICE_BUILD_CFG: &str = "omp_gpu";

/// The only cfg that a linker sets whose contract has no [`VERSION`].
pub const UNVERSIONED_BUILD_CFG: &str = "omp_cuda";

/// The runtime's name as a crate. A call chain in an error leaves out the steps through it.
pub const RUNTIME_CRATE: &str = "omp";

#[cfg(test)]
mod tests {
    /// Comments, layout and tests do not count.
    #[test]
    fn the_version_rises_with_the_contract() {
        let files = [
            include_str!("assumptions.rs"),
            include_str!("builtins.rs"),
            include_str!("hooks.rs"),
            include_str!("host.rs"),
            include_str!("image.rs"),
            include_str!("leaves.rs"),
            include_str!("spirv.rs"),
            include_str!("symbols.rs"),
        ];
        let lines = files.into_iter().flat_map(|file| file.lines().take_while(|&line| line != "#[cfg(test)]"));
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(str::bytes);
        let digest = code
            .filter(|byte| !byte.is_ascii_whitespace())
            .fold(0_u32, |digest, byte| digest.wrapping_mul(31).wrapping_add(byte.into()));
        assert_eq!((super::VERSION, digest), (7, 2785243046), "raise `VERSION` for this change, and note both here");
    }
}
