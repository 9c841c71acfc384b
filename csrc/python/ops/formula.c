// Fused formulas (core/formula.h). Each function here gives None unless its operands are real
// arrays in memory and its parameters Python's own numbers. The Python layer then takes the steps
// one by one, and has the errors.
#include "python/array/device_array.h"
#include "python/call/broadcast.h"

#include "core/formula.h"
#include "runtime/values.h"

static bool is_array(PyObject *object) {
    return gp_is_device_array(object) || PyArray_CheckExact(object) ||
           (!gp_is_lazy(object) && PyObject_HasAttrString(object, "__dlpack__"));
}

static bool is_real_number(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object);
}

static bool is_whole(const gp_array *array) { return array->dtype <= GP_U64; }

static bool is_float(const gp_array *array) {
    return (array->dtype >= GP_F16 && array->dtype <= GP_F64) || array->dtype == GP_BF16;
}

static bool has_dimensions(const gp_array *array) { return PyArray_NDIM(array->view) > 0; }

// Skips those that are None.
static int pack_parameters(gp_fused_formula *formula, PyObject *const *numbers, int count) {
    PyArray_Descr *descr = gp_descr_of(formula->dtype);
    int status = descr == NULL ? -1 : 0;
    for (int k = 0; status == 0 && k < count; k++)
        if (numbers[k] != Py_None)
            status = PyArray_Pack(descr, &formula->parameters[k], numbers[k]);
    Py_XDECREF((PyObject *)descr);
    return status;
}

static int run_formula(gp_call *call, const gp_fused_formula *formula, PyObject *device) {
    GP_CHECK(gp_call_choose_device(call, device, false));
    call->descr = gp_descr_of(GP_FORMULA_COMPARES(formula->kind) ? GP_BOOL : formula->dtype);
    if (call->descr == NULL) return -1;
    return gp_broadcast_run(call, call->queue.engine->formula, formula,
                            (gp_dtype[]){formula->dtype, formula->dtype}, false);
}

// ---- isclose(a, b, rtol, atol, equal_nan, device) ----

// The steps find the tolerance in b's dtype, or in float64 if b is whole, and the distance in the
// common dtype of that and a's. These must be the same.
static bool choose_dtype(const gp_call *call, gp_dtype *dtype) {
    const gp_array *a = &call->in[0], *b = &call->in[call->input_count - 1];
    *dtype = is_float(b) ? b->dtype : GP_F64;
    const bool widens = *dtype == GP_F64 || (*dtype == GP_F32 && gp_dtype_size(a->dtype) <= 2);
    return (is_whole(a) || is_float(a)) && (is_whole(b) || is_float(b)) && has_dimensions(a) &&
           has_dimensions(b) && (a->dtype == *dtype || widens);
}

// For a number b, Python finds the tolerance in float64, and it becomes `atol`.
static int pack_with_number(gp_fused_formula *formula, PyObject *const *b_rtol_atol,
                            bool *is_finite) {
    double given[3];
    for (int k = 0; k < 3; k++) {
        given[k] = PyFloat_AsDouble(b_rtol_atol[k]);
        if (given[k] == -1 && PyErr_Occurred()) return -1;
    }
    const double numbers[] = {0, given[2] + given[1] * fabs(given[0]), given[0]};
    *is_finite = true;
    for (int k = 0; k < GP_FORMULA_PARAMETERS; k++) {
        formula->parameters[k] = gp_real_as(formula->dtype, numbers[k]);
        *is_finite &= isfinite(gp_as_real(formula->parameters[k], formula->dtype)) != 0;
    }
    return 0;
}

