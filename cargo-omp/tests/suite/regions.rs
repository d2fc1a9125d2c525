//! The PTX of ordinary regions, from debug and release builds. Both ask for fat LTO.

use crate::fixtures::{
    PROFILES, Profile, Ptx, assert_no_generic_or_local_access, inner_loops, ptx, run_emulated, with_command,
};
use crate::project::{Run, Text};

fn builds() -> [Ptx; 2] {
    PROFILES.map(|profile| ptx("regions", profile))
}

fn kernels(name: &str) -> [String; 2] {
    builds().map(|ptx| ptx.kernel(name))
}

/// The inner loop with the most multiply-adds, and their number.
fn hot_loop(kernel: &str) -> (usize, &str) {
    let loops = inner_loops(kernel).into_iter();
    loops.map(|body| (body.matches("fma.rn").count(), body)).max().expect("a loop")
}

trials! {
    fn a_triad_reads_and_writes_global_memory_directly() {
        for kernel in kernels("triad") {
            kernel.has("%tid.x").has("%ctaid.x").has("ld.global.nc").has("st.global").lacks("__local_depot");
            assert_no_generic_or_local_access(&kernel);
        }
    }

    fn a_narrow_float_stays_in_a_register() {
        for kernel in kernels("scaled") {
            assert_no_generic_or_local_access(&kernel);
        }
    }

    fn arithmetic_is_fused_only_on_request() {
        for ptx in builds() {
            ptx.kernel("triad").has("mul.rn.f64").has("add.rn.f64").lacks("fma");
            ptx.kernel("exact").has("mul.rn.f32").has("div.rn.f32").has("sqrt.rn.f32").lacks("fma").lacks("ftz");
            ptx.kernel("contracted").has("fma.rn.f64").has("mul.rn.f64").lacks("mul.f64");
        }
    }

    fn each_instance_of_a_generic_region_is_a_kernel() {
        for ptx in builds() {
            assert_eq!(ptx.instances("generic").len(), 2);
        }
    }

    fn vectors_in_a_mapped_struct_are_read_through_the_read_only_cache() {
        for kernel in kernels("sparse_product") {
            assert_no_generic_or_local_access(&kernel);
            hot_loop(&kernel).1.has("ld.global.nc").lacks("ld.global.b");
        }
    }

    fn inner_loops_are_unrolled_and_lose_their_affine_checks() {
        let ptx = ptx("regions", Profile::Release);
        let (sparse, dense) = (ptx.kernel("sparse_product"), ptx.kernel("dense_product"));
        // One test ends the loop; the other checks all the columns, which come from memory.
        let (multiply_adds, body) = hot_loop(&sparse);
        assert!(multiply_adds >= 4 && body.matches("setp").count() == 2, "{sparse}");
        let (multiply_adds, body) = hot_loop(&dense);
        assert!(multiply_adds >= 4 && body.matches("setp").count() == 1, "{dense}");
    }

    fn slices_are_copied_and_filled_a_word_at_a_time() {
        for kernel in kernels("bulk") {
            let loops = inner_loops(&kernel).concat();
            loops.has("st.global.b64").has("st.global.b32");
            assert_no_generic_or_local_access(&kernel);
        }
    }

    fn a_tile_goes_through_team_memory() {
        for kernel in kernels("reverse_tiles") {
            kernel.has("st.shared").has("barrier.").has("ld.shared").lacks("aligned");
        }
    }

    /// Otherwise threads would go on to data that one which has panicked never wrote.
    fn a_barrier_counts_its_arrivals_only_where_a_thread_may_panic() {
        let ptx = ptx("regions", Profile::Release);
        ptx.kernel("permute_tiles").has_in_order(&["barrier.red.popc", "exit;"]).lacks("barrier.sync");
        ptx.kernel("mirror_tiles").has("barrier.sync").lacks("barrier.red").lacks("exit;");
    }

    fn a_teams_reduction_and_the_arithmetic_on_its_total_take_one_barrier() {
        let kernel = ptx("regions", Profile::Release).kernel("standardise_rows");
        assert_eq!(kernel.matches("barrier.").count(), 2, "{kernel}");
    }

    fn a_threads_turns_at_a_tile_are_unrolled_and_its_team_has_no_loop() {
        let kernel = ptx("regions", Profile::Release).kernel("mirror_tiles");
        assert_eq!((inner_loops(&kernel).len(), kernel.matches("ld.global").count()), (0, 4), "{kernel}");
    }

    fn atomics_keep_their_orderings() {
        for kernel in kernels("orderings") {
            let opcodes = kernel.split_whitespace().filter(|word| ["fence", "atom", "ld.acq"].iter().any(|kind| word.starts_with(kind)));
            // An exchange records that an update is refused.
            let opcodes = opcodes.filter(|opcode| !opcode.contains(".exch"));
            let (system, device): (Vec<_>, Vec<_>) = opcodes.partition(|opcode| opcode.contains(".sys"));
            for form in ["fence.acq_rel.sys", "fence.sc.sys", "atom.relaxed.sys.global.add.u64", "atom.relaxed.sys.global.xor.b64", "ld.acquire.sys"] {
                system.join(" ").has(form);
            }
            device.join(" ").has(
                "fence.acq_rel.gpu; atom.global.add.u64 fence.acq_rel.gpu; atom.global.or.b64 \
                 fence.sc.gpu; atom.global.xor.b64 fence.acq_rel.gpu; ld.acquire.gpu.global.b64",
            );
        }
    }

    fn atomics_on_the_stack_are_plain_accesses() {
        for kernel in kernels("private_atomics") {
            kernel.lacks(".cas");
        }
    }

    /// NVPTX's own is `x - trunc(x / y) * y`; an exact one works on the bits.
    fn a_float_remainder_is_exact() {
        for kernel in kernels("remainder") {
            kernel.lacks("cvt.rzi.f64.f64").has("clz.b64");
        }
    }

    fn no_initialiser_holds_a_team_address() {
        for ptx in builds() {
            ptx.kernel("pick_team_variable").has("ld.shared");
            for variable in ptx.0.lines().filter(|line| line.contains(" = ")) {
                variable.lacks("omp_team");
            }
        }
    }

    fn an_address_that_stays_with_its_thread_takes_no_team_memory() {
        for kernel in kernels("private_table") {
            kernel.has("st.shared").lacks("omp_borrowed");
        }
    }

    /// A driver does not optimise PTX that is marked as `debug`.
    fn only_a_build_with_debug_information_has_line_tables() {
        let [debug, release] = builds();
        let file = debug.0.lines().find(|line| line.ends_with("/regions.rs\"")).expect("the file is listed");
        let number = file.split_whitespace().nth(1).unwrap();
        let source = include_str!("../fixtures/regions/regions.rs");
        let line = 1 + source.lines().position(|line| line.contains("a[i] = b[i] + scale * c[i];")).unwrap();
        debug.0.has(&format!("\t.loc\t{number} {line} ")).has(".target sm_70\n").lacks(".debug_info");
        release.0.lacks(".loc\t");
    }

    fn a_gpu_has_none_of_a_cpus_features() {
        for kernel in kernels("cpu_features") {
            kernel.has("2222").lacks("1111");
        }
    }

    fn a_static_in_a_cycle_is_declared_before_it_is_named() {
        for ptx in builds() {
            let head = ".global .align 8 .u64 omp_cycle_0[2]";
            ptx.0.has_in_order(&[&format!(".extern {head};"), "generic(omp_cycle_0)", &format!(".visible {head} = ")]);
        }
    }

    fn nothing_is_left_for_the_driver_to_link() {
        for ptx in builds() {
            for name in ["doubles", "singles", "wide", "library"] {
                ptx.kernel(name);
            }
            ptx.0.lacks(".extern .func");
        }
    }

    fn libm_works_with_its_assembly_turned_on() {
        for kernel in kernels("libm_with_assembly") {
            kernel.has_in_order(&["sqrt.rn.f64", "fma.rn.f64"]);
        }
    }

    fn a_panic_is_small_formats_nothing_and_never_traps() {
        for ptx in builds() {
            let kernel = ptx.kernel("panics");
            kernel.has("exit;").lacks("__local_depot");
            assert!(kernel.lines().count() < 600, "{kernel}");
            ptx.0.lacks("trap;").lacks("core3fmt");
        }
    }

    fn a_mapping_ends_with_its_allocation_from_a_users_allocator() {
        assert_eq!(run_emulated("recycled_frees", Profile::Debug), "1 needless; all have ended");
        assert_eq!(run_emulated("recycled_frees", Profile::Release), "0 needless; all have ended");
    }

    fn too_much_team_memory_is_refused_with_the_request_and_the_limit() {
        let message = with_command("build", "oversized", Profile::Debug, Run::fails);
        message.has_in_order(&["oversized.rs:", "`reverse_rows` take 655", "49152", "dyn_groupprivate"]);
    }
}
