// Device memory: a pool of CUDA's stream-ordered allocator (cudaMallocFromPoolAsync) for each GPU,
// with free lists of small blocks and a cache of the latest larger ones in front of it.
#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "core/bits.h"
#include "cuda/internal.h"
#include "runtime/settings.h"

// Asking the driver costs as much as a small kernel, so a few blocks of each power-of-two size up
// to 1 MiB are kept. They were freed on the default stream, and are only reused there.
enum { SMALLEST_BITS = 9, LARGEST_BITS = 20, BLOCKS_A_SIZE = 8 };

// So are the latest larger blocks, for requests of just their size, as a loop makes. Work on a
// block that is too large for this cache takes long enough to hide the driver's time.
enum { MOST_RECENT = 16, LARGEST_RECENT = 64 << 20, MOST_RECENT_BYTES = 128 << 20 };

// The pool keeps at most this fraction of the GPU's memory idle.
enum { IDLE_SHARE = 8 };

typedef struct free_list {
    int count;
    void *blocks[BLOCKS_A_SIZE];
} free_list;

typedef struct recent_blocks {
    int count;
    int64_t bytes;
    struct {
        void *block;
        int64_t size;
    } entries[MOST_RECENT]; // oldest first
} recent_blocks;

typedef struct heap {
    cudaMemPool_t pool;
    int64_t capacity; // of the GPU
    int64_t live;
    free_list free_lists[LARGEST_BITS + 1];
    recent_blocks recent;
} heap;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static heap heaps[GP_MAX_GPUS];

static int64_t rounded(size_t bytes) {
    int bits = (int)gp_max(gp_ceil_log2(gp_max((int64_t)bytes, 1)), SMALLEST_BITS);
    return bits <= LARGEST_BITS ? (int64_t)1 << bits : (int64_t)bytes;
}

static free_list *free_list_for(const gp_queue *queue, int64_t size) {
    int bits = gp_ceil_log2(size);
    return queue->stream == NULL && bits <= LARGEST_BITS ? &heaps[queue->device].free_lists[bits]
                                                         : NULL;
}

static void account(heap *h, int64_t change) {
    h->live += change;
    gp_counters[GP_DEVICE_BYTES] += change;
}

// The pool's release threshold counts memory in use as well as idle memory, so it has to be updated
// as the live bytes change.
static gp_status bound_idle_memory(const heap *h) {
    uint64_t keep = gp_min(h->live + h->capacity / IDLE_SHARE,
                           gp_setting_or(GP_DEVICE_MEMORY_LIMIT, INT64_MAX));
    return GP_CUDA(cudaMemPoolSetAttribute, h->pool, cudaMemPoolAttrReleaseThreshold, &keep);
}

static gp_status create_pool(heap *h, int device) {
    size_t available = 0;
    size_t capacity = 0;
    GP_TRY(GP_CUDA(cudaMemGetInfo, &available, &capacity));
    h->capacity = (int64_t)capacity;
    struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {cudaMemLocationTypeDevice, device}};
    GP_TRY(GP_CUDA(cudaMemPoolCreate, &h->pool, &properties));
    return bound_idle_memory(h);
}

static void *remove_recent(recent_blocks *r, int k) {
    void *block = r->entries[k].block;
    r->bytes -= r->entries[k].size;
    memmove(&r->entries[k], &r->entries[k + 1], (--r->count - k) * sizeof *r->entries);
    return block;
}

// Returns the oldest recent blocks to the pool, until no more than these are left.
static gp_status evict_recent(heap *h, int count, int64_t bytes) {
    recent_blocks *r = &h->recent;
    if (r->count <= count && r->bytes <= bytes) return GP_OK;
    while (r->count > count || r->bytes > bytes)
        GP_TRY(GP_CUDA(cudaFreeAsync, remove_recent(r, 0), NULL));
    return bound_idle_memory(h);
}

// The bytes that recent blocks may take. Under a limit, nothing is held back from the pool.
static int64_t room_for_recent(void) {
    return gp_setting_or(GP_DEVICE_MEMORY_LIMIT, INT64_MAX) == INT64_MAX ? MOST_RECENT_BYTES : 0;
}

// NULL if no block of this size is cached.
static void *take_cached(const gp_queue *queue, int64_t size) {
    free_list *s = free_list_for(queue, size);
    if (s != NULL) return s->count > 0 ? s->blocks[--s->count] : NULL;
    recent_blocks *r = &heaps[queue->device].recent;
    for (int k = r->count - 1; k >= 0 && queue->stream == NULL; k--)
        if (r->entries[k].size == size) return remove_recent(r, k);
    return NULL;
}

