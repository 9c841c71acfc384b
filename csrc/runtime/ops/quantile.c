// Lines that the engine can address are selected from in place. Others are copied a batch at a
// time, and a line on the host that is too long for that is streamed (sift.h). The cost of a
// selection grows with the number of quantiles, so for many of them a batch is sorted instead.
#include "runtime/ops/quantile.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/sift.h"
#include "runtime/ops/sort.h"

// Beyond this many quantiles, even a device line that is longer than a batch is sorted.
enum { MOST_SELECTED = 128 };

// A line this short is never streamed, however small a batch is.
enum { SHORT_LINE = 4096 };

typedef struct work {
    gp_run *run;
    const gp_tensor *lines;
    int kept;
    int64_t batch_bytes;
    int64_t count, length; // of the lines
    gp_quantiles wanted;
    gp_tensor out; // as (quantiles, lines)
} work;

// Describes lines to the engine, if it can address them where they are.
static bool describe(const work *w, const gp_tensor *lines, gp_strided_lines *described) {
    if (lines->on_host == gp_is_on_gpu(&w->run->queue) || !gp_tensor_is_plain(lines)) return false;
    const int64_t count = gp_tensor_size(lines) / w->length;
    int64_t inner = count;
    for (int dim = 0; dim <= w->kept; inner /= lines->shape[dim++]) {
        gp_tensor grid;
        gp_tensor_assign(&grid, lines);
        if (gp_tensor_reshape(&grid, 3, (int64_t[]){count / inner, inner, w->length})) {
            *described =
                (gp_strided_lines){grid.data,       count,           inner,          w->length,
                                   grid.strides[0], grid.strides[1], grid.strides[2]};
            return true;
        }
        if (dim == w->kept) break;
    }
    return false;
}

// Replaces the lines with ones that the engine can address, with a copy if need be.
static gp_status bring(const work *w, gp_tensor *lines, gp_strided_lines *described) {
    if (describe(w, lines, described)) return GP_OK;
    if (lines->on_host && gp_is_on_gpu(&w->run->queue))
        GP_TRY(gp_run_bring(w->run, &w->run->queue, lines));
    if (describe(w, lines, described)) return GP_OK;
    GP_TRY(gp_run_bring_dense(w->run, &w->run->queue, lines));
    describe(w, lines, described);
    return GP_OK;
}

// Sorts them as gp_interpolation needs.
static gp_status sort(const work *w, gp_tensor *lines, gp_strided_lines *described) {
    static const int slots[] = {[GP_VALUES] = GP_SCRATCH, [GP_POSITIONS] = GP_UNWANTED};
    GP_TRY(bring(w, lines, described));
    gp_tensor_reshape(
        lines, 3, (int64_t[]){described->count / described->inner, described->inner, w->length});
    const int size = gp_dtype_size(lines->dtype);
    lines->dtype = gp_dtype_to_sort_as(lines->dtype);
    gp_tensor sorted[GP_LISTS];
    GP_TRY(gp_sort_lines(w->run, lines, gp_ordering_of(lines->dtype, false), w->length, slots,
                         sorted));
    *described = (gp_strided_lines){sorted[GP_VALUES].data,
                                    described->count,
                                    described->count,
                                    w->length,
                                    0,
                                    w->length * size,
                                    size};
    return GP_OK;
}

static gp_status run_batch(const work *w, const gp_pieces *batch, bool sorts) {
    gp_run *run = w->run;
    gp_tensor lines, out, results;
    gp_tensor_assign(&lines, w->lines);
    gp_tensor_assign(&out, &w->out);
    gp_tensor_take_piece(&lines, batch);
    gp_tensor_slice(&out, 1, batch->start, batch->size);
    gp_tensor_assign(&results, &out);
    if (out.on_host && gp_is_on_gpu(&run->queue))
        GP_TRY(gp_run_new_like(run, GP_SCRATCH, &out, 2, out.shape, &results));
    gp_selecting spec = {.wanted = w->wanted,
                         .keying = gp_keying_of(lines.dtype),
                         .out = results.data,
                         .pitch = results.strides[0] / gp_dtype_size(results.dtype),
                         .progress = &run->progress};
    GP_TRY((sorts ? sort : bring)(w, &lines, &spec.lines));
    GP_TRY(sorts ? run->queue.engine->interpolate(&run->queue, &(gp_interpolation){spec})
                 : run->queue.engine->select(&run->queue, &spec));
    return results.data == out.data ? GP_OK : gp_run_copy(run, &results, &out);
}

gp_status gp_bring_q(gp_run *run, gp_quantiles *wanted) {
    if (wanted->count == 1) {
        wanted->only_q = *wanted->q;
        wanted->q = NULL;
        return GP_OK;
    }
    gp_tensor q = {.data = (char *)wanted->q, .dtype = GP_F64, .on_host = true};
    gp_tensor_lay_out(&q, 1, &wanted->count);
    GP_TRY(gp_run_upload_inline(run, &q));
    wanted->q = (const double *)q.data;
    return GP_OK;
}

