// join.
#include "runtime/ops/join.h"
#include "python/call/keys.h"
#include "python/call/ordering.h"
#include "python/call/units.h"

enum { LEFT, LEFT_IS_TUPLE, RIGHT, RIGHT_IS_TUPLE, KEEPS_UNMATCHED, DEVICE, ARGUMENTS };

// The call's columns are the left ones, and then as many right ones.
static int find_units(const gp_call *call, gp_unit_change *units) {
    const Py_ssize_t count = call->column_count / 2;
    for (Py_ssize_t k = 0; k < count && PyArray_SIZE(call->columns->view) > 0; k++) {
        const gp_array *left = &call->columns[k], *right = left + count;
        if (gp_find_unit_change(right, left, &units[k]) == 0) continue;
        if (!PyErr_ExceptionMatches(PyExc_TypeError)) return -1;
        PyErr_Clear();
        return GP_RAISE(PyExc_TypeError,
                        "key column %zd is of %S in left and of %S in right, which do not compare: "
                        "convert one of them",
                        k, PyArray_DESCR(left->view), PyArray_DESCR(right->view));
    }
    return 0;
}

// Replaces the error of a result that was too large with one that counts its rows.
static int explain_refusal(gp_i128 pairs) {
    if (pairs == 0 || !PyErr_ExceptionMatches(PyExc_MemoryError)) return -1;
    const long long unit = 1000000000000000000, high = (long long)(pairs / unit),
                    low = (long long)(pairs % unit);
    char digits[48];
    if (high > 0)
        PyOS_snprintf(digits, sizeof digits, "%lld%018lld", high, low);
    else
        PyOS_snprintf(digits, sizeof digits, "%lld", low);
    PyObject *error = gp_take_exception();
    PyErr_Format(gp_out_of_memory_error,
                 "the join has %s rows of 16 bytes, which cannot be held (%S). A key that is m "
                 "times in left and n times in right gives m * n rows",
                 digits, error);
    Py_DECREF(error);
    return -1;
}

static int join_columns(gp_call *call, PyObject *const *args, const gp_tensor *columns,
                        gp_unit_change *units) {
    const Py_ssize_t count = call->column_count / 2;
    gp_i128 refused = 0;
    const gp_join_arguments a = {.left = columns,
                                 .right = columns + count,
                                 .units = units,
                                 .column_count = count,
                                 .keeps_unmatched = args[KEEPS_UNMATCHED] == Py_True,
                                 .refused = &refused};
    GP_CHECK(find_units(call, units));
    const int64_t longer = gp_max(a.left->shape[0], a.right->shape[0]);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_gpu_pays(GP_SORTING, longer)));
    if (gp_call_run_ordering(call, args[DEVICE], gp_join, &a, NULL) == 0) return 0;
    return explain_refusal(refused);
}

static int run_join(gp_call *call, PyObject *const *args) {
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, NULL, 0, Py_None));
    GP_CHECK(gp_call_add_keys(call, args[LEFT], "left", args[LEFT_IS_TUPLE] == Py_True));
    const Py_ssize_t count = call->column_count;
    GP_CHECK(gp_call_add_keys(call, args[RIGHT], "right", args[RIGHT_IS_TUPLE] == Py_True));
    if (count == 0 || call->column_count != 2 * count)
        return GP_RAISE(PyExc_ValueError,
                        "left and right need the same number of key columns, but have %zd and %zd",
                        count, call->column_count - count);
    gp_tensor *columns = gp_call_describe_columns(call);
    if (columns == NULL) return -1;
    gp_unit_change *units = PyMem_Calloc(count, sizeof *units);
    const int status =
        units == NULL ? gp_discard(PyErr_NoMemory()) : join_columns(call, args, columns, units);
    PyMem_Free(units);
    PyMem_Free(columns);
    return status;
}

GP_OPERATION(join, run_join, ARGUMENTS)

PyMethodDef gp_join_methods[] = {GP_FAST_METHOD("join", join), {0}};
