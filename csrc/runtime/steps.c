#include "runtime/steps.h"

#include "runtime/job.h"
#include "runtime/settings.h"

// In a stepwise program a leaf is read where it is, and output k is written straight to its result.
enum { IN_LEAF = -1 };
#define IN_RESULT(k) (-2 - (k))

// Stepwise, two more slots hold the dense copies that a cast may need.
enum { SPARE_SLOTS = 2 };

// ---- Linear-scan register allocation ----

typedef struct allocator {
    gp_program *program;
    int first_free; // an instruction whose value is dead, and whose slot is free, or -1
} allocator;

static int take_slot(allocator *a) {
    if (a->first_free < 0) return a->program->slot_count++;
    const gp_instruction *dead = &a->program->instructions[a->first_free];
    a->first_free = dead->next_free;
    return dead->slot;
}

static void free_inputs(allocator *a, int user) {
    gp_instruction *all = a->program->instructions;
    for (int k = 0; k < all[user].input_count; k++) {
        const int made = all[user].inputs[k];
        if (all[made].last_use != user || all[made].slot < 0) continue;
        all[made].last_use = -1;
        all[made].next_free = a->first_free;
        a->first_free = made;
    }
}

static int output_number(const gp_program *p, int instruction) {
    for (int k = 0; k < p->output_count; k++)
        if (p->outputs[k] == instruction) return k;
    return -1;
}

// In tiles, a value may replace one of its own inputs, since all words have one size.
static void allocate(gp_program *p) {
    gp_instruction *all = p->instructions;
    allocator a = {p, -1};
    p->slot_count = 0;
    for (int n = 0; n < p->count; n++) {
        for (int k = 0; k < all[n].input_count; k++) all[all[n].inputs[k]].last_use = n;
        if (p->loads_at_once && all[n].opcode == GP_OP_LOAD) all[n].slot = take_slot(&a);
    }
    for (int k = 0; k < p->output_count; k++) all[p->outputs[k]].last_use = p->count;
    for (int n = 0; n < p->count; n++) {
        const bool loads = all[n].opcode == GP_OP_LOAD;
        const int output = output_number(p, n);
        if (p->word_size == 0)
            all[n].slot = loads ? IN_LEAF : output >= 0 ? IN_RESULT(output) : take_slot(&a);
        free_inputs(&a, n);
        if (p->word_size > 0 && !(loads && p->loads_at_once)) all[n].slot = take_slot(&a);
    }
}

// Loads that are all in flight together hide each other's latency, but take more slots.
void gp_allocate_slots(gp_program *p, bool may_tile) {
    p->widest = 1;
    for (int n = 0; n < p->count; n++)
        p->widest = (int)gp_max(p->widest, gp_dtype_size(p->instructions[n].dtype));
    p->word_size = may_tile ? gp_tile_word_size(p) : 0;
    for (int attempt = 0; p->word_size > 0 && attempt < 2; attempt++) {
        p->loads_at_once = attempt == 0;
        allocate(p);
        if (p->slot_count <= GP_MOST_TILE_SLOTS) return;
    }
    p->word_size = 0;
    p->loads_at_once = false;
    allocate(p);
}

int64_t gp_steps_scratch_size(const gp_program *p) {
    return (int64_t)(p->slot_count + SPARE_SLOTS) * p->widest;
}

// ---- Running ----

typedef struct stepper {
    const gp_queue *queue;
    const gp_program *program;
    const gp_box *box;
    char *scratch;
    const gp_span *results;
} stepper;

gp_span gp_span_at(gp_span span, const gp_box *box) {
    for (int axis = 0; axis < GP_RANK; axis++) span.data += box->start[axis] * span.stride[axis];
    return span;
}

static gp_span slot_span(const stepper *s, int slot, gp_dtype dtype) {
    return gp_dense_span(s->scratch + slot * gp_volume(s->box->extent) * s->program->widest,
                         s->box->extent, gp_dtype_size(dtype));
}

static gp_span span_of(const stepper *s, int value) {
    const gp_instruction *i = &s->program->instructions[value];
    if (i->slot == IN_LEAF) return gp_span_at(s->program->leaves[i->spec.leaf], s->box);
    return i->slot >= 0 ? slot_span(s, i->slot, i->dtype) : s->results[IN_RESULT(i->slot)];
}

