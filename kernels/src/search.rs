//! Binary search, for many keys at once.

use omp::prelude::*;

/// Sets `places[i]` to the number of entries of `table`, which is sorted, that are below `keys[i]`.
#[target(map(from: places))]
pub fn lower_bounds(places: &mut [u32], table: &[f32], keys: &[f32]) {
    #[omp(teams distribute parallel for)]
    for i in 0..keys.len() {
        let key = keys[i];
        let (mut low, mut high) = (0, table.len());
        while low < high {
            let middle = (low + high) / 2;
            if table[middle] < key {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        places[i] = low as u32;
    }
}
