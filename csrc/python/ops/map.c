#include "python/ops/map.h"

#include "python/base/devices.h"
#include "python/call/broadcast.h"
#include "python/call/times.h"
#include "runtime/values.h"

// A map's *operands* are arrays, which are the call's inputs, or constants in its spec.
typedef struct mapping {
    int count;
    bool compacts; // it is the test of a select_if
    bool is_elementary;
    PyObject *const *given;
    PyArray_Descr *asked; // borrowed: the result's dtype, or NULL to find it by promotion
    PyArray_Descr *descrs[GP_MAX_INPUTS]; // borrowed; in which the map takes each operand
    gp_map_spec spec;
    gp_dtype reads[GP_MAX_INPUTS]; // the same, for each input of the call
} mapping;

static int open_operands(gp_call *call, mapping *m, PyObject *out, PyObject *device) {
    PyObject *arrays[GP_MAX_INPUTS] = {NULL};
    int count = 0;
    for (int k = 0; k < m->count; k++) {
        m->spec.operands[k].is_array = (m->compacts && k == 0) || !gp_is_weak_scalar(m->given[k]);
        m->spec.operands[k].input = count;
        if (m->spec.operands[k].is_array) arrays[count++] = m->given[k];
    }
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, arrays, count, out));
    // A power or an angle of two arrays costs several times what a function of one does.
    const gp_effort effort = m->compacts ? GP_COMPACTING : count > 1 ? GP_COMPUTING : GP_EVALUATING;
    const bool may_pay = (m->compacts || m->is_elementary) && count > 0 && !call->records;
    return gp_call_choose_device(call, device, may_pay && gp_call_suits_gpu(call, effort));
}

// Each array's descriptor, or the type of a weak scalar.
static void list_types(const gp_call *call, const mapping *m, PyObject **types) {
    for (int k = 0; k < m->count; k++)
        types[k] = m->spec.operands[k].is_array
                       ? (PyObject *)PyArray_DESCR(call->in[m->spec.operands[k].input].view)
                       : (PyObject *)Py_TYPE(m->given[k]);
}

static PyArray_Descr *descr_of_out(const gp_call *call) {
    return call->out.object == NULL ? NULL : PyArray_DESCR(call->out.view);
}

static bool is_host_scalar(const gp_array *array) {
    return array->place == GP_HOST && PyArray_NDIM(array->view) == 0 && array->outline == NULL;
}

// Puts a time into another unit. That rounds it down, and `relation` then tells how the time
// compares with the result: GP_GREATER if it lost a fraction, and GP_LESS or GP_GREATER if it is
// beyond the unit's range and has become the nearest end. Only a comparison can make up for the
// latter.
static int pack_time(const gp_array *scalar, PyArray_Descr *descr, bool compares,
                     gp_value *constant, int *relation) {
    *relation = GP_EQUAL;
    if (PyArray_EquivTypes(PyArray_DESCR(scalar->view), descr))
        return PyArray_Pack(descr, constant, scalar->object);
    PyObject *pair = gp_call_python("gpuprim._array._times", "in_unit", scalar->object,
                                    (PyObject *)descr, compares ? Py_True : Py_False);
    int sign = 0;
    const bool is_parsed =
        pair != NULL && PyArg_ParseTuple(pair, "Li", (long long *)constant, &sign);
    Py_XDECREF(pair);
    *relation = sign < 0 ? GP_LESS : sign > 0 ? GP_GREATER : GP_EQUAL;
    return is_parsed ? 0 : -1;
}

// The constant of a comparison stands just beside the true value, on the side that `relation`
// tells. So an element that equals the constant is really less or greater.
static void correct_for_rounding(gp_map_spec *spec, int operand, int relation) {
    const int if_equal = (relation == GP_GREATER) == (operand == 0) ? GP_GREATER : GP_LESS;
    if (relation != GP_EQUAL)
        spec->step = (spec->step & ~GP_EQUAL) | (spec->step & if_equal ? GP_EQUAL : 0);
}

