#include "python/call/call.h"

#include <string.h>

#include "cpu/pairs.h"
#include "python/array/claim.h"
#include "python/array/device_array.h"
#include "python/base/buffer.h"
#include "python/base/devices.h"
#include "python/base/errors.h"
#include "python/base/progress.h"
#include "runtime/host_memory.h"

// The arrays that others may know of are numbered: the inputs, the columns, and then `out`.
static gp_use use_of(const gp_call *call, Py_ssize_t k) {
    if (k < call->input_count)
        return (gp_use){&call->in[k], k >= call->input_count - call->changed_count};
    k -= call->input_count;
    return k < call->column_count ? (gp_use){&call->columns[k], false} : (gp_use){&call->out, true};
}

static Py_ssize_t count_uses(const gp_call *call) {
    return call->input_count + call->column_count + (call->out.object != NULL);
}

static bool is_movable(gp_use use) {
    return !use.writes && PyArray_NDIM(use.array->view) == 0 && use.array->place != GP_HOST;
}

// The call has met an array on a second device. Inputs with no dimensions move to the device of
// the other arrays, or if there are no others to a GPU.
static int move_scalars(gp_call *call, int second) {
    int home = GP_HOST;
    for (Py_ssize_t k = 0; k < count_uses(call); k++)
        if (!is_movable(use_of(call, k)))
            GP_CHECK(gp_join_places(&home, use_of(call, k).array->place));
    call->place = home != GP_HOST ? home : call->place == GP_CPU ? second : call->place;
    for (Py_ssize_t k = 0; k < count_uses(call); k++) {
        gp_array *array = (gp_array *)use_of(call, k).array;
        if (array->place != GP_HOST && array->place != call->place)
            GP_CHECK(gp_array_replace(array, PyObject_CallMethod(array->object, "to_device", "N",
                                                                 gp_device_name(call->place))));
    }
    return 0;
}

int gp_call_join(gp_call *call, int place) {
    if (call->place == GP_HOST) call->place = place;
    return place == GP_HOST || place == call->place ? 0 : move_scalars(call, place);
}

static int open_operand(gp_call *call, PyObject *object, unsigned bit, gp_array *array) {
    if (call->records && PyTuple_Check(object))
        GP_CHECK(gp_array_from_layout(object, array));
    else
        GP_CHECK(call->streamed & bit ? gp_array_from_stream(object, &call->expressions, array)
                                      : gp_array_from_input(object, array));
    return gp_call_join(call, array->place);
}

int gp_call_compute_input(gp_call *call, int input) {
    gp_array *array = &call->in[input], computed = {0};
    if (array->source == NULL) return 0;
    const int status = gp_array_convert(array->object, &computed) | gp_array_release(array);
    *array = computed;
    return status;
}

int gp_call_open(gp_call *call, PyObject *const *inputs, int count, PyObject *out) {
    call->place = GP_HOST;
    GP_CHECK(gp_raise_gpu_error());
    gp_use_default_float_mode(&call->float_mode);
    for (int k = 0; k < count; k++) {
        call->input_count = k + 1;
        GP_CHECK(open_operand(call, inputs[k], GP_STREAMS(k), &call->in[k]));
    }
    return out == Py_None ? 0 : gp_call_add_out(call, out);
}

int gp_call_add_out(gp_call *call, PyObject *out) {
    call->given_out = out;
    GP_CHECK(gp_array_to_write(out, "out", &call->out));
    return gp_call_join(call, call->out.place);
}

int gp_call_add_changed(gp_call *call, PyObject *object, const char *role) {
    gp_array *array = &call->in[call->input_count++];
    call->changed_count++;
    GP_CHECK(gp_array_to_write(object, role, array));
    return gp_call_join(call, array->place);
}

int gp_call_reserve_columns(gp_call *call, Py_ssize_t more) {
    gp_array *columns =
        PyMem_Realloc(call->columns, (call->column_count + more + 1) * sizeof *columns);
    if (columns == NULL) return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    memset(columns + call->column_count, 0, (more + 1) * sizeof *columns);
    call->columns = columns;
    return 0;
}

int gp_call_add_column(gp_call *call, PyObject *object) {
    return open_operand(call, object, GP_STREAMS_COLUMNS, &call->columns[call->column_count++]);
}

