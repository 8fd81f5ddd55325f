//! Signed digits of scalars, which halve the number of buckets or table entries.

use super::residue::Residue;

/// A scalar or its negation is below 2^254; the last carry takes one more bit.
const BITS: usize = 255;

#[derive(Clone, Copy)]
pub struct Windows {
    pub bits: usize,
    pub count: usize,
}

impl Windows {
    /// The width with the fewest additions for `points` scalars, where each possible digit of
    /// each window costs `per_digit` additions.
    pub fn cheapest(points: usize, per_digit: usize, max_bits: usize) -> Self {
        (2..=max_bits)
            .map(|bits| Self { bits, count: BITS.div_ceil(bits) })
            .min_by_key(|windows| windows.count * (points + per_digit * windows.largest_digit()))
            .expect("the range of widths is not empty")
    }

    pub fn largest_digit(&self) -> usize {
        1 << (self.bits - 1)
    }

    /// Writes the digit of window w to `out[w · stride]`.
    #[inline]
    pub fn recode(&self, scalar: &Residue, out: &mut [i32], stride: usize) {
        let (limbs, sign) = match scalar.0[3] >> 62 {
            0 => (scalar.0, 1),
            _ => (Residue::ZERO.sub(scalar).0, -1),
        };
        let limb = |index: usize| u128::from(limbs.get(index).copied().unwrap_or(0));
        let mut carry = 0;
        for window in 0..self.count {
            let (index, shift) = (window * self.bits / 64, window * self.bits % 64);
            let raw = ((limb(index) | limb(index + 1) << 64) >> shift) as i32;
            let digit = (raw & ((1 << self.bits) - 1)) + carry;
            carry = i32::from(digit > self.largest_digit() as i32);
            out[window * stride] = sign * (digit - (carry << self.bits));
        }
    }
}
