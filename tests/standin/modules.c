// The kernels that nvcc registers at start-up, and those that are loaded later as PTX.
#include <fatbinary_section.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/bits.h"
#include "standin.h"

// `image` has uncompressed PTX for one or more architectures, each ending with a NUL.
struct CUlib_st {
    const char *image;
    size_t bytes;
    gp_sim_module *modules[DEVICES];
};

static cudaKernel_t kernels;

static cudaLibrary_t new_library(const char *image, size_t bytes) {
    cudaLibrary_t library = malloc(sizeof *library);
    if (library != NULL) *library = (struct CUlib_st){.image = image, .bytes = bytes};
    return library;
}

static cudaKernel_t new_kernel(cudaLibrary_t library, const void *stub, const char *symbol) {
    cudaKernel_t kernel = library == NULL ? NULL : malloc(sizeof *kernel + strlen(symbol) + 1);
    if (kernel == NULL) return NULL;
    *kernel = (struct CUkern_st){.next = kernels, .library = library, .stub = stub};
    kernel->symbol = memcpy(kernel + 1, symbol, strlen(symbol) + 1);
    return kernels = kernel;
}

// The newest PTX that the architecture can run, as the driver chooses it, or NULL.
static const char *choose_ptx(cudaLibrary_t library, int architecture) {
    static const char version[] = ".version", target[] = ".target sm_";
    const char *end = library->image + library->bytes, *best = NULL;
    long best_number = 0;
    for (const char *ptx = library->image;
         (ptx = memmem(ptx, end - ptx, version, strlen(version))) != NULL; ptx += strlen(ptx)) {
        const char *named = strstr(ptx, target);
        const long number = named == NULL ? 0 : strtol(named + strlen(target), NULL, 10);
        if (number <= best_number || number > architecture) continue;
        best = ptx;
        best_number = number;
    }
    return best;
}

static cudaError_t load(cudaLibrary_t library, gp_sim_module **module) {
    const int device = standin_device();
    if (library->modules[device] == NULL) {
        const char *ptx = choose_ptx(library, standin_architecture(device));
        if (ptx == NULL)
            return standin_refuse(cudaErrorNoKernelImageForDevice,
                                  "there is no PTX for the device");
        if (gp_sim_load(ptx, strlen(ptx), NULL, &library->modules[device]) != GP_OK)
            return standin_refuse(cudaErrorInvalidPtx, "%s", gp_failure());
    }
    *module = library->modules[device];
    return cudaSuccess;
}

cudaError_t standin_find(const void *function, cudaKernel_t *found) {
    cudaKernel_t *place = &kernels;
    while (*place != NULL && *place != function && (*place)->stub != function)
        place = &(*place)->next;
    cudaKernel_t kernel = *place;
    if (kernel == NULL) return standin_refuse(cudaErrorInvalidDeviceFunction, "it is no kernel");
    // It moves to the front of the list, since it will be wanted again.
    *place = kernel->next;
    kernel->next = kernels;
    kernels = kernel;
    *found = kernel;
    const gp_sim_kernel **code = &kernel->code[standin_device()];
    if (*code != NULL) return cudaSuccess;
    gp_sim_module *module = NULL;
    TRY(load(kernel->library, &module));
    if (gp_sim_find(module, kernel->symbol, code) == GP_OK) return cudaSuccess;
    return standin_refuse(cudaErrorInvalidPtx, "%s", gp_failure());
}

// Calls `visit` with the symbol of each kernel that nvcc compiled.
EXPORTED void standin_list_kernels(void (*visit)(const char *symbol, bool has_run)) {
    LOCK();
    for (cudaKernel_t kernel = kernels; kernel != NULL; kernel = kernel->next)
        if (kernel->stub != NULL) visit(kernel->symbol, kernel->has_run);
}

// ---- What a kernel needs ----

static gp_sim_attributes describe(cudaKernel_t kernel) {
    return gp_sim_describe(kernel->code[standin_device()]);
}

int standin_most_dynamic_bytes(cudaKernel_t kernel) {
    const int opted = kernel->opted_shared_bytes[standin_device()];
    return opted > 0 ? opted : DEFAULT_SHARED_BYTES - describe(kernel).shared_bytes;
}

