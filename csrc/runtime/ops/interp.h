// Linear interpolation. The table goes to the engine whole, and the places stream.
#ifndef GP_RUNTIME_OPS_INTERP_H
#define GP_RUNTIME_OPS_INTERP_H

#include "core/interp.h"
#include "runtime/ops/run.h"

typedef struct gp_interp_arguments {
    gp_tensor x, xs, ys;   // the last two are 1-d and of one length, which is 0 only if x is empty
    gp_interp_table table; // with no points yet
} gp_interp_arguments;

gp_status gp_interp(gp_run *run, const void *arguments);

#endif
