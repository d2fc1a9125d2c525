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

#[test]
#[offload]
fn a_section_may_spell_out_whole_rows() {
    let (mut m, n) = ([[[0; 2]; 3]; 4], 3);
    #[omp(target map(from: m[1..3][0..n][0..2]))]
    for i in 1..3 {
        m[i] = [[i; 2]; 3];
    }
    assert_eq!(m.map(|plane| plane[2][1]), [0, 1, 2, 0]);
    assert_fails(ErrorKind::Mapping, &["`m[0..4][0..n - 1]`", "0..2 is not all of 0..3", "contiguous"], || {
        omp!(target enter data map(to: m[0..4][0..n - 1]));
    });
}

#[test]
#[offload]
fn a_section_that_is_all_may_be_used_whole() {
    let mut x = vec![1; 4];
    let mut double = |n: usize| {
        #[omp(target map(x[0..n]))]
        x.iter_mut().for_each(|value| *value *= 2);
    };
    double(4);
    assert_fails(ErrorKind::Mapping, &["0..3 is not all of 0..4", "uses the variable whole"], || double(3));
    assert_eq!(x, [2; 4]);
}

#[test]
#[offload]
fn statements_and_loops_of_one_region_share_a_section() {
    let (mut x, y, mut sum, mut step) = (vec![1; 8], vec![2; 8], 0, 0);
    omp!(target enter data map(to: y[2..6]));
    #[omp(target map(x[2..6], sum))]
    {
        step = 10;
        x[2] = 5;
        #[omp(parallel for)]
        for i in 3..6 {
            x[i] += step * y[i];
        }
        sum = x[2] + x[5];
    }
    omp!(target exit data map(release: y[2..6]));
    assert_eq!((x, sum, step), (vec![1, 1, 5, 21, 21, 21, 1, 1], 26, 0));
}

#[test]
#[offload]
fn rows_of_one_array_by_any_index() {
    let (mut m, r) = (vec![[1; 2]; 3], 2);
    #[omp(target map(to: m[0][0..2]) map(from: m[r][0..2]))]
    for j in 0..2 {
        m[r][j] = m[0][j] + j;
    }
    let mut bump = |mut row: usize, by: usize| {
        #[omp(target map(m[row][0..2]) firstprivate(row))]
        {
            row += by;
            m[row][0] += 10;
        }
    };
    bump(1, 0);
    assert_fails(ErrorKind::Panic, &["row 2 is outside the mapped section"], || bump(1, 1));
    assert_eq!(m, [[1, 1], [11, 1], [1, 2]]);
}

#[test]
#[offload]
fn copies_of_a_struct_and_a_counter_stay_in_the_region() {
    let (mut pair, mut i, mut y) = ((1, 2), 0, [0; 2]);
    #[omp(target defaultmap(firstprivate: aggregate) map(y))]
    while i < 2 {
        pair.0 += 1;
        y[i] = pair.0;
        i += 1;
    }
    assert_eq!((pair, i, y), ((1, 2), 0, [2, 3]));
}

#[test]
#[offload]
fn a_region_sees_the_address_of_a_mapped_number() {
    let number = 7;
    #[omp(target data map(to: number))]
    {
        let address = #[omp(target map(to: number))]
        {
            (&raw const number).addr()
        };
        assert_eq!(address, omp::get_mapped_ptr(&raw const number, omp::get_default_device()).unwrap().addr());
    }
}

#[test]
#[offload]
fn threads_share_raw_pointers_at_every_level() {
    let (mut values, device) = ([0; 8], omp::get_default_device());
    let p = values.as_mut_ptr();
    // SAFETY: each iteration has its own element, and the allocation is used only while it lives.
    unsafe {
        let spare: *mut i32 = omp::target_alloc(1, device).unwrap();
        #[omp(parallel for)]
        for i in 0..8 {
            *p.add(i) = 1;
        }
        #[omp(target map(p[0..8]))]
        {
            *spare = 10;
            #[omp(teams distribute)]
            for r in 0..2 {
                let row = p.add(4 * r);
                #[omp(parallel for)]
                for j in 0..4 {
                    *row.add(j) += *spare;
                }
            }
        }
        omp::target_free(spare, device).unwrap();
    }
    assert_eq!(values, [11; 8]);
}

#[test]
#[offload]
fn a_mapper_may_require_presence() {
    #[declare_mapper(map(present, to: values))]
    struct Loaded {
        values: Vec<u32>,
    }
    #[target]
    fn first(loaded: &Loaded) -> u32 {
        loaded.values[0]
    }
    let loaded = &Loaded { values: vec![7] };
    assert_eq!(omp::catch(|| first(loaded)).is_err(), omp::get_num_devices() > 0);
    #[omp(target data map(to: (*loaded).values))]
    assert_eq!(first(loaded), 7);
}

#[test]
#[offload]
#[allow(unused_assignments)]
fn a_scalar_that_each_iteration_sets_first_is_each_threads_own() {
    let (mut halves, mut sum, mut y, mut z) = (5.5_f32, -1, [0.0; 70], [0; 9]);
    #[omp(target teams distribute parallel for)]
    for i in 0..70 {
        halves = 0.0;
        for _ in 0..i {
            halves += 0.5;
        }
        y[i] = halves;
    }
    #[omp(target teams distribute)]
    for i in 0..9 {
        sum = 100;
        #[omp(parallel for reduction(+: sum))]
        for j in 0..=i {
            sum += j as i32;
        }
        z[i] = sum;
    }
    assert_eq!((halves, y), (5.5, std::array::from_fn(|i| i as f32 / 2.0)));
    assert_eq!((sum, z), (-1, [100, 101, 103, 106, 110, 115, 121, 128, 136]));
}

#[test]
#[offload]
fn integers_reduce_as_truths() {
    let (x, mut all, mut any, mut none) = ([2_i8, 4, -1, 8], 7_i8, 0_u32, 1);
    #[omp(target teams distribute parallel for reduction(&&: all, none) reduction(||: any))]
    for i in 0..4 {
        all = i8::from(all != 0 && x[i] != 0);
        any |= x[i] as u32 & 6;
        none &= i32::from(x[i] > 0);
    }
    assert_eq!((all, any, none), (1, 1, 0));
}
