//! However LLVM fails, the error names the region that it failed on.

use crate::project::{Project, Run, Text};
use crate::toolchain::MOCK_LLVM;

/// A package of five kernels, each on the line of its number. The fourth stores `expression`.
fn with_one_culprit(name: &str, expression: &str) -> Project {
    let project = Project::bare(name);
    project.edit("src/kernel.rs", "1, 1) }", "1, ID as u32) }");
    project.edit(
        "src/kernel.rs",
        "out = ID",
        &format!("out = if const {{ ID == 4 }} {{ {expression} }} else {{ ID }}"),
    );
    let uses = [1, 2, 3, 4, 5].map(|id| format!("kernel::image_with::<{id}>();"));
    project.write("src/main.rs", &format!("mod kernel; fn main() {{ {} }}", uses.concat()));
    project
}

/// An expression that calls `signature`, as the function `f`, which is an LLVM intrinsic.
fn intrinsic(name: &str, signature: &str, call: &str) -> String {
    format!(
        r#"unsafe extern "C" {{ #[link_name = "{name}"] safe fn f{signature}; }} if is_gpu() {{ {call} }} else {{ 0 }}"#
    )
}

/// Stable Rust cannot name one.
fn with_intrinsics(project: &Project, arguments: &str) -> Run {
    project.omp(arguments).env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Zcrate-attr=feature(link_llvm_intrinsics)")
}

#[track_caller]
fn assert_blames_the_fourth(message: &str, reason: &str) {
    message.has_in_order(&[
        "error: the target region `bare` at k:4 cannot be compiled for sm_70 by LLVM ",
        reason,
        "help: ",
    ]);
}

trials! {
    fn an_error_of_the_back_end_names_its_region() {
        let sum_of_warp = intrinsic("llvm.nvvm.redux.sync.add", "(value: u32, mask: u32) -> u32", "f(1, !0).into()");
        let project = with_one_culprit("blame-back-end", &sum_of_warp);
        assert_blames_the_fourth(&with_intrinsics(&project, "build --release --arch sm_80,sm_70").fails(), "redux.sync.add");
        with_intrinsics(&project, "build --release --arch sm_80").succeeds();
    }

    fn an_intrinsic_that_llvm_lacks_names_its_region() {
        let project = with_one_culprit("blame-intrinsic", &intrinsic("llvm.nvvm.no.such.thing", "() -> u64", "f()"));
        assert_blames_the_fourth(&with_intrinsics(&project, "build").fails(), "no.such.thing");
    }

    fn a_crash_or_an_unknown_instruction_names_its_region() {
        let project = with_one_culprit("blame-crash", "*parameters.out ^ 5");
        let on_xor = || project.omp("build").env("OMPX_LLVM", &*MOCK_LLVM).env("MOCK_OPCODE", "25");
        assert_blames_the_fourth(&on_xor().fails(), "it crashed, with signal: 6");
        assert_blames_the_fourth(&on_xor().env("MOCK_NUMBER", "200").fails(), "opcode 200");
    }
}
