//! What OpenMP says of mappers: look-up, counts, modifiers, updates and the decay table.

use conformance::assert_fails;
use omp::ErrorKind::{Mapping, Panic};
use omp::prelude::*;

use crate::support::*;

#[declare_mapper]
#[declare_mapper(first_two, map(n, d[..2]))]
#[declare_mapper(counted, map(self, d[..n]))]
#[declare_mapper(inward, map(to: n, d))]
#[declare_mapper(length_only, map(n))]
struct Digits {
    n: usize,
    d: Vec<i32>,
}

fn digits() -> Digits {
    Digits { n: 8, d: DIGITS.to_vec() }
}

#[declare_mapper]
struct Pair {
    left: Digits,
    right: Digits,
}

#[test]
#[offload]
fn the_default_mapper_governs_implicit_maps() {
    let mut s = Digits { n: 10, d: vec![1; 10] };
    #[omp(target)]
    {
        let whole = &mut s;
        whole.d[..whole.n].fill(3);
    }
    assert_eq!((s.d.iter().sum::<i32>(), is_present(&s.d[0])), (30, false));
}

#[test]
#[offload]
fn plain_fields_come_back_and_pointers_do_not() {
    let mut s = digits();
    s.d.reserve(100);
    let buffer = (s.d.as_ptr(), s.d.capacity());
    #[omp(target map(s, s.d[0..8]))]
    {
        s.d[1] = 9;
    }
    #[omp(target map(s))]
    {
        s.n = 4;
        s.d[2] = 9;
    }
    assert_eq!((s.n, &s.d[..4], (s.d.as_ptr(), s.d.capacity())), (4, &[0, 9, 9, 3][..], buffer));
    assert!(!is_present(&s) && !is_present(&s.d[0]));
}

#[target]
fn second(s: &Digits) -> (usize, i32) {
    (s.n, s.d[1])
}

#[test]
fn a_struct_finds_its_buffer_however_that_was_mapped() {
    let mut s = digits();
    omp!(target enter data map(to: s.d[0..8]));
    s.d[1] = 9;
    s.n = 3;
    assert_eq!(second(&s), (3, 1));
    omp!(target enter data map(to: s));
    let moved = Box::new(s);
    assert_eq!(second(&moved), (3, 1));
    omp!(target exit data map(release: moved));
    omp!(target exit data map(release: moved.d));
    assert_eq!(second(&moved), (3, 9));
}

#[test]
fn counts_and_modifiers_pass_to_the_buffers() {
    let mut s = digits();
    assert_fails(Mapping, &["`s`", "`present`", &span(&s.d)], || omp!(target enter data map(present, to: s)));
    assert!(!is_present(&s.d[0]));

    omp!(target enter data map(to: s));
    s.d[1] = 9;
    omp!(target enter data map(always, to: s));
    assert_eq!(on_device(&s.d[1]), 9);
    omp!(target exit data map(delete: s));
    assert!(!is_present(&s.d[0]));

    omp!(target enter data map(to: s));
    set_on_device(&s.d[2], 9);
    omp!(target exit data map(from: s));
    assert_eq!((s.d[2], is_present(&s.d[0])), (9, false));
}

#[test]
fn a_named_mapper_replaces_the_default() {
    let mut s = digits();
    omp!(target enter data map(mapper(first_two), to: s));
    assert_eq!((is_present(&s.d[1]), is_present(&s.d[2])), (true, false));
    omp!(target exit data map(mapper(first_two), release: s));

    for n in [3, 5] {
        s.n = n;
        omp!(target enter data map(mapper(counted), to: s));
        assert_eq!((is_present(&s.d[n - 1]), is_present(&s.d[n])), (true, false));
        omp!(target exit data map(mapper(counted), release: s));
    }
    omp!(target enter data map(mapper(default), to: s));
    assert!(is_present(&s.d[7]));
    omp!(target exit data map(release: s));
}

