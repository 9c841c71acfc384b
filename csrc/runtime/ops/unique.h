// The sorted distinct elements of an array. A long one whose elements repeat is hashed
// (unique_hashed.h). Any other takes a stable sort, and then the first of each run.
#ifndef GP_RUNTIME_OPS_UNIQUE_H
#define GP_RUNTIME_OPS_UNIQUE_H

#include "runtime/ops/run.h"
#include "runtime/ops/unique_arguments.h"

// It waits for the number of distinct elements.
gp_status gp_unique(gp_run *run, const void *arguments);

#endif
