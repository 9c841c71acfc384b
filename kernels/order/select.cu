// Quantiles of lines in any layout. A thread sorts a line of a few elements, a team within a block
// takes one of up to 32,768 (bit_slices.cuh), and longer ones are sifted (select_long.cu).
#include "bit_slices.cuh"

namespace gp {
namespace {

constexpr int kThreads = 128, kLongestTinyLine = 16;

// Registers cannot be indexed at run time.
template <class Key, int N> __device__ __forceinline__ Key key_at(const Key (&keys)[N], int rank) {
    Key key = keys[0];
#pragma unroll
    for (int k = 1; k < N; k++) key = k == rank ? keys[k] : key;
    return key;
}

// An insertion sort as a network, which stops at the line's length.
template <class Key>
__global__ void __launch_bounds__(kThreads) select_tiny(const __grid_constant__ gp_selecting s) {
    const int64_t line = int64_t(blockIdx.x) * kThreads + threadIdx.x;
    if (line >= s.lines.count) return;
    const int length = int(s.lines.length);
    Key keys[kLongestTinyLine];
    load_keys(keys, gp_start_of_line(&s.lines, line), s.lines.stride, length, s.keying.key);
    int valid = 0;
#pragma unroll
    for (int next = 0; next < kLongestTinyLine; next++) {
        if (next >= length) break;
        valid += keys[next] <= Key(s.keying.highest);
#pragma unroll
        for (int k = 0; k < next; k++) {
            const Key a = keys[k], b = keys[next];
            keys[k] = a < b ? a : b;
            keys[next] = a < b ? b : a;
        }
    }
#pragma unroll 1
    for (int k = 0; k < s.wanted.count; k++) {
        const gp_neighbours n = neighbours_of(s, k, valid);
        store_quantile(s, line, k, n, key_at(keys, int(n.lower)), key_at(keys, int(n.upper)));
    }
}

bool is_long(const gp_selecting &s) {
    const int threads =
        s.keying.key.size == 8 ? kMostSlicingThreads<uint64_t> : kMostSlicingThreads<uint32_t>;
    return s.lines.length > int64_t(threads) * kSlicedKeys;
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_select_scratch(const gp_selecting *s, size_t *bytes) {
    *bytes = gp::is_long(*s) ? gp::long_selection_bytes(*s) : 0;
    return cudaSuccess;
}

cudaError_t gp_kernel_select(const gp_selecting *s, void *scratch, size_t, cudaStream_t stream) {
    using namespace gp;
    if (is_long(*s)) return select_from_long_lines(*s, static_cast<char *>(scratch), stream);
    return by_key_width(s->keying, [&](auto key) {
        using Key = decltype(key);
        if (s->lines.length <= kLongestTinyLine)
            return launch(select_tiny<Key>, gp_ceil_div(s->lines.count, kThreads), kThreads, 0,
                          stream, *s);
        const SlicedLines args(*s, kMostSlicingThreads<Key>);
        return launch(select_by_slices<Key>, args.blocks(), args.threads(), 0, stream, args);
    });
}
