// Linear interpolation in a table (core/interp.h), which is read through the caches.
#include "../common/launch.cuh"
#include "core/interp.h"

namespace gp {
namespace {

constexpr int kThreads = 256, kItems = 4;

struct InterpArgs {
    gp_interp_table table;
    gp_span in, out;
    int64_t count;
};

__global__ void __launch_bounds__(kThreads) interp_tiles(const __grid_constant__ InterpArgs args) {
    const gp_interp_table &table = args.table;
    const int64_t first = int64_t(blockIdx.x) * kThreads * kItems + threadIdx.x;
    double x[kItems];
    int64_t points[kItems];
    // An item past the end loads the last element, and stores nothing.
#pragma unroll
    for (int k = 0; k < kItems; k++)
        x[k] = __ldcs(reinterpret_cast<const double *>(
            args.in.data +
            gp_min(first + k * kThreads, args.count - 1) * args.in.stride[GP_LENGTH]));
#pragma unroll
    for (double &item : x) item = gp_within_period(item, table.period);
    gp_find_points(&table, kItems, x, points);
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const int64_t at = first + k * kThreads;
        if (at >= args.count) return;
        double *out = reinterpret_cast<double *>(args.out.data + at * args.out.stride[GP_LENGTH]);
#pragma unroll 1
        for (int part = 0; part < table.parts; part++)
            out[part] = gp_interp_part(&table, x[k], points[k], part);
    }
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_interp(const gp_interp_table *table, const gp_chunk *chunk,
                             cudaStream_t stream) {
    using namespace gp;
    const InterpArgs args{*table, chunk->in[0], chunk->out, chunk->extent[GP_LENGTH]};
    return launch(interp_tiles, gp_ceil_div(args.count, kThreads * kItems), kThreads, 0, stream,
                  args);
}
