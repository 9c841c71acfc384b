// The two devices. CUDA_VISIBLE_DEVICES picks and orders them, as it does real ones.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

static const int ARCHITECTURES[DEVICES] = {75, 80};

// A device's context is the address of its entry here, which holds its architecture.
static int visible[DEVICES];
static int visible_count = -1;
static _Thread_local int *context;

static int count_devices(void) {
    if (visible_count >= 0) return visible_count;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (list == NULL) list = "0,1";
    for (visible_count = 0; visible_count < DEVICES && *list >= '0' && *list < '0' + DEVICES;) {
        visible[visible_count++] = ARCHITECTURES[*list++ - '0'];
        if (*list == ',') list++;
    }
    return visible_count;
}

static cudaError_t check(int device) {
    if (device >= 0 && device < count_devices()) return cudaSuccess;
    return standin_refuse(cudaErrorInvalidDevice, "there is no device %d", device);
}

int standin_device(void) { return context == NULL ? 0 : (int)(context - visible); }

int standin_architecture(int device) { return visible[device]; }

static _Atomic int lent_shared_bytes;

// Gives both devices the shared memory of a larger GPU, or with 0 their own again.
EXPORTED void standin_lend_shared_bytes(int bytes) { lent_shared_bytes = bytes; }

int standin_most_shared_bytes(int device) {
    const int lent = lent_shared_bytes;
    return lent != 0 ? lent : (standin_architecture(device) < 80 ? 64 : 99) << 10;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    LOCK();
    *count = count_devices();
    return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDevice(int *device) {
    *device = standin_device();
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    LOCK();
    TRY(check(device));
    context = &visible[device];
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void) {
    ENTER();
    TRY(standin_forbid_in_any_capture(__func__));
    return standin_wait_for_device(standin_device());
}

// The devices claim to be 7.6 and 8.1. No compiler has machine code for those, so users' kernels
// arrive as PTX, as they do for any GPU that is newer than NVRTC.
static int capability(int device) { return visible[device] + 1; }

static int attribute_of(int device, enum cudaDeviceAttr attribute) {
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return capability(device) / 10;
    case cudaDevAttrComputeCapabilityMinor: return capability(device) % 10;
    case cudaDevAttrMultiProcessorCount: return MULTIPROCESSORS;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxThreadsPerMultiProcessor: return MOST_THREADS;
    case cudaDevAttrMaxSharedMemoryPerBlock: return DEFAULT_SHARED_BYTES;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return standin_most_shared_bytes(device);
    case cudaDevAttrMaxGridDimX: return INT32_MAX;
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    default: return -1;
    }
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    LOCK();
    TRY(check(device));
    *value = attribute_of(device, attribute);
    if (*value >= 0) return cudaSuccess;
    return standin_refuse(cudaErrorNotSupported, "the stand-in lacks attribute %d", attribute);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    LOCK();
    TRY(check(device));
    *properties =
        (struct cudaDeviceProp){.major = capability(device) / 10, .minor = capability(device) % 10};
    (void)snprintf(properties->name, sizeof properties->name, "simulated T4 (compute_%d)",
                   visible[device]);
    return cudaSuccess;
}

// ---- The driver API, whose errors have the same numbers as the runtime's ----

static cudaError_t get_context(int **current) {
    *current = context;
    return cudaSuccess;
}

static cudaError_t set_context(int *current) {
    context = current;
    return cudaSuccess;
}

static cudaError_t launch(const void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned x, unsigned y, unsigned z, unsigned shared_bytes,
                          cudaStream_t stream, void **arguments, void **extra) {
    const cudaLaunchConfig_t config = {
        {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, stream, NULL, 0};
    return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    static const struct {
        const char *name;
        void *function;
    } entries[] = {{"cuCtxGetCurrent", get_context},
                   {"cuCtxSetCurrent", set_context},
                   {"cuLaunchKernel", launch}};
    for (size_t k = 0; k < sizeof entries / sizeof *entries; k++) {
        *function = entries[k].function;
        if (strcmp(name, entries[k].name) == 0) return cudaSuccess;
    }
    return standin_refuse(cudaErrorNotSupported, "the stand-in lacks %s", name);
}
