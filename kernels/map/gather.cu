// The usual gather: one index of 32 or 64 bits, along one axis, into a dense list.
//
// The general kernel's loops over dimensions and indices cost more than moving a small element
// does, and its arguments take over 2 KB. Here there are no such loops, and strides have 32 bits.
//
// A host that waits for the check of the indices cannot queue its next call meanwhile. So the check
// must end well before the gather does, or the GPU falls idle. Blocks start in order, and
// *checkers*, which only read indices, are placed ahead of the *movers* that use those:
//
//   movers that check their own indices | checkers | movers of what the checkers have read
//
// The first part is empty unless the indices are too many to stay in the L2 cache in between.
//
// The movers' loads delay the checkers' by a microsecond or two. So at sizes where that matters the
// two parts are launches of their own, and the host queues the second while the first runs.
#include "take.cuh"

namespace gp {
namespace {

using Positions = unsigned[kMoveItems];

struct ShortWalk {
    static constexpr int kMostDims = 5;
    const char *data;
    unsigned first;
    int ndim;
    gp_walk_dim dims[kMostDims];

    static bool suits(const gp_walk &walk) {
        bool fits = walk.ndim <= kMostDims;
        for (int dim = 0; dim < walk.ndim; dim++)
            fits = fits && walk.dims[dim].stride == int32_t(walk.dims[dim].stride);
        return fits;
    }

    explicit ShortWalk(const gp_walk &walk)
        : data(walk.data), first(walk.first), ndim(walk.ndim), dims{} {
        for (int dim = 0; dim < ndim; dim++) dims[dim] = walk.dims[dim];
        prepare_divisors(dims, ndim);
    }

    __device__ __forceinline__ void find(const Positions &positions,
                                         const char *(&at)[kMoveItems]) const {
        const auto offset = [&](int dim, unsigned steps) {
            return int64_t(int32_t(steps)) * int32_t(dims[dim].stride);
        };
        Positions rest;
#pragma unroll
        for (int k = 0; k < kMoveItems; k++) rest[k] = first + positions[k], at[k] = data;
#pragma unroll
        for (int dim = kMostDims - 1; dim > 0; dim--) {
            if (dim >= ndim) continue;
#pragma unroll
            for (int k = 0; k < kMoveItems; k++) at[k] += offset(dim, step_out(rest[k], dims[dim]));
        }
#pragma unroll
        for (int k = 0; k < kMoveItems; k++) at[k] += offset(0, rest[k]);
    }
};

// Moving this many units takes an H100 at least as long as the host needs to queue another call.
constexpr unsigned kLeadUnits = 1 << 21;
// Two launches are quicker on an H100 for this many indices to check.
constexpr unsigned kLeastCheckedApart = 1 << 15, kMostCheckedApart = 1 << 20;
// Indices that each move this many units are all checked first, however many they are.
constexpr unsigned kLeastUnitsAnIndex = 16;
// Rows of this many tiles or more may take turns (see `rows_in_turn`).
constexpr unsigned kLeastTilesInTurn = 8;

struct GatherArgs {
    unsigned first_checker, checkers, checked_count;
    bool follows_checkers; // which are the previous launch, and have awaited all earlier work
    bool is_wide;          // the index has 64 bits
    int64_t length, from_end, stride; // of the indexed axis
    gp_index_report report;
    ShortWalk checked; // the checkers' indices
    unsigned units;
    Row row;
    // 0, or the number of rows if they are few and long. Neighbouring blocks then take the same
    // tile of each row, so a row that is chosen twice is read from memory once.
    unsigned rows_in_turn;
    char *list;
    ShortWalk index, starts;

    // Gives indices inside the axis, and whether any was bad.
    __device__ __forceinline__ bool load(const ShortWalk &walk, const Positions &positions,
                                         int64_t (&values)[kMoveItems]) const {
        const char *at[kMoveItems];
        walk.find(positions, at);
        const auto load_as = [&](auto type) {
#pragma unroll
            for (int k = 0; k < kMoveItems; k++)
                values[k] = *reinterpret_cast<const decltype(type) *>(at[k]);
        };
        is_wide ? load_as(int64_t()) : load_as(int32_t());
        bool is_bad = false;
#pragma unroll
        for (int64_t &value : values) {
            if (uint64_t(value) < uint64_t(length)) continue;
            if (value < 0) value += from_end;
            is_bad |= uint64_t(value) >= uint64_t(length);
            value = gp_min(gp_max(value, 0), length - 1);
        }
        return is_bad;
    }

