// linear_recurrence, which is a scan of affine steps (see core/affine.h).
#include "python/call/broadcast.h"
#include "python/call/fold.h"
#include "python/ops/map.h"

// The engine takes its inputs in this order. The user knows the terms as b and the factors as a.
enum { TERMS, FACTORS, INITIAL, OPERANDS, AXIS = OPERANDS, REVERSE, DTYPE, OUT, DEVICE, ARGUMENTS };

// Factors or an initial value that are one number on the host travel as kernel arguments.
enum { CONSTANT = -1 };

typedef struct recurrence {
    int inputs[OPERANDS]; // each operand's number among the call's inputs, or CONSTANT
    int axis;
    gp_broadcast all;
    gp_recipe recipe;
} recurrence;

// No integer dtype holds every one of Python's integers, so each becomes a float or wraps.
static PyObject *as_terms(PyObject *given, bool wraps) {
    if (!PyLong_CheckExact(given)) return Py_NewRef(given);
    return wraps ? PyLong_FromUnsignedLongLong(PyLong_AsUnsignedLongLongMask(given))
                 : PyNumber_Float(given);
}

static int open_operands(gp_call *call, PyObject *const *args, bool wraps, recurrence *r) {
    PyObject *terms = as_terms(args[TERMS], wraps);
    if (terms == NULL) return -1;
    PyObject *arrays[OPERANDS] = {terms};
    int count = 1;
    r->inputs[TERMS] = 0;
    for (int k = FACTORS; k < OPERANDS; k++) {
        r->inputs[k] = gp_is_weak_scalar(args[k]) ? CONSTANT : count;
        if (r->inputs[k] != CONSTANT) arrays[count++] = args[k];
    }
    call->streamed = GP_STREAMS_ALL;
    const int status = gp_call_open(call, arrays, count, args[OUT]);
    Py_DECREF(terms);
    return status;
}

// ---- The dtype ----

static const char *const roles[] = {[TERMS] = "b", [FACTORS] = "a", [INITIAL] = "initial"};

static bool can_be_added(gp_dtype dtype) {
    return dtype != GP_TIME && dtype != GP_E4M3 && dtype != GP_E5M2;
}

static gp_dtype as_complex(gp_dtype inexact) {
    return inexact == GP_F64 || inexact == GP_C128 ? GP_C128 : GP_C64;
}

// That of `b / a + initial` in NumPy 2, where Python's numbers have a kind but no precision.
static int find_dtype(const gp_call *call, PyObject *const *args, const recurrence *r,
                      gp_dtype *dtype) {
    *dtype = GP_F64; // of a quotient of integers
    for (int k = TERMS; k < OPERANDS; k++) {
        if (gp_is_weak_scalar(args[k])) continue;
        const gp_array *array = &call->in[r->inputs[k]];
        if (!can_be_added(array->dtype))
            return GP_RAISE(PyExc_TypeError, "%s must be numbers that can be added, not %S",
                            roles[k], PyArray_DESCR(array->view));
        if (k != INITIAL && gp_dtype_is_inexact(array->dtype)) *dtype = array->dtype;
    }
    for (int k = TERMS; k < OPERANDS; k++) {
        const gp_array *array = gp_is_weak_scalar(args[k]) ? NULL : &call->in[r->inputs[k]];
        if (array != NULL) *dtype = gp_as_precise_as(*dtype, array->dtype);
        if (array == NULL ? PyComplex_CheckExact(args[k]) : gp_dtype_kind(array->dtype) == 'c')
            *dtype = as_complex(*dtype);
    }
    if (call->out.object != NULL) *dtype = gp_as_precise_as(*dtype, call->out.dtype);
    return 0;
}

