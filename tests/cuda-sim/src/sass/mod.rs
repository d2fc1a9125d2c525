//! Runs the machine code that `ptxas` makes of a kernel, to count what an H100 would issue.
//!
//! NVIDIA does not document these instructions. What shows that they are read rightly is that the programs which
//! are measured check their results. Teams run one after another, and nothing looks for races.

mod float;
mod integer;
mod lane;
mod listing;
mod memory;
mod team;
mod tools;

use std::collections::HashMap;

use self::lane::{Lane, Operand};
use self::listing::Line;
use self::memory::Spaces;
pub use self::team::run;
pub use self::tools::Assembly;
use crate::ptx::Module;
use crate::status::Result;

/// Every instruction takes this many bytes.
const STEP: u32 = 16;

type Unary<T> = fn(T) -> T;
type Binary<T> = fn(T, T) -> T;

/// An assembled kernel, with the functions that it calls.
pub struct Code {
    pub registers: usize,
    pub stack_bytes: usize,
    instructions: Vec<Instruction>,
    /// All but bank 0, which is the launch's.
    constants: HashMap<u32, Vec<u8>>,
}

impl Code {
    pub fn new(assembly: &Assembly, module: &Module, entry: &str) -> Result<Self> {
        let address_of = |name: &str| module.variables.iter().find(|it| it.name == name).map(|it| it.address);
        let listing = listing::read(&assembly.listing, entry, address_of);
        Ok(Self {
            registers: assembly.figure(entry, "registers")?,
            stack_bytes: assembly.figure(entry, "bytes stack frame")?,
            instructions: listing.lines.iter().map(Instruction::decode).collect(),
            constants: listing.constants,
        })
    }
}

struct Instruction {
    text: String,
    guard: Operand,
    /// An instruction that is not understood is an error only if it runs.
    effect: Option<Effect>,
}

type Compute = Box<dyn Fn(&mut Lane) + Send + Sync>;
type Access = Box<dyn Fn(&mut Lane, &mut Spaces) -> Result + Send + Sync>;

enum Effect {
    Compute(Compute),
    Access(memory::Kind, Access),
    Control(team::Control),
}

impl Instruction {
    fn decode(line: &Line) -> Self {
        let compute = || integer::decode(line).or_else(|| float::decode(line)).map(Effect::Compute);
        let access = || memory::decode(line).map(|(kind, access)| Effect::Access(kind, access));
        let effect = || compute().or_else(access).or_else(|| team::Control::decode(line).map(Effect::Control));
        Self { text: line.text.to_owned(), guard: line.guard, effect: line.is_understood.then(effect).flatten() }
    }
}

fn compute(effect: impl Fn(&mut Lane) + Send + Sync + 'static) -> Option<Compute> {
    Some(Box::new(effect))
}