int gp_call_add_columns(gp_call *call, PyObject *sequence) {
    const Py_ssize_t count = PySequence_Size(sequence);
    GP_CHECK(count);
    GP_CHECK(gp_call_reserve_columns(call, count));
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *item = PySequence_GetItem(sequence, k);
        const int status = item == NULL ? -1 : gp_call_add_column(call, item);
        Py_XDECREF(item);
        GP_CHECK(status);
    }
    return 0;
}

int gp_check_integers(const gp_array *array, PyObject *given, PyObject *exception,
                      const char *role) {
    if (array->dtype == GP_BOOL || gp_dtype_is_integer(array->dtype)) return 0;
    if (PyArray_SIZE(array->view) == 0 && !PyObject_HasAttrString(given, "dtype")) return 0;
    GP_CHECK(gp_refuse_nulls(array));
    return GP_RAISE(exception, "%s must be integers, not %S", role, PyArray_DESCR(array->view));
}

int gp_call_check_out_shape(const gp_call *call, int ndim, const npy_intp *shape) {
    PyArrayObject *out = call->out.view;
    if (out == NULL ||
        (PyArray_NDIM(out) == ndim && PyArray_CompareLists(PyArray_DIMS(out), shape, ndim)))
        return 0;
    return gp_raise_shapes(PyExc_ValueError, "out has shape %R, but the result has shape %R",
                           PyArray_NDIM(out), PyArray_DIMS(out), ndim, shape);
}

int gp_call_check_out_kind(const gp_call *call) {
    PyArrayObject *out = call->out.view;
    if (out == NULL ||
        PyArray_CanCastTypeTo(call->descr, PyArray_DESCR(out), NPY_SAME_KIND_CASTING))
        return 0;
    return GP_RAISE(PyExc_TypeError, "out has dtype %S, which cannot hold a result of dtype %S",
                    PyArray_DESCR(out), call->descr);
}

// An expression's elementary functions can repay a GPU, however light the call itself is.
static bool expressions_suit_gpu(const gp_call *call) {
    int functions = 0;
    for (const gp_array *in = call->in; in < call->in + call->input_count; in++)
        for (int k = 0; in->source != NULL && k < in->source->count; k++) {
            const gp_instruction *i = &in->source->instructions[k];
            if (i->opcode == GP_OP_MAP && i->spec.map.map <= GP_MAP_compute_time)
                functions += gp_step_is_polynomial(i->spec.map.step);
        }
    return functions > 0 && gp_call_suits_gpu(call, functions > 1 ? GP_COMPUTING : GP_EVALUATING);
}

int gp_call_choose_device(gp_call *call, PyObject *device, bool gpu_is_faster) {
    if (call->expressions != NULL && !call->records) gpu_is_faster |= expressions_suit_gpu(call);
    return gp_choose_queue(device, call->place, gpu_is_faster, &call->queue);
}

void gp_call_start_job(const gp_call *call, gp_job *job) {
    gp_job_start(job, &call->queue, call->input_count);
    job->progress.poll = gp_poll;
}

void gp_call_start_filling(const gp_call *call, gp_job *job, const gp_map_spec *filling) {
    gp_call_start_job(call, job);
    job->primitive = job->queue.engine->map;
    job->spec = filling;
    job->input_count = 0;
}

// An input may be overwritten only element for element, since it is read first, and not if it has a
// halo, or if the job may fail half-way.
static bool would_spoil_input(const gp_call *call, const gp_job *job) {
    bool may_fail = false;
    for (int k = 0; k < call->input_count; k++)
        may_fail |= call->in[k].source != NULL && gp_source_may_fail(call->in[k].source);
    for (int k = 0; k < call->input_count; k++)
        if (gp_arrays_overlap(&call->in[k], &call->out) &&
            (may_fail || job->reduces || job->in[k].halo_before > 0 || job->in[k].halo_after > 0 ||
             !(call->in[k].source != NULL ? gp_expression_may_replace(&call->in[k], &call->out)
                                          : gp_operands_coincide(&job->in[k], &job->out))))
            return true;
    return false;
}