// A `dtype=` must be able to hold the kind of each operand. `usual` is what find_dtype gave.
static int check_dtype(const gp_call *call, PyObject *const *args, const recurrence *r,
                       gp_dtype usual, gp_dtype dtype) {
    if (dtype == GP_BOOL || !can_be_added(dtype))
        return GP_RAISE(PyExc_TypeError, "dtype must be an integer, a float or complex, not %S",
                        call->descr);
    if (gp_dtype_kind(usual) == 'c' && gp_dtype_kind(dtype) != 'c')
        return GP_RAISE(PyExc_TypeError, "complex operands need a complex dtype, not %S",
                        call->descr);
    for (int k = TERMS; k < OPERANDS && gp_dtype_is_integer(dtype); k++) {
        if (!gp_is_weak_scalar(args[k]))
            GP_CHECK(
                gp_check_integers(&call->in[r->inputs[k]], args[k], PyExc_TypeError, roles[k]));
        else if (!PyLong_CheckExact(args[k]))
            return GP_RAISE(PyExc_TypeError, "%s must be integers, not %R", roles[k], args[k]);
    }
    return 0;
}

// Opens the call, and sets its dtype.
static int open_recurrence(gp_call *call, PyObject *const *args, recurrence *r, gp_dtype *dtype) {
    gp_dtype usual = GP_F64;
    if (args[DTYPE] != Py_None && (call->descr = gp_descr_from(args[DTYPE], dtype)) == NULL)
        return -1;
    const bool is_asked = call->descr != NULL;
    GP_CHECK(open_operands(call, args, is_asked && gp_dtype_is_integer(*dtype), r));
    GP_CHECK(find_dtype(call, args, r, &usual));
    if (is_asked)
        GP_CHECK(check_dtype(call, args, r, usual, *dtype));
    else
        *dtype = usual;
    Py_XDECREF((PyObject *)call->descr);
    call->descr = gp_descr_of(*dtype);
    return call->descr == NULL ? -1 : 0;
}

// ---- Constants ----

// Integers wrap.
static int pack_constant(PyObject *number, gp_dtype dtype, gp_value *constant) {
    if (gp_dtype_is_integer(dtype)) {
        const uint64_t word = PyLong_AsUnsignedLongLongMask(number);
        memcpy(constant, &word, sizeof word);
        return PyErr_Occurred() ? -1 : 0;
    }
    PyArray_Descr *descr = gp_descr_of(dtype);
    const int status = descr == NULL ? -1 : PyArray_Pack(descr, constant, number);
    Py_XDECREF((PyObject *)descr);
    return status;
}

static bool is_constant(const gp_call *call, int input) {
    return input == CONSTANT ||
           (call->in[input].place == GP_HOST && PyArray_NDIM(call->in[input].view) == 0);
}

// Writes the operand's value if it is a constant, and takes its array out of the call.
static int extract_constant(gp_call *call, PyObject *const *args, recurrence *r, int operand,
                            gp_value *constant) {
    const int input = r->inputs[operand];
    if (!is_constant(call, input)) return 0;
    PyArrayObject *view = input == CONSTANT ? NULL : call->in[input].view;
    PyObject *number =
        view == NULL ? Py_NewRef(args[operand]) : PyArray_GETITEM(view, PyArray_DATA(view));
    const int status = number == NULL ? -1 : pack_constant(number, r->recipe.reads, constant);
    Py_XDECREF(number);
    if (status < 0 || view == NULL) return status;
    GP_CHECK(gp_array_release(&call->in[input]));
    r->inputs[operand] = CONSTANT;
    if (input == --call->input_count) return 0;
    call->in[input] = call->in[call->input_count];
    call->in[call->input_count] = (gp_array){0};
    r->inputs[INITIAL] = input;
    return 0;
}

// ---- Shapes ----

