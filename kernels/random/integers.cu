// Random integers by rejection, in NumPy's order. That is a stream compaction of the candidates
// (core/variates.h), which are cheaper to generate twice than to store.
//
// Each warp has a *segment* of consecutive words. One kernel counts what each segment yields, and
// a second one writes that after what the earlier segments yield. The segments cover the words that
// are needed on average, and the last warp goes on for as long as elements are missing. A range
// that rejects nothing needs no counts, and a lone block counts for itself.
#include "../common/warp.cuh"
#include "generator.cuh"

namespace gp {
namespace {

// A warp works on a *batch* of words at a time, in rows of one for each lane.
constexpr int kRows = 4, kBatchWords = kRows * kWarp, kWarps = kDrawThreads / kWarp;
// A thread's jump costs about two batches, so a small grid grows its segments first. A large one
// does so again, since each block adds up the counts of all those before it.
constexpr int kEnoughBlocks = 512, kEnoughBatches = 32, kMostBlocks = 4096;
// Up to this many batches for each warp, a lone block saves a launch.
constexpr int kMostBatchesAlone = 4;

struct IntegerArgs : gp_draw {
    uint64_t threshold;
    int blocks, batches;                  // in the grid, and in a segment
    uint32_t *block_counts, *warp_counts; // of accepted candidates, if count_integers runs

    explicit IntegerArgs(const gp_draw &draw, void *scratch = nullptr)
        : gp_draw(draw), threshold(gp_threshold_of(span)) {
        const bool halves = gp_takes_halves(span);
        const double accepted = 1 - ldexp(double(threshold), halves ? -32 : -64);
        const int64_t all = gp_ceil_div(int64_t(count / accepted), kBatchWords << halves);
        const int64_t alone = gp_ceil_div(all, kWarps); // a segment's batches in a lone block
        const int64_t shared = gp_max(gp_min(gp_ceil_div(alone, kEnoughBlocks), kEnoughBatches),
                                      gp_ceil_div(alone, kMostBlocks));
        batches = int(alone <= kMostBatchesAlone ? alone : shared);
        blocks = int(gp_ceil_div(alone, batches));
        block_counts = static_cast<uint32_t *>(scratch);
        warp_counts = scratch == nullptr ? nullptr : block_counts + blocks;
    }

