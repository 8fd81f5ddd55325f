//! A batch of affine additions, eight at a time.

#![allow(clippy::needless_range_loop)] // As in `limbs`.

use super::limbs::{Limbs, Modulus};
use super::{Lanes, Wide, LANES};
use crate::kernels::curve::{Affine, Coordinate, MODULUS};

/// With blst's radix, so that points stay in the form that the portable code has them in.
pub(super) const P: Modulus<8> = Modulus::new(&MODULUS, 384);

/// Eight coordinates of `PARTS` numbers each: one in G1, and two in G2.
///
/// p is below 2^384 / 9, so products of numbers up to 2p are below 2p again, even two in a sum.
#[derive(Clone, Copy)]
struct Eight<L, const PARTS: usize>([Limbs<L, 8>; PARTS]);

impl<L: Lanes, const PARTS: usize> Eight<L, PARTS> {
    #[inline(always)]
    fn gather<F: Coordinate>(values: [&F; LANES]) -> Self {
        let mut out = Self([Limbs::zero(); PARTS]);
        for part in 0..PARTS {
            let mut words = [[0; LANES]; 6];
            for lane in 0..LANES {
                for word in 0..6 {
                    words[word][lane] = values[lane].parts()[part].l[word];
                }
            }
            out.0[part] = Limbs::from_words(&words);
        }
        out
    }

    #[inline(always)]
    fn scatter<F: Coordinate>(self) -> [F; LANES] {
        let mut values = [F::default(); LANES];
        for part in 0..PARTS {
            let words: [[u64; LANES]; 6] = self.0[part].to_words();
            for lane in 0..LANES {
                for word in 0..6 {
                    values[lane].parts_mut()[part].l[word] = words[word][lane];
                }
            }
        }
        values
    }

    /// `other` is below p, and the result is below `self + p`.
    #[inline(always)]
    fn sub(mut self, other: Self) -> Self {
        for part in 0..PARTS {
            self.0[part] = self.0[part].plus(P.times(1)).minus(other.0[part]).carried();
        }
        self
    }

    /// From below 4p to below p.
    #[inline(always)]
    fn reduced(mut self) -> Self {
        for part in 0..PARTS {
            self.0[part] = self.0[part].below(P.times(2)).below(P.times(1));
        }
        self
    }

    #[inline(always)]
    fn mul(mut self, other: Self) -> Self {
        let (a, b, last) = (self.0, other.0, PARTS - 1);
        if const { PARTS == 1 } {
            self.0[0] = Limbs::products([(a[0], b[0])], &P);
        } else {
            let negated = P.times(2).minus(b[last]).carried();
            self.0[0] = Limbs::products([(a[0], b[0]), (a[last], negated)], &P);
            self.0[last] = Limbs::products([(a[0], b[last]), (a[last], b[0])], &P);
        }
        self
    }
}

/// Adds each queued point to its slot. No slot comes twice, and no two such points share an x.
pub struct Additions<'a, F> {
    pub slots: &'a mut [Affine<F>],
    pub queue: &'a [(u32, Affine<F>)],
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
        let (mut held, mut queued) = ([&self.queue[0].1.x; LANES], [&self.queue[0].1.x; LANES]);
        for lane in 0..LANES {
            let (slot, q) = &self.queue[(group * LANES + lane).min(self.queue.len() - 1)];
            let p = &self.slots[*slot as usize];
            (held[lane], queued[lane]) = if y { (&p.y, &q.y) } else { (&p.x, &q.x) };
        }
        [Eight::gather(held), Eight::gather(queued)]
    }

    #[inline(always)]
    fn add<L: Lanes, const PARTS: usize>(self) {
        let groups = self.queue.len().div_ceil(LANES);
        let mut product = Eight::<L, PARTS>::gather([&F::one(); LANES]);
        let mut kept = Vec::with_capacity(groups);
        for group in 0..groups {
            let [px, qx] = self.operands(group, false);
            kept.push((px, qx, product));
            product = product.mul(qx.sub(px));
        }
        let inverses = invert_all(product.reduced().scatter::<F>());
        let mut inverse = Eight::gather(inverses.each_ref());
        for group in (0..groups).rev() {
            let ((px, qx, before), [py, qy]) = (kept[group], self.operands(group, true));
            let slope = qy.sub(py).mul(inverse.mul(before));
            inverse = inverse.mul(qx.sub(px));
            let x = slope.mul(slope).sub(px).sub(qx).reduced();
            let y = slope.mul(qx.sub(x)).sub(qy).reduced();
            let (xs, ys) = (x.scatter(), y.scatter());
            for lane in 0..LANES.min(self.queue.len() - group * LANES) {
                let slot = self.queue[group * LANES + lane].0 as usize;
                self.slots[slot] = Affine { x: xs[lane], y: ys[lane] };
            }
        }
    }
}

fn invert_all<F: Coordinate>(values: [F; LANES]) -> [F; LANES] {
    let mut out = [F::one(); LANES];
    for lane in 1..LANES {
        out[lane] = out[lane - 1].mul(&values[lane - 1]);
    }
    let mut inverse = out[LANES - 1].mul(&values[LANES - 1]).invert();
    for lane in (0..LANES).rev() {
        out[lane] = out[lane].mul(&inverse);
        inverse = inverse.mul(&values[lane]);
    }
    out
}