int gp_call_set_output(gp_call *call, const gp_plan *plan, gp_dtype engine_dtype, gp_job *job) {
    npy_intp shape[GP_MAX_DIMS];
    int order[GP_MAX_DIMS];
    const int ndim = gp_plan_result_shape(plan, shape, order);
    if (call->out.object != NULL) {
        GP_CHECK(gp_call_check_out_shape(call, ndim, shape));
        GP_CHECK(gp_check_conversion(call->descr, PyArray_DESCR(call->out.view)));
        gp_dtype result;
        GP_CHECK(gp_dtype_of(call->descr, &result));
        if (gp_dtype_is_inexact(result) && !gp_dtype_is_inexact(call->out.dtype))
            for (int k = 0; k < call->input_count; k++) GP_CHECK(gp_refuse_nulls(&call->in[k]));
        gp_plan_output(plan, GP_TENSOR(&call->out), engine_dtype, &job->out);
        gp_operand_convert_via(&job->out, result);
        // A fault in a simulated operator must leave `out` as it was.
        if (call->simulated == NULL && !would_spoil_input(call, job)) return 0;
    }
    gp_array *result = &call->temporary;
    GP_CHECK(gp_array_new(call->place, call->descr, ndim, shape, order, result));
    gp_plan_output(plan, GP_TENSOR(result), engine_dtype, &job->out);
    job->untouched = gp_fresh_pages(result);
    return 0;
}

gp_range gp_fresh_pages(const gp_array *result) {
    const gp_range pages = {PyArray_DATA(result->view), PyArray_NBYTES(result->view)};
    const bool is_pooled = result->place < 0 && pages.bytes >= GP_POOLED_BYTES;
    return is_pooled && gp_host_is_fresh(pages.start) ? pages : (gp_range){0};
}

static int perform(gp_call *call, const gp_queue *queue, gp_task task, const void *spec,
                   gp_progress *progress) {
    const Py_ssize_t leaves = call->expressions == NULL ? 0 : call->expressions->leaf_count;
    const Py_ssize_t more = call->column_count + leaves;
    gp_use few[GP_MOST_OPERANDS + 1];
    gp_use *uses = more == 0 ? few : PyMem_Malloc(sizeof few + more * sizeof *few);
    if (uses == NULL) return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    int count = 0;
    for (int k = 0; k < count_uses(call); k++)
        if (use_of(call, k).array->source == NULL) uses[count++] = use_of(call, k);
    for (int k = 0; k < leaves; k++) uses[count++] = (gp_use){&call->expressions->leaves[k], false};
    gp_claim claim;
    int status = gp_claim_begin(&claim, uses, count);
    if (status == 0)
        status = gp_claim_end(&claim, gp_perform_interruptibly(queue, task, spec, progress,
                                                               &call->updates, &call->postponed));
    if (uses != few) PyMem_Free(uses);
    return status;
}

int gp_call_deliver(gp_call *call) {
    const gp_array *from = &call->temporary;
    if (from->object == NULL || call->out.object == NULL || PyArray_SIZE(from->view) == 0) return 0;
    // A result on the host has been waited for, so its kernels have reported any bad value.
    if (from->place < 0) GP_CHECK(gp_raise_gpu_error());
    const int ndim = PyArray_NDIM(from->view);
    gp_plan plan;
    gp_plan_start(&plan, ndim, PyArray_DIMS(from->view), PyArray_STRIDES(call->out.view),
                  gp_all_axes(ndim), GP_SAME);
    gp_job job;
    gp_call_start_job(call, &job);
    if (from->place < 0 && call->out.place < 0) GP_CHECK(gp_queue_of(GP_CPU, &job.queue));
    gp_plan_input(&plan, GP_TENSOR(from), PyArray_STRIDES(from->view), from->dtype, &job.in[0]);
    gp_plan_output(&plan, GP_TENSOR(&call->out), call->out.dtype, &job.out);
    gp_cast_spec spec;
    gp_job_make_cast(&job, &spec);
    call->updates = true;
    return perform(call, &job.queue, gp_pipeline_run, &job, &job.progress);
}

// A null is NaN by now, which no integer or bool can stand for.
static int check_nulls(const gp_call *call, const gp_job *job) {
    for (int k = 0; k < call->input_count && k < job->input_count; k++) {
        const gp_operand *in = &job->in[k];
        if (in->dtype != in->engine_dtype &&
            !gp_dtype_is_inexact(in->converts_twice ? in->via : in->engine_dtype))
            GP_CHECK(gp_refuse_nulls(&call->in[k]));
    }
    return 0;
}

