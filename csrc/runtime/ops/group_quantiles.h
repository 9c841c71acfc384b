// The medians and quantiles of group_reduce. All rows are in the engine's memory at once.
//
// The rows are sorted by group, and then each group's values by a segmented sort. A group that is
// too long for that is selected from instead. A call that must not wait cannot survey its segments,
// so it sorts all rows by value, and then by group.
#ifndef GP_RUNTIME_OPS_GROUP_QUANTILES_H
#define GP_RUNTIME_OPS_GROUP_QUANTILES_H

#include "core/quantile.h"
#include "runtime/ops/run.h"

enum { GP_MOST_RULES = 2 }; // a median, and quantiles

// Each rule has a result, of shape (its quantiles, the groups in order, the elements of a row).
typedef struct gp_quantile_request {
    gp_quantiles rules[GP_MOST_RULES]; // whose q is on the host
    int count;
    int first_slot;
} gp_quantile_request;

// For rows that have been sorted into groups. `order` is the row that each came from.
gp_status gp_quantiles_of_runs(gp_run *run, const gp_quantile_request *request,
                               const gp_tensor *values, const gp_tensor *order,
                               const gp_tensor *offsets);

// For rows whose groups are their codes, or unless `ranks` is NULL their elements of that. A code
// that is not below `groups` does no harm. With no ranks, and results on a GPU, it does not wait.
gp_status gp_quantiles_by_code(gp_run *run, const gp_quantile_request *request,
                               const gp_tensor *values, const gp_tensor *codes,
                               const gp_tensor *ranks, int64_t groups);

#endif
