//! Where a host thread last panicked. A panic's payload does not say; only the hook is told.

use std::cell::Cell;
use std::sync::Once;
use std::{panic, thread};

thread_local! {
    static LAST: Cell<Option<String>> = const { Cell::new(None) };
}

/// Puts a hook that notes each panic's place before the program's own.
pub(crate) fn watch() {
    static WATCHING: Once = Once::new();
    // A thread that is panicking may not change the hook.
    if !thread::panicking() {
        WATCHING.call_once(|| {
            let programs = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                set(info.location().map(ToString::to_string));
                programs(info);
            }));
        });
    }
}

pub(crate) fn take() -> Option<String> {
    LAST.try_with(Cell::take).ok().flatten()
}

/// For a thread that carries on with another's panic.
pub(crate) fn set(place: Option<String>) {
    // A thread that is ending has nobody to tell.
    _ = LAST.try_with(|last| last.set(place));
}
