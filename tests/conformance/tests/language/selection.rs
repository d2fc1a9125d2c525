//! `metadirective`, variants of functions, and the directives that only assume or report.

use std::sync::atomic::Ordering;

use conformance::assert_fails;
use conformance::device;
use omp::ErrorKind;
use omp::prelude::*;

omp!(requires atomic_default_mem_order(acq_rel));
omp!(assumes no_openmp_routines absent(sections, parallel for));
omp!(nothing);

/// A number for each kind of device.
fn rank() -> usize {
    1 + ["host", "emulated", "cuda", "opencl"].iter().position(|it| *it == device()).unwrap()
}

#[test]
#[offload]
fn a_run_time_condition_selects_a_directive() {
    for n in [3, 40] {
        let (mut y, mut on_host) = (vec![0; n], vec![false; n]);
        #[omp(metadirective when(user = {condition(n > 8)}: target teams distribute parallel for) default())]
        for i in 0..n {
            y[i] = i * i;
            on_host[i] = omp::is_initial_device();
        }
        assert_eq!(y, Vec::from_iter((0..n).map(|i| i * i)));
        assert_eq!(on_host, vec![n == 3 || device() == "host"; n]);
    }
}

#[test]
#[offload]
fn the_device_selects_a_directive() {
    let mut teams = [0; 6];
    #[omp(target)]
    {
        #[omp(metadirective
            when(device = {arch("nvptx")}: teams distribute num_teams(3))
            when(device = {arch("spirv64")}: teams distribute num_teams(4))
            when(device = {kind(nohost)}: teams distribute num_teams(2))
            otherwise(parallel for))]
        for i in 0..6 {
            teams[i] = omp::get_num_teams();
        }
    }
    assert_eq!(teams, [rank(); 6]);

    let mut ran_on_host = true;
    #[omp(metadirective
        when(target_device = {kind(nohost), device_num(omp::get_default_device())}: target map(ran_on_host))
        when(device = {kind(gpu)}: teams))]
    {
        ran_on_host &= omp::is_initial_device();
    }
    assert_eq!(ran_on_host, device() == "host");
}

#[test]
fn constructs_and_scores_select_among_several() {
    #[target]
    fn count(wide: bool) -> [usize; 3] {
        let (mut sum, mut threads) = (0, [0; 2]);
        #[omp(metadirective
            when(construct = {target}: teams distribute parallel for reduction(+: sum))
            when(construct = {teams}, user = {condition(score(9): true)}: error))]
        for i in 0..10 {
            sum += i;
        }
        #[omp(metadirective
            when(implementation = {vendor(score(9): amd)}: parallel num_threads(5))
            when(user = {condition(score(2): true)}: parallel num_threads(2))
            when(user = {condition(score(3): wide)}, implementation = {vendor(unknown)}: parallel num_threads(4)))]
        {
            #[omp(masked)]
            {
                threads[0] = omp::get_num_threads();
            }
            omp!(metadirective when(construct = {target, parallel}: barrier));
            #[omp(masked filter(1))]
            {
                threads[1] = threads[0];
            }
        }
        [sum, threads[0], threads[1]]
    }
    assert_eq!([count(false), count(true)], [[45, 2, 2], [45, 4, 4]]);
}

fn number<const N: u32>(_: (u8, u8)) -> u32 {
    N
}

#[declare_variant(number::<1>, match(construct = {target}))]
#[declare_variant(number::<2>, match(device = {kind(nohost)}))]
#[declare_variant(number::<3>, match(device = {kind(nohost), arch(nvptx64)}))]
#[declare_variant(number::<4>, match(user = {condition(score(999): FORCED)}))]
#[declare_variant(number::<5>, match(construct = {target, parallel}, device = {kind(any)}, user = {condition(score(500): true)}))]
#[declare_variant(number::<6>, match(implementation = {requires(self_maps)}))]
#[declare_simd(simdlen(8) notinbranch)]
fn base((a, b): (u8, u8)) -> u32 {
    u32::from(a + b)
}
const FORCED: bool = false;

#[test]
#[offload]
fn a_call_runs_the_best_variant() {
    let mut chosen = [base((0, 0)); 3];
    #[omp(target)]
    {
        chosen[0] = base((0, 0));
        #[omp(parallel num_threads(2))]
        #[omp(masked)]
        {
            chosen[1] = base((0, 0));
        }
    }
    assert_eq!(chosen, [[1, 2, 3, 2][rank() - 1], 5, 0]);
}

