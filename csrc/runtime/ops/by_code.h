// Bringing the rows of each group together, by a stable sort of their codes (coder.h). Few groups
// have narrow codes, which sort far faster than their keys would.
#ifndef GP_RUNTIME_OPS_BY_CODE_H
#define GP_RUNTIME_OPS_BY_CODE_H

#include "runtime/ops/run.h"

// Sorts 1-d codes below `groups`, or unless `ranks` is NULL their elements of that. Makes the
// sorted ones and the row that each came from, as scratch. If `codes` is scratch, it is freed.
gp_status gp_sort_by_code(gp_run *run, const gp_tensor *codes, const gp_tensor *ranks,
                          int64_t groups, gp_tensor lists[GP_LISTS]);

#endif
