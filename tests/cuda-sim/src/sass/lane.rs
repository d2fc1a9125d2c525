//! One thread's registers, and the operands that name them.

use std::collections::HashMap;

use crate::hardware::{JUNK, WARP_SIZE};

/// The first of the registers that a warp shares. Each lane has a copy of them here.
pub const UNIFORM: usize = 256;
/// It reads as 0, as do those after it.
pub const ZERO: usize = UNIFORM + 64;
pub const TRUE: u8 = 7;
pub const UNIFORM_PREDICATES: u8 = 8;

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    pub is_negated: bool,
    pub is_inverted: bool,
    pub is_absolute: bool,
}

#[derive(Clone, Copy)]
pub enum Place {
    Register(usize),
    Predicate(u8),
    /// Also a label, or the number of a barrier.
    Integer(i64),
    Float(f64),
    /// In the bank of this number.
    Constant(u32, Address),
    Memory(Address),
    Special(Special),
}

#[derive(Clone, Copy)]
pub struct Address {
    pub registers: [usize; 2],
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    Team(usize),
    Lane,
    LanesBelow,
    Predicates,
}

impl From<Place> for Operand {
    fn from(place: Place) -> Self {
        Self { place, is_negated: false, is_inverted: false, is_absolute: false }
    }
}

impl Operand {
    pub fn is_predicate(&self) -> bool {
        matches!(self.place, Place::Predicate(_))
    }

    /// The term of a sum that this operand makes of `value`. A negated zero carries, since it borrows nothing.
    pub fn term(self, value: u32) -> u64 {
        u64::from(if self.is_negated || self.is_inverted { !value } else { value }) + u64::from(self.is_negated)
    }
}

/// The constant memory of a launch.
pub struct Banks<'l> {
    pub launch: Vec<u8>,
    pub others: &'l HashMap<u32, Vec<u8>>,
}

pub struct Lane<'l> {
    registers: [u32; ZERO + 4],
    predicates: u32,
    banks: &'l Banks<'l>,
    pub number: usize,
    thread: [u32; 3],
    team: [u32; 3],
    pub stack: Vec<u8>,
    /// How many threads came to its last barrier.
    pub arrivals: u32,
}

impl<'l> Lane<'l> {
    pub fn new(banks: &'l Banks<'l>, rank: usize, thread: [u32; 3], team: [u32; 3], stack: Vec<u8>) -> Self {
        let mut registers = [JUNK as u32; _];
        registers[ZERO..].fill(0);
        Self { registers, predicates: 1 << TRUE, banks, number: rank % WARP_SIZE, thread, team, stack, arrivals: 0 }
    }

    /// The word of this index, from the operand's on, without its sign.
    #[inline]
    pub fn part(&self, operand: Operand, index: usize) -> u32 {
        match operand.place {
            Place::Register(register) => self.registers[register + index],
            _ => self.any_part(operand, index),
        }
    }

    #[inline(never)]
    fn any_part(&self, operand: Operand, index: usize) -> u32 {
        match operand.place {
            Place::Register(register) => self.registers[register + index],
            Place::Predicate(_) => self.holds(operand).into(),
            Place::Integer(value) => (value >> (32 * index)) as u32,
            Place::Float(value) => (value as f32).to_bits(),
            Place::Constant(bank, address) => {
                let bank = if bank == 0 { Some(&self.banks.launch) } else { self.banks.others.get(&bank) };
                let bytes = bank.and_then(|bank| bank.get(self.offset(address) + 4 * index..)).unwrap_or_default();
                bytes.iter().take(4).rfold(0, |word, &byte| word << 8 | u32::from(byte))
            }
            Place::Memory(address) => self.offset(address) as u32,
            Place::Special(Special::Thread(axis)) => self.thread[axis],
            Place::Special(Special::Team(axis)) => self.team[axis],
            Place::Special(Special::Lane) => self.number as u32,
            Place::Special(Special::LanesBelow) => (1 << self.number) - 1,
            Place::Special(Special::Predicates) => self.predicates,
        }
    }

    pub fn word(&self, operand: Operand) -> u32 {
        operand.term(self.part(operand, 0)) as u32
    }

    pub fn pair(&self, operand: Operand) -> u64 {
        u64::from(self.part(operand, 0)) | u64::from(self.part(operand, 1)) << 32
    }

    pub fn holds(&self, operand: Operand) -> bool {
        matches!(operand.place, Place::Predicate(number) if self.predicates >> number & 1 == 1) != operand.is_inverted
    }

    /// An address in any memory but the global one.
    pub fn offset(&self, Address { registers: [a, b], offset }: Address) -> usize {
        self.registers[a].wrapping_add(self.registers[b]).wrapping_add(offset as u32) as usize
    }

    pub fn global_address(&self, Address { registers, offset }: Address) -> u64 {
        let pairs = registers.map(|register| self.pair(Place::Register(register).into()));
        pairs[0].wrapping_add(pairs[1]).wrapping_add_signed(offset)
    }

    pub fn set_part(&mut self, operand: Operand, index: usize, value: u32) {
        match operand.place {
            Place::Register(register @ ..ZERO) => self.registers[register + index] = value,
            Place::Predicate(number) => self.predicates = self.predicates & !(1 << number) | (value & 1) << number,
            Place::Special(Special::Predicates) => self.predicates = value,
            _ => {}
        }
        self.predicates |= 1 << TRUE;
    }

    pub fn set(&mut self, operand: Operand, value: impl Into<u32>) {
        self.set_part(operand, 0, value.into());
    }

    pub fn set_pair(&mut self, operand: Operand, value: u64) {
        self.set_part(operand, 0, value as u32);
        self.set_part(operand, 1, (value >> 32) as u32);
    }
}
