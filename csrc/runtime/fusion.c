#include "runtime/fusion.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/linker.h"
#include "runtime/steps.h"

// A GPU's fused reduction leaves a total for each line and tile, which must be few beside the data.
enum { LEAST_FUSED_LENGTH = 64 };

bool gp_job_has_expression(const gp_job *job) {
    bool has = false;
    for (int k = 0; k < job->input_count; k++) has |= gp_is_expression(&job->in[k]);
    return has;
}

// ---- Leaves that repeat ----

static bool is_on_gpu(const gp_fusion *f) { return f->job->queue.engine->transport != NULL; }

// Fills in a job that copies one of each element that the leaf repeats, and gives their number.
static int64_t plan_upload(const gp_operand *leaf, gp_job *upload) {
    gp_operand *from = &upload->in[0], *to = &upload->out;
    *from = *to = (gp_operand){.dtype = leaf->dtype, .engine_dtype = leaf->dtype};
    from->data = leaf->data;
    from->swapped = leaf->swapped;
    from->on_host = true;
    for (int dim = 0; dim < leaf->end[GP_INNER]; dim++)
        if (leaf->dims[dim].stride != 0)
            gp_operand_append(from, GP_LENGTH, leaf->dims[dim].size, leaf->dims[dim].stride);
    const int64_t count = gp_operand_extent(from, GP_LENGTH);
    gp_operand_append(to, GP_LENGTH, count, gp_dtype_size(leaf->dtype));
    return count;
}

// The pipeline would upload each repeat of a broadcast leaf.
static gp_status upload_repeated(gp_fusion *f, gp_task run, int64_t most_kept) {
    const gp_queue *queue = &f->job->queue;
    for (int k = 0; k < f->program.leaf_count; k++) {
        gp_operand *leaf = &f->operands[k];
        if (!leaf->on_host || leaf->source != NULL) continue;
        gp_job upload;
        gp_job_start(&upload, queue, 1);
        const int64_t count = plan_upload(leaf, &upload);
        int64_t stride = gp_dtype_size(leaf->dtype);
        if (count * stride == gp_operand_bytes(leaf) || count > most_kept) continue;
        most_kept -= count;
        f->upload_bytes[k] = count * stride;
        GP_TRY(queue->engine->allocate(queue, f->upload_bytes[k], &f->uploads[k]));
        leaf->data = upload.out.data = f->uploads[k];
        leaf->on_host = leaf->swapped = false;
        for (int dim = leaf->end[GP_INNER] - 1; dim >= 0; dim--) {
            if (leaf->dims[dim].stride == 0) continue;
            leaf->dims[dim].stride = stride;
            stride *= leaf->dims[dim].size;
        }
        gp_cast_spec spec;
        gp_job_make_cast(&upload, &spec);
        GP_TRY(run(queue, &upload));
    }
    return GP_OK;
}

// ---- The program ----

static bool have_same_chunks(const gp_operand *a, const gp_operand *b) {
    return a->packing == b->packing && a->halo_before == b->halo_before &&
           a->halo_after == b->halo_after;
}

// Gives each input its value, and lists those that stay outside the program after its leaves.
static gp_status link(gp_fusion *f, gp_linker *linker, int *values) {
    const gp_job *job = f->job;
    const gp_operand *first = job->in;
    while (!gp_is_expression(first)) first++;
    for (const gp_operand *in = first; in < job->in + job->input_count; in++)
        if (gp_is_expression(in) &&
            (!have_same_chunks(in, first) ||
             gp_dtype_size(in->dtype) != gp_dtype_size(in->source->whole.dtype)))
            return gp_fail(GP_BAD_VALUE, "this function cannot stream such an expression: "
                                         "call its compute() first");
    for (int k = 0; k < job->input_count; k++)
        values[k] = have_same_chunks(&job->in[k], first) ? gp_link_input(linker, &job->in[k]) : -1;
    if (f->only_copies)
        values[0] = gp_link_cast(linker, values[0], job->in[0].engine_dtype, job->out.engine_dtype);
    f->operand_count = f->program.leaf_count;
    for (int k = 0; k < job->input_count; k++) {
        f->inputs[k].operand = values[k] < 0 ? f->operand_count : -1;
        if (values[k] < 0) f->operands[f->operand_count++] = job->in[k];
    }
    return GP_OK;
}

static bool can_reduce(const gp_fusion *f) {
    const gp_job *job = f->job;
    const gp_program *p = &f->program;
    if (job->primitive != job->queue.engine->reduce || p->count == p->leaf_count) return false;
    const gp_fold_spec *spec = job->spec;
    if (spec->custom[0] != NULL || p->output_count != job->input_count) return false;
    return !is_on_gpu(f) || (gp_tiles_have_fold(spec->fold, p->word_size) &&
                             (p->output_count == 1 || p->outputs[0] != p->outputs[1]) &&
                             gp_operand_extent(job->in, GP_LENGTH) >= LEAST_FUSED_LENGTH);
}

