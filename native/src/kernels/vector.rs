//! Element-wise operations on vectors of scalars.

use blstrs::Scalar;
use ff::{BatchInvert, Field};
use rayon::prelude::*;

use super::residue::Residue;
use super::twiddles::root_of_unity;

const GRAIN: usize = 1 << 12;

pub fn multiply(target: &mut [Residue], other: &[Residue]) {
    let pairs = target.par_iter_mut().zip_eq(other).with_min_len(GRAIN);
    pairs.for_each(|(x, y)| *x = x.times(&y.scalar()));
}

/// `target` becomes `(target − other) · factor`.
pub fn subtract_and_scale(target: &mut [Residue], other: &[Residue], factor: &Scalar) {
    let pairs = target.par_iter_mut().zip_eq(other).with_min_len(GRAIN);
    pairs.for_each(|(x, y)| *x = x.sub(y).times(factor));
}

/// Element i becomes `first · ratio^i`.
pub fn powers(out: &mut [Residue], first: &Residue, ratio: &Scalar) {
    out.par_chunks_mut(GRAIN).enumerate().for_each(|(index, chunk)| {
        let mut power = first.times(&ratio.pow_vartime([(index * GRAIN) as u64]));
        for slot in chunk {
            *slot = power;
            power = power.times(ratio);
        }
    });
}

/// Element i becomes the i-th Lagrange polynomial of the domain at `tau`, a point outside it:
/// `(tau^n − 1) / n · w^i / (tau − w^i)`.
pub fn lagrange(out: &mut [Residue], log_size: u32, tau: &Scalar) {
    let (root, size) = (root_of_unity(log_size), 1u64 << log_size);
    let factor = (tau.pow_vartime([size]) - Scalar::ONE) * Scalar::from(size).invert().unwrap();
    powers(out, &Residue::ONE, &root);
    out.par_chunks_mut(GRAIN).for_each(|chunk| {
        let mut gaps: Vec<Scalar> = chunk.iter().map(|point| tau - point.scalar()).collect();
        gaps.iter_mut().batch_invert();
        for (slot, inverse) in chunk.iter_mut().zip(gaps) {
            *slot = slot.times(&(inverse * factor));
        }
    });
}
