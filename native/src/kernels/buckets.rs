//! Sums of affine points that share one field inversion among many additions.

use std::ops::Range;

use group::Group;

use super::curve::{Affine, Coordinate};
use super::wide::additions::Additions;
use super::wide::Kernels;

/// Additions per inversion. More would push the queue out of the second-level cache.
pub const BATCH: usize = 1024;

const EMPTY: u32 = 0;
const READY: u32 = 1;
/// An addition to the bucket is queued.
const BUSY: u32 = 2;
/// Busy, and spare number `state − WAITING` waits for a partner.
const WAITING: u32 = 3;

/// Points that arrive for a busy bucket are added to each other in spare slots and arrive
/// again after the batch. Skewed input thus becomes a tree sum, and batches stay full.
pub struct Buckets<F> {
    kernels: Kernels,
    /// The buckets, then the spares.
    slots: Vec<Affine<F>>,
    states: Vec<u32>,
    spare_owners: Vec<u32>,
    queue: Vec<(u32, Affine<F>)>,
    /// For each queued addition: its denominator, and the product of those before it.
    denominators: Vec<(F, F)>,
    returning: Vec<(u32, Affine<F>)>,
}

impl<F: Coordinate> Buckets<F> {
    pub fn new(count: usize, kernels: Kernels) -> Self {
        let mut slots = Vec::with_capacity(count + BATCH);
        slots.resize(count, Affine::default());
        Self {
            kernels,
            slots,
            states: vec![EMPTY; count],
            spare_owners: Vec::new(),
            queue: Vec::new(),
            denominators: Vec::new(),
            returning: Vec::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, bucket: usize, point: Affine<F>) {
        self.place(bucket, point);
        while self.queue.len() >= BATCH {
            self.flush();
        }
    }

    pub fn finish(mut self) -> Vec<Affine<F>> {
        while !self.queue.is_empty() {
            self.flush();
        }
        self.slots
    }

    #[inline]
    fn place(&mut self, bucket: usize, point: Affine<F>) {
        if point.is_infinity() {
            return;
        }
        self.states[bucket] = match self.states[bucket] {
            EMPTY => {
                self.slots[bucket] = point;
                READY
            }
            READY => {
                prefetch(&self.slots[bucket]);
                self.queue.push((bucket as u32, point));
                BUSY
            }
            BUSY => {
                self.slots.push(point);
                self.spare_owners.push(bucket as u32);
                WAITING + self.spare_owners.len() as u32 - 1
            }
            waiting => {
                self.queue.push((self.states.len() as u32 + waiting - WAITING, point));
                BUSY
            }
        };
    }

    fn flush(&mut self) {
        let mut plain = 0..self.queue.len();
        if self.kernels.are_wide() {
            plain.start = self.put_equal_xs_last();
            let queue = &self.queue[..plain.start];
            self.kernels.run(Additions { slots: &mut self.slots, queue });
        }
        if !plain.is_empty() {
            self.add_queued(plain);
        }
        for (slot, _) in &self.queue {
            if let Some(state) = self.states.get_mut(*slot as usize) {
                *state = if self.slots[*slot as usize].is_infinity() { EMPTY } else { READY };
            }
        }
        self.queue.clear();
        let mut returning = std::mem::take(&mut self.returning);
        returning.extend(self.spare_owners.drain(..).zip(self.slots.drain(self.states.len()..)));
        for (bucket, point) in returning.drain(..) {
            self.place(bucket as usize, point);
        }
        self.returning = returning;
    }

    /// Returns the number of the others, which need no special case.
    fn put_equal_xs_last(&mut self) -> usize {
        let mut others = self.queue.len();
        for index in (0..others).rev() {
            let (slot, q) = &self.queue[index];
            if self.slots[*slot as usize].x == q.x {
                others -= 1;
                self.queue.swap(index, others);
            }
        }
        others
    }

    fn add_queued(&mut self, range: Range<usize>) {
        let queue = &self.queue[range];
        let mut product = F::one();
        self.denominators.clear();
        for (slot, q) in queue {
            let p = &self.slots[*slot as usize];
            let mut denominator = q.x.sub(&p.x);
            if denominator.is_zero() {
                // 2y for equal points. Opposite ones give zero, which must stay out of the product.
                denominator = q.y.add(&p.y);
            }
            self.denominators.push((denominator, product));
            if !denominator.is_zero() {
                product = product.mul(&denominator);
            }
        }
        let mut inverse = product.invert();
        for ((slot, q), (denominator, before)) in queue.iter().zip(&self.denominators).rev() {
            let p = &mut self.slots[*slot as usize];
            if denominator.is_zero() {
                *p = Affine::default();
                continue;
            }
            let mut numerator = q.y.sub(&p.y);
            if numerator.is_zero() && p.x == q.x {
                let square = p.x.square();
                numerator = square.add(&square).add(&square);
            }
            let reciprocal = inverse.mul(before);
            inverse = inverse.mul(denominator);
            let slope = numerator.mul(&reciprocal);
            p.x = slope.square().sub(&p.x).sub(&q.x);
            p.y = slope.mul(&q.x.sub(&p.x)).sub(&q.y);
        }
    }
}

/// Returns `Σ points[i]` and `Σ (i + 1) · points[i]`.
fn running_sums<F: Coordinate>(points: &[Affine<F>]) -> (F::Jacobian, F::Jacobian) {
    let (mut plain, mut weighted) = (F::Jacobian::identity(), F::Jacobian::identity());
    for point in points.iter().rev() {
        F::add_affine(&mut plain, point);
        weighted += plain;
    }
    (plain, weighted)
}

/// `Σ (first + i + 1) · points[i]`, for a power-of-two count that divides `first`.
///
/// Seen as a grid, the points need only row and column sums, which are affine additions.
pub fn weighted_sum<F: Coordinate>(
    points: &[Affine<F>],
    first: usize,
    kernels: Kernels,
) -> F::Jacobian {
    let width = 1 << (points.len().ilog2() / 2);
    let mut lines = Buckets::new(width + points.len() / width, kernels);
    for (index, point) in points.iter().enumerate() {
        lines.add(index % width, *point);
        lines.add(width + index / width, *point);
    }
    let lines = lines.finish();
    let (total, by_column) = running_sums(&lines[..width]);
    let (_, by_row) = running_sums(&lines[width + 1..]);
    by_column + times(by_row, width) + times(total, first)
}

pub fn times<G: Group>(point: G, factor: usize) -> G {
    (0..usize::BITS - factor.leading_zeros()).rev().fold(G::identity(), |sum, bit| {
        match factor >> bit & 1 {
            0 => sum.double(),
            _ => sum.double() + point,
        }
    })
}

#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64).chain([size_of::<T>() - 1]) {
        use std::arch::x86_64::{_mm_prefetch, _MM_HINT_T1};
        // SAFETY: the address lies within `value`, and a prefetch reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>((value as *const T).cast::<i8>().add(offset)) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
