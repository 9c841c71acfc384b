// A polynomial function of a large array of 16-bit floats. Each block computes it for all 65,536
// values, and looks the array's elements up in that table.
#pragma once

#include "../common/launch.cuh"
#include "maps.cuh"

namespace gp {
namespace {

constexpr int kTableThreads = 1024, kTableEntries = 1 << 16;
constexpr int kTableBytes = kTableEntries * sizeof(uint16_t);
using Halves = Pack<uint16_t, 8>;

// Both arrays are dense, and aligned for Halves.
struct TableArgs {
    const uint16_t *in;
    uint16_t *out;
    int64_t count;
    int step;
    uint16_t second; // the operand, if the function takes two
};

template <class Map>
__global__ void __launch_bounds__(kTableThreads)
    map_by_table(const __grid_constant__ TableArgs args) {
    constexpr int kInFlight = 4, kItems = sizeof(Halves) / sizeof(uint16_t);
    extern __shared__ __align__(16) unsigned char shared[];
    auto *table = reinterpret_cast<uint16_t *>(shared);
#pragma unroll 1
    for (int first = threadIdx.x * kItems; first < kTableEntries; first += kTableThreads * kItems) {
        Halves a, b, results;
#pragma unroll
        for (int k = 0; k < kItems; k++) a.item[k] = first + k, b.item[k] = args.second;
        apply_costly<Map>(args.step, a.item, b.item, results.item);
        *reinterpret_cast<Halves *>(table + first) = results;
    }
    __syncthreads();

    const int64_t packs = args.count / kItems;
    const auto *in = reinterpret_cast<const uint4 *>(args.in);
    const auto look_up = [&](unsigned pair) {
        return table[pair & 0xffff] | unsigned(table[pair >> 16]) << 16;
    };
    // Each load is issued kInFlight turns before its pack is needed.
    const int64_t step = int64_t(gridDim.x) * kTableThreads;
    int64_t at = int64_t(blockIdx.x) * kTableThreads + threadIdx.x;
    uint4 ahead[kInFlight] = {};
#pragma unroll
    for (int k = 0; k < kInFlight; k++)
        if (at + k * step < packs) ahead[k] = in[at + k * step];
#pragma unroll 1
    while (at < packs) {
#pragma unroll
        for (int k = 0; k < kInFlight; k++, at += step) {
            const uint4 x = ahead[k];
            if (at + kInFlight * step < packs) ahead[k] = in[at + kInFlight * step];
            if (at < packs)
                reinterpret_cast<uint4 *>(args.out)[at] = {look_up(x.x), look_up(x.y), look_up(x.z),
                                                           look_up(x.w)};
        }
    }
    const int64_t rest = packs * kItems + threadIdx.x;
    if (blockIdx.x == 0 && rest < args.count) args.out[rest] = table[args.in[rest]];
}

// Launches nothing, and leaves `done` alone, where the tables would not fit or would cost more than
// they save.
template <class Map> cudaError_t try_table(const TableArgs &args, cudaStream_t stream, bool &done) {
    constexpr int64_t kLeastUses = 3; // of each entry, where tanh breaks even on an H100
    const int blocks = most(multiprocessors(), 1);
    if (args.count < kLeastUses * kTableEntries * blocks) return cudaSuccess;
    int most_bytes = 0;
    if (cudaError_t error = most_shared_bytes(most_bytes)) return error;
    if (most_bytes < kTableBytes) return cudaSuccess;
    done = true;
    if (cudaError_t error = cudaFuncSetAttribute(
            map_by_table<Map>, cudaFuncAttributeMaxDynamicSharedMemorySize, kTableBytes))
        return error;
    return launch(map_by_table<Map>, blocks, kTableThreads, kTableBytes, stream, args);
}

} // namespace
} // namespace gp
