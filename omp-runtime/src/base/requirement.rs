//! What the program `requires` of its devices.

use std::sync::OnceLock;

use super::error::Site;

/// An `omp!(requires unified_shared_memory)`.
pub enum Requirement {}

static REQUIRED_AT: OnceLock<&Site> = OnceLock::new();

impl Requirement {
    pub fn register(site: &'static Site) {
        REQUIRED_AT.get_or_init(|| site);
    }

    pub(crate) fn unified_shared_memory() -> Option<&'static Site> {
        REQUIRED_AT.get().copied()
    }

    pub(crate) fn shares_host_memory() -> bool {
        Self::unified_shared_memory().is_some()
    }
}
