//! Number-theoretic transforms between coefficients in natural order and evaluations in
//! bit-reversed order, so that no pass is spent on a permutation.
//!
//! A block holds the polynomial modulo `x^len − t²` and splits into its remainders modulo
//! `x^(len/2) ∓ t`. That takes one twiddle per block, and a coset only changes the twiddles.

use blstrs::Scalar;
use ff::Field;
use rayon::prelude::*;

use super::control::Control;
use super::residue::Residue;
use super::tiled_ntt::{self, Tiled};
use super::twiddles::Twiddles;

/// Blocks up to this length fit the first-level cache and are done level by level.
const LEAF: usize = 1 << 10;
/// Butterflies in one parallel task.
const GRAIN: usize = 1 << 13;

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
        let twiddle = self.twiddles.get(level, block).into();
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
    if tiled_ntt::suits(values, control) {
        return Tiled::new(twiddles, None, control).run(values, 0, 0);
    }
    Transform { twiddles, forward: true, control }.run(values, 0, 0);
}

/// The inverse of `evaluate`.
pub fn interpolate(values: &mut [Residue], shift: Scalar, control: &Control) {
    let twiddles = Twiddles::new(values.len().ilog2() as usize, shift, |x| x.invert().unwrap());
    let scale = Scalar::from(values.len() as u64).invert().unwrap();
    if tiled_ntt::suits(values, control) {
        return Tiled::new(twiddles, Some(scale), control).run(values, 0, 0);
    }
    if values.len() == 1 {
        return;
    }
    let transform = Transform { twiddles, forward: false, control };
    let (low, high) = values.split_at_mut(values.len() / 2);
    rayon::join(|| transform.run(low, 1, 0), || transform.run(high, 1, 1));
    // The last level also divides by n, which saves a pass.
    let twiddle = (transform.twiddles.get(0, 0) * scale).into();
    butterflies(values, |x, y| {
        Residue::merge(x, y, &twiddle);
        *x = x.times(&scale);
    });
}
