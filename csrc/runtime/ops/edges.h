// The edges of a histogram along one axis, which are NumPy's to the last bit.
#ifndef GP_RUNTIME_OPS_EDGES_H
#define GP_RUNTIME_OPS_EDGES_H

#include "runtime/ops/run.h"

#define GP_MOST_BINS (INT32_MAX - 1)

// One end of a range. Its type decides the dtype of the edges, by NumPy's rules of promotion.
typedef struct gp_limit {
    long double value;
    gp_dtype dtype;
    bool is_weak; // a Python number, which takes the dtype of what it meets
} gp_limit;

gp_limit gp_limit_of(gp_value value, gp_dtype dtype);

// The user's `bins` and `range`.
typedef struct gp_binning {
    bool has_edges, has_range;
    gp_tensor edges; // 1-d and on the host
    int64_t bins;    // their number, which is -1 if there is not even one edge
    gp_limit range[2];
} gp_binning;

typedef struct gp_edge_request {
    const gp_binning *binning;
    const gp_tensor *values;
    gp_dtype dtype;   // in which NumPy would hold the values
    bool as_linspace; // only the range decides the dtype of even edges, as in np.histogramdd
    bool needs_distinct_edges; // with a number of bins, as newer versions of np.histogram do
    int slot;                  // of the result
} gp_edge_request;

typedef struct gp_edges {
    gp_tensor edges; // the result
    gp_bins bins;    // in which the run's engine finds the values. The last few may be missing.
    gp_dtype width_dtype; // in which a density subtracts neighbouring edges
    // The engine has yet to write this list, so that the same launch can zero a table.
    bool is_pending;
    gp_edge_list list;
} gp_edges;

static inline int64_t gp_bins_between(const gp_edges *e) {
    return gp_max(e->edges.shape[0] - 1, 0);
}

// Waits if there is no range.
gp_status gp_make_edges(gp_run *run, const gp_edge_request *request, gp_edges *edges);

// Writes the list now, if it is pending.
gp_status gp_write_edges(gp_run *run, gp_edges *edges);

// Takes edges on the host as they are, for a density of counts that were made elsewhere.
gp_status gp_adopt_edges(gp_run *run, const gp_tensor *given, gp_edges *edges);

#endif
