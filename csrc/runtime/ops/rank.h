// rankdata: a sort of each line, scans that spread a rank over each run of ties, and a scatter.
#ifndef GP_RUNTIME_OPS_RANK_H
#define GP_RUNTIME_OPS_RANK_H

#include "runtime/ops/run.h"

// These two are in the order of the lists in _ops/_rank.py.
typedef enum gp_rank_method {
    GP_AVERAGE_RANK,
    GP_MIN_RANK,
    GP_MAX_RANK,
    GP_DENSE_RANK,
    GP_ORDINAL_RANK
} gp_rank_method;

typedef enum gp_nan_policy { GP_PROPAGATE_NAN, GP_OMIT_NAN, GP_REFUSE_NAN } gp_nan_policy;

typedef struct gp_rank_arguments {
    gp_tensor array;
    bool flattens;
    int axis;
    gp_rank_method method;
    gp_nan_policy nan_policy;
} gp_rank_arguments;

// Host arrays go in batches of lines. It waits only to refuse a NaN.
gp_status gp_rank(gp_run *run, const void *arguments);

#endif