// Converts as astype does, except that a time may change its unit.
static int pack_constant(const gp_array *scalar, mapping *m, int operand) {
    PyArray_Descr *descr = m->descrs[operand];
    gp_value *constant = &m->spec.operands[operand].constant;
    gp_dtype dtype;
    GP_CHECK(gp_dtype_of(descr, &dtype));
    if (scalar->dtype == GP_TIME && PyArray_TYPE(scalar->view) != descr->type_num)
        return GP_RAISE(PyExc_TypeError, "a value of %S does not convert to %S",
                        PyArray_DESCR(scalar->view), descr);
    if (scalar->dtype == GP_TIME) {
        const bool compares = m->spec.map == GP_MAP_test_time;
        int relation = GP_EQUAL;
        GP_CHECK(pack_time(scalar, descr, compares, constant, &relation));
        if (compares) correct_for_rounding(&m->spec, operand, relation);
        return 0;
    }
    if (dtype == GP_TIME) return PyArray_Pack(descr, constant, scalar->object);
    GP_CHECK(gp_check_conversion(PyArray_DESCR(scalar->view), descr));
    PyArray_Descr *native = gp_native_descr(PyArray_DESCR(scalar->view));
    const int status = native == NULL ? -1 : PyArray_Pack(native, constant, scalar->object);
    Py_XDECREF((PyObject *)native);
    if (scalar->dtype != dtype) *constant = gp_convert_value(*constant, scalar->dtype, dtype);
    return status;
}

// Scalars on the host travel with the kernel's arguments, so the call need not wait for a copy.
// Leaves the other inputs in the call.
static int extract_constants(gp_call *call, mapping *m) {
    int kept = 0;
    for (int k = 0; k < m->count; k++) {
        if (!m->spec.operands[k].is_array) continue;
        gp_array *in = &call->in[m->spec.operands[k].input];
        if (is_host_scalar(in) && !(m->compacts && k == 0)) {
            GP_CHECK(pack_constant(in, m, k));
            GP_CHECK(gp_array_release(in));
            m->spec.operands[k].is_array = false;
            continue;
        }
        GP_CHECK(gp_check_conversion(PyArray_DESCR(in->view), m->descrs[k]));
        GP_CHECK(gp_dtype_of(m->descrs[k], &m->reads[kept]));
        const gp_array moved = *in;
        *in = call->in[kept];
        call->in[kept] = moved;
        m->spec.operands[k].input = kept++;
    }
    call->input_count = kept;
    return 0;
}

static int pack_weak_scalars(mapping *m) {
    for (int k = 0; k < m->count; k++)
        if (gp_is_weak_scalar(m->given[k]))
            GP_CHECK(PyArray_Pack(m->descrs[k], &m->spec.operands[k].constant, m->given[k]));
    return 0;
}

static bool is_negative(PyObject *integer) {
    int overflow = 0;
    const long value = PyLong_AsLongAndOverflow(integer, &overflow);
    return overflow == 0 ? value < 0 : overflow < 0;
}

// An integer beyond the other operand's range compares the same way with all of its values.
static void decide_in_advance(mapping *m) {
    const int k = PyLong_CheckExact(m->given[1]);
    const int relation = is_negative(m->given[k]) == (k == 0) ? GP_LESS : GP_GREATER;
    m->spec.step = m->spec.step & relation ? GP_LESS | GP_EQUAL | GP_GREATER : 0;
}

// An array is compared with a constant in its own dtype, which spares converting it: the constant
// becomes the dtype's nearest value on one side. That takes a dtype whose values are all doubles.
static int keep_dtype(const gp_call *call, mapping *m) {
    const int k = m->spec.operands[0].is_array; // the constant
    const gp_dtype own = call->in[0].dtype;
    if (call->input_count != 1 || own == m->reads[0] || gp_dtype_size(own) > 4 || own > GP_BF16 ||
        gp_numbers_of(m->reads[0]) > GP_REALS)
        return 0;
    gp_dtype promoted;
    GP_CHECK(gp_dtype_of(m->descrs[k], &promoted));
    gp_value *constant = &m->spec.operands[k].constant;
    const double given = gp_as_real(*constant, promoted);
    if (given != given) return 0;
    // Conversion saturates, except that it would make a negative number true.
    *constant = gp_real_as(own, own == GP_BOOL && given < 0 ? 0 : given);
    correct_for_rounding(&m->spec, k, GP_RELATION(given, gp_as_real(*constant, own)));
    m->reads[0] = own;
    m->spec.map = gp_testing_map(own);
    return 0;
}

