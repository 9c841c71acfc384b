// Inserting keys into a dictionary, and finding them there (core/dictionary.h).
#include "../common/launch.cuh"
#include "dictionary.cuh"

namespace gp {
namespace {

constexpr int kThreads = 512, kItems = 4, kTile = kThreads * kItems;
constexpr unsigned kAllItems = (1 << kItems) - 1;

// A thread's keys. Rows past the end repeat the last one, which does no harm.
struct Keys {
    unsigned first;
    uint64_t keys[kItems];

    __device__ __forceinline__ unsigned row(int k, const gp_coding &c) const {
        return min(first + k * kThreads, c.rows - 1);
    }

    __device__ __forceinline__ Keys(const gp_coding &c, bool is_plain, unsigned start)
        : first(start + threadIdx.x) {
        unsigned rows[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++) rows[k] = row(k, c);
        load_keys(c, is_plain, rows, keys);
    }

    template <class Answer, class Get>
    __device__ __forceinline__ void answer(const gp_coding &c, Get get, int items = kItems) const {
#pragma unroll
        for (int k = 0; k < kItems; k++)
            if (k < items && first + k * kThreads < c.rows)
                __stcs(reinterpret_cast<Answer *>(c.answers) + first + k * kThreads,
                       Answer(get(k)));
    }
};

// ---- Inserting ----

template <bool kPlain>
__global__ void __launch_bounds__(kThreads, 2) insert_keys(const __grid_constant__ gp_coding c) {
    __shared__ KeyCache cache;
    cache.clear();
    __syncthreads();
    const bool wants_codes = c.answers != nullptr;
    // A thread's insertions wait for each other, so it takes one row if there are threads enough.
    const int items = gridDim.x * kThreads >= c.rows ? 1 : kItems;
    // A block's tiles are neighbours, so that of sorted keys it meets only its share.
    const unsigned tiles = items == 1 ? gridDim.x : (c.rows + kTile - 1) / kTile,
                   each = (tiles + gridDim.x - 1) / gridDim.x;
    const unsigned end = min((blockIdx.x + 1) * each, tiles);
#pragma unroll 1
    for (unsigned tile = blockIdx.x * each; tile < end; tile++) {
        const Keys keys(c, kPlain, tile * items * kThreads);
        uint64_t salted[kItems];
        unsigned codes[kItems], missed = 0;
        bool has_room = false;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            salted[k] = keys.keys[k] ^ c.dictionary.seed;
            codes[k] = k < items ? cache.find(salted[k], wants_codes, has_room) : 1;
            missed |= (codes[k] == 0) << k;
        }
        const auto row_of = [&](int k) { return keys.row(k, c); };
        if (__any_sync(~0U, missed != 0) &&
            !insert_missed(c, cache, has_room, row_of, salted, missed, wants_codes, codes))
            return;
        if (wants_codes)
            keys.answer<unsigned>(
                c, [&](int k) { return codes[k] - 1; }, items);
    }
}

// ---- Finding. Nothing writes the table, so the L1 cache serves popular keys. ----

// A block copies a table with up to this many buckets into shared memory.
constexpr unsigned kMostSharedBuckets = 2048;

template <bool kPlain, bool kShared>
__global__ void __launch_bounds__(kThreads, kPlain ? blocks_that_fit(3, kThreads) : 2)
    find_keys(const __grid_constant__ gp_coding c) {
    extern __shared__ ulonglong2 copy[];
    const gp_dictionary &d = c.dictionary;
    const auto *table = reinterpret_cast<const ulonglong2 *>(d.slots);
    if (kShared) {
        for (unsigned k = threadIdx.x; k < d.buckets; k += kThreads) copy[k] = table[k];
        __syncthreads();
    }
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile * kTile < c.rows; tile += gridDim.x) {
        const Keys keys(c, kPlain, tile * kTile);
        uint64_t hashes[kItems];
        unsigned places[kItems], found = 0;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            hashes[k] = gp_hash_of(&d, keys.keys[k]);
            places[k] = gp_home_bucket(&d, hashes[k]);
        }
#pragma unroll 1
        for (unsigned pending = kAllItems; pending != 0;) {
            ulonglong2 buckets[kItems];
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (pending >> k & 1)
                    buckets[k] = kShared ? copy[places[k]] : __ldg(table + places[k]);
#pragma unroll
            for (int k = 0; k < kItems; k++) {
                if (!(pending >> k & 1)) continue;
                const bool is_second = buckets[k].x != hashes[k];
                const bool matches = !is_second || buckets[k].y == hashes[k];
                if (matches && hashes[k] != GP_VACANT) found |= 1 << k;
                if (matches || buckets[k].y == GP_VACANT)
                    places[k] = GP_BUCKET_SLOTS * places[k] + is_second, pending ^= 1 << k;
                else
                    places[k] = gp_next_bucket(&d, places[k]);
            }
        }
        if (c.mode != GP_FIND_CODE) {
            if (c.mode == GP_FIND_ABSENT) found = ~found;
            keys.answer<uint8_t>(c, [&](int k) { return found >> k & 1; });
            continue;
        }
#pragma unroll
        for (int k = 0; k < kItems; k++)
            places[k] = found >> k & 1 ? __ldg(d.codes + places[k]) : 0;
        keys.answer<unsigned>(c, [&](int k) { return places[k] - 1; });
    }
}

template <bool kPlain> cudaError_t launch_coding(const gp_coding &c, cudaStream_t stream) {
    const bool finds = c.mode >= GP_FIND_CODE;
    const bool is_shared = finds && c.dictionary.buckets <= kMostSharedBuckets;
    const auto kernel = !finds      ? insert_keys<kPlain>
                        : is_shared ? find_keys<kPlain, true>
                                    : find_keys<kPlain, false>;
    const size_t bytes = is_shared ? c.dictionary.buckets * sizeof(ulonglong2) : 0;
    int resident = 0;
    if (cudaError_t error = resident_blocks(kernel, kThreads, bytes, resident)) return error;
    const int tile = !finds && c.rows <= unsigned(resident) * kThreads ? kThreads : kTile;
    return launch(kernel, gp_min(gp_ceil_div(c.rows, tile), resident), kThreads, bytes, stream, c);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_encode(const gp_coding *c, cudaStream_t stream) {
    return (gp::has_plain_keys(*c) ? gp::launch_coding<true> : gp::launch_coding<false>)(*c,
                                                                                         stream);
}
