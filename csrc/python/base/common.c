// Small helpers over Python's C API.
#include "python/base/common.h"

PyObject *gp_import(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    if (imported == NULL) return NULL;
    PyObject *value = PyObject_GetAttrString(imported, name);
    Py_DECREF(imported);
    return value;
}

PyObject *gp_call_python(const char *module, const char *name, PyObject *a, PyObject *b,
                         PyObject *c) {
    // Importing a module again takes a microsecond.
    PyObject *loaded = PyDict_GetItemString(PyImport_GetModuleDict(), module);
    PyObject *function =
        loaded != NULL ? PyObject_GetAttrString(loaded, name) : gp_import(module, name);
    PyObject *result =
        function == NULL ? NULL : PyObject_CallFunctionObjArgs(function, a, b, c, NULL);
    Py_XDECREF(function);
    return result;
}

PyObject *gp_apply_python(const char *module, const char *name, PyObject *args,
                          PyObject *keywords) {
    PyObject *function = args == NULL ? NULL : gp_import(module, name);
    PyObject *result = function == NULL ? NULL : PyObject_Call(function, args, keywords);
    Py_XDECREF(function);
    Py_XDECREF(args);
    return result;
}

int gp_discard(PyObject *result) {
    Py_XDECREF(result);
    return result == NULL ? -1 : 0;
}

PyObject *gp_new_capsule(size_t bytes, const char *name, PyCapsule_Destructor destroy,
                         void **contents) {
    *contents = PyMem_Calloc(1, bytes);
    PyObject *capsule =
        *contents == NULL ? PyErr_NoMemory() : PyCapsule_New(*contents, name, destroy);
    if (capsule == NULL) PyMem_Free(*contents);
    return capsule;
}

PyObject *gp_add_context_variable(PyObject *module, const char *name) {
    PyObject *type = gp_import("contextvars", "ContextVar");
    PyObject *variable = type == NULL ? NULL : PyObject_CallFunction(type, "s", name);
    Py_XDECREF(type);
    PyObject *get = PyModule_AddObjectRef(module, name, variable) < 0
                        ? NULL
                        : PyObject_GetAttrString(variable, "get");
    Py_XDECREF(variable);
    return get;
}

bool gp_is_text(PyObject *object, const char *text) {
    return PyUnicode_Check(object) && PyUnicode_CompareWithASCIIString(object, text) == 0;
}

int gp_parse_clamped(PyObject *given, int64_t *value) {
    *value = PyNumber_AsSsize_t(given, NULL);
    return *value == -1 && PyErr_Occurred() ? -1 : 0;
}

int gp_expect_arguments(Py_ssize_t given, Py_ssize_t expected) {
    if (given == expected) return 0;
    return GP_RAISE(PyExc_TypeError, "expected %zd arguments, got %zd", expected, given);
}
