// Raising Python exceptions for a gp_status, and for the errors that kernels record.
#include "python/base/errors.h"

#include <stdlib.h>
#include <string.h>

#include "core/errors.h"
#include "cuda/gpu.h"
#include "simulator/simulator.h"

PyObject *gp_cuda_error, *gp_out_of_memory_error, *gp_axis_error, *gp_complex_warning;

int gp_raise_failure_as(const char *name) {
    PyObject *exception = gp_import("gpuprim", name);
    if (exception != NULL) PyErr_Format(exception, "%s", gp_failure());
    Py_XDECREF(exception);
    return -1;
}

int gp_check_status(gp_status status) {
    if (status == GP_OK) return 0;
    if (status == GP_INTERRUPTED) return -1;
    if (status == GP_KERNEL_FAULT) return gp_raise_failure_as("KernelError");
    if (status == GP_WOULD_WAIT) {
        PyObject *call = gp_called_function("a copy between the host and the GPU, as in to_numpy, "
                                            "float, `if` or an operand on the host,");
        if (call != NULL) PyErr_Format(gp_cuda_error, "%U %s", call, gp_failure());
        Py_XDECREF(call);
        return -1;
    }
    PyObject *const exceptions[] = {[GP_OUT_OF_MEMORY] = gp_out_of_memory_error,
                                    [GP_CUDA_ERROR] = gp_cuda_error,
                                    [GP_BAD_VALUE] = PyExc_ValueError,
                                    [GP_BAD_INDEX] = PyExc_IndexError,
                                    [GP_OVERFLOW] = PyExc_OverflowError};
    return GP_RAISE(exceptions[status], "%s", gp_failure());
}

