//! The `interop` directive.

use conformance::{assert_fails, device, is_on_gpu};
use omp::prelude::*;
use omp::{ErrorKind, ForeignRuntime, Interop};

#[test]
fn only_a_gpu_has_handles() {
    let (mut plain, mut first, mut second) = (Interop::NONE, Interop::NONE, Interop::default());
    omp!(interop init(target: plain) init(prefer_type("hip", opencl, omp_ifr_cuda_driver, "cuda"), target, targetsync: first));
    omp!(interop init(targetsync: second) device(omp::get_default_device()));
    let on_gpu = is_on_gpu();
    assert_eq!([&plain, &first, &second].map(Interop::is_none), [!on_gpu; 3]);
    let runtimes = match device() {
        "cuda" => Some((ForeignRuntime::Cuda, ForeignRuntime::CudaDriver)),
        "opencl" => Some((ForeignRuntime::OpenCl, ForeignRuntime::OpenCl)),
        _ => None,
    };
    assert_eq!(plain.foreign_runtime().zip(first.foreign_runtime()), runtimes);
    assert_eq!(plain.device_num(), on_gpu.then(omp::get_default_device));
    assert_eq!([plain.vendor() == Some("nvidia"), plain.device().is_some()], [device() == "cuda"; 2]);
    assert_eq!([plain.platform().is_some(), plain.device_handle().is_some()], [device() == "opencl"; 2]);
    assert_eq!((plain.targetsync(), plain.device_context()), (None, first.device_context()));
    assert_eq!(first.targetsync() != second.targetsync(), on_gpu);
    omp!(interop use(first) destroy(first) destroy(first));
    assert!(first.is_none() && first.targetsync().is_none());
}

struct Library {
    object: Interop,
    data: Vec<i32>,
}

impl Library {
    #[offload]
    fn start(&mut self, device: i32) {
        #[omp(target data map(tofrom: self.data))]
        {
            omp!(interop init(targetsync: self.object) device(device));
        }
    }
}

#[test]
fn the_device_clause_chooses() {
    let mut library = Library { object: Interop::NONE, data: vec![1] };
    library.start(omp::get_default_device());
    assert_fails(ErrorKind::NoDevice, &["`interop` at", "no device 99"], || library.start(99));
    assert_eq!(library.object.is_none(), !is_on_gpu());
    library.start(omp::INITIAL_DEVICE);
    assert!(library.object.is_none());
}
