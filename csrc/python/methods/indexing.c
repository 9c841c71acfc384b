#include "python/methods/indexing.h"

#include "python/base/errors.h"
#include "python/call/algorithm.h"
#include "python/call/transfer.h"
#include "python/methods/views.h"
#include "python/ops/assignment.h"
#include "runtime/ops/subscript.h"

// ---- Reading an index ----

// An index has *parts*. Slices, None and the ellipsis are *markers*, and a part that is neither one
// of those nor an integer is a *key*: an array, or something to make one of.
enum { MOST_PARTS = 2 * GP_MAX_DIMS };
typedef enum part_kind { MARKER, INTEGER, KEY } part_kind;

typedef struct parsed_index {
    int count, key_count;
    PyObject *parts[MOST_PARTS]; // borrowed
    part_kind kinds[MOST_PARTS];
    int spans[MOST_PARTS]; // the dimensions of each part in the basic view; not an ellipsis's
    bool has_ellipsis;
    bool has_0d_array; // of integers, after which NumPy gives a copy
    // A marker lies between two other parts. NumPy then puts the keys' dimensions first.
    bool is_separated;
} parsed_index;

static part_kind kind_of(PyObject *part, bool *has_0d_array) {
    if (part == Py_Ellipsis || part == Py_None || PySlice_Check(part)) return MARKER;
    PyArrayObject *view = gp_is_device_array(part)   ? gp_view_in(part)
                          : PyArray_CheckExact(part) ? (PyArrayObject *)part
                                                     : NULL;
    if (view == NULL) {
        const bool is_integer = PyIndex_Check(part) && !PyBool_Check(part) &&
                                (PyArray_IsScalar(part, Integer) ||
                                 (!PySequence_Check(part) && !PyMapping_Check(part)));
        return is_integer ? INTEGER : KEY;
    }
    *has_0d_array |= !gp_is_device_array(part) || gp_standing_of(part) == GP_ARRAY;
    return PyArray_NDIM(view) == 0 && PyArray_ISINTEGER(view) ? INTEGER : KEY;
}

static int parse(PyObject *given, parsed_index *index) {
    const Py_ssize_t count = PyTuple_Check(given) ? PyTuple_Size(given) : 1;
    if (count > MOST_PARTS) return GP_RAISE(PyExc_IndexError, "too many indices: %zd", count);
    index->count = (int)count;
    index->key_count = 0;
    index->has_ellipsis = index->has_0d_array = index->is_separated = false;
    for (int k = 0, last = -1; k < count; k++) {
        PyObject *part = index->parts[k] = PyTuple_Check(given) ? PyTuple_GetItem(given, k) : given;
        index->kinds[k] = kind_of(part, &index->has_0d_array);
        index->spans[k] = part == Py_None || PySlice_Check(part);
        index->has_ellipsis |= part == Py_Ellipsis;
        index->key_count += index->kinds[k] == KEY;
        if (index->kinds[k] == MARKER) continue;
        index->is_separated |= last >= 0 && last != k - 1;
        last = k;
    }
    return 0;
}

// The view that the markers and integers give, with whole axes in place of the keys. An ellipsis
// keeps NumPy from reading an element. It waits for an integer that is on a GPU.
static PyObject *basic_view(PyObject *self, const parsed_index *index) {
    int count = !index->has_ellipsis, filled = 0;
    for (int k = 0; k < index->count; k++) count += index->kinds[k] == KEY ? index->spans[k] : 1;
    PyObject *parts = PyTuple_New(count);
    for (int k = 0; k < index->count + !index->has_ellipsis; k++) {
        const part_kind kind = k == index->count ? MARKER : index->kinds[k];
        PyObject *given = k == index->count ? Py_Ellipsis : index->parts[k];
        for (int left = kind == KEY ? index->spans[k] : 1; left > 0 && parts != NULL; left--) {
            PyObject *part = kind == KEY      ? PySlice_New(NULL, NULL, NULL)
                             : kind == MARKER ? Py_NewRef(given)
                                              : PyNumber_Index(given);
            if (part == NULL || PyTuple_SetItem(parts, filled++, part) < 0) Py_CLEAR(parts);
        }
    }
    PyObject *view = parts == NULL ? NULL : PyObject_GetItem((PyObject *)gp_view_in(self), parts);
    Py_XDECREF(parts);
    return gp_device_array_wrap(view, gp_device_of(self));
}

// ---- Keys, which become the columns of a call, and the indices of a selection ----

static int read_key(PyObject *part, gp_array *key) {
    const bool is_scalar = PyUnicode_Check(part) || PyBytes_Check(part) || PyFloat_Check(part) ||
                           PyComplex_Check(part);
    if (!is_scalar && gp_array_from_input(part, key) == 0)
        return gp_check_integers(key, part, PyExc_IndexError, "indices that are not bools");
    if (is_scalar)
        return GP_RAISE(PyExc_IndexError,
                        "an index must be an integer, a slice or an array, not %R", Py_TYPE(part));
    // Another library's array keeps its own refusal, as for a mask or units.
    if (!PyErr_ExceptionMatches(PyExc_TypeError) && !PyErr_ExceptionMatches(PyExc_OverflowError))
        return -1;
    PyObject *refusal = gp_take_exception();
    if (PyArray_CheckExact(part) || !PyObject_HasAttrString(part, "__array__"))
        PyErr_Format(PyExc_IndexError, "this %R is no array of integers or bools: %S",
                     Py_TYPE(part), refusal);
    else
        PyErr_SetObject((PyObject *)Py_TYPE(refusal), refusal);
    Py_DECREF(refusal);
    return -1;
}

