//! The linker's side of its contract with the runtime.

use crate::fixtures::{PROFILES, Profile, Ptx, assert_no_generic_or_local_access, ptx, with_command};
use crate::project::Text;

fn builds() -> [Ptx; 2] {
    PROFILES.map(|profile| ptx("hooks", profile))
}

fn kernels(name: &str) -> [String; 2] {
    builds().map(|ptx| ptx.kernel(name))
}

trials! {
    fn each_team_variable_exists_once() {
        for ptx in builds() {
            let kernel = ptx.kernel("team_variables");
            assert_eq!(kernel.matches(".shared .align 16 .b8").count(), 2, "{kernel}");
            kernel.has("[256];").has("[20];");
            ptx.0.has(".extern .shared .align 16 .b8 omp_dynamic_team_memory[];");
            assert_no_generic_or_local_access(&kernel);
        }
    }

    fn team_memory_is_read_again_after_a_barrier_that_is_not_aligned() {
        for kernel in kernels("team_variables") {
            let (_, after) = kernel.split_once("barrier.red.popc.u32").expect("a barrier");
            assert_eq!(after.matches("ld.shared").count(), 3, "{kernel}");
            kernel.lacks("aligned").lacks("\tbar.");
        }
    }

    fn intrinsics_keep_their_arguments() {
        for kernel in kernels("shuffle") {
            kernel.has_in_order(&["shfl.sync.down.b32", "1, 31, 65535;"]);
        }
    }

    fn frozen_reaches_through_pointers_and_temporaries() {
        for kernel in [kernels("frozen_rows"), kernels("frozen_temporary")].as_flattened() {
            // From this exchange on it records a panic.
            let usual = kernel.split("atom.global.exch").next().unwrap();
            usual.has("ld.global.nc").lacks("ld.global.b").lacks("ld.global.v");
            assert_no_generic_or_local_access(kernel);
        }
    }

    fn a_pointer_that_is_frozen_on_one_path_only_is_not() {
        for kernel in kernels("frozen_on_one_path") {
            kernel.has_in_order(&["st.global", "ld.global.b32"]);
        }
    }

    fn float_atomics_are_native() {
        for kernel in kernels("float_atomics") {
            kernel.has_in_order(&["atom.global.add.f32", "atom.global.add.f64"]).lacks("fence");
        }
    }

    fn the_launch_state_reaches_recursive_functions() {
        for ptx in builds() {
            ptx.kernel("deep_launch_state").has_in_order(&["omp_launch_state", "@%first st.shared.b64", "barrier.sync", "call"]);
            ptx.0.has("[omp_launch_state];");
            ptx.kernel("shuffle").lacks("omp_launch_state");
        }
    }

    fn only_a_kernel_that_asks_for_its_activity_keeps_it() {
        for ptx in builds() {
            ptx.kernel("asks_deep_down").has(", 1111;").lacks(", 2222;");
            ptx.kernel("never_asks").has(", 2222;").lacks(", 1111;");
        }
    }

    fn declared_statics_are_kept_and_never_folded() {
        for ptx in builds() {
            ptx.0.has(".visible .global .align 4 .b8 omp_static_72656164[4] = {77}");
            ptx.0.has(".visible .global .align 1 .b8 omp_static_756e75736564[1] = {5}");
            ptx.kernel("declared_static").has("[omp_static_72656164]");
            ptx.0.has(".visible .global .align 8 .u64 omp_static_66 = ").has("987654");
        }
    }

    fn code_for_the_host_is_folded_away() {
        for kernel in kernels("host_branch") {
            kernel.has("4242");
        }
    }

    fn copies_of_an_instance_give_one_entry() {
        for ptx in builds() {
            assert_eq!(ptx.instances("twice").len(), 1);
        }
    }

    fn on_the_host_a_device_hook_stops_the_program() {
        let output = with_command("run", "hooks", Profile::Debug, |run| run.finish(false));
        assert_eq!(output.stdout, "still on the host\n");
    }
}
