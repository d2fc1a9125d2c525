//! What a loop's body does in place of its header's `map` and `filter`.
//!
//! Each iteration makes the closure anew, so it must have no state.

#[inline(always)]
pub fn map<T, U>(item: T, change: impl Fn(T) -> U) -> U {
    change(item)
}

#[inline(always)]
pub fn filter<T>(item: &T, test: impl Fn(&T) -> bool) -> bool {
    test(item)
}