// An input that is just a leaf goes straight to the primitive, if that takes strides. A fused
// reduction wants all its operands from the program, though.
static void choose_outputs(gp_fusion *f, const int *values, bool takes_all) {
    gp_program *p = &f->program;
    p->output_count = 0;
    for (int k = 0; k < f->job->input_count; k++) {
        f->inputs[k].output = -1;
        if (values[k] < 0) continue;
        const gp_instruction *i = &p->instructions[values[k]];
        const bool is_direct = i->opcode == GP_OP_LOAD && !takes_all;
        f->inputs[k].operand = is_direct ? i->spec.leaf : -1;
        if (is_direct) continue;
        f->inputs[k].output = p->output_count;
        p->outputs[p->output_count++] = values[k];
    }
    gp_allocate_slots(p, is_on_gpu(f));
}

gp_status gp_fusion_open(gp_fusion *f, const gp_job *job, gp_task run, int64_t most_kept) {
    *f = (gp_fusion){.job = job, .only_copies = job->primitive == job->queue.engine->cast};
    gp_program *p = &f->program;
    gp_linker linker;
    int values[GP_MAX_INPUTS] = {0};
    gp_status status = gp_linker_start(&linker, p, job->in, job->input_count);
    f->operands = linker.leaves;
    if (status == GP_OK) status = link(f, &linker, values);
    free(linker.table);
    free(linker.values);
    GP_TRY(status);
    p->leaves = f->spans = calloc(f->operand_count + 1, sizeof *f->spans);
    f->uploads = calloc(f->operand_count + 1, sizeof *f->uploads);
    f->upload_bytes = calloc(f->operand_count + 1, sizeof *f->upload_bytes);
    if (f->spans == NULL || f->uploads == NULL || f->upload_bytes == NULL)
        return gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory");

    choose_outputs(f, values, true);
    f->reduces = can_reduce(f);
    if (!f->reduces) choose_outputs(f, values, job->needs_dense);
    if (!f->only_copies && !(f->reduces && is_on_gpu(f)))
        f->scratch_size = (int64_t)p->output_count * p->widest;
    if (is_on_gpu(f) && p->word_size == 0) f->scratch_size += gp_steps_scratch_size(p);
    return is_on_gpu(f) ? upload_repeated(f, run, most_kept) : GP_OK;
}

gp_status gp_fusion_close(gp_fusion *f) {
    const gp_queue *queue = &f->job->queue;
    gp_status status = GP_OK;
    for (int k = 0; f->uploads != NULL && k < f->program.leaf_count; k++)
        if (f->uploads[k] != NULL)
            status = gp_first_failure(
                status, queue->engine->release(queue, f->uploads[k], f->upload_bytes[k]));
    free(f->program.instructions);
    free(f->operands);
    free(f->spans);
    free((void *)f->uploads);
    free(f->upload_bytes);
    return status;
}

static gp_file *file_of(const gp_operand *leaf) {
    return leaf->source == NULL ? NULL : leaf->source->file;
}

void gp_fusion_announce(const gp_fusion *f, bool is_walk) {
    const gp_operand *end = f->operands + f->program.leaf_count;
    for (const gp_operand *leaf = f->operands; leaf < end; leaf++)
        if (file_of(leaf) != NULL) file_of(leaf)->is_walked = false;
    for (const gp_operand *leaf = f->operands; is_walk && leaf < end; leaf++) {
        if (file_of(leaf) == NULL) continue;
        gp_copy all;
        gp_operand_as_copy(leaf, &all);
        gp_file_expect(file_of(leaf), &leaf->source->whole, &all);
    }
}

// ---- One chunk ----

gp_status gp_fusion_run(gp_fusion *f, const gp_queue *queue, const int64_t extent[GP_RANK],
                        int64_t lead, char *scratch, gp_chunk *chunk) {
    const gp_job *job = f->job;
    gp_program *p = &f->program;
    p->results[0] = chunk->out;
    const bool has_results = !f->only_copies && f->scratch_size > 0;
    for (int k = 0; has_results && k < p->output_count; k++) {
        const int size = gp_dtype_size(p->instructions[p->outputs[k]].dtype);
        p->results[k] = gp_dense_span(scratch, extent, size);
        scratch += gp_round_up(gp_volume(extent), GP_FUSION_ALIGNMENT) * p->widest;
    }
    if (f->reduces) {
        p->fold = job->spec;
        return queue->engine->reduce_program(queue, p, chunk);
    }
    gp_box box = {{0}, {0}};
    memcpy(box.extent, extent, sizeof box.extent);
    gp_chunk all = {0};
    memcpy(all.extent, extent, sizeof all.extent);
    if (p->output_count > 0)
        GP_TRY(is_on_gpu(f) && p->word_size == 0 ? gp_run_steps(queue, p, &box, scratch, p->results)
                                                 : queue->engine->evaluate(queue, p, &all));
    if (f->only_copies) return GP_OK;
    for (int k = 0; k < job->input_count; k++) {
        const int output = f->inputs[k].output, operand = f->inputs[k].operand;
        chunk->in[k] = output >= 0 ? p->results[output] : f->spans[operand];
        if (operand < p->leaf_count) chunk->in[k].data += lead * chunk->in[k].stride[GP_LENGTH];
    }
    return job->primitive(queue, job->spec, chunk);
}
