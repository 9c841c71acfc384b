// Operands and Streamed, the context managers that hold a call open while Python code composes
// other calls. gpuprim/_array/_operands.py describes them. Written in Python, they would take as
// long as a small call.
#include "python/control/operands.h"

#include "python/array/device_array.h"
#include "python/call/call.h"

static const char python_side[] = "gpuprim._array._operands";

typedef struct operands {
    PyObject ob_base;
    PyObject *given; // a tuple
    bool streams;
    bool stays_lazy;
    gp_call call; // whose columns are the operands that are not lazy
} operands;

static operands *new_operands(PyTypeObject *type, PyObject *given) {
    operands *self = (operands *)PyType_GenericAlloc(type, 0);
    if (self != NULL) self->given = Py_NewRef(given);
    return self;
}

static PyObject *new_plain(PyTypeObject *type, PyObject *given, PyObject *keywords) {
    if (keywords != NULL) return PyErr_Format(PyExc_TypeError, "Operands takes no keywords");
    return (PyObject *)new_operands(type, given);
}

static PyObject *new_streamed(PyTypeObject *type, PyObject *given, PyObject *keywords) {
    PyObject *name = NULL, *stay_lazy = NULL;
    for (Py_ssize_t at = 0; keywords != NULL && PyDict_Next(keywords, &at, &name, &stay_lazy);)
        if (!gp_is_text(name, "stay_lazy"))
            return PyErr_Format(PyExc_TypeError, "Streamed takes no keyword %R", name);
    operands *self = new_operands(type, given);
    if (self != NULL) self->streams = true, self->stays_lazy = stay_lazy == Py_True;
    return (PyObject *)self;
}

// Leaves the call with no columns, so that it can be released again.
static int release(gp_call *call) {
    const int status = gp_call_release(call);
    call->columns = NULL;
    return status;
}

static void dealloc(operands *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    if (self->call.columns != NULL && release(&self->call) < 0) PyErr_WriteUnraisable(NULL);
    Py_DECREF(self->given);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

// A new reference to what stands for a value that is not computed, or else to None.
static PyObject *find_lazy(const operands *self, PyObject *value) {
    if (!self->streams || gp_is_device_array(value) || PyArray_CheckExact(value))
        return Py_NewRef(Py_None);
    return gp_call_python(python_side, "find_lazy", value, self->stays_lazy ? Py_True : Py_False,
                          NULL);
}

// Fills the list. A later operand can move an earlier scalar to its device, so the arrays come
// last.
static int open_all(operands *self, PyObject *list, Py_ssize_t count) {
    gp_call *call = &self->call;
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    GP_CHECK(gp_call_reserve_columns(call, count));
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *value = PyTuple_GetItem(self->given, k), *lazy = find_lazy(self, value);
        GP_CHECK(lazy == NULL ? -1 : PyList_SetItem(list, k, lazy));
        if (lazy == Py_None) GP_CHECK(gp_call_add_column(call, value));
    }
    for (Py_ssize_t k = 0, column = 0; k < count; k++)
        if (PyList_GetItem(list, k) == Py_None)
            PyList_SetItem(list, k, Py_NewRef(call->columns[column++].object));
    return 0;
}

static PyObject *enter(PyObject *object, PyObject *unused) {
    operands *self = (operands *)object;
    const Py_ssize_t count = PyTuple_Size(self->given);
    PyObject *list = PyList_New(count);
    if (list == NULL || open_all(self, list, count) == 0) return list;
    (void)release(&self->call); // the exception that is set stays
    Py_DECREF(list);
    return NULL;
}

static PyObject *list_columns(const gp_call *call) {
    PyObject *arrays = PyList_New(call->column_count);
    for (Py_ssize_t k = 0; arrays != NULL && k < call->column_count; k++)
        PyList_SetItem(arrays, k, Py_NewRef(call->columns[k].object));
    return arrays;
}

static PyObject *leave(PyObject *object, PyObject *const *args, Py_ssize_t count) {
    enum { KIND, ERROR, TRACEBACK, ARGUMENTS };
    gp_call *call = &((operands *)object)->call;
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    if (args[ERROR] == Py_None) return release(call) < 0 ? NULL : Py_NewRef(Py_None);
    PyObject *arrays = list_columns(call);
    PyObject *result = release(call) < 0 || arrays == NULL
                           ? NULL
                           : gp_call_python(python_side, "pass_on", args[ERROR], arrays, NULL);
    Py_XDECREF(arrays);
    return result;
}

static int add_type(PyObject *module, const char *name, newfunc make) {
    static PyMethodDef methods[] = {
        {"__enter__", enter, METH_NOARGS, NULL}, GP_FAST_METHOD("__exit__", leave), {0}};
    PyType_Slot slots[] = {
        {Py_tp_new, make}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0, NULL}};
    PyType_Spec spec = {name, sizeof(operands), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
                        slots};
    PyObject *type = PyType_FromSpec(&spec);
    const int status = type == NULL ? -1 : PyModule_AddType(module, (PyTypeObject *)type);
    Py_XDECREF(type);
    return status;
}

int gp_operands_init(PyObject *module) {
    GP_CHECK(add_type(module, "gpuprim._core.Operands", new_plain));
    return add_type(module, "gpuprim._core.Streamed", new_streamed);
}
