#include "runtime/ops/random.h"

#include "runtime/ops/passes.h"
#include "runtime/ops/sort.h"

// The CPU engine checks for Ctrl-C after this many elements.
#define CPU_PIECE ((int64_t)1 << 24)

static gp_status draw_into(gp_run *run, gp_draw draw, const gp_tensor *line) {
    const gp_engine *engine = run->queue.engine;
    draw.out = line->data;
    draw.size = gp_dtype_size(line->dtype);
    draw.count = line->shape[0];
    if (draw.count == 0) return GP_OK;
    return (draw.distribution == GP_DRAW_INTEGERS ? engine->integers : engine->draw)(&run->queue,
                                                                                     &draw);
}

// Draws of even lengths, one after another, give the numbers of one long draw.
gp_status gp_random(gp_run *run, const void *arguments) {
    const gp_random_arguments *a = arguments;
    if (a->draw.distribution == GP_DRAW_INTEGERS && a->draw.span == 0)
        return gp_pass_fill(run, gp_integer_as(a->out.dtype, (int64_t)a->draw.low), &a->out);
    if (!a->out.on_host) return draw_into(run, a->draw, &a->out);

    const bool downloads = gp_is_on_gpu(&run->queue);
    const int64_t count = a->out.shape[0];
    const int64_t most = gp_min(count, downloads ? GP_HOST_PIECE : CPU_PIECE);
    gp_tensor staged = {0};
    if (downloads) {
        GP_TRY(gp_check_may_wait(&run->queue));
        GP_TRY(gp_run_new_like(run, GP_SCRATCH, &a->out, 1, &most, &staged));
    }
    for (int64_t first = 0; first < count; first += most) {
        gp_tensor piece = a->out;
        staged.shape[0] = gp_min(most, count - first);
        gp_tensor_slice(&piece, 0, first, staged.shape[0]);
        GP_TRY(draw_into(run, a->draw, downloads ? &staged : &piece));
        GP_TRY(downloads ? gp_run_copy(run, &staged, &piece) : gp_progress_check(&run->progress));
    }
    return GP_OK;
}

// Sorts by random 32-bit keys. The sort would leave ties in their first order, so each run of them
// is then shuffled, which makes all permutations equally likely.
gp_status gp_permutation(gp_run *run, const void *arguments) {
    gp_draw draw = *(const gp_draw *)arguments;
    const int slots[] = {[GP_VALUES] = GP_SCRATCH, [GP_POSITIONS] = 0};
    gp_tensor keys, sorted[GP_LISTS];
    draw.distribution = GP_DRAW_INTEGERS;
    draw.span = UINT32_MAX;
    GP_TRY(gp_run_new(run, GP_SCRATCH, GP_U32, 1, &draw.count, &keys));
    GP_TRY(draw_into(run, draw, &keys));
    GP_TRY(gp_sort_lines(run, &keys, gp_ordering_of(GP_U32, false), draw.count, slots, sorted));
    draw.distribution = GP_DRAW_SHUFFLED_TIES;
    draw.keys = (const uint32_t *)sorted[GP_VALUES].data;
    return draw_into(run, draw, &sorted[GP_POSITIONS]);
}
