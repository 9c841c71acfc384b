// Running an elementwise *formula*: a Python function that composes other calls (see
// gpuprim/_array/_formulas.py). Host arrays go through it in pieces, so its temporaries are small,
// and each piece crosses to a GPU once.
#include "python/base/progress.h"
#include "python/call/call.h"
#include "python/call/transfer.h"

#include "runtime/settings.h"

// compose(formula, arrays, out, device)
//
// If any is on a device, this gives what the formula gives for the whole arrays, and writes
// nothing. Otherwise it fills and gives `out`, which may be None. The first array then has
// dimensions, the others are 0-d or have its shape, and `out` overlaps none of them but element for
// element.
enum { FORMULA, ARRAYS, OUT, DEVICE, ARGUMENTS };

#define PIECE_BYTES (16 * GP_MIB)

// The whole array if `piece` is NULL.
static PyObject *piece_of(const gp_array *array, const gp_pieces *piece) {
    if (piece == NULL || PyArray_NDIM(array->view) == 0) return Py_NewRef(array->object);
    gp_tensor t;
    gp_tensor_take_piece(gp_array_describe(array, &t), piece);
    PyArray_Descr *descr = (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(array->view));
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, descr, t.ndim, t.shape, t.strides, t.data,
                                          PyArray_FLAGS(array->view) & NPY_ARRAY_WRITEABLE, NULL);
    if (view != NULL && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(array->object)) < 0)
        Py_CLEAR(view);
    return view;
}

// A 0-d host array stays where it is, since it travels with each kernel's arguments.
static PyObject *argument_for(const gp_call *call, const gp_array *array, const gp_pieces *piece) {
    PyObject *part = piece_of(array, piece);
    const bool is_for_host = call->place == GP_HOST && call->queue.device == GP_CPU;
    if (part == NULL || array->place != GP_HOST || is_for_host || PyArray_NDIM(array->view) == 0)
        return part;
    PyObject *moved = gp_copy_to(part, call->queue.device, false, Py_None);
    Py_DECREF(part);
    return moved;
}

static PyObject *evaluate(const gp_call *call, PyObject *formula, const gp_pieces *piece) {
    PyObject *arguments = PyTuple_New(call->column_count);
    for (Py_ssize_t k = 0; arguments != NULL && k < call->column_count; k++) {
        PyObject *argument = argument_for(call, &call->columns[k], piece);
        if (argument == NULL || PyTuple_SetItem(arguments, k, argument) < 0) Py_CLEAR(arguments);
    }
    PyObject *values = arguments == NULL ? NULL : PyObject_CallObject(formula, arguments);
    Py_XDECREF(arguments);
    return values;
}

static int store(const gp_call *call, PyObject *values, const gp_pieces *piece) {
    if (call->out.object == NULL) return 0;
    PyObject *target = piece_of(&call->out, piece);
    const int status = target == NULL ? -1 : gp_discard(gp_copy_to(values, GP_HOST, false, target));
    Py_XDECREF(target);
    return status;
}

// An update that has begun outlives one exception, such as Ctrl-C's, which is raised at its end.
static int postpone(gp_call *call, bool has_begun) {
    if (!call->updates || !has_begun) return -1;
    return gp_postpone(&call->postponed);
}

// Values that were partly stored are stored again, and never worked out from what they replaced.
static int do_piece(gp_call *call, PyObject *formula, const gp_pieces *piece) {
    PyObject *values = NULL;
    int status = 0;
    while (status == 0) {
        if (values == NULL) values = evaluate(call, formula, piece);
        if (values != NULL && store(call, values, piece) == 0) break;
        status = postpone(call, piece->start > 0 || values != NULL);
    }
    Py_XDECREF(values);
    return status;
}

static int stream(gp_call *call, PyObject *formula) {
    for (Py_ssize_t k = 0; call->out.object != NULL && k < call->column_count; k++)
        call->updates |= gp_arrays_overlap(&call->columns[k], &call->out);
    int64_t most = gp_max(gp_setting_or(GP_CHUNK_BYTES, PIECE_BYTES) / GP_WIDEST_ELEMENT, 1);
    while (!gp_may_keep_on_gpu(most)) most /= 2;
    gp_tensor whole;
    gp_array_describe(&call->columns[0], &whole);
    for (gp_pieces p = gp_first_piece(&whole, 0, whole.ndim, most); p.size > 0; gp_next_piece(&p))
        GP_CHECK(do_piece(call, formula, &p));
    return 0;
}

static int run_compose(gp_call *call, PyObject *const *args) {
    GP_CHECK(gp_call_open(call, NULL, 0, args[OUT]));
    GP_CHECK(gp_call_add_columns(call, args[ARRAYS]));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    if (call->place == GP_HOST) GP_CHECK(stream(call, args[FORMULA]));
    call->answer =
        call->place == GP_HOST ? Py_NewRef(args[OUT]) : evaluate(call, args[FORMULA], NULL);
    return call->answer == NULL ? -1 : 0;
}

GP_OPERATION(compose, run_compose, ARGUMENTS)

PyMethodDef gp_compose_methods[] = {GP_FAST_METHOD("compose", compose), {0}};
