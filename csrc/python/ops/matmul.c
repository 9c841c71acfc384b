#include "python/ops/matmul.h"

#include "core/bits.h"
#include "cuda/gpu.h"
#include "python/call/resident.h"
#include "python/call/transfer.h"
#include "python/ops/blas.h"
#include "runtime/matmul.h"

// The CPU engine's own loops do this many in about 50 ms on one core.
#define MOST_CPU_TERMS 2e8

// "auto" takes a GPU for this many terms in all, and for each element that has to cross to it.
enum { LEAST_GPU_TERMS = 1 << 24, LEAST_REUSE = 8 };

// A contraction, and which of its dimensions are the matrices' own. A vector has NONE.
enum { NONE = -1 };
typedef struct request {
    gp_contraction pair;
    int rows, columns;
    bool is_dot, allows_tf32;
} request;

// matmul lines up the operands' leading dimensions, and dot sets them side by side.
static void arrange(const gp_call *call, request *r) {
    const int first = PyArray_NDIM(call->in[GP_FIRST].view);
    const int second = PyArray_NDIM(call->in[GP_SECOND].view);
    const int leading[] = {(int)gp_max(first - 2, 0), (int)gp_max(second - 2, 0)};
    const int stack = r->is_dot ? leading[GP_FIRST] : (int)gp_max(leading[0], leading[1]);
    const int after_rows = stack + (first > 1) + (r->is_dot ? leading[GP_SECOND] : 0);
    gp_contraction *pair = &r->pair;
    r->rows = first > 1 ? stack : NONE;
    r->columns = second > 1 ? after_rows : NONE;
    pair->ndim = after_rows + (second > 1) + 1;
    pair->sums = true;
    pair->mismatch = "the shapes %R and %R cannot be multiplied: the rows of the first and the "
                     "columns of the second differ in length";
    const int ends[] = {stack, r->is_dot ? after_rows : stack};
    for (int k = GP_FIRST; k < GP_PAIR; k++)
        for (int dim = 0; dim < leading[k]; dim++)
            pair->targets[k][dim] = ends[k] - leading[k] + dim;
    pair->targets[GP_FIRST][leading[GP_FIRST]] = r->rows;
    pair->targets[GP_FIRST][first - 1] = pair->ndim - 1;
    pair->targets[GP_SECOND][second - 1] = r->columns;
    pair->targets[GP_SECOND][leading[GP_SECOND]] = pair->ndim - 1;
}

// Whether BLAS can step through the matrices along these two dimensions.
static bool is_pitched(PyArrayObject *view, int rows, int columns) {
    const int64_t sizes[] = {rows < 0 ? 1 : PyArray_DIM(view, rows),
                             columns < 0 ? 1 : PyArray_DIM(view, columns)};
    const gp_matrices m = {NULL, 0, rows < 0 ? 0 : PyArray_STRIDE(view, rows),
                           columns < 0 ? 0 : PyArray_STRIDE(view, columns)};
    for (int dim = 0; dim < PyArray_NDIM(view); dim++)
        if (PyArray_STRIDE(view, dim) < 0 && PyArray_DIM(view, dim) > 1) return false;
    const int size = (int)PyArray_ITEMSIZE(view);
    return gp_pitch(m, sizes[0], sizes[1], size) > 0 ||
           gp_pitch(gp_transposed(m), sizes[1], sizes[0], size) > 0;
}

// A matrix that is repeated along a leading dimension needs converting or uploading only once.
static int drop_repeats(gp_array *array) {
    PyArrayObject *view = array->view;
    const int leading = (int)gp_max(PyArray_NDIM(view) - 2, 0);
    bool repeats = false;
    for (int dim = 0; dim < leading; dim++)
        repeats |= PyArray_STRIDE(view, dim) == 0 && PyArray_DIM(view, dim) > 1;
    // Another library's array must stay in the call until the work is queued.
    if (!repeats || array->has_their_stream) return 0;
    PyObject *index = PyTuple_New(leading);
    for (int dim = 0; dim < leading && index != NULL; dim++) {
        PyObject *slice = PySlice_New(NULL, PyArray_STRIDE(view, dim) == 0 ? Py_True : NULL, NULL);
        if (slice == NULL || PyTuple_SetItem(index, dim, slice) < 0) Py_CLEAR(index);
    }
    PyObject *once = index == NULL ? NULL : PyObject_GetItem(array->object, index);
    Py_XDECREF(index);
    return gp_array_replace(array, once);
}

