//! Stands in for `protection.rs` on a platform without protection keys, where nothing is withheld.

pub(super) enum Withheld {}

pub(crate) enum Admitted {}

pub(super) unsafe fn withhold(_: impl Iterator<Item = *mut [u8]>) -> Option<Withheld> {
    None
}

pub(crate) fn admit() -> Option<Admitted> {
    None
}

pub(crate) fn renounce() {}
