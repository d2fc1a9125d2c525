//! Short-range forces between atoms, by lists of their neighbours.

use omp::prelude::*;

/// A particle with a Lennard-Jones potential.
#[derive(Clone, Copy, Debug, Default, Plain)]
#[repr(C)]
pub struct Atom {
    /// Where it is, in units of its diameter.
    pub position: [f32; 3],
    /// The depth of a pair's potential is the product of theirs.
    pub depth: f32,
}

impl Atom {
    /// The force with which `other` acts on it, if the square of their distance is below `reach`.
    #[inline]
    pub fn force_from(self, other: Self, reach: f32) -> Option<[f32; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.position[axis] - other.position[axis]);
        let square = x * x + y * y + z * z;
        (square < reach).then(|| {
            let inverse = 1.0 / square;
            let sixth = inverse * inverse * inverse;
            let strength = self.depth * other.depth * inverse * sixth * (48.0 * sixth - 24.0);
            [x * strength, y * strength, z * strength]
        })
    }
}

/// Sets the force on each atom. Atom `i` has `counts[i]` neighbours, of which number `k` is `lists[k * atoms.len() + i]`.
#[target(map(from: forces), ompx_contract)]
pub fn forces(forces: &mut [[f32; 3]], atoms: &[Atom], counts: &[u32], lists: &[u32], reach: f32) {
    let n = atoms.len();
    #[omp(teams distribute parallel for)]
    for i in 0..n {
        let atom = atoms[i];
        let mut total = [0.0; 3];
        for k in 0..counts[i] as usize {
            let other = atoms[lists[k * n + i] as usize];
            if let Some([x, y, z]) = atom.force_from(other, reach) {
                total = [total[0] + x, total[1] + y, total[2] + z];
            }
        }
        forces[i] = total;
    }
}
