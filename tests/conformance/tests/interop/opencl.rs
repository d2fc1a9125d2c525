//! What only OpenCL's devices have. `tests/opencl` runs these, built for both vendors, with a driver for the CPU.

use std::ffi::{CStr, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use conformance::library::{apply, increment};
use conformance::{assert_fails, in_own_process, is_own_process};
use libloading::Library;
use omp::prelude::*;
use omp::{ErrorKind, Interop, ext};
use opencl_sys::cl_function_types::*;
use opencl_sys::{CL_SUCCESS, clSetKernelArgMemPointerINTEL_t};

const GPUS_ONLY: (&str, &str) = ("OMPX_DEVICES", "");
const MAY_FALL_BACK: (&str, &str) = ("OMP_TARGET_OFFLOAD", "default");

fn kinds() -> Vec<&'static str> {
    (0..omp::get_num_devices()).map(|device| ext::name(device as _).unwrap()).collect()
}

/// Queues an OpenCL C kernel that multiplies each of `len` integers by its index.
///
/// # Safety
///
/// They are in the memory of the object's device, and nothing else uses them until its queue has been waited for.
unsafe fn scale_by_index(object: &Interop, values: *mut i32, len: usize) {
    const SOURCE: &CStr = c"kernel void scale(global int *x) { x[get_global_id(0)] *= get_global_id(0); }";
    let (context, device) = (object.device_context().unwrap(), object.device_handle().unwrap());
    // SAFETY: each function has the type of its name, and gets the arguments that OpenCL asks for.
    unsafe {
        let loader = Library::new("libOpenCL.so.1").unwrap();
        macro_rules! call {
            ($type:ident($($argument:expr),*)) => {
                loader.get::<$type>(stringify!($type).trim_end_matches("_t")).unwrap().unwrap()($($argument),*)
            };
        }
        let program = call!(clCreateProgramWithSource_t(context, 1, &mut SOURCE.as_ptr(), null(), null_mut()));
        assert_eq!(call!(clBuildProgram_t(program, 1, &device, null(), None, null_mut())), CL_SUCCESS);
        let kernel = call!(clCreateKernel_t(program, c"scale".as_ptr(), null_mut()));
        let name = c"clSetKernelArgMemPointerINTEL".as_ptr();
        let set = call!(clGetExtensionFunctionAddressForPlatform_t(object.platform().unwrap(), name));
        let set = std::mem::transmute::<*mut c_void, clSetKernelArgMemPointerINTEL_t>(set).unwrap();
        assert_eq!(set(kernel, 0, values.cast()), CL_SUCCESS);
        let queue = object.targetsync().unwrap();
        let queued = call!(clEnqueueNDRangeKernel_t(queue, kernel, 1, null(), &len, null(), 0, null(), null_mut()));
        assert_eq!(queued, CL_SUCCESS);
    }
}

#[test]
#[ignore = "needs OpenCL"]
#[offload]
fn a_kernel_in_opencl_c_works_on_mapped_data() {
    let (mut object, mut x) = (Interop::NONE, vec![1; 1000]);
    omp!(interop init(targetsync: object));
    #[omp(target data map(tofrom: x))]
    for waits_for_all in [false, true] {
        apply(&mut x, |_, value| value + 1);
        #[omp(target data use_device_addr(x))]
        {
            // SAFETY: that is the device's copy, and the wait follows.
            unsafe { scale_by_index(&object, x.as_mut_ptr(), x.len()) };
        }
        if waits_for_all {
            ext::fence().unwrap();
        } else {
            omp!(interop use(object));
        }
    }
    assert_eq!(x, Vec::from_iter((0..1000).map(|i| (2 * i + 1) * i)));
}

/// A driver that calls the CPU an Intel GPU, with a GPU's demands.
fn disguise() -> (&'static str, &'static str) {
    const BUILT: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/libdisguise.so");
    static BUILD: LazyLock<()> = LazyLock::new(|| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/disguise.rs");
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=cdylib", source, "-o", BUILT]);
        assert!(rustc.arg("-Clink-args=-Wl,--no-as-needed -l:libOpenCL.so.1").status().unwrap().success());
    });
    if !is_own_process() {
        LazyLock::force(&BUILD);
    }
    ("OMPX_OPENCL_DRIVER", BUILT)
}

