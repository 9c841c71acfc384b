// Not written yet, and nothing calls it.
#include "api.h"

cudaError_t gp_kernel_interpolate(const gp_interpolation *, cudaStream_t) {
    return cudaErrorNotSupported;
}
