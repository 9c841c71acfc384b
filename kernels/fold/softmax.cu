// softmax (core/softmax.h). A block loads its tile (see common/tiling.cuh), each thread rewrites
// its run in shared memory, and the block stores the tile. Short lines are first reduced there, as
// in reduce_tiles.cuh, so they are read from global memory once. Middling ones take two launches:
// the first leaves each tile's total, and in the second each block joins those of its lines.
// Contiguous lines that would fill tiles badly have a kernel of their own (softmax_slabs.cuh), and
// so have tiny ones (softmax_tiny.cuh).
#include "softmax_slabs.cuh"
#include "softmax_tiny.cuh"

namespace gp {
namespace {

enum Stage { kWholeLines, kToTotals, kFromTotals, kFromNormalisers };

struct SoftmaxArgs {
    Stage stage;
    Tiling tiling;
    Traffic in, out;
    gp_span normalisers;
    void *totals; // as (outer, tile along the line, column of a tile)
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

// Where the total of one of a tile's columns goes, for any tile along its lines.
template <class Acc, class Shape>
__device__ __forceinline__ Acc *total_at(const SoftmaxArgs &args, const Tile<Shape> &tile,
                                         unsigned number, int column) {
    const int64_t row = tile.strip() * args.tiling.count[GP_LENGTH] + number;
    return static_cast<Acc *>(args.totals) + (row << args.tiling.bits[GP_INNER]) + column;
}

// The total of the line that this thread's run is a part of, or before kFromTotals of the tile's
// part of it. All threads of the block must call. No line is tiny, so no run is shorter than the
// four elements that are read at a time.
template <class Fold, class Shape, class Acc>
__device__ __forceinline__ Acc total_of_line(const SoftmaxArgs &args, const Tile<Shape> &tile,
                                             const Run &run, const unsigned char *shared,
                                             Acc *nodes) {
    TreePlace place = place_of_run(tile);
    Acc total{};
    if (args.stage == kFromTotals) {
        place.count = int(args.tiling.count[GP_LENGTH]);
        place.levels = gp_ceil_log2(place.count);
        if (place.piece() < place.count)
            total = *total_at<Acc>(args, tile, place.piece(), run.inner);
    } else if (run.count > 0) {
        total = RunReader<Fold, Shape>{shared, run, args.params}.total();
    }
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

    // Other lines have just been read from start to end, so their ends are still in L2.
    const gp_span &given = args.normalisers;
    const bool is_given = args.stage == kFromNormalisers;
    const Tile<Shape> tile(args.tiling,
                           args.stage >= kFromTotals ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    const auto look_up = [&](const Run &run) {
        if (!is_given || run.count <= 0) return Normaliser{};
        return *reinterpret_cast<const Normaliser *>(
            given.data + (tile.start(GP_OUTER) + run.outer) * given.stride[GP_OUTER] +
            (tile.start(GP_INNER) + run.inner) * given.stride[GP_INNER]);
    };
    if (args.stage == kToTotals) admit_next_kernel();
    if (is_given) await_previous_kernel();
    tile.template load<true>(args.in, shared);
    if (args.stage == kFromTotals) await_previous_kernel();
    Normaliser normaliser = look_up(tile.run(0));
    wait_for_loads();

#pragma unroll 1
    for (int sweep = 0; sweep < tile.sweeps(); sweep++) {
        const Run run = tile.run(sweep);
        if (!is_given) {
            const auto total = total_of_line<Fold>(args, tile, run, shared, nodes);
            if (args.stage == kToTotals) {
                if (run.position == 0)
                    *total_at<typename Fold::Acc>(args, tile, tile.number[GP_LENGTH], run.inner) =
                        total;
                return;
            }
            normaliser = Softmax::normaliser(total, args.params.ending == GP_END_LOG_SOFTMAX);
        } else if (sweep > 0) {
            normaliser = look_up(run);
        }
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

template <class Shape> Stage first_stage(const gp_chunk &chunk) {
    static_assert(Shape::kBytes == GP_SOFTMAX_TILE_BYTES && Shape::kThreads == GP_SOFTMAX_THREADS);
    if (chunk.in[1].data != nullptr) return kFromNormalisers;
    return gp_lines_are_short(chunk.extent[GP_LENGTH], chunk.extent[GP_INNER], Shape::kSize)
               ? kWholeLines
               : kToTotals;
}

template <class Shape> Tiling tiling_for(const gp_chunk &chunk, Stage stage) {
    const int room =
        Shape::kBytes >> (stage == kWholeLines ? gp_ceil_log2(chunk.extent[GP_LENGTH]) : 0);
    Tiling t = spread_tiling<Shape>(chunk.extent, least(room, kReduceRowBytes), kLeastRun<Shape>);
    while (stage == kToTotals && t.count[GP_LENGTH] << t.bits[GP_INNER] > Shape::kThreads)
        t = shrunk_tiling<Shape>(chunk.extent, kReduceRowBytes, t.shrink - 1);
    return t;
}

template <class Softmax, class Shape = typename Softmax::Shape>
size_t scratch_size(const gp_fold_spec &spec, const gp_chunk &chunk) {
    if (first_stage<Shape>(chunk) != kToTotals || SlabLaunch<Softmax>(spec, chunk).blocks > 0)
        return 0;
    const Tiling tiling = tiling_for<Shape>(chunk, kToTotals);
    return (tiling.tiles() << tiling.bits[GP_INNER]) * sizeof(typename Softmax::Fold::Acc);
}

template <class Softmax, class Shape = typename Softmax::Shape>
cudaError_t softmax(const gp_fold_spec &spec, const gp_chunk &chunk, void *scratch,
                    cudaStream_t stream) {
    const SlabLaunch<Softmax> slabs(spec, chunk);
    if (has_tiny_lines(chunk) && (slabs.blocks == 0 || chunk.extent[GP_INNER] >= kWarp))
        return normalise_tiny_lines<Softmax>(spec, chunk, stream);
    if (slabs.blocks > 0) return slabs.run(stream);
    const Stage stage = first_stage<Shape>(chunk);
    const Tiling tiling = tiling_for<Shape>(chunk, stage);
    SoftmaxArgs args{stage,
                     tiling,
                     make_traffic<Shape>(tiling, chunk.in[0], Shape::kSize),
                     make_traffic<Shape>(tiling, chunk.out, Shape::kSize),
                     chunk.in[1],
                     scratch,
                     spec.params};
    const auto run = [&] {
        return launch(softmax_tiles<Softmax>, tiling.tiles(), Shape::kThreads, 0, stream, args,
                      args.stage >= kFromTotals);
    };
    const cudaError_t error = run();
    if (error != cudaSuccess || stage != kToTotals) return error;
    args.stage = kFromTotals;
    return run();
}

} // namespace
} // namespace gp

size_t gp_kernel_softmax_scratch(const gp_fold_spec *spec, const gp_chunk *chunk) {
#define GP_SCRATCH_CASE(name, ...)                                                                 \
    if (spec->fold == GP_FOLD_##name) return gp::scratch_size<gp::Softmax_##name>(*spec, *chunk);
    GP_SOFTMAX_FOLDS(GP_SCRATCH_CASE)
    return 0;
}

cudaError_t gp_kernel_softmax(const gp_fold_spec *spec, const gp_chunk *chunk, void *scratch,
                              cudaStream_t stream) {
#define GP_CASE(name, ...)                                                                         \
    if (spec->fold == GP_FOLD_##name)                                                              \
        return gp::softmax<gp::Softmax_##name>(*spec, *chunk, scratch, stream);
    GP_SOFTMAX_FOLDS(GP_CASE)
    return cudaErrorInvalidValue;
}
