// astype and to_device.
#include "python/array/expression.h"
#include "python/array/input.h"
#include "python/call/transfer.h"

static PyObject *astype(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    enum { ARRAY, DTYPE, COPY, OUT, DEVICE, ARGUMENTS };
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    if (gp_is_lazy(args[ARRAY]) && args[OUT] == Py_None)
        return gp_call_python("gpuprim._lazy", "record_astype", args[ARRAY], args[DTYPE],
                              args[DEVICE]);
    const int copy = PyObject_IsTrue(args[COPY]);
    return copy < 0 ? NULL : gp_astype(args[ARRAY], args[DTYPE], copy, args[OUT], args[DEVICE]);
}

static PyObject *move(const gp_array *from, PyObject *device) {
    PyObject *array = from->object;
    const bool stays = from->place != GP_HOST && device == Py_None;
    gp_queue queue = {.device = from->place};
    if (!stays && gp_choose_home(device, &queue) < 0) return NULL;
    if (from->place == queue.device && from->source == NULL) return Py_NewRef(array);
    if (from->place < 0 || queue.device < 0 || from->place == queue.device)
        return gp_copy_to(array, queue.device, false, Py_None);

    // One GPU need not be able to address another.
    PyObject *between = gp_copy_to(array, GP_HOST, false, Py_None);
    PyObject *moved = between == NULL ? NULL : gp_copy_to(between, queue.device, false, Py_None);
    Py_XDECREF(between);
    return moved;
}

static PyObject *to_device(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    enum { ARRAY, DEVICE, ARGUMENTS };
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    gp_array from = {0};
    gp_expressions *expressions = NULL;
    PyObject *moved = gp_array_from_stream(args[ARRAY], &expressions, &from) < 0
                          ? NULL
                          : move(&from, args[DEVICE]);
    if ((gp_array_release(&from) | gp_expressions_release(expressions)) < 0) Py_CLEAR(moved);
    return moved;
}

static PyObject *deliver(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return gp_expect_arguments(count, 2) < 0 ? NULL : gp_deliver(args[0], args[1]);
}

PyMethodDef gp_cast_methods[] = {
    GP_FAST_METHOD("deliver", deliver),
    GP_FAST_METHOD("astype", astype),
    GP_FAST_METHOD("to_device", to_device),
    {0},
};
