// Scattering by index. It runs where the target lies, and writes it in place in any layout. Of the
// values that are bound for one element, the last in C order wins.
//
// The first two check the shapes and the indices before they write. Nothing else overlaps the
// target.
#ifndef GP_RUNTIME_OPS_PUT_H
#define GP_RUNTIME_OPS_PUT_H

#include "runtime/ops/run.h"
#include "runtime/ops/selection.h"

// The selection's shape is known, and the values broadcast to it. They may have more dimensions,
// as long as those have size 1, and they are converted.
gp_status gp_put_selection(gp_run *run, const gp_selection *s, const gp_tensor *values);

// As np.put, for a selection of one flat index: the values are read in C order, and are cut short
// or repeated to the number of indices.
gp_status gp_put_cyclically(gp_run *run, const gp_selection *s, const gp_tensor *values);

// target[indices] = rows, for a step of an algorithm: it checks nothing, and is no update of the
// user's data. All three lie together, and the indices are 1-d and distinct.
gp_status gp_put_rows(gp_run *run, const gp_tensor *rows, const gp_tensor *indices,
                      const gp_tensor *target);

#endif
