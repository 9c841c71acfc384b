// Not written yet, and nothing calls it.
#include "api.h"

cudaError_t gp_kernel_sift(const gp_sifting *, const gp_chunk *, cudaStream_t) {
    return cudaErrorNotSupported;
}
