// A GPU makes a remapping in one launch. The CPU, whose calls cost little, copies boxes.
#include "runtime/ops/remap.h"

#include <string.h>

#include "runtime/ops/passes.h"

// ---- On a GPU ----

// A dimension that is taken whole joins the one outside it, as more elements of each of its steps.
static bool merge(gp_remapped_dim *outer, gp_remapped_dim inner, gp_border border) {
    const bool has_edges = border == GP_EDGE_BORDER && outer->size > outer->source_size;
    if (inner.shift != 0 || inner.size != inner.source_size || inner.slope != 0 ||
        outer->slope != 0 || has_edges || outer->stride != inner.size * inner.stride)
        return false;
    *outer = (gp_remapped_dim){outer->size * inner.size, outer->shift * inner.size,
                               outer->source_size * inner.size, inner.stride, 0};
    return true;
}

// The kernel's work is the same for an element of any size, so this takes two neighbours as one if
// they always move together.
static bool pair_elements(gp_remapping *r) {
    gp_remapped_dim *row = &r->dims[r->ndim - 1];
    uint64_t addresses = (uintptr_t)r->from;
    for (int dim = 0; dim < r->ndim - 1; dim++) addresses |= r->dims[dim].stride;
    const bool has_edges = r->border == GP_EDGE_BORDER && row->size > row->source_size;
    if (r->from == NULL || r->size == GP_WIDEST_ELEMENT || row->stride != r->size || has_edges ||
        row->slope != 0 || row->size < 4 || (row->size | row->shift | row->source_size) % 2 != 0 ||
        addresses % (2 * (uint64_t)r->size) != 0)
        return false;
    memcpy(r->constant.bytes + r->size, r->constant.bytes, r->size);
    r->size *= 2;
    *row = (gp_remapped_dim){row->size / 2, row->shift / 2, row->source_size / 2, r->size, 0};
    return true;
}

// The remapping has one dimension for each of those of `out`, which this puts in order.
static gp_status launch(gp_run *run, gp_remapping *r, const gp_tensor *out) {
    int order[GP_MAX_DIMS];
    gp_remapped_dim given[GP_MAX_DIMS];
    gp_memory_order(out->ndim, out->strides, order);
    memcpy(given, r->dims, out->ndim * sizeof *given);
    r->to = out->data;
    r->size = gp_dtype_size(out->dtype);
    r->ndim = 0;
    for (int k = 0; k < out->ndim; k++) {
        const gp_remapped_dim dim = given[order[k]];
        if (dim.size > 1 && (r->ndim == 0 || !merge(&r->dims[r->ndim - 1], dim, r->border)))
            r->dims[r->ndim++] = dim;
    }
    if (r->ndim == 0) r->dims[r->ndim++] = (gp_remapped_dim){1, 0, 1, 0, 0};
    // Diagonals are compared with the number of elements, which pairing would change.
    while (r->lowest == 0 && r->highest == 0 && pair_elements(r)) {
    }
    return run->queue.engine->remap(&run->queue, r);
}

// On an H200 a fill is so much quicker than a remapping that from this many elements on it pays for
// a second launch.
enum { LEAST_FILLED = 1 << 21 };

// ---- pad and roll ----

// Copies the boxes that dimensions from `dim` on cut these views into.
static gp_status copy_boxes(gp_run *run, const gp_shift_arguments *a, int dim, gp_tensor *from,
                            gp_tensor *to) {
    if (dim == to->ndim) return gp_run_copy(run, from, to);
    const int64_t size = to->shape[dim], own = from->shape[dim], shift = a->shifts[dim];
    const int64_t stride = from->strides[dim], end = gp_min(shift + own, size);
    const int64_t cuts[] = {0, shift, end, size};
    const int64_t firsts[] = {a->border == GP_WRAPPED_BORDER ? own - shift : 0, 0, own - 1};
    char *const source = from->data, *const target = to->data;
    for (int part = 0; part < 3; part++) {
        to->shape[dim] = from->shape[dim] = cuts[part + 1] - cuts[part];
        if (to->shape[dim] == 0) continue;
        to->data = target + cuts[part] * to->strides[dim];
        from->data = source + firsts[part] * stride;
        from->strides[dim] = part != 1 && a->border == GP_EDGE_BORDER ? 0 : stride;
        GP_TRY(part != 1 && a->border == GP_CONSTANT_BORDER
                   ? gp_pass_fill(run, a->constant, to)
                   : copy_boxes(run, a, dim + 1, from, to));
    }
    from->data = source, from->shape[dim] = own, from->strides[dim] = stride;
    to->data = target, to->shape[dim] = size;
    return GP_OK;
}

// A remapping divides anew at the start of each row, so short padded rows are slow.
static bool is_filled_first(const gp_shift_arguments *a) {
    enum { LEAST_LONG_ROW = 256 };
    if (a->border != GP_CONSTANT_BORDER || gp_tensor_size(&a->out) < LEAST_FILLED) return false;
    const int64_t row = a->out.shape[a->out.ndim - 1];
    return row < LEAST_LONG_ROW && row > a->array.shape[a->out.ndim - 1];
}

