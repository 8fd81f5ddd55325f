//! The factors by which the transforms multiply.

use blstrs::Scalar;
use ff::{Field, PrimeField};

const LOW_BITS: usize = 11;

/// The root that bellperson uses for a domain of this size; the parameters depend on it.
pub fn root_of_unity(log_size: u32) -> Scalar {
    (log_size..Scalar::S).fold(Scalar::ROOT_OF_UNITY, |root, _| root.square())
}

/// A full table would take gigabytes at mainnet size, so a twiddle is a product from two.
pub struct Twiddles {
    low_by_level: Vec<Vec<Scalar>>,
    high: Vec<Scalar>,
}

impl Twiddles {
    pub fn new(levels: usize, shift: Scalar, adjust: fn(Scalar) -> Scalar) -> Self {
        // Bit j of a block's number contributes the root of order 2^(j+2).
        let products = |first: Scalar, bits: std::ops::Range<usize>| {
            let mut table = vec![first];
            for bit in bits {
                let root = adjust(root_of_unity(bit as u32 + 2));
                table.extend_from_within(..);
                let half = table.len() / 2;
                table[half..].iter_mut().for_each(|entry| *entry *= root);
            }
            table
        };
        let low_by_level = (0..levels)
            .map(|level| {
                let half = 1u64 << (levels - level - 1);
                products(adjust(shift.pow_vartime([half])), 0..level.min(LOW_BITS))
            })
            .collect();
        let high = products(Scalar::ONE, LOW_BITS..levels.saturating_sub(1));
        Self { low_by_level, high }
    }

    #[inline]
    pub fn get(&self, level: usize, block: usize) -> Scalar {
        let low = self.low_by_level[level][block & ((1 << LOW_BITS) - 1)];
        match block >> LOW_BITS {
            0 => low,
            high => low * self.high[high],
        }
    }
}
