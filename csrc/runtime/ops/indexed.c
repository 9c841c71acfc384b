#include "runtime/ops/indexed.h"

#include "runtime/ops/passes.h"
#include "runtime/settings.h"

// ---- From a selection ----

// Lists the axes of an index after those of the earlier ones, merging any that are evenly spaced.
static void append_axes(const gp_tensor *array, const gp_index *index, gp_indexed_copy *copy) {
    const int first = copy->axis_count;
    for (int dim = index->axis; dim < index->axis + index->axis_count; dim++) {
        int64_t size = array->shape[dim];
        if (size == 1) continue;
        if (copy->axis_count > first &&
            copy->axes[copy->axis_count - 1].stride == size * array->strides[dim])
            size *= copy->axes[--copy->axis_count].size;
        copy->axes[copy->axis_count].size = size;
        copy->axes[copy->axis_count++].stride = array->strides[dim];
    }
}

// Makes `outer` one index into the axes of both, as np.ravel_multi_index does.
static gp_status join_indices(gp_run *run, gp_tensor *outer, int64_t outer_length, gp_tensor *inner,
                              int64_t inner_length) {
    const gp_tensor whole = *outer;
    gp_tensor_unbroadcast(outer);
    gp_tensor_unbroadcast(inner);
    gp_tensor joined = *outer, part;
    for (int dim = 0; dim < joined.ndim; dim++)
        joined.shape[dim] = gp_max(outer->shape[dim], inner->shape[dim]);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, joined.ndim, joined.shape, &joined));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, inner->ndim, inner->shape, &part));
    GP_TRY(gp_pass_compute_with(run, GP_DO_REMAINDER, outer, outer_length, &joined));
    GP_TRY(gp_pass_compute_with(run, GP_DO_MULTIPLY, &joined, inner_length, &joined));
    GP_TRY(gp_pass_compute_with(run, GP_DO_REMAINDER, inner, inner_length, &part));
    GP_TRY(gp_pass_compute(run, GP_DO_ADD, &joined, &part, &joined));
    *outer = joined;
    gp_tensor_broadcast(outer, whole.ndim, whole.shape);
    return gp_run_free(run, &part);
}

static gp_status add_index(gp_run *run, const gp_selection *s, const gp_index *index,
                           gp_indexed *x) {
    gp_indexed_copy *copy = &x->copy;
    const int64_t length = gp_index_length(s, index);
    if (length == 0) return gp_fail(GP_BAD_INDEX, "an empty axis has no element to index");
    if (copy->index_count < GP_MOST_INDICES) {
        gp_selection_index(s, index, &x->tensors[x->count++]);
        copy->indices[copy->index_count++] =
            (gp_index_walk){.first_axis = copy->axis_count, .length = length};
    } else {
        gp_tensor values;
        gp_selection_index(s, index, &values);
        int64_t *so_far = &copy->indices[GP_MOST_INDICES - 1].length;
        GP_TRY(join_indices(run, &x->tensors[x->count - 1], *so_far, &values, length));
        *so_far *= length;
    }
    append_axes(&s->array, index, copy);
    copy->indices[copy->index_count - 1].end_axis = copy->axis_count;
    return GP_OK;
}

// Drops dimensions of size 1, and merges those that are evenly spaced in every tensor.
static void merge_dimensions(gp_indexed *x) {
    gp_tensor *const end = x->tensors + x->count;
    int kept = 0;
    for (int dim = 0; dim < x->tensors->ndim; dim++) {
        int64_t size = x->tensors->shape[dim];
        if (size == 1) continue;
        bool merges = kept > 0;
        for (gp_tensor *t = x->tensors; t < end && merges; t++)
            merges = t->strides[kept - 1] == size * t->strides[dim];
        if (merges) size *= x->tensors->shape[--kept];
        for (gp_tensor *t = x->tensors; t < end; t++) {
            t->shape[kept] = size;
            t->strides[kept] = t->strides[dim];
        }
        kept++;
    }
    for (gp_tensor *t = x->tensors; t < end; t++) t->ndim = kept;
}

gp_status gp_indexed_start(gp_run *run, const gp_selection *s, const gp_tensor *listed,
                           gp_indexed *x) {
    x->copy = (gp_indexed_copy){.size = gp_dtype_size(s->array.dtype),
                                .mode = s->mode,
                                .distinct = s->distinct,
                                .fill = s->fill};
    x->count = GP_FIRST_INDEX;
    gp_selection_starts(s, &x->tensors[GP_STARTS]);
    gp_tensor_assign(&x->tensors[GP_LISTED], listed);
    for (int k = 0; k < s->count; k++) GP_TRY(add_index(run, s, &s->indices[k], x));
    merge_dimensions(x);
    return GP_OK;
}

// ---- Inputs ----

gp_dtype gp_indexed_dtype(const gp_indexed *x, int k) {
    if (k < GP_FIRST_INDEX) return x->tensors[GP_STARTS].dtype;
    return x->tensors[k].dtype == GP_BOOL ? GP_U8 : x->tensors[k].dtype;
}

