// Running sums of bools and of 8- and 16-bit integers, along long lines. Their 64-bit results would
// fill a tile of scan_tiles.cuh with so few elements that look-back would take most of the time.
// Here the tile holds the elements, and each warp makes the results of its part as it stores them.
#pragma once

#include "scan_tiles.cuh"

namespace gp {

template <class Scan>
constexpr bool kSumsNarrow = std::is_same_v<typename Scan::Source::Monoid, Monoid_add_u64> &&
                             sizeof(typename Scan::Source::Element) <= 2;

// Any sum within such a tile fits an int.
template <class Scan> using NarrowShape = TileShape<typename Scan::Source::Element, kThreads, 128>;

template <class Scan>
__global__ void __launch_bounds__(kThreads, 8)
    scan_narrow(const __grid_constant__ ScanArgs<Scan> args) {
    using Fold = typename Scan::Source;
    using Shape = NarrowShape<Scan>;
    constexpr int kWarps = kThreads / kWarp, kPart = kWarp * Shape::kRun;
    __shared__ __align__(16) unsigned char shared[Shape::kBytes];
    __shared__ uint64_t nodes[32];
    __shared__ int parts[kWarps];
    __shared__ unsigned ticket;

    args.prefetch[0].issue(blockIdx.x);
    const Tile<Shape> tile(args.tiling, args.board.draw(ticket));
    const unsigned piece = tile.number[GP_LENGTH];
    tile.load(args.in[0], shared);
    args.board.warm_up(tile.strip(), piece);
    wait_for_loads();

    const Run run = tile.run(0);
    const int own =
        run.count > 0 ? int(RunReader<Fold, Shape>{shared, run, args.params}.total()) : 0;
    const auto [earlier, total] = block_prefix_sum(own, parts);
    if (threadIdx.x == 0) args.board.entry(tile.strip(), 0, piece, 0)->post(total);
    args.board.gather(tile.strip(), piece, nodes);
    uint64_t before = 0;
    for (int k = 0; k < __popc(piece); k++) before += nodes[k];
    if (!args.carry.last && piece == args.tiling.count[GP_LENGTH] - 1 && threadIdx.x == 0)
        args.carry.template pass_on<Fold>(0, before + total);
    args.carry.visit(0, args.carry.piece, [&](uint64_t node) { before += node; });
    before += initial_of<uint64_t>(args.params);

    const int first = threadIdx.x / kWarp * kPart, end = min(first + kPart, tile.filled[GP_LENGTH]);
    const int64_t stride = args.out.span.stride[GP_LENGTH];
    int sum = __shfl_sync(~0U, earlier, 0), at = first + threadIdx.x % kWarp;
    char *to = tile.origin(args.out.span) + at * stride;
#pragma unroll 4
    for (int row = first; row < end; row += kWarp, at += kWarp, to += kWarp * stride) {
        typename Fold::Element x = 0;
        if (at < end) x = *reinterpret_cast<const decltype(x) *>(shared + tile.offset(at));
        const int term = int(Fold::lift(x, x, 0, args.params)), in_row = warp_prefix_sum(term);
        if (at < end)
            *reinterpret_cast<uint64_t *>(to) =
                before + (sum + in_row - (args.exclusive ? term : 0));
        sum += __shfl_sync(~0U, in_row, kWarp - 1);
    }
}

// Whether lines have several such tiles each, and there are enough for every multiprocessor.
template <class Scan> bool has_long_narrow_lines(const gp_chunk &chunk) {
    constexpr int kBits = NarrowShape<Scan>::kBits;
    return chunk.extent[GP_INNER] == 1 && chunk.extent[GP_LENGTH] > 1 << kBits &&
           gp_volume(chunk.extent) >> kBits >= 2 * multiprocessors();
}

} // namespace gp
