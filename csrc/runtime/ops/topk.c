// Short lines are sorted. Longer ones go through a radix select, and only what that keeps is
// sorted. If k is a small part of a long line, groups first rule out most of it. A large host array
// goes through all that in batches of lines, or in pieces of its one line.
#include "runtime/ops/topk.h"

#include "runtime/ops/passes.h"
#include "runtime/ops/sort.h"
#include "runtime/ops/take.h"
#include "runtime/settings.h"

// It is quicker to sort lines up to this length, and arrays up to this size, than to select first.
enum { LONGEST_SORTED = 256, MOST_SORTED = 4096 };
// Groups pay when they are this wide, in an array of this size.
enum { LEAST_GROUP = 8, LEAST_GROUPED_SIZE = 1 << 20, LEAST_GROUPED_ON_CPU = 1 << 13 };

static const int in_scratch[GP_LISTS] = {GP_SCRATCH, GP_SCRATCH};

// Like gp_sort_lines, whose result it gives.
static gp_status best_by_ordering(gp_run *run, gp_tensor *lines, int64_t k, bool largest,
                                  const int *slots, gp_tensor *lists) {
    const gp_ordering ordering = gp_ordering_of(lines->dtype, largest);
    if (k == 0 || (gp_line_length(lines) + 1) / 2 <= k || gp_line_length(lines) <= LONGEST_SORTED ||
        gp_tensor_size(lines) <= MOST_SORTED)
        return gp_sort_lines(run, lines, ordering, k, slots, lists);
    gp_tensor selected[GP_LISTS];
    GP_TRY(gp_select_from_lines(run, lines, ordering, k, selected));
    const int sorted[] = {[GP_VALUES] = slots[GP_VALUES], [GP_POSITIONS] = GP_SCRATCH};
    GP_TRY(gp_sort_lines(run, &selected[GP_VALUES], ordering, k, sorted, lists));
    const gp_tensor moves = lists[GP_POSITIONS];
    GP_TRY(gp_pick_from_lines(run, &selected[GP_POSITIONS], &moves, slots[GP_POSITIONS],
                              &lists[GP_POSITIONS]));
    return gp_run_free(run, &moves);
}

// Makes lines that are like these, but for their length.
static gp_status new_lines(gp_run *run, int slot, const gp_tensor *like, int64_t length,
                           gp_tensor *made) {
    *made = *like;
    made->shape[made->ndim - 1] = length;
    return gp_run_new_like(run, slot, made, made->ndim, made->shape, made);
}

// Copies `count` elements of each line, from one position to another.
static gp_status copy_span(gp_run *run, const gp_tensor *from, int64_t from_first,
                           const gp_tensor *to, int64_t to_first, int64_t count) {
    gp_tensor source = *from, target = *to;
    gp_tensor_slice(&source, source.ndim - 1, from_first, count);
    gp_tensor_slice(&target, target.ndim - 1, to_first, count);
    return gp_run_copy(run, &source, &target);
}

// ---- Groups ----
//
// Each line is cut into groups of `width` elements, and a remainder. The best k elements lie in the
// k groups whose own best are best, or in the remainder. So one reduction reads the whole line,
// whatever its values, and it can stream. The rest works on about sqrt(k * length) *candidates*.
// This is the delegate method of Dr. Top-k, with one delegate for each group.

// It is 0 where groups do not pay.
static int64_t group_width(const gp_tensor *lines, int64_t k, bool on_gpu) {
    const int64_t length = gp_line_length(lines);
    if (k == 0 || length <= LONGEST_SORTED ||
        gp_tensor_size(lines) < (on_gpu ? LEAST_GROUPED_SIZE : LEAST_GROUPED_ON_CPU) ||
        lines->ndim == GP_MAX_DIMS)
        return 0;
    const int64_t width = (int64_t)1 << gp_bit_length(length / k) / 2;
    return width >= LEAST_GROUP ? width : 0;
}

// A view of the first `count` groups of each line, which has one more dimension.
static void split_into_groups(gp_tensor *lines, int64_t count, int64_t width) {
    const int last = lines->ndim - 1;
    gp_tensor_insert(lines, last, count);
    lines->strides[last] = width * lines->strides[last + 1];
    lines->shape[last + 1] = width;
}

// The numbers of each line's best k groups, in rising order, so that ties keep their order.
static gp_status choose_groups(gp_run *run, const gp_tensor *groups, int64_t k, bool largest,
                               gp_tensor *chosen) {
    const int last = groups->ndim - 1;
    gp_tensor delegates, lists[GP_LISTS];
    GP_TRY(gp_run_new_like(run, GP_SCRATCH, groups, last, groups->shape, &delegates));
    GP_TRY(gp_pass_reduce(run, &run->queue, largest ? GP_MAX : GP_NANMIN, groups,
                          (gp_axes)1 << last, &delegates));
    GP_TRY(gp_select_from_lines(run, &delegates, gp_ordering_of(groups->dtype, largest), k, lists));
    *chosen = lists[GP_POSITIONS];
    return gp_run_free(run, &lists[GP_VALUES]);
}

