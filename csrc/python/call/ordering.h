// What the orderings share. A GPU may have too little room for those that cannot go in batches.
#ifndef GP_PYTHON_CALL_ORDERING_H
#define GP_PYTHON_CALL_ORDERING_H

#include "python/call/algorithm.h"

// Raises TypeError for a dtype that has no order.
int gp_check_ordered(const gp_array *array);

// What an ordering holds on the GPU, for the message if that does not fit.
typedef struct gp_footprint {
    int64_t elements; // that are sorted at once
    int element_size;
    int index_arrays; // the most int64 arrays of that many elements, beside the copies of the input
    bool has_rows;    // there may be several lines
} gp_footprint;

// Runs an algorithm on the queue that was chosen for `device`. If memory runs out under "auto",
// host arrays get a second try on the CPU engine. If the GPU is too full under any other choice,
// the error says how much is needed and what to do, unless `footprint` is NULL.
int gp_call_run_ordering(gp_call *call, PyObject *device, gp_algorithm algorithm,
                         const void *arguments, const gp_footprint *footprint);

#endif
