// Merges broadcast dimensions into one batch where strides allow, and loops over the rest.
#include "runtime/matmul.h"

#include <stdlib.h>

#include "core/bits.h"
#include "runtime/settings.h"

// A long product is cut into *slabs*, blocks of the result of about `most_terms` multiply-adds.
// Each slab of rows reads all of `b` again, so thinner ones than this would be slow.
enum { LEAST_SLAB = 128 };

// Merges `outer` into `inner` if every operand's strides allow that, and leaves it with size 1.
static bool absorb(gp_product_dim *inner, gp_product_dim *outer) {
    if (outer == inner || outer->size == 1) return false;
    if (inner->size == 1)
        *inner = *outer;
    else if (outer->a == inner->a * inner->size && outer->b == inner->b * inner->size &&
             outer->out == inner->out * inner->size)
        inner->size *= outer->size;
    else
        return false;
    outer->size = 1;
    return true;
}

// A stack of matrices times one matrix is one tall product. Of the dimensions that remain, the
// longest becomes the batch.
static void simplify(gp_products *all) {
    gp_product *p = &all->one;
    gp_product_dim rows = {p->rows, p->a.row, 0, p->out.row};
    gp_product_dim *const dims = all->dims;
    for (int dim = all->ndim - 1; dim >= 0; dim--)
        if (dims[dim].b == 0) absorb(&rows, &dims[dim]);
    p->rows = rows.size, p->a.row = rows.a, p->out.row = rows.out;

    gp_product_dim none = {1, 0, 0, 0};
    gp_product_dim *batch = &none;
    for (int dim = all->ndim - 1; dim >= 0; dim--) {
        for (int other = dim - 1; other >= 0 && dims[dim].size > 1; other--)
            absorb(&dims[dim], &dims[other]);
        if (dims[dim].size > batch->size) batch = &dims[dim];
    }
    p->batch = batch->size, p->a.batch = batch->a, p->b.batch = batch->b, p->out.batch = batch->out;
    batch->size = 1;
}

// How many of `count` items make about `most_terms`: all of them, or else a multiple of `least`.
static int64_t share(double most_terms, double terms_each, int64_t count, int64_t least) {
    if (most_terms == 0 || terms_each * (double)count <= most_terms) return count;
    return gp_round_up((int64_t)(most_terms / terms_each) + 1, least);
}

static gp_status multiply_in_slabs(const gp_queue *queue, const gp_products *all, gp_product p) {
    const double most = all->most_terms, inner = (double)p.inner;
    const int64_t rows = gp_min(share(most, (double)p.columns * inner, p.rows, LEAST_SLAB), p.rows);
    const int64_t columns = share(2 * most, (double)rows * inner, p.columns, LEAST_SLAB);
    const int64_t matrices = share(most, (double)(p.rows * p.columns) * inner, p.batch, 1);
    const int64_t down = gp_ceil_div(p.rows, rows), across = gp_ceil_div(p.columns, columns);
    for (int64_t k = 0; k < gp_ceil_div(p.batch, matrices) * down * across; k++) {
        const int64_t matrix = k / across / down * matrices;
        const int64_t row = k / across % down * rows, column = k % across * columns;
        gp_product slab = p;
        slab.batch = gp_min(matrices, p.batch - matrix);
        slab.rows = gp_min(rows, p.rows - row);
        slab.columns = gp_min(columns, p.columns - column);
        slab.a.data = gp_matrix_at(&p.a, matrix, row, 0);
        slab.b.data = gp_matrix_at(&p.b, matrix, 0, column);
        slab.out.data = gp_matrix_at(&p.out, matrix, row, column);
        GP_TRY(gp_progress_check(all->progress));
        GP_TRY(all->multiply(queue, &slab));
    }
    return GP_OK;
}

static gp_status repeat(const gp_queue *queue, const gp_products *all, int dim, gp_product p) {
    if (dim == all->ndim) return multiply_in_slabs(queue, all, p);
    const gp_product_dim *step = &all->dims[dim];
    for (int64_t k = 0; k < step->size; k++) {
        GP_TRY(repeat(queue, all, dim + 1, p));
        p.a.data += step->a, p.b.data += step->b, p.out.data += step->out;
    }
    return GP_OK;
}

// ---- Expanding broadcast operands, so that a GPU takes all the products as one batch ----

