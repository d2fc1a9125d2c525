//! Writes that no proof follows, which are checked as they run.

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind;
use omp::prelude::*;

#[target]
fn scatter(y: &mut [u32], places: &[usize]) {
    #[omp(teams distribute parallel for ompx_checked(y))]
    for i in 0..places.len() {
        y[places[i]] = i as u32;
    }
}

#[test]
fn a_scatter_runs_unless_a_place_occurs_twice() {
    let (mut y, mut places) = (vec![0; 301], Vec::from_iter((0..301).map(|i| i * 7 % 301 + i / 43)));
    scatter(&mut y, &places);
    assert!(places.iter().zip(0..).all(|(&place, i)| y[place] == i));
    places[300] = places[10];
    let words = ["element 70 of `y`", "`y[places[i]]` at ", "checked.rs:11"];
    assert_fails(ErrorKind::Race, &words, || scatter(&mut y, &places));
    assert_fails(ErrorKind::Panic, &["the len is 301 but the index is 301"], || scatter(&mut y, &[301]));
}

#[test]
fn the_summary_marks_a_checked_launch() {
    let Some(errors) = in_own_process(&[("OMPX_SUMMARY", "true")], || scatter(&mut [0; 2], &[1, 0])) else { return };
    assert!(errors.contains("checked.rs:7, with writes checked as it runs"), "{errors}");
}

#[test]
fn many_may_read_what_none_writes() {
    // It is staged, since the host may not call `isqrt` by its path.
    #[target]
    fn sweep(u: &mut [u64], modulus: usize) {
        let n = usize::isqrt(u.len());
        #[omp(teams distribute parallel for collapse(2) ompx_checked(u))]
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                if (i + j) % modulus == 0 {
                    u[i * n + j] += u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1];
                }
            }
        }
    }
    let mut u = Vec::from_iter(0..100);
    sweep(&mut u, 2);
    let is_red = |k: u64| (1..9).contains(&(k / 10)) && (1..9).contains(&(k % 10)) && (k / 10 + k).is_multiple_of(2);
    assert_eq!(u, Vec::from_iter((0..100).map(|k| if is_red(k) { 5 * k } else { k })));
    assert_fails(ErrorKind::Race, &["of `u`", "`u[i * n + j]` at "], || sweep(&mut u, 1));
}

#[test]
fn ranges_and_rows_are_claimed_element_by_element() {
    #[target]
    fn run(values: &mut [usize], starts: &[usize], jagged: &mut [Vec<usize>], cells: &[(usize, usize)]) {
        #[omp(teams distribute parallel for ompx_checked(values, jagged))]
        for i in 0..cells.len() {
            values[starts[i]..starts[i + 1]].fill(i);
            let (row, column) = cells[i];
            jagged[row][column] += i + 1;
        }
    }
    let (mut values, mut jagged) = ([9; 5], [vec![0; 1], vec![0; 3]]);
    run(&mut values, &[0, 2, 2, 5], &mut jagged, &[(1, 2), (0, 0), (1, 0)]);
    assert_eq!((values, &jagged), ([0, 0, 2, 2, 2], &[vec![2], vec![3, 0, 1]]));
    let twice = || run(&mut values, &[0, 2, 2], &mut jagged, &[(1, 2), (1, 2)]);
    assert_fails(ErrorKind::Race, &["element [1, 2] of `jagged`"], twice);
}

#[test]
fn a_teams_claims_lapse_at_its_barriers() {
    #[target]
    fn run(y: &mut [usize], order: &[usize; 8], stride: usize) {
        #[omp(teams distribute thread_limit(8) ompx_checked(y))]
        for team in 0..3 {
            let mut tile = [0; 8];
            #[omp(parallel for ompx_checked(tile))]
            for j in 0..8 {
                tile[order[j]] = j;
                y[team * stride + j] = 100 * team;
            }
            #[omp(parallel num_threads(8))]
            {
                let me = omp::get_thread_num();
                for _ in 0..2 {
                    y[team * stride + (me + 1) % 8] += tile[me];
                    omp!(barrier);
                    y[team * stride + me] += 10;
                    omp!(barrier);
                }
            }
        }
    }
    let (mut y, reversed) = ([0; 24], [7, 6, 5, 4, 3, 2, 1, 0]);
    run(&mut y, &reversed, 8);
    assert_eq!(y, std::array::from_fn(|k| 100 * (k / 8) + 20 + 2 * (7 - (k + 7) % 8)));
    assert_fails(ErrorKind::Race, &["of `y`"], || run(&mut y, &reversed, 7));
    assert_fails(ErrorKind::Race, &["element 1 of `tile`"], || run(&mut y, &[1, 1, 0, 2, 3, 4, 5, 6], 8));
}

