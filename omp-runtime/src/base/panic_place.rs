//! Where a host thread last panicked. A panic's payload does not say; only the hook is told.

use std::cell::Cell;
use std::sync::Once;
use std::{panic, thread};

thread_local! {
    static LAST: Cell<Option<String>> = const { Cell::new(None) };
    static IS_TRYING: Cell<bool> = const { Cell::new(false) };
}

/// Puts a hook that notes each panic's place before the program's own.
pub(crate) fn watch() {
    static WATCHING: Once = Once::new();
    // A thread that is panicking may not change the hook.
    if !thread::panicking() {
        WATCHING.call_once(|| {
            let programs = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !IS_TRYING.get() {
                    set(info.location().map(ToString::to_string));
                    programs(info);
                }
            }));
        });
    }
}

/// Runs the user's code ahead of its turn. Its panic is not the program's, so it is not shown, unless it aborts.
#[inline(always)]
pub(crate) fn try_quietly<R>(trial: impl FnOnce() -> R) -> Option<R> {
    watch();
    let was_trying = IS_TRYING.replace(cfg!(panic = "unwind"));
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(trial));
    IS_TRYING.set(was_trying);
    outcome.ok()
}

pub(crate) fn take() -> Option<String> {
    LAST.try_with(Cell::take).ok().flatten()
}

/// For a thread that carries on with another's panic.
pub(crate) fn set(place: Option<String>) {
    // A thread that is ending has nobody to tell.
    _ = LAST.try_with(|last| last.set(place));
}
