// The algorithms of gp.random. Their arguments are a gp_draw (core/random.h) and its array.
#ifndef GP_RUNTIME_OPS_RANDOM_H
#define GP_RUNTIME_OPS_RANDOM_H

#include "runtime/ops/run.h"

typedef struct gp_random_arguments {
    gp_draw draw;  // but for `out`, `size` and `count`. Its `span` may be 0.
    gp_tensor out; // one dense line, which may be on the host if the draw does not read it
} gp_random_arguments;

gp_status gp_random(gp_run *run, const void *arguments);

// Makes a result: the int64s below the draw's `count`, in random order.
gp_status gp_permutation(gp_run *run, const void *draw);

#endif
