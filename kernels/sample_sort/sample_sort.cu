// Plans a sample sort, and launches its kernels.
#include "sample_sort.cuh"

#include <chrono>
#include <cmath>

#include "../order/radix.cuh"
#include "aliases.cuh"
#include "buckets.cuh"
#include "core/sample_sort.h"
#include "places.cuh"
#include "rescue.cuh"
#include "scatter.cuh"

namespace gp::sample {
namespace {

// A bucket is this much larger than the average with a chance of 5e-11.
constexpr double kBucketSlack = 2.6;
// Large groups need less slack, so they have this many buckets if that leaves enough of them.
constexpr int kUsualWays = 128, kFewestGroups = 16;
// The grid of a kernel that usually has nothing to do.
constexpr int kIdleBlocks = 512;

#define GP_TRY_CUDA(...)                                                                           \
    if (cudaError_t error = (__VA_ARGS__)) return error

// Starts early, and asks for more shared memory than a kernel has by default.
cudaError_t follow(void (*kernel)(Plan), int64_t blocks, int shared_bytes, cudaStream_t stream,
                   const Plan &plan) {
    if (shared_bytes > 0)
        GP_TRY_CUDA(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         shared_bytes));
    return launch(kernel, blocks, kThreads, shared_bytes, stream, plan, true);
}

template <class Kind> class Sorter {
    using Word = typename Kind::Word;
    using Item = typename Kind::Item;
    static constexpr size_t kBytes = kItemBytes<Item>;

    Plan plan{};
    char *spare = nullptr; // just before the groups' slots
    size_t used = 0, zeroed = 0;

    template <class T> void reserve(T *&pointer, char *scratch, size_t count) {
        pointer = scratch == nullptr ? nullptr : reinterpret_cast<T *>(scratch + used);
        used += gp_round_up(count * sizeof(T), 256);
    }

    // The sample is sorted in the groups' slots, which are still empty.
    cudaError_t choose_splitters(cudaStream_t stream) const {
        const int64_t count = int64_t(plan.bucket_count()) * kOversampling;
        const size_t list = gp_round_up(count * sizeof(Word), 256);
        const bool tagged = plan.row.positions != nullptr;
        char *lists = plan.group_slots;
        const auto tags = [&](int k) {
            return tagged ? reinterpret_cast<uint32_t *>(lists + k * list) : nullptr;
        };
        const int64_t span = gp_sample_sort_mode == GP_SAMPLE_UNLUCKILY ? count : plan.row.length;
        const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
        Sampling sampling{plan, uint64_t(now) << 24, uint64_t(span), lists, tags(2)};
        GP_TRY_CUDA(
            launch(draw_sample<Word>, gp_ceil_div(count, kThreads), kThreads, 0, stream, sampling));
        const RadixSort radix{plan.row.ordering, 0,       8 * sizeof(Word), count, tagged, lists,
                              lists + list,      tags(2), tags(3)};
        size_t room = plan.groups * (plan.group_room * kBytes) - 4 * list;
        GP_TRY_CUDA(radix.run(lists + 4 * list, room, stream));
        sampling.elements = lists + list, sampling.positions = tags(3);
        return launch(build_classifiers<Kind>, plan.groups + 1, kThreads, 0, stream, sampling);
    }

    // Gives the next batch the larger of two free stretches for its buckets: the slots of the
    // groups that are done, or the end of a result, beyond all that the batch will write there.
    void plan_batch(Plan &batch) const {
        const Row &row = plan.row;
        const int first = batch.first_group, left = plan.groups - first;
        const int64_t needed = plan.ways * kBucketRoom<Item> * kBytes; // for each group
        const int64_t size = row.positions != nullptr ? sizeof(int64_t) : sizeof(Word);
        // Of wide items only the keys count, which come first.
        const int64_t freed =
            plan.group_slots - spare + int64_t(first) * plan.group_room * least(kBytes, 8);
        const int64_t in_slots = freed / needed;
        const int64_t in_result = (row.length - int64_t(first + 1) * plan.group_room) * size /
                                  (needed + plan.group_room * size);
        batch.batch_groups = int(gp_min(gp_max(in_slots, in_result), left));
        batch.bucket_slots = spare, batch.limit = row.length;
        if (in_slots >= batch.batch_groups) return;
        batch.limit = (first + 1 + batch.batch_groups) * plan.group_room;
        batch.bucket_slots =
            (row.positions != nullptr ? reinterpret_cast<char *>(row.positions) : row.values) +
            batch.limit * size;
    }

  public:
    static int64_t buckets_for(int64_t length) {
        return int64_t(std::ceil(length * kBucketSlack / kBucketRoom<Item>));
    }

    Sorter(const gp_sorting &row, char *scratch) {
        static_cast<gp_sorting &>(plan.row) = row;
        plan.row.position_bits = gp_ceil_log2(row.length);
        // For any other dtype, this is just an element with its key.
        const uint64_t infinity = row.ordering.offset;
        plan.row.nan = plan.row.has_floats() ? infinity | (infinity & -infinity) >> 1 : 0;
        plan.row.nan_key = sizeof(Word) == 4 ? gp_radix_key32(plan.row.nan, &row.ordering)
                                             : gp_radix_key64(plan.row.nan, &row.ordering);

        const int64_t buckets = buckets_for(row.length);
        plan.ways =
            int(gp_min(gp_max(std::ceil(std::sqrt(buckets)), kUsualWays), buckets / kFewestGroups));
        plan.groups = int(gp_ceil_div(buckets, plan.ways));
        // Six standard deviations and the skew, for a chance of 1e-9.
        const double samples = plan.ways * kOversampling,
                     slack = 1 + 6 / std::sqrt(samples) + 12 / samples;
        plan.group_room = gp_round_up(int64_t(slack * row.length / plan.groups), 64);

        plan.stretch = gp_round_up(gp_ceil_div(row.length, kStretches), Scatter<Item>::kTile);

        reserve(plan.state, scratch, 1);
        reserve(plan.tallies, scratch, plan.groups + 1);
        zeroed = used;
        reserve(plan.splitters, scratch, (plan.bucket_count() + 1) * kBytes);
        reserve(plan.classifiers, scratch, (plan.groups + 1) * sizeof(Classifier<Item>));
        reserve(plan.buckets, scratch, plan.bucket_count());
        reserve(plan.fills, scratch, row.length / Fill::kLength);
        // A radix sort of positions has at least this much more, which saves batches.
        reserve(spare, scratch, row.positions == nullptr ? 0 : row.length * (kBytes - 2));
        reserve(plan.group_slots, scratch, plan.groups * (plan.group_room * kBytes));
    }

    size_t bytes() const { return used; }

    cudaError_t run(cudaStream_t stream) const {
        using Tile = Scatter<Item>;
        GP_TRY_CUDA(cudaMemsetAsync(plan.state, 0, zeroed, stream));
        GP_TRY_CUDA(choose_splitters(stream));
        GP_TRY_CUDA(follow(scatter_to_groups<Kind>, gp_ceil_div(plan.row.length, Tile::kTile),
                           Tile::kSharedBytes, stream, plan));
        for (Plan batch = plan; batch.first_group < plan.groups;
             batch.first_group += batch.batch_groups) {
            plan_batch(batch);
            const int groups = batch.batch_groups;
            if (groups <= 0) return cudaErrorInvalidValue;
            GP_TRY_CUDA(follow(scatter_to_buckets<Item>,
                               groups * gp_ceil_div(plan.group_room, Tile::kTile),
                               Tile::kSharedBytes, stream, batch));
            GP_TRY_CUDA(follow(place_buckets<Item>, groups, 0, stream, batch));
            GP_TRY_CUDA(follow(sort_buckets<Kind>, groups * plan.ways,
                               BucketSort<Kind>::kSharedBytes, stream, batch));
        }
        GP_TRY_CUDA(follow(write_fills<Kind>, kIdleBlocks, 0, stream, plan));
        GP_TRY_CUDA(follow(rescue<Word>, kIdleBlocks, 0, stream, plan));
        if (!plan.row.has_floats() || plan.row.values == nullptr) return cudaSuccess;
        GP_TRY_CUDA(follow(restore_aliases<Word, false>, kAliasBlocks, 0, stream, plan));
        return follow(restore_aliases<Word, true>, kAliasBlocks, 0, stream, plan);
    }
};

// Gives work(the row's Kind).
template <class Work> auto by_kind(const gp_sorting &row, Work work) {
    if (row.ordering.size == 4)
        return row.positions ? work(Kind<uint32_t, true>()) : work(Kind<uint32_t, false>());
    return row.positions ? work(Kind<uint64_t, true>()) : work(Kind<uint64_t, false>());
}

} // namespace
} // namespace gp::sample

