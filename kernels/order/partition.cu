// Not written yet, and nothing calls it.
#include "api.h"

cudaError_t gp_kernel_partition_scratch(const gp_partitioning *, size_t *) {
    return cudaErrorNotSupported;
}

cudaError_t gp_kernel_partition(const gp_partitioning *, void *, size_t, cudaStream_t) {
    return cudaErrorNotSupported;
}
