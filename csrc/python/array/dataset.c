// Slabs are read on the call's own thread, which takes the GIL back for that. Another thread could
// deadlock, since h5py has a lock of its own that the caller may be holding.
#include "python/array/dataset.h"

// The fields of a Dataset.
enum { ARRAY, SHAPE, DTYPE, CHUNKS };

typedef struct gp_dataset {
    struct gp_dataset *earlier;
    PyObject *described;
    gp_file file;
    gp_source source;
} dataset;

int gp_parse_shape(PyObject *tuple, int64_t *sizes) {
    return PyArray_IntpFromSequence(tuple, sizes, GP_MAX_DIMS);
}

// A failure leaves the file's own exception set.
static gp_status read_slab(void *context, const int64_t *first, const int64_t *end,
                           gp_tensor *elements, void **handle) {
    const dataset *d = context;
    const int ndim = d->source.whole.ndim;
    const PyGILState_STATE gil = PyGILState_Ensure();
    gp_array slab = {0};
    const int status = gp_array_take(PyObject_CallMethod(d->described, "read", "NN",
                                                         PyArray_IntTupleFromIntp(ndim, first),
                                                         PyArray_IntTupleFromIntp(ndim, end)),
                                     &slab);
    if (status == 0) gp_array_describe(&slab, elements);
    if (status < 0) Py_CLEAR(slab.object);
    *handle = slab.object;
    PyGILState_Release(gil);
    return status < 0 ? GP_INTERRUPTED : GP_OK;
}

static void release_slab(void *handle) {
    const PyGILState_STATE gil = PyGILState_Ensure();
    Py_DECREF((PyObject *)handle);
    PyGILState_Release(gil);
}

static int is_same(PyObject *a, PyObject *b) {
    int same = PyTuple_GetItem(a, ARRAY) == PyTuple_GetItem(b, ARRAY);
    for (int field = SHAPE; same > 0 && field <= DTYPE; field++)
        same =
            PyObject_RichCompareBool(PyTuple_GetItem(a, field), PyTuple_GetItem(b, field), Py_EQ);
    return same;
}

static int describe(dataset *d) {
    gp_tensor *whole = &d->source.whole;
    PyArray_Descr *descr = (PyArray_Descr *)PyTuple_GetItem(d->described, DTYPE);
    GP_CHECK(gp_dtype_of(descr, &whole->dtype));
    GP_CHECK(whole->ndim = gp_parse_shape(PyTuple_GetItem(d->described, SHAPE), whole->shape));
    GP_CHECK(gp_parse_shape(PyTuple_GetItem(d->described, CHUNKS), d->file.chunk));
    gp_tensor_lay_out(whole, whole->ndim, whole->shape);
    whole->data = GP_VIRTUAL;
    whole->swapped = !PyArray_ISNBO(descr->byteorder);
    whole->on_host = true;
    whole->source = &d->source;
    return 0;
}

int gp_dataset_open(gp_datasets *datasets, PyObject *described, const gp_source **source) {
    for (const dataset *d = datasets->latest; d != NULL; d = d->earlier) {
        const int same = is_same(d->described, described);
        *source = &d->source;
        if (same != 0) return same < 0 ? -1 : 0;
    }
    dataset *d = PyMem_Malloc(sizeof *d);
    if (d == NULL) return GP_RAISE(gp_out_of_memory_error, "host memory ran out");
    *d = (dataset){datasets->latest,
                   Py_NewRef(described),
                   {.cache = &datasets->cache, read_slab, release_slab, d},
                   {.file = &d->file}};
    datasets->latest = d;
    datasets->cache.file_count++;
    *source = &d->source;
    return describe(d);
}

void gp_datasets_close(gp_datasets *datasets) {
    gp_slab_cache_clear(&datasets->cache);
    while (datasets->latest != NULL) {
        dataset *d = datasets->latest;
        datasets->latest = d->earlier;
        Py_DECREF(d->described);
        PyMem_Free(d);
    }
}
