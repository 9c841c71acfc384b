// Takes plain arguments in C, and passes the rest to the Python layer.
#include "python/array/input.h"

#include <math.h>

#include "python/array/device_array.h"
#include "python/array/import.h"

static const char input_module[] = "gpuprim._array._input";

// An array that came from a column with nulls has an instance of this type as its base. NULL until
// the first conversion in Python.
static PyObject *nulls_type;

static bool is_number(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_Check(object) || PyComplex_CheckExact(object) ||
           PyArray_IsScalar(object, Generic);
}

static bool is_plain(PyObject *object, int depth) {
    if (is_number(object) || PyArray_CheckExact(object) || gp_is_device_array(object)) return true;
    const bool is_list = PyList_CheckExact(object);
    if ((!is_list && !PyTuple_CheckExact(object)) || depth == GP_MAX_DIMS) return false;
    const Py_ssize_t count = is_list ? PyList_Size(object) : PyTuple_Size(object);
    for (Py_ssize_t k = 0; k < count; k++)
        if (!is_plain((is_list ? PyList_GetItem : PyTuple_GetItem)(object, k), depth + 1))
            return false;
    return true;
}

bool gp_is_plain_input(PyObject *object) { return is_plain(object, 0); }

static PyObject *convert_in_python(PyObject *object) {
    if (nulls_type == NULL) nulls_type = gp_import(input_module, "WithNulls");
    return nulls_type == NULL ? NULL : gp_call_python(input_module, "as_array", object, NULL, NULL);
}

// NumPy gives a list's items one dtype, which can round a large integer or wrap a far date around.
static bool may_have_lost_values(PyArrayObject *joined) {
    if (PyArray_NDIM(joined) == 0) return false;
    if (PyArray_TYPE(joined) != NPY_DOUBLE) return PyArray_ISDATETIME(joined);
    const double *values = PyArray_DATA(joined); // a new array, so dense
    bool has_large = false;
    for (npy_intp k = 0, size = PyArray_SIZE(joined); k < size; k++)
        has_large |= fabs(values[k]) >= 0x1p53 && fabs(values[k]) <= 0x1p64;
    return has_large;
}

static PyObject *convert(PyObject *object) {
    if (!gp_is_plain_input(object)) return convert_in_python(object);
    PyObject *array = PyArray_FromAny(object, NULL, 0, 0, NPY_ARRAY_ENSUREARRAY, NULL);
    PyArrayObject *read = (PyArrayObject *)array;
    if (array == NULL ? !PyErr_ExceptionMatches(PyExc_MemoryError)
                      : !PyArray_ISOBJECT(read) && !may_have_lost_values(read))
        return array;
    // The Python layer looks more closely, and has the messages for these failures.
    Py_XDECREF(array);
    PyErr_Clear();
    return convert_in_python(object);
}

int gp_array_take_as_it_is(PyObject *object, gp_array *array) {
    if (gp_is_device_array(object) ||
        (PyArray_CheckExact(object) && !PyArray_ISOBJECT((PyArrayObject *)object)))
        return gp_array_take(Py_NewRef(object), array);
    const bool may_be_lent = !PyArray_Check(object) && !PyList_Check(object) &&
                             !PyTuple_Check(object) && !PyArray_IsAnyScalar(object);
    return may_be_lent ? gp_array_borrow(object, array) : 0;
}

int gp_array_convert(PyObject *object, gp_array *array) {
    return gp_array_take(convert(object), array);
}

int gp_array_from_input(PyObject *object, gp_array *array) {
    GP_CHECK(gp_array_take_as_it_is(object, array));
    return array->object != NULL ? 0 : gp_array_convert(object, array);
}

static PyObject *view_to_write(PyObject *subclass, const char *role) {
    PyObject *name = PyUnicode_FromString(role);
    PyObject *view =
        name == NULL ? NULL : gp_call_python(input_module, "as_target", subclass, name, NULL);
    Py_XDECREF(name);
    return view;
}

int gp_array_to_write(PyObject *object, const char *role, gp_array *array) {
    if (PyArray_CheckExact(object) || gp_is_device_array(object))
        GP_CHECK(gp_array_take(Py_NewRef(object), array));
    else if (PyArray_Check(object))
        GP_CHECK(gp_array_take(view_to_write(object, role), array));
    else
        GP_CHECK(gp_array_borrow(object, array));
    if (array->object == NULL)
        return GP_RAISE(PyExc_TypeError, "%s must be an array, not %R", role, Py_TYPE(object));
    if (gp_is_device_array(object) && gp_standing_of(object) == GP_ELEMENT)
        return GP_RAISE(PyExc_TypeError,
                        "%s is a copy of one element, as d[i] is in NumPy, so writing to it would "
                        "not change the array: d[i, ...] is a view of it",
                        role);
    return PyArray_FailUnlessWriteable(array->view, role);
}

bool gp_array_has_nulls(const gp_array *array) {
    PyObject *base = (PyObject *)array->view;
    while (base != NULL && PyArray_Check(base)) base = PyArray_BASE((PyArrayObject *)base);
    return base != NULL && (PyObject *)Py_TYPE(base) == nulls_type;
}

int gp_refuse_nulls(const gp_array *array) {
    if (!gp_array_has_nulls(array)) return 0;
    return GP_RAISE(PyExc_ValueError, "the column has nulls, which integers and bools cannot hold: "
                                      "fill or drop them first");
}

// operand(object, role) gives (a NumPy array or a DeviceArray, whether it is plain). The role is
// None, or the name of an argument that is to be written.
static PyObject *operand(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    const char *role = NULL;
    if (gp_expect_arguments(count, 2) < 0 || !PyArg_Parse(args[1], "z", &role)) return NULL;
    gp_array array = {0};
    const int status = role == NULL ? gp_array_from_input(args[0], &array)
                                    : gp_array_to_write(args[0], role, &array);
    PyObject *pair =
        status < 0 ? NULL
                   : PyTuple_Pack(2, array.object, gp_array_is_plain(&array) ? Py_True : Py_False);
    if (gp_array_release(&array) < 0) Py_CLEAR(pair);
    return pair;
}

static PyObject *refuse_nulls(PyObject *module, PyObject *object) {
    const bool refuses =
        PyArray_Check(object) && gp_refuse_nulls(&(gp_array){.view = (PyArrayObject *)object}) < 0;
    return refuses ? NULL : Py_NewRef(Py_None);
}

PyMethodDef gp_input_methods[] = {
    GP_FAST_METHOD("operand", operand), {"refuse_nulls", refuse_nulls, METH_O, NULL}, {0}};