// Sets `block` to NULL if it is cached.
static gp_status offer_to_cache(const gp_queue *queue, int64_t size, void **block) {
    heap *h = &heaps[queue->device];
    free_list *s = free_list_for(queue, size);
    if (s != NULL) {
        if (s->count == BLOCKS_A_SIZE) return GP_OK;
        s->blocks[s->count++] = *block;
    } else {
        const int64_t room = room_for_recent();
        if (queue->stream != NULL || size > gp_min(room, LARGEST_RECENT))
            return size > GP_MIB ? bound_idle_memory(h) : GP_OK;
        GP_TRY(evict_recent(h, MOST_RECENT - 1, room - size));
        h->recent.entries[h->recent.count].block = *block;
        h->recent.entries[h->recent.count++].size = size;
        h->recent.bytes += size;
    }
    *block = NULL;
    return GP_OK;
}

// Checks the limit, counts the block as live, and takes it from a cache if one is there.
static gp_status claim(const gp_queue *queue, int64_t size, void **block) {
    heap *h = &heaps[queue->device];
    if (h->pool == NULL) GP_TRY(create_pool(h, queue->device));
    int64_t limit = gp_setting_or(GP_DEVICE_MEMORY_LIMIT, h->capacity);
    if (size > limit - h->live)
        return gp_fail(GP_OUT_OF_MEMORY,
                       "could not allocate %" PRId64 " bytes on cuda:%d: gpuprim holds %" PRId64
                       " bytes there, and %s is %" PRId64,
                       size, queue->device, h->live,
                       limit == h->capacity ? "the GPU's memory" : "device_memory_limit", limit);
    if (queue->stream == NULL) GP_TRY(evict_recent(h, MOST_RECENT, room_for_recent()));
    account(h, size);
    *block = take_cached(queue, size);
    return GP_OK;
}

static gp_status take_from_pool(const gp_queue *queue, int64_t size, void **block) {
    cudaMemPool_t pool = heaps[queue->device].pool;
    gp_status status = GP_CUDA(cudaMallocFromPoolAsync, block, size, pool, queue->stream);
    if (status != GP_OUT_OF_MEMORY) return status;
    GP_TRY(gp_cuda_trim_pool(queue->device));
    status = GP_CUDA(cudaMallocFromPoolAsync, block, size, pool, queue->stream);
    // A pool grows by tens of MiB at a time, so a small block may still fit outside it.
    if (status == GP_OUT_OF_MEMORY) status = GP_CUDA(cudaMalloc, block, size);
    if (status != GP_OUT_OF_MEMORY) return status;
    size_t available = 0;
    size_t capacity = 0;
    GP_TRY(GP_CUDA(cudaMemGetInfo, &available, &capacity));
    return gp_fail(GP_OUT_OF_MEMORY,
                   "could not allocate %" PRId64 " bytes on cuda:%d: %zu of its %zu bytes are free",
                   size, queue->device, available, capacity);
}

gp_status gp_pool_take(const gp_queue *queue, size_t bytes, void **block) {
    const int64_t size = rounded(bytes);
    *block = NULL;
    GP_TRY(gp_fail_if_told(bytes));
    pthread_mutex_lock(&lock);
    gp_status status = claim(queue, size, block);
    pthread_mutex_unlock(&lock);
    if (status != GP_OK || *block != NULL) return status;

    status = take_from_pool(queue, size, block);
    pthread_mutex_lock(&lock);
    if (status != GP_OK) {
        *block = NULL;
        account(&heaps[queue->device], -size);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

gp_status gp_pool_give(const gp_queue *queue, void *block, size_t bytes) {
    const int64_t size = rounded(bytes);
    pthread_mutex_lock(&lock);
    account(&heaps[queue->device], -size);
    const gp_status status = offer_to_cache(queue, size, &block);
    pthread_mutex_unlock(&lock);
    if (block == NULL) return status;
    return gp_first_failure(status, GP_CUDA(cudaFreeAsync, block, queue->stream));
}

int64_t gp_cuda_room(const gp_queue *queue) {
    pthread_mutex_lock(&lock);
    const int64_t live = heaps[queue->device].live;
    pthread_mutex_unlock(&lock);
    return gp_setting_or(GP_DEVICE_MEMORY_LIMIT, INT64_MAX) - live;
}

gp_status gp_cuda_free_bytes(int64_t *bytes) {
    size_t available = 0;
    size_t capacity = 0;
    GP_TRY(GP_CUDA(cudaMemGetInfo, &available, &capacity));
    *bytes = (int64_t)available;
    return GP_OK;
}

gp_status gp_cuda_trim_pool(int device) {
    heap *h = &heaps[device];
    pthread_mutex_lock(&lock);
    cudaMemPool_t pool = h->pool;
    gp_status status = evict_recent(h, 0, 0);
    for (free_list *s = h->free_lists; s <= h->free_lists + LARGEST_BITS; s++)
        while (s->count > 0)
            status = gp_first_failure(status, GP_CUDA(cudaFreeAsync, s->blocks[--s->count], NULL));
    pthread_mutex_unlock(&lock);
    if (status != GP_OK || pool == NULL) return status;
    // Blocks are idle only once the work that was queued before their release has run.
    GP_TRY(gp_cuda_wait_for_device());
    return GP_CUDA(cudaMemPoolTrimTo, pool, 0);
}
