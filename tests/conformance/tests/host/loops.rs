//! `parallel for`, `sections`, `teams`, `simd` and `taskloop`.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, mpsc};
use std::thread;

use conformance::assert_fails;
use omp::ErrorKind;
use omp::prelude::*;

#[test]
#[offload]
fn a_loop_uses_what_no_device_could() {
    let names: HashMap<usize, String> = (0..40).map(|i| (i, "x".repeat(i))).collect();
    let (mut lines, mut letters, threads) = (vec![String::new(); 40], 0, Mutex::new(HashSet::new()));
    #[omp(parallel for num_threads(5) schedule(dynamic) reduction(+: letters))]
    for i in 0..40 {
        assert!(omp::is_initial_device() && omp::in_parallel());
        assert_eq!((omp::get_thread_num(), omp::get_num_threads()), (i % 5, 5));
        lines[i] = format!("{i}{}", names[&i]);
        letters += names[&i].len();
        threads.lock().unwrap().insert(thread::current().id());
    }
    assert_eq!((letters, &*lines[3]), (39 * 40 / 2, "3xxx"));
    assert!(threads.into_inner().unwrap().len() > 1 && !omp::in_parallel());
}

#[offload]
fn histogram(values: &[usize], bins: &mut [u32], mut strided: Vec<u32>, stride: usize) -> Result<usize, usize> {
    let mut last = 0;
    #[omp(parallel for reduction(+: bins[..]))]
    for i in 0..values.len() {
        bins[Some(values[i]).filter(|&value| value < 4).ok_or(i)?] += 1;
    }
    #[omp(parallel for collapse(2) lastprivate(last))]
    for i in 0..3 {
        for j in 0..4 {
            strided[i * stride + j] += 1;
            last = i * 10 + j;
        }
    }
    Ok(last)
}

#[test]
fn the_rules_against_races_hold() {
    let (values, mut bins): (Vec<_>, _) = ((0..1000).map(|i| i % 4).collect(), [1; 4]);
    assert_eq!((histogram(&values, &mut bins, vec![0; 12], 4), bins), (Ok(23), [251; 4]));
    assert_eq!(histogram(&[0, 9, 9], &mut bins, vec![0; 12], 4), Err(1));
    assert_fails(ErrorKind::Race, &["`strided`"], || histogram(&[], &mut bins, vec![0; 12], 3));
    assert_fails(ErrorKind::Panic, &["out of bounds", "loops.rs"], || histogram(&[], &mut bins, vec![0; 11], 4));
}

#[test]
#[offload]
fn a_scatter_is_checked() {
    let scatter = |places: &[usize]| {
        let mut y = [0; 3];
        #[omp(parallel for ompx_checked(y))]
        for i in 0..places.len() {
            y[places[i]] = i;
        }
        y
    };
    assert_eq!(scatter(&[2, 0, 1]), [1, 2, 0]);
    assert_fails(ErrorKind::Race, &["element 2 of `y`"], || scatter(&[2, 2]));
}

#[test]
#[offload]
fn sections_run_at_once() {
    let (send, receive) = mpsc::sync_channel(0);
    let (receive, mut sent, mut received, mut last) = (Mutex::new(receive), 0, Vec::new(), 0);
    #[omp(parallel sections num_threads(2) lastprivate(last))]
    {
        received.extend(receive.lock().unwrap().iter().take(3));
        last = 1;
        #[omp(section)]
        for word in ["a", "b", "c"] {
            send.send(word).unwrap();
            sent += 1;
        }
        last = 2;
    }
    assert_eq!((sent, received, last), (3, vec!["a", "b", "c"], 2));
}

#[test]
#[offload]
fn teams_and_simd_need_no_target() {
    let (mut shape, mut x, mut sum) = ([(0, 0); 3], [0.0; 100], 0.0);
    #[omp(teams num_teams(3) thread_limit(2))]
    {
        let mut threads = 0;
        #[omp(parallel reduction(+: threads))]
        {
            threads += 1;
        }
        shape[omp::get_team_num()] = (omp::get_num_teams(), threads);
    }
    #[omp(teams distribute parallel for)]
    for i in 0..100 {
        x[i] = i as f64;
    }
    #[omp(simd reduction(+: sum))]
    for value in x.iter() {
        sum += value;
    }
    assert_eq!((shape, sum), ([(3, 2); 3], 4950.0));
}

#[test]
#[offload]
fn each_team_may_have_a_taskloop() {
    let mut y = [0; 6];
    #[omp(teams num_teams(2))]
    #[omp(parallel masked taskloop)]
    for i in 0..3 {
        y[omp::get_team_num() * 3 + i] = i;
    }
    assert_eq!(y, [0, 1, 2, 0, 1, 2]);
}

#[test]
#[offload]
fn a_taskloop_is_shared_by_its_team() {
    let (mut owner, mut sum, mut again) = ([0; 12], 0, 0);
    #[omp(parallel num_threads(3))]
    #[omp(single)]
    {
        #[omp(taskloop grainsize(2) reduction(+: sum))]
        for i in 0..12 {
            owner[i] = omp::get_thread_num();
            sum += i;
        }
        owner[0] += 10;
    }
    #[omp(parallel masked taskloop simd num_threads(2) num_tasks(4) reduction(+: again))]
    for i in 0..12 {
        again += i;
    }
    assert_eq!((owner, sum, again), ([10, 0, 1, 1, 2, 2, 0, 0, 1, 1, 2, 2], 66, 66));
}

#[offload]
fn visit_in_order(path: &str, log: &mut Vec<u8>) {
    #[omp(parallel for ordered num_threads(2))]
    for step in 0..2 {
        #[omp(ordered)]
        match format!("{path}{step}") {
            leaf if leaf.len() == 2 =>
            {
                #[omp(parallel for ordered)]
                for digit in leaf.as_bytes() {
                    #[omp(ordered)]
                    log.push(*digit);
                }
            }
            branch => visit_in_order(&branch, log),
        }
    }
}

#[test]
fn ordered_loops_nest_and_recurse() {
    let mut log = Vec::new();
    visit_in_order("", &mut log);
    assert_eq!(log, b"00011011");
}

#[test]
fn threads_write_text_in_order_and_fail_with_any_error() {
    #[offload]
    fn list(words: &[&str], text: &mut String) -> Result<(), String> {
        use std::fmt::Write;
        #[omp(parallel for ordered num_threads(3) schedule(static, 1))]
        for i in 0..words.len() {
            #[omp(ordered)]
            write!(text, "{i}").unwrap();
        }
        #[omp(parallel for num_threads(3))]
        for word in words.iter() {
            word.parse::<u8>().map_err(|_| format!("`{word}` is no number"))?;
        }
        Ok(())
    }
    let mut text = String::new();
    assert_eq!(list(&["1", "two", "3", "four"], &mut text), Err("`two` is no number".to_owned()));
    assert_eq!((list(&["1"], &mut text), &*text), (Ok(()), "01230"));
}
