#include "runtime/tensor.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void gp_tensor_assign(gp_tensor *to, const gp_tensor *from) {
    enum { FEW = 4 }; // copies of a fixed size need no call
    memcpy(to, from, offsetof(gp_tensor, shape) + FEW * sizeof *to->shape);
    memcpy(to->strides, from->strides, FEW * sizeof *to->strides);
    for (int dim = FEW; dim < from->ndim; dim++)
        to->shape[dim] = from->shape[dim], to->strides[dim] = from->strides[dim];
    to->source = from->source;
}

int64_t gp_tensor_lay_out(gp_tensor *t, int ndim, const int64_t *shape) {
    int64_t bytes = gp_dtype_size(t->dtype);
    t->ndim = ndim;
    for (int dim = ndim - 1; dim >= 0; dim--) {
        t->shape[dim] = shape[dim];
        t->strides[dim] = bytes;
        if (__builtin_mul_overflow(bytes, gp_max(shape[dim], 1), &bytes)) return -1;
    }
    return gp_tensor_size(t) == 0 ? 0 : bytes;
}

int64_t gp_tensor_size(const gp_tensor *t) {
    int64_t size = 1;
    for (int dim = 0; dim < t->ndim; dim++)
        if (__builtin_mul_overflow(size, t->shape[dim], &size)) size = INT64_MAX;
    return size;
}

bool gp_tensor_is_plain(const gp_tensor *t) {
    uintptr_t addresses = (uintptr_t)t->data;
    for (int dim = 0; dim < t->ndim; dim++) addresses |= t->shape[dim] > 1 ? t->strides[dim] : 0;
    return !t->swapped && !gp_is_virtual(t->data) &&
           (addresses & (gp_dtype_size(t->dtype) - 1)) == 0;
}

bool gp_tensor_is_dense(const gp_tensor *t) {
    if (gp_tensor_size(t) == 0) return true;
    int64_t stride = gp_dtype_size(t->dtype);
    for (int dim = t->ndim - 1; dim >= 0; stride *= t->shape[dim--])
        if (t->shape[dim] > 1 && t->strides[dim] != stride) return false;
    return gp_tensor_is_plain(t);
}

const char *gp_shape_text(int ndim, const int64_t *shape, char text[GP_SHAPE_TEXT]) {
    int used = snprintf(text, GP_SHAPE_TEXT, "(");
    for (int dim = 0; dim < ndim && used < GP_SHAPE_TEXT; dim++)
        used += snprintf(text + used, GP_SHAPE_TEXT - used, dim == 0 ? "%lld" : ", %lld",
                         (long long)shape[dim]);
    if (used < GP_SHAPE_TEXT)
        (void)snprintf(text + used, GP_SHAPE_TEXT - used, ndim == 1 ? ",)" : ")");
    return text;
}

// ---- Views ----

void gp_tensor_slice(gp_tensor *t, int dim, int64_t first, int64_t count) {
    if (count > 0) t->data += first * t->strides[dim];
    t->shape[dim] = count;
}

void gp_tensor_index(gp_tensor *t, int dim, int64_t index) {
    gp_tensor_slice(t, dim, index, 1);
    gp_tensor_move_axis(t, dim, t->ndim - 1);
    t->ndim--;
}

void gp_tensor_insert(gp_tensor *t, int dim, int64_t size) {
    t->shape[t->ndim] = size;
    t->strides[t->ndim] = 0;
    gp_tensor_move_axis(t, t->ndim++, dim);
}

void gp_tensor_move_axis(gp_tensor *t, int from, int to) {
    const int64_t size = t->shape[from], stride = t->strides[from];
    for (const int step = to > from ? 1 : -1; from != to; from += step) {
        t->shape[from] = t->shape[from + step];
        t->strides[from] = t->strides[from + step];
    }
    t->shape[to] = size;
    t->strides[to] = stride;
}

