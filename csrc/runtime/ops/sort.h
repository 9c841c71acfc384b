// The steps of a sort, which sort (ordering.h), topk, unique and others share.
//
// An engine orders the *lines* of a dense tensor, which lie along its last axis. That cannot be
// streamed, so a host tensor goes to a GPU whole, and any other layout is copied first.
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

// Whether the engine can sort the positions of so long a line. The second fails if not.
bool gp_positions_fit(const gp_run *run, int64_t length);
gp_status gp_check_positions_fit(const gp_run *run, int64_t length);

// From each line, the elements at that line's positions. If `lines` is scratch, it is freed.
gp_status gp_pick_from_lines(gp_run *run, const gp_tensor *lines, const gp_tensor *positions,
                             int slot, gp_tensor *picked);

// out[order[k]] = values[k], as if all three were flat. They are dense in the engine's memory, with
// elements of 8 bytes, and `order` is a permutation.
gp_status gp_unsort(gp_run *run, const gp_tensor *order, const gp_tensor *values,
                    const gp_tensor *out);

// Makes the inverse of a 1-d permutation, as scratch: the place at which `order` has each number.
gp_status gp_invert_order(gp_run *run, const gp_tensor *order, gp_tensor *places);

// ---- Results ----

// The slot in which to make lines that are to become a result, with their last axis moved to
// `axis`. It is the result's own if the engine can write there, and else GP_SCRATCH.
int gp_working_slot(const gp_run *run, int result_slot, int ndim, int axis);

// Given lines that were made in that slot: copies them to the result and frees them, unless they
// are the result already.
gp_status gp_deliver_lines(gp_run *run, int result_slot, int axis, gp_tensor *lines);

#endif
