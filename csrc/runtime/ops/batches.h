// Taking host arrays through an engine in *batches*, for work that the pipeline cannot cut into
// chunks: the data decides where a batch ends, or a batch is far larger than a staging buffer.
#ifndef GP_RUNTIME_OPS_BATCHES_H
#define GP_RUNTIME_OPS_BATCHES_H

#include "runtime/ops/run.h"

// ---- How large ----

// For tests: if positive, no batch has more elements, and both engines cut host arrays into them.
extern _Atomic int64_t gp_batch_limit;

static inline bool gp_is_over_batch_limit(const gp_run *run, int64_t elements) {
    return run->on_host && gp_batch_limit > 0 && elements > gp_batch_limit;
}

// First guesses at a batch's elements, given the bytes of input and output that each has. The first
// is what `device_memory_limit` may allow. The second is what a streamed call should take.
int64_t gp_largest_batch(const gp_run *run, int element_bytes);
int64_t gp_streamed_batch(const gp_run *run, int element_bytes, int64_t total);

// For quantiles and partitions, an array that the engine cannot use where it is goes there in
// batches of whole lines. This is a first guess at their bytes.
int64_t gp_batch_bytes(const gp_run *run);

// Whether a call on host arrays failed because the GPU has too little room for so many elements.
bool gp_lacked_room(const gp_run *run, gp_status status, int64_t elements);

// The engine alone knows what scratch it needs. So while memory runs out, this frees an attempt's
// scratch and starts it again with half of `most`. An attempt lowers that to what it has used.
gp_status gp_shrink_until_it_fits(gp_run *run, int64_t most, void *context,
                                  gp_status (*attempt)(gp_run *run, void *context, int64_t *most));

// ---- Batches of rows ----

// Calls `work` for each stretch of at most `most` of the rows, in order, and reports its progress
// as one pass. It ends early once `*is_over` is true, unless that is NULL.
gp_status
gp_for_each_batch(gp_run *run, int64_t rows, int64_t most, const bool *is_over, void *context,
                  gp_status (*work)(gp_run *run, void *context, int64_t first, int64_t count));

// The same for each block of an array, in C order. `side` is the shape of a full one.
gp_status gp_for_each_block(gp_run *run, const gp_tensor *array, const int64_t *side, void *context,
                            gp_status (*work)(gp_run *run, void *context, const int64_t *first,
                                              const int64_t *shape));

// ---- Batches of lines ----

// Fills `out`, which is on the host, in pieces of whole lines: at least one, and else at most
// `most` elements. `work` makes the lines of a piece in scratch, and all its scratch is then freed.
gp_status gp_fill_by_lines(gp_run *run, const gp_tensor *out, int64_t most, const void *context,
                           gp_status (*work)(gp_run *run, const void *context,
                                             const gp_pieces *piece, gp_tensor *lines));

// ---- Batches of 1-d arrays. Each is uploaded while the results of the last are downloaded. ----

enum { GP_BATCH_ARRAYS = 2 };

typedef struct gp_batch {
    int64_t first, count;            // its stretch of the results
    gp_tensor from[GP_BATCH_ARRAYS]; // its inputs on the host
    gp_dtype reads[GP_BATCH_ARRAYS]; // the dtypes to which they are converted
    int inputs, outputs;             // how many it has, which may be none
    gp_tensor in[GP_BATCH_ARRAYS];   // dense scratch on the engine, which `work` frees
    gp_tensor out[GP_BATCH_ARRAYS];  // the same, which is freed once it has been stored
} gp_batch;

// Fills or empties `staged`, which is a dense stretch of one of a batch's arrays, from `first` on.
typedef gp_status (*gp_stage)(gp_run *run, void *context, const gp_batch *batch, int array,
                              int64_t first, const gp_tensor *staged);

typedef struct gp_batching {
    int64_t total; // the length of the results
    void *context;
    // Given `first`, sets `count`, which is positive, `inputs`, `from` and `reads`.
    gp_status (*plan)(void *context, gp_batch *batch);
    // Given `in`, makes `out` and sets `outputs`.
    gp_status (*work)(gp_run *run, void *context, gp_batch *batch);
    // If NULL, inputs are copied from `from`, and outputs to `results`. Inputs of one length are
    // loaded in turns, a stretch of each. A batch is stored after it has been loaded in full.
    gp_stage load, store;
    const gp_tensor *results;
} gp_batching;

// It reports its progress as one pass.
gp_status gp_run_batches(gp_run *run, const gp_batching *batching);

// ---- Host arrays ----

// Makes a tensor of the dtype and shape that `result` has. If it is on the host, its pages are
// prefaulted for batches to fill.
gp_status gp_new_batched_result(gp_run *run, int slot, gp_tensor *result);

// Copies `count` elements between two 1-d host tensors, with non-temporal stores.
gp_status gp_copy_stretch(gp_run *run, const gp_tensor *from, int64_t from_first,
                          const gp_tensor *to, int64_t to_first, int64_t count);

// The bits of one element of a tensor in host memory, converted to `dtype`. The tensor has at least
// one dimension, and its positions count in C order.
uint64_t gp_host_element(const gp_tensor *array, int64_t position, gp_dtype dtype);

#endif