bool gp_indexed_is_ready(const gp_queue *queue, const gp_indexed *x, int k) {
    const gp_tensor *t = &x->tensors[k];
    // Elements move as bytes, so those of the list need only the array's byte order.
    return t->on_host != gp_is_on_gpu(queue) && t->dtype == gp_indexed_dtype(x, k) &&
           (k == GP_LISTED ? t->swapped == x->tensors[GP_STARTS].swapped : gp_tensor_is_plain(t));
}

int64_t gp_indexed_distinct(const gp_indexed *x, int k) {
    const gp_tensor *t = &x->tensors[k];
    int64_t count = 1;
    for (int dim = 0; dim < t->ndim; dim++) count *= t->strides[dim] == 0 ? 1 : t->shape[dim];
    return count;
}

gp_status gp_indexed_bring(gp_run *run, const gp_queue *queue, gp_indexed *x, int k) {
    if (gp_indexed_is_ready(queue, x, k)) return GP_OK;
    const gp_tensor *starts = &x->tensors[GP_STARTS];
    gp_tensor *t = &x->tensors[k];
    gp_tensor_unbroadcast(t);
    if (t->on_host && gp_is_on_gpu(queue) &&
        gp_tensor_size(t) <= GP_MOST_INLINE_BYTES / gp_dtype_size(t->dtype))
        GP_TRY(gp_run_upload_inline(run, t));
    GP_TRY(gp_run_bring_as(run, queue, gp_indexed_dtype(x, k), t));
    if (k == GP_LISTED && starts->swapped) {
        const gp_tensor native = *t;
        GP_TRY(gp_run_new_like(run, GP_HOST_SCRATCH, &native, native.ndim, native.shape, t));
        t->swapped = true;
        GP_TRY(gp_run_copy(run, &native, t));
    }
    gp_tensor_broadcast(t, starts->ndim, starts->shape);
    return GP_OK;
}

// ---- Pieces ----

int64_t gp_indexed_chunk(const gp_indexed *x) {
    const int64_t widest = gp_max(x->copy.size, sizeof(int64_t));
    return gp_max(gp_setting_or(GP_CHUNK_BYTES, GP_HOST_PIECE * sizeof(int64_t)) / widest, 1);
}

static int64_t most_in_a_copy(const gp_indexed *x) {
    const gp_tensor *whole = x->tensors;
    int64_t walkable = 1;
    for (int dim = (int)gp_max(whole->ndim - GP_WALK_DIMS, 0); dim < whole->ndim; dim++)
        walkable *= whole->shape[dim];
    return gp_min(walkable, GP_MOST_COPIED_BYTES / gp_max(x->copy.size, 1));
}

bool gp_indexed_is_one_copy(const gp_indexed *x) {
    return gp_tensor_size(x->tensors) <= most_in_a_copy(x);
}

gp_status gp_indexed_each_piece(gp_run *run, const gp_queue *queue, const gp_indexed *x,
                                int64_t most, gp_piece_work work) {
    const gp_tensor *whole = x->tensors;
    most = gp_min(most, most_in_a_copy(x));
    for (gp_pieces p = gp_first_piece(whole, 0, whole->ndim, most); p.size > 0; gp_next_piece(&p)) {
        const struct gp_block_of_scratch *mark = run->scratch;
        gp_indexed piece = *x;
        for (int k = 0; k < x->count; k++) gp_tensor_take_piece(&piece.tensors[k], &p);
        GP_TRY(work(run, queue, &piece));
        GP_TRY(gp_run_free_since(run, mark));
        if (p.size < p.total) GP_TRY(gp_progress_report(&run->progress, p.start + p.size, p.total));
    }
    return GP_OK;
}

void gp_indexed_join_rows(gp_indexed *piece) {
    const int last = piece->tensors->ndim - 1;
    if (last < 0) return;
    for (int k = 0; k < piece->count; k++)
        if (piece->tensors[k].strides[last] != (k < GP_FIRST_INDEX ? piece->copy.size : 0)) return;
    piece->copy.size *= piece->tensors->shape[last];
    for (int k = 0; k < piece->count; k++) piece->tensors[k].ndim = last;
}

void gp_walk_of(const gp_tensor *tensor, gp_walk *walk) {
    walk->data = tensor->data;
    walk->first = walk->ndim = 0;
    walk->dims[0] = (gp_walk_dim){.size = 1};
    for (int dim = 0; dim < tensor->ndim; dim++) {
        int64_t size = tensor->shape[dim];
        if (size == 1) continue;
        if (walk->ndim > 0 && walk->dims[walk->ndim - 1].stride == size * tensor->strides[dim])
            size *= walk->dims[--walk->ndim].size;
        walk->dims[walk->ndim++] = (gp_walk_dim){tensor->strides[dim], (uint32_t)size, 0};
    }
    if (walk->ndim == 0) walk->ndim = 1;
}

void gp_indexed_finish(gp_indexed *piece) {
    gp_indexed_copy *copy = &piece->copy;
    copy->count = gp_tensor_size(piece->tensors);
    gp_walk_of(&piece->tensors[GP_STARTS], &copy->starts);
    gp_walk_of(&piece->tensors[GP_LISTED], &copy->listed);
    for (int k = 0; k < copy->index_count; k++) {
        gp_walk_of(&piece->tensors[GP_FIRST_INDEX + k], &copy->indices[k].walk);
        copy->indices[k].dtype = gp_indexed_dtype(piece, GP_FIRST_INDEX + k);
    }
}
