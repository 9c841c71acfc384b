// The arguments of all the kernels of a sample sort.
#pragma once

#include "../common/block.cuh"
#include "items.cuh"

namespace gp::sample {

// The most groups, and the most buckets in a group. A block has a thread for each.
constexpr int kMostWays = 512, kThreads = kMostWays, kWarps = kThreads / kWarp;

// The room in a bucket's slot. Two such fit in the shared memory of a multiprocessor.
template <class Item> constexpr int kBucketRoom = kItemBytes<Item> > 8 ? 6656 : 8192;

// What one scatter has put into each of its slots, or would have if they had the room.
struct Tally {
    uint32_t moved[kMostWays], ties[kMostWays];
};

// A bucket's place in the result: so many copies of its splitter, and then its own items.
struct alignas(16) Bucket {
    uint32_t start, ties, size;
};

// A part of a long run of ties, which is written apart from its bucket.
struct Fill {
    static constexpr uint32_t kLength = 1 << 14;
    uint32_t bucket, start;
};

constexpr int kStretches = 8192; // of the row, for aliases.cuh

// This starts as zeros.
struct State {
    uint32_t overflowed, has_aliases, fills;
    uint32_t tickets, finished; // of the rescue
    bool has_zero_or_nan[kStretches];
};

struct Plan {
    Row row;
    int groups, ways; // buckets in a group
    uint32_t group_room, stretch;
    char *group_slots;

    // The last two passes take a *batch* of groups at a time. Its buckets' slots borrow memory that
    // is free by then, which may be that of the result from `limit` on.
    int first_group, batch_groups;
    char *bucket_slots;
    uint32_t limit;

    char *splitters;   // one for each bucket, which is its lowest item, and the highest item of all
    char *classifiers; // one for each group, and a last one that finds the group
    Tally *tallies;    // likewise
    Bucket *buckets;
    Fill *fills;
    State *state;

    __host__ __device__ int bucket_count() const { return groups * ways; }

    template <class Item> __device__ Items<Item> splitter_items() const {
        return {splitters, size_t(bucket_count()) + 1};
    }
    template <class Item> __device__ Items<Item> group_items() const {
        return {group_slots, size_t(groups) * group_room};
    }
    template <class Item> __device__ Items<Item> bucket_items() const {
        return {bucket_slots, size_t(batch_groups) * ways * kBucketRoom<Item>};
    }
};

} // namespace gp::sample