// Times are compared with a single one in their own unit, which spares converting the array.
// Gives their descriptor if the inputs are such a pair.
static PyArray_Descr *unit_to_keep(const gp_call *call, const mapping *m) {
    for (int k = 1; k >= m->compacts && call->input_count == 2; k--) {
        const gp_array *single = &call->in[k], *times = &call->in[1 - k];
        if (is_host_scalar(single) && PyArray_TYPE(single->view) == PyArray_TYPE(times->view) &&
            PyArray_ISNOTSWAPPED(times->view))
            return PyArray_DESCR(times->view);
    }
    return NULL;
}

// Exponents on a GPU are checked by the kernel, which leaves their elements as they are. A step
// that is recorded checks them as it runs.
static int check_exponents(const gp_call *call, const mapping *m) {
    bool has_negative = false;
    if (m->spec.operands[1].is_array) {
        const gp_array *in = &call->in[m->spec.operands[1].input];
        if (in->place >= 0 || call->records || !PyArray_ISSIGNED(in->view) ||
            PyArray_SIZE(in->view) == 0)
            return 0;
        PyObject *lowest = gp_extreme_of(in, false);
        has_negative = lowest != NULL && PyLong_AsLongLong(lowest) < 0;
        GP_CHECK(gp_discard(lowest));
    } else {
        const uint64_t exponent = *(const uint64_t *)&m->spec.operands[1].constant;
        has_negative = exponent >> (8 * PyDataType_ELSIZE(m->descrs[1]) - 1) & 1;
    }
    if (!has_negative) return 0;
    return GP_RAISE(PyExc_ValueError, "an integer cannot be raised to a negative integer power");
}

// A map takes any byte but 0 as true, so 8-bit integers need no conversion.
static void take_bytes_as_bools(gp_call *call) {
    for (gp_array *in = call->in; in < call->in + call->input_count; in++)
        if ((in->dtype == GP_I8 || in->dtype == GP_U8) && in->source == NULL) in->dtype = GP_BOOL;
}

static int bind_operands(gp_call *call, mapping *m, gp_ufunc ufunc, const gp_loop *loop) {
    memcpy(m->descrs, loop->operands, sizeof m->descrs);
    m->spec.map = loop->map;
    m->spec.step = loop->step;
    call->descr = (PyArray_Descr *)Py_NewRef((PyObject *)loop->result);
    PyArray_Descr *unit = loop->map == GP_MAP_test_time ? unit_to_keep(call, m) : NULL;
    if (unit != NULL) m->descrs[0] = m->descrs[1] = unit;
    if (pack_weak_scalars(m) < 0) {
        if (!loop->compares || call->input_count == 0 || !PyDataType_ISINTEGER(m->descrs[0]) ||
            !PyErr_ExceptionMatches(PyExc_OverflowError))
            return -1;
        PyErr_Clear();
        decide_in_advance(m);
    }
    GP_CHECK(extract_constants(call, m));
    if (loop->compares) return keep_dtype(call, m);
    if (loop->map == GP_MAP_compute_b8 && !call->records) take_bytes_as_bools(call);
    if (ufunc != GP_UFUNC_power) return 0;
    if (PyDataType_ISSIGNED(m->descrs[0])) return check_exponents(call, m);
    // As in NumPy, which differs from pow for -0.0 and -inf.
    if (PyFloat_CheckExact(m->given[1]) && PyFloat_AsDouble(m->given[1]) == 0.5)
        m->spec.step = GP_DO_SQRT;
    if (PyDataType_ISFLOAT(m->descrs[0]) && !m->spec.operands[1].is_array) {
        gp_dtype dtype;
        GP_CHECK(gp_dtype_of(m->descrs[1], &dtype));
        if (gp_as_real(m->spec.operands[1].constant, dtype) == 2) m->spec.step = GP_DO_SQUARE;
    }
    return 0;
}

static int choose_loop(gp_call *call, mapping *m, gp_ufunc ufunc) {
    PyObject *types[GP_MAX_INPUTS] = {NULL};
    list_types(call, m, types);
    gp_loop loop = {0};
    const int status = gp_find_loop(ufunc, types, m->asked, descr_of_out(call), &loop) < 0
                           ? -1
                           : bind_operands(call, m, ufunc, &loop);
    gp_loop_release(&loop);
    return status;
}

// ---- Times. A map orders and moves those of one unit, and the `times` entry does the rest. ----

