//! The routines of an execution space.

use std::any::Any;
use std::cell::RefCell;
use std::sync::mpsc;
use std::thread;

use conformance::in_own_process;
use conformance::library::increment;
use omp::prelude::*;
use omp::{ErrorKind, ext};

#[test]
fn finalize_unmaps_and_the_runtime_starts_again() {
    in_own_process(&[], || {
        assert!(!ext::is_initialized());
        for _ in 0..2 {
            ext::initialize().unwrap();
            assert!(ext::is_initialized());
            let (mut x, kept) = (1, DeviceBuffer::from_slice(&[7]).unwrap());
            omp!(target enter data map(to: x));
            increment(&mut x);
            ext::finalize().unwrap();
            assert!(!ext::is_initialized());
            let is_host = omp::get_num_devices() == 0;
            assert_eq!(omp::target_is_present(&x, omp::get_default_device()), Ok(is_host));
            assert_eq!((x, kept.to_vec()), (if is_host { 2 } else { 1 }, Ok(vec![7])));
        }
        let mut x = 1;
        increment(&mut x);
        assert_eq!((x, ext::is_initialized()), (2, true));
    });
}

#[test]
fn finalize_does_not_take_a_resident_value() {
    in_own_process(&[], || {
        let mut x = Resident::new(1).unwrap();
        increment(x.device_mut());
        let outcome = ext::finalize().map_err(|error| error.kind());
        assert_eq!(outcome, if omp::get_num_devices() == 0 { Ok(()) } else { Err(ErrorKind::Mapping) });
        assert_eq!(x.into_inner(), Ok(2));
        assert_eq!(ext::finalize(), Ok(()));
    });
}

#[test]
#[offload]
fn finalize_follows_data_regions_that_have_ended() {
    in_own_process(&[], || {
        let mut x = 1;
        #[omp(target data map(tofrom: x))]
        {
            increment(&mut x);
        }
        drop(Resident::new(Vec::<i32>::new()));
        assert_eq!((x, ext::finalize()), (2, Ok(())));
    });
}

#[test]
fn finalize_disturbs_no_other_threads_regions() {
    in_own_process(&[], || {
        let worker = thread::spawn(|| {
            let mut x = 0;
            (0..100).for_each(|_| increment(&mut x));
            x
        });
        while !worker.is_finished() {
            ext::finalize().unwrap();
            thread::yield_now();
        }
        assert_eq!(worker.join().unwrap(), 100);
    });
}

#[test]
fn exit_is_clean_with_work_in_flight() {
    thread_local! {
        static LATE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    }
    let errors = in_own_process(&[], || {
        let mut object = omp::Interop::NONE;
        omp!(interop init(targetsync: object));
        let pinned = Buffer::filled_in(0, 10, ext::TARGET_HOST_MEM_ALLOC).unwrap();
        LATE.set(Some(Box::new((Resident::new(1).unwrap(), pinned, object))));
        if conformance::device() == "opencl" {
            return conformance::skip("at exit an OpenCL driver frees the memory that other threads still use");
        }
        let (started, has_started) = mpsc::sync_channel(1);
        thread::spawn(move || {
            while omp::catch(|| increment(&mut 0)).is_ok() {
                _ = started.try_send(());
            }
        });
        has_started.recv().unwrap();
    });
    errors.inspect(|errors| assert!(errors.lines().all(|line| line.starts_with("skipped ")), "{errors}"));
}

#[test]
fn the_configuration_describes_each_device() {
    in_own_process(&[("OMPX_DEVICES", "emulated:2"), ("OMP_DEFAULT_DEVICE", "1")], || {
        assert_eq!([0, 1, 2].map(ext::name), ["emulated", "emulated", "host"].map(Ok));
        assert_eq!(ext::name(3).unwrap_err().kind(), ErrorKind::NoDevice);
        let mut text = Vec::new();
        ext::print_configuration(&mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        let devices: Vec<_> = text.lines().filter(|line| line.starts_with("device")).collect();
        assert_eq!(devices, ["device 0: emulated", "device 1 (default): emulated", "device 2: host"]);
        assert!(text.contains(&format!("concurrency: {}\n", ext::concurrency(2).unwrap())), "{text}");
    });
    in_own_process(&[("OMP_NUM_THREADS", "none")], || {
        assert_eq!(ext::initialize().unwrap_err().kind(), ErrorKind::Environment);
        assert!(ext::print_configuration(Vec::new()).unwrap_err().to_string().contains("OMP_NUM_THREADS"));
        assert!(!ext::is_initialized());
    });
}
