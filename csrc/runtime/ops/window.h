// Rolling windows (core/window.h) as one job, whose input has a halo of the longest reach.
#ifndef GP_RUNTIME_OPS_WINDOW_H
#define GP_RUNTIME_OPS_WINDOW_H

#include "core/reach.h"
#include "core/window.h"
#include "runtime/ops/run.h"

// `latest` is the last value that is not NaN.
#define GP_WINDOW_OPERATIONS(X)                                                                    \
    X(sum) X(mean) X(var) X(std) X(min) X(max) X(median) X(count) X(latest)

#define GP_ROLLING_TAG(name) GP_ROLLING_##name,
typedef enum gp_window_operation { GP_WINDOW_OPERATIONS(GP_ROLLING_TAG) } gp_window_operation;

// The engine's dtypes.
typedef struct gp_window_dtypes {
    gp_dtype reads, writes;
} gp_window_dtypes;

// Chooses the fold of a spec that has its reach, and sets the parameters that follow from the
// dtypes.
gp_window_dtypes gp_choose_window_fold(gp_window_operation operation, gp_dtype input,
                                       gp_dtype result, gp_rolling *spec);

typedef struct gp_window_arguments {
    gp_job job; // with its two operands
    gp_rolling spec;
    bool takes_medians, has_times, has_offsets;
    gp_tensor times, offsets; // 1-d
    gp_reaching span;         // only the fields that tell how long a span of times is
} gp_window_arguments;

// It waits to check any times and offsets.
gp_status gp_roll(gp_run *run, const void *arguments);

#endif
