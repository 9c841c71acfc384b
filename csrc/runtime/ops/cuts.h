// Cutting a merge of sorted *runs* on the host into batches (multisequence selection). A batch
// takes a stretch of each run, and all its elements precede the next batch's. Ties go to the
// earlier run.
#ifndef GP_RUNTIME_OPS_CUTS_H
#define GP_RUNTIME_OPS_CUTS_H

#include "runtime/ops/run.h"

enum { GP_MOST_RUNS = 64 };

typedef struct gp_sorted_run {
    const gp_tensor *keys;    // 1-d
    const int64_t *positions; // if not NULL, the run's elements are keys[positions[k]]
    int64_t first, cut, end;  // the latest batch took [first, cut), and [cut, end) is left
} gp_sorted_run;

// Takes the next `count` elements, of which there must be as many. Keys are compared as `dtype`.
// Runs that are not sorted still give `count` in all.
void gp_cut_runs(gp_sorted_run *runs, int run_count, gp_dtype dtype, const gp_ordering *ordering,
                 int64_t count);

#endif
