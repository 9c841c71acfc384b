#include "python/call/resident.h"

#include "python/call/transfer.h"

// On the engine that has the array.
static int convert(gp_array *array, PyArray_Descr *descr) {
    if (descr == NULL) return -1;
    PyObject *device = array->place < 0 ? PyUnicode_FromString("cpu") : Py_NewRef(Py_None);
    PyObject *result =
        device == NULL ? NULL : gp_astype(array->object, (PyObject *)descr, false, Py_None, device);
    Py_XDECREF(device);
    return gp_array_replace(array, result);
}

int gp_array_bring_as(gp_array *array, int device, gp_dtype dtype) {
    GP_CHECK(gp_array_bring(array, device, false));
    if (array->dtype == dtype) return 0;
    PyArray_Descr *descr = gp_descr_of(dtype);
    const int status = convert(array, descr);
    Py_XDECREF((PyObject *)descr);
    return status;
}

int gp_resident_output(gp_call *call, int ndim, const npy_intp *shape, gp_dtype dtype, bool suits,
                       const gp_array **target) {
    const gp_array *out = &call->out;
    const int device = call->queue.device;
    gp_dtype result;
    GP_CHECK(gp_dtype_of(call->descr, &result));
    bool is_direct = out->object != NULL && suits && out->dtype == dtype && result == dtype &&
                     gp_array_is_plain(out) && (out->place < 0) == (device < 0);
    for (int k = 0; k < call->input_count && is_direct; k++)
        is_direct = !gp_arrays_overlap(&call->in[k], out);
    *target = is_direct ? out : &call->temporary;
    return is_direct ? 0 : gp_resident_new(call, ndim, shape, dtype, &call->temporary);
}

int gp_resident_new(const gp_call *call, int ndim, const npy_intp *shape, gp_dtype dtype,
                    gp_array *array) {
    const int place = call->queue.device < 0 ? call->place : call->queue.device;
    PyArray_Descr *descr = gp_descr_of(dtype);
    const int status = descr == NULL ? -1 : gp_array_new(place, descr, ndim, shape, NULL, array);
    Py_XDECREF((PyObject *)descr);
    return status;
}

int gp_resident_return(const gp_call *call, gp_array *array) {
    if (array->place == call->place) return 0;
    return gp_array_replace(array, gp_copy_to(array->object, call->place, false, Py_None));
}

int gp_resident_deliver(gp_call *call) {
    gp_array *written = &call->temporary;
    if (written->object == NULL) return 0;
    if (PyArray_DESCR(written->view) != call->descr) GP_CHECK(convert(written, call->descr));
    if (call->out.object == NULL) return gp_resident_return(call, written);
    return gp_discard(gp_deliver(written->object, call->given_out));
}
