#include "runtime/ops/rank.h"

#include <math.h>

#include "runtime/ops/batches.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/runs.h"
#include "runtime/ops/sort.h"

// The bytes that an element takes beside its own copies: its position, two ranks and the result.
enum { RANKING_BYTES = 4 * sizeof(int64_t) };

static bool holds_nan(gp_dtype dtype) { return gp_dtype_is_inexact(dtype) || dtype == GP_TIME; }

static gp_dtype rank_dtype(const gp_rank_arguments *a) {
    return a->method == GP_AVERAGE_RANK || holds_nan(a->array.dtype) ? GP_F64 : GP_I64;
}

static gp_value real_value(double real) {
    gp_value value = {{0}};
    memcpy(&value, &real, sizeof real);
    return value;
}

// step, 2 step, 3 step and so on, or from 0 if `exclusive`.
static gp_status count_up(gp_run *run, int64_t length, int64_t step, bool exclusive,
                          gp_tensor *made) {
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 1, &length, made));
    GP_TRY(gp_pass_fill(run, gp_integer_as(GP_I64, step), made));
    return gp_pass_prefix_sum(run, made, exclusive, made);
}

// out = where(flags, chosen, otherwise)
static gp_status choose(gp_run *run, const gp_tensor *flags, const gp_tensor *chosen,
                        gp_value otherwise, const gp_tensor *out) {
    const gp_map_spec spec = {
        gp_choice_of(out->dtype),
        0,
        {{.is_array = true}, {.constant = otherwise}, {.is_array = true, .input = 1}}};
    return gp_pass_map(run, &run->queue, &spec, 2, (const gp_tensor *[]){chosen, flags},
                       (gp_dtype[]){out->dtype, GP_BOOL}, out);
}

// ---- Ranks in the sorted order. All these tensors are 2-d, with a line in each row. ----

// Whether each element is the first of its ties. The flags go on for one more, which is set.
static gp_status find_starts(gp_run *run, const gp_tensor *sorted, gp_tensor *starts) {
    gp_tensor flat = *sorted;
    gp_tensor_flatten(&flat);
    GP_TRY(gp_find_boundaries(run, &flat, 1, starts));
    gp_tensor_lay_out(starts, 2, sorted->shape);
    gp_tensor firsts = *starts;
    gp_tensor_index(&firsts, 1, 0);
    return gp_pass_fill(run, (gp_value){{1}}, &firsts);
}

// Each element gets the ordinal rank of the first of its ties, or of the last.
static gp_status spread(gp_run *run, const gp_tensor *starts, const gp_tensor *ordinals,
                        bool from_last, const gp_tensor *ranks) {
    gp_tensor flags = *starts, line = *ranks;
    flags.data += from_last;
    GP_TRY(choose(run, &flags, ordinals, gp_integer_as(GP_I64, from_last ? INT64_MAX : 0), ranks));
    if (from_last) {
        line.data += (line.shape[1] - 1) * line.strides[1];
        line.strides[1] = -line.strides[1];
    }
    return gp_pass_scan(run, from_last ? GP_MIN : GP_MAX, &line, &line);
}

// An average rank is left doubled.
static gp_status rank_sorted(gp_run *run, gp_rank_method method, const gp_tensor *sorted,
                             const gp_tensor *ranks) {
    gp_tensor starts, ordinals, highest;
    if (method == GP_ORDINAL_RANK) {
        GP_TRY(gp_pass_fill(run, gp_integer_as(GP_I64, 1), ranks));
        return gp_pass_prefix_sum(run, ranks, false, ranks);
    }
    GP_TRY(find_starts(run, sorted, &starts));
    if (method == GP_DENSE_RANK) return gp_pass_prefix_sum(run, &starts, false, ranks);
    GP_TRY(count_up(run, sorted->shape[1], 1, false, &ordinals));
    GP_TRY(spread(run, &starts, &ordinals, method == GP_MAX_RANK, ranks));
    if (method != GP_AVERAGE_RANK) return GP_OK;
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, ranks, 2, ranks->shape, &highest));
    GP_TRY(spread(run, &starts, &ordinals, true, &highest));
    return gp_pass_compute(run, GP_DO_ADD, ranks, &highest, ranks);
}

