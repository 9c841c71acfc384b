// bincount and add_at.
#include "python/ops/count.h"

#include <stdlib.h>

#include "runtime/ops/count.h"

int gp_check_addable(const gp_array *array, const char *role) {
    if (array->dtype <= GP_BF16) return 0;
    return GP_RAISE(PyExc_TypeError, "%s must be numbers that can be added, not %S", role,
                    PyArray_DESCR(array->view));
}

int gp_choose_counting_device(gp_call *call, PyObject *device, bool has_weights) {
    gp_tensor keys;
    gp_array_describe(&call->in[0], &keys);
    if (!has_weights) gp_tensor_unbroadcast(&keys);
    return gp_call_choose_device(
        call, device, call->place == GP_HOST && gp_gpu_pays(GP_BINNING, gp_tensor_size(&keys)));
}

// An empty list passes too, although NumPy reads it as floats. `format` has one %S, for the dtype.
static int check_keys(const gp_array *keys, PyObject *given, PyObject *exception,
                      const char *format) {
    if (keys->dtype == GP_BOOL || gp_dtype_is_integer(keys->dtype)) return 0;
    if (PyArray_SIZE(keys->view) == 0 && !PyObject_HasAttrString(given, "dtype")) return 0;
    GP_CHECK(gp_refuse_nulls(keys));
    return GP_RAISE(exception, format, PyArray_DESCR(keys->view));
}

// ---- bincount ----

// A size that is too large for an int64 becomes the largest one.
static int parse_size(PyObject *given, const char *name, int64_t *size) {
    *size = PyNumber_AsSsize_t(given, NULL);
    if (*size >= 0) return 0;
    if (PyErr_Occurred()) return -1;
    return GP_RAISE(PyExc_ValueError, "%s must not be negative, but it is %S", name, given);
}

int gp_check_real_weights(const gp_array *weights, const char *function) {
    GP_CHECK(gp_check_addable(weights, "weights"));
    if (gp_dtype_kind(weights->dtype) != 'c') return 0;
    return GP_RAISE(PyExc_TypeError, "%s takes real weights, not %S", function,
                    PyArray_DESCR(weights->view));
}

static int check_weights(const gp_array *weights, const gp_array *keys) {
    GP_CHECK(gp_check_real_weights(weights, "bincount"));
    if (PyArray_SAMESHAPE(weights->view, keys->view)) return 0;
    return gp_raise_shapes(PyExc_ValueError, "weights have shape %R, but keys have %R",
                           PyArray_NDIM(weights->view), PyArray_DIMS(weights->view),
                           PyArray_NDIM(keys->view), PyArray_DIMS(keys->view));
}

static int run_bincount(gp_call *call, PyObject *const *args) {
    enum { KEYS, WEIGHTS, MINLENGTH, LENGTH, AXIS, DEVICE };
    gp_bincount_arguments a = {.has_weights = args[WEIGHTS] != Py_None,
                               .has_length = args[LENGTH] != Py_None};
    GP_CHECK(parse_size(args[MINLENGTH], "minlength", &a.length));
    const int64_t least = a.length;
    GP_CHECK(gp_call_open(call, args, 1 + a.has_weights, Py_None));
    const gp_array *keys = &call->in[KEYS];
    gp_array_describe(keys, &a.keys);
    if (args[AXIS] != Py_None)
        GP_CHECK(gp_parse_axis(args[AXIS], a.keys.ndim, &a.axis));
    else if (a.keys.ndim != 1)
        return gp_raise_shape(PyExc_ValueError,
                              "bincount takes 1-d keys or an axis, but their shape is %R", keys);
    GP_CHECK(check_keys(keys, args[KEYS], PyExc_TypeError,
                        "x must hold integer keys, not %S: drop any NaN, and convert with astype"));
    if (a.has_weights) {
        GP_CHECK(check_weights(&call->in[WEIGHTS], keys));
        gp_array_describe(&call->in[WEIGHTS], &a.weights);
    }
    if (a.has_length) GP_CHECK(parse_size(args[LENGTH], "length", &a.length));
    if (least > a.length)
        return GP_RAISE(PyExc_ValueError, "minlength=%S is more than length=%S", args[MINLENGTH],
                        args[LENGTH]);
    GP_CHECK(gp_choose_counting_device(call, args[DEVICE], a.has_weights));
    return gp_call_run_algorithm(call, gp_bincount, &a);
}

// ---- add_at ----

// False for whatever slicing and transposing make of a dense array.
static bool may_overlap_itself(const gp_tensor *t) {
    int order[GP_MAX_DIMS];
    gp_memory_order(t->ndim, t->strides, order);
    int64_t reach = gp_dtype_size(t->dtype);
    for (int k = t->ndim - 1; k >= 0 && gp_tensor_size(t) > 0; k--) {
        const int64_t size = t->shape[order[k]], stride = labs(t->strides[order[k]]);
        if (size > 1 && stride < reach) return true;
        reach += stride * (size - 1);
    }
    return false;
}

static int open_target(gp_call *call, PyObject *given, gp_tensor *target) {
    GP_CHECK(gp_array_to_write(given, "a", &call->out));
    call->given_out = Py_None; // which the call returns
    if (gp_array_describe(&call->out, target)->ndim == 0)
        return GP_RAISE(PyExc_IndexError,
                        "add_at works along axis 0, which a scalar does not have");
    if (!may_overlap_itself(target)) return 0;
    return gp_raise_shapes(PyExc_ValueError,
                           "the elements of a may overlap, with shape %R and strides %R, so "
                           "updates would be lost: add to a copy",
                           target->ndim, target->shape, target->ndim, target->strides);
}

