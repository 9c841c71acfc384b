#include "python/views.h"

#include "python/cast.h"
#include "python/device_array.h"
#include "python/map.h"

// Anything else would make NumPy read the elements.
static bool is_basic(PyObject *index) {
    if (PyLong_Check(index)) return !PyBool_Check(index);
    return index == Py_Ellipsis || index == Py_None || PySlice_Check(index) ||
           PyArray_IsScalar(index, Integer);
}

static bool selects(PyObject *index) {
    if (!PyTuple_Check(index)) return !is_basic(index);
    for (Py_ssize_t k = 0; k < PyTuple_Size(index); k++)
        if (!is_basic(PyTuple_GetItem(index, k))) return true;
    return false;
}

static PyObject *select_in_python(const char *name, PyObject *self, PyObject *index,
                                  PyObject *value) {
    PyObject *function = gp_import("gpuprim._indexing", name);
    PyObject *result =
        function == NULL ? NULL : PyObject_CallFunctionObjArgs(function, self, index, value, NULL);
    Py_XDECREF(function);
    return result;
}

PyObject *gp_view_subscript(PyObject *self, PyObject *index) {
    if (selects(index)) return select_in_python("select", self, index, NULL);
    const bool is_tuple = PyTuple_Check(index);
    const Py_ssize_t count = is_tuple ? PyTuple_Size(index) : 1;
    bool has_ellipsis = false;
    for (Py_ssize_t k = 0; k < count; k++)
        has_ellipsis |= (is_tuple ? PyTuple_GetItem(index, k) : index) == Py_Ellipsis;
    // With an ellipsis, even a single element is a view.
    PyObject *full = PyTuple_New(count + !has_ellipsis);
    if (full == NULL) return NULL;
    for (Py_ssize_t k = 0; k < count + !has_ellipsis; k++)
        PyTuple_SetItem(full, k,
                        Py_NewRef(k == count ? Py_Ellipsis
                                  : is_tuple ? PyTuple_GetItem(index, k)
                                             : index));
    PyObject *view = PyObject_GetItem((PyObject *)gp_view_in(self), full);
    Py_DECREF(full);
    return gp_device_array_wrap(view, gp_device_of(self));
}

PyObject *gp_view_item(PyObject *self, Py_ssize_t index) {
    if (PyArray_NDIM(gp_view_in(self)) == 0)
        return PyErr_Format(PyExc_TypeError, "a 0-d DeviceArray has no items");
    PyObject *number = PyLong_FromSsize_t(index);
    PyObject *view = number == NULL ? NULL : gp_view_subscript(self, number);
    Py_XDECREF(number);
    return view;
}

int gp_view_assign(PyObject *self, PyObject *index, PyObject *value) {
    if (value == NULL) return GP_RAISE(PyExc_ValueError, "elements of an array cannot be deleted");
    if (selects(index)) {
        PyObject *none = select_in_python("assign", self, index, value);
        Py_XDECREF(none);
        return none == NULL ? -1 : 0;
    }
    PyObject *target = gp_view_subscript(self, index);
    if (target == NULL) return -1;
    // As in NumPy, Python's own values are read in the array's dtype, and checked against its
    // range.
    PyObject *source = NULL;
    if (PyList_Check(value) || PyTuple_Check(value) || PyUnicode_Check(value)) {
        PyArray_Descr *descr =
            (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(gp_view_in(self)));
        source = PyArray_FromAny(value, descr, 0, 0, NPY_ARRAY_FORCECAST, NULL);
    } else {
        source = Py_NewRef(value);
    }
    const int status = source == NULL ? -1 : gp_assign(target, source);
    Py_XDECREF(source);
    Py_DECREF(target);
    return status;
}

PyObject *gp_view_reshape(PyObject *self, PyObject *args) {
    PyObject *shape = PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : args;
    // Where NumPy would have to copy, it would do so on the CPU. Evenly spaced elements never need
    // it.
    PyArrayObject *from = gp_view_in(self);
    const bool even = PyArray_IS_C_CONTIGUOUS(from) || PyArray_NDIM(from) == 1;
    PyObject *source = even ? Py_NewRef(self) : gp_copy_to(self, gp_device_of(self), true, Py_None);
    PyObject *view = source == NULL ? NULL : PyArray_Reshape(gp_view_in(source), shape);
    Py_XDECREF(source);
    return gp_device_array_wrap(view, gp_device_of(self));
}

PyObject *gp_view_transpose(PyObject *self, PyObject *args) {
    PyObject *method = PyObject_GetAttrString((PyObject *)gp_view_in(self), "transpose");
    PyObject *view = method == NULL ? NULL : PyObject_CallObject(method, args);
    Py_XDECREF(method);
    return gp_device_array_wrap(view, gp_device_of(self));
}

PyObject *gp_view_as(PyObject *self, PyObject *dtype) {
    gp_dtype known;
    PyArray_Descr *descr = gp_descr_from(dtype, &known);
    if (descr == NULL) return NULL;
    if (gp_check_native(descr) == 0)
        return gp_device_array_wrap(PyArray_View(gp_view_in(self), descr, NULL),
                                    gp_device_of(self));
    Py_DECREF((PyObject *)descr);
    return NULL;
}
