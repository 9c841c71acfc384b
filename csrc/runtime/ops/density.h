// Turning a histogram's counts into a density.
#ifndef GP_RUNTIME_OPS_DENSITY_H
#define GP_RUNTIME_OPS_DENSITY_H

#include "runtime/ops/edges.h"

static inline gp_dtype gp_dtype_of_density(gp_dtype counts) {
    return gp_dtype_kind(counts) == 'c' ? GP_C128 : GP_F64;
}

// heights = counts / each axis's widths / the sum of the counts. The bins are along `rank`
// dimensions from `first` on, each with its edges. `heights` may be `counts`.
gp_status gp_normalise(gp_run *run, const gp_tensor *counts, int first, int rank,
                       const gp_edges *edges, const gp_tensor *heights);

#endif
