// What dot, vecdot and matmul share: two operands broadcast together, and the sum of their
// products.
#ifndef GP_PYTHON_CALL_CONTRACTION_H
#define GP_PYTHON_CALL_CONTRACTION_H

#include "python/call/fold.h"

#include "runtime/broadcast.h"

enum { GP_FIRST, GP_SECOND, GP_PAIR };

// The dimensions of the result, and then the one that is summed, if there is one.
typedef struct gp_contraction {
    int ndim;
    bool sums;
    const char *mismatch;              // the error for unequal lengths, with a %R for each shape
    int targets[GP_PAIR][GP_MAX_DIMS]; // where each dimension of an operand goes
    gp_broadcast all;
} gp_contraction;

// Fills in `all` from the call's inputs.
int gp_pair_up(const gp_call *call, gp_contraction *pair);

// Raises ValueError with the shapes of both inputs.
int gp_raise_mismatch(const gp_call *call, const char *format);

// Sets the call's `descr`, and checks `out` against it: as dot does, or as a ufunc does.
int gp_prepare_products(gp_call *call, const gp_contraction *pair, gp_operation operation,
                        bool exact_out, gp_recipe *recipe);

// Runs the recipe as a reduction, on the call's queue.
int gp_sum_products(gp_call *call, gp_contraction *pair, const gp_recipe *recipe);

#endif
