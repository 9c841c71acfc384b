// Launching the kernel of segment_tiles.cuh, and before a reduction that of ranks.cuh. A few wide
// rows go to segment_columns.cuh.
#include "lookup.cuh"
#include "segment_columns.cuh"
#include "segment_tiles.cuh"

namespace gp {
namespace {

__global__ void find_ranks(const __grid_constant__ Ranks ranks) {
    admit_next_kernel();
    ranks.find();
}

template <class Scan> struct LookupArgs {
    SegmentArgs<Scan> segments;
    Lookup lookup;
};

// What shared memory leaves is the L1 cache, which holds the lookups in flight. So fewer blocks are
// resident than in other scans: with six, a product of float64 takes twice as long.
template <class Scan> constexpr int kLookupBlocks = sizeof(typename Scan::Result) == 4 ? 5 : 4;

template <class Scan>
__global__ void __launch_bounds__(kThreads, kLookupBlocks<Scan>)
    reduce_looked_up(const __grid_constant__ LookupArgs<Scan> args) {
    fold_tile<Scan, true>(args.segments, [&](const auto &tile, unsigned char *shared) {
        look_up_tile<Scan>(tile, args.lookup, shared, args.segments.params);
    });
}

#define GP_OR_IS(name) || std::is_same_v<Scan, Scan_##name>
template <class Scan> constexpr bool kLooksUp = false GP_LOOKUP_FOLDS(GP_OR_IS);

template <class Scan>
cudaError_t launch_lookup(const gp_lookup &of, const gp_chunk &chunk, SegmentArgs<Scan> args,
                          size_t shared_bytes, bool early, cudaStream_t stream) {
    using Shape = typename Scan::Shape;
    constexpr int kSize = sizeof(typename Scan::Source::Element), kUnit = Shape::kVector * kSize;
    const bool has_vectors = of.column_stride == kSize &&
                             chunk.extent[GP_INNER] % Shape::kVector == 0 &&
                             (uintptr_t(of.table) | of.row_stride) % kUnit == 0;
    args.prefetch = Prefetch();
    const auto kernel = reduce_looked_up<Scan>;
    if (cudaError_t error =
            cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                 kLookupBlocks<Scan> * 100 * 36 / 228))
        return error;
    return launch(
        kernel, args.tiling.tiles(), kThreads, shared_bytes, stream,
        LookupArgs<Scan>{
            args, {of, chunk.in[0], chunk.in[2], has_vectors, chunk.position, gp_error_word}},
        early);
}

// A tile is at least one full run long, even for a short line, so the kernel needs only one sweep.
template <class Shape> Tiling tiling_of(const gp_chunk &chunk) {
    const int64_t padded[] = {1, gp_max(chunk.extent[GP_LENGTH], Shape::kRun),
                              chunk.extent[GP_INNER]};
    Tiling tiling = make_tiling<Shape>(padded, kRowBytes);
    tiling.extent[GP_LENGTH] = chunk.extent[GP_LENGTH];
    return tiling;
}

// A tile whose elements come from the cache would otherwise wait for its ends to come from memory.
Prefetch prefetch_of_ends(Tiling tiling, const gp_span &ends) {
    if (tiling.extent[GP_INNER] > 1) return {};
    tiling.extent[GP_LENGTH] /= GP_ENDS_IN_WORD;
    return {tiling, ends, sizeof(uint32_t)};
}

template <class Scan> size_t scratch_size(const gp_chunk &chunk) {
    const Tiling tiling = tiling_of<typename Scan::Shape>(chunk);
    return BoardOf<Scan>(tiling, nullptr).bytes(tiling) +
           Ranks(tiling, chunk.in[1], nullptr).bytes();
}

template <class Scan>
cudaError_t segment(const gp_fold_spec &spec, const gp_chunk &chunk, char *scratch,
                    cudaStream_t stream) {
    using Shape = typename Scan::Shape;
    constexpr int kSize = sizeof(typename Scan::Source::Element);
    const bool reduces = chunk.kept.data[GP_VALUES] != nullptr;
    if constexpr (kReducesSegmentColumns<Scan>)
        if (reduces && spec.custom[0] == nullptr && spec.lookup.table == nullptr &&
            has_few_wide_rows<Scan>(chunk))
            return launch_segment_columns<OuterOf<Scan>>(spec, chunk, stream);
    const Tiling tiling = tiling_of<Shape>(chunk);
    const BoardOf<Scan> board(tiling, scratch);
    const Ranks ranks(tiling, chunk.in[1], scratch + board.bytes(tiling));
    static_assert(1 << Shape::kBits <= Ranks::kMostPiece);
    const SegmentArgs<Scan> args{
        tiling,
        make_traffic<Shape>(tiling, chunk.in[0], kSize),
        make_traffic<Shape>(tiling, chunk.out, sizeof(typename OuterOf<Scan>::Result)),
        chunk.in[1],
        chunk.kept,
        Prefetch(tiling, chunk.in[0], kSize),
        prefetch_of_ends(tiling, chunk.in[1]),
        board,
        ranks,
        Carry<typename MarkedOf<Scan>::Acc>(chunk),
        spec.exclusive,
        spec.params,
        chunk.position};
    const bool has_ranks = reduces && board.tiers > 0;
    if (board.tiers > 0)
        if (cudaError_t error =
                cudaMemsetAsync(scratch, 0, board.bytes(tiling) + ranks.cleared_bytes(), stream))
            return error;
    if (has_ranks)
        if (cudaError_t error =
                launch(find_ranks, ranks.block_count(), Ranks::kThreads, 0, stream, ranks))
            return error;
    const size_t shared_bytes = Shape::kBytes + board.node_bytes();
    if constexpr (kLooksUp<Scan>)
        if (spec.lookup.table != nullptr)
            return launch_lookup(spec.lookup, chunk, args, shared_bytes, has_ranks, stream);
    constexpr bool kOnlyReduces = kFindsPositions<typename Scan::Acc>;
    const auto kernel = reduces ? segment_tiles<Scan, true> : segment_tiles<Scan, kOnlyReduces>;
    return launch(or_custom(kernel, spec, 0), tiling.tiles(), kThreads, shared_bytes, stream, args,
                  has_ranks);
}

template <class Scan> ScanLauncher launcher_for() {
    constexpr bool kIsNarrow = sizeof(typename Scan::Result) < sizeof(typename Scan::Acc);
    using InTile = std::conditional_t<kIsNarrow, Widened<Scan>, Scan>;
    return {scratch_size<InTile>, segment<InTile>};
}

ScanLauncher launcher_of(gp_fold fold) {
#define GP_CASE(name)                                                                              \
    if (fold == GP_FOLD_##name) return launcher_for<Scan_##name>();
    GP_SEGMENT_FOLDS(GP_CASE)
    return {};
}

} // namespace
} // namespace gp

size_t gp_kernel_segment_scratch(const gp_fold_spec *spec, const gp_chunk *chunk) {
    return gp::launcher_of(spec->fold).scratch_size(*chunk);
}

cudaError_t gp_kernel_segment(const gp_fold_spec *spec, const gp_chunk *chunk, void *scratch,
                              cudaStream_t stream) {
    return gp::launcher_of(spec->fold).scan(*spec, *chunk, static_cast<char *>(scratch), stream);
}