static int refuse_initial(const gp_array *initial, const recurrence *r) {
    const gp_broadcast *all = &r->all;
    npy_intp lines[GP_MAX_DIMS];
    for (int dim = 0; dim < all->ndim - 1; dim++) lines[dim] = all->shape[dim + (dim >= r->axis)];
    PyObject *given =
        PyArray_IntTupleFromIntp(PyArray_NDIM(initial->view), PyArray_DIMS(initial->view));
    PyObject *whole = given == NULL ? NULL : PyArray_IntTupleFromIntp(all->ndim, all->shape);
    PyObject *needed = whole == NULL ? NULL : PyArray_IntTupleFromIntp(all->ndim - 1, lines);
    if (needed != NULL)
        PyErr_Format(PyExc_ValueError,
                     "initial has shape %R, but the lines along axis %d of %R need %R", given,
                     r->axis, whole, needed);
    Py_XDECREF(given);
    Py_XDECREF(whole);
    Py_XDECREF(needed);
    return -1;
}

// It broadcasts to one value for each line. It may lack the axis, or have size 1 there.
static int add_initial(const gp_array *initial, recurrence *r) {
    gp_broadcast *all = &r->all;
    gp_tensor tensor;
    if (gp_array_describe(initial, &tensor)->ndim > all->ndim) return refuse_initial(initial, r);
    if (tensor.ndim < all->ndim) {
        while (tensor.ndim < all->ndim - 1) gp_tensor_insert(&tensor, 0, 1);
        gp_tensor_insert(&tensor, r->axis, 1);
    }
    for (int dim = 0; dim < all->ndim; dim++)
        if (tensor.shape[dim] != 1 && (dim == r->axis || tensor.shape[dim] != all->shape[dim]))
            return refuse_initial(initial, r);
    gp_broadcast_add(all, &tensor, NULL);
    return 0;
}

static int line_up(const gp_call *call, PyObject *axis, recurrence *r) {
    GP_CHECK(gp_broadcast_arrays(call, r->inputs[FACTORS] == CONSTANT ? 1 : 2, false, &r->all));
    GP_CHECK(gp_parse_axis(axis, r->all.ndim, &r->axis));
    return r->inputs[INITIAL] == CONSTANT ? 0 : add_initial(&call->in[r->inputs[INITIAL]], r);
}

// ---- The call ----

static int run_linear_recurrence(gp_call *call, PyObject *const *args) {
    recurrence r;
    gp_dtype dtype = GP_F64;
    GP_CHECK(open_recurrence(call, args, &r, &dtype));
    r.recipe = gp_recipe_for_recurrence(dtype, is_constant(call, r.inputs[FACTORS]));
    GP_CHECK(extract_constant(call, args, &r, INITIAL, r.recipe.spec.params.initial));
    GP_CHECK(extract_constant(call, args, &r, FACTORS, &r.recipe.spec.params.factor));
    GP_CHECK(line_up(call, args[AXIS], &r));
    const int reverse = PyObject_IsTrue(args[REVERSE]);
    GP_CHECK(reverse);
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_COMPUTING)));

    const npy_intp size = PyArray_OverflowMultiplyList(r.all.shape, r.all.ndim);
    if (size < 0) return GP_RAISE(PyExc_ValueError, "a and b broadcast to over 2**63 elements");
    // The result follows the layout of the first input that is not broadcast.
    const npy_intp *followed = NULL;
    for (int k = call->input_count - 1; k >= 0; k--) {
        if (PyArray_SIZE(call->in[k].view) < size)
            GP_CHECK(gp_prepare_repeated(call, k, r.recipe.reads));
        else
            followed = r.all.strides[k];
    }
    GP_CHECK(line_up(call, args[AXIS], &r)); // copies have strides of their own
    gp_plan plan;
    gp_plan_start(&plan, r.all.ndim, r.all.shape, followed, (gp_axes)1 << r.axis, GP_SAME);
    plan.reversed = reverse;
    const npy_intp *const strides[] = {r.all.strides[0], r.all.strides[1], r.all.strides[2]};
    return gp_fold_run(call, &plan, strides, &r.recipe);
}

GP_OPERATION(linear_recurrence, run_linear_recurrence, ARGUMENTS)

PyMethodDef gp_recurrence_methods[] = {GP_FAST_METHOD("linear_recurrence", linear_recurrence), {0}};
