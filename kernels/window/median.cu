// Rolling medians. A block builds a *wavelet matrix* of the keys that a tile of results reads: from
// the top bit down, a *plane* lists that bit of each key, and the keys are then split stably by it.
// The kth key of any range follows from one count of bits at each of its ends in each plane.
#include "../common/block.cuh"
#include "../common/launch.cuh"
#include "core/window.h"

namespace gp {
namespace {

// The matrix lies in shared memory if that leaves half of a tile for results, and else in scratch.
constexpr int kSharedBytes = 34 * 1024, kNearThreads = 256, kFarThreads = 1024;
constexpr int64_t kLeastFarTile = 4096, kMostScratch = int64_t(128) << 20, kMostFarBlocks = 256;

// 32 bits of a plane, and the ones before them.
struct alignas(8) Word {
    uint32_t bits, before;
};

// The planes of the keys' bits, and one of those that are NaN.
template <class Key> constexpr int kPlanes = 8 * sizeof(Key) + 1;

template <class Key> __host__ __device__ constexpr int64_t matrix_bytes(int64_t words) {
    return words * (2 * kWarp * sizeof(Key) + kPlanes<Key> * sizeof(Word));
}

struct Args {
    gp_rolling spec;
    gp_chunk chunk;
    char *scratch;
    int64_t tile, tiles, total; // the results of a tile, and the tiles of a line and of all
    int64_t words;              // of a plane, which has room for one position past its end
    int64_t blocks;
    bool is_near;
};

__device__ __forceinline__ uint32_t ones_before(const Word *plane, uint32_t at) {
    const Word word = plane[at / kWarp];
    return word.before + __popc(word.bits & ((1U << at % kWarp) - 1));
}

// Fills a plane with test(key), and gives the number of ones. It ends with a barrier.
template <int kThreads, class Key, class Test>
__device__ __forceinline__ uint32_t fill_plane(Word *plane, const Key *keys, uint32_t count,
                                               Test test) {
    __shared__ uint32_t totals[kThreads / kWarp];
    const uint32_t words = count / kWarp + 1, lane = threadIdx.x % kWarp;
#pragma unroll 4
    for (uint32_t word = threadIdx.x / kWarp; word < words; word += kThreads / kWarp) {
        const uint32_t at = word * kWarp + lane,
                       bits = __ballot_sync(~0U, at < count && test(keys[at]));
        if (lane == 0) plane[word].bits = bits;
    }
    __syncthreads();
    uint32_t ones = 0;
    for (uint32_t first = 0; first < words; first += kThreads) {
        const uint32_t word = first + threadIdx.x;
        const Sums<uint32_t> sums =
            block_prefix_sum<uint32_t>(word < words ? __popc(plane[word].bits) : 0, totals);
        if (word < words) plane[word].before = ones + sums.before;
        ones += sums.total;
    }
    __syncthreads();
    return ones;
}

template <class Key> struct Matrix {
    static constexpr int kBits = 8 * sizeof(Key);
    Word *planes;
    int64_t words;
    uint32_t *zeros; // of each plane

    __device__ Word *plane(int bit) const { return planes + bit * words; }

    // The first `count` of `keys` are the tile's. They and as many spare ones are overwritten.
    template <int kThreads> __device__ __forceinline__ void build(Key *keys, uint32_t count) const {
        Key *next = keys + words * kWarp;
#pragma unroll 1
        for (int bit = kBits - 1; bit >= 0; bit--) {
            const uint32_t low =
                count - fill_plane<kThreads>(plane(bit), keys, count,
                                             [=](Key key) { return key >> bit & 1; });
            if (threadIdx.x == 0) zeros[bit] = low;
            if (low == 0 || low == count) continue;
#pragma unroll 4
            for (uint32_t at = threadIdx.x; at < count; at += kThreads) {
                const uint32_t ones = ones_before(plane(bit), at);
                const Key key = keys[at];
                next[key >> bit & 1 ? low + ones : at - ones] = key;
            }
            __syncthreads();
            Key *done = keys;
            keys = next, next = done;
        }
        __syncthreads();
    }

    __device__ __forceinline__ Key select(uint32_t first, uint32_t end, uint32_t rank) const {
        Key key = 0;
#pragma unroll 4
        for (int bit = kBits - 1; bit >= 0; bit--) {
            const uint32_t before = ones_before(plane(bit), first),
                           up_to = ones_before(plane(bit), end);
            const uint32_t low = (end - first) - (up_to - before), start = zeros[bit];
            const bool is_set = rank >= low;
            key = key << 1 | is_set;
            rank -= is_set ? low : 0;
            first = is_set ? start + before : first - before;
            end = is_set ? start + up_to : end - up_to;
        }
        return key;
    }
};

template <class Key> __device__ __forceinline__ Key key_of(Key x, const gp_key &k) {
    return sizeof(Key) == 4 ? gp_key32(uint32_t(x), &k) : gp_key64(x, &k);
}

template <class Key> __device__ __forceinline__ Key element_of(Key key, const gp_key &k) {
    return sizeof(Key) == 4 ? gp_unkey32(uint32_t(key), &k) : gp_unkey64(key, &k);
}

// NaNs have the lowest keys.
template <class Key, int kThreads>
__global__ void __launch_bounds__(kThreads) roll_medians(const __grid_constant__ Args args) {
    extern __shared__ __align__(16) unsigned char shared[];
    __shared__ uint32_t zeros[Matrix<Key>::kBits];
    const gp_rolling *r = &args.spec;
    const gp_chunk *chunk = &args.chunk;
    char *room = kThreads == kNearThreads
                     ? reinterpret_cast<char *>(shared)
                     : args.scratch + blockIdx.x * matrix_bytes<Key>(args.words);
    Key *keys = reinterpret_cast<Key *>(room);
    const Matrix<Key> matrix{reinterpret_cast<Word *>(keys + 2 * args.words * kWarp), args.words,
                             zeros};
    Word *nans = matrix.plane(Matrix<Key>::kBits);
    for (int64_t index = blockIdx.x; index < args.total; index += gridDim.x) {
        const int64_t inner = index % chunk->extent[GP_INNER],
                      rest = index / chunk->extent[GP_INNER];
        const int64_t outer = rest / args.tiles, first = rest % args.tiles * args.tile;
        const int64_t end = gp_min(first + args.tile, chunk->extent[GP_LENGTH]);
        const gp_line line = gp_input_line(r, chunk, outer, inner),
                      out = gp_output_line(r, chunk, outer, inner);
        const int64_t start = gp_window_at(r, chunk, first).first;
        const uint32_t count = uint32_t(gp_window_at(r, chunk, end - 1).end - start);
        for (uint32_t at = threadIdx.x; at < count; at += kThreads)
            keys[at] = key_of(*reinterpret_cast<const Key *>(gp_address_in(line, start + at)),
                              r->params.key);
        __syncthreads();
        fill_plane<kThreads>(nans, keys, count, [=](Key key) { return key < r->params.least_key; });
        matrix.template build<kThreads>(keys, count);
        for (int64_t k = first + threadIdx.x; k < end; k += kThreads) {
            const gp_positions window = gp_window_at(r, chunk, k);
            const uint32_t high = uint32_t(gp_min(window.end - start, count)),
                           low = min(uint32_t(gp_max(window.first - start, 0)), high);
            const uint32_t missing = ones_before(nans, high) - ones_before(nans, low),
                           values = high - low - missing;
            Key lower = 0, upper = 0;
            if (values >= r->params.min_count) {
                lower = matrix.select(low, high, missing + (values - 1) / 2);
                upper = values % 2 == 1 ? lower : matrix.select(low, high, missing + values / 2);
            }
            *reinterpret_cast<Key *>(out.data + k * out.stride) = Key(gp_median_between(
                r, values, element_of(lower, r->params.key), element_of(upper, r->params.key)));
        }
        __syncthreads();
    }
}

template <class Key> Args plan(const gp_rolling &spec, const gp_chunk &chunk) {
    constexpr int64_t kMostNear = kSharedBytes / matrix_bytes<Key>(1) * kWarp - 1;
    const gp_positions read = gp_read_by(&spec, &chunk);
    const int64_t all = read.end - read.first, halo = gp_min(spec.before + spec.after, all),
                  length = chunk.extent[GP_LENGTH];
    Args args{spec, chunk};
    args.is_near = all <= kMostNear || 2 * halo <= kMostNear;
    args.tiles = all <= kMostNear ? 1
                                  : gp_ceil_div(length, args.is_near ? kMostNear - halo
                                                                     : gp_max(halo, kLeastFarTile));
    args.tile = gp_ceil_div(length, args.tiles);
    args.tiles = gp_ceil_div(length, args.tile);
    args.total = chunk.extent[GP_OUTER] * args.tiles * chunk.extent[GP_INNER];
    args.words = gp_min(args.tile + halo, all) / kWarp + 1;
    const int64_t fitting =
        gp_min(gp_max(kMostScratch / matrix_bytes<Key>(args.words), 1), kMostFarBlocks);
    args.blocks = gp_min(args.total, args.is_near ? INT32_MAX : fitting);
    return args;
}

template <class Key> size_t scratch_size(const gp_rolling &spec, const gp_chunk &chunk) {
    const Args args = plan<Key>(spec, chunk);
    return args.is_near ? 0 : args.blocks * matrix_bytes<Key>(args.words);
}

template <class Key>
cudaError_t roll(const gp_rolling &spec, const gp_chunk &chunk, void *scratch,
                 cudaStream_t stream) {
    Args args = plan<Key>(spec, chunk);
    args.scratch = static_cast<char *>(scratch);
    if (!args.is_near)
        return launch(roll_medians<Key, kFarThreads>, args.blocks, kFarThreads, 0, stream, args);
    return launch(roll_medians<Key, kNearThreads>, args.blocks, kNearThreads,
                  matrix_bytes<Key>(args.words), stream, args);
}

} // namespace
} // namespace gp

size_t gp_kernel_roll_median_scratch(const gp_rolling *spec, const gp_chunk *chunk) {
    return (spec->dtype == GP_F32 ? gp::scratch_size<uint32_t>
                                  : gp::scratch_size<uint64_t>)(*spec, *chunk);
}

cudaError_t gp_kernel_roll_median(const gp_rolling *spec, const gp_chunk *chunk, void *scratch,
                                  cudaStream_t stream) {
    return (spec->dtype == GP_F32 ? gp::roll<uint32_t> : gp::roll<uint64_t>)(*spec, *chunk, scratch,
                                                                             stream);
}
