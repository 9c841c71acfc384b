// group_reduce: reductions of the rows that share a key, wherever those rows are.
//
// As a rule the keys are hashed (hashing.h), and only the distinct ones are then sorted. If the
// groups prove too many for the cache, the rows are sorted instead. Both ways give the same bits.
#ifndef GP_RUNTIME_OPS_GROUP_H
#define GP_RUNTIME_OPS_GROUP_H

#include "runtime/ops/aggregator.h"
#include "runtime/ops/group_quantiles.h"
#include "runtime/ops/runs.h"

// The results are each column's element for each group, and then those of the two requests.
typedef struct gp_group_arguments {
    gp_key_columns keys; // 1-d, and as long as the values
    gp_group_request request;
    gp_quantile_request quantiles;
    // If this is not negative, the one column has integer codes below it. They are not among the
    // results, and nothing waits for operands on a GPU.
    int64_t length;
} gp_group_arguments;

gp_status gp_group_reduce(gp_run *run, const void *arguments);

#endif
