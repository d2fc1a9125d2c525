use omp::prelude::*;

#[target]
fn across_a_bare_barrier(y: &mut [u64], sources: &[usize]) {
    #[omp(teams ompx_bare num_teams(1) thread_limit(4) ompx_checked(y))]
    {
        let me = omp::get_thread_num();
        let value = y[sources[me]];
        omp::ext::sync_block();
        y[me] = value;
    }
}

fn main() {}
