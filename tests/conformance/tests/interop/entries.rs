//! Functions that are bound to entries of `nvcc`'s PTX. Each entry differs a little from its function's
//! body, or the function notes that its body ran, so that a test can tell which did.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use conformance::assert_fails;
use omp::ErrorKind::{Driver, InvalidArgument, Limit};
use omp::ext::PtxModule;
use omp::prelude::*;

use crate::{is_on_cuda, lacks_cuda};

/// These kernels use nothing new, so a driver older than their compiler can read them too.
pub fn ptx() -> String {
    include_str!("kernels.ptx").replace(".version 9.0", ".version 7.8")
}

static KERNELS: LazyLock<PtxModule> = LazyLock::new(|| ptx().into());

#[target(unsafe(ompx_entry(KERNELS, saxpy)), num_teams(y.len().div_ceil(64)), thread_limit(64))]
pub fn saxpy_or_negate(a: f32, x: &[f32], y: &mut [f32]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = -(y[i] + a * x[i]);
    }
}

fn sign() -> f32 {
    if is_on_cuda() { 1.0 } else { -1.0 }
}

#[test]
fn a_gpu_runs_the_entry_and_other_devices_the_body() {
    let (x, mut y): (Vec<_>, _) = ((0..150_u8).map(f32::from).collect(), vec![1.0; 150]);
    saxpy_or_negate(2.0, &x, &mut y);
    assert!(y.iter().zip(&x).all(|(&y, x)| y == sign() * (1.0 + 2.0 * x)));
    saxpy_or_negate(2.0, &[], &mut []);
    assert!(KERNELS.entries().eq(["saxpy", "_Z5plane4LinePdiiPj", "reverse"]));
}

#[test]
fn an_entry_uses_data_that_is_present() {
    let mut y = Resident::new(vec![1.0; 3]).unwrap();
    saxpy_or_negate(2.0, &[1.0, 2.0, 3.0], y.device_mut());
    assert_eq!(y.device()[0] == 1.0, omp::get_num_devices() > 0);
    assert_eq!(y.into_inner().unwrap(), [3.0, 5.0, 7.0].map(|y| sign() * y));
}

#[test]
#[offload]
fn an_entry_follows_the_tasks_on_its_data() {
    let (mut x, mut y) = (vec![0.0; 3], vec![0.0; 3]);
    #[omp(target data map(to: x) map(tofrom: y))]
    #[omp(taskgroup)]
    {
        #[omp(target teams distribute parallel for nowait)]
        for i in 0..3 {
            x[i] = i as f32;
        }
        saxpy_or_negate(2.0, &x, &mut y);
    }
    assert_eq!(y, [0.0, 2.0, 4.0].map(|y| sign() * y));
}

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Line {
    offset: i16,
    slope: f64,
}

#[target(
    map(from: values),
    unsafe(ompx_entry(KERNELS, "_Z5plane4LinePdiiPj"(line, values.as_mut_ptr(), width, values.len() as i32 / width, count))),
    num_teams(2, 3),
    thread_limit(4, 2),
    if(offload)
)]
fn plane(line: Line, values: &mut [f64], width: i32, count: &AtomicU32, offload: bool) {
    for (at, value) in (0..).zip(values) {
        *value = f64::from(line.offset) + line.slope * f64::from(at % width) + f64::from(at / width);
    }
    count.store(u32::from(offload), Ordering::Relaxed);
}

#[test]
fn an_entry_takes_structs_pointers_and_atomics_on_a_grid() {
    for offload in [true, false] {
        let (mut values, count) = ([0.0; 35], AtomicU32::new(0));
        plane(Line { offset: -3, slope: 0.5 }, &mut values, 7, &count, offload);
        assert_eq!(values, std::array::from_fn(|at| -3.0 + 0.5 * (at % 7) as f64 + (at / 7) as f64));
        assert_eq!(count.into_inner(), if offload && is_on_cuda() { 35 } else { offload.into() });
    }
}

#[target(
    map(tofrom: values[first..first + len]),
    unsafe(ompx_entry(KERNELS, reverse(values.as_mut_ptr(), first as u32, len as u32))),
    num_teams(1),
    thread_limit(threads),
    dyn_groupprivate(4 * len)
)]
fn reverse(values: &mut [i32], first: usize, len: usize, threads: i32) {
    assert!(threads > 0);
    values[first..first + len].reverse();
}

#[test]
fn a_section_keeps_its_indices_and_team_memory_passes_48_kibibytes() {
    let mut values: Vec<_> = (0..13_010).collect();
    reverse(&mut values, 5, 13_000, 96);
    assert!(values.into_iter().eq((0..5).chain((5..13_005).rev()).chain(13_005..13_010)));
}

#[target(is_device_ptr(x, y), unsafe(ompx_entry(KERNELS, saxpy(1.0_f32, x, y, len))), num_teams(1), thread_limit(len))]
unsafe fn add_on_device(x: &DeviceBuffer<f32>, y: *mut f32, len: usize) {
    for i in 0..len {
        // SAFETY: the caller gives `len` values.
        unsafe { *y.add(i) = -(*y.add(i) + x[i]) };
    }
}

#[test]
fn device_addresses_go_as_they_are() {
    let [x, mut y] = [[1.0, 2.0], [10.0, 20.0]].map(|values| DeviceBuffer::from_slice(&values).unwrap());
    // SAFETY: it holds two values.
    unsafe { add_on_device(&x, y.as_mut_ptr(), 2) };
    assert_eq!(y.to_vec().unwrap(), [11.0 * sign(), 22.0 * sign()]);
}

#[target(unsafe(ompx_entry(*module, saxpy(a, y, y))), num_teams(1), thread_limit(1))]
fn with_scalar<T: Plain>(module: &PtxModule, a: T, y: &mut [f32]) {}

#[target(unsafe(ompx_entry(KERNELS, saxpy)), num_teams(1), thread_limit(1))]
fn too_few(a: f32, y: &mut [f32]) {}

#[test]
fn what_does_not_fit_the_entry_is_refused() {
    if lacks_cuda() {
        return;
    }
    let mut y = [1.0];
    assert_fails(InvalidArgument, &["has 5 parameters, but is given 3: (a, y, y.len())"], || too_few(1.0, &mut y));
    let words = ["parameter 1 of `saxpy` is a float of 32 bits, but `a` is a float of 64 bits"];
    assert_fails(InvalidArgument, &words, || with_scalar(&KERNELS, 1.0_f64, &mut y));
    assert_fails(InvalidArgument, &["`a` is an integer of 32 bits"], || with_scalar(&KERNELS, 1_u32, &mut y));
    let renamed = ptx().replace("saxpy", "daxpy").into();
    assert_fails(InvalidArgument, &["no entry `saxpy`; it has `daxpy`"], || with_scalar(&renamed, 1.0_f32, &mut y));
    let broken = ptx().replace("ret;", "nonsense;").into();
    assert_fails(Driver, &["cannot compile the module", "nonsense"], || with_scalar(&broken, 1.0_f32, &mut y));
    assert_fails(Limit, &["2000 threads in a team"], || reverse(&mut [1, 2], 0, 2, 2000));
    assert_fails(InvalidArgument, &["`thread_limit` is 0"], || reverse(&mut [1, 2], 0, 2, 0));
    assert_fails(Limit, &["400000 bytes of team memory"], || reverse(&mut vec![0; 100_000], 0, 100_000, 32));
    assert_eq!(y, [1.0]);
    with_scalar(&format!("\u{feff}{}\0", ptx().replace('\n', "\r\n")).into(), 2.0_f32, &mut y);
    assert_eq!(y, [3.0]);
}
