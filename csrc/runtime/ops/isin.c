#include "runtime/ops/isin.h"

#include "core/search.h"
#include "runtime/ops/coder.h"
#include "runtime/ops/matchable.h"
#include "runtime/ops/passes.h"
#include "runtime/ops/sort.h"
#include "runtime/streams.h"

// Hashing pays from this many elements on. It takes far more if the call would not otherwise wait.
enum { LEAST_HASHED = 1 << 11, LEAST_WORTH_A_WAIT = 1 << 21 };

// The CPU's vectors compare an element with so few values sooner than they hash it.
enum { MOST_COMPARED_ON_CPU = 32 };

// A table takes several times the memory of a sort, which matters beyond this many distinct values.
enum { MOST_HASHED_VALUES = 1 << 27 };

typedef struct lookup {
    gp_coder coder;
    gp_coding_mode mode;
} lookup;

static gp_status look_up_chunk(const gp_queue *queue, const void *spec, const gp_chunk *chunk) {
    const lookup *l = spec;
    const int64_t count = gp_volume(chunk->extent);
    for (int64_t first = 0; first < count; first += GP_MOST_CODED_ROWS) {
        char *elements = chunk->in[0].data + first * gp_dtype_size(l->coder.columns->dtype);
        GP_TRY(gp_coder_find(queue, &l->coder, &elements, gp_min(count - first, GP_MOST_CODED_ROWS),
                             l->mode, chunk->out.data + first));
    }
    return GP_OK;
}

static gp_status look_up(gp_run *run, const lookup *l, const gp_tensor *elements,
                         const gp_tensor *answers) {
    if (l->coder.count == 0)
        return gp_pass_fill(run, gp_integer_as(GP_BOOL, l->mode == GP_FIND_ABSENT), answers);
    gp_job job;
    gp_job_start(&job, &run->queue, 1);
    job.primitive = look_up_chunk;
    job.spec = l;
    job.looks_up = job.needs_dense = true;
    gp_group_operand(elements, elements->shape, 0, elements->ndim, &job.in[0]);
    gp_group_operand(answers, answers->shape, 0, answers->ndim, &job.out);
    return gp_run_job(run, &job);
}

static gp_status hash_values(gp_run *run, const gp_search_arguments *a, gp_tensor values,
                             gp_coder *coder) {
    const gp_unit_change unit = gp_reversed_unit_change(a->unit);
    GP_TRY(gp_flatten_to_line(run, &run->queue, &values));
    GP_TRY(gp_keep_matchable(run, &a->keys, &unit, 1, &values, NULL));
    GP_TRY(gp_coder_start(run, &a->keys, 1, MOST_HASHED_VALUES, coder));
    if (values.shape[0] > 0) GP_TRY(gp_coder_add(run, coder, &values, 0, values.shape[0], NULL));
    return gp_run_free(run, &values);
}

static gp_status choose_method(const gp_run *run, const gp_tensor *elements, int64_t values,
                               bool *hashes) {
    const int64_t count = gp_tensor_size(elements);
    *hashes = count >= (elements->on_host ? LEAST_HASHED : LEAST_WORTH_A_WAIT) && values > 0 &&
              values <= gp_min(count, GP_MOST_CODED_ROWS);
    *hashes &= gp_is_on_gpu(&run->queue) || values > MOST_COMPARED_ON_CPU;
    bool is_capturing = false;
    if (*hashes && gp_is_on_gpu(&run->queue))
        GP_TRY(run->queue.engine->streams->is_capturing(&run->queue, &is_capturing));
    *hashes &= !is_capturing;
    return GP_OK;
}

gp_status gp_isin(gp_run *run, const void *arguments) {
    const gp_search_arguments *a = arguments;
    gp_tensor values = a->table, answers;
    gp_tensor_unbroadcast(&values);
    bool hashes = false;
    GP_TRY(choose_method(run, &a->keys, gp_tensor_size(&values), &hashes));
    GP_TRY(gp_run_new(run, 0, GP_BOOL, a->keys.ndim, a->keys.shape, &answers));
    if (hashes) {
        const struct gp_block_of_scratch *mark = run->scratch;
        lookup l = {.mode = a->answer == GP_IS_THERE ? GP_FIND_THERE : GP_FIND_ABSENT};
        const gp_status status = hash_values(run, a, values, &l.coder);
        if (status == GP_OK && !l.coder.has_given_up) return look_up(run, &l, &a->keys, &answers);
        if (status != GP_OUT_OF_MEMORY) GP_TRY(status);
        GP_TRY(gp_run_free_since(run, mark));
    }
    return gp_search_into(run, &run->queue, a, &answers);
}
