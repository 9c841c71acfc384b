#include "runtime/ops/topk_segments.h"

#include "runtime/ops/batches.h"
#include "runtime/ops/offsets.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/ranges.h"
#include "runtime/ops/sort_segments.h"
#include "runtime/ops/take.h"

typedef struct selecting {
    const gp_segment_topk_arguments *a;
    gp_tensor offsets;                       // dense int32 or int64, where the results are
    gp_tensor values, indices, kept_offsets; // the results
} selecting;

// Makes the last result, and then room for the others.
static gp_status count_kept(gp_run *run, selecting *s) {
    const int64_t segments = s->a->offsets.shape[0] - 1;
    GP_TRY(gp_run_new(run, 2, GP_I64, 1, s->a->offsets.shape, &s->kept_offsets));
    const gp_tensor zero = gp_rows_of(&s->kept_offsets, 0, 1),
                    counts = gp_rows_of(&s->kept_offsets, 1, segments);
    gp_measured_offsets m = {s->a->offsets, GP_NO_SIZE, UINT64_MAX,
                             .lengths = (int64_t *)counts.data};
    GP_TRY(gp_measure_offsets(run, &m));
    s->offsets = m.offsets;
    GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &zero));
    GP_TRY(gp_pass_compute_with(run, GP_DO_MIN, &counts, s->a->k, &counts));
    GP_TRY(gp_pass_prefix_sum(run, &s->kept_offsets, false, &s->kept_offsets));
    const gp_tensor last = gp_rows_of(&s->kept_offsets, segments, 1);
    int64_t kept = 0;
    GP_TRY(gp_run_read(run, &last, &kept));
    GP_TRY(gp_run_new_like(run, 0, &s->a->line, 1, &kept, &s->values));
    return gp_run_new(run, 1, GP_I64, 1, &kept, &s->indices);
}

// Selects from `count` segments from `first` on, which have the elements of `cover` and the results
// of `kept`. A segment's results are the first places in its stretch of the order.
static gp_status select_from(gp_run *run, const selecting *s, int64_t first, int64_t count,
                             gp_cover cover, gp_cover kept) {
    if (kept.length == 0) return GP_OK;
    gp_tensor line = gp_rows_of(&s->a->line, cover.base, cover.length), order;
    gp_tensor offsets = gp_rows_of(&s->offsets, first, count + 1);
    gp_tensor kept_offsets = gp_rows_of(&s->kept_offsets, first, count);
    GP_TRY(gp_run_bring_dense(run, &run->queue, &line));
    GP_TRY(gp_run_bring_dense(run, &run->queue, &offsets));
    GP_TRY(gp_run_bring_dense(run, &run->queue, &kept_offsets));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &cover.length, &order));
    GP_TRY(gp_order_segments(run, &line, &offsets, cover.base,
                             gp_ordering_of(line.dtype, s->a->largest), &order));
    const gp_enumeration e = {.offsets = gp_bounds_of(&kept_offsets, 0),
                              .segments = count,
                              .gives_places = true,
                              .starts = gp_bounds_of(&offsets, 0),
                              .table = order.data - cover.base * order.strides[0]};
    const gp_tensor indices = gp_rows_of(&s->indices, kept.base, kept.length);
    return gp_enumerate(run, &run->queue, e, &indices);
}

static gp_cover cover_of(const gp_tensor *offsets, int64_t first, int64_t count) {
    const gp_bounds bounds = gp_bounds_of(offsets, first);
    return (gp_cover){gp_bound_at(bounds, 0), gp_bound_at(bounds, count) - gp_bound_at(bounds, 0)};
}

// Those of a batch, whose rows are copied if they are not in memory.
static gp_status gather_values(gp_run *run, const selecting *s, gp_cover rows, gp_cover kept) {
    if (kept.length == 0) return GP_OK;
    const gp_tensor indices = gp_rows_of(&s->indices, kept.base, kept.length);
    const gp_tensor values = gp_rows_of(&s->values, kept.base, kept.length);
    const gp_queue *queue = gp_queue_near(run, &values);
    gp_tensor line = gp_rows_of(&s->a->line, rows.base, rows.length);
    GP_TRY(gp_run_bring(run, queue, &line));
    // The indices count from the start of the whole line, and all are in these rows.
    gp_tensor_slice(&line, 0, -rows.base, rows.base + rows.length);
    return gp_gather(run, queue, &line, &indices, 0, GP_CLIP, &values);
}

// A batch has at most `most` elements and as many segments, or else one segment.
// NOLINTNEXTLINE(readability-non-const-parameter): other attempts lower it
static gp_status select_in_batches(gp_run *run, void *context, int64_t *most) {
    const selecting *s = context;
    const struct gp_block_of_scratch *mark = run->scratch;
    const gp_bounds offsets = gp_bounds_of(&s->offsets, 0);
    const int64_t segments = s->offsets.shape[0] - 1;
    for (int64_t first = 0, count = 0; first < segments; first += count) {
        const int64_t end = gp_segment_among(offsets, first, gp_min(segments - first, *most) + 1,
                                             gp_bound_at(offsets, first) + *most);
        count = gp_max(end - first, 1);
        const gp_cover rows = cover_of(&s->offsets, first, count),
                       kept = cover_of(&s->kept_offsets, first, count);
        GP_TRY(select_from(run, s, first, count, rows, kept));
        GP_TRY(gather_values(run, s, rows, kept));
        GP_TRY(gp_run_free_since(run, mark));
    }
    return GP_OK;
}

gp_status gp_topk_segments(gp_run *run, const void *arguments) {
    selecting s = {.a = arguments};
    const gp_tensor *line = &s.a->line;
    gp_cover cover;
    GP_TRY(gp_find_cover(run, &s.a->offsets, line->shape[0], &cover));
    GP_TRY(count_kept(run, &s));
    if (s.values.shape[0] == 0) return GP_OK;
    const int bytes = gp_dtype_size(line->dtype) + 3 * gp_dtype_size(GP_I64);
    if (run->on_host)
        return gp_shrink_until_it_fits(run, gp_streamed_batch(run, bytes, cover.length), &s,
                                       select_in_batches);
    const gp_cover kept = {0, s.values.shape[0]};
    GP_TRY(select_from(run, &s, 0, s.offsets.shape[0] - 1, cover, kept));
    return gather_values(run, &s, cover, kept);
}
