// Quantiles of long lines in about one read (core/sift.h), with no wait for the host:
//
//   draw a sample -> find each bracket in it -> sift the line -> find the ranks in what was kept
//
// Both searches are radix selects (narrow.cuh), and small kernels between the steps set them up. If
// a bracket has missed, or the list of kept keys has overflowed, the second search reads the line
// itself instead. That is the worst case: three more reads, or six for 64-bit keys.
#include "narrow.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256, kMostSampleBits = 19;

// A bracket may be wider by this many keys of the sample, which spares most passes over that.
constexpr unsigned kBracketSlack = 8;

// Seven brackets and the highest key make 15 splitters, which a sift searches in four steps.
constexpr int64_t kMostBrackets = 7;

// A search is split into parts until there are this many blocks, unless its line is short.
constexpr int64_t kBusyBlocks = 1024, kLeastLineForEachPart = 1 << 16, kLeastParts = 4;

// Lines go in batches, whose scratch is this share of the input, or this many bytes if that is
// more.
constexpr int64_t kInputPerScratch = 16, kLeastScratch = 8 << 20;

// Some quantiles of some lines. Search k of line i is number i * s.wanted.count + k.
struct Batch {
    gp_selecting s;
    int64_t first_line, lines, sample_size, capacity;
    Search *searches;
    uint64_t *splitters;
    uint8_t *keeps;
    int64_t *counts; // the sift's; its last slot for each line counts the sample's numbers
    char *keys;      // `capacity` for each line: first its sample, and then what the sift keeps

    __host__ __device__ int splitter_count() const { return 2 * int(s.wanted.count) + 1; }

    __host__ __device__ int64_t search_count() const { return lines * s.wanted.count; }

    __host__ __device__ int key_size() const { return s.keying.key.size == 8 ? 8 : 4; }

    __device__ int64_t *counts_of(int64_t line) const { return counts + line * kCountPitch; }

    __device__ int64_t &sampled_numbers(int64_t line) const {
        return counts_of(line)[kCountPitch - 1];
    }

    __device__ char *keys_of(int64_t line) const { return keys + line * capacity * key_size(); }

    __device__ gp_neighbours neighbours(int64_t line, int64_t k) const {
        int64_t valid = 0;
        for (int cell = 0; cell < 2 * splitter_count(); cell++)
            valid += counts_of(line)[GP_FIRST_CELL + cell];
        return neighbours_of(s, k, valid);
    }
};

__device__ int64_t thread_index() { return int64_t(blockIdx.x) * kThreads + threadIdx.x; }

// A sample's size is a multiple of the block's.
__global__ void __launch_bounds__(kThreads) draw_samples(const __grid_constant__ Batch b) {
    const gp_strided_lines &lines = b.s.lines;
    const gp_key &keying = b.s.keying.key;
    const unsigned line = blockIdx.x % unsigned(b.lines);
    const int64_t k = int64_t(blockIdx.x / unsigned(b.lines)) * kThreads + threadIdx.x;
    const char *at = gp_start_of_line(&lines, b.first_line + line) +
                     gp_sampled_position(k, b.sample_size, lines.length) * lines.stride;
    const uint64_t key = gp_key_of_bits(gp_load_bits(at, keying.size), &keying);
    gp_store_bits(b.keys_of(line) + k * b.key_size(), key, b.key_size());
    const Count numbers = __syncthreads_count(key <= b.s.keying.highest);
    if (threadIdx.x == 0) atomicAdd(reinterpret_cast<Count *>(&b.sampled_numbers(line)), numbers);
}

// Sets up the searches for the brackets. An end that lies beyond the sample needs no search.
__global__ void __launch_bounds__(kThreads) seek_brackets(const __grid_constant__ Batch b) {
    const int64_t index = thread_index(), line = index / b.s.wanted.count;
    if (line >= b.lines) return;
    const int64_t valid = b.sampled_numbers(line);
    const uint64_t highest = b.s.keying.highest;
    const gp_bracket ranks = gp_bracket_quantile(&b.s.wanted, index - line * b.s.wanted.count,
                                                 b.s.lines.length, b.sample_size, valid);
    const Range low{0, ranks.low < 0 ? 0 : highest, ranks.low};
    const Range high = ranks.high >= valid ? Range{highest, 0, 0} : Range{0, highest, ranks.high};
    b.searches[index] = {b.keys_of(line), b.key_size(), b.sample_size, true, {low, high}};
}

