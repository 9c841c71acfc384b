// Segmented reduce and scan along axis 0.
//
// A first pass checks the offsets and turns them into *ends*, a bit for each row (see
// core/segment.h). The second folds the values. A reduction gives totals only for the segments that
// are not empty, so if there are others, a third pass spreads the totals out.
#ifndef GP_RUNTIME_OPS_SEGMENT_H
#define GP_RUNTIME_OPS_SEGMENT_H

#include "runtime/ops/segment_fold.h"

// Makes a result with `count` rows, each of the shape of the values' rows.
gp_status gp_new_folded_rows(gp_run *run, const gp_segment_fold *fold, int slot, int64_t count,
                             gp_tensor *rows);

// Writes a total for each bit of `ends`, which is 1-d uint32, to the first rows of the dense
// `totals`. Those that do not fit are dropped. It does not wait for the GPU.
gp_status gp_pass_totals(gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                         const gp_tensor *totals);

// Scans the segments that `ends` marks into `out`, which has the shape of the values.
gp_status gp_pass_segmented_scan(gp_run *run, const gp_segment_fold *fold, const gp_tensor *ends,
                                 const gp_tensor *out);

// segmented_scan and segmented_reduce. Both wait until the offsets have been checked, and work on
// only the rows that those cover (offsets.h). Unless they `check`, they pad the offsets instead, so
// the rows before the first and those after the last are two more segments. A scan keeps those.
typedef struct gp_segment_arguments {
    gp_segment_fold fold;
    gp_tensor offsets; // 1-d integers, at least one
    bool checks;
    const gp_tensor *out; // NULL, or a reduction's dense result, which is then not made
    bool lacks_identity;  // so an empty segment is an error
    bool reverse;         // of a scan
    bool finds_positions; // the totals are numbers of rows, and an empty segment has -1
    gp_value identity;    // or the initial value: the total of an empty segment
} gp_segment_arguments;

gp_status gp_segmented_scan(gp_run *run, const void *arguments);

// A GPU cannot spread the totals in place. If it makes a second result, only that one counts.
gp_status gp_segmented_reduce(gp_run *run, const void *arguments);

#endif
