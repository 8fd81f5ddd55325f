// Transforms between coefficients in natural order and values in bit-reversed order.
//
// At each level, block number k holds the polynomial modulo x^len - t^2, and splits into its
// remainders modulo x^(len/2) - t and x^(len/2) + t. One launch does up to MAX_DEPTH levels:
// each thread block takes the elements that those levels mix, and keeps them in shared memory.
// Vectors are plain, and twiddles are in Montgomery form.
#include "field.cuh"

constexpr u32 MAX_DEPTH = 9, TILE = 1 << MAX_DEPTH;

// Entry i of a row is that row's `first`, times the roots that the bits of i select.
KERNEL(128) twiddle_table(Fr* table, const Fr* firsts, const Fr* roots, u64 rows, u64 bits) {
    u64 at = thread_number();
    if (at >= rows << bits) return;
    Fr value = firsts[at >> bits];
    for (u32 bit = 0; bit < bits; bit++)
        if (at >> bit & 1) value = value * roots[bit];
    table[at] = value;
}

// Limb by limb, so that neighbouring threads use different banks.
struct Shared {
    u32 limbs[Fr::N][TILE];

    INLINE Fr get(u32 at) const {
        Fr value;
        UNROLL for (int i = 0; i < Fr::N; i++) value.limb[i] = limbs[i][at];
        return value;
    }
    INLINE void set(u32 at, Fr value) {
        UNROLL for (int i = 0; i < Fr::N; i++) limbs[i][at] = value.limb[i];
    }
};

// This thread block's part of levels `level` to `level + depth - 1`, of `levels` in all.
struct Tile {
    u64 levels, level, depth;

    INLINE u32 size() const { return 1u << depth; }
    INLINE u32 stride_bits() const { return levels - level - depth; }
    INLINE u64 block() const { return (u64)blockIdx.x >> stride_bits(); }

    INLINE u64 position(u32 element) const {
        u64 column = blockIdx.x & ((1ull << stride_bits()) - 1);
        return ((block() << depth | element) << stride_bits()) | column;
    }

    // In heap order. A full table would take gigabytes, so each is a product from two tables.
    INLINE void make_twiddles(Shared& out, const Fr* low, const Fr* high, u64 low_bits) const {
        for (u32 node = threadIdx.x + 1; node < size(); node += blockDim.x) {
            u32 down = 31 - __clz(node);
            u64 number = block() << down | (node - (1u << down));
            Fr twiddle = low[(level + down) << low_bits | (number & ((1ull << low_bits) - 1))];
            out.set(node, number >> low_bits ? twiddle * high[number >> low_bits] : twiddle);
        }
    }

    template <bool FORWARD>
    INLINE void run(Shared& values, const Shared& twiddles) const {
        NO_UNROLL for (u32 pass = 0; pass < depth; pass++) {
            u32 down = FORWARD ? pass : depth - 1 - pass, half_bits = depth - 1 - down;
            __syncthreads();
            NO_UNROLL for (u32 pair = threadIdx.x; pair < size() / 2; pair += blockDim.x) {
                u32 part = pair >> half_bits, left = pair + (part << half_bits);
                u32 right = left + (1u << half_bits);
                Fr x = values.get(left), y = values.get(right);
                Fr t = twiddles.get((1u << down) + part);
                if (FORWARD) y = y * t;
                values.set(left, x + y);
                values.set(right, FORWARD ? x - y : (x - y) * t);
            }
        }
        __syncthreads();
    }
};

KERNEL(256) ntt_forward(Fr* vector, u64 levels, u64 level, u64 depth,
                        const Fr* low, const Fr* high, u64 low_bits) {
    __shared__ Shared values, twiddles;
    Tile tile{levels, level, depth};
    for (u32 i = threadIdx.x; i < tile.size(); i += blockDim.x)
        values.set(i, vector[tile.position(i)]);
    tile.make_twiddles(twiddles, low, high, low_bits);
    tile.run<true>(values, twiddles);
    for (u32 i = threadIdx.x; i < tile.size(); i += blockDim.x)
        vector[tile.position(i)] = values.get(i);
}

// The quotient's pointwise steps ride along, where their pointers are not null. On the way in,
// the vector is multiplied by `times`. On the way out it is multiplied by scales[0], and then
// either stored, or subtracted from `minuend` times scales[1] and stored there.
KERNEL(256) ntt_inverse(Fr* vector, u64 levels, u64 level, u64 depth,
                        const Fr* low, const Fr* high, u64 low_bits,
                        const Fr* times, const Fr* scales, Fr* minuend) {
    __shared__ Shared values, twiddles;
    Tile tile{levels, level, depth};
    NO_UNROLL for (u32 i = threadIdx.x; i < tile.size(); i += blockDim.x) {
        u64 at = tile.position(i);
        values.set(i, times ? vector[at] * times[at] : vector[at]);
    }
    tile.make_twiddles(twiddles, low, high, low_bits);
    tile.run<false>(values, twiddles);
    NO_UNROLL for (u32 i = threadIdx.x; i < tile.size(); i += blockDim.x) {
        u64 at = tile.position(i);
        Fr value = scales ? values.get(i) * scales[0] : values.get(i);
        if (minuend) minuend[at] = minuend[at] * scales[1] - value;
        else vector[at] = value;
    }
}