// A warp sorts the ends of a line's brackets into splitters. Some may be equal, which does no harm.
__global__ void __launch_bounds__(kThreads) choose_splitters(const __grid_constant__ Batch b) {
    const int64_t line = thread_index() / kWarp;
    const int lane = threadIdx.x % kWarp, last = b.splitter_count() - 1;
    if (line >= b.lines || lane > last) return;
    const Search *searches = b.searches + line * b.s.wanted.count;
    const uint64_t own =
        lane == last ? b.s.keying.highest : searches[lane / 2].ranges[lane % 2].low;
    int place = 0;
    bool keeps = false;
    for (int k = 0; k < b.s.wanted.count; k++) {
        const uint64_t low = searches[k].ranges[0].low, high = searches[k].ranges[1].low;
        place += (low < own || (low == own && 2 * k < lane)) +
                 (high < own || (high == own && 2 * k + 1 < lane));
        keeps |= low < own && own <= high;
    }
    b.splitters[line * kSplitterPitch + place] = own;
    b.keeps[line * kSplitterPitch + place] = keeps;
}

// Sets up the searches for the neighbours, each within its cell.
__global__ void __launch_bounds__(kThreads) seek_neighbours(const __grid_constant__ Batch b) {
    const int64_t index = thread_index(), line = index / b.s.wanted.count;
    if (line >= b.lines) return;
    const gp_neighbours n = b.neighbours(line, index - line * b.s.wanted.count);
    const int64_t *cells = b.counts_of(line) + GP_FIRST_CELL,
                  kept = b.counts_of(line)[GP_KEPT_COUNT];
    const uint64_t *splitters = b.splitters + line * kSplitterPitch;
    Search search{b.keys_of(line), b.key_size(), kept, true, {}};
#pragma unroll
    for (int side = 0; side < 2; side++) {
        if (n.lower < 0) continue;
        int64_t rank = side ? n.upper : n.lower;
        int cell = 0;
        while (rank >= cells[cell]) rank -= cells[cell++];
        const int gap = cell / 2;
        const uint64_t low = cell % 2 ? splitters[gap] : gap == 0 ? 0 : splitters[gap - 1] + 1;
        search.ranges[side] = {low, cell % 2 ? 0 : splitters[gap] - 1 - low, rank};
        if (cell % 2 == 0 && (kept > b.capacity || !b.keeps[line * kSplitterPitch + gap]))
            search.has_keys = false;
    }
    if (!search.has_keys) {
        search.data = gp_start_of_line(&b.s.lines, b.first_line + line);
        search.stride = b.s.lines.stride;
        search.length = b.s.lines.length;
    }
    b.searches[index] = search;
}

__global__ void __launch_bounds__(kThreads) store_quantiles(const __grid_constant__ Batch b) {
    const int64_t index = thread_index(), line = index / b.s.wanted.count;
    if (line >= b.lines) return;
    const int64_t k = index - line * b.s.wanted.count;
    const Range *found = b.searches[index].ranges;
    store_quantile(b.s, b.first_line + line, k, b.neighbours(line, k), found[0].low, found[1].low);
}

// `count` in equal shares of at most `most`.
int64_t even_share(int64_t count, int64_t most) {
    return gp_ceil_div(count, gp_ceil_div(count, most));
}

class LongLines {
    Batch full{}; // the largest batch
    int64_t parts;
    // Offsets in the scratch. What comes before `searches` is cleared for each batch.
    size_t tables, searches, splitters, keeps, keys, end = 0;

    size_t reserve(int64_t bytes) {
        const size_t offset = end;
        end += gp_round_up(bytes, 256);
        return offset;
    }

