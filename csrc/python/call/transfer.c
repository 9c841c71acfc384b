#include "python/call/transfer.h"

#include "python/array/device_array.h"
#include "python/base/devices.h"
#include "python/call/call.h"
#include "python/call/record.h"
#include "python/call/times.h"
#include "runtime/settings.h"

// Fills in the operands of a job that takes the call's input, as `from`, to its `descr`.
static int start_conversion(gp_call *call, const gp_tensor *from, gp_dtype reads, bool in_c_order,
                            gp_job *job) {
    gp_dtype dtype;
    GP_CHECK(gp_dtype_of(call->descr, &dtype));
    if (call->out.object != NULL && call->out.dtype != dtype)
        return GP_RAISE(PyExc_TypeError, "out has dtype %S, but the result has dtype %S",
                        PyArray_DESCR(call->out.view), call->descr);
    gp_plan plan;
    gp_plan_start(&plan, from->ndim, from->shape, in_c_order ? NULL : from->strides,
                  gp_all_axes(from->ndim), GP_SAME);
    gp_call_start_job(call, job);
    gp_plan_input(&plan, from, from->strides, reads, &job->in[0]);
    return gp_call_set_output(call, &plan, dtype, job);
}

static int convert_to_time(gp_call *call, const gp_tensor *from, bool in_c_order) {
    gp_times_plan plan = {.spec.operands[0].is_array = true};
    PyObject *type = from->dtype == GP_I64 ? (PyObject *)&PyLong_Type : from->unit;
    const int status = gp_plan_time_conversion(&type, 1, call->descr, &plan);
    gp_times_plan_release(&plan);
    GP_CHECK(status);
    if (call->records)
        return gp_call_record(call, GP_OP_TIMES, &plan.spec, &plan.spec.operands[0].dtype,
                              from->ndim, from->shape, from->strides);
    gp_job job;
    GP_CHECK(start_conversion(call, from, plan.spec.operands[0].dtype, in_c_order, &job));
    job.primitive = job.queue.engine->times;
    job.spec = &plan.spec;
    return gp_call_run(call, &job);
}

// Converts the call's input to its `descr`, on its queue.
static int convert(gp_call *call, bool in_c_order) {
    gp_tensor from;
    gp_array_describe(&call->in[0], &from);
    PyArray_Descr *source = PyArray_DESCR(call->in[0].view);
    // As a number, and as a time of the other kind, a time is its ticks.
    const bool keeps_ticks = from.dtype == GP_TIME && source->type_num != call->descr->type_num;
    if (keeps_ticks) from.dtype = GP_I64;
    if (gp_converts_to_time(source, call->descr)) return convert_to_time(call, &from, in_c_order);
    if (!keeps_ticks) GP_CHECK(gp_check_conversion(source, call->descr));
    if (call->records)
        return gp_call_record(call, GP_OP_CAST, NULL, &from.dtype, from.ndim, from.shape,
                              from.strides);
    gp_job job;
    GP_CHECK(start_conversion(call, &from, from.dtype, in_c_order, &job));
    gp_cast_spec spec;
    gp_job_make_cast(&job, &spec);
    return gp_call_run(call, &job);
}

// "M8" and "m8" name no unit, and so leave a time in its own.
static bool keeps_unit(PyArray_Descr *from, PyArray_Descr *to) {
    if (!PyDataType_ISDATETIME(to) || from->type_num != to->type_num) return false;
    return ((PyArray_DatetimeDTypeMetaData *)PyDataType_C_METADATA(to))->meta.base ==
           NPY_FR_GENERIC;
}

static int run_astype(gp_call *call, PyObject *dtype, bool copy, PyObject *device) {
    gp_dtype target;
    call->descr = gp_descr_from(dtype, &target);
    if (call->descr == NULL) return -1;
    GP_CHECK(gp_call_choose_device(call, device, false));
    const gp_array *from = &call->in[0];
    if (!gp_dtype_is_inexact(target) && target != GP_TIME) GP_CHECK(gp_refuse_nulls(from));
    if (keeps_unit(PyArray_DESCR(from->view), call->descr)) {
        Py_DECREF((PyObject *)call->descr);
        call->descr = gp_native_descr(PyArray_DESCR(from->view));
        if (call->descr == NULL) return -1;
    }
    if (copy || call->out.object != NULL || gp_array_has_nulls(from) || from->outline != NULL ||
        !PyArray_EquivTypes(PyArray_DESCR(from->view), call->descr))
        return convert(call, false);
    return gp_array_take(Py_NewRef(from->object), &call->temporary);
}

