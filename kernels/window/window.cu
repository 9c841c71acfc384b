// Rolling windows (core/window.h). The kernels here read global memory directly, with neighbouring
// threads on neighbouring columns, so they take any layout. Long rows have their own
// (window_rows.cuh), and so have short windows where a thread for each group would do badly
// (window_each.cuh).
#include "window_each.cuh"
#include "window_rows.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256;
// A shorter row would leave most of a block idle.
constexpr int kLeastRow = 1024;

// Calls visit(outer, inner, step) if this thread has one.
template <class Visit>
__device__ __forceinline__ void visit_step(const WindowArgs &args, Visit visit) {
    const int64_t inner = (int64_t(blockIdx.x % args.strips) << args.column_bits) +
                          (threadIdx.x & ((1 << args.column_bits) - 1));
    const uint64_t row = uint64_t(blockIdx.x / args.strips) * (kThreads >> args.column_bits) +
                         (threadIdx.x >> args.column_bits);
    const uint64_t steps = args.steps.end - args.steps.first, outer = row < steps ? 0 : row / steps;
    if (inner < args.chunk.extent[GP_INNER] && outer < args.chunk.extent[GP_OUTER])
        visit(int64_t(outer), inner, int64_t(args.steps.first + row - outer * steps));
}

template <class Fold>
__global__ void __launch_bounds__(kThreads) make_leaves(const __grid_constant__ WindowArgs args) {
    visit_step(args, [&](int64_t outer, int64_t inner, int64_t group) {
        Fold::make_leaf(gp_input_line(&args.spec, &args.chunk, outer, inner),
                        args.tree<Fold>(outer, inner), group, &args.spec.params);
    });
}

template <class Fold>
__global__ void __launch_bounds__(kThreads) climb_trees(const __grid_constant__ WindowArgs args) {
    visit_step(args, [&](int64_t outer, int64_t inner, int64_t step) {
        Fold::climb(args.tree<Fold>(outer, inner), step, args.node_size);
    });
}

template <class Fold>
__global__ void
__launch_bounds__(kThreads, sizeof(typename Fold::Acc) <= 8 ? blocks_that_fit(4, kThreads) : 1)
    roll_fixed(const __grid_constant__ WindowArgs args) {
    visit_step(args, [&](int64_t outer, int64_t inner, int64_t group) {
        const gp_rolling *r = &args.spec;
        const gp_line line = gp_input_line(r, &args.chunk, outer, inner);
        typename Fold::Acc totals[GP_GROUP];
        const gp_line out = gp_output_line(r, &args.chunk, outer, inner);
        const gp_tree tree = args.tree<Fold>(outer, inner);
        const auto roll = [&](auto is_inside) {
            Fold::roll(r, line, line, line, tree, line.at, group, decltype(is_inside)::value,
                       GP_ALL_FAR, totals);
            Fold::store_group(r, out, group, decltype(is_inside)::value, totals);
        };
        if (args.is_inside(group))
            roll(std::true_type());
        else
            roll(std::false_type());
    });
}

template <class Fold>
__global__ void __launch_bounds__(kThreads) roll_varying(const __grid_constant__ WindowArgs args) {
    visit_step(args, [&](int64_t outer, int64_t inner, int64_t index) {
        const gp_rolling *r = &args.spec;
        const auto total =
            Fold::range(gp_input_line(r, &args.chunk, outer, inner), args.tree<Fold>(outer, inner),
                        gp_window_at(r, &args.chunk, index), GP_ALL_NEAR, &r->params);
        const gp_line out = gp_output_line(r, &args.chunk, outer, inner);
        *reinterpret_cast<typename Fold::Result *>(out.data + index * out.stride) =
            Fold::result_of(total, &r->params);
    });
}

cudaError_t launch_steps(void (*kernel)(WindowArgs), WindowArgs args, gp_positions steps,
                         cudaStream_t stream) {
    const int64_t *extent = args.chunk.extent;
    args.steps = steps;
    args.column_bits = least(gp_ceil_log2(extent[GP_INNER]), 5);
    const int64_t strips = gp_ceil_div(extent[GP_INNER], 1 << args.column_bits);
    args.strips = unsigned(strips);
    return launch(kernel,
                  strips * gp_ceil_div(extent[GP_OUTER] * (steps.end - steps.first),
                                       kThreads >> args.column_bits),
                  kThreads, 0, stream, args);
}

bool has_long_rows(const gp_chunk &chunk) {
    return chunk.extent[GP_INNER] == 1 && chunk.extent[GP_LENGTH] >= kLeastRow;
}