// NaNs are sorted last, so they change no other rank, and a line has any only if it ends with one.
static gp_status apply_nan_policy(gp_run *run, gp_nan_policy policy, const gp_tensor *sorted,
                                  const gp_tensor *ranks) {
    gp_tensor tested = *sorted, are_numbers;
    if (policy != GP_OMIT_NAN) gp_tensor_slice(&tested, 1, tested.shape[1] - 1, 1);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_BOOL, 2, tested.shape, &are_numbers));
    const gp_map_spec equals_itself = {gp_testing_map(tested.dtype),
                                       GP_EQUAL,
                                       {{.is_array = true}, {.is_array = true, .input = 1}}};
    GP_TRY(gp_pass_map(run, &run->queue, &equals_itself, 2, (const gp_tensor *[]){&tested, &tested},
                       (gp_dtype[]){tested.dtype, tested.dtype}, &are_numbers));
    if (policy != GP_REFUSE_NAN) return choose(run, &are_numbers, ranks, real_value(NAN), ranks);
    int64_t count = 0;
    GP_TRY(gp_count_nonzero(run, &are_numbers, &count));
    return count == tested.shape[0] ? GP_OK
                                    : gp_fail(GP_BAD_VALUE, "The input contains nan values");
}

// ---- Whole lines ----

static gp_status rank_lines(gp_run *run, const gp_rank_arguments *a, const gp_tensor *lines,
                            int slot, gp_tensor *made) {
    const int64_t length = gp_line_length(lines),
                  shape[] = {gp_tensor_size(lines) / length, length};
    gp_tensor given = *lines, lists[GP_LISTS], ranks, row_starts;
    gp_tensor *sorted = &lists[GP_VALUES], *order = &lists[GP_POSITIONS];
    GP_TRY(gp_sort_lines(run, &given, gp_ordering_of(lines->dtype, false), length,
                         (int[]){GP_SCRATCH, GP_SCRATCH}, lists));
    gp_tensor_lay_out(sorted, 2, shape);
    gp_tensor_lay_out(order, 2, shape);
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, 2, shape, &ranks));
    const struct gp_block_of_scratch *mark = run->scratch;
    GP_TRY(rank_sorted(run, a->method, sorted, &ranks));
    if (rank_dtype(a) == GP_F64) {
        gp_tensor reals = ranks;
        reals.dtype = GP_F64;
        const gp_map_spec scaling = {
            gp_computing_map(GP_F64),
            GP_DO_MULTIPLY,
            {{.is_array = true}, {.constant = real_value(a->method == GP_AVERAGE_RANK ? 0.5 : 1)}}};
        GP_TRY(gp_pass_map(run, &run->queue, &scaling, 1, (const gp_tensor *[]){&ranks},
                           &reals.dtype, &reals));
        if (holds_nan(lines->dtype)) GP_TRY(apply_nan_policy(run, a->nan_policy, sorted, &reals));
    }
    if (shape[0] > 1) {
        GP_TRY(count_up(run, shape[0], length, true, &row_starts));
        gp_tensor_insert(&row_starts, 1, 1);
        GP_TRY(gp_pass_compute(run, GP_DO_ADD, order, &row_starts, order));
    }
    GP_TRY(gp_run_free_since(run, mark));
    GP_TRY(gp_run_free(run, sorted));
    GP_TRY(gp_run_new(run, slot, rank_dtype(a), lines->ndim, lines->shape, made));
    return gp_unsort(run, order, &ranks, made);
}

typedef struct ranking {
    const gp_rank_arguments *a;
    gp_tensor lines, out; // with the axis last
} ranking;

static gp_status rank_piece(gp_run *run, const void *context, const gp_pieces *piece,
                            gp_tensor *made) {
    const ranking *r = context;
    gp_tensor lines = r->lines;
    gp_tensor_take_piece(&lines, piece);
    return rank_lines(run, r->a, &lines, GP_SCRATCH, made);
}

static gp_status rank_in_batches(gp_run *run, void *context, int64_t *most) {
    const ranking *r = context;
    if (*most / 2 < gp_line_length(&r->lines)) *most = 0; // one line at a time is the last try
    return gp_fill_by_lines(run, &r->out, *most, r, rank_piece);
}

gp_status gp_rank(gp_run *run, const void *arguments) {
    const gp_rank_arguments *a = arguments;
    const int64_t size = gp_tensor_size(&a->array);
    ranking r = {.a = a, .lines = a->array};
    if (a->flattens) GP_TRY(gp_flatten_to_line(run, &run->queue, &r.lines));
    r.out = r.lines;
    r.out.dtype = rank_dtype(a);
    if (size == 0) return gp_new_batched_result(run, 0, &r.out);
    const int last = r.lines.ndim - 1;
    gp_tensor_move_axis(&r.lines, a->axis, last);
    if (!run->on_host || last == 0) {
        GP_TRY(rank_lines(run, a, &r.lines, gp_working_slot(run, 0, last + 1, a->axis), &r.out));
        return gp_deliver_lines(run, 0, a->axis, &r.out);
    }
    GP_TRY(gp_new_batched_result(run, 0, &r.out));
    gp_tensor_move_axis(&r.out, a->axis, last);
    const int bytes = gp_dtype_size(r.lines.dtype) + RANKING_BYTES;
    return gp_shrink_until_it_fits(run, gp_streamed_batch(run, bytes, size), &r, rank_in_batches);
}
