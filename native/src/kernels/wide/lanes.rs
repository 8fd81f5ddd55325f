//! Eight 64-bit lanes, with the few operations that the wide kernels need.

/// Bit i belongs to lane i.
pub type Mask = u8;

pub const LANES: usize = 8;

/// Whatever is generic over this must be `inline(always)` and free of closures, up to a function
/// that enables the instructions. Or else each operation becomes a call.
pub trait Lanes: Copy {
    /// Such lanes are not worth inlining, which would add minutes to the build.
    const ARE_EMULATED: bool = false;

    fn splat(word: u64) -> Self;
    /// The first word of each lane's pair, and the second.
    fn from_pairs(pairs: [&[u64; 2]; LANES]) -> [Self; 2];
    fn to_pairs(words: [Self; 2]) -> [[u64; 2]; LANES];
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    fn shift_right_signed(self, bits: u32) -> Self;
    /// Adds the low 52 bits of the product of the low 52 bits of `a` and `b`.
    fn plus_low(self, a: Self, b: Self) -> Self;
    /// Adds the high 52 bits of that product.
    fn plus_high(self, a: Self, b: Self) -> Self;
    fn negative(self) -> Mask;
    /// `other` where the mask is set.
    fn unless(self, mask: Mask, other: Self) -> Self;
}

/// Ordinary integers, so that a CPU without the instructions can test all that is built on them.
#[derive(Clone, Copy)]
pub struct Emulated([u64; LANES]);

impl Emulated {
    #[inline(never)]
    fn with(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|lane| operation(self.0[lane], other.0[lane])))
    }
}

fn product(a: u64, b: u64) -> u128 {
    u128::from(a << 12 >> 12) * u128::from(b << 12 >> 12)
}

impl Lanes for Emulated {
    const ARE_EMULATED: bool = true;

    fn splat(word: u64) -> Self {
        Self([word; LANES])
    }
    #[inline(never)]
    fn from_pairs(pairs: [&[u64; 2]; LANES]) -> [Self; 2] {
        [0, 1].map(|word| Self(pairs.map(|pair| pair[word])))
    }
    #[inline(never)]
    fn to_pairs(words: [Self; 2]) -> [[u64; 2]; LANES] {
        std::array::from_fn(|lane| words.map(|word| word.0[lane]))
    }
    fn add(self, other: Self) -> Self {
        self.with(other, u64::wrapping_add)
    }
    fn sub(self, other: Self) -> Self {
        self.with(other, u64::wrapping_sub)
    }
    fn and(self, other: Self) -> Self {
        self.with(other, |a, b| a & b)
    }
    fn or(self, other: Self) -> Self {
        self.with(other, |a, b| a | b)
    }
    fn shift_left(self, bits: u32) -> Self {
        self.with(Self::splat(bits.into()), |a, bits| a << bits)
    }
    fn shift_right(self, bits: u32) -> Self {
        self.with(Self::splat(bits.into()), |a, bits| a >> bits)
    }
    fn shift_right_signed(self, bits: u32) -> Self {
        self.with(Self::splat(bits.into()), |a, bits| (a as i64 >> bits) as u64)
    }
    fn plus_low(self, a: Self, b: Self) -> Self {
        self.add(a.with(b, |a, b| (product(a, b) as u64) << 12 >> 12))
    }
    fn plus_high(self, a: Self, b: Self) -> Self {
        self.add(a.with(b, |a, b| (product(a, b) >> 52) as u64))
    }
    fn negative(self) -> Mask {
        (0..LANES).map(|lane| ((self.0[lane] >> 63) as Mask) << lane).sum()
    }
    #[inline(never)]
    fn unless(self, mask: Mask, other: Self) -> Self {
        Self(std::array::from_fn(|lane| if mask >> lane & 1 == 1 { other } else { self }.0[lane]))
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx512 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Lanes, Mask, LANES};

    #[derive(Clone, Copy)]
    pub struct Ifma(__m512i);