// PTX does not say how many registers a kernel takes, so they set no limit.
int standin_occupancy(cudaKernel_t kernel, int threads, size_t dynamic_bytes) {
    const int64_t shared_bytes = describe(kernel).shared_bytes + (int64_t)dynamic_bytes;
    if (threads < 1 || (int64_t)dynamic_bytes > standin_most_dynamic_bytes(kernel)) return 0;
    return (int)gp_min(gp_min(MOST_BLOCKS, MOST_THREADS / gp_round_up(threads, 32)),
                       standin_most_shared_bytes(standin_device()) /
                           gp_round_up(gp_max(shared_bytes, 1), 256));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned flags) {
    ENTER();
    cudaKernel_t kernel = NULL;
    TRY(standin_find(function, &kernel));
    *blocks = standin_occupancy(kernel, threads, shared_bytes);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t shared_bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
                                                                  shared_bytes, 0);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
    ENTER();
    cudaKernel_t kernel = NULL;
    TRY(standin_find(function, &kernel));
    const gp_sim_attributes code = describe(kernel);
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = code.shared_bytes,
        .maxThreadsPerBlock = code.most_threads,
        .ptxVersion = code.architecture,
        .binaryVersion = standin_architecture(standin_device()),
        .maxDynamicSharedSizeBytes = standin_most_dynamic_bytes(kernel)};
    return cudaSuccess;
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, enum cudaFuncAttribute attribute,
                                            int value, int device) {
    ENTER();
    TRY(standin_find(kernel, &kernel));
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return cudaSuccess; // a hint
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        return standin_refuse(cudaErrorNotSupported, "the stand-in lacks attribute %d", attribute);
    if (value > standin_most_shared_bytes(device) - describe(kernel).shared_bytes)
        return standin_refuse(cudaErrorInvalidValue, "%d bytes of shared memory do not fit", value);
    kernel->opted_shared_bytes[device] = value;
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute,
                                 int value) {
    return cudaKernelSetAttributeForDevice((cudaKernel_t)function, attribute, value,
                                           standin_device());
}

// ---- Libraries. gpuprim keeps each image alive, and never unloads one. ----

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image,
                                enum cudaJitOption *jit_options, void **jit_values,
                                unsigned jit_count, enum cudaLibraryOption *options, void **values,
                                unsigned count) {
    *library = new_library(image, strlen(image));
    return *library == NULL ? NO_HOST_MEMORY() : cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *symbol) {
    ENTER();
    *kernel = new_kernel(library, NULL, symbol);
    return *kernel == NULL ? NO_HOST_MEMORY() : standin_find(*kernel, kernel);
}

cudaError_t cudaLibraryGetGlobal(void **address, size_t *bytes, cudaLibrary_t library,
                                 const char *symbol) {
    ENTER();
    gp_sim_module *module = NULL;
    gp_sim_array variable;
    TRY(load(library, &module));
    if (gp_sim_variable(module, symbol, &variable) != GP_OK)
        return standin_refuse(cudaErrorSymbolNotFound, "%s", gp_failure());
    *bytes = variable.bytes;
    return standin_adopt(library, &variable, address);
}

cudaError_t cudaLibraryGetManaged(void **address, size_t *bytes, cudaLibrary_t library,
                                  const char *symbol) {
    return cudaLibraryGetGlobal(address, bytes, library, symbol);
}

// ---- What the code that nvcc generates calls ----
// NOLINTBEGIN(bugprone-reserved-identifier)

void *__cudaRegisterFatBinary(const __fatBinC_Wrapper_t *wrapper) {
    // The second word of a fat binary is the size of all that follows it.
    return new_library((const char *)&wrapper->data[2], wrapper->data[1]);
}

void __cudaRegisterFunction(cudaLibrary_t library, const void *stub, char *name, const char *symbol,
                            int thread_limit, uint3 *thread, uint3 *block_index, dim3 *block_size,
                            dim3 *grid_size, int *warp_size) {
    (void)new_kernel(library, stub, symbol); // if this fails, so does every launch of it
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    *kernel = (cudaKernel_t)stub; // standin_find takes either
    return cudaSuccess;
}

// The host touches no variable of our kernels.
void __cudaRegisterVar(void) {}
void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}

// NOLINTEND(bugprone-reserved-identifier)