// An unsigned target takes negative values too, which are subtracted. It takes over the reference
// to the integer, or passes on the failure to make one.
static int check_fit(PyObject *number, const gp_array *target) {
    PyObject *value = number == NULL ? NULL : PyNumber_Index(number);
    Py_XDECREF(number);
    PyObject *size = value == NULL ? NULL : PyNumber_Absolute(value);
    const int is_negative = size == NULL ? -1 : PyObject_RichCompareBool(value, size, Py_NE);
    if (is_negative >= 0) {
        const bool is_signed = gp_dtype_kind(target->dtype) == 'i';
        const int bits = 8 * gp_dtype_size(target->dtype);
        const uint64_t most = (UINT64_MAX >> (64 - bits + is_signed)) + (is_signed && is_negative);
        if (PyLong_AsUnsignedLongLong(size) > most || PyErr_Occurred()) {
            PyErr_Clear();
            PyErr_Format(PyExc_OverflowError, "the value %S does not fit a, whose dtype is %sint%d",
                         value, is_signed ? "" : "u", bits);
        }
    }
    Py_XDECREF(value);
    Py_XDECREF(size);
    return PyErr_Occurred() ? -1 : 0;
}

// A new reference, in which a Python integer that no int64 holds has become one that NumPy can
// read.
static PyObject *readable(PyObject *values, const gp_array *target) {
    if (!PyLong_Check(values)) return Py_NewRef(values);
    const bool is_integer = gp_dtype_is_integer(target->dtype);
    if (is_integer && check_fit(Py_NewRef(values), target) < 0) return NULL;
    int overflows = 0;
    (void)PyLong_AsLongLongAndOverflow(values, &overflows);
    if (!overflows) return Py_NewRef(values);
    return is_integer ? PyLong_FromUnsignedLongLong(PyLong_AsUnsignedLongLongMask(values))
                      : PyNumber_Float(values);
}

// The integers in a list, or a NumPy scalar, must fit an integer target. Those of an array wrap.
static int check_literals(PyObject *given, gp_array *values, const gp_array *target) {
    const bool is_scalar = PyArray_IsScalar(given, Generic);
    if (!gp_dtype_is_integer(target->dtype) || values->place != GP_HOST ||
        PyArray_SIZE(values->view) == 0 ||
        !(is_scalar || PyList_Check(given) || PyTuple_Check(given)))
        return 0;
    if (!gp_dtype_is_integer(values->dtype)) return 0;
    if (is_scalar) return check_fit(Py_NewRef(given), target);
    GP_CHECK(check_fit(PyArray_Min(values->view, NPY_RAVEL_AXIS, NULL), target));
    return check_fit(PyArray_Max(values->view, NPY_RAVEL_AXIS, NULL), target);
}

// Each kind of number converts to those of a higher rank.
static int rank_of(gp_dtype dtype) {
    return gp_dtype_kind(dtype) == 'c' ? 3 : gp_dtype_is_inexact(dtype) ? 2 : dtype != GP_BOOL;
}

static int check_values(const gp_array *values, const gp_array *target) {
    GP_CHECK(gp_check_addable(values, "values"));
    GP_CHECK(gp_check_addable(target, "a"));
    if (rank_of(values->dtype) <= rank_of(target->dtype) || PyArray_SIZE(values->view) == 0)
        return 0;
    GP_CHECK(gp_refuse_nulls(values));
    return GP_RAISE(PyExc_TypeError, "a has dtype %S, which cannot take %S values",
                    PyArray_DESCR(target->view), PyArray_DESCR(values->view));
}

static int run_add_at(gp_call *call, PyObject *const *args) {
    enum { TARGET, INDICES, VALUES, DEVICE };
    gp_add_at_arguments a;
    GP_CHECK(open_target(call, args[TARGET], &a.target));
    PyObject *given = args[INDICES];
    if (PyTuple_Check(given) && PyTuple_Size(given) == 1) given = PyTuple_GetItem(given, 0);
    if (PyTuple_Check(given) || PySlice_Check(given))
        return GP_RAISE(PyExc_TypeError, "add_at takes one array of indices, for axis 0");
    PyObject *inputs[] = {given, readable(args[VALUES], &call->out)};
    const int status = inputs[1] == NULL ? -1 : gp_call_open(call, inputs, 2, Py_None);
    Py_XDECREF(inputs[1]);
    GP_CHECK(status);
    GP_CHECK(gp_join_places(&call->place, call->out.place));
    gp_array *indices = &call->in[0], *values = &call->in[1];
    GP_CHECK(check_literals(args[VALUES], values, &call->out));
    GP_CHECK(check_values(values, &call->out));
    GP_CHECK(
        check_keys(indices, given, PyExc_IndexError, "indices must be integers or bools, not %S"));
    gp_array_describe(indices, &a.indices);
    gp_array_describe(values, &a.values);
    if (indices->dtype == GP_BOOL &&
        (a.indices.ndim != 1 || a.indices.shape[0] != a.target.shape[0]))
        return gp_raise_shapes(PyExc_IndexError,
                               "a mask of shape %R does not fit an axis of shape %R",
                               a.indices.ndim, a.indices.shape, 1, a.target.shape);
    GP_CHECK(gp_choose_counting_device(call, args[DEVICE], true));
    return gp_call_run_algorithm(call, gp_add_at, &a);
}

GP_OPERATION(bincount, run_bincount, 6)
GP_OPERATION(add_at, run_add_at, 4)

PyMethodDef gp_count_methods[] = {
    GP_FAST_METHOD("bincount", bincount), GP_FAST_METHOD("add_at", add_at), {0}};