    macro_rules! instruction {
        ($name:ident($($argument:expr),+)) => {
            // SAFETY: only `Kernels::run` names this type, and it has checked the CPU.
            Ifma(unsafe { $name($($argument),+) })
        };
    }

    #[inline(always)]
    fn joined(pairs: [&[u64; 2]; 4]) -> Ifma {
        // SAFETY: as in `instruction!`, and each load takes the 16 bytes of a pair.
        unsafe {
            let mut all = _mm512_castsi128_si512(_mm_loadu_si128(pairs[0].as_ptr().cast()));
            all = _mm512_inserti32x4::<1>(all, _mm_loadu_si128(pairs[1].as_ptr().cast()));
            all = _mm512_inserti32x4::<2>(all, _mm_loadu_si128(pairs[2].as_ptr().cast()));
            Ifma(_mm512_inserti32x4::<3>(all, _mm_loadu_si128(pairs[3].as_ptr().cast())))
        }
    }

    /// Its own inverse.
    #[inline(always)]
    fn interleaved([a, b]: [Ifma; 2]) -> [Ifma; 2] {
        [
            instruction!(_mm512_unpacklo_epi64(a.0, b.0)),
            instruction!(_mm512_unpackhi_epi64(a.0, b.0)),
        ]
    }

    impl Lanes for Ifma {
        #[inline(always)]
        fn splat(word: u64) -> Self {
            instruction!(_mm512_set1_epi64(word as i64))
        }
        #[inline(always)]
        fn from_pairs(p: [&[u64; 2]; LANES]) -> [Self; 2] {
            let (even, odd) = (joined([p[0], p[2], p[4], p[6]]), joined([p[1], p[3], p[5], p[7]]));
            interleaved([even, odd])
        }
        #[inline(always)]
        fn to_pairs(words: [Self; 2]) -> [[u64; 2]; LANES] {
            // SAFETY: both are 128 bytes of integers.
            let [e, o] = unsafe { transmute::<[Self; 2], [[[u64; 2]; 4]; 2]>(interleaved(words)) };
            [e[0], o[0], e[1], o[1], e[2], o[2], e[3], o[3]]
        }
        #[inline(always)]
        fn add(self, other: Self) -> Self {
            instruction!(_mm512_add_epi64(self.0, other.0))
        }
        #[inline(always)]
        fn sub(self, other: Self) -> Self {
            instruction!(_mm512_sub_epi64(self.0, other.0))
        }
        #[inline(always)]
        fn and(self, other: Self) -> Self {
            instruction!(_mm512_and_si512(self.0, other.0))
        }
        #[inline(always)]
        fn or(self, other: Self) -> Self {
            instruction!(_mm512_or_si512(self.0, other.0))
        }
        #[inline(always)]
        fn shift_left(self, bits: u32) -> Self {
            instruction!(_mm512_sllv_epi64(self.0, Self::splat(bits.into()).0))
        }
        #[inline(always)]
        fn shift_right(self, bits: u32) -> Self {
            instruction!(_mm512_srlv_epi64(self.0, Self::splat(bits.into()).0))
        }
        #[inline(always)]
        fn shift_right_signed(self, bits: u32) -> Self {
            instruction!(_mm512_srav_epi64(self.0, Self::splat(bits.into()).0))
        }
        #[inline(always)]
        fn plus_low(self, a: Self, b: Self) -> Self {
            instruction!(_mm512_madd52lo_epu64(self.0, a.0, b.0))
        }
        #[inline(always)]
        fn plus_high(self, a: Self, b: Self) -> Self {
            instruction!(_mm512_madd52hi_epu64(self.0, a.0, b.0))
        }
        #[inline(always)]
        fn negative(self) -> Mask {
            // SAFETY: as in `instruction!`.
            unsafe { _mm512_cmplt_epi64_mask(self.0, Self::splat(0).0) }
        }
        #[inline(always)]
        fn unless(self, mask: Mask, other: Self) -> Self {
            instruction!(_mm512_mask_blend_epi64(mask, self.0, other.0))
        }
    }
}
