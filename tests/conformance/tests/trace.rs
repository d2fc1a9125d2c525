//! What the runtime tells of its work. Each test runs in a process of its own, and reads its output.

use std::{env, fs, process, thread};

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind;
use omp::prelude::*;
use serde_json::Value;

conformance::warms_the_drivers_cache!();

const LEN: usize = 100;

#[target(map(to: x), map(tofrom: y))]
fn add(x: &[f32], y: &mut [f64]) {
    #[omp(teams distribute parallel for num_teams(2) thread_limit(32))]
    for i in 0..y.len() {
        y[i] += f64::from(x[i]);
    }
}

/// `x` stays on the device over three additions, and `y` travels with each.
#[offload]
fn add_thrice() {
    let (x, mut y, never_mapped) = (vec![1.0; LEN], vec![0.0; LEN], vec![0_u8; 7]);
    #[omp(target data map(to: x))]
    {
        omp!(target enter data map(to: x));
        (0..3).for_each(|_| add(&x, &mut y));
        omp!(target update to(never_mapped));
        omp!(target exit data map(release: x));
    }
    assert_eq!(y, [3.0; LEN]);
}

/// Runs `test` on the GPU if there is one, or else on the emulated device, and gives its standard error.
#[track_caller]
fn on_a_device(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<String> {
    let emulated = [("OMPX_DEVICES", "emulated")];
    let device: &[_] =
        if env::var_os("OMPX_DEVICES").is_none() && omp::get_num_devices() > 0 { &[] } else { &emulated };
    in_own_process(&[variables, device].concat(), test)
}

/// The line of this file that starts with `text`.
fn line_of(text: &str) -> usize {
    1 + include_str!("trace.rs").lines().position(|line| line.trim_start().starts_with(text)).unwrap()
}

/// What the lines of `LIBOMPTARGET_INFO` say after their device and directive, without the addresses.
fn events(output: &str) -> Vec<String> {
    let event = |line: &str| {
        Some(line.strip_prefix("omp info: device 0: ")?.split_once(": ")?.1.split(", host 0x").next()?.into())
    };
    output.lines().filter_map(event).collect()
}

#[test]
fn nothing_is_said_unless_asked() {
    let variables = [("LIBOMPTARGET_INFO", "0"), ("OMPX_SUMMARY", "0"), ("OMP_DISPLAY_ENV", " False ")];
    on_a_device(&variables, add_thrice).inspect(|output| assert_eq!(output, ""));
}

#[test]
fn copies_are_listed_with_their_variable_and_line() {
    let Some(output) = on_a_device(&[("LIBOMPTARGET_INFO", "32")], add_thrice) else { return };
    let there_and_back = ["copy `y` to device 0: 800 bytes", "copy `y` from device 0: 800 bytes"];
    assert_eq!(events(&output), [&["copy `x` to device 0: 400 bytes"][..], &there_and_back.repeat(3)].concat());
    let place = format!("`target data` at {}:{}: copy `x`", file!(), line_of("#[omp(target data"));
    assert!(output.contains(&place), "{output}");
}

#[test]
fn the_life_of_a_mapping_is_listed() {
    let Some(output) = on_a_device(&[("LIBOMPTARGET_INFO", "0x08")], add_thrice) else { return };
    let for_each_call = ["map `y`: 800 bytes", "unmap `y`: 800 bytes"].repeat(3);
    let (start, end) = (["map `x`: 400 bytes", "keep `x`: 400 bytes"], ["keep `x`: 400 bytes", "unmap `x`: 400 bytes"]);
    assert_eq!(events(&output), [&start[..], &for_each_call, &end].concat());
    let counts: Vec<_> = output.lines().filter_map(|line| Some(line.split_once(", count ")?.1)).collect();
    assert_eq!(counts, ["2", "1"]);
}

#[test]
fn each_other_bit_has_its_own_lines() {
    let table = "table:";
    for (bit, expected) in [
        ("0x01", &["item `x` (to): 400 bytes", "item `y` (tofrom): 800 bytes", "argument `y`: 800 bytes"][..]),
        ("0x02", &["present `x`: in `x`: 400 bytes"]),
        ("0x04", &[table]),
        ("0x40", &["absent `never_mapped`: 7 bytes"]),
    ] {
        let Some(output) = on_a_device(&[("LIBOMPTARGET_INFO", bit)], add_thrice) else { continue };
        let (events, verb) = (events(&output), |event: &str| event.split(' ').next().map(str::to_owned));
        assert!(expected.iter().all(|&expected| events.contains(&expected.into())), "{output}");
        assert!(events.iter().all(|event| expected.iter().any(|expected| verb(expected) == verb(event))), "{output}");
        if expected == [table] {
            assert_eq!(output.matches("count 2, mapped by `target data`").count(), 3, "{output}");
            assert_eq!(output.matches("for this construct").count(), 3, "{output}");
        }
    }
}

#[test]
fn every_line_gives_the_variables_own_address() {
    let run = || {
        let mut y = vec![0.0; LEN];
        eprintln!("host {:p}", y.as_ptr());
        add(&[0.0; LEN], &mut y);
    };
    let Some(output) = on_a_device(&[("LIBOMPTARGET_INFO", "-1")], run) else { return };
    let address = output.lines().next().unwrap();
    let about_y: Vec<_> = output.lines().filter(|line| line.contains("`y`")).collect();
    assert!(about_y.len() >= 7 && about_y.iter().all(|line| line.contains(address)), "{output}");
}

#[test]
fn a_failure_shows_the_table() {
    #[offload]
    fn overlap(x: &[u8]) {
        omp!(target enter data map(to: x[..4]));
        omp!(target enter data map(to: x[2..]));
    }
    let fail = || assert_fails(ErrorKind::Mapping, &["overlaps"], || overlap(&[0; 8]));
    let Some(output) = on_a_device(&[("LIBOMPTARGET_INFO", "4")], fail) else { return };
    assert!(output.contains("table:\n    `x[..4]`: 4 bytes"), "{output}");
}

#[test]
fn launches_are_listed_on_any_device() {
    let Some(output) = in_own_process(&[("LIBOMPTARGET_INFO", "16")], add_thrice) else { return };
    let on_gpu = |line: &str| line.contains("launch `add_") && line.contains("2 teams of 32 threads");
    let on_cores = |line: &str| line.ends_with("launch `add` on host cores: 100 iterations");
    assert_eq!(output.lines().filter(|line| on_gpu(line) || on_cores(line)).count(), 3, "{output}");
}

#[test]
fn a_program_can_change_the_bits() {
    let run = || {
        assert_eq!(omp::ext::set_info_flag(0), u32::MAX);
        add_thrice();
        omp::ext::set_info_flag(0x40);
        add_thrice();
    };
    let Some(output) = on_a_device(&[("LIBOMPTARGET_INFO", "-1")], run) else { return };
    assert_eq!(events(&output), ["absent `never_mapped`: 7 bytes"]);
}

#[test]
fn the_summary_adds_up_each_directive() {
    let run = || {
        add_thrice();
        omp::DeviceBuffer::from_slice(&[0_u8; 9]).unwrap();
    };
    let Some(output) = on_a_device(&[("OMPX_SUMMARY", "1")], run) else { return };
    // The runs, the kernels, and the bytes in each direction.
    let row = |directive: &str| {
        let line = output.lines().find(|line| line.ends_with(directive)).unwrap_or_else(|| panic!("{output}"));
        let cells: Vec<f64> = line.split_whitespace().take(7).map(|cell| cell.parse().unwrap()).collect();
        assert!(cells[1] + 0.002 >= cells[3] + cells[4], "{output}");
        [0, 2, 5, 6].map(|column| cells[column] as usize)
    };
    assert_eq!(row(&format!("`target` at {}:{}", file!(), line_of("#[target("))), [3, 3, 2400, 2400]);
    assert_eq!(row(&format!("`target data` at {}:{}", file!(), line_of("#[omp(target data"))), [2, 0, 400, 0]);
    assert_eq!(row("routines"), [1, 0, 9, 0]);
}

#[test]
fn the_profile_nests_kernels_and_copies_in_each_threads_directives() {
    let run = || {
        thread::scope(|scope| [(); 2].map(|()| scope.spawn(add_thrice)).map(|thread| thread.join().unwrap()));
        eprint!("{}", process::id());
    };
    let pattern = env::temp_dir().join("Omp \"profile\" %p.json");
    let pattern = pattern.to_str().unwrap();
    let Some(process) = on_a_device(&[("LIBOMPTARGET_PROFILE", pattern)], run) else { return };
    let path = pattern.replace("%p", &process);
    let events: Vec<Value> = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    fs::remove_file(path).unwrap();

    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    let ends = |event: &Value| {
        let [start, time] = ["ts", "dur"].map(|key| event[key].as_f64().unwrap());
        (start, start + time)
    };
    for name in ["add", "copy y to device 0", "copy y from device 0"] {
        assert_eq!(named(name).count(), 6, "{name}");
        for event in named(name) {
            let holds = |outer: &&Value| ends(outer).0 <= ends(event).0 && ends(event).1 <= ends(outer).1 + 0.002;
            assert_eq!(named("target").filter(|outer| outer["tid"] == event["tid"]).filter(holds).count(), 1);
        }
    }
    assert!(named("add").any(|event| event["tid"] != named("add").next().unwrap()["tid"]));
}

#[test]
fn a_full_disk_ends_the_profile_but_not_the_program() {
    let run = || {
        add_thrice();
        let limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: both calls take plain values, and change only this process.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit);
        }
        (0..20).for_each(|_| add_thrice());
        fs::remove_file(env::temp_dir().join(format!("omp-full-{}.json", process::id()))).unwrap();
    };
    let pattern = env::temp_dir().join("omp-full-%p.json");
    let Some(output) = on_a_device(&[("LIBOMPTARGET_PROFILE", pattern.to_str().unwrap())], run) else { return };
    assert_eq!(output.matches("cannot be written").count(), 1, "{output}");
}

