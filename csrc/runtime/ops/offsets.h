// The offsets of segments: checking them, and turning them into the ends of core/segment.h.
#ifndef GP_RUNTIME_OPS_OFFSETS_H
#define GP_RUNTIME_OPS_OFFSETS_H

#include "runtime/ops/run.h"

// Makes offsets into `length` rows dense int32 or int64, in the memory of `slot`, which is scratch.
gp_status gp_prepare_offsets(gp_run *run, int slot, int64_t length, gp_tensor *offsets);

// Queues the check of offsets that should rise from 0 to `length`. `marking` gets the addresses of
// what it writes, all scratch that lies where the run's results do. Freeing `ends` frees the
// findings too.
gp_status gp_mark_ends(gp_run *run, const gp_tensor *offsets, int64_t length, gp_marking *marking,
                       gp_tensor *ends);

// For offsets that have not passed: fails with a message that says what is wrong with them.
gp_status gp_refuse_offsets(gp_run *run, const gp_tensor *offsets, int64_t length);

// Moves each of the first rows of `totals` to the row of its segment in `out`, and fills the rows
// of empty segments. Both are dense. On the host they are the same tensor, and on a GPU never.
gp_status gp_spread_totals(gp_run *run, const gp_marking *marking, gp_value identity,
                           const gp_tensor *totals, const gp_tensor *out);

#endif
