// searchsorted, isin, and the search behind digitize.
#include "python/call/ordering.h"
#include "python/call/units.h"
#include "runtime/ops/isin.h"

enum { TABLE, KEYS, OPTION, DEVICE, ARGUMENTS };

// Uploading the table pays if there is a key for every so many of its elements.
enum { MOST_ELEMENTS_FOR_A_KEY = 8 };

static bool is_real(gp_dtype dtype) { return dtype <= GP_BF16 && gp_dtype_kind(dtype) != 'c'; }

static bool suits_checking(const gp_search_arguments *a) {
    return !a->table.on_host && a->table.ndim == 1 && gp_tensor_size(&a->keys) > 0 &&
           is_real(a->table.dtype) && is_real(a->keys.dtype);
}

static int run_search(gp_call *call, PyObject *const *args, gp_algorithm algorithm,
                      gp_search_answer answer, bool right, bool *is_rising) {
    gp_search_arguments a = {.answer = answer, .right = right, .is_rising = is_rising};
    call->streamed = GP_STREAMS(KEYS);
    GP_CHECK(gp_call_open(call, args, 2, Py_None));
    gp_array_describe(&call->in[TABLE], &a.table);
    gp_array_describe(&call->in[KEYS], &a.keys);
    if (is_rising != NULL && !suits_checking(&a)) return 0;
    if (answer == GP_PLACE && a.table.ndim != 1)
        return gp_raise_shape(PyExc_ValueError,
                              "searchsorted needs a 1-d array, but its shape is %R",
                              &call->in[TABLE]);
    GP_CHECK(gp_find_unit_change(&call->in[KEYS], &call->in[TABLE], &a.unit));
    GP_CHECK(gp_check_ordered(&call->in[KEYS]));
    GP_CHECK(gp_check_ordered(&call->in[TABLE]));
    const int64_t size = gp_tensor_size(&a.keys);
    const bool is_short = gp_tensor_size(&a.table) <= GP_SHORT_TABLE;
    const bool gpu_pays = gp_gpu_pays(is_short ? GP_EVALUATING : GP_COMPUTING, size) &&
                          size >= gp_tensor_size(&a.table) / MOST_ELEMENTS_FOR_A_KEY;
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gpu_pays));
    return gp_call_run_ordering(call, args[DEVICE], algorithm, &a, NULL);
}

// The option is whether the side is the right one.
static int run_searchsorted(gp_call *call, PyObject *const *args) {
    return run_search(call, args, gp_search, GP_PLACE, args[OPTION] == Py_True, NULL);
}

// The same for real numbers, if the table is on a GPU and proves to be sorted and free of NaN. Else
// it gives None.
static int run_search_if_rising(gp_call *call, PyObject *const *args) {
    bool is_rising = false;
    GP_CHECK(run_search(call, args, gp_search, GP_PLACE, args[OPTION] == Py_True, &is_rising));
    return is_rising ? 0 : gp_call_decline(call);
}

// The option is `invert`.
static int run_membership(gp_call *call, PyObject *const *args, gp_algorithm algorithm) {
    call->keeps_0d = true;
    return run_search(call, args, algorithm, args[OPTION] == Py_True ? GP_IS_MISSING : GP_IS_THERE,
                      false, NULL);
}

static int run_isin(gp_call *call, PyObject *const *args) {
    return run_membership(call, args, gp_isin);
}

// For keys that are sorted. Their searches share a path through the cache, which beats hashing.
static int run_sorted_isin(gp_call *call, PyObject *const *args) {
    return run_membership(call, args, gp_search);
}

GP_OPERATION(searchsorted, run_searchsorted, ARGUMENTS)
GP_OPERATION(search_if_rising, run_search_if_rising, ARGUMENTS)
GP_OPERATION(isin, run_isin, ARGUMENTS)
GP_OPERATION(sorted_isin, run_sorted_isin, ARGUMENTS)

PyMethodDef gp_search_methods[] = {GP_FAST_METHOD("searchsorted", searchsorted),
                                   GP_FAST_METHOD("search_if_rising", search_if_rising),
                                   GP_FAST_METHOD("isin", isin),
                                   GP_FAST_METHOD("sorted_isin", sorted_isin),
                                   {0}};