static bool needs_times_entry(const gp_call *call, const mapping *m, gp_ufunc ufunc) {
    const int values =
        call->input_count - (ufunc == GP_UFUNC_where && m->spec.operands[2].is_array);
    PyArray_Descr *unit = NULL;
    for (int k = 0; k < values; k++)
        if (call->in[k].dtype == GP_TIME) unit = PyArray_DESCR(call->in[k].view);
    if (unit == NULL || m->asked != NULL) return false;
    if (!gp_ufunc_maps_times(ufunc)) return true;
    if (gp_ufunc_compares(ufunc) && unit_to_keep(call, m) != NULL) return false;
    bool converts = call->out.dtype == GP_TIME && gp_converts_to_time(unit, descr_of_out(call));
    for (int k = 0; k < values; k++)
        converts |= gp_converts_to_time(PyArray_DESCR(call->in[k].view), unit);
    return converts;
}

static int run_times_plan(gp_call *call, mapping *m, gp_times_plan *plan, bool assigns) {
    memcpy(m->descrs, plan->reads, sizeof m->descrs);
    call->descr = (PyArray_Descr *)Py_NewRef((PyObject *)plan->result);
    GP_CHECK(pack_weak_scalars(m));
    GP_CHECK(extract_constants(call, m));
    for (int k = 0; k < m->count; k++) {
        plan->spec.operands[k].is_array = m->spec.operands[k].is_array;
        plan->spec.operands[k].input = m->spec.operands[k].input;
        memcpy(&plan->spec.operands[k].constant, &m->spec.operands[k].constant,
               gp_dtype_size(plan->spec.operands[k].dtype));
    }
    return gp_broadcast_run(call, call->queue.engine->times, &plan->spec, m->reads, assigns);
}

// `name` is the function's, or NULL for an assignment.
static int run_on_times(gp_call *call, mapping *m, const char *name) {
    PyObject *types[GP_MAX_INPUTS] = {NULL};
    list_types(call, m, types);
    gp_times_plan plan = {0};
    int status = name == NULL
                     ? gp_plan_time_conversion(types, m->count, descr_of_out(call), &plan)
                     : gp_plan_time_function(name, types, m->count, descr_of_out(call), &plan);
    if (status == 0) status = run_times_plan(call, m, &plan, name == NULL);
    gp_times_plan_release(&plan);
    return status;
}

// ---- The calls ----

