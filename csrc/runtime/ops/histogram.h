// Histograms, with NumPy's edges to the last bit.
#ifndef GP_RUNTIME_OPS_HISTOGRAM_H
#define GP_RUNTIME_OPS_HISTOGRAM_H

#include "runtime/ops/edges.h"
#include "runtime/ops/points.h"

typedef struct gp_histogram_arguments {
    gp_tensor values, weights;
    gp_binning binning;
    bool has_weights, density;
    bool needs_distinct_edges; // see gp_edge_request
    int axis;                  // along which each line is counted alone, or GP_FLATTENED
} gp_histogram_arguments;

// Its results are the counts or the density, and the edges.
gp_status gp_histogram(gp_run *run, const void *arguments);

typedef struct gp_histogramdd_arguments {
    gp_sample sample;
    gp_dtype dtype;             // in which NumPy would hold the whole sample
    const gp_binning *binnings; // for each coordinate
    bool density;
} gp_histogramdd_arguments;

// Its results are float64 counts or the density, and then the edges for each coordinate.
gp_status gp_histogramdd(gp_run *run, const void *arguments);

// Only the last step of a histogram with `density`, for two 1-d tensors on the host.
typedef struct gp_density_arguments {
    gp_tensor counts, edges;
} gp_density_arguments;

gp_status gp_density(gp_run *run, const void *arguments);

#endif
