//! Which functions each may call.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Kind, Module, Type, Value};

/// A call through a pointer may go to any function of its signature whose address is taken.
pub struct CallGraph<'m>(HashMap<Value<'m>, HashSet<Value<'m>>>);

impl<'m> CallGraph<'m> {
    pub fn of(module: &'m Module) -> Self {
        let mut defined = module.functions();
        defined.retain(|function| !function.is_declaration());
        let mut pointed_to = HashMap::<Type, Vec<_>>::new();
        for &function in defined.iter().filter(|function| function.calls().len() < function.users().len()) {
            pointed_to.entry(function.content_type()).or_default().push(function);
        }
        let targets = |instruction: Value<'m>| match instruction.callee() {
            _ if is_indirect_call(instruction) => {
                pointed_to.get(&instruction.called_type()).cloned().unwrap_or_default()
            }
            Some(callee) if callee.kind() == Kind::Function && !callee.is_declaration() => vec![callee],
            _ => Vec::new(),
        };
        let callees = |function: Value<'m>| function.instructions().into_iter().flat_map(targets).collect();
        Self(defined.into_iter().map(|function| (function, callees(function))).collect())
    }

    /// Those that the module defines.
    pub fn callees(&self, function: Value<'m>) -> impl Iterator<Item = Value<'m>> {
        self.0.get(&function).into_iter().flatten().copied()
    }

    /// By one call or more.
    pub fn reached_from(&self, function: Value<'m>) -> HashSet<Value<'m>> {
        let (mut reached, mut pending) = (HashSet::new(), vec![function]);
        while let Some(caller) = pending.pop() {
            pending.extend(self.callees(caller).filter(|&callee| reached.insert(callee)));
        }
        reached
    }

    pub fn may_recurse(&self, function: Value<'m>) -> bool {
        self.reached_from(function).contains(&function)
    }

    /// Whether a call of `function` may come to one of `instructions`.
    pub fn may_run(&self, function: Value<'m>, instructions: &[Value<'m>]) -> bool {
        let reached = self.reached_from(function);
        instructions.iter().map(|it| it.function()).any(|holder| holder == function || reached.contains(&holder))
    }
}

pub fn is_indirect_call(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| !matches!(callee.kind(), Kind::Function | Kind::Asm))
}
