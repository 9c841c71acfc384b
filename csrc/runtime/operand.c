// Describing operands, and copying a box of one to or from a dense buffer.
#include "runtime/operand.h"

#include <stdlib.h>
#include <string.h>

#include "core/bits.h"
#include "runtime/source.h"

static int begin(const gp_operand *operand, int axis) {
    return axis == 0 ? 0 : operand->end[axis - 1];
}

static int64_t product(const gp_operand *operand, int first, int end) {
    int64_t size = 1;
    for (int dim = first; dim < end; dim++) size *= operand->dims[dim].size;
    return size;
}

void gp_operand_append(gp_operand *operand, int axis, int64_t size, int64_t stride) {
    if (size == 1) return;
    int dim = operand->end[axis];
    if (dim > begin(operand, axis) && operand->dims[dim - 1].stride == size * stride)
        size *= operand->dims[--dim].size;
    operand->dims[dim].size = size;
    operand->dims[dim].stride = stride;
    for (; axis < GP_RANK; axis++) operand->end[axis] = dim + 1;
}

void gp_operand_convert_via(gp_operand *operand, gp_dtype dtype) {
    operand->converts_twice = dtype != operand->dtype && dtype != operand->engine_dtype;
    operand->via = dtype;
}

int64_t gp_operand_extent(const gp_operand *operand, int axis) {
    return product(operand, begin(operand, axis), operand->end[axis]);
}

int64_t gp_operand_bytes(const gp_operand *operand) {
    return product(operand, 0, operand->end[GP_INNER]) * gp_dtype_size(operand->dtype);
}

bool gp_operands_coincide(const gp_operand *a, const gp_operand *b) {
    return a->data == b->data && a->source == b->source &&
           (a->source == NULL || a->leaf == b->leaf) &&
           gp_dtype_size(a->dtype) == gp_dtype_size(b->dtype) &&
           memcmp(a->end, b->end, sizeof a->end) == 0 &&
           memcmp(a->dims, b->dims, a->end[GP_INNER] * sizeof a->dims[0]) == 0;
}

bool gp_operand_is_plain(const gp_operand *operand) {
    uint64_t addresses = (uintptr_t)operand->data;
    for (int dim = 0; dim < operand->end[GP_INNER]; dim++) addresses |= operand->dims[dim].stride;
    return !operand->swapped && operand->source == NULL &&
           (addresses & (gp_dtype_size(operand->dtype) - 1)) == 0;
}

static bool is_addressable(const gp_operand *operand, int most_wraps) {
    for (int axis = 0; axis < GP_RANK; axis++) {
        const int wraps = operand->end[axis] - begin(operand, axis) - 1;
        if (wraps > most_wraps || (wraps > 0 && gp_operand_extent(operand, axis) > INT32_MAX))
            return false;
    }
    return gp_operand_is_plain(operand);
}

bool gp_operand_is_span(const gp_operand *operand) { return is_addressable(operand, 0); }

bool gp_operand_is_view(const gp_operand *operand) {
    return is_addressable(operand, GP_MOST_WRAPS);
}

gp_span gp_operand_span(const gp_operand *operand, const gp_box *box) {
    gp_span span = {.data = operand->data};
    for (int axis = 0; axis < GP_RANK; axis++) {
        const int last = operand->end[axis] - 1;
        span.stride[axis] = last >= begin(operand, axis) ? operand->dims[last].stride : 0;
        span.data += box->start[axis] * span.stride[axis];
    }
    return span;
}

gp_view gp_operand_view(const gp_operand *operand, const gp_box *box) {
    gp_view view = {0};
    for (int axis = 0; axis < GP_RANK; axis++) {
        gp_wraps *wraps = &view.along[axis];
        for (int k = 0, dim = operand->end[axis] - 1; dim > begin(operand, axis); k++, dim--) {
            wraps->first = (uint32_t)box->start[axis];
            wraps->period[k] = (uint32_t)product(operand, dim, operand->end[axis]);
            wraps->divisor[k] = gp_divisor_of(wraps->period[k]);
            wraps->jump[k] =
                operand->dims[dim - 1].stride - operand->dims[dim].size * operand->dims[dim].stride;
        }
    }
    return view;
}

bool gp_operand_follows_memory(const gp_operand *operand) {
    int64_t last = 0;
    int64_t least = INT64_MAX;
    for (int dim = 0; dim < operand->end[GP_INNER]; dim++) {
        if (operand->dims[dim].stride == 0) continue;
        last = labs(operand->dims[dim].stride);
        least = gp_min(least, last);
    }
    return last <= least;
}

bool gp_operand_is_dense(const gp_operand *operand) {
    int64_t stride = gp_dtype_size(operand->dtype);
    for (int dim = operand->end[GP_INNER] - 1; dim >= 0; dim--) {
        if (operand->dims[dim].stride != stride) return false;
        stride *= operand->dims[dim].size;
    }
    return gp_operand_is_span(operand);
}

