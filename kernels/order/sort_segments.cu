// Sorting segments (core/sort_segments.h). A segment's *class* is the number of bits in its
// indices.
//
// A thread sorts a tiny segment in its registers. The others are cut into *runs* of at most a tile,
// which are listed by class, so that the runs in one tile of the bitonic network are padded to the
// same power of two. The runs of each segment are then merged in pairs, in a pass for each
// doubling.
#include "bitonic.cuh"
#include "core/sort_segments.h"
#include "merge_path.cuh"

namespace gp {
namespace {

constexpr int kTinyClass = 3, kTiny = 1 << kTinyClass, kClasses = GP_LONG_SEGMENT_BITS + 1;
constexpr int kRunBits = log2_of(kMergeTile), kThreads = kMergeTile / kItems;
constexpr int kSurveyedByThread = 8;
static_assert(kTinyClass + 1 >= kItemBits, "a tile has no more runs than threads");

__device__ bool is_listed(gp_segment segment) {
    return segment.length > kTiny && segment.length <= GP_LONGEST_SHORT_SEGMENT;
}

__device__ int class_of(unsigned length) { return kWarp - __clz(int(length - 1)); }

__device__ unsigned count_runs(unsigned length) { return (length + kMergeTile - 1) >> kRunBits; }

// Counts the runs of each class. For the tiny class, it tells only whether there are any.
__global__ void __launch_bounds__(kThreads)
    survey_segments(const __grid_constant__ gp_segment_sorting s) {
    __shared__ unsigned counts[kClasses];
    if (threadIdx.x < kClasses) counts[threadIdx.x] = 0;
    const int64_t first = int64_t(blockIdx.x) * kThreads * kSurveyedByThread + threadIdx.x;
    gp_segment segments[kSurveyedByThread] = {};
#pragma unroll
    for (int k = 0; k < kSurveyedByThread; k++)
        if (first + k * kThreads < s.segments)
            segments[k] = gp_segment_at(&s, first + k * kThreads);
    bool is_bad = first == 0 && !gp_segments_cover_all(&s), is_tiny = false;
    __syncthreads();
#pragma unroll
    for (const gp_segment &segment : segments) {
        is_bad |= segment.length < 0;
        is_tiny |= segment.length > 0 && segment.length <= kTiny;
        if (segment.length > GP_LONGEST_SHORT_SEGMENT) gp_list_long_segment(&s, segment);
        if (is_listed(segment))
            atomicAdd(&counts[class_of(segment.length)], count_runs(segment.length));
    }
    const bool any_bad = __syncthreads_or(is_bad), any_tiny = __syncthreads_or(is_tiny);
    if (threadIdx.x == 0 && any_bad) gp_add_to_survey(&s.survey->is_bad, 1);
    if (threadIdx.x >= kClasses) return;
    const unsigned count = threadIdx.x == kTinyClass ? any_tiny : counts[threadIdx.x];
    if (count > 0) gp_add_to_survey(&s.survey->by_length[threadIdx.x], count);
}

// An element's place is the number of those that precede it.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    sort_tiny_segments(const __grid_constant__ gp_segment_sorting s) {
    const int64_t index = int64_t(blockIdx.x) * kThreads + threadIdx.x;
    if (index >= s.segments) return;
    const gp_segment segment = gp_segment_at(&s, index);
    if (segment.length <= 0 || segment.length > kTiny) return;
    const int length = int(segment.length);
    const Word *from = reinterpret_cast<const Word *>(s.from) + segment.start;
    Word elements[kTiny], radix_keys[kTiny];
    unsigned places[kTiny] = {};
#pragma unroll
    for (int k = 0; k < kTiny; k++)
        elements[k] = k < length ? __ldg(from + k) : Word(s.ordering.last);
#pragma unroll
    for (int k = 0; k < kTiny; k++) {
        radix_keys[k] = radix_key_of(elements[k], s.ordering);
#pragma unroll
        for (int earlier = 0; earlier < k; earlier++) {
            const bool stays = radix_keys[earlier] <= radix_keys[k];
            places[k] += stays, places[earlier] += !stays;
        }
    }
    if (s.values != nullptr) {
        Word *values = advanced(reinterpret_cast<Word *>(s.values), segment.start);
#pragma unroll
        for (int k = 0; k < kTiny; k++)
            if (k < length) values[places[k]] = elements[k];
    } else {
        int64_t *positions = advanced(s.positions, segment.start);
#pragma unroll
        for (int k = 0; k < kTiny; k++)
            if (k < length) positions[places[k]] = s.first + segment.start + k;
    }
}

// ---- Runs ----

struct alignas(16) Run {
    int64_t start;           // of its segment
    unsigned length, column; // that segment's length, and where in it the run starts
};

struct Listing {
    gp_segment_sorting s;
    Run *runs;                    // they start as zeros, which are runs of nothing
    int64_t *taken;               // for each class; likewise
    int64_t firsts[kClasses + 1]; // where each class starts among the runs
};

// The order within a class depends on timing, and makes no difference to the result.
__global__ void __launch_bounds__(kThreads) list_runs(const __grid_constant__ Listing l) {
    __shared__ unsigned counts[kClasses];
    __shared__ int64_t firsts[kClasses];
    if (threadIdx.x < kClasses) counts[threadIdx.x] = 0;
    const int64_t index = int64_t(blockIdx.x) * kThreads + threadIdx.x;
    const gp_segment segment = index < l.s.segments ? gp_segment_at(&l.s, index) : gp_segment{};
    const unsigned length = is_listed(segment) ? segment.length : 0, runs = count_runs(length);
    __syncthreads();
    const unsigned before = runs > 0 ? atomicAdd(&counts[class_of(length)], runs) : 0;
    __syncthreads();
    if (threadIdx.x < kClasses && counts[threadIdx.x] > 0)
        firsts[threadIdx.x] =
            l.firsts[threadIdx.x] + gp_add_to_survey(&l.taken[threadIdx.x], counts[threadIdx.x]);
    __syncthreads();
    if (runs == 0) return;
    const int64_t first = firsts[class_of(length)] + before;
    if (first + runs > l.firsts[class_of(length) + 1]) return; // the offsets have changed
    for (unsigned k = 0; k < runs; k++) l.runs[first + k] = {segment.start, length, k << kRunBits};
}

// A segment's passes alternate between two sides, and end on the first, which has the results.
struct Sides {
    gp_segment_sorting s;
    char *all_values[2];
    int64_t *all_positions[2];

