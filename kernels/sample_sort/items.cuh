// What a sample sort moves. An *item* is an element's radix key (core/sort.h), followed by its
// position if positions are wanted. Items that are equal therefore give the same result in any
// order. Only both zeros and the NaNs share a key with other bits, and aliases.cuh puts those back.
#pragma once

#include "../order/radix_key.cuh"

namespace gp::sample {

// A 64-bit key with its position. A 32-bit one is packed with its position into a uint64_t.
struct WideItem {
    uint64_t key;
    uint32_t position;

    __device__ bool operator==(WideItem b) const {
        return (key == b.key) & (position == b.position);
    }
    __device__ bool operator<(WideItem b) const {
        return (key < b.key) | ((key == b.key) & (position < b.position));
    }
};

template <class Item> constexpr int kItemBytes = least(sizeof(Item), 12);

// An array of items in any memory. Wide ones have all their keys first, and then all positions.
template <class Item> struct Items {
    char *data;
    size_t capacity;

    __device__ __forceinline__ Item operator[](size_t at) const {
        if constexpr (std::is_same_v<Item, WideItem>)
            return {reinterpret_cast<uint64_t *>(data)[at], positions()[at]};
        else
            return reinterpret_cast<Item *>(data)[at];
    }

    __device__ __forceinline__ void set(unsigned at, Item item) const {
        if constexpr (std::is_same_v<Item, WideItem>)
            reinterpret_cast<uint64_t *>(data)[at] = item.key, positions()[at] = item.position;
        else
            reinterpret_cast<Item *>(data)[at] = item;
    }

    // Asks for the items to be brought into the L2 cache. All threads of the block call it.
    __device__ __forceinline__ void prefetch(unsigned first, unsigned count) const {
        constexpr int kKeyBytes = least(sizeof(Item), 8), kLine = 128;
        const unsigned offset = threadIdx.x * kLine;
        if (offset < count * kKeyBytes)
            asm volatile(
                "prefetch.global.L2 [%0];" ::"l"(data + size_t(first) * kKeyBytes + offset));
        if (std::is_same_v<Item, WideItem> && offset < count * sizeof(uint32_t))
            asm volatile(
                "prefetch.global.L2 [%0];" ::"l"(positions() + first + offset / sizeof(uint32_t)));
    }

  private:
    __device__ uint32_t *positions() const {
        return reinterpret_cast<uint32_t *>(data + capacity * sizeof(uint64_t));
    }
};

// The row and its results.
struct Row : gp_sorting {
    int position_bits;
    uint64_t nan, nan_key; // np.nan, for floats

    __host__ __device__ bool has_floats() const { return ordering.one != 0; }
};

// Converts between a row's elements and items.
template <class Element, bool WithPositions> struct Kind {
    static constexpr bool kHasPositions = WithPositions;
    using Word = Element;
    using Item = std::conditional_t<!WithPositions, Word,
                                    std::conditional_t<sizeof(Word) == 4, uint64_t, WideItem>>;

    static __device__ __forceinline__ Item item(const Row &row, Word key, uint32_t position) {
        if constexpr (!WithPositions)
            return key;
        else if constexpr (sizeof(Word) == 4)
            return uint64_t(key) << row.position_bits | position;
        else
            return {key, position};
    }

    // Of a float. Its key stands for other bits too.
    static __device__ __forceinline__ bool is_zero_or_nan(const Row &row, Word element) {
        return Word((element & Word(row.ordering.magnitude)) - 1) >= Word(row.ordering.offset);
    }

    static __device__ __forceinline__ Word element(const Row &row, Word key) {
        const gp_ordering &o = row.ordering;
        const Word value = Word(key ^ o.invert) - Word(o.lift + o.offset);
        const Word negative = std::make_signed_t<Word>(value) >> (8 * sizeof(Word) - 1);
        const Word bits = (value - (negative & Word(o.one))) ^ (negative & Word(o.magnitude));
        return key == Word(row.nan_key) ? Word(row.nan) : bits;
    }

    static __device__ __forceinline__ void write(const Row &row, unsigned at, Item item) {
        Word *values = reinterpret_cast<Word *>(row.values);
        if constexpr (!WithPositions) {
            values[at] = element(row, item);
        } else if constexpr (sizeof(Word) == 4) {
            row.positions[at] = uint32_t(item) & ((1U << row.position_bits) - 1);
            if (values != nullptr) values[at] = element(row, Word(item >> row.position_bits));
        } else {
            row.positions[at] = item.position;
            if (values != nullptr) values[at] = element(row, item.key);
        }
    }
};

// Spreads the items from `low` to `high` linearly over all 32-bit numbers, in order.
template <class Item> struct Ruler {
    static constexpr int kBits = 24; // of the distance from `low` that count
    Item low, high;
    int position_bits; // of wide items, or 0 if their keys are far enough apart
    int shift;
    uint32_t scale;

    Ruler() = default;

    __device__ Ruler(Item low, Item high, const Row &row) : low(low), high(high), position_bits(0) {
        if constexpr (std::is_same_v<Item, WideItem>)
            if ((high.key - low.key) >> 32 == 0) position_bits = row.position_bits;
        const uint64_t range = distance(high);
        shift = max(64 - __clzll(range) - kBits, 0);
        scale = UINT32_MAX / max(uint32_t(range >> shift), 1U);
    }

    __device__ __forceinline__ uint32_t measure(Item item) const {
        return uint32_t(distance(item) >> shift) * scale;
    }

    // For an item that may be beyond either end.
    __device__ __forceinline__ uint32_t measure_any(Item item) const {
        item = item < low ? low : item;
        return measure(high < item ? high : item);
    }

    // Whether unequal items fall into different ones of so many equal parts.
    __device__ bool tells_apart(uint32_t parts) const { return __umulhi(scale, parts) != 0; }

  private:
    __device__ __forceinline__ auto distance(Item item) const {
        if constexpr (std::is_same_v<Item, WideItem>)
            return ((item.key - low.key) << position_bits) +
                   (position_bits == 0 ? 0 : int32_t(item.position - low.position));
        else
            return Item(item - low);
    }
};

} // namespace gp::sample
