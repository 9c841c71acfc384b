// dot and vecdot.
#include "python/ops/matmul.h"

#include "core/bits.h"

enum { OUT = GP_PAIR, DEVICE, DOT_ARGUMENTS, AXIS = DOT_ARGUMENTS, VECDOT_ARGUMENTS };

// An operand that has no dimension to sum over.
enum { NO_AXIS = -1 };

// The other dimensions broadcast.
static int multiply_and_sum(gp_call *call, gp_operation operation, const int axes[GP_PAIR],
                            PyObject *device) {
    const int ranks[] = {PyArray_NDIM(call->in[GP_FIRST].view),
                         PyArray_NDIM(call->in[GP_SECOND].view)};
    gp_contraction pair = {.ndim = (int)gp_max(ranks[GP_FIRST], ranks[GP_SECOND]),
                           .sums = axes[GP_FIRST] != NO_AXIS,
                           .mismatch = "the vectors of shapes %R and %R differ in length"};
    for (int k = GP_FIRST; k < GP_PAIR; k++)
        for (int dim = 0, next = pair.ndim - ranks[k]; dim < ranks[k]; dim++)
            pair.targets[k][dim] = dim == axes[k] ? pair.ndim - 1 : next++;
    gp_recipe recipe;
    GP_CHECK(gp_pair_up(call, &pair));
    GP_CHECK(gp_prepare_products(call, &pair, operation, operation == GP_DOT, &recipe));
    GP_CHECK(gp_call_choose_device(call, device, false));
    return gp_sum_products(call, &pair, &recipe);
}

static int run_dot(gp_call *call, PyObject *const *args) {
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, GP_PAIR, args[OUT]));
    const int first = PyArray_NDIM(call->in[GP_FIRST].view);
    const int second = PyArray_NDIM(call->in[GP_SECOND].view);
    const int axis = first == 0 || second == 0 ? NO_AXIS : 0;
    if (axis == NO_AXIS || (first == 1 && second == 1))
        return multiply_and_sum(call, GP_DOT, (const int[]){axis, axis}, args[DEVICE]);
    for (int k = GP_FIRST; k < GP_PAIR; k++) GP_CHECK(gp_call_compute_input(call, k));
    return gp_dot_matrices(call, args[DEVICE]);
}

static int run_vecdot(gp_call *call, PyObject *const *args) {
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, GP_PAIR, args[OUT]));
    int axes[GP_PAIR];
    for (int k = GP_FIRST; k < GP_PAIR; k++) {
        const int ndim = PyArray_NDIM(call->in[k].view);
        if (ndim == 0)
            return gp_raise_mismatch(call, "vecdot takes no scalars, but the shapes are %R and %R");
        GP_CHECK(gp_parse_axis(args[AXIS], ndim, &axes[k]));
    }
    return multiply_and_sum(call, GP_CONJUGATE_DOT, axes, args[DEVICE]);
}

GP_OPERATION(dot, run_dot, DOT_ARGUMENTS)
GP_OPERATION(vecdot, run_vecdot, VECDOT_ARGUMENTS)

PyMethodDef gp_dot_methods[] = {GP_FAST_METHOD("dot", dot), GP_FAST_METHOD("vecdot", vecdot), {0}};
