// group_reduce, its steps for Dask, and group_scan.
#include "python/base/devices.h"
#include "python/call/keys.h"
#include "python/call/ordering.h"
#include "python/ops/quantile.h"
#include "python/ops/segment.h"
#include "runtime/ops/group_scan.h"
#include "runtime/ops/group_states.h"

// Every call here starts with these arguments.
enum { COLUMNS, IS_TUPLE, VALUES, DEVICE, SHARED_ARGUMENTS };

// The call has been opened, with the values as its first input.
static int add_keys(gp_call *call, PyObject *const *args) {
    GP_CHECK(gp_call_add_keys(call, args[COLUMNS], "keys", args[IS_TUPLE] == Py_True));
    const gp_tensor *values = GP_TENSOR(&call->in[0]);
    const Py_ssize_t rows = PyArray_DIM(call->columns->view, 0);
    if (values->ndim > 0 && values->shape[0] == rows) return 0;
    char shape[GP_SHAPE_TEXT];
    return GP_RAISE(PyExc_ValueError,
                    "values has shape %s, but there are %zd keys: it needs one row for each key",
                    gp_shape_text(values->ndim, values->shape, shape), rows);
}

// `keys` is a part of `arguments`, which this fills in.
static int run_with_keys(gp_call *call, PyObject *device, gp_algorithm algorithm,
                         const void *arguments, gp_key_columns *keys) {
    gp_tensor *columns = gp_call_describe_columns(call);
    *keys = (gp_key_columns){columns, call->column_count};
    const int status =
        columns == NULL ? -1 : gp_call_run_ordering(call, device, algorithm, arguments, NULL);
    PyMem_Free(columns);
    return status < 0 || call->place != GP_HOST ? status : gp_raise_gpu_error();
}

// ---- group_reduce ----

enum { OPERATIONS = SHARED_ARGUMENTS, SKIPNA, DDOF, LENGTH, REQUEST_ARGUMENTS };

#define LIST_NAME(name, ...) #name,
static const char *const names[] = {GP_GROUP_OPERATIONS(LIST_NAME)};

static int check_operation(gp_group_operation operation, const gp_array *values) {
    PyArray_Descr *descr = PyArray_DESCR(values->view);
    const bool orders = operation >= GP_GROUP_min && operation <= GP_GROUP_argmax;
    const bool is_date = descr->type_num == NPY_DATETIME;
    const bool refuses_times = operation == GP_GROUP_var || operation == GP_GROUP_std ||
                               (operation <= GP_GROUP_mean && is_date);
    if (values->dtype == GP_E4M3 || values->dtype == GP_E5M2 ||
        (values->dtype == GP_TIME && refuses_times))
        return GP_RAISE(PyExc_TypeError, "%s is not defined for values of %S", names[operation],
                        descr);
    return orders ? gp_check_ordered(values) : 0;
}

// The Python layer gives known names, each once.
static int parse_operations(PyObject *tuple, const gp_array *values, gp_group_request *request) {
    for (; request->count < gp_min(PyTuple_Size(tuple), GP_GROUP_OPERATION_COUNT);
         request->count++) {
        PyObject *name = PyTuple_GetItem(tuple, request->count);
        gp_group_operation *operation = &request->operations[request->count];
        while (!gp_is_text(name, names[*operation]))
            if (++*operation == GP_GROUP_OPERATION_COUNT)
                return GP_RAISE(PyExc_ValueError, "%R is no operation of group_reduce", name);
        GP_CHECK(check_operation(*operation, values));
    }
    return 0;
}

static int parse_length(const gp_call *call, PyObject *const *args, int64_t *length) {
    *length = -1;
    if (args[LENGTH] == Py_None) return 0;
    GP_CHECK(gp_parse_clamped(args[LENGTH], length));
    if (*length < 0)
        return GP_RAISE(PyExc_ValueError, "length must not be negative, but is %S", args[LENGTH]);
    if (call->column_count > 1)
        return GP_RAISE(PyExc_ValueError,
                        "with length= the keys are one column of codes, not %zd columns",
                        call->column_count);
    return gp_check_integers(call->columns, PyTuple_GetItem(args[COLUMNS], 0), PyExc_TypeError,
                             "with length= the keys");
}