#[test]
fn the_host_and_a_region_agree_on_the_instruction_set() {
    fn yes() -> bool {
        true
    }
    #[declare_variant(yes, match(target_device = {isa(sm_70)}))]
    #[declare_variant(yes, match(target_device = {isa(sm_75)}))]
    #[declare_variant(yes, match(target_device = {isa(spirv64)}))]
    #[declare_variant(yes, match(target_device = {arch(x86), isa("sse2")}))]
    fn is_oldest() -> bool {
        false
    }
    #[declare_variant(yes, match(device = {kind(gpu)}))]
    #[target]
    fn asks() -> bool {
        is_oldest()
    }
    assert_eq!(asks(), is_oldest());
    assert!(is_oldest() || device() == "cuda" || !cfg!(target_arch = "x86_64"));
}

#[test]
#[offload]
fn dispatch_steers_one_call() {
    fn dispatched(depth: i32, at: *const u8) -> (i32, *const u8) {
        (depth + 100 + omp::get_default_device(), at)
    }
    fn usual(depth: i32, at: *const u8) -> (i32, *const u8) {
        (depth + 10, at)
    }
    #[declare_variant(usual, match(implementation = {atomic_default_mem_order(acq_rel)}))]
    #[declare_variant(dispatched, match(construct = {dispatch}) adjust_args(need_device_ptr: at))]
    fn step(depth: i32, at: *const u8) -> (i32, *const u8) {
        (depth + 1, at)
    }
    use step as renamed;
    let (data, device, host) = (vec![1_u8], omp::get_default_device(), omp::get_initial_device());
    let at = data.as_ptr();
    omp!(target enter data map(to: data));
    let mapped = omp::get_mapped_ptr(at, device).unwrap().cast_const();
    for (novariants, nocontext, expected) in
        [(false, false, (110 + device, mapped)), (false, true, (20, at)), (true, false, (11, at))]
    {
        #[omp(dispatch novariants(novariants) nocontext(nocontext) nowait)]
        let result = renamed(step(0, at).0, at);
        assert_eq!(result, expected);
    }
    let mut result;
    #[omp(dispatch is_device_ptr(at))]
    result = step(0, at);
    assert_eq!(result, (100 + device, at));
    #[omp(dispatch device(host))]
    result = step(0, at);
    assert_eq!((result, omp::get_default_device(), step(0, at).0), ((100 + host, at), device, 10));
    omp!(target exit data map(release: data));
}

#[test]
#[offload]
fn dispatch_waits_for_its_dependences_and_appends_an_object() {
    fn with_stream(value: i32, object: &omp::Interop) -> (i32, Option<bool>) {
        (value, Some(object.targetsync().is_some()))
    }
    #[declare_variant(with_stream, match(construct = {dispatch}) append_args(interop(targetsync)))]
    fn plain(value: i32) -> (i32, Option<bool>) {
        (value, None)
    }
    let mut x = [1; 4];
    #[omp(target nowait depend(out: x))]
    x.fill(2);
    #[omp(dispatch depend(in: x))]
    let seen = plain(x[3]);
    assert_eq!([seen, plain(0)], [(2, Some(conformance::is_on_gpu())), (0, None)]);
}

#[test]
fn assumptions_change_nothing_and_an_error_acts_when_it_is_reached() {
    #[target]
    fn count(n: usize, counts: &mut [usize; 2]) {
        omp!(nothing);
        #[omp(assume holds(n > 100) no_openmp_routines contains(atomic))]
        #[omp(teams distribute parallel for)]
        for i in 0..n {
            #[omp(atomic)]
            counts[i % 2] += 1;
        }
        omp!(metadirective when(user = {condition(n == 0)}: error message("nothing to count")));
    }
    let mut counts = [0; 2];
    count(5, &mut counts);
    assert_eq!(counts, [3, 2]);
    assert_fails(ErrorKind::Panic, &["nothing to count"], || count(0, &mut counts));
    let said = conformance::in_own_process(&[], || {
        omp!(error at(execution) severity(warning) message(format!("{:?}", Ordering::AcqRel)));
    });
    assert!(said.is_none_or(|said| said.contains("warning: AcqRel")));
}
