// Host memory for results and scratch. Page faults cost more than filling a result does, so large
// blocks are recycled through a pool that the `host_pool_limit` setting bounds.
#ifndef GP_RUNTIME_HOST_MEMORY_H
#define GP_RUNTIME_HOST_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/settings.h"
#include "runtime/status.h"

#define GP_POOLED_BYTES GP_MIB
#define GP_HUGE_PAGE (2 * GP_MIB)

typedef struct gp_range {
    char *start;
    int64_t bytes;
} gp_range;

// As for a GPU's memory, since a simulated kernel may rely on it.
enum { GP_BLOCK_ALIGNMENT = 256 };

gp_status gp_host_allocate(size_t bytes, void **block);
void gp_host_release(void *block);

// The size that the block was asked for.
size_t gp_host_size(const void *block);

// Whether the block's pages have yet to be touched.
bool gp_host_is_fresh(const void *block);

// Tries to make the whole block zeros without writing them: the system then clears each page when
// it is first used, as for calloc. That is done only for a large block.
bool gp_host_clear_lazily(void *block);

// Frees idle blocks until the pool is within its limit, or all of them.
void gp_host_trim(bool everything);

// Anonymous memory from mmap, on transparent huge pages where the system grants them.
gp_status gp_map_pages(size_t bytes, char **pages);
void gp_unmap_pages(char *pages, size_t bytes);

// Prefaults pages on all threads, a huge page at a time, and overwrites their contents. Without
// this, threads that fill neighbouring parts of fresh memory would each clear the same huge page.
void gp_touch_pages(char *pages, size_t bytes);

#endif
