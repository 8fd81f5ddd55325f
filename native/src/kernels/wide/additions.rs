//! A batch of affine additions, eight at a time.

#![allow(clippy::needless_range_loop)] // As in `limbs`.

use arrayvec::ArrayVec;

use super::coordinates::Eight;
use super::lanes::Mask;
use super::{Lanes, Wide, LANES};
use crate::kernels::buckets::{Addition, BATCH};
use crate::kernels::curve::{Affine, Coordinate};
use crate::kernels::memory::{prefetch, Forecast};

/// Groups between a slot's prefetch and its use.
const LOOK_AHEAD: usize = 4;

/// Adds each queued point to its slot. The queue has up to `BATCH`, and no slot comes twice.
pub struct Additions<'a, F> {
    pub slots: &'a mut [Affine<F>],
    pub queue: &'a [Addition<F>],
    pub forecast: &'a mut Forecast,
    /// Left alone, like the slots, if a point has the x of its slot.
    pub done: &'a mut bool,
}

impl<F: Coordinate> Wide for Additions<'_, F> {
    #[inline(always)]
    fn run<L: Lanes>(self) {
        if const { F::BYTES == 48 } {
            self.add::<L, 1>();
        } else {
            self.add::<L, 2>();
        }
    }
}

impl<F: Coordinate> Additions<'_, F> {
    /// The x or y of a group's two sides. The last addition fills the lanes that are left over.
    #[inline(always)]
    fn operands<L: Lanes, const PARTS: usize>(
        &self,
        group: usize,
        y: bool,
    ) -> [Eight<L, PARTS>; 2] {
        let any = [&self.queue[0].point.x; LANES];
        let (mut held, mut queued, mut negate) = (any, any, 0);
        let rest = &self.queue[group * LANES..];
        for lane in 0..LANES {
            let each = &rest[lane.min(rest.len() - 1)];
            let (p, q) = (&self.slots[each.slot as usize], &each.point);
            (held[lane], queued[lane]) = if y { (&p.y, &q.y) } else { (&p.x, &q.x) };
            negate |= Mask::from(each.negate) << lane;
        }
        let queued = Eight::gather(queued);
        [Eight::gather(held), if y { queued.negated_where(negate) } else { queued }]
    }

    #[inline(always)]
    fn prefetch(&self, group: usize) {
        if let Some(eight) = self.queue.as_chunks::<LANES>().0.get(group) {
            for each in eight {
                prefetch(&self.slots[each.slot as usize]);
            }
        }
    }

    /// A fifth of the lines that a group's points, slots and states take.
    #[inline(always)]
    fn fetch_some(&mut self) {
        if const { F::BYTES == 48 } {
            self.forecast.fetch_some::<8>();
        } else {
            self.forecast.fetch_some::<15>();
        }
    }

    /// Coordinates are stored times 2^384. With the slope times 2^400, its square is in that
    /// form as it is, and its product with a coordinate is after one shift.
    #[inline(always)]
    fn add<L: Lanes, const PARTS: usize>(mut self) {
        let groups = self.queue.len().div_ceil(LANES);
        let mut product = Eight::<L, PARTS>::gather([&F::small(1); LANES]);
        let mut kept = ArrayVec::<_, { BATCH / LANES }>::new();
        for group in 0..groups {
            self.prefetch(group + LOOK_AHEAD);
            let [px, qx] = self.operands(group, false);
            let run = qx.minus(px, 1).carried();
            kept.push((run, qx, product));
            product = product.mul(run).carried();
        }
        // blst's inverse lacks 2^64 of our form, and the slope is to lack 2^16.
        let Some(inverses) = divide_all(F::small(1 << 48), product.scatter()) else { return };
        let mut inverse = Eight::gather(inverses.each_ref());
        for group in (0..groups).rev() {
            let (run, qx, before) = kept[group];
            self.prefetch(group.saturating_sub(1));
            let reciprocal = inverse.mul(before).carried();
            self.fetch_some();
            let [py, qy] = self.operands(group, true);
            let rise = qy.minus(py, 1).carried();
            inverse = inverse.mul(run).carried();
            self.fetch_some();
            let slope = rise.mul(reciprocal).carried();
            self.fetch_some();
            let x = slope.squared().plus(run).minus(qx.plus(qx), 1).carried();
            self.fetch_some();
            let y = slope.shifted_left(16).mul(qx.minus(x, 4).carried()).minus(qy, 1).carried();
            self.fetch_some();
            let (xs, ys, queue) = (x.scatter(), y.scatter(), &self.queue[group * LANES..]);
            for lane in 0..LANES {
                if lane < queue.len() {
                    self.slots[queue[lane].slot as usize] = Affine { x: xs[lane], y: ys[lane] };
                }
            }
        }
        *self.done = true;
    }
}

/// None if one of the values is zero.
fn divide_all<F: Coordinate>(numerator: F, values: [F; LANES]) -> Option<[F; LANES]> {
    let (mut out, mut product) = ([numerator; LANES], values[0]);
    for lane in 1..LANES {
        out[lane] = product;
        product = product.mul(&values[lane]);
    }
    let mut rest = (!product.is_zero()).then(|| product.invert().mul(&numerator))?;
    for lane in (1..LANES).rev() {
        out[lane] = out[lane].mul(&rest);
        rest = rest.mul(&values[lane]);
    }
    out[0] = rest;
    Some(out)
}
