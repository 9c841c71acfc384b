// What the rest of the program sees of CUDA. A build without it links absent.c instead.
#ifndef GP_CUDA_GPU_H
#define GP_CUDA_GPU_H

#include "runtime/engine.h"

enum { GP_MAX_GPUS = 64, GP_NAME_BYTES = 256 };

// Starts CUDA if need be, and gives the number of GPUs, which is at least one. On failure,
// `present` tells whether the machine seems to have a GPU all the same.
gp_status gp_cuda_count(int *count, bool *present);

// Checks that the GPU exists and can run this build, and gives its queue.
gp_status gp_cuda_queue(int device, gp_queue *queue);

gp_status gp_cuda_name(int device, char name[GP_NAME_BYTES]);

// Whether this process was forked from one that had started CUDA, which it then cannot use.
bool gp_cuda_forked(void);

// Whether any GPU has been found usable.
bool gp_cuda_in_use(void);

// These two do nothing, and do not start CUDA, if no GPU has been used.
gp_status gp_cuda_synchronize(void);
gp_status gp_cuda_release_memory(void);

// Pinned host memory. It is private to the process, so that a fork copies it.
gp_status gp_cuda_pin(int device, char *pages, size_t bytes);
gp_status gp_cuda_unpin(int device, char *pages, size_t bytes);

// The GPU whose memory this is, or GP_CPU if it is not GPU memory.
gp_status gp_cuda_locate(const void *data, int *device);

// Float products use the cuBLASLt at this path from now on, or if it is NULL our own kernels.
gp_status gp_cuda_use_cublas(const char *path);

int64_t gp_cuda_launches(void);

#endif
