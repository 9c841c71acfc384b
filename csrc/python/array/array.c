// Making, describing and releasing a gp_array.
#include "python/array/array.h"

#include "core/bits.h"
#include "python/array/device_array.h"
#include "python/base/buffer.h"
#include "python/base/devices.h"
#include "runtime/source.h"
#include "runtime/streams.h"

int gp_array_take(PyObject *object, gp_array *array) {
    if (object == NULL) return -1;
    array->object = object;
    if (gp_is_device_array(object)) {
        const gp_device_array *resident = (const gp_device_array *)object;
        array->view = resident->view;
        array->place = resident->device;
    } else {
        array->view = (PyArrayObject *)object;
        array->place = GP_HOST;
    }
    return gp_dtype_of(PyArray_DESCR(array->view), &array->dtype);
}

int gp_array_new(int place, PyArray_Descr *descr, int ndim, const npy_intp *shape, const int *order,
                 gp_array *array) {
    npy_intp strides[GP_MAX_DIMS];
    npy_intp bytes = PyDataType_ELSIZE(descr);
    bool empty = false;
    for (int k = ndim - 1; k >= 0; k--) {
        const int dim = order == NULL ? k : order[k];
        strides[dim] = bytes;
        empty |= shape[dim] == 0;
        if (__builtin_mul_overflow(bytes, gp_max(shape[dim], 1), &bytes))
            return GP_RAISE(gp_out_of_memory_error, "the result would take over 2**63 bytes");
    }
    const gp_layout layout = {descr, ndim, shape, strides, empty ? 0 : bytes};
    if (place == GP_HOST) return gp_array_take(gp_new_host_array(&layout), array);
    GP_CHECK(gp_check_native(descr));
    PyObject *view =
        place == GP_CPU ? gp_new_aligned_array(&layout) : gp_new_gpu_view(place, &layout);
    return gp_array_take(gp_device_array_wrap(view, place), array);
}

int gp_array_replace(gp_array *array, PyObject *object) {
    if (object != NULL && gp_array_release(array) < 0) Py_CLEAR(object);
    return gp_array_take(object, array);
}

// Makes the stream of the library that lent the array wait for our work on it.
static int hand_back(const gp_array *array) {
    gp_queue queue;
    GP_CHECK(gp_queue_of(array->place, &queue));
    void *ours = queue.stream;
    queue.stream = array->their_stream;
    return gp_check_status(queue.engine->streams->follow(&queue, ours, false));
}

int gp_array_release(gp_array *array) {
    int status = 0;
    if (array->has_their_stream) {
        PyObject *earlier[3];
        PyErr_Fetch(&earlier[0], &earlier[1], &earlier[2]);
        status = hand_back(array);
        if (earlier[0] != NULL) PyErr_Restore(earlier[0], earlier[1], earlier[2]);
    }
    array->has_their_stream = false;
    array->source = NULL;
    Py_CLEAR(array->outline);
    Py_CLEAR(array->object);
    return status;
}

gp_tensor *gp_array_describe(const gp_array *array, gp_tensor *tensor) {
    PyArrayObject *view = array->view;
    tensor->data = PyArray_DATA(view);
    tensor->dtype = array->dtype;
    tensor->unit = PyArray_DESCR(view);
    tensor->swapped = PyArray_ISBYTESWAPPED(view);
    tensor->on_host = array->place < 0;
    tensor->source = array->source;
    tensor->ndim = PyArray_NDIM(view);
    for (int dim = 0; dim < tensor->ndim; dim++) {
        tensor->shape[dim] = PyArray_DIM(view, dim);
        tensor->strides[dim] = PyArray_STRIDE(view, dim);
    }
    return tensor;
}

bool gp_array_is_plain(const gp_array *array) {
    PyArrayObject *view = array->view;
    uintptr_t addresses = (uintptr_t)PyArray_DATA(view);
    for (int dim = 0; dim < PyArray_NDIM(view); dim++)
        addresses |= PyArray_DIM(view, dim) > 1 ? PyArray_STRIDE(view, dim) : 0;
    return PyArray_ISNOTSWAPPED(view) && array->outline == NULL &&
           addresses % PyArray_ITEMSIZE(view) == 0;
}

int gp_check_has_truth(const gp_array *array) {
    if (array->dtype <= GP_BF16) return 0;
    return GP_RAISE(PyExc_TypeError, "%S cannot be tested for being non-zero",
                    PyArray_DESCR(array->view));
}

static gp_addresses bounds_of(const char *data, int64_t size, int ndim, const int64_t *shape,
                              const int64_t *strides) {
    gp_addresses b = {(intptr_t)data, (intptr_t)data + size};
    for (int dim = 0; dim < ndim; dim++) {
        if (shape[dim] == 0) return (gp_addresses){0, 0};
        intptr_t reach = (shape[dim] - 1) * strides[dim];
        *(reach < 0 ? &b.low : &b.high) += reach;
    }
    return b;
}

gp_addresses gp_array_bounds(const gp_array *array) {
    PyArrayObject *view = array->view;
    return bounds_of(PyArray_DATA(view), PyArray_ITEMSIZE(view), PyArray_NDIM(view),
                     PyArray_DIMS(view), PyArray_STRIDES(view));
}

gp_addresses gp_tensor_bounds(const gp_tensor *t) {
    return bounds_of(t->data, gp_dtype_size(t->dtype), t->ndim, t->shape, t->strides);
}

// With unified addressing, the host and all GPUs share one address space.
bool gp_arrays_overlap(const gp_array *a, const gp_array *b) {
    if (a->source == NULL && b->source != NULL) return gp_arrays_overlap(b, a);
    const gp_addresses other = gp_array_bounds(b);
    bool overlaps = a->source == NULL && gp_addresses_meet(gp_array_bounds(a), other);
    for (int k = 0; a->source != NULL && k < a->source->leaf_count; k++)
        overlaps |= gp_addresses_meet(gp_tensor_bounds(&a->source->leaves[k]), other);
    return overlaps;
}

int gp_raise_shapes(PyObject *exception, const char *format, int first_ndim, const npy_intp *first,
                    int second_ndim, const npy_intp *second) {
    PyObject *a = PyArray_IntTupleFromIntp(first_ndim, first);
    PyObject *b = a == NULL ? NULL : PyArray_IntTupleFromIntp(second_ndim, second);
    if (b != NULL) PyErr_Format(exception, format, a, b);
    Py_XDECREF(a);
    Py_XDECREF(b);
    return -1;
}

int gp_raise_shape(PyObject *exception, const char *format, const gp_array *array) {
    return gp_raise_shapes(exception, format, PyArray_NDIM(array->view), PyArray_DIMS(array->view),
                           0, NULL);
}
