// A dimension that would run past the end of its axis is cut there. If it starts at the beginning
// of one, it becomes two dimensions instead, of which the outer counts whole rows.
#include "runtime/lattice.h"

#include <stdlib.h>
#include <string.h>

typedef struct splitter {
    const gp_tensor *whole;
    gp_copy copy; // the part at hand
    gp_lattice lattice;
    gp_lattice_visitor visit;
    void *context;
} splitter;

typedef struct overflow {
    int dim;        // or -1 if there is none
    int64_t room;   // for this many of its steps
    bool fills_row; // and the next as many lie in the next row just as these do
} overflow;

// Describes the part at hand as a lattice, up to the innermost dimension that overflows its axis.
static overflow describe(splitter *s) {
    const gp_tensor *whole = s->whole;
    gp_lattice *l = &s->lattice;
    int64_t low[GP_MAX_DIMS] = {0}, high[GP_MAX_DIMS] = {0};
    for (int axis = 0; axis < whole->ndim; axis++)
        low[axis] = high[axis] = l->start[axis] =
            (s->copy.from - whole->data) / whole->strides[axis] % whole->shape[axis];
    l->to = s->copy.to;
    l->ndim = s->copy.ndim;
    for (int dim = l->ndim - 1; dim >= 0; dim--) {
        const gp_copy_dim d = s->copy.dims[dim];
        const int64_t stride = d.size == 1 ? 0 : d.from_stride;
        int axis = 0;
        while (axis < whole->ndim - 1 && stride % whole->strides[axis] != 0) axis++;
        const int64_t step = stride / whole->strides[axis], length = whole->shape[axis];
        l->dims[dim] = (gp_lattice_dim){d.size, step, d.to_stride, axis};
        if (step == 0) continue;
        const int64_t room = (step > 0 ? length - 1 - high[axis] : low[axis]) / labs(step) + 1;
        if (d.size > room) return (overflow){dim, room, room * labs(step) == length};
        (step > 0 ? high : low)[axis] += (d.size - 1) * step;
    }
    return (overflow){.dim = -1};
}

static gp_status split(splitter *s);

static gp_status split_rows(splitter *s, int dim, int64_t rows, int64_t row) {
    gp_copy *c = &s->copy;
    gp_copy_dim *d = &c->dims[dim];
    const size_t moved = (c->ndim++ - dim) * sizeof *d;
    memmove(d + 1, d, moved);
    d[1].size = row;
    d[0] = (gp_copy_dim){rows, row * d->from_stride, row * d->to_stride};
    const gp_status status = split(s);
    memmove(d, d + 1, moved);
    c->ndim--;
    return status;
}

// It leaves the part at hand as it found it.
static gp_status split(splitter *s) {
    const int dim = describe(s).dim;
    if (dim < 0) return s->visit(s->context, &s->lattice);
    gp_copy *c = &s->copy;
    const gp_copy_dim all = c->dims[dim];
    for (int64_t left = all.size, taken = 0; left > 0; left -= taken) {
        c->dims[dim].size = left;
        const overflow o = describe(s);
        if (o.dim == dim && o.fills_row && c->ndim < GP_MAX_DIMS) {
            taken = left / o.room * o.room;
            GP_TRY(split_rows(s, dim, left / o.room, o.room));
        } else {
            c->dims[dim].size = taken = o.dim == dim ? o.room : o.dim > dim ? 1 : left;
            GP_TRY(split(s));
        }
        c->from += taken * all.from_stride;
        c->to += taken * all.to_stride;
    }
    c->from -= all.size * all.from_stride;
    c->to -= all.size * all.to_stride;
    c->dims[dim] = all;
    return GP_OK;
}

gp_status gp_visit_lattices(const gp_tensor *whole, const gp_copy *copy, gp_lattice_visitor visit,
                            void *context) {
    splitter s = {.whole = whole, .copy = *copy, .visit = visit, .context = context};
    return split(&s);
}

void gp_lattice_copy(const gp_lattice *lattice, const gp_tensor *array, const int64_t *origin,
                     gp_copy *copy) {
    copy->from = array->data;
    for (int axis = 0; axis < array->ndim; axis++)
        copy->from +=
            (lattice->start[axis] - (origin == NULL ? 0 : origin[axis])) * array->strides[axis];
    copy->to = lattice->to;
    copy->ndim = 0;
    for (const gp_lattice_dim *d = lattice->dims; d < lattice->dims + lattice->ndim; d++) {
        gp_copy_dim dim = {d->size, d->step * array->strides[d->axis], d->to_stride};
        if (dim.size == 1) continue;
        if (copy->ndim > 0 &&
            copy->dims[copy->ndim - 1].from_stride == dim.size * dim.from_stride &&
            copy->dims[copy->ndim - 1].to_stride == dim.size * dim.to_stride)
            dim.size *= copy->dims[--copy->ndim].size;
        copy->dims[copy->ndim++] = dim;
    }
    if (copy->ndim == 0) copy->dims[copy->ndim++] = (gp_copy_dim){1, copy->size, copy->size};
}
