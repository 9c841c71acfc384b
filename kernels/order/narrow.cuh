// A radix select of two ranks from a list of any length, whose address and length only the GPU
// knows. Each pass counts the keys of a range in 2,048 even bins, and narrows the range to one bin.
//
// One block makes all passes over a short list. The parts of a long one take a launch for each
// pass, and add their counts to a table, which the last of them reads.
#pragma once

#include "../common/block.cuh"
#include "select.cuh"

namespace gp {

// The key of a rank lies in [low, low + width], and has this rank among the keys there.
struct Range {
    uint64_t low, width;
    int64_t rank;
};

struct Search {
    const char *data;
    int64_t stride, length;
    bool has_keys; // rather than elements
    Range ranges[2];
};

constexpr int kBinBits = 11, kBins = 1 << kBinBits, kNarrowingThreads = 256;
constexpr int64_t kLeastNarrowedPart = 1 << 14;

// It starts as zeros, and each pass leaves it so.
struct SearchTable {
    Count counts[2][kBins];
    unsigned finished_parts;
};

struct Narrowing {
    Search *searches;
    SearchTable *tables; // one for each search, if there may be several parts
    unsigned count, parts;
    // A search may end at a bin with at most this many keys. The first of its two ranges then gives
    // the bin's lower end, and the second its upper end.
    unsigned slack;
    int passes; // that any search needs at most
    gp_key of_elements, of_keys;
};

template <class Key> class Narrower {
    static constexpr int kThreads = kNarrowingThreads, kItems = 64 / sizeof(Key);
    static constexpr int kOwnBins = kBins / kThreads;

  public:
    struct Memory {
        unsigned counts[2][kBins];
        Count totals[kThreads / kWarp];
        Range ranges[2];
    };

    __device__ Narrower(Memory &memory, const Search &search) : shared(memory) {
        if (threadIdx.x < 2) shared.ranges[threadIdx.x] = search.ranges[threadIdx.x];
    }

    // Starts a pass, or gives false if both keys have been found. Two equal ranges share counts.
    __device__ bool start_pass() {
        __syncthreads();
#pragma unroll
        for (int side = 0; side < 2; side++) {
            low[side] = Key(shared.ranges[side].low);
            width[side] = Key(shared.ranges[side].width);
            shift[side] = max(gp_bit_length(int64_t(width[side])) - kBinBits, 0);
        }
        are_equal = low[0] == low[1] && width[0] == width[1];
        if ((width[0] | width[1]) == 0) return false;
        for_each_bin([&](int side, int bin) { shared.counts[side][bin] = 0; });
        __syncthreads();
        return true;
    }

    // Counts tile `part` and every `parts`-th one after it.
    __device__ __forceinline__ void count(const Search &search, const gp_key &key, unsigned part,
                                          unsigned parts) {
        constexpr int64_t kTile = kItems * kThreads;
        const int64_t stride = search.stride, length = search.length;
        const char *data = search.data;
#pragma unroll 1
        for (int64_t at = part * kTile + threadIdx.x; at < length; at += parts * kTile) {
            const int count = items_within<kItems, kThreads>(length - at);
            Key keys[kItems];
            load_keys(keys, data + at * stride, kThreads * stride, count, key);
#pragma unroll
            for (int side = 0; side < 2; side++) {
                if (!has_counts(side)) continue;
#pragma unroll
                for (int k = 0; k < kItems; k++)
                    if (const Key above = keys[k] - low[side]; above <= width[side] && k < count)
                        atomicAdd(&shared.counts[side][above >> shift[side]], 1);
            }
        }
        __syncthreads();
    }

    // Adds this part's counts to the table, and tells whether it was the last to do so.
    __device__ bool publish(SearchTable &table, unsigned parts) const {
        for_each_bin([&](int side, int bin) {
            if (const Count count = shared.counts[side][bin])
                atomicAdd(&table.counts[side][bin], count);
        });
        __threadfence();
        __syncthreads();
        const bool is_last =
            threadIdx.x == 0 && atomicInc(&table.finished_parts, parts - 1) == parts - 1;
        __threadfence();
        return __syncthreads_or(is_last);
    }

    // Narrows both ranges by the counts in the table, or if that is null by this block's own.
    __device__ __forceinline__ void narrow(SearchTable *table, unsigned slack) {
        Count counts[kOwnBins] = {}, first = 0;
        const int first_bin = int(threadIdx.x) * kOwnBins;
#pragma unroll
        for (int side = 0; side < 2; side++) {
            if (width[side] == 0) continue;
            const Count rank = shared.ranges[side].rank;
            if (has_counts(side)) {
                Count own = 0;
#pragma unroll
                for (int k = 0; k < kOwnBins; k++)
                    own += counts[k] = table == nullptr
                                           ? shared.counts[side][first_bin + k]
                                           : atomicExch(&table->counts[side][first_bin + k], 0);
                first = block_prefix_sum(own, shared.totals).before;
            } else {
                __syncthreads(); // every thread has read the rank
            }
            Count before = first;
#pragma unroll
            for (int k = 0; k < kOwnBins; before += counts[k++]) {
                if (rank - before >= counts[k]) continue;
                const uint64_t skipped = uint64_t(first_bin + k) << shift[side];
                Range bin{low[side] + skipped,
                          min(Count(width[side] - skipped), (1ULL << shift[side]) - 1),
                          int64_t(rank - before)};
                if (counts[k] <= slack) bin = {bin.low + side * bin.width, 0, 0};
                shared.ranges[side] = bin;
            }
        }
    }

    __device__ void save(Search &search) const {
        __syncthreads();
        if (threadIdx.x < 2) search.ranges[threadIdx.x] = shared.ranges[threadIdx.x];
    }

  private:
    Memory &shared;
    Key low[2] = {}, width[2] = {};
    int shift[2] = {};
    bool are_equal = false;

    __device__ bool has_counts(int side) const {
        return width[side] != 0 && !(side == 1 && are_equal);
    }

    template <class Use> __device__ __forceinline__ void for_each_bin(Use use) const {
#pragma unroll
        for (int side = 0; side < 2; side++)
            for (int bin = threadIdx.x; bin < kBins && has_counts(side); bin += kThreads)
                use(side, bin);
    }
};

template <class Key>
__global__ void __launch_bounds__(kNarrowingThreads)
    narrow(const __grid_constant__ Narrowing args) {
    __shared__ typename Narrower<Key>::Memory shared;
    const unsigned index = blockIdx.x % args.count, part = blockIdx.x / args.count;
    Search &search = args.searches[index];
    const unsigned parts =
        unsigned(gp_min(gp_ceil_div(search.length, kLeastNarrowedPart), args.parts));
    if (part >= parts) return;
    SearchTable *table = parts == 1 ? nullptr : args.tables + index;
    Narrower<Key> narrower(shared, search);
#pragma unroll 1
    for (int pass = 0; pass < (parts == 1 ? args.passes : 1); pass++) {
        if (!narrower.start_pass()) {
            if (pass == 0) return;
            break;
        }
        narrower.count(search, search.has_keys ? args.of_keys : args.of_elements, part, parts);
        if (table != nullptr && !narrower.publish(*table, parts)) return;
        narrower.narrow(table, args.slack);
    }
    narrower.save(search);
}

// Finishes the searches, none of whose lists is longer than `longest`.
inline cudaError_t finish_searches(Narrowing args, const gp_keying &keying, int64_t longest,
                                   cudaStream_t stream) {
    args.parts = unsigned(gp_min(args.parts, gp_ceil_div(longest, kLeastNarrowedPart)));
    args.passes = int(gp_ceil_div(8LL * keying.key.size, kBinBits));
    args.of_elements = keying.key;
    args.of_keys = gp_bitwise_key(gp_key_dtype(&keying), false);
    return by_key_width(keying, [&](auto key) {
        for (int pass = 0; pass < (args.parts == 1 ? 1 : args.passes); pass++)
            if (cudaError_t error = launch(narrow<decltype(key)>, int64_t(args.count) * args.parts,
                                           kNarrowingThreads, 0, stream, args))
                return error;
        return cudaSuccess;
    });
}

} // namespace gp
