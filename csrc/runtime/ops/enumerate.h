// The load-balancing search of core/ragged.h, with results in any memory.
#ifndef GP_RUNTIME_OPS_ENUMERATE_H
#define GP_RUNTIME_OPS_ENUMERATE_H

#include "core/ragged.h"
#include "runtime/ops/run.h"

// Fills a dense line. The spec's arrays are in the memory of the queue's engine, and its count,
// size and `out` are ignored.
gp_status gp_enumerate(gp_run *run, const gp_queue *queue, gp_enumeration spec,
                       const gp_tensor *out);

// Describes a dense line of int32 or int64, from an element on.
static inline gp_bounds gp_bounds_of(const gp_tensor *line, int64_t first) {
    return (gp_bounds){line->data + first * gp_dtype_size(line->dtype), line->dtype == GP_I64};
}

// Fills a dense line of int64 with the integers from `first` on, wherever it is.
gp_status gp_count_from(gp_run *run, int64_t first, const gp_tensor *out);

// Makes a line of them, as np.arange(first, first + count).
gp_status gp_new_range(gp_run *run, int slot, int64_t first, int64_t count, gp_tensor *made);

#endif
