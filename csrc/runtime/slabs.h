// Reading an array on disk. Its library decodes whole *file chunks*, which a job's own chunks
// seldom match. So it is read in *slabs*, which are boxes of whole file chunks, and a call keeps
// the latest slabs for as long as they fit. Each file chunk is then decoded once.
#ifndef GP_RUNTIME_SLABS_H
#define GP_RUNTIME_SLABS_H

#include "runtime/lattice.h"

// The slabs of all of a call's files. It starts as zeros.
typedef struct gp_slab_cache {
    struct gp_slab *latest;
    int64_t bytes;
    int file_count;
} gp_slab_cache;

// Its callbacks run on the thread that made the call.
typedef struct gp_file {
    int64_t chunk[GP_MAX_DIMS]; // the shape of a file chunk, or ones if it has none
    gp_slab_cache *cache;
    // Reads the box [first, end), and describes it in `elements`, which last until `release`.
    gp_status (*read)(void *context, const int64_t *first, const int64_t *end, gp_tensor *elements,
                      void **handle);
    void (*release)(void *handle);
    void *context;
    // If `is_walked`, the job at hand reads most of the box [first, end), in C order or backward.
    bool is_walked;
    int64_t first[GP_MAX_DIMS], end[GP_MAX_DIMS];
} gp_file;

// Says that the job at hand walks through this view of `whole`, besides any since `is_walked` was
// cleared.
void gp_file_expect(gp_file *file, const gp_tensor *whole, const gp_copy *view);

// Does a copy whose `from` is a view of `whole`, which has the file's shape, in C order.
gp_status gp_file_copy(const gp_file *file, const gp_tensor *whole, const gp_copy *copy);

// If the last dimensions, with `columns` elements in all, are cut into strips: the least width that
// keeps file chunks whole.
int64_t gp_file_strip(const gp_file *file, const gp_tensor *whole, int64_t columns);

void gp_slab_cache_clear(gp_slab_cache *cache);

#endif