#define OR_IS_ELEMENTARY(name, step, inputs, rule, cost, ...)                                      \
    | ((cost) == GP_POLYNOMIAL && ufunc == GP_UFUNC_##name)

static int run_ufunc(gp_call *call, mapping *m, gp_ufunc ufunc, PyObject *out, PyObject *device) {
    m->is_elementary = false GP_FUNCTIONS(OR_IS_ELEMENTARY, , );
    GP_CHECK(open_operands(call, m, out, device));
    if (needs_times_entry(call, m, ufunc)) return run_on_times(call, m, gp_ufunc_name(ufunc));
    GP_CHECK(choose_loop(call, m, ufunc));
    return gp_broadcast_run(call, call->queue.engine->map, &m->spec, m->reads, false);
}

// The Python layer makes the LazyArray, with the help of gp_record_ufunc.
static PyObject *defer(const mapping *m, gp_ufunc ufunc, PyObject *device) {
    PyObject *inputs = PyTuple_New(m->count);
    for (int k = 0; inputs != NULL && k < m->count; k++)
        PyTuple_SetItem(inputs, k, Py_NewRef(m->given[k]));
    PyObject *dtype = m->asked == NULL ? Py_None : (PyObject *)m->asked;
    return gp_apply_python("gpuprim._lazy", "record_ufunc",
                           Py_BuildValue("sOON", gp_ufunc_name(ufunc), dtype, device, inputs),
                           NULL);
}

static PyObject *apply_as(PyArray_Descr *asked, gp_ufunc ufunc, PyObject *const *inputs,
                          PyObject *out, PyObject *device) {
    mapping m = {.count = gp_ufunc_inputs(ufunc), .given = inputs, .asked = asked};
    for (int k = 0; k < m.count && out == Py_None; k++)
        if (gp_is_lazy(inputs[k])) return defer(&m, ufunc, device);
    gp_call call = {.keeps_0d = ufunc == GP_UFUNC_where};
    return gp_call_close(&call, run_ufunc(&call, &m, ufunc, out, device));
}

PyObject *gp_record_ufunc(gp_ufunc ufunc, PyArray_Descr *asked, PyObject *const *inputs,
                          PyObject *device) {
    mapping m = {.count = gp_ufunc_inputs(ufunc), .given = inputs, .asked = asked};
    gp_call call = {.records = true};
    return gp_call_close(&call, run_ufunc(&call, &m, ufunc, Py_None, device));
}

PyObject *gp_apply_ufunc(gp_ufunc ufunc, PyObject *const *inputs, PyObject *out, PyObject *device) {
    return apply_as(NULL, ufunc, inputs, out, device);
}

int gp_open_comparison(gp_call *call, PyObject *name, PyObject *const *inputs, PyObject *device,
                       gp_map_spec *spec, gp_dtype *reads) {
    gp_ufunc ufunc;
    GP_CHECK(gp_ufunc_named(name, &ufunc));
    mapping m = {.count = 2, .compacts = true, .given = inputs};
    GP_CHECK(open_operands(call, &m, Py_None, device));
    GP_CHECK(choose_loop(call, &m, ufunc));
    *spec = m.spec;
    memcpy(reads, m.reads, sizeof m.reads);
    return 0;
}

// The operands are those of `where`, or only its first. They and the target have one dtype.
static int run_assignment(gp_call *call, PyObject *target, PyObject *const *operands, int count) {
    mapping m = {.count = count, .given = operands, .spec = gp_filling(GP_BOOL, (gp_value){{0}})};
    GP_CHECK(open_operands(call, &m, target, Py_None));
    const gp_array *value = &call->in[0];
    if (m.spec.operands[0].is_array && !is_host_scalar(value) &&
        gp_converts_to_time(PyArray_DESCR(value->view), descr_of_out(call)))
        return run_on_times(call, &m, NULL);
    m.spec.map = gp_choice_of(call->out.dtype);
    m.descrs[0] = m.descrs[1] = PyArray_DESCR(call->out.view);
    if (count > 2) m.descrs[2] = PyArray_DESCR(call->in[call->input_count - 1].view);
    call->descr = (PyArray_Descr *)Py_NewRef((PyObject *)m.descrs[0]);
    GP_CHECK(pack_weak_scalars(&m));
    GP_CHECK(extract_constants(call, &m));
    return gp_broadcast_run(call, call->queue.engine->map, &m.spec, m.reads, true);
}

int gp_assign(PyObject *target, PyObject *value) {
    gp_call call = {.updates = true};
    return gp_discard(gp_call_close(&call, run_assignment(&call, target, &value, 1)));
}

int gp_assign_where(PyObject *target, PyObject *value, PyObject *mask) {
    gp_call call = {.updates = true};
    PyObject *const operands[] = {value, target, mask};
    return gp_discard(gp_call_close(&call, run_assignment(&call, target, operands, 3)));
}

static PyObject *apply_by_name(PyArray_Descr *asked, PyObject *const *args, Py_ssize_t count) {
    enum { NAME, OUT, DEVICE, INPUTS };
    gp_ufunc found = GP_UFUNC_add;
    if ((count > 0 && gp_ufunc_named(args[NAME], &found) < 0) ||
        gp_expect_arguments(count, INPUTS + gp_ufunc_inputs(found)) < 0)
        return NULL;
    return apply_as(asked, found, &args[INPUTS], args[OUT], args[DEVICE]);
}

// ufunc(name, out, device, *inputs)
static PyObject *ufunc(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return apply_by_name(NULL, args, count);
}

// The same, after a first argument that is the result's dtype or None.
static PyObject *ufunc_as(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count == 0 || args[0] == Py_None) return apply_by_name(NULL, args + 1, count - 1);
    gp_dtype dtype;
    PyArray_Descr *asked = gp_descr_from(args[0], &dtype);
    PyObject *result = asked == NULL ? NULL : apply_by_name(asked, args + 1, count - 1);
    Py_XDECREF((PyObject *)asked);
    return result;
}

PyMethodDef gp_map_methods[] = {
    GP_FAST_METHOD("ufunc", ufunc), GP_FAST_METHOD("ufunc_as", ufunc_as), {0}};
