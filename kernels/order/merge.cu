// Not written yet, and nothing calls it.
#include "api.h"

cudaError_t gp_kernel_merge_scratch(const gp_merging *, size_t *) { return cudaErrorNotSupported; }

cudaError_t gp_kernel_merge(const gp_merging *, void *, size_t, cudaStream_t) {
    return cudaErrorNotSupported;
}