#[test]
fn a_failed_proof_is_no_refusal() {
    #[target]
    fn run(y: &mut [u32], is_wanted: &[bool], stride: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..is_wanted.len() {
            if is_wanted[i] {
                y[i * stride] += 1;
            }
        }
    }
    let mut y = [0; 3];
    run(&mut y, &[true, false, true], 1);
    run(&mut y, &[false, true, false], 0);
    assert_eq!(y, [2, 0, 1]);
    assert_fails(ErrorKind::Race, &["element 0 of `y`"], || run(&mut y, &[true, false, true], 0));
}

#[test]
fn atomic_updates_conflict_only_with_plain_accesses() {
    #[target]
    fn run(y: &mut [u32], sources: &[usize]) {
        #[omp(teams distribute parallel for ompx_checked(y))]
        for i in 0..sources.len() {
            let amount = y[sources[i]];
            #[omp(atomic)]
            y[i % 2] += amount;
        }
    }
    let mut y = [0, 0, 1, 10];
    run(&mut y, &[2, 3, 3, 3, 2]);
    assert_eq!(y, [12, 20, 1, 10]);
    assert_fails(ErrorKind::Race, &["`y[sources[i]]` at ", "`y[i % 2]` at "], || run(&mut y, &[2, 0]));
}

#[test]
fn a_debug_build_tests_a_promise() {
    #[target]
    fn run(y: &mut [u32], places: &[usize]) {
        // One thread runs it, so that the broken promise is no race.
        #[omp(parallel for num_threads(1) unsafe(ompx_disjoint(y)))]
        for i in 0..places.len() {
            y[places[i]] += 1;
        }
    }
    let outcome = omp::catch(|| run(&mut [0; 2], &[1, 1])).map_err(|error| error.kind());
    assert_eq!(outcome, if cfg!(debug_assertions) { Err(ErrorKind::Race) } else { Ok(()) });
}

#[test]
#[expect(deprecated, reason = "without the clause, the check comes with a warning")]
fn an_index_may_read_what_it_indexes() {
    #[target]
    fn run(y: &mut [usize]) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            y[y[i]] = 7 + i;
        }
    }
    let mut y = [3, 2, 0, 0];
    run(&mut y);
    assert_eq!(y, [3, 2, 8, 7]);
}

#[derive(Clone, Copy, Default, Plain)]
struct Count(u32);

impl Count {
    fn doubled(&self) -> u32 {
        2 * self.0
    }

    fn bump(&mut self) {
        self.0 += 1;
    }
}

#[derive(Clone, Copy, Default, Plain)]
struct Site {
    count: Count,
    sum: u32,
}

#[test]
fn a_field_is_the_same_however_it_is_spelled() {
    #[target]
    fn run(sites: &mut [Site], shift: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            sites[i].r#sum = sites[i + shift].sum + 1;
        }
    }
    assert_fails(ErrorKind::Race, &["`sites"], || run(&mut [Site::default(); 3], 1));
}

#[test]
fn a_method_on_a_field_claims_what_its_receiver_needs() {
    #[target]
    fn run(sites: &mut [Site], bumped: &[usize]) {
        #[omp(teams distribute parallel for)]
        for i in 0..3 {
            for j in 0..3 {
                sites[i].sum += sites[i].count.doubled() * sites[j].count.doubled();
            }
        }
        #[omp(teams distribute parallel for ompx_checked(sites))]
        for i in 0..bumped.len() {
            sites[bumped[i]].count.bump();
            sites[i].sum += sites[0].count.doubled();
        }
    }
    let mut sites = [1, 2, 3].map(|count| Site { count: Count(count), sum: 0 });
    run(&mut sites, &[2, 1]);
    assert_eq!(sites.map(|it| (it.count.0, it.sum)), [(1, 26), (3, 50), (4, 72)]);
    assert_fails(ErrorKind::Race, &["element 2 of `sites`"], || run(&mut sites, &[2, 2]));
    let line = format!("checked.rs:{}", line!() - 8);
    assert_fails(ErrorKind::Panic, &["the len is 3", &line], || run(&mut sites, &[3]));
}

