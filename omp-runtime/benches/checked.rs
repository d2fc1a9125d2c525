//! Times four loops whose writes are checked as they run, beside the same loops with a promise.
//!
//! Under cuda-sim it counts their instructions instead.

use std::ffi::{CStr, CString, c_char};
use std::time::Instant;

use omp::prelude::*;

const ROUNDS: usize = 15;

struct Inputs {
    x: Vec<f64>,
    /// A random permutation.
    places: Vec<usize>,
    /// Of rows with 1 to 15 elements.
    starts: Vec<usize>,
}

type Shape = fn(&mut [f64], &Inputs);

macro_rules! shapes {
    ($name:ident, $y:ident, $($clause:tt)*) => {
        const $name: [Shape; 4] = {
            #[offload]
            fn scatter($y: &mut [f64], Inputs { x, places, .. }: &Inputs) {
                #[omp(target teams distribute parallel for $($clause)*)]
                for i in 0..x.len() {
                    $y[places[i]] = x[i];
                }
            }

            #[offload]
            fn periodic_shift($y: &mut [f64], Inputs { x, .. }: &Inputs) {
                #[omp(target teams distribute parallel for $($clause)*)]
                for i in 0..x.len() {
                    $y[(i + 7) % x.len()] = x[i];
                }
            }

            #[offload]
            fn red_black($y: &mut [f64], _: &Inputs) {
                let n = $y.len().isqrt();
                #[omp(target teams distribute parallel for collapse(2) $($clause)*)]
                for i in 1..n - 1 {
                    for j in 1..n - 1 {
                        if (i + j) % 2 == 0 {
                            let at = i * n + j;
                            $y[at] = 0.25 * ($y[at - n] + $y[at + n] + $y[at - 1] + $y[at + 1]);
                        }
                    }
                }
            }

            #[offload]
            fn sparse_rows($y: &mut [f64], Inputs { x, starts, .. }: &Inputs) {
                #[omp(target teams distribute parallel for $($clause)*)]
                for row in 0..starts.len() - 1 {
                    for at in starts[row]..starts[row + 1] {
                        $y[at] += x[row];
                    }
                }
            }

            [scatter, periodic_shift, red_black, sparse_rows]
        };
    };
}

shapes!(CHECKED, y, ompx_checked(y));
shapes!(PROMISED, y, unsafe(ompx_disjoint(y)));

/// The instructions that cuda-sim has run, if it is the driver.
fn instructions() -> Option<u64> {
    const COUNT: &CStr = c"cudaSimCount";
    let driver = CString::new(std::env::var("OMPX_CUDA_DRIVER").ok()?).ok()?;
    // SAFETY: it is the library that the runtime loads, and that is the function's type.
    unsafe {
        let symbol = libc::dlsym(libc::dlopen(driver.as_ptr(), libc::RTLD_NOW), COUNT.as_ptr());
        let count: Option<unsafe extern "C" fn(*const c_char) -> u64> = std::mem::transmute(symbol);
        Some(count?(c"instructions".as_ptr()))
    }
}

/// Instructions, or the least of several times in nanoseconds.
fn cost(mut run: impl FnMut()) -> f64 {
    if let Some(before) = instructions() {
        run();
        return (instructions().unwrap_or(before) - before) as f64;
    }
    let time = |_| {
        let start = Instant::now();
        run();
        start.elapsed().as_nanos()
    };
    (0..ROUNDS).map(time).min().expect("there are rounds") as f64
}

#[offload]
fn main() {
    let (len, unit) = if instructions().is_some() { (1 << 16, "instructions") } else { (1 << 22, "ns") };
    let mut random = fastrand::Rng::with_seed(1);
    let mut places = Vec::from_iter(0..len);
    random.shuffle(&mut places);
    let starts = std::iter::successors(Some(0), |start| Some(start + random.usize(1..16))).take_while(|&it| it <= len);
    let (inputs, mut y) = (Inputs { x: vec![1.0; len], places, starts: starts.collect() }, vec![0.0; len]);
    println!("{unit} for each of {len} elements\n{:16}{:>10}{:>10}{:>10}", "", "checked", "promised", "ratio");
    #[omp(target data map(to: y, inputs.x, inputs.places, inputs.starts))]
    {
        for (number, name) in ["scatter", "periodic shift", "red-black sweep", "sparse rows"].into_iter().enumerate() {
            let [checked, promised] = [CHECKED, PROMISED].map(|all| cost(|| all[number](&mut y, &inputs)) / len as f64);
            println!("{name:16}{checked:>10.2}{promised:>10.2}{:>10.1}", checked / promised);
        }
    }
}
