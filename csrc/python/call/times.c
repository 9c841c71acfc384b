#include "python/call/times.h"

#include <string.h>

#include "core/times.h"

bool gp_converts_to_time(PyArray_Descr *from, PyArray_Descr *to) {
    return PyDataType_ISDATETIME(to) && !PyArray_CanCastTypeTo(from, to, NPY_EQUIV_CASTING);
}

static int choose_step(const char *name, gp_times_spec *spec) {
#define STEP_ROW(step) {#step, GP_TIME_##step, 0},
#define COMPARISON_ROW(comparison, relations) {#comparison, GP_TIME_compare, relations},
    static const struct {
        const char *name;
        int step, relations;
    } rows[] = {GP_TIME_STEPS(STEP_ROW) GP_COMPARISONS(COMPARISON_ROW)};
    for (size_t k = 0; k < sizeof rows / sizeof *rows; k++) {
        if (strcmp(rows[k].name, name) != 0) continue;
        spec->step = rows[k].step;
        spec->relations = rows[k].relations;
        return 0;
    }
    return GP_RAISE(PyExc_TypeError, "'%s' is not defined for times", name);
}

// Unpacks a Port of _times.py.
static int unpack_port(PyObject *port, PyArray_Descr **descr, gp_dtype *dtype,
                       gp_unit_change *change) {
    PyObject *found = NULL;
    long long fields[4] = {0};
    if (port == NULL ||
        !PyArg_ParseTuple(port, "O(LLLL)", &found, &fields[0], &fields[1], &fields[2], &fields[3]))
        return -1;
    *descr = (PyArray_Descr *)Py_NewRef(found);
    *change = (gp_unit_change){fields[0], fields[1], fields[2], fields[3]};
    return gp_dtype_of(*descr, dtype);
}

// `planner` gives a port for each operand, and then the result's.
static int plan_with(const char *planner, const char *name, PyObject *const *types, int count,
                     PyArray_Descr *out, gp_times_plan *plan) {
    gp_times_spec *spec = &plan->spec;
    GP_CHECK(choose_step(name, spec));
    PyObject *text = PyUnicode_FromString(name);
    PyObject *operands =
        PyTuple_Pack(count, types[0], types[gp_min(1, count - 1)], types[count - 1]);
    PyObject *ports = text == NULL || operands == NULL
                          ? NULL
                          : gp_call_python("gpuprim._array._times", planner, text, operands,
                                           out == NULL ? Py_None : (PyObject *)out);
    int status = ports == NULL ? -1
                               : unpack_port(PyTuple_GetItem(ports, count), &plan->result,
                                             &spec->result, &spec->result_change);
    for (int k = 0; k < count && status == 0; k++)
        status = unpack_port(PyTuple_GetItem(ports, k), &plan->reads[k], &spec->operands[k].dtype,
                             &spec->operands[k].change);
    Py_XDECREF(ports);
    Py_XDECREF(operands);
    Py_XDECREF(text);
    return status;
}

int gp_plan_time_function(const char *name, PyObject *const *types, int count, PyArray_Descr *out,
                          gp_times_plan *plan) {
    return plan_with("plan_function", name, types, count, out, plan);
}

int gp_plan_time_conversion(PyObject *const *types, int count, PyArray_Descr *to,
                            gp_times_plan *plan) {
    return plan_with("plan_conversion", count == 1 ? "positive" : "where", types, count, to, plan);
}

void gp_times_plan_release(gp_times_plan *plan) {
    for (int k = 0; k < GP_MAX_INPUTS; k++) Py_CLEAR(plan->reads[k]);
    Py_CLEAR(plan->result);
}
