//! A thread: its registers and its chain of calls.

use std::ops::{Index, IndexMut};

use super::bus::Bus;
use super::interpret::{self, Meter, Pause, Stop};
use super::stack::Stack;
use crate::address;
use crate::order::History;
use crate::ptx::{Call, Function, Parameter, Slot};
use crate::status::{Result, bail, error};

pub struct Thread<'m> {
    pub control: Control<'m>,
    pub stack: Stack,
    pub history: History,
    pub instructions: u64,
}

impl<'m> Thread<'m> {
    pub fn new(entry: &'m Function) -> Self {
        Self {
            control: Control { frame: Frame::outermost(entry), callers: Vec::new(), slots: Vec::new() },
            stack: Stack::default(),
            history: History::default(),
            instructions: 0,
        }
    }

    pub fn start(&mut self, entry: &'m Function, history: History) {
        self.history = history;
        self.instructions = 0;
        self.control.frame = Frame::outermost(entry);
        self.control.callers.clear();
        self.control.slots.clone_from(&entry.frame);
        self.control.registers()[Slot::FRAME] = self.stack.reset(entry.stack_size);
    }
}

/// The slots of the running function.
pub struct Registers<'t>(&'t mut [u64]);

impl Index<Slot> for Registers<'_> {
    type Output = u64;

    #[inline]
    fn index(&self, slot: Slot) -> &u64 {
        &self.0[slot.0 as usize]
    }
}

impl IndexMut<Slot> for Registers<'_> {
    #[inline]
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.0[slot.0 as usize]
    }
}

#[derive(Clone, Copy)]
struct Frame<'m> {
    function: &'m Function,
    next_step: usize,
    first_slot: usize,
}

impl<'m> Frame<'m> {
    fn outermost(function: &'m Function) -> Self {
        Self { function, next_step: 0, first_slot: 0 }
    }
}

struct Caller<'m> {
    frame: Frame<'m>,
    call: &'m Call,
    stack_top: u64,
}

pub struct Control<'m> {
    frame: Frame<'m>,
    callers: Vec<Caller<'m>>,
    slots: Vec<u64>,
}

impl<'m> Control<'m> {
    pub fn registers(&mut self) -> Registers<'_> {
        Registers(&mut self.slots[self.frame.first_slot..])
    }

    pub fn function(&self) -> &'m Function {
        self.frame.function
    }

    /// The line of the step last begun.
    pub fn line(&self) -> u32 {
        self.frame.function.steps[self.frame.next_step - 1].line
    }

    pub fn run(&mut self, bus: &mut Bus<'_, 'm>, meter: &mut Meter) -> Result<Stop<'m>> {
        loop {
            let Frame { function, next_step, first_slot } = &mut self.frame;
            let registers = Registers(&mut self.slots[*first_slot..]);
            match interpret::run(function, next_step, registers, bus, meter)? {
                Pause::Stop(stop) => return Ok(stop),
                Pause::Call(call) => self.enter(call, bus)?,
                Pause::Return => match self.callers.pop() {
                    Some(caller) => self.return_to(caller, bus.stack)?,
                    None => return Ok(Stop::Exited),
                },
            }
        }
    }

    fn enter(&mut self, call: &'m Call, bus: &mut Bus<'_, 'm>) -> Result {
        let target = self.registers()[call.callee];
        let function = address::function_at(target)
            .and_then(|index| bus.grid.launch.module.callee(index))
            .ok_or_else(|| error!(InvalidPc, "call to {target:#x}, which is no function"))?;
        if !sizes(&call.arguments).eq(sizes(&function.parameters)) || !sizes(&call.results).eq(sizes(&function.results))
        {
            bail!(IllegalInstruction, "the call does not match the signature of `{}`", function.name);
        }

        let (stack_top, outer) = (bus.stack.top(), self.registers()[Slot::FRAME]);
        // A call takes some stack even if the callee needs none, so that recursion has a limit.
        let inner = bus.stack.push(function.stack_size.max(16), function.stack_alignment)?;
        let limit = bus.grid.launch.stack_limit;
        // A driver sizes the stack itself for any other chain of calls.
        let is_unbounded =
            |frame: &Frame<'_>| std::ptr::eq(frame.function, function) || frame.function.uses.indirect_calls;
        if bus.stack.len() > limit
            && (is_unbounded(&self.frame) || self.callers.iter().any(|it| is_unbounded(&it.frame)))
        {
            bail!(IllegalAddress, "stack overflow: a call of `{}` goes past the limit of {limit} bytes", function.name);
        }
        bus.stack.pass((outer, &call.arguments), (inner, &function.parameters));

        let frame = Frame { function, next_step: 0, first_slot: self.slots.len() };
        let frame = std::mem::replace(&mut self.frame, frame);
        self.callers.push(Caller { frame, call, stack_top });
        self.slots.extend(&function.frame);
        self.registers()[Slot::FRAME] = inner;
        Ok(())
    }

    fn return_to(&mut self, caller: Caller<'m>, stack: &mut Stack) -> Result {
        let inner = self.registers()[Slot::FRAME];
        let callee = std::mem::replace(&mut self.frame, caller.frame);
        self.slots.truncate(callee.first_slot);
        let outer = self.registers()[Slot::FRAME];
        stack.pass((inner, &callee.function.results), (outer, &caller.call.results));
        stack.pop_to(caller.stack_top)
    }
}

fn sizes(parameters: &[Parameter]) -> impl Iterator<Item = usize> {
    parameters.iter().map(|parameter| parameter.size)
}
