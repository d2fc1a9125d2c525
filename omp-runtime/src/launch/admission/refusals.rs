//! The text of each refusal, and the impls that lead rustc to it.
//!
//! Each impl is for any `D`, since rustc would list those for [`Device`] in the error. Each trait has the unknown
//! `Outcome`, since rustc would else advise a bound with that trait.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{BufWriter, Stdout, Write};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};

use crate::types::{Named, Plain, Row, Strided, Unnamed};

pub struct Device;

/// A verdict is [`Admitted`], one of the refusals below, or a type that cannot cross.
#[diagnostic::on_unimplemented(
    message = "`{Verdict}` cannot cross to a device",
    label = "a device needs this",
    note = "derive `omp::Plain` for a `Copy` type without pointers, or put `#[declare_mapper]` on one that owns buffers",
    note = "bound a type parameter by `omp::Plain`, and use one in the place of a `dyn` type",
    note = "another crate's type needs `omp`'s feature for that crate, or `omp::Bitwise`",
    note = "a mapper that has a name applies only where a clause says `mapper(name)`"
)]
pub trait Takes<Verdict: ?Sized, Outcome> {
    fn take(_: PhantomData<Verdict>) -> Outcome {
        unreachable!("a refusal does not compile")
    }
}

pub struct Admitted;

impl Admitted {
    #[inline(always)]
    pub fn pass<T>(self, value: T) -> T {
        value
    }
}

impl<D> Takes<Admitted, Admitted> for D {
    #[inline(always)]
    fn take(_: PhantomData<Admitted>) -> Admitted {
        Admitted
    }
}

pub struct NoSuchMapper<T: ?Sized>(PhantomData<T>);
pub struct Unstrided<T: ?Sized, const N: usize>(PhantomData<T>);
pub struct NoRow<T: ?Sized>(PhantomData<T>);
pub struct ReadOnly;
pub struct Unbounded;
pub struct NotPlain<T: ?Sized>(PhantomData<T>);
pub struct NotSync<T: ?Sized>(PhantomData<T>);
pub struct Pointing<T>(PhantomData<T>);

pub trait Mapper {
    /// The verdict on a `T` that does not have it.
    type Lacking<T: ?Sized>: ?Sized;
}

impl Mapper for Unnamed {
    type Lacking<T: ?Sized> = T;
}

impl<const HASH: u64> Mapper for Named<HASH> {
    type Lacking<T: ?Sized> = NoSuchMapper<T>;
}

/// Each bound with the verdicts that fail on it.
macro_rules! leads {
    ($($bounded:ty: $bound:path => $([$($generics:tt)*] $verdict:ty),*;)*) => {$($(
        impl<D, O, $($generics)*> Takes<$verdict, O> for D where $bounded: $bound {}
    )*)*};
}

leads! {
    D: Takes<T, O> => [T: ?Sized] &T, [T: ?Sized] &mut T, [T: ?Sized] Box<T>, [T] Option<T>;
    D: Takes<T, O> => [T] Vec<T>, [T] [T], [T, const N: usize] [T; N];

    str: Text<O> => [] str, [] String;
    T: Counted<O> => [T: ?Sized] Rc<T>, [T: ?Sized] Arc<T>;
    T: Guarded<O> => [T: ?Sized] Cell<T>, [T: ?Sized] RefCell<T>, [T: ?Sized] Mutex<T>, [T: ?Sized] RwLock<T>;
    (): Table<O> => [K, V, S] HashMap<K, V, S>, [K, S] HashSet<K, S>, [K, V] BTreeMap<K, V>, [K] BTreeSet<K>;
    File: Stream<O> => [] File, [W: Write] BufWriter<W>, [] Stdout;
    T: Addressed<O> => [T: ?Sized] *const T, [T: ?Sized] *mut T;

    T: HasMapper<O> => [T: ?Sized] NoSuchMapper<T>;
    T: Strided<N, Element: Plain> => [T: ?Sized, const N: usize] Unstrided<T, N>;
    T: Row => [T: ?Sized] NoRow<T>;
    ReadOnly: Writable<O> => [] ReadOnly;
    Unbounded: Reducible<O> => [] Unbounded;
    T: Plain => [T: ?Sized] NotPlain<T>;
    T: Shareable<O> => [T: ?Sized] NotSync<T>;
    T: Returnable<O> => [T] Pointing<T>;
}

#[cfg(feature = "ndarray")]
leads! {
    T: Plain => [T, const N: usize] ndarray::Array<T, ndarray::Dim<[usize; N]>>;
    T: Plain => [T, const N: usize] ndarray::ArrayView<'_, T, ndarray::Dim<[usize; N]>>;
    T: Plain => [T, const N: usize] ndarray::ArrayViewMut<'_, T, ndarray::Dim<[usize; N]>>;
}

/// Declares traits that nothing has.
macro_rules! reasons {
    ($($name:ident: $message:literal, $label:literal, $advice:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = $label, note = $advice)]
        pub trait $name<Outcome> {}
    )*};
}

reasons! {
    Text: "a string cannot cross to a device", "a device needs this",
        "test it before the region and use the `bool`, or pass `text.as_bytes()`";
    Counted: "an `Rc` or `Arc` cannot cross to a device", "a device needs this",
        "borrow what it holds before the region, as in `let x: &{Self} = &x;`";
    Guarded: "a cell or a lock cannot cross to a device", "a device needs this",
        "use the `{Self}` itself, and change it under `reduction`, `atomic` or `critical`";
    Table: "a map or a set cannot cross to a device", "a device needs this",
        "collect its entries in a sorted `Vec`, and look them up with `binary_search`";
    Stream: "a file cannot cross to a device", "a device needs this",
        "fill a slice in the region and write that afterwards, or use `println!`";
    Addressed: "a host address cannot cross to a device", "a device needs this",
        "pass a slice; a pointer to device memory goes in `is_device_ptr`";
    HasMapper: "`{Self}` has no mapper of this name", "its clause names one",
        "declare it on the struct, as in `#[declare_mapper(name: map(..))]`";
    Shareable: "threads cannot share `{Self}`, which is not `Sync`", "all threads use this",
        "bound a type parameter by `Send + Sync`; use an `Arc` for an `Rc`, and an atomic or a `Mutex` for a cell";
    Writable: "this is borrowed with `&`, so it cannot be written", "written, or mapped `from`",
        "take it as `&mut`, or declare its owner `mut`";
    Reducible: "this construct cannot reduce a slice or a `Vec`", "its length is not a constant",
        "use an array, or make the loop a `target teams distribute parallel for` of its own, in an `#[offload]` function";
    Returnable: "a region cannot return `{Self}`, which points to the device's memory", "returned from the device",
        "write to a `&mut` argument, or make the value in an `#[offload]` function and fill it in a region";
}
