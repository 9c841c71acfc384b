// Not written yet, and nothing calls it.
#include "api.h"

cudaError_t gp_kernel_sort_segments_scratch(const gp_segment_sorting *, size_t *) {
    return cudaErrorNotSupported;
}

cudaError_t gp_kernel_sort_segments(const gp_segment_sorting *, void *, size_t, cudaStream_t) {
    return cudaErrorNotSupported;
}
