// Choosing the splitters, and finding an item's place among them.
#pragma once

#include "core/sift.h"
#include "plan.cuh"

namespace gp::sample {

// Samples for each bucket. A bucket's size has a gamma distribution of this shape.
constexpr int kOversampling = 32;

// A binary search of up to kMostWays splitters, which two tables narrow down to about none. A ruler
// gives the item's *coarse* cell. That has kFineCells *fine* cells for each splitter in it, so the
// fine cells follow the distribution. Each of those lists the splitters that fall into it.
template <class Item> struct alignas(16) Classifier {
    static constexpr int kFineCells = 4;
    // The keys of a whole row may span many of a float's exponents, but those of a group rarely do.
    static constexpr int kRowBits = 10, kGroupBits = 5;

    Ruler<Item> ruler;
    alignas(8) char splitters[kMostWays * kItemBytes<Item>];
    // The coarse cells and then the fine ones, each with a range in its two halves.
    uint32_t cells[(1 << kRowBits) + kFineCells * kMostWays];

    static __device__ int bytes_in_use(int bits, int ways) {
        return offsetof(Classifier, cells) + sizeof(uint32_t) * ((1 << bits) + kFineCells * ways);
    }

    __device__ Items<Item> splitter_items() { return {splitters, kMostWays}; }

    __device__ __forceinline__ uint32_t fine_cell(uint32_t measure, int bits) const {
        const uint32_t coarse = cells[measure >> (32 - bits)];
        return (coarse & 0xffff) + __umulhi(measure << bits, coarse >> 16);
    }

    // Gives the last splitter that is not above the item, plus kMostWays for a tie with it.
    // `candidates` is the item's fine cell. The first splitter is below all items.
    __device__ __forceinline__ uint32_t search(Item item, uint32_t candidates) {
        uint32_t low = candidates & 0xffff, high = candidates >> 16, tie = 0;
#pragma unroll 1
        while (low < high) {
            const uint32_t middle = (low + high + 1) / 2;
            const Item splitter = splitter_items()[middle];
            if (splitter == item) tie = kMostWays;
            if (item < splitter)
                high = middle - 1;
            else
                low = middle;
        }
        return low + tie;
    }
};

struct Sampling {
    Plan plan;
    uint64_t seed, span; // the samples come from the first `span` elements
    char *elements;
    uint32_t *positions; // or null
};

// One element from each of as many equal stretches, so the positions rise.
template <class Word>
__global__ void __launch_bounds__(kThreads) draw_sample(const __grid_constant__ Sampling s) {
    const uint64_t index = blockIdx.x * kThreads + threadIdx.x;
    const uint64_t count = s.plan.bucket_count() * kOversampling;
    if (index >= count) return;
    const uint64_t hash = gp_scramble((index + s.seed) * 0x9e3779b97f4a7c15ULL); // SplitMix64
    const uint64_t position = (index * s.span + __umul64hi(hash, s.span)) / count;
    reinterpret_cast<Word *>(s.elements)[index] =
        reinterpret_cast<const Word *>(s.plan.row.from)[position];
    if (s.positions != nullptr) s.positions[index] = uint32_t(position);
}

// How many of rising[1] to rising[count - 1] are below the bound.
__device__ inline uint32_t count_below(const uint32_t *rising, uint32_t count, uint32_t bound) {
    uint32_t below = 0;
#pragma unroll 1
    for (uint32_t step = kMostWays / 2; step > 0; step /= 2)
        if (below + step < count && rising[below + step] < bound) below += step;
    return below;
}

// A block builds one classifier from the sorted sample.
template <class Kind>
__global__ void __launch_bounds__(kThreads) build_classifiers(const __grid_constant__ Sampling s) {
    using Item = typename Kind::Item;
    using Table = Classifier<Item>;
    __shared__ uint32_t places[kMostWays];
    const Plan &plan = s.plan;
    const bool is_of_row = blockIdx.x == plan.groups;
    const int ways = is_of_row ? plan.groups : plan.ways, way = threadIdx.x;
    const int bits = is_of_row ? Table::kRowBits : Table::kGroupBits;
    const auto bucket_of = [&](int k) { return is_of_row ? k * plan.ways : blockIdx.x * ways + k; };
    const auto splitter = [&](int k) {
        const int at = bucket_of(k) * kOversampling;
        if (at == 0) return Item{};
        const auto element = reinterpret_cast<const typename Kind::Word *>(s.elements)[at];
        return Kind::item(plan.row, radix_key_of(element, plan.row.ordering),
                          s.positions == nullptr ? 0 : s.positions[at]);
    };
    Table &table = reinterpret_cast<Table *>(plan.classifiers)[blockIdx.x];
    const Ruler<Item> ruler(splitter(1), splitter(ways - 1), plan.row);
    const Item mine = splitter(min(way, ways - 1));
    const uint32_t measure = ruler.measure_any(mine);
    table.splitter_items().set(way, mine);
    if (way == 0) table.ruler = ruler;
    if (way < ways && !is_of_row) plan.splitter_items<Item>().set(bucket_of(way), mine);
    if (way == 0 && is_of_row)
        plan.splitter_items<Item>().set(
            plan.bucket_count(),
            Kind::item(plan.row, ~typename Kind::Word(0), plan.row.length - 1));

    places[way] = measure >> (32 - bits);
    __syncthreads();
    for (int cell = way; cell < 1 << bits; cell += kThreads) {
        const uint32_t before = count_below(places, ways, cell);
        const uint32_t within = count_below(places, ways, cell + 1) - before;
        table.cells[cell] = ((1 << bits) + before * Table::kFineCells) | within * Table::kFineCells
                                                                             << 16;
    }
    __syncthreads();
    places[way] = table.fine_cell(measure, bits);
    __syncthreads();
    for (int cell = (1 << bits) + way; cell < (1 << bits) + Table::kFineCells * ways;
         cell += kThreads)
        table.cells[cell] = count_below(places, ways, cell) | count_below(places, ways, cell + 1)
                                                                  << 16;
}

} // namespace gp::sample
