// Loading PTX into the simulator, and running its kernels on arrays in host memory.
#include "python/ops/sizes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/bits.h"
#include "python/array/claim.h"
#include "python/array/device_array.h"
#include "python/array/input.h"
#include "python/base/float_mode.h"
#include "python/base/memory.h"
#include "python/base/progress.h"
#include "simulator/simulator.h"

// ---- Modules ----

static const char module_name[] = "gpuprim.simulated_module";

static int check_ptx(gp_status status) {
    return status == GP_BAD_VALUE ? gp_raise_failure_as("CompileError") : gp_check_status(status);
}

static void unload(PyObject *capsule) { gp_sim_unload(PyCapsule_GetPointer(capsule, module_name)); }

// load_ptx(ptx, source=None) gives a module, which is unloaded when it is dropped.
static PyObject *load_ptx(PyObject *self, PyObject *args) {
    const char *ptx = NULL, *source = NULL;
    Py_ssize_t bytes = 0;
    gp_sim_module *module = NULL;
    gp_status status = GP_OK;
    if (!PyArg_ParseTuple(args, "s#|z", &ptx, &bytes, &source)) return NULL;
    GP_WITHOUT_GIL(status = gp_sim_load(ptx, bytes, source, &module));
    if (check_ptx(status) < 0) return NULL;
    PyObject *capsule = PyCapsule_New(module, module_name, unload);
    if (capsule == NULL) gp_sim_unload(module);
    return capsule;
}

static int find_kernel(PyObject *capsule, const char *symbol, const gp_sim_kernel **kernel) {
    gp_sim_module *module = PyCapsule_GetPointer(capsule, module_name);
    gp_status status = GP_OK;
    if (module == NULL) return -1;
    GP_WITHOUT_GIL(status = gp_sim_find(module, symbol, kernel));
    return check_ptx(status);
}

// decode_simulated(module, symbol) decodes a kernel without running it, and gives its address.
static PyObject *decode_simulated(PyObject *self, PyObject *args) {
    PyObject *module = NULL;
    const char *symbol = NULL;
    const gp_sim_kernel *kernel = NULL;
    if (!PyArg_ParseTuple(args, "Os", &module, &symbol) || find_kernel(module, symbol, &kernel) < 0)
        return NULL;
    return PyLong_FromVoidPtr((void *)kernel);
}

// simulated_variable(module, symbol, writable=True) gives its memory as a DeviceArray of bytes.
static PyObject *simulated_variable(PyObject *self, PyObject *args) {
    PyObject *capsule = NULL;
    const char *symbol = NULL;
    int is_writable = 1;
    if (!PyArg_ParseTuple(args, "Os|p", &capsule, &symbol, &is_writable)) return NULL;
    const gp_sim_module *module = PyCapsule_GetPointer(capsule, module_name);
    gp_sim_array variable;
    if (module == NULL || check_ptx(gp_sim_variable(module, symbol, &variable)) < 0) return NULL;
    const npy_intp bytes = variable.bytes;
    const gp_layout layout = {gp_descr_of(GP_U8), 1, &bytes, NULL, bytes};
    if (layout.descr == NULL) return NULL;
    PyObject *view = gp_view_of(variable.data, &layout, Py_NewRef(capsule));
    Py_DECREF((PyObject *)layout.descr);
    if (view != NULL && !is_writable)
        PyArray_CLEARFLAGS((PyArrayObject *)view, NPY_ARRAY_WRITEABLE);
    return gp_device_array_wrap(view, GP_CPU);
}

// ---- Arguments ----

enum { MOST_ARGUMENTS = 128, NAME_BYTES = 64 };

typedef struct pointer {
    gp_array array;
    int place;        // among the arguments, from 0
    int item_bytes;   // the unit of its indices in messages
    uint64_t address; // the parameter's value
} pointer;

typedef struct request {
    PyObject *read_only, *item_bytes; // or NULL
    gp_sim_launch launch;
    gp_sim_outcome outcome;
    int pointer_count;
    pointer pointers[MOST_ARGUMENTS];
    int variable_count;
    gp_array *variables;
    gp_use *uses; // one for each pointer, and then for each variable
    void *values[MOST_ARGUMENTS];
    gp_sim_array arrays[MOST_ARGUMENTS];
    char names[MOST_ARGUMENTS][NAME_BYTES];
} request;

