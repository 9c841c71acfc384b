// A *recipe* says which fold (core/fold.h) computes an operation, and in which dtypes. Few folds
// are compiled, so most pairs of input and result dtype share one and convert on the way in or out.
#ifndef GP_RUNTIME_RECIPE_H
#define GP_RUNTIME_RECIPE_H

#include "core/work.h"

typedef enum gp_operation {
    // The operators, which reduce and scan.
    GP_ADD,
    GP_MUL,
    GP_MIN,
    GP_MAX,
    GP_AND,
    GP_OR,
    GP_XOR,
    GP_CUSTOM, // a user's
    // Of the rest, only those of gp_operation_scans do both.
    GP_NANMIN,
    GP_NANMAX,
    GP_MINMAX,
    GP_ARGMIN,
    GP_ARGMAX,
    GP_NANARGMIN, // or -1, for a line of NaNs
    GP_NANARGMAX,
    GP_ANY,
    GP_ALL,
    GP_COUNT_NONZERO,
    GP_MEAN,
    GP_NANSUM,
    GP_NANPROD,
    GP_NANMEAN,
    GP_MOMENTS, // a variance's state, for a caller that merges those of several pieces
    GP_VAR,
    GP_STD,
    GP_NANVAR,
    GP_NANSTD,
    GP_LOGSUMEXP,
    GP_SIGNED_LOGSUMEXP,
    GP_SOFTMAX, // these two reduce to normalisers (core/exp_sum.h)
    GP_LOG_SOFTMAX,
    GP_DOT,
    GP_CONJUGATE_DOT,
} gp_operation;

// Whether it looks for a smallest or largest element, and so has no answer for an empty line.
static inline bool gp_operation_orders(gp_operation operation) {
    return operation == GP_MIN || operation == GP_MAX ||
           (operation >= GP_NANMIN && operation <= GP_NANARGMAX);
}

static inline bool gp_operation_scans(gp_operation operation) {
    return operation <= GP_NANMAX || operation == GP_NANSUM || operation == GP_NANPROD;
}

static inline bool gp_operation_finds_position(gp_operation operation) {
    return operation >= GP_ARGMIN && operation <= GP_NANARGMAX;
}

static inline bool gp_operation_measures_spread(gp_operation operation) {
    return operation >= GP_MOMENTS && operation <= GP_NANSTD;
}

// Whether its recipe writes a pair of values for each line (see ops/pairs.h).
static inline bool gp_operation_gives_pairs(gp_operation operation) {
    return operation == GP_MINMAX || operation == GP_MOMENTS ||
           (operation >= GP_SIGNED_LOGSUMEXP && operation <= GP_LOG_SOFTMAX);
}

typedef struct gp_request {
    gp_operation operation;
    gp_dtype input, result;
    bool scans;
    bool has_initial;
    bool has_mask, has_weights; // as a second input
    bool needs_identity;        // unless there is an initial value
    int64_t length;             // of a line
    double ddof;
} gp_request;

// Which elements are replaced before the fold sees them (see substitution.h).
typedef struct gp_substitution {
    bool of_masked, of_nan;
    gp_value neutral; // in the dtype that the recipe reads
    gp_dtype folded;  // they are then converted to this, which might have hidden a NaN
} gp_substitution;

typedef struct gp_recipe {
    gp_fold_spec spec;
    gp_dtype reads, writes; // the elements that the engine takes and gives
    gp_substitution substitution;
    size_t accumulator_size;
    int least_chunk; // in elements
    bool is_custom;
    const char *earlier; // as in gp_job
    int earlier_count;
} gp_recipe;

// NumPy's result dtype when the user names none.
gp_dtype gp_default_result(gp_operation operation, gp_dtype input);

// The dtype to work in when the user names none, and the result goes to an array of dtype `out`.
// It is never less precise than the default, and as in NumPy a wider `out` widens it.
gp_dtype gp_result_for_out(const gp_request *request, gp_dtype out);

// The narrowest dtype of the kind of `dtype`, which is inexact, that is as precise as `other` too.
gp_dtype gp_as_precise_as(gp_dtype dtype, gp_dtype other);

// The accumulator of a user's operator. It must match CustomMonoid in kernels/user/operator.cuh.
gp_dtype gp_operator_accumulator(gp_dtype dtype);

// False if the operation is not defined for these dtypes.
bool gp_recipe_for(const gp_request *request, gp_recipe *recipe);

// Makes an operator start from `element`, which is in the result's dtype. It also stands in for
// the masked elements of an extreme or of a user's operator.
void gp_recipe_start_from(const gp_request *request, const gp_value *element, gp_recipe *recipe);

// For a GPU. Where the fold can convert the input as it reads it, this leaves that to the fold.
void gp_recipe_read_unconverted(const gp_request *request, gp_recipe *recipe);

// Turns a reduction's recipe into one of GP_SEGMENT_FOLDS, which may read and write wider dtypes.
void gp_recipe_widen_for_segments(const gp_request *request, gp_recipe *recipe);

// `dtype` is inexact or an integer. The factors are a second input, unless they are `constant`.
gp_recipe gp_recipe_for_recurrence(gp_dtype dtype, bool constant);

// Scans that keep the latest value that is not NaN or NaT, and an exponentially weighted mean.
gp_recipe gp_recipe_for_filling(gp_dtype dtype);
gp_recipe gp_recipe_for_smoothing(double alpha, bool adjusts);

// The result for a line with no elements, in the dtype that the recipe writes.
gp_value gp_recipe_of_nothing(const gp_recipe *recipe);

#endif
