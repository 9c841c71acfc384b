// The load-balancing search of core/ragged.h, with results in any memory.
#ifndef GP_RUNTIME_OPS_ENUMERATE_H
#define GP_RUNTIME_OPS_ENUMERATE_H

#include "core/ragged.h"
#include "runtime/ops/run.h"

// The spec's arrays are in the memory of the run's engine, and its count and results are ignored.
// `ids` and `places` are dense lines of int64, of one length. One of them may be NULL.
gp_status gp_enumerate(gp_run *run, gp_enumeration spec, const gp_tensor *ids,
                       const gp_tensor *places);

// Fills such a line with the integers from `first` on, wherever it is.
gp_status gp_count_from(gp_run *run, int64_t first, const gp_tensor *out);

// Makes a line of them, as np.arange(first, first + count).
gp_status gp_new_range(gp_run *run, int slot, int64_t first, int64_t count, gp_tensor *made);

#endif
