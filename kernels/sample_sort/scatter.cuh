// The two scatters. A block classifies a tile of items, arranges them by slot in shared memory,
// reserves room in each slot with an atomic addition, and writes each slot's run in one piece.
#pragma once

#include "aliases.cuh"
#include "splitters.cuh"

namespace gp::sample {

template <class Item> struct Scatter {
    static constexpr int kItems = kItemBytes<Item> == 4 ? 16 : kItemBytes<Item> == 8 ? 12 : 8;
    static constexpr int kTile = kThreads * kItems;
    // Prefetching the tile of a block that starts about this much later is 5% faster on an H100.
    static constexpr int kTilesAhead = 128;
    // The arranged tile takes the classifier's place.
    static constexpr int kSharedBytes = kTile * (kItemBytes<Item> + sizeof(uint16_t));
    static_assert(sizeof(Classifier<Item>) <= kSharedBytes);

    int ways, bits;
    const Classifier<Item> *classifier;
    Tally *tally;
    Items<Item> slots;
    uint32_t first_slot, room;

    // Past the tile's end, it repeats the last item.
    template <class T, class Read>
    static __device__ __forceinline__ void load(int size, T (&items)[kItems], Read read) {
        const int thread = threadIdx.x;
        if (size == kTile) {
#pragma unroll
            for (int k = 0; k < kItems; k++) items[k] = read(k * kThreads + thread);
        } else {
#pragma unroll
            for (int k = 0; k < kItems; k++) items[k] = read(min(k * kThreads + thread, size - 1));
        }
    }

    // The first `size` of the block's items count, which are striped over its threads.
    template <class Prepare>
    __device__ __forceinline__ void run(Item (&items)[kItems], int size, Prepare prepare) const {
        extern __shared__ uint4 shared[];
        __shared__ uint32_t counts[2 * kMostWays], totals[kWarps];
        __shared__ int destinations[kMostWays];
        const int thread = threadIdx.x;
        // ptxas 13.0 miscompiles a loop that counts up from `thread` here, if registers spill.
#pragma unroll
        for (int first = 0; first < sizeof *classifier / sizeof *shared; first += kThreads)
            if ((first + thread) * sizeof *shared < Classifier<Item>::bytes_in_use(bits, ways))
                shared[first + thread] =
                    reinterpret_cast<const uint4 *>(classifier)[first + thread];
        counts[thread] = counts[kMostWays + thread] = 0;
        prepare();
        __syncthreads();

        uint32_t marks[kItems]; // an item's counter in the low half, and its rank there above
        classify(*reinterpret_cast<Classifier<Item> *>(shared), items, size, marks);
        rank(marks, counts);
        __syncthreads();

        const uint32_t moved = counts[thread], ties = counts[kMostWays + thread];
        const uint32_t taken = moved == 0 ? 0 : atomicAdd(&tally->moved[thread], moved);
        if (ties != 0 && thread != 0) atomicAdd(&tally->ties[thread], ties);
        const Sums<uint32_t> runs = block_prefix_sum(moved, totals);
        counts[thread] = runs.before;
        __syncthreads();

        const Items<Item> arranged{reinterpret_cast<char *>(shared), kTile};
        auto *slot_of = reinterpret_cast<uint16_t *>(arranged.data + kTile * kItemBytes<Item>);
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const uint32_t slot = marks[k] & 0xffff;
            if (slot >= kMostWays) continue;
            const uint32_t at = counts[slot] + (marks[k] >> 16);
            arranged.set(at, items[k]);
            slot_of[at] = uint16_t(slot);
        }
        // A run that does not fit is dropped, which the tally will show.
        destinations[thread] = taken + moved > room
                                   ? INT32_MIN
                                   : int((first_slot + thread) * room + taken - runs.before);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int at = k * kThreads + thread;
            if (at >= runs.total) continue;
            const int destination = destinations[slot_of[at]] + at;
            const Item item = arranged[at];
            if (destination >= 0) slots.set(destination, item);
        }
    }

  private:
    // No item ties with the first splitter, so that counter takes those past the end.
    __device__ __forceinline__ void classify(Classifier<Item> &table, const Item (&items)[kItems],
                                             int size, uint32_t (&marks)[kItems]) const {
        const Ruler<Item> ruler = table.ruler;
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const uint32_t cell = table.cells[table.fine_cell(ruler.measure_any(items[k]), bits)];
            marks[k] = k * kThreads + int(threadIdx.x) < size ? cell : kMostWays;
        }