static int take_pointer(request *r, int place, PyObject *value) {
    pointer *p = &r->pointers[r->pointer_count];
    gp_use *use = &r->uses[r->pointer_count++];
    p->place = place;
    r->values[place] = &p->address;
    GP_CHECK(gp_array_from_input(value, &p->array));
    if (p->array.place >= 0)
        return GP_RAISE(PyExc_ValueError, "the simulator cannot reach an array on a GPU");
    PyObject *number = PyLong_FromLong(place);
    if (number == NULL) return -1;
    const int is_const = r->read_only == NULL ? 0 : PySequence_Contains(r->read_only, number);
    PyObject *unit = r->item_bytes == NULL ? NULL : PyDict_GetItem(r->item_bytes, number);
    Py_DECREF(number);
    p->item_bytes = (int)(unit != NULL ? PyLong_AsLong(unit) : PyArray_ITEMSIZE(p->array.view));
    *use = (gp_use){&p->array, is_const == 0 && PyArray_ISWRITEABLE(p->array.view)};
    return PyErr_Occurred() ? -1 : 0;
}

// They are claimed with the arguments, so that launches from several threads take turns, as they
// would on a GPU's stream.
static int take_variables(request *r, PyObject *variables) {
    for (Py_ssize_t k = 0; k < PyTuple_Size(variables); k++) {
        gp_array *array = &r->variables[r->variable_count++];
        GP_CHECK(gp_array_from_input(PyTuple_GetItem(variables, k), array));
        r->uses[r->pointer_count + k] = (gp_use){array, true};
    }
    return 0;
}

static int take_arguments(request *r, PyObject *arguments) {
    const gp_sim_attributes kernel = gp_sim_describe(r->launch.kernel);
    if (kernel.parameters > MOST_ARGUMENTS)
        return GP_RAISE(PyExc_ValueError, "the kernel has over %d parameters", MOST_ARGUMENTS);
    if (PyTuple_Size(arguments) != kernel.parameters)
        return GP_RAISE(PyExc_TypeError, "the kernel takes %d arguments, not %zd",
                        kernel.parameters, PyTuple_Size(arguments));
    for (int k = 0; k < kernel.parameters; k++) {
        PyObject *value = PyTuple_GetItem(arguments, k);
        const bool is_packed = PyBytes_Check(value);
        const Py_ssize_t bytes = is_packed ? PyBytes_Size(value) : (Py_ssize_t)sizeof(uint64_t);
        if (bytes != kernel.parameter_bytes[k])
            return GP_RAISE(PyExc_TypeError, "argument %d takes %d bytes, not %zd", k + 1,
                            kernel.parameter_bytes[k], bytes);
        if (is_packed)
            r->values[k] = PyBytes_AsString(value);
        else
            GP_CHECK(take_pointer(r, k, value));
    }
    return 0;
}

// The memory that an argument spans.
typedef struct span {
    char *start;
    int64_t bytes;
    int pointer;
} span;

static span span_of(const request *r, int k) {
    const gp_addresses bounds = gp_array_bounds(&r->pointers[k].array);
    char *data = PyArray_DATA(r->pointers[k].array.view);
    const int64_t bytes = bounds.high - bounds.low;
    return (span){bytes == 0 ? data : data - ((intptr_t)data - bounds.low), bytes, k};
}

// By address. Of those that start together, the longest is first, and then the first argument.
static int compare_spans(const void *first, const void *second) {
    const span *a = first, *b = second;
    if (a->start != b->start) return (uintptr_t)a->start < (uintptr_t)b->start ? -1 : 1;
    return a->bytes != b->bytes ? (a->bytes > b->bytes ? -1 : 1) : a->pointer - b->pointer;
}

