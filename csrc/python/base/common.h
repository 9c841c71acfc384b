// The C APIs of Python and NumPy, and small helpers over them. Every binding includes this first.
//
// A function here that returns int gives 0, or -1 with an exception set.
#ifndef GP_PYTHON_BASE_COMMON_H
#define GP_PYTHON_BASE_COMMON_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

// The headers of Python 3.12 and 3.13 define these without the new reference that 3.11 needs.
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gp_numpy_api
#ifndef GP_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <stdbool.h>

#define GP_CHECK(call)                                                                             \
    do {                                                                                           \
        if ((call) < 0) return -1;                                                                 \
    } while (0)

// Sets an exception, with the arguments of PyErr_Format, and gives -1.
#define GP_RAISE(...) (PyErr_Format(__VA_ARGS__), -1)

#define GP_WITHOUT_GIL(statement)                                                                  \
    do {                                                                                           \
        PyThreadState *gp_thread = PyEval_SaveThread();                                            \
        statement;                                                                                 \
        PyEval_RestoreThread(gp_thread);                                                           \
    } while (0)

PyObject *gp_import(const char *module, const char *name);

// Calls a function of the Python layer, with at most three arguments. NULL ends them.
PyObject *gp_call_python(const char *module, const char *name, PyObject *a, PyObject *b,
                         PyObject *c);

// The same for any arguments, with `keywords` or NULL. It steals the tuple `args`, and fails if
// that is NULL.
PyObject *gp_apply_python(const char *module, const char *name, PyObject *args, PyObject *keywords);

// Drops the result of a call, and gives -1 if there is none.
int gp_discard(PyObject *result);

// A capsule around zeroed memory, which `destroy` must pass to PyMem_Free.
PyObject *gp_new_capsule(size_t bytes, const char *name, PyCapsule_Destructor destroy,
                         void **contents);

// Adds a ContextVar to the module, and gives its `get` method.
PyObject *gp_add_context_variable(PyObject *module, const char *name);

bool gp_is_text(PyObject *object, const char *text);

// Reads any integer. One that is too large for an int64 becomes the nearest that is not.
int gp_parse_clamped(PyObject *given, int64_t *value);

// The Python layer handles keywords and defaults, and passes every argument by position.
int gp_expect_arguments(Py_ssize_t given, Py_ssize_t expected);

#define GP_FAST_METHOD(name, function)                                                             \
    { name, (PyCFunction)(void (*)(void))(function), METH_FASTCALL, NULL }

#endif
