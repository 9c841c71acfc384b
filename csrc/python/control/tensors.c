// Runs a function of ours on PyTorch's tensors as PyTorch runs its own kernels: on its current
// stream, and trusting its allocator to reuse memory in that stream's order. An ordinary call
// borrows a tensor for any stream, which costs events. This one costs no CUDA call.
#include "python/array/device_array.h"
#include "python/array/import.h"
#include "python/base/buffer.h"
#include "python/base/streams.h"

typedef struct scope {
    PyTypeObject *tensor_type;
    const gp_dl_exchange *exchange;
    int device;      // of the tensors so far, or GP_HOST
    PyObject *token; // NULL, or what restores the caller's streams
} scope;

static int enter_stream(scope *s) {
    void *theirs = NULL;
    gp_queue queue;
    GP_CHECK(s->exchange->current_stream(GP_DL_CUDA, s->device, &theirs));
    GP_CHECK(gp_queue_of(s->device, &queue));
    if (queue.stream == gp_plain_handle(theirs)) return 0;
    queue.stream = gp_plain_handle(theirs);
    s->token = gp_enter_stream(&queue);
    return s->token == NULL ? -1 : 0;
}

// As in PyTorch, a scalar on the CPU goes with tensors on any device.
static int join_device(scope *s, const gp_dl_tensor *tensor) {
    const int device = tensor->device_type == GP_DL_CUDA ? tensor->device_id : GP_CPU;
    if (device == s->device || (device == GP_CPU && tensor->ndim == 0)) return 0;
    if (s->device != GP_HOST)
        return gp_raise_devices("the tensors are on both %U and %U: move them to one with .to()",
                                s->device, device);
    s->device = device;
    return device == GP_CPU ? 0 : enter_stream(s);
}

// A new reference: a DeviceArray over a tensor's memory, or any other value as it is.
static PyObject *as_operand(scope *s, PyObject *value) {
    if (!PyObject_TypeCheck(value, s->tensor_type)) return Py_NewRef(value);
    gp_dl_tensor tensor;
    if (s->exchange->describe_object(value, &tensor) < 0 || join_device(s, &tensor) < 0)
        return NULL;
    PyObject *array = gp_array_over_tensor(&tensor, value);
    if (array != NULL && ((gp_device_array *)array)->device >= 0)
        gp_buffer_trust_lender(((gp_device_array *)array)->view);
    return array;
}

static int call_in(scope *s, PyObject *function, PyObject *given, PyObject *named, PyObject *args,
                   PyObject *keywords) {
    for (Py_ssize_t k = 0; k < PyTuple_Size(given); k++) {
        PyObject *operand = as_operand(s, PyTuple_GetItem(given, k));
        GP_CHECK(operand == NULL ? -1 : PyTuple_SetItem(args, k, operand));
    }
    PyObject *key = NULL, *value = NULL;
    for (Py_ssize_t at = 0; PyDict_Next(named, &at, &key, &value);) {
        if (!PyObject_TypeCheck(value, s->tensor_type)) continue;
        PyObject *operand = as_operand(s, value);
        const int status = operand == NULL ? -1 : PyDict_SetItem(keywords, key, operand);
        Py_XDECREF(operand);
        GP_CHECK(status);
    }
    return gp_discard(PyObject_Call(function, args, keywords));
}

// call_on_tensors(torch.Tensor, function, args, keywords) drops the function's result. It gives
// False, and calls nothing, if this PyTorch lacks DLPack's C functions.
static PyObject *call_on_tensors(PyObject *module, PyObject *arguments) {
    scope s = {.device = GP_HOST};
    PyObject *function = NULL, *given = NULL, *named = NULL;
    if (!PyArg_ParseTuple(arguments, "O!OO!O!", &PyType_Type, &s.tensor_type, &function,
                          &PyTuple_Type, &given, &PyDict_Type, &named) ||
        gp_find_exchange(s.tensor_type, &s.exchange) < 0)
        return NULL;
    if (s.exchange == NULL || s.exchange->describe_object == NULL) return Py_NewRef(Py_False);
    PyObject *args = PyTuple_New(PyTuple_Size(given));
    PyObject *keywords = args == NULL ? NULL : PyDict_Copy(named);
    int status = keywords == NULL ? -1 : call_in(&s, function, given, named, args, keywords);
    Py_XDECREF(args);
    Py_XDECREF(keywords);
    if (s.token != NULL) status |= gp_leave_stream(s.token);
    return status < 0 ? NULL : Py_NewRef(Py_True);
}

PyMethodDef gp_tensors_methods[] = {{"call_on_tensors", call_on_tensors, METH_VARARGS, NULL}, {0}};
