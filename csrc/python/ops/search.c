// searchsorted and isin.
#include "runtime/ops/search.h"
#include "python/call/ordering.h"

enum { TABLE, KEYS, OPTION, DEVICE, ARGUMENTS };

// Uploading the table pays if there is a key for every so many of its elements.
enum { MOST_ELEMENTS_FOR_A_KEY = 8 };

// The Python layer knows the units of time. It is asked only where the two dtypes differ.
static int find_unit_change(const gp_call *call, gp_search_arguments *a) {
    PyObject *table = (PyObject *)PyArray_DESCR(call->in[TABLE].view);
    PyObject *keys = (PyObject *)PyArray_DESCR(call->in[KEYS].view);
    if ((a->table.dtype != GP_TIME && a->keys.dtype != GP_TIME) || gp_tensor_size(&a->keys) == 0)
        return 0;
    const int differ = PyObject_RichCompareBool(table, keys, Py_NE);
    if (differ <= 0) return differ;
    PyObject *change = gp_call_python("gpuprim._ops._search", "unit_for_search", keys, table, NULL);
    if (change == NULL) return -1;
    long long fields[4] = {0};
    a->changes_unit = change != Py_None;
    const bool parsed = !a->changes_unit || PyArg_ParseTuple(change, "LLLL", &fields[0], &fields[1],
                                                             &fields[2], &fields[3]);
    Py_DECREF(change);
    a->unit = (gp_unit_change){fields[0], fields[1], fields[2], fields[3]};
    return parsed ? 0 : -1;
}

static int run_search(gp_call *call, PyObject *const *args, gp_search_answer answer, bool right) {
    gp_search_arguments a = {.answer = answer, .right = right};
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    gp_array_describe(&call->in[TABLE], &a.table);
    gp_array_describe(&call->in[KEYS], &a.keys);
    if (answer == GP_PLACE && a.table.ndim != 1)
        return gp_raise_shape(PyExc_ValueError,
                              "searchsorted needs a 1-d array, but its shape is %R",
                              &call->in[TABLE]);
    GP_CHECK(find_unit_change(call, &a));
    GP_CHECK(gp_check_ordered(&call->in[KEYS]));
    GP_CHECK(gp_check_ordered(&call->in[TABLE]));
    const int64_t size = gp_tensor_size(&a.keys);
    const bool gpu_pays =
        gp_gpu_pays(GP_SORTING, size) && size >= gp_tensor_size(&a.table) / MOST_ELEMENTS_FOR_A_KEY;
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gpu_pays));
    return gp_call_run_ordering(call, args[DEVICE], gp_search, &a, NULL);
}

// The option is whether the side is the right one.
static int run_searchsorted(gp_call *call, PyObject *const *args) {
    return run_search(call, args, GP_PLACE, args[OPTION] == Py_True);
}

// The option is `invert`.
static int run_isin(gp_call *call, PyObject *const *args) {
    call->keeps_0d = true;
    return run_search(call, args, args[OPTION] == Py_True ? GP_IS_MISSING : GP_IS_THERE, false);
}

GP_OPERATION(searchsorted, run_searchsorted, ARGUMENTS)
GP_OPERATION(isin, run_isin, ARGUMENTS)

PyMethodDef gp_search_methods[] = {
    GP_FAST_METHOD("searchsorted", searchsorted), GP_FAST_METHOD("isin", isin), {0}};
