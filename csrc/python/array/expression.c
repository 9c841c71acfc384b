#include "python/array/expression.h"

#include "python/array/input.h"

typedef struct gp_expression {
    struct gp_expression *earlier;
    gp_source source;
    PyObject *listed; // which keeps the leaves' dtypes alive
} expression;

static PyObject *lazy_type;

bool gp_is_lazy(PyObject *object) { return (PyObject *)Py_TYPE(object) == lazy_type; }

int gp_array_from_layout(PyObject *layout, gp_array *array) {
    PyObject *descr = NULL, *shape = NULL, *strides = NULL, *device = NULL, *base = NULL;
    if (!PyArg_ParseTuple(layout, "O!OOOO", &PyArrayDescr_Type, &descr, &shape, &strides, &device,
                          &base))
        return -1;
    int64_t sizes[GP_MAX_DIMS], steps[GP_MAX_DIMS];
    const int ndim = gp_parse_shape(shape, sizes);
    GP_CHECK(ndim < 0 ? -1 : gp_parse_shape(strides, steps));
    array->outline = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(descr), ndim,
                                          sizes, steps, GP_VIRTUAL, 0, NULL);
    if (array->outline == NULL) return -1;
    array->object = Py_NewRef(layout);
    array->view = (PyArrayObject *)array->outline;
    // The base tells whether NaNs stand for nulls.
    if (base != Py_None) GP_CHECK(PyArray_SetBaseObject(array->view, Py_NewRef(base)));
    gp_queue home = {.device = GP_HOST};
    if (device != Py_None) GP_CHECK(gp_choose_home(device, &home));
    array->place = home.device;
    return gp_dtype_of(PyArray_DESCR(array->view), &array->dtype);
}

// ---- Opening an expression ----

// The whole array of which a leaf is a view.
static int open_origin(gp_expressions *all, PyObject *origin, gp_tensor *whole) {
    if (PyTuple_Check(origin)) {
        const gp_source *file = NULL;
        GP_CHECK(gp_dataset_open(&all->datasets, origin, &file));
        *whole = file->whole;
        return 0;
    }
    gp_array *array = &all->leaves[all->leaf_count++];
    *array = (gp_array){0};
    GP_CHECK(gp_array_from_input(origin, array));
    gp_array_describe(array, whole);
    return 0;
}

static int open_leaf(gp_expressions *all, PyObject *listed, gp_tensor *leaf) {
    PyObject *origin = NULL, *descr = NULL, *shape = NULL, *strides = NULL;
    long long offset = 0;
    if (!PyArg_ParseTuple(listed, "OO!LOO", &origin, &PyArrayDescr_Type, &descr, &offset, &shape,
                          &strides))
        return -1;
    GP_CHECK(open_origin(all, origin, leaf));
    const gp_addresses room = gp_tensor_bounds(leaf);
    gp_dtype dtype;
    GP_CHECK(gp_dtype_of((PyArray_Descr *)descr, &dtype));
    GP_CHECK(leaf->ndim = gp_parse_shape(shape, leaf->shape));
    GP_CHECK(gp_parse_shape(strides, leaf->strides));
    leaf->data += offset;
    const gp_addresses used = gp_tensor_bounds(leaf);
    if (dtype == leaf->dtype &&
        (used.high == 0 || (room.low <= used.low && used.high <= room.high)))
        return 0;
    return GP_RAISE(PyExc_ValueError,
                    "a source of this expression has changed its size or dtype since it was given");
}

// A step is the number of a leaf, or else the bytes of an instruction and its inputs.
static int parse_step(PyObject *step, const gp_source *source, gp_instruction *i) {
    if (PyLong_Check(step)) {
        i->spec.leaf = (int)PyLong_AsLong(step);
        i->dtype = source->leaves[i->spec.leaf].dtype;
        return 0;
    }
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    int inputs[GP_MAX_INPUTS] = {0};
    if (!PyArg_ParseTuple(step, "y#i|ii", &bytes, &size, inputs, inputs + 1, inputs + 2)) return -1;
    memcpy(i, bytes, gp_min(size, sizeof *i));
    memcpy(i->inputs, inputs, sizeof inputs);
    return 0;
}

