// Recognising and making NumPy dtypes, including those of ml_dtypes.
#include "python/base/dtypes.h"

// X(dtype, NumPy's number for it)
#define BUILT_IN(X)                                                                                \
    X(GP_BOOL, NPY_BOOL)                                                                           \
    X(GP_I8, NPY_INT8)                                                                             \
    X(GP_U8, NPY_UINT8)                                                                            \
    X(GP_I16, NPY_INT16)                                                                           \
    X(GP_U16, NPY_UINT16)                                                                          \
    X(GP_I32, NPY_INT32)                                                                           \
    X(GP_U32, NPY_UINT32)                                                                          \
    X(GP_I64, NPY_INT64)                                                                           \
    X(GP_U64, NPY_UINT64)                                                                          \
    X(GP_F16, NPY_FLOAT16)                                                                         \
    X(GP_F32, NPY_FLOAT32)                                                                         \
    X(GP_F64, NPY_FLOAT64)                                                                         \
    X(GP_C64, NPY_COMPLEX64)                                                                       \
    X(GP_C128, NPY_COMPLEX128)

#define NUMBER_OF(dtype, number) [dtype] = (number),
static const int type_numbers[] = {BUILT_IN(NUMBER_OF)};

// ml_dtypes is optional and slow to import, so its types are known by name.
static const char *const extension_names[GP_NUMBER_DTYPES] = {
    [GP_BF16] = "bfloat16", [GP_E4M3] = "float8_e4m3fn", [GP_E5M2] = "float8_e5m2"};

// Those that have been imported, since an import takes a microsecond even the second time.
static PyArray_Descr *extensions[GP_NUMBER_DTYPES];

static int find_extension(PyArray_Descr *descr, gp_dtype *dtype) {
    for (gp_dtype known = GP_BF16; known <= GP_E5M2; known++)
        if (descr == extensions[known]) return *dtype = known, 0;
    PyObject *name = PyType_GetName(descr->typeobj);
    if (name == NULL) return -1;
    for (gp_dtype known = GP_BF16; known <= GP_E5M2; known++)
        if (PyUnicode_CompareWithASCIIString(name, extension_names[known]) == 0 &&
            PyDataType_ELSIZE(descr) == gp_dtype_size(known))
            *dtype = known;
    Py_DECREF(name);
    return 0;
}

int gp_dtype_of(PyArray_Descr *descr, gp_dtype *dtype) {
#define CASE_OF(known, number)                                                                     \
    case number: return *dtype = (known), 0;
    switch (descr->type_num) {
        BUILT_IN(CASE_OF)
    default: *dtype = GP_TIME;
    }
    if (PyDataType_ISDATETIME(descr)) return 0;
    if (PyDataType_ISUSERDEF(descr)) GP_CHECK(find_extension(descr, dtype));
    // Some have a second number, as long long is an int64.
    for (gp_dtype known = GP_BOOL; PyDataType_ISNUMBER(descr) && known <= GP_C128; known++)
        if (descr->kind == gp_dtype_kind(known) && PyDataType_ELSIZE(descr) == gp_dtype_size(known))
            *dtype = known;
    if (*dtype != GP_TIME) return 0;
    return GP_RAISE(PyExc_TypeError, "gpuprim does not support the dtype %S", descr);
}

PyArray_Descr *gp_descr_from(PyObject *object, gp_dtype *dtype) {
    PyArray_Descr *descr = NULL;
    if (!PyArray_DescrConverter(object, &descr) && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        descr = (PyArray_Descr *)gp_call_python("gpuprim._array._input", "as_dtype", object, NULL,
                                                NULL);
    }
    if (descr == NULL) return NULL;
    if (gp_dtype_of(descr, dtype) == 0) return descr;
    Py_DECREF((PyObject *)descr);
    return NULL;
}

PyArray_Descr *gp_descr_of(gp_dtype dtype) {
    if (dtype <= GP_C128) return PyArray_DescrFromType(type_numbers[dtype]);
    if (extensions[dtype] == NULL) {
        PyObject *type = gp_import("ml_dtypes", extension_names[dtype]);
        extensions[dtype] = type == NULL ? NULL : gp_descr_from(type, &(gp_dtype){0});
        Py_XDECREF(type);
    }
    return (PyArray_Descr *)Py_XNewRef((PyObject *)extensions[dtype]);
}

int gp_check_native(PyArray_Descr *descr) {
    if (PyDataType_ISNOTSWAPPED(descr)) return 0;
    return GP_RAISE(PyExc_TypeError, "a DeviceArray is in native byte order, not %S", descr);
}

PyArray_Descr *gp_native_descr(PyArray_Descr *descr) {
    if (PyDataType_ISBYTESWAPPED(descr)) return PyArray_DescrNewByteorder(descr, NPY_NATIVE);
    return (PyArray_Descr *)Py_NewRef((PyObject *)descr);
}

int gp_check_conversion(PyArray_Descr *from, PyArray_Descr *to) {
    if ((PyDataType_ISDATETIME(from) || PyDataType_ISDATETIME(to)) &&
        !PyArray_CanCastTypeTo(from, to, NPY_EQUIV_CASTING))
        return GP_RAISE(PyExc_TypeError, "this call does not convert %S to %S: use astype", from,
                        to);
    if (!PyDataType_ISCOMPLEX(from) || PyDataType_ISCOMPLEX(to) || PyDataType_ISBOOL(to)) return 0;
    return PyErr_WarnEx(gp_complex_warning,
                        "Converting complex values to a real dtype drops their imaginary parts",
                        GP_USER_FRAME);
}