gp_status gp_shift_array(gp_run *run, const void *arguments) {
    const gp_shift_arguments *a = arguments;
    gp_tensor from = a->array, to = a->out;
    if (gp_tensor_size(&from) == 0) return gp_pass_fill(run, a->constant, &to);
    if (to.on_host) return copy_boxes(run, a, 0, &from, &to);
    if (is_filled_first(a)) {
        GP_TRY(gp_pass_fill(run, a->constant, &to));
        for (int dim = 0; dim < to.ndim; dim++)
            gp_tensor_slice(&to, dim, a->shifts[dim], from.shape[dim]);
        return gp_run_copy(run, &from, &to);
    }
    GP_TRY(gp_run_bring(run, &run->queue, &from));
    gp_remapping r = {.from = from.data, .border = a->border, .constant = a->constant};
    for (int dim = 0; dim < to.ndim; dim++)
        r.dims[dim] =
            (gp_remapped_dim){to.shape[dim], a->shifts[dim], from.shape[dim], from.strides[dim], 0};
    return launch(run, &r, &to);
}

// ---- tril, triu, diag and eye ----

gp_value gp_one_of(gp_dtype dtype) { return gp_integer_as(dtype == GP_TIME ? GP_I64 : dtype, 1); }

// It is the vector, or all ones if that has no data.
static gp_status write_diagonal(gp_run *run, const gp_tensor *vector, const gp_tensor *matrix,
                                int64_t k) {
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, matrix));
    if (k <= -matrix->shape[0] || k >= matrix->shape[1]) return GP_OK;
    const int64_t row = gp_max(-k, 0), column = gp_max(k, 0);
    gp_tensor line = *matrix;
    line.ndim = 1;
    line.shape[0] = gp_min(matrix->shape[0] - row, matrix->shape[1] - column);
    line.data += row * matrix->strides[0] + column * matrix->strides[1];
    line.strides[0] += matrix->strides[1];
    return vector->data == NULL ? gp_pass_fill(run, gp_one_of(line.dtype), &line)
                                : gp_run_copy(run, vector, &line);
}

// There is one flag for each diagonal, and a row of the mask is a window on those.
static gp_status mask_diagonals(gp_run *run, const gp_diagonals_arguments *a) {
    const int64_t *shape = &a->out.shape[a->out.ndim - 2];
    gp_tensor mask;
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, GP_BOOL, 1, &(int64_t){shape[0] + shape[1]}, &mask));
    memset(mask.data, false, mask.shape[0]);
    mask.data += shape[0] - 1;
    const int64_t lowest = gp_max(a->lowest, 1 - shape[0]), highest = gp_min(a->highest, shape[1]);
    if (lowest <= highest) memset(mask.data + lowest, true, highest - lowest + 1);
    gp_tensor_lay_out(&mask, 2, shape);
    mask.strides[0] = -1;
    const gp_dtype dtype = a->out.dtype;
    const gp_map_spec choice = {
        gp_choice_of(dtype),
        0,
        {{.is_array = true}, {.is_array = false}, {.is_array = true, .input = 1}}};
    return gp_pass_map(run, &run->queue, &choice, 2, (const gp_tensor *[]){&a->array, &mask},
                       (gp_dtype[]){dtype, GP_BOOL}, &a->out);
}

gp_status gp_keep_diagonals(gp_run *run, const void *arguments) {
    const gp_diagonals_arguments *a = arguments;
    const gp_tensor *out = &a->out;
    gp_tensor from = a->array;
    if (gp_tensor_size(out) == 0) return GP_OK;
    if (from.ndim == 1 ||
        (from.data == NULL && (out->on_host || gp_tensor_size(out) >= LEAST_FILLED)))
        return write_diagonal(run, &from, out, a->lowest);
    if (out->on_host) return mask_diagonals(run, a);
    if (from.data != NULL) GP_TRY(gp_run_bring(run, &run->queue, &from));
    gp_remapping r = {.from = from.data,
                      .uniform = gp_one_of(out->dtype),
                      .lowest = a->lowest,
                      .highest = a->highest};
    for (int dim = 0; dim < out->ndim; dim++)
        r.dims[dim] = (gp_remapped_dim){out->shape[dim], 0, out->shape[dim], from.strides[dim], 0};
    r.dims[out->ndim - 2].slope = -1;
    r.dims[out->ndim - 1].slope = 1;
    return launch(run, &r, out);
}

// ---- tile ----

// Each axis is split into its copies and the places in a copy, less those of size 1.
gp_status gp_tile_array(gp_run *run, const void *arguments) {
    const gp_tile_arguments *a = arguments;
    gp_tensor from = a->array, to = a->out;
    if (gp_tensor_size(&to) == 0) return GP_OK;
    from.ndim = 0;
    for (int dim = 0; dim < to.ndim; dim++) {
        const int64_t sizes[] = {to.shape[dim] / a->array.shape[dim], a->array.shape[dim]};
        for (int k = 0; k < 2; k++) {
            if (sizes[k] == 1) continue;
            from.shape[from.ndim] = sizes[k];
            from.strides[from.ndim++] = k * a->array.strides[dim];
        }
    }
    gp_tensor_lay_out(&to, from.ndim, from.shape);
    if (to.on_host) return gp_run_copy(run, &from, &to);
    const gp_map_spec copy = gp_copying(to.dtype);
    return gp_pass_map(run, &run->queue, &copy, 1, (const gp_tensor *[]){&from}, &to.dtype, &to);
}
