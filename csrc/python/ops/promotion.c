#include "python/ops/promotion.h"

// ---- The ufuncs ----

typedef struct ufunc_row {
    const char *name;
    int inputs;
    gp_dtype_rule rule;
    int step;
} ufunc_row;

#define FUNCTION_ROW(name, step, inputs, rule, ...) {#name, inputs, rule, step},
#define COMPARISON_ROW(name, relations) {#name, 2, GP_COMPARING, relations},
static const ufunc_row ufuncs[GP_UFUNC_COUNT] = {
    GP_FUNCTIONS(FUNCTION_ROW, , ) GP_COMPARISONS(COMPARISON_ROW){"where", 3, GP_COMMON, 0},
    {"clip", 3, GP_COMMON, 0}};

static PyObject *numbers_by_name; // a dict

int gp_ufunc_named(PyObject *name, gp_ufunc *ufunc) {
    PyObject *number = PyDict_GetItem(numbers_by_name, name);
    if (number == NULL) return GP_RAISE(PyExc_ValueError, "there is no ufunc %R", name);
    *ufunc = (gp_ufunc)PyLong_AsLong(number);
    return 0;
}

const char *gp_ufunc_name(gp_ufunc ufunc) { return ufuncs[ufunc].name; }

int gp_ufunc_inputs(gp_ufunc ufunc) { return ufuncs[ufunc].inputs; }

bool gp_ufunc_compares(gp_ufunc ufunc) { return ufuncs[ufunc].rule == GP_COMPARING; }

bool gp_ufunc_maps_times(gp_ufunc ufunc) {
    if (ufunc == GP_UFUNC_where || ufunc == GP_UFUNC_clip || gp_ufunc_compares(ufunc)) return true;
    return gp_step_gives(ufuncs[ufunc].step, GP_TIMES) != GP_GIVES_NOTHING;
}

// ---- Promotion ----
//
// The common dtype of some numbers is the first to which all of them cast safely. bfloat16 and the
// float8s have float16's place in that order, but only if they are among the operands.

typedef uint32_t dtype_set;
#define ONLY(dtype) (1U << (dtype))

enum { NUMPYS = ONLY(GP_C128 + 1) - 1 };

// Each dtype's safe casts, as np.can_cast has them.
enum {
    FROM_C64 = ONLY(GP_C64) | ONLY(GP_C128),
    FROM_F64 = ONLY(GP_F64) | ONLY(GP_C128),
    FROM_F32 = ONLY(GP_F32) | FROM_F64 | FROM_C64,
    NARROW_FLOATS = ONLY(GP_F16) | ONLY(GP_BF16) | ONLY(GP_E4M3) | ONLY(GP_E5M2),
    FROM_I64 = ONLY(GP_I64) | FROM_F64,
    FROM_U64 = ONLY(GP_U64) | FROM_F64,
    FROM_I32 = ONLY(GP_I32) | FROM_I64,
    FROM_U32 = ONLY(GP_U32) | FROM_U64 | FROM_I64,
    FROM_I16 = ONLY(GP_I16) | FROM_I32 | FROM_F32,
    FROM_U16 = ONLY(GP_U16) | FROM_U32 | FROM_I32 | FROM_F32,
    FROM_I8 = ONLY(GP_I8) | FROM_I16 | NARROW_FLOATS,
    FROM_U8 = ONLY(GP_U8) | FROM_U16 | FROM_I16 | NARROW_FLOATS,
};
static const dtype_set safe_casts[GP_NUMBER_DTYPES] = {
    [GP_BOOL] = ONLY(GP_BOOL) | FROM_I8 | FROM_U8,
    [GP_I8] = FROM_I8,
    [GP_U8] = FROM_U8,
    [GP_I16] = FROM_I16,
    [GP_U16] = FROM_U16,
    [GP_I32] = FROM_I32,
    [GP_U32] = FROM_U32,
    [GP_I64] = FROM_I64,
    [GP_U64] = FROM_U64,
    [GP_F16] = ONLY(GP_F16) | FROM_F32,
    [GP_F32] = FROM_F32,
    [GP_F64] = FROM_F64,
    [GP_C64] = FROM_C64,
    [GP_C128] = ONLY(GP_C128),
    [GP_BF16] = ONLY(GP_BF16) | FROM_F32,
    [GP_E4M3] = ONLY(GP_E4M3) | FROM_F32,
    [GP_E5M2] = ONLY(GP_E5M2) | FROM_F32,
};

