#include "python/call/contraction.h"

#include <stdlib.h>

#include "core/bits.h"
#include "python/call/broadcast.h"

int gp_raise_mismatch(const gp_call *call, const char *format) {
    PyArrayObject *a = call->in[GP_FIRST].view;
    PyArrayObject *b = call->in[GP_SECOND].view;
    return gp_raise_shapes(PyExc_ValueError, format, PyArray_NDIM(a), PyArray_DIMS(a),
                           PyArray_NDIM(b), PyArray_DIMS(b));
}

static npy_intp summed_length(const gp_call *call, const gp_contraction *pair, int operand) {
    int dim = 0;
    while (pair->targets[operand][dim] != pair->ndim - 1) dim++;
    return PyArray_DIM(call->in[operand].view, dim);
}

int gp_pair_up(const gp_call *call, gp_contraction *pair) {
    if (pair->ndim > GP_MAX_DIMS)
        return gp_raise_mismatch(call, "the product of shapes %R and %R has too many dimensions");
    if (pair->sums && summed_length(call, pair, GP_FIRST) != summed_length(call, pair, GP_SECOND))
        return gp_raise_mismatch(call, pair->mismatch);
    gp_broadcast_start(&pair->all, pair->ndim);
    for (int k = GP_FIRST; k < GP_PAIR; k++) {
        gp_tensor operand;
        if (!gp_broadcast_add(&pair->all, gp_array_describe(&call->in[k], &operand),
                              pair->targets[k]))
            return gp_raise_mismatch(call, "the shapes %R and %R do not broadcast together");
    }
    if (PyArray_OverflowMultiplyList(pair->all.shape, pair->ndim) >= 0) return 0;
    return gp_raise_mismatch(call, "the shapes %R and %R broadcast to over 2**63 elements");
}

int gp_prepare_products(gp_call *call, const gp_contraction *pair, gp_operation operation,
                        bool exact_out, gp_recipe *recipe) {
    gp_request request = {.operation = operation,
                          .length = pair->sums ? pair->all.shape[pair->ndim - 1] : 1};
    PyArray_Descr *common = PyArray_PromoteTypes(PyArray_DESCR(call->in[GP_FIRST].view),
                                                 PyArray_DESCR(call->in[GP_SECOND].view));
    if (common == NULL) return -1;
    const int status =
        gp_fold_prepare(call, GP_PAIR, &request, (PyObject *)common, Py_None, recipe);
    Py_DECREF((PyObject *)common);
    GP_CHECK(status);
    recipe->spec.params.has_initial &= pair->sums; // a lone product keeps the sign of its zero
    if (call->out.object != NULL && exact_out && call->out.dtype != request.result)
        return GP_RAISE(PyExc_ValueError, "out has dtype %S, but the result has dtype %S",
                        PyArray_DESCR(call->out.view), call->descr);
    return gp_call_check_out_kind(call);
}

// A host operand that is broadcast is uploaded once, and its copy has other strides.
static int upload_repeated(gp_call *call, gp_contraction *pair) {
    const npy_intp size = PyArray_OverflowMultiplyList(pair->all.shape, pair->ndim);
    bool has_moved = false;
    for (int k = GP_FIRST; k < GP_PAIR && call->queue.device != GP_CPU; k++) {
        if (call->in[k].place != GP_HOST || PyArray_SIZE(call->in[k].view) >= size) continue;
        GP_CHECK(gp_prepare_repeated(call, k, call->in[k].dtype));
        has_moved = true;
    }
    return has_moved ? gp_pair_up(call, pair) : 0;
}

int gp_sum_products(gp_call *call, gp_contraction *pair, const gp_recipe *recipe) {
    GP_CHECK(upload_repeated(call, pair));
    const npy_intp *const strides[] = {pair->all.strides[GP_FIRST], pair->all.strides[GP_SECOND]};
    npy_intp reach[GP_MAX_DIMS];
    for (int dim = 0; dim < pair->ndim; dim++)
        reach[dim] = gp_max(labs(strides[GP_FIRST][dim]), labs(strides[GP_SECOND][dim]));
    gp_plan plan;
    gp_plan_start(&plan, pair->ndim, pair->all.shape, reach,
                  pair->sums ? (gp_axes)1 << (pair->ndim - 1) : 0, GP_DROPPED);
    return gp_fold_run(call, &plan, strides, recipe);
}
