//! Eight 64-bit lanes, with the few operations that the wide kernels need.

/// Bit i belongs to lane i.
pub type Mask = u8;

pub const LANES: usize = 8;

/// Whatever is generic over this must be `inline(always)` and free of closures, up to a function
/// that enables the instructions. Or else each operation becomes a call.
pub trait Lanes: Copy {
    /// Such lanes are not worth inlining, which would add minutes to the build.
    const ARE_EMULATED: bool = false;

    fn load(words: &[u64; LANES]) -> Self;
    fn words(self) -> [u64; LANES];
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

    #[inline(always)]
    fn splat(word: u64) -> Self {
        Self::load(&[word; LANES])
    }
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

    fn load(words: &[u64; LANES]) -> Self {
        Self(*words)
    }
    fn words(self) -> [u64; LANES] {
        self.0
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

    use super::{Lanes, Mask, LANES};

    #[derive(Clone, Copy)]
    pub struct Ifma(__m512i);

    macro_rules! instruction {
        ($name:ident($($argument:expr),+)) => {
            // SAFETY: only `Kernels::run` names this type, and it has checked the CPU.
            Ifma(unsafe { $name($($argument),+) })
        };
    }

    impl Lanes for Ifma {
        #[inline(always)]
        fn load(words: &[u64; LANES]) -> Self {
            // SAFETY: both are 64 bytes of integers.
            Self(unsafe { std::mem::transmute::<[u64; LANES], __m512i>(*words) })
        }
        #[inline(always)]
        fn words(self) -> [u64; LANES] {
            // SAFETY: as in `load`.
            unsafe { std::mem::transmute::<__m512i, [u64; LANES]>(self.0) }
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
