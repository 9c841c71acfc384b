// From ranges to their elements (core/ragged.h): segment_ids, local_index and expand_ranges.
//
// They only write, so they run where their results belong. On a GPU nothing waits if there is a
// `size`, and bad ranges or a wrong size are then errors found there (core/errors.h).
#ifndef GP_RUNTIME_OPS_RANGES_H
#define GP_RUNTIME_OPS_RANGES_H

#include "runtime/ops/enumerate.h"

enum { GP_NO_SIZE = -1 };

// Of a check's finding, which keeps the highest ~position and so the first.
static inline long long gp_position_in(uint64_t finding) {
    return (long long)(UINT64_MAX - finding);
}

// Fails unless there is no size, or it is the length.
gp_status gp_check_size(int64_t size, int64_t length);

// If there is a size, makes result 0 like `result`, with that size along an axis. It comes before
// any check is queued, so that a call which fails for lack of memory leaves no error behind.
gp_status gp_new_sized_result(gp_run *run, int64_t size, int axis, gp_tensor *result);

// Checks 1-d integer offsets that may start anywhere from 0, and makes them dense int32 or int64.
// `length` is the elements that they span. Unless it is NULL, `lengths` gets each segment's.
typedef struct gp_measured_offsets {
    gp_tensor offsets;
    int64_t size;
    uint64_t longest; // a longer segment is an error
    int64_t *lengths;
    int64_t length;
} gp_measured_offsets;

gp_status gp_measure_offsets(gp_run *run, gp_measured_offsets *m);

// Checks ranges, and makes the int64 offsets at which they lie once they are joined. `starts`
// becomes dense int32 or int64. If it is NULL, the ranges are counts for `repeat`.
gp_status gp_join_ranges(gp_run *run, gp_tensor *starts, const gp_tensor *stops, int64_t size,
                         int slot, gp_tensor *offsets, int64_t *length);

// ---- The algorithms ----

typedef struct gp_numbering_arguments {
    gp_tensor offsets;
    bool gives_places; // local_index, and not segment_ids
    gp_dtype dtype;    // an integer
    int64_t size;
} gp_numbering_arguments;

gp_status gp_number_elements(gp_run *run, const void *arguments);

// The results are the values and their offsets.
typedef struct gp_range_arguments {
    gp_tensor starts, stops; // 1-d integers, of one length
    int64_t size;
} gp_range_arguments;

gp_status gp_expand_ranges(gp_run *run, const void *arguments);

#endif
