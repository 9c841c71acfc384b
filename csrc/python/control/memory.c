// Making empty arrays, and giving idle memory back.
#include "python/array/array.h"

#include "core/bits.h"
#include "core/sample_sort.h"
#include "cuda/gpu.h"
#include "python/base/buffer.h"
#include "runtime/host_memory.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/coder.h"

typedef struct pinning {
    int device;
    char *pages;
    size_t bytes;
} pinning;

static gp_status pin(pinning *p) {
    char *pages = NULL;
    GP_TRY(gp_map_pages(p->bytes, &pages));
    gp_status status = gp_cuda_pin(p->device, pages, p->bytes);
    if (status == GP_OK)
        p->pages = pages;
    else
        gp_unmap_pages(pages, p->bytes);
    return status;
}

static void unpin(PyObject *capsule) {
    pinning *p = PyCapsule_GetPointer(capsule, NULL);
    if (p->pages != NULL) {
        gp_report_in_destructor(gp_cuda_unpin(p->device, p->pages, p->bytes));
        gp_unmap_pages(p->pages, p->bytes);
    }
    PyMem_Free(p);
}

// ---- What Python calls. A template is a NumPy array with the wanted shape and dtype. ----

// pinned_like(template, device)
static PyObject *pinned_like(PyObject *module, PyObject *args) {
    PyArrayObject *like = NULL;
    PyObject *device = NULL;
    if (!PyArg_ParseTuple(args, "O!O", &PyArray_Type, &like, &device)) return NULL;
    const gp_layout layout = {PyArray_DESCR(like), PyArray_NDIM(like), PyArray_DIMS(like), NULL,
                              PyArray_NBYTES(like)};
    gp_dtype dtype;
    gp_queue queue;
    if (gp_dtype_of(layout.descr, &dtype) < 0 || gp_choose_home(device, &queue) < 0) return NULL;
    if (queue.device == GP_CPU) return gp_new_host_array(&layout);
    pinning *p = NULL;
    PyObject *owner = gp_new_capsule(sizeof *p, NULL, unpin, (void **)&p);
    if (owner == NULL) return NULL;
    *p = (pinning){queue.device, NULL, gp_max(layout.bytes, 1)};
    gp_status status = GP_OK;
    GP_WITHOUT_GIL(status = pin(p));
    char *pages = p->pages;
    if (gp_check_status(status) < 0) Py_CLEAR(owner);
    return gp_view_of(pages, &layout, owner);
}

static PyObject *release_memory(PyObject *module, PyObject *unused) {
    gp_status status = GP_OK;
    GP_WITHOUT_GIL(status = gp_cuda_synchronize());
    if (gp_check_status(status) < 0 || gp_return_borrowed() < 0) return NULL;
    GP_WITHOUT_GIL(gp_host_trim(true); status = gp_cuda_release_memory());
    return gp_finish_waiting(status);
}

// For tests: fail_allocation(n) makes the n-th allocation from now fail, and gives what was left of
// the previous count.
static PyObject *fail_allocation(PyObject *module, PyObject *number) {
    int count = 0;
    if (!PyArg_Parse(number, "i", &count)) return NULL;
    return PyLong_FromLong(atomic_exchange(&gp_allocations_until_failure, count));
}

// For tests: limit_batches(n) sets gp_batch_limit, and 0 lifts it.
static PyObject *limit_batches(PyObject *module, PyObject *number) {
    long long elements = 0;
    if (!PyArg_Parse(number, "L", &elements)) return NULL;
    gp_batch_limit = elements;
    return Py_NewRef(Py_None);
}

// For tests: set_hash_seed(n) sets gp_first_hash_seed.
static PyObject *set_hash_seed(PyObject *module, PyObject *number) {
    unsigned long long seed = 0;
    if (!PyArg_Parse(number, "K", &seed)) return NULL;
    gp_first_hash_seed = seed;
    return Py_NewRef(Py_None);
}

// For tests: set_sample_sort_mode(n) sets gp_sample_sort_mode. No sort may be under way.
static PyObject *set_sample_sort_mode(PyObject *module, PyObject *number) {
    return PyArg_Parse(number, "i", &gp_sample_sort_mode) ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef gp_memory_methods[] = {
    {"pinned_like", pinned_like, METH_VARARGS, NULL},
    {"release_memory", release_memory, METH_NOARGS, NULL},
    {"fail_allocation", fail_allocation, METH_O, NULL},
    {"limit_batches", limit_batches, METH_O, NULL},
    {"set_hash_seed", set_hash_seed, METH_O, NULL},
    {"set_sample_sort_mode", set_sample_sort_mode, METH_O, NULL},
    {0},
};
