// softmax (core/softmax.h). A block loads its tile (see common/tiling.cuh), each thread rewrites
// its run in shared memory, and the block stores the tile. Short lines are first reduced there, as
// in reduce_tiles.cuh, so they are read from global memory once.
#include "core/softmax.h"
#include "reduce_tiles.cuh"

namespace gp {
namespace {

#define GP_SOFTMAX_TYPE(name, wide, ...)                                                           \
    struct Softmax_##name {                                                                        \
        using Fold = Fold_##name;                                                                  \
        using Element = Fold::Element;                                                             \
        using Normaliser = gp_normaliser_##wide;                                                   \
        using Shape = ReduceShape<Fold>;                                                           \
        static __device__ __forceinline__ Normaliser normaliser(Fold::Acc total, bool takes_log) { \
            return gp_make_normaliser_##wide(total, takes_log);                                    \
        }                                                                                          \
        static __device__ __forceinline__ Element apply(Element x, Normaliser n, bool takes_log,   \
                                                        const gp_fold_params &p) {                 \
            return gp_softmax_##name(x, n, takes_log, &p);                                         \
        }                                                                                          \
    };
GP_SOFTMAX_FOLDS(GP_SOFTMAX_TYPE)

struct SoftmaxArgs {
    Tiling tiling;
    Traffic in, out;
    gp_span normalisers; // with no data for short lines
    gp_fold_params params;
};

// Rewrites N elements of the run at a time, from `first` on while there are that many.
template <class Softmax, bool Dense, int N>
__device__ __forceinline__ void rewrite(unsigned char *shared, const Run &run, int &first,
                                        typename Softmax::Normaliser normaliser,
                                        const gp_fold_params &params) {
#pragma unroll 1
    for (; first + N <= run.count; first += N) {
        typename Softmax::Element items[N];
        read_run<typename Softmax::Shape, Dense>(shared, run, first, items);
        const auto apply = [&](bool takes_log) {
#pragma unroll
            for (auto &item : items) item = Softmax::apply(item, normaliser, takes_log, params);
        };
        params.ending == GP_END_LOG_SOFTMAX ? apply(true) : apply(false);
        write_run<Dense>(shared, run, first, items);
    }
}

// The total of the line that this thread's run is a part of. All threads of the block must call.
template <class Fold, class Shape, class Acc>
__device__ __forceinline__ Acc total_of_line(const Tile<Shape> &tile, const Run &run,
                                             const unsigned char *shared, Acc *nodes,
                                             const gp_fold_params &params) {
    const TreePlace place = place_of_run(tile);
    // Four elements are read at a time, so a shorter run also reads some that others rewrite.
    const bool overreads = tile.run_bits() < 2;
    if (overreads) __syncthreads();
    Acc total{};
    if (run.count > 0) total = RunReader<Fold, Shape>{shared, run, params}.total();
    if (overreads) __syncthreads();
    if (place.levels == 0) return total;
    block_tree<Fold>(total, place, nodes);
    return nodes[threadIdx.x | ((1 << place.levels) - 1) << place.shift];
}

template <class Softmax, class Shape = typename Softmax::Shape>
__global__ void __launch_bounds__(Shape::kThreads, kReduceBlocks<typename Softmax::Fold>)
    softmax_tiles(const __grid_constant__ SoftmaxArgs args) {
    using Fold = typename Softmax::Fold;
    using Normaliser = typename Softmax::Normaliser;
    __shared__ __align__(16) unsigned char shared[Shape::kBytes];
    __shared__ typename Fold::Acc nodes[Shape::kThreads];

    // A reduction has just read long lines from start to end, so their ends are still in L2.
    const gp_span &given = args.normalisers;
    const bool is_given = given.data != nullptr;
    const Tile<Shape> tile(args.tiling, is_given ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    const auto look_up = [&](const Run &run) {
        if (!is_given || run.count <= 0) return Normaliser{};
        return *reinterpret_cast<const Normaliser *>(
            given.data + (tile.start(GP_OUTER) + run.outer) * given.stride[GP_OUTER] +
            (tile.start(GP_INNER) + run.inner) * given.stride[GP_INNER]);
    };
    await_previous_kernel();
    tile.load(args.in, shared);
    Normaliser normaliser = look_up(tile.run(0));
    wait_for_loads();

#pragma unroll 1
    for (int sweep = 0; sweep < tile.sweeps(); sweep++) {
        const Run run = tile.run(sweep);
        if (!is_given)
            normaliser =
                Softmax::normaliser(total_of_line<Fold>(tile, run, shared, nodes, args.params),
                                    args.params.ending == GP_END_LOG_SOFTMAX);
        else if (sweep > 0)
            normaliser = look_up(run);
        int first = 0;
        if (run.pitch == Shape::kSize)
            rewrite<Softmax, true, least(2 * Shape::kVector, 8)>(shared, run, first, normaliser,
                                                                 args.params);
        rewrite<Softmax, false, 4>(shared, run, first, normaliser, args.params);
        rewrite<Softmax, false, 1>(shared, run, first, normaliser, args.params);
    }
    __syncthreads();
    tile.store(args.out, shared);
}

template <class Softmax>
cudaError_t softmax(const gp_fold_spec &spec, const gp_chunk &chunk, cudaStream_t stream) {
    using Shape = typename Softmax::Shape;
    static_assert(Shape::kBytes == GP_SOFTMAX_TILE_BYTES);
    const bool is_given = chunk.in[1].data != nullptr;
    const int room =
        is_given ? Shape::kBytes : Shape::kBytes >> gp_ceil_log2(chunk.extent[GP_LENGTH]);
    const Tiling tiling =
        spread_tiling<Shape>(chunk.extent, least(room, kReduceRowBytes), kLeastRun<Shape>);
    const SoftmaxArgs args{tiling, make_traffic<Shape>(tiling, chunk.in[0], Shape::kSize),
                           make_traffic<Shape>(tiling, chunk.out, Shape::kSize), chunk.in[1],
                           spec.params};
    return launch(softmax_tiles<Softmax>, tiling.tiles(), Shape::kThreads, 0, stream, args,
                  is_given);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_softmax(const gp_fold_spec *spec, const gp_chunk *chunk,
                              cudaStream_t stream) {
#define GP_CASE(name, ...)                                                                         \
    if (spec->fold == GP_FOLD_##name) return gp::softmax<gp::Softmax_##name>(*spec, *chunk, stream);
    GP_SOFTMAX_FOLDS(GP_CASE)
    return cudaErrorInvalidValue;
}
