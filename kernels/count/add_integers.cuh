// Adding integers straight to their target (core/add_rows.h), through each block's cache.
#pragma once

#include "../common/report.cuh"
#include "cache.cuh"
#include "core/add_rows.h"
#include "core/divisor.h"
#include "keys.cuh"

namespace gp {
namespace {

constexpr int kIntegerItems = 4, kIntegerTile = kIntegerItems * kElementwiseThreads;

struct IntegerArgs {
    gp_bins bins;
    const char *keys, *values;
    int64_t key_stride, row_stride, column_stride;
    gp_dtype dtype;
    unsigned count, size; // of the keys, and of the values
    gp_divisor by_width;
    gp_table target;
    bool subtracts, checks_first;
    gp_index_report report;

    __device__ __forceinline__ void load(const char *const (&at)[kIntegerItems],
                                         int64_t (&items)[kIntegerItems]) const {
        switch (dtype) {
#define GP_LOAD_ITEMS(dtype, type)                                                                 \
    case dtype:                                                                                    \
        for (int k = 0; k < kIntegerItems; k++)                                                    \
            items[k] = int64_t(*reinterpret_cast<const type *>(at[k]));                            \
        break;
            GP_INDEX_DTYPES(GP_LOAD_ITEMS) // NOLINT(bugprone-signed-char-misuse)
        default:
            for (int k = 0; k < kIntegerItems; k++) items[k] = *at[k] != 0;
        }
    }
};

__global__ void __launch_bounds__(kElementwiseThreads, blocks_that_fit(6, kElementwiseThreads))
    add_integers(const __grid_constant__ IntegerArgs args) {
    __shared__ Cache cache;
    bool is_bad = false;
    await_previous_kernel();
    if (args.checks_first) {
#pragma unroll 1
        for (unsigned first = blockIdx.x * kIntegerTile + threadIdx.x; first < args.count;
             first += gridDim.x * kIntegerTile) {
            int64_t keys[kIntegerItems];
#pragma unroll
            for (int k = 0; k < kIntegerItems; k++) {
                const unsigned row = min(first + k * kElementwiseThreads, args.count - 1);
                keys[k] = load_key(args.keys + row * args.key_stride, args.bins);
            }
#pragma unroll
            for (const int64_t key : keys) is_bad |= gp_sure_bin_key(key, &args.bins) == GP_NO_BIN;
        }
        if (is_bad) report_bad(args.report);
        report_checked(args.report, gridDim.x);
    }
    cache.clear();
    const unsigned width = unsigned(args.target.width);
#pragma unroll 1
    for (unsigned first = blockIdx.x * kIntegerTile + threadIdx.x; first < args.size;
         first += gridDim.x * kIntegerTile) {
        int64_t bins[kIntegerItems], items[kIntegerItems];
        unsigned columns[kIntegerItems];
        const char *at[kIntegerItems];
#pragma unroll
        for (int k = 0; k < kIntegerItems; k++) {
            const unsigned element = min(first + k * kElementwiseThreads, args.size - 1);
            const unsigned row = width == 1 ? element : gp_quotient(element, args.by_width);
            columns[k] = element - row * width;
            bins[k] = load_key(args.keys + row * args.key_stride, args.bins);
            at[k] = args.values + row * args.row_stride + columns[k] * args.column_stride;
        }
        args.load(at, items);
#pragma unroll
        for (int k = 0; k < kIntegerItems; k++) {
            const int64_t bin = gp_sure_bin_key(bins[k], &args.bins);
            const uint64_t amount = args.subtracts ? 0 - uint64_t(items[k]) : items[k];
            is_bad |= bin == GP_NO_BIN;
            if (first + k * kElementwiseThreads < args.size && bin != GP_NO_BIN)
                cache.add<true>(args.target, bin * width + columns[k], amount);
        }
    }
    if (!args.checks_first) {
        if (is_bad) report_bad(args.report);
        report_checked(args.report, gridDim.x);
    }
    cache.flush<true>(args.target, GP_ADD_INTEGER);
}

inline cudaError_t launch_add_integers(const gp_row_addition &spec, cudaStream_t stream) {
    // Keys that are cheap to read twice are checked first, so that the host need not wait for the
    // rest.
    constexpr int kMostCachedKeys = 1 << 20, kLeastWidth = 8;
    const int64_t width = spec.flush.table.width, size = spec.count * width;
    const IntegerArgs args{
        spec.bins,
        spec.keys,
        spec.values,
        spec.key_stride,
        spec.row_stride,
        spec.column_stride,
        spec.dtype,
        unsigned(spec.count),
        unsigned(size),
        gp_divisor_of(gp_max(width, 2)),
        {reinterpret_cast<uint64_t *>(spec.flush.target), nullptr, spec.bins.count * width, width,
         1, 0, gp_dtype_size(spec.flush.dtype) == 4},
        spec.subtracts,
        spec.report.checked != nullptr && (spec.count <= kMostCachedKeys || width >= kLeastWidth),
        spec.report};
    int resident = 0;
    if (cudaError_t error = resident_blocks(add_integers, kElementwiseThreads, 0, resident))
        return error;
    return launch(add_integers, gp_min(gp_ceil_div(size, kIntegerTile), resident),
                  kElementwiseThreads, 0, stream, args, true);
}

} // namespace
} // namespace gp
