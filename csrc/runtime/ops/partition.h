// partition and argpartition: select the pivots, and then move each element to its class.
#ifndef GP_RUNTIME_OPS_PARTITION_H
#define GP_RUNTIME_OPS_PARTITION_H

#include "core/partition.h"
#include "runtime/ops/run.h"

typedef struct gp_partition_arguments {
    gp_tensor array; // which is not empty
    bool flattens;
    int axis;
    int list; // the result: GP_VALUES or GP_POSITIONS
    int rank_count;
    double ranks[GP_MOST_PIVOTS]; // of the pivots, rising
} gp_partition_arguments;

gp_status gp_partition(gp_run *run, const void *arguments);

#endif
