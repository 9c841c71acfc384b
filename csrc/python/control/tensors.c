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

static int call_in(scope *s, PyObject *function, PyObject *const *given, PyObject *args) {
    for (Py_ssize_t k = 0, count = PyTuple_Size(args); k < count; k++) {
        PyObject *operand = as_operand(s, given[k]);
        GP_CHECK(operand == NULL ? -1 : PyTuple_SetItem(args, k, operand));
    }
    return gp_discard(PyObject_Call(function, args, NULL));
}

// call_on_tensors(torch.Tensor, function, *args) drops the function's result. It gives False, and
// does nothing, if this PyTorch lacks DLPack's C functions.
static PyObject *call_on_tensors(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    enum { TYPE, FUNCTION, FIRST };
    if (count < FIRST || !PyType_Check(given[TYPE]))
        return PyErr_Format(PyExc_TypeError, "expected a type and a function");
    scope s = {(PyTypeObject *)given[TYPE], .device = GP_HOST};
    if (gp_find_exchange(s.tensor_type, &s.exchange) < 0) return NULL;
    if (s.exchange == NULL || s.exchange->describe_object == NULL) return Py_NewRef(Py_False);
    PyObject *args = PyTuple_New(count - FIRST);
    int status = args == NULL ? -1 : call_in(&s, given[FUNCTION], given + FIRST, args);
    Py_XDECREF(args);
    if (s.token != NULL) status |= gp_leave_stream(s.token);
    return status < 0 ? NULL : Py_NewRef(Py_True);
}

// ---- Whether a call may skip PyTorch's dispatcher. These give 1, 0, or -1 for an exception. ----

// Takes over the reference.
static int is_false(PyObject *answer) {
    const int result = answer == NULL ? -1 : PyObject_Not(answer);
    Py_XDECREF(answer);
    return result;
}

static int is_plain_tensor(PyObject *value, PyObject *tensor_type, PyObject *tests) {
    int is_plain = (PyObject *)Py_TYPE(value) == tensor_type;
    for (Py_ssize_t k = 0; k < PyTuple_Size(tests) && is_plain > 0; k++)
        is_plain = is_false(PyObject_CallFunctionObjArgs(PyTuple_GetItem(tests, k), value, NULL));
    return is_plain;
}

static bool is_literal(PyObject *value) {
    return value == Py_None || PyFloat_CheckExact(value) || PyUnicode_CheckExact(value) ||
           PyLong_Check(value);
}

// is_plain_call(torch.Tensor, watchers, tests, args) tells whether every watcher() is false, and
// every argument is None, a number, a string, or exactly a tensor for which every test is false.
static PyObject *is_plain_call(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    enum { TYPE, WATCHERS, TESTS, ARGS, ARGUMENTS };
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    for (int k = WATCHERS; k < ARGUMENTS; k++)
        if (!PyTuple_CheckExact(given[k])) return PyErr_Format(PyExc_TypeError, "expected tuples");
    int is_plain = 1;
    for (Py_ssize_t k = 0; k < PyTuple_Size(given[WATCHERS]) && is_plain > 0; k++)
        is_plain = is_false(PyObject_CallNoArgs(PyTuple_GetItem(given[WATCHERS], k)));
    for (Py_ssize_t k = 0; k < PyTuple_Size(given[ARGS]) && is_plain > 0; k++) {
        PyObject *value = PyTuple_GetItem(given[ARGS], k);
        if (!is_literal(value)) is_plain = is_plain_tensor(value, given[TYPE], given[TESTS]);
    }
    return is_plain < 0 ? NULL : PyBool_FromLong(is_plain);
}

PyMethodDef gp_tensors_methods[] = {
    GP_FAST_METHOD("call_on_tensors", call_on_tensors),
    GP_FAST_METHOD("is_plain_call", is_plain_call),
    {0},
};
