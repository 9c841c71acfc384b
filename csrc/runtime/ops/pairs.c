// The pairs are held in scratch, so many lines are taken in batches.
#include "runtime/ops/pairs.h"

#include "core/softmax.h"

enum { MOST_TENSORS = 4 };

// Some whole lines of each tensor: the inputs, and then the results. Dimensions are in the plan's
// order, and a result that is reduced has size 1 along the lines.
typedef struct batch {
    const gp_pair_work *work;
    gp_axes axes;
    int count;
    gp_tensor tensors[MOST_TENSORS];
    gp_tensor pairs;
} batch;

static void start_batch(batch *b, const gp_pair_work *work, int count, const gp_tensor *results) {
    const gp_plan *plan = work->plan;
    *b = (batch){.work = work, .count = work->input_count + count};
    for (int k = 0; k < b->count; k++) {
        b->tensors[k] = k < work->input_count ? work->in[k] : results[k - work->input_count];
        gp_tensor_permute(&b->tensors[k], plan->order);
    }

    for (int dim = 0; dim < plan->ndim; dim++)
        b->axes |= (plan->along >> plan->order[dim] & 1) << dim;
}

// The first input, with size 1 along the lines.
static gp_tensor lines_of(const batch *b) {
    gp_tensor lines = b->tensors[0];
    for (int dim = 0; dim < lines.ndim; dim++)
        if (b->axes >> dim & 1) lines.shape[dim] = 1;
    return lines;
}

static gp_status find_pairs(gp_run *run, batch *b) {
    const gp_recipe *recipe = b->work->recipe;
    const gp_tensor *first = &b->tensors[0];
    const gp_tensor lines = lines_of(b);
    const int slot =
        gp_may_keep_on_gpu(gp_tensor_size(&lines)) ? GP_SCRATCH : gp_scratch_near(first);
    GP_TRY(gp_run_new(run, slot, recipe->writes, lines.ndim, lines.shape, &b->pairs));
    gp_plan plan;
    gp_plan_start(&plan, first->ndim, first->shape, NULL, b->axes, GP_KEPT);
    gp_job job;
    gp_job_start(&job, &run->queue, b->work->input_count);
    gp_job_make_fold(&job, recipe, true);
    for (int k = 0; k < job.input_count; k++)
        gp_plan_input(&plan, &b->tensors[k], b->tensors[k].strides, recipe->reads, &job.in[k]);
    gp_plan_output(&plan, &b->pairs, recipe->writes, &job.out);
    return gp_run_job(run, &job);
}

// Calls `use` for each batch of the lines, with its pairs.
static gp_status visit_batches(gp_run *run, const batch *all,
                               gp_status (*use)(gp_run *run, const batch *b)) {
    const gp_tensor lines = lines_of(all);
    for (gp_pieces p = gp_first_piece(&lines, 0, lines.ndim, GP_HOST_PIECE); p.size > 0;
         gp_next_piece(&p)) {
        batch b = *all;
        for (int k = 0; k < b.count; k++) {
            gp_tensor_take_piece(&b.tensors[k], &p);
            for (int dim = 0; dim < lines.ndim; dim++)
                if (b.axes >> dim & 1) b.tensors[k].shape[dim] = all->tensors[k].shape[dim];
        }
        GP_TRY(find_pairs(run, &b));
        GP_TRY(use(run, &b));
        GP_TRY(gp_run_free(run, &b.pairs));
    }
    return GP_OK;
}

// ---- Two results ----

static gp_status split_pairs(gp_run *run, const batch *b) {
    const gp_tensor *results = &b->tensors[b->work->input_count];
    gp_tensor half = b->pairs;
    half.dtype = results->dtype;
    GP_TRY(gp_run_copy(run, &half, &results[0]));
    half.data += gp_dtype_size(half.dtype);
    return gp_run_copy(run, &half, &results[1]);
}

gp_status gp_reduce_to_pairs(gp_run *run, const void *arguments) {
    const gp_pair_work *work = arguments;
    const gp_plan *plan = work->plan;
    int64_t shape[GP_MAX_DIMS];
    int order[GP_MAX_DIMS];
    const int ndim = gp_plan_result_shape(plan, shape, order);
    gp_tensor like = work->in[0];
    like.dtype = work->recipe->spec.params.dtype;
    gp_tensor results[2];
    for (int k = 0; k < 2; k++) {
        GP_TRY(gp_run_new_like(run, k, &like, ndim, shape, &results[k]));
        for (int dim = 0; plan->form == GP_DROPPED && dim < plan->ndim; dim++)
            if (plan->along >> dim & 1) gp_tensor_insert(&results[k], dim, 1);
    }
    batch all;
    start_batch(&all, work, 2, results);
    return visit_batches(run, &all, split_pairs);
}

// ---- softmax ----

// `normalisers` is NULL for short or middling lines.
static void start_softmax(gp_run *run, const batch *b, const gp_tensor *normalisers, gp_job *job) {
    const gp_recipe *recipe = b->work->recipe;
    const gp_tensor *in = &b->tensors[0];
    gp_plan plan;
    gp_plan_start(&plan, in->ndim, in->shape, NULL, b->axes, GP_SAME);
    gp_job_start(job, &run->queue, normalisers == NULL ? 1 : 2);
    job->primitive = run->queue.engine->softmax;
    job->spec = &recipe->spec;
    job->needs_whole_lines = normalisers == NULL;
    gp_plan_input(&plan, in, in->strides, recipe->reads, &job->in[0]);
    if (normalisers != NULL)
        gp_plan_input(&plan, normalisers, normalisers->strides, recipe->writes, &job->in[1]);
    gp_plan_output(&plan, &b->tensors[1], recipe->reads, &job->out);
}

static gp_status normalise(gp_run *run, const batch *b) {
    gp_tensor normalisers = b->pairs;
    gp_tensor_broadcast(&normalisers, normalisers.ndim, b->tensors[0].shape);
    gp_job job;
    start_softmax(run, b, &normalisers, &job);
    return gp_run_job(run, &job);
}

gp_status gp_softmax(gp_run *run, const void *arguments) {
    const gp_pair_work *work = arguments;
    run->untouched = work->untouched;
    batch all;
    start_batch(&all, work, 1, &work->out);
    gp_job job;
    start_softmax(run, &all, NULL, &job);
    const gp_operand *in = job.in;
    const int64_t length = gp_operand_extent(in, GP_LENGTH),
                  inner = gp_operand_extent(in, GP_INNER);
    const int size = gp_dtype_size(in->engine_dtype);
    // Middling lines may be too long for a chunk, so they must need no buffer.
    const bool is_in_place =
        !in->on_host && in->dtype == in->engine_dtype && gp_operand_is_span(in);
    const bool takes_one_job = gp_lines_are_short(length, inner, size) ||
                               (is_in_place && gp_lines_are_middling(length, inner, size));
    return takes_one_job ? gp_run_job(run, &job) : visit_batches(run, &all, normalise);
}