static gp_chunk chunk_of(const stepper *s, gp_span in, gp_span out) {
    const int64_t *extent = s->box->extent;
    return (gp_chunk){
        .extent = {extent[GP_OUTER], extent[GP_LENGTH], extent[GP_INNER]}, .in = {in}, .out = out};
}

static gp_status copy(const stepper *s, gp_dtype dtype, gp_span from, gp_span to) {
    const gp_map_spec spec = gp_copying(dtype);
    const gp_chunk chunk = chunk_of(s, from, to);
    return s->queue->engine->map(s->queue, &spec, &chunk);
}

static bool have_same_strides(const stepper *s, gp_span a, gp_span b) {
    bool same = true;
    for (int axis = 0; axis < GP_RANK; axis++)
        same &= s->box->extent[axis] == 1 || a.stride[axis] == b.stride[axis];
    return same;
}

static gp_status cast(const stepper *s, gp_cast_spec spec, gp_span from, gp_span to) {
    const int spare = s->program->slot_count;
    gp_chunk dense = chunk_of(s, slot_span(s, spare, spec.from), slot_span(s, spare + 1, spec.to));
    if (have_same_strides(s, from, dense.in[0]))
        dense.in[0] = from;
    else
        GP_TRY(copy(s, spec.from, from, dense.in[0]));
    if (have_same_strides(s, to, dense.out)) dense.out = to;
    GP_TRY(s->queue->engine->cast(s->queue, &spec, &dense));
    return dense.out.data == to.data ? GP_OK : copy(s, spec.to, dense.out, to);
}

// A GPU's kernel checks these itself.
static gp_status check_exponents(const stepper *s, gp_span exponents, int size) {
    const int64_t *extent = s->box->extent;
    uint64_t bits = 0;
    for (int64_t outer = 0; outer < extent[GP_OUTER]; outer++)
        for (int64_t at = 0; at < extent[GP_LENGTH]; at++)
            for (int64_t inner = 0; inner < extent[GP_INNER]; inner++)
                bits |= gp_load_bits(
                    gp_span_at(exponents, &(gp_box){.start = {outer, at, inner}}).data, size);
    if (bits >> (8 * size - 1) == 0) return GP_OK;
    return gp_fail(GP_BAD_VALUE, "an integer cannot be raised to a negative integer power");
}

static gp_span part_of(gp_span complexes, int part, gp_dtype real) {
    complexes.data += (int64_t)part * gp_dtype_size(real);
    return complexes;
}

static gp_status run_step(const stepper *s, int value) {
    const gp_engine *engine = s->queue->engine;
    const gp_instruction *i = &s->program->instructions[value];
    gp_chunk c = chunk_of(s, (gp_span){0}, span_of(s, value));
    for (int k = 0; k < i->input_count; k++) c.in[k] = span_of(s, i->inputs[k]);
    if (engine->transport == NULL && gp_may_raise(i))
        GP_TRY(check_exponents(s, c.in[i->spec.map.operands[1].input], gp_dtype_size(i->dtype)));
    switch (i->opcode) {
    case GP_OP_CAST: return cast(s, (gp_cast_spec){i->reads[0], i->dtype}, c.in[0], c.out);
    case GP_OP_MAP: return engine->map(s->queue, &i->spec.map, &c);
    case GP_OP_TIMES: return engine->times(s->queue, &i->spec.times, &c);
    case GP_OP_PART: return copy(s, i->dtype, part_of(c.in[0], i->spec.part, i->dtype), c.out);
    case GP_OP_COMPLEX:
        GP_TRY(copy(s, i->reads[0], c.in[0], c.out));
        return copy(s, i->reads[0], c.in[1], part_of(c.out, 1, i->reads[0]));
    default: return GP_OK;
    }
}

gp_status gp_run_steps(const gp_queue *queue, const gp_program *program, const gp_box *box,
                       char *scratch, const gp_span *results) {
    const stepper s = {queue, program, box, scratch, results};
    for (int value = 0; value < program->count; value++)
        if (program->instructions[value].opcode != GP_OP_LOAD) GP_TRY(run_step(&s, value));
    // An output may be a leaf, or the same as another.
    for (int k = 0; k < program->output_count; k++) {
        const gp_instruction *i = &program->instructions[program->outputs[k]];
        if (i->slot != IN_RESULT(k))
            GP_TRY(copy(&s, i->dtype, span_of(&s, program->outputs[k]), results[k]));
    }
    return GP_OK;
}