static int read_keys(gp_call *call, parsed_index *index) {
    call->columns = PyMem_Calloc(index->key_count, sizeof *call->columns);
    if (call->columns == NULL) return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    for (int k = 0; k < index->count; k++) {
        if (index->kinds[k] != KEY) continue;
        gp_array *key = &call->columns[call->column_count++];
        GP_CHECK(read_key(index->parts[k], key));
        GP_CHECK(gp_call_join(call, key->place));
        index->spans[k] = key->dtype == GP_BOOL ? PyArray_NDIM(key->view) : 1;
    }
    return 0;
}

// As in NumPy, a dimension of size 0 in a mask fits any axis.
static int check_mask(const gp_selection *s, const gp_index *mask) {
    for (int dim = 0; dim < mask->axis_count; dim++) {
        const long long size = mask->values.shape[dim], wanted = s->array.shape[mask->axis + dim];
        if (size != wanted && size != 0)
            return GP_RAISE(PyExc_IndexError,
                            "a mask has size %lld along axis %d, which has size %lld", size,
                            mask->named_axis + dim, wanted);
    }
    return 0;
}

// Finds the axes of the basic view that each key applies to. The selection has that view already.
static int place_keys(const gp_call *call, const parsed_index *index, gp_selection *s) {
    int ellipsis_span = s->array.ndim, axis = 0, named_axis = 0, kept = s->array.ndim, made = 0;
    for (int k = 0; k < index->count; k++) ellipsis_span -= index->spans[k];
    for (int k = 0; k < index->count; k++) {
        const int span = index->parts[k] == Py_Ellipsis ? ellipsis_span : index->spans[k];
        if (index->kinds[k] == KEY) {
            gp_index *key = &s->indices[s->count];
            key->axis = axis, key->axis_count = span, key->named_axis = named_axis;
            key->is_known_good = false;
            const bool is_mask =
                gp_array_describe(&call->columns[s->count++], &key->values)->dtype == GP_BOOL;
            if (is_mask) GP_CHECK(check_mask(s, key));
            kept -= span;
            made = (int)gp_max(made, is_mask ? 1 : key->values.ndim);
        }
        axis += span;
        named_axis += index->kinds[k] == INTEGER ? 1 : index->parts[k] == Py_None ? 0 : span;
    }
    s->place = index->is_separated ? 0 : s->indices->axis;
    if (kept + made <= GP_MAX_DIMS) return 0;
    return GP_RAISE(PyExc_IndexError, "the result would have %d dimensions, and the most is %d",
                    kept + made, GP_MAX_DIMS);
}

// Whether the basic view would be the array itself, as for d[i] and d[:, i].
static bool keeps_whole(const parsed_index *index, int ndim) {
    for (int k = 0; k < index->count; k++) {
        ndim -= index->spans[k];
        if (index->kinds[k] == KEY) continue;
        Py_ssize_t start = 0, stop = 0, step = 0;
        if (!PySlice_Check(index->parts[k]) ||
            PySlice_Unpack(index->parts[k], &start, &stop, &step) < 0 || start != 0 ||
            stop != PY_SSIZE_T_MAX || step != 1)
            return false;
    }
    return ndim >= 0;
}

// Replaces `view`, which is the call's one array so far, with the basic view. The caller passes
// s->indices to PyMem_Free.
static int open_selection(gp_call *call, parsed_index *index, gp_array *view, gp_selection *s) {
    GP_CHECK(read_keys(call, index));
    if (!keeps_whole(index, PyArray_NDIM(view->view))) {
        if (PyErr_Occurred()) return -1;
        GP_CHECK(gp_array_replace(view, basic_view(view->object, index)));
    }
    gp_array_describe(view, &s->array);
    s->indices = PyMem_Malloc(index->key_count * sizeof *s->indices);
    if (s->indices == NULL) return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    GP_CHECK(place_keys(call, index, s));
    return gp_call_choose_device(call, Py_None, false);
}

// ---- d[index] ----

static int get_items(gp_call *call, PyObject *self, parsed_index *index, gp_selection *s) {
    GP_CHECK(gp_call_open(call, &self, 1, Py_None));
    GP_CHECK(open_selection(call, index, &call->in[0], s));
    return gp_call_run_algorithm(call, gp_get_items, &(gp_subscript_arguments){.selection = s});
}

static PyObject *get_by_keys(PyObject *self, parsed_index *index) {
    gp_call call = {0};
    gp_selection s = {.mode = GP_FROM_END};
    const int status = get_items(&call, self, index, &s);
    PyMem_Free(s.indices);
    return gp_call_close(&call, status);
}

