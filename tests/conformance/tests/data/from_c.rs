//! The data clauses as C programs write them.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

struct Table {
    rows: Vec<Row>,
}

struct Row {
    _host_only: std::rc::Rc<()>,
    values: Vec<i32>,
}

#[test]
#[offload]
fn a_section_may_lie_in_an_element() {
    let row = |value| Row { _host_only: std::rc::Rc::default(), values: vec![value; 4] };
    let (mut m, mut table, r, n) = ([[1; 4]; 3], Table { rows: vec![row(2), row(3)] }, 1, 3);
    #[omp(target data map(to: table.rows[r].values[..]))]
    {
        #[omp(target teams distribute parallel for map(m[r][0..n]) depend(out: m[r][0]))]
        for j in 0..n {
            m[r][j] += table.rows[r].values[j];
            table.rows[r].values[j] = 9;
        }
        omp!(target update from(table.rows[r].values[..n]));
    }
    omp!(target enter data map(iterator(i = 0..2), to: m[i][..]));
    omp!(target exit data map(iterator(i = 0..2), from: m[i]) depend(iterator(i = 0..3; 2), in: m[i]));
    assert_eq!((m, &table.rows[1].values[..]), ([[1; 4], [4, 4, 4, 1], [1; 4]], &[9, 9, 9, 3][..]));
}

/// # Safety
///
/// Both have `n` elements.
#[offload]
unsafe fn axpy(y: *mut f64, x: *const f64, n: usize) {
    // SAFETY: the caller's promise; each iteration has its own element.
    unsafe {
        #[omp(target data map(tofrom: y[0..n]))]
        #[omp(target teams distribute parallel for map(to: x[1..n]) nowait)]
        for i in 1..n {
            *y.add(i) += 2.0 * *x.add(i);
        }
    }
}

#[test]
#[offload]
fn a_raw_pointer_leads_to_the_devices_copy() {
    let (mut y, x) = ([1.0; 3], [1.0, 2.0, 3.0]);
    // SAFETY: both have three elements.
    unsafe { axpy(y.as_mut_ptr(), x.as_ptr(), 3) };
    let mut buffer = DeviceBuffer::from_slice(&[0]).unwrap();
    let (on_device, unmapped) = (buffer.as_mut_ptr(), x.as_ptr());
    // SAFETY: it has one element.
    #[omp(target is_device_ptr(on_device))]
    unsafe {
        *on_device = 7;
    }
    assert_eq!((y, buffer.to_vec().unwrap()), ([1.0, 5.0, 7.0], vec![7]));
    if omp::get_num_devices() > 0 {
        assert_fails(ErrorKind::Mapping, &["`unmapped`", "nothing that is mapped"], || {
            #[omp(target)]
            assert!(!unmapped.is_null());
        });
    }
}

#[test]
#[offload]
fn device_addresses_of_sections_and_numbers() {
    let (mut x, mut number, v) = ([1; 8], 5, vec![3; 4]);
    #[omp(target data map(x[0..4], number) use_device_addr(x[0..4], number))]
    #[omp(target has_device_addr(x[0..4], number) firstprivate(v) map(to: v[..]))]
    {
        number += v[0];
        x[3] = number;
    }
    assert_eq!((x[3], number), (8, 8));
}

#[test]
#[offload]
fn a_scalar_without_a_clause_is_the_regions_own() {
    let (mut scratch, mut y, mut address) = (1, [0; 2], 1);
    #[omp(target map(address) uses_allocators(omp_default_mem_alloc))]
    {
        #[omp(allocate allocator(omp_default_mem_alloc) align(256))]
        let aligned = [0_u8; 3];
        address = aligned.as_ptr().addr();
        scratch += 10;
        y[1] = scratch;
    }
    #[omp(allocate align(4096))]
    let on_host = [0_u8; 3];
    assert_eq!((scratch, y, address % 256, on_host.as_ptr().addr() % 4096), (1, [0, 11], 0, 0));
}

#[declare_target(local)]
static CALLS: AtomicU32 = AtomicU32::new(5);

#[test]
fn each_device_counts_in_its_own_local_static() {
    #[target]
    fn count() -> u32 {
        CALLS.fetch_add(1, Relaxed)
    }
    let on_host = if omp::get_num_devices() > 0 { 5 } else { 7 };
    assert_eq!([count(), count(), CALLS.load(Relaxed)], [5, 6, on_host]);
}