gp_span gp_dense_span(char *data, const int64_t extent[GP_RANK], int element_size) {
    int64_t row = extent[GP_INNER] * element_size;
    return (gp_span){data, {extent[GP_LENGTH] * row, row, element_size}};
}

void gp_operand_as_copy(const gp_operand *operand, gp_copy *copy) {
    *copy = (gp_copy){.from = operand->data, .to = operand->data, .ndim = operand->end[GP_INNER]};
    for (int dim = 0; dim < copy->ndim; dim++)
        copy->dims[dim] = (gp_copy_dim){operand->dims[dim].size, operand->dims[dim].stride, 0};
}

void gp_simplify_copy(gp_copy *copy) {
    gp_copy_dim *const dims = copy->dims;
    int kept = 0;
    for (int d = 0; d < copy->ndim; d++) {
        gp_copy_dim dim = dims[d];
        if (dim.size == 1) continue;
        if (kept > 0 && dims[kept - 1].from_stride == dim.size * dim.from_stride &&
            dims[kept - 1].to_stride == dim.size * dim.to_stride)
            dim.size *= dims[--kept].size;
        dims[kept++] = dim;
    }
    if (kept == 0) dims[kept++] = (gp_copy_dim){1, copy->size, copy->size};
    copy->ndim = kept;
}

// A range of a flattened group is not a box in the array's own dimensions, but it is a few of them:
// a ragged head, whole rows, and a ragged tail, in each dimension. Each becomes one engine copy.
typedef struct splitter {
    const gp_queue *queue;
    const gp_operand *operand;
    const gp_box *box;
    gp_span dense;
    int flags;
    gp_copy_dim dims[GP_MAX_DIMS]; // from the operand to the dense side
} splitter;

typedef struct cursor {
    char *strided, *dense;
    int ndim;
} cursor;

static gp_status emit(const splitter *s, cursor at) {
    bool scatter = s->flags & GP_SCATTER;
    gp_copy copy;
    copy.from = scatter ? at.dense : at.strided;
    copy.to = scatter ? at.strided : at.dense;
    copy.size = gp_dtype_size(s->operand->dtype);
    int parts = gp_dtype_kind(s->operand->dtype) == 'c' ? 2 : 1;
    copy.swap = s->operand->swapped && copy.size > 1 ? copy.size / parts : 0;
    copy.streaming = s->flags & GP_STREAMING;
    for (int d = 0; d < at.ndim; d++) {
        const gp_copy_dim dim = s->dims[d];
        copy.dims[d] = scatter ? (gp_copy_dim){dim.size, dim.to_stride, dim.from_stride} : dim;
    }
    copy.ndim = at.ndim;
    gp_simplify_copy(&copy);
    if (s->operand->source != NULL)
        return gp_source_copy(s->queue, s->operand->source, s->operand->leaf, &copy);
    return s->queue->engine->copy(s->queue, &copy);
}

static gp_status split_axis(splitter *s, int axis, cursor at);

// Copies positions [from, to) of the dimensions of `axis` that start with `dim`.
static gp_status split_range(splitter *s, int axis, int dim, int64_t from, int64_t to, cursor at) {
    const gp_operand *operand = s->operand;
    const int end = operand->end[axis];
    const int64_t row = product(operand, dim + 1, end);
    while (from < to) {
        cursor part = at;
        part.strided += from / row * operand->dims[dim].stride;
        int64_t rows = from % row == 0 ? (to - from) / row : 0;
        int64_t taken = rows > 0 ? rows * row : gp_min(row - from % row, to - from);
        if (rows > 0) {
            for (int d = dim; d < end; d++)
                s->dims[part.ndim++] =
                    (gp_copy_dim){d == dim ? rows : operand->dims[d].size, operand->dims[d].stride,
                                  product(operand, d + 1, end) * s->dense.stride[axis]};
            GP_TRY(split_axis(s, axis + 1, part));
        } else {
            GP_TRY(split_range(s, axis, dim + 1, from % row, from % row + taken, part));
        }
        from += taken;
        at.dense += taken * s->dense.stride[axis];
    }
    return GP_OK;
}

static gp_status split_axis(splitter *s, int axis, cursor at) {
    if (axis == GP_RANK) return emit(s, at);
    int dim = begin(s->operand, axis);
    if (dim == s->operand->end[axis]) return split_axis(s, axis + 1, at);
    int64_t from = s->box->start[axis];
    return split_range(s, axis, dim, from, from + s->box->extent[axis], at);
}

gp_status gp_operand_copy(const gp_queue *queue, const gp_operand *operand, const gp_box *box,
                          char *dense, int flags) {
    splitter s;
    s.queue = queue;
    s.operand = operand;
    s.box = box;
    s.dense = gp_dense_span(dense, box->extent, gp_dtype_size(operand->dtype));
    s.flags = flags;
    return split_axis(&s, 0, (cursor){operand->data, dense, 0});
}