// Arguments that overlap become one array, so that a race between them is seen.
static void lay_out_arrays(request *r) {
    span spans[MOST_ARGUMENTS];
    for (int k = 0; k < r->pointer_count; k++) spans[k] = span_of(r, k);
    qsort(spans, r->pointer_count, sizeof *spans, compare_spans);
    gp_sim_array *array = NULL;
    int first_place = 0;
    for (const span *s = spans; s < spans + r->pointer_count; s++) {
        pointer *p = &r->pointers[s->pointer];
        const int64_t offset = array == NULL ? 0 : (intptr_t)s->start - (intptr_t)array->data;
        if (array == NULL || offset >= gp_max(array->bytes, 1)) {
            char *name = r->names[r->launch.array_count];
            array = &r->arrays[r->launch.array_count++];
            first_place = p->place;
            (void)snprintf(name, NAME_BYTES, "argument %d", first_place + 1);
            *array = (gp_sim_array){
                gp_sim_address(s->start), s->start, s->bytes, name, p->item_bytes, true};
        } else if (offset + s->bytes > array->bytes) {
            array->bytes = offset + s->bytes;
            (void)snprintf(r->names[array - r->arrays], NAME_BYTES,
                           "the memory from argument %d to argument %d", first_place + 1,
                           p->place + 1);
        }
        array->is_read_only &= !r->uses[s->pointer].writes;
        p->address = array->address + ((char *)PyArray_DATA(p->array.view) - array->data);
    }
}

// ---- The outcome ----

// An exception that is already set stays.
static int print(const gp_sim_outcome *outcome) {
    if (outcome->printed_bytes == 0) return 0;
    PyObject *earlier[3];
    PyErr_Fetch(&earlier[0], &earlier[1], &earlier[2]);
    PyObject *text =
        PyUnicode_DecodeUTF8(outcome->printed, (Py_ssize_t)outcome->printed_bytes, "replace");
    PyObject *stdout_ = PySys_GetObject("stdout");
    int status = text == NULL ? -1 : 0;
    if (status == 0 && stdout_ != NULL && stdout_ != Py_None)
        status = PyFile_WriteObject(text, stdout_, Py_PRINT_RAW);
    Py_XDECREF(text);
    if (earlier[0] != NULL) PyErr_Restore(earlier[0], earlier[1], earlier[2]);
    return status;
}

static PyObject *counts_by_line(const gp_sim_outcome *outcome) {
#define FORMAT(name) "sL"
#define ITEM(name) , #name, (long long)outcome->lines[k].name
    PyObject *lines = PyDict_New();
    for (int k = 0; k < outcome->line_count && lines != NULL; k++) {
        if (outcome->lines[k].instructions == 0) continue;
        PyObject *counts = Py_BuildValue("{" GP_SIM_COUNTERS(FORMAT) "}" GP_SIM_COUNTERS(ITEM));
        PyObject *line = counts == NULL ? NULL : PyLong_FromLong(k);
        if (line == NULL || PyDict_SetItem(lines, line, counts) < 0) Py_CLEAR(lines);
        Py_XDECREF(counts);
        Py_XDECREF(line);
    }
    return lines;
}

// ---- The launch ----

static gp_status run_task(const gp_queue *queue, const void *spec) {
    request *r = *(request *const *)spec;
    gp_float_mode mode = {0};
    gp_use_default_float_mode(&mode);
    const gp_status status = gp_sim_run(&r->launch, &r->outcome);
    gp_restore_float_mode(&mode);
    return status;
}

static int run(request *r) {
    const gp_queue queue = {&gp_cpu_engine, GP_CPU, NULL};
    const bool updates = false; // a launch that is stopped rolls back
    PyObject *postponed = NULL;
    gp_claim claim;
    GP_CHECK(gp_claim_begin(&claim, r->uses, r->pointer_count + r->variable_count));
    const int status =
        gp_claim_end(&claim, gp_perform_interruptibly(&queue, run_task, &r, r->launch.progress,
                                                      &updates, &postponed));
    if (status < 0 && r->outcome.fault.kind != GP_SIM_NO_FAULT &&
        PyErr_ExceptionMatches(PyExc_RuntimeError))
        gp_raise_fault(&r->outcome.fault);
    return print(&r->outcome) | status;
}

