// Merging two sorted arrays, with the kernels of merge_path.cuh.
#include "merge_path.cuh"

namespace gp {
namespace {

struct OnePair : gp_merging {
    int64_t count, *splits;

    __device__ MergeTile at(int64_t index) const { return {*this, index * kMergeTile, nullptr}; }
};

int64_t count_tiles(const gp_merging &m) {
    return gp_ceil_div(m.a_length + m.b_length, kMergeTile);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_merge_scratch(const gp_merging *merging, size_t *bytes) {
    *bytes = gp::count_tiles(*merging) * sizeof(int64_t);
    return cudaSuccess;
}

cudaError_t gp_kernel_merge(const gp_merging *merging, void *scratch, size_t, cudaStream_t stream) {
    using namespace gp;
    return merge_all(OnePair{*merging, count_tiles(*merging), static_cast<int64_t *>(scratch)},
                     stream);
}