    __device__ __forceinline__ void check(unsigned tile) const {
        Positions positions;
        int64_t values[kMoveItems];
#pragma unroll
        for (int k = 0; k < kMoveItems; k++)
            positions[k] =
                min(tile * kMoveTile + k * kMoveThreads + threadIdx.x, checked_count - 1);
        if (load(checked, positions, values)) report_bad(report);
        report_checked(report, first_checker + checkers);
    }
};

template <int Bytes>
__global__ void __launch_bounds__(kMoveThreads, blocks_that_fit(6, kMoveThreads))
    gather_units(const __grid_constant__ GatherArgs args) {
    if (!args.follows_checkers) await_previous_kernel();
    if (blockIdx.x - args.first_checker < args.checkers) {
        admit_next_kernel();
        return args.check(blockIdx.x - args.first_checker);
    }
    const bool checks = blockIdx.x < args.first_checker;
    const unsigned tile = checks ? blockIdx.x : blockIdx.x - args.checkers;
    unsigned first = tile * kMoveTile + threadIdx.x, end = args.units;
    if (args.rows_in_turn != 0) {
        const unsigned start = tile % args.rows_in_turn * args.row.units;
        first = start + tile / args.rows_in_turn * kMoveTile + threadIdx.x;
        end = start + args.row.units;
    }
    Positions positions, within;
    // An item past the end loads the last unit, and stores nothing.
#pragma unroll
    for (int k = 0; k < kMoveItems; k++) {
        const unsigned unit = min(first + k * kMoveThreads, end - 1);
        positions[k] = args.row.position_of(unit);
        within[k] = (unit - positions[k] * args.row.units) * Bytes;
    }
    int64_t values[kMoveItems];
    if (args.load(args.index, positions, values) && checks) report_bad(args.report);
    const char *at[kMoveItems];
    args.starts.find(positions, at);
    Unit<Bytes> items[kMoveItems];
#pragma unroll
    for (int k = 0; k < kMoveItems; k++)
        items[k] =
            *reinterpret_cast<const Unit<Bytes> *>(at[k] + values[k] * args.stride + within[k]);
    if (checks) report_checked(args.report, args.first_checker + args.checkers);
#pragma unroll
    for (int k = 0; k < kMoveItems; k++)
        if (first + k * kMoveThreads < end)
            (reinterpret_cast<Unit<Bytes> *>(args.list) + first)[k * kMoveThreads] = items[k];
}

// Without a signal to send, each mover checks its own indices.
void place_checkers(const gp_indexed_copy &copy, unsigned movers, GatherArgs &args) {
    args.first_checker = movers;
    if (movers > 0 && copy.report.checked == nullptr) return;
    gp_walk distinct = copy.indices->walk;
    const int64_t count = movers == 0 ? copy.count : drop_repeats(distinct);
    if (movers == 0 || count <= gp_max(kLeadUnits, args.units / kLeastUnitsAnIndex)) {
        args.first_checker = 0;
        args.checked = ShortWalk(distinct), args.checked_count = unsigned(count);
    } else {
        args.first_checker = movers - kLeadUnits / kMoveTile;
        args.checked.first = args.first_checker * kMoveTile / args.row.units;
        args.checked_count = unsigned(copy.count) - args.checked.first;
    }
    args.checkers = unsigned(gp_ceil_div(args.checked_count, kMoveTile));
}

} // namespace

bool is_plain_gather(const gp_indexed_copy &copy) {
    const gp_index_walk &index = copy.indices[0];
    const bool is_dense = copy.listed.ndim == 1 && copy.listed.first == 0 &&
                          (copy.count == 1 || copy.listed.dims[0].stride == copy.size);
    return copy.index_count == 1 && copy.axis_count <= 1 &&
           (index.dtype == GP_I32 || index.dtype == GP_I64) &&
           (copy.mode == GP_FROM_END || copy.mode == GP_CLIP) && ShortWalk::suits(index.walk) &&
           (copy.size == 0 || (is_dense && ShortWalk::suits(copy.starts)));
}

cudaError_t gather(const gp_indexed_copy &copy, cudaStream_t stream) {
    void (*const kernels[])(GatherArgs) = {gather_units<1>, gather_units<2>, gather_units<4>,
                                           gather_units<8>, gather_units<16>};
    const gp_index_walk &index = copy.indices[0];
    const ShortWalk walk(index.walk);
    const Row row(copy);
    const unsigned count = unsigned(copy.count), units = copy.size == 0 ? 0 : count * row.units;
    const unsigned row_tiles = unsigned(gp_ceil_div(row.units, kMoveTile));
    const bool takes_turns = row_tiles >= gp_max(kLeastTilesInTurn, count);
    GatherArgs args{0,
                    0,
                    0,
                    false,
                    index.dtype == GP_I64,
                    index.length,
                    gp_from_end(&copy, &index),
                    copy.axis_count == 0 ? 0 : copy.axes[0].stride,
                    copy.report,
                    walk,
                    units,
                    row,
                    takes_turns ? count : 0,
                    copy.listed.data,
                    walk,
                    units == 0 ? walk : ShortWalk(copy.starts)};
    const unsigned movers =
        takes_turns ? count * row_tiles : unsigned(gp_ceil_div(units, kMoveTile));
    place_checkers(copy, movers, args);
    const auto kernel = kernels[unit_bits(copy)];
    if (movers > 0 && args.checked_count >= kLeastCheckedApart &&
        args.checked_count <= kMostCheckedApart && args.first_checker == 0) {
        if (cudaError_t error = launch(kernel, args.checkers, kMoveThreads, 0, stream, args, true))
            return error;
        args.checkers = 0, args.follows_checkers = true;
    }
    return launch(kernel, movers + args.checkers, kMoveThreads, 0, stream, args, true);
}

} // namespace gp