int gp_call_execute(gp_call *call, gp_job *job) {
    GP_CHECK(check_nulls(call, job));
    GP_CHECK(perform(call, &job->queue, gp_pipeline_run, job, &job->progress));
    if (job->sink != NULL || job->accumulates || job->out.on_host) GP_CHECK(gp_return_borrowed());
    return 0;
}

int gp_call_perform_interruptibly(gp_call *call, gp_task task, const void *spec,
                                  gp_progress *progress) {
    *progress = (gp_progress){.poll = gp_poll};
    return perform(call, &call->queue, task, spec, progress);
}

int gp_call_perform(gp_call *call, gp_task task, const void *spec) {
    gp_progress unused;
    call->updates |= call->out.object != NULL;
    return gp_call_perform_interruptibly(call, task, spec, &unused);
}

int gp_call_run(gp_call *call, gp_job *job) {
    const bool is_new = call->temporary.object != NULL;
    if (PyArray_SIZE(is_new ? call->temporary.view : call->out.view) == 0) return 0;
    if (!is_new)
        for (int k = 0; k < call->input_count; k++)
            call->updates |= gp_arrays_overlap(&call->in[k], &call->out);
    GP_CHECK(gp_call_execute(call, job));
    return gp_call_deliver(call);
}

// Has the Operator add its expression to the error.
static void explain_fault(const gp_call *call) {
    if (call->simulated == NULL || call->simulated->fault.kind == GP_SIM_NO_FAULT) return;
    gp_raise_fault(&call->simulated->fault);
    if (PyErr_ExceptionMatches(PyExc_RuntimeError))
        gp_discard(PyObject_CallMethod(call->custom, "_raise", "N", gp_take_exception()));
}

int gp_call_release(gp_call *call) {
    explain_fault(call);
    PyMem_Free(call->simulated);
    gp_share_events(true);
    int status = gp_array_release(&call->out) | gp_array_release(&call->temporary);
    for (int k = 0; k < GP_MOST_OPERANDS; k++) status |= gp_array_release(&call->in[k]);
    while (call->column_count > 0) status |= gp_array_release(&call->columns[--call->column_count]);
    gp_share_events(false);
    PyMem_Free(call->columns);
    status |= gp_expressions_release(call->expressions);
    Py_CLEAR(call->results);
    Py_CLEAR(call->answer);
    Py_XDECREF((PyObject *)call->descr);
    Py_CLEAR(call->postponed);
    gp_restore_float_mode(&call->float_mode);
    // The call may have waited for the kernel that found an error.
    return status < 0 || PyErr_Occurred() ? status : gp_raise_gpu_error();
}

static PyObject *result_of(const gp_call *call) {
    if (call->answer != NULL) return Py_NewRef(call->answer);
    if (call->results != NULL) return PyList_AsTuple(call->results);
    if (call->out.object != NULL && !call->returns_temporary) return Py_NewRef(call->given_out);
    PyObject *result = Py_NewRef(call->temporary.object);
    if (call->keeps_0d) return result;
    return call->temporary.place == GP_HOST ? PyArray_Return((PyArrayObject *)result)
                                            : gp_device_array_as_scalar(result, GP_SCALAR);
}

// The update is complete, but `exception` is on its way, and must not take the result with it.
static void raise_after_update(PyObject *exception, PyObject *updated, PyObject *result) {
    if (PyObject_SetAttrString(exception, "result", result) < 0 ||
        PyObject_SetAttrString(exception, "_updated", updated) < 0)
        Py_DECREF(exception);
    else
        gp_raise_with_note(exception, "gpuprim finished updating the array in place first. What "
                                      "the call would have returned is this exception's .result.");
}

PyObject *gp_call_close(gp_call *call, int status) {
    PyObject *result = status == 0 ? result_of(call) : NULL;
    const bool has_updated = result != NULL && call->updates;
    PyObject *exception = has_updated ? Py_XNewRef(call->postponed) : NULL;
    status = gp_call_release(call);
    if (has_updated && exception == NULL && (status < 0 || PyErr_CheckSignals() < 0))
        exception = gp_take_exception();
    if (exception != NULL) {
        PyErr_Clear();
        raise_after_update(exception, call->given_out, result);
    }
    if (exception != NULL || status < 0) Py_CLEAR(result);
    return result;
}
