// Medians, quantiles and other order statistics, along any axes.
#ifndef GP_RUNTIME_OPS_QUANTILE_H
#define GP_RUNTIME_OPS_QUANTILE_H

#include "core/select.h"
#include "runtime/ops/run.h"

// The dtype as which elements are sorted for gp_interpolation.
static inline gp_dtype gp_dtype_to_sort_as(gp_dtype dtype) {
    const int size = gp_dtype_size(dtype);
    return gp_dtype_kind(dtype) != 'f' ? dtype : size == 2 ? GP_U16 : size == 4 ? GP_U32 : GP_U64;
}

// Makes `q`, which is on the host, readable by the run's engine. That may take scratch.
gp_status gp_bring_q(gp_run *run, gp_quantiles *wanted);

// The first `kept` dimensions of `lines` number the lines, and the others make up each. `wanted->q`
// is on the host. `out` is dense, with the lines' results for one quantile after those for another.
// Nothing is empty.
gp_status gp_quantiles_into(gp_run *run, const gp_tensor *lines, int kept,
                            const gp_quantiles *wanted, int64_t batch_bytes, const gp_tensor *out);

// The result has a dimension for q, and then those that are not in `axes`.
typedef struct gp_quantile_arguments {
    gp_tensor array;
    gp_axes axes; // which are not empty
    gp_quantiles wanted;
    bool is_single; // q is one number, and the result has no dimension for it
} gp_quantile_arguments;

gp_status gp_quantile(gp_run *run, const void *arguments);

#endif
