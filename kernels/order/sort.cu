// Sorting rows. Short ones are sorted within a block (bitonic.cuh), and long ones go to the sample
// sort or the radix sort, one at a time. Those between take a segmented sort made of two radix
// sorts: all elements are sorted together, each with a tag that holds its row and column, and a
// stable sort of the tags by row then parts the rows again. A single row of middling length takes a
// merge sort instead (merge.cuh).
#include "../sample_sort/sample_sort.cuh"
#include "merge.cuh"
#include "radix.cuh"

namespace gp {
namespace {

// Rows from this length on fill the GPU alone.
constexpr int64_t kLeastLoneRow = 1 << 21;
constexpr int kThreads = 256, kTagsAThread = 8, kTile = kThreads * kTagsAThread;

struct Batch {
    gp_sorting rows;
    int column_bits;
    uint32_t *tags;
};

__device__ int64_t index_of(int k) {
    return int64_t(blockIdx.x) * kTile + k * kThreads + threadIdx.x;
}

__global__ void __launch_bounds__(kThreads) write_tags(const __grid_constant__ Batch b) {
    const uint32_t length = b.rows.length;
#pragma unroll
    for (int k = 0; k < kTagsAThread; k++) {
        const int64_t at = index_of(k);
        const uint32_t row = b.rows.rows == 1 ? 0 : uint32_t(at) / length;
        if (at < b.rows.rows * b.rows.length)
            b.tags[at] = (uint64_t(row) << b.column_bits) + (at - row * length);
    }
}

template <class Word>
__global__ void __launch_bounds__(kThreads) read_tags(const __grid_constant__ Batch b) {
    const gp_sorting &s = b.rows;
    uint32_t tags[kTagsAThread];
#pragma unroll
    for (int k = 0; k < kTagsAThread; k++)
        tags[k] = index_of(k) < s.rows * s.length ? b.tags[index_of(k)] : 0;
#pragma unroll
    for (int k = 0; k < kTagsAThread; k++) {
        const int64_t at = index_of(k), row = int64_t(tags[k]) >> b.column_bits;
        const int64_t column = tags[k] - (row << b.column_bits);
        if (at >= s.rows * s.length) break;
        if (s.positions != nullptr) s.positions[at] = column;
        // Tags are not to be trusted if the input changed while it was being sorted.
        if (s.values != nullptr)
            reinterpret_cast<Word *>(s.values)[at] =
                __ldg(reinterpret_cast<const Word *>(s.from) +
                      gp_min(row * s.length + column, s.rows * s.length - 1));
    }
}

gp_sorting some_rows(gp_sorting s, int64_t first, int64_t rows) {
    const int64_t start = first * s.length;
    s.rows = rows, s.from += start * s.ordering.size;
    if (s.values != nullptr) s.values += start * s.ordering.size;
    if (s.positions != nullptr) s.positions += start;
    return s;
}

class LongRows {
    const gp_sorting &all;
    int64_t batch_rows;
    int column_bits;
    bool alone, tagged;
    // In the scratch, after the sorted tags. A lone row has its first tags in the room for its
    // positions.
    size_t first_tags, elements, radix;

    RadixSort by_radix_key(int64_t count) const {
        return {all.ordering, 0, 8 * all.ordering.size, count, tagged};
    }

    RadixSort by_row(int64_t count) const {
        return {gp_ordering_of(GP_U32, false), column_bits, column_bits + gp_ceil_log2(batch_rows),
                count, false};
    }

