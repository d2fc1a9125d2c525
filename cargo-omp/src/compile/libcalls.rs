//! Turns what a GPU cannot do, or does inexactly, into calls of functions that can be linked.

use std::collections::BTreeSet;

use omp_abi::builtins::{Builtin, MATHS};

use crate::llvm::{Builder, Module, Opcode, Type, Value};
use crate::target::{INSTRUCTION_PREFIX, MathsLibrary};

/// The functions that are now called, and still to be linked.
#[derive(Default)]
pub struct Needed {
    /// From the target's maths library.
    pub library: BTreeSet<String>,
    /// From the runtime, or from `compiler_builtins`.
    pub rust: BTreeSet<String>,
}

impl Needed {
    pub fn is_empty(&self) -> bool {
        self.library.is_empty() && self.rust.is_empty()
    }
}

enum Helper {
    /// A function of the C library, such as `expf`.
    Maths(String),
    Rust(String),
}

/// Whether the host's definition of a symbol is of no use, because it is replaced here.
pub fn is_replaced(symbol: &str) -> bool {
    for_function(symbol).is_some()
}

pub fn lower(module: &Module, library: Option<MathsLibrary>) -> Needed {
    let mut needed = Needed::default();
    let mut declare = |helper, ty| {
        let (set, name) = match helper {
            Helper::Maths(name) if let Some(library) = library => {
                (&mut needed.library, library.prefix.to_owned() + &name)
            }
            Helper::Maths(name) => (&mut needed.rust, omp_abi::maths!().to_owned() + &name),
            Helper::Rust(name) => (&mut needed.rust, name),
        };
        let function = module.function(&name, ty);
        if function.is_declaration() && !name.starts_with(INSTRUCTION_PREFIX) {
            set.insert(name);
        }
        function
    };

    for function in module.functions() {
        if function.is_declaration()
            && !function.users().is_empty()
            && let Some(helper) = for_function(&function.name())
        {
            function.replace_uses_with(declare(helper, function.content_type()));
        }
    }
    for instruction in module.instructions() {
        if let Some(helper) = for_instruction(instruction) {
            let arguments: Vec<_> = instruction.operands().collect();
            let helper = declare(helper, Type::function_of(&arguments, instruction.ty()));
            instruction.replace_with(Builder::before(instruction).call(helper, &arguments));
        }
    }
    // Other passes call these by their own names.
    let builtins = Builtin::ALL.iter().filter_map(|builtin| module.global(builtin.symbol()));
    needed.rust.extend(builtins.filter(|it| it.is_declaration() && !it.users().is_empty()).map(Value::name));
    needed
}

fn for_function(name: &str) -> Option<Helper> {
    let helper = match name {
        "memcmp" | "bcmp" => Builtin::Memcmp.symbol(),
        "strlen" => Builtin::Strlen.symbol(),
        // The host's own routines, so the results have the same bits.
        "llvm.powi.f32.i32" => "__powisf2",
        "llvm.powi.f64.i32" => "__powidf2",
        "llvm.fptosi.sat.i128.f32" => "__fixsfti",
        "llvm.fptosi.sat.i128.f64" => "__fixdfti",
        "llvm.fptoui.sat.i128.f32" => "__fixunssfti",
        "llvm.fptoui.sat.i128.f64" => "__fixunsdfti",
        _ => return maths_function(name).map(Helper::Maths),
    };
    Some(Helper::Rust(helper.to_owned()))
}

fn maths_function(name: &str) -> Option<String> {
    let (function, suffix) = match *name.split('.').collect::<Vec<_>>() {
        ["llvm", function, "f64", ..] => (function, ""),
        ["llvm", function, "f32", ..] => (function, "f"),
        [function] if MATHS.contains(&function) => (function, ""),
        [function] => (function.strip_suffix('f')?, "f"),
        _ => return None,
    };
    MATHS.contains(&function).then(|| format!("{function}{suffix}"))
}

fn for_instruction(instruction: Value) -> Option<Helper> {
    let by_float = |float: Type, single, double| {
        [(Type::f32(), single), (Type::f64(), double)].into_iter().find(|&(ty, _)| ty == float).map(|(_, name)| name)
    };
    let (opcode, result) = (instruction.opcode(), instruction.ty());
    let operand = || instruction.operand(0).ty();
    let wide = Type::int(128);
    match opcode {
        // LLVM would compute `x - trunc(x / y) * y`, which can even have the wrong sign.
        Opcode::FloatRemainder => {
            return by_float(result, "fmodf", "fmod").map(|name| Helper::Maths(name.to_owned()));
        }
        Opcode::SignedToFloat if operand() == wide => by_float(result, "__floattisf", "__floattidf"),
        Opcode::UnsignedToFloat if operand() == wide => by_float(result, "__floatuntisf", "__floatuntidf"),
        Opcode::FloatToSigned if result == wide => by_float(operand(), "__fixsfti", "__fixdfti"),
        Opcode::FloatToUnsigned if result == wide => by_float(operand(), "__fixunssfti", "__fixunsdfti"),
        _ => None,
    }
    .map(|name| Helper::Rust(name.to_owned()))
}