static PyObject *text_of(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

void gp_raise_fault(const gp_sim_fault *f) {
#define NAME_OF_KIND(tag, name) [GP_SIM_##tag] = (name),
    static const char *const kinds[] = {GP_SIM_FAULTS(NAME_OF_KIND)};
    PyErr_Clear();
    PyObject *type = gp_import("gpuprim", "KernelError");
    if (type == NULL) return;
    PyObject *error =
        PyObject_CallFunction(type, "Nsi(III)(III)iN", text_of(f->message), kinds[f->kind], f->line,
                              f->block[0], f->block[1], f->block[2], f->thread[0], f->thread[1],
                              f->thread[2], f->other_line, text_of(f->file));
    if (error != NULL) PyErr_SetObject(type, error);
    Py_XDECREF(error);
    Py_DECREF(type);
}

void gp_report_in_destructor(gp_status status) {
    // After a fault every release fails, and the call that met it has said why.
    if (status == GP_OK || gp_cuda_is_poisoned()) return;
    PyObject *pending[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    gp_check_status(status);
    PyErr_WriteUnraisable(NULL);
    PyErr_Restore(pending[0], pending[1], pending[2]);
}

PyObject *gp_take_exception(void) {
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback != NULL) PyException_SetTraceback(exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return exception;
}

int gp_raise_with_note(PyObject *exception, const char *note) {
    if (gp_discard(PyObject_CallMethod(exception, "add_note", "s", note)) == 0)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_DECREF(exception);
    return -1;
}

int gp_raise_gpu_error(void) {
    if (!gp_cuda_has_error()) return 0;
    int64_t word = 0;
    gp_status status = GP_OK;
    GP_WITHOUT_GIL(status = gp_cuda_take_error(&word));
    GP_CHECK(gp_check_status(status));
    if (word == 0) return 0; // another thread has taken it
    const gp_error_kind kind = (gp_error_kind)(word & (GP_ERROR_KINDS - 1));
    const long long value = (word - kind) / GP_ERROR_KINDS;
    const char *beyond = llabs(value) == GP_MOST_ERROR_VALUE ? " or beyond" : "";
    switch (kind) {
    case GP_NEGATIVE_POWER:
        return GP_RAISE(PyExc_ValueError,
                        "an integer cannot be raised to a negative integer power, but an earlier "
                        "`**` or power on the GPU had the exponent %lld%s",
                        value, beyond);
    case GP_BAD_SLOT:
        return GP_RAISE(PyExc_IndexError,
                        "an earlier write_kv_cache on the GPU had %lld%s in slot_mapping, which is "
                        "past the end of the cache, so that token was not written",
                        value, beyond);
    case GP_BAD_LENGTH:
        return GP_RAISE(PyExc_IndexError,
                        "an earlier paged_attention on the GPU had %lld%s in seq_lens, which "
                        "block_tables does not cover or the new tokens exceed, so that sequence's "
                        "result is NaN",
                        value, beyond);
    case GP_BAD_BLOCK:
        return GP_RAISE(
            PyExc_IndexError,
            "an earlier paged_attention on the GPU had %lld%s in block_tables, which is "
            "no block of the cache, so the result is NaN for the tokens that see it",
            value, beyond);
    case GP_BAD_QUERY_OFFSET:
        return GP_RAISE(
            PyExc_ValueError,
            "query_offsets must rise from 0 to the query's rows, but in an earlier "
            "paged_attention on the GPU query_offsets[%lld] did not, so the result is NaN",
            value);
    case GP_BAD_CODE:
        return GP_RAISE(PyExc_IndexError,
                        "a group_reduce on the GPU had the key %lld%s, which is no code "
                        "below its length=, so that row was left out",
                        value, beyond);
    case GP_BAD_OFFSET:
        return GP_RAISE(PyExc_ValueError,
                        "in an earlier segment_ids or local_index on the GPU, offsets[%lld] is "
                        "negative or greater than the next, so the result means nothing",
                        value);
    case GP_BAD_RANGE:
        return GP_RAISE(PyExc_ValueError,
                        "in an earlier expand_ranges on the GPU, stops[%lld] is before its start "
                        "or is out of int64's reach, so the result means nothing",
                        value);
    case GP_BAD_REPEAT:
        return GP_RAISE(PyExc_ValueError,
                        "in an earlier repeat on the GPU, repeats[%lld] is negative or 2**63 or "
                        "more, so the result means nothing",
                        value);
    case GP_LONG_SEGMENT:
        return GP_RAISE(PyExc_OverflowError,
                        "in an earlier local_index on the GPU, segment %lld is too long for the "
                        "dtype, so its places have wrapped around",
                        value);
    case GP_BAD_LOOKUP:
        return GP_RAISE(PyExc_IndexError,
                        "a segmented_reduce on the GPU had an index that is out of bounds for axis "
                        "0, at position %lld, so its segment's result means nothing",
                        value);
    case GP_ROUNDED: return GP_RAISE(PyExc_ValueError, "on the GPU, " GP_ROUNDED_MESSAGE);
    case GP_WRONG_SIZE:
        return GP_RAISE(PyExc_ValueError,
                        "an earlier call on the GPU had a wrong size=: its result should have had "
                        "a length of %lld%s, and means nothing",
                        value, beyond);
    default:
        return GP_RAISE(PyExc_OverflowError,
                        "an earlier assignment on the GPU had a scalar that is out of bounds for "
                        "the array's dtype, so it was not stored");
    }
}

int gp_errors_init(PyObject *module) {
    gp_cuda_error = PyErr_NewExceptionWithDoc(
        "gpuprim.CudaError", "A GPU was asked for and cannot be used, or a CUDA call failed.",
        PyExc_RuntimeError, NULL);
    GP_CHECK(PyModule_AddObjectRef(module, "CudaError", gp_cuda_error));
    gp_out_of_memory_error = PyErr_NewExceptionWithDoc(
        "gpuprim.OutOfMemoryError", "Device or host memory ran out. The message gives the sizes.",
        PyExc_MemoryError, NULL);
    GP_CHECK(PyModule_AddObjectRef(module, "OutOfMemoryError", gp_out_of_memory_error));
    gp_axis_error = gp_import("numpy.exceptions", "AxisError");
    if (gp_axis_error == NULL) return -1;
    gp_complex_warning = gp_import("numpy.exceptions", "ComplexWarning");
    return gp_complex_warning == NULL ? -1 : 0;
}
