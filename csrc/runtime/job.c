// Filling in the common kinds of job.
#include "runtime/job.h"

#include <string.h>

#include "runtime/substitution.h"

void gp_job_start(gp_job *job, const gp_queue *queue, int input_count) {
    memset(job, 0, offsetof(gp_job, in));
    job->queue = *queue;
    job->input_count = input_count;
}

void gp_job_make_cast(gp_job *job, gp_cast_spec *spec) {
    *spec = (gp_cast_spec){job->in[0].engine_dtype, job->out.engine_dtype};
    job->primitive = job->queue.engine->cast;
    job->spec = spec;
    job->input_count = 1;
    job->carry_size = 0;
    job->reduces = false;
    job->needs_dense = true;
}

gp_map_spec gp_copying(gp_dtype dtype) {
    gp_map_spec copy = gp_filling(dtype, (gp_value){{0}});
    copy.operands[0].is_array = true;
    return copy;
}

void gp_job_make_fold(gp_job *job, const gp_recipe *recipe, bool reduces) {
    job->reduces = reduces;
    job->primitive = reduces ? job->queue.engine->reduce : job->queue.engine->scan;
    job->spec = &recipe->spec;
    job->carry_size = recipe->accumulator_size;
    job->least_chunk = recipe->least_chunk;
    job->earlier = recipe->earlier;
    job->earlier_count = recipe->earlier_count;
    if (!recipe->substitution.of_masked && !recipe->substitution.of_nan) return;
    job->spare_size = gp_substitution_size(recipe);
    job->primitive = reduces ? gp_reduce_substituted : gp_scan_substituted;
    job->spec = recipe;
}
