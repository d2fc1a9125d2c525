//! Clauses, list items and statements in forms that their directives do not take.

use omp::prelude::*;

#[target]
fn atomic_statements(mut x: u32, mut v: u32) {
    #[omp(atomic read release)]
    v = x;
    #[omp(atomic capture)]
    let old = x;
    #[omp(atomic read)]
    x += 1;
    #[omp(atomic write)]
    x += 1;
    #[omp(atomic capture)]
    {}
    #[omp(atomic)]
    drop(x);
}

#[offload]
fn list_items(x: &mut [u32], pairs: &mut [(u32, u32)], mut pair: (u32, u32)) {
    omp!(target update to(x[]));
    omp!(target update to(x.len()));
    omp!(target update to(iterator(0..4): x[i]));
    omp!(target enter data map(to, alloc: x));
    omp!(taskwait depend(in: omp_all_memory));
    #[omp(target data use_device_addr(pair.0))]
    {}
    #[omp(target is_device_ptr(x[1..]))]
    {}
    #[omp(parallel private(pair.0))]
    {}
    #[omp(parallel reduction(+: pairs[0].1))]
    {}
}

#[target]
fn arguments(mut sum: u32) {
    #[omp(parallel for if(task: true) schedule(auto, 2) num_threads reduction(%: sum))]
    for _ in 0..4 {}
    #[omp(parallel private(sum) firstprivate(sum))]
    {}
    #[omp(parallel)]
    let one = 1;
}

#[target]
fn loops(x: &[u32], mut i: usize) {
    #[omp(parallel for)]
    for _ in 0.. {}
    #[omp(parallel for lastprivate(i))]
    for (_, &i) in x.iter().enumerate() {}
    #[omp(simd collapse(2) linear(i))]
    for _ in 0..2 {
        for _ in 0..2 {}
    }
}

#[target]
fn among_threads(mut sum: u32) {
    #[omp(parallel)]
    {
        let mut own = 0;
        #[omp(single copyprivate(own) nowait)]
        {}
        #[omp(for reduction(inscan, +: sum))]
        for _ in 0..4 {
            omp!(scan inclusive(sum));
        }
    }
}

#[declare_target]
fn a_result_without_a_place() {
    let mut sum = 0;
    #[omp(for reduction(+: sum))]
    for i in 0..4 {
        sum += i;
    }
}

#[target]
fn a_macro_that_names_a_private_variable(mut t: u32) {
    macro_rules! bump {
        () => {
            t += 1
        };
    }
    #[omp(parallel private(t))]
    {
        t = 0;
        bump!();
    }
}

#[target]
fn in_a_team(sums: &mut [u32]) {
    #[omp(teams distribute)]
    for team in 0..2 {
        for mut round in 0..2 {
            #[omp(parallel)]
            {}
        }
        let mut own = PerThread::new(0);
        #[omp(parallel)]
        {
            *own += 1;
        }
    }
}

#[target]
fn a_section_among_teams(sums: &mut [u32]) {
    #[omp(teams distribute reduction(+: sums[..2]))]
    for team in 0..2 {
        sums[team] += 1;
    }
}

#[offload]
fn a_loop_over_a_call(x: Vec<u32>) {
    #[omp(target parallel for)]
    for _ in x.split_at(1).0.iter() {}
}

#[declare_mapper]
union Either {
    whole: u32,
    real: f32,
}

#[declare_mapper(map(always, to: values))]
struct Always {
    values: Vec<u32>,
}

#[declare_target(indirect)]
fn generic<T>(_: T) {}

fn main() {
    omp::closure!(|| {
        omp!(barrier);
    });
}
