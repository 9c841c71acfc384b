#include "runtime/ops/density.h"

#include "runtime/ops/passes.h"

// The sums have size 1 along the dimensions of the bins.
static gp_status sum_counts(gp_run *run, const gp_tensor *counts, int first, int rank,
                            gp_tensor *sums) {
    gp_tensor others = *counts;
    for (int k = 0; k < rank; k++) gp_tensor_index(&others, first, 0);
    GP_TRY(gp_run_new(run, gp_scratch_near(counts), gp_dtype_of_density(counts->dtype), others.ndim,
                      others.shape, sums));
    GP_TRY(gp_pass_reduce(run, gp_queue_near(run, counts), GP_ADD, counts,
                          gp_all_axes(rank) << first, sums));
    for (int k = 0; k < rank; k++) gp_tensor_insert(sums, first, 1);
    return GP_OK;
}

gp_status gp_normalise(gp_run *run, const gp_tensor *counts, int first, int rank,
                       const gp_edges *edges, const gp_tensor *heights) {
    if (gp_tensor_size(counts) == 0) return GP_OK;
    gp_tensor sums;
    GP_TRY(sum_counts(run, counts, first, rank, &sums));
    for (int k = 0; k < rank; k++) {
        const int64_t bins = counts->shape[first + k];
        gp_tensor widths, starts = edges[k].edges, ends = starts;
        gp_tensor_slice(&starts, 0, 0, bins);
        gp_tensor_slice(&ends, 0, 1, bins);
        GP_TRY(gp_run_new(run, gp_scratch_near(counts), edges[k].width_dtype, 1, &bins, &widths));
        GP_TRY(gp_pass_compute(run, GP_DO_SUBTRACT, &ends, &starts, &widths));
        while (first + k + widths.ndim < counts->ndim) gp_tensor_insert(&widths, 1, 1);
        GP_TRY(gp_pass_compute(run, GP_DO_DIVIDE, k == 0 ? counts : heights, &widths, heights));
    }
    return gp_pass_compute(run, GP_DO_DIVIDE, heights, &sums, heights);
}
