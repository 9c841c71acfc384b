// An *algorithm* is a C function that makes several passes over tensors, through either engine's
// table. A gp_run is what it works with: a queue, scratch memory, and a way to make its results.
//
// The whole of it runs without the GIL and with the queue's device current. The caller has ordered
// the queue after other streams' use of the inputs, and frees whatever scratch is left at the end,
// so an algorithm can return at any failure with GP_TRY.
#ifndef GP_RUNTIME_OPS_RUN_H
#define GP_RUNTIME_OPS_RUN_H

#include "runtime/pipeline.h"
#include "runtime/plan.h"

// A scratch tensor on the host has at most this many elements, so that a streamed call keeps to
// its bound on memory. Larger work goes in pieces (see gp_first_piece).
#define GP_HOST_PIECE ((int64_t)1 << 21)

// A *slot* says what a new tensor is for: result number 0, 1, 2 and so on, or one of these.
enum {
    GP_SCRATCH = -1,      // in the memory of the run's engine
    GP_HOST_SCRATCH = -2, // on the host, whichever the engine is
};

// What only the caller can do. On failure it knows why, and gives GP_INTERRUPTED.
typedef struct gp_caller {
    // Sets the address and strides of a result whose dtype and shape are set. Its dimensions lie in
    // memory in `order`, outermost first, or if that is NULL in C order. A slot may be filled
    // again.
    gp_status (*make_result)(void *context, int slot, const int *order, gp_tensor *result);
    // Cuts a 1-d result to its new shape, which may move it.
    gp_status (*shorten_result)(void *context, int slot, gp_tensor *result);
    // From now on the algorithm overwrites data that the user needs, so Ctrl-C must let it finish.
    void (*begin_update)(void *context);
    void *context;
} gp_caller;

typedef struct gp_run {
    gp_queue queue; // for the heavy passes
    bool on_host;   // where the results belong; if not, the queue is their GPU's
    gp_caller caller;
    gp_progress progress;
    struct gp_block_of_scratch *scratch; // the latest
    gp_range untouched;                  // the latest result, if its pages were fresh
} gp_run;

typedef gp_status (*gp_algorithm)(gp_run *run, const void *arguments);

// The queue for a quick look at a tensor, which is not worth a trip: the CPU's if it is on the
// host.
const gp_queue *gp_queue_near(const gp_run *run, const gp_tensor *tensor);

static inline bool gp_is_on_gpu(const gp_queue *queue) { return queue->engine->transport != NULL; }

// Whether the results belong in the memory of the run's engine, which can then write them directly.
static inline bool gp_engine_holds_results(const gp_run *run) {
    return !run->on_host || !gp_is_on_gpu(&run->queue);
}

// The slot for scratch that lies where this tensor does.
static inline int gp_scratch_near(const gp_tensor *tensor) {
    return tensor->on_host ? GP_HOST_SCRATCH : GP_SCRATCH;
}

// ---- Memory. New tensors are dense, in C order and in native byte order. ----

gp_status gp_run_new(gp_run *run, int slot, gp_dtype dtype, int ndim, const int64_t *shape,
                     gp_tensor *made);

// With the dtype of `like`, and for times its unit. `made` may be `like`.
gp_status gp_run_new_like(gp_run *run, int slot, const gp_tensor *like, int ndim,
                          const int64_t *shape, gp_tensor *made);

// Zeroed scratch on the host for `count` items that are no array's elements, such as structs.
gp_status gp_run_new_list(gp_run *run, int64_t count, size_t size, void **list);

// Describes `length` dense elements in the memory of the run's engine.
gp_tensor gp_engine_list(const gp_run *run, const void *data, gp_dtype dtype, int64_t length);

// For a 1-d tensor that was made larger than it proved to need.
gp_status gp_run_shorten(gp_run *run, int slot, int64_t length, gp_tensor *tensor);

// Gives back, in the queue's order, the scratch that the tensor is a view of, if it is of any.
// The second takes any address in that scratch.
gp_status gp_run_free(gp_run *run, const gp_tensor *tensor);
gp_status gp_run_free_at(gp_run *run, const void *address);

// Gives back all scratch that is newer than a mark, which was `run->scratch` then and is not freed.
gp_status gp_run_free_since(gp_run *run, const struct gp_block_of_scratch *mark);

// ---- Work ----

// One pass of a primitive, through the pipeline. The job was begun with gp_job_start.
gp_status gp_run_job(gp_run *run, gp_job *job);

// Replace a tensor with a copy in scratch, unless the queue's engine can use it where it is.
// The first leaves its dimensions in their order in memory, the second also converts it, and the
// third makes it dense. The last does both.
gp_status gp_run_bring(gp_run *run, const gp_queue *queue, gp_tensor *tensor);
gp_status gp_run_bring_as(gp_run *run, const gp_queue *queue, gp_dtype dtype, gp_tensor *tensor);
gp_status gp_run_bring_dense(gp_run *run, const gp_queue *queue, gp_tensor *tensor);
gp_status gp_run_bring_dense_as(gp_run *run, const gp_queue *queue, gp_dtype dtype,
                                gp_tensor *tensor);

// Frees what one of those made of `original`, if it made anything.
gp_status gp_run_free_copy(gp_run *run, const gp_tensor *brought, const gp_tensor *original);

// The pipeline would upload or convert each repeat of an input that is about to be broadcast, so
// this does that once, to `reads`. One that is too large to keep on the GPU is left to stream.
gp_status gp_run_prepare_repeated(gp_run *run, const gp_queue *queue, gp_dtype reads,
                                  gp_tensor *tensor);

// Converts `from` into `to`, which has its shape.
gp_status gp_run_copy(gp_run *run, const gp_tensor *from, const gp_tensor *to);

// Waits for a few elements, and writes them densely to host memory.
gp_status gp_run_read(gp_run *run, const gp_tensor *from, void *to);

// Copies a few dense elements of the host into scratch of the run's engine. They travel as kernel
// arguments, so nothing waits.
gp_status gp_run_upload_inline(gp_run *run, gp_tensor *tensor);

#endif