    __device__ char *values(int passes_left) const {
        return passes_left == 0 ? s.values : all_values[passes_left & 1];
    }

    __device__ int64_t *positions(int passes_left) const { return all_positions[passes_left & 1]; }
};

struct Runs : Sides {
    const Run *runs;
    int64_t count;
    int bits; // each run takes 2^bits slots
};

template <class Word>
__global__ void __launch_bounds__(kThreads, sizeof(Word) < 8 ? 4 : 2)
    sort_runs(const __grid_constant__ Runs r) {
    __shared__ uint32_t exchanged[kMergeTile];
    __shared__ Run rows[kThreads]; // each as a segment of its own
    const unsigned tile_rows = kMergeTile >> r.bits;
    const int64_t first_row = int64_t(blockIdx.x) * tile_rows;
    if (threadIdx.x < tile_rows) {
        const Run run = first_row + threadIdx.x < r.count ? r.runs[first_row + threadIdx.x] : Run{};
        rows[threadIdx.x] = {run.start + run.column, min(run.length - run.column, kMergeTile), 0};
    }
    __syncthreads();
    const Word *from = reinterpret_cast<const Word *>(r.s.from);
    ThreadItems<Word> own;

    // Calls use(k, whether item k exists, where its run starts, its column).
    const auto visit = [&](auto use) {
        const unsigned first = own.first_slot();
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const unsigned slot = first + k * kWarp, row = slot >> r.bits,
                           column = slot - (row << r.bits);
            const Run run = rows[row];
            use(k, column < run.length, run.start, column);
        }
    };
    visit([&](int k, bool exists, int64_t start, unsigned column) {
        const Word element = exists ? __ldg(from + start + column) : Word(r.s.ordering.last);
        own.items[k] = {radix_key_of(element, r.s.ordering), column};
    });
    own.sort(r.bits, exchanged);
    // A run that is to be merged has its tile to itself.
    const int passes = most(class_of(r.runs[first_row].length) - kRunBits, 0);
    if (int64_t *positions = r.positions(passes))
        visit([&](int k, bool exists, int64_t start, unsigned column) {
            if (exists) positions[start + column] = r.s.first + start + own.items[k].column();
        });
    Word sorted[kItems] = {}, *values = reinterpret_cast<Word *>(r.values(passes));
    if (values == nullptr) return;
    visit([&](int k, bool exists, int64_t start, unsigned) {
        if (exists) sorted[k] = __ldg(from + start + own.items[k].column());
    });
    visit([&](int k, bool exists, int64_t start, unsigned column) {
        if (exists) values[start + column] = sorted[k];
    });
}

// One pass, which merges sorted stretches of 2^bits elements. Each run stands for a tile of it.
struct Pass : Runs {
    gp_ordering ordering;
    int64_t *splits;

