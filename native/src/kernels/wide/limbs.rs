//! Eight integers of N limbs of 52 bits, and Montgomery's arithmetic on them.

// Iterators' closures would keep the instructions from being inlined.
#![allow(clippy::needless_range_loop)]

use super::lanes::{Lanes, LANES};

const BITS: u32 = 52;
const MASK: u64 = (1 << BITS) - 1;

/// Repeats the body with `$index` a constant. A loop would keep the limbs out of registers.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $count:expr, $body:block, $($value:literal)+) => {
        $({
            let $index: usize = $value;
            if $index < $count $body
        })+
    };
}

/// The body as it stands, or behind a call for emulated lanes.
macro_rules! inlined_if_real {
    ($lanes:ty, $body:block) => {
        if const { <$lanes>::ARE_EMULATED } {
            apart(move || $body)
        } else $body
    };
}

#[inline(never)]
fn apart<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub struct Modulus<const N: usize> {
    limbs: [u64; N],
    /// −1 / m, modulo 2^52.
    inverse: u64,
    /// Montgomery's R is 2 to this power, which must lie in the last limb.
    radix_bits: u32,
}

impl<const N: usize> Modulus<N> {
    pub const fn new(words: &[u64], radix_bits: u32) -> Self {
        let (mut limbs, mut bit) = ([0; N], 0);
        while bit < 64 * words.len() {
            limbs[bit / 52] |= (words[bit / 64] >> (bit % 64) & 1) << (bit % 52);
            bit += 1;
        }
        // Newton's iteration doubles the number of correct bits.
        let mut inverse = 1u64;
        while inverse.wrapping_mul(words[0]) != 1 {
            inverse = inverse.wrapping_mul(2u64.wrapping_sub(inverse.wrapping_mul(words[0])));
        }
        Self { limbs, inverse: inverse.wrapping_neg() & MASK, radix_bits }
    }

    /// Not carried, which sums and differences do not need.
    #[inline(always)]
    pub fn times<L: Lanes>(&self, factor: u64) -> Limbs<L, N> {
        let mut out = Limbs::zero();
        unrolled!(i < N, { out.0[i] = L::splat(self.limbs[i] * factor) });
        out
    }
}

#[derive(Clone, Copy)]
pub struct Limbs<L, const N: usize>([L; N]);

impl<L: Lanes, const N: usize> Limbs<L, N> {
    #[inline(always)]
    pub fn zero() -> Self {
        Self([L::splat(0); N])
    }

    /// `words[w][lane]` is word w of that lane's number.
    #[inline(always)]
    pub fn from_words<const W: usize>(words: &[[u64; LANES]; W]) -> Self {
        let mut out = Self::zero();
        unrolled!(i < N, {
            let (word, shift) = (52 * i / 64, 52 * i as u32 % 64);
            let mut limb = L::load(&words[word]).shift_right(shift);
            if shift > 64 - BITS && word + 1 < W {
                limb = limb.or(L::load(&words[word + 1]).shift_left(64 - shift));
            }
            out.0[i] = limb.and(L::splat(MASK));
        });
        out
    }

    #[inline(always)]
    pub fn to_words<const W: usize>(self) -> [[u64; LANES]; W] {
        let (mut words, mut out) = ([L::splat(0); W], [[0; LANES]; W]);
        unrolled!(i < N, {
            let (word, shift) = (52 * i / 64, 52 * i as u32 % 64);
            words[word] = words[word].or(self.0[i].shift_left(shift));
            if shift > 64 - BITS && word + 1 < W {
                words[word + 1] = self.0[i].shift_right(64 - shift);
            }
        });
        unrolled!(word < W, { out[word] = words[word].words() });
        out
    }

    #[inline(always)]
    pub fn plus(mut self, other: Self) -> Self {
        unrolled!(i < N, { self.0[i] = self.0[i].add(other.0[i]) });
        self
    }

    #[inline(always)]
    pub fn minus(mut self, other: Self) -> Self {
        unrolled!(i < N, { self.0[i] = self.0[i].sub(other.0[i]) });
        self
    }

    /// Brings each limb within its 52 bits, as a factor needs. The last one keeps the sign.
    #[inline(always)]
    pub fn carried(self) -> Self {
        inlined_if_real!(L, { self.carry() })
    }

    #[inline(always)]
    fn carry(mut self) -> Self {
        unrolled!(i < N - 1, {
            self.0[i + 1] = self.0[i + 1].add(self.0[i].shift_right_signed(BITS));
            self.0[i] = self.0[i].and(L::splat(MASK));
        });
        self
    }

    /// Of a carried number below twice the bound.
    #[inline(always)]
    pub fn below(self, bound: Self) -> Self {
        let mut less = self.minus(bound).carried();
        let was_below = less.0[N - 1].negative();
        unrolled!(i < N, { less.0[i] = less.0[i].unless(was_below, self.0[i]) });
        less
    }

    /// `Σ a · b / R`, which is below `Σ a · b / R + m`. The factors are carried, and so is this.
    #[inline(always)]
    pub fn products<const TERMS: usize>(
        terms: [(Self, Self); TERMS],
        modulus: &Modulus<N>,
    ) -> Self {
        inlined_if_real!(L, { Self::multiply(terms, modulus) })
    }

    #[inline(always)]
    fn multiply<const TERMS: usize>(terms: [(Self, Self); TERMS], modulus: &Modulus<N>) -> Self {
        let (m, mut sum, zero) = (modulus.times::<L>(1), Self::zero().0, L::splat(0));
        let last_bits = modulus.radix_bits - BITS * (N as u32 - 1);
        unrolled!(round < N, {
            // Two sets of sums, so that each chain of dependent instructions is half as long.
            let mut high = [zero; N];
            unrolled!(term < TERMS, {
                let (a, b) = (terms[term].0 .0, terms[term].1 .0[round]);
                unrolled!(i < N, {
                    sum[i] = sum[i].plus_low(a[i], b);
                    high[i] = high[i].plus_high(a[i], b);
                });
            });
            let is_short = round == N - 1 && last_bits < BITS;
            let mut q = zero.plus_low(sum[0], L::splat(modulus.inverse));
            if is_short {
                q = q.and(L::splat((1 << last_bits) - 1));
            }
            unrolled!(i < N, {
                sum[i] = sum[i].plus_low(m.0[i], q);
                high[i] = high[i].plus_high(m.0[i], q);
            });
            let lowest = sum[0];
            unrolled!(i < N - 1, { high[i] = high[i].add(sum[i + 1]) });
            high[0] = high[0].add(lowest.shift_right(BITS));
            sum = high;
            if is_short {
                // A whole limb was dropped, and only `last_bits` of it should have been.
                sum = Self(sum).carried().shifted_in(lowest.and(L::splat(MASK)), last_bits).0;
            }
        });
        match last_bits < BITS {
            true => Self(sum),
            false => Self(sum).carried(),
        }
    }

    /// `(self · 2^52 + lowest) / 2^bits`.
    #[inline(always)]
    fn shifted_in(self, lowest: L, bits: u32) -> Self {
        let mut out = self;
        unrolled!(i < N, {
            let upper = self.0[i].shift_left(BITS - bits).and(L::splat(MASK));
            let lower = if i == 0 { lowest } else { self.0[i.saturating_sub(1)] };
            out.0[i] = lower.shift_right(bits).or(upper);
        });
        out
    }
}
