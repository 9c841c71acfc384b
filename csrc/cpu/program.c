// Programs (core/program.h). A thread runs all the steps on one small *block* of the chunk, so only
// the leaves and the outputs leave its cache. In a reduction the outputs do not either: each tile
// (panel.h) is totalled as soon as it has been made.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/panel.h"
#include "runtime/chunking.h"
#include "runtime/steps.h"

// The bytes of one value in a block, and of all of them. An engine's entry costs about as much to
// call as a few hundred elements.
#define VALUE_BYTES (16 * GP_KIB)
#define SCRATCH_BYTES (256 * GP_KIB)
enum { LEAST_BLOCK = 256, LEAST_FUSED_TILE = 2048 };

static const gp_queue host = {&gp_cpu_engine, GP_CPU, NULL};

typedef struct evaluation {
    const gp_program *program;
    int64_t block; // in elements
    gp_chunking tasks;
    gp_tile_totaller total_tile; // of elements that have been made
    // The first failure of any thread.
    _Atomic gp_status status;
    char message[128];
} evaluation;

static evaluation start(const gp_program *program) {
    const int64_t fitting =
        gp_min(VALUE_BYTES / program->widest, SCRATCH_BYTES / gp_steps_scratch_size(program));
    return (evaluation){.program = program, .block = gp_floor_pow2(gp_max(fitting, LEAST_BLOCK))};
}

static void note(evaluation *e, gp_status status) {
    gp_status none = GP_OK;
    if (status != GP_OK && atomic_compare_exchange_strong(&e->status, &none, status))
        (void)snprintf(e->message, sizeof e->message, "%s", gp_failure());
}

static gp_status finish(const evaluation *e) {
    return e->status == GP_OK ? GP_OK : gp_fail(e->status, "%s", e->message);
}

// Room for `bytes`, and after them for the steps' scratch. It is NULL after any failure.
static char *take_scratch(evaluation *e, int64_t bytes) {
    if (e->status != GP_OK) return NULL;
    char *memory =
        aligned_alloc(GP_CACHE_LINE, bytes + e->block * gp_steps_scratch_size(e->program));
    if (memory == NULL) note(e, gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory"));
    return memory;
}

// Blocks are as wide as they can be, since the steps' loops run along the inner axis.
static gp_chunking blocks_of(const int64_t extent[GP_RANK], int64_t most) {
    int64_t side[GP_RANK];
    for (int axis = GP_INNER; axis >= GP_OUTER; most /= side[axis--])
        side[axis] = gp_min(extent[axis], most);
    return gp_chunking_of_sides(extent, side);
}

// `results` start at the box.
static void evaluate_box(evaluation *e, const gp_box *box, char *scratch, const gp_span *results) {
    const gp_chunking blocks = blocks_of(box->extent, e->block);
    for (int64_t index = 0; index < gp_volume(blocks.count) && e->status == GP_OK; index++) {
        gp_box block = gp_chunking_box(&blocks, index);
        gp_span own[GP_MAX_INPUTS];
        for (int k = 0; k < e->program->output_count; k++) own[k] = gp_span_at(results[k], &block);
        for (int axis = 0; axis < GP_RANK; axis++) block.start[axis] += box->start[axis];
        note(e, gp_run_steps(&host, e->program, &block, scratch, own));
    }
}

static void evaluate_task(void *context, int64_t task) {
    evaluation *e = context;
    const gp_box box = gp_chunking_box(&e->tasks, task);
    gp_span results[GP_MAX_INPUTS];
    for (int k = 0; k < GP_MAX_INPUTS; k++) results[k] = gp_span_at(e->program->results[k], &box);
    char *scratch = take_scratch(e, 0);
    if (scratch != NULL) evaluate_box(e, &box, scratch, results);
    free(scratch);
}

gp_status gp_cpu_evaluate(const gp_program *program, const gp_chunk *chunk) {
    evaluation e = start(program);
    // A long program makes even one block a task's worth of work.
    const int64_t task = GP_TASK_BYTES / program->widest / gp_ceil_div(program->count, 8);
    e.tasks = blocks_of(chunk->extent, gp_round_up(gp_max(task, 1), e.block));
    gp_parallel_for(gp_volume(e.tasks.count), evaluate_task, &e);
    return finish(&e);
}

// ---- Reductions ----

static void total_of_tile(const gp_panels *panels, const gp_tile *tile, void *row) {
    evaluation *e = panels->context;
    const gp_program *p = e->program;
    gp_box box = {{tile->start[GP_OUTER], tile->start[GP_LENGTH], tile->start[GP_INNER]},
                  {1, tile->length, 1}};
    box.extent[panels->axis] = tile->width;
    const int64_t bytes = gp_round_up(gp_volume(box.extent) * p->widest, GP_CACHE_LINE);
    char *memory = take_scratch(e, p->output_count * bytes);
    if (memory == NULL) return;
    // The tile's elements stand alone, as a chunk of their own.
    gp_chunk made = {.position = panels->chunk->position + tile->start[GP_LENGTH]};
    for (int k = 0; k < p->output_count; k++)
        made.in[k] = gp_dense_span(memory + k * bytes, box.extent,
                                   gp_dtype_size(p->instructions[p->outputs[k]].dtype));
    evaluate_box(e, &box, memory + p->output_count * bytes, made.in);
    gp_panels alone = *panels;
    alone.chunk = &made;
    if (e->status == GP_OK)
        e->total_tile(&alone, &(gp_tile){.width = tile->width, .length = tile->length}, row);
    free(memory);
}

gp_status gp_cpu_reduce_program(const gp_program *program, const gp_chunk *chunk) {
    gp_chunk made = *chunk;
    for (int k = 0; k < program->output_count; k++) made.in[k] = program->results[k];
    gp_panels panels = gp_panels_of(program->fold, &made);
    evaluation e = start(program);
    // A tile of short rows has few elements, or takes them with a stride.
    const bool is_fused =
        panels.axis == GP_INNER &&
        panels.width * gp_min(panels.tile, chunk->extent[GP_LENGTH]) >= LEAST_FUSED_TILE;
    if (is_fused) {
        e.total_tile = panels.total_tile;
        panels.total_tile = total_of_tile;
        panels.context = &e;
    } else {
        GP_TRY(gp_cpu_evaluate(program, chunk));
    }
    GP_TRY(gp_panels_reduce(&panels));
    return finish(&e);
}