#[target]
fn halve(x: f64) -> f64 {
    x / 2.0
}

#[test]
#[ignore = "needs OpenCL"]
fn only_a_gpu_is_found_without_asking() {
    let errors = in_own_process(&[GPUS_ONLY, MAY_FALL_BACK], || assert_eq!((kinds(), halve(1.0)), (vec![], 0.5)));
    errors.inspect(|errors| assert_eq!(errors, ""));
    in_own_process(&[GPUS_ONLY, disguise()], || {
        assert_eq!((kinds(), halve(1.0)), (vec!["opencl"], 0.5));
        let mut large = vec![1; 1 << 20];
        apply(&mut large, |i, value| value + i);
        assert!(large.into_iter().eq(1..=1 << 20));
        let mut managed = Buffer::filled_in(1, 3, ext::TARGET_SHARED_MEM_ALLOC).unwrap();
        negate_in_place(0, &mut managed);
        assert_eq!(*managed, [-1; 3]);
    });
}

#[test]
#[ignore = "needs OpenCL"]
fn what_a_device_lacks_is_said_before_anything_runs() {
    let (lacks, words) = (("DISGUISE_LACKS", "cl_khr_fp64"), ["has no `f64`, which a region in `", "` needs"]);
    in_own_process(&[GPUS_ONLY, disguise(), lacks], || assert_fails(ErrorKind::NoDevice, &words, || increment(&mut 0)));
    let errors = in_own_process(&[GPUS_ONLY, MAY_FALL_BACK, disguise(), lacks], || assert_eq!(halve(1.0), 0.5));
    errors.inspect(|errors| assert!(errors.lines().count() == 1 && errors.contains(words[0]), "{errors}"));
    for (variable, cause) in [
        (("OMPX_OPENCL_DRIVER", "no-such-driver.so"), "no-such-driver.so"),
        (("OMPX_OPENCL_DRIVER", "libc.so.6"), "lacks `cl"),
        (("DISGUISE_LACKS", "cl_intel_unified_shared_memory"), "lacks cl_intel_unified_shared_memory"),
    ] {
        in_own_process(&[disguise(), variable], || assert_fails(ErrorKind::NoDevice, &[cause], || halve(1.0)));
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn pocl_is_used_only_with_the_settings_that_make_it_right() {
    let pocl = |method| {
        let version = ("DISGUISE_VERSION", "OpenCL 3.0 PoCL");
        [disguise(), version, ("POCL_FORCE_PARALLEL_OUTER_LOOP", "0"), ("POCL_WORK_GROUP_METHOD", method)]
    };
    let words = ["wrong results unless the environment has POCL_WORK_GROUP_METHOD=cbs"];
    in_own_process(&pocl("loopvec"), || assert_fails(ErrorKind::NoDevice, &words, || halve(1.0)));
    in_own_process(&pocl("cbs"), || match option_env!("OMPX_SUB_GROUPS") {
        Some("none") => assert_eq!((kinds(), halve(1.0)), (vec!["opencl"], 0.5)),
        _ => assert_fails(ErrorKind::NoDevice, &["no independent sub-groups", "OMPX_SUB_GROUPS=none"], || halve(1.0)),
    });
}

#[target(device(device), is_device_ptr(x))]
fn negate_in_place(device: i32, x: &mut Buffer<i32>) {
    for value in x.iter_mut() {
        *value = -*value;
    }
}

#[test]
#[ignore = "needs OpenCL, and cuda-sim in CUDA_SIM"]
#[offload]
fn two_vendors_work_together() {
    let simulator = std::env::var("CUDA_SIM").unwrap();
    in_own_process(&[("OMPX_CUDA_DRIVER", &simulator)], || {
        assert_eq!(kinds(), ["cuda", "opencl"]);
        let mut a = [0; 2];
        #[omp(taskgroup)]
        for round in 0..6 {
            #[omp(target device(round % 2) nowait depend(inout: a))]
            {
                a = [10 * a[0] + round, 10 * a[1] + omp::get_device_num()];
            }
        }
        assert_eq!(a, [12345, 10101]);

        let [mut first, mut second] = [0, 1].map(|device| DeviceBuffer::filled_on(device, device + 7, 3).unwrap());
        // SAFETY: both have three elements.
        unsafe {
            ext::memcpy(second.as_mut_ptr(), first.as_ptr(), 1).unwrap();
            ext::memcpy(first.as_mut_ptr().add(1), second.as_ptr(), 2).unwrap();
        }
        assert_eq!([first.to_vec().unwrap(), second.to_vec().unwrap()], [[7, 7, 8], [7, 8, 8]]);

        for (owner, other) in [(0, 1), (1, 0)] {
            omp::set_default_device(owner);
            let mut pinned = Buffer::filled_in(1, 3, ext::TARGET_HOST_MEM_ALLOC).unwrap();
            negate_in_place(owner, &mut pinned);
            assert_fails(ErrorKind::Mapping, &["`x`", "its own driver"], || negate_in_place(other, &mut pinned));
            assert_eq!(*pinned, [-1; 3]);
        }
    });
}

#[test]
#[ignore = "needs OpenCL"]
fn threads_in_lockstep_may_spin_on_their_own_atomics() {
    #[inline(never)]
    fn is_raised(flag: &AtomicU32) -> bool {
        flag.load(Acquire) != 0
    }

    /// Each thread waits in a way of its own for the one above.
    #[target]
    fn run(flags: &[AtomicU32; 9]) {
        #[omp(parallel num_threads(9))]
        {
            let thread = omp::get_thread_num() as usize;
            let own = &flags[thread];
            match thread {
                0 => while own.swap(0, Acquire) == 0 {},
                1 => while own.compare_exchange_weak(1, 0, Acquire, Acquire).is_err() {},
                2 => while own.fetch_update(AcqRel, Acquire, |count| count.checked_sub(1)).is_err() {},
                3 => while own.fetch_update(AcqRel, Acquire, |count| Some(count.saturating_sub(1))) == Ok(0) {},
                4 => while flags[4..8].iter().map(|flag| flag.load(Acquire)).sum::<u32>() < 4 {},
                5 => while !is_raised(own) {},
                6 => _ = (0..u64::MAX).find(|_| own.load(Acquire) != 0),
                7 => {
                    while own.load(Acquire) == 0 {
                        std::hint::spin_loop();
                    }
                }
                _ => {}
            }
            if thread > 0 {
                flags[thread - 1].store(1, Release);
            }
        }
    }
    let flags = Default::default();
    run(&flags);
    assert_eq!(flags.map(AtomicU32::into_inner), [0, 0, 0, 0, 1, 1, 1, 1, 0]);
}

#[test]
#[ignore = "needs OpenCL"]
fn rows_and_teams_of_any_length_take_each_item_once() {
    #[target]
    fn count(visits: &mut [u32], rows: usize, columns: usize, threads: u32) -> usize {
        #[omp(teams distribute parallel for collapse(2) thread_limit(threads))]
        for row in 0..rows {
            for column in 0..columns {
                visits[row * columns + column] += 1;
            }
        }
        #[omp(teams distribute thread_limit(threads))]
        for row in 0..rows {
            #[omp(parallel for)]
            for column in 0..columns {
                visits[row * columns + column] *= 3;
            }
        }
        let mut total = 0;
        #[omp(teams distribute parallel for reduction(+: total) thread_limit(threads))]
        for number in 0..visits.len() {
            total += number * visits[number] as usize;
        }
        total
    }
    for (rows, columns) in [(0, 300), (7, 255), (7, 256), (1, 257), (9, 1030), (700, 401)] {
        for threads in [1, 32, 48, 256, 1024] {
            let (len, mut visits) = (rows * columns, vec![0; rows * columns]);
            assert_eq!(count(&mut visits, rows, columns, threads), 3 * (0..len).sum::<usize>());
            assert!(visits.iter().all(|&it| it == 3), "{rows} by {columns}, with {threads} threads");
        }
    }
}
