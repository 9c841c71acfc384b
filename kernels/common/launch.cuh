// Launching a kernel whose arguments are one struct, optionally with programmatic dependent launch.
#pragma once

#include "basics.cuh"

#ifndef __CUDACC_RTC__
#include <atomic>

#include "../api.h"

namespace gp {

inline std::atomic<int64_t> launches{0};

// Whether a kernel may be launched `early`. It must have been compiled for sm_90 or later: in older
// code await_previous_kernel() does nothing, even on a newer GPU.
template <class Args> cudaError_t can_start_early(void (*kernel)(Args), bool &can) {
    static thread_local struct {
        void (*kernel)(Args);
        int device;
        bool can;
    } latest;
    int device = 0;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    if (latest.kernel != kernel || latest.device != device) {
        cudaFuncAttributes compiled;
        if (cudaError_t error = cudaFuncGetAttributes(&compiled, kernel)) return error;
        latest = {kernel, device, compiled.ptxVersion >= 90};
    }
    can = latest.can;
    return cudaSuccess;
}

// `early` asks for programmatic dependent launch: the kernel may start while the one before it is
// ending, which saves 2 us on an H100. It must call await_previous_kernel() before it touches
// memory.
template <class Args>
cudaError_t launch(void (*kernel)(Args), int64_t blocks, int threads, size_t shared_bytes,
                   cudaStream_t stream, const Args &args, bool early = false) {
    if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
    if (early)
        if (cudaError_t error = can_start_early(kernel, early)) return error;
    const void *function = reinterpret_cast<const void *>(kernel);
    cudaLaunchAttribute overlap{cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{
        dim3(unsigned(blocks)), dim3(threads), shared_bytes, stream, &overlap, early};
    launches.fetch_add(1, std::memory_order_relaxed);
    void *pointers[] = {const_cast<Args *>(&args)};
    return cudaLaunchKernelExC(&config, function, pointers);
}

// Those of the current device, for choosing sizes. It is 0 if the device does not answer, and the
// launch that follows then reports why.
inline int multiprocessors() {
    static thread_local struct { int device = -1, count = 0; } latest;
    int device = 0;
    if (cudaGetDevice(&device) != cudaSuccess) return 0;
    if (latest.device != device &&
        cudaDeviceGetAttribute(&latest.count, cudaDevAttrMultiProcessorCount, device) !=
            cudaSuccess)
        return 0;
    latest.device = device;
    return latest.count;
}

// The most shared memory that a block can ask for on the current device.
inline cudaError_t most_shared_bytes(int &bytes) {
    int device = 0;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    return cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
}

// How many blocks of a kernel the whole device runs at once, by the occupancy calculator. Asking
// takes about as long as a launch, so each thread keeps its latest answers.
template <class Args>
cudaError_t resident_blocks(void (*kernel)(Args), int threads, size_t shared_bytes, int &blocks) {
    constexpr unsigned kKept = 16;
    static thread_local struct {
        void (*kernel)(Args);
        size_t shared_bytes;
        int device, threads, blocks;
    } answers[kKept];
    static thread_local unsigned asked;
    int device = 0, processors = 0;
    if (cudaError_t error = cudaGetDevice(&device)) return error;
    for (const auto &answer : answers)
        if (answer.kernel == kernel && answer.shared_bytes == shared_bytes &&
            answer.device == device && answer.threads == threads) {
            blocks = answer.blocks;
            return cudaSuccess;
        }
    if (cudaError_t error =
            cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device))
        return error;
    if (cudaError_t error =
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes))
        return error;
    blocks *= processors;
    answers[asked++ % kKept] = {kernel, shared_bytes, device, threads, blocks};
    return cudaSuccess;
}

// The kernel, or the one that was compiled in its place for a user's operator.
template <class Kernel> Kernel or_custom(Kernel kernel, const gp_fold_spec &spec, int pass) {
    return spec.custom[pass] == nullptr ? kernel : reinterpret_cast<Kernel>(spec.custom[pass]);
}

} // namespace gp
#endif
