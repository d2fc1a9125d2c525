//! Instructions.

use super::api::*;
use super::{Comparison, Kind, Opcode, context};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    Relaxed = 2,
    Acquire = 4,
    Release = 5,
    AcqRel = 6,
    SeqCst = 7,
}

/// The fast-math flag that allows fusing.
pub(super) const CONTRACT: u32 = 1 << 5;

/// The threads among which an instruction is atomic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those of one GPU.
    Device,
    /// Those of the host and of all GPUs.
    System,
}

impl Scope {
    pub(super) fn id(self) -> u32 {
        let name = if self == Self::Device { "device" } else { "" };
        // SAFETY: the pointer and the length describe a string.
        unsafe { LLVMGetSyncScopeID(context(), name.as_ptr(), name.len()) }
    }
}

impl<'m> Value<'m> {
    /// [`Opcode::Other`] for a value that is no instruction.
    pub fn opcode(self) -> Opcode {
        Opcode::from_raw(LLVMGetInstructionOpcode(self))
    }

    pub fn block(self) -> Block<'m> {
        LLVMGetInstructionParent(self)
    }

    /// The function that holds an instruction.
    pub fn function(self) -> Self {
        LLVMGetBasicBlockParent(self.block())
    }

    /// The blocks that a phi's operands come from.
    pub fn incoming_blocks(self) -> Vec<Block<'m>> {
        (0..LLVMGetNumOperands(self)).map(|index| LLVMGetIncomingBlock(self, index)).collect()
    }

    /// A phi's value on the edge from `predecessor`.
    pub fn incoming(self, predecessor: Block<'m>) -> Self {
        let mut edges = self.incoming_blocks().into_iter().zip(self.operands());
        edges.find(|&(from, _)| from == predecessor).expect("a phi covers every edge").1
    }

    pub fn add_incoming(self, predecessor: Block<'m>, value: Self) {
        // SAFETY: each pointer is to one element.
        unsafe { LLVMAddIncoming(self, &value, &predecessor, 1) }
    }

    /// What this value tests, if it compares unsigned integers.
    pub fn comparison(self) -> Option<Comparison> {
        Comparison::from_raw(LLVMGetICmpPredicate(self))
    }

    /// What this value calls, if it is a call.
    pub fn callee(self) -> Option<Self> {
        (self.opcode() == Opcode::Call).then(|| LLVMGetCalledValue(self))
    }

    /// A call's operands, without what it calls.
    pub fn arguments(self) -> Vec<Self> {
        let mut operands: Vec<_> = self.operands().collect();
        operands.pop();
        operands
    }

    /// The signature with which a call is made.
    pub fn called_type(self) -> Type {
        LLVMGetCalledFunctionType(self)
    }

    /// Lets a call that precedes a return become a jump.
    pub fn allow_tail_call(self) {
        LLVMSetTailCall(self, 1);
    }

    /// The assembly that this value runs, if it is a call of some.
    pub fn called_asm(self) -> Option<Self> {
        const ASM_GOTO: u32 = 67;
        let is_call = self.opcode() == Opcode::Call || LLVMGetInstructionOpcode(self) == ASM_GOTO;
        is_call.then(|| LLVMGetCalledValue(self)).filter(|callee| callee.kind() == Kind::Asm)
    }

    pub fn erase(self) {
        LLVMInstructionEraseFromParent(self);
    }

    /// Erases an instruction, and gives its users `new` instead.
    pub fn replace_with(self, new: Self) {
        self.replace_uses_with(new);
        self.erase();
    }

    /// Whether this value is a load that is neither atomic nor volatile.
    pub fn is_plain_load(self) -> bool {
        self.opcode() == Opcode::Load && !self.is_atomic() && !self.is_volatile()
    }

    /// Lets a float operation be fused with another that allows it too.
    pub fn allow_contraction(self) {
        LLVMSetFastMathFlags(self, LLVMGetFastMathFlags(self) | CONTRACT);
    }

    pub fn make_volatile(self) {
        LLVMSetVolatile(self, 1);
    }

    pub fn is_atomic(self) -> bool {
        LLVMIsAtomic(self) != 0
    }

    /// Whether an atomic instruction orders only the accesses of its own thread.
    pub fn is_single_threaded(self) -> bool {
        LLVMIsAtomicSingleThread(self) != 0
    }

    pub fn scope(self) -> Scope {
        if LLVMGetAtomicSyncScopeID(self) == Scope::System.id() { Scope::System } else { Scope::Device }
    }

    pub fn is_volatile(self) -> bool {
        LLVMGetVolatile(self) != 0
    }

    /// Whether a float operation may be fused with another that allows it too.
    pub fn allows_contraction(self) -> bool {
        self.opcode() == Opcode::FusableFloat && LLVMGetFastMathFlags(self) & CONTRACT != 0
    }

    pub fn set_scope(self, scope: Scope) {
        LLVMSetAtomicSyncScopeID(self, scope.id());
    }

    pub fn ordering(self) -> Ordering {
        use Ordering::*;
        let raw = match self.opcode() {
            Opcode::CompareExchange => LLVMGetCmpXchgSuccessOrdering(self),
            _ => LLVMGetOrdering(self),
        };
        let stronger = [Acquire, Release, AcqRel, SeqCst];
        stronger.into_iter().find(|&ordering| ordering as u32 == raw).unwrap_or(Relaxed)
    }

    pub fn set_ordering(self, ordering: Ordering) {
        LLVMSetOrdering(self, ordering as u32);
    }
}
