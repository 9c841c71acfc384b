#include "python/methods/type.h"

#include <structmember.h>

#include "python/base/caller.h"
#include "python/base/devices.h"
#include "python/call/transfer.h"
#include "python/methods/export.h"
#include "python/methods/indexing.h"
#include "python/methods/operators.h"
#include "python/methods/views.h"

static void dealloc(PyObject *self) {
    if (((gp_device_array *)self)->weak_references != NULL) PyObject_ClearWeakRefs(self);
    Py_DECREF((PyObject *)gp_view_in(self));
    PyObject_Free(self);
    Py_DECREF((PyObject *)gp_device_array_type);
}

// ---- Layout ----

static PyObject *get_from_view(PyObject *self, void *name) {
    return PyObject_GetAttrString((PyObject *)gp_view_in(self), name);
}

static PyObject *get_device(PyObject *self, void *unused) {
    return gp_device_name(gp_device_of(self));
}

static PyObject *get_transposed(PyObject *self, void *unused) {
    if (gp_standing_of(self) != GP_ARRAY) return Py_NewRef(self);
    return gp_device_array_wrap(PyArray_Transpose(gp_view_in(self), NULL), gp_device_of(self));
}

static PyObject *get_is_scalar(PyObject *self, void *unused) {
    return PyBool_FromLong(gp_standing_of(self) != GP_ARRAY);
}

// These modules take only an ndarray for an array: pandas would read a mask as a list of labels and
// a scalar as an object, and NumPy's assertions an array as a scalar. Having asked `isinstance`,
// both call np.asarray.
static PyObject *get_class(PyObject *self, void *unused) {
    const bool poses =
        gp_caller_is_in("pandas.core.common") || gp_caller_is_in("pandas.core.dtypes.common") ||
        gp_caller_is_in("numpy.testing") ||
        (PyArray_NDIM(gp_view_in(self)) == 0 && gp_caller_is_in("pandas.core.construction"));
    return Py_NewRef((PyObject *)(poses ? &PyArray_Type : gp_device_array_type));
}

static PyObject *iterate(PyObject *self) {
    if (PyArray_NDIM(gp_view_in(self)) > 0) return PySeqIter_New(self);
    return PyErr_Format(PyExc_TypeError, "a 0-d DeviceArray has no items");
}

static Py_ssize_t length(PyObject *self) { return PyObject_Size((PyObject *)gp_view_in(self)); }

// ---- Copies ----

static PyObject *astype(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = NULL;
    int copy = true;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$p:astype", names, &dtype, &copy))
        return NULL;
    return gp_astype(self, dtype, copy, Py_None, Py_None);
}

static PyObject *copy(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"order", NULL};
    NPY_ORDER order = NPY_CORDER;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&:copy", names, PyArray_OrderConverter,
                                     &order))
        return NULL;
    if (gp_standing_of(self) != GP_ARRAY) return gp_copy_scalar(self, GP_SCALAR);
    if (order != NPY_FORTRANORDER &&
        !(order == NPY_ANYORDER && PyArray_ISFORTRAN(gp_view_in(self))))
        return gp_copy_to(self, gp_device_of(self), order != NPY_KEEPORDER, Py_None);
    PyObject *transposed = get_transposed(self, NULL);
    PyObject *dense =
        transposed == NULL ? NULL : gp_copy_to(transposed, gp_device_of(self), true, Py_None);
    PyObject *result = dense == NULL ? NULL : get_transposed(dense, NULL);
    Py_XDECREF(transposed);
    Py_XDECREF(dense);
    return result;
}

static PyObject *download(PyObject *self) { return gp_copy_to(self, GP_HOST, false, Py_None); }

static PyObject *to_numpy(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"out", NULL};
    PyObject *out = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:to_numpy", names, &out)) return NULL;
    if (out != Py_None && !PyArray_Check(out))
        return PyErr_Format(PyExc_TypeError, "out must be a NumPy array, not %R", Py_TYPE(out));
    return gp_copy_to(self, GP_HOST, false, out);
}

// NumPy converts the result to `dtype` itself.
static PyObject *as_array(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"dtype", "copy", NULL};
    PyObject *dtype = Py_None;
    PyObject *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO:__array__", names, &dtype, &copy))
        return NULL;
    if (copy == Py_False)
        return PyErr_Format(PyExc_ValueError,
                            "a DeviceArray cannot become a NumPy array without a copy");
    // as_strided takes no notice of NumPy's protocols, and would read beyond a dense copy.
    if (gp_caller_is_in("numpy.lib._stride_tricks_impl"))
        return PyErr_Format(PyExc_TypeError,
                            "as_strided does not take a DeviceArray: call .to_numpy() "
                            "first, and work out the strides from that array's");
    return download(self);
}

// ---- Single values, which wait for the device ----

static PyObject *item(PyObject *self, PyObject *unused) {
    const npy_intp size = PyArray_SIZE(gp_view_in(self));
    if (size != 1)
        return PyErr_Format(PyExc_ValueError, "a DeviceArray of %zd elements has no single value",
                            size);
    PyObject *host = download(self);
    PyObject *value = host == NULL ? NULL : PyObject_CallMethod(host, "item", NULL);
    Py_XDECREF(host);
    return value;
}

static PyObject *convert_scalar(PyObject *self, PyObject *(*convert)(PyObject *)) {
    if (PyArray_NDIM(gp_view_in(self)) != 0)
        return PyErr_Format(PyExc_TypeError, "only a 0-d DeviceArray converts to a Python number");
    PyObject *host = download(self);
    PyObject *number = host == NULL ? NULL : convert(host);
    Py_XDECREF(host);
    return number;
}