#[test]
fn bad_values_are_refused() {
    for variable in [
        ("LIBOMPTARGET_INFO", "all"),
        ("LIBOMPTARGET_INFO", "4294967296"),
        ("LIBOMPTARGET_PROFILE", "/no/such/folder/profile.json"),
        ("OMPX_SUMMARY", "2"),
        ("OMP_DISPLAY_ENV", "loud"),
    ] {
        in_own_process(&[variable], || assert_fails(ErrorKind::Environment, &[variable.0, variable.1], add_thrice));
    }
}

#[test]
fn the_environment_is_displayed_once() {
    for (value, is_verbose) in [("true", false), ("VERBOSE", true)] {
        let variables = [("OMP_DISPLAY_ENV", value), ("OMP_NUM_THREADS", "3,2"), ("LIBOMPTARGET_HEAP_SIZE", "1M")];
        let Some(output) = in_own_process(&variables, add_thrice) else { continue };
        assert!(output.starts_with("OPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP='202111'\n"), "{output}");
        assert_eq!(output.matches("[host] OMP_NUM_THREADS='3'\n").count(), 1, "{output}");
        assert_eq!(output.contains("LIBOMPTARGET_HEAP_SIZE='1048576'"), is_verbose, "{output}");
        assert!(output.ends_with("OPENMP DISPLAY ENVIRONMENT END\n"), "{output}");
    }
    let output = in_own_process(&[("OMP_NUM_TEAMS", "7")], || omp::display_env(false).unwrap());
    output.inspect(|output| assert!(output.contains("OMP_NUM_TEAMS='7'"), "{output}"));
}

