// Turning offsets into segment ends, and inserting the rows of empty segments among the totals (see
// core/segment.h).
#include "../common/block.cuh"
#include "../common/launch.cuh"

namespace gp {
namespace {

constexpr int kThreads = 256;

template <class Offset>
__device__ __forceinline__ int mark_batch(const gp_marking &m, int64_t batch) {
    const int64_t first = batch * GP_BATCH;
    if (first >= gp_max(m.segments, 1)) return GP_FINDINGS;
    using Batch = Pack<Offset, GP_BATCH>;
    int64_t offsets[GP_BATCH + 1];
    offsets[GP_BATCH] = gp_offset(&m, first + GP_BATCH);
    if (!m.reverse && first + GP_BATCH <= m.segments &&
        uintptr_t(m.offsets) % alignof(Batch) == 0) {
        const Batch whole = static_cast<const Batch *>(m.offsets)[batch];
#pragma unroll
        for (int k = 0; k < GP_BATCH; k++) offsets[k] = gp_from_base(&m, whole.item[k]);
    } else {
#pragma unroll
        for (int k = 0; k < GP_BATCH; k++) offsets[k] = gp_offset(&m, first + k);
    }
    return gp_mark_batch(&m, batch, offsets);
}

// One thread reports for its block, or millions could contend to write one word.
template <class Offset>
__global__ void __launch_bounds__(kThreads) mark_batches(const __grid_constant__ gp_marking m) {
    const int own = mark_batch<Offset>(m, int64_t(blockIdx.x) * kThreads + threadIdx.x);
#pragma unroll
    for (int finding = 0; finding < GP_FINDINGS; finding++)
        if (__syncthreads_or(own == finding) && threadIdx.x == 0)
            gp_set_bits(&m.findings[finding], 1);
}

constexpr int kSmallThreads = 1024;

template <class Offset>
__global__ void __launch_bounds__(kSmallThreads) mark_small(const __grid_constant__ gp_marking m) {
    __shared__ unsigned totals[kSmallThreads / kWarp];
    for (uint32_t *word = m.ends + threadIdx.x; word < m.findings; word += kSmallThreads) *word = 0;
    __syncthreads();
    unsigned found = 0, earlier = 0;
    for (int first = 0; first * GP_BATCH < gp_max(m.segments, 1); first += kSmallThreads) {
        const int batch = first + int(threadIdx.x), own = mark_batch<Offset>(m, batch);
        const bool is_marked = batch * GP_BATCH < m.segments && own != GP_BAD_OFFSETS;
        const auto filled = block_prefix_sum(is_marked ? unsigned(m.counts[batch]) : 0, totals);
        if (is_marked) m.before[batch] = earlier + filled.before;
        earlier += filled.total;
        found |= 1 << own;
    }
#pragma unroll
    for (int finding = 0; finding < GP_FINDINGS; finding++) {
        const bool is_found = __syncthreads_or(found >> finding & 1);
        if (threadIdx.x != 0) continue;
        m.findings[finding] = is_found;
        if (m.signals != nullptr) *static_cast<volatile int64_t *>(m.signals + finding) = is_found;
    }
}

constexpr int kExpandItems = 8;

template <int Bytes, bool Wide>
__global__ void __launch_bounds__(kThreads) expand_rows(const __grid_constant__ gp_expansion e) {
    const int64_t first = int64_t(blockIdx.x) * kThreads * kExpandItems + threadIdx.x;
    const int64_t width = Wide ? e.width : 1, count = e.segments * width;
    const auto *totals = reinterpret_cast<const Unit<Bytes> *>(e.totals);
    Unit<Bytes> items[kExpandItems];
    await_previous_kernel();
#pragma unroll
    for (int k = 0; k < kExpandItems; k++) {
        const uint64_t index = gp_min(first + k * kThreads, count - 1);
        const int64_t row = gp_row_of_totals(&e, int64_t(index / width));
        memcpy(&items[k], &e.nothing, Bytes);
        if (row >= 0) items[k] = totals[row * width + index % width];
    }
#pragma unroll
    for (int k = 0; k < kExpandItems; k++)
        if (first + k * kThreads < count)
            reinterpret_cast<Unit<Bytes> *>(e.out)[first + k * kThreads] = items[k];
}

template <int Bytes> cudaError_t expand_as(const gp_expansion &e, cudaStream_t stream) {
    if constexpr (Bytes > 1)
        if (e.size < Bytes) return expand_as<Bytes / 2>(e, stream);
    const int64_t blocks = gp_ceil_div(e.segments * e.width, int64_t(kThreads) * kExpandItems);
    return launch(e.width > 1 ? expand_rows<Bytes, true> : expand_rows<Bytes, false>, blocks,
                  kThreads, 0, stream, e, true);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_mark(const gp_marking *marking, cudaStream_t stream) {
    using namespace gp;
    if (marking->before != nullptr)
        return launch(marking->wide ? mark_small<int64_t> : mark_small<int32_t>, 1, kSmallThreads,
                      0, stream, *marking);
    return launch(marking->wide ? mark_batches<int64_t> : mark_batches<int32_t>,
                  gp_ceil_div(gp_max(marking->segments, 1), int64_t(GP_BATCH) * kThreads), kThreads,
                  0, stream, *marking);
}

cudaError_t gp_kernel_expand(const gp_expansion *expansion, cudaStream_t stream) {
    using namespace gp;
    return expand_as<GP_WIDEST_ELEMENT>(*expansion, stream);
}