// With a thread for each group, short lines leave most of a group unused, narrow columns scatter
// the accesses, and a small array has too few threads. Otherwise that reads less from the L2 cache,
// which matters unless the window is very short.
bool suits_each(const gp_rolling &spec, const gp_chunk &chunk) {
    constexpr int kMostSmall = 1 << 22, kVeryShort = 4, kLeastColumns = 32;
    if (gp_volume(chunk.extent) <= kMostSmall) return true;
    return !has_long_rows(chunk) &&
           (gp_window_length(&spec) <= kVeryShort || chunk.extent[GP_INNER] < kLeastColumns ||
            chunk.extent[GP_LENGTH] < 2 * GP_GROUP);
}

template <class Fold> bool is_near(const gp_rolling &spec, const gp_chunk &chunk) {
    return spec.behind == nullptr && has_long_rows(chunk) && RowTile<Fold>::is_near(spec);
}

template <class Fold> size_t scratch_size(const gp_rolling &spec, const gp_chunk &chunk) {
    return is_near<Fold>(spec, chunk) ? 0
                                      : gp_forest_nodes(&spec, &chunk) * sizeof(typename Fold::Acc);
}

template <class Fold>
cudaError_t grow_forest(WindowArgs args, int64_t largest, cudaStream_t stream) {
    using Shape = RowTile<Fold>;
    const gp_positions groups = gp_groups_of(gp_read_by(&args.spec, &args.chunk));
    if (has_long_rows(args.chunk)) {
        args.steps = {groups.first / Shape::kThreads, gp_ceil_div(groups.end, Shape::kThreads)};
        args.strips = unsigned(args.steps.end - args.steps.first);
        args.node_size = Shape::kThreads;
        const size_t shared_bytes =
            Shape::kEndBytes + 2 * Shape::kThreads * sizeof(typename Fold::Acc);
        if (cudaError_t error = launch(grow_rows<Fold>, args.chunk.extent[GP_OUTER] * args.strips,
                                       Shape::kThreads, shared_bytes, stream, args))
            return error;
    } else {
        args.node_size = 1;
        if (cudaError_t error = launch_steps(make_leaves<Fold>, args, groups, stream)) return error;
    }
    for (; args.node_size < largest; args.node_size *= GP_CLIMB)
        if (cudaError_t error = launch_steps(climb_trees<Fold>, args,
                                             gp_climbs_over(groups, args.node_size), stream))
            return error;
    return cudaSuccess;
}

template <class Fold> cudaError_t roll(WindowArgs args, cudaStream_t stream) {
    using Shape = RowTile<Fold>;
    const gp_rolling &spec = args.spec;
    const gp_chunk &chunk = args.chunk;
    if (can_roll_each<Fold>(spec, chunk) && suits_each(spec, chunk))
        return roll_each_window<Fold>(spec, chunk, stream);
    const bool near = is_near<Fold>(spec, chunk);
    args.node_size = gp_largest_node(&spec, gp_read_by(&spec, &chunk));
    if (args.node_size > 0 && !near)
        if (cudaError_t error = grow_forest<Fold>(args, args.node_size, stream)) return error;
    if (spec.behind != nullptr)
        return launch_steps(roll_varying<Fold>, args, {0, chunk.extent[GP_LENGTH]}, stream);
    args.steps = gp_ending_groups(&spec, &chunk);
    args.inside = gp_inside_groups(&spec, &chunk);
    if (!has_long_rows(chunk)) return launch_steps(roll_fixed<Fold>, args, args.steps, stream);
    const int64_t groups = args.steps.end - args.steps.first,
                  tiles = gp_ceil_div(groups, Shape::kThreads);
    args.strips = unsigned(tiles);
    args.tile_groups = int(gp_ceil_div(groups, tiles));
    return launch(near ? roll_rows<Fold, true> : roll_rows<Fold, false>,
                  chunk.extent[GP_OUTER] * tiles, Shape::kThreads,
                  near ? Shape::near_bytes(spec, args.node_size > 0) : 2 * Shape::kEndBytes, stream,
                  args);
}

} // namespace
} // namespace gp

size_t gp_kernel_roll_scratch(const gp_rolling *spec, const gp_chunk *chunk) {
#define GP_SCRATCH_CASE(name, ...)                                                                 \
    if (spec->fold == GP_WINDOW_##name) return gp::scratch_size<gp::Window_##name>(*spec, *chunk);
    GP_WINDOW_FOLDS(GP_SCRATCH_CASE)
    return 0;
}

cudaError_t gp_kernel_roll(const gp_rolling *spec, const gp_chunk *chunk, void *scratch,
                           cudaStream_t stream) {
    gp::WindowArgs args{*spec, *chunk, static_cast<char *>(scratch)};
    args.spec.params.errors = gp_error_word;
#define GP_ROLL_CASE(name, ...)                                                                    \
    if (spec->fold == GP_WINDOW_##name) return gp::roll<gp::Window_##name>(args, stream);
    GP_WINDOW_FOLDS(GP_ROLL_CASE)
    return cudaErrorInvalidValue;
}
