//! Many multiples of a group's generator, for making parameters.

use group::Group;
use rayon::prelude::*;

use super::buckets::{times, Buckets, BATCH};
use super::curve::{Affine, Coordinate};
use super::digits::Windows;
use super::memory::prefetch;
use super::residue::Residue;
use super::wide::Kernels;

const MAX_WINDOW_BITS: usize = 17;
const LOOK_AHEAD: usize = 8;

pub struct FixedBase<F> {
    kernels: Kernels,
    windows: Windows,
    /// Entry d of table w is `(d + 1) · 2^(w · bits)` times the generator.
    tables: Vec<Vec<Affine<F>>>,
}

fn multiples<F: Coordinate>(point: Affine<F>, count: usize, kernels: Kernels) -> Vec<Affine<F>> {
    let mut table = vec![point];
    while table.len() < count {
        let (mut upper, step) = (Buckets::new(table.len(), kernels), table[table.len() - 1]);
        for (index, entry) in table.iter().enumerate() {
            upper.add(index, entry, false);
            upper.add(index, &step, false);
        }
        table.extend(upper.finish());
    }
    table
}

impl<F: Coordinate> FixedBase<F> {
    /// Builds tables of the size that suits about `expected` multiplications.
    pub fn new(expected: usize, kernels: Kernels) -> Self {
        let windows = Windows::cheapest(expected, 1, MAX_WINDOW_BITS);
        let next = |point: &F::Jacobian| Some(times(*point, 1 << windows.bits));
        let starts: Vec<_> = std::iter::successors(Some(F::Jacobian::generator()), next)
            .take(windows.count)
            .collect();
        let tables = starts
            .par_iter()
            .map(|start| multiples(F::to_affine(start), windows.largest_digit(), kernels))
            .collect();
        Self { kernels, windows, tables }
    }

    /// Writes each multiple in the uncompressed encoding.
    pub fn multiply(&self, scalars: &[Residue], out: &mut [u8]) {
        let outputs = out.par_chunks_mut(BATCH * Affine::<F>::BYTES);
        scalars.par_chunks(BATCH).zip_eq(outputs).for_each(|(scalars, out)| {
            let mut digits = Vec::new();
            self.windows.recode(scalars.iter(), &mut digits);
            let mut sums = Buckets::new(scalars.len(), self.kernels);
            for (table, digits) in self.tables.iter().zip(digits.chunks(scalars.len())) {
                let entry =
                    |digit: &i32| table.get((digit.unsigned_abs() as usize).checked_sub(1)?);
                for (index, digit) in digits.iter().enumerate() {
                    if let Some(later) = digits.get(index + LOOK_AHEAD).and_then(entry) {
                        prefetch(later);
                    }
                    if let Some(point) = entry(digit) {
                        sums.add(index, point, *digit < 0);
                    }
                }
            }
            for (sum, out) in sums.finish().iter().zip(out.chunks_mut(Affine::<F>::BYTES)) {
                sum.write(out);
            }
        });
    }
}