// On an H200 a call of cuBLASLt takes the host 9 us, in which a copy makes over twice these bytes.
#define MOST_EXPANDED_BYTES_A_CALL (4 * GP_MIB)
#define MOST_EXPANDED_BYTES (1024 * GP_MIB)

enum { A, B, OUT };

static int64_t *stride_of(gp_product_dim *dim, int operand) {
    return operand == A ? &dim->a : operand == B ? &dim->b : &dim->out;
}

// Whether one stride steps through all of an operand's matrices.
static bool is_one_batch(gp_products *all, int operand) {
    gp_product_dim *inner = NULL;
    for (gp_product_dim *dim = all->dims + all->ndim; dim-- > all->dims;) {
        if (dim->size == 1) continue;
        if (inner != NULL && *stride_of(dim, operand) != *stride_of(inner, operand) * inner->size)
            return false;
        inner = dim;
    }
    return true;
}

// Plans a dense copy of all of an operand's matrices, which keep their orientation, and gives the
// products its strides. Returns its bytes.
static int64_t plan_expansion(gp_products *all, int operand, gp_copy *copy) {
    gp_product *p = &all->one;
    gp_matrices *m = operand == A ? &p->a : &p->b;
    const int64_t sizes[] = {operand == A ? p->rows : p->inner,
                             operand == A ? p->inner : p->columns};
    int64_t *const strides[] = {&m->row, &m->column};
    const bool by_columns = labs(m->row) < labs(m->column);
    *copy = (gp_copy){m->data, .size = gp_dtype_size(p->dtype), .ndim = all->ndim + 2};
    int64_t bytes = copy->size;
    for (int dim = copy->ndim - 1; dim >= 0; dim--) {
        const int side = (dim > all->ndim) != by_columns;
        const int64_t size = dim < all->ndim ? all->dims[dim].size : sizes[side];
        int64_t *stride = dim < all->ndim ? stride_of(&all->dims[dim], operand) : strides[side];
        copy->dims[dim] = (gp_copy_dim){size, *stride, bytes};
        *stride = bytes;
        if (__builtin_mul_overflow(bytes, size, &bytes)) bytes = MOST_EXPANDED_BYTES + 1;
    }
    return gp_round_up(gp_min(bytes, MOST_EXPANDED_BYTES + 1), 256);
}

// Leaves `is_done` false if the copies would cost more than the `calls` that they save, or do not
// fit.
static gp_status multiply_expanded(const gp_queue *queue, gp_products all, int64_t calls,
                                   bool *is_done) {
    if (all.ndim + 2 > GP_MAX_DIMS || !is_one_batch(&all, OUT)) return GP_OK;
    gp_copy copies[OUT];
    int64_t bytes[OUT] = {0};
    for (int k = A; k < OUT; k++)
        if (!is_one_batch(&all, k)) bytes[k] = plan_expansion(&all, k, &copies[k]);
    const int64_t total = bytes[A] + bytes[B];
    if (total > MOST_EXPANDED_BYTES || total / MOST_EXPANDED_BYTES_A_CALL >= calls - 1)
        return GP_OK;
    void *memory = NULL;
    gp_status status = queue->engine->allocate(queue, total, &memory);
    if (status != GP_OK) return status == GP_OUT_OF_MEMORY ? GP_OK : status;
    for (int k = A; k < OUT && status == GP_OK; k++) {
        if (bytes[k] == 0) continue;
        copies[k].to = (char *)memory + (k == B ? bytes[A] : 0);
        (k == A ? &all.one.a : &all.one.b)->data = copies[k].to;
        status = queue->engine->copy(queue, &copies[k]);
    }
    simplify(&all);
    if (status == GP_OK) status = repeat(queue, &all, 0, all.one);
    *is_done = true;
    return gp_first_failure(status, queue->engine->release(queue, memory, total));
}

gp_status gp_multiply_all(const gp_queue *queue, const void *spec) {
    const gp_products *given = spec;
    gp_products all = *given;
    simplify(&all);
    int64_t calls = 1;
    for (int dim = 0; dim < all.ndim; dim++) calls *= all.dims[dim].size;
    bool is_done = false;
    if (calls > 1 && queue->engine->transport != NULL)
        GP_TRY(multiply_expanded(queue, *given, calls, &is_done));
    return is_done ? GP_OK : repeat(queue, &all, 0, all.one);
}