PyObject *gp_subscript(PyObject *self, PyObject *index) {
    parsed_index parsed;
    if (parse(index, &parsed) < 0) return NULL;
    if (parsed.key_count > 0) return get_by_keys(self, &parsed);
    PyObject *view = basic_view(self, &parsed);
    if (view == NULL) return NULL;
    const bool is_element = PyArray_NDIM(gp_view_in(view)) == 0 && !parsed.has_ellipsis;
    if (!is_element && !parsed.has_0d_array && gp_standing_of(self) == GP_ARRAY) return view;
    PyObject *copy = is_element ? gp_copy_scalar(view, GP_ELEMENT)
                                : gp_copy_to(view, gp_device_of(view), true, Py_None);
    Py_DECREF(view);
    return copy;
}

PyObject *gp_item(PyObject *self, Py_ssize_t index) {
    PyObject *number = PyLong_FromSsize_t(index);
    PyObject *item = number == NULL ? NULL : gp_subscript(self, number);
    Py_XDECREF(number);
    return item;
}

// ---- d[index] = value ----

static bool is_scalar(PyObject *value) {
    if (gp_is_device_array(value)) return PyArray_NDIM(gp_view_in(value)) == 0;
    return PyArray_IsAnyScalar(value) || PyArray_IsZeroDim(value);
}

// d[mask] = scalar is one elementwise pass, with no wait for the mask's count. A mask of rows that
// is on the host has no such wait to save, and its positions spare a pass over the other rows.
static bool suits_one_pass(const gp_selection *s, PyObject *value) {
    const gp_tensor *mask = &s->indices->values;
    return s->count == 1 && mask->dtype == GP_BOOL && is_scalar(value) &&
           gp_tensor_size(mask) > 0 &&
           (!mask->on_host || gp_tensor_size(mask) == gp_tensor_size(&s->array));
}

// The mask gains axes of size 1 after its own, so that it broadcasts to the target.
static int assign_where(const gp_call *call, const gp_selection *s, PyObject *value) {
    const gp_array *mask = call->columns;
    const int ndim = s->array.ndim - s->indices->axis;
    npy_intp shape[GP_MAX_DIMS];
    for (int dim = 0; dim < ndim; dim++)
        shape[dim] = dim < PyArray_NDIM(mask->view) ? PyArray_DIM(mask->view, dim) : 1;
    PyObject *padded = PyArray_Newshape(mask->view, &(PyArray_Dims){shape, ndim}, NPY_CORDER);
    if (mask->place != GP_HOST) padded = gp_device_array_wrap(padded, mask->place);
    const int status = padded == NULL ? -1 : gp_assign_checked(call->out.object, value, padded);
    Py_XDECREF(padded);
    return status;
}

static int set_items(gp_call *call, PyObject *self, parsed_index *index, PyObject *value,
                     gp_selection *s) {
    GP_CHECK(gp_call_open(call, NULL, 0, self));
    GP_CHECK(open_selection(call, index, &call->out, s));
    if (suits_one_pass(s, value)) return assign_where(call, s, value);
    gp_subscript_arguments a = {.selection = s};
    GP_CHECK(gp_call_add_values(call, value, &a.values));
    const gp_tensor *key = &s->indices->values;
    if (index->count == 1 && key->dtype == GP_BOOL && key->ndim == s->array.ndim &&
        gp_tensor_size(key) == gp_tensor_size(&s->array) && a.values.ndim > 1)
        return gp_raise_shape(PyExc_TypeError,
                              "a mask of the whole array takes 0-d or 1-d values, not the shape %R",
                              &call->in[0]);
    // A mask has become its positions before anything is written.
    for (int k = 0; k < s->count; k++)
        if (call->columns[k].dtype != GP_BOOL)
            GP_CHECK(gp_call_set_apart(call, &call->columns[k], &s->indices[k].values));
    return gp_call_run_algorithm(call, gp_set_items, &a);
}

static int set_by_keys(PyObject *self, parsed_index *index, PyObject *value) {
    gp_call call = {0};
    gp_selection s = {.mode = GP_FROM_END};
    const int status = set_items(&call, self, index, value, &s);
    PyMem_Free(s.indices);
    return gp_discard(gp_call_close(&call, status));
}

int gp_assign_subscript(PyObject *self, PyObject *index, PyObject *value) {
    if (value == NULL) return GP_RAISE(PyExc_ValueError, "elements of an array cannot be deleted");
    gp_array whole = {0};
    const int is_writable = gp_array_to_write(self, "the assignment's target", &whole);
    GP_CHECK(gp_array_release(&whole) | is_writable);
    parsed_index parsed;
    GP_CHECK(parse(index, &parsed));
    if (parsed.key_count > 0) return set_by_keys(self, &parsed, value);
    PyObject *target = basic_view(self, &parsed);
    const int status = target == NULL ? -1 : gp_assign_checked(target, value, NULL);
    Py_XDECREF(target);
    return status;
}
