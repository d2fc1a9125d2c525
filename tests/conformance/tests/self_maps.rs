//! `requires self_maps`. It holds for the whole program, so it has a program of its own.

use omp::prelude::*;

omp!(requires self_maps);

#[test]
#[offload]
fn a_mapped_variable_is_its_own_storage() {
    conformance::in_own_process(&[("OMPX_DEVICES", "emulated")], || {
        let mut seen = [0];
        #[omp(metadirective when(implementation = {requires(self_maps, unified_address)}: target map(to: seen)))]
        {
            seen[0] = if omp::is_initial_device() { 0 } else { seen.as_ptr().addr() };
        }
        assert_eq!(seen[0], seen.as_ptr().addr());
    });
}
