// reduce_at and add_at.
#include "runtime/ops/reduce_at.h"

#include <stdlib.h>

#include "python/call/ordering.h"
#include "python/call/transfer.h"
#include "python/ops/count.h"

enum { TARGET, INDICES, VALUES, DEVICE, ARGUMENTS };
enum { CHECKS = ARGUMENTS, ADD_ARGUMENTS };

// ---- The target ----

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
        return GP_RAISE(PyExc_IndexError, "a is a scalar, which has no axis to index");
    if (!may_overlap_itself(target)) return 0;
    return gp_raise_shapes(PyExc_ValueError,
                           "the elements of a may overlap, with shape %R and strides %R, so "
                           "updates would be lost: update a copy",
                           target->ndim, target->shape, target->ndim, target->strides);
}

// ---- The values ----

// If the call `adds`, an unsigned target takes negative values too, and subtracts. It takes over
// the reference to the integer, or passes on the failure to make one.
static int check_fit(PyObject *number, const gp_array *target, bool adds) {
    PyObject *value = number == NULL ? NULL : PyNumber_Index(number);
    Py_XDECREF(number);
    PyObject *size = value == NULL ? NULL : PyNumber_Absolute(value);
    const int is_negative = size == NULL ? -1 : PyObject_RichCompareBool(value, size, Py_NE);
    if (is_negative >= 0) {
        const bool is_signed = gp_dtype_kind(target->dtype) == 'i';
        const int bits = 8 * gp_dtype_size(target->dtype);
        const uint64_t most = (UINT64_MAX >> (64 - bits + is_signed)) + (is_signed && is_negative);
        if (PyLong_AsUnsignedLongLong(size) > most || PyErr_Occurred() ||
            (is_negative && !is_signed && !adds)) {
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
static PyObject *readable(PyObject *values, const gp_array *target, bool adds) {
    if (!PyLong_Check(values)) return Py_NewRef(values);
    const bool is_integer = gp_dtype_is_integer(target->dtype);
    if (is_integer && check_fit(Py_NewRef(values), target, adds) < 0) return NULL;
    int overflows = 0;
    (void)PyLong_AsLongLongAndOverflow(values, &overflows);
    if (!overflows) return Py_NewRef(values);
    return is_integer ? PyLong_FromUnsignedLongLong(PyLong_AsUnsignedLongLongMask(values))
                      : PyNumber_Float(values);
}

// The integers in a list, or a NumPy scalar, must fit an integer target. Those of an array wrap.
static int check_literals(PyObject *given, gp_array *values, const gp_array *target, bool adds) {
    const bool is_scalar = PyArray_IsScalar(given, Generic);
    if (!gp_dtype_is_integer(target->dtype) || values->place != GP_HOST ||
        PyArray_SIZE(values->view) == 0 ||
        !(is_scalar || PyList_Check(given) || PyTuple_Check(given)))
        return 0;
    if (!gp_dtype_is_integer(values->dtype)) return 0;
    if (is_scalar) return check_fit(Py_NewRef(given), target, adds);
    GP_CHECK(check_fit(PyArray_Min(values->view, NPY_RAVEL_AXIS, NULL), target, adds));
    return check_fit(PyArray_Max(values->view, NPY_RAVEL_AXIS, NULL), target, adds);
}

// Each kind of number converts to those of a higher rank.
static int rank_of(gp_dtype dtype) {
    return gp_dtype_kind(dtype) == 'c' ? 3 : gp_dtype_is_inexact(dtype) ? 2 : dtype != GP_BOOL;
}

// Times are brought to the target's unit, and integers count in that of a timedelta.
static int convert_times(gp_array *values, const gp_array *target) {
    PyArray_Descr *from = PyArray_DESCR(values->view), *to = PyArray_DESCR(target->view);
    if (PyArray_CanCastTypeTo(from, to, NPY_EQUIV_CASTING)) return 0;
    PyObject *native = (PyObject *)gp_native_descr(to);
    PyObject *converted =
        native == NULL ? NULL : gp_astype(values->object, native, true, Py_None, Py_None);
    Py_XDECREF(native);
    return gp_array_replace(values, converted);
}

static int check_values(gp_array *values, const gp_array *target, bool adds) {
    GP_CHECK(adds ? gp_check_addable(values, "values") : gp_check_ordered(values));
    GP_CHECK(adds ? gp_check_addable(target, "a") : gp_check_ordered(target));
    PyArray_Descr *from = PyArray_DESCR(values->view), *to = PyArray_DESCR(target->view);
    if (PyArray_SIZE(values->view) == 0) return 0;
    if (target->dtype == GP_TIME && PyArray_CanCastTypeTo(from, to, NPY_SAME_KIND_CASTING))
        return convert_times(values, target);
    if (values->dtype != GP_TIME && target->dtype != GP_TIME &&
        rank_of(values->dtype) <= rank_of(target->dtype))
        return 0;
    GP_CHECK(gp_refuse_nulls(values));
    return GP_RAISE(PyExc_TypeError, "a has dtype %S, which cannot take %S values", to, from);
}

static int open_values(gp_call *call, PyObject *given, bool adds) {
    PyObject *read = readable(given, &call->out, adds);
    call->streamed = GP_STREAMS_ALL;
    const int status = read == NULL ? -1 : gp_call_open(call, &read, 1, Py_None);
    Py_XDECREF(read);
    GP_CHECK(status);
    GP_CHECK(gp_compute_complex_weights(call, 0));
    GP_CHECK(check_literals(given, call->in, &call->out, adds));
    return check_values(call->in, &call->out, adds);
}

// ---- The indices, which become the call's columns ----

static int open_index(gp_call *call, PyObject *given, const int64_t *length) {
    if (PySlice_Check(given) || given == Py_Ellipsis || given == Py_None)
        return GP_RAISE(PyExc_TypeError, "indices must be arrays, not %R: index a view of a",
                        given);
    GP_CHECK(gp_call_add_column(call, given));
    const gp_array *indices = &call->columns[call->column_count - 1];
    GP_CHECK(gp_check_integers(indices, given, PyExc_IndexError, "indices"));
    const int ndim = PyArray_NDIM(indices->view);
    if (indices->dtype != GP_BOOL || (ndim == 1 && PyArray_DIM(indices->view, 0) == *length))
        return 0;
    return gp_raise_shapes(PyExc_IndexError, "a mask of shape %R does not fit an axis of shape %R",
                           ndim, PyArray_DIMS(indices->view), 1, length);
}

static int open_indices(gp_call *call, PyObject *given, gp_reduce_at_arguments *a) {
    const bool is_tuple = PyTuple_Check(given);
    const Py_ssize_t count = is_tuple ? PyTuple_Size(given) : 1;
    if (count == 0 || count > a->target.ndim)
        return GP_RAISE(PyExc_IndexError, "a takes from 1 to %d arrays of indices, not %zd",
                        a->target.ndim, count);
    a->count = (int)count;
    GP_CHECK(gp_call_reserve_columns(call, count));
    for (int k = 0; k < a->count; k++)
        GP_CHECK(
            open_index(call, is_tuple ? PyTuple_GetItem(given, k) : given, &a->target.shape[k]));
    return 0;
}

// ---- The calls ----

static int run_at(gp_call *call, PyObject *const *args, gp_operation operation) {
    gp_reduce_at_arguments a = {.operation = operation,
                                .ignores_bad = operation == GP_ADD && args[CHECKS] == Py_False};
    GP_CHECK(open_target(call, args[TARGET], &a.target));
    GP_CHECK(open_values(call, args[VALUES], operation == GP_ADD));
    GP_CHECK(gp_call_join(call, call->out.place));
    GP_CHECK(open_indices(call, args[INDICES], &a));
    gp_array_describe(call->in, &a.values);
    a.is_apart = !gp_arrays_overlap(call->in, &call->out);
    for (int k = 0; k < a.count; k++)
        a.is_apart &= !gp_arrays_overlap(&call->columns[k], &call->out);
    // The CPU adds to a target that stays in its cache in one pass, unless the terms are float64.
    enum { CACHED_CELLS = 1 << 16 };
    const bool is_one_pass =
        operation == GP_ADD && (!gp_dtype_is_inexact(a.target.dtype) || a.values.dtype == GP_F32);
    const gp_effort effort = gp_tensor_size(&a.target) > CACHED_CELLS ? GP_BINNING
                             : is_one_pass                            ? GP_COMPACTING
                                                                      : GP_EVALUATING;
    const bool gpu_pays = gp_gpu_pays(effort, PyArray_SIZE(call->columns->view));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], call->place == GP_HOST && gpu_pays));
    a.indices = gp_call_describe_columns(call);
    const int status = a.indices == NULL ? -1 : gp_call_run_algorithm(call, gp_reduce_at, &a);
    PyMem_Free(a.indices);
    return status;
}

static int run_add(gp_call *call, PyObject *const *args) { return run_at(call, args, GP_ADD); }

static int run_min(gp_call *call, PyObject *const *args) { return run_at(call, args, GP_MIN); }

static int run_max(gp_call *call, PyObject *const *args) { return run_at(call, args, GP_MAX); }

GP_OPERATION(add_at, run_add, ADD_ARGUMENTS)
GP_OPERATION(min_at, run_min, ARGUMENTS)
GP_OPERATION(max_at, run_max, ARGUMENTS)

PyMethodDef gp_reduce_at_methods[] = {GP_FAST_METHOD("add_at", add_at),
                                      GP_FAST_METHOD("min_at", min_at),
                                      GP_FAST_METHOD("max_at", max_at),
                                      {0}};