void gp_tensor_permute(gp_tensor *t, const int *order) {
    const gp_tensor old = *t;
    for (int dim = 0; dim < t->ndim; dim++) {
        t->shape[dim] = old.shape[order[dim]];
        t->strides[dim] = old.strides[order[dim]];
    }
}

void gp_memory_order(int ndim, const int64_t *strides, int *order) {
    for (int dim = 0; dim < ndim; dim++) {
        int k = dim;
        for (; strides && k > 0 && labs(strides[order[k - 1]]) < labs(strides[dim]); k--)
            order[k] = order[k - 1];
        order[k] = dim;
    }
}

bool gp_tensor_broadcasts_to(const gp_tensor *t, int ndim, const int64_t *shape) {
    bool fits = t->ndim <= ndim;
    for (int dim = 0; fits && dim < t->ndim; dim++)
        fits = t->shape[dim] == 1 || t->shape[dim] == shape[ndim - t->ndim + dim];
    return fits;
}

void gp_tensor_broadcast(gp_tensor *t, int ndim, const int64_t *shape) {
    while (t->ndim < ndim) gp_tensor_insert(t, 0, 1);
    for (int dim = 0; dim < ndim; dim++) {
        if (t->shape[dim] == 1) t->strides[dim] = 0;
        t->shape[dim] = shape[dim];
    }
}

void gp_tensor_unbroadcast(gp_tensor *t) {
    for (int dim = 0; dim < t->ndim; dim++)
        if (t->strides[dim] == 0) t->shape[dim] = gp_min(t->shape[dim], 1);
}

// From the innermost dimension out, each new one is carved from a run of evenly spaced elements.
bool gp_tensor_reshape(gp_tensor *t, int ndim, const int64_t *shape) {
    if (gp_tensor_size(t) == 0) return gp_tensor_lay_out(t, ndim, shape) == 0;
    int64_t strides[GP_MAX_DIMS];
    int64_t left = 1, stride = gp_dtype_size(t->dtype); // of the run
    int old = t->ndim;
    for (int dim = ndim - 1; dim >= 0; dim--) {
        while (left % shape[dim] != 0 && old-- > 0) {
            if (t->shape[old] == 1) continue;
            if (left == 1) stride = t->strides[old];
            if (t->strides[old] != left * stride) return false;
            left *= t->shape[old];
        }
        strides[dim] = stride;
        stride *= shape[dim];
        left /= shape[dim];
    }
    t->ndim = ndim;
    memmove(t->shape, shape, ndim * sizeof *shape);
    memcpy(t->strides, strides, ndim * sizeof *strides);
    return true;
}

bool gp_tensor_flatten(gp_tensor *t) {
    const int64_t size = gp_tensor_size(t);
    return gp_tensor_reshape(t, 1, &size);
}

// ---- Pieces ----

static void measure_piece(gp_pieces *p) {
    const int64_t rows = p->cut < p->first ? 1 : p->shape[p->cut];
    p->size = p->start == p->total
                  ? 0
                  : p->row * gp_min(p->rows_at_once, rows - p->start / p->row % rows);
}

gp_pieces gp_first_piece(const gp_tensor *t, int first, int end, int64_t most) {
    gp_pieces p = {.shape = t->shape, .first = first, .cut = end - 1, .row = 1, .total = 1};
    for (int dim = first; dim < end; dim++) p.total *= t->shape[dim];
    while (p.total > 0 && p.cut > first && t->shape[p.cut] <= most / p.row)
        p.row *= t->shape[p.cut--];
    p.rows_at_once = gp_max(most / p.row, 1);
    measure_piece(&p);
    return p;
}

void gp_next_piece(gp_pieces *pieces) {
    pieces->start += pieces->size;
    measure_piece(pieces);
}

void gp_tensor_take_piece(gp_tensor *t, const gp_pieces *p) {
    int64_t rest = p->start / p->row;
    for (int dim = p->cut; dim >= p->first; dim--) {
        const int64_t size = p->shape[dim];
        gp_tensor_slice(t, dim, rest % size, dim == p->cut ? p->size / p->row : 1);
        rest /= size;
    }
}
