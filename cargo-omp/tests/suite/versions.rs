//! A linker and a runtime that do not match say so, with the command that mends it.

use omp_abi::VERSION;

use crate::project::{HOST, Project, Text, repository};

trials! {
    /// A package that has only the runtime's build script stands in for it.
    fn the_runtime_refuses_another_linker() {
        let (project, abi) = (Project::empty("other-linker"), repository().join("omp-abi"));
        let script = repository().join("omp-runtime/build.rs");
        project.write("checkout/runtime/src/lib.rs", "");
        project.write("checkout/cargo-omp/Cargo.toml", "");
        project.write("checkout/runtime/Cargo.toml", &format!(
            "package = {{ name = 'runtime', edition = '2024', build = {script:?} }}\n\
             build-dependencies.omp-abi.path = {abi:?}"
        ));
        let check = format!("check --manifest-path checkout/runtime/Cargo.toml --target {HOST}");
        let with_cfgs = |cfgs: &str| project.cargo(&check).env("RUSTFLAGS", cfgs).fails();
        let command = format!("cargo install --locked --force --path {:?}", project.dir.join("checkout/cargo-omp"));
        with_cfgs("--cfg=omp_cuda").has_in_order(&["`cargo-omp` is older than", &command]);
        with_cfgs(&format!("--cfg=omp_gpu --cfg=omp_abi=\"{}\"", VERSION + 1)).has_in_order(&["is newer than", &command]);
    }

    fn the_linker_refuses_a_runtime_without_a_version() {
        let project = Project::bare("old-runtime");
        project.write("old/omp-runtime/Cargo.toml", "package = { name = 'omp-runtime', edition = '2024' }");
        project.write("old/omp-runtime/src/lib.rs", r#"unsafe extern "C" { #[link_name = "omp.image"] pub safe static IMAGE: u8; }"#);
        project.append("Cargo.toml", "[dependencies]\nomp-runtime.path = 'old/omp-runtime'");
        project.write("src/main.rs", r#"fn main() { print!("{}", omp_runtime::IMAGE) }"#);
        let command = format!("cargo install --locked --force --path {:?}", project.dir.join("old/cargo-omp"));
        project.omp("build").fails().has_in_order(&["`cargo-omp` is newer than", &command]);
    }
}
