// Lets NumPy's shape functions work out a view of a DeviceArray.
//
// They are given its *outline*: a NumPy array with its address, shape and strides, whose elements
// have no bytes. So nothing that Python does with one can read a GPU's memory.
#include "python/array/array.h"
#include "python/array/device_array.h"

// Steals the reference to `descr`.
static PyObject *laid_out_as(PyArrayObject *like, PyArray_Descr *descr, bool is_writable) {
    if (descr == NULL) return NULL;
    return PyArray_NewFromDescr(&PyArray_Type, descr, PyArray_NDIM(like), PyArray_DIMS(like),
                                PyArray_STRIDES(like), PyArray_DATA(like),
                                is_writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
}

// outline(array)
static PyObject *outline(PyObject *module, PyObject *array) {
    if (!gp_is_device_array(array)) return PyErr_Format(PyExc_TypeError, "a DeviceArray is needed");
    PyArrayObject *view = gp_view_in(array);
    return laid_out_as(view, PyArray_DescrNewFromType(NPY_VOID), PyArray_ISWRITEABLE(view));
}

// view_in_outline(array, a view of its outline) gives that view of the array.
static PyObject *view_in_outline(PyObject *module, PyObject *args) {
    PyObject *array = NULL;
    PyArrayObject *wanted = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", gp_device_array_type, &array, &PyArray_Type, &wanted))
        return NULL;
    PyArrayObject *whole = gp_view_in(array);
    PyArrayObject *view = (PyArrayObject *)laid_out_as(
        wanted, (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(whole)),
        PyArray_ISWRITEABLE(wanted) && PyArray_ISWRITEABLE(whole));
    if (view == NULL) return NULL;
    const gp_addresses part = gp_array_bounds(&(gp_array){.view = view});
    const gp_addresses all = gp_array_bounds(&(gp_array){.view = whole});
    const int status = part.low < part.high && (part.low < all.low || part.high > all.high)
                           ? GP_RAISE(PyExc_ValueError, "the view reaches beyond its array")
                           : PyArray_SetBaseObject(view, Py_NewRef((PyObject *)whole));
    if (status < 0) Py_CLEAR(view);
    return gp_device_array_wrap((PyObject *)view, gp_device_of(array));
}

PyMethodDef gp_view_methods[] = {
    {"outline", outline, METH_O, NULL},
    {"view_in_outline", view_in_outline, METH_VARARGS, NULL},
    {0},
};