cudaError_t gp::sample_sort_suits(const gp_sorting &row, bool &suits) {
    using namespace sample;
    // Below these lengths a multiprocessor, CUB's sort is about as quick on an H100 for some keys.
    const int64_t least_each = row.ordering.size == 8 ? 48 << 10
                               : row.positions        ? 192 << 10
                                                      : 384 << 10;
    // From this length on there are two buckets to a group. The shared memory is that of Ampere on.
    constexpr int kLeast = 1 << 17, kSharedBytes = 99 << 10;
    suits = false;
    if (row.ordering.size < 4 || row.length < kLeast) return cudaSuccess;
    int shared_bytes = 0;
    GP_TRY_CUDA(most_shared_bytes(shared_bytes));
    const int64_t buckets =
        by_kind(row, [&](auto kind) { return Sorter<decltype(kind)>::buckets_for(row.length); });
    suits = (row.length >= least_each * multiprocessors() ||
             gp_sample_sort_mode != GP_SAMPLE_AS_USUAL) &&
            buckets <= kMostWays * kMostWays && shared_bytes >= kSharedBytes;
    return cudaSuccess;
}

cudaError_t gp::sample_sort(const gp_sorting &row, char *scratch, size_t &bytes,
                            cudaStream_t stream) {
    return sample::by_kind(row, [&](auto kind) {
        const sample::Sorter<decltype(kind)> sorter(row, scratch);
        bytes = sorter.bytes();
        return scratch == nullptr ? cudaSuccess : sorter.run(stream);
    });
}
