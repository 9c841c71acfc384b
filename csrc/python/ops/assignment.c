#include "python/ops/assignment.h"

#include <math.h>

#include "core/errors.h"
#include "python/array/device_array.h"
#include "python/call/transfer.h"
#include "python/ops/map.h"

// These two take over their references, and pass on a failure to make one.
static int assign_new(PyObject *target, PyObject *value, PyObject *mask) {
    if (value == NULL) return -1;
    const int status =
        mask == NULL ? gp_assign(target, value) : gp_assign_where(target, value, mask);
    Py_DECREF(value);
    return status;
}

static PyObject *apply_to_new(gp_ufunc ufunc, PyObject *a, PyObject *b) {
    PyObject *result = a == NULL || b == NULL
                           ? NULL
                           : gp_apply_ufunc(ufunc, (PyObject *const[]){a, b}, Py_None, Py_None);
    Py_XDECREF(a);
    Py_XDECREF(b);
    return result;
}

// ---- A scalar on a GPU, which is checked there so that nothing waits ----

// Whether a number, once truncated, is in the range of the target's integers.
static PyObject *fits_in(PyObject *number, PyArrayObject *target) {
    const bool is_signed = PyArray_ISSIGNED(target);
    const int bits = 8 * (int)PyArray_ITEMSIZE(target) - is_signed;
    const double end = ldexp(1, bits), lowest = is_signed ? -end : 0;
    // No double lies between the lowest int64 and the integer below it.
    const bool is_int64 = bits == 63;
    PyObject *not_below = apply_to_new(is_int64 ? GP_UFUNC_greater_equal : GP_UFUNC_greater,
                                       Py_NewRef(number), PyLong_FromDouble(lowest - !is_int64));
    if (not_below == NULL) return NULL;
    return apply_to_new(GP_UFUNC_logical_and, not_below,
                        apply_to_new(GP_UFUNC_less, Py_NewRef(number), PyLong_FromDouble(end)));
}

// Makes a later call raise OverflowError if this bool on a GPU is false.
static int require(gp_call *call, PyObject *fits) {
    GP_CHECK(gp_call_open(call, &fits, 1, Py_None));
    GP_CHECK(gp_queue_at(call->place, &call->queue));
    const gp_requirement requirement = {PyArray_DATA(call->in[0].view), GP_DOES_NOT_FIT};
    return gp_call_perform(call, call->queue.engine->require, &requirement);
}

static int assign_if(PyObject *target, PyObject *number, PyObject *mask, PyObject *fits) {
    PyObject *chosen = mask == NULL
                           ? Py_NewRef(fits)
                           : apply_to_new(GP_UFUNC_logical_and, Py_NewRef(mask), Py_NewRef(fits));
    const int status = chosen == NULL ? -1 : gp_assign_where(target, number, chosen);
    Py_XDECREF(chosen);
    GP_CHECK(status);
    gp_call call = {0};
    const int required = require(&call, fits);
    return gp_call_release(&call) | required;
}

static int assign_on_gpu(PyObject *target, PyObject *value, PyObject *mask) {
    PyObject *number =
        PyArray_ISINTEGER(gp_view_in(value))
            ? Py_NewRef(value)
            : gp_astype(value, (PyObject *)&PyFloat64ArrType_Type, true, Py_None, Py_None);
    PyObject *fits = number == NULL ? NULL : fits_in(number, gp_view_in(target));
    const int status = fits == NULL ? -1 : assign_if(target, number, mask, fits);
    Py_XDECREF(number);
    Py_XDECREF(fits);
    return status;
}

// ---- Values on the host ----

// A NumPy scalar that is bound for integers becomes a Python int, whose range NumPy checks.
static PyObject *checkable(PyObject *value, PyArrayObject *target) {
    if (PyList_Check(value) || PyTuple_Check(value) || PyUnicode_Check(value))
        return gp_call_python("gpuprim._array._assignment", "read_as", value,
                              (PyObject *)PyArray_DESCR(target), NULL);
    const bool is_real = PyArray_IsScalar(value, Floating) ||
                         (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta));
    return is_real && PyArray_ISINTEGER(target) ? PyNumber_Long(value) : Py_NewRef(value);
}

