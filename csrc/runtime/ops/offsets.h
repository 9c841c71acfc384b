// The offsets of segments: checking them, and turning them into the ends of core/segment.h.
#ifndef GP_RUNTIME_OPS_OFFSETS_H
#define GP_RUNTIME_OPS_OFFSETS_H

#include "runtime/ops/run.h"
#include "runtime/readback.h"

// Makes offsets into `length` rows dense int32 or int64, in the memory of `slot`, which is scratch.
gp_status gp_prepare_offsets(gp_run *run, int slot, int64_t length, gp_tensor *offsets);

// The rows that offsets *cover*, from their first to their last. Those of a slice of a list array
// cover only a part of its values.
typedef struct gp_cover {
    int64_t base, length;
} gp_cover;

// Reads the two ends, which waits for a GPU, and fails unless they lie in order within `length`.
gp_status gp_find_cover(gp_run *run, const gp_tensor *offsets, int64_t length, gp_cover *cover);

// For `check=False`. Makes int64 offsets that cover all `length` rows whatever the given ones are,
// without a wait: `zeros` times 0, then the given ones, and then `length`. An offset that is
// outside the rows, or below an earlier one, is ignored: the offset before it stands in its place.
gp_status gp_pad_offsets(gp_run *run, int slot, const gp_tensor *offsets, int64_t length, int zeros,
                         gp_tensor *padded);

// Queues the check of offsets that should rise over the cover. `marking` gets the addresses of
// what it writes, all scratch that lies where the run's results do. Freeing `ends` frees the
// findings too. If they are on a GPU, this may start a `readback` of them. Otherwise that is NULL.
gp_status gp_mark_ends(gp_run *run, const gp_tensor *offsets, gp_cover cover, bool reverse,
                       gp_marking *marking, gp_tensor *ends, gp_readback *readback);

// For offsets that fall somewhere: fails with a message that says where.
gp_status gp_refuse_fall(gp_run *run, const gp_tensor *offsets);

// One element of 1-d integers, for a message. It waits.
typedef struct gp_printed {
    long long value; // negative for an unsigned one from 2^63 on
    char text[sizeof "-9223372036854775808"];
} gp_printed;

gp_status gp_print_element(gp_run *run, const gp_tensor *line, int64_t index, gp_printed *found);

// Moves each of the first rows of `totals` to the row of its segment in `out`, and fills the rows
// of empty segments. Both are dense. On the host they are the same tensor, and on a GPU never.
// There `out` may have only some of the segments, from the start of batch number `first_batch` on.
gp_status gp_spread_totals(gp_run *run, const gp_marking *marking, gp_value identity,
                           int first_batch, const gp_tensor *totals, const gp_tensor *out);

#endif
