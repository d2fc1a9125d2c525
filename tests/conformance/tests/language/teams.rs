//! Team-level code, team memory, and the loops that a team's threads share.

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind;
use omp::prelude::*;

#[target(map(tofrom: x), uses_allocators(pteam))]
fn reverse_tiles(x: &mut [f64]) {
    #[omp(teams distribute thread_limit(64))]
    for tile in x.chunks_exact_mut(64) {
        #[omp(allocate allocator(pteam))]
        let mut c = [0.0; 64];
        #[omp(parallel for)]
        for i in 0..64 {
            c[i] = tile[i];
        }
        #[omp(parallel for)]
        for i in 0..64 {
            tile[i] = c[63 - i];
        }
    }
}

#[test]
fn tiles_pass_through_team_memory() {
    let mut x: Vec<_> = (0..200).map(f64::from).collect();
    let mut expected = x.clone();
    expected.chunks_exact_mut(64).for_each(<[f64]>::reverse);
    reverse_tiles(&mut x);
    assert_eq!(x, expected);
}

#[test]
fn each_team_has_its_own_variable() {
    #[target]
    fn run(out: &mut [usize; 4]) {
        #[omp(teams num_teams(4) thread_limit(64))]
        {
            let mut total = 0;
            #[omp(parallel)]
            {
                #[omp(atomic)]
                total += omp::get_team_num() + 1;
            }
            out[omp::get_team_num()] = total;
        }
    }
    let mut out = [0; 4];
    run(&mut out);
    assert_eq!(out, [64, 128, 192, 256]);
}

#[test]
fn team_level_code_takes_effect_once() {
    fn next(counter: &mut usize) -> usize {
        *counter += 1;
        *counter
    }
    #[target]
    fn run(rows: &mut [[usize; 50]], threads: usize) {
        #[omp(teams distribute thread_limit(threads))]
        for row in rows.iter_mut() {
            let mut counter = 0;
            while counter < 3 {
                let step = next(&mut counter);
                row[0] += 1000;
                if step == 2 {
                    continue;
                }
                #[omp(parallel for)]
                for i in 0..row.len() {
                    row[i] += step * i;
                }
            }
        }
    }
    for threads in [1, 7, 32, 33, 1024] {
        let mut rows = [[0; 50]; 3];
        run(&mut rows, threads);
        assert_eq!(rows, [std::array::from_fn(|i| if i == 0 { 3000 } else { 4 * i }); 3]);
    }
}

#[test]
fn the_constructs_stand_apart() {
    #[target]
    fn run(grid: &mut [u32], rows: usize, columns: usize) {
        #[omp(teams num_teams(3))]
        {
            let bonus = 1;
            #[omp(distribute)]
            for i in 0..rows {
                #[omp(parallel num_threads(5))]
                {
                    #[omp(for)]
                    for j in 0..columns {
                        grid[i * columns + j] += bonus;
                    }
                }
            }
        }
        #[omp(teams num_teams(2))]
        {
            let bonus = 10;
            #[omp(distribute parallel for simd)]
            for k in 0..grid.len() {
                grid[k] += bonus;
            }
        }
        #[omp(teams loop)]
        for i in 0..rows {
            #[omp(loop)]
            for j in 0..columns {
                grid[i * columns + j] += 100;
            }
        }
    }
    let mut grid = [0; 7 * 13];
    run(&mut grid, 7, 13);
    assert_eq!(grid, [111; 7 * 13]);
}

#[target]
fn rotate_rows(x: &mut [u32], width: usize, bytes: usize) {
    #[omp(teams distribute dyn_groupprivate(bytes))]
    for row in x.chunks_exact_mut(width) {
        let mut copy = [0; width];
        #[omp(parallel for)]
        for i in 0..width {
            copy[i] = row[i];
        }
        #[omp(parallel for)]
        for i in 0..width {
            row[i] = copy[(i + 1) % width];
        }
    }
}

#[test]
fn team_memory_is_sized_for_each_launch() {
    for width in [3, 20_000] {
        let mut x: Vec<_> = (0..2 * width as u32).collect();
        let mut expected = x.clone();
        expected.chunks_mut(width).for_each(|row| row.rotate_left(1));
        rotate_rows(&mut x, width, 4 * width);
        assert_eq!(x, expected);
    }
    assert_fails(ErrorKind::Panic, &["dyn_groupprivate"], || rotate_rows(&mut [0; 8], 8, 31));
}

#[test]
fn an_autotuner_recovers_from_asking_too_much() {
    #[target]
    fn size(threads: i64) -> usize {
        let mut size = 0;
        #[omp(teams num_teams(1) thread_limit(threads) reduction(max: size))]
        {
            size = omp::get_thread_limit();
        }
        size
    }
    assert_eq!([1025, i64::MAX].map(size), [1024; 2]);
    assert_fails(ErrorKind::InvalidArgument, &["thread_limit", "-1"], || size(-1));
    assert_fails(ErrorKind::Limit, &["268435456 bytes", "the limit is"], || rotate_rows(&mut [0; 8], 8, 1 << 28));
    assert_eq!(size(12), 12);
}

