// Writing tokens into a paged KV cache. A block writes one token, unless a later token has the same
// slot, so that the last one wins on every run.
#include "../common/launch.cuh"
#include "core/cache.h"

namespace gp {
namespace {

constexpr int kThreads = 256;
// Up to this many tokens, each block searches the later ones for its slot. That saves two launches:
// clearing `owners`, and claim_slots.
constexpr int64_t kFewTokens = 1024;

struct WriteArgs : gp_cache_write {
    unsigned *owners; // for each slot, the last token that names it; NULL for few tokens
    int64_t *errors;
};

__global__ void claim_slots(const __grid_constant__ WriteArgs args) {
    const int64_t token = int64_t(blockIdx.x) * kThreads + threadIdx.x;
    const int64_t slot = token < args.tokens ? gp_integer_at(&args.slots, token, 0) : -1;
    if (gp_has_slot(&args.pages, slot)) atomicMax(args.owners + slot, unsigned(token));
}

__global__ void write_tokens(const __grid_constant__ WriteArgs args) {
    const int64_t token = blockIdx.x, slot = gp_integer_at(&args.slots, token, 0);
    if (!gp_has_slot(&args.pages, slot)) {
        if (slot >= 0 && threadIdx.x == 0) gp_record_error(args.errors, GP_BAD_SLOT, slot);
        return;
    }
    bool loses = args.owners != nullptr && args.owners[slot] != token;
    for (int64_t k = token + 1 + threadIdx.x; args.owners == nullptr && k < args.tokens;
         k += kThreads)
        loses |= gp_integer_at(&args.slots, k, 0) == slot;
    if (__syncthreads_or(loses)) return;
    const int size = args.pages.head_size;
    for (int k = threadIdx.x; k < args.pages.heads * size; k += kThreads)
        gp_write_channel(&args, token, slot, k / size, k % size);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_write_cache_scratch(const gp_cache_write *write, size_t *bytes) {
    const int64_t slots = write->pages.blocks << write->pages.page_bits;
    *bytes = write->tokens > gp::kFewTokens ? slots * sizeof(unsigned) : 0;
    return cudaSuccess;
}

cudaError_t gp_kernel_write_cache(const gp_cache_write *write, void *scratch, size_t bytes,
                                  cudaStream_t stream) {
    using namespace gp;
    const WriteArgs args{*write, static_cast<unsigned *>(scratch), gp_error_word};
    if (scratch != nullptr) {
        if (cudaError_t error = cudaMemsetAsync(scratch, 0, bytes, stream)) return error;
        if (cudaError_t error =
                launch(claim_slots, gp_ceil_div(args.tokens, kThreads), kThreads, 0, stream, args))
            return error;
    }
    return launch(write_tokens, args.tokens, kThreads, 0, stream, args);
}
