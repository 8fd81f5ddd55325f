//! Number-theoretic transforms between coefficients in natural order and evaluations in
//! bit-reversed order, so that no pass is spent on a permutation.
//!
//! A block holds the polynomial modulo `x^len − t²` and splits into its remainders modulo
//! `x^(len/2) ∓ t`. That takes one twiddle per block, and a coset only changes the twiddles.

use blst::blst_fr;
use blstrs::Scalar;
use ff::{Field, PrimeField};
use rayon::prelude::*;

use super::control::Control;
use super::residue::Residue;

/// Blocks up to this length fit the first-level cache and are done level by level.
const LEAF: usize = 1 << 10;
/// Butterflies in one parallel task.
const GRAIN: usize = 1 << 13;
const LOW_BITS: usize = 11;

/// The root that bellperson uses for a domain of this size; the parameters depend on it.
pub fn root_of_unity(log_size: u32) -> Scalar {
    (log_size..Scalar::S).fold(Scalar::ROOT_OF_UNITY, |root, _| root.square())
}

/// A full table would take gigabytes at mainnet size, so a twiddle is a product from two.
struct Twiddles {
    low_by_level: Vec<Vec<Scalar>>,
    high: Vec<Scalar>,
}

impl Twiddles {
    fn new(levels: usize, shift: Scalar, adjust: fn(Scalar) -> Scalar) -> Self {
        // Bit j of a block's number contributes the root of order 2^(j+2).
        let products = |first: Scalar, bits: std::ops::Range<usize>| {
            let mut table = vec![first];
            for bit in bits {
                let root = adjust(root_of_unity(bit as u32 + 2));
                table.extend_from_within(..);
                let half = table.len() / 2;
                table[half..].iter_mut().for_each(|entry| *entry *= root);
            }
            table
        };
        let low_by_level = (0..levels)
            .map(|level| {
                let half = 1u64 << (levels - level - 1);
                products(adjust(shift.pow_vartime([half])), 0..level.min(LOW_BITS))
            })
            .collect();
        let high = products(Scalar::ONE, LOW_BITS..levels.saturating_sub(1));
        Self { low_by_level, high }
    }

    #[inline]
    fn get(&self, level: usize, block: usize) -> blst_fr {
        let low = self.low_by_level[level][block & ((1 << LOW_BITS) - 1)];
        match block >> LOW_BITS {
            0 => low.into(),
            high => (low * self.high[high]).into(),
        }
    }
}

#[inline]
fn butterflies(block: &mut [Residue], butterfly: impl Fn(&mut Residue, &mut Residue) + Sync) {
    let (low, high) = block.split_at_mut(block.len() / 2);
    let run = |(low, high): (&mut [Residue], &mut [Residue])| {
        low.iter_mut().zip(high).for_each(|(x, y)| butterfly(x, y));
    };
    if low.len() > GRAIN {
        low.par_chunks_mut(GRAIN).zip(high.par_chunks_mut(GRAIN)).for_each(run);
    } else {
        run((low, high));
    }
}

struct Transform<'a> {
    twiddles: Twiddles,
    forward: bool,
    control: &'a Control,
}

impl Transform<'_> {
    #[inline]
    fn step(&self, values: &mut [Residue], level: usize, block: usize) {
        let twiddle = self.twiddles.get(level, block);
        if self.forward {
            butterflies(values, |x, y| Residue::split(x, y, &twiddle));
        } else {
            butterflies(values, |x, y| Residue::merge(x, y, &twiddle));
        }
    }

    fn leaf(&self, values: &mut [Residue], level: usize, block: usize) {
        let depths = values.len().ilog2() as usize;
        for pass in 0..depths {
            let depth = if self.forward { pass } else { depths - 1 - pass };
            for (index, part) in values.chunks_exact_mut(1 << (depths - depth)).enumerate() {
                self.step(part, level + depth, (block << depth) + index);
            }
        }
    }

    fn run(&self, values: &mut [Residue], level: usize, block: usize) {
        if !self.control.proceed() {
            return;
        }
        if values.len() <= LEAF {
            return self.leaf(values, level, block);
        }
        if self.forward {
            self.step(values, level, block);
        }
        let (low, high) = values.split_at_mut(values.len() / 2);
        rayon::join(
            || self.run(low, level + 1, 2 * block),
            || self.run(high, level + 1, 2 * block + 1),
        );
        if !self.forward && self.control.proceed() {
            self.step(values, level, block);
        }
    }
}

/// Replaces coefficients by the values on the coset `shift · domain`.
pub fn evaluate(values: &mut [Residue], shift: Scalar, control: &Control) {
    let twiddles = Twiddles::new(values.len().ilog2() as usize, shift, |x| x);
    Transform { twiddles, forward: true, control }.run(values, 0, 0);
}

/// The inverse of `evaluate`.
pub fn interpolate(values: &mut [Residue], shift: Scalar, control: &Control) {
    let twiddles = Twiddles::new(values.len().ilog2() as usize, shift, |x| x.invert().unwrap());
    let transform = Transform { twiddles, forward: false, control };
    if values.len() == 1 {
        return;
    }
    let scale = Scalar::from(values.len() as u64).invert().unwrap();
    let (low, high) = values.split_at_mut(values.len() / 2);
    rayon::join(|| transform.run(low, 1, 0), || transform.run(high, 1, 1));
    // The last level also divides by n, which saves a pass.
    let twiddle = (Scalar::from(transform.twiddles.get(0, 0)) * scale).into();
    butterflies(values, |x, y| {
        Residue::merge(x, y, &twiddle);
        *x = x.times(&scale);
    });
}