static int take_sizes(request *r, PyObject *symbol, PyObject *sizes) {
    gp_launch l = {0};
    const gp_function limits = {NULL, gp_sim_describe(r->launch.kernel).most_threads, INT32_MAX};
    GP_CHECK(gp_parse_sizes(symbol, sizes, &l));
    GP_CHECK(gp_check_sizes(symbol, &l, &limits));
    if ((uint64_t)l.grid[0] * l.grid[1] * l.grid[2] > UINT32_MAX)
        return GP_RAISE(PyExc_ValueError, "the simulator runs fewer than 2**32 blocks");
    memcpy(r->launch.grid, l.grid, sizeof l.grid);
    memcpy(r->launch.block, l.block, sizeof l.block);
    r->launch.shared_bytes = l.shared_bytes;
    return 0;
}

static int launch(request *r, PyObject *module, PyObject *symbol, PyObject *sizes,
                  PyObject *arguments, PyObject *variables) {
    const char *name = PyUnicode_AsUTF8AndSize(symbol, NULL);
    if (name == NULL) return -1;
    GP_CHECK(find_kernel(module, name, &r->launch.kernel));
    GP_CHECK(take_sizes(r, symbol, sizes));
    const Py_ssize_t variable_count = variables == NULL ? 0 : PyTuple_Size(variables);
    r->variables = PyMem_Calloc(variable_count, sizeof *r->variables);
    r->uses = PyMem_Calloc(MOST_ARGUMENTS + variable_count, sizeof *r->uses);
    if (r->variables == NULL || r->uses == NULL) return PyErr_NoMemory(), -1;
    GP_CHECK(take_arguments(r, arguments));
    if (variables != NULL) GP_CHECK(take_variables(r, variables));
    lay_out_arrays(r);
    return run(r);
}

// simulate(module, symbol, (grid, block[, shared_bytes]), arguments, *, read_only=(),
//          item_bytes={}, variables=(), resident_blocks=0, cooperative=False, trial=False)
// Each argument is the `bytes` of a value, or an array to point at, which the kernel may write
// unless its index is in `read_only`. Messages count its elements, or units of `item_bytes[index]`.
// `variables` are the module's, as arrays. A trial changes no memory, and gives {line: {counter:
// count}}.
static PyObject *simulate(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"",
                            "",
                            "",
                            "",
                            "read_only",
                            "item_bytes",
                            "variables",
                            "resident_blocks",
                            "cooperative",
                            "trial",
                            NULL};
    PyObject *module = NULL, *symbol = NULL, *sizes = NULL, *given = NULL;
    PyObject *read_only = NULL, *item_bytes = NULL, *variables = NULL;
    int resident_blocks = 0, is_cooperative = 0, is_trial = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OUOO|$OO!O!ipp", names, &module, &symbol,
                                     &sizes, &given, &read_only, &PyDict_Type, &item_bytes,
                                     &PyTuple_Type, &variables, &resident_blocks, &is_cooperative,
                                     &is_trial))
        return NULL;
    request *r = PyMem_Calloc(1, sizeof *r);
    if (r == NULL) return PyErr_NoMemory();
    r->read_only = read_only, r->item_bytes = item_bytes;
    gp_progress progress = {.poll = gp_poll};
    r->launch = (gp_sim_launch){.arguments = r->values,
                                .arrays = r->arrays,
                                .resident_blocks = resident_blocks,
                                .is_cooperative = is_cooperative,
                                .counts = is_trial,
                                .rolls_back = true,
                                .is_trial = is_trial,
                                .progress = &progress};
    PyObject *arguments = PySequence_Tuple(given);
    PyObject *result =
        arguments == NULL || launch(r, module, symbol, sizes, arguments, variables) < 0
            ? NULL
            : counts_by_line(&r->outcome);
    gp_sim_release(&r->outcome);
    while (r->pointer_count > 0)
        if (gp_array_release(&r->pointers[--r->pointer_count].array) < 0) Py_CLEAR(result);
    while (r->variable_count > 0)
        if (gp_array_release(&r->variables[--r->variable_count]) < 0) Py_CLEAR(result);
    Py_XDECREF(arguments);
    PyMem_Free(r->variables);
    PyMem_Free(r->uses);
    PyMem_Free(r);
    return result;
}

PyMethodDef gp_simulate_methods[] = {
    {"load_ptx", load_ptx, METH_VARARGS, NULL},
    {"decode_simulated", decode_simulated, METH_VARARGS, NULL},
    {"simulated_variable", simulated_variable, METH_VARARGS, NULL},
    {"simulate", (PyCFunction)(void (*)(void))simulate, METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};