#[test]
fn raw_team_memory_is_sized_by_the_environment() {
    #[target]
    fn run(read: &mut [u8]) {
        #[omp(parallel num_threads(2))]
        {
            let byte = omp::ext::target_dynamic_shared_alloc().wrapping_add(252);
            if omp::get_thread_num() == 0 {
                // SAFETY: there are 256 bytes, and the barrier follows.
                unsafe { byte.write(1) };
            }
            omp!(barrier);
            if omp::get_thread_num() == 1 {
                // SAFETY: thread 0 has written it.
                read[omp::get_thread_num()] = unsafe { byte.read() };
            }
        }
    }
    in_own_process(&[("LIBOMPTARGET_SHARED_MEMORY_SIZE", "256")], || {
        let mut read = [0; 2];
        run(&mut read);
        assert_eq!(read, [0, 1]);
        assert!(omp::ext::target_dynamic_shared_alloc().is_null());
    });
}

#[test]
fn a_per_thread_value_needs_a_thread_for_each_iteration() {
    #[target]
    fn run(out: &mut [usize]) {
        #[omp(teams num_teams(1) thread_limit(40))]
        {
            let mut own = PerThread::new(1);
            for _ in 0..3 {
                #[omp(parallel for)]
                for i in 0..out.len() {
                    *own *= i;
                }
            }
            #[omp(parallel for)]
            for i in 0..out.len() {
                out[i] = *own;
            }
        }
    }
    let mut out = [0; 37];
    run(&mut out);
    assert_eq!(out, std::array::from_fn(|i| i * i * i));
    assert_fails(ErrorKind::Panic, &["PerThread", "thread_limit"], || run(&mut [0; 41]));
}

#[cfg(omp_cuda)]
mod sim {
    use conformance::in_own_process;

    use super::*;

    #[test]
    fn a_kernel_with_many_registers_gets_its_whole_team() {
        #[target]
        fn run(seen: &mut [usize], threads: usize) {
            #[omp(teams num_teams(1) thread_limit(threads))]
            {
                #[omp(parallel)]
                {
                    seen[omp::get_thread_num()] = omp::get_num_threads();
                }
            }
        }
        in_own_process(&[("CUDA_SIM_REGISTERS", "200")], || {
            for (threads, registers) in [(256, 200), (1024, 64)] {
                let mut seen = vec![0; threads];
                run(&mut seen, threads);
                assert_eq!(seen, vec![threads; threads]);
                assert_eq!(conformance::sim::count(c"registers of the last launch"), registers);
            }
        });
    }
}

/// Thread 0's variables could move to team memory, since their addresses are stored. No other thread may then read them.
#[test]
fn a_table_of_references_stays_its_threads_own() {
    fn digits(i: usize, x: usize) -> usize {
        let (first, second) = ([i, x], [7, i % 3]);
        let table: [&[usize]; 2] = [&first, &second];
        let mut number = 0;
        for row in table.iter() {
            for digit in row.iter() {
                number = 10 * number + digit;
            }
        }
        number
    }

    #[target]
    fn run(out: &mut [usize], x: &[usize]) {
        #[omp(teams distribute thread_limit(8))]
        for row in out.chunks_mut(8) {
            let mut tile = [0; 8];
            #[omp(parallel for)]
            for i in 0..8 {
                tile[i] = digits(i, x[i]);
            }
            #[omp(parallel for)]
            for i in 0..8 {
                row[i] = tile[7 - i];
            }
        }
    }
    let (mut out, x) = ([0; 8], [3, 1, 4, 1, 5, 9, 2, 6]);
    run(&mut out, &x);
    assert_eq!(out, std::array::from_fn(|i| digits(7 - i, x[7 - i])));
}

#[test]
#[offload]
fn a_team_follows_patterns_together() {
    #[derive(Clone, Copy, Plain)]
    enum Order {
        Fill(usize),
        Skip,
        Mark,
    }
    let (mut rows, orders) = ([[0; 8]; 4], [Order::Fill(3), Order::Skip, Order::Fill(9), Order::Mark]);
    #[omp(target teams distribute thread_limit(8))]
    for r in 0..4 {
        match orders[r] {
            Order::Fill(value) if value < 5 =>
            {
                #[omp(parallel for)]
                for j in 0..8 {
                    rows[r][j] = value;
                }
            }
            Order::Fill(_) => {}
            Order::Skip => continue,
            Order::Mark => rows[r][0] = 7,
        }
        let mut extra = None;
        if let Order::Fill(value) = &orders[r]
            && *value > 5
        {
            extra = Some(*value);
            #[omp(parallel for)]
            for j in 0..8 {
                rows[r][j] = 1;
            }
        }
        while let Some(value) = extra.take() {
            #[omp(parallel for)]
            for j in 0..8 {
                rows[r][j] += value + j;
            }
        }
    }
    assert_eq!(rows.map(|row| (row[0], row[7])), [(3, 3), (0, 0), (10, 17), (7, 0)]);
}

#[test]
#[offload]
fn a_teams_variables_may_get_their_values_later() {
    let mut totals = [0; 3];
    let mut scale: usize;
    #[omp(target teams num_teams(3) private(scale))]
    {
        let team: usize;
        let mut sum;
        (team, sum, scale) = (omp::get_team_num(), 100, 2);
        #[omp(parallel for reduction(+: sum))]
        for _ in 0..8 {
            sum += scale * team;
        }
        totals[omp::get_team_num()] = sum;
    }
    assert_eq!(totals, [100, 116, 132]);
}

#[test]
#[offload]
fn simd_reduces_into_its_teams_copy() {
    let mut sum = 0;
    #[omp(target teams num_teams(2) reduction(+: sum))]
    {
        sum += 100;
        #[omp(distribute simd reduction(+: sum))]
        for i in 0..5 {
            sum += i;
        }
    }
    assert_eq!(sum, 210);
}