    __host__ __device__ bool needs_counts() const { return threshold != 0 && blocks > 1; }
};

// One lane's view of its warp's segment, whose candidates have type T.
template <class T> struct Segment {
    static constexpr int kPerWord = sizeof(T) == 4 ? 2 : 1, kBatch = kBatchWords * kPerWord;
    const IntegerArgs &args;
    int64_t first_word;
    Leapfrog<kWarp> words;

    __device__ explicit Segment(const IntegerArgs &args)
        : args(args), first_word((int64_t(blockIdx.x) * kWarps + threadIdx.x / kWarp) *
                                 args.batches * kBatchWords),
          words(skip(gp_pcg_of(args.generator), first_word + threadIdx.x % kWarp + 1)) {}

    __device__ __forceinline__ bool accepts(T candidate) const {
        if constexpr (kPerWord == 2) return gp_accepts_u32(candidate, args.span, args.threshold);
        return gp_accepts_u64(candidate, args.span, args.threshold);
    }

    __device__ __forceinline__ T bounded(T candidate) const {
        if constexpr (kPerWord == 2) return gp_bounded_u32(candidate, args.span);
        return gp_bounded_u64(candidate, args.span);
    }

    __device__ __forceinline__ void next_batch(T (&candidates)[kRows][kPerWord]) {
#pragma unroll
        for (auto &row : candidates) {
            const uint64_t word = gp_word_of(words.next_state());
#pragma unroll
            for (int k = 0; k < kPerWord; k++) row[k] = T(word >> 32 * k);
        }
    }

    // Uses up the segment, and gives all lanes the number of candidates that it accepts.
    __device__ __forceinline__ uint32_t count() {
        uint32_t accepted = 0;
#pragma unroll 1
        for (int batch = 0; batch < args.batches; batch++) {
            T candidates[kRows][kPerWord];
            next_batch(candidates);
#pragma unroll
            for (auto &row : candidates)
#pragma unroll
                for (T candidate : row) accepted += accepts(candidate);
        }
        return warp_all(accepted, 1, kWarp, Sum());
    }
};

template <class T>
__global__ void __launch_bounds__(kDrawThreads)
    count_integers(const __grid_constant__ IntegerArgs args) {
    __shared__ uint32_t counts[kWarps];
    admit_next_kernel();
    const uint32_t count = Segment<T>(args).count();
    const int warp = threadIdx.x / kWarp;
    if (threadIdx.x % kWarp == 0)
        args.warp_counts[blockIdx.x * kWarps + warp] = counts[warp] = count;
    __syncthreads();
    if (threadIdx.x != 0) return;
    uint32_t total = 0;
    for (uint32_t each : counts) total += each;
    args.block_counts[blockIdx.x] = total;
}

// What the segments before this one yield. Every thread of the block must call it.
template <class T> __device__ __forceinline__ int64_t accepted_before(Segment<T> segment) {
    const IntegerArgs &args = segment.args;
    if (args.threshold == 0) return segment.first_word * Segment<T>::kPerWord;
    __shared__ int64_t earlier[kWarps];
    __shared__ uint32_t counts[kWarps];
    const int warp = threadIdx.x / kWarp;
    await_previous_kernel(); // which writes nothing but the counts
    int64_t sum = 0;
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += kDrawThreads)
        sum += args.block_counts[block];
    sum = warp_all(sum, 1, kWarp, Sum());
    const uint32_t count =
        args.needs_counts() ? args.warp_counts[blockIdx.x * kWarps + warp] : segment.count();
    if (threadIdx.x % kWarp == 0) {
        earlier[warp] = sum;
        counts[warp] = count;
    }
    __syncthreads();
    sum = 0;
#pragma unroll
    for (int other = 0; other < kWarps; other++)
        sum += earlier[other] + (other < warp ? counts[other] : 0);
    return sum;
}

// A warp's results wait in shared memory, so that they leave in wide, aligned stores wherever the
// segment starts. They leave a *stretch* at a time, which has as many elements as a batch.
template <class T, class Out> struct Staging {
    static constexpr int kStretch = Segment<T>::kBatch, kItems = least(4, 16 / sizeof(Out));
    using Slots = Pack<T, 2 * kStretch>;
    const gp_draw &draw;
    T *slots;
    int64_t first;                    // the segment's first element
    int64_t base = first & -kStretch; // the element of the first slot
    int filled = int(first - base);   // the first slot that is free

    // Writes what is known of the first stretch. All lanes call this.
    __device__ __forceinline__ void write() const {
        __syncwarp();
        const int lane = threadIdx.x % kWarp;
        const int end = int(gp_min(draw.count - base, least(filled, kStretch)));
        Out *to = reinterpret_cast<Out *>(draw.out) + base;
        if (base >= first && end == kStretch && uintptr_t(draw.out) % 16 == 0) {
#pragma unroll
            for (int row = 0; row < kStretch / kItems; row += kWarp) {
                const auto values = reinterpret_cast<const Pack<T, kItems> *>(slots)[row + lane];
                Pack<Out, kItems> pack;
#pragma unroll
                for (int k = 0; k < kItems; k++) pack.item[k] = Out(draw.low + values.item[k]);
                reinterpret_cast<Pack<Out, kItems> *>(to)[row + lane] = pack;
            }
        } else {
#pragma unroll 1
            for (int k = int(gp_max(first - base, 0)) + lane; k < end; k += kWarp)
                to[k] = Out(draw.low + slots[k]);
        }
    }

    // Writes the first stretch, which is full, and moves the second into its place.
    __device__ __forceinline__ void flush() {
        write();
        __syncwarp();
        constexpr int kUnits = kStretch * sizeof(T) / sizeof(uint4);
        uint4 *units = reinterpret_cast<uint4 *>(slots) + threadIdx.x % kWarp;
#pragma unroll
        for (int row = 0; row < kUnits; row += kWarp) units[row] = units[kUnits + row];
        __syncwarp();
        base += kStretch;
        filled -= kStretch;
    }
};

// Calls visit(row, k, slot, is_accepted) for each of this lane's candidates. Ballots give the
// accepted ones of the batch consecutive slots from `filled` on. Returns the slot after those.
template <class T, int PerWord, class Visit>
__device__ __forceinline__ int rank_batch(const Segment<T> &segment,
                                          const T (&candidates)[kRows][PerWord], int filled,
                                          Visit visit) {
    const unsigned lower_lanes = (1U << threadIdx.x % kWarp) - 1;
#pragma unroll
    for (int row = 0; row < kRows; row++) {
        int slot = filled;
#pragma unroll
        for (T candidate : candidates[row]) {
            const unsigned accepted = __ballot_sync(~0U, segment.accepts(candidate));
            slot += __popc(accepted & lower_lanes);
            filled += __popc(accepted);
        }
#pragma unroll
        for (int k = 0; k < PerWord; k++) {
            const bool is_accepted = segment.accepts(candidates[row][k]);
            visit(row, k, slot, is_accepted);
            slot += is_accepted;
        }
    }
    return filled;
}

// Sets the cursor that follows this many candidates, beside the spare.
template <class T> __device__ __forceinline__ void stop_after(gp_generator *g, int64_t candidates) {
    const gp_pcg end = skip(gp_pcg_of(g), gp_ceil_div(candidates, Segment<T>::kPerWord));
    g->next = sizeof(T) == 4 ? gp_cursor_after_halves(candidates, end)
                             : gp_cursor_after_words(g->cursor, end);
}

template <class T, class Out>
__global__ void __launch_bounds__(kDrawThreads)
    write_integers(const __grid_constant__ IntegerArgs args) {
    constexpr int kPerWord = Segment<T>::kPerWord, kBatch = Segment<T>::kBatch;
    __shared__ typename Staging<T, Out>::Slots slots[kWarps];
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    Segment<T> segment(args);
    const gp_cursor &cursor = args.generator->cursor;
    const bool uses_spare = kPerWord == 2 && cursor.has_spare && segment.accepts(cursor.spare);
    const bool is_first = segment.first_word == 0;
    const bool is_last = blockIdx.x == gridDim.x - 1 && warp == kWarps - 1;
    Staging<T, Out> staging{args, slots[warp].item,
                            accepted_before(segment) + (uses_spare && !is_first)};
    int64_t used = -1; // candidates, in the one thread that makes the last element
    if (uses_spare && is_first) {
        if (lane == 0) staging.slots[0] = segment.bounded(cursor.spare);
        if (lane == 0 && args.count == 1) used = 0;
        staging.filled = 1;
    }
#pragma unroll 1
    for (int batch = 0; batch < args.batches || is_last; batch++) {
        const int64_t left = args.count - staging.base;
        const int before = staging.filled;
        if (left <= before) break;
        T candidates[kRows][kPerWord], values[kRows][kPerWord];
        segment.next_batch(candidates);
        bool accepts_all = true;
#pragma unroll
        for (int row = 0; row < kRows; row++)
#pragma unroll
            for (int k = 0; k < kPerWord; k++) {
                accepts_all &= segment.accepts(candidates[row][k]);
                values[row][k] = segment.bounded(candidates[row][k]);
            }
        if (__all_sync(~0U, accepts_all)) { // as in nearly every batch of a small range
#pragma unroll
            for (int row = 0; row < kRows; row++)
#pragma unroll
                for (int k = 0; k < kPerWord; k++)
                    staging.slots[before + (row * kWarp + lane) * kPerWord + k] = values[row][k];
            staging.filled += kBatch;
        } else {
            staging.filled =
                rank_batch(segment, candidates, before, [&](int row, int k, int slot, bool keeps) {
                    if (keeps) staging.slots[slot] = values[row][k];
                });
        }
        if (left <= staging.filled) // this batch has the last element
            rank_batch(segment, candidates, before, [&](int row, int k, int slot, bool keeps) {
                const int64_t word =
                    segment.first_word + int64_t(batch) * kBatchWords + row * kWarp + lane;
                if (keeps && slot == left - 1) used = word * kPerWord + k + 1;
            });
        if (staging.filled >= kBatch) staging.flush();
    }
    if (staging.base < args.count) staging.write();
    if (used >= 0) stop_after<T>(args.generator, used);
    advance(args.generator);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_integers_scratch(const gp_draw *draw, size_t *bytes) {
    const gp::IntegerArgs args(*draw);
    *bytes = args.needs_counts() ? sizeof(uint32_t) * args.blocks * (1 + gp::kWarps) : 0;
    return cudaSuccess;
}

cudaError_t gp_kernel_integers(const gp_draw *draw, void *scratch, size_t, cudaStream_t stream) {
    using namespace gp;
    const IntegerArgs args(*draw, scratch);
    const bool halves = gp_takes_halves(draw->span);
    if (args.needs_counts())
        if (cudaError_t error = launch(halves ? count_integers<uint32_t> : count_integers<uint64_t>,
                                       args.blocks, kDrawThreads, 0, stream, args))
            return error;
    // An early start saves a short draw 2 us, but spreads a long one's blocks unevenly.
    constexpr void (*from_halves[])(IntegerArgs) = {
        write_integers<uint32_t, uint8_t>, write_integers<uint32_t, uint16_t>,
        write_integers<uint32_t, uint32_t>, write_integers<uint32_t, uint64_t>};
    return launch(halves ? from_halves[log2_of(draw->size)] : write_integers<uint64_t, uint64_t>,
                  args.blocks, kDrawThreads, 0, stream, args,
                  args.needs_counts() && args.batches <= kMostBatchesAlone);
}
