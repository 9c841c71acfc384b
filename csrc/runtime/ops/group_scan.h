// group_scan: a scan of the rows that share a key, wherever those rows are.
//
// The rows go in *blocks*, whose length depends only on the bytes of a row. A block is sorted by
// group (by_code.h), scanned in segments, and scattered back. Each group's total is carried from
// block to block, and is combined with the group's first row in a block before that is scanned.
#ifndef GP_RUNTIME_OPS_GROUP_SCAN_H
#define GP_RUNTIME_OPS_GROUP_SCAN_H

#include "runtime/ops/runs.h"

typedef struct gp_group_scan_arguments {
    gp_key_columns keys;  // 1-d, and as long as the values
    gp_segment_fold fold; // which is inclusive, and reads the dtype that it writes
    bool exclusive;
    bool is_exact; // its bits are the same for any order of operations
} gp_group_scan_arguments;

// It waits for each block.
gp_status gp_group_scan(gp_run *run, const void *arguments);

#endif
