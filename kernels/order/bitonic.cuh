// Sorting rows that fit in a block, by Batcher's bitonic network. Rows are padded to a power of two
// and lie side by side in a tile. Each compare-exchange is between registers of one thread, and the
// threads swap items through shared memory whenever the network needs other pairs.
#pragma once

#include "../common/warp.cuh"
#include "radix_key.cuh"

namespace gp {

constexpr int kItemBits = 4, kItems = 1 << kItemBits;
constexpr int kLeastTileThreads = 128, kMostTileThreads = 512;
constexpr int kLongestTileRow = kMostTileThreads * kItems;
static_assert(GP_LONGEST_PARTIAL_SORT <= kLongestTileRow, "only sort_tiles writes part of a row");

// A radix key in the high bits, and a column in the low ones. No two are equal, so the order is
// stable.
template <class Word> struct Entry {
    static constexpr int kWords = sizeof(Word) / 4 + 1;
    uint32_t word[kWords];

    Entry() = default;

    __device__ Entry(Word radix_key, unsigned column) {
        word[0] = kWords == 1 ? uint32_t(radix_key) << 16 | column : column;
        if constexpr (kWords > 1) memcpy(word + 1, &radix_key, sizeof radix_key);
    }

    __device__ unsigned column() const { return word[0] & 0xffff; }

    __device__ auto number() const {
        std::conditional_t<kWords == 1, uint32_t,
                           std::conditional_t<kWords == 2, uint64_t, unsigned __int128>>
            value = 0;
        memcpy(&value, word, sizeof word);
        return value;
    }
};

// A thread holds the slots of the tile that differ in the kItemBits bits from `low` up.
template <class Word> struct ThreadItems {
    Entry<Word> items[kItems];
    int low = kWarpBits; // which gives neighbouring lanes neighbouring slots

    __device__ unsigned first_slot() const {
        unsigned thread = threadIdx.x;
        asm volatile(""
                     : "+r"(thread)); // or every address is kept in a register until its next use
        const unsigned below = thread & ((1U << low) - 1);
        return (thread - below) << kItemBits | below;
    }

    // Swaps items with the other threads, so that `low` becomes `next`. `shared` has a word for
    // each slot.
    __device__ __forceinline__ void exchange(int next, uint32_t *shared) {
        if (next == low) return;
        const bool within_warp = low <= kWarpBits && next <= kWarpBits;
        const auto sync = [&] { within_warp ? __syncwarp() : __syncthreads(); };
        const int previous = low;
        const unsigned give = spread(first_slot());
        low = next;
        const unsigned take = spread(first_slot());
#pragma unroll
        for (int word = 0; word < Entry<Word>::kWords; word++) {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                shared[give ^ spread(k << previous)] = items[k].word[word];
            sync();
#pragma unroll
            for (int k = 0; k < kItems; k++) items[k].word[word] = shared[take ^ spread(k << next)];
            sync();
        }
    }

    // Orders the items that differ in one bit, downward where falls(the first of them) is true.
    template <class Falls> __device__ __forceinline__ void compare(int bit, Falls falls) {
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (k >> bit & 1) continue;
            const Entry<Word> a = items[k], b = items[k | 1 << bit];
            const bool swaps = (b.number() < a.number()) != falls(k);
#pragma unroll
            for (int word = 0; word < Entry<Word>::kWords; word++) {
                items[k].word[word] = swaps ? b.word[word] : a.word[word];
                items[k | 1 << bit].word[word] = swaps ? a.word[word] : b.word[word];
            }
        }
    }

