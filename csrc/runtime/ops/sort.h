// Sorting, and the steps that topk and unique share with it.
//
// An engine orders the *lines* of a dense tensor, which lie along its last axis. A host array goes
// to a GPU whole, and any other layout is copied first. If the GPU has no room for that, the array
// goes in batches of lines, and a line that is too long takes an external sort (external_sort.h).
#ifndef GP_RUNTIME_OPS_SORT_H
#define GP_RUNTIME_OPS_SORT_H

#include "runtime/ops/compact.h"

static inline int64_t gp_line_length(const gp_tensor *lines) {
    return lines->shape[lines->ndim - 1];
}

// Makes the tensor one line, in C order. If no view can do that, it is copied to the queue's
// engine.
gp_status gp_flatten_to_line(gp_run *run, const gp_queue *queue, gp_tensor *tensor);

// ---- Steps. Each makes its outputs dense and in the engine's memory, in the slots it is given.
// ----

// The first `count` elements of each line in the stable order, and their positions in the line.
// Either list may be GP_UNWANTED. If `lines` is scratch, it is freed.
gp_status gp_sort_lines(gp_run *run, gp_tensor *lines, gp_ordering ordering, int64_t count,
                        const int slots[GP_LISTS], gp_tensor lists[GP_LISTS]);

// The same elements, left in the order in which they came. Both lists are scratch.
gp_status gp_select_from_lines(gp_run *run, gp_tensor *lines, gp_ordering ordering, int64_t count,
                               gp_tensor lists[GP_LISTS]);

// Fails if the engine cannot sort the positions of so long a line.
gp_status gp_check_positions_fit(const gp_run *run, int64_t length);

// From each line, the elements at that line's positions. If `lines` is scratch, it is freed.
gp_status gp_pick_from_lines(gp_run *run, const gp_tensor *lines, const gp_tensor *positions,
                             int slot, gp_tensor *picked);

// out[order[k]] = values[k], as if all three were flat. They are dense in the engine's memory, with
// elements of 8 bytes, and `order` is a permutation.
gp_status gp_unsort(gp_run *run, const gp_tensor *order, const gp_tensor *values,
                    const gp_tensor *out);

// ---- Results ----

// The slot in which to make lines that are to become a result, with their last axis moved to
// `axis`. It is the result's own if the engine can write there, and else GP_SCRATCH.
int gp_working_slot(const gp_run *run, int result_slot, int ndim, int axis);

// Given lines that were made in that slot: copies them to the result and frees them, unless they
// are the result already.
gp_status gp_deliver_lines(gp_run *run, int result_slot, int axis, gp_tensor *lines);

// ---- The algorithms of sort, argsort and lexsort ----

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

// Whether a run's host arrays must go in batches, with no try at sorting their lines whole.
bool gp_needs_batches(const gp_run *run, int64_t elements, int64_t length, bool wants_positions);

// For keys on the host that need no flattening. `out` is there too, with its lines along its last
// axis. A batch has no more than `most` elements.
gp_status gp_order_in_batches(gp_run *run, const gp_line_ordering *ordering, int64_t most,
                              const gp_tensor *out);

#endif
