//! Multiplies mapped matrices with cuBLAS, between two target regions, without a copy in between.
//!
//! `cargo omp run --release --example cublas -- --size 2048`

use std::error::Error;
use std::ffi::{OsString, c_int, c_void};
use std::process::ExitCode;
use std::ptr;

use clap::Parser;
use libloading::Library;
use omp::prelude::*;
use omp::{DeviceSliceMut, Interop};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Multiplies mapped matrices with cuBLAS.
#[derive(Parser)]
struct Options {
    /// The number of rows and columns
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
    /// The files to try for cuBLAS
    #[arg(long, value_name = "FILE", default_values = ["libcublas.so.13", "libcublas.so.12", "libcublas.so.11"])]
    library: Vec<OsString>,
}

type Handle = *mut c_void;
type Dgemm = unsafe extern "C" fn(
    handle: Handle,
    transpose_a: c_int,
    transpose_b: c_int,
    m: c_int,
    n: c_int,
    k: c_int,
    alpha: &f64,
    a: *const f64,
    a_stride: c_int,
    b: *const f64,
    b_stride: c_int,
    beta: &f64,
    c: *mut f64,
    c_stride: c_int,
) -> c_int;

/// A cuBLAS handle that queues its work on the stream of an interop object.
struct Blas<'a> {
    library: Library,
    handle: Handle,
    object: &'a Interop,
}

fn check(function: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{function} has failed with status {status}").into()) }
}

impl<'a> Blas<'a> {
    fn new(library: Library, object: &'a Interop) -> Result<Self> {
        let (stream, mut handle) = (object.targetsync().ok_or("the device has no stream")?, ptr::null_mut());
        // SAFETY: these are the signatures in `cublas_api.h`, and `interop` has made the context current.
        unsafe {
            let create = library.get::<unsafe extern "C" fn(&mut Handle) -> c_int>("cublasCreate_v2");
            let create = create.map_err(|_| "the library is not cuBLAS: it has no cublasCreate_v2")?;
            check("cublasCreate", create(&mut handle))?;
            let this = Self { library, handle, object };
            let set_stream = this.library.get::<unsafe extern "C" fn(Handle, Handle) -> c_int>("cublasSetStream_v2")?;
            check("cublasSetStream", set_stream(handle, stream)).map(|()| this)
        }
    }

    /// `c = a b`, for matrices of `n` by `n` that are stored by rows.
    fn multiply(&self, n: usize, [a, b]: [&DeviceSliceMut<f64>; 2], c: &mut DeviceSliceMut<f64>) -> Result<()> {
        assert_eq!([a.len(), b.len(), c.len()], [n * n; 3]);
        let (n, a, b, c) = (c_int::try_from(n)?, a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
        // SAFETY: that is its signature, and the matrices stay borrowed until the stream has finished.
        // cuBLAS stores by columns, so it is given the transposed product.
        let status = unsafe {
            self.library.get::<Dgemm>("cublasDgemm_v2")?(self.handle, 0, 0, n, n, n, &1.0, b, n, a, n, &0.0, c, n)
        };
        omp!(interop use(self.object));
        check("cublasDgemm", status)
    }
}

impl Drop for Blas<'_> {
    fn drop(&mut self) {
        // SAFETY: that is its signature, and the handle is not used again.
        unsafe {
            if let Ok(destroy) = self.library.get::<unsafe extern "C" fn(Handle) -> c_int>("cublasDestroy_v2") {
                destroy(self.handle);
            }
        }
    }
}

/// Gives the largest error of the product. No matrix is ever copied.
#[offload]
fn multiply_and_check(blas: &Blas, n: usize) -> Result<f64> {
    let [mut a, mut b, mut c] = [(); 3].map(|()| vec![0.0; n * n]);
    let mut largest = 0.0_f64;
    #[omp(target data map(alloc: a, b, c))]
    {
        #[omp(target teams distribute parallel for collapse(2))]
        for i in 0..n {
            for j in 0..n {
                a[i * n + j] = (i + j) as f64;
                b[i * n + j] = (j + 1) as f64;
            }
        }
        #[omp(target data use_device_addr(a, b, c))]
        {
            blas.multiply(n, [&a, &b], &mut c)?;
        }
        #[omp(target teams distribute parallel for collapse(2) reduction(max: largest))]
        for i in 0..n {
            for j in 0..n {
                let wanted = ((n * i + n * (n - 1) / 2) * (j + 1)) as f64;
                let error = (c[i * n + j] - wanted).abs();
                largest = largest.max(if error.is_nan() { f64::INFINITY } else { error });
            }
        }
    }
    Ok(largest)
}

fn run(options: &Options) -> Result<()> {
    let mut object = Interop::NONE;
    omp!(interop init(prefer_type("cuda"), targetsync: object));
    let Some(device) = object.device_num().filter(|_| object.foreign_runtime() == Some(omp::ForeignRuntime::Cuda))
    else {
        println!("skipped: cuBLAS needs an NVIDIA GPU, and the default device is not one");
        return Ok(());
    };
    // SAFETY: cuBLAS's initialisers ask nothing of their caller.
    let Some(library) = options.library.iter().find_map(|name| unsafe { Library::new(name) }.ok()) else {
        println!("skipped: there is no cuBLAS in {:?}; name it with --library", options.library);
        return Ok(());
    };
    let error = multiply_and_check(&Blas::new(library, &object)?, options.size.into())?;
    omp!(interop destroy(object));
    // All sums are integers that an f64 holds, so any order of addition is exact.
    if error != 0.0 {
        return Err(format!("the product is wrong by up to {error}").into());
    }
    println!("the product by cuBLAS on {} is right", omp::ext::device_name(device)?);
    Ok(())
}

fn main() -> ExitCode {
    match omp::catch(|| run(&Options::parse())).unwrap_or_else(|error| Err(error.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
