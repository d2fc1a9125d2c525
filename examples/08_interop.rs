//! Lesson 8: sharing the device with other software.
//!
//! `cargo omp run --example 08_interop`
//!
//! `cublas.rs` goes on from here with a real library.

use omp::Interop;
use omp::prelude::*;

// This stands for a library that takes device addresses: it maps nothing, and copies nothing.
#[target(has_device_addr(x))]
fn library_negate(x: &mut omp::DeviceSliceMut<'_, i32>) {
    #[omp(teams distribute parallel for)]
    for i in 0..x.len() {
        x[i] = -x[i];
    }
}

#[offload]
fn square_and_negate(x: &mut [i32]) {
    #[omp(target data map(tofrom: x))]
    {
        #[omp(target teams distribute parallel for)]
        for value in x.iter_mut() {
            *value *= *value;
        }
        // In this block the name means the device's copy, whose address a library can take.
        #[omp(target data use_device_addr(x))]
        {
            println!("the device's copy is at {:p}", x.as_ptr());
            library_negate(&mut x);
        }
    }
}

/// A library that queues work wants a context and a stream. Only a GPU has them.
#[offload]
fn show_stream() {
    let mut object = Interop::NONE;
    omp!(interop init(targetsync: object));
    match object.targetsync() {
        Some(stream) => println!("a library could queue its work on the stream {stream:p}"),
        None => println!("this device has no streams"),
    }
    // This waits for whatever was queued there.
    omp!(interop destroy(object));
}

fn main() {
    let mut x = [1, 2, 3, 4];
    println!("the host's copy is at {:p}", x.as_ptr());
    square_and_negate(&mut x);
    assert_eq!(x, [-1, -4, -9, -16]);
    show_stream();
}
