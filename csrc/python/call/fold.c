#include "python/call/fold.h"

#include "cpu/pairs.h"
#include "python/array/input.h"
#include "python/base/devices.h"

static const char *const names[] = {
    [GP_ADD] = "add",
    [GP_MUL] = "mul",
    [GP_MIN] = "min",
    [GP_MAX] = "max",
    [GP_AND] = "and",
    [GP_OR] = "or",
    [GP_XOR] = "xor",
    [GP_CUSTOM] = "Operator",
    [GP_NANMIN] = "nanmin",
    [GP_NANMAX] = "nanmax",
    [GP_MINMAX] = "minmax",
    [GP_ARGMIN] = "argmin",
    [GP_ARGMAX] = "argmax",
    [GP_NANARGMIN] = "nanargmin",
    [GP_NANARGMAX] = "nanargmax",
    [GP_ANY] = "any",
    [GP_ALL] = "all",
    [GP_COUNT_NONZERO] = "count_nonzero",
    [GP_MEAN] = "mean",
    [GP_NANSUM] = "nansum",
    [GP_NANPROD] = "nanprod",
    [GP_NANMEAN] = "nanmean",
    [GP_MOMENTS] = "moments",
    [GP_VAR] = "var",
    [GP_STD] = "std",
    [GP_NANVAR] = "nanvar",
    [GP_NANSTD] = "nanstd",
    [GP_LOGSUMEXP] = "logsumexp",
    [GP_SIGNED_LOGSUMEXP] = "signed_logsumexp",
    [GP_SOFTMAX] = "softmax",
    [GP_LOG_SOFTMAX] = "log_softmax",
    [GP_DOT] = "dot",
    [GP_CONJUGATE_DOT] = "vecdot",
};

int gp_parse_operation(gp_call *call, PyObject *name, gp_operation *operation) {
    *operation = GP_CUSTOM;
    if (!PyUnicode_Check(name)) {
        call->custom = name;
        return 0;
    }
    for (*operation = GP_ADD; *operation <= GP_DOT; ++*operation)
        if (*operation != GP_CUSTOM && gp_is_text(name, names[*operation])) return 0;
    return GP_RAISE(PyExc_ValueError, "there is no operation %R", name);
}

bool gp_folds_durations(const gp_call *call, PyObject *dtype, PyObject *initial) {
    return PyArray_TYPE(call->in[0].view) == NPY_TIMEDELTA && dtype == Py_None &&
           initial == Py_None;
}

int gp_fold_durations(gp_call *call, const char *function, PyObject *arguments) {
    call->answer = gp_apply_python("gpuprim._ops._durations", function, arguments, NULL);
    return call->answer == NULL ? -1 : 0;
}

static int check_one_number(PyObject *initial) {
    PyObject *ndim = PyObject_GetAttrString(initial, "ndim");
    if (ndim == NULL && !PyErr_ExceptionMatches(PyExc_AttributeError)) return -1;
    PyErr_Clear();
    const int is_array = ndim != NULL ? PyObject_IsTrue(ndim)
                                      : PySequence_Check(initial) && !PyUnicode_Check(initial);
    Py_XDECREF(ndim);
    if (is_array <= 0) return is_array;
    return GP_RAISE(PyExc_ValueError,
                    "initial must be one number, not a sequence (%R): to start each line from a "
                    "value of its own, combine the result with those values afterwards",
                    Py_TYPE(initial));
}

// NumPy wraps its own integers and truncates floats, but checks the range of a Python integer.
static int pack_integer(PyArray_Descr *descr, PyObject *value, gp_value *element) {
    PyObject *whole = PyNumber_Long(value);
    int fits = whole == NULL ? -1 : PyObject_RichCompareBool(value, whole, Py_EQ);
    if (fits > 0 && PyArray_Pack(descr, element, whole) < 0) fits = -1;
    Py_XDECREF(whole);
    if (fits > 0) return 0;
    const bool overflows = fits < 0 && PyErr_ExceptionMatches(PyExc_OverflowError);
    if (fits < 0 && !overflows && !PyErr_ExceptionMatches(PyExc_ValueError)) return -1;
    PyErr_Clear();
    return GP_RAISE(overflows ? PyExc_OverflowError : PyExc_ValueError,
                    "initial=%R does not fit the result's dtype %S: pass a dtype= that holds it",
                    value, descr);
}

