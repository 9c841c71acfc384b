// Counting each line alone. A block counts a box of neighbouring lines in shared memory, and each
// of its threads keeps to one line. If the boxes are few, several blocks share the length of each.
#include "../common/warp.cuh"
#include "cache.cuh"
#include "core/grid.h"
#include "locator.cuh"

namespace gp {
namespace {

constexpr int kThreads = kElementwiseThreads;
constexpr int kCounters = GP_MOST_LINE_BINS + 1;
constexpr int kPack = 4;
constexpr int kLeastItems = 16; // for each thread, unless its line is shorter

struct LinesArgs {
    gp_line_counting spec;
    gp_span in, out;
    int64_t extent[GP_RANK], side[GP_RANK];
    unsigned boxes[GP_RANK];
    Period width, height; // of the counters, which are [outer][bin][inner]
    int line_threads;
    bool adds, has_packs;
};

// The counters of one line. What has no bin goes to one more.
template <class Locator> struct Line {
    using Element = typename Locator::Element;
    using Group = Pack<Element, kPack>;
    static constexpr int kGroups = sizeof(Element) > 4 ? 2 : 4; // loaded at once

    const gp_bins &bins;
    unsigned *counters;
    unsigned size, width;

    // Counts the first `present` elements.
    __device__ __forceinline__ void count(const Group &group, int present) const {
        int found[kPack];
        locate_all<Locator>(group, bins, found);
#pragma unroll
        for (int k = 0; k < kPack; k++)
            if (k < present) atomicAdd(counters + min(unsigned(found[k]), size) * width, 1);
    }

    __device__ __forceinline__ void count_packs(const Group *from, int step, int packs) const {
#pragma unroll 1
        for (; packs > 0; packs -= kGroups, from += kGroups * step) {
            Group groups[kGroups];
#pragma unroll
            for (int g = 0; g < kGroups; g++) {
                if (g >= packs) break;
                const auto unit = *reinterpret_cast<const Unit<sizeof(Group)> *>(from + g * step);
                memcpy(&groups[g], &unit, sizeof unit);
            }
#pragma unroll
            for (int g = 0; g < kGroups; g++)
                if (g < packs) count(groups[g], kPack);
        }
    }

    __device__ __forceinline__ void count_singly(const char *from, int64_t stride,
                                                 int elements) const {
#pragma unroll 1
        for (; elements > 0; elements -= kGroups * kPack) {
            Group groups[kGroups] = {};
#pragma unroll
            for (int k = 0; k < kGroups * kPack; k++, from += stride)
                if (k < elements)
                    groups[k / kPack].item[k % kPack] = *reinterpret_cast<const Element *>(from);
#pragma unroll
            for (int g = 0; g < kGroups; g++)
                if (g * kPack < elements) count(groups[g], elements - g * kPack);
        }
    }
};

template <class Locator>
__global__ void
__launch_bounds__(kThreads, sizeof(typename Locator::Compared) > 4 && Locator::kHasEdges ? 3 : 4)
    count_lines(const __grid_constant__ LinesArgs args) {
    using Element = typename Locator::Element;
    using Group = typename Line<Locator>::Group;
    extern __shared__ unsigned counters[];
    const unsigned size = args.spec.size, width = args.width.length;
    const unsigned used = unsigned(args.side[GP_OUTER]) * (size + 1) * width;
    for (unsigned k = threadIdx.x; k < used; k += kThreads) counters[k] = 0;
    int extent[GP_RANK];
    const char *from = args.in.data;
    char *to = args.out.data;
    unsigned box = blockIdx.x;
#pragma unroll
    for (int axis = GP_INNER; axis >= GP_OUTER; box /= args.boxes[axis--]) {
        const int64_t start = box % args.boxes[axis] * args.side[axis];
        extent[axis] = int(gp_min(args.side[axis], args.extent[axis] - start));
        from += start * args.in.stride[axis];
        if (axis != GP_LENGTH) to += start * args.out.stride[axis];
    }
    __syncthreads();

    const int threads = args.line_threads, row = args.width.wraps(threadIdx.x);
    const int column = threadIdx.x - row * width, outer = row / threads, lane = row % threads;
    if (outer < extent[GP_OUTER] && column < extent[GP_INNER]) {
        gp_bins bins = args.spec.bins;
        bins.from_end = false; // as it always is, which spares each key a test
        const Line<Locator> line{bins, counters + outer * (size + 1) * width + column, size, width};
        const auto share = [&](unsigned count) { return (count + threads - 1 - lane) / threads; };
        const int64_t stride = args.in.stride[GP_LENGTH];
        from += outer * args.in.stride[GP_OUTER] + column * args.in.stride[GP_INNER];
        int length = extent[GP_LENGTH];
        if (args.has_packs) {
            const auto *elements = reinterpret_cast<const Element *>(from);
            const int head = min(int(-uintptr_t(from) % sizeof(Group) / sizeof(Element)), length);
            const int packs = (length - head) / kPack;
            line.count_packs(reinterpret_cast<const Group *>(elements + head) + lane, threads,
                             share(packs));
            if (lane < head) line.count({{elements[lane]}}, 1);
            from += (head + packs * kPack) * stride, length -= head + packs * kPack;
        }
        line.count_singly(from + lane * stride, threads * stride, share(length));
    }
    __syncthreads();

    for (unsigned k = threadIdx.x; k < used; k += kThreads) {
        const unsigned rows = args.width.wraps(k), inner = k - rows * width;
        const unsigned line = args.height.wraps(rows), bin = rows - line * (size + 1);
        if (line >= extent[GP_OUTER] || bin == size || inner >= extent[GP_INNER]) continue;
        auto *count = reinterpret_cast<uint64_t *>(to + line * args.out.stride[GP_OUTER] +
                                                   bin * args.spec.stride +
                                                   inner * args.out.stride[GP_INNER]);
        if (!args.adds)
            *count = counters[k];
        else if (counters[k] != 0)
            add_to(count, counters[k]);
    }
}

// A locator that computes its edges has more bins than a line may have.
template <class Locator> auto kernel_for() -> void (*)(LinesArgs) {
    if constexpr (Locator::kHasEdges && !Locator::kListsEdges)
        return nullptr;
    else
        return count_lines<Locator>;
}

// A box has enough lines to keep its threads busy, and enough columns for a warp's loads to
// coalesce, as far as its counters fit.
void choose_lines(LinesArgs &args) {
    const int64_t inner = args.extent[GP_INNER];
    const int64_t for_threads =
        kThreads / gp_min(gp_floor_pow2(args.extent[GP_LENGTH] / kLeastItems), kThreads);
    const int64_t for_loads = inner < 2 * kWarp ? inner : kWarp;
    const int64_t lines = gp_min(gp_max(for_threads, for_loads), kCounters / (args.spec.size + 1));
    const int64_t width = inner <= lines ? inner : gp_floor_pow2(lines);
    args.side[GP_INNER] = width;
    args.side[GP_OUTER] = gp_min(lines / width, args.extent[GP_OUTER]);
    args.line_threads = int(kThreads / (width * args.side[GP_OUTER]));
    args.width = Period(width);
    args.height = Period(args.spec.size + 1);
}

// Each piece of a line ends with a global atomic for each bin. So pieces are short only to fill
// the GPU once, and much longer than the bins to even out its last wave.
int64_t piece_length(const LinesArgs &args, int64_t boxes, int64_t resident) {
    constexpr int kWaves = 8, kItemsToFill = 2, kItemsToEven = 64; // items for each bin
    const int64_t length = args.extent[GP_LENGTH], size = args.spec.size;
    const int64_t to_fill = gp_min(resident / boxes, length / (kItemsToFill * size));
    const int64_t to_even = gp_min(kWaves * resident / boxes, length / (kItemsToEven * size));
    const int64_t pieces = gp_max(gp_max(to_fill, to_even), 1);
    // A piece's length, and so each of its counts, fits an int.
    const int64_t wanted = gp_min(gp_ceil_div(length, pieces), 1 << 30);
    return gp_round_up(wanted, int64_t(args.line_threads) * kLeastItems);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_count_lines(const gp_line_counting *spec, const gp_chunk *chunk,
                                  cudaStream_t stream) {
    using namespace gp;
#define GP_LIST(name, dtype, element, ...) {sizeof(element), kernel_for<Locator_##name>()},
    const struct {
        int size;
        void (*kernel)(LinesArgs);
    } locators[] = {GP_LOCATORS(GP_LIST)};
    const auto &locator = locators[spec->bins.locator];
    LinesArgs args{*spec, chunk->in[0], chunk->out};
    memcpy(args.extent, chunk->extent, sizeof args.extent);
    choose_lines(args);
    const size_t bytes =
        args.side[GP_OUTER] * args.side[GP_INNER] * (spec->size + 1) * sizeof(unsigned);
    int resident = 0;
    if (cudaError_t error = resident_blocks(locator.kernel, kThreads, bytes, resident))
        return error;
    const auto boxes = [&](int axis) { return gp_ceil_div(args.extent[axis], args.side[axis]); };
    args.side[GP_LENGTH] = piece_length(args, boxes(GP_OUTER) * boxes(GP_INNER), resident);
    int64_t blocks = 1;
    for (int axis = 0; axis < GP_RANK; blocks *= boxes(axis++))
        args.boxes[axis] = unsigned(boxes(axis));
    args.adds = chunk->position > 0 || boxes(GP_LENGTH) > 1;
    // A line's threads take one element each of those before its first pack.
    args.has_packs = args.in.stride[GP_LENGTH] == locator.size && args.line_threads >= kPack;
    if (args.adds && chunk->position == 0) {
        const gp_map_spec zeros = gp_filling(GP_I64, {});
        const gp_chunk counts = gp_counts_of_lines(spec, chunk);
        if (cudaError_t error = gp_kernel_map(&zeros, &counts, stream)) return error;
    }
    return launch(locator.kernel, blocks, kThreads, bytes, stream, args);
}
