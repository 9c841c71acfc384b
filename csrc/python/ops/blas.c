// Matrix products through np.matmul, in pieces short enough for Ctrl-C, and the search for
// cuBLASLt.
#include "python/ops/blas.h"

#include "core/bits.h"
#include "cuda/gpu.h"
#include "python/base/devices.h"
#include "python/base/dtypes.h"

// The multiply-adds in one slab (runtime/matmul.c): about 0.1 s of one core.
#define MOST_BLAS_TERMS 4e9

static PyObject *view_of(const gp_product *p, const gp_matrices *m, int64_t rows, int64_t columns) {
    const npy_intp shape[] = {p->batch, rows, columns};
    npy_intp strides[] = {m->batch, m->row, m->column};
    // NumPy avoids BLAS unless even the stride of a lone row or column looks right.
    if (columns == 1) strides[2] = gp_dtype_size(p->dtype);
    if (rows == 1) strides[1] = columns * strides[2];
    PyArray_Descr *descr = gp_descr_of(p->dtype);
    const int first = p->batch == 1; // NumPy sets up a lone product sooner
    return descr == NULL
               ? NULL
               : PyArray_NewFromDescr(&PyArray_Type, descr, 3 - first, shape + first,
                                      strides + first, m->data, NPY_ARRAY_WRITEABLE, NULL);
}

// np.matmul and np.add, with no warning about the values.
static PyObject *quiet_matmul, *quiet_add;

// Calls a ufunc with two operands and `out`, and releases the views.
static gp_status apply(PyObject *ufunc, PyObject *a, PyObject *b, PyObject *out) {
    PyObject *result = out == NULL ? NULL : PyObject_CallFunctionObjArgs(ufunc, a, b, out, NULL);
    Py_XDECREF(a);
    Py_XDECREF(b);
    Py_XDECREF(out);
    Py_XDECREF(result);
    return result == NULL ? GP_INTERRUPTED : GP_OK;
}

static gp_status multiply(const gp_queue *queue, const gp_product *p) {
    gp_status status;
    if (gp_dtype_is_inexact(p->dtype)) {
        PyObject *a = view_of(p, &p->a, p->rows, p->inner);
        PyObject *b = a == NULL ? NULL : view_of(p, &p->b, p->inner, p->columns);
        status =
            apply(quiet_matmul, a, b, b == NULL ? NULL : view_of(p, &p->out, p->rows, p->columns));
    } else {
        GP_WITHOUT_GIL(status = queue->engine->matmul(queue, p));
    }
    return status == GP_OK && PyErr_CheckSignals() < 0 ? GP_INTERRUPTED : status;
}

static gp_status add_to(const gp_product *p, const gp_matrices *part) {
    PyObject *total = view_of(p, &p->out, p->rows, p->columns);
    PyObject *more = total == NULL ? NULL : view_of(p, part, p->rows, p->columns);
    return apply(quiet_add, total, more, more == NULL ? NULL : Py_NewRef(total));
}

// The thinnest slab takes about 0.1 s with an inner axis this long.
static int64_t longest_stretch(gp_dtype dtype) {
    return gp_dtype_is_inexact(dtype) ? 1 << 18 : 1 << 15;
}

// A slab whose inner axis is longer is the sum of several products. Its result is small.
static gp_status multiply_in_stretches(const gp_queue *queue, const void *spec) {
    const gp_product *p = spec;
    gp_product part = *p;
    part.inner = gp_min(p->inner, longest_stretch(p->dtype));
    GP_TRY(multiply(queue, &part));
    if (part.inner == p->inner) return GP_OK;
    const int64_t size = gp_dtype_size(p->dtype), bytes = p->rows * p->columns * size;
    part.out = (gp_matrices){PyMem_Malloc(p->batch * bytes), bytes, p->columns * size, size};
    if (part.out.data == NULL)
        return gp_fail(GP_OUT_OF_MEMORY, "could not allocate %lld bytes of host memory",
                       (long long)p->batch * bytes);
    gp_status status = GP_OK;
    for (int64_t k = part.inner; k < p->inner && status == GP_OK; k += part.inner) {
        part.inner = gp_min(part.inner, p->inner - k);
        part.a.data = gp_matrix_at(&p->a, 0, 0, k);
        part.b.data = gp_matrix_at(&p->b, 0, k, 0);
        status = multiply(queue, &part);
        if (status == GP_OK) status = add_to(p, &part.out);
    }
    PyMem_Free(part.out.data);
    return status;
}

bool gp_needs_numpy(const gp_product *product) {
    return gp_dtype_is_inexact(product->dtype) || product->inner > longest_stretch(product->dtype);
}

int gp_multiply_with_numpy(gp_products *all) {
    if (quiet_matmul == NULL) quiet_matmul = gp_import("gpuprim._libraries", "quiet_matmul");
    if (quiet_matmul == NULL) return -1;
    if (quiet_add == NULL) quiet_add = gp_import("gpuprim._libraries", "quiet_add");
    if (quiet_add == NULL) return -1;
    gp_queue queue;
    GP_CHECK(gp_queue_of(GP_CPU, &queue));
    all->multiply = multiply_in_stretches;
    // The cuts must not depend on the number of threads, as they change the rounding.
    if (gp_dtype_is_inexact(all->one.dtype)) all->most_terms = MOST_BLAS_TERMS;
    return gp_check_status(gp_multiply_all(&queue, all));
}

static bool has_looked;

// use_cublas(its path, or None for our own kernels)
static PyObject *use_cublas(PyObject *module, PyObject *path) {
    const char *name = NULL;
    if (!PyArg_Parse(path, "z", &name) || gp_check_status(gp_cuda_use_cublas(name)) < 0)
        return NULL;
    has_looked = true;
    return Py_NewRef(Py_None);
}

int gp_find_cublas(void) {
    if (has_looked) return 0;
    PyObject *find = gp_import("gpuprim._libraries", "cublas_path");
    PyObject *path = find == NULL ? NULL : PyObject_CallNoArgs(find);
    const char *name = NULL;
    const bool answered = path != NULL && PyArg_Parse(path, "z", &name);
    // If the library does not load, or lacks a function, our own kernels stay in use.
    if (answered && !has_looked) (void)gp_cuda_use_cublas(name);
    has_looked |= answered;
    Py_XDECREF(find);
    Py_XDECREF(path);
    return answered ? 0 : -1;
}

PyMethodDef gp_blas_methods[] = {{"use_cublas", use_cublas, METH_O, NULL}, {0}};