    cudaError_t sort(gp_sorting s, char *scratch, size_t bytes, cudaStream_t stream) const {
        const int64_t count = s.rows * s.length, tiles = gp_ceil_div(count, kTile);
        auto *sorted = reinterpret_cast<uint32_t *>(scratch);
        auto *tags = alone ? reinterpret_cast<uint32_t *>(s.positions)
                           : reinterpret_cast<uint32_t *>(scratch + first_tags);
        size_t room = bytes - radix;
        if (tagged)
            if (cudaError_t error =
                    launch(write_tags, tiles, kThreads, 0, stream, Batch{s, column_bits, tags}))
                return error;
        RadixSort first = by_radix_key(count), second = by_row(count);
        first.from = s.from, first.to = alone && s.values ? s.values : scratch + elements;
        first.tags_from = tags, first.tags_to = sorted;
        cudaError_t error = first.run(scratch + radix, room, stream);
        if (error != cudaSuccess || !tagged) return error;
        second.from = sorted, second.to = tags;
        if (alone) s.values = nullptr;
        if (!alone && (error = second.run(scratch + radix, room, stream))) return error;
        return by_width(s.ordering, [&](auto word) {
            return launch(read_tags<decltype(word)>, tiles, kThreads, 0, stream,
                          Batch{s, column_bits, alone ? sorted : tags});
        });
    }

  public:
    explicit LongRows(const gp_sorting &s)
        : all(s),
          batch_rows(s.length < kLeastLoneRow ? gp_min(s.rows, GP_MOST_SORTED_TOGETHER / s.length)
                                              : 1),
          column_bits(gp_ceil_log2(s.length)), alone(batch_rows == 1),
          tagged(!alone || s.positions != nullptr) {
        const size_t padded = gp_round_up(batch_rows * s.length, 256);
        first_tags = tagged * padded * sizeof(uint32_t);
        elements = first_tags + !alone * padded * sizeof(uint32_t);
        radix = elements + (!alone || s.values == nullptr) * padded * s.ordering.size;
    }

    cudaError_t measure(size_t &bytes) const {
        size_t first = 0, second = 0;
        cudaError_t error = by_radix_key(batch_rows * all.length).run(nullptr, first, nullptr);
        if (error == cudaSuccess && !alone)
            error = by_row(batch_rows * all.length).run(nullptr, second, nullptr);
        bytes = radix + (first > second ? first : second);
        return error;
    }

    cudaError_t sort(char *scratch, size_t bytes, cudaStream_t stream) const {
        for (int64_t row = 0; row < all.rows; row += batch_rows) {
            const gp_sorting s = some_rows(all, row, gp_min(batch_rows, all.rows - row));
            if (cudaError_t error = sort(s, scratch, bytes, stream)) return error;
        }
        return cudaSuccess;
    }
};

} // namespace
} // namespace gp

cudaError_t gp_kernel_sort_scratch(const gp_sorting *sorting, size_t *bytes) {
    bool samples = false;
    if (cudaError_t error = gp::sample_sort_suits(*sorting, samples)) return error;
    if (samples) return gp::sample_sort(*sorting, nullptr, *bytes, nullptr);
    const bool merges = gp::MergedRow::suits(*sorting);
    *bytes = merges ? gp::MergedRow(*sorting).bytes() : 0;
    if (merges || sorting->length <= gp::kLongestTileRow) return cudaSuccess;
    return gp::LongRows(*sorting).measure(*bytes);
}

cudaError_t gp_kernel_sort(const gp_sorting *sorting, void *scratch, size_t bytes,
                           cudaStream_t stream) {
    bool samples = false;
    cudaError_t error = gp::sample_sort_suits(*sorting, samples);
    for (int64_t row = 0; samples && row < sorting->rows && error == cudaSuccess; row++)
        error = gp::sample_sort(gp::some_rows(*sorting, row, 1), static_cast<char *>(scratch),
                                bytes, stream);
    if (samples || error != cudaSuccess) return error;
    if (gp::MergedRow::suits(*sorting))
        return gp::MergedRow(*sorting).sort(static_cast<char *>(scratch), stream);
    if (sorting->length <= gp::kLongestTileRow)
        return gp::sort_short_rows(*sorting, sorting->rows * sorting->length, stream);
    return gp::LongRows(*sorting).sort(static_cast<char *>(scratch), bytes, stream);
}
