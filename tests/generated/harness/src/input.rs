//! The values that a program is run on.

use std::fmt;

use fastrand::Rng;

use crate::buffers::{Buffers, Form, Layout, Tally};
use crate::library::Odd;

/// All that a program may take. Each passes on those that it names.
#[allow(non_snake_case)]
pub struct Arguments<'a, F: Form> {
    pub buffers: Buffers<'a, F>,
    /// Places: a permutation, or nearly one.
    pub p: &'a [usize],
    pub n: usize,
    pub m: usize,
    pub k: i32,
    pub K: usize,
    pub odd: Odd,
}

/// A number of elements for each buffer whose length varies.
#[derive(Clone, Copy)]
pub struct Lengths {
    pub y: usize,
    pub z: usize,
    pub x: usize,
}

#[derive(Clone)]
pub struct Input {
    lengths: Lengths,
    pub layout: Layout,
    places: Vec<usize>,
    n: usize,
    m: usize,
    k: i32,
    upper_k: usize,
    odd: Odd,
}

/// What the buffers hold before a run. No two words are alike, so a wrong element shows.
pub struct Contents {
    pub y: Vec<u32>,
    pub z: Vec<u32>,
    pub h: Vec<u32>,
    pub f: Vec<f64>,
    pub g: Vec<Tally>,
    pub r: Vec<[u32; 2]>,
    pub u: Vec<u32>,
    pub x: Vec<u32>,
}

impl Input {
    pub fn random(random: &mut Rng) -> Self {
        // The long ones have room for an index that has wrapped in eight bits, and for one that should have.
        let len = if random.u8(..4) == 0 { random.usize(..40) } else { 520 };
        let mut places: Vec<_> = (0..24).collect();
        random.shuffle(&mut places);
        if random.u8(..3) == 0 {
            places[1] = places[0];
        }
        let (extents @ [rows, columns], padding) = ([(); 2].map(|()| random.usize(..9) + len / 16), random.usize(..2));
        let strides = if random.u8(..3) == 0 { [1, rows + padding] } else { [columns + padding, 1] };
        Self {
            lengths: Lengths { y: len, z: len, x: 2 * len + 20 },
            layout: Layout { extents, strides },
            places,
            n: random.usize(..10),
            m: random.usize(..5),
            k: random.i32(-3..=3),
            upper_k: random.usize(..4),
            odd: Odd(random.usize(..3)),
        }
    }

    /// This input with buffers that are just long enough for `reach`, and then with each one element too short.
    pub fn tightened(&self, reach: Lengths) -> Vec<Self> {
        let Lengths { y, z, x } = reach;
        let shorter = [
            y.checked_sub(1).map(|y| Lengths { y, z, x }),
            z.checked_sub(1).map(|z| Lengths { y, z, x }),
            x.checked_sub(1).map(|x| Lengths { y, z, x }),
        ];
        [reach]
            .into_iter()
            .chain(shorter.into_iter().flatten())
            .map(|lengths| Self { lengths, ..self.clone() })
            .collect()
    }

    pub fn contents(&self) -> Contents {
        let words = |first: u32, len: usize| (first..).take(len).collect();
        Contents {
            y: words(10_000, self.lengths.y),
            z: words(20_000, self.lengths.z),
            h: words(30_000, 8),
            f: vec![f64::NAN, 2.5],
            g: (50_000..).step_by(4).take(64).map(|n| Tally { count: n, parts: [n + 1, n + 2], own: n + 3 }).collect(),
            r: (60_000..).step_by(2).take(8).map(|n| [n, n + 1]).collect(),
            u: words(70_000, self.layout.cells()),
            x: words(40_000, self.lengths.x),
        }
    }

    pub fn arguments<'a, F: Form>(&'a self, buffers: Buffers<'a, F>) -> Arguments<'a, F> {
        Arguments { buffers, p: &self.places, n: self.n, m: self.m, k: self.k, K: self.upper_k, odd: self.odd }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lengths: Lengths { y, z, x }, layout, n, m, k, upper_k, odd, .. } = self;
        write!(f, "n = {n}, m = {m}, k = {k}, K = {upper_k}, odd = {odd:?}, {layout:?}, ")?;
        write!(f, "and lengths y: {y}, z: {z}, x: {x}")
    }
}