typedef struct operands {
    dtype_set strong;        // the arrays' dtypes, except for times
    gp_numbers highest;      // the highest kind among those
    gp_numbers highest_weak; // or GP_BOOLS if there is no weak scalar
    PyArray_Descr *unusual; // borrowed: that of the last operand that is not one of NumPy's numbers
    bool has_times;
} operands;

static int survey(PyObject *const *types, Py_ssize_t count, operands *all) {
    *all = (operands){0};
    for (Py_ssize_t k = 0; k < count; k++) {
        if (!PyArray_DescrCheck(types[k])) {
            const gp_numbers weak = types[k] == (PyObject *)&PyLong_Type    ? GP_INTEGERS
                                    : types[k] == (PyObject *)&PyFloat_Type ? GP_REALS
                                                                            : GP_COMPLEXES;
            all->highest_weak = (gp_numbers)gp_max(all->highest_weak, weak);
            continue;
        }
        gp_dtype dtype;
        GP_CHECK(gp_dtype_of((PyArray_Descr *)types[k], &dtype));
        if (dtype > GP_C128) all->unusual = (PyArray_Descr *)types[k];
        all->has_times |= dtype == GP_TIME;
        if (dtype == GP_TIME) continue;
        all->strong |= ONLY(dtype);
        all->highest = (gp_numbers)gp_max(all->highest, gp_numbers_of(dtype));
    }
    return 0;
}

// The dtypes that hold all the numbers. A weak scalar counts only if its kind is the highest.
static dtype_set holding(const operands *all) {
    dtype_set counted = all->strong;
    if (all->highest_weak > all->highest)
        counted |= ONLY(all->highest_weak == GP_INTEGERS ? GP_I64
                        : all->highest_weak == GP_REALS  ? GP_F64
                        : all->highest == GP_REALS       ? GP_C64
                                                         : GP_C128);
    dtype_set found = NUMPYS | all->strong;
    for (; counted != 0; counted &= counted - 1) found &= safe_casts[__builtin_ctz(counted)];
    return found;
}

static gp_dtype first_of(dtype_set set) {
    return (gp_dtype)__builtin_ctz(set & ~NUMPYS ? set & ~NUMPYS : set);
}

static gp_dtype dtype_by_rule(const ufunc_row *row, const operands *all) {
    if (row->rule == GP_LOGICAL) return GP_BOOL;
    if (all->has_times) return GP_TIME;
    const dtype_set wide_enough = holding(all);
    const gp_dtype common = first_of(wide_enough);
    if (row->rule == GP_DIVIDING && !gp_dtype_is_inexact(common)) return GP_F64;
    const bool widens = row->rule == GP_WIDENING || row->rule == GP_COUNTING_BITS;
    for (dtype_set rest = wide_enough; widens && rest != 0;) {
        const gp_dtype dtype = first_of(rest);
        if (gp_step_gives(row->step, gp_numbers_of(dtype)) != GP_GIVES_NOTHING) return dtype;
        rest &= ~ONLY(dtype);
    }
    return common;
}

// NumPy finds the unit of times, or raises. A Python int leaves it to a timedelta, as a bool does.
static PyArray_Descr *common_time(PyObject *const *types, Py_ssize_t count) {
    PyArray_Descr *common = NULL;
    for (Py_ssize_t k = 0; k < count; k++) {
        const int weak = types[k] == (PyObject *)&PyLong_Type    ? NPY_BOOL
                         : types[k] == (PyObject *)&PyFloat_Type ? NPY_FLOAT64
                                                                 : NPY_COMPLEX128;
        PyArray_Descr *own = PyArray_DescrCheck(types[k])
                                 ? gp_native_descr((PyArray_Descr *)types[k])
                                 : PyArray_DescrFromType(weak);
        PyArray_Descr *both = own == NULL ? NULL : PyArray_PromoteTypes(k == 0 ? own : common, own);
        Py_XDECREF((PyObject *)own);
        Py_XDECREF((PyObject *)common);
        common = both;
        if (common == NULL) break;
    }
    return common;
}

static PyArray_Descr *descr_for(gp_dtype dtype, const operands *all, PyObject *const *types,
                                Py_ssize_t count) {
    if (dtype == GP_TIME) return common_time(types, count);
    return dtype > GP_C128 ? gp_native_descr(all->unusual) : gp_descr_of(dtype);
}

// ---- Loops ----

