// Launching a reduction. Each pass uses the kernel of reduce_tiles.cuh or one of
// reduce_columns.cuh, and its totals are the input of the next, until each line has one.
#include "reduce.cuh"
#include "reduce_columns.cuh"

namespace gp {
namespace {

// The limits within which the column kernels beat the tile kernel on an H100. They finish a short
// later pass sooner, and lose nothing to partly filled tiles or to misaligned rows.
constexpr int kMostLaterLength = 32, kLeastColumnVolume = 1 << 20, kLeastColumnWidth = 5;

// In a small array, tiles get narrow enough to hold whole lines, which saves a launch. Rows of less
// than a sector are read several times over, from the cache.
template <class Shape> int row_bytes_for(const int64_t extent[GP_RANK]) {
    constexpr int kLongestLine = 4096, kSectorBytes = 32, kMostReadBytes = 8 << 20;
    if (extent[GP_LENGTH] > kLongestLine) return kReduceRowBytes;
    const int room = least(Shape::kBytes >> gp_ceil_log2(extent[GP_LENGTH]), kReduceRowBytes);
    const bool fits = room >= Shape::kSize && gp_volume(extent) * Shape::kSize <=
                                                  kMostReadBytes / most(kSectorBytes / room, 1);
    return fits ? room : kReduceRowBytes;
}

// One launch, which leaves a total for each piece of each line.
template <class Fold> class Pass {
    using Shape = ReduceShape<Fold>;
    using Acc = typename Fold::Acc;
    const gp_fold_spec &spec;
    const gp_chunk &chunk;
    Tiling tiling;
    bool by_columns;

    const gp_view *view(int operand) const {
        return chunk.views == nullptr ? nullptr : &chunk.views[operand];
    }

    bool has_vectors() const {
        return has_units(tiling, chunk.in[0], view(0), Shape::kSize, log2_of(Shape::kVector));
    }

    bool suits_columns() const {
        const int64_t length = chunk.extent[GP_LENGTH], width = chunk.extent[GP_INNER];
        const int64_t volume = gp_volume(chunk.extent);
        if (!kHasShortKernel<Fold> || spec.custom[0] != nullptr) return false;
        if (kIsLaterPass<Fold>) return length <= kMostLaterLength;
        if (volume < kLeastColumnVolume || width < kLeastColumnWidth) return false;
        for (int k = 0; k < Fold::kOperands; k++)
            if (view(k) != nullptr && view(k)->along[GP_LENGTH].period[0] != 0) return false;
        if (length <= 2 * kShortLine) return has_short_columns<Fold>(chunk.extent);
        if (!kHasColumnKernels<Fold> || row_bytes_for<Shape>(chunk.extent) < kReduceRowBytes)
            return false;
        return !has_vectors() ||
               4 * volume < 3 * (tiling.tiles() << (Shape::kBits - tiling.shrink));
    }

  public:
    gp_chunk totals; // as the next chunk to reduce

    Pass(const gp_fold_spec &fold, const gp_chunk &work, char *scratch)
        : spec(fold), chunk(work),
          tiling(spread_tiling<Shape>(chunk.extent, row_bytes_for<Shape>(chunk.extent),
                                      kLeastRun<Shape>)),
          by_columns(suits_columns()), totals(chunk) {
        if constexpr (kHasShortKernel<Fold>)
            if (by_columns) tiling = column_tiling<Fold>(chunk.extent);
        totals.views = nullptr;
        totals.extent[GP_LENGTH] = tiling.count[GP_LENGTH];
        const int64_t row = chunk.extent[GP_INNER] * int64_t(sizeof(Acc));
        totals.in[0] = {scratch, {totals.extent[GP_LENGTH] * row, row, sizeof(Acc)}};
    }

    bool is_last() const { return tiling.count[GP_LENGTH] == 1; }

    size_t bytes() const {
        return gp_round_up(totals.extent[GP_OUTER] * totals.in[0].stride[GP_OUTER], kLineBytes);
    }

    cudaError_t run(cudaStream_t stream) const {
        ReduceArgs<Fold> args{tiling,
                              {},
                              chunk.views != nullptr,
                              {},
                              {},
                              is_last() ? chunk.out : totals.in[0],
                              chunk.position,
                              Carry<Acc>(chunk),
                              spec.params,
                              false,
                              spec.widens && !kIsLaterPass<Fold>,
                              spec.narrow};
        for (int k = 0; k < Fold::kOperands; k++) {
            const int size = kIsMasked<Fold> && k == 1 ? 1
                             : args.widens             ? gp_dtype_size(spec.narrow)
                                                       : Shape::kSize;
            args.in[k] = by_columns ? Traffic{chunk.in[k]}
                                    : make_traffic<Shape>(tiling, chunk.in[k], size, view(k));
            if (args.has_views) args.views[k] = *view(k);
        }
        if constexpr (kHasShortKernel<Fold>)
            if (by_columns) {
                args.has_dense_rows =
                    !args.has_views && has_dense_rows(chunk.in[0], chunk.extent, Shape::kSize);
                return launch_columns(args, stream);
            }
        if (kPrefetches<Fold> && chunk.extent[GP_INNER] == 1 && !args.has_views && !has_vectors())
            args.ahead = Prefetch(tiling, chunk.in[0], Shape::kSize);
        const auto kernel = tiling.bits[GP_INNER] > 0 ? reduce_tiles<Fold, kMakesMoments<Fold>>
                                                      : reduce_tiles<Fold>;
        return launch(or_custom(kernel, spec, kIsLaterPass<Fold>), tiling.tiles(), Shape::kThreads,
                      0, stream, args, kIsLaterPass<Fold>);
    }
};

template <class Fold> size_t scratch_size(const gp_fold_spec &spec, const gp_chunk &chunk) {
    const Pass<Fold> pass(spec, chunk, nullptr);
    if (pass.is_last()) return 0;
    return pass.bytes() + scratch_size<Partials<typename Fold::Monoid>>(spec, pass.totals);
}

template <class Fold>
cudaError_t reduce(const gp_fold_spec &spec, const gp_chunk &chunk, char *scratch,
                   cudaStream_t stream) {
    const Pass<Fold> pass(spec, chunk, scratch);
    const cudaError_t error = pass.run(stream);
    if (error != cudaSuccess || pass.is_last()) return error;
    return reduce<Partials<typename Fold::Monoid>>(spec, pass.totals, scratch + pass.bytes(),
                                                   stream);
}

struct Entry {
    size_t (*scratch_size)(const gp_fold_spec &, const gp_chunk &);
    cudaError_t (*reduce)(const gp_fold_spec &, const gp_chunk &, char *, cudaStream_t);
};

#define GP_ENTRY(name, ...) {scratch_size<Fold_##name>, reduce<Fold_##name>},
const Entry kEntries[] = {GP_REDUCE_FOLDS(GP_ENTRY)};

#define GP_LATER_ENTRY(name, ...)                                                                  \
    {scratch_size<Partials<Fold_##name::Monoid>>, reduce<Partials<Fold_##name::Monoid>>},
const Entry kLaterEntries[] = {GP_REDUCE_FOLDS(GP_LATER_ENTRY)};

} // namespace

size_t later_passes_scratch(const gp_fold_spec &spec, const gp_chunk &totals) {
    return kLaterEntries[spec.fold].scratch_size(spec, totals);
}

cudaError_t run_later_passes(const gp_fold_spec &spec, const gp_chunk &totals, char *scratch,
                             cudaStream_t stream) {
    return kLaterEntries[spec.fold].reduce(spec, totals, scratch, stream);
}

} // namespace gp

size_t gp_kernel_reduce_scratch(const gp_fold_spec *spec, const gp_chunk *chunk) {
    return gp::kEntries[spec->fold].scratch_size(*spec, *chunk);
}

cudaError_t gp_kernel_reduce(const gp_fold_spec *spec, const gp_chunk *chunk, void *scratch,
                             cudaStream_t stream) {
    return gp::kEntries[spec->fold].reduce(*spec, *chunk, static_cast<char *>(scratch), stream);
}