static int pack_time(PyArray_Descr *descr, PyObject *value, gp_value *element) {
    PyObject *time =
        gp_call_python("gpuprim._array._times", "exactly", value, (PyObject *)descr, NULL);
    const int status = time == NULL ? -1 : PyArray_Pack(descr, element, time);
    Py_XDECREF(time);
    return status;
}

static int start_from_plain(const gp_call *call, const gp_request *request, PyObject *value,
                            gp_recipe *recipe) {
    gp_value element = {{0}};
    GP_CHECK(check_one_number(value));
    GP_CHECK(gp_dtype_is_integer(request->result) ? pack_integer(call->descr, value, &element)
             : request->result == GP_TIME         ? pack_time(call->descr, value, &element)
                                                  : PyArray_Pack(call->descr, &element, value));
    gp_recipe_start_from(request, &element, recipe);
    return 0;
}

// A number of any type converts itself, as does the text of a date. Anything else may have a mask
// or a unit, and so goes through the door.
static int converts_itself(PyObject *value) {
    if (gp_is_plain_input(value) || PyUnicode_Check(value)) return 1;
    PyObject *number = gp_import("numbers", "Number");
    const int is_number = number == NULL ? -1 : PyObject_IsInstance(value, number);
    Py_XDECREF(number);
    return is_number;
}

static int start_from(const gp_call *call, const gp_request *request, PyObject *value,
                      gp_recipe *recipe) {
    const int is_plain = converts_itself(value);
    if (is_plain != 0) return is_plain < 0 ? -1 : start_from_plain(call, request, value, recipe);
    gp_array array = {0};
    int status = gp_array_from_input(value, &array);
    if (status == 0) status = start_from_plain(call, request, array.object, recipe);
    return gp_array_release(&array) | status;
}

static int take_identity(const gp_call *call, const gp_request *request, gp_recipe *recipe) {
    PyObject *identity = PyObject_CallMethod(call->custom, "_identity_as", "O", call->descr);
    const int status = identity == NULL ? -1 : start_from(call, request, identity, recipe);
    Py_XDECREF(identity);
    recipe->spec.params.has_initial = false;
    return status;
}

// Masked elements are replaced with the identity, whether or not there is an initial value.
static int start_masked_operator(const gp_call *call, const gp_request *request, PyObject *initial,
                                 gp_recipe *recipe) {
    PyObject *identity = PyObject_GetAttrString(call->custom, "identity");
    const bool is_none = identity == Py_None;
    GP_CHECK(gp_discard(identity));
    if (is_none)
        return GP_RAISE(PyExc_ValueError, "where= needs an identity, and %R has none",
                        call->custom);
    GP_CHECK(take_identity(call, request, recipe));
    const gp_substitution substitution = recipe->substitution;
    if (initial != Py_None) GP_CHECK(start_from(call, request, initial, recipe));
    recipe->substitution = substitution;
    return 0;
}

static int choose_result(gp_call *call, gp_request *request, PyObject *dtype) {
    if (dtype == Py_None) {
        request->result = call->out.object == NULL
                              ? gp_default_result(request->operation, request->input)
                              : gp_result_for_out(request, call->out.dtype);
        call->descr = request->result == request->input
                          ? gp_native_descr(PyArray_DESCR(call->in[0].view))
                          : gp_descr_of(request->result);
    } else {
        PyArray_Descr *asked = gp_descr_from(dtype, &request->result);
        if (asked == NULL) return -1;
        call->descr = gp_native_descr(asked);
        Py_DECREF((PyObject *)asked);
    }
    return call->descr == NULL ? -1 : 0;
}

