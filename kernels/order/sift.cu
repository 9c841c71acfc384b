// The one pass over a long line (core/sift.h). Each key finds its cell by a binary search in shared
// memory, and is counted there. Each warp stages the keys that it keeps, and appends them in bulk.
#include "select.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarp;

// A warp appends its staged keys once it has more than this many.
constexpr int kEnoughStaged = 128;

// A block takes up to this many tiles, if that leaves enough blocks.
constexpr int64_t kMostTiles = 8, kBusyBlocks = 2048;

template <class Key> constexpr int kItems = 64 / sizeof(Key);

struct SiftArgs {
    gp_sifting s;
    gp_strided_lines lines;
    int64_t first_line, part_length;
    unsigned line_count;
};

// Each lane has a copy of its own, so no two lanes share a bank, and one offset finds all of it.
template <class Key> struct Gap {
    unsigned counts[2][kWarp]; // of the gap, and of the ties with the splitter above it
    uint32_t splitter[sizeof(Key) / 4][kWarp];
};

// The count of a gap that is kept starts at this, so that counting a key also tells what to do with
// it.
constexpr unsigned kIsKept = 1U << 31;

template <class Key> struct SiftMemory {
    Gap<Key> gaps[kSplitterPitch];
    Key staged[kWarps][kEnoughStaged + kWarp * kItems<Key>];
};

// One warp's keys on their way to a line's list.
template <class Key> class Stage {
    const gp_sifting &s;
    Key *staged;
    unsigned line, count = 0;

  public:
    __device__ Stage(const gp_sifting &spec, Key *shared, unsigned line_in_batch)
        : s(spec), staged(shared), line(line_in_batch) {}

    // `chosen` has a bit for each key.
    template <int N> __device__ __forceinline__ void add(const Key (&keys)[N], unsigned chosen) {
        if (!__any_sync(~0U, chosen)) return;
        const unsigned own = __popc(chosen), through = warp_prefix_sum(own);
        Key *to = staged + (count + through - own);
#pragma unroll
        for (int k = 0; k < N; k++)
            if (chosen >> k & 1) *to++ = keys[k];
        count += __shfl_sync(~0U, through, kWarp - 1);
    }

    // `salt` differs between a warp's calls.
    __device__ __forceinline__ void append_if_over(unsigned enough, int64_t salt) {
        if (count <= enough) return;
        const unsigned lane = threadIdx.x % kWarp, step = unsigned(gp_min(s.step, INT32_MAX));
        unsigned first = 0, taken = count;
        if (step > 1) {
            first = unsigned(gp_scramble(s.seed + salt + threadIdx.x / kWarp)) % step;
            taken = (count + step - 1 - first) / step;
        }
        auto *kept_count =
            reinterpret_cast<Count *>(s.counts) + size_t(line) * kCountPitch + GP_KEPT_COUNT;
        const int64_t start =
            __shfl_sync(~0U, lane == 0 ? atomicAdd(kept_count, Count(taken)) : 0, 0);
        Key *kept = reinterpret_cast<Key *>(s.kept) + line * s.capacity;
        __syncwarp();
#pragma unroll 1
        for (unsigned k = lane; k < taken && start + k < s.capacity; k += kWarp)
            kept[start + k] = staged[first + k * step];
        __syncwarp();
        count = 0;
    }
};

// Counts the first `count` keys, and gives a bit for each that is to be kept.
template <class Key, int N>
__device__ __forceinline__ unsigned count_keys(Gap<Key> *gaps, int splitter_count,
                                               const Key (&keys)[N], int count) {
    // A key's gap is held as the offset in bytes of its lane's copy, so that no step multiplies.
    constexpr unsigned kGapBytes = sizeof(Gap<Key>);
    const unsigned first = threadIdx.x % kWarp * sizeof(unsigned);
    const auto gap_at = [&](unsigned offset) -> Gap<Key> & {
        return *reinterpret_cast<Gap<Key> *>(reinterpret_cast<char *>(gaps) + offset);
    };
    const auto splitter_at = [&](unsigned offset) {
        const Gap<Key> &gap = gap_at(offset);
        return Key(uint64_t(gap.splitter[sizeof(Key) / 4 - 1][0]) << 32 | gap.splitter[0][0]);
    };
    unsigned offsets[N], chosen = 0;
#pragma unroll
    for (unsigned &offset : offsets) offset = first;
#pragma unroll
    for (int half = kSplitterPitch / 2; half > 0; half /= 2) {
        if (half > splitter_count) continue;
#pragma unroll
        for (int k = 0; k < N; k++)
            if (splitter_at(offsets[k] + (half - 1) * kGapBytes) < keys[k])
                offsets[k] += half * kGapBytes;
    }
    // Items that do not exist join the NaNs, beyond the last splitter.
    if (__any_sync(~0U, count < N))
#pragma unroll
        for (int k = 0; k < N; k++)
            if (k >= count) offsets[k] = first + splitter_count * kGapBytes;
#pragma unroll
    for (int k = N - 1; k >= 0; k--) {
        if (splitter_at(offsets[k]) == keys[k]) offsets[k] += sizeof gaps->counts[0];
        chosen = __funnelshift_l(atomicAdd(gap_at(offsets[k]).counts[0], 1), chosen, 1);
    }
    return chosen;
}

