// Zero-copy import through DLPack and __cuda_array_interface__. A *lender* is the Python object
// that keeps the borrowed memory alive.
#include "python/array/import.h"

#include "core/bits.h"
#include "cuda/gpu.h"
#include "python/array/device_array.h"
#include "python/base/buffer.h"
#include "python/base/devices.h"
#include "python/base/streams.h"

static const char torch_side[] = "gpuprim._array._pytorch";

// A DeviceArray over the memory, or a NumPy array if `place` is GP_HOST.
static PyObject *array_over(int place, void *data, gp_layout *layout, PyObject *lender,
                            bool writable) {
    static gp_value nothing;
    for (int dim = 0; dim < layout->ndim; dim++)
        if (layout->shape[dim] == 0) data = &nothing;
    if (data == NULL) return PyErr_Format(PyExc_BufferError, "the array has no memory");
    layout->bytes = PyArray_OverflowMultiplyList(layout->shape, layout->ndim);
    layout->bytes = gp_max(gp_min(layout->bytes, INT64_MAX / GP_WIDEST_ELEMENT), 0) *
                    PyDataType_ELSIZE(layout->descr);
    PyObject *view = place >= 0 ? gp_borrowed_gpu_view(place, data, layout, lender)
                                : gp_view_of(data, layout, Py_NewRef(lender));
    if (view != NULL && !writable) PyArray_CLEARFLAGS((PyArrayObject *)view, NPY_ARRAY_WRITEABLE);
    return place == GP_HOST ? view : gp_device_array_wrap(view, place);
}

// ---- DLPack ----

static PyArray_Descr *descr_of(const gp_dl_tensor *tensor) {
    for (gp_dtype dtype = GP_BOOL; dtype < GP_TIME && tensor->lanes == 1; dtype++)
        if (gp_dl_code(dtype) == tensor->code && 8 * gp_dtype_size(dtype) == tensor->bits)
            return gp_descr_of(dtype);
    PyErr_Format(PyExc_TypeError,
                 "gpuprim does not support DLPack's dtype %d with %d bits and %d lanes",
                 tensor->code, tensor->bits, tensor->lanes);
    return NULL;
}

// Host memory is given the place `host`.
static PyObject *from_tensor(const gp_dl_tensor *tensor, PyObject *lender, bool writable,
                             int host) {
    const bool on_gpu = tensor->device_type == GP_DL_CUDA || tensor->device_type == GP_DL_MANAGED;
    if (on_gpu ? tensor->device_id < 0
               : tensor->device_type != GP_DL_CPU && tensor->device_type != GP_DL_PINNED)
        return PyErr_Format(PyExc_BufferError, "gpuprim cannot use DLPack's device (%d, %d)",
                            tensor->device_type, tensor->device_id);
    if (tensor->ndim < 0 || tensor->ndim > GP_MAX_DIMS)
        return PyErr_Format(PyExc_BufferError, "the array has %d dimensions", tensor->ndim);
    npy_intp strides[GP_MAX_DIMS];
    for (int dim = 0; tensor->strides != NULL && dim < tensor->ndim; dim++)
        strides[dim] = tensor->strides[dim] * (tensor->bits / 8);
    gp_layout layout = {descr_of(tensor), tensor->ndim, tensor->shape,
                        tensor->strides == NULL ? NULL : strides, 0};
    if (layout.descr == NULL) return NULL;
    char *data = tensor->data == NULL ? NULL : (char *)tensor->data + tensor->byte_offset;
    PyObject *array =
        array_over(on_gpu ? tensor->device_id : host, data, &layout, lender, writable);
    Py_DECREF((PyObject *)layout.descr);
    return array;
}

PyObject *gp_array_over_tensor(const gp_dl_tensor *tensor, PyObject *lender) {
    return from_tensor(tensor, lender, true, GP_CPU);
}

// A DLPack lender is a capsule. Its context is the object that the tensor came from, or NULL.
static void destroy_lender(PyObject *lender) {
    gp_dl_destroy_capsule(lender);
    Py_XDECREF((PyObject *)PyCapsule_GetContext(lender));
}

