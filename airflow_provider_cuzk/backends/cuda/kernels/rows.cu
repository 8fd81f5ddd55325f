// One matrix of a compiled circuit times a packed witness. `Matrix` in base.py has the layout.
#include "field.cuh"

constexpr u32 WIRE = 1u << 31;

struct alignas(16) Block {
    u32 template_row, rows, first_variable, first_wire;
};

// A thread for each of the 2^levels positions; those past the last row get zero.
// `block_ends` has the circuit's row number after each block, and `whole_before` the number of
// whole values before each word of the bitmaps.
KERNEL(128) rows(Fr* out, u64 levels, const Block* blocks, const u32* block_ends, u64 block_count,
                 const u32* wires, const u32* row_starts, const u32* columns, const u16* codes,
                 const Fr* coefficients, const u64* ones, const u64* whole, const u32* whole_before,
                 const Fr* values) {
    u64 row = thread_number();
    if (row >> levels) return;
    u64 found = 0;
    for (u64 end = block_count; found < end;) {
        u64 middle = (found + end) / 2;
        if (block_ends[middle] <= row) found = middle + 1;
        else end = middle;
    }
    Fr of_bits = Fr::zero(), of_values = Fr::zero();
    if (found < block_count) {
        Block block = blocks[found];
        u64 own = block.template_row + (row + block.rows - block_ends[found]);
        NO_UNROLL for (u64 term = row_starts[own], end = row_starts[own + 1]; term < end; term++) {
            u32 column = columns[term];
            u32 variable = column & WIRE ? wires[(u64)block.first_wire + (column ^ WIRE)]
                                         : block.first_variable + column;
            u32 word = variable / 64, bit = variable % 64;
            if (whole[word] >> bit & 1) {
                u64 at = (u64)whole_before[word] + rank(whole[word], bit);
                of_values = of_values + values[at] * coefficients[codes[term]];
            } else if (ones[word] >> bit & 1) {
                of_bits = of_bits + coefficients[codes[term]];
            }
        }
    }
    // Both factors were plain, so each product came out divided by the radix.
    if (!of_values.is_zero()) of_bits = of_bits + of_values.times_radix();
    out[levels ? __brevll(row) >> (64 - levels) : 0] = of_bits;
}