static int run_isclose(gp_call *call, PyObject *const *args) {
    enum { A, B, RTOL, ATOL, EQUAL_NAN, DEVICE };
    gp_fused_formula formula = {.kind = args[EQUAL_NAN] == Py_True ? GP_CLOSE_OR_NANS : GP_CLOSE,
                                .has_second_input = !is_real_number(args[B])};
    if (!is_array(args[A]) || (formula.has_second_input && !is_array(args[B])) ||
        !is_real_number(args[RTOL]) || !is_real_number(args[ATOL]) ||
        !PyBool_Check(args[EQUAL_NAN]))
        return gp_call_decline(call);
    GP_CHECK(gp_call_open(call, args, 1 + formula.has_second_input, Py_None));
    bool suits = choose_dtype(call, &formula.dtype);
    if (suits && formula.has_second_input)
        GP_CHECK(pack_parameters(&formula, &args[RTOL], 2));
    else if (suits && formula.dtype != GP_BF16) // which ml_dtypes rounds twice, through float32
        GP_CHECK(pack_with_number(&formula, &args[B], &suits));
    else
        suits = false;
    return suits ? run_formula(call, &formula, args[DEVICE]) : gp_call_decline(call);
}

// ---- Those of one array, whose arguments start with (array, out, device) ----

enum { ARRAY, OUT, DEVICE, PARAMETERS };

static int open_array(gp_call *call, PyObject *const *args, gp_fused_formula *formula,
                      bool *suits) {
    *suits = is_array(args[ARRAY]) && (args[OUT] == Py_None || is_array(args[OUT]));
    if (!*suits) return 0;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    formula->dtype = call->in->dtype;
    *suits = is_float(call->in) && has_dimensions(call->in);
    if (!*suits || args[OUT] == Py_None) return 0;
    GP_CHECK(gp_call_add_out(call, args[OUT]));
    *suits = call->out.dtype == formula->dtype && PyArray_SAMESHAPE(call->in->view, call->out.view);
    return 0;
}

// The float next to an infinity has the bits before it.
static gp_value end_of_range(double infinity, gp_dtype dtype) {
    gp_value value = gp_real_as(dtype, infinity);
    const uint64_t bits = gp_load_bits((const char *)&value, gp_dtype_size(dtype)) - 1;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

// nan_to_num(array, out, device, nan, posinf, neginf)
static int run_nan_to_num(gp_call *call, PyObject *const *args) {
    PyObject *const *given = &args[PARAMETERS];
    gp_fused_formula formula = {.kind = GP_REPLACE};
    bool suits = is_real_number(given[0]) && (given[1] == Py_None || is_real_number(given[1])) &&
                 (given[2] == Py_None || is_real_number(given[2]));
    if (suits) GP_CHECK(open_array(call, args, &formula, &suits));
    if (!suits) return gp_call_decline(call);
    formula.parameters[1] = end_of_range(INFINITY, formula.dtype);
    formula.parameters[2] = end_of_range(-INFINITY, formula.dtype);
    GP_CHECK(pack_parameters(&formula, given, GP_FORMULA_PARAMETERS));
    return run_formula(call, &formula, args[DEVICE]);
}

// round(array, out, device, the power of ten, whether decimals > 0)
static int run_round(gp_call *call, PyObject *const *args) {
    gp_fused_formula formula = {.kind = args[PARAMETERS + 1] == Py_True ? GP_ROUND_RIGHT
                                                                        : GP_ROUND_LEFT};
    bool suits = false;
    GP_CHECK(open_array(call, args, &formula, &suits));
    if (!suits) return gp_call_decline(call);
    GP_CHECK(pack_parameters(&formula, &args[PARAMETERS], 1));
    return run_formula(call, &formula, args[DEVICE]);
}

GP_OPERATION(fused_isclose, run_isclose, 6)
GP_OPERATION(fused_nan_to_num, run_nan_to_num, PARAMETERS + 3)
GP_OPERATION(fused_round, run_round, PARAMETERS + 2)

PyMethodDef gp_formula_methods[] = {GP_FAST_METHOD("fused_isclose", fused_isclose),
                                    GP_FAST_METHOD("fused_nan_to_num", fused_nan_to_num),
                                    GP_FAST_METHOD("fused_round", fused_round),
                                    {0}};
