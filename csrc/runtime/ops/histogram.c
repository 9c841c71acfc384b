#include "runtime/ops/histogram.h"

#include "runtime/ops/count.h"
#include "runtime/ops/count_lines.h"
#include "runtime/ops/density.h"

enum { COUNTS, EDGES }; // the results

// Integers widen as in a sum. Half floats keep their dtype, unless they are only a step on the way.
static gp_dtype dtype_of_totals(gp_dtype weights, bool density) {
    if (!gp_dtype_is_inexact(weights)) return gp_dtype_kind(weights) == 'u' ? GP_U64 : GP_I64;
    return density && gp_dtype_size(weights) == 2 ? GP_F64 : weights;
}

// Makes the result from the counts of one line.
static gp_status make_density(gp_run *run, const gp_tensor *counts, const gp_edges *edges) {
    gp_tensor heights;
    GP_TRY(gp_run_new(run, COUNTS, gp_dtype_of_density(counts->dtype), 1, counts->shape, &heights));
    return gp_normalise(run, counts, 0, 1, edges, &heights);
}

gp_status gp_density(gp_run *run, const void *arguments) {
    const gp_density_arguments *a = arguments;
    gp_edges edges;
    GP_TRY(gp_adopt_edges(run, &a->edges, &edges));
    return make_density(run, &a->counts, &edges);
}

static gp_status count_flattened(gp_run *run, const gp_histogram_arguments *a, gp_edges *edges,
                                 gp_dtype dtype) {
    gp_tally tally = {.keys = a->values,
                      .weights = a->weights,
                      .bins = edges->bins,
                      .edges = edges->is_pending ? &edges->list : NULL};
    int order[GP_MAX_DIMS];
    gp_memory_order(a->values.ndim, a->values.strides, order);
    gp_tensor_permute(&tally.keys, order);
    if (a->has_weights) gp_tensor_permute(&tally.weights, order);
    const int64_t bins = gp_bins_between(edges);
    const int slot = a->density ? gp_scratch_near(&edges->edges) : COUNTS;
    gp_tensor counts;
    GP_TRY(a->has_weights ? gp_total_weights(run, &tally, dtype, bins, slot, &counts)
                          : gp_count(run, &tally, bins, slot, &counts));
    return a->density ? make_density(run, &counts, edges) : GP_OK;
}

gp_status gp_histogram(gp_run *run, const void *arguments) {
    const gp_histogram_arguments *a = arguments;
    const gp_edge_request request = {.binning = &a->binning,
                                     .values = &a->values,
                                     .dtype = a->values.dtype,
                                     .needs_distinct_edges = a->needs_distinct_edges,
                                     .slot = EDGES};
    gp_edges edges;
    GP_TRY(gp_make_edges(run, &request, &edges));
    const gp_dtype dtype = a->has_weights ? dtype_of_totals(a->weights.dtype, a->density) : GP_I64;
    if (a->axis == GP_FLATTENED || a->values.ndim == 1)
        return count_flattened(run, a, &edges, dtype);
    GP_TRY(gp_write_edges(run, &edges));
    return gp_count_lines(run, COUNTS,
                          &(gp_line_tally){.keys = &a->values,
                                           .weights = a->has_weights ? &a->weights : NULL,
                                           .axis = a->axis,
                                           .bins = edges.bins,
                                           .size = gp_bins_between(&edges),
                                           .dtype = dtype,
                                           .density = a->density ? &edges : NULL});
}

gp_status gp_histogramdd(gp_run *run, const void *arguments) {
    const gp_histogramdd_arguments *a = arguments;
    const int rank = a->sample.rank;
    gp_edges edges[GP_MOST_COORDINATES];
    int64_t shape[GP_MOST_COORDINATES] = {0};
    for (int axis = 0; axis < rank; axis++) {
        const gp_tensor column = gp_column_of(&a->sample, axis);
        const gp_edge_request request = {.binning = &a->binnings[axis],
                                         .values = &column,
                                         .dtype = a->dtype,
                                         .as_linspace = true,
                                         .slot = EDGES + axis};
        GP_TRY(gp_make_edges(run, &request, &edges[axis]));
        GP_TRY(gp_write_edges(run, &edges[axis]));
        shape[axis] = gp_bins_between(&edges[axis]);
    }
    gp_tensor counts;
    GP_TRY(gp_run_new(run, COUNTS, GP_F64, rank, shape, &counts));
    gp_points grid = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        grid.coordinates[axis] = (gp_coordinate){
            .bins = edges[axis].bins, .step = counts.strides[axis] / (int64_t)sizeof(double)};
    GP_TRY(gp_total_points(run, &a->sample, &grid, &counts));
    return a->density ? gp_normalise(run, &counts, 0, rank, edges, &counts) : GP_OK;
}
