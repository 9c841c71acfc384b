// Between flat indices and coordinates (core/ravel.h).
#include "../common/launch.cuh"
#include "../common/relaxed.cuh"
#include "core/ravel.h"

namespace gp {
namespace {

constexpr int kThreads = 256, kItems = 4;

struct RavelArgs {
    gp_raveling spec;
    gp_span indices, sums, out;
    int64_t count, position;
};

__global__ void __launch_bounds__(kThreads) ravel_tiles(const __grid_constant__ RavelArgs args) {
    const gp_raveling &spec = args.spec;
    const int64_t first = int64_t(blockIdx.x) * kThreads * kItems + threadIdx.x;
    int64_t indices[kItems] = {}, sums[kItems] = {};
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const int64_t at = first + k * kThreads;
        if (at >= args.count) continue;
        indices[k] = gp_read_index(&spec, &args.indices, at);
        sums[k] = gp_sum_so_far(&spec, &args.sums, at);
    }
#pragma unroll
    for (int k = 0; k < kItems; k++) {
        const int64_t at = first + k * kThreads;
        if (at >= args.count) continue;
        const uint64_t name = ~uint64_t(args.position + at);
        if (gp_is_bad_index(&spec, indices[k]) && load_relaxed(spec.first_bad) < name)
            atomicMax(for_atomics(spec.first_bad), name);
        if (args.out.data != nullptr)
            *reinterpret_cast<int64_t *>(args.out.data + at * args.out.stride[GP_LENGTH]) =
                gp_ravel_step(&spec, indices[k], sums[k]);
    }
}

__global__ void __launch_bounds__(kThreads) unravel_tiles(const __grid_constant__ gp_unraveling u) {
    const int64_t first = int64_t(blockIdx.x) * kThreads * kItems + threadIdx.x;
    const auto has = [&](int k) { return first + k * kThreads < u.count; };
    uint64_t rest[kItems];
#pragma unroll
    for (int k = 0; k < kItems; k++) rest[k] = has(k) ? u.flat[first + k * kThreads] : 0;
#pragma unroll 1
    for (int axis = 0; axis < u.axis_count; axis++) {
        const auto [size, coordinates] = u.axes[axis];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const uint64_t whole = rest[k];
            rest[k] /= uint64_t(size);
            if (has(k)) coordinates[first + k * kThreads] = int64_t(whole - rest[k] * size);
        }
    }
#pragma unroll
    for (int k = 0; k < kItems; k++)
        if (has(k)) u.flat[first + k * kThreads] = int64_t(rest[k]);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_ravel(const gp_raveling *spec, const gp_chunk *chunk, cudaStream_t stream) {
    using namespace gp;
    const RavelArgs args{
        *spec, chunk->in[0], chunk->in[1], chunk->out, chunk->extent[GP_LENGTH], chunk->position};
    return launch(ravel_tiles, gp_ceil_div(args.count, kThreads * kItems), kThreads, 0, stream,
                  args);
}

cudaError_t gp_kernel_unravel(const gp_unraveling *spec, cudaStream_t stream) {
    using namespace gp;
    return launch(unravel_tiles, gp_ceil_div(spec->count, kThreads * kItems), kThreads, 0, stream,
                  *spec);
}
