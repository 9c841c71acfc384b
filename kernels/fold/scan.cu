// Launching a scan: with the kernel of scan_tiles.cuh, unless one of the two others suits it
// better.
#include "recurrence_tiles.cuh"
#include "scan_columns.cuh"
#include "scan_narrow.cuh"

namespace gp {
namespace {

// Whether the result's rows start anywhere but on a burst of memory.
bool has_ragged_rows(const gp_chunk &chunk) {
    constexpr int kBurstBytes = 64;
    return (uintptr_t(chunk.out.data) | chunk.out.stride[GP_LENGTH]) % kBurstBytes != 0;
}

// Columns that are a little longer than a tile leave much of the next one empty. Tiles twice as
// wide and half as long are used if they save more than an eighth of the tiles. They are also used
// for rows that do not start on a memory burst, where two tiles share the burst between them. On an
// H100 that takes a scan of such columns from 56% of the memory's speed to about 70%.
template <class Scan> Tiling tiling_of(const gp_chunk &chunk) {
    using Shape = typename Scan::Shape;
    const Tiling usual = make_tiling<Shape>(chunk.extent, kRowBytes);
    const Tiling wide = make_tiling<Shape>(chunk.extent, 2 * kRowBytes);
    const bool shares_bursts = usual.count[GP_INNER] > 1 && has_ragged_rows(chunk);
    const bool is_wide = 8 * wide.tiles() < (shares_bursts ? 9 : 7) * usual.tiles();
    const int row_bytes = is_wide ? 2 * kRowBytes : kRowBytes;
    // A run must hold a stretch, and a user's operator is ordered even if it stands in for an exact
    // monoid.
    if constexpr (Scan::Fold::kRecurs)
        return make_tiling<Shape>(chunk.extent, row_bytes);
    else
        return spread_tiling<Shape>(chunk.extent, row_bytes, RunScanner<Scan>::kOrderedStretch);
}

// No other kernel needs more.
template <class Scan> size_t scratch_size(const gp_chunk &chunk) {
    Tiling tiling = tiling_of<Scan>(chunk);
    return BoardOf<Scan>(tiling, nullptr).bytes(tiling);
}

template <class Scan, class Shape>
ScanArgs<Scan> arguments_of(const gp_fold_spec &spec, const gp_chunk &chunk, const Tiling &tiling,
                            char *scratch) {
    constexpr int kOperands = Scan::Source::kOperands,
                  kSize = sizeof(typename Scan::Source::Element);
    const Traffic first = make_traffic<Shape>(tiling, chunk.in[0], kSize);
    return {tiling,
            {first, kOperands == 1 ? first : make_traffic<Shape>(tiling, chunk.in[1], kSize)},
            make_traffic<Shape>(tiling, chunk.out, Shape::kSize),
            {Prefetch(tiling, chunk.in[0], kSize), Prefetch(tiling, chunk.in[1], kSize)},
            chunk.in[kOperands],
            BoardOf<Scan>(tiling, scratch),
            Carry<typename Scan::Acc>(chunk),
            spec.exclusive,
            spec.params};
}

template <class Scan>
cudaError_t scan_narrow_lines(const gp_fold_spec &spec, const gp_chunk &chunk, char *scratch,
                              cudaStream_t stream) {
    const Tiling tiling = make_tiling<NarrowShape<Scan>>(chunk.extent, kRowBytes);
    const auto args = arguments_of<Scan, NarrowShape<Scan>>(spec, chunk, tiling, scratch);
    if (cudaError_t error = args.board.clear(tiling, stream)) return error;
    return launch(scan_narrow<Scan>, tiling.tiles(), kThreads, 0, stream, args);
}

// Tiles keep memory busy if their rows start on bursts, and they are well filled.
template <class Scan> bool suits_tiles(const gp_chunk &chunk, const Tiling &tiling) {
    return !has_ragged_rows(chunk) &&
           8 * gp_volume(chunk.extent) >
               7 * (tiling.tiles() << (Scan::Shape::kBits - tiling.shrink));
}

template <class Scan>
cudaError_t scan(const gp_fold_spec &spec, const gp_chunk &chunk, char *scratch,
                 cudaStream_t stream) {
    using Shape = typename Scan::Shape;
    const Tiling tiling = tiling_of<Scan>(chunk);
    const bool is_ours = spec.custom[0] == nullptr;
    if constexpr (kSumsNarrow<Scan>)
        if (is_ours && has_long_narrow_lines<Scan>(chunk))
            return scan_narrow_lines<Scan>(spec, chunk, scratch, stream);
    if constexpr (kScansColumns<Scan>)
        if (is_ours && has_many_columns<Scan>(chunk) && !suits_tiles<Scan>(chunk, tiling))
            return launch_columns<Scan>(spec, chunk, stream);
    const auto args = arguments_of<Scan, Shape>(spec, chunk, tiling, scratch);
    if (cudaError_t error = args.board.clear(tiling, stream)) return error;
    const size_t shared_bytes = Scan::Source::kOperands * Shape::kBytes + args.board.node_bytes();
    // The widest accumulators pass 48 KB in very long columns. No GPU has less than 64.
    constexpr int kStaticBytes = (kThreads + 1) * sizeof(typename Scan::Acc);
    if (shared_bytes + kStaticBytes > 48 * 1024)
        if (cudaError_t error =
                cudaFuncSetAttribute(scan_tiles<Scan>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     64 * 1024 - kStaticBytes))
            return error;
    return launch(or_custom(scan_tiles<Scan>, spec, 0), tiling.tiles(), kThreads, shared_bytes,
                  stream, args);
}

ScanLauncher launcher_of(gp_fold fold) {
#define GP_CASE(name, ...)                                                                         \
    if (fold == GP_FOLD_##name) return {scratch_size<Scan_##name>, scan<Scan_##name>};
    GP_SCAN_FOLDS(GP_CASE)
    GP_RECURRENCES(GP_CASE)
    return {};
}

} // namespace
} // namespace gp

size_t gp_kernel_scan_scratch(const gp_fold_spec *spec, const gp_chunk *chunk) {
    return gp::launcher_of(spec->fold).scratch_size(*chunk);
}

cudaError_t gp_kernel_scan(const gp_fold_spec *spec, const gp_chunk *chunk, void *scratch,
                           cudaStream_t stream) {
    return gp::launcher_of(spec->fold).scan(*spec, *chunk, static_cast<char *>(scratch), stream);
}
