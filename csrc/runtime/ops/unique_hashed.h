// unique by hashing (hashing.h), after which only the distinct elements are sorted.
#ifndef GP_RUNTIME_OPS_UNIQUE_HASHED_H
#define GP_RUNTIME_OPS_UNIQUE_HASHED_H

#include "runtime/ops/run.h"
#include "runtime/ops/unique_arguments.h"

// `line` is the flattened array. If a sort would be faster, or the GPU has no room for the distinct
// elements, this frees its scratch and leaves `*is_done` false.
gp_status gp_unique_by_hashing(gp_run *run, const gp_unique_arguments *a, const gp_tensor *line,
                               bool *is_done);

#endif
