//! Sums of affine points that share one field inversion among many additions.

use group::Group;

use super::curve::{Affine, Coordinate};
use super::memory::{huge_vector, prefetch, Forecast};
use super::wide::additions::Additions;
use super::wide::Kernels;

/// Additions per inversion. More would push the queue out of the second-level cache.
pub const BATCH: usize = 1024;

const LOOK_AHEAD: usize = 8;

const EMPTY: u32 = 0;
const READY: u32 = 1;
/// An addition to the bucket is queued.
const BUSY: u32 = 2;
/// Busy, and spare number `state − WAITING` waits for a partner.
const WAITING: u32 = 3;

#[derive(Clone, Copy)]
pub struct Addition<F> {
    pub point: Affine<F>,
    pub slot: u32,
    pub negate: bool,
}

/// Points that arrive for a busy bucket are added to each other in spare slots and arrive
/// again after the batch. Skewed input thus becomes a tree sum, and batches stay full.
pub struct Buckets<F> {
    kernels: Kernels,
    /// The buckets, then the spares.
    slots: Vec<Affine<F>>,
    states: Vec<u32>,
    spare_owners: Vec<u32>,
    queue: Vec<Addition<F>>,
    /// For each queued addition: its denominator, and the product of those before it.
    denominators: Vec<(F, F)>,
    returning: Vec<(u32, Affine<F>)>,
    forecast: Forecast,
}

impl<F: Coordinate> Buckets<F> {
    pub fn new(count: usize, kernels: Kernels) -> Self {
        Self {
            kernels,
            slots: huge_vector(Affine::default(), count, count + 2 * BATCH),
            states: vec![EMPTY; count],
            spare_owners: Vec::new(),
            queue: Vec::with_capacity(BATCH),
            denominators: Vec::new(),
            returning: Vec::new(),
            forecast: Forecast::default(),
        }
    }

    #[inline(always)]
    pub fn add(&mut self, bucket: usize, point: &Affine<F>, negate: bool) {
        self.place(bucket, point, negate);
        while self.queue.len() >= BATCH {
            self.flush();
        }
    }

