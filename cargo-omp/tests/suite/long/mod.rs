//! The tests that take long, of what seldom changes. `tests/run long` runs them.

pub mod host_loops;

use crate::fixtures::{PROFILES, Ptx, exported_symbols, host_assembly, run_emulated};
use crate::project::{Project, Text, repository};

trials! {
    /// Otherwise they would take the calls that cuBLAS or an MPI makes to the driver.
    fn nothing_exports_the_drivers_symbols() {
        for (target, file) in [("--lib", "libplugin.so"), ("--bin exporter", "exporter")] {
            let symbols = exported_symbols(target, file);
            assert!(symbols.iter().any(|name| name == "count_devices"), "{symbols:?}");
            assert!(!symbols.iter().any(|name| name.starts_with("cu")), "{symbols:?}");
        }
    }

    /// A body that stayed behind a call would be compiled for the oldest x86-64, one element at a time.
    fn a_large_body_is_inlined_into_the_hosts_vector_loops() {
        let assembly = host_assembly("large_bodies");
        for driver in ["avx2", "avx512"] {
            let functions = host_loops::copies(&assembly, driver);
            for multiply in ["vmulps", "vmulpd"] {
                let is_wide = |line: &&str| line.contains(multiply) && (line.contains("%ymm") || line.contains("%zmm"));
                let most = functions.iter().map(|function| function.lines().filter(is_wide).count()).max();
                assert!(most >= Some(256), "`{driver}` has at most {most:?} wide `{multiply}`");
            }
        }
    }

    fn a_new_project_runs_and_has_device_code() {
        let parent = Project::empty("new");
        parent.omp("new saxpy --path").arg(repository()).succeeds();
        let project = Project { dir: parent.dir.join("saxpy") };
        project.share_dependencies();
        project.omp("run").env("OMP_TARGET_OFFLOAD", "disabled").succeeds().stdout.has("y[0] = 5");
        Ptx(project.omp("ptx").succeeds().stdout).kernel("saxpy").has("mul.rn.f32");

        parent.omp("new other --git=https://example.org/omp.git").succeeds();
        let manifest = std::fs::read_to_string(parent.dir.join("other/Cargo.toml")).unwrap();
        manifest.has(r#"omp-runtime = { git = "https://example.org/omp.git" }"#);
        parent.omp("new").fails().has("usage: cargo omp new NAME");
        parent.omp("new third --path nowhere").fails().has("holds no `omp-runtime` package");
    }

    fn a_mapping_ends_with_its_allocation_from_the_default_allocator() {
        for profile in PROFILES {
            assert_eq!(run_emulated("frees", profile), "all have ended");
        }
    }
}
