#include "python/methods/views.h"

#include "python/call/transfer.h"

static PyObject *copy_of(PyObject *self) {
    return gp_copy_to(self, gp_device_of(self), true, Py_None);
}

PyObject *gp_copy_scalar(PyObject *self, gp_standing standing) {
    return gp_device_array_as_scalar(copy_of(self), standing);
}

static PyObject *copy_as_scalar(PyObject *module, PyObject *array) {
    if (gp_is_device_array(array)) return gp_copy_scalar(array, GP_SCALAR);
    return PyErr_Format(PyExc_TypeError, "a DeviceArray is needed, not %R", Py_TYPE(array));
}

PyMethodDef gp_scalar_methods[] = {{"copy_as_scalar", copy_as_scalar, METH_O, NULL}, {0}};

// What views may be taken of: an array itself, or a copy of a scalar.
static PyObject *viewable(PyObject *self) {
    return gp_standing_of(self) == GP_ARRAY ? Py_NewRef(self) : copy_of(self);
}

// Whether each place where the array's elements are not evenly spaced lies between two of the new
// dimensions. Only then can strides describe the new shape.
static bool has_view_as(PyArrayObject *from, PyArrayObject *shaped) {
    npy_intp inner = 1, next_stride = 0, new_inner = 1;
    int new_dim = PyArray_NDIM(shaped);
    for (int dim = PyArray_NDIM(from) - 1; dim >= 0; dim--) {
        if (PyArray_DIM(from, dim) == 1) continue;
        if (inner > 1 && PyArray_STRIDE(from, dim) != next_stride) {
            while (new_inner < inner) new_inner *= PyArray_DIM(shaped, --new_dim);
            if (new_inner != inner) return false;
        }
        inner *= PyArray_DIM(from, dim);
        next_stride = PyArray_DIM(from, dim) * PyArray_STRIDE(from, dim);
    }
    return true;
}

// The array itself if NumPy can reshape it without a copy, which it would make on the CPU.
static PyObject *reshapable(PyObject *self, PyObject *shape) {
    static const npy_intp no_strides[GP_MAX_DIMS];
    PyArrayObject *from = gp_view_in(self);
    if (PyArray_IS_C_CONTIGUOUS(from) || PyArray_NDIM(from) == 1) return viewable(self);
    // One repeated element takes any shape, so NumPy can check this one and work out its -1.
    PyObject *repeated =
        PyArray_NewFromDescr(&PyArray_Type, PyArray_DescrFromType(NPY_BOOL), PyArray_NDIM(from),
                             PyArray_DIMS(from), no_strides, (void *)no_strides, 0, NULL);
    PyObject *shaped = repeated == NULL ? NULL : PyArray_Reshape((PyArrayObject *)repeated, shape);
    PyObject *source = shaped == NULL                               ? NULL
                       : has_view_as(from, (PyArrayObject *)shaped) ? Py_NewRef(self)
                                                                    : copy_of(self);
    Py_XDECREF(repeated);
    Py_XDECREF(shaped);
    return source;
}

// Here and in ravel, the rarer arguments are left to the public function.
PyObject *gp_view_reshape(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *shape = PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : args;
    if (keywords != NULL && PyDict_Size(keywords) > 0)
        return gp_apply_python("gpuprim", "reshape", PyTuple_Pack(2, self, shape), keywords);
    PyObject *source = reshapable(self, shape);
    PyObject *view = source == NULL ? NULL : PyArray_Reshape(gp_view_in(source), shape);
    Py_XDECREF(source);
    return gp_device_array_wrap(view, gp_device_of(self));
}

PyObject *gp_view_ravel(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"order", NULL};
    PyObject *order = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:ravel", names, &order)) return NULL;
    if (order != NULL)
        return gp_apply_python("gpuprim", "ravel", PyTuple_Pack(2, self, order), NULL);
    PyObject *source = PyArray_IS_C_CONTIGUOUS(gp_view_in(self)) ? viewable(self) : copy_of(self);
    PyObject *view = source == NULL ? NULL : PyArray_Ravel(gp_view_in(source), NPY_CORDER);
    Py_XDECREF(source);
    return gp_device_array_wrap(view, gp_device_of(self));
}

// The same memory seen in another way. That of a scalar is a scalar too.
static PyObject *seen_as(PyObject *self, PyObject *view) {
    return gp_device_array_as_scalar(gp_device_array_wrap(view, gp_device_of(self)),
                                     gp_standing_of(self));
}

PyObject *gp_view_transpose(PyObject *self, PyObject *args) {
    PyObject *method = PyObject_GetAttrString((PyObject *)gp_view_in(self), "transpose");
    PyObject *view = method == NULL ? NULL : PyObject_CallObject(method, args);
    Py_XDECREF(method);
    return seen_as(self, view);
}

PyObject *gp_view_as(PyObject *self, PyObject *dtype) {
    gp_dtype known;
    PyArray_Descr *descr = gp_descr_from(dtype, &known);
    if (descr == NULL) return NULL;
    if (gp_check_native(descr) == 0)
        return seen_as(self, PyArray_View(gp_view_in(self), descr, NULL));
    Py_DECREF((PyObject *)descr);
    return NULL;
}
