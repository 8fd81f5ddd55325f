//! Products with one matrix of a compiled circuit. `backends/base.py` describes the arrays.

use std::ops::Range;

use blstrs::Scalar;
use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::control::Control;
use super::residue::Residue;
use super::selection::rank;

/// Marks a column as an index into the block's wires, not an offset among its own variables.
pub const WIRE: u32 = 1 << 31;
const GRAIN: usize = 1 << 11;

/// One use of a template.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Block {
    pub template_row: u32,
    pub rows: u32,
    pub first_variable: u32,
    pub first_wire: u32,
}

pub struct Matrix<'a> {
    pub coefficients: &'a [Residue],
    pub blocks: &'a [Block],
    pub wires: &'a [u32],
    pub row_starts: &'a [u32],
    pub columns: &'a [u32],
    pub codes: &'a [u16],
}

pub struct Witness<'a> {
    pub ones: &'a [u64],
    pub whole: &'a [u64],
    pub values: &'a [Residue],
}

impl Matrix<'_> {
    pub fn rows(&self) -> usize {
        self.blocks.iter().map(|block| block.rows as usize).sum()
    }

    /// Runs of one block's rows, each with the circuit's row number for the start of its block.
    fn runs(&self) -> Vec<(&Block, usize, Range<usize>)> {
        let (mut runs, mut first_row) = (Vec::new(), 0);
        for block in self.blocks {
            let rows = block.rows as usize;
            let starts = (0..rows).step_by(GRAIN);
            runs.extend(starts.map(|start| (block, first_row, start..rows.min(start + GRAIN))));
            first_row += rows;
        }
        runs
    }

    /// The variable and the coefficient's code, for each term of a block's row.
    #[inline]
    fn terms(&self, block: &Block, row: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let row = block.template_row as usize + row;
        let span = self.row_starts[row] as usize..self.row_starts[row + 1] as usize;
        let Block { first_variable, first_wire, .. } = *block;
        self.columns[span.clone()].iter().zip(&self.codes[span]).map(move |(column, code)| {
            let variable = match column & WIRE {
                0 => first_variable + column,
                _ => self.wires[(first_wire + (column ^ WIRE)) as usize],
            };
            (variable as usize, usize::from(*code))
        })
    }
}

struct Scatter(*mut Residue);

// SAFETY: `rows` gives each position to one thread only.
unsafe impl Sync for Scatter {}

/// Writes the matrix times the witness in bit-reversed order, padded with zeros.
pub fn rows(matrix: &Matrix, witness: &Witness, out: &mut [Residue], control: &Control) {
    assert!(out.len().is_power_of_two() && matrix.rows() <= out.len(), "the rows do not fit");
    let factors: Vec<Scalar> = matrix.coefficients.iter().map(Residue::scalar).collect();
    let mut seen = 0;
    let values_before: Vec<u32> = (witness.whole.iter())
        .map(|word| {
            seen += word.count_ones();
            seen - word.count_ones()
        })
        .collect();

    out.par_chunks_mut(1 << 16).for_each(|chunk| chunk.fill(Residue::ZERO));
    let unused_bits = usize::BITS - out.len().ilog2();
    let scatter = &Scatter(out.as_mut_ptr());
    matrix.runs().into_par_iter().filter(|_| control.proceed()).for_each(|(block, first, rows)| {
        for row in rows {
            let mut sum = Residue::ZERO;
            for (variable, code) in matrix.terms(block, row) {
                let (word, bit) = (variable / 64, variable as u32 % 64);
                if witness.whole[word] >> bit & 1 == 1 {
                    let index = values_before[word] as usize + rank(witness.whole[word], bit);
                    sum = sum.add(&witness.values[index].times(&factors[code]));
                } else if witness.ones[word] >> bit & 1 == 1 {
                    sum = sum.add(&matrix.coefficients[code]);
                }
            }
            if sum != Residue::ZERO {
                let position = (first + row).reverse_bits().checked_shr(unused_bits).unwrap_or(0);
                // SAFETY: row numbers are distinct and below the length, so their reversals are too.
                unsafe { scatter.0.add(position).write(sum) };
            }
        }
    });
}

/// Adds `scale` times the transposed matrix times `weights` to `out`.
pub fn add_columns(matrix: &Matrix, weights: &[Residue], scale: &Scalar, out: &mut [Residue]) {
    let factors: Vec<Scalar> = matrix.coefficients.iter().map(|c| c.scalar() * scale).collect();
    for (block, first, rows) in matrix.runs() {
        for row in rows {
            for (variable, code) in matrix.terms(block, row) {
                out[variable] = out[variable].add(&weights[first + row].times(&factors[code]));
            }
        }
    }
}
