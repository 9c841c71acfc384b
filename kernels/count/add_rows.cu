// Adding rows of floats at indices, list by list (core/add_rows.h and lists.cuh).
#include "add_integers.cuh"
#include "cache.cuh"
#include "lists.cuh"

namespace gp {
namespace {

// A thread sums this many columns of a short list, which are `lanes` apart.
constexpr int kColumns = 8, kLeastLanes = 16;
constexpr int kMostWords = GP_MOST_LISTED_WORDS;

struct RowArgs {
    Lists lists;
    const char *values;
    int64_t row_stride, column_stride;
    char *target;
    int64_t target_row_stride, target_column_stride;
    gp_dtype target_dtype;
    gp_table table; // of the long lists
    unsigned width, lanes;

    __device__ const char *row_of(unsigned listed) const {
        return values + lists.order[listed] * row_stride;
    }
};

template <gp_dtype Dtype> struct Real {
    using Bits = std::conditional_t<Dtype == GP_F64, uint64_t,
                                    std::conditional_t<Dtype == GP_F32, uint32_t, uint16_t>>;
    static constexpr int kPrecision = Dtype == GP_F64   ? 53
                                      : Dtype == GP_F32 ? 24
                                      : Dtype == GP_F16 ? 11
                                                        : 8;

    static __device__ Bits load(const char *at) { return *reinterpret_cast<const Bits *>(at); }
    static __device__ double widen(Bits bits) { return gp_real_of_bits(bits, Dtype); }
    static __device__ uint64_t term(const char *at) { return gp_f64_bits(widen(load(at))); }
};

// Calls work(the dtype as a constant).
template <class Work> __device__ __forceinline__ void with_real(gp_dtype dtype, Work work) {
    if (dtype == GP_F32) return work(std::integral_constant<gp_dtype, GP_F32>());
    if (dtype == GP_F64) return work(std::integral_constant<gp_dtype, GP_F64>());
    if (dtype == GP_F16) return work(std::integral_constant<gp_dtype, GP_F16>());
    work(std::integral_constant<gp_dtype, GP_BF16>());
}

// ---- Short lists. A sum of -0.0 stands for no peak, and leaves the target alone. ----

// What gp_sum_of_digits gives for a cell with these terms.
template <gp_dtype Dtype>
__device__ __attribute__((noinline)) double sum_by_digits(const RowArgs &args, unsigned start,
                                                          unsigned end, int64_t offset) {
    const auto term = [&](unsigned k) { return Real<Dtype>::term(args.row_of(k) + offset); };
    const int digit_bits = args.table.digit_bits;
    unsigned peak = GP_NO_PEAK;
#pragma unroll 1
    for (unsigned k = start; k < end; k++) peak = max(peak, gp_peak_of(term(k)));
    if (peak == GP_NO_PEAK) return -0.0;
    uint64_t words[kMostWords] = {};
#pragma unroll 1
    for (unsigned k = start; k < end; k++) {
        const uint64_t bits = term(k);
#pragma unroll
        for (int word = 0; word < kMostWords; word++)
            if (word < args.table.word_count)
                words[word] += gp_digit_of(bits, peak, word, digit_bits);
    }
    if (peak == GP_INFINITE_PEAK)
        return (words[0] != 0 ? INFINITY : 0.0) + (words[1] != 0 ? -INFINITY : 0.0);
    const double step = gp_f64_of_bits(uint64_t(GP_PEAK_BIAS + 1 - digit_bits) << GP_FRACTION_BITS);
    double sum = 0;
#pragma unroll
    for (int word = kMostWords - 1; word >= 0; word--)
        sum = sum * step + double(int64_t(words[word]));
    return ldexp(sum, int(peak) - GP_PEAK_BIAS - digit_bits);
}

// The exponents of a thread's terms, but for zeros. If they are close enough together, then a plain
// sum in float64 is exact. So are all the steps of the sum by digits, which is thus the same.
struct Spread {
    unsigned highest = 0,
             lowest = ~0U; // of the terms' top 32 bits without the sign, the second less 1

    __device__ void add(double term) {
        const unsigned size = unsigned(gp_f64_bits(term) >> 32) & ~0U >> 1;
        highest = max(highest, size), lowest = min(lowest, size - 1);
    }