// Neighbouring blocks take the same part of neighbouring lines, which may share sectors.
template <class Key>
__global__ void __launch_bounds__(kThreads, blocks_that_fit(4, kThreads))
    sift(const __grid_constant__ SiftArgs args) {
    constexpr int kN = kItems<Key>;
    __shared__ SiftMemory<Key> shared;
    const gp_sifting &s = args.s;
    const unsigned line = blockIdx.x % args.line_count;
    const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
    const int cells = 2 * s.splitter_count;

    for (int gap = warp; gap < kSplitterPitch; gap += kWarps) {
        const bool exists = gap < s.splitter_count;
        const size_t index = size_t(line) * kSplitterPitch + gap;
        const uint64_t splitter = exists ? s.splitters[index] : UINT64_MAX;
        shared.gaps[gap].counts[0][lane] = exists && s.keeps[index] ? kIsKept : 0;
        shared.gaps[gap].counts[1][lane] = 0;
        for (int word = 0; word < sizeof(Key) / 4; word++)
            shared.gaps[gap].splitter[word][lane] = uint32_t(splitter >> 32 * word);
    }
    __syncthreads();

    Stage<Key> stage(s, shared.staged[warp], line);
    const int64_t stride = args.lines.stride,
                  start = blockIdx.x / args.line_count * args.part_length;
    const int length = int(gp_min(args.part_length, args.lines.length - start));
    const char *from =
        gp_start_of_line(&args.lines, args.first_line + line) + (start + threadIdx.x) * stride;
#pragma unroll 1
    for (int done = 0; done < length; done += kN * kThreads, from += kN * kThreads * stride) {
        const int count = items_within<kN, kThreads>(length - done - int(threadIdx.x));
        Key keys[kN];
        load_keys(keys, from, kThreads * stride, count, s.keying.key);
        stage.add(keys, count_keys(shared.gaps, s.splitter_count, keys, count));
        const bool is_last = done + kN * kThreads >= length;
        stage.append_if_over(is_last ? 0 : kEnoughStaged, start + done);
    }

    __syncthreads();
    auto *counts = reinterpret_cast<Count *>(s.counts) + size_t(line) * kCountPitch + GP_FIRST_CELL;
    for (int cell = warp; cell < cells; cell += kWarps) {
        const unsigned total =
            warp_all(shared.gaps[cell / 2].counts[cell % 2][lane] & ~kIsKept, 1, kWarp, Sum());
        if (lane == 0 && total != 0) atomicAdd(counts + cell, Count(total));
    }
}

} // namespace

cudaError_t sift_lines(const gp_sifting &spec, const gp_strided_lines &lines, int64_t first,
                       int64_t count, cudaStream_t stream) {
    return by_key_width(spec.keying, [&](auto key) {
        using Key = decltype(key);
        constexpr int kTile = kItems<Key> * kThreads;
        const int64_t tiles = gp_ceil_div(lines.length, kTile);
        const int64_t parts =
            gp_ceil_div(tiles, gp_min(gp_ceil_div(tiles * count, kBusyBlocks), kMostTiles));
        const SiftArgs args{spec, lines, first, gp_ceil_div(tiles, parts) * kTile, unsigned(count)};
        return launch(sift<Key>, count * parts, kThreads, 0, stream, args);
    });
}

} // namespace gp

cudaError_t gp_kernel_sift(const gp_sifting *spec, const gp_chunk *chunk, cudaStream_t stream) {
    const gp_span &in = chunk->in[0];
    gp_sifting salted = *spec;
    salted.seed += chunk->position;
    return gp::sift_lines(salted,
                          {in.data, 1, 1, chunk->extent[GP_LENGTH], 0, 0, in.stride[GP_LENGTH]}, 0,
                          1, stream);
}
