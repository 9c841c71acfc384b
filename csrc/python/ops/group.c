// group_reduce.
#include "runtime/ops/group.h"
#include "python/call/keys.h"
#include "python/call/ordering.h"

enum { COLUMNS, IS_TUPLE, VALUES, OPERATIONS, SKIPNA, DDOF, LENGTH, DEVICE, ARGUMENTS };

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
        while (PyUnicode_CompareWithASCIIString(name, names[*operation]) != 0)
            if (++*operation == GP_GROUP_OPERATION_COUNT)
                return GP_RAISE(PyExc_ValueError, "%R is no operation of group_reduce", name);
        GP_CHECK(check_operation(*operation, values));
    }
    return 0;
}

static int parse_length(const gp_call *call, PyObject *const *args, int64_t *length) {
    *length = -1;
    if (args[LENGTH] == Py_None) return 0;
    *length = PyNumber_AsSsize_t(args[LENGTH], NULL);
    if (PyErr_Occurred()) return -1;
    if (*length < 0)
        return GP_RAISE(PyExc_ValueError, "length must not be negative, but is %S", args[LENGTH]);
    if (call->column_count > 1)
        return GP_RAISE(PyExc_ValueError,
                        "with length= the keys are one column of codes, not %zd columns",
                        call->column_count);
    return gp_check_integers(call->columns, PyTuple_GetItem(args[COLUMNS], 0), PyExc_TypeError,
                             "with length= the keys");
}

static int run_group_reduce(gp_call *call, PyObject *const *args) {
    gp_group_arguments a = {.request = {.skips_nan = args[SKIPNA] == Py_True}};
    if (!PyArg_Parse(args[DDOF], "d", &a.request.ddof)) return -1;
    GP_CHECK(gp_call_open(call, &args[VALUES], 1, Py_None));
    GP_CHECK(gp_call_add_keys(call, args[COLUMNS], "keys", args[IS_TUPLE] == Py_True));
    const gp_tensor *values = gp_array_describe(&call->in[0], &a.request.values);
    const Py_ssize_t rows = PyArray_DIM(call->columns->view, 0);
    char shape[GP_SHAPE_TEXT];
    if (values->ndim == 0 || values->shape[0] != rows)
        return GP_RAISE(
            PyExc_ValueError,
            "values has shape %s, but there are %zd keys: it needs one row for each key",
            gp_shape_text(values->ndim, values->shape, shape), rows);
    GP_CHECK(parse_operations(args[OPERATIONS], &call->in[0], &a.request));
    GP_CHECK(parse_length(call, args, &a.length));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_BINNING)));
    gp_tensor *columns = gp_call_describe_columns(call);
    a.keys = (gp_key_columns){columns, call->column_count};
    call->returns_tuple = true;
    const int status =
        columns == NULL ? -1 : gp_call_run_ordering(call, args[DEVICE], gp_group_reduce, &a, NULL);
    PyMem_Free(columns);
    return status < 0 || call->place != GP_HOST ? status : gp_raise_gpu_error();
}

GP_OPERATION(group_reduce, run_group_reduce, ARGUMENTS)

PyMethodDef gp_group_methods[] = {GP_FAST_METHOD("group_reduce", group_reduce), {0}};