    __device__ bool is_exact(unsigned terms, int precision) const {
        const int exponents = int(highest >> 20) - int(lowest >> 20);
        return terms == 1 ||
               (precision < 53 && exponents + precision + 32 - __clz(int(terms - 1)) <= 53);
    }
};

template <gp_dtype Dtype>
__global__ void __launch_bounds__(kThreads, 4)
    add_short_lists(const __grid_constant__ RowArgs args) {
    using Value = Real<Dtype>;
    const unsigned thread = blockIdx.x * kThreads + threadIdx.x;
    const unsigned number = thread / args.lanes, lane = thread % args.lanes;
    if (number >= args.lists.short_count()) return;
    const Stretch list = args.lists.shorts[number];
    const auto has = [&](int k) { return lane + k * args.lanes < args.width; };
    const int64_t first = lane * args.column_stride, hop = args.lanes * args.column_stride;
    const unsigned end = list.start + list.count;

    double sums[kColumns];
#pragma unroll
    for (double &sum : sums) sum = -0.0;
    Spread spread;
    const char *next = args.row_of(list.start);
#pragma unroll 1
    for (unsigned listed = list.start; listed < end;) {
        typename Value::Bits terms[kColumns] = {};
        const char *at = next + first;
#pragma unroll
        for (int k = 0; k < kColumns; k++, at += hop)
            if (has(k)) terms[k] = Value::load(at);
        if (++listed < end) next = args.row_of(listed);
#pragma unroll
        for (int k = 0; k < kColumns; k++) {
            const double term = Value::widen(terms[k]);
            sums[k] += term;
            spread.add(term);
        }
    }
    if (!spread.is_exact(list.count, Value::kPrecision)) {
#pragma unroll
        for (int k = 0; k < kColumns; k++)
            if (has(k)) sums[k] = sum_by_digits<Dtype>(args, list.start, end, first + k * hop);
    }

    char *row = args.target + list.row * args.target_row_stride + lane * args.target_column_stride;
    const int64_t target_hop = args.lanes * args.target_column_stride;
    with_real(args.target_dtype, [&](auto dtype) {
        using Target = Real<decltype(dtype)::value>;
        typename Target::Bits old[kColumns] = {};
#pragma unroll
        for (int k = 0; k < kColumns; k++)
            if (has(k)) old[k] = Target::load(row + k * target_hop);
#pragma unroll
        for (int k = 0; k < kColumns; k++)
            if (has(k) && gp_f64_bits(sums[k]) != gp_f64_bits(-0.0))
                *reinterpret_cast<typename Target::Bits *>(row + k * target_hop) =
                    gp_bits_of_real(Target::widen(old[k]) + sums[k], decltype(dtype)::value);
    });
}

// ---- Long lists: the two passes of core/count.h, with one update for each piece of a column ----

template <gp_dtype Dtype, gp_update Update>
__global__ void __launch_bounds__(kThreads) add_pieces(const __grid_constant__ RowArgs args) {
    const gp_table &table = args.table;
    const unsigned cells = args.lists.totals->pieces * args.width;
#pragma unroll 1
    for (unsigned thread = blockIdx.x * kThreads + threadIdx.x; thread < cells;
         thread += gridDim.x * kThreads) {
        const Stretch piece = args.lists.pieces[thread / args.width];
        const unsigned column = thread % args.width;
        const int64_t cell = piece.row * args.width + column, offset = column * args.column_stride;
        unsigned peak = Update == GP_RAISE_PEAK ? 0 : table.peaks[cell];
        uint64_t words[kMostWords] = {};
#pragma unroll 4
        for (unsigned k = piece.start; k < piece.start + piece.count; k++) {
            const uint64_t bits = Real<Dtype>::term(args.row_of(k) + offset);
            if constexpr (Update == GP_RAISE_PEAK) {
                peak = max(peak, gp_peak_of(bits));
            } else {
#pragma unroll
                for (int word = 0; word < kMostWords; word++)
                    if (word < table.word_count)
                        words[word] += gp_digit_of(bits, peak, word, table.digit_bits);
            }
        }
        if constexpr (Update == GP_RAISE_PEAK) atomicMax(table.peaks + cell, peak);
#pragma unroll
        for (int word = 0; word < kMostWords; word++)
            if (words[word] != 0) add_to(table.words + word * table.cells + cell, words[word]);
    }
}

// ---- The launches ----

class RowAdder {
    const gp_row_addition &spec;
    char *scratch;
    RowArgs args{};
    int64_t most_shorts, most_pieces;
    size_t cleared_bytes;

    template <class T> void carve(T *&array, int64_t count) {
        array =
            reinterpret_cast<T *>(uintptr_t(scratch) + bytes); // NOLINT(performance-no-int-to-ptr)
        bytes += gp_round_up(count * int64_t(sizeof(T)), 256);
    }

