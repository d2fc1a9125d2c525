//! The functions of `core::fmt` that a panicking thread does not run, but leaves to the host.

macro_rules! names {
    ($(#[$doc:meta])* enum $family:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $family {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl $family {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The one that Rust spells so.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

names! {
    /// The type of a leaf's value.
    enum Primitive {
        U8 "u8", U16 "u16", U32 "u32", U64 "u64", U128 "u128", Usize "usize",
        I8 "i8", I16 "i16", I32 "i32", I64 "i64", I128 "i128", Isize "isize",
        F32 "f32", F64 "f64", Char "char", Str "str",
    }
}

names! {
    /// A trait of `core::fmt`.
    enum Style {
        Display "Display", Debug "Debug", LowerExp "LowerExp", UpperExp "UpperExp",
        LowerHex "LowerHex", UpperHex "UpperHex", Octal "Octal", Binary "Binary",
    }
}

impl Primitive {
    /// `None` for `str`.
    pub const fn bytes(self) -> Option<usize> {
        Some(match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 | Self::Char => 4,
            Self::U64 | Self::I64 | Self::Usize | Self::Isize | Self::F64 => 8,
            Self::U128 | Self::I128 => 16,
            Self::Str => return None,
        })
    }
}

/// One implementation of `fmt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf(pub Primitive, pub Style);

impl Leaf {
    /// The primitive is its low byte.
    pub const fn code(self) -> u16 {
        (self.1 as u16) << 8 | self.0 as u16
    }

    /// Undoes [`code`](Self::code).
    pub fn from_code(code: u16) -> Option<Self> {
        let [primitive, style] = code.to_le_bytes().map(usize::from);
        Some(Self(*Primitive::ALL.get(primitive)?, *Style::ALL.get(style)?))
    }
}
