//! `println!` and its kin. `ptxas` compiles the code for floating-point numbers anew for each kernel of a program that
//! prints them, so their test is in `trace.rs`.

use conformance::in_own_process;
use omp::prelude::*;

#[target]
fn report(y: &mut [i32], width: usize, last: usize) {
    eprintln!("> before {:?}", &y[..2]);
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] *= 2;
        println!("> {i:width$} {:+}", y[i]);
        if i == last {
            y[i] = dbg!(y[i] + 1);
            assert!(y[i] > 0);
        }
    }
}

/// What `work` prints on both streams, as far as it starts with `>`, and all of it.
#[track_caller]
fn printed(variables: &[(&str, &str)], work: impl FnOnce()) -> Option<(Vec<String>, String)> {
    // SAFETY: it sends this process's standard output to its standard error, and then back.
    let all = in_own_process(variables, || unsafe {
        println!();
        let output = libc::dup(1);
        libc::dup2(2, 1);
        work();
        libc::dup2(output, 1);
    })?;
    Some((all.lines().filter(|line| line.starts_with('>')).map(str::to_owned).collect(), all))
}

#[test]
fn each_line_comes_whole_and_before_a_panic() {
    let work = || {
        report(&mut Vec::from_iter(0..35), 150, 3);
        assert!(omp::catch(|| report(&mut [0, -4], 1, 1)).is_err());
    };
    // The host's two streams have a lock each, but here one pipe.
    let Some((mut lines, all)) = printed(&[("OMP_NUM_THREADS", "1")], work) else { return };
    assert_eq!(lines.remove(0), "> before [0, 1]");
    lines[..35].sort();
    assert_eq!(lines[..35], Vec::from_iter((0..35).map(|i| format!("> {i:150} +{}", 2 * i))));
    assert!(lines[35..].contains(&"> 1 -8".to_owned()), "{all}");
    assert!(all.contains("printing.rs:15:20] y[i] + 1 = 7\n"), "{all}");
}

#[cfg(omp_gpu)]
#[test]
fn a_gpu_says_when_it_has_cut_the_output() {
    let work = || report(&mut [1; 8], 300, 9);
    if omp::get_num_devices() == 0 {
        return conformance::skip("there is no GPU");
    }
    let Some((lines, all)) = printed(&[("OMPX_PRINT_BUFFER_SIZE", "2500")], work) else { return };
    assert!(lines.len() < 9 && lines[1..].iter().all(|line| line.len() == 305 && line.ends_with(" +2")), "{all}");
    assert!(all.contains("output was cut") && all.contains("OMPX_PRINT_BUFFER_SIZE is 2496"), "{all}");
}
