#include "runtime/ops/group_quantiles.h"

#include "core/group_quantiles.h"
#include "core/search.h"
#include "runtime/ops/batches.h"
#include "runtime/ops/by_code.h"
#include "runtime/ops/enumerate.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/quantile.h"
#include "runtime/ops/search.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/sort_segments.h"
#include "runtime/ops/take.h"

// The values as lines, one for each element of a row, in which each group is a segment.
typedef struct grouped {
    int64_t rows, width, groups;
    gp_tensor lines; // in the order of the rows
    gp_tensor offsets;
    gp_tensor sorted, unsorted; // the second is only for the long groups, which the first lacks
    gp_long_segments long_groups;
} grouped;

static gp_status start(gp_run *run, const gp_tensor *values, int64_t groups, grouped *g) {
    gp_tensor row = *values;
    gp_tensor_index(&row, 0, 0);
    *g = (grouped){values->shape[0], gp_tensor_size(&row), groups, .lines = *values};
    const int64_t shape[] = {g->rows, g->width};
    if (!gp_tensor_reshape(&g->lines, 2, shape)) {
        GP_TRY(gp_run_bring_dense(run, &run->queue, &g->lines));
        gp_tensor_reshape(&g->lines, 2, shape);
    }
    GP_TRY(gp_run_bring(run, &run->queue, &g->lines));
    gp_tensor_move_axis(&g->lines, 0, 1);
    return GP_OK;
}

static gp_status search(gp_run *run, const gp_tensor *table, const gp_tensor *keys, bool right,
                        const gp_tensor *places) {
    const gp_search_arguments a = {*table, *keys, GP_PLACE, right, GP_SAME_UNIT, NULL};
    return gp_search_into(run, &run->queue, &a, places);
}

// Uses up the sorted codes. Any that are out of range join the first or the last group.
static gp_status find_offsets(gp_run *run, grouped *g, const gp_tensor *codes) {
    GP_TRY(gp_new_range(run, GP_SCRATCH, 0, g->groups + 1, &g->offsets));
    const gp_tensor inner = gp_rows_of(&g->offsets, 1, g->groups - 1);
    const gp_tensor end = gp_rows_of(&g->offsets, g->groups, 1);
    if (g->groups > 1) GP_TRY(search(run, codes, &inner, false, &inner));
    GP_TRY(gp_pass_fill(run, gp_integer_as(GP_I64, g->rows), &end));
    return gp_run_free(run, codes);
}

// ---- Sorting the values ----

// The offsets of every line's segments, as if the lines were one.
static gp_status join_offsets(gp_run *run, const grouped *g, gp_tensor *joined) {
    *joined = g->offsets;
    if (g->width == 1) return GP_OK;
    gp_tensor line_starts, starts = g->offsets;
    GP_TRY(gp_new_range(run, GP_SCRATCH, 0, g->width, &line_starts));
    GP_TRY(gp_pass_compute_with(run, GP_DO_MULTIPLY, &line_starts, g->rows, &line_starts));
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &(int64_t){g->width * g->groups + 1}, joined));
    gp_tensor grid = *joined, last = *joined;
    gp_tensor_lay_out(&grid, 2, (int64_t[]){g->width, g->groups});
    gp_tensor_insert(&line_starts, 1, 1);
    starts.shape[0] = g->groups;
    GP_TRY(gp_pass_compute(run, GP_DO_ADD, &line_starts, &starts, &grid));
    gp_tensor_slice(&last, 0, g->width * g->groups, 1);
    return gp_pass_fill(run, gp_integer_as(GP_I64, g->width * g->rows), &last);
}

static gp_status sort_each_group(gp_run *run, grouped *g, const gp_tensor *order) {
    gp_tensor offsets;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, &g->lines, 2, g->lines.shape, &g->unsorted));
    GP_TRY(gp_gather(run, &run->queue, &g->lines, order, 1, GP_CLIP, &g->unsorted));
    GP_TRY(gp_run_free(run, order));
    GP_TRY(gp_run_free(run, &g->lines));
    GP_TRY(join_offsets(run, g, &offsets));
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, &g->lines, 2, g->lines.shape, &g->sorted));
    gp_tensor line = g->unsorted;
    gp_tensor_flatten(&line);
    line.dtype = gp_dtype_to_sort_as(line.dtype);
    return gp_sort_short_segments(run, &line, &offsets, &g->sorted, &g->long_groups);
}

// The second sort is stable, so it keeps each group's values in order.
static gp_status sort_twice(gp_run *run, grouped *g, const gp_tensor *given) {
    static const int slots[] = {GP_SCRATCH, GP_SCRATCH};
    const gp_dtype dtype = gp_dtype_to_sort_as(g->lines.dtype);
    gp_tensor by_value[GP_LISTS], by_code[GP_LISTS], codes;
    gp_tensor lines = g->lines;
    lines.dtype = dtype;
    GP_TRY(gp_sort_lines(run, &lines, gp_ordering_of(dtype, false), g->rows, slots, by_value));
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, given, 2, by_value->shape, &codes));
    GP_TRY(gp_gather(run, &run->queue, given, &by_value[GP_POSITIONS], 0, GP_CLIP, &codes));
    GP_TRY(gp_run_free(run, &by_value[GP_POSITIONS]));
    GP_TRY(gp_sort_lines(run, &codes, gp_ordering_of(codes.dtype, false), g->rows, slots, by_code));
    gp_tensor_index(&by_code[GP_VALUES], 0, 0);
    GP_TRY(find_offsets(run, g, &by_code[GP_VALUES]));
    GP_TRY(gp_pick_from_lines(run, &by_value[GP_VALUES], &by_code[GP_POSITIONS], GP_SCRATCH,
                              &g->sorted));
    return gp_run_free(run, &by_code[GP_POSITIONS]);
}

