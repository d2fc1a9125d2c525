//! Runs an entry of a foreign module in place of a region's body, by rust-cuda's kernel ABI.

use std::any::TypeId;
use std::mem::MaybeUninit;
use std::slice;

use smallvec::SmallVec;

use super::PtxModule;
use super::signature::{Class, Parameter};
use crate::backend::interop::ForeignGrid;
use crate::base::error::{Error, ErrorKind, OrRaise, Result};
use crate::device::Device;
use crate::mapping::{Access, AnyRun, Captured, Captures, DeviceView, Inline, Item, Raw, Region};
use crate::types::{Map, Plain, Pointee, Section, Unnamed, subrun};

struct Argument {
    /// As the clause spells it.
    text: &'static str,
    class: Class,
    bytes: SmallVec<[MaybeUninit<u8>; 16]>,
}

/// Where data is on the device, and its length if it is a slice.
pub struct DevicePlace(usize, Option<usize>);

impl<T, const SHARED: bool> From<&DeviceView<*mut [T], SHARED>> for DevicePlace {
    fn from(view: &DeviceView<*mut [T], SHARED>) -> Self {
        Self(view.0.cast::<T>().expose_provenance(), Some(view.0.len()))
    }
}

impl<T> From<&DeviceView<Raw<*const T>, false>> for DevicePlace {
    fn from(view: &DeviceView<Raw<*const T>, false>) -> Self {
        Self(view.expose_provenance(), None)
    }
}

impl<T> From<&DeviceView<Raw<*mut T>, false>> for DevicePlace {
    fn from(view: &DeviceView<Raw<*mut T>, false>) -> Self {
        Self(view.expose_provenance(), None)
    }
}

pub struct ForeignLaunch<'r> {
    captures: Captures<'r>,
    arguments: SmallVec<[Argument; 8]>,
}

fn class_of<T: 'static>() -> Class {
    macro_rules! is_among {
        ($($primitive:ty),*) => { [$(TypeId::of::<$primitive>()),*].contains(&TypeId::of::<T>()) };
    }
    if is_among!(f32, f64) {
        Class::Float
    } else if is_among!(bool, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize) {
        Class::Integer
    } else {
        Class::Bits
    }
}

impl<'r> ForeignLaunch<'r> {
    /// Whether the region's device runs PTX. Any other runs the function's own body.
    pub fn is_possible(region: &Region) -> bool {
        region.device.gpu().is_some_and(|gpu| gpu.foreign().cuda().is_some())
    }

    pub fn new(region: &'r mut Region) -> Self {
        Self { captures: Captures::new(region), arguments: SmallVec::new() }
    }