// Fills the start of each line of candidates with the chosen groups. It runs where the groups lie,
// so a host array is not uploaded again.
static gp_status gather_groups(gp_run *run, const gp_tensor *groups, const gp_tensor *chosen,
                               const gp_tensor *candidates) {
    const gp_queue *queue = gp_queue_near(run, groups);
    gp_tensor numbers = *chosen, out = *candidates;
    GP_TRY(gp_run_bring(run, queue, &numbers));
    gp_tensor_insert(&numbers, numbers.ndim, 1);
    split_into_groups(&out, gp_line_length(chosen), gp_line_length(groups));
    GP_TRY(gp_gather_along(run, queue, groups, &numbers, groups->ndim - 2, &out));
    return numbers.data == chosen->data ? GP_OK : gp_run_free(run, &numbers);
}

// Replaces the chosen groups with lines that have one more at their end.
static gp_status append_group(gp_run *run, int64_t number, gp_tensor *chosen) {
    const int64_t k = gp_line_length(chosen);
    gp_tensor longer;
    GP_TRY(new_lines(run, GP_SCRATCH, chosen, k + 1, &longer));
    GP_TRY(copy_span(run, chosen, 0, &longer, 0, k));
    GP_TRY(gp_run_free(run, chosen));
    *chosen = longer;
    gp_tensor_index(&longer, longer.ndim - 1, k);
    return gp_pass_fill(run, gp_integer_as(GP_I64, number), &longer);
}

// Replaces the lines with their candidates. The remainder counts as one more chosen group.
static gp_status keep_candidates(gp_run *run, gp_tensor *lines, int64_t k, bool largest,
                                 int64_t width, gp_tensor *chosen) {
    const int64_t count = gp_line_length(lines) / width, rest = gp_line_length(lines) % width;
    gp_tensor groups = *lines, candidates;
    split_into_groups(&groups, count, width);
    GP_TRY(choose_groups(run, &groups, k, largest, chosen));
    GP_TRY(new_lines(run, gp_scratch_near(lines), lines, k * width + rest, &candidates));
    GP_TRY(gather_groups(run, &groups, chosen, &candidates));
    if (rest > 0) {
        GP_TRY(copy_span(run, lines, count * width, &candidates, k * width, rest));
        GP_TRY(append_group(run, count, chosen));
    }
    *lines = candidates;
    return gp_run_free(run, &groups);
}

// Turns positions among the candidates into positions in the lines:
// chosen[position / width] * width + position % width.
static gp_status locate_in_lines(gp_run *run, const gp_tensor *chosen, int64_t width, int slot,
                                 gp_tensor *positions) {
    const gp_tensor within = *positions;
    gp_tensor group;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_I64, within.ndim, within.shape, &group));
    GP_TRY(gp_pass_compute_with(run, GP_DO_FLOOR_DIVIDE, &within, width, &group));
    GP_TRY(gp_pick_from_lines(run, chosen, &group, slot, positions));
    GP_TRY(gp_run_free(run, &group));
    GP_TRY(gp_pass_compute_with(run, GP_DO_MULTIPLY, positions, width, positions));
    GP_TRY(gp_pass_compute_with(run, GP_DO_REMAINDER, &within, width, &within));
    GP_TRY(gp_pass_compute(run, GP_DO_ADD, positions, &within, positions));
    return gp_run_free(run, &within);
}

// The best one is a reduction's answer. A line of only NaNs has no nanargmin, and gives its first.
static gp_status best_alone(gp_run *run, gp_tensor *lines, bool largest, const int *slots,
                            gp_tensor *lists) {
    const int last = lines->ndim - 1;
    gp_tensor *positions = &lists[GP_POSITIONS], found = *lines;
    found.dtype = GP_I64;
    GP_TRY(new_lines(run, slots[GP_POSITIONS], &found, 1, positions));
    found = *positions;
    gp_tensor_index(&found, last, 0);
    GP_TRY(gp_pass_reduce(run, &run->queue, largest ? GP_ARGMAX : GP_NANARGMIN, lines,
                          (gp_axes)1 << last, &found));
    if (!largest && !gp_dtype_is_integer(lines->dtype))
        GP_TRY(gp_pass_compute_with(run, GP_DO_MAX, &found, 0, &found));
    return gp_pick_from_lines(run, lines, positions, slots[GP_VALUES], &lists[GP_VALUES]);
}