int gp_fold_prepare(gp_call *call, int operands, gp_request *request, PyObject *dtype,
                    PyObject *initial, gp_recipe *recipe) {
    const char *name = names[request->operation];
    request->input = call->in[0].dtype;
    request->has_initial = initial != Py_None;
    GP_CHECK(choose_result(call, request, dtype));
    for (const gp_array *in = call->in; in < call->in + operands; in++) {
        PyArray_Descr *input = PyArray_DESCR(in->view);
        request->input = in->dtype;
        if (!gp_recipe_for(request, recipe))
            return dtype == Py_None
                       ? GP_RAISE(PyExc_TypeError, "'%s' is not defined for %S", name, input)
                       : GP_RAISE(PyExc_TypeError, "'%s' is not defined for %S with a result of %S",
                                  name, input, call->descr);
        // The variance of complex numbers is real, and loses nothing.
        if (dtype != Py_None && gp_dtype_kind(recipe->reads) != 'c')
            GP_CHECK(gp_check_conversion(input, call->descr));
    }
    if (recipe->is_custom && request->has_mask)
        return start_masked_operator(call, request, initial, recipe);
    if (initial != Py_None) return start_from(call, request, initial, recipe);
    return recipe->is_custom && request->needs_identity ? take_identity(call, request, recipe) : 0;
}

int gp_fold_choose_device(gp_call *call, PyObject *device, bool gpu_is_faster, const char *function,
                          gp_recipe *recipe) {
    if (!recipe->is_custom) return gp_call_choose_device(call, device, gpu_is_faster);
    GP_CHECK(gp_call_choose_device(call, device, true));
    PyObject *kernels = PyObject_CallMethod(call->custom, "_kernels", "sOi", function, call->descr,
                                            call->queue.device);
    if (kernels == NULL) return -1;
    for (Py_ssize_t k = 0; k < PyTuple_Size(kernels); k++)
        recipe->spec.custom[k] = PyLong_AsVoidPtr(PyTuple_GetItem(kernels, k));
    Py_DECREF(kernels);
    if (PyErr_Occurred()) return -1;
    if (call->queue.device != GP_CPU) return 0;
    call->simulated = PyMem_Calloc(1, sizeof *call->simulated);
    if (call->simulated == NULL) return gp_discard(PyErr_NoMemory());
    call->simulated->kernel = recipe->spec.custom[0];
    recipe->spec.custom[0] = call->simulated;
    return 0;
}

// Whether a reduction gives the same bits for any order of a line's elements.
static bool ignores_order(const gp_recipe *recipe) {
    const gp_fold fold = recipe->spec.fold;
    return !recipe->is_custom &&
           (fold <= GP_FOLD_add_u64 || (fold >= GP_FOLD_long_sum && fold <= GP_FOLD_mul64) ||
            (fold >= GP_FOLD_max8 && fold <= GP_FOLD_xor64));
}

// Such a reduction reads its axes forward, which lets a reversed one merge with its neighbours.
GP_OUTLINE void plan_forward(const gp_plan *plan, const gp_array *array, gp_dtype reads,
                             gp_operand *operand) {
    gp_tensor turned;
    gp_array_describe(array, &turned);
    for (int dim = 0; dim < turned.ndim; dim++) {
        if (!(plan->along >> dim & 1) || turned.strides[dim] >= 0 || turned.shape[dim] == 0)
            continue;
        turned.data += (turned.shape[dim] - 1) * turned.strides[dim];
        turned.strides[dim] = -turned.strides[dim];
    }
    gp_plan_input(plan, &turned, turned.strides, reads, operand);
}

int gp_fold_run(gp_call *call, const gp_plan *plan, const npy_intp *const *strides,
                const gp_recipe *recipe) {
    gp_job job;
    gp_call_start_job(call, &job);
    gp_job_make_fold(&job, recipe, plan->form == GP_KEPT || plan->form == GP_DROPPED);
    const bool turns = job.reduces && call->input_count == 1 && call->in[0].source == NULL &&
                       strides[0] == PyArray_STRIDES(call->in[0].view) && ignores_order(recipe);
    if (turns) plan_forward(plan, call->in, recipe->reads, job.in);
    for (int k = 0; k < call->input_count && !turns; k++)
        gp_plan_input(plan, GP_TENSOR(&call->in[k]), strides[k],
                      k == 1 && recipe->spec.params.has_mask ? GP_BOOL : recipe->reads, &job.in[k]);
    GP_CHECK(gp_call_set_output(call, plan, recipe->writes, &job));

    gp_map_spec filling;
    if (job.reduces && gp_plan_length(plan) == 0) {
        filling = gp_filling(recipe->writes, gp_recipe_of_nothing(recipe));
        gp_call_start_filling(call, &job, &filling);
    }
    return gp_call_run(call, &job);
}
