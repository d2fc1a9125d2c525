//! Loads, stores and atomic updates. Generic addresses are not among them, since no fast kernel has any.

use std::slice;

use super::lane::{Address, Lane, Operand, Place, ZERO};
use super::listing::Line;
use super::{Access, Binary};
use crate::memory::Memory;
use crate::status::{Result, bail, error};

/// What a team reaches, besides its threads' stacks.
pub struct Spaces<'m> {
    pub global: &'m Memory,
    pub shared: Vec<u8>,
}

/// As far as accesses are counted apart.
#[derive(Clone, Copy)]
pub enum Kind {
    ReadOnlyLoad,
    GlobalLoad,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
enum Space {
    Global,
    Shared,
    Local,
}

pub fn decode(line: &Line) -> Option<(Kind, Access)> {
    let (action, space) = line.name.split_at_checked(line.name.len().checked_sub(1)?)?;
    let space = [("G", Space::Global), ("S", Space::Shared), ("L", Space::Local)].iter().find(|it| it.0 == space)?.1;
    let size = line.pick(&[("U8", 1), ("S8", 1), ("U16", 2), ("S16", 2), ("64", 8), ("128", 16)]).unwrap_or(4);
    let at = line.operands.iter().position(|operand| matches!(operand.place, Place::Memory(_)))?;
    let (results, [Operand { place: Place::Memory(address), .. }, inputs @ ..]) = line.operands.split_at(at) else {
        return None;
    };
    let target = Target { space, address: *address, size };
    let [result, input] =
        [results.last(), inputs.first()].map(|it| it.copied().unwrap_or(Place::Register(ZERO).into()));
    let (words, spare) = (size.div_ceil(4), line.pick(&[("S8", 24), ("S16", 16)]).unwrap_or(0));
    let value_in =
        move |lane: &Lane| (0..words).rfold(0, |value, index| value << 32 | u128::from(lane.part(input, index)));
    let give = move |lane: &mut Lane, value: u128| {
        (0..words).for_each(|index| {
            lane.set_part(result, index, (((value >> (32 * index)) as i32) << spare >> spare) as u32)
        });
    };
    let access: Access = match action {
        "LD" => Box::new(move |lane, spaces| target.update(lane, spaces, |_| None).map(|value| give(lane, value))),
        "ST" => Box::new(move |lane, spaces| {
            let value = value_in(lane);
            target.update(lane, spaces, |_| Some(value)).map(drop)
        }),
        "ATOM" | "RED" if !line.has("F32") && !line.has("F64") => {
            let updates: [(_, Binary<u128>); 4] = [
                ("POPC", |old, _| old + 1),
                ("ADD", u128::wrapping_add),
                ("INC", |old, last| if old >= last { 0 } else { old + 1 }),
                ("EXCH", |_, new| new),
            ];
            let update = line.pick(&updates)?;
            Box::new(move |lane, spaces| {
                let value = value_in(lane);
                target.update(lane, spaces, |old| Some(update(old, value))).map(|old| give(lane, old))
            })
        }
        _ => return None,
    };
    let kind = match (action, space) {
        ("LD", Space::Global) if line.has("CONSTANT") => Kind::ReadOnlyLoad,
        ("LD", Space::Global) => Kind::GlobalLoad,
        _ => Kind::Other,
    };
    Some((kind, access))
}

#[derive(Clone, Copy)]
struct Target {
    space: Space,
    address: Address,
    size: usize,
}

impl Target {
    /// Gives the old value.
    fn update(self, lane: &mut Lane, spaces: &mut Spaces, new: impl FnOnce(u128) -> Option<u128>) -> Result<u128> {
        let Self { space, address, size } = self;
        let at = if space == Space::Global { lane.global_address(address) } else { lane.offset(address) as u64 };
        if !at.is_multiple_of(size as u64) {
            bail!(MisalignedAddress, "{size} bytes at {at:#x}");
        }
        let bytes = match space {
            Space::Global => {
                let start = spaces.global.find(at).and_then(|allocation| allocation.bytes(at, size));
                // SAFETY: they lie in an allocation, and the driver's lock keeps all others away.
                start.map(|start| unsafe { slice::from_raw_parts_mut(start, size) })
            }
            Space::Shared => spaces.shared.get_mut(at as usize..at as usize + size),
            Space::Local => lane.stack.get_mut(at as usize..at as usize + size),
        };
        let bytes = bytes.ok_or_else(|| error!(IllegalAddress, "{size} bytes at {at:#x}"))?;
        let old = bytes.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte));
        if let Some(new) = new(old) {
            bytes.copy_from_slice(&new.to_le_bytes()[..size]);
        }
        Ok(old)
    }
}