// ---- Results ----

// `out` is (quantiles, groups, width). Every line has the same long segments, so those of the first
// stand for all.
static gp_status select_from_long_groups(gp_run *run, const grouped *g, const gp_quantiles *rule,
                                         const gp_tensor *out) {
    if (g->long_groups.count == 0) return GP_OK;
    const gp_segment *segments = g->long_groups.segments;
    const gp_tensor starts = {.data = (char *)&segments->start,
                              .dtype = GP_I64,
                              .on_host = true,
                              .ndim = 1,
                              .shape = {g->long_groups.count},
                              .strides = {sizeof *segments}};
    gp_tensor after, found;
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, GP_I64, 1, starts.shape, &after));
    GP_TRY(search(run, &g->offsets, &starts, true, &after));
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, out, 2, (int64_t[]){rule->count, g->width}, &found));
    for (int64_t k = 0; k < g->long_groups.count; k++) {
        if (segments[k].start >= g->rows) continue;
        gp_tensor lines = g->unsorted, to = *out;
        gp_tensor_slice(&lines, 1, segments[k].start, segments[k].length);
        gp_tensor_index(&to, 1, ((const int64_t *)after.data)[k] - 1);
        GP_TRY(gp_quantiles_into(run, &lines, 1, rule, gp_batch_bytes(run), &found));
        GP_TRY(gp_run_copy(run, &found, &to));
    }
    return GP_OK;
}

static gp_status read_quantiles(gp_run *run, const grouped *g, const gp_quantiles *rule,
                                const gp_tensor *out) {
    const int size = gp_dtype_size(rule->dtype);
    gp_group_interpolation spec = {
        {.wanted = *rule,
         .keying = gp_keying_of(rule->dtype),
         .lines = {g->sorted.data, g->width, g->width, g->rows, 0, g->rows * size, size},
         .out = out->data,
         .pitch = g->groups * g->width},
        (const int64_t *)g->offsets.data,
        g->long_groups.count > 0 ? GP_LONGEST_SHORT_SEGMENT : INT64_MAX};
    GP_TRY(gp_bring_q(run, &spec.of_sorted.wanted));
    GP_TRY(run->queue.engine->interpolate_groups(&run->queue, &spec));
    return select_from_long_groups(run, g, rule, out);
}

static gp_status deliver(gp_run *run, const gp_quantile_request *request, const grouped *g) {
    for (int k = 0; k < request->count; k++) {
        const gp_quantiles *rule = &request->rules[k];
        const int slot = request->first_slot + k;
        gp_tensor out = {.dtype = rule->result, .unit = g->lines.unit};
        GP_TRY(gp_run_new_like(run, gp_working_slot(run, slot, 1, 0), &out, 3,
                               (int64_t[]){rule->count, g->groups, g->width}, &out));
        if (gp_tensor_size(&out) > 0) GP_TRY(read_quantiles(run, g, rule, &out));
        GP_TRY(gp_deliver_lines(run, slot, out.ndim - 1, &out));
    }
    return GP_OK;
}

// ---- The two ways in ----

gp_status gp_quantiles_of_runs(gp_run *run, const gp_quantile_request *request,
                               const gp_tensor *values, const gp_tensor *order,
                               const gp_tensor *offsets) {
    grouped g;
    GP_TRY(start(run, values, offsets->shape[0] - 1, &g));
    g.offsets = *offsets;
    if (g.width > 0) GP_TRY(sort_each_group(run, &g, order));
    return deliver(run, request, &g);
}

gp_status gp_quantiles_by_code(gp_run *run, const gp_quantile_request *request,
                               const gp_tensor *values, const gp_tensor *codes,
                               const gp_tensor *ranks, int64_t groups) {
    grouped g;
    GP_TRY(start(run, values, groups, &g));
    if (g.rows == 0 || g.width == 0) {
        GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &(int64_t){groups + 1}, &g.offsets));
        GP_TRY(gp_pass_fill(run, (gp_value){{0}}, &g.offsets));
    } else if (ranks == NULL && !run->on_host && gp_is_on_gpu(&run->queue)) {
        GP_TRY(sort_twice(run, &g, codes));
    } else {
        gp_tensor by_code[GP_LISTS];
        GP_TRY(gp_sort_by_code(run, codes, ranks, groups, by_code));
        GP_TRY(find_offsets(run, &g, &by_code[GP_VALUES]));
        GP_TRY(sort_each_group(run, &g, &by_code[GP_POSITIONS]));
    }
    return deliver(run, request, &g);
}
