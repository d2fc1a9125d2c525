//! The table of a program's device code: an image for each architecture that it was built for.
//!
//! The table is a run of bytes without pointers, so it reads the same in a file and in memory. Each
//! number is a little-endian `u64`, and a text or a list starts with its length. So does the table.

/// The section of a linked file that holds its table.
pub const SECTION: &str = ".omp_images";

/// The symbol of the table. It is hidden, so that each shared library keeps its own.
pub const SYMBOL: &str = "omp.images";

/// Whose driver runs an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// The code is PTX, and the architecture has the form `sm_90`.
    Nvidia = 1,
    /// The code is a [`Program`](crate::spirv::Program), and the architecture is `spirv64`.
    Intel = 2,
}

impl Vendor {
    /// What the trait `arch` of a context selector calls its GPUs.
    pub const fn architecture(self) -> &'static str {
        match self {
            Self::Nvidia => "nvptx64",
            Self::Intel => "spirv64",
        }
    }
}

/// All of a program's kernels, compiled for one architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image<'a> {
    /// It says what the next fields hold.
    pub vendor: Vendor,
    /// As `--arch` names it.
    pub arch: &'a str,
    /// What the driver loads.
    pub code: &'a [u8],
    /// In no order.
    pub kernels: Vec<Kernel<'a>>,
}

/// What the linker has found out about a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel<'a> {
    /// Its [entry](crate::symbols::kernel).
    pub symbol: &'a str,
    /// What a launch must [confirm](crate::assumptions::hold) before it uses this kernel.
    pub assumptions: &'a [u8],
    /// A mask over the first bytes of its parameters, for the integers that a copy of it may take as constants. It is
    /// empty if a copy in a module of its own could not stand in for it.
    pub sizes: &'a [u8],
    /// The device memory that a launch must provide for each thread's large variables, or 0.
    pub frame_bytes: usize,
    /// What its calls need.
    pub stack: Stack,
    /// Whether it can reach the [heap](crate::symbols::HEAP).
    pub uses_heap: bool,
    /// Whether a launch must give it a buffer for what it prints.
    pub prints: bool,
    /// Whether a thread of it can exit, as one that panics does.
    pub may_panic: bool,
    /// Whether it does nothing after a kernel that has panicked.
    pub halts: bool,
    /// Whether it is short enough for a thread to take several items at once, where the runtime has code for that.
    pub bundles: bool,
}

impl Kernel<'_> {
    /// What a launch must provide for each thread, if recursion has this budget.
    pub fn frame_bytes_with(&self, budget: usize) -> usize {
        let stack = if self.stack == Stack::InFrame { budget } else { 0 };
        self.frame_bytes.saturating_add(stack.checked_next_multiple_of(Stack::FRAME_ALIGN).unwrap_or(usize::MAX))
    }
}

/// The stack that each thread of a kernel needs, besides the entry's own variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    /// Its calls are direct and none recurses, so the driver can tell.
    Static,
    /// It calls through pointers, but cannot recurse.
    Bounded {
        /// Enough for its deepest chain of calls.
        bytes: usize,
    },
    /// It may recurse, and has the runtime [check](crate::builtins::Builtin::CheckStack) that it keeps to a budget.
    Recursive {
        /// The most that it can take beyond the budget, before the next check.
        reserve: usize,
    },
    /// It may recurse, on a stack that follows its variables in each thread's [frame](Kernel::frame_bytes). The
    /// launch adds the budget to that, and keeps its size a multiple of [`Stack::FRAME_ALIGN`].
    InFrame,
}

impl Stack {
    /// The most alignment that a variable in a frame can need.
    pub const FRAME_ALIGN: usize = 256;
}

/// The images of the program or the shared library that this code is linked into.
pub fn linked() -> Vec<Image<'static>> {
    #[cfg(omp_gpu)]
    {
        unsafe extern "C" {
            #[link_name = "omp.images"]
            static TABLE: [u8; 0];
        }
        let start = (&raw const TABLE).cast::<u8>();
        // SAFETY: the linker has put a constant table there, whose first number counts the bytes after it.
        let table = unsafe {
            let len = u64::from_le_bytes(start.cast::<[u8; 8]>().read());
            std::slice::from_raw_parts(start, size_of::<u64>() + len as usize)
        };
        decode(table).expect("the linker has this version of the contract")
    }
    #[cfg(not(omp_gpu))]
    Vec::new()
}

