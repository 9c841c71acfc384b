// isin and join put the keys of one array in a hash table, and look up those of a larger one, the
// *probes*. So that the probes can be read as they are, the keys take their dtype.
#ifndef GP_RUNTIME_OPS_MATCHABLE_H
#define GP_RUNTIME_OPS_MATCHABLE_H

#include "runtime/ops/run.h"

// Replaces each of `count` 1-d columns with one that is dense in the engine's memory, and has the
// dtype of its probes. `units` lead from a column's unit to theirs. Rows that can equal no probe
// are dropped: those with a NaN, a NaT, or a value that the dtype lacks. If there may be any, it
// waits.
//
// Unless it is NULL, `rows` becomes the numbers of the rows that are left. It has no data if all
// are.
gp_status gp_keep_matchable(gp_run *run, const gp_tensor *probes, const gp_unit_change *units,
                            int64_t count, gp_tensor *columns, gp_tensor *rows);

#endif
