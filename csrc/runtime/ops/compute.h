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

// Where in an array of `length` elements to find element `k` of a sample of `size`.
typedef int64_t gp_sampler(int64_t k, int64_t size, int64_t length);

// Fills `bits` with a sample of a host array's elements, in the machine's byte order. That of a
// virtual tensor is made of short stretches from all over it, whatever the sampler: a single
// element would need a job of its own, and perhaps a file chunk.
gp_status gp_sample_on_host(gp_run *run, const gp_tensor *array, gp_sampler *sampler, int64_t size,
                            uint64_t *bits);

#endif
