// A multiway merge sort, for one row that is too long for a block to finish quickly, and too short
// to repay the dozen launches of a radix sort. Blocks sort runs of it, and each pass then merges
// four of those by ranking: a binary search in each other run counts the elements that precede an
// element.
#pragma once

#include "bitonic.cuh"
#include "ranking.cuh"

namespace gp {

class MergedRow {
    static constexpr int kRunBits = 10, kWayBits = 2, kWays = 1 << kWayBits;
    // A radix sort wins sooner if there are no positions to move: on an H100, it sorts 2^18 float32
    // values in 67 us, and merging takes 74.
    static constexpr int64_t kShortest = (2 << kRunBits) + 1, kLongestForValues = 1 << 17,
                             kLongest = 1 << 18;

    const gp_sorting &all;
    int passes;
    size_t value_bytes, position_bytes;

  public:
    static constexpr int kThreads = 256;

    struct Pass {
        gp_sorting s;
        const int64_t *positions_from;
        int run_bits;

        template <class Word> __device__ __forceinline__ void move(unsigned at) const {
            const Word *from = reinterpret_cast<const Word *>(s.from);
            const Word element = from[at];
            const Ranking<Word, true> ranking(s.ordering);
            const unsigned length = 1 << run_bits, first = at & -(length * kWays);
            constexpr int kOthers = kWays - 1;
            unsigned next[kOthers], end[kOthers], place = first + (at & (length - 1));
            Word bounds[kOthers];
#pragma unroll
            for (int k = 0; k < kOthers; k++) {
                next[k] = first + (((at >> run_bits) + 1 + k) % kWays << run_bits);
                end[k] = min(next[k] + length, unsigned(s.length));
                place -= next[k];
                // Ties in an earlier run precede the element.
                const Bound<Word> bound = ranking.bound_of(element, end[k] <= at);
                bounds[k] = bound.rank;
                if (bound.admits_all) next[k] = end[k];
            }
            // The searches advance together, so their loads overlap.
#pragma unroll 1
            for (unsigned step = length; step > 0; step /= 2) {
                Word met[kOthers];
#pragma unroll
                for (int k = 0; k < kOthers; k++) met[k] = from[min(next[k] + step, end[k]) - 1];
#pragma unroll
                for (int k = 0; k < kOthers; k++)
                    if (ranking.rank_of(met[k]) < bounds[k] && next[k] + step <= end[k])
                        next[k] += step;
            }
#pragma unroll
            for (unsigned passed : next) place += passed;
            if (s.values != nullptr) reinterpret_cast<Word *>(s.values)[place] = element;
            // The first runs count positions from their own start.
            if (s.positions != nullptr)
                s.positions[place] = positions_from[at] + (run_bits == kRunBits ? at & -length : 0);
        }
    };

    // A radix sort of narrower elements has few passes.
    static bool suits(const gp_sorting &s) {
        const int64_t longest = s.positions == nullptr ? kLongestForValues : kLongest;
        return s.rows == 1 && s.count == s.length && s.length >= kShortest && s.length <= longest &&
               s.ordering.size >= 4;
    }

    explicit MergedRow(const gp_sorting &s)
        : all(s), passes(int(gp_ceil_div(gp_ceil_log2(s.length) - kRunBits, kWayBits))),
          value_bytes(gp_round_up(s.length * s.ordering.size, sizeof(int64_t))),
          position_bytes(s.positions == nullptr ? 0 : s.length * sizeof(int64_t)) {}

    size_t bytes() const { return position_bytes + value_bytes * (all.values == nullptr ? 2 : 1); }

    cudaError_t sort(char *scratch, cudaStream_t stream) const;
};

template <class Word>
__global__ void __launch_bounds__(MergedRow::kThreads, 4)
    merge_runs(const __grid_constant__ MergedRow::Pass pass) {
    const unsigned at = blockIdx.x * MergedRow::kThreads + threadIdx.x;
    await_previous_kernel();
    if (at < pass.s.length) pass.move<Word>(at);
}

// The passes alternate between the results and the scratch, and end in the results.
inline cudaError_t MergedRow::sort(char *scratch, cudaStream_t stream) const {
    char *spare = scratch + position_bytes;
    char *const values[] = {all.values ? all.values : spare + value_bytes, spare};
    int64_t *const positions[] = {all.positions,
                                  all.positions ? reinterpret_cast<int64_t *>(scratch) : nullptr};
    gp_sorting runs = all;
    runs.count = runs.length = 1 << kRunBits, runs.rows = gp_ceil_div(all.length, runs.length);
    runs.values = values[passes % 2], runs.positions = positions[passes % 2];
    cudaError_t error = sort_short_rows(runs, all.length, stream);
    Pass pass{all, nullptr, kRunBits};
    for (int left = passes - 1; left >= 0 && error == cudaSuccess; left--) {
        pass.s.from = values[1 - left % 2], pass.positions_from = positions[1 - left % 2];
        pass.s.values = left == 0 ? all.values : values[left % 2];
        pass.s.positions = positions[left % 2];
        error = launch(all.ordering.size == 4 ? merge_runs<uint32_t> : merge_runs<uint64_t>,
                       gp_ceil_div(all.length, kThreads), kThreads, 0, stream, pass, true);
        pass.run_bits += kWayBits;
    }
    return error;
}

} // namespace gp
