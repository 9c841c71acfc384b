// Paged attention: chooses the kernels for its stages (plan.cuh), and queues them.
#include "plan.cuh"

namespace gp {
namespace {

// On an H100 a plan costs 5 us or more. Without one, blocks that find nothing to do take time too.
constexpr int64_t kMostUnplannedBlocks = 4096;
// About what an H100's L2 cache holds.
constexpr double kCacheBytes = 45e6;

} // namespace
} // namespace gp

cudaError_t gp_kernel_attention(const gp_attention *attention, cudaStream_t stream) {
    using namespace gp;
    gp_attention a = *attention;
    a.errors = gp_error_word;
    const double vectors = 2.0 * double(a.count * a.pages.heads) * double(a.window);
    a.overflows_cache = vectors * a.pages.head_size * gp_dtype_size(a.pages.dtype) > kCacheBytes;
    int architecture = 0;
    if (cudaError_t error = compiled_architecture(architecture)) return error;
    // The tensor cores of sm_75 have no bfloat16, and decoding does not need them for speed.
    const bool decodes_on_cores = gp_loads_chunks(&a) && architecture >= 80;
    const bool prefills_on_cores =
        decodes_on_cores || (gp_loads_chunks(&a) && a.query.dtype == GP_F16);

    if (a.offsets.data != nullptr) {
        if (cudaError_t error =
                (prefills_on_cores ? prefill_on_tensor_cores : prefill_plainly)(a, stream))
            return error;
    } else if (a.count * a.most_partials * a.pages.heads > kMostUnplannedBlocks) {
        if (cudaError_t error = make_plan(a, 1, stream)) return error;
    } else {
        a.plan = nullptr;
    }
    if (cudaError_t error = (decodes_on_cores ? decode_on_tensor_cores : decode_plainly)(a, stream))
        return error;
    return merge_partials(a, stream);
}