// Sets the map, and tells what it gives.
static gp_gives choose_map(gp_ufunc ufunc, gp_dtype dtype, gp_loop *loop) {
    if (ufunc == GP_UFUNC_where) {
        loop->map = gp_choice_of(dtype);
        return GP_GIVES_SAME;
    }
    if (dtype == GP_E4M3 || dtype == GP_E5M2) return GP_GIVES_NOTHING;
    const gp_numbers numbers = gp_numbers_of(dtype);
    if (ufunc == GP_UFUNC_clip) {
        loop->map = gp_clipping_map(dtype);
        return numbers == GP_COMPLEXES ? GP_GIVES_NOTHING : GP_GIVES_SAME;
    }
    if (loop->compares) {
        const bool orders = !(loop->step & GP_LESS) != !(loop->step & GP_GREATER);
        loop->map = gp_testing_map(dtype);
        return orders && numbers == GP_COMPLEXES ? GP_GIVES_NOTHING : GP_GIVES_BOOL;
    }
    const gp_gives gives = gp_step_gives(loop->step, numbers);
    if (gives == GP_GIVES_REAL)
        loop->map = dtype == GP_C64 ? GP_MAP_measure_c64 : GP_MAP_measure_c128;
    else
        loop->map = gp_map_in_family(
            gives == GP_GIVES_BOOL ? GP_MAP_classify_b8 : GP_MAP_compute_b8, dtype);
    return gives;
}

static bool mixes_dates_and_durations(PyObject *const *types) {
    return PyArray_DescrCheck(types[0]) && PyArray_DescrCheck(types[1]) &&
           (((PyArray_Descr *)types[0])->kind == 'M') != (((PyArray_Descr *)types[1])->kind == 'M');
}

// The common dtype of uint64 and a signed integer is float64, which would round them.
static void compare_mixed_signs(PyObject *const *types, gp_loop *loop) {
    const bool is_signed = PyDataType_ISSIGNED((PyArray_Descr *)types[0]);
    loop->map = is_signed ? GP_MAP_test_i64_u64 : GP_MAP_test_u64_i64;
    for (int k = 0; k < 2; k++) {
        Py_DECREF((PyObject *)loop->operands[k]);
        loop->operands[k] = gp_descr_of(is_signed == (k == 0) ? GP_I64 : GP_U64);
    }
}

// NumPy's "same_kind" rule. ml_dtypes has its own idea of that, so bfloat16 is asked as float16.
static int check_cast(const char *role, gp_ufunc ufunc, PyArray_Descr *source,
                      PyArray_Descr *target) {
    if (target == NULL || target == source) return 0;
    gp_dtype from, to;
    GP_CHECK(gp_dtype_of(source, &from));
    GP_CHECK(gp_dtype_of(target, &to));
    PyArray_Descr *half = gp_descr_of(GP_F16);
    const bool fits = PyArray_CanCastTypeTo(from == GP_BF16 ? half : source,
                                            to == GP_BF16 ? half : target, NPY_SAME_KIND_CASTING);
    Py_DECREF((PyObject *)half);
    if (fits) return 0;
    return GP_RAISE(PyExc_TypeError,
                    "%s of '%s' cannot be cast from %S to %S with the rule 'same_kind'", role,
                    ufuncs[ufunc].name, source, target);
}

static int promote(gp_ufunc ufunc, PyObject *const *types, gp_loop *loop) {
    const ufunc_row *row = &ufuncs[ufunc];
    const int promoted = row->inputs - (ufunc == GP_UFUNC_where); // which ends with its condition
    operands all;
    GP_CHECK(survey(types, promoted, &all));
    const gp_dtype dtype = dtype_by_rule(row, &all);
    loop->step = row->step;
    loop->compares = row->rule == GP_COMPARING;
    const gp_gives gives = choose_map(ufunc, dtype, loop);
    if (dtype == GP_TIME && gives == GP_GIVES_NOTHING)
        return GP_RAISE(PyExc_TypeError, "'%s' is not defined for %S", row->name, all.unusual);
    if (dtype == GP_TIME && row->inputs == 2 && mixes_dates_and_durations(types))
        return GP_RAISE(PyExc_TypeError, "'%s' is not defined for %S and %S", row->name, types[0],
                        types[1]);

    PyArray_Descr *descr = loop->operands[0] = descr_for(dtype, &all, types, promoted);
    if (descr == NULL) return -1;
    if (gives == GP_GIVES_NOTHING)
        return GP_RAISE(PyExc_TypeError, "'%s' is not defined for %S", row->name, descr);
    for (int k = 1; k < row->inputs; k++)
        loop->operands[k] =
            k < promoted ? (PyArray_Descr *)Py_NewRef((PyObject *)descr) : gp_descr_of(GP_BOOL);
    if (loop->compares && dtype == GP_F64 && all.highest == GP_INTEGERS &&
        all.highest_weak == GP_BOOLS)
        compare_mixed_signs(types, loop);
    loop->result = gives == GP_GIVES_SAME ? (PyArray_Descr *)Py_NewRef((PyObject *)descr)
                   : gives == GP_GIVES_BOOL
                       ? gp_descr_of(row->rule == GP_COUNTING_BITS ? GP_U8 : GP_BOOL)
                       : gp_descr_of(dtype == GP_C64 ? GP_F32 : GP_F64);
    return 0;
}