    /// Names the buckets and points that will come after the next `BATCH` or so.
    #[inline(always)]
    pub fn expect<'a>(&mut self, arrivals: impl Iterator<Item = (usize, &'a Affine<F>)>) {
        self.forecast.clear();
        for (bucket, point) in arrivals {
            self.forecast.expect(point);
            self.forecast.expect(&self.states[bucket]);
            self.forecast.expect(&self.slots[bucket]);
        }
    }

    pub fn finish(mut self) -> Vec<Affine<F>> {
        self.settle();
        self.slots
    }

    /// `Σ (first + i + 1) · bucket[i]`, for a power-of-two count.
    ///
    /// The upper half is added onto the lower, and also stays as a list to be summed: that of
    /// the buckets with the top bit in their number. Each round halves all lists, in one batch.
    pub fn weighted_sum(mut self, first: usize) -> F::Jacobian {
        let (mut starts, mut half) = (vec![0], self.states.len() / 2);
        self.settle();
        while half > 0 {
            for bucket in starts.iter().flat_map(|start| *start..start + half) {
                let point = self.slots[bucket + half];
                self.add(bucket, &point, false);
            }
            self.settle();
            starts.push(half);
            half /= 2;
        }
        let plus = |mut sum: F::Jacobian, bucket: &usize| {
            F::add_affine(&mut sum, &self.slots[*bucket]);
            sum
        };
        let zero = F::Jacobian::identity();
        let by_bits = starts[1..].iter().fold(zero, |higher, start| plus(higher.double(), start));
        by_bits + times(plus(zero, &0), first + 1)
    }

    /// Does all additions that are queued.
    pub fn settle(&mut self) {
        while !self.queue.is_empty() {
            self.flush();
        }
    }

    #[inline(always)]
    fn place(&mut self, bucket: usize, point: &Affine<F>, negate: bool) {
        if point.is_infinity() {
            return;
        }
        self.states[bucket] = match self.states[bucket] {
            READY => {
                self.enqueue(bucket as u32, point, negate);
                BUSY
            }
            state => self.place_aside(bucket, state, point.negated_if(negate)),
        };
    }

    /// Field by field: `push` builds a copy first, and stalls on reading that back.
    #[inline(always)]
    fn enqueue(&mut self, slot: u32, point: &Affine<F>, negate: bool) {
        self.queue.reserve(1);
        let last = self.queue.spare_capacity_mut()[0].as_mut_ptr();
        // SAFETY: there is room for one more, and each of its fields is written.
        unsafe {
            (&raw mut (*last).point).copy_from_nonoverlapping(point, 1);
            (&raw mut (*last).slot).write(slot);
            (&raw mut (*last).negate).write(negate);
            self.queue.set_len(self.queue.len() + 1);
        }
    }

    /// Returns the bucket's new state.
    fn place_aside(&mut self, bucket: usize, state: u32, point: Affine<F>) -> u32 {
        match state {
            EMPTY => {
                self.slots[bucket] = point;
                READY
            }
            BUSY => {
                self.slots.push(point);
                self.spare_owners.push(bucket as u32);
                WAITING + self.spare_owners.len() as u32 - 1
            }
            waiting => {
                let slot = self.states.len() as u32 + waiting - WAITING;
                self.enqueue(slot, &point, false);
                BUSY
            }
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        let mut queue = std::mem::take(&mut self.queue);
        for each in &queue {
            if let Some(state) = self.states.get_mut(each.slot as usize) {
                *state = READY;
            }
        }
        for batch in queue.chunks_mut(BATCH) {
            if !self.kernels.are_wide() {
                self.add_singly(batch);
            } else if !self.add_widely(batch) {
                batch.sort_by_key(|each| self.slots[each.slot as usize].x == each.point.x);
                let others =
                    batch.partition_point(|each| self.slots[each.slot as usize].x != each.point.x);
                let (others, equal) = batch.split_at_mut(others);
                assert!(
                    others.is_empty() || self.add_widely(others),
                    "a coordinate is not reduced"
                );
                self.add_singly(equal);
            }
        }
        queue.clear();
        self.queue = queue;
        let mut returning = std::mem::take(&mut self.returning);
        returning.extend(self.spare_owners.drain(..).zip(self.slots.drain(self.states.len()..)));
        for (bucket, point) in returning.drain(..) {
            self.place(bucket as usize, &point, false);
        }
        self.returning = returning;
    }

    /// Does nothing and is false if a point is equal or opposite to its slot's.
    fn add_widely(&mut self, queue: &[Addition<F>]) -> bool {
        let mut done = false;
        let Self { slots, forecast, .. } = self;
        self.kernels.run(Additions { slots, queue, forecast, done: &mut done });
        done
    }

    fn add_singly(&mut self, queue: &mut [Addition<F>]) {
        let mut product = F::small(1);
        self.denominators.clear();
        for index in 0..queue.len() {
            if let Some(later) = queue.get(index + LOOK_AHEAD) {
                prefetch(&self.slots[later.slot as usize]);
            }
            let Addition { point: q, slot, negate } = &mut queue[index];
            *q = q.negated_if(*negate);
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
        for (each, (denominator, before)) in queue.iter().zip(&self.denominators).rev() {
            self.forecast.fetch_some::<8>();
            let (p, q) = (&mut self.slots[each.slot as usize], &each.point);
            if denominator.is_zero() {
                *p = Affine::default();
                if let Some(state) = self.states.get_mut(each.slot as usize) {
                    *state = EMPTY;
                }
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

pub fn times<G: Group>(point: G, factor: usize) -> G {
    (0..usize::BITS - factor.leading_zeros()).rev().fold(G::identity(), |sum, bit| {
        match factor >> bit & 1 {
            0 => sum.double(),
            _ => sum.double() + point,
        }
    })
}
