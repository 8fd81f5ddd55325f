//! Records a blank circuit as templates.
//!
//! The stream of rows is cut wherever a shallow namespace opens or closes. A block numbers its
//! own variables from its start and all others in order of first use, so repeated gadgets give
//! equal blocks, and only the first of them is kept.

use anyhow::{ensure, Result};
use bellpepper_core::Index;
use blst::blst_fr;
use blstrs::Scalar;
use bytemuck::cast_slice;
use rustc_hash::FxHashMap;

use super::bitmap::Bitmap;
use super::{Row, Sink, Synthesis};
use crate::kernels::matrix::{Block, WIRE};
use crate::kernels::residue::Residue;

/// Tags a wire as an input until the end, when the number of inputs is known.
const INPUT: u32 = 1 << 31;

pub struct Csr {
    pub row_starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub codes: Vec<u16>,
}

impl Default for Csr {
    fn default() -> Self {
        Self { row_starts: vec![0], columns: Vec::new(), codes: Vec::new() }
    }
}

impl Csr {
    fn rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// Hashes the rows from `first` on, wherever they happen to be stored.
    fn hash_tail(&self, first: usize, hasher: &mut blake3::Hasher) {
        let start = self.row_starts[first];
        let ends: Vec<u32> = self.row_starts[first..].iter().map(|end| end - start).collect();
        hasher.update(&ends.len().to_le_bytes()).update(cast_slice(&ends));
        hasher.update(cast_slice(&self.columns[start as usize..]));
        hasher.update(cast_slice(&self.codes[start as usize..]));
    }

    fn truncate(&mut self, rows: usize) {
        self.row_starts.truncate(rows + 1);
        self.columns.truncate(self.row_starts[rows] as usize);
        self.codes.truncate(self.row_starts[rows] as usize);
    }
}

#[derive(Default)]
pub struct Compiled {
    pub inputs: usize,
    pub aux: usize,
    pub coefficients: Vec<Residue>,
    pub blocks: Vec<Block>,
    pub wires: Vec<u32>,
    pub matrices: [Csr; 3],
    /// The variables with a non-zero coefficient in A, and in B.
    pub used: [Bitmap; 2],
}

#[derive(Default)]
struct Recorder {
    out: Compiled,
    cut_depth: usize,
    codes: FxHashMap<[u64; 4], u16>,
    templates: FxHashMap<blake3::Hash, u32>,
    used_inputs: [Bitmap; 2],
    used_aux: [Bitmap; 2],
    // The open block, whose rows are the tail of the matrices.
    first_row: usize,
    first_aux: usize,
    first_wire: usize,
    wire_numbers: FxHashMap<u32, u32>,
}

impl Recorder {
    fn column(&mut self, variable: Index) -> u32 {
        let outside = match variable {
            Index::Aux(index) if index >= self.first_aux => return (index - self.first_aux) as u32,
            Index::Aux(index) => index as u32,
            Index::Input(index) => index as u32 | INPUT,
        };
        *self.wire_numbers.entry(outside).or_insert_with(|| {
            self.out.wires.push(outside);
            (self.out.wires.len() - 1 - self.first_wire) as u32 | WIRE
        })
    }

    fn cut(&mut self) {
        let rows = self.out.matrices[0].rows() - self.first_row;
        if rows > 0 {
            let mut hasher = blake3::Hasher::new();
            self.out.matrices.iter().for_each(|csr| csr.hash_tail(self.first_row, &mut hasher));
            let template_row =
                *self.templates.entry(hasher.finalize()).or_insert(self.first_row as u32);
            if template_row as usize != self.first_row {
                self.out.matrices.iter_mut().for_each(|csr| csr.truncate(self.first_row));
            }
            self.out.blocks.push(Block {
                template_row,
                rows: rows as u32,
                first_variable: self.first_aux as u32,
                first_wire: self.first_wire as u32,
            });
            self.wire_numbers.clear();
        }
        self.first_row = self.out.matrices[0].rows();
        self.first_aux = self.out.aux;
        self.first_wire = self.out.wires.len();
    }

    fn finish(mut self) -> Result<Compiled> {
        self.cut();
        let mut out = self.out;
        let terms = out.matrices.iter().map(|csr| csr.columns.len());
        let largest = terms.chain([out.inputs + out.aux, out.wires.len()]).max();
        ensure!(largest < Some(WIRE as usize), "the circuit is too large for 31-bit indices");
        ensure!(out.coefficients.len() <= 1 << 16, "the circuit has too many coefficients");

        let inputs = out.inputs as u32;
        out.blocks.iter_mut().for_each(|block| block.first_variable += inputs);
        for wire in &mut out.wires {
            *wire = if *wire & INPUT == 0 { *wire + inputs } else { *wire ^ INPUT };
        }
        for (side, used) in out.used.iter_mut().enumerate() {
            let bits = self.used_inputs[side].bits().chain(self.used_aux[side].bits());
            bits.for_each(|bit| used.push(bit));
        }
        Ok(out)
    }
}

impl Sink for Recorder {
    fn needs_values(&self) -> bool {
        false
    }

    fn allocate(&mut self, public: bool, _: Scalar) {
        let (count, used) = match public {
            true => (&mut self.out.inputs, &mut self.used_inputs),
            false => (&mut self.out.aux, &mut self.used_aux),
        };
        *count += 1;
        used.iter_mut().for_each(|bitmap| bitmap.push(false));
    }

    fn row(&mut self, row: Row) {
        for (side, combination) in row.iter().enumerate() {
            for (variable, coefficient) in combination.iter() {
                let limbs = blst_fr::from(*coefficient).l;
                if limbs == [0; 4] {
                    continue;
                }
                let code = *self.codes.entry(limbs).or_insert_with(|| {
                    self.out.coefficients.push(coefficient.into());
                    (self.out.coefficients.len() - 1) as u16
                });
                let column = self.column(variable.0);
                self.out.matrices[side].columns.push(column);
                self.out.matrices[side].codes.push(code);
                match variable.0 {
                    Index::Input(index) if side < 2 => self.used_inputs[side].set(index),
                    Index::Aux(index) if side < 2 => self.used_aux[side].set(index),
                    _ => {}
                }
            }
            let csr = &mut self.out.matrices[side];
            csr.row_starts.push(csr.columns.len() as u32);
        }
    }

    fn boundary(&mut self, depth: usize) {
        if depth <= self.cut_depth {
            self.cut();
        }
    }
}

pub fn record(blank: Synthesis, cut_depth: usize) -> Result<Compiled> {
    let mut recorder = Recorder { cut_depth, ..Recorder::default() };
    blank.run(&mut recorder)?;
    recorder.finish()
}
