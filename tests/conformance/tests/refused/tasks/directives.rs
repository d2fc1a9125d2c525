use omp::prelude::*;

#[offload]
fn nowait_on_a_data_region(x: &[i32]) {
    #[omp(taskgroup)]
    #[omp(target data map(to: x) nowait)]
    {}
}

#[offload]
fn depend_without_a_type(x: &[i32]) {
    #[omp(taskgroup)]
    omp!(taskwait depend(x));
}

#[offload]
fn depend_with_a_stride(x: &[i32]) {
    #[omp(taskgroup)]
    omp!(taskwait depend(in: x[..; 2]));
}

#[offload]
fn a_reduction_that_no_group_has(mut x: i32) {
    #[omp(taskgroup)]
    #[omp(target in_reduction(+: x) nowait)]
    {
        x += 1;
    }
}

#[offload]
fn a_reduction_with_two_operators(mut x: i32) {
    #[omp(taskgroup task_reduction(*: x))]
    #[omp(target in_reduction(+: x) nowait)]
    {
        x += 1;
    }
}

#[offload]
async fn a_group_that_awaits() {
    #[omp(taskgroup)]
    {
        std::future::ready(()).await;
    }
}

#[offload]
fn a_task_with_a_value() {
    #[omp(taskgroup)]
    #[omp(target nowait)]
    {
        1
    }
}

#[offload]
fn a_borrow_across_the_wait_that_writes(x: &mut [i32]) -> i32 {
    #[omp(taskgroup)]
    {
        omp!(target update from(x) nowait);
        let first = &x[0];
        omp!(taskwait);
        *first
    }
}

#[offload]
fn a_buffer_that_is_gone_before_the_wait(mut x: Vec<i32>) {
    #[omp(taskgroup)]
    {
        omp!(target update from(x) nowait);
        drop(x);
    }
}

#[offload]
fn a_task_from_another_thread(x: &[i32]) {
    #[omp(taskgroup)]
    std::thread::scope(|scope| {
        scope.spawn(|| omp!(target update to(x) nowait));
    });
}

fn main() {}