#[test]
fn a_region_sees_only_the_mappers_section() {
    #[target(map(mapper(counted), tofrom: s))]
    fn negate(s: &mut Digits, index: usize) -> usize {
        s.d[index] *= -1;
        s.d.len()
    }

    let mut s = Digits { n: 3, ..digits() };
    assert_eq!(negate(&mut s, 2), 3);
    assert_fails(Panic, &[], || negate(&mut s, 3));
    s.n = 9;
    assert_fails(Mapping, &["`s`", "0..9", "0..8"], || negate(&mut s, 0));
    assert_eq!(s.d, [0, 1, -2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_field_that_the_mapper_omits_holds_its_default() {
    #[target(map(mapper(length_only), tofrom: s))]
    fn lengths(s: &mut Digits) -> (usize, usize) {
        s.n += 1;
        (s.n, s.d.len())
    }

    let mut s = digits();
    assert_eq!(lengths(&mut s), (9, 0));
    assert_eq!((s.n, s.d), (9, DIGITS.to_vec()));
}

#[test]
#[offload]
fn mappers_apply_to_members_and_to_array_elements() {
    let (mut pair, mut e) = (Pair { left: digits(), right: digits() }, [digits(), digits(), digits()]);
    #[omp(target map(pair, e[0..2]))]
    {
        pair.left.d[0] = 10;
        pair.right.d[0] = 11;
        e[0].d[0] = 12;
        e[1].d[0] = 13;
    }
    let all = [&pair.left, &pair.right, &e[0], &e[1], &e[2]];
    assert_eq!(all.map(|s| (s.d[0], is_present(&s.d[0]))), [10, 11, 12, 13, 0].map(|first| (first, false)));

    omp!(target enter data map(mapper(first_two), to: e[1..]));
    assert_eq!([&e[0].d[0], &e[1].d[1], &e[1].d[2], &e[2].d[0]].map(is_present), [false, true, false, true]);
    omp!(target exit data map(mapper(first_two), release: e));
    assert!(!is_present(&e[2].d[0]));
}

#[test]
#[offload]
fn a_nested_struct_stays_between_enter_and_exit() {
    let mut pair = Pair { left: digits(), right: digits() };
    omp!(target enter data map(to: pair));
    #[omp(target)]
    {
        let Pair { left, right } = &mut pair;
        right.d[0] = left.d[7];
    }
    assert_eq!(pair.right.d[0], 0);
    omp!(target exit data map(from: pair));
    assert_eq!((pair.right.d[0], is_present(&pair.left.d[0])), (7, false));
}

#[test]
#[offload]
fn plain_fields_follow_their_own_map_types() {
    #[declare_mapper(map(to: u) map(from: v))]
    struct Triple {
        u: i32,
        v: i32,
        w: i32,
    }

    let mut t = Triple { u: 1, v: 2, w: 3 };
    let seen = #[omp(target map(tofrom: t))]
    {
        let seen = (t.u, t.w);
        (t.u, t.v, t.w) = (9, 9, 9);
        seen
    };
    assert_eq!((seen, t.u, t.v, t.w), ((1, 0), 1, 9, 3));
    omp!(target enter data map(to: t));
    assert!(!is_present(&t.w));
    omp!(target exit data map(release: t));
}

#[test]
#[offload]
fn a_copy_needs_both_the_construct_and_the_mapper() {
    #[declare_mapper(map(alloc: alloc) map(to: to) map(from: from) map(tofrom: both))]
    struct Kinds {
        alloc: Vec<u64>,
        to: Vec<u64>,
        from: Vec<u64>,
        both: Vec<u64>,
    }

    impl Kinds {
        fn all(&self) -> [&u64; 4] {
            [&self.alloc[0], &self.to[0], &self.from[0], &self.both[0]]
        }

        /// Whether the device has each field's value, which it then loses.
        fn came_in(&self, value: u64) -> [bool; 4] {
            let came = self.all().map(|field| on_device(field) == value);
            self.all().into_iter().for_each(|field| set_on_device(field, 0));
            came
        }

        fn came_back(&self) -> [bool; 4] {
            assert_eq!(self.all().map(is_present), [false; 4]);
            self.all().map(|&field| field == 0)
        }
    }

    // Fresh device memory may hold anything, so each round has a value that no earlier one had.
    let kinds = |value| Kinds { alloc: vec![value], to: vec![value], from: vec![value], both: vec![value] };
    let (none, inward, outward) = ([false; 4], [false, true, false, true], [false, false, true, true]);
    let [mut a, mut b, mut c, mut d, mut e] = [0, 1, 2, 3, 4].map(|round| kinds(0xdeca_7000 + round));
    #[omp(target data map(alloc: a) map(to: b) map(from: c) map(tofrom: d))]
    {
        assert_eq!([a.came_in(0xdeca_7000), b.came_in(0xdeca_7001)], [none, inward]);
        assert_eq!([c.came_in(0xdeca_7002), d.came_in(0xdeca_7003)], [none, inward]);
    }
    assert_eq!([&a, &b, &c, &d].map(Kinds::came_back), [none, none, outward, outward]);

    omp!(target enter data map(to: a, b, e));
    assert_eq!(e.came_in(0xdeca_7004), inward);
    _ = (a.came_in(0), b.came_in(0));
    omp!(target exit data map(release: a) map(delete: b) map(from: e));
    assert_eq!([&mut a, &mut b, &mut e].map(|kinds| kinds.came_back()), [none, none, outward]);
}

#[test]
fn an_update_and_an_exit_move_what_the_mapper_lets_through() {
    let mut s = digits();
    omp!(target enter data map(to: s));
    s.d[0] = 10;
    omp!(target update to(s));
    set_on_device(&s.d[1], 11);
    omp!(target update from(s));
    assert_eq!(s.d[..3], [10, 11, 2]);

    s.d[0] = 20;
    omp!(target update to(mapper(inward): s));
    set_on_device(&s.d[1], 21);
    omp!(target update from(mapper(inward): s));
    assert_eq!((on_device(&s.d[0]), s.d[1]), (20, 11));
    omp!(target exit data map(mapper(inward), from: s));
    assert_eq!((s.d[1], is_present(&s.d[0])), (11, false));
}

#[declare_mapper(map(step))]
struct Counter {
    step: u8,
    total: std::sync::atomic::AtomicU8,
}

#[test]
#[offload]
fn the_host_has_no_copy_of_a_field_that_is_left_out() {
    let counter = Counter { step: 3, total: 0.into() };
    let add = |counter: &Counter| counter.total.fetch_add(counter.step, std::sync::atomic::Ordering::Relaxed);
    let borrowed = &counter;
    #[omp(target if(false))]
    {
        add(&counter);
        add(borrowed);
    }
    assert_eq!(counter.total.into_inner(), 6);
}
