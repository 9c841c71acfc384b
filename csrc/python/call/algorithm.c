#include "python/call/algorithm.h"

#include "python/base/buffer.h"
#include "python/base/progress.h"
#include "python/call/transfer.h"

// Takes over the reference to the array.
static int keep_result(gp_call *call, int slot, gp_array *array, gp_tensor *result) {
    void *unit = result->unit;
    gp_array_describe(array, result)->unit = unit;
    if (call->results == NULL) call->results = PyList_New(0);
    int status = call->results == NULL ? -1 : 0;
    while (status == 0 && PyList_Size(call->results) <= slot)
        status = PyList_Append(call->results, Py_None);
    if (status == 0) status = PyList_SetItem(call->results, slot, Py_NewRef(array->object));
    return gp_array_release(array) | status;
}

// The caller may not have known the result's shape, so a lack of memory names it.
static int refuse_result(const gp_tensor *result) {
    if (!PyErr_ExceptionMatches(PyExc_MemoryError)) return -1;
    char shape[GP_SHAPE_TEXT];
    PyObject *error = gp_take_exception();
    PyErr_Format(gp_out_of_memory_error, "there is no room for a result of shape %s: %S",
                 gp_shape_text(result->ndim, result->shape, shape), error);
    Py_DECREF(error);
    return -1;
}

static int new_result(gp_call *call, int slot, const int *order, gp_tensor *result) {
    // The old one goes first, so that both are never held at once.
    if (call->results != NULL && slot < PyList_Size(call->results))
        GP_CHECK(PyList_SetItem(call->results, slot, Py_NewRef(Py_None)));
    PyArray_Descr *descr =
        result->dtype == GP_TIME ? gp_native_descr(result->unit) : gp_descr_of(result->dtype);
    gp_array array = {0};
    const int status = descr == NULL ? -1
                                     : gp_array_new(call->place, descr, result->ndim, result->shape,
                                                    order, &array);
    Py_XDECREF((PyObject *)descr);
    return status < 0 ? gp_array_release(&array) | refuse_result(result)
                      : keep_result(call, slot, &array, result);
}

// A finished update must outlive a failure to copy its result. A lack of memory is then no error,
// and Ctrl-C waits for the end of the call.
static int go_on_without_copy(gp_call *call) {
    if (PyErr_ExceptionMatches(PyExc_MemoryError))
        PyErr_Clear();
    else if (call->postponed == NULL && !PyErr_ExceptionMatches(gp_cuda_error))
        call->postponed = gp_take_exception();
    return PyErr_Occurred() ? -1 : 0;
}

// A result never holds more than twice its size. A GPU rounds small blocks up, so those are copied.
static int shorten(gp_call *call, npy_intp length, gp_array *list) {
    if (list->place == GP_HOST)
        return gp_discard(
            PyArray_Resize(list->view, &(PyArray_Dims){&length, 1}, false, NPY_CORDER));
    const bool is_snug = 2 * length >= PyArray_SIZE(list->view) &&
                         (list->place == GP_CPU || PyArray_NBYTES(list->view) > 2 * GP_MIB);
    GP_CHECK(gp_array_replace(list, PySequence_GetSlice(list->object, 0, length)));
    if (is_snug) return 0;
    PyObject *copy = gp_copy_to(list->object, list->place, true, Py_None);
    return copy == NULL && call->updates ? go_on_without_copy(call) : gp_array_replace(list, copy);
}

static int shorter_result(gp_call *call, int slot, gp_tensor *result) {
    gp_array list = {0};
    if (gp_array_take(PySequence_GetItem(call->results, slot), &list) < 0 ||
        shorten(call, result->shape[0], &list) < 0)
        return gp_array_release(&list) | -1;
    return keep_result(call, slot, &list, result);
}

// ---- The gp_caller, which takes the GIL back for a moment ----

static gp_status make_result(void *call, int slot, const int *order, gp_tensor *result) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int status = new_result(call, slot, order, result);
    PyGILState_Release(gil);
    return status < 0 ? GP_INTERRUPTED : GP_OK;
}

static gp_status shorten_result(void *call, int slot, gp_tensor *result) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    const int status = shorter_result(call, slot, result);
    PyGILState_Release(gil);
    return status < 0 ? GP_INTERRUPTED : GP_OK;
}

static void begin_update(void *call) { ((gp_call *)call)->updates = true; }

// ---- The run ----

typedef struct task {
    gp_run *run;
    gp_algorithm algorithm;
    const void *arguments;
} task;

static gp_status run_task(const gp_queue *queue, const void *spec) {
    const task *t = spec;
    const gp_status status = t->algorithm(t->run, t->arguments);
    return gp_first_failure(status, gp_run_free_since(t->run, NULL));
}

int gp_call_run_algorithm(gp_call *call, gp_algorithm algorithm, const void *arguments) {
    gp_run run = {.queue = call->queue,
                  .on_host = call->place < 0,
                  .caller = {make_result, shorten_result, begin_update, call}};
    const task t = {&run, algorithm, arguments};
    Py_CLEAR(call->results); // of an earlier try
    GP_CHECK(gp_call_perform_interruptibly(call, run_task, &t, &run.progress));
    if (call->results != NULL && PyList_Size(call->results) == 1 && !call->returns_tuple) {
        GP_CHECK(gp_array_replace(&call->temporary, PySequence_GetItem(call->results, 0)));
        Py_CLEAR(call->results);
    }
    return gp_return_borrowed();
}

gp_tensor *gp_call_describe_columns(const gp_call *call) {
    gp_tensor *tensors = PyMem_Calloc(call->column_count + 1, sizeof *tensors);
    if (tensors == NULL) PyErr_NoMemory();
    for (Py_ssize_t k = 0; tensors != NULL && k < call->column_count; k++)
        gp_array_describe(&call->columns[k], &tensors[k]);
    return tensors;
}
