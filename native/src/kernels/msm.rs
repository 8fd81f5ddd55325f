//! Multi-scalar multiplication over bases that are still in their file encoding.
//!
//! The buckets of all windows stay in memory while the bases stream past once, in order.

use group::Group;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::buckets::{times, Buckets, BATCH};
use super::control::Control;
use super::curve::{Affine, Coordinate};
use super::digits::Windows;
use super::residue::Residue;
use super::wide::coordinates::Conversion;
use super::wide::{Kernels, LANES};

/// Bases decoded at a time.
const CHUNK: usize = 1 << 17;
/// Bases decoded by one task.
const BLOCK: usize = 1 << 10;
/// So few need no prefetching.
const CACHED_BUCKETS: usize = 1 << 12;
/// Wider windows save little and take gigabytes of buckets. `estimates.py` relies on this.
const MAX_WINDOW_BITS: usize = 20;

fn decode<F: Coordinate>(
    bases: &[u8],
    indices: impl Iterator<Item = usize>,
    points: &mut Vec<Affine<F>>,
    kernels: Kernels,
) {
    let size = Affine::<F>::BYTES;
    points.clear();
    points.extend(indices.map(|index| Affine::read_plain(&bases[index * size..][..size])));
    let count = if kernels.are_wide() { points.len() / LANES * LANES } else { 0 };
    let (most, rest) = points.split_at_mut(count);
    if count > 0 {
        kernels.run(Conversion(most));
    }
    rest.iter_mut().for_each(|point| *point = point.converted());
}

fn in_chunks<T>(mut items: impl Iterator<Item = T>, control: &Control, mut work: impl FnMut(&[T])) {
    let mut chunk = Vec::new();
    while control.proceed() {
        chunk.clear();
        chunk.extend(items.by_ref().take(CHUNK));
        if chunk.is_empty() {
            break;
        }
        work(&chunk);
    }
}

/// Decoded bases, and their digits window by window.
#[derive(Clone, Default)]
struct Block<F> {
    points: Vec<Affine<F>>,
    digits: Vec<i32>,
}

impl<F: Coordinate> Block<F> {
    fn recode<'a>(
        &mut self,
        scalars: impl ExactSizeIterator<Item = &'a Residue>,
        windows: Windows,
        kernels: Kernels,
    ) {
        kernels.with_instructions(
            #[inline(always)]
            || windows.recode(scalars, &mut self.digits),
        );
    }
}

/// Each distinct scalar of these pairs, and the sum of its bases.
fn merged<'a, F: Coordinate>(
    bases: &[u8],
    pairs: impl Iterator<Item = (usize, &'a Residue)>,
    kernels: Kernels,
) -> (Vec<&'a Residue>, Vec<Affine<F>>) {
    let (mut places, mut distinct, mut arrivals) = (FxHashMap::default(), Vec::new(), Vec::new());
    for (base, scalar) in pairs {
        let place = *places.entry(&scalar.0).or_insert_with(|| {
            distinct.push(scalar);
            distinct.len() - 1
        });
        arrivals.push((base, place));
    }
    drop(places);
    let (mut sums, mut points) = (Buckets::new(distinct.len(), kernels), Vec::new());
    for batch in arrivals.chunks(BATCH) {
        decode(bases, batch.iter().map(|arrival| arrival.0), &mut points, kernels);
        batch.iter().zip(&points).for_each(|(arrival, point)| sums.add(arrival.1, point, false));
    }
    (distinct, sums.finish())
}

/// Bases with equal scalars cost one addition each, in place of one for every window.
fn merged_blocks<F: Coordinate>(
    bases: &[u8],
    scalars: &[Residue],
    chunk: &[(usize, usize)],
    windows: Windows,
    kernels: Kernels,
) -> Vec<Block<F>> {
    // Equal scalars fall in one part. Each part looks at all scalars, so more do not pay.
    let parts = rayon::current_num_threads().next_power_of_two().min(16) as u64;
    let blocks_of = |part| {
        let all = chunk.iter().map(|(base, scalar)| (*base, &scalars[*scalar]));
        let own = all.filter(|(_, scalar)| scalar.0[0] & (parts - 1) == part);
        let (distinct, sums) = merged::<F>(bases, own, kernels);
        let block = |(scalars, points): (&[&Residue], &[Affine<F>])| {
            let mut block = Block { points: points.to_vec(), digits: Vec::new() };
            block.recode(scalars.iter().copied(), windows, kernels);
            block
        };
        distinct.chunks(BLOCK).zip(sums.chunks(BLOCK)).map(block).collect::<Vec<_>>()
    };
    (0..parts).into_par_iter().flat_map_iter(blocks_of).collect()
}

/// A range of one window's buckets: the unit of parallel work.
struct Share<F> {
    window: usize,
    first: usize,
    buckets: Buckets<F>,
}