// A weak scalar can be cast to any dtype of its own kind or a higher one.
static int check_operand(gp_ufunc ufunc, PyObject *type, PyArray_Descr *target) {
    const bool is_weak = !PyArray_DescrCheck(type);
    PyArray_Descr *source = !is_weak ? (PyArray_Descr *)Py_NewRef(type)
                                     : gp_descr_of(type == (PyObject *)&PyLong_Type    ? GP_U8
                                                   : type == (PyObject *)&PyFloat_Type ? GP_F64
                                                                                       : GP_C128);
    const int status = check_cast("an operand", ufunc, source, target);
    Py_DECREF((PyObject *)source);
    return status;
}

static bool is_as_asked(const gp_loop *loop, PyArray_Descr *asked) {
    return PyArray_CanCastTypeTo(loop->result, asked, NPY_EQUIV_CASTING);
}

// The usual loop if that gives the dtype, and else the one whose operands have it too.
static int promote_to(PyArray_Descr *asked, gp_ufunc ufunc, PyObject *const *types, gp_loop *loop) {
    const int status = promote(ufunc, types, loop);
    if (status == 0 && is_as_asked(loop, asked)) return 0;
    if (status < 0 && !PyErr_ExceptionMatches(PyExc_TypeError)) return -1;
    PyErr_Clear();
    gp_loop_release(loop);
    PyObject *const alike[] = {(PyObject *)asked, (PyObject *)asked, (PyObject *)asked};
    GP_CHECK(promote(ufunc, alike, loop));
    if (!is_as_asked(loop, asked))
        return GP_RAISE(PyExc_TypeError, "'%s' cannot give %S", ufuncs[ufunc].name, asked);
    for (int k = 0; k < ufuncs[ufunc].inputs; k++) GP_CHECK(check_operand(ufunc, types[k], asked));
    return 0;
}

int gp_find_loop(gp_ufunc ufunc, PyObject *const *types, PyArray_Descr *asked, PyArray_Descr *out,
                 gp_loop *loop) {
    GP_CHECK(asked == NULL ? promote(ufunc, types, loop) : promote_to(asked, ufunc, types, loop));
    return check_cast("the result", ufunc, loop->result, out);
}

void gp_loop_release(gp_loop *loop) {
    for (int k = 0; k < GP_MAX_INPUTS; k++) Py_CLEAR(loop->operands[k]);
    Py_CLEAR(loop->result);
}

// ---- For the Python layer ----

static int check_types(PyObject *const *types, Py_ssize_t count) {
    for (Py_ssize_t k = 0; k < count; k++)
        if (!PyArray_DescrCheck(types[k]) && types[k] != (PyObject *)&PyLong_Type &&
            types[k] != (PyObject *)&PyFloat_Type && types[k] != (PyObject *)&PyComplex_Type)
            return GP_RAISE(PyExc_TypeError, "%R is not a dtype, int, float or complex", types[k]);
    return 0;
}

// common_dtype(*types), as np.result_type.
static PyObject *common_dtype(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    operands all;
    if (count == 0) return PyErr_Format(PyExc_ValueError, "at least one operand is required");
    if (check_types(args, count) < 0 || survey(args, count, &all) < 0) return NULL;
    const gp_dtype dtype = all.has_times ? GP_TIME : first_of(holding(&all));
    return (PyObject *)descr_for(dtype, &all, args, count);
}

PyMethodDef gp_promotion_methods[] = {GP_FAST_METHOD("common_dtype", common_dtype), {0}};

int gp_promotion_init(PyObject *module) {
    numbers_by_name = PyDict_New();
    if (numbers_by_name == NULL) return -1;
    for (int k = 0; k < GP_UFUNC_COUNT; k++) {
        PyObject *number = PyLong_FromLong(k);
        const int status =
            number == NULL ? -1 : PyDict_SetItemString(numbers_by_name, ufuncs[k].name, number);
        Py_XDECREF(number);
        GP_CHECK(status);
    }
    PyObject *names = PySequence_Tuple(numbers_by_name);
    const int status = PyModule_AddObjectRef(module, "ufunc_names", names);
    Py_XDECREF(names);
    return status;
}
