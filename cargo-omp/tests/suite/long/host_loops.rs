//! The loops that the linker compiles for host cores, in a release build.

use std::process::Command;

use crate::fixtures::{Profile, host_assembly, with_command};
use crate::project::{HOST, Text, shared_target_dir};

/// The machine code of the copies for one width of vector.
pub fn copies(assembly: &str, vectors: &str) -> Vec<String> {
    let is_copy =
        |function: &&str| function.lines().next().is_some_and(|name| name.contains(&format!("loop::{vectors}")));
    assembly.split("\n\n").filter(is_copy).map(str::to_owned).collect()
}

/// What the program prints on the host, or `None` if the command is not installed.
fn digest(command: &mut Command, threads: &str) -> Option<Vec<u8>> {
    let output = command.env("OMP_NUM_THREADS", threads).env("OMP_TARGET_OFFLOAD", "disabled").output().ok()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(output.stdout)
}

trials! {
    /// Valgrind's processor has AVX2, and no AVX-512.
    fn results_depend_neither_on_threads_nor_on_vectors() {
        let digests = ["always", ""].map(|when| {
            with_command("build", "host_loops", Profile::Release, |build| {
                build.env("OMPX_VECTORISE", when).succeeds();
                let program = shared_target_dir().join(HOST).join("debug/host_loops");
                let alone = digest(&mut Command::new(&program), "1").expect("it starts");
                assert_eq!(digest(&mut Command::new(&program), "3").as_ref(), Some(&alone));
                let narrow = digest(Command::new("valgrind").args(["--quiet", "--tool=none"]).arg(&program), "1");
                assert!(narrow.is_none_or(|narrow| narrow == alone));
                alone
            })
        });
        assert_eq!(digests[0], digests[1]);
    }

    fn loops_with_loops_checks_and_maths_functions_fill_vectors() {
        let assembly = host_assembly("host_loops");
        for (vectors, register) in [("avx2", "%ymm"), ("avx512", "%zmm")] {
            let copies = copies(&assembly, vectors);
            let count = |opcode| {
                let is_wide = |line: &str| line.contains(opcode) && line.contains(register);
                copies.iter().filter(|copy| copy.lines().any(is_wide)).count()
            };
            // `pulls`, and at least six of the seven loops with a root of an `f32`.
            assert!(count("vsqrtpd") == 1 && count("vsqrtps") >= 6, "{vectors}");
            // The two `functions`.
            assert!(count("vfmadd213pd") >= 2, "{vectors}");
            copies.concat().has("vmovnt").lacks("<exp").lacks("<log").lacks("<pow");
        }
    }
}
