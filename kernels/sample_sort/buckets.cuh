// The last pass. A block sorts a bucket in shared memory: a counting sort spreads its items over
// *bins* of equal width, and each item is then compared with the few others in its bin.
//
// Where items cluster, a bin is *crowded*. It is then sorted in the same way, with bins that reach
// only from its own lowest item to its highest. Each such round takes five bits or more off the
// range.
#pragma once

#include "plan.cuh"

namespace gp::sample {

constexpr int kBinBits = 13, kBins = 1 << kBinBits;
// A bin of few items takes the plainest loop, and a crowded one another round.
constexpr uint32_t kFew = 5, kCrowded = 40;

// A stretch of the bucket's items.
struct Range {
    uint16_t begin, end;
};

// The threads that work on a range together: a warp, or the block.
template <int Size> struct Team {
    static __device__ __forceinline__ uint32_t rank() { return threadIdx.x % Size; }

    static __device__ __forceinline__ void sync() {
        Size == kWarp ? __syncwarp() : __syncthreads();
    }

    static __device__ __forceinline__ Sums<uint32_t> prefix_sum(uint32_t value) {
        if constexpr (Size == kWarp) {
            const uint32_t sum = warp_prefix_sum(value);
            return {sum - value, __shfl_sync(~0U, sum, kWarp - 1)};
        } else {
            __shared__ uint32_t totals[kWarps];
            return block_prefix_sum(value, totals);
        }
    }

    // Gives every thread the lowest `low` and the highest `high` of all.
    template <class Item> static __device__ __forceinline__ void widen(Item &low, Item &high) {
        const auto include = [&](Item a, Item b) {
            low = a < low ? a : low, high = high < b ? b : high;
        };
#pragma unroll
        for (int distance = 1; distance < kWarp; distance *= 2) {
            const auto swap = [=](unsigned word) { return __shfl_xor_sync(~0U, word, distance); };
            include(shuffle_words(low, swap), shuffle_words(high, swap));
        }
        if constexpr (Size > kWarp) {
            __shared__ Item lows[kWarps], highs[kWarps];
            if (threadIdx.x % kWarp == 0)
                lows[threadIdx.x / kWarp] = low, highs[threadIdx.x / kWarp] = high;
            __syncthreads();
            low = lows[threadIdx.x % kWarps], high = highs[threadIdx.x % kWarps];
            Team<kWarp>::widen(low, high);
            __syncthreads();
        }
    }
};

// Bins have 16-bit counters, two to a word.
struct Bins {
    static constexpr uint32_t kUnsorted = 0x8000; // a mark, above any count
    uint32_t *words;

    __device__ __forceinline__ void mark_unsorted(uint32_t bin) const {
        atomicOr(&words[bin / 2], kUnsorted << bin % 2 * 16);
    }

    // Adds one to a counter, and gives what it was.
    __device__ __forceinline__ uint32_t take(uint32_t bin) const {
        const int shift = bin % 2 * 16;
        return atomicAdd(&words[bin / 2], 1U << shift) >> shift & 0xffff;
    }

    // The same, with one atomic for all the lanes that name a bin. Separate ones would take turns.
    __device__ __forceinline__ uint32_t take_together(uint32_t bin) const {
        const uint32_t lanes = __activemask(), peers = __match_any_sync(lanes, bin);
        const int shift = bin % 2 * 16, earlier = __popc(peers & ((1U << threadIdx.x % kWarp) - 1));
        const uint32_t word = earlier == 0 ? atomicAdd(&words[bin / 2], __popc(peers) << shift) : 0;
        return (__shfl_sync(lanes, word, __ffs(peers) - 1) >> shift & 0xffff) + earlier;
    }

    __device__ __forceinline__ uint32_t operator[](uint32_t bin) const {
        return reinterpret_cast<const uint16_t *>(words)[bin];
    }

