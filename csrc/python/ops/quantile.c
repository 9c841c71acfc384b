// Medians and quantiles. gpuprim/_ops/_quantile.py checks q and chooses the dtypes.
#include "python/ops/quantile.h"

#include "python/call/ordering.h"
#include "runtime/ops/quantile.h"
#include "runtime/ops/sift.h"

int gp_parse_rule(PyObject *rule, gp_quantiles *wanted) {
#define METHOD_NAME(tag, name) #name,
    static const char *const names[] = {GP_QUANTILE_METHODS(METHOD_NAME) NULL};
    PyArrayObject *q = NULL;
    PyArray_Descr *dtype = NULL, *result = NULL, *precision = NULL;
    const char *name = NULL;
    int skips_nan = 0, method = 0;
    if (!PyArg_ParseTuple(rule, "O!spO!O!O!", &PyArray_Type, &q, &name, &skips_nan,
                          &PyArrayDescr_Type, &dtype, &PyArrayDescr_Type, &result,
                          &PyArrayDescr_Type, &precision))
        return -1;
    while (names[method] != NULL && strcmp(names[method], name) != 0) method++;
    if (names[method] == NULL || PyArray_TYPE(q) != NPY_DOUBLE || !PyArray_ISCARRAY_RO(q))
        return GP_RAISE(PyExc_ValueError, "%R is no rule for quantiles", rule);
    *wanted = (gp_quantiles){
        .method = method, .skips_nan = skips_nan, .count = PyArray_SIZE(q), .q = PyArray_DATA(q)};
    GP_CHECK(gp_dtype_of(dtype, &wanted->dtype));
    GP_CHECK(gp_dtype_of(result, &wanted->result));
    return gp_dtype_of(precision, &wanted->precision);
}

enum { ARRAY, AXES, RULE, IS_SINGLE, DEVICE, ARGUMENTS };

static int run_quantile(gp_call *call, PyObject *const *args) {
    gp_quantile_arguments a;
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    gp_array_describe(&call->in[ARRAY], &a.array);
    GP_CHECK(gp_parse_axes(args[AXES], a.array.ndim, GP_AXIS_TUPLES, &a.axes));
    GP_CHECK(gp_parse_rule(args[RULE], &a.wanted));
    a.is_single = args[IS_SINGLE] == Py_True && a.wanted.count == 1;
    if (a.axes == 0 && a.array.ndim == GP_MAX_DIMS)
        return GP_RAISE(PyExc_ValueError, "the quantiles would have over %d dimensions",
                        GP_MAX_DIMS);
    // A GPU would need more passes than the CPU over a line that is streamed.
    const bool is_one_line = a.axes == gp_all_axes(a.array.ndim);
    enum { SHORT_LINE = 256 };
    int64_t length = 1;
    for (int dim = 0; dim < a.array.ndim; dim++)
        length *= a.axes >> dim & 1 ? a.array.shape[dim] : 1;
    const bool suits_gpu =
        gp_call_suits_gpu(call, length <= SHORT_LINE ? GP_EVALUATING : GP_SELECTING) &&
        !(is_one_line && a.wanted.count > GP_MOST_SIFTED_ON_GPU);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], suits_gpu));
    return gp_call_run_ordering(call, args[DEVICE], gp_quantile, &a, NULL);
}

GP_OPERATION(quantile, run_quantile, ARGUMENTS)

// ---- The two halves, for a caller that finds the order statistics of one line itself ----

// (rule, valid, length) gives the lower ranks and the upper ones, as two rows.
static PyObject *quantile_ranks(PyObject *module, PyObject *args) {
    PyObject *rule = NULL;
    long long valid = 0, length = 0;
    gp_quantiles wanted;
    if (!PyArg_ParseTuple(args, "O!LL", &PyTuple_Type, &rule, &valid, &length) ||
        gp_parse_rule(rule, &wanted) < 0)
        return NULL;
    PyObject *ranks = PyArray_SimpleNew(2, ((npy_intp[]){2, wanted.count}), NPY_INT64);
    for (int64_t k = 0; ranks != NULL && k < wanted.count; k++) {
        const gp_neighbours n = gp_neighbours_of(&wanted, k, valid, length);
        int64_t *data = PyArray_DATA((PyArrayObject *)ranks);
        data[k] = n.lower;
        data[wanted.count + k] = n.upper;
    }
    return ranks;
}

// (rule, valid, length, the elements at those ranks) gives the quantiles.
static PyObject *interpolate(PyObject *module, PyObject *args) {
    PyObject *rule = NULL;
    PyArrayObject *elements = NULL;
    long long valid = 0, length = 0;
    gp_quantiles wanted;
    if (!PyArg_ParseTuple(args, "O!LLO!", &PyTuple_Type, &rule, &valid, &length, &PyArray_Type,
                          &elements) ||
        gp_parse_rule(rule, &wanted) < 0)
        return NULL;
    const int64_t size = gp_dtype_size(wanted.dtype), result_size = gp_dtype_size(wanted.result);
    if (!PyArray_ISCARRAY_RO(elements) || PyArray_NBYTES(elements) != 2 * wanted.count * size)
        return PyErr_Format(PyExc_ValueError, "each quantile needs two elements");
    PyObject *descr = Py_NewRef(PyTuple_GetItem(rule, 4));
    PyObject *results = PyArray_Empty(1, &(npy_intp){wanted.count}, (PyArray_Descr *)descr, false);
    for (int64_t k = 0; results != NULL && k < wanted.count; k++) {
        const char *lower = PyArray_BYTES(elements) + k * size;
        gp_store_bits(PyArray_BYTES((PyArrayObject *)results) + k * result_size,
                      gp_interpolate(&wanted, gp_neighbours_of(&wanted, k, valid, length),
                                     gp_load_bits(lower, (int)size),
                                     gp_load_bits(lower + wanted.count * size, (int)size)),
                      (int)result_size);
    }
    return results;
}

PyMethodDef gp_quantile_methods[] = {
    GP_FAST_METHOD("quantile", quantile),
    {"quantile_ranks", quantile_ranks, METH_VARARGS, NULL},
    {"interpolate", interpolate, METH_VARARGS, NULL},
    {0},
};