    /// A type without bytes has no parameter.
    pub fn value<T: Plain>(&mut self, text: &'static str, value: T) {
        // SAFETY: any bytes may be read as `MaybeUninit`.
        let bytes = unsafe { slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        if !bytes.is_empty() {
            self.arguments.push(Argument { text, class: class_of::<T>(), bytes: SmallVec::from_slice(bytes) });
        }
    }

    pub fn address(&mut self, text: &'static str, place: impl Into<DevicePlace>) {
        self.value(text, place.into().0);
    }

    /// The address, and then the length if there is one.
    pub fn reference(&mut self, [text, len_text]: [&'static str; 2], place: impl Into<DevicePlace>) {
        let DevicePlace(address, len) = place.into();
        self.value(text, address);
        len.into_iter().for_each(|len| self.value(len_text, len));
    }

    /// Maps `data`, of which a section keeps its indices.
    ///
    /// # Safety
    ///
    /// It stays borrowed until the launch ends, exclusively if `writable`.
    #[track_caller]
    pub unsafe fn map<P: Pointee<Unnamed> + ?Sized>(
        &mut self,
        data: *const P,
        writable: bool,
        section: Section,
        item: Item,
    ) -> DevicePlace {
        const {
            assert!(
                !<P::Element as Map>::SHAPE.is_structured(),
                "an entry takes references to `Plain` values and atomics, and slices of them; pass a `Vec` as a slice"
            );
        }
        let (all, site) = (P::elements(data.cast_mut()), self.captures.region.site);
        let access = Access { writable, whole: true, in_struct: false, inline: Inline::Nothing };
        let mapped = section.within(all.len()).and_then(|range| {
            // SAFETY: the caller's promise, and the section is within the data.
            let captured = unsafe { self.captures.add(AnyRun::of::<_, Unnamed>(subrun(all, &range)), item, access) }?;
            let Captured::At(address, _) = captured else { unreachable!("nothing was to be inlined") };
            Ok(address.wrapping_sub(range.start * size_of::<P::Element>()))
        });
        let address = mapped.map_err(|error| error.about(item.clause.name)).or_raise(site);
        DevicePlace(address, (!P::SINGLE).then_some(all.len()))
    }

    /// `sizes` are the teams along x, y and z, then the threads, and then the bytes of team memory.
    ///
    /// # Safety
    ///
    /// The entry is sound to run with these arguments, and writes only to those that are `&mut` or atomic.
    #[track_caller]
    pub unsafe fn run(mut self, module: &PtxModule, entry: &str, sizes: [i32; 7]) {
        // SAFETY: the caller's promise, and that of each call of `map`.
        unsafe { self.try_run(module, entry, sizes).and_then(|()| self.captures.finish()) }
            .or_raise(self.captures.region.site);
    }

    unsafe fn try_run(&mut self, module: &PtxModule, entry: &str, sizes: [i32; 7]) -> Result<()> {
        self.check(entry, module.parameters(entry)?)?;
        let Some(grid) = grid(sizes)? else { return Ok(()) };
        let gpu = self.captures.region.device.gpu().expect("the launch is possible");
        let module = module.on(gpu.number(), gpu.foreign().cuda().expect("the launch is possible"))?;
        self.captures.region.route().stop_deferring()?;
        let _held = self.captures.hold_for_kernel()?;
        let places: SmallVec<[_; 8]> =
            self.arguments.iter().map(|argument| argument.bytes.as_ptr().cast_mut().cast()).collect();
        // SAFETY: the caller's promise, and each argument has its parameter's size.
        unsafe { gpu.run_foreign(&*module, entry, grid, &places) }
    }

    fn check(&self, entry: &str, parameters: &[Parameter]) -> Result<()> {
        let given = |argument: &Argument| Parameter { class: argument.class, bytes: argument.bytes.len() };
        let mut pairs = (1..).zip(parameters).zip(&self.arguments);
        let cause = if parameters.len() != self.arguments.len() {
            let texts: Vec<_> = self.arguments.iter().map(|argument| argument.text).collect();
            let (wanted, count, texts) = (parameters.len(), texts.len(), texts.join(", "));
            format!("`{entry}` has {wanted} parameters, but is given {count}: ({texts})")
        } else if let Some(((number, wanted), argument)) = pairs.find(|((_, wanted), it)| !wanted.takes(given(it))) {
            format!("parameter {number} of `{entry}` is {wanted}, but `{}` is {}", argument.text, given(argument))
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::InvalidArgument, cause))
    }
}

/// `None` if there are no teams, as a count that is rounded up gives for no work.
fn grid([x, y, z, width, height, depth, team_memory]: [i32; 7]) -> Result<Option<ForeignGrid>> {
    let at_least = |clause: &str, least: i32, value: i32| match value {
        i32::MAX => {
            Err(Error::new(ErrorKind::Limit, format!("`{clause}` asks for {value} or more, which is too many")))
        }
        _ if value >= least => Ok(value as u32),
        _ => {
            Err(Error::new(ErrorKind::InvalidArgument, format!("`{clause}` is {value}, but must be at least {least}")))
        }
    };
    let (teams, threads) = (|value| at_least("num_teams", 0, value), |value| at_least("thread_limit", 1, value));
    let grid = ForeignGrid {
        teams: [teams(x)?, teams(y)?, teams(z)?],
        threads: [threads(width)?, threads(height)?, threads(depth)?],
        team_memory: at_least("dyn_groupprivate", 0, team_memory)? as usize,
    };
    Ok((!grid.teams.contains(&0)).then_some(grid))
}