// Like best_by_ordering, but through a reduction or groups where they pay.
static gp_status best_of_lines(gp_run *run, gp_tensor *lines, int64_t k, bool largest,
                               const int *slots, gp_tensor *lists) {
    if (k == 1 && !lines->on_host && gp_tensor_is_plain(lines))
        return best_alone(run, lines, largest, slots, lists);
    const int64_t width = group_width(lines, k, gp_is_on_gpu(&run->queue));
    if (width == 0) return best_by_ordering(run, lines, k, largest, slots, lists);
    gp_tensor chosen;
    GP_TRY(keep_candidates(run, lines, k, largest, width, &chosen));
    const int among[] = {[GP_VALUES] = slots[GP_VALUES], [GP_POSITIONS] = GP_SCRATCH};
    GP_TRY(best_by_ordering(run, lines, k, largest, among, lists));
    return locate_in_lines(run, &chosen, width, slots[GP_POSITIONS], &lists[GP_POSITIONS]);
}

// ---- Large host arrays ----

// The elements of scratch to use at once. A smaller `chunk_bytes` asks for less.
static int64_t piece_size(void) {
    const int64_t bytes = gp_setting_or(GP_CHUNK_BYTES, INT64_MAX);
    return gp_min(GP_HOST_PIECE, gp_max(bytes / (int64_t)sizeof(int64_t), 1));
}

static bool is_streamed(const gp_tensor *array) {
    return array->on_host && gp_tensor_size(array) > piece_size();
}

static int64_t line_count(const gp_tensor *lines) {
    return gp_tensor_size(lines) / gp_max(gp_line_length(lines), 1);
}

// The delegates and the candidates, or else the whole line. The CPU never takes more than a GPU.
static int64_t scratch_for_line(const gp_tensor *lines, int64_t k, bool on_gpu) {
    const int64_t length = gp_line_length(lines), width = group_width(lines, k, on_gpu);
    return width == 0 ? length : length / width + (k + 1) * width;
}

static int64_t lines_at_once(const gp_tensor *lines, int64_t k) {
    if (!is_streamed(lines) || k == 0) return line_count(lines);
    int64_t count = piece_size() / scratch_for_line(lines, k, true);
    // A gather copies its source if that is virtual, or if its lines are not evenly spaced, so such
    // a batch must be small.
    if (gp_is_virtual(lines->data)) count = gp_min(count, piece_size() / gp_line_length(lines));
    gp_tensor starts = *lines;
    starts.ndim--;
    if (!gp_tensor_flatten(&starts))
        count = gp_min(count,
                       gp_max(piece_size() / gp_line_length(lines), lines->shape[lines->ndim - 2]));
    return gp_min(gp_max(count, 1), line_count(lines));
}

// Makes a result, and gives a view of it with the axis last.
static gp_status new_result(gp_run *run, int list, const gp_topk_arguments *a, gp_tensor *lines) {
    *lines = a->array;
    lines->shape[a->axis] = a->k;
    if (list == GP_POSITIONS) lines->dtype = GP_I64;
    GP_TRY(gp_run_new_like(run, list, lines, lines->ndim, lines->shape, lines));
    gp_tensor_move_axis(lines, a->axis, lines->ndim - 1);
    return GP_OK;
}

// Whether it is one long line on the host, of which a gather would need a copy, with a k that fits
// in a piece.
static bool goes_in_pieces(const gp_topk_arguments *a) {
    gp_tensor line = a->array;
    return (a->flattens || line.ndim == 1) && is_streamed(&line) && a->k <= piece_size() / 2 &&
           (gp_is_virtual(line.data) || !gp_tensor_flatten(&line));
}

// Replaces `second` with both lines, one after the other.
static gp_status join(gp_run *run, const gp_tensor *first, gp_tensor *second) {
    gp_tensor both;
    GP_TRY(new_lines(run, GP_SCRATCH, first, first->shape[0] + second->shape[0], &both));
    GP_TRY(copy_span(run, first, 0, &both, 0, first->shape[0]));
    GP_TRY(copy_span(run, second, 0, &both, first->shape[0], second->shape[0]));
    GP_TRY(gp_run_free(run, first));
    GP_TRY(gp_run_free(run, second));
    *second = both;
    return GP_OK;
}

