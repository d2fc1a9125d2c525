//! Checks the numbers that this module takes from LLVM's headers against the library that was loaded.

use anyhow::{Context as _, Result, ensure};

use super::api::*;
use super::builder::FLOAT_ADD;
use super::instruction::CONTRACT;
use super::{Comparison, Linkage, Module, Opcode, Operation, Ordering};

/// Some of LLVM's assembly language, and what must hold of the value that it defines.
type Sample = (&'static str, fn(Value) -> bool);

const VARIABLES: &[Sample] = &[
    ("global i8 0", |it| has_linkage(it, Linkage::External) && !it.is_local()),
    ("linkonce_odr global i8 0", |it| has_linkage(it, Linkage::OnDemand)),
    ("weak_odr global i8 0", |it| has_linkage(it, Linkage::Mergeable)),
    ("internal global i8 0", |it| has_linkage(it, Linkage::Internal)),
    ("private global i8 0", |it| it.is_local()),
];

const INSTRUCTIONS: &[Sample] = &[
    ("alloca i8", |it| it.opcode() == Opcode::StackSlot),
    ("br label %a\na:", |it| it.opcode() == Opcode::Branch),
    ("br i1 %flag, label %b, label %c\nb:", |it| {
        let is_unreachable = |block: &Block| block.terminator().opcode() == Opcode::Unreachable;
        it.opcode() == Opcode::Branch
            && it.operand(0).ty() == Type::int(1)
            && is_unreachable(&it.block().successors()[0])
    }),
    ("unreachable\nc:", |it| it.opcode() == Opcode::Unreachable),
    ("phi i32 [0, %a]", |it| it.opcode() == Opcode::Phi),
    ("call void %p(i32 7)", |it| it.callee().is_some() && it.operand(0).as_integer() == Some(7)),
    ("invoke void %p() to label %d unwind label %d\nd:", |it| it.callee().is_some()),
    ("callbr void asm \"\", \"\"() to label %e []\ne:", |it| it.called_asm().is_some()),
    ("select i1 %flag, i32 %n, i32 0", |it| it.opcode() == Opcode::Select),
    ("freeze i32 %n", |it| it.opcode() == Opcode::Freeze),
    ("load i8, ptr %p", |it| it.is_plain_load()),
    ("store i8 0, ptr %p", |it| it.opcode() == Opcode::Store),
    ("getelementptr i8, ptr %p, i32 %n", |it| it.opcode() == Opcode::Offset),
    ("addrspacecast ptr %p to ptr addrspace(1)", |it| it.opcode() == Opcode::AddressSpaceCast),
    ("zext i32 %n to i64", |it| it.opcode() == Opcode::Extend),
    ("sext i32 %n to i64", |it| it.opcode() == Opcode::Extend),
    ("add i32 %n, 1", |it| computes(it, Operation::Add)),
    ("sub i32 %n, 1", |it| computes(it, Operation::Subtract)),
    ("mul i32 %n, 1", |it| computes(it, Operation::Multiply)),
    ("shl i32 %n, 1", |it| computes(it, Operation::ShiftLeft)),
    ("and i32 %n, 1", |it| computes(it, Operation::And)),
    ("icmp eq i32 %n, 1", |it| it.comparison() == Some(Comparison::Equal)),
    ("icmp ne i32 %n, 1", |it| it.comparison() == Some(Comparison::NotEqual)),
    ("icmp ugt i32 %n, 1", |it| it.comparison() == Some(Comparison::Above)),
    ("icmp uge i32 %n, 1", |it| it.comparison() == Some(Comparison::AtLeast)),
    ("icmp ult i32 %n, 1", |it| it.comparison() == Some(Comparison::Below)),
    ("icmp ule i32 %n, 1", |it| it.comparison() == Some(Comparison::AtMost)),
    ("fadd contract double %x, %x", |it| it.opcode() == Opcode::FusableFloat && LLVMGetFastMathFlags(it) == CONTRACT),
    ("fsub double %x, %x", |it| it.opcode() == Opcode::FusableFloat),
    ("fmul double %x, %x", |it| it.opcode() == Opcode::FusableFloat),
    ("frem double %x, %x", |it| it.opcode() == Opcode::FloatRemainder),
    ("fptosi double %x to i32", |it| it.opcode() == Opcode::FloatToSigned),
    ("fptoui double %x to i32", |it| it.opcode() == Opcode::FloatToUnsigned),
    ("sitofp i32 %n to double", |it| it.opcode() == Opcode::SignedToFloat),
    ("uitofp i32 %n to double", |it| it.opcode() == Opcode::UnsignedToFloat),
    ("cmpxchg ptr %p, i32 0, i32 1 seq_cst seq_cst", |it| it.opcode() == Opcode::CompareExchange),
    ("fence seq_cst", |it| it.opcode() == Opcode::Fence && is_ordered(it, Ordering::SeqCst)),
    ("fence acq_rel", |it| is_ordered(it, Ordering::AcqRel)),
    ("fence acquire", |it| is_ordered(it, Ordering::Acquire)),
    ("fence release", |it| is_ordered(it, Ordering::Release)),
    ("atomicrmw fadd ptr %p, double %x monotonic", |it| {
        it.opcode() == Opcode::AtomicUpdate
            && LLVMGetAtomicRMWBinOp(it) == FLOAT_ADD
            && is_ordered(it, Ordering::Relaxed)
    }),
    ("ret void", |it| it.opcode() == Opcode::Other),
];

pub fn self_test() -> Result<()> {
    let variables: String = VARIABLES.iter().zip(0..).map(|((text, _), n)| format!("@v{n} = {text}\n")).collect();
    let body: String = INSTRUCTIONS.iter().map(|(text, _)| format!("{text}\n")).collect();
    let kernel = format!("define void @kernel(ptr %p, i32 %n, double %x, i1 %flag) {{\n{body}}}");
    let module = Module::parse(&(variables + &kernel))?;

    let kernel = module.global("kernel").context("it has lost a function")?;
    let variables = VARIABLES.iter().zip(module.variables());
    for ((text, holds), value) in variables.chain(INSTRUCTIONS.iter().zip(kernel.instructions())) {
        ensure!(holds(value), "it describes `{}` in a new way", text.lines().next().unwrap_or(text));
    }
    Ok(())
}

fn has_linkage(global: Value, linkage: Linkage) -> bool {
    LLVMGetLinkage(global) == linkage as u32
}

fn computes(instruction: Value, operation: Operation) -> bool {
    instruction.opcode() == Opcode::Integer(operation) && LLVMGetInstructionOpcode(instruction) == operation as u32
}

fn is_ordered(atomic: Value, ordering: Ordering) -> bool {
    LLVMGetOrdering(atomic) == ordering as u32
}