#[test]
fn a_device_describes_itself() {
    let run = || {
        // SAFETY: it sends this process's standard output to its standard error, and then back.
        let printed_to_errors = |print: &dyn Fn()| unsafe {
            let output = libc::dup(1);
            libc::dup2(2, 1);
            print();
            libc::dup2(output, 1);
        };
        printed_to_errors(&|| {
            (0..=omp::get_num_devices()).for_each(|device| omp::ext::print_device_info(device).unwrap())
        });
        assert_eq!(omp::ext::print_device_info(99).unwrap_err().kind(), ErrorKind::NoDevice);
    };
    let Some(output) = in_own_process(&[("OMP_NUM_THREADS", "5")], run) else { return };
    let name = omp::ext::device_name(0).unwrap();
    assert!(output.starts_with(&format!("device 0: {name}\n")) && output.ends_with("host threads: 5\n"), "{output}");
    assert_eq!(output.contains("compute capability"), omp::ext::name(0).unwrap() == "cuda", "{output}");
}

#[test]
fn a_region_prints_floating_point_numbers() {
    #[target]
    fn show(x: f64) {
        eprintln!("<{x} {:9.3} {}>", x * 1e4, x * 1e-7);
    }
    let output = in_own_process(&[], || show(0.1));
    output.inspect(|output| assert!(output.contains("<0.1  1000.000 0.00000001>\n"), "{output}"));
}