static int open_listed(gp_expressions *all, expression *e, gp_array *array) {
    PyObject *layout = NULL, *leaves = NULL, *steps = NULL;
    if (!PyArg_ParseTuple(e->listed, "OO!O!", &layout, &PyList_Type, &leaves, &PyList_Type, &steps))
        return -1;
    GP_CHECK(gp_array_from_layout(layout, array));
    gp_source *source = &e->source;
    source->leaf_count = (int)PyList_Size(leaves);
    source->count = (int)PyList_Size(steps);
    source->leaves = PyMem_Malloc(source->leaf_count * sizeof *source->leaves);
    source->instructions = PyMem_Calloc(source->count, sizeof *source->instructions);
    gp_array *more =
        PyMem_Realloc(all->leaves, (all->leaf_count + source->leaf_count) * sizeof *more);
    if (more != NULL) all->leaves = more;
    if (source->leaves == NULL || source->instructions == NULL || more == NULL)
        return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    for (int k = 0; k < source->leaf_count; k++)
        GP_CHECK(open_leaf(all, PyList_GetItem(leaves, k), &source->leaves[k]));
    for (int k = 0; k < source->count; k++)
        GP_CHECK(parse_step(PyList_GetItem(steps, k), source, &source->instructions[k]));
    gp_array_describe(array, &source->whole);
    gp_source_arrange(source);
    array->source = source;
    return 0;
}

// Steals the reference to `listed`.
static int open_expression(PyObject *listed, gp_expressions **all, gp_array *array) {
    if (*all == NULL) *all = PyMem_Calloc(1, sizeof **all);
    expression *e = *all == NULL ? NULL : PyMem_Calloc(1, sizeof *e);
    if (e == NULL) {
        Py_DECREF(listed);
        return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    }
    e->earlier = (*all)->latest;
    e->listed = listed;
    (*all)->latest = e;
    return open_listed(*all, e, array);
}

int gp_array_from_stream(PyObject *object, gp_expressions **all, gp_array *array) {
    if (!gp_is_lazy(object)) GP_CHECK(gp_array_take_as_it_is(object, array));
    if (array->object != NULL) return 0;
    PyObject *listed = gp_is_plain_input(object) ? Py_NewRef(Py_None)
                                                 : gp_call_python("gpuprim._array._expression",
                                                                  "to_stream", object, NULL, NULL);
    if (listed == NULL) return -1;
    if (listed == Py_None) return gp_discard(listed) | gp_array_convert(object, array);
    GP_CHECK(open_expression(listed, all, array));
    // Whoever passes the operand on to another call passes what was given.
    Py_DECREF(array->object);
    array->object = Py_NewRef(object);
    return 0;
}

int gp_expressions_release(gp_expressions *all) {
    if (all == NULL) return 0;
    int status = 0;
    while (all->leaf_count > 0) status |= gp_array_release(&all->leaves[--all->leaf_count]);
    gp_datasets_close(&all->datasets);
    while (all->latest != NULL) {
        expression *e = all->latest;
        all->latest = e->earlier;
        Py_DECREF(e->listed);
        PyMem_Free(e->source.leaves);
        PyMem_Free(e->source.instructions);
        PyMem_Free(e);
    }
    PyMem_Free(all->leaves);
    PyMem_Free(all);
    return status;
}

bool gp_expression_may_replace(const gp_array *expression, const gp_array *out) {
    const gp_source *source = expression->source;
    if (!PyArray_SAMESHAPE(expression->view, out->view)) return false;
    // The leaves have the expression's dimensions as gp_source_arrange left them.
    gp_tensor target;
    int order[GP_MAX_DIMS];
    gp_memory_order(gp_array_describe(out, &target)->ndim, PyArray_STRIDES(expression->view),
                    order);
    gp_tensor_permute(&target, order);
    if (!gp_tensor_reshape(&target, source->whole.ndim, source->whole.shape)) return false;
    for (const gp_tensor *t = source->leaves; t < source->leaves + source->leaf_count; t++) {
        bool coincides =
            t->data == target.data && gp_dtype_size(t->dtype) == gp_dtype_size(out->dtype);
        for (int dim = 0; dim < t->ndim; dim++)
            coincides &= t->shape[dim] == 1 || t->strides[dim] == target.strides[dim];
        if (!coincides && gp_addresses_meet(gp_tensor_bounds(t), gp_array_bounds(out)))
            return false;
    }
    return true;
}

PyObject *gp_extreme_of(const gp_array *array, bool is_greatest) {
    if (array->source != NULL)
        return gp_call_python("gpuprim", is_greatest ? "max" : "min", array->object, NULL, NULL);
    return (is_greatest ? PyArray_Max : PyArray_Min)(array->view, NPY_RAVEL_AXIS, NULL);
}

static PyObject *set_lazy_type(PyObject *module, PyObject *type) {
    lazy_type = Py_NewRef(type);
    return Py_NewRef(Py_None);
}

PyMethodDef gp_expression_methods[] = {{"set_lazy_type", set_lazy_type, METH_O, NULL}, {0}};
