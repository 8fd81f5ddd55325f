// Turns scalars into lists of points sorted by bucket: a counting sort of signed digits.
#include "field.cuh"
#include "entries.cuh"

// Prefix sums. Each thread owns `span` counters; the spans' totals are summed the same way.
KERNEL(128) scan_totals(const u32* counts, u64 length, u64 span, u32* totals) {
    u64 thread = thread_number();
    if (thread * span >= length) return;
    u32 total = 0;
    for (u64 at = thread * span; at < least((thread + 1) * span, length); at++) total += counts[at];
    totals[thread] = total;
}

// Replaces each counter by the sum of those before it. `starts` is null for a single span.
KERNEL(128) scan_spread(u32* counts, u64 length, u64 span, const u32* starts) {
    u64 thread = thread_number();
    if (thread * span >= length) return;
    u32 total = starts ? starts[thread] : 0;
    for (u64 at = thread * span; at < least((thread + 1) * span, length); at++) {
        u32 count = counts[at];
        counts[at] = total;
        total += count;
    }
}

KERNEL(128) count_common_bits(const u64* first, const u64* second, u64 words, u32* counts) {
    u64 word = thread_number();
    if (word < words) counts[word] = __popcll(first[word] & second[word]);
}

// Lists the variables, in `words` words from `first_word` on, that are both `used` and `chosen`.
// Each `_before` has the prefix sums of a bitmap's bits. Points count from the first of those
// words, and scalars from the start; `chosen_before` is null where there are no scalars.
KERNEL(128) select_pairs(const u64* used, const u32* used_before, const u64* chosen,
                         const u32* chosen_before, const u32* both_before,
                         u64 first_word, u64 words, Pair* pairs) {
    if (thread_number() >= words) return;
    u64 word = first_word + thread_number(), at = both_before[word] - both_before[first_word];
    u32 points_before = used_before[word] - used_before[first_word];
    for (u64 both = used[word] & chosen[word]; both; both &= both - 1) {
        u32 bit = __ffsll(both) - 1;
        u32 scalar = chosen_before ? chosen_before[word] + rank(chosen[word], bit) : 0;
        pairs[at++] = {points_before + rank(used[word], bit), scalar};
    }
}

// Writes, window by window, each digit's bucket and sign, and counts the buckets' entries.
// Without `pairs`, point i goes with scalar i.
KERNEL(128) count_digits(const Fr* scalars, const Pair* pairs, u64 count, u64 bits, u64 windows,
                         u32* digits, u32* counts) {
    u64 thread = thread_number();
    if (thread >= count) return;
    Fr scalar = scalars[pairs ? pairs[thread].scalar : thread];
    // A scalar or its negation is below 2^254, which leaves a bit for the last carry.
    bool negated = scalar.limb[Fr::N - 1] >> 30;
    if (negated) scalar = Fr::zero() - scalar;
    u32 carry = 0, half = 1u << (bits - 1);
    NO_UNROLL for (u64 window = 0; window < windows; window++) {
        u32 digit = (scalar.limb[0] & (2 * half - 1)) + carry;
        UNROLL for (int i = 0; i < Fr::N - 1; i++)
            scalar.limb[i] = scalar.limb[i] >> bits | scalar.limb[i + 1] << (32 - bits);
        scalar.limb[Fr::N - 1] >>= bits;
        carry = digit > half;
        u32 size = carry ? 2 * half - digit : digit, bucket = window * half + size - 1;
        u32 sign = negated != carry ? NEGATIVE : 0;
        digits[window * count + thread] = size ? bucket | sign : NO_BUCKET;
        if (size) atomicAdd(&counts[bucket], 1u);
    }
}

// `cursors` has each bucket's start. Going window by window keeps the writes within the cache.
KERNEL(128) scatter_digits(const u32* digits, const Pair* pairs, u64 count, u64 windows,
                           u32* cursors, Entry* entries) {
    u64 thread = thread_number();
    if (thread >= count * windows || digits[thread] == NO_BUCKET) return;
    u32 bucket = digits[thread] & ~NEGATIVE, index = (u32)thread % (u32)count;
    u32 point = pairs ? pairs[index].point : index;
    entries[atomicAdd(&cursors[bucket], 1u)] = {bucket, point | (digits[thread] & NEGATIVE)};
}
