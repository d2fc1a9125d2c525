//! Mends what NVPTX drops from an atomic update: its ordering, and its scope.

use crate::llvm::{Builder, Opcode, Ordering, Scope, Type, Value};

/// LLVM 22 drops the scope of an `atomicrmw`, so these lines enclose the `atom` that [`restore_scopes`] must mend.
const MARKS: [&str; 2] = ["// system scope", "// end of system scope"];

pub fn set_scope(atomic: Value, scope: Scope) {
    atomic.set_scope(scope);
    if atomic.opcode() != Opcode::AtomicUpdate {
        return;
    }
    surround_with_fences(atomic, scope);
    if scope == Scope::System {
        let ty = Type::function(&[], Type::void());
        for (builder, mark) in [Builder::before(atomic), Builder::after(atomic)].iter().zip(MARKS) {
            builder.call_pointer(ty, Value::assembly(ty, mark, "~{memory}"), &[]);
        }
    }
}

/// NVPTX emits a relaxed `atom` for `atomicrmw`, whatever its ordering.
fn surround_with_fences(update: Value, scope: Scope) {
    use Ordering::*;
    let (before, after) = match update.ordering() {
        Relaxed => (None, None),
        Acquire => (None, Some(AcqRel)),
        Release => (Some(AcqRel), None),
        AcqRel => (Some(AcqRel), Some(AcqRel)),
        SeqCst => (Some(SeqCst), Some(AcqRel)),
    };
    update.set_ordering(Relaxed);
    if let Some(ordering) = before {
        Builder::before(update).fence(ordering).set_scope(scope);
    }
    if let Some(ordering) = after {
        Builder::after(update).fence(ordering).set_scope(scope);
    }
}

pub fn restore_scopes(ptx: &str) -> String {
    let mut parts = ptx.split(MARKS[0]);
    let mut mended = String::from(parts.next().unwrap_or_default());
    for part in parts {
        // An update that has become a loop has its scope, and its end may lie anywhere.
        let block = part.split("\n$L__BB").next().unwrap_or_default();
        let marked = block.split(MARKS[1]).next().unwrap_or_default();
        let lacks_scope = marked.contains("\tatom.") && !marked.contains(".sys.");
        mended += MARKS[0];
        mended += &part.replacen("\tatom.", "\tatom.relaxed.sys.", lacks_scope.into());
    }
    mended
}