static int parse_request(gp_call *call, PyObject *const *args, gp_group_arguments *a) {
    call->returns_tuple = true;
    a->request.skips_nan = args[SKIPNA] == Py_True;
    if (!PyArg_Parse(args[DDOF], "d", &a->request.ddof)) return -1;
    GP_CHECK(add_keys(call, args));
    gp_array_describe(&call->in[0], &a->request.values);
    GP_CHECK(parse_operations(args[OPERATIONS], &call->in[0], &a->request));
    GP_CHECK(parse_length(call, args, &a->length));
    return gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_COMPUTING));
}

enum { RULES = REQUEST_ARGUMENTS, REDUCE_ARGUMENTS };

static int run_group_reduce(gp_call *call, PyObject *const *args) {
    gp_group_arguments a = {0};
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, &args[VALUES], 1, Py_None));
    GP_CHECK(parse_request(call, args, &a));
    gp_quantile_request *quantiles = &a.quantiles;
    quantiles->first_slot = (a.length < 0 ? (int)call->column_count : 0) + a.request.count;
    for (; quantiles->count < gp_min(PyTuple_Size(args[RULES]), GP_MOST_RULES);
         quantiles->count++) {
        GP_CHECK(gp_check_ordered(&call->in[0]));
        GP_CHECK(gp_parse_rule(PyTuple_GetItem(args[RULES], quantiles->count),
                               &quantiles->rules[quantiles->count]));
    }
    return run_with_keys(call, args[DEVICE], gp_group_reduce, &a, &a.keys);
}

GP_OPERATION(group_reduce, run_group_reduce, REDUCE_ARGUMENTS)

// ---- One step of it. The states may be None. ----

enum { STATES = REQUEST_ARGUMENTS, FIRST_ROW, FINISHES, STEP_ARGUMENTS };

static int run_group_step(gp_call *call, PyObject *const *args) {
    gp_group_step step = {.finishes = args[FINISHES] == Py_True};
    if (!PyArg_Parse(args[FIRST_ROW], "L", &step.first_row)) return -1;
    const bool merges = args[STATES] != Py_None;
    GP_CHECK(gp_call_open(call, (PyObject *[]){args[VALUES], args[STATES]}, 1 + merges, Py_None));
    GP_CHECK(parse_request(call, args, &step.group));
    if (step.group.length >= 0 && !(merges && step.finishes))
        return GP_RAISE(PyExc_ValueError, "only the last merge takes a length");
    gp_tensor states;
    if (merges) step.states = gp_array_describe(&call->in[1], &states);
    return run_with_keys(call, args[DEVICE], gp_group_in_steps, &step, &step.group.keys);
}

GP_OPERATION(group_step, run_group_step, STEP_ARGUMENTS)

// ---- group_scan ----

enum { OPERATOR = SHARED_ARGUMENTS, EXCLUSIVE, SCAN_ARGUMENTS };

static int run_group_scan(gp_call *call, PyObject *const *args) {
    gp_group_scan_arguments a = {.exclusive = args[EXCLUSIVE] == Py_True};
    gp_request request = {.scans = true, .needs_identity = a.exclusive};
    gp_recipe recipe;
    GP_CHECK(gp_parse_operation(call, args[OPERATOR], &request.operation));
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, &args[VALUES], 1, Py_None));
    GP_CHECK(add_keys(call, args));
    GP_CHECK(gp_fold_prepare(call, 1, &request, Py_None, Py_None, &recipe));
    request.input = request.result; // since the fold reads its own totals too
    GP_CHECK(gp_prepare_segment_fold(call, &request, &recipe, args[DEVICE], &a.fold));
    const bool rounds = request.operation <= GP_MUL && gp_dtype_is_inexact(request.result);
    a.is_exact = !rounds && !recipe.is_custom;
    // An Operator has been compiled for this engine, so there is no second try on another.
    PyObject *device =
        recipe.is_custom ? gp_device_name(call->queue.device) : Py_NewRef(args[DEVICE]);
    const int status =
        device == NULL ? -1 : run_with_keys(call, device, gp_group_scan, &a, &a.keys);
    Py_XDECREF(device);
    return status;
}

GP_OPERATION(group_scan, run_group_scan, SCAN_ARGUMENTS)

PyMethodDef gp_group_methods[] = {GP_FAST_METHOD("group_reduce", group_reduce),
                                  GP_FAST_METHOD("group_step", group_step),
                                  GP_FAST_METHOD("group_scan", group_scan),
                                  {0}};