PyObject *gp_astype(PyObject *array, PyObject *dtype, bool copy, PyObject *out, PyObject *device) {
    gp_call call = {.keeps_0d = gp_is_device_array(array) ? gp_standing_of(array) == GP_ARRAY
                                                          : PyArray_Check(array),
                    .streamed = GP_STREAMS_ALL};
    int status = gp_call_open(&call, &array, 1, out);
    return gp_call_close(&call, status < 0 ? status : run_astype(&call, dtype, copy, device));
}

PyObject *gp_record_astype(PyObject *layout, PyObject *dtype, PyObject *device) {
    gp_call call = {.records = true};
    int status = gp_call_open(&call, &layout, 1, Py_None);
    return gp_call_close(&call, status < 0 ? status : run_astype(&call, dtype, true, device));
}

static int run_copy(gp_call *call, int place, bool in_c_order) {
    const int source = call->in[0].place;
    call->place = place;
    call->descr = gp_native_descr(PyArray_DESCR(call->in[0].view));
    if (call->descr == NULL) return -1;
    GP_CHECK(gp_queue_of(source >= 0 ? source : place >= 0 ? place : GP_CPU, &call->queue));
    return convert(call, in_c_order);
}

PyObject *gp_copy_to(PyObject *array, int place, bool in_c_order, PyObject *out) {
    gp_call call = {.keeps_0d = true, .streamed = GP_STREAMS_ALL};
    int status = gp_call_open(&call, &array, 1, out);
    return gp_call_close(&call, status < 0 ? status : run_copy(&call, place, in_c_order));
}

static int run_delivery(gp_call *call) {
    if (!gp_dtype_is_inexact(call->out.dtype) && call->out.dtype != GP_TIME)
        GP_CHECK(gp_refuse_nulls(&call->in[0]));
    call->descr = (PyArray_Descr *)Py_NewRef((PyObject *)PyArray_DESCR(call->out.view));
    GP_CHECK(gp_queue_at(call->place, &call->queue));
    return convert(call, false);
}

PyObject *gp_deliver(PyObject *result, PyObject *out) {
    gp_call call = {.updates = true};
    const int status = gp_call_open(&call, &result, 1, out);
    return gp_call_close(&call, status < 0 ? status : run_delivery(&call));
}

int gp_array_bring(gp_array *array, int place, bool in_c_order) {
    if (gp_array_is_plain(array) && (!in_c_order || PyArray_IS_C_CONTIGUOUS(array->view)) &&
        (array->place < 0) == (place < 0))
        return 0;
    return gp_array_replace(array, gp_copy_to(array->object, place, in_c_order, Py_None));
}

#define MOST_INLINE_BYTES (32 * GP_KIB)

static int run_inline_upload(gp_call *call, int device) {
    PyArrayObject *view = call->in[0].view;
    if (device < 0 || call->place != GP_HOST || PyArray_NBYTES(view) > MOST_INLINE_BYTES ||
        PyArray_NDIM(view) > 1 || !PyArray_IS_C_CONTIGUOUS(view) || PyArray_ISBYTESWAPPED(view))
        return run_copy(call, device, true);
    GP_CHECK(gp_queue_of(device, &call->queue));
    GP_CHECK(gp_array_new(device, PyArray_DESCR(view), PyArray_NDIM(view), PyArray_DIMS(view), NULL,
                          &call->temporary));
    const gp_inline_upload upload = {PyArray_DATA(view), PyArray_DATA(call->temporary.view),
                                     PyArray_NBYTES(view)};
    gp_counters[GP_BYTES_TO_DEVICE] += upload.bytes;
    return gp_call_perform(call, call->queue.engine->upload_inline, &upload);
}

PyObject *gp_upload_inline(PyObject *array, int device) {
    gp_call call = {.keeps_0d = true};
    int status = gp_call_open(&call, &array, 1, Py_None);
    return gp_call_close(&call, status < 0 ? status : run_inline_upload(&call, device));
}