#[test]
fn a_panic_names_the_line_of_a_fields_access() {
    #[target]
    fn run(sites: &mut [Site], sources: &[usize]) {
        #[omp(teams distribute parallel for)]
        for i in 0..sources.len() {
            sites[i].sum = sites[sources[i]].count.0;
        }
    }
    let line = format!("checked.rs:{}", line!() - 3);
    assert_fails(ErrorKind::Panic, &["the len is 1", &line], || run(&mut [Site::default()], &[9]));
}

#[test]
fn a_promise_leaves_an_element_its_own_index() {
    #[target]
    fn run(y: &mut [nalgebra::Vector2<u32>], places: &[usize], axes: &[usize]) {
        #[omp(teams distribute parallel for unsafe(ompx_disjoint(y)))]
        for i in 0..places.len() {
            y[places[i]][axes[i]] = 1;
        }
    }
    let mut y = [nalgebra::Vector2::zeros(); 2];
    run(&mut y, &[1, 0], &[0, 1]);
    assert_eq!(y.map(|it| [it.x, it.y]), [[0, 1], [1, 0]]);
}

#[test]
fn iterations_may_share_a_row() {
    #[target]
    fn run(y: &mut [[usize; 2]], faces: &[usize]) {
        #[omp(teams distribute parallel for ompx_checked(y))]
        for i in 0..faces.len() {
            if i % 2 == 0 {
                y[faces[i]][0] = i + 1;
            } else {
                y[faces[i]][1] = i + 1;
            }
        }
    }
    let mut y = [[0; 2]; 2];
    run(&mut y, &[1, 1, 0]);
    assert_eq!(y, [[3, 0], [1, 2]]);
    assert_fails(ErrorKind::Race, &["element [1, 0] of `y`"], || run(&mut y, &[1, 1, 1]));
}

#[test]
#[expect(deprecated, reason = "no proof follows a name that may be hidden")]
#[allow(unused_variables, non_upper_case_globals)]
fn a_macro_may_hide_the_loop_variable() {
    macro_rules! hide {
        () => {
            const i: usize = 2;
        };
    }
    #[target]
    fn run(y: &mut [u32], count: usize) {
        #[omp(teams distribute parallel for)]
        for i in 0..count {
            hide!();
            y[i] += 1;
        }
    }
    let mut y = [0; 3];
    run(&mut y, 1);
    assert_eq!(y, [0, 0, 1]);
    assert_fails(ErrorKind::Race, &["element 2 of `y`"], || run(&mut y, 2));
}

/// Each region races on `y`, though a barrier may seem to part its accesses.
macro_rules! races {
    ($y:ident; $($name:ident $body:block)*) => {$(
        #[test]
        #[allow(deprecated, reason = "some come with the warning")]
        fn $name() {
            #[target(thread_limit(4))]
            fn run($y: &mut [u32]) $body
            assert_fails(ErrorKind::Race, &["`y"], || run(&mut [0; 8]));
        }
    )*};
}

races! {
    y;
    no_barrier_before_the_next_round {
        #[omp(parallel)]
        for _ in 0..4 {
            y[omp::get_thread_num()] = 1;
            omp!(barrier);
            let _next = y[omp::get_thread_num() + 1];
        }
    }
    a_barrier_after_a_continue {
        #[omp(parallel)]
        for _ in 0..4 {
            y[omp::get_thread_num()] = 1;
            omp!(barrier);
            let _next = y[omp::get_thread_num() + 1];
            assert!(if y.len() == 8 { continue } else { true });
            omp!(barrier);
        }
    }
    a_barrier_taken_away_by_nowait {
        #[omp(parallel)]
        {
            #[omp(for nowait)]
            for i in 0..8 {
                y[i] = 1;
            }
            #[omp(for)]
            for i in 0..8 {
                let _mirrored = y[7 - i];
            }
        }
    }
    a_shared_loop_that_differs_between_threads {
        #[omp(parallel)]
        {
            #[omp(for schedule(static, 1))]
            for i in omp::get_thread_num()..8 {
                y[i] += 1;
            }
        }
    }
    teams_do_not_wait_between_loops {
        #[omp(teams num_teams(2))]
        {
            #[omp(distribute)]
            for i in 0..8 {
                y[i] = 1;
            }
            #[omp(distribute)]
            for i in 0..8 {
                let _mirrored = y[7 - i];
            }
        }
    }
    a_tile_reversed_in_place {
        #[omp(teams distribute)]
        for team in 0..2 {
            #[omp(parallel for)]
            for i in 0..4 {
                y[4 * team + i] = y[4 * team + 3 - i];
            }
        }
    }
}
