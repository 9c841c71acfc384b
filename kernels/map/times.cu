// Elementwise work on times. One kernel takes every step, unit and kind of operand at run time.
#include "../common/elementwise_tile.cuh"
#include "core/times.h"

namespace gp {
namespace {

using TimesTile = ElementwiseTile<2, 2>;
constexpr int kItems = TimesTile::kItems;

struct TimesArgs {
    Elements elements;
    Route in[GP_MAX_INPUTS], out; // with no data for a constant
    gp_times_spec spec;
};

__device__ __forceinline__ void load(const TimesTile &tile, const TimesArgs &args, int operand,
                                     uint64_t (&items)[kItems]) {
#pragma unroll
    for (uint64_t &item : items) item = args.spec.operands[operand].constant;
    if (args.in[operand].data == nullptr) return;
    if (args.spec.operands[operand].dtype != GP_BOOL) return tile.load(args.in[operand], items);
    uint8_t bools[kItems] = {};
    tile.load(args.in[operand], bools);
#pragma unroll
    for (int k = 0; k < kItems; k++) items[k] = bools[k];
}

__global__ void __launch_bounds__(kElementwiseThreads)
    times_tiles(const __grid_constant__ TimesArgs args) {
    const TimesTile tile(args.elements);
    uint64_t a[kItems], b[kItems], c[kItems], results[kItems];
    uint8_t bools[kItems];
    load(tile, args, 0, a);
    load(tile, args, 1, b);
    load(tile, args, 2, c);
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        results[k] = gp_time_step_of_bits(args.spec.step, &args.spec, a[k], b[k], c[k]);
        bools[k] = uint8_t(results[k]);
    }
    if (args.spec.result == GP_BOOL)
        tile.store(args.out, bools);
    else
        tile.store(args.out, results);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_times(const gp_times_spec *spec, const gp_chunk *chunk, cudaStream_t stream) {
    using namespace gp;
    TimesArgs args{Elements(chunk->extent), {}, {}, *spec};
    args.elements.dense = true;
    auto route = [&](const gp_span &span, gp_dtype dtype) {
        const Route found = args.elements.route(span, gp_dtype_size(dtype));
        args.elements.dense &= found.is_dense(2 * gp_dtype_size(dtype));
        return found;
    };
    args.out = route(chunk->out, spec->result);
    for (int k = 0; k < GP_MAX_INPUTS; k++)
        if (spec->operands[k].is_array)
            args.in[k] = route(chunk->in[spec->operands[k].input], spec->operands[k].dtype);
    return launch(times_tiles, gp_ceil_div(args.elements.count, TimesTile::kTile),
                  kElementwiseThreads, 0, stream, args);
}
