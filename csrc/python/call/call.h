// What every operation does: take its arrays, choose where to run, make the result and run a job.
//
//   gp_call_open -> fill the job's primitive and inputs -> gp_call_set_output -> gp_call_run ->
//   gp_call_close
#ifndef GP_PYTHON_CALL_CALL_H
#define GP_PYTHON_CALL_CALL_H

#include "python/array/expression.h"
#include "python/array/input.h"
#include "python/base/float_mode.h"
#include "python/call/axes.h"

#include "runtime/crossover.h"
#include "runtime/pipeline.h"
#include "runtime/plan.h"

enum { GP_MOST_OPERANDS = 6 };

// The bits of a call's `streamed`.
#define GP_STREAMS(input) (1U << (input))
#define GP_STREAMS_COLUMNS GP_STREAMS(GP_MOST_OPERANDS)
#define GP_STREAMS_ALL (~0U)

// The call starts as zeros, and owns every reference in it.
typedef struct gp_call {
    int input_count, changed_count; // the last few inputs may be changed in place
    gp_array in[GP_MOST_OPERANDS];
    gp_array *columns; // further inputs, of which there may be any number
    Py_ssize_t column_count;
    gp_array out;         // the user's, if given
    PyObject *given_out;  // borrowed
    gp_array temporary;   // a new array, where there is no `out` or it cannot be written directly
    PyObject *results;    // NULL, or a list of an algorithm's, which are returned as a tuple
    PyObject *answer;     // NULL, or what the Python layer has worked out in the call's stead
    PyArray_Descr *descr; // of the result, before any conversion to `out`
    int place;            // of a new result
    gp_queue queue;
    PyObject *custom;                  // a gp.Operator, borrowed
    struct gp_cpu_operator *simulated; // or NULL, unless the CPU engine runs that
    bool keeps_0d;                     // a host result with no dimensions stays an array
    bool returns_temporary;            // although there is an `out`
    bool returns_tuple;                // although an algorithm has made only one result
    // It overwrites data that the caller still needs, so Ctrl-C must not stop it half-way. This is
    // set for any call whose `out` overlaps an input.
    bool updates;
    PyObject *postponed; // the exception that waits for such an update to finish
    gp_float_mode float_mode;
    // The operands that may stay lazy expressions or arrays on disk, since only jobs will read
    // them. Others are computed first. This is set before the call is opened.
    unsigned streamed;
    gp_expressions *expressions;
    bool records; // it only records a step of an expression (see record.h)
} gp_call;

int gp_call_open(gp_call *call, PyObject *const *inputs, int count, PyObject *out);

// For a call that was opened with no `out`.
int gp_call_add_out(gp_call *call, PyObject *out);

// Computes an input that has stayed an expression, if it has.
int gp_call_compute_input(gp_call *call, int input);

// Takes account of the place of an array that has just been added to the call. If that is a second
// device, inputs with no dimensions are moved, and any other array raises ValueError.
int gp_call_join(gp_call *call, int place);

// Adds an input that is changed in place, after all the others. `role` names it in errors.
int gp_call_add_changed(gp_call *call, PyObject *object, const char *role);

// Adds the items of a list or a tuple as the call's columns.
int gp_call_add_columns(gp_call *call, PyObject *sequence);

// Or one at a time, after room has been made for them.
int gp_call_reserve_columns(gp_call *call, Py_ssize_t more);
int gp_call_add_column(gp_call *call, PyObject *object);

// These check `out`, if there is one: its shape, and that it can hold the kind of `descr`.
int gp_call_check_out_shape(const gp_call *call, int ndim, const npy_intp *shape);
int gp_call_check_out_kind(const gp_call *call);

// Sets `queue`. See gp_choose_queue.
int gp_call_choose_device(gp_call *call, PyObject *device, bool gpu_is_faster);

// Whether "auto" would take a GPU for the first input.
static inline bool gp_call_suits_gpu(const gp_call *call, gp_effort effort) {
    return call->place == GP_HOST && gp_gpu_pays(effort, PyArray_SIZE(call->in[0].view));
}

// Makes the call give None, for the Python layer to take a more general way.
static inline int gp_call_decline(gp_call *call) {
    call->answer = Py_NewRef(Py_None);
    return 0;
}

// Clears a job, except for its operands, and puts it on the call's queue.
void gp_call_start_job(const gp_call *call, gp_job *job);

// The same for a job that has no input, and writes a gp_filling to its output.
void gp_call_start_filling(const gp_call *call, gp_job *job, const gp_map_spec *filling);

// Checks `out`, and fills in the job's output, which the engine writes in `engine_dtype`.
int gp_call_set_output(gp_call *call, const gp_plan *plan, gp_dtype engine_dtype, gp_job *job);

// Runs the job without the GIL, unless its output is empty, and delivers the result to `out`.
int gp_call_run(gp_call *call, gp_job *job);

// Converts `temporary` into `out`, if the call has both. Ctrl-C lets this finish.
int gp_call_deliver(gp_call *call);

// Just runs the job, in order with other streams' use of the call's inputs and `out`.
int gp_call_execute(gp_call *call, gp_job *job);

// Runs a task on the call's queue, with the same ordering. Nothing stops it half-way.
int gp_call_perform(gp_call *call, gp_task task, const void *spec);

// The same for a task whose spec points to `progress`, through which Ctrl-C stops it.
int gp_call_perform_interruptibly(gp_call *call, gp_task task, const void *spec,
                                  gp_progress *progress);

// Raises ValueError if the array has nulls, and else TypeError or another `exception`, unless it
// holds integers or bools. An empty list, which NumPy reads as floats, passes too.
int gp_check_integers(const gp_array *array, PyObject *given, PyObject *exception,
                      const char *role);

// The pages of a new result if they have never been written, for a job's `untouched`.
gp_range gp_fresh_pages(const gp_array *result);

int gp_call_release(gp_call *call);

// Releases the call, and returns its result if `status` is 0. If an exception came while it updated
// an array, that is raised now, with the result as its `result`.
PyObject *gp_call_close(gp_call *call, int status);

// Defines an entry point from `int body(gp_call *, PyObject *const *args)`.
#define GP_OPERATION(name, body, argument_count)                                                   \
    static PyObject *name(PyObject *module, PyObject *const *args, Py_ssize_t count) {             \
        gp_call call = {0};                                                                        \
        if (gp_expect_arguments(count, argument_count) < 0) return NULL;                           \
        return gp_call_close(&call, body(&call, args));                                            \
    }

#endif