// On the CPU, NumPy copies this much sooner than a job does.
enum { MOST_COPIED_BY_NUMPY = 64 << 10 };

static PyObject *copy_of(const gp_array *array, bool in_c_order) {
    if (array->place < 0 && PyArray_NBYTES(array->view) <= MOST_COPIED_BY_NUMPY)
        return PyArray_NewCopy(array->view, in_c_order ? NPY_CORDER : NPY_KEEPORDER);
    return gp_copy_to(array->object, array->place, in_c_order, Py_None);
}

static int prepare_operand(gp_array *array, int device, gp_dtype dtype) {
    GP_CHECK(drop_repeats(array));
    GP_CHECK(gp_array_bring_as(array, device, dtype));
    const int ndim = PyArray_NDIM(array->view);
    // The first copy keeps the order of the dimensions, which is nearly always enough.
    for (int copies = 0; copies < 2; copies++)
        if (gp_dtype_is_inexact(dtype) && !is_pitched(array->view, ndim - 2, ndim - 1))
            GP_CHECK(gp_array_replace(array, copy_of(array, copies)));
    return 0;
}

static void describe(const gp_call *call, const request *r, PyArrayObject *out, gp_products *all) {
    const gp_contraction *pair = &r->pair;
    const int last = pair->ndim - 1;
    gp_product_dim rows = {1, 0, 0, 0}, columns = rows;
    for (int dim = 0; dim < last; dim++)
        *(dim == r->rows      ? &rows
          : dim == r->columns ? &columns
                              : &all->dims[all->ndim++]) =
            (gp_product_dim){pair->all.shape[dim], pair->all.strides[GP_FIRST][dim],
                             pair->all.strides[GP_SECOND][dim], PyArray_STRIDE(out, dim)};
    gp_product *p = &all->one;
    p->allows_tf32 = r->allows_tf32;
    p->rows = rows.size, p->columns = columns.size, p->inner = pair->all.shape[last];
    p->a = (gp_matrices){PyArray_DATA(call->in[GP_FIRST].view), 0, rows.a,
                         pair->all.strides[GP_FIRST][last]};
    p->b = (gp_matrices){PyArray_DATA(call->in[GP_SECOND].view), 0,
                         pair->all.strides[GP_SECOND][last], columns.b};
    p->out = (gp_matrices){PyArray_DATA(out), 0, rows.out, columns.out};
}

static int multiply_whole(gp_call *call, request *r, gp_dtype dtype) {
    const bool on_cpu = call->queue.device == GP_CPU, is_float = gp_dtype_is_inexact(dtype);
    if (on_cpu && is_float && gp_dtype_size(dtype) == 2) dtype = GP_F32;
    if (!on_cpu && is_float) GP_CHECK(gp_find_cublas());
    GP_CHECK(gp_call_check_out_shape(call, r->pair.ndim - 1, r->pair.all.shape));
    for (int k = GP_FIRST; k < GP_PAIR; k++)
        GP_CHECK(prepare_operand(&call->in[k], call->queue.device, dtype));
    gp_contraction moved = r->pair;
    GP_CHECK(gp_pair_up(call, &moved));
    memcpy(r->pair.all.strides, moved.all.strides, sizeof moved.all.strides);
    // The order in which BLAS writes changes its rounding.
    const bool out_suits =
        !is_float || (call->out.object != NULL && is_pitched(call->out.view, r->rows, r->columns) &&
                      (r->columns == NONE || PyArray_STRIDE(call->out.view, r->columns) ==
                                                 PyArray_ITEMSIZE(call->out.view)));
    const gp_array *out = NULL;
    GP_CHECK(gp_resident_output(call, r->pair.ndim - 1, r->pair.all.shape, dtype, out_suits, &out));

    gp_progress progress = {0};
    gp_products all = {.one.dtype = dtype,
                       .multiply = call->queue.engine->matmul,
                       .most_terms = on_cpu ? MOST_CPU_TERMS * gp_thread_count() : 0,
                       .progress = &progress};
    describe(call, r, out->view, &all);
    GP_CHECK(on_cpu && gp_needs_numpy(&all.one)
                 ? gp_multiply_with_numpy(&all)
                 : gp_call_perform_interruptibly(call, gp_multiply_all, &all, &progress));
    return gp_resident_deliver(call);
}