// Whether it is a scalar on a device, bound for integers that may not hold it.
static bool may_not_fit(PyObject *value, PyArrayObject *target) {
    return gp_is_device_array(value) && gp_standing_of(value) != GP_ARRAY &&
           PyArray_ISINTEGER(target) &&
           !PyArray_CanCastTypeTo(PyArray_DESCR(gp_view_in(value)), PyArray_DESCR(target),
                                  NPY_SAFE_CASTING);
}

// The same for any value. It waits for a scalar on a GPU that may not fit.
static PyObject *checkable_on_host(PyObject *value, PyArrayObject *target) {
    if (!may_not_fit(value, target)) return checkable(value, target);
    PyObject *copy = gp_copy_to(value, GP_HOST, true, Py_None);
    PyObject *scalar = copy == NULL ? NULL : PyArray_Return((PyArrayObject *)copy);
    PyObject *number = scalar == NULL ? NULL : checkable(scalar, target);
    Py_XDECREF(scalar);
    return number;
}

int gp_assign_checked(PyObject *target, PyObject *value, PyObject *mask) {
    PyArrayObject *to = gp_view_in(target);
    if (may_not_fit(value, to) && gp_device_of(value) != GP_CPU)
        return assign_on_gpu(target, value, mask);
    return assign_new(target, checkable_on_host(value, to), mask);
}

// ---- The values of a put ----

// Replaces `values` with a new array of the target's dtype, to which `value` is assigned.
static int stage(PyObject *value, PyArrayObject *target, gp_array *values) {
    const bool is_array = values->object != NULL;
    PyArray_Descr *descr = gp_native_descr(PyArray_DESCR(target));
    if (descr == NULL) return -1;
    gp_array staged = {0};
    int status = gp_array_new(is_array && values->place >= 0 ? values->place : GP_CPU, descr,
                              is_array ? PyArray_NDIM(values->view) : 0,
                              is_array ? PyArray_DIMS(values->view) : NULL, NULL, &staged);
    Py_DECREF((PyObject *)descr);
    if (status == 0) status = gp_assign(staged.object, value);
    if (status == 0) status = gp_array_replace(values, Py_NewRef(staged.object));
    return gp_array_release(&staged) | status;
}

// Scalars and times follow the rules of plain assignment. Arrays of numbers are left to the put,
// which converts them piece by piece.
static int add_values(gp_call *call, PyObject *value, gp_array *values) {
    PyArrayObject *target = call->out.view;
    if (gp_is_weak_scalar(value)) return stage(value, target, values);
    GP_CHECK(gp_array_from_input(value, values));
    GP_CHECK(gp_call_join(call, values->place));
    if (!gp_dtype_is_inexact(call->out.dtype)) GP_CHECK(gp_refuse_nulls(values));
    if (PyArray_CanCastTypeTo(PyArray_DESCR(values->view), PyArray_DESCR(target),
                              NPY_EQUIV_CASTING))
        return 0;
    if (values->dtype == GP_TIME || call->out.dtype == GP_TIME ||
        (values->place == GP_HOST && PyArray_NDIM(values->view) == 0))
        return stage(values->object, target, values);
    return gp_check_conversion(PyArray_DESCR(values->view), PyArray_DESCR(target));
}

int gp_call_add_values(gp_call *call, PyObject *value, gp_tensor *tensor) {
    gp_array *values = &call->in[call->input_count++];
    PyObject *read = checkable_on_host(value, call->out.view);
    const int status = read == NULL ? -1 : add_values(call, read, values);
    Py_XDECREF(read);
    GP_CHECK(status);
    return gp_call_set_apart(call, values, tensor);
}

int gp_call_set_apart(const gp_call *call, gp_array *input, gp_tensor *tensor) {
    if (gp_arrays_overlap(input, &call->out))
        GP_CHECK(gp_array_replace(input, gp_copy_to(input->object, input->place, true, Py_None)));
    gp_array_describe(input, tensor);
    return 0;
}
