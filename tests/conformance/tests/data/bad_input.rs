//! A directive that breaks the rules fails, says why, and changes neither the table nor the host.

use std::sync::atomic::AtomicBool;

use conformance::library::increment;
use conformance::{assert_fails, in_own_process};
use omp::ErrorKind::Mapping;
use omp::prelude::*;

use crate::support::*;

#[test]
#[offload]
fn a_section_out_of_range() {
    let (x, mut a, end, step) = (1, DIGITS, 9, 0);
    let words = ["`a[2..end]`", "2..9", "0..8", "bad_input.rs"];
    assert_fails(Mapping, &words, || omp!(target enter data map(to: x, a[2..end])));
    assert_fails(Mapping, &words, || omp!(target update from(a[2..end])));
    assert_fails(Mapping, &words, || omp!(target enter data map(to: a[2..end]) if(false)));
    assert_fails(Mapping, &words, || {
        #[omp(target map(tofrom: a[2..end]))]
        {
            a[2] = 9;
        }
    });
    assert_fails(Mapping, &["9..3"], || omp!(target enter data map(to: a[end..3])));
    assert_fails(Mapping, &["step of 0"], || omp!(target update to(a[..; step])));
    assert_fails(Mapping, &["0..8"], || omp!(target update to(a[..=usize::MAX])));
    assert_eq!((a, is_present(&x), is_present(&a[2])), (DIGITS, false, false));
}

#[test]
#[offload]
fn a_section_that_overlaps_or_extends_a_mapping() {
    let (mut x, y, mut a) = (1, 2, DIGITS);
    omp!(target enter data map(to: x, a[2..4]));
    set_on_device(&x, 9);
    let [mapped, overlapping, whole] = [&a[2..4], &a[3..6], &a].map(span);
    let words = ["`a[3..6]`", &overlapping, "`a[2..4]`", &mapped];
    assert_fails(Mapping, &words, || omp!(target enter data map(always, to: x, y, a[3..6])));
    assert_fails(Mapping, &words, || omp!(target exit data map(from: x, a[3..6])));
    assert_fails(Mapping, &["`a`", &whole, &mapped], || {
        #[omp(target map(tofrom: a))]
        {
            a[2] = 9;
        }
    });
    assert_eq!((x, on_device(&x), a), (1, 9, DIGITS));
    assert!(!is_present(&y) && !is_present(&a[4]));
    omp!(target exit data map(release: x, a[2..4]));
    assert!(!is_present(&x) && !is_present(&a[2]));
}

#[test]
#[offload]
fn adjacent_mappings_used_as_one() {
    let mut m = [[0; 4]; 2];
    omp!(target enter data map(to: m[0]));
    omp!(target enter data map(to: m[1]));
    let words = ["`m`", "`m[0]`", &span(&m[0]), "`m[1]`", &span(&m[1])];
    assert_fails(Mapping, &words, || omp!(target enter data map(to: m)));
    assert_fails(Mapping, &words, || {
        #[omp(target)]
        {
            m[1][0] = m[0][0] + 1;
        }
    });
    omp!(target exit data map(release: m[0]));
    omp!(target exit data map(release: m[1]));
    assert_eq!((m, is_present(&m[0]), is_present(&m[1])), ([[0; 4]; 2], false, false));
}

#[test]
fn a_struct_whose_members_were_mapped_apart() {
    #[target]
    fn sum(t: &(i32, i32, i32)) -> i32 {
        let (u, v, w) = *t;
        u + v + w
    }

    let t = (1, 2, 3);
    omp!(target enter data map(to: t.0));
    omp!(target enter data map(to: t.2));
    assert_fails(Mapping, &["`t`", "`t.0`", "`t.2`"], || sum(&t));
    omp!(target exit data map(release: t.0, t.2));
    assert_eq!(sum(&t), 6);
}

#[test]
fn present_on_one_absent_item_among_others() {
    let (mut x, y) = (1, 2);
    omp!(target enter data map(to: x));
    set_on_device(&x, 9);
    let words = ["`y`", &span(std::slice::from_ref(&y))];
    assert_fails(Mapping, &words, || omp!(target exit data map(from: x) map(present, release: y)));
    assert_fails(Mapping, &words, || omp!(target update from(x) to(present: y)));
    assert_fails(Mapping, &words, || omp!(target enter data map(to: x) map(present, to: y)));
    assert_eq!(x, 1);
    omp!(target exit data map(from: x));
    assert_eq!((x, is_present(&x)), (9, false));
}

#[test]
#[offload]
fn a_buffer_replaced_inside_a_data_region() {
    let (mut v, mut old, new) = (vec![1, 2], Vec::new(), vec![3, 4, 5]);
    let (before, after) = (span(&v), span(&new));
    assert_fails(Mapping, &["`v`", "regrown or replaced", &before, &after], || {
        #[omp(target data map(tofrom: v))]
        {
            increment(&mut v[0]);
            old = std::mem::replace(&mut v, new);
        }
    });
    assert_eq!((is_present(&old[0]), old, v), (false, vec![1, 2], vec![3, 4, 5]));
}

#[test]
#[offload]
fn a_buffer_regrown_in_place_inside_a_data_region() {
    let mut v = Vec::with_capacity(3);
    v.extend([1, 2]);
    let before = span(&v);
    assert_fails(Mapping, &["`v`", &before, "12 bytes"], || {
        #[omp(target data map(tofrom: v))]
        {
            increment(&mut v[0]);
            v.push(3);
        }
    });
    assert_eq!((is_present(&v[0]), v), (false, vec![1, 2, 3]));
}

#[test]
#[offload]
fn a_buffer_reallocated_inside_a_data_region() {
    in_own_process(&[], || {
        let mut rows = vec![vec![1], vec![2]];
        let (first, before) = (rows[0].as_ptr(), span(&rows[1]));
        assert_fails(Mapping, &["`rows`", &before, "400000 bytes"], || {
            #[omp(target data map(tofrom: rows))]
            {
                increment(&mut rows[0][0]);
                rows[1].resize(100_000, 7);
            }
        });
        assert_eq!((rows[0][0], rows[1][0], omp::target_is_present(first, 0).unwrap()), (1, 2, false));
    });
}

#[test]
fn memory_that_is_mapped_as_another_type() {
    #[target]
    fn first(flags: &[bool]) -> bool {
        flags[0]
    }

    let mut bytes = vec![7_u8; 4];
    omp!(target enter data map(to: bytes));
    bytes.fill(1);
    // SAFETY: each byte is 1. It stands for a `collect` that has reused the buffer.
    let flags = unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast::<bool>(), 4) };
    assert_fails(Mapping, &["`flags`", "mapped as `u8`, not `bool`"], || first(flags));
    omp!(target exit data map(delete: bytes));
}

#[test]
fn stale_numbers_do_not_become_atomic_flags() {
    let mut bytes = vec![7_u8; 4];
    omp!(target enter data map(to: bytes));
    bytes.fill(1);
    // SAFETY: as above.
    let mut flags = unsafe { std::slice::from_raw_parts(bytes.as_mut_ptr().cast::<AtomicBool>(), 4) };
    assert_fails(Mapping, &["`flags`", "mapped as `u8`"], || omp!(target update from(flags)));
    omp!(target exit data map(delete: bytes));
}
