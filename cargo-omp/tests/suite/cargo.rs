//! `cargo omp` as a cargo subcommand.

use std::fs;

use crate::project::{HOST, Project, Text, fixture};

/// The start of the kernel with this number.
pub fn entry(id: u64) -> String {
    format!(".visible .entry bare_{id:032x}(")
}

const REPORT_DEVICE_BUILD: &str = r#"fn main() { print!("{}", cfg!(omp_cuda)); }"#;

trials! {
    fn the_program_holds_the_ptx_that_is_printed() {
        let project = Project::bare("embedded");
        let ptx = project.omp("run").succeeds().stdout;
        ptx.has_in_order(&[".version 7.8", ".target sm_70", &entry(1), ".param .align 16 .b8", "[16]", ".maxntid 96", "st.global"]);
        assert_eq!(project.omp("ptx").succeeds().stdout, ptx);
    }

    fn arguments_and_the_exit_status_pass_through() {
        let project = Project::bare("arguments");
        project.write("src/main.rs", r#"fn main() { eprint!("{:?}", std::env::args().skip(1).collect::<Vec<_>>()); std::process::exit(3) }"#);
        assert_eq!(project.omp("run --quiet -- --arch x").fails(), r#"["--arch", "x"]"#);
        project.omp("build --no-such-option").fails().has("--no-such-option");
        project.omp("bulid").fails().has("no such command: `bulid`");
    }

    fn check_and_clippy_see_the_device_build() {
        let project = Project::bare("check");
        project.write("src/main.rs", r#"#[cfg(omp_cuda)] compile_error!("for a device"); fn main() {}"#);
        project.omp("check").fails().has("error: for a device");
        project.omp("clippy").fails().has("error: for a device");
    }

    fn a_program_without_kernels_has_no_image() {
        let project = Project::bare("no-kernels");
        project.write("src/main.rs", "mod kernel; fn main() { assert!(kernel::image().is_none() && !kernel::is_gpu()); }");
        project.omp("run").succeeds();
        project.omp("ptx").fails().has("nothing that was linked runs a target region");
    }

    fn tests_benches_and_doctests_get_their_own_kernels() {
        let project = Project::bare("test-kinds");
        let check = |id| format!("assert!(test_kinds::kernel::image_with::<{id}>().contains({:?}));", entry(id));
        project.write("src/lib.rs", &format!("//! ```\n//! {}\n//! ```\npub mod kernel;", check(2)));
        project.write("tests/a.rs", &format!("#[test] fn in_test() {{ {} }}", check(3)));
        project.write("benches/b.rs", &format!("fn main() {{ {} print!(\"benched\") }}", check(4)));
        project.append("Cargo.toml", "[[bench]]\nname = \"b\"\nharness = false\n");
        project.omp("test").succeeds().stdout.has("in_test ... ok").has("(line 1) ... ok");
        project.omp("bench --bench b").succeeds().stdout.has("benched");
    }

    fn a_new_architecture_relinks_and_compiles_no_library() {
        let project = Project::bare("arch");
        project.add_bare_package("library", "library");
        project.write("library/src/lib.rs", "");
        project.append("Cargo.toml", "[dependencies]\nlibrary.path = \"library\"\n");
        project.omp("build").succeeds().stderr.has("Compiling library");

        let output = project.omp("run --arch sm_90").succeeds();
        output.stdout.has(".version 7.8").has(".target sm_90");
        output.stderr.lacks("Compiling library");
        project.omp("build --arch=sm_90").succeeds().stderr.lacks("Compiling");
        let both = project.omp("ptx --arch sm_120,sm_75").succeeds().stdout;
        both.has_in_order(&[".version 8.7", ".target sm_120", &entry(1), ".version 7.8", ".target sm_75", &entry(1)]);
    }

    fn a_new_libdevice_or_linker_relinks() {
        let project = Project::bare("revision");
        let (linker, libdevice) = (project.dir.join("cargo-omp"), project.dir.join("libdevice.bc"));
        // A copy made in this process could still be open in another test's child when it is run.
        project.run("cp", "").arg(env!("CARGO_BIN_EXE_cargo-omp")).arg(&linker).succeeds();
        project.write("libdevice.bc", "one");
        let build = || project.run(&linker, "omp build").env("OMPX_LIBDEVICE", &libdevice).succeeds().stderr;
        build();
        build().lacks("Compiling");
        project.write("libdevice.bc", "another");
        build().has("Compiling revision");
        project.run("touch", "cargo-omp").succeeds();
        build().has("Compiling revision");
    }

    fn an_edited_kernel_is_not_taken_from_the_cache() {
        let project = Project::bare("cache");
        project.omp("run").succeeds().stdout.lacks("12345");
        let kernel = fs::read_to_string(project.dir.join("src/kernel.rs")).unwrap();
        project.write("src/kernel.rs", &kernel.replace("out = ID", "out = 12345"));
        project.omp("run").succeeds().stdout.has("12345");
    }

    fn alternating_with_plain_cargo_rebuilds_nothing() {
        let project = Project::bare("alternate");
        project.write("src/main.rs", REPORT_DEVICE_BUILD);
        project.write("build.rs", "fn main() { assert!(!cfg!(omp_cuda)); }");
        let both = || [project.omp("run"), project.cargo("run")].map(|run| run.env("RUSTFLAGS", "-Awarnings").succeeds());
        both();
        let [device, host] = both();
        assert_eq!([device.stdout, host.stdout], ["true", "false"]);
        (device.stderr + &host.stderr).lacks("Compiling");
    }

    fn machine_code_is_made_quickly_only_if_nothing_asks_for_optimisation() {
        let project = Project::bare("codegen");
        project.add_bare_package("library", "my-library");
        project.write("library/src/lib.rs", "pub fn run() {}");
        project.write("src/main.rs", "fn main() { my_library::run() }");
        project.append("Cargo.toml", "[dependencies]\nmy-library.path = \"library\"\n");
        let linker = project.write_script("my-cc", r#"echo "$@" > "$0.arguments"; exec cc "$@""#);
        project.write(".cargo/config.toml", &format!("target.{HOST}.linker = {linker:?}"));
        let arguments = |command| {
            project.omp(command).succeeds();
            fs::read_to_string(project.dir.join("my-cc.arguments")).unwrap()
        };
        arguments("build").has("--lto-CGO0");
        arguments("build --release").lacks("--lto-CGO0");
        project.append("Cargo.toml", "[profile.dev.package.my-library]\nopt-level = 3");
        arguments("build").lacks("--lto-CGO0");
    }

    fn a_build_can_run_inside_another() {
        let project = Project::bare("outer");
        project.add_bare_package("inner", "inner");
        project.write("src/main.rs", r#"fn main() {
            let mut inner = std::process::Command::new(std::env::args().nth(1).unwrap());
            assert!(inner.args(["omp", "run"]).current_dir("inner").status().unwrap().success());
        }"#);
        project.omp("run --").arg(env!("CARGO_BIN_EXE_cargo-omp")).succeeds().stdout.has(&entry(1));
    }

    fn workspaces_and_custom_target_folders_work() {
        let project = Project::empty("workspace");
        project.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"a\", \"b\"]");
        project.add_bare_package("a", "a");
        project.add_bare_package("b", "b");
        project.omp("run -p b --target-dir").arg("out put").succeeds().stdout.has(&entry(1));
        let both = project.omp("ptx").env("CARGO_TARGET_DIR", "out put").succeeds().stdout;
        both.has_in_order(&["debug/a\n", &entry(1), "debug/b\n", &entry(1)]);
        assert!(!project.dir.join("target").exists());
    }

    fn fat_lto_becomes_thin_and_a_stripped_program_keeps_its_ptx() {
        let project = Project::bare("fat-lto");
        project.append("Cargo.toml", "[profile.release]\nlto = true\n[profile.ship]\ninherits = \"release\"\nstrip = true\npanic = \"abort\"");
        let output = project.omp("run --profile ship").succeeds();
        output.stdout.has(&entry(1));
        output.stderr.has("note: using thin LTO");
        project.omp("build").succeeds().stderr.lacks("thin LTO");
    }

    fn the_host_folds_is_gpu_in_release() {
        let project = Project::bare("is-gpu");
        project.write("src/main.rs", r#"mod kernel;
            unsafe extern "C" { safe fn defined_nowhere(); }
            fn main() { if kernel::is_gpu() { defined_nowhere() } }"#);
        project.omp("run --release").succeeds();
    }

    fn two_shared_libraries_keep_their_own_ptx() {
        let project = Project::bare("loader");
        project.append("Cargo.toml", "[workspace]\nmembers = [\"one\", \"two\"]");
        for (name, id) in [("one", 11), ("two", 12)] {
            project.add_bare_package(name, name);
            project.append(&format!("{name}/Cargo.toml"), "[lib]\ncrate-type = [\"cdylib\"]");
            let function = format!("extern \"C\" fn {name}() {{ print!(\"{{}}\", kernel::image_with::<{id}>()); }}");
            project.write(&format!("{name}/src/lib.rs"), &format!("mod kernel; #[unsafe(no_mangle)] {function}"));
        }
        project.write("build.rs", &format!("fn main() {{ println!(\"cargo::rustc-link-search=target/{HOST}/debug\"); }}"));
        project.write("src/main.rs", r#"#[link(name = "one")] unsafe extern "C" { safe fn one(); }
            #[link(name = "two")] unsafe extern "C" { safe fn two(); }
            fn main() { one(); two(); }"#);
        project.omp("build --lib -p one -p two").succeeds();
        project.omp("build --lib -p one -p two --arch sm_80").succeeds();
        project.omp("run").succeeds().stdout.has_in_order(&["sm_80", &entry(11), "sm_80", &entry(12)]);
    }

    fn the_ptx_of_each_link_can_be_kept() {
        let project = Project::bare("keep");
        project.omp("build").succeeds();
        let ptx = project.omp("run").env("OMPX_KEEP_PTX", "kept").succeeds().stdout;
        let kept = fs::read_dir(project.dir.join("kept")).unwrap();
        let kept: Vec<_> = kept.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        assert_eq!(kept, [ptx]);
    }

    fn a_static_library_is_refused() {
        let project = Project::bare("archive");
        project.write("src/lib.rs", "");
        project.append("Cargo.toml", "[lib]\ncrate-type = [\"staticlib\"]");
        project.omp("build").fails().has("`archive` is a `staticlib`").has("cdylib");
    }

    fn bad_settings_are_refused() {
        let project = Project::bare("settings");
        project.omp("build --arch sm_60").fails().has("unsupported architecture `sm_60`; choose one of sm_70");
        project.omp("build --arch").fails().has("`--arch` needs a value");
        project.omp("build").env("OMPX_LIBDEVICE", "nowhere.bc").fails().has("OMPX_LIBDEVICE is `nowhere.bc`");
        project.omp("build --arch spirv64").env("OMPX_SUB_GROUPS", "16").fails().has("OMPX_SUB_GROUPS is `16`");
        Project::empty("no-manifest").omp("build").fails().has("could not find `Cargo.toml`");
    }

    fn info_reports_libdevice_and_the_devices() {
        let project = Project::empty("info");
        let info = || project.omp("info").env("OMPX_CUDA_DRIVER", project.dir.join("driver.so"));
        info().succeeds().stdout.has("PTX for sm_70").has("libLLVM").has("from the runtime").has("cannot load").has("will run on the host");

        project.write("cuda/nvvm/libdevice/libdevice.10.bc", "");
        project.run("rustc", "--edition=2024 --crate-type=cdylib -o driver.so").arg(fixture("bare/driver.rs")).succeeds();
        let report = info().env("OMPX_LIBDEVICE", "").env("CUDA_HOME", project.dir.join("cuda")).succeeds().stdout;
        report.has("info/cuda/nvvm/libdevice/libdevice.10.bc").has("CUDA 12.4");
        report.has("device 0   Mock GPU, sm_86, 20 multiprocessors, 2048 MiB");
    }
}