// Whether a product that reads each element of this operand once is better taken as a reduction,
// which streams. BLAS is quicker for floats, unless the CPU would first have to copy them.
static bool suits_reduction(const gp_call *call, PyArrayObject *larger, gp_dtype dtype) {
    if (!gp_dtype_is_inexact(dtype)) return true;
    const int ndim = PyArray_NDIM(larger);
    return call->queue.device == GP_CPU &&
           (gp_dtype_size(dtype) == 2 || (PyArray_NBYTES(larger) > MOST_COPIED_BY_NUMPY &&
                                          !is_pitched(larger, ndim - 2, ndim - 1)));
}

static int multiply(gp_call *call, request *r, PyObject *device) {
    arrange(call, r);
    gp_contraction *pair = &r->pair;
    gp_recipe recipe;
    gp_dtype dtype;
    GP_CHECK(gp_pair_up(call, pair));
    GP_CHECK(gp_prepare_products(call, pair, GP_DOT, r->is_dot, &recipe));
    GP_CHECK(gp_dtype_of(call->descr, &dtype));
    const int64_t terms = PyArray_MultiplyList(pair->all.shape, pair->ndim);
    PyArrayObject *larger = call->in[GP_FIRST].view;
    if (PyArray_SIZE(call->in[GP_SECOND].view) > PyArray_SIZE(larger))
        larger = call->in[GP_SECOND].view;
    const int64_t moved =
        gp_max(PyArray_SIZE(larger), terms / gp_max(pair->all.shape[pair->ndim - 1], 1));
    const int scale =
        gp_dtype_is_inexact(dtype) ? 16 : 1; // BLAS is that much faster than our loops
    GP_CHECK(gp_call_choose_device(
        call, device, terms / scale >= LEAST_GPU_TERMS && terms / scale / LEAST_REUSE >= moved));
    if (terms == 0 || pair->ndim == 1 ||
        (terms == PyArray_SIZE(larger) && suits_reduction(call, larger, dtype)))
        return gp_sum_products(call, pair, &recipe);
    return multiply_whole(call, r, dtype);
}

int gp_dot_matrices(gp_call *call, PyObject *device) {
    return multiply(call, &(request){.is_dot = true}, device);
}

static int run_matmul(gp_call *call, PyObject *device, bool allows_tf32) {
    if (PyArray_NDIM(call->in[GP_FIRST].view) == 0 || PyArray_NDIM(call->in[GP_SECOND].view) == 0)
        return gp_raise_mismatch(call, "matmul takes no scalars, but the shapes are %R and %R");
    return multiply(call, &(request){.allows_tf32 = allows_tf32}, device);
}

PyObject *gp_matmul(PyObject *const operands[GP_PAIR], PyObject *out, PyObject *device,
                    bool allows_tf32) {
    gp_call call = {0};
    const int status = gp_call_open(&call, operands, GP_PAIR, out);
    return gp_call_close(&call, status < 0 ? status : run_matmul(&call, device, allows_tf32));
}

static PyObject *matmul(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    enum { OUT = GP_PAIR, DEVICE, TF32, ARGUMENTS };
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    return gp_matmul(args, args[OUT], args[DEVICE], args[TF32] == Py_True);
}

PyMethodDef gp_matmul_methods[] = {GP_FAST_METHOD("matmul", matmul), {0}};
