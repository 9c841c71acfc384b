#include "runtime/ops/selection.h"

#include <string.h>

void gp_selection_start(gp_selection *s, const gp_tensor *array, const gp_tensor *values, int axis,
                        gp_index_mode mode, gp_index *index) {
    const int first = axis == GP_FLATTENED ? 0 : axis;
    // Field by field, since compound literals would clear and copy kilobytes more.
    gp_tensor_assign(&index->values, values);
    index->axis = index->named_axis = first;
    index->axis_count = axis == GP_FLATTENED ? array->ndim : 1;
    index->is_known_good = false;
    gp_tensor_assign(&s->array, array);
    memset(&s->indices, 0, offsetof(gp_selection, shape) - offsetof(gp_selection, indices));
    s->indices = index;
    s->count = 1;
    s->mode = mode;
    s->place = first;
}

int64_t gp_index_length(const gp_selection *s, const gp_index *index) {
    int64_t length = 1;
    for (int k = 0; k < index->axis_count; k++) length *= s->array.shape[index->axis + k];
    return length;
}

// The array without its indexed axes, or for `along` with size 1 in that axis.
static void find_lines(const gp_selection *s, gp_tensor *lines) {
    gp_tensor_assign(lines, &s->array);
    if (s->along) {
        lines->shape[s->indices->axis] = 1;
        return;
    }
    gp_axes indexed = 0;
    for (const gp_index *index = s->indices; index < s->indices + s->count; index++)
        if (index->axis_count > 0) indexed |= gp_all_axes(index->axis_count) << index->axis;
    for (int dim = lines->ndim - 1; dim >= 0; dim--)
        if (indexed >> dim & 1) gp_tensor_index(lines, dim, 0);
}

// Broadcasts the selection's shape so far with a tensor's, which has no more dimensions.
static gp_status broadcast_with(gp_selection *s, const gp_tensor *tensor) {
    int64_t *shape = s->shape + s->ndim - tensor->ndim;
    char ours[GP_SHAPE_TEXT], theirs[GP_SHAPE_TEXT];
    for (int dim = 0; dim < tensor->ndim; dim++)
        if (shape[dim] != 1 && tensor->shape[dim] != 1 && shape[dim] != tensor->shape[dim])
            return gp_fail(GP_BAD_INDEX,
                           s->along ? "indices of shape %s do not fit lines of shape %s"
                                    : "indices of shapes %s and %s do not broadcast together",
                           gp_shape_text(s->ndim, s->shape, ours),
                           gp_shape_text(tensor->ndim, tensor->shape, theirs));
    for (int dim = 0; dim < tensor->ndim; dim++)
        if (shape[dim] == 1) shape[dim] = tensor->shape[dim];
    return GP_OK;
}

gp_status gp_selection_find_shape(gp_selection *s) {
    s->ndim = 0;
    for (int k = 0; k < s->count; k++) s->ndim = (int)gp_max(s->ndim, s->indices[k].values.ndim);
    s->index_ndim = s->ndim;
    for (int dim = 0; dim < s->ndim; dim++) s->shape[dim] = 1;
    for (int k = 0; k < s->count; k++) GP_TRY(broadcast_with(s, &s->indices[k].values));
    gp_tensor lines;
    find_lines(s, &lines);
    if (s->along) return broadcast_with(s, &lines);
    if (lines.ndim + s->index_ndim > GP_MAX_DIMS)
        return gp_fail(GP_BAD_VALUE, "the result would have %d dimensions, and the most is %d",
                       lines.ndim + s->index_ndim, GP_MAX_DIMS);
    for (int dim = 0; dim < s->index_ndim; dim++)
        gp_tensor_insert(&lines, s->place + dim, s->shape[dim]);
    s->ndim = lines.ndim;
    memcpy(s->shape, lines.shape, s->ndim * sizeof *s->shape);
    return GP_OK;
}

void gp_selection_starts(const gp_selection *s, gp_tensor *starts) {
    find_lines(s, starts);
    while (starts->ndim < s->ndim) gp_tensor_insert(starts, s->place, 1);
    gp_tensor_broadcast(starts, s->ndim, s->shape);
}

void gp_selection_index(const gp_selection *s, const gp_index *index, gp_tensor *values) {
    gp_tensor_assign(values, &index->values);
    for (int dim = s->place + s->index_ndim; dim < s->ndim; dim++)
        gp_tensor_insert(values, values->ndim, 1);
    gp_tensor_broadcast(values, s->ndim, s->shape);
}
