// Computing a lazy expression, and sampling one.
#ifndef GP_RUNTIME_OPS_COMPUTE_H
#define GP_RUNTIME_OPS_COMPUTE_H

#include "runtime/ops/run.h"

typedef struct gp_compute_arguments {
    gp_tensor expression;
    // The shape of the file chunks that the work is to follow, or NULL.
    const int64_t *chunk;
    // The result has the expression's dtype. It goes to `out`, or else through `write`, a block of
    // whole file chunks at a time.
    gp_tensor out;
    gp_range untouched;
    gp_status (*write)(void *context, const int64_t *first, const gp_tensor *block);
    void *context;
} gp_compute_arguments;

gp_status gp_compute(gp_run *run, const void *arguments);

// Single elements of a virtual tensor on the host cost far more than their share, since each needs
// a job, and perhaps a file chunk. So a sample of one is made of short *stretches*, from all over
// it. This makes a list of `size` such elements in host scratch.
gp_status gp_sample_stretches(gp_run *run, const gp_tensor *array, int64_t size, gp_tensor *sample);

#endif
