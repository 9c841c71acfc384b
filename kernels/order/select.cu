// Not written yet, and nothing calls it.
#include "api.h"

cudaError_t gp_kernel_select_scratch(const gp_selecting *, size_t *) {
    return cudaErrorNotSupported;
}

cudaError_t gp_kernel_select(const gp_selecting *, void *, size_t, cudaStream_t) {
    return cudaErrorNotSupported;
}
