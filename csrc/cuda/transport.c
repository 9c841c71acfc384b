// Moving chunks between the host and a GPU. Each call borrows a *link*: pinned staging memory, and
// a stream each for uploads, kernels and downloads, so that those overlap. Idle links are cached.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/signal.h"
#include "cuda/internal.h"
#include "runtime/host_memory.h"
#include "runtime/threads.h"

// Idle links beyond this much pinned memory are destroyed.
#define MOST_IDLE_BYTES (256 * GP_MIB)
#define LEAST_STAGING_BYTES (64 * GP_KIB)

enum { COMPUTE, UP, DOWN, STREAMS };
enum { HANDOVER = GP_SLOTS, EVENTS };

typedef struct cuda_link {
    gp_link shared;
    struct cuda_link *next; // among the idle links
    int device;
    size_t staging_bytes;
    cudaStream_t streams[STREAMS];
    cudaEvent_t events[EVENTS]; // one for each slot, and one to order a stream after another
    uint32_t *counter;          // NULL until it is asked for
} cuda_link;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cuda_link *idle;
static size_t idle_bytes;

static gp_status pin(char *pages, size_t bytes) {
    GP_TRY(gp_fail_if_told(bytes));
    gp_touch_pages(pages, bytes);
    gp_status status =
        GP_CUDA(cudaHostRegister, pages, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped);
    if (status == GP_OK) gp_counters[GP_PINNED_BYTES] += (int64_t)bytes;
    if (status != GP_OUT_OF_MEMORY) return status;
    return gp_fail(status, "could not pin %zu bytes of host memory", bytes);
}

gp_status gp_cuda_pin(int device, char *pages, size_t bytes) {
    GP_RETURN_WITHIN(device, pin(pages, bytes));
}

gp_status gp_cuda_unpin(int device, char *pages, size_t bytes) {
    gp_counters[GP_PINNED_BYTES] -= (int64_t)bytes;
    if (gp_cuda_forked()) return GP_OK;
    GP_RETURN_WITHIN(device, GP_CUDA(cudaHostUnregister, pages));
}

static gp_status free_staging(cuda_link *link) {
    if (link->staging_bytes == 0) return GP_OK;
    gp_status status = gp_cuda_unpin(link->device, link->shared.staging, link->staging_bytes);
    gp_unmap_pages(link->shared.staging, link->staging_bytes);
    link->staging_bytes = 0;
    return status;
}

static gp_status grow_staging(cuda_link *link, size_t needed) {
    size_t bytes = gp_round_up((int64_t)needed,
                               needed <= LEAST_STAGING_BYTES ? LEAST_STAGING_BYTES : GP_HUGE_PAGE);
    GP_TRY(free_staging(link));
    GP_TRY(gp_map_pages(bytes, &link->shared.staging));
    // Keep it out of forks: a child could not use it, and copying pinned pages makes a fork slow.
    madvise(link->shared.staging, bytes, MADV_DONTFORK);
    gp_status status = gp_cuda_pin(link->device, link->shared.staging, bytes);
    if (status != GP_OK) {
        gp_unmap_pages(link->shared.staging, bytes);
        return status;
    }
    link->staging_bytes = bytes;
    return GP_CUDA(cudaHostGetDevicePointer, (void **)&link->shared.mapped_staging,
                   link->shared.staging, 0);
}

static gp_status destroy(cuda_link *link) {
    gp_status status = free_staging(link);
    for (int k = 0; k < STREAMS && link->streams[k] != NULL; k++)
        status = gp_first_failure(status, GP_CUDA(cudaStreamDestroy, link->streams[k]));
    for (int k = 0; k < EVENTS && link->events[k] != NULL; k++)
        status = gp_first_failure(status, GP_CUDA(cudaEventDestroy, link->events[k]));
    if (link->counter != NULL) status = gp_first_failure(status, GP_CUDA(cudaFree, link->counter));
    free(link);
    return status;
}

static gp_status equip(cuda_link *link, size_t staging_bytes) {
    for (int k = 0; k < STREAMS; k++)
        if (link->streams[k] == NULL)
            GP_TRY(GP_CUDA(cudaStreamCreateWithFlags, &link->streams[k], cudaStreamNonBlocking));
    for (int k = 0; k < EVENTS; k++)
        if (link->events[k] == NULL)
            GP_TRY(GP_CUDA(cudaEventCreateWithFlags, &link->events[k], cudaEventDisableTiming));
    link->shared.stream = link->streams[COMPUTE];
    return staging_bytes > link->staging_bytes ? grow_staging(link, staging_bytes) : GP_OK;
}

static cuda_link *take_idle(int device) {
    pthread_mutex_lock(&lock);
    cuda_link **place = &idle;
    while (*place != NULL && (*place)->device != device) place = &(*place)->next;
    cuda_link *link = *place;
    if (link != NULL) {
        *place = link->next;
        idle_bytes -= link->staging_bytes;
    }
    pthread_mutex_unlock(&lock);
    return link;
}

static gp_status open_link(const gp_queue *queue, size_t staging_bytes, gp_link **opened) {
    cuda_link *link = take_idle(queue->device);
    if (link == NULL) link = calloc(1, sizeof *link);
    if (link == NULL) return gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory");
    link->device = queue->device;
    gp_status status = equip(link, staging_bytes);
    if (status != GP_OK) return gp_first_failure(status, destroy(link));
    *opened = &link->shared;
    return GP_OK;
}

