// A stand-in for the CUDA runtime, which lets the tests run csrc/cuda and the shipped kernels with
// no GPU. Kernels run on the simulator, on two devices that have the limits of a T4.
//
// It has only the calls that gpuprim makes, so a new one is a missing symbol until it is added
// here. One lock guards all of it, and queued work runs inside the calls that wait.
#ifndef STANDIN_H
#define STANDIN_H

#include <cuda_runtime_api.h>

#include "simulator/simulator.h"

// For what the tests call through ctypes.
#define EXPORTED __attribute__((visibility("default")))

enum {
    DEVICES = 2,
    MULTIPROCESSORS = 40,
    MOST_THREADS = 1024,             // of a block, and of a multiprocessor
    MOST_BLOCKS = 16,                // on a multiprocessor
    DEFAULT_SHARED_BYTES = 48 << 10, // for a kernel that has not opted in to more
};

// ---- errors.c ----

// Gives `error`, which becomes this thread's last, with the text for cudaGetErrorString.
cudaError_t standin_refuse(cudaError_t error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

// For queued work that fails. No more of it runs, and every later call gives the same error.
void standin_fault(cudaError_t error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
cudaError_t standin_sticky_error(void);

cudaError_t standin_lock(void); // gives the sticky error
void standin_unlock(const cudaError_t *unused);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        const cudaError_t tried = (call);                                                          \
        if (tried != cudaSuccess) return tried;                                                    \
    } while (0)

// Holds the lock until the function returns. ENTER also returns at once after a fault.
#define LOCK()                                                                                     \
    __attribute__((cleanup(standin_unlock), unused)) const cudaError_t sticky = standin_lock()
#define ENTER()                                                                                    \
    LOCK();                                                                                        \
    TRY(sticky)

#define NO_HOST_MEMORY() standin_refuse(cudaErrorMemoryAllocation, "the host is out of memory")

// ---- devices.c ----

int standin_device(void);             // this thread's current one
int standin_architecture(int device); // of the PTX that it runs, such as 75

// For a block, and for a multiprocessor: a T4's, or with compute_80 an A10's.
int standin_most_shared_bytes(int device);

// ---- schedule.c ----

// Queued work is numbered from 1, so 0 is work that has always been done.
typedef uint64_t ticket;

// `run` gets a copy of the `bytes` at `arguments`, unless it is NULL.
typedef struct work {
    void (*run)(const void *arguments);
    const void *arguments;
    size_t bytes;
} work;

#define WORK(run, arguments) ((work){run, &(arguments), sizeof(arguments)})

// The work will run after `*last` and `other`, and its own ticket replaces `*last`.
cudaError_t standin_schedule(int device, work item, ticket *last, ticket other);
cudaError_t standin_wait(ticket awaited);
cudaError_t standin_wait_for_device(int device);
bool standin_poll(ticket awaited); // whether it is done, as it will be after a few polls

// ---- streams.c ----

struct CUstream_st {
    struct CUstream_st *next;
    int device;
    ticket last;
    cudaGraph_t capture; // the graph that it is capturing, or NULL
};

// Checks the handle, and replaces that of the default stream with the current device's own.
cudaError_t standin_resolve(cudaStream_t *stream);
cudaError_t standin_enqueue(cudaStream_t stream, work item);

// ---- graphs.c ----

cudaError_t standin_capture(cudaGraph_t graph, work item);

// Each gives an error, and spoils the capture, if the call that it names is not allowed now.
cudaError_t standin_forbid_in_capture(cudaStream_t stream, const char *call);
cudaError_t standin_forbid_in_any_capture(const char *call);
cudaError_t standin_forbid_unless_relaxed(const char *call);

// ---- memory.c ----

typedef struct block {
    struct block *next;
    char *address, *data; // as the device sees it, and as the host does
    size_t bytes;
    size_t usable; // how much of it the work that runs now may touch
    int device;
    bool is_pinned, is_freed;
    cudaLibrary_t library; // whose variable it is, or NULL
} block;

block *standin_block_at(const void *address); // or NULL

// In stream order, makes this much of a block usable, and fills it with garbage.
cudaError_t standin_set_usable(void *address, size_t bytes, cudaStream_t stream);

// Makes a library's variable a block of the current device.
cudaError_t standin_adopt(cudaLibrary_t library, const gp_sim_array *variable, void **address);

// All memory, as a kernel on this device sees it, except the variables of its own library, which
// the simulator adds. The caller frees the list.
gp_sim_array *standin_arrays(int device, cudaLibrary_t library, int *count);

// ---- modules.c ----

// A kernel. Each device has its own code for it.
struct CUkern_st {
    struct CUkern_st *next;
    cudaLibrary_t library;
    const void *stub; // the host's name for it, if nvcc compiled it
    char *symbol;
    const gp_sim_kernel *code[DEVICES];
    int opted_shared_bytes[DEVICES];
    bool has_run;
};

// Finds a kernel by its handle or its stub, and decodes it for the current device.
cudaError_t standin_find(const void *function, cudaKernel_t *kernel);
int standin_most_dynamic_bytes(cudaKernel_t kernel);
int standin_occupancy(cudaKernel_t kernel, int threads, size_t dynamic_bytes);

#endif