static gp_status run_batches(work *w, bool sorts) {
    gp_run *run = w->run;
    GP_TRY(gp_bring_q(run, &w->wanted));

    // A GPU's sort needs some bytes for each element, however narrow it is.
    const int64_t line_bytes = w->length * (sorts ? 8 : gp_dtype_size(w->lines->dtype)) +
                               w->wanted.count * gp_dtype_size(w->wanted.result);
    const bool in_place = !sorts && describe(w, w->lines, &(gp_strided_lines){0});
    const int64_t at_once = in_place ? w->count : gp_max(w->batch_bytes / line_bytes, 1);
    const struct gp_block_of_scratch *mark = run->scratch;
    for (gp_pieces p = gp_first_piece(w->lines, 0, w->kept, at_once); p.size > 0;
         gp_next_piece(&p)) {
        GP_TRY(run_batch(w, &p, sorts));
        GP_TRY(gp_run_free_since(run, mark));
        GP_TRY(gp_progress_check(&run->progress));
    }
    return gp_run_free_at(run, w->wanted.q);
}

static gp_status stream_lines(const work *w) {
    gp_tensor results;
    GP_TRY(gp_run_new_like(w->run, GP_HOST_SCRATCH, &w->out, 1, &w->wanted.count, &results));
    for (gp_pieces p = gp_first_piece(w->lines, 0, w->kept, 1); p.size > 0; gp_next_piece(&p)) {
        gp_tensor line = *w->lines, out = w->out;
        gp_tensor_take_piece(&line, &p);
        gp_tensor_index(&out, 1, p.start);
        GP_TRY(gp_sift_quantiles(w->run, &line, &w->wanted, w->batch_bytes, results.data));
        GP_TRY(gp_run_copy(w->run, &results, &out));
    }
    return gp_run_free(w->run, &results);
}

gp_status gp_quantiles_into(gp_run *run, const gp_tensor *lines, int kept,
                            const gp_quantiles *wanted, int64_t batch_bytes, const gp_tensor *out) {
    work w = {run,        lines, kept, batch_bytes, .count = 1, .length = 1, .wanted = *wanted,
              .out = *out};
    for (int dim = 0; dim < lines->ndim; dim++)
        *(dim < kept ? &w.count : &w.length) *= lines->shape[dim];
    gp_tensor_lay_out(&w.out, 2, (int64_t[]){wanted->count, w.count});

    const bool fits = w.length <= gp_max(batch_bytes / gp_dtype_size(lines->dtype), SHORT_LINE);
    const bool is_streamable = lines->on_host;
    if (wanted->count > (fits ? GP_FEW_QUANTILES : is_streamable ? INT64_MAX : MOST_SELECTED))
        return run_batches(&w, true);
    const bool streams = !fits || (!gp_is_on_gpu(&run->queue) && w.length > GP_LONGEST_CACHED_LINE);
    return is_streamable && streams ? stream_lines(&w) : run_batches(&w, false);
}

typedef struct attempt {
    const gp_tensor *lines, *result;
    int kept;
    const gp_quantiles *wanted;
} attempt;

// NOLINTNEXTLINE(readability-non-const-parameter): gp_shrink_until_it_fits sets the signature
static gp_status try_with(gp_run *run, void *context, int64_t *batch_bytes) {
    const attempt *a = context;
    return gp_quantiles_into(run, a->lines, a->kept, a->wanted, *batch_bytes, a->result);
}

// The result keeps the order that its dimensions have in the array's memory. The order of elements
// within a line does not matter, so those dimensions are taken as they lie too.
gp_status gp_quantile(gp_run *run, const void *arguments) {
    const gp_quantile_arguments *a = arguments;
    gp_tensor lines, result;
    gp_tensor_assign(&lines, &a->array);
    gp_tensor_assign(&result, &a->array);
    int in_memory[GP_MAX_DIMS], order[GP_MAX_DIMS], result_order[GP_MAX_DIMS] = {0};
    gp_memory_order(lines.ndim, lines.strides, in_memory);
    const int kept = lines.ndim - __builtin_popcountll(a->axes), q_dims = !a->is_single;
    result.shape[0] = a->wanted.count;
    for (int k = 0, outside = 0, inside = kept; k < lines.ndim; k++) {
        const int dim = in_memory[k];
        const bool is_kept = !(a->axes >> dim & 1);
        order[is_kept ? outside++ : inside++] = dim;
        if (!is_kept) continue;
        const int own = q_dims + __builtin_popcountll(~a->axes & gp_all_axes(dim));
        result_order[q_dims + outside - 1] = own;
        result.shape[own] = lines.shape[dim];
    }
    gp_tensor_permute(&lines, order);
    result.dtype = a->wanted.result;
    result.ndim = q_dims + kept;
    result.swapped = false;
    GP_TRY(run->caller.make_result(run->caller.context, 0, result_order, &result));
    if (gp_tensor_size(&result) == 0) return GP_OK;
    return gp_shrink_until_it_fits(run, gp_batch_bytes(run),
                                   &(attempt){&lines, &result, kept, &a->wanted}, try_with);
}
