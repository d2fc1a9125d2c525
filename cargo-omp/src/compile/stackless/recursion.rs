//! Merges functions that call each other in a cycle into one loop, with a stack in the thread's device memory.
//!
//! The stack grows upwards. A caller writes a header at its top: the place to return to, room for the result, and the
//! arguments. The callee makes that the start of its own *record*, which also has its slots, and the values that outlast
//! its calls.

use std::collections::{HashMap, HashSet};

use omp_abi::builtins::Builtin;
use omp_abi::image::Stack;

use crate::compile::call_graph::CallGraph;
use crate::compile::frames::{after_slots, hold_frame};
use crate::compile::kernel::Kernel;
use crate::compile::resumption::{self, keep_in_slot, resumption};
use crate::llvm::{
    AddressSpace, Attribute, Block, Builder, Form, Linkage, Module, Opcode, Operation, Position, Type, Value,
};

/// Of each record, and the room that its place to return to takes.
const ALIGN: u64 = 16;
/// The place to return to of a call from outside the cycle.
const OUTSIDE: u64 = 0;

/// Says whether there was a cycle.
pub fn lower(module: &Module, kernels: &mut [Kernel]) -> bool {
    let calls = CallGraph::of(module);
    let cycles = cycles(module, &calls);
    if cycles.is_empty() {
        return false;
    }
    let variable = |name| {
        let variable = module.add_variable(name, Type::pointer(), AddressSpace::Thread);
        variable.set_initializer(Some(Value::undefined(Type::pointer())));
        variable.set_linkage(Linkage::Internal);
        variable
    };
    let stack = ThreadStack { module, bottom: variable("omp_stack_bottom"), top: variable("omp_stack_top") };

    let recursive: HashSet<_> = cycles.iter().flatten().collect();
    for kernel in kernels {
        let reached = calls.reached_from(kernel.entry(module));
        let headers = reached.iter().filter(|it| recursive.contains(it)).map(|&it| Record::header(module, it).bytes);
        if let Some(largest_header) = headers.max() {
            stack.provide(kernel, largest_header);
        }
    }
    cycles.iter().for_each(|cycle| stack.merge(cycle));
    true
}

/// The largest sets of functions that all may call each other.
fn cycles<'m>(module: &'m Module, calls: &CallGraph<'m>) -> Vec<Vec<Value<'m>>> {
    let reached = |function| (function, calls.reached_from(function));
    let mut left: Vec<_> = module.functions().into_iter().map(reached).filter(|(it, all)| all.contains(it)).collect();
    let mut cycles = Vec::new();
    while let Some((first, below)) = left.first().cloned() {
        let cycle = left.extract_if(.., |(other, reached)| below.contains(other) && reached.contains(&first));
        cycles.push(cycle.map(|(function, _)| function).collect());
    }
    cycles
}

/// Where a function keeps what on the stack.
struct Record {
    arguments: Vec<u64>,
    /// A multiple of [`ALIGN`].
    bytes: u64,
}

impl Record {
    const RESULT: u64 = ALIGN;

    fn header(module: &Module, function: Value) -> Self {
        let result = function.content_type().result();
        let mut end = Self::RESULT + if result == Type::void() { 0 } else { module.size_of(result) };
        let place = |it: Value| append(&mut end, module.size_of(it.ty()), module.alignment_of(it.ty()).into());
        let arguments = function.parameters().into_iter().map(place).collect();
        Self { arguments, bytes: end.next_multiple_of(ALIGN) }
    }
}

/// Gives the offset of `size` more bytes.
fn append(end: &mut u64, size: u64, align: u64) -> u64 {
    let start = end.next_multiple_of(align);
    *end = start + size;
    start
}

/// The variables that hold each thread's.
struct ThreadStack<'m> {
    module: &'m Module,
    bottom: Value<'m>,
    top: Value<'m>,
}

impl<'m> ThreadStack<'m> {
    /// A header is written before it is checked, so the largest must fit beyond the budget.
    fn provide(&self, kernel: &mut Kernel, largest_header: u64) {
        let (entry, start) = (kernel.entry(self.module), kernel.frame_bytes.next_multiple_of(ALIGN));
        if kernel.frame_bytes == 0 {
            hold_frame(self.module, entry);
        }
        let builder = after_slots(entry);
        let frame = builder.call_named(self.module, Builtin::FrameAddress.symbol(), &[], Type::pointer());
        for variable in [self.bottom, self.top] {
            builder.store(builder.offset(frame, start), variable);
        }
        kernel.frame_bytes = (start + largest_header).next_multiple_of(Stack::FRAME_ALIGN as u64);
        kernel.has_stack_in_frame = true;
    }

    fn load_top(&self, builder: &Builder<'m>) -> Value<'m> {
        builder.cast(builder.cast(builder.load(Type::pointer(), self.top), AddressSpace::Global), AddressSpace::Generic)
    }

    fn load_result(&self, builder: &Builder<'m>, call: Value<'m>) -> Value<'m> {
        builder.load(call.ty(), builder.offset(self.load_top(builder), Record::RESULT))
    }