#pragma unroll
        for (int k = 0; k < kItems; k++) marks[k] = table.search(items[k], marks[k]);
    }

    // Atomics on one address take turns, so a warp whose items agree, as sorted ones do, makes one.
    static __device__ __forceinline__ void rank(uint32_t (&marks)[kItems], uint32_t *counts) {
        const auto agree = [](uint32_t mark) {
            return __all_sync(~0U, mark == __shfl_sync(~0U, mark, 0));
        };
        bool all_agree = agree(marks[0]);
        if (all_agree) {
#pragma unroll
            for (uint32_t mark : marks) all_agree &= agree(mark);
        }
        const int lane = threadIdx.x % kWarp;
        if (all_agree) {
#pragma unroll
            for (uint32_t &mark : marks) {
                const uint32_t first = lane == 0 ? atomicAdd(&counts[mark], kWarp) : 0;
                mark |= (__shfl_sync(~0U, first, 0) + lane) << 16;
            }
        } else {
#pragma unroll
            for (uint32_t &mark : marks) mark |= atomicAdd(&counts[mark], 1) << 16;
        }
    }
};

template <class Kind, class Tile = Scatter<typename Kind::Item>>
__global__ void __launch_bounds__(kThreads, 2)
    scatter_to_groups(const __grid_constant__ Plan plan) {
    using Item = typename Kind::Item;
    using Word = typename Kind::Word;
    const Row &row = plan.row;
    const uint32_t start = blockIdx.x * Tile::kTile;
    const int size = min(uint32_t(row.length) - start, Tile::kTile);
    await_previous_kernel();
    Word elements[Tile::kItems];
    Item items[Tile::kItems];
    Tile::load(size, elements, [&](int at) {
        return __ldcs(reinterpret_cast<const Word *>(row.from) + start + at);
    });
    if ((blockIdx.x + Tile::kTilesAhead + 1) * Tile::kTile <= row.length)
        Items<Word>{const_cast<char *>(row.from), 0}.prefetch(
            (blockIdx.x + Tile::kTilesAhead) * Tile::kTile, Tile::kTile);
    const Tile tile{plan.groups,
                    Classifier<Item>::kRowBits,
                    reinterpret_cast<Classifier<Item> *>(plan.classifiers) + plan.groups,
                    plan.tallies + plan.groups,
                    plan.group_items<Item>(),
                    0,
                    plan.group_room};
    tile.run(items, size, [&] {
        const auto convert = [&](const gp_ordering &ordering) {
#pragma unroll
            for (int k = 0; k < Tile::kItems; k++)
                items[k] = Kind::item(row, radix_key_of(elements[k], ordering),
                                      start + k * kThreads + threadIdx.x);
        };
        // An integer's key takes only an addition and an inversion.
        const gp_ordering &o = row.ordering;
        if (!row.has_floats()) return convert({0, 0, o.offset + o.lift, UINT64_MAX, 0, o.invert});
        convert(o);
        if (row.values != nullptr) note_aliases<Kind>(plan, start, elements);
    });
}

// The blocks are shared evenly among the batch's groups, with enough for a full slot.
template <class Item, class Tile = Scatter<Item>>
__global__ void __launch_bounds__(kThreads, 2)
    scatter_to_buckets(const __grid_constant__ Plan plan) {
    const uint32_t tiles = gridDim.x / plan.batch_groups, in_batch = blockIdx.x / tiles;
    const uint32_t group = plan.first_group + in_batch, start = blockIdx.x % tiles * Tile::kTile;
    await_previous_kernel();
    const uint32_t moved = plan.tallies[plan.groups].moved[group];
    if (start >= moved || moved > plan.group_room) return;
    const int size = min(moved - start, Tile::kTile);
    const uint32_t first = group * plan.group_room + start;
    Item items[Tile::kItems];
    const Items<Item> groups = plan.group_items<Item>();
    Tile::load(size, items, [&](int at) { return groups[size_t(first) + at]; });
    if (first + (Tile::kTilesAhead + 1) * Tile::kTile <= plan.groups * plan.group_room)
        plan.group_items<Item>().prefetch(first + Tile::kTilesAhead * Tile::kTile, Tile::kTile);
    const Tile tile{plan.ways,
                    Classifier<Item>::kGroupBits,
                    reinterpret_cast<Classifier<Item> *>(plan.classifiers) + group,
                    plan.tallies + group,
                    plan.bucket_items<Item>(),
                    in_batch * plan.ways,
                    kBucketRoom<Item>};
    tile.run(items, size, [] {});
}

} // namespace gp::sample