    // Sorts each run of 2^bits slots.
    __device__ __forceinline__ void sort(int bits, uint32_t *shared) {
        exchange(0, shared);
#pragma unroll
        for (int level = 1; level < kItemBits; level++)
#pragma unroll
            for (int bit = kItemBits - 1; bit >= 0; bit--)
                if (bit < level && level <= bits)
                    compare(bit, [&](int k) { return level < bits && k >> level & 1; });
        for (int level = kItemBits; level <= bits; level++) {
            const bool falls = level < bits && threadIdx.x >> (level - kItemBits) & 1;
            for (int top = level; top > 0; top -= kItemBits) {
                exchange(most(top - kItemBits, 0), shared);
#pragma unroll
                for (int bit = kItemBits - 1; bit >= 0; bit--)
                    if (bit < top) compare(bit, [&](int) { return falls; });
            }
        }
        exchange(kWarpBits, shared);
    }

  private:
    // An XOR swizzle, which avoids bank conflicts whichever `low` is.
    static __device__ unsigned spread(unsigned slot) {
        return slot ^ (slot >> kItemBits & (kWarp - 1));
    }
};

struct ShortRows : gp_sorting {
    int64_t elements; // which may end the last row early
};

// Gives array + offset. The empty asm hides the sum from the compiler, which would otherwise repeat
// the 64-bit product behind the offset for each item.
template <class T> __device__ __forceinline__ T *advanced(T *array, int64_t offset) {
    array += offset;
    asm volatile("" : "+l"(array));
    __builtin_assume(__isGlobal(array));
    return array;
}

template <class Word>
__global__ void __launch_bounds__(kMostTileThreads, sizeof(Word) < 8 ? 2 : 1)
    sort_tiles(const __grid_constant__ ShortRows s) {
    extern __shared__ uint32_t exchanged[];
    const int bits = gp_ceil_log2(s.length);
    const unsigned length = s.length, tile_rows = blockDim.x * kItems >> bits;
    const int64_t first_row = int64_t(blockIdx.x) * tile_rows, start = first_row * s.length;
    const unsigned elements = gp_min(int64_t(tile_rows) * length, s.elements - start);
    const Word *from = advanced(reinterpret_cast<const Word *>(s.from), start);
    ThreadItems<Word> own;

    // Calls use(k, whether item k is among the first `count` of a row, that row, its column).
    const auto visit = [&](unsigned count, auto use) {
        const unsigned first = own.first_slot();
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const unsigned slot = first + k * kWarp, row = slot >> bits,
                           column = slot - (row << bits);
            use(k, column < count && row * length + column < elements, row, column);
        }
    };
    visit(length, [&](int k, bool exists, unsigned row, unsigned column) {
        const Word element = exists ? from[row * length + column] : Word(s.ordering.last);
        own.items[k] = {radix_key_of(element, s.ordering), column};
    });
    own.sort(bits, exchanged);
    const unsigned count = s.count;
    const int64_t first_kept = first_row * s.count;
    if (s.positions != nullptr) {
        int64_t *positions = advanced(s.positions, first_kept);
        visit(count, [&](int k, bool is_kept, unsigned row, unsigned column) {
            if (is_kept) positions[row * count + column] = own.items[k].column();
        });
    }
    if (s.values == nullptr) return;
    // All loads come before the first store, so that their latencies overlap.
    Word sorted[kItems] = {}, *values = advanced(reinterpret_cast<Word *>(s.values), first_kept);
    visit(count, [&](int k, bool is_kept, unsigned row, unsigned) {
        if (is_kept) sorted[k] = __ldg(from + (row * length + own.items[k].column()));
    });
    visit(count, [&](int k, bool is_kept, unsigned row, unsigned column) {
        if (is_kept) values[row * count + column] = sorted[k];
    });
}

// It is a template so that only files that call it compile its kernels.
template <class = void>
cudaError_t sort_short_rows(const gp_sorting &s, int64_t elements, cudaStream_t stream) {
    const int bits = gp_ceil_log2(s.length),
              threads = most((1 << bits) / kItems, kLeastTileThreads);
    return by_width(s.ordering, [&](auto word) {
        return launch(sort_tiles<decltype(word)>, gp_ceil_div(s.rows, threads * kItems >> bits),
                      threads, threads * kItems * sizeof(uint32_t), stream, ShortRows{s, elements});
    });
}

} // namespace gp
