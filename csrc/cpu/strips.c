// Picks the axis along which strips run, and groups them into tasks.
#include "cpu/strips.h"

// Loops shorter than this do not pay, and run along a longer axis instead.
enum { LEAST_STRIP = 16 };

typedef struct visit {
    const void *spec;
    const gp_chunk *chunk;
    gp_strip_task task;
    int axis;
    int64_t length, block;  // of that axis, and of a full strip
    int64_t count[GP_RANK]; // of strips
    int64_t batch;          // strips in a task
} visit;

static void visit_batch(void *context, int64_t batch) {
    const visit *v = context;
    const int64_t end = gp_min((batch + 1) * v->batch, gp_volume(v->count));
    for (int64_t index = batch * v->batch; index < end; index++) {
        const int64_t row = index / v->count[GP_INNER];
        gp_strip strip = {
            {row / v->count[GP_LENGTH], row % v->count[GP_LENGTH], index % v->count[GP_INNER]},
            v->axis,
            0};
        strip.start[v->axis] *= v->block;
        strip.count = gp_min(v->block, v->length - strip.start[v->axis]);
        v->task(v->spec, v->chunk, &strip);
    }
}

void gp_visit_strips(const void *spec, const gp_chunk *chunk, const int64_t extent[GP_RANK],
                     int size, gp_strip_task task) {
    visit v = {.spec = spec,
               .chunk = chunk,
               .task = task,
               .axis = GP_INNER,
               .block = GP_BLOCK_BYTES / size};
    for (int axis = GP_LENGTH; axis >= GP_OUTER && extent[v.axis] < LEAST_STRIP; axis--)
        if (extent[axis] > extent[v.axis]) v.axis = axis;
    for (int axis = 0; axis < GP_RANK; axis++)
        v.count[axis] = gp_ceil_div(extent[axis], axis == v.axis ? v.block : 1);
    v.length = extent[v.axis];
    v.batch = gp_task_bytes(gp_volume(extent) * size) / (size * gp_min(v.block, v.length));
    gp_parallel_for(gp_ceil_div(gp_volume(v.count), v.batch), visit_batch, &v);
}