/// The table that holds `images`.
pub fn encode(images: &[Image]) -> Vec<u8> {
    let mut contents = Writer::default();
    contents.number(images.len());
    for Image { vendor, arch, code, kernels } in images {
        contents.number(*vendor as usize).bytes(arch.as_bytes()).bytes(code).number(kernels.len());
        for &kernel in kernels {
            let Kernel { symbol, assumptions, sizes, frame_bytes, stack, uses_heap, prints, may_panic, halts, bundles } =
                kernel;
            contents.bytes(symbol.as_bytes()).bytes(assumptions).bytes(sizes).number(frame_bytes);
            match stack {
                Stack::Static => contents.number(0),
                Stack::Bounded { bytes } => contents.number(1).number(bytes),
                Stack::Recursive { reserve } => contents.number(2).number(reserve),
                Stack::InFrame => contents.number(3),
            };
            contents.number(uses_heap.into()).number(prints.into()).number(may_panic.into()).number(halts.into());
            contents.number(bundles.into());
        }
    }
    let mut table = Writer::default();
    table.bytes(&contents.0);
    table.0
}

/// Undoes [`encode`]; `None` if the table is damaged.
pub fn decode(table: &[u8]) -> Option<Vec<Image<'_>>> {
    Reader(Reader(table).bytes()?).list(Reader::image)
}

#[derive(Default)]
pub(crate) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn number(&mut self, number: usize) -> &mut Self {
        self.0.extend((number as u64).to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len()).0.extend_from_slice(bytes);
        self
    }

    pub fn list<T>(&mut self, items: &[T], write: impl for<'w> Fn(&'w mut Self, &T) -> &'w mut Self) -> &mut Self {
        items.iter().fold(self.number(items.len()), write)
    }
}

pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn image(&mut self) -> Option<Image<'a>> {
        let vendor = match self.number()? {
            1 => Vendor::Nvidia,
            2 => Vendor::Intel,
            _ => return None,
        };
        Some(Image { vendor, arch: self.text()?, code: self.bytes()?, kernels: self.list(Self::kernel)? })
    }

    fn kernel(&mut self) -> Option<Kernel<'a>> {
        let (symbol, assumptions, sizes, frame_bytes) = (self.text()?, self.bytes()?, self.bytes()?, self.number()?);
        let stack = match self.number()? {
            0 => Stack::Static,
            1 => Stack::Bounded { bytes: self.number()? },
            2 => Stack::Recursive { reserve: self.number()? },
            3 => Stack::InFrame,
            _ => return None,
        };
        let mut flag = || self.number().map(|number| number != 0);
        Some(Kernel {
            symbol,
            assumptions,
            sizes,
            frame_bytes,
            stack,
            uses_heap: flag()?,
            prints: flag()?,
            may_panic: flag()?,
            halts: flag()?,
            bundles: flag()?,
        })
    }

    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.0.split_off(..len)
    }

    pub fn number(&mut self) -> Option<usize> {
        u64::from_le_bytes(*self.0.split_off(..size_of::<u64>())?.first_chunk()?).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_read_back_whole_or_not_at_all() {
        let stacks = [Stack::Static, Stack::Bounded { bytes: 3 }, Stack::Recursive { reserve: 5 }, Stack::InFrame];
        let kernels = stacks.map(|stack| Kernel {
            symbol: "k",
            assumptions: b"steps",
            sizes: &[0, 255],
            frame_bytes: 7,
            stack,
            uses_heap: stack != Stack::Static,
            prints: stack == Stack::Static,
            may_panic: matches!(stack, Stack::Bounded { .. }),
            halts: matches!(stack, Stack::Recursive { .. }),
            bundles: stack == Stack::Static,
        });
        let images = [
            Image { vendor: Vendor::Nvidia, arch: "sm_70", code: b"one\0two", kernels: kernels.into() },
            Image { vendor: Vendor::Nvidia, arch: "sm_90", code: b"", kernels: Vec::new() },
        ];
        let table = encode(&images);
        assert_eq!(decode(&table), Some(images.into()));
        for len in 0..table.len() {
            assert_eq!(decode(&table[..len]), None);
        }
    }
}
