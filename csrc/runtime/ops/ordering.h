// The algorithm of sort, argsort and lexsort. If a GPU has no room for a host array, that goes in
// batches of lines, and a line that is too long takes an external sort (external_sort.h).
#ifndef GP_RUNTIME_OPS_ORDERING_H
#define GP_RUNTIME_OPS_ORDERING_H

#include "runtime/ops/sort.h"

// Lines that are ordered by one key or more.
typedef struct gp_line_ordering {
    const gp_tensor *keys; // of one shape, the least significant first
    int64_t count;
    bool stacked;  // there is one tensor, with a key at each index of its first axis
    bool flattens; // there is one key, which is taken as one line
    bool descending;
    int axis;
    int list; // the result: GP_POSITIONS, or for one key GP_VALUES
} gp_line_ordering;

// The argument is a gp_line_ordering.
gp_status gp_sort(gp_run *run, const void *arguments);

// Sorts rows by their 1-d columns, the most significant first. Each column is replaced with a
// sorted one in scratch, and is freed if it was scratch. `order` is the row that each came from.
gp_status gp_sort_rows(gp_run *run, gp_tensor *columns, int64_t count, gp_tensor *order);

// Whether a run's host arrays must go in batches, with no try at sorting their lines whole.
bool gp_needs_batches(const gp_run *run, int64_t elements, int64_t length, bool wants_positions);

// For keys on the host that need no flattening. `out` is there too, with its lines along its last
// axis. A batch has no more than `most` elements.
gp_status gp_order_in_batches(gp_run *run, const gp_line_ordering *ordering, int64_t most,
                              const gp_tensor *out);

#endif