int gp_announce_write(const gp_array *array) {
    PyObject *owner = array->place >= 0 ? gp_buffer_lender(array->view) : PyArray_BASE(array->view);
    while (owner != NULL && PyArray_Check(owner)) owner = PyArray_BASE((PyArrayObject *)owner);
    if (owner == NULL || !PyCapsule_CheckExact(owner) ||
        PyCapsule_GetDestructor(owner) != destroy_lender)
        return 0;
    PyObject *source = PyCapsule_GetContext(owner);
    return source == NULL
               ? 0
               : gp_discard(gp_call_python(torch_side, "announce_write", source, NULL, NULL));
}

// Takes over the tensor. A legacy one does not say whether it is writable.
static PyObject *from_managed(void *managed, PyObject *source, bool versioned, bool legacy_writable,
                              int host) {
    PyObject *lender =
        PyCapsule_New(managed, versioned ? GP_DL_VERSIONED : GP_DL_LEGACY, destroy_lender);
    if (lender == NULL) return NULL;
    (void)PyCapsule_SetContext(lender, Py_XNewRef(source)); // which fails only for no capsule
    const gp_dl_versioned *modern = managed;
    PyObject *array = NULL;
    if (!versioned)
        array = from_tensor(&((gp_dl_legacy *)managed)->tensor, lender, legacy_writable, host);
    else if (modern->major == GP_DL_MAJOR)
        array = from_tensor(&modern->tensor, lender, !(modern->flags & GP_DL_READ_ONLY), host);
    else
        PyErr_Format(PyExc_BufferError, "gpuprim does not know DLPack %u", modern->major);
    Py_DECREF(lender);
    return array;
}

// from_capsule(capsule, whether a legacy one is writable, the array that it came from or None)
static PyObject *from_capsule(PyObject *module, PyObject *args) {
    PyObject *capsule = NULL;
    int writable = false;
    PyObject *source = NULL;
    if (!PyArg_ParseTuple(args, "OpO", &capsule, &writable, &source)) return NULL;
    const bool versioned = PyCapsule_IsValid(capsule, GP_DL_VERSIONED);
    if (!versioned && !PyCapsule_IsValid(capsule, GP_DL_LEGACY))
        return PyErr_Format(
            PyExc_TypeError,
            "expected an array with __dlpack__, or an unused DLPack capsule, not %R", capsule);
    void *managed = PyCapsule_GetPointer(capsule, versioned ? GP_DL_VERSIONED : GP_DL_LEGACY);
    if (PyCapsule_SetName(capsule, versioned ? "used_" GP_DL_VERSIONED : "used_" GP_DL_LEGACY) < 0)
        return NULL;
    return from_managed(managed, source == Py_None ? NULL : source, versioned, writable, GP_CPU);
}

// ---- __cuda_array_interface__ ----

static int locate(void *data, bool empty, int *device) {
    gp_queue queue;
    if (empty) return gp_choose_home(Py_None, &queue) < 0 ? -1 : (*device = queue.device, 0);
    GP_CHECK(gp_check_status(gp_cuda_locate(data, device)));
    return *device >= 0
               ? 0
               : GP_RAISE(PyExc_ValueError,
                          "__cuda_array_interface__ points to %p, which is not GPU memory", data);
}

// from_address(template with the shape and dtype, address, strides or None, writable, owner)
static PyObject *from_address(PyObject *module, PyObject *args) {
    PyArrayObject *like = NULL;
    PyObject *address = NULL;
    PyObject *steps = NULL;
    PyObject *owner = NULL;
    int writable = false;
    if (!PyArg_ParseTuple(args, "O!OOpO", &PyArray_Type, &like, &address, &steps, &writable,
                          &owner))
        return NULL;
    npy_intp strides[GP_MAX_DIMS];
    gp_layout layout = {PyArray_DESCR(like), PyArray_NDIM(like), PyArray_DIMS(like),
                        steps == Py_None ? NULL : strides, 0};
    if (steps != Py_None && PyArray_IntpFromSequence(steps, strides, GP_MAX_DIMS) != layout.ndim)
        return PyErr_Format(PyExc_ValueError, "the strides %R do not fit the shape", steps);
    if (PyArray_ISBYTESWAPPED(like))
        return PyErr_Format(PyExc_TypeError, "a GPU array must be in native byte order, not %S",
                            layout.descr);
    void *data = PyLong_AsVoidPtr(address);
    gp_dtype dtype;
    int device = GP_CPU;
    if (PyErr_Occurred() || gp_dtype_of(layout.descr, &dtype) < 0 ||
        locate(data, PyArray_SIZE(like) == 0, &device) < 0)
        return NULL;
    return array_over(device, data, &layout, owner, writable);
}