    cudaError_t select(const Batch &b, char *scratch, cudaStream_t stream) const {
        const auto run = [&](void (*kernel)(Batch), int64_t threads) {
            return launch(kernel, gp_ceil_div(threads, kThreads), kThreads, 0, stream, b);
        };
        const gp_keying &keying = b.s.keying;
        const Narrowing narrowing{b.searches, reinterpret_cast<SearchTable *>(scratch + tables),
                                  unsigned(b.search_count()), unsigned(parts)};
        Narrowing bracketing = narrowing;
        bracketing.slack = kBracketSlack;
        const gp_sifting sifting{keying, b.splitter_count(), b.splitters, b.keeps, b.counts,
                                 b.keys, b.capacity,         1,           0};
        cudaError_t error = cudaMemsetAsync(scratch, 0, searches, stream);
        if (!error) error = run(draw_samples, b.lines * b.sample_size);
        if (!error) error = run(seek_brackets, b.search_count());
        if (!error) error = finish_searches(bracketing, keying, b.sample_size, stream);
        if (!error) error = run(choose_splitters, b.lines * kWarp);
        if (!error) error = sift_lines(sifting, b.s.lines, b.first_line, b.lines, stream);
        if (!error) error = run(seek_neighbours, b.search_count());
        if (!error) error = finish_searches(narrowing, keying, b.s.lines.length, stream);
        return error ? error : run(store_quantiles, b.search_count());
    }

  public:
    explicit LongLines(const gp_selecting &s) {
        const int64_t length = s.lines.length;
        full.s = s;
        full.s.wanted.count = even_share(s.wanted.count, kMostBrackets);
        full.sample_size = gp_sample_size(length, kMostSampleBits);
        // The widest bracket is the median's. What it holds varies by under a tenth.
        const gp_bracket widest = gp_bracket_of(0.5, full.sample_size);
        const int64_t each =
            (widest.high - widest.low) * gp_ceil_div(length, full.sample_size) * 7 / 5;
        full.capacity = gp_min(gp_max(each * full.s.wanted.count, full.sample_size), length);
        const int64_t share = s.lines.count * length / kInputPerScratch * s.keying.key.size;
        const int64_t fitting = gp_max(share, kLeastScratch) / (full.capacity * full.key_size());
        full.lines = even_share(s.lines.count, gp_max(fitting, 1));

        parts = kBusyBlocks / full.search_count();
        parts = parts < kLeastParts ? 1 : gp_min(parts, gp_ceil_div(length, kLeastLineForEachPart));
        parts = gp_max(parts, gp_ceil_div(length, INT32_MAX)); // a block counts in 32 bits
        reserve(full.lines * kCountPitch * int64_t(sizeof(int64_t)));
        tables = reserve(parts == 1 ? 0 : full.search_count() * int64_t(sizeof(SearchTable)));
        searches = reserve(full.search_count() * int64_t(sizeof(Search)));
        splitters = reserve(full.lines * kSplitterPitch * int64_t(sizeof(uint64_t)));
        keeps = reserve(full.lines * kSplitterPitch);
        keys = reserve(full.lines * full.capacity * full.key_size());
    }

    size_t bytes() const { return end; }

    cudaError_t select(const gp_selecting &s, char *scratch, cudaStream_t stream) const {
        Batch b = full;
        b.counts = reinterpret_cast<int64_t *>(scratch);
        b.searches = reinterpret_cast<Search *>(scratch + searches);
        b.splitters = reinterpret_cast<uint64_t *>(scratch + splitters);
        b.keeps = reinterpret_cast<uint8_t *>(scratch + keeps);
        b.keys = scratch + keys;
        for (b.first_line = 0; b.first_line < s.lines.count; b.first_line += full.lines)
            for (int64_t k = 0; k < s.wanted.count; k += full.s.wanted.count) {
                b.lines = gp_min(full.lines, s.lines.count - b.first_line);
                b.s.wanted.q = s.wanted.q + k;
                b.s.wanted.count = gp_min(full.s.wanted.count, s.wanted.count - k);
                b.s.out = s.out + k * s.pitch * gp_dtype_size(s.wanted.result);
                if (cudaError_t error = select(b, scratch, stream)) return error;
            }
        return cudaSuccess;
    }
};

} // namespace

size_t long_selection_bytes(const gp_selecting &s) { return LongLines(s).bytes(); }

cudaError_t select_from_long_lines(const gp_selecting &s, char *scratch, cudaStream_t stream) {
    return LongLines(s).select(s, scratch, stream);
}

} // namespace gp
