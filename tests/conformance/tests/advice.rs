//! The ways out that errors advise. Each test quotes its advice, and follows it.

// What compiles is the same with and without `cargo omp`.
#![cfg(not(omp_cuda))]
// The tests index as OpenMP programs do.
#![allow(clippy::needless_range_loop)]

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, LazyLock, Mutex};

use omp::prelude::*;

/// Asserts that an error of the compile-fail tests has these words.
#[track_caller]
fn advised(words: &str) {
    static ERRORS: LazyLock<String> = LazyLock::new(|| {
        let entries = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let files = entries(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/refused").into()).flat_map(entries);
        let recorded = files.filter(|path: &std::path::PathBuf| path.extension().is_some_and(|it| it == "stderr"));
        recorded.map(|path| fs::read_to_string(path).unwrap()).collect()
    });
    assert!(ERRORS.contains(words), "no error says this any more");
}

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
struct Counter(u64);

impl Counter {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

#[test]
fn types_that_cross() {
    advised("derive `omp::Plain` for a `Copy` type without pointers, or put `#[declare_mapper]` on one that owns");
    advised("derive `omp::Plain` for the field's type too");
    advised("leave the field on the host by naming the others");
    advised("give the inner type a mapper of its own");
    advised("bound a type parameter by `omp::Plain`, and use one in the place of a `dyn` type");
    advised("or `omp::Bitwise`");
    #[derive(Clone, Copy, Plain)]
    struct Pair(Counter, Counter);
    #[declare_mapper]
    struct Row(Vec<Pair>);
    #[declare_mapper(map(row))]
    struct Named {
        _name: String,
        row: Row,
    }
    #[target]
    fn sum<T: Plain + Into<u64>>(named: &Named, more: T, foreign: omp::Bitwise<u64>) -> u64 {
        named.row.0[0].0.0 + named.row.0[0].1.0 + more.into() + *foreign
    }
    let named = Named { _name: "run".to_owned(), row: Row(vec![Pair(Counter(1), Counter(2))]) };
    assert_eq!(sum(&named, 4_u8, omp::Bitwise::new(8)), 15);
}

#[test]
#[offload]
fn a_mapper_with_a_name() {
    advised("declare it on the struct, as in `#[declare_mapper(name: map(..))]`");
    advised("a mapper that has a name applies only where a clause says `mapper(name)`");
    #[declare_mapper(first: map(values[..1]))]
    struct Row {
        values: Vec<u32>,
    }
    let row = Row { values: vec![7, 8] };
    let first = #[omp(target map(mapper(first), to: row))]
    {
        row.values[0]
    };
    assert_eq!(first, 7);
}

#[test]
#[offload]
fn strings_counted_pointers_tables_and_files() {
    advised("test it before the region and use the `bool`, or pass `text.as_bytes()`");
    advised("borrow what it holds before the region, as in `let x: &");
    advised("collect its entries in a sorted `Vec`, and look them up with `binary_search`");
    advised("fill a slice in the region and write that afterwards");
    let (text, x, table) = ("up".to_owned(), Arc::new(vec![10, 20]), HashMap::from([(1, 200), (0, 100)]));
    let (is_up, bytes) = (text == "up", text.as_bytes());
    let x: &Vec<usize> = &x;
    let mut table: Vec<(usize, usize)> = table.into_iter().collect();
    table.sort_unstable();
    let mut lines = [0; 2];
    #[omp(target teams distribute parallel for)]
    for i in 0..2 {
        let found = table[table.binary_search_by_key(&i, |entry| entry.0).unwrap()].1;
        lines[i] = usize::from(is_up && bytes[i] == b'u') + x[i] + found;
    }
    assert_eq!(lines, [111, 220]);
}

#[test]
#[offload]
fn a_variable_that_all_threads_change() {
    advised("itself, and change it under `reduction`, `atomic` or `critical`");
    advised("list it in a `reduction`, or write it under `atomic` or `critical`");
    advised("for a scratch value, declare it inside the loop");
    advised("make one inside the loop, keep one for each iteration in a slice, or make the call under `critical`");
    advised("use `critical` for the rest");
    advised("use `critical` for more");
    advised("write `atomic write`");
    advised("write `map(tofrom: ..)` or `reduction(..)` to keep the result, or `firstprivate(..)` for a scratch copy");
    let (mut sum, mut count, mut wide, mut flag, mut scratch) = (0, 0, 0_u128, 0, 0);
    let (mut shared, mut own) = (Counter(0), [Counter(0); 4]);
    #[omp(target teams distribute parallel for reduction(+: sum) map(tofrom: count, wide, flag) firstprivate(scratch))]
    for i in 0..4 {
        let mut inside = Counter(i as u64);
        scratch = inside.next();
        sum += scratch + own[i].next();
        #[omp(atomic)]
        count += 1;
        #[omp(atomic write)]
        flag = 1;
        #[omp(critical)]
        {
            wide += u128::from(shared.next());
        }
    }
    assert_eq!((sum, count, flag, wide, shared, own), (14, 4, 1, 10, Counter(4), [Counter(1); 4]));
}

#[test]
#[offload]
fn writes_that_are_apart() {
    advised("write at an index that differs for each iteration (`y[i]`, `u[i * n + j]`, `y[places[i]]`)");
    advised("loop over `iter_mut` or `chunks_mut`");
    advised("loop over indices, or leave out `collapse`");
    advised("if that is meant, add `ompx_checked(y)` to the directive");
    advised("promise that no two iterations meet with `unsafe(ompx_disjoint(");
    advised("read one array and write another, or part the two with a second loop");
    advised("bind the part that it needs with `let` first");
    let (places, mut y, mut z) = ([3, 0, 1, 2], [0; 4], [0; 4]);
    #[omp(target teams distribute parallel for ompx_checked(y) unsafe(ompx_disjoint(z)))]
    for i in 0..4 {
        y[places[i]] = i;
        z[places[i]] = 10;
    }
    macro_rules! double {
        (of $value:ident) => {
            *$value *= 2
        };
    }
    #[omp(target teams distribute parallel for)]
    for i in 1..4 {
        z[i] += y[i - 1];
        let own = &mut z[i];
        double!(of own);
    }
    #[omp(target teams distribute parallel for)]
    for pair in z.chunks_mut(2) {
        for _ in 0..3 {
            pair.swap(0, 1);
        }
    }
    assert_eq!((y, z), ([1, 2, 3, 0], [22, 10, 26, 24]));
}

#[test]
#[offload]
fn fields_and_grids() {
    advised("borrow that field with `let` before the parallel loop, and index the borrow");
    advised("implement `omp::Strided` for a type of your own, or name the field that holds its elements");
    advised("name the fields that are read, or copy them to variables first");
    advised("which threads write; copy it to a variable first");
    #[declare_mapper]
    struct Grid {
        width: usize,
        values: Vec<usize>,
    }
    impl omp::Strided<2> for Grid {
        type Element = usize;

        fn lend(&mut self) -> (&mut [usize], [usize; 2], [usize; 2]) {
            (&mut self.values, [2, self.width], [self.width, 1])
        }
    }
    let mut grids = [0, 1, 2].map(|_| Grid { width: 2, values: vec![0; 4] });
    let [strided, named, _] = &mut grids;
    let width = named.width;
    #[omp(target teams distribute parallel for)]
    for i in 0..2 {
        strided[(i, 1)] = 1;
        named.values[i * width] = named.width;
    }
    let values = &mut grids[2].values;
    #[omp(target teams distribute parallel for)]
    for i in 0..4 {
        values[i] = i;
    }
    assert_eq!(grids.map(|grid| grid.values), [[0, 1, 0, 1], [2, 0, 2, 0], [0, 1, 2, 3]]);
}

#[test]
fn results_and_reductions_over_rows() {
    advised("write to a `&mut` argument, or make the value in an `#[offload]` function and fill it in a region");
    advised("use an array, or make the loop a `target teams distribute parallel for` of its own");
    advised("give it a `[..]` for each dimension, to reduce each element");
    advised("take it as `&mut`, or declare its owner `mut`");
    #[offload]
    fn in_its_own_region(keys: &[usize]) -> Vec<u32> {
        let (len, mut counts) = (keys.iter().take_while(|&&key| key < 2).count(), vec![0; 3]);
        #[omp(target teams distribute parallel for reduction(+: counts[..2]))]
        for i in 0..len {
            counts[keys[i]] += 1;
        }
        counts
    }
    #[target]
    fn in_an_array(keys: &[usize], last: &mut [usize; 2]) {
        let len = keys.iter().take_while(|&&key| key < 2).count();
        #[omp(teams distribute parallel for reduction(max: last[..]))]
        for i in 0..len {
            last[keys[i]] = last[keys[i]].max(i);
        }
    }
    let (keys, mut last) = ([1, 0, 1, 2, 1], [0; 2]);
    in_an_array(&keys, &mut last);
    assert_eq!((in_its_own_region(&keys), last), (vec![1, 2, 0], [1, 2]));
}

#[test]
#[offload]
fn private_rows() {
    advised("make it an array, or take it off the clause and start the body with `let mut x = x.clone();`");
    let (mut array, vector, mut y) = ([0, 10], vec![0, 100], [0; 2]);
    #[omp(target teams distribute parallel for firstprivate(array))]
    for i in 0..2 {
        let mut vector = vector.clone();
        (array[0], vector[0]) = (i, i);
        y[i] = array.iter().chain(&vector).sum::<usize>();
    }
    assert_eq!(y, [110, 112]);
}

#[test]
#[offload]
fn leaving_early() {
    advised("this parallel loop cannot be left early; `continue`, or reduce over a flag");
    advised("set a mapped flag instead");
    let (x, mut any, mut is_done) = ([1, 0, 2], false, false);
    #[omp(target teams distribute parallel for reduction(||: any))]
    for i in 0..3 {
        if x[i] != 0 {
            continue;
        }
        any = true;
    }
    #[omp(target map(tofrom: is_done))]
    {
        is_done = x[1] == 0;
    }
    assert!(any && is_done);
}

#[test]
#[offload]
fn sections() {
    advised("sections are Rust ranges: write `x[first..first + n]`");
    advised("sections are Rust ranges: write `x[1..1 + n * 2; 2]`");
    advised("cannot be used whole; index it, or reslice it as `x[2..6]`");
    let (x, first, n) = (vec![1, 2, 3, 4, 5, 6, 7, 8, 9], 2, 4);
    omp!(target update to(x[1..1 + n * 2; 2]));
    let sum = #[omp(target map(to: x[first..first + n]))]
    {
        x[2] + x[2..6].iter().sum::<u32>()
    };
    assert_eq!(sum, 21);
}

#[test]
#[offload]
fn scans() {
    advised("compute it again there, under another name");
    advised("use `inclusive`");
    let (mut x, mut sum) = ([1, 2, 3], 0);
    #[omp(target teams distribute parallel for reduction(inscan, +: sum))]
    for place in x.iter_mut() {
        let value = *place;
        sum += value;
        omp!(scan inclusive(sum));
        let again = *place;
        *place = sum - again;
    }
    assert_eq!((x, sum), ([0, 1, 3], 6));
}

#[test]
fn team_level_code() {
    advised("use `let mut` and assign");
    advised("list it in a `reduction` on the `parallel` construct too");
    advised("put it in a `parallel` block");
    #[target]
    fn sums(y: &mut [usize]) -> usize {
        let mut sum = 0;
        #[omp(teams distribute reduction(+: sum))]
        for team in 0..2 {
            let mut total = 0;
            #[omp(parallel for reduction(+: sum))]
            for i in 0..4 {
                sum += i;
            }
            #[omp(parallel num_threads(2))]
            {
                omp!(barrier);
                #[omp(for reduction(+: total))]
                for i in 0..4 {
                    total += (team + 1) * i;
                }
            }
            y[team] = total;
        }
        sum
    }
    let mut y = [0; 2];
    assert_eq!((sums(&mut y), y), (12, [6, 12]));
}

#[test]
#[offload]
fn a_sum_in_a_bare_region() {
    advised("an `ompx_bare` region has no reductions; use shuffles and `atomic`");
    let mut sum = 0;
    #[omp(target teams ompx_bare num_teams(2) thread_limit(2) map(tofrom: sum))]
    {
        let own = omp::ext::thread_id_x() + 1;
        let both = own + omp::ext::shuffle_xor(0b11, own, 1);
        if own == 1 {
            #[omp(atomic)]
            sum += both;
        }
    }
    assert_eq!(sum, 6);
}

#[test]
#[offload]
fn what_atomic_cannot_reach() {
    advised("use `critical` here, or keep the numbers in an array");
    advised("cannot use the captured value; write `x = f(x)`");
    let (mut vectors, mut arrays, mut power, mut seen) = ([nalgebra::Vector2::new(0, 0)], [[0; 2]], 1, 0);
    #[omp(target teams distribute parallel for map(tofrom: power) reduction(+: seen))]
    for _ in 0..3 {
        #[omp(critical)]
        {
            vectors[0].x += 1;
        }
        #[omp(atomic)]
        {
            arrays[0][1] += 1;
        }
        let old;
        #[omp(atomic capture)]
        {
            old = power;
            power = i32::pow(power, 2) + 1;
        }
        seen += old;
    }
    assert_eq!((vectors[0].x, arrays[0][1], power, seen), (3, 3, 26, 1 + 2 + 5));
}

#[test]
fn types_that_host_threads_share() {
    advised("bound a type parameter by `Send + Sync`; use an `Arc` for an `Rc`, and an atomic or a `Mutex` for a cell");
    #[offload]
    fn fill<T: Copy + Send + Sync>(y: &mut [T], x: Arc<T>, count: &Mutex<usize>) {
        #[omp(parallel for)]
        for i in 0..y.len() {
            y[i] = *x;
            *count.lock().unwrap() += 1;
        }
    }
    let (mut y, count) = ([0; 2], Mutex::new(0));
    fill(&mut y, Arc::new(7), &count);
    assert_eq!((y, count.into_inner().unwrap()), ([7; 2], 2));
}

#[test]
#[offload]
fn a_device_address() {
    advised("pass a slice; a pointer to device memory goes in `is_device_ptr`");
    let mut x = vec![0];
    let pointer = x.as_mut_ptr();
    #[omp(target data map(tofrom: x) use_device_ptr(pointer))]
    #[omp(target is_device_ptr(pointer))]
    {
        // SAFETY: the device's copy has this element, and nothing else uses it.
        unsafe { *pointer = 9 };
    }
    assert_eq!(x, [9]);
}

#[test]
#[offload]
fn allocators() {
    advised("name one and list it on the `target` construct");
    advised("all of a team's threads use its variables; use `pteam` or `default`");
    advised("a thread's variables live in its own memory; use `thread`, or declare this one at team level");
    let mut y = [0; 2];
    #[omp(target teams num_teams(1) uses_allocators(pteam, thread))]
    {
        #[omp(allocate allocator(pteam))]
        let of_the_team = 10;
        #[omp(parallel for)]
        for i in 0..2 {
            #[omp(allocate allocator(thread))]
            let own = i;
            y[i] = of_the_team + own;
        }
    }
    assert_eq!(y, [10, 11]);
}

#[test]
#[offload]
fn what_a_task_changes() {
    advised("keep it with `shared(sum)` or a reduction, or say `firstprivate(sum)`");
    advised("no `taskgroup` around this names it in `task_reduction`");
    advised("name the rows that hold these elements");
    advised("as in `depobj(object) depend(inout: x)`");
    advised("among threads, put it in `single`, `masked` or a `taskgroup`");
    let (mut sum, mut copy, x, mut object, mut event) = (0, 0, [1; 4], omp::Depend::default(), omp::Event::default());
    omp!(depobj(object) depend(inout: x[0..3]));
    #[omp(task shared(sum) firstprivate(copy) depend(depobj: object))]
    {
        copy += 1;
        sum += copy;
    }
    #[omp(taskgroup task_reduction(+: sum))]
    #[omp(task in_reduction(+: sum))]
    {
        sum += 10;
    }
    #[omp(parallel single)]
    {
        #[omp(task detach(event))]
        omp::fulfill_event(event);
    }
    assert_eq!((sum, copy), (11, 0));
}

#[test]
#[offload]
fn transformed_and_collapsed_loops() {
    advised("write `unroll partial`");
    advised("`tile` stands below the loop's other directives");
    advised("assign it to another variable in the body, and list that");
    advised("collapse fewer loops");
    let (mut y, mut last, mut count) = ([0; 4], 0, 0);
    #[omp(parallel for)]
    #[omp(unroll partial(2))]
    for i in 0..4 {
        y[i] = i;
    }
    #[omp(parallel for lastprivate(last))]
    #[omp(tile sizes(2))]
    for i in 0..4 {
        last = i;
    }
    #[omp(parallel for collapse(1) linear(count))]
    for i in 0..4 {
        for _ in 0..i {
            y[i] += count;
        }
    }
    assert_eq!((y, last), ([0, 2, 6, 12], 3));
}

#[test]
#[offload]
fn variants_and_errors() {
    advised("in a region, call the variant by its name");
    advised("or select it with a `metadirective`");
    advised("write `omp!(error ..);`");
    fn variant() -> u32 {
        2
    }
    let mut sum = 0;
    #[omp(target simd reduction(+: sum))]
    for _ in 0..4 {
        #[omp(metadirective when(construct = {simd}: nothing) otherwise(critical))]
        {
            sum += variant();
        }
    }
    omp!(error at(execution) severity(warning) message(sum));
    assert_eq!(sum, 8);
}

#[test]
#[offload]
fn parts_of_elements_and_shared_variables() {
    advised("takes a part of an element; bind it with `let`");
    advised("list a section instead");
    advised("needs a clause such as `shared(a)`");
    advised("index it, or reslice it as");
    #[target(map(row[1..3]))]
    fn fill(row: &mut [usize; 4]) {
        row[1..3].fill(7);
    }
    let mut a = [[0; 4]; 2];
    let row = &mut a[1];
    fill(row);
    omp!(target update to(a[0..2; 2]));
    #[omp(parallel for default(none) shared(a))]
    for i in 0..2 {
        a[i][0] = i;
    }
    assert_eq!(a, [[0; 4], [1, 7, 7, 0]]);
}

#[test]
#[offload]
fn statics_of_teams_and_threads() {
    advised("put `#[omp::threadprivate]` on the `static mut` instead");
    advised("leave this out, and assign it in the team");
    advised("a target region has no `threadprivate` statics; use `firstprivate`");
    #[omp::threadprivate]
    static mut OF_THREAD: usize = 3;
    #[omp::groupprivate]
    static mut OF_TEAM: usize;
    // SAFETY: no other thread has this copy.
    let (own, mut y) = (unsafe { *OF_THREAD }, [0; 2]);
    // SAFETY: the team's one thread assigns to its copy before it reads that.
    #[omp(target teams num_teams(2) firstprivate(own))]
    unsafe {
        *OF_TEAM = own + omp::get_team_num();
        y[omp::get_team_num()] = *OF_TEAM;
    }
    assert_eq!(y, [3, 4]);
}

#[test]
#[offload]
fn atomics_in_the_forms_that_errors_show() {
    advised("write `let old = #[omp(atomic capture)] { let v = x; x += 1; v };`");
    advised("stands on `x += e`, `x = x.max(e)`, `x = f(x)` or `if x < e { x = e; }`");
    advised("so each access to it is atomic; if that is meant, put `atomic` on each");
    let (lock, mut x, mut most, mut seen) = (omp::Lock::new(), 0, 0_u32, 0);
    #[omp(target parallel num_threads(3) map(x, most) reduction(+: seen))]
    {
        lock.set();
        let old = #[omp(atomic capture)]
        {
            let v = x;
            x += 1;
            v
        };
        #[omp(atomic)]
        most = most.max(old);
        lock.unset();
        seen += old;
    }
    assert_eq!((x, most, seen), (3, 2, 3));
}

#[test]
#[offload]
fn items_that_are_bound_first() {
    advised("the section is empty; write `[..]` for all of it");
    advised("as in `i = 0..n`");
    advised("`to` with `from` is `tofrom`");
    advised("only `target update` takes strided and rectangular ones");
    advised("as in `depend(inout: x)`");
    advised("takes whole variables; bind this to one with `let` first");
    advised("takes no field of an element; bind it with `let` first");
    advised("or one range of it; bind this with `let` first");
    advised("bind this with `let` before the construct");
    advised("put it on the value's block");
    let (mut pairs, mut rows, n) = ([(5, 0)], ([1, 2, 3], [0; 2]), 3);
    let (first, mut sum, x) = (pairs[0].0, pairs[0].1, &mut rows.0);
    #[omp(target data map(tofrom: x[..]))]
    {
        omp!(target update to(iterator(i = 0..n): x[i]) depend(inout: x));
        omp!(target update from(x[..; 2]));
        #[omp(target data use_device_addr(x))]
        assert_eq!(x.len(), n);
        let rest = x.split_at(1).1;
        #[omp(target parallel for firstprivate(first) reduction(+: sum))]
        for value in rest.iter() {
            sum += first * value;
        }
    }
    let doubled = #[omp(target)]
    {
        2 * sum
    };
    pairs[0].1 = doubled;
    assert_eq!(pairs, [(5, 50)]);
}

#[test]
#[offload]
fn what_threads_hand_on() {
    advised("leave out `nowait`");
    advised("return each thread's part");
    advised("which is private here; pass it as an argument");
    advised("put it in a `#[declare_target]` function");
    advised("name the operator that the body uses");
    advised("assign this to another variable");
    advised("leave it out here");
    #[declare_target]
    fn part(step: usize) -> usize {
        let mut part = 0;
        #[omp(for)]
        for i in 0..4 {
            part += step * i;
        }
        part
    }
    macro_rules! bump {
        ($count:expr) => {
            $count += 1
        };
    }
    let (x, mut step, mut sum, mut last) = ([4, 5], 1, 0, 0);
    #[omp(target parallel num_threads(2) firstprivate(step) reduction(+: sum))]
    {
        #[omp(single copyprivate(step))]
        bump!(step);
        sum += part(step);
    }
    #[omp(target parallel for lastprivate(last))]
    for &value in x.iter() {
        last = value;
    }
    assert_eq!((sum, last), (12, 5));
}

#[test]
fn a_teams_copies_and_conditions() {
    advised("a team's loop variable cannot be `mut`; copy it with `let mut` in the body");
    advised("so this cannot be `mut`; copy it with `let mut` in the body");
    advised("or loop header; bind that with `let` first");
    advised("in a block, use a variable");
    advised("leave out `schedule`");
    advised("leave out `target`");
    advised("write `teams distribute`");
    advised("put `#[omp(teams ...)]` on the loop or block inside the function");
    #[target]
    fn fill(y: &mut [[usize; 2]; 2], start: Option<usize>) {
        #[omp(teams distribute thread_limit(2))]
        for team in 0..2 {
            let is_first = #[omp(critical)]
            {
                team == 0
            };
            if is_first && let Some(start) = start {
                let mut next = start;
                next += 1;
                let mut own = PerThread::new(0);
                #[omp(parallel for)]
                for j in 0..2 {
                    *own = next + j;
                    y[team][j] = *own;
                }
            }
            #[omp(parallel num_threads(2))]
            {
                let own = omp::get_thread_num();
                y[team][own] += 10;
            }
        }
    }
    let mut y = [[0; 2]; 2];
    fill(&mut y, Some(1));
    assert_eq!(y, [[12, 13], [10, 10]]);
}

#[test]
#[offload]
fn declarations_and_objects() {
    advised("a union cannot be mapped; use an enum");
    advised("`always` goes on the construct's clause");
    advised("as in `init(targetsync: object)`");
    advised("put it in an `#[offload]` function");
    #[declare_mapper]
    enum Either {
        Whole(Vec<u32>),
    }
    let (either, mut object) = (Either::Whole(vec![3]), omp::Interop::NONE);
    omp!(interop init(targetsync: object));
    omp!(interop destroy(object));
    let first = #[omp(target map(always, to: either))]
    {
        let Either::Whole(values) = &either;
        values[0]
    };
    assert_eq!(first, 3);
}