PyMethodDef gp_import_methods[] = {
    {"from_capsule", from_capsule, METH_VARARGS, NULL},
    {"from_address", from_address, METH_VARARGS, NULL},
    {0},
};

// ---- Operands ----

// Gives a new reference, or NULL with no exception if the attribute is missing. `interned` keeps
// the name as a Python string, which a type's attribute cache knows by its address.
static PyObject *optional(PyObject *object, const char *name, PyObject **interned) {
    if (*interned == NULL) *interned = PyUnicode_InternFromString(name);
    PyObject *value = *interned == NULL ? NULL : PyObject_GetAttr(object, *interned);
    if (value == NULL && PyErr_ExceptionMatches(PyExc_AttributeError)) PyErr_Clear();
    return value;
}

// DLPack's C functions skip the checks that PyTorch's __dlpack__ makes.
static int check_tensor(PyObject *object, gp_dtype dtype) {
    static const char *const states[] = {"requires_grad", "is_neg", "is_conj"};
    static PyObject *names[3];
    for (int k = 0; k < (gp_dtype_kind(dtype) == 'c' ? 3 : 2); k++) {
        PyObject *found = optional(object, states[k], &names[k]);
        PyObject *answer = found != NULL && PyCallable_Check(found) ? PyObject_CallNoArgs(found)
                                                                    : Py_XNewRef(found);
        const bool applies = answer == Py_True;
        Py_XDECREF(found);
        Py_XDECREF(answer);
        if (PyErr_Occurred()) return -1;
        if (applies)
            return gp_discard(gp_call_python(torch_side, "plain_tensor", object, NULL, NULL));
    }
    return 0;
}

static int borrow_in_c(PyObject *object, const gp_dl_exchange *exchange, gp_array *array) {
    gp_dl_versioned *tensor = NULL;
    GP_CHECK(exchange->from_object(object, &tensor));
    GP_CHECK(gp_array_take(from_managed(tensor, object, true, true, GP_HOST), array));
    GP_CHECK(check_tensor(object, array->dtype));
    if (array->place == GP_HOST) return 0;
    GP_CHECK(exchange->current_stream(GP_DL_CUDA, array->place, &array->their_stream));
    array->has_their_stream = true;
    return 0;
}

static int borrow_in_python(PyObject *object, gp_array *array) {
    PyObject *pair = gp_call_python("gpuprim._array._interop", "borrow", object, NULL, NULL);
    if (pair == NULL) return -1;
    if (pair != Py_None && gp_array_take(PySequence_GetItem(pair, 0), array) == 0) {
        PyObject *stream = PyTuple_GetItem(pair, 1);
        array->has_their_stream = stream != Py_None && array->place >= 0;
        if (array->has_their_stream) array->their_stream = PyLong_AsVoidPtr(stream);
    }
    Py_DECREF(pair);
    return PyErr_Occurred() ? -1 : 0;
}

int gp_find_exchange(PyTypeObject *type, const gp_dl_exchange **exchange) {
    static const char table_name[] = "dlpack_exchange_api";
    static PyObject *name;
    PyObject *table = optional((PyObject *)type, "__dlpack_c_exchange_api__", &name);
    if (PyErr_Occurred()) return -1;
    *exchange =
        PyCapsule_IsValid(table, table_name) ? PyCapsule_GetPointer(table, table_name) : NULL;
    Py_XDECREF(table);
    if (*exchange != NULL && (*exchange)->major != GP_DL_MAJOR) *exchange = NULL;
    return 0;
}

int gp_array_borrow(PyObject *object, gp_array *array) {
    const gp_dl_exchange *exchange = NULL;
    GP_CHECK(gp_find_exchange(Py_TYPE(object), &exchange));
    int status =
        exchange != NULL ? borrow_in_c(object, exchange, array) : borrow_in_python(object, array);
    if (status < 0) array->has_their_stream = false;
    if (!array->has_their_stream) return status;
    gp_queue queue;
    array->their_stream = gp_plain_handle(array->their_stream);
    GP_CHECK(gp_queue_of(array->place, &queue));
    return gp_check_status(queue.engine->streams->follow(&queue, array->their_stream, true));
}