static gp_status close_link(gp_link *shared) {
    cuda_link *link = (cuda_link *)shared;
    pthread_mutex_lock(&lock);
    bool kept = idle_bytes + link->staging_bytes <= MOST_IDLE_BYTES;
    if (kept) {
        link->next = idle;
        idle = link;
        idle_bytes += link->staging_bytes;
    }
    pthread_mutex_unlock(&lock);
    return kept ? GP_OK : destroy(link);
}

gp_status gp_cuda_trim_links(int device) {
    for (cuda_link *link = take_idle(device); link != NULL; link = take_idle(device))
        GP_TRY(destroy(link));
    return GP_OK;
}

static bool is_pinned_byte(const char *byte) {
    struct cudaPointerAttributes attributes;
    return GP_CUDA(cudaPointerGetAttributes, &attributes, byte) == GP_OK &&
           attributes.type == cudaMemoryTypeHost;
}

static bool is_pinned(const void *data, size_t bytes) {
    return is_pinned_byte(data) && is_pinned_byte((const char *)data + bytes - 1);
}

static gp_status order(cuda_link *link, cudaStream_t first, cudaStream_t second) {
    GP_TRY(GP_CUDA(cudaEventRecord, link->events[HANDOVER], first));
    return GP_CUDA(cudaStreamWaitEvent, second, link->events[HANDOVER], 0);
}

static gp_status begin(gp_link *shared, const gp_queue *queue) {
    cuda_link *link = (cuda_link *)shared;
    return order(link, queue->stream, link->streams[UP]);
}

static gp_status upload(gp_link *shared, const gp_queue *queue, void *to, const void *from,
                        size_t bytes) {
    cuda_link *link = (cuda_link *)shared;
    GP_TRY(GP_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyHostToDevice, link->streams[UP]));
    return order(link, link->streams[UP], queue->stream);
}

static gp_status download(gp_link *shared, const gp_queue *queue, int slot, void *to,
                          const void *from, size_t bytes) {
    cuda_link *link = (cuda_link *)shared;
    if (bytes == 0) return GP_CUDA(cudaEventRecord, link->events[slot], queue->stream);
    GP_TRY(order(link, queue->stream, link->streams[DOWN]));
    GP_TRY(GP_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToHost, link->streams[DOWN]));
    return GP_CUDA(cudaEventRecord, link->events[slot], link->streams[DOWN]);
}

static gp_status wait_for_slot(gp_link *shared, int slot) {
    return GP_CUDA(cudaEventSynchronize, ((cuda_link *)shared)->events[slot]);
}

static bool arrives_within(const int64_t *signal, double seconds) {
    for (const double end = gp_now() + seconds;
         __atomic_load_n(signal, __ATOMIC_ACQUIRE) == GP_PENDING;)
        if (gp_now() >= end) return false;
    return true;
}

// A signal from an idle GPU is there in a few microseconds, and needs no call of CUDA. After that
// an event watches for a fault, and a long wait is left to CUDA, which the user may have told to
// sleep.
static gp_status poll_signal(gp_link *shared, const gp_queue *queue, const int64_t *signal) {
    const double unwatched_seconds = 20e-6, query_seconds = 5e-6;
    enum { MOST_QUERIES = 200 };
    if (arrives_within(signal, unwatched_seconds)) return GP_OK;
    cudaEvent_t end = ((cuda_link *)shared)->events[HANDOVER];
    GP_TRY(GP_CUDA(cudaEventRecord, end, queue->stream));
    for (int k = 0; k < MOST_QUERIES; k++) {
        if (arrives_within(signal, query_seconds)) return GP_OK;
        const cudaError_t error = cudaEventQuery(end);
        if (error != cudaErrorNotReady) return gp_cuda_check(error, "cudaEventQuery");
    }
    return GP_CUDA(cudaEventSynchronize, end);
}

static gp_status lend_counter(gp_link *shared, const gp_queue *queue, uint32_t **word) {
    cuda_link *link = (cuda_link *)shared;
    if (link->counter == NULL) {
        void *made = NULL;
        GP_TRY(GP_CUDA(cudaMalloc, &made, sizeof **word));
        const gp_status status = GP_CUDA(cudaMemsetAsync, made, 0, sizeof **word, queue->stream);
        if (status != GP_OK) return gp_first_failure(status, GP_CUDA(cudaFree, made));
        link->counter = made;
    }
    *word = link->counter;
    return GP_OK;
}

static gp_status drain(gp_link *shared, const gp_queue *queue) {
    cuda_link *link = (cuda_link *)shared;
    GP_TRY(GP_CUDA(cudaStreamSynchronize, link->streams[UP]));
    GP_TRY(GP_CUDA(cudaStreamSynchronize, queue->stream));
    return GP_CUDA(cudaStreamSynchronize, link->streams[DOWN]);
}

const gp_transport gp_cuda_transport = {
    .open = open_link,
    .close = close_link,
    .room = gp_cuda_room,
    .free_bytes = gp_cuda_free_bytes,
    .is_pinned = is_pinned,
    .begin = begin,
    .upload = upload,
    .download = download,
    .wait = wait_for_slot,
    .poll = poll_signal,
    .counter = lend_counter,
    .drain = drain,
};