static PyObject *complex_of(PyObject *host) {
    return PyObject_CallMethod(host, "__complex__", NULL);
}

static PyObject *as_float(PyObject *self) { return convert_scalar(self, PyNumber_Float); }

static PyObject *as_int(PyObject *self) { return convert_scalar(self, PyNumber_Long); }

static PyObject *as_index(PyObject *self) { return convert_scalar(self, PyNumber_Index); }

static PyObject *as_complex(PyObject *self, PyObject *unused) {
    return convert_scalar(self, complex_of);
}

static int as_bool(PyObject *self) {
    PyObject *value = item(self, NULL);
    int truth = value == NULL ? -1 : PyObject_IsTrue(value);
    Py_XDECREF(value);
    return truth;
}

// A scalar is equal to its value, and so has its hash.
static Py_hash_t hash(PyObject *self) {
    if (gp_standing_of(self) == GP_ARRAY) return PyObject_HashNotImplemented(self);
    PyObject *value = PyArray_Return((PyArrayObject *)download(self));
    const Py_hash_t number = value == NULL ? -1 : PyObject_Hash(value);
    Py_XDECREF(value);
    return number;
}

static PyObject *format(PyObject *self, PyObject *specification) {
    if (PyArray_NDIM(gp_view_in(self)) != 0)
        return PyObject_CallMethod((PyObject *)&PyBaseObject_Type, "__format__", "OO", self,
                                   specification);
    PyObject *host = download(self);
    PyObject *text = host == NULL ? NULL : PyObject_Format(host, specification);
    Py_XDECREF(host);
    return text;
}

// ---- The type ----

#define FROM_VIEW(name, doc)                                                                       \
    { name, get_from_view, NULL, doc, name }
#define WITH_KEYWORDS(function)                                                                    \
    (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

static PyGetSetDef attributes[] = {
    FROM_VIEW("shape", "The size of each dimension."),
    FROM_VIEW("strides", "The step along each dimension, in bytes."),
    FROM_VIEW("dtype", "The NumPy dtype of the elements."),
    FROM_VIEW("ndim", "The number of dimensions."),
    FROM_VIEW("size", "The number of elements."),
    FROM_VIEW("itemsize", "The size of an element, in bytes."),
    FROM_VIEW("nbytes", "The size of all the elements, in bytes."),
    {"device", get_device, NULL, "Where the array lives: 'cuda:N' or 'cpu'.", NULL},
    {"__class__", get_class, NULL, NULL, NULL},
    {"_is_scalar", get_is_scalar, NULL, NULL, NULL},
    {"T", get_transposed, NULL, "A view with the dimensions reversed.", NULL},
    {"__cuda_array_interface__", gp_export_interface, NULL, NULL, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(gp_device_array, weak_references), READONLY, NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"reshape", WITH_KEYWORDS(gp_view_reshape),
     "reshape($self, *shape, order='C', copy=None)\n--\n\nThe same as gp.reshape."},
    {"ravel", WITH_KEYWORDS(gp_view_ravel), "ravel($self, order='C')\n--\n\nThe same as gp.ravel."},
    {"transpose", gp_view_transpose, METH_VARARGS,
     "transpose($self, *axes)\n--\n\nA view with the dimensions permuted."},
    {"view", gp_view_as, METH_O,
     "view($self, dtype, /)\n--\n\nA view of the same bytes as another dtype."},
    {"astype", WITH_KEYWORDS(astype),
     "astype($self, dtype, *, copy=True)\n--\n\nThe same as gp.astype."},
    {"copy", WITH_KEYWORDS(copy), "copy($self, order='C')\n--\n\nA copy on the same device."},
    {"to_numpy", WITH_KEYWORDS(to_numpy),
     "to_numpy($self, out=None)\n--\n\nWaits for the array, and copies it to the host."},
    {"item", item, METH_NOARGS,
     "item($self)\n--\n\nWaits for the array, and gives its one element as a Python value."},
    {"__array__", WITH_KEYWORDS(as_array), NULL},
    {"__dlpack__", WITH_KEYWORDS(gp_export_dlpack), NULL},
    {"__dlpack_device__", gp_export_dlpack_device, METH_NOARGS, NULL},
    {"__complex__", as_complex, METH_NOARGS, NULL},
    {"__format__", format, METH_O, NULL},
    {0},
};

int gp_device_array_init(PyObject *module) {
    const PyType_Slot own[] = {
        {Py_tp_doc, "An array that stays on its device between operations. See gp.to_device."},
        {Py_tp_dealloc, dealloc},
        {Py_tp_getset, attributes},
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        {Py_tp_hash, hash},
        {Py_tp_iter, iterate},
        {Py_mp_subscript, gp_subscript},
        {Py_mp_ass_subscript, gp_assign_subscript},
        {Py_sq_item, gp_item},
        {Py_sq_length, length},
        {Py_mp_length, length},
        {Py_nb_float, as_float},
        {Py_nb_int, as_int},
        {Py_nb_index, as_index},
        {Py_nb_bool, as_bool},
        {0, NULL},
    };
    PyType_Slot slots[GP_OPERATOR_SLOTS + sizeof own / sizeof *own];
    memcpy(slots, gp_operator_slots, sizeof gp_operator_slots);
    memcpy(slots + GP_OPERATOR_SLOTS, own, sizeof own);
    // gpuprim/_device_array.py adds the methods that only forward to functions.
    PyType_Spec spec = {"gpuprim.DeviceArray", sizeof(gp_device_array), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    gp_device_array_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return PyModule_AddObjectRef(module, "DeviceArray", (PyObject *)gp_device_array_type);
}
