// Gathering by index, and checking indices. Any element may be wanted at any time, so the source
// cannot be streamed. It is read in place, in any layout, if the engine has it.
#ifndef GP_RUNTIME_OPS_TAKE_H
#define GP_RUNTIME_OPS_TAKE_H

#include "runtime/ops/run.h"
#include "runtime/ops/selection.h"

// These two check nothing: an index outside the axis reads one of its ends. `out` overlaps neither
// input, and the indices may be any integers.
//
// As np.take: the dimensions of the indices replace the axis.
gp_status gp_gather(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                    const gp_tensor *indices, int axis, gp_index_mode mode, const gp_tensor *out);

// As np.take_along_axis: the two broadcast in all but the axis.
gp_status gp_gather_along(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                          const gp_tensor *indices, int axis, const gp_tensor *out);

// As gp_gather of a 1-d source, but an index outside [0, length) gives `fill`. That is an element,
// repeated to fill the value's bytes.
gp_status gp_gather_or_fill(gp_run *run, const gp_queue *queue, const gp_tensor *source,
                            const gp_tensor *indices, gp_value fill, const gp_tensor *out);

// A quick check that every index is in [-length, length), which waits for any that are on a GPU. If
// it does not find them all good, they need a closer look.
gp_status gp_screen_indices(gp_run *run, const gp_tensor *indices, int64_t length, bool *are_good);

// Fails if a selection has an index outside that range, and the mode GP_FROM_END. Its shape must be
// known.
gp_status gp_check_selection(gp_run *run, const gp_selection *s);

// Checks such a selection, and copies it to `out`, or to a new result if that is NULL. A bad index
// leaves `out` as it was.
gp_status gp_take_selection(gp_run *run, gp_selection *s, const gp_tensor *out);

#endif