impl<F: Coordinate> Share<F> {
    /// Stays a batch behind what it has looked at, so that memory has time to answer.
    #[inline(always)]
    fn absorb(&mut self, blocks: &[Block<F>], width: usize) {
        let first = self.first;
        let bucket = |digit: i32| (digit.unsigned_abs() as usize).wrapping_sub(first + 1);
        let (mut due, mut next, mut blocks) = (Vec::new(), Vec::new(), blocks.iter());
        loop {
            while next.len() < BATCH * 3 / 4 {
                let Some(block) = blocks.next() else { break };
                let digits = &block.digits[self.window * block.points.len()..];
                // Filtering without a branch: whether a digit is ours cannot be predicted.
                let mut found = next.len();
                next.resize(found + block.points.len(), (0, &block.points[0]));
                for (digit, point) in digits.iter().zip(&block.points) {
                    next[found] = (*digit, point);
                    found += usize::from(bucket(*digit) < width);
                }
                next.truncate(found);
            }
            if width > CACHED_BUCKETS {
                self.buckets.expect(next.iter().map(|(digit, point)| (bucket(*digit), *point)));
            }
            for (digit, point) in due.drain(..) {
                self.buckets.add(bucket(digit), point, digit < 0);
            }
            if next.is_empty() {
                return;
            }
            std::mem::swap(&mut due, &mut next);
        }
    }
}

/// `Σ scalars[j] · bases[i]` over the `count` pairs (i, j).
///
/// Looking for `repeats` among the scalars pays for a witness: Merkle paths share their upper parts.
pub fn msm<F: Coordinate>(
    bases: &[u8],
    scalars: &[Residue],
    pairs: impl Iterator<Item = (usize, usize)>,
    count: usize,
    repeats: bool,
    control: &Control,
) -> F::Jacobian {
    // A bucket costs one addition more than its points, and about two once it is out of the cache.
    let windows = Windows::cheapest(count, if count < CHUNK { 1 } else { 2 }, MAX_WINDOW_BITS);
    // `estimates.py` counts on there being fewer than twice as many.
    let shares_per_window = match rayon::current_num_threads() {
        1 => 1,
        threads => (7 * threads).div_ceil(windows.count).next_power_of_two(),
    };
    let width = (windows.largest_digit() / shares_per_window).max(1);
    let per_window = windows.largest_digit() / width;
    let mut shares: Vec<Share<F>> = (0..windows.count * per_window)
        .into_par_iter()
        .map(|index| Share {
            window: index / per_window,
            first: index % per_window * width,
            buckets: Buckets::new(width, control.kernels),
        })
        .collect();

    let mut blocks: Vec<Block<F>> = Vec::new();
    in_chunks(pairs, control, |chunk| {
        let kernels = control.kernels;
        if repeats {
            blocks.clear();
            blocks = merged_blocks(bases, scalars, chunk, windows, kernels);
        } else {
            blocks.resize(chunk.len().div_ceil(BLOCK), Block::default());
            blocks.par_iter_mut().zip(chunk.par_chunks(BLOCK)).for_each(|(block, pairs)| {
                decode(bases, pairs.iter().map(|pair| pair.0), &mut block.points, kernels);
                block.recode(pairs.iter().map(|pair| &scalars[pair.1]), windows, kernels);
            });
        }
        shares.par_iter_mut().with_max_len(1).for_each(|share| {
            control.kernels.with_instructions(
                #[inline(always)]
                || share.absorb(&blocks, width),
            );
        });
    });

    let sums: Vec<F::Jacobian> = shares
        .into_par_iter()
        .with_max_len(1)
        .map(|share| match control.proceed() {
            true => share.buckets.weighted_sum(share.first),
            false => F::Jacobian::identity(),
        })
        .collect();
    sums.chunks(per_window).rev().fold(F::Jacobian::identity(), |higher, window| {
        times(higher, 1 << windows.bits) + window.iter().sum::<F::Jacobian>()
    })
}

/// The plain sum of the bases at `indices`: an MSM whose scalars are all one.
pub fn sum<F: Coordinate>(
    bases: &[u8],
    indices: impl Iterator<Item = usize>,
    control: &Control,
) -> F::Jacobian {
    let mut lanes: Vec<Buckets<F>> =
        (0..rayon::current_num_threads()).map(|_| Buckets::new(BATCH, control.kernels)).collect();
    in_chunks(indices, control, |chunk| {
        let parts = chunk.par_chunks(chunk.len().div_ceil(lanes.len()));
        lanes.par_iter_mut().zip(parts).for_each(|(lane, part)| {
            let mut points = Vec::new();
            for batch in part.chunks(BATCH) {
                decode(bases, batch.iter().copied(), &mut points, control.kernels);
                points.iter().enumerate().for_each(|(turn, point)| lane.add(turn, point, false));
            }
        });
    });
    let totals = lanes.into_par_iter().map(|lane| {
        let mut total = F::Jacobian::identity();
        let points = lane.finish().into_iter().filter(|point| !point.is_infinity());
        points.for_each(|point| F::add_affine(&mut total, &point));
        total
    });
    totals.sum()
}
