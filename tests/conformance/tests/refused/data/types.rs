use omp::prelude::*;

struct NoMapper {
    values: Vec<i32>,
}

#[target]
fn a_struct_without_a_mapper(s: &NoMapper) -> usize {
    s.values.len()
}

#[declare_mapper(short, map(values[..1]))]
struct OnlyNamed {
    values: Vec<i32>,
}

#[offload]
fn a_mapper_that_is_not_named(s: &OnlyNamed) {
    omp!(target enter data map(to: s));
}

#[offload]
fn a_host_address(p: (*const i32,)) -> usize {
    #[omp(target)]
    {
        p.0.addr()
    }
}

#[offload]
fn an_assignment_to_a_firstprivate_scalar(mut x: i32) -> i32 {
    #[omp(target)]
    {
        x = 2;
    }
    x
}

#[offload]
fn a_scalar_without_a_clause(x: i32, a: &mut [i32]) {
    #[omp(target defaultmap(none: scalar))]
    {
        a[0] = x;
    }
}

#[target(is_device_ptr(x))]
fn host_data_as_a_device_address(x: &Vec<i32>) -> i32 {
    x[0]
}

#[offload]
fn the_host_reads_a_device_address(a: &[i32]) -> i32 {
    #[omp(target data map(to: a) use_device_addr(a))]
    {
        a[0]
    }
}

#[derive(Clone, Copy, Plain)]
struct HoldsAPointer(&'static i32);

#[offload]
fn a_buffer_that_is_gone_at_the_exit(mut v: Vec<i32>) {
    #[omp(target data map(tofrom: v))]
    {
        drop(v);
    }
}

fn main() {}
