// The host memory pool: small blocks come from malloc, and large ones from a list of idle mappings.
#include "runtime/host_memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "core/bits.h"
#include "runtime/threads.h"

enum { HEADER_BYTES = GP_BLOCK_ALIGNMENT };

// Stands just before each block.
typedef struct header {
    struct header *next; // among the idle blocks, most recently used first
    size_t size;
    size_t mapped;     // or 0 for a block from malloc
    void *from_malloc; // what free() takes
    bool fresh;
} header;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static header *idle;

static void acquire(void) { pthread_mutex_lock(&lock); }

static void unlock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(acquire, unlock, unlock);
}

static header *header_of(const void *block) { return (header *)((char *)block - HEADER_BYTES); }

static size_t whole_pages(size_t bytes) { return gp_round_up((int64_t)bytes, getpagesize()); }

static gp_status refuse(size_t bytes) {
    return gp_fail(GP_OUT_OF_MEMORY, "could not allocate %zu bytes of host memory", bytes);
}

static int64_t system_memory(bool with_swap) {
    struct sysinfo system;
    if (sysinfo(&system) != 0) return INT64_MAX / 2;
    return (int64_t)(system.totalram + (with_swap ? system.totalswap : 0)) * system.mem_unit;
}

gp_status gp_map_pages(size_t bytes, char **pages) {
    // A system that overcommits would grant it, and kill the process once it was filled.
    if (bytes > (size_t)system_memory(true)) return refuse(bytes);
    size_t size = whole_pages(bytes);
    char *start =
        mmap(NULL, size + GP_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return refuse(bytes);
    size_t lead = -(uintptr_t)start % GP_HUGE_PAGE;
    if (lead > 0) munmap(start, lead);
    munmap(start + lead + size, GP_HUGE_PAGE - lead);
    *pages = start + lead;
    madvise(*pages, size, MADV_HUGEPAGE);
    return GP_OK;
}

void gp_unmap_pages(char *pages, size_t bytes) { munmap(pages, whole_pages(bytes)); }

static void touch_huge_page(void *context, int64_t index) {
    const gp_range *all = context;
    int64_t end = gp_min((index + 1) * GP_HUGE_PAGE, all->bytes);
    for (int64_t at = index * GP_HUGE_PAGE; at < end; at += 4 * GP_KIB) all->start[at] = 0;
}

void gp_touch_pages(char *pages, size_t bytes) {
    gp_range all = {pages, (int64_t)bytes};
    gp_parallel_for(gp_ceil_div(all.bytes, GP_HUGE_PAGE), touch_huge_page, &all);
}

// Every release asks for it, which must not cost a system call.
static int64_t pool_limit(void) {
    static _Atomic int64_t automatic;
    if (automatic == 0) automatic = gp_min(system_memory(false) / 8, 4 * GP_GIB);
    return gp_setting_or(GP_HOST_POOL_LIMIT, automatic);
}

void gp_host_trim(bool everything) {
    int64_t room = everything ? 0 : pool_limit();
    header *evicted = NULL;
    acquire();
    for (header **link = &idle; *link != NULL;) {
        header *block = *link;
        if ((int64_t)block->size <= room) {
            room -= (int64_t)block->size;
            link = &block->next;
        } else {
            *link = block->next;
            block->next = evicted;
            evicted = block;
        }
    }
    unlock();
    while (evicted != NULL) {
        header *block = evicted;
        evicted = block->next;
        gp_unmap_pages((char *)block, block->mapped);
    }
}

// An idle block serves a request that fills at least four fifths of it.
static header *reuse(size_t needed) {
    acquire();
    header **link = &idle;
    while (*link != NULL && ((*link)->mapped < needed || (*link)->mapped > needed + needed / 4))
        link = &(*link)->next;
    header *block = *link;
    if (block != NULL) *link = block->next;
    unlock();
    return block;
}

gp_status gp_host_allocate(size_t bytes, void **block) {
    GP_TRY(gp_fail_if_told(bytes));
    if (bytes > INT64_MAX / 2) return refuse(bytes);
    size_t needed = gp_round_up((int64_t)bytes + HEADER_BYTES, HEADER_BYTES);
    header *found = NULL;
    if (bytes < GP_POOLED_BYTES) {
        // glibc's aligned_alloc does not reuse a freed block for one of the same size. A call that
        // takes scratch for each chunk would then hold many times what it needs.
        char *start = malloc(needed + HEADER_BYTES);
        if (start == NULL) return refuse(bytes);
        found = (header *)(start + -(uintptr_t)start % HEADER_BYTES);
        *found = (header){.from_malloc = start};
    } else if ((found = reuse(needed)) == NULL) {
        char *pages = NULL;
        if (gp_map_pages(needed, &pages) != GP_OK) gp_host_trim(true);
        if (pages == NULL) (void)gp_map_pages(needed, &pages);
        if (pages == NULL) return refuse(bytes);
        found = (header *)pages;
        *found = (header){.mapped = needed, .fresh = true};
    }
    found->size = bytes;
    *block = (char *)found + HEADER_BYTES;
    return GP_OK;
}

void gp_host_release(void *block) {
    if (block == NULL) return;
    header *freed = header_of(block);
    if (freed->mapped == 0) {
        free(freed->from_malloc);
        return;
    }
    freed->fresh = false;
    freed->size = freed->mapped - HEADER_BYTES;
    acquire();
    freed->next = idle;
    idle = freed;
    unlock();
    gp_host_trim(false);
}

size_t gp_host_size(const void *block) { return header_of(block)->size; }

bool gp_host_is_fresh(const void *block) { return header_of(block)->fresh; }

bool gp_host_clear_lazily(void *block) {
    // From this size on glibc's calloc always maps new pages too.
    if (gp_host_size(block) < 32 * GP_MIB) return false;
    header *own = header_of(block);
    if (own->fresh) return true;
    // The header is in the first page.
    const size_t page = getpagesize();
    memset(block, 0, page - HEADER_BYTES);
    return madvise((char *)own + page, own->mapped - page, MADV_DONTNEED) == 0;
}