    // Turns N words of counts for each thread into the bins' starts, and moves `start` past them.
    // Gives the bitwise or of the thread's counts.
    template <class Team, int N>
    static __device__ __forceinline__ uint32_t scan(Pack<uint32_t, N> &counts, uint32_t &start) {
        uint32_t both = 0, any = 0;
#pragma unroll
        for (uint32_t word : counts.item) both += word, any |= word;
        const Sums<uint32_t> sums = Team::prefix_sum((both >> 16) + (both & 0xffff));
        uint32_t before = start + sums.before;
#pragma unroll
        for (uint32_t &word : counts.item) {
            const uint32_t starts = before * 0x10001 + (word << 16);
            before = (starts + word) >> 16, word = starts;
        }
        start += sums.total;
        return (any | any >> 16) & 0xffff;
    }
};

// The crowded bins that wait for the next round.
struct Backlog {
    uint32_t count;
    Range ranges[kBins / kCrowded];
};

template <class Kind> struct BucketSort {
    using Item = typename Kind::Item;
    static constexpr int kSharedBytes =
        kBins * sizeof(uint16_t) + kBucketRoom<Item> * kItemBytes<Item>;
    static_assert(kBucketRoom<Item> <= kBins);

    const Plan &plan;
    uint32_t slot_start, result_start;

    static __device__ __forceinline__ Bins bins() {
        extern __shared__ uint4 shared[];
        return {reinterpret_cast<uint32_t *>(shared)};
    }

    static __device__ __forceinline__ Items<Item> binned() {
        return {reinterpret_cast<char *>(bins().words + kBins / 2), kBucketRoom<Item>};
    }

    template <int Size> __device__ __forceinline__ void write_as_it_is(Range range) const {
#pragma unroll 2
        for (uint32_t at = range.begin + Team<Size>::rank(); at < range.end; at += Size)
            Kind::write(plan.row, result_start + at, binned()[at]);
    }

    // The range's items are in the order of their bins, whose counters have reached their ends. If
    // the unsorted bins have been `Marked`, the others are left as they are.
    template <int Size, bool Marked = false, class BinOf>
    __device__ __forceinline__ void rank_and_write(Range range, Bins bins, BinOf bin_of,
                                                   Backlog &backlog) const {
#pragma unroll 1
        for (uint32_t at = range.begin + Team<Size>::rank(); at < range.end; at += Size) {
            const Item item = binned()[at];
            const uint32_t bin = bin_of(item);
            uint32_t begin = bin == 0 ? range.begin : bins[bin - 1], end = bins[bin];
            if constexpr (Marked) {
                begin &= ~Bins::kUnsorted;
                end = end < Bins::kUnsorted ? begin : end - Bins::kUnsorted;
            }
            if (end - begin >= kCrowded) {
                if (at == begin)
                    backlog.ranges[atomicAdd(&backlog.count, 1)] = {uint16_t(begin), uint16_t(end)};
                continue;
            }
            uint32_t place = at, other = begin;
            if (end - begin > kFew) {
                // Ties keep their order. Items with positions have none.
                const auto precedes = [&](uint32_t k) {
                    const Item met = binned()[k];
                    return (met < item) | (!Kind::kHasPositions & (met == item) & (k < at));
                };
                for (place = begin; other + 4 <= end; other += 4)
#pragma unroll
                    for (int k = 0; k < 4; k++) place += precedes(other + k);
#pragma unroll 1
                for (; other < end; other++) place += precedes(other);
            }
            // Each step looks at one of the others, so a bin of one takes none.
#pragma unroll 1
            for (; other + 1 < end; other++) {
                const bool is_earlier = other < at;
                const Item met = binned()[other + !is_earlier];
                place += is_earlier ? -uint32_t(item < met) : uint32_t(met < item);
            }
            Kind::write(plan.row, result_start + place, item);
        }
    }

    // Sorts a crowded bin. It has about a bin for each item, in the counters at the items' own
    // places. The bucket's slot holds the items while they move.
    template <int Size>
    __device__ __forceinline__ void refine(Range range, Backlog &backlog) const {
        using Crew = Team<Size>;
        const uint32_t first = range.begin + Crew::rank();
        Item low = binned()[range.begin], high = low;
        for (uint32_t at = first; at < range.end; at += Size) {
            const Item item = binned()[at];
            low = item < low ? item : low, high = high < item ? item : high;
        }
        Crew::widen(low, high);
        if (low == high) return write_as_it_is<Size>(range);

        const Ruler<Item> ruler(low, high, plan.row);
        const uint32_t first_word = (range.begin + 1) / 2, words = range.end / 2 - first_word;
        const Bins mine{bins().words + first_word};
        const auto bin_of = [&](Item item) { return __umulhi(ruler.measure(item), 2 * words); };
        const Items<Item> slots = plan.bucket_items<Item>();
        for (uint32_t word = Crew::rank(); word < words; word += Size) mine.words[word] = 0;
        Crew::sync();
        for (uint32_t at = first; at < range.end; at += Size) {
            const Item item = binned()[at];
            slots.set(slot_start + at, item);
            mine.take(bin_of(item));
        }
        Crew::sync();
        for (uint32_t done = 0, start = range.begin; done < words; done += Size) {
            const uint32_t word = done + Crew::rank();
            Pack<uint32_t, 1> counts{{word < words ? mine.words[word] : 0}};
            Bins::scan<Crew>(counts, start);
            if (word < words) mine.words[word] = counts.item[0];
        }
        Crew::sync();
        constexpr int kAtOnce = 4; // loads in flight
        for (uint32_t at = first; at < range.end; at += kAtOnce * Size) {
            Item items[kAtOnce];
#pragma unroll
            for (int k = 0; k < kAtOnce; k++)
                items[k] = at + k * Size < range.end ? slots[slot_start + at + k * Size] : low;
#pragma unroll
            for (int k = 0; k < kAtOnce; k++)
                if (at + k * Size < range.end) binned().set(mine.take(bin_of(items[k])), items[k]);
        }
        Crew::sync();
        ruler.tells_apart(2 * words) ? write_as_it_is<Size>(range)
                                     : rank_and_write<Size>(range, mine, bin_of, backlog);
    }
};

// Rounds alternate between the two backlogs. The block takes the long ranges, and warps the others.
template <class Kind>
__device__ __attribute__((noinline)) void sort_crowded_bins(BucketSort<Kind> sort,
                                                            Backlog *backlogs) {
    constexpr int kLongestForWarp = 768;
    for (int round = 0;; round ^= 1) {
        __syncthreads();
        Backlog &now = backlogs[round], &next = backlogs[round ^ 1];
        if (threadIdx.x == 0) next.count = 0;
        const uint32_t count = now.count;
        if (count == 0) return;
        const auto is_long = [](Range range) { return range.end - range.begin > kLongestForWarp; };
        if (__syncthreads_or(threadIdx.x < count && is_long(now.ranges[threadIdx.x])))
            for (uint32_t k = 0; k < count; k++)
                if (is_long(now.ranges[k])) sort.template refine<kThreads>(now.ranges[k], next);
        for (uint32_t k = threadIdx.x / kWarp; k < count; k += kWarps)
            if (!is_long(now.ranges[k])) sort.template refine<kWarp>(now.ranges[k], next);
    }
}

template <class Kind, class Item = typename Kind::Item>
__global__ void __launch_bounds__(kThreads, blocks_that_fit(sizeof(Item) == 4 ? 4 : 2, kThreads))
    sort_buckets(const __grid_constant__ Plan plan) {
    // Most buckets fit in the items that threads keep in registers. The rest are read twice.
    constexpr int kKept = kBucketRoom<Item> / 2 / kThreads;
    constexpr int kBucketsAhead = 200; // to prefetch
    constexpr uint32_t kLarge = 8;     // for a bin that may well hold only ties
    using Counts = Pack<uint32_t, kBins / 2 / kThreads>;
    __shared__ Backlog backlogs[2];
    // The last bucket reaches to the highest key, which crowds it. So it starts first.
    const uint32_t thread = threadIdx.x, slot = (blockIdx.x == 0 ? gridDim.x : blockIdx.x) - 1;
    const uint32_t index = plan.first_group * plan.ways + slot, first = slot * kBucketRoom<Item>;
    const Bins bins = BucketSort<Kind>::bins();
    const Items<Item> binned = BucketSort<Kind>::binned();
#pragma unroll
    for (int k = 0; k < sizeof(Counts) / sizeof(uint4); k++)
        reinterpret_cast<uint4 *>(bins.words)[k * kThreads + thread] = {};
    if (thread == 0) backlogs[0].count = 0;
    await_previous_kernel();

    const Bucket bucket = plan.buckets[index];
    const Items<Item> slots = plan.bucket_items<Item>(), splitters = plan.splitter_items<Item>();
    const Item low = splitters[index], high = splitters[index + 1];
    Item kept[kKept];
#pragma unroll
    for (int k = 0; k < kKept; k++)
        kept[k] = k * kThreads + thread < bucket.size ? slots[first + k * kThreads + thread] : low;
    if (slot + kBucketsAhead < gridDim.x)
        slots.prefetch(first + kBucketsAhead * kBucketRoom<Item>,
                       plan.buckets[index + kBucketsAhead].size);
#pragma unroll 1
    for (uint32_t k = thread; k < bucket.ties; k += kThreads)
        Kind::write(plan.row, bucket.start + k, low);
    if (bucket.size == 0) return;

    const Ruler<Item> ruler(low, high, plan.row);
    const auto bin_of = [&](Item item) { return ruler.measure(item) >> (32 - kBinBits); };
    const uint32_t first_bin = bin_of(kept[0]);
    const bool lanes_share_bins =
        __popc(__ballot_sync(~0U, first_bin == __shfl_sync(~0U, first_bin, 0))) > 6;
    // Counts each item in its bin, and calls visit(the count before it, the item).
    const auto count_each = [&](auto visit) {
        if (!lanes_share_bins) {
#pragma unroll
            for (int k = 0; k < kKept; k++)
                if (k * kThreads + thread < bucket.size) visit(bins.take(bin_of(kept[k])), kept[k]);
        } else {
#pragma unroll
            for (int k = 0; k < kKept; k++)
                if (k * kThreads + thread < bucket.size)
                    visit(bins.take_together(bin_of(kept[k])), kept[k]);
        }
#pragma unroll 1
        for (uint32_t at = kKept * kThreads + thread; at < bucket.size; at += kThreads) {
            const Item item = slots[first + at];
            visit(bins.take(bin_of(item)), item);
        }
    };
    __syncthreads();
    count_each([](uint32_t, Item) {});
    __syncthreads();
    Counts counts = reinterpret_cast<Counts *>(bins.words)[thread];
    uint32_t start = 0;
    const uint32_t sizes = Bins::scan<Team<kThreads>>(counts, start);
    reinterpret_cast<Counts *>(bins.words)[thread] = counts;
    const bool has_large_bin = __syncthreads_or(sizes >= kLarge);
    count_each([&](uint32_t at, Item item) { binned.set(at, item); });
    __syncthreads();

    bool is_sorted = ruler.tells_apart(kBins);
    const bool marks = !Kind::kHasPositions && !is_sorted && has_large_bin;
    if (marks) {
        bool falls = false;
        for (uint32_t at = thread + 1; at < bucket.size; at += kThreads)
            if (binned[at] < binned[at - 1]) bins.mark_unsorted(bin_of(binned[at])), falls = true;
        is_sorted = !__syncthreads_or(falls);
    }
    const BucketSort<Kind> sort{plan, first, bucket.start + bucket.ties};
    const Range all{0, uint16_t(bucket.size)};
    if (is_sorted) return sort.template write_as_it_is<kThreads>(all);
    if (marks)
        sort.template rank_and_write<kThreads, true>(all, bins, bin_of, backlogs[0]);
    else
        sort.template rank_and_write<kThreads>(all, bins, bin_of, backlogs[0]);
    if (has_large_bin) sort_crowded_bins(sort, backlogs);
}

} // namespace gp::sample
