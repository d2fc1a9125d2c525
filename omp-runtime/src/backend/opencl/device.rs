//! What a driver says of one of its devices.

use omp_abi::image::Vendor;
use omp_abi::spirv::{Feature, Program, WARP_WIDTH, has_sub_groups, missing_settings};
use opencl_sys::*;

use super::driver::{Core, Query};
use crate::backend::{Driver, Hardware};
use crate::exec::geometry::MAX_THREADS;

const INTEL: usize = 0x8086;
const SPIRV: &str = "SPIR-V_1.2";
const USM: &str = "cl_intel_unified_shared_memory";

#[derive(Clone, Copy)]
pub(super) struct Device {
    pub core: &'static Core,
    pub id: cl_device_id,
}

impl Device {
    pub fn info(self, what: cl_device_info) -> impl Query {
        // SAFETY: the device is the driver's, and a query passes a buffer with its size.
        move |len, value, needed| unsafe { (self.core.clGetDeviceInfo)(self.id, what, len, value, needed) }
    }

    /// 0 for what the driver does not know.
    pub fn number(self, what: cl_device_info) -> usize {
        self.info(what).number().unwrap_or(0)
    }

    /// Whether the bit field `what` has all of `bits`.
    pub fn has(self, what: cl_device_info, bits: cl_bitfield) -> bool {
        self.number(what) as cl_bitfield & bits == bits
    }

    fn lists(self, what: cl_device_info, word: &str) -> bool {
        self.info(what).text().split_whitespace().any(|listed| listed == word)
    }

    pub fn name(self) -> String {
        self.info(CL_DEVICE_NAME).text()
    }

    pub fn is_gpu(self) -> bool {
        self.has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU)
    }

    pub fn is_intels(self) -> bool {
        self.number(CL_DEVICE_VENDOR_ID) == INTEL
    }

    /// Whether its memory is the host's, as an integrated GPU's is.
    pub fn is_integrated(self) -> bool {
        self.number(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0
    }

    /// Whether it has what every program needs.
    pub fn takes_programs(self) -> Result<(), String> {
        let reaches = |memory| self.has(memory, CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL);
        let lacking = if !self.lists(CL_DEVICE_IL_VERSION, SPIRV) {
            "SPIR-V 1.2"
        } else if !self.lists(CL_DEVICE_EXTENSIONS, USM) || !reaches(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL) {
            USM
        } else if self.number(CL_DEVICE_ADDRESS_BITS) != 64 {
            "64-bit addresses"
        // OpenCL 2 has them always, and so lacks the question.
        } else if self.info(CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT).number() == Some(0) {
            "generic pointers"
        } else if let Some(settings) = missing_settings(&self.info(CL_DEVICE_VERSION).text()) {
            return Err(format!("{} gives wrong results unless the environment has {settings}", self.name()));
        } else {
            return Ok(());
        };
        Err(format!("{} lacks {lacking}", self.name()))
    }

    /// Whether it has what this program's kernels need.
    pub fn suits(self, program: &Program) -> Result<(), String> {
        let mut needs: Vec<_> =
            program.modules.iter().flat_map(|module| module.features.iter().map(|&it| (it, module.symbol))).collect();
        needs.sort_unstable();
        needs.dedup_by_key(|&mut (feature, _)| feature);
        let Some((feature, entry)) = needs.into_iter().find(|&(feature, _)| !self.offers(feature)) else {
            return Ok(());
        };
        let what = match feature {
            Feature::Float64 => "`f64`".into(),
            Feature::Atomics64 => "64-bit atomics".into(),
            Feature::SubGroups => format!("independent sub-groups of {WARP_WIDTH} threads"),
        };
        let region = entry.rsplit_once('_').map_or(entry, |(region, _)| region);
        let unless = if feature == Feature::SubGroups { " unless it is built with OMPX_SUB_GROUPS=none" } else { "" };
        Err(format!("{} has no {what}, which a region in `{region}` needs{unless}", self.name()))
    }

    fn offers(self, feature: Feature) -> bool {
        let extension = |name| self.lists(CL_DEVICE_EXTENSIONS, name);
        match feature {
            Feature::Float64 => extension("cl_khr_fp64"),
            Feature::Atomics64 => extension("cl_khr_int64_base_atomics") && extension("cl_khr_int64_extended_atomics"),
            // A driver that lists no sizes takes the one that a kernel asks for.
            Feature::SubGroups => {
                let sizes = self.info(CL_DEVICE_SUB_GROUP_SIZES_INTEL).sizes();
                has_sub_groups(&self.info(CL_DEVICE_VERSION).text(), &self.info(CL_DEVICE_EXTENSIONS).text())
                    && sizes.is_none_or(|sizes| sizes.contains(&(WARP_WIDTH as usize)))
            }
        }
    }

    pub fn hardware(self, driver: Driver) -> Hardware {
        const FULL_ACCESS: cl_bitfield = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL
            | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL
            | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
        let (units, team_memory) = (self.number(CL_DEVICE_MAX_COMPUTE_UNITS), self.number(CL_DEVICE_LOCAL_MEM_SIZE));
        // An Intel GPU counts its vector engines as units, though a team runs on a whole Xe-core of them.
        let engines = self.number(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL);
        let (processors, resident_threads) = match engines * self.number(CL_DEVICE_NUM_THREADS_PER_EU_INTEL) {
            warps @ 1.. if self.is_gpu() => (units / engines, warps * WARP_WIDTH as usize),
            _ => (units, MAX_THREADS as usize),
        };
        Hardware {
            kind: "opencl",
            driver,
            name: self.name(),
            architecture: Vendor::Intel.architecture(),
            instruction_set: Vendor::Intel.architecture(),
            memory: self.number(CL_DEVICE_GLOBAL_MEM_SIZE),
            processors: processors.max(1),
            warp: WARP_WIDTH as usize,
            resident_threads,
            resident_teams: 32,
            usual_team_memory: team_memory,
            most_team_memory: team_memory,
            reaches_host_memory: self.has(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL, FULL_ACCESS),
            has_host_atomics: self.has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU)
                || self.has(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL, FULL_ACCESS),
            pins_host_memory: false,
        }
    }
}
