//! The checks that need NVIDIA's `ptxas` and libdevice.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libtest_mimic::{Completion, Trial};
use omp_abi::image::{self, Stack};

use crate::fixtures::{PROFILES, Profile, Ptx, image_table, ptx, ptx_with};
use crate::project::{Project, Text};

const REQUIRE: &str = "OMPX_REQUIRE_CUDA_TOOLS";

struct Toolkit {
    ptxas: PathBuf,
    libdevice: PathBuf,
}

impl Toolkit {
    fn find() -> Option<Self> {
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path).filter_map(|dir| dir.parent().map(Path::to_owned));
        let mut roots = env::var_os("CUDA_HOME").map(PathBuf::from).into_iter().chain(on_path);
        roots.find_map(|root| {
            let (ptxas, libdevice) = (root.join("bin/ptxas"), root.join("nvvm/libdevice/libdevice.10.bc"));
            (ptxas.is_file() && libdevice.is_file()).then_some(Self { ptxas, libdevice })
        })
    }

    /// What `ptxas` reports about each kernel.
    fn assemble(&self, name: &str, ptx: &Ptx, arch: &str) -> String {
        let project = Project::empty(name);
        project.write("in.ptx", &ptx.0);
        project.run(&self.ptxas, &format!("--verbose --gpu-name {arch} in.ptx")).succeeds().stderr
    }

    fn report_on_regions(&self) -> &'static str {
        static REPORT: OnceLock<String> = OnceLock::new();
        REPORT.get_or_init(|| self.assemble("report", &ptx("regions", Profile::Release), "sm_90"))
    }
}

fn everything_assembles(toolkit: &Toolkit) {
    for program in ["regions", "hooks"] {
        toolkit.assemble("assemble", &ptx(program, Profile::Debug), "sm_75");
    }
    toolkit.assemble("assemble", &ptx("hooks", Profile::Release), "sm_90");
    toolkit.report_on_regions();
}

fn simple_kernels_need_few_registers_and_no_stack(toolkit: &Toolkit) {
    let report = toolkit.report_on_regions();
    for name in ["triad_", "panics_"] {
        let mut kernels = report.split("Compiling entry function '");
        let kernel = kernels.find(|kernel| kernel.starts_with(name)).expect("a report");
        let registers = kernel.split("Used ").nth(1).and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok());
        assert!(registers.is_some_and(|count| count <= 32), "{kernel}");
        kernel.has(" 0 bytes stack frame").lacks("cumulative stack");
    }
}

/// The linker can only estimate the frames that `ptxas` lays out.
fn a_recursions_reserve_holds_its_largest_frame(toolkit: &Toolkit) {
    let report = toolkit.report_on_regions();
    let of_sort = report.split("Function properties for ").filter(|function| function.contains("sort"));
    let frame = |function: &str| function.split(" bytes stack frame").next()?.rsplit(' ').next()?.parse::<usize>().ok();
    let largest = of_sort.filter_map(frame).max().expect("the sort recurses");

    let table = image_table("regions");
    let kernels = image::decode(&table).unwrap().remove(0).kernels;
    let stack = |name| kernels.iter().find(|kernel| kernel.symbol.starts_with(name)).unwrap().stack;
    assert!(matches!(stack("library_"), Stack::Recursive { reserve } if reserve >= largest), "{largest}: {kernels:?}");
    assert_eq!(stack("panics_"), Stack::Static);
}

fn maths_comes_from_libdevice(toolkit: &Toolkit) {
    for profile in PROFILES {
        // The runtime's own `exp` compares with this.
        let limit = format!("0d{:016X}", 700_f64.to_bits());
        ptx("regions", profile).kernel("exponential").has(&limit);
        let with_libdevice = ptx_with("regions", profile, toolkit.libdevice.as_os_str());
        with_libdevice.kernel("exponential").has("fma.rn.f64").lacks(&limit);
        with_libdevice.0.lacks(".extern .func");
        toolkit.assemble("libdevice", &with_libdevice, "sm_90");
    }
}

pub fn trials() -> Vec<Trial> {
    let trial = |name: &str, check: fn(&Toolkit)| {
        Trial::ignorable_test(format!("toolkit::{name}"), move || {
            let missing = "no CUDA toolkit in CUDA_HOME or on PATH";
            match Toolkit::find() {
                Some(toolkit) => check(&toolkit),
                None if env::var_os(REQUIRE).is_some_and(|value| value == "1") => {
                    return Err(missing.into());
                }
                None => return Ok(Completion::ignored_with(missing)),
            }
            Ok(Completion::Completed)
        })
    };
    vec![
        trial("everything_assembles", everything_assembles),
        trial("simple_kernels_need_few_registers_and_no_stack", simple_kernels_need_few_registers_and_no_stack),
        trial("a_recursions_reserve_holds_its_largest_frame", a_recursions_reserve_holds_its_largest_frame),
        trial("maths_comes_from_libdevice", maths_comes_from_libdevice),
    ]
}