    fn write_header(&self, call: Value<'m>, callee: Value<'m>, return_to: u64) {
        let builder = Builder::before(call);
        let header = self.load_top(&builder);
        builder.store(number(return_to), header);
        for (argument, offset) in call.arguments().into_iter().zip(Record::header(self.module, callee).arguments) {
            builder.store(argument, builder.offset(header, offset));
        }
    }

    fn merge(&self, cycle: &[Value<'m>]) {
        // It takes the place in the cycle of the function to start with.
        let merged = self.module.add_function("omp_cycle", Type::function(&[Type::int(32)], Type::void()));
        merged.add_attribute(Position::Function, Attribute::flag("noinline"));
        let [start, returns, end] = [(); 3].map(|()| Block::new(merged));
        let record = Builder::at_end(start).slot(Type::pointer());

        let (mut inner_calls, mut starts) = (Vec::new(), HashMap::new());
        for &function in cycle {
            let mut calls = function.instructions();
            calls.retain(|call| call.callee().is_some_and(|callee| cycle.contains(&callee)));
            let live = resumption::prepare(function, &calls, |builder, call| self.load_result(builder, call));
            let lasting: HashSet<_> = live.into_iter().flatten().collect();
            function.instructions().into_iter().filter(|it| lasting.contains(it)).for_each(|it| _ = keep_in_slot(it));
            self.move_to_record(function, &calls, record, returns);
            starts.insert(function, function.blocks()[0]);
            function.blocks().into_iter().for_each(|block| block.move_to(merged));
            function.set_linkage(Linkage::External);
            inner_calls.extend(calls);
        }

        let mut resumptions = Vec::new();
        for (place, call) in (OUTSIDE + 1..).zip(inner_calls) {
            let callee = call.callee().expect("it is a call");
            resumptions.push((place, resumption(call)));
            self.write_header(call, callee, place);
            Builder::replacing_end_of(call.block()).jump(starts[&callee]);
            call.erase();
        }
        let builder = Builder::at_end(returns);
        builder.switch(builder.load(Type::int(32), self.load_top(&builder)), resumptions, end);
        Builder::at_end(end).return_void();

        let mut ways_in = Vec::new();
        for (place, &function) in (0..).zip(cycle).filter(|(_, function)| !function.calls().is_empty()) {
            ways_in.push((place, starts[&function]));
            for call in function.calls() {
                self.write_header(call, function, OUTSIDE);
                let builder = Builder::before(call);
                builder.call(merged, &[number(place)]);
                if call.ty() != Type::void() {
                    call.replace_uses_with(self.load_result(&builder, call));
                }
                call.erase();
            }
        }
        Builder::at_end(start).switch(merged.parameters()[0], ways_in, end);
    }

    /// Has a function keep all in its record, whose address is in the slot `record`, and jump to `returns` at its end.
    fn move_to_record(&self, function: Value<'m>, calls: &[Value<'m>], record: Value<'m>, returns: Block<'m>) {
        let module = self.module;
        let field = |builder: &Builder<'m>, offset| builder.offset(builder.load(Type::pointer(), record), offset);
        let Record { arguments, mut bytes } = Record::header(module, function);
        for (parameter, offset) in function.parameters().into_iter().zip(arguments) {
            parameter.rebuild_at_uses(|builder| builder.load(parameter.ty(), field(builder, offset)));
        }
        for slot in function.instructions().into_iter().filter(|it| it.opcode() == Opcode::StackSlot) {
            let (size, align) = module.slot_layout(slot);
            // One that needs more alignment than a record has is rounded up to it.
            let (align, slack) = (u64::from(align), u64::from(align).saturating_sub(ALIGN));
            let offset = append(&mut bytes, size + slack, align.min(ALIGN)) + slack;
            slot.rebuild_at_uses(|builder| {
                let arguments = [field(builder, offset), Value::int(Type::int(64), align.wrapping_neg())];
                if slack == 0 { arguments[0] } else { builder.call_named(module, MASK, &arguments, Type::pointer()) }
            });
            slot.erase();
        }
        let bytes = bytes.next_multiple_of(ALIGN);

        let builder = Builder::at_start(function);
        let own = self.load_top(&builder);
        let top = builder.offset(own, bytes);
        builder.store(own, record);
        builder.store(top, self.top);
        let bottom = builder.address(builder.load(Type::pointer(), self.bottom));
        let in_use = builder.compute(Operation::Subtract, builder.address(top), bottom);
        builder.call_named(module, Builtin::CheckStack.symbol(), &[in_use], Type::void());

        for &call in calls {
            let builder = Builder::at_top(resumption(call));
            builder.store(builder.offset(self.load_top(&builder), bytes.wrapping_neg()), record);
        }
        for block in function.blocks().into_iter().filter(|block| block.terminator().form() == Some(Form::Return)) {
            let result = block.terminator().operands().next();
            let builder = Builder::replacing_end_of(block);
            result.inspect(|&result| _ = builder.store(result, field(&builder, Record::RESULT)));
            builder.store(field(&builder, 0), self.top);
            builder.jump(returns);
        }
    }
}

const MASK: &str = "llvm.ptrmask.p0.i64";

fn number<'m>(value: u64) -> Value<'m> {
    Value::int(Type::int(32), value)
}
