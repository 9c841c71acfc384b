// Runs of equal neighbours along axis 0. Rows are compared whole, and NaNs are equal.
#ifndef GP_RUNTIME_OPS_RUNS_H
#define GP_RUNTIME_OPS_RUNS_H

#include "runtime/ops/segment.h"

// Makes `flags`: for each place before, between and after the keys, whether a run starts or ends
// there. A run ends wherever any column changes. They are scratch on the host if every column is.
gp_status gp_find_boundaries(gp_run *run, const gp_tensor *columns, int64_t column_count,
                             gp_tensor *flags);

// The first row of each run, of any array as long as the keys. `count` is the number of runs. If it
// is GP_UNKNOWN_COUNT, this waits for it and sets it.
gp_status gp_first_of_runs(gp_run *run, const gp_queue *queue, const gp_tensor *flags,
                           const gp_tensor *array, int slot, int64_t *count);

gp_status gp_lengths_of_runs(gp_run *run, const gp_queue *queue, const gp_tensor *flags, int slot,
                             int64_t count);

// Makes where each run starts, and then where the last ends, as scratch of the run's engine.
// `count` is the number of runs, or GP_UNKNOWN_COUNT.
gp_status gp_offsets_of_runs(gp_run *run, const gp_tensor *flags, int64_t count,
                             gp_tensor *offsets);

// Fills `lengths` with the differences of neighbouring offsets, of which there is one more.
gp_status gp_lengths_between(gp_run *run, const gp_tensor *offsets, const gp_tensor *lengths);

// Makes the ends of core/segment.h: a bit for each key, set at the last of a run.
gp_status gp_pack_into_ends(gp_run *run, const gp_tensor *flags, gp_tensor *ends);

// A line of real keys that lies on the GPU with the results needs no flags (core/runs.h). Result 0
// has the first key of each run, and result 1, if it is wanted, the lengths. It waits.
bool gp_can_list_runs(const gp_run *run, const gp_tensor *keys);
gp_status gp_list_runs(gp_run *run, const gp_tensor *keys, bool wants_lengths);

// run_length_encode. Its results are each column's first rows, and then the lengths.
typedef struct gp_key_columns {
    const gp_tensor *columns;
    int64_t count;
} gp_key_columns;

gp_status gp_run_length_encode(gp_run *run, const void *arguments);

// reduce_by_key. Its results are each column's first rows, and then the totals.
typedef struct gp_keyed_fold {
    gp_key_columns keys;
    gp_segment_fold fold;
} gp_keyed_fold;

gp_status gp_reduce_by_key(gp_run *run, const void *arguments);

#endif