    template <gp_dtype Dtype> cudaError_t add_long_lists(cudaStream_t stream) const {
        for (auto kernel : {add_pieces<Dtype, GP_RAISE_PEAK>, add_pieces<Dtype, GP_ADD_DIGITS>}) {
            int resident = 0;
            if (cudaError_t error = resident_blocks(kernel, kThreads, 0, resident)) return error;
            const int64_t blocks =
                gp_min(gp_ceil_div(most_pieces * args.width, kThreads), resident);
            if (cudaError_t error = launch(kernel, blocks, kThreads, 0, stream, args)) return error;
        }
        gp_flush flush = spec.flush;
        flush.table = args.table, flush.rows = args.lists.long_rows;
        return gp_kernel_flush(&flush, stream);
    }

  public:
    size_t bytes = 0;

    RowAdder(const gp_row_addition &given, void *memory)
        : spec(given), scratch(static_cast<char *>(memory)) {
        constexpr int kMostBinsAKey = 4;
        const int64_t count = spec.count, bins = spec.bins.count, width = spec.flush.table.width;
        Lists &l = args.lists;
        l = {spec.bins, spec.keys, spec.key_stride, unsigned(count),
             bins > kMostBinsAKey * count ? gp_ceil_log2(count) + 1 : 0};
        args.values = spec.values;
        args.row_stride = spec.row_stride, args.column_stride = spec.column_stride;
        args.target = spec.flush.target, args.target_dtype = spec.flush.dtype;
        args.target_row_stride = spec.flush.dims[0].stride;
        args.target_column_stride = spec.flush.dims[1].stride;
        args.width = unsigned(width);
        args.lanes = unsigned(gp_min(width, gp_max(gp_ceil_div(width, kColumns), kLeastLanes)));

        const int64_t table_rows = (count - 1) / kLongestShort;
        const int64_t slots = l.hash_bits == 0 ? bins : int64_t(1) << l.hash_bits;
        most_shorts = gp_min(count, bins), most_pieces = 2 * table_rows;
        args.table = spec.flush.table;
        args.table.cells = table_rows * width;
        carve(l.totals, 1), carve(l.slots, slots), carve(l.tags, l.hash_bits == 0 ? 0 : slots);
        carve(args.table.words, gp_words_in(&args.table)),
            carve(args.table.peaks, args.table.cells);
        cleared_bytes = bytes;
        carve(l.places, count), carve(l.order, count), carve(l.long_rows, table_rows);
        carve(l.shorts, most_shorts), carve(l.pieces, most_pieces);
    }

    cudaError_t run(cudaStream_t stream) const {
        cudaError_t error = cudaMemsetAsync(scratch, 0, cleared_bytes, stream);
        for (auto kernel : {rank_keys, start_lists, fill_lists})
            if (error == cudaSuccess)
                error = launch(kernel, gp_ceil_div(spec.count, kThreads), kThreads, 0, stream,
                               args.lists);
        if (error != cudaSuccess) return error;
        return spec.dtype == GP_F32   ? add_lists<GP_F32>(stream)
               : spec.dtype == GP_F64 ? add_lists<GP_F64>(stream)
               : spec.dtype == GP_F16 ? add_lists<GP_F16>(stream)
                                      : add_lists<GP_BF16>(stream);
    }

  private:
    template <gp_dtype Dtype> cudaError_t add_lists(cudaStream_t stream) const {
        const int64_t blocks = gp_ceil_div(most_shorts * args.lanes, kThreads);
        const cudaError_t error = launch(add_short_lists<Dtype>, blocks, kThreads, 0, stream, args);
        return error != cudaSuccess || most_pieces == 0 ? error : add_long_lists<Dtype>(stream);
    }
};

} // namespace
} // namespace gp

cudaError_t gp_kernel_add_rows_scratch(const gp_row_addition *spec, size_t *bytes) {
    *bytes = !gp_dtype_is_inexact(spec->dtype) ? 0 : gp::RowAdder(*spec, nullptr).bytes;
    return cudaSuccess;
}

cudaError_t gp_kernel_add_rows(const gp_row_addition *spec, void *scratch, size_t,
                               cudaStream_t stream) {
    if (!gp_dtype_is_inexact(spec->dtype)) return gp::launch_add_integers(*spec, stream);
    return gp::RowAdder(*spec, scratch).run(stream);
}
