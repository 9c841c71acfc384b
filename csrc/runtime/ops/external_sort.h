// An external merge sort, for a line on the host that the engine has no room for.
//
// One trip through the engine sorts *runs* of the line, which are kept in the result. In the next,
// each batch is a stretch of every run (cuts.h), and a stable sort of those stretches is their
// merge. A GPU sorts a batch in a fraction of the time that it takes to cross the bus. One trip
// merges up to GP_MOST_RUNS runs.
#ifndef GP_RUNTIME_OPS_EXTERNAL_SORT_H
#define GP_RUNTIME_OPS_EXTERNAL_SORT_H

#include "runtime/ops/run.h"

typedef struct gp_external_sorting {
    gp_tensor keys; // 1-d
    gp_ordering ordering;
    gp_tensor items; // the result, which is dense: the keys, or else their positions
    bool are_positions;
    bool has_order; // the positions hold an order already, in which ties are to stay
} gp_external_sorting;

// A batch has at most `most` elements. The host holds at most 32 MiB more, beside staging buffers.
gp_status gp_sort_externally(gp_run *run, const gp_external_sorting *sorting, int64_t most);

#endif
