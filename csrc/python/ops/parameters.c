// Matches Python values to the C++ types of a kernel's parameters, and packs them for the launch.
#include "python/ops/parameters.h"

#include <math.h>

#include "python/array/device_array.h"
#include "runtime/values.h"

// The kinds that kernels/user/signature.cuh reports in addition to NumPy's letters.
enum { ANYTHING = 'x', CHARACTER = 'C', BFLOAT16 = 'B', E4M3 = '4', E5M2 = '5' };

static bool fits(const gp_parameter *p, gp_dtype dtype) {
    const int size = gp_dtype_size(dtype);
    const int kind = dtype == GP_BF16   ? BFLOAT16
                     : dtype == GP_E4M3 ? E4M3
                     : dtype == GP_E5M2 ? E5M2
                     : dtype == GP_TIME ? 'i'
                                        : gp_dtype_kind(dtype);
    if (p->kind == CHARACTER) return dtype == GP_I8 || dtype == GP_U8;
    if (p->kind == 'f' && kind == 'c') return size == p->bytes && size == 2 * p->size;
    return p->kind == ANYTHING || (p->kind == kind && p->size == size);
}

static int refuse(PyObject *label, PyObject *value) {
    return GP_RAISE(PyExc_TypeError, "%U, not %R", label, Py_TYPE(value));
}

int gp_take_argument(const gp_parameter *p, PyObject *label, PyObject *value, gp_array *array) {
    const bool is_copied = PyList_Check(value) || PyTuple_Check(value) || PyBytes_Check(value);
    if ((PyArray_IsAnyScalar(value) && !is_copied) || (is_copied && p->passing == GP_WRITES))
        return refuse(label, value);
    const bool is_ours = PyArray_Check(value) || gp_is_device_array(value);
    const bool is_written =
        p->passing == GP_WRITES && is_ours &&
        PyArray_ISWRITEABLE(PyArray_Check(value) ? (PyArrayObject *)value : gp_view_in(value));
    GP_CHECK(is_written ? gp_array_to_write(value, "a kernel's output", array)
                        : gp_array_from_input(value, array));
    if (!fits(p, array->dtype))
        return GP_RAISE(PyExc_TypeError, "%U, not one of %S", label, PyArray_DESCR(array->view));
    if (p->passing == GP_WRITES && !PyArray_ISWRITEABLE(array->view))
        return GP_RAISE(PyExc_ValueError, "%U, and this one is read-only: make the pointer const",
                        label);
    // What the kernel writes must not vanish with a copy that NumPy made.
    const bool is_private = PyArray_BASE(array->view) == NULL && Py_REFCNT(array->object) == 1;
    if (p->passing == GP_WRITES && array->place == GP_HOST && array->object != value &&
        (is_private || gp_array_has_nulls(array)))
        return refuse(label, value);
    return 0;
}

static int out_of_range(PyObject *label, PyObject *value) {
    return GP_RAISE(PyExc_OverflowError, "%U, and %R is out of its range", label, value);
}

static int pack_integer(const gp_parameter *p, PyObject *label, PyObject *value, void *packed) {
    PyObject *index = PyArray_IsScalar(value, Bool) ? PyNumber_Long(value) : PyNumber_Index(value);
    if (index == NULL) return PyErr_ExceptionMatches(PyExc_TypeError) ? refuse(label, value) : -1;
    const bool is_signed = p->kind == 'i' || p->kind == CHARACTER;
    const uint64_t bits =
        is_signed ? (uint64_t)PyLong_AsLongLong(index) : PyLong_AsUnsignedLongLong(index);
    Py_DECREF(index);
    const int width = p->kind == 'b' ? 1 : 8 * p->size;
    const uint64_t from_least = bits + ((uint64_t)is_signed << (width - 1));
    if (PyErr_Occurred() || (width < 64 && from_least >> width != 0))
        return out_of_range(label, value);
    memcpy(packed, &bits, p->size);
    return 0;
}

static int pack_float(const gp_parameter *p, PyObject *label, PyObject *value, void *packed) {
    if (PyComplex_Check(value) || PyArray_IsScalar(value, ComplexFloating))
        return refuse(label, value);
    const double given = PyFloat_AsDouble(value);
    if (PyErr_Occurred())
        return PyErr_ExceptionMatches(PyExc_TypeError) ? refuse(label, value) : -1;
    const gp_dtype dtype =
        p->kind == BFLOAT16 ? GP_BF16 : (gp_dtype)(GP_F16 + gp_ceil_log2(p->size) - 1);
    const gp_value narrow = gp_real_as(dtype, given);
    if (isfinite(given) && !isfinite(gp_as_real(narrow, dtype))) return out_of_range(label, value);
    memcpy(packed, &narrow, p->size);
    return 0;
}

static int pack_bytes(const gp_parameter *p, PyObject *label, PyObject *value, void *packed) {
    if (!PyObject_CheckBuffer(value)) return refuse(label, value);
    if (p->kind != ANYTHING) {
        gp_array numbers = {0};
        const int status = gp_array_from_input(value, &numbers);
        const bool is_right =
            status == 0 && fits(p, numbers.dtype) && PyArray_ISNOTSWAPPED(numbers.view);
        GP_CHECK(gp_array_release(&numbers) | status);
        if (!is_right) return GP_RAISE(PyExc_TypeError, "%U, not %R", label, value);
    }
    Py_buffer buffer;
    GP_CHECK(PyObject_GetBuffer(value, &buffer, PyBUF_STRIDES));
    const int status = buffer.len == p->bytes
                           ? PyBuffer_ToContiguous(packed, &buffer, p->bytes, 'C')
                           : GP_RAISE(PyExc_TypeError, "%U, not %zd bytes", label, buffer.len);
    PyBuffer_Release(&buffer);
    return status;
}

int gp_pack_argument(const gp_parameter *p, PyObject *label, PyObject *value, void *packed) {
    if (p->kind == ANYTHING || p->kind == E4M3 || p->kind == E5M2 || p->bytes != p->size)
        return pack_bytes(p, label, value, packed);
    PyArrayObject *view = gp_is_device_array(value) ? gp_view_in(value)
                          : PyArray_Check(value)    ? (PyArrayObject *)value
                                                    : NULL;
    if (view != NULL && PyArray_NDIM(view) > 0) return refuse(label, value);
    return (p->kind == 'f' || p->kind == BFLOAT16 ? pack_float : pack_integer)(p, label, value,
                                                                               packed);
}
