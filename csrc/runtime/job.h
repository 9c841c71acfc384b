// A *job*: one pass of a primitive over whole arrays. pipeline.h runs it.
#ifndef GP_RUNTIME_JOB_H
#define GP_RUNTIME_JOB_H

#include "runtime/host_memory.h"
#include "runtime/operand.h"
#include "runtime/progress.h"
#include "runtime/recipe.h"

// A *sink* is an output whose size is known only afterwards: what a compaction keeps, or the totals
// of segments. The job waits for the GPU to learn its count, unless that is `unwanted`.
typedef struct gp_sink {
    char *data[GP_LISTS];
    int64_t size[GP_LISTS]; // of an element or a row, or 0 if the list is not wanted
    int64_t capacity;
    bool on_host, unwanted;
    bool signals;  // one thread stores a chunk's count, once, so the host can poll for it
    int64_t count; // which may exceed the capacity
} gp_sink;

typedef struct gp_job {
    gp_queue queue;
    gp_primitive primitive;
    const void *spec;
    size_t carry_size;      // of one accumulator, or 0 if the chunks of a line are independent
    bool reduces;           // the output has one element a line
    bool needs_dense;       // the primitive takes no strides
    bool needs_whole_lines; // in each chunk
    int64_t spare_size; // the bytes of scratch that the primitive needs for each element of a chunk
    int64_t least_chunk; // in elements
    int64_t length;      // at which the lines stop, or 0 for the whole of them

    // For a single line that continues another: the nodes before it (see order.h), nearest first.
    const char *earlier;
    int earlier_count;

    gp_sink *sink;      // instead of `out`
    bool accumulates;   // there is no `out`: results go to the spec's tables, on the engine
    bool looks_up;      // the spec has a table in the engine's memory, which is only read
    gp_range untouched; // a new host output, whose pages are to be prefaulted

    // Checked between chunks. Without a poll, only a CUDA error can stop a job that needs no
    // scratch once it has begun.
    gp_progress progress;

    int input_count;
    gp_operand in[GP_MAX_INPUTS]; // all of one shape, and not empty
    gp_operand out;
} gp_job;

// Clears a job, except for its operands.
void gp_job_start(gp_job *job, const gp_queue *queue, int input_count);

// Makes the job convert its one input to its output, both of which have been filled in.
void gp_job_make_cast(gp_job *job, gp_cast_spec *spec);

// The map that copies its one input.
gp_map_spec gp_copying(gp_dtype dtype);

// Makes the job a reduction or a scan.
void gp_job_make_fold(gp_job *job, const gp_recipe *recipe, bool reduces);

#endif
