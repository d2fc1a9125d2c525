//! Data that `cust` and the regions hand to each other.

use conformance::{assert_fails, in_own_process};
use omp::cust::error::CudaError;
use omp::cust::memory::{self, CopyDestination, UnifiedBuffer};
use omp::cust::module::Module;
use omp::cust::stream::{Stream, StreamFlags};
use omp::cust::{self, launch};
use omp::prelude::*;
use omp::{ErrorKind, Interop};

use crate::lacks_cuda;

#[target(is_device_ptr(x), has_device_addr(y), if(offload))]
fn add(x: &memory::DeviceBuffer<f32>, y: &mut UnifiedBuffer<f32>, offload: bool) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] += x[i];
    }
}

#[test]
fn a_region_uses_custs_buffers_also_if_cust_starts_first() {
    if lacks_cuda() {
        return;
    }
    in_own_process(&[], || {
        let _context = cust::quick_init().unwrap();
        let x = memory::DeviceBuffer::from_slice(&[1.0, 2.0]).unwrap();
        let mut y = UnifiedBuffer::from_slice(&[10.0, 20.0]).unwrap();
        add(&x, &mut y, true);
        assert_eq!(y[..], [11.0, 22.0]);
        assert_fails(ErrorKind::Mapping, &["`x`", "is on device 0"], || add(&x, &mut y, false));
        assert_fails(ErrorKind::Panic, &["len is 0"], || {
            add(&memory::DeviceBuffer::from_slice(&[]).unwrap(), &mut y, true)
        });
        assert_eq!(memory::DeviceBuffer::<u8>::zeroed(1 << 50).unwrap_err(), CudaError::OutOfMemory);
    });
}

#[test]
#[offload]
fn custs_buffer_can_be_the_storage_of_host_data() {
    if lacks_cuda() {
        return;
    }
    let _context = cust::quick_init().unwrap();
    let (storage, mut x) = (memory::DeviceBuffer::from_slice(&[1, 2, 3]).unwrap(), [0; 3]);
    // SAFETY: the storage holds three values, and outlives the association.
    unsafe { omp::target_associate_ptr(x.as_ptr(), storage.as_device_ptr().as_mut_ptr(), 3, 0, 0) }.unwrap();
    #[omp(target teams distribute parallel for)]
    for i in 0..3 {
        x[i] *= 2;
    }
    omp::target_disassociate_ptr(&x, 0).unwrap();
    assert_eq!((storage.as_host_vec().unwrap(), x), (vec![2, 4, 6], [0; 3]));
}

#[test]
#[offload]
fn cust_launches_on_mapped_data_and_copies_from_it() {
    if lacks_cuda() {
        return;
    }
    let mut object = Interop::NONE;
    omp!(interop init(target: object));
    assert_eq!(cust::context::CurrentContext::get_device().map(|device| device.as_raw()).ok(), object.device());
    let module = Module::from_ptx(crate::entries::ptx(), &[]).unwrap();
    let stream = Stream::new(StreamFlags::DEFAULT, None).unwrap();
    let (x, mut y, mut seen) = (vec![1.0_f32, 2.0], vec![10.0_f32, 20.0], [0.0; 2]);
    #[omp(target data map(to: x) map(tofrom: y) use_device_addr(x, y))]
    {
        let (x_first, y_first, len) = (x.as_device_ptr(), y.as_device_ptr(), y.len());
        // SAFETY: the kernel gets two slices, and has ended before the copy.
        unsafe {
            launch!(module.saxpy<<<1, 32, 0, stream>>>(3.0_f32, x_first, len, y_first, len)).unwrap();
            stream.synchronize().unwrap();
            memory::DeviceSlice::from_raw_parts(y_first, len).copy_to(&mut seen).unwrap();
        }
    }
    assert_eq!((&y[..], seen), (&[13.0, 26.0][..], [13.0, 26.0]));
}
