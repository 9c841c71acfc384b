// Run-length encoding (core/runs.h). A warp takes each part, and ranks its runs with ballots.
#include "../common/block.cuh"
#include "core/runs.h"
#include "radix_key.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256, kRows = 8, kBatch = kRows * kWarp;
constexpr int kScanThreads = 1024, kScanItems = GP_MOST_RUN_PARTS / kScanThreads;

struct RunArgs : gp_run_listing {
    unsigned part_length, part_count;
};

// Calls use(position, element, the ballot of the lanes at which a run starts) for each row of a
// part.
template <class Word, class Use>
__device__ __forceinline__ void sweep(const RunArgs &args, unsigned part, Use use) {
    const auto load = [&](unsigned position) {
        return *reinterpret_cast<const Word *>(args.keys + position * args.stride);
    };
    const unsigned lane = threadIdx.x % kWarp, start = part * args.part_length;
    const unsigned end = min(start + args.part_length, unsigned(args.length));
    Word above = radix_key_of(load(max(start, 1U) - 1), args.ordering); // from the last row
#pragma unroll 1
    for (unsigned first = start + lane; first - lane < end; first += kBatch) {
        Word items[kRows];
#pragma unroll
        for (int row = 0; row < kRows; row++) items[row] = load(min(first + row * kWarp, end - 1));
#pragma unroll
        for (int row = 0; row < kRows; row++) {
            const unsigned position = first + row * kWarp;
            const Word key = radix_key_of(items[row], args.ordering);
            const Word before = shuffle_words(lane == kWarp - 1 ? above : key, [&](unsigned word) {
                return __shfl_sync(~0U, word, int((lane + kWarp - 1) % kWarp));
            });
            use(position, items[row],
                __ballot_sync(~0U, position < end && (key != before || position == 0)));
            above = key;
        }
    }
}

// The position of the last of some starts in the row of this lane's position.
__device__ unsigned latest_of(unsigned starts, unsigned position) {
    return (position | (kWarp - 1)) - __clz(int(starts));
}

template <class Word>
__global__ void __launch_bounds__(kThreads) count_runs(const __grid_constant__ RunArgs args) {
    admit_next_kernel();
    const unsigned part = (blockIdx.x * kThreads + threadIdx.x) / kWarp;
    if (part >= args.part_count) return;
    gp_run_part own{};
    sweep<Word>(args, part, [&](unsigned position, Word, unsigned starts) {
        own.runs += __popc(starts);
        if (starts != 0) own.latest_start = latest_of(starts, position);
    });
    if (threadIdx.x % kWarp == 0) args.parts[part] = own;
}

__device__ gp_run_part join(gp_run_part a, gp_run_part b) {
    return {a.runs + b.runs, max(a.latest_start, b.latest_start)};
}

// An exclusive scan, which turns what each part has into what precedes it.
__global__ void __launch_bounds__(kScanThreads)
    scan_run_parts(const __grid_constant__ RunArgs args) {
    __shared__ gp_run_part warp_totals[kScanThreads / kWarp];
    await_previous_kernel();
    const unsigned first = threadIdx.x * kScanItems, lane = threadIdx.x % kWarp;
    gp_run_part items[kScanItems] = {}, so_far{};
#pragma unroll
    for (int k = 0; k < kScanItems; k++)
        if (first + k < args.part_count) items[k] = args.parts[first + k];
#pragma unroll
    for (const gp_run_part &item : items) so_far = join(so_far, item);
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
        const gp_run_part left = shuffle_up(so_far, distance);
        if (lane >= distance) so_far = join(left, so_far);
    }
    if (lane == kWarp - 1) warp_totals[threadIdx.x / kWarp] = so_far;
    so_far = shuffle_up(so_far, 1);
    if (lane == 0) so_far = {};
    __syncthreads();
    for (unsigned warp = 0; warp < threadIdx.x / kWarp; warp++)
        so_far = join(so_far, warp_totals[warp]);
#pragma unroll
    for (int k = 0; k < kScanItems; k++) {
        if (first + k < args.part_count) args.parts[first + k] = so_far;
        so_far = join(so_far, items[k]);
    }
    if (threadIdx.x == blockDim.x - 1) *static_cast<volatile int64_t *>(args.signal) = so_far.runs;
}

// Each start writes its own run's first element, and the length of the run before. Ranks are
// checked, since the keys may have changed after they were counted.
template <class Word>
__global__ void __launch_bounds__(kThreads) write_runs(const __grid_constant__ RunArgs args) {
    const unsigned part = (blockIdx.x * kThreads + threadIdx.x) / kWarp, lane = threadIdx.x % kWarp;
    if (part >= args.part_count) return;
    const bool is_last = part == args.part_count - 1;
    gp_run_part before = args.parts[part];
    if (!is_last && args.parts[part + 1].runs == before.runs) return;
    sweep<Word>(args, part, [&](unsigned position, Word element, unsigned starts) {
        const unsigned earlier = starts & ((1U << lane) - 1), rank = before.runs + __popc(earlier);
        if (starts >> lane & 1 && rank < args.runs) {
            reinterpret_cast<Word *>(args.firsts)[rank] = element;
            if (args.lengths != nullptr && rank > 0)
                args.lengths[rank - 1] =
                    position - (earlier != 0 ? latest_of(earlier, position) : before.latest_start);
        }
        before.runs += __popc(starts);
        if (starts != 0) before.latest_start = latest_of(starts, position);
    });
    if (is_last && lane == 0 && args.lengths != nullptr)
        args.lengths[args.runs - 1] = args.length - before.latest_start;
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_list_runs(const gp_run_listing *spec, cudaStream_t stream) {
    using namespace gp;
    const int64_t part_length = gp_round_up(gp_ceil_div(spec->length, GP_MOST_RUN_PARTS), kBatch);
    const RunArgs args{*spec, unsigned(part_length),
                       unsigned(gp_ceil_div(spec->length, part_length))};
    const bool counts = spec->signal != nullptr;
    const cudaError_t error = by_width(spec->ordering, [&](auto word) {
        return launch(counts ? count_runs<decltype(word)> : write_runs<decltype(word)>,
                      gp_ceil_div(args.part_count, kThreads / kWarp), kThreads, 0, stream, args);
    });
    if (error != cudaSuccess || !counts) return error;
    const int threads = int(gp_round_up(gp_ceil_div(args.part_count, kScanItems), kWarp));
    return launch(scan_run_parts, 1, threads, 0, stream, args, true);
}
