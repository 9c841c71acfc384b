// Gathering and scattering by index, in full generality (core/take.h).
#include "take.cuh"

#include <initializer_list>

namespace gp {
namespace {

// ---- From positions to addresses ----

void prepare_walks(gp_indexed_copy &copy) {
    for (gp_walk *walk : {&copy.starts, &copy.listed, &copy.beaten})
        prepare_divisors(walk->dims, walk->ndim);
    for (int k = 0; k < copy.index_count; k++)
        prepare_divisors(copy.indices[k].walk.dims, copy.indices[k].walk.ndim);
}

template <int N>
__device__ __forceinline__ void add_offsets(const gp_walk &walk, const unsigned (&positions)[N],
                                            int64_t (&offsets)[N]) {
    unsigned rest[N];
#pragma unroll
    for (int k = 0; k < N; k++) rest[k] = walk.first + positions[k];
#pragma unroll 1
    for (int dim = walk.ndim - 1; dim > 0; dim--) {
        const gp_walk_dim step = walk.dims[dim];
#pragma unroll
        for (int k = 0; k < N; k++) offsets[k] += step_out(rest[k], step) * step.stride;
    }
#pragma unroll
    for (int k = 0; k < N; k++) offsets[k] += rest[k] * walk.dims[0].stride;
}

// Replaces offsets in a walk with the integers that are there.
template <class T, int N>
__device__ __forceinline__ void load_as(const gp_walk &walk, int64_t (&values)[N]) {
#pragma unroll
    for (int k = 0; k < N; k++) // NOLINTNEXTLINE(bugprone-signed-char-misuse)
        values[k] = int64_t(*reinterpret_cast<const T *>(walk.data + values[k]));
}

template <int N>
__device__ __forceinline__ void add_index(const gp_indexed_copy &copy, const gp_index_walk &index,
                                          const unsigned (&positions)[N], int64_t (&offsets)[N],
                                          unsigned &outside) {
    int64_t values[N] = {};
    add_offsets(index.walk, positions, values);
    switch (index.dtype) {
#define GP_LOAD_AS(dtype, type)                                                                    \
    case dtype: load_as<type>(index.walk, values); break;
        GP_INDEX_DTYPES(GP_LOAD_AS)
    default: break;
    }
    const int64_t from_end = gp_from_end(&copy, &index);
#pragma unroll
    for (int k = 0; k < N; k++) {
        values[k] += values[k] < 0 ? from_end : 0;
        if (uint64_t(values[k]) < uint64_t(index.length)) continue;
        report_bad(copy.report);
        values[k] = gp_bring_inside(copy.mode, index.dtype, index.length, values[k]);
        outside |= 1 << k;
    }
#pragma unroll 1
    for (int axis = index.end_axis - 1; axis > index.first_axis; axis--) {
        const auto [size, stride] = copy.axes[axis];
#pragma unroll
        for (int k = 0; k < N; k++) {
            const int64_t rest = int64_t(uint64_t(values[k]) / uint64_t(size));
            offsets[k] += (values[k] - rest * size) * stride;
            values[k] = rest;
        }
    }
#pragma unroll
    for (int k = 0; k < N; k++) offsets[k] += values[k] * copy.axes[index.first_axis].stride;
}

// Adds the offsets of the positions in the indexed array. Gives a bit for each one that has an
// index outside its axis.
template <int N>
__device__ __forceinline__ unsigned locate(const gp_indexed_copy &copy,
                                           const unsigned (&positions)[N], int64_t (&offsets)[N]) {
    unsigned outside = 0;
    add_offsets(copy.starts, positions, offsets);
#pragma unroll 1
    for (int k = 0; k < copy.index_count; k++)
        add_index(copy, copy.indices[k], positions, offsets, outside);
    return outside;
}

// ---- take and put ----

struct MoveArgs {
    unsigned units;
    Row row;
    bool puts;
    gp_indexed_copy copy;
};

template <int Bytes>
__global__ void __launch_bounds__(kMoveThreads, blocks_that_fit(5, kMoveThreads))
    move_units(const __grid_constant__ MoveArgs args) {
    const gp_indexed_copy &copy = args.copy;
    const unsigned first = blockIdx.x * kMoveTile + threadIdx.x;
    // An item past the end loads the last unit, and stores nothing.
    const auto unit = [&](int k) { return min(first + k * kMoveThreads, args.units - 1); };
    unsigned positions[kMoveItems];
    int64_t in_array[kMoveItems] = {};
#pragma unroll
    for (int k = 0; k < kMoveItems; k++) positions[k] = args.row.position_of(unit(k));
    const unsigned outside = locate(copy, positions, in_array);
    report_checked(copy.report, gridDim.x);
    if (copy.size == 0) return;

    int64_t in_list[kMoveItems] = {}, beaten[kMoveItems] = {};
    add_offsets(copy.listed, positions, in_list);
    if (copy.beaten.data != nullptr) {
        add_offsets(copy.beaten, positions, beaten);
        load_as<uint8_t>(copy.beaten, beaten);
    }
    Unit<Bytes> items[kMoveItems];
    char *targets[kMoveItems];
#pragma unroll
    for (int k = 0; k < kMoveItems; k++) {
        const unsigned within = (unit(k) - positions[k] * args.row.units) * Bytes;
        char *selected = copy.starts.data + in_array[k] + within;
        char *listed = copy.listed.data + in_list[k] + within;
        items[k] = *reinterpret_cast<const Unit<Bytes> *>(args.puts ? listed : selected);
        targets[k] = args.puts ? selected : listed;
    }
    if (copy.mode == GP_FILL && outside != 0) {
#pragma unroll
        for (int k = 0; k < kMoveItems; k++) {
            const unsigned within = (unit(k) - positions[k] * args.row.units) * Bytes;
            if (outside >> k & 1)
                items[k] = *reinterpret_cast<const Unit<Bytes> *>(copy.fill.bytes +
                                                                  within % sizeof copy.fill);
        }
    }
#pragma unroll
    for (int k = 0; k < kMoveItems; k++)
        if (first + k * kMoveThreads < args.units && beaten[k] == 0)
            *reinterpret_cast<Unit<Bytes> *>(targets[k]) = items[k];
}

cudaError_t move(const gp_indexed_copy &copy, bool puts, cudaStream_t stream) {
    void (*const kernels[])(MoveArgs) = {move_units<1>, move_units<2>, move_units<4>, move_units<8>,
                                         move_units<16>};
    const Row row(copy);
    MoveArgs args{unsigned(copy.count) * row.units, row, puts, copy};
    prepare_walks(args.copy);
    return launch(kernels[unit_bits(copy)], gp_ceil_div(args.units, kMoveTile), kMoveThreads, 0,
                  stream, args);
}

// Few indices that move much are checked by a launch of their own. The host then waits only for
// that.
cudaError_t take_in_general(const gp_indexed_copy &copy, cudaStream_t stream) {
    constexpr int64_t kLeastBytes = 8 << 20, kLeastBytesAnIndex = 128;
    const int64_t bytes = copy.count * copy.size;
    if (copy.report.checked == nullptr || copy.index_count > 1 || bytes < kLeastBytes)
        return move(copy, false, stream);
    gp_indexed_copy part = copy;
    part.size = 0, part.count = drop_repeats(part.indices->walk);
    if (part.count > bytes / kLeastBytesAnIndex) return move(copy, false, stream);
    if (cudaError_t error = gp_kernel_take(&part, stream)) return error;
    part = copy, part.report = {};
    return move(part, false, stream);
}

// ---- claim: which positions of a put lose to a later one ----
//
// Each position enters a hash table under its offset in the array. A slot holds the offset above
// the position, so atomicMax keeps the latest position, and tells its caller which of two was
// beaten. In any order of arrival, all but the latest are beaten once. The largest table takes
// 16 MiB, so it stays in the L2 cache of an H100 however large the array is.

using Slot = unsigned long long;

// Offsets may be negative, and a slot of 0 is empty. This leaves room for arrays of 8 TiB.
constexpr int64_t kOffsetBias = int64_t(1) << (63 - GP_CLAIM_BITS);
// Offsets within this many steps of each other hash together, which coalesces runs of indices.
constexpr int kNeighbours = 16;

struct ClaimArgs {
    Slot *table;
    int table_bits;
    int step_bits; // all offsets are multiples of 2^step_bits
    gp_indexed_copy copy;
};

__global__ void __launch_bounds__(kMoveThreads)
    claim_offsets(const __grid_constant__ ClaimArgs args) {
    const gp_indexed_copy &copy = args.copy;
    const unsigned number = blockIdx.x * kMoveThreads + threadIdx.x;
    if (number >= copy.count) return;
    // Later positions go first, so that most repeats learn from a plain load that they have lost.
    const unsigned position[] = {unsigned(copy.count) - 1 - number};
    int64_t offset[] = {kOffsetBias};
    locate(copy, position, offset);
    const Slot mine = Slot(offset[0]) << GP_CLAIM_BITS | position[0];

    // Double hashing. An odd stride visits every slot of the table.
    constexpr Slot kGoldenRatio = 0x9e3779b97f4a7c15;
    const Slot steps = Slot(offset[0]) >> args.step_bits;
    Slot hash = steps / kNeighbours * kGoldenRatio;
    hash = (hash ^ hash >> 32) * kGoldenRatio;
    const unsigned mask = (1U << args.table_bits) - 1, stride = unsigned(hash >> 16) | 1;
    for (unsigned at = unsigned(hash >> 40) + steps % kNeighbours;; at += stride) {
        Slot *slot = args.table + (at & mask);
        Slot held = *static_cast<volatile Slot *>(slot);
        if (held == 0) held = atomicCAS(slot, Slot(0), mine);
        if (held == 0) return;
        if ((held ^ mine) >> GP_CLAIM_BITS != 0) continue;
        if (held < mine) held = atomicMax(slot, mine);
        copy.beaten.data[min(held, mine) % (1U << GP_CLAIM_BITS)] = 1;
        return;
    }
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_take(const gp_indexed_copy *copy, cudaStream_t stream) {
    return gp::is_plain_gather(*copy) ? gp::gather(*copy, stream)
                                      : gp::take_in_general(*copy, stream);
}

cudaError_t gp_kernel_put(const gp_indexed_copy *copy, cudaStream_t stream) {
    return gp::move(*copy, true, stream);
}

cudaError_t gp_kernel_claim(const gp_indexed_copy *copy, cudaStream_t stream) {
    using namespace gp;
    char *block = copy->beaten.data;
    ClaimArgs args{reinterpret_cast<Slot *>(block + gp_claim_table_start(copy->count)),
                   gp_claim_table_bits(copy->count),
                   gp_lowest_bit(int64_t(array_address_bits(*copy)) | kOffsetBias), *copy};
    prepare_walks(args.copy);
    if (cudaError_t error = cudaMemsetAsync(block, 0, gp_claim_bytes(copy->count), stream))
        return error;
    return launch(claim_offsets, gp_ceil_div(copy->count, kMoveThreads), kMoveThreads, 0, stream,
                  args);
}