    __device__ MergeTile at(int64_t index) const {
        const Run run = runs[index];
        const int left = class_of(run.length) - bits - 1;
        const unsigned width = 1U << bits, column = run.column & -(2 * width);
        const unsigned length = min(run.length - column, 2 * width);
        MergeTile tile{{}, run.column - column, positions(left + 1)};
        gp_merging &m = tile.pair;
        m.a_length = min(length, width), m.b_length = length - m.a_length;
        m.a_first = run.start + column, m.b_first = m.a_first + m.a_length;
        m.a = values(left + 1) + m.a_first * ordering.size, m.b = m.a + m.a_length * ordering.size;
        if (char *to = values(left)) m.values = to + m.a_first * ordering.size;
        if (int64_t *to = positions(left)) m.positions = to + m.a_first;
        return tile;
    }
};

class ListedSegments {
    const gp_segment_sorting &s;
    Listing listing{s};
    // In the scratch, after the runs.
    size_t taken, splits, positions, values[2], end;

    int64_t runs_from(int first_class) const {
        return listing.firsts[kClasses] - listing.firsts[first_class];
    }

  public:
    explicit ListedSegments(const gp_segment_sorting &s) : s(s) {
        for (int bits = kTinyClass + 1; bits < kClasses; bits++)
            listing.firsts[bits + 1] = listing.firsts[bits] + s.surveyed->by_length[bits];
        const int64_t merged = runs_from(kRunBits + 1);
        const size_t spare = merged == 0 ? 0 : gp_round_up(s.length, 256);
        taken = runs_from(0) * sizeof(Run);
        splits = taken + kClasses * sizeof(int64_t);
        positions = gp_round_up(splits + merged * sizeof(int64_t), 256);
        values[1] = positions + (s.positions != nullptr) * spare * sizeof(int64_t);
        values[0] = values[1] + spare * s.ordering.size;
        end = values[0] + (s.values == nullptr) * spare * s.ordering.size;
    }

    size_t bytes() const { return runs_from(0) == 0 ? 0 : end; }

    cudaError_t sort(char *scratch, cudaStream_t stream) {
        if (runs_from(0) == 0) return cudaSuccess;
        listing.runs = reinterpret_cast<Run *>(scratch);
        listing.taken = reinterpret_cast<int64_t *>(scratch + taken);
        const Sides sides{s,
                          {s.values ? s.values : scratch + values[0], scratch + values[1]},
                          {s.positions, s.positions
                                            ? reinterpret_cast<int64_t *>(scratch + positions)
                                            : nullptr}};
        cudaError_t error = cudaMemsetAsync(scratch, 0, splits, stream);
        if (error == cudaSuccess)
            error =
                launch(list_runs, gp_ceil_div(s.segments, kThreads), kThreads, 0, stream, listing);
        for (int bits = kTinyClass + 1; bits <= kRunBits && error == cudaSuccess; bits++) {
            const Runs runs{sides, listing.runs + listing.firsts[bits],
                            runs_from(bits) - (bits < kRunBits ? runs_from(bits + 1) : 0), bits};
            if (runs.count == 0) continue;
            error = by_width(s.ordering, [&](auto word) {
                return launch(sort_runs<decltype(word)>,
                              gp_ceil_div(runs.count, kMergeTile >> bits), kThreads, 0, stream,
                              runs);
            });
        }
        for (int bits = kRunBits; runs_from(bits + 1) > 0 && error == cudaSuccess; bits++) {
            const Runs runs{sides, listing.runs + listing.firsts[bits + 1], runs_from(bits + 1),
                            bits};
            error = merge_all(Pass{runs, s.ordering, reinterpret_cast<int64_t *>(scratch + splits)},
                              stream);
        }
        return error;
    }
};

} // namespace
} // namespace gp

cudaError_t gp_kernel_sort_segments_scratch(const gp_segment_sorting *sorting, size_t *bytes) {
    *bytes = sorting->surveyed == nullptr ? 0 : gp::ListedSegments(*sorting).bytes();
    return cudaSuccess;
}

cudaError_t gp_kernel_sort_segments(const gp_segment_sorting *sorting, void *scratch, size_t,
                                    cudaStream_t stream) {
    using namespace gp;
    const int64_t blocks = gp_ceil_div(gp_max(sorting->segments, 1), kThreads);
    if (sorting->surveyed == nullptr)
        return launch(survey_segments, gp_ceil_div(blocks, kSurveyedByThread), kThreads, 0, stream,
                      *sorting);
    if (sorting->surveyed->by_length[kTinyClass] > 0)
        if (cudaError_t error = by_width(sorting->ordering, [&](auto word) {
                return launch(sort_tiny_segments<decltype(word)>, blocks, kThreads, 0, stream,
                              *sorting);
            }))
            return error;
    return ListedSegments(*sorting).sort(static_cast<char *>(scratch), stream);
}
