// Filling a table of digits in one pass, with one atomic addition for most terms (core/add_rows.h).
#include "../common/relaxed.cuh"
#include "cache.cuh"
#include "core/add_rows.h"
#include "keys.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256, kItems = 8, kTile = kThreads * kItems;
// The common peak is this far above the highest in a sample.
constexpr unsigned kHeadroom = 3;
constexpr int kFloatBits = 24, kDoubleBits = 53;
// A block counts its terms by a hash of their cells, which bounds the count of each cell.
constexpr int kTallyBits = 13;
// Chance alone would take some tally beyond a lower limit than this.
constexpr unsigned kLeastShare = 32;

struct WindowArgs : gp_window_addition {
    // A tally may reach this in the end, and grow by that for each tile, so a popular key shows
    // early.
    unsigned most_in_tally, most_in_tile;

    __device__ uint64_t term(int64_t position) const {
        return gp_f64_bits(
            __ldcs(reinterpret_cast<const float *>(terms.values + position * terms.row_stride)));
    }
};

// Every block takes the same sample, and so finds the same peak.
__device__ unsigned choose_peak(const WindowArgs &args, unsigned &highest) {
    const int64_t step = (args.terms.count - 1) / kTile;
    unsigned peak = 0;
#pragma unroll
    for (int k = 0; k < kItems; k++)
        peak = max(peak, gp_peak_of(args.term((k * kThreads + threadIdx.x) * step)));
    atomicMax(&highest, peak);
    __syncthreads();
    return highest + kHeadroom;
}

// Sets this block's share of the peaks. False if adding 0.0 would change an element of the target.
__device__ bool spread_peak(const gp_flush &flush, unsigned peak) {
    bool keeps = true;
#pragma unroll 1
    for (int64_t cell = blockIdx.x * kThreads + threadIdx.x; cell < flush.table.cells;
         cell += int64_t(gridDim.x) * kThreads) {
        const uint64_t old =
            gp_load_target(&flush, gp_flush_target(&flush, cell), gp_dtype_size(flush.dtype));
        keeps &= gp_bits_of_real(gp_real_of_bits(old, flush.dtype) + 0.0, flush.dtype) == old;
        flush.table.peaks[cell] = peak;
    }
    return keeps;
}

__global__ void __launch_bounds__(kThreads, 4)
    add_in_window(const __grid_constant__ WindowArgs args) {
    __shared__ unsigned tallies[1 << kTallyBits], highest;
    for (int k = threadIdx.x; k < 1 << kTallyBits; k += kThreads) tallies[k] = 0;
    if (threadIdx.x == 0) highest = 0;
    __syncthreads();
    const gp_row_addition &terms = args.terms;
    const gp_table &table = terms.flush.table;
    const unsigned peak = choose_peak(args, highest), depth = 2 * table.digit_bits - kFloatBits;
    unsigned allowed = kLeastShare;
    bool fits = peak < GP_INFINITE_PEAK && spread_peak(terms.flush, peak);
#pragma unroll 1
    for (int64_t first = int64_t(blockIdx.x) * kTile + threadIdx.x; fits && first < terms.count;
         first += int64_t(gridDim.x) * kTile) {
        int64_t cells[kItems];
        uint64_t bits[kItems];
        const unsigned gave_up = load_relaxed(args.gave_up);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int64_t position = gp_min(first + k * kThreads, terms.count - 1);
            cells[k] = load_key(terms.keys + position * terms.key_stride, terms.bins);
            bits[k] = args.term(position);
        }
        if (gave_up != 0) return;
        allowed = min(allowed + args.most_in_tile, args.most_in_tally);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int64_t cell = gp_sure_bin_key(cells[k], &terms.bins);
            if (first + k * kThreads >= terms.count || cell == GP_NO_BIN || bits[k] << 1 == 0)
                continue;
            const unsigned tally = unsigned(cell) * 0x9e3779b9U >> (32 - kTallyBits);
            fits = fits && peak - gp_peak_of(bits[k]) <= depth &&
                   atomicAdd(&tallies[tally], 1) < allowed;
#pragma unroll
            for (int word = 0; word < 2; word++) {
                const uint64_t digit = gp_digit_of(bits[k], peak, word, table.digit_bits);
                if (fits && digit != 0) add_to(table.words + word * table.cells + cell, digit);
            }
        }
    }
    if (!fits && load_relaxed(args.gave_up) == 0) store_relaxed(args.gave_up, 1);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_add_in_window(const gp_window_addition *spec, cudaStream_t stream) {
    using namespace gp;
    int resident = 0;
    if (cudaError_t error = resident_blocks(add_in_window, kThreads, 0, resident)) return error;
    // Each block has an equal share of what a cell may get.
    const int64_t most_terms = int64_t(1) << (kDoubleBits - spec->terms.flush.table.digit_bits);
    const int64_t blocks = gp_max(gp_min(resident, most_terms / kLeastShare), 1);
    const int64_t share = gp_min(most_terms / blocks, INT32_MAX);
    const int64_t in_tile = gp_ceil_div(share, gp_ceil_div(spec->terms.count, blocks * kTile));
    return launch(add_in_window, blocks, kThreads, 0, stream,
                  WindowArgs{*spec, unsigned(share), unsigned(in_tile)});
}
