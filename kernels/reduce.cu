// Launching the kernel of reduce_tiles.cuh.
#include "reduce_tiles.cuh"

namespace gp {
namespace {

// The array of the tiles' totals, as the next chunk to reduce.
template <class Acc> gp_chunk totals_of(gp_chunk chunk, const Tiling &tiling, char *scratch) {
    chunk.extent[GP_LENGTH] = tiling.count[GP_LENGTH];
    int64_t row = chunk.extent[GP_INNER] * int64_t(sizeof(Acc));
    chunk.in[0] = {scratch, {chunk.extent[GP_LENGTH] * row, row, sizeof(Acc)}};
    return chunk;
}

size_t bytes_of(const gp_chunk &totals) {
    return gp_round_up(totals.extent[GP_OUTER] * totals.in[0].stride[GP_OUTER], kLineBytes);
}

template <class Fold> size_t scratch_size(const gp_chunk &chunk) {
    Tiling tiling = make_tiling<ReduceShape<Fold>>(chunk.extent, kReduceRowBytes);
    if (tiling.count[GP_LENGTH] == 1) return 0;
    gp_chunk totals = totals_of<typename Fold::Acc>(chunk, tiling, nullptr);
    return bytes_of(totals) + scratch_size<Partials<typename Fold::Monoid>>(totals);
}

template <class Fold>
cudaError_t reduce(const gp_fold_spec &spec, const gp_chunk &chunk, char *scratch,
                   cudaStream_t stream) {
    using Shape = ReduceShape<Fold>;
    using Acc = typename Fold::Acc;
    Tiling tiling = make_tiling<Shape>(chunk.extent, kReduceRowBytes);
    bool done = tiling.count[GP_LENGTH] == 1;
    gp_chunk totals = totals_of<Acc>(chunk, tiling, scratch);
    ReduceArgs<Fold> args{
        tiling,     {}, done ? chunk.out : totals.in[0], chunk.position, Carry<Acc>(chunk),
        spec.params};
    for (int operand = 0; operand < Fold::kOperands; operand++)
        args.in[operand] = make_traffic<Shape>(tiling, chunk.in[operand], Shape::kSize);
    cudaError_t error =
        launch(or_custom(reduce_tiles<Fold>, spec, kIsLaterPass<Fold>), tiling.tiles(),
               Shape::kThreads, 0, stream, args, kIsLaterPass<Fold>);
    if (error != cudaSuccess || done) return error;
    return reduce<Partials<typename Fold::Monoid>>(spec, totals, scratch + bytes_of(totals),
                                                   stream);
}

struct Entry {
    size_t (*scratch_size)(const gp_chunk &);
    cudaError_t (*reduce)(const gp_fold_spec &, const gp_chunk &, char *, cudaStream_t);
};

#define GP_ENTRY(name, ...) {scratch_size<Fold_##name>, reduce<Fold_##name>},
const Entry kEntries[] = {GP_REDUCE_FOLDS(GP_ENTRY)};

} // namespace
} // namespace gp

size_t gp_kernel_reduce_scratch(const gp_fold_spec *spec, const gp_chunk *chunk) {
    return gp::kEntries[spec->fold].scratch_size(*chunk);
}

cudaError_t gp_kernel_reduce(const gp_fold_spec *spec, const gp_chunk *chunk, void *scratch,
                             cudaStream_t stream) {
    return gp::kEntries[spec->fold].reduce(*spec, *chunk, static_cast<char *>(scratch), stream);
}
