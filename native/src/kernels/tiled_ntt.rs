//! The transforms of `ntt`, cut into the tiles that the wide kernels take.

use blstrs::Scalar;
use ff::Field;
use rayon::prelude::*;

use super::control::Control;
use super::residue::Residue;
use super::twiddles::Twiddles;
use super::wide::tiles::{Columns, Factor, Leaves, LEAF, LEAF_LEVELS, MAX_LEVELS};
use super::wide::LANES;

/// The columns in one parallel task.
const GRAIN: usize = 1 << 8;

pub fn suits(values: &[Residue], control: &Control) -> bool {
    control.kernels.are_wide() && values.len() >= LANES * LEAF
}

pub struct Tiled<'a> {
    twiddles: Twiddles,
    /// The inverse transform has one, and applies it with its last level.
    scale: Option<Factor>,
    /// The twiddle of each part of a leaf, over that of its first part.
    ratios: Vec<Factor>,
    control: &'a Control,
}

impl<'a> Tiled<'a> {
    pub fn new(twiddles: Twiddles, scale: Option<Scalar>, control: &'a Control) -> Self {
        let over_first = twiddles.get(LEAF_LEVELS - 1, 0).invert().unwrap();
        let ratio = |part| Factor::from(twiddles.get(LEAF_LEVELS - 1, part) * over_first);
        let ratios = (0..LEAF / 2).map(ratio).collect();
        Self { twiddles, scale: scale.map(Factor::from), ratios, control }
    }

    /// `values` is one block, of at least eight leaves.
    pub fn run(&self, values: &mut [Residue], level: usize, block: usize) {
        if !self.control.proceed() {
            return;
        }
        // Passes of nearly equal depth, so that the last still has three levels or more.
        let above_leaves = values.len().ilog2() as usize - LEAF_LEVELS;
        let levels = above_leaves / above_leaves.div_ceil(MAX_LEVELS);
        if self.scale.is_none() {
            self.columns(values, level, block, levels);
        }
        let (below, first) = (level + levels, block << levels);
        if levels == above_leaves {
            for (index, eight) in values.chunks_mut(LANES * LEAF).enumerate() {
                self.leaves(eight, below, first + LANES * index);
            }
        } else {
            let parts = values.par_chunks_mut(1 << (above_leaves + LEAF_LEVELS - levels));
            parts.enumerate().for_each(|(index, part)| self.run(part, below, first + index));
        }
        if self.scale.is_some() {
            self.columns(values, level, block, levels);
        }
    }

    fn columns(&self, values: &mut [Residue], level: usize, block: usize, levels: usize) {
        let twiddle =
            |depth, part| self.twiddles.get(level + depth, (block << depth) + part).into();
        let twiddles: Vec<Factor> = (0..levels)
            .flat_map(|depth| (0..1 << depth).map(move |part| twiddle(depth, part)))
            .collect();
        let width = values.len() >> levels;
        // Few enough tasks that the lists of their rows stay small.
        let grain = GRAIN.max(width >> 10);
        let mut tasks: Vec<Vec<_>> = (0..width.div_ceil(grain)).map(|_| Vec::new()).collect();
        for row in values.chunks_mut(width) {
            tasks.iter_mut().zip(row.chunks_mut(grain)).for_each(|(task, part)| task.push(part));
        }
        let (forward, scale) = (self.scale.is_none(), self.scale.filter(|_| level == 0));
        tasks.par_iter_mut().filter(|_| self.control.proceed()).for_each(|rows| {
            self.control.kernels.run(Columns { rows, twiddles: &twiddles, forward, scale });
        });
    }

    fn leaves(&self, values: &mut [Residue], level: usize, block: usize) {
        let first = |depth, lane| self.twiddles.get(level + depth, (block + lane) << depth).into();
        let firsts: [_; LEAF_LEVELS] =
            std::array::from_fn(|depth| std::array::from_fn(|lane| first(depth, lane)));
        let (ratios, forward) = (&self.ratios, self.scale.is_none());
        self.control.kernels.run(Leaves { values, firsts: &firsts, ratios, forward });
    }
}