// Each piece's best are merged with the best so far, which come first and so win ties.
static gp_status best_in_pieces(gp_run *run, const gp_topk_arguments *a, const int *slots,
                                gp_tensor *best) {
    gp_pieces p = gp_first_piece(&a->array, 0, a->array.ndim, piece_size());
    for (; p.size > 0; gp_next_piece(&p)) {
        gp_tensor piece = a->array, more[GP_LISTS], *positions = &more[GP_POSITIONS];
        gp_tensor_take_piece(&piece, &p);
        GP_TRY(gp_flatten_to_line(run, gp_queue_near(run, &piece), &piece));
        GP_TRY(best_of_lines(run, &piece, gp_min(a->k, p.size), a->largest, in_scratch,
                             p.start == 0 ? best : more));
        if (p.start == 0) continue;
        GP_TRY(gp_pass_compute_with(run, GP_DO_ADD, positions, p.start, positions));
        for (int list = 0; list < GP_LISTS; list++) GP_TRY(join(run, &best[list], &more[list]));
        // There are at least two pieces, so the last one gets here.
        const int *next = p.start + p.size == p.total ? slots : in_scratch;
        const int among[] = {[GP_VALUES] = next[GP_VALUES], [GP_POSITIONS] = GP_SCRATCH};
        GP_TRY(best_by_ordering(run, &more[GP_VALUES], gp_min(a->k, positions->shape[0]),
                                a->largest, among, best));
        piece = best[GP_POSITIONS];
        GP_TRY(gp_pick_from_lines(run, positions, &piece, next[GP_POSITIONS], &best[GP_POSITIONS]));
        GP_TRY(gp_run_free(run, &piece));
    }
    return GP_OK;
}

static gp_status best_in_batches(gp_run *run, const gp_topk_arguments *a, const gp_tensor *lines,
                                 gp_tensor *lists) {
    gp_tensor results[GP_LISTS];
    for (int list = 0; list < GP_LISTS; list++) GP_TRY(new_result(run, list, a, &results[list]));
    gp_pieces p = gp_first_piece(lines, 0, lines->ndim - 1, lines_at_once(lines, a->k));
    for (; p.size > 0; gp_next_piece(&p)) {
        gp_tensor batch = *lines;
        gp_tensor_take_piece(&batch, &p);
        const gp_topk_arguments one = {
            .array = batch, .k = a->k, .largest = a->largest, .flattens = true};
        const bool is_cut = p.size == 1 && gp_is_virtual(batch.data) && goes_in_pieces(&one);
        GP_TRY(is_cut ? best_in_pieces(run, &one, in_scratch, lists)
                      : best_of_lines(run, &batch, a->k, a->largest, in_scratch, lists));
        for (int list = 0; list < GP_LISTS; list++) {
            batch = results[list];
            gp_tensor_take_piece(&batch, &p);
            if (is_cut) gp_tensor_flatten(&batch);
            GP_TRY(gp_run_copy(run, &lists[list], &batch));
            GP_TRY(gp_run_free(run, &lists[list]));
        }
    }
    return GP_OK;
}

// ---- The public call ----

// The array with the axis last, or as one line whose stride is yet to be found.
static void describe_lines(const gp_topk_arguments *a, gp_tensor *lines) {
    *lines = a->array;
    if (a->flattens) gp_tensor_lay_out(lines, 1, &(int64_t){gp_tensor_size(lines)});
    gp_tensor_move_axis(lines, a->axis, lines->ndim - 1);
}

int64_t gp_topk_most_ordered(const gp_topk_arguments *a) {
    if (goes_in_pieces(a)) return piece_size();
    gp_tensor lines;
    describe_lines(a, &lines);
    return lines_at_once(&lines, a->k) * scratch_for_line(&lines, a->k, true);
}

bool gp_topk_is_mostly_a_reduction(const gp_topk_arguments *a) {
    enum { COST_OF_ORDERING = 24 }; // an element, beside that of sending one to a GPU
    gp_tensor lines;
    describe_lines(a, &lines);
    return scratch_for_line(&lines, a->k, false) <= gp_line_length(&lines) / COST_OF_ORDERING;
}

gp_status gp_topk(gp_run *run, const void *arguments) {
    const gp_topk_arguments *a = arguments;
    gp_tensor lines, lists[GP_LISTS];
    describe_lines(a, &lines);
    const bool is_one_virtual_line =
        lines.ndim > 1 && gp_is_virtual(lines.data) && line_count(&lines) == 1 && a->k > 0;
    if (lines_at_once(&lines, a->k) < line_count(&lines) || is_one_virtual_line)
        return best_in_batches(run, a, &lines, lists);
    int slots[GP_LISTS];
    for (int list = 0; list < GP_LISTS; list++)
        slots[list] = gp_working_slot(run, list, lines.ndim, a->axis);
    if (a->k > 0 && goes_in_pieces(a)) {
        GP_TRY(best_in_pieces(run, a, slots, lists));
    } else {
        if (a->flattens && a->k > 0) {
            lines = a->array;
            GP_TRY(gp_flatten_to_line(run, gp_queue_near(run, &lines), &lines));
        }
        GP_TRY(best_of_lines(run, &lines, a->k, a->largest, slots, lists));
    }
    for (int list = 0; list < GP_LISTS; list++)
        GP_TRY(gp_deliver_lines(run, list, a->axis, &lists[list]));
    return GP_OK;
}
