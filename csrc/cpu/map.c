// Elementwise operations. Maps that have no loop of their own are composed of those that do.
#include "cpu/elementwise.h"
#include "cpu/map_loops.h"

typedef struct mapping {
    gp_map map;
    int step;
    int inputs;
} mapping;

static bool is_half(gp_dtype dtype) { return dtype == GP_F16 || dtype == GP_BF16; }

// 16-bit floats borrow the loops of float32, whose results are then rounded.
static void through_float32(const mapping *m, gp_dtype dtype, char *out, const void *const *in,
                            int64_t count) {
    enum { STEP = 512 };
    float wide[2][STEP];
    const void *operands[GP_MAX_INPUTS] = {wide[0], wide[m->inputs - 1]};
    for (int64_t done = 0; done < count; done += STEP) {
        const int64_t n = gp_min(STEP, count - done);
        for (int k = 0; k < m->inputs; k++)
            gp_cpu_convert((gp_cast_spec){dtype, GP_F32}, wide[k], (const uint16_t *)in[k] + done,
                           n);
        if (gp_cpu_maps[m->map].kind == GP_TESTS) {
            gp_cpu_compare(GP_F32, m->step, (uint8_t *)out + done, operands, n);
            continue;
        }
        gp_cpu_maps[GP_MAP_compute_f32].run(m->step, wide[0], operands, n);
        gp_cpu_convert((gp_cast_spec){GP_F32, dtype}, (uint16_t *)out + done, wide[0], n);
    }
}

static void run_directly(const void *spec, void *out, const void *const *in, int64_t count) {
    const mapping *m = spec;
    const void *operands[GP_MAX_INPUTS] = {in[0], in[m->inputs > 1], in[2]};
    gp_cpu_maps[m->map].run(m->step, out, operands, count);
}

static void compute(const void *spec, void *out, const void *const *in, int64_t count) {
    const mapping *m = spec;
    const gp_dtype dtype = (gp_dtype)(m->map - GP_MAP_compute_b8);
    if (is_half(dtype) && !gp_step_takes_bits(m->step))
        through_float32(m, dtype, out, in, count);
    else
        run_directly(m, out, in, count);
}

static void compare(const void *spec, void *out, const void *const *in, int64_t count) {
    const mapping *m = spec;
    const gp_dtype dtype = (gp_dtype)(m->map - GP_MAP_test_b8);
    if (is_half(dtype))
        through_float32(m, dtype, out, in, count);
    else
        gp_cpu_compare(dtype, m->step, out, in, count);
}

static void clip(const void *spec, void *out, const void *const *in, int64_t count) {
    // The family of clips lacks the two complex maps.
    const int place = (int)((const mapping *)spec)->map - GP_MAP_clip_b8;
    if (place > GP_BOOL && place <= GP_F64 && place != GP_F16) {
        gp_cpu_clip((gp_dtype)place, out, in, count);
        return;
    }
    const gp_map map = (gp_map)(GP_MAP_compute_b8 + place + (place >= GP_C64 ? 2 : 0));
    gp_block raised;
    compute(&(mapping){map, GP_DO_MAX, 2}, &raised, in, count);
    compute(&(mapping){map, GP_DO_MIN, 2}, out, (const void *[]){&raised, in[2], NULL}, count);
}

static void copy(const void *spec, void *out, const void *const *in, int64_t count) {
    memmove(out, in[0], count * gp_cpu_maps[((const mapping *)spec)->map].result_size);
}

typedef struct filling {
    gp_value element;
    int size;
} filling;

static void fill(const void *spec, void *out, const void *const *in, int64_t count) {
    const filling *f = spec;
    if (memcmp(f->element.bytes, f->element.bytes + 1, f->size - 1) == 0)
        memset(out, f->element.bytes[0], count * f->size);
    else
        gp_cpu_move(out, f->size, (const char *)&f->element, 0, count, f->size);
}

#define INPUTS_CASE(name, step, inputs, ...)                                                       \
    case step: return inputs;

static int inputs_of(const gp_map_spec *spec) {
    const gp_map_kind kind = gp_cpu_maps[spec->map].kind;
    if (!GP_RUNS_FUNCTIONS(kind)) return gp_third_operand_size(kind, 1) > 0 ? 3 : 2;
    switch (spec->step) {
        GP_FUNCTIONS(INPUTS_CASE, , ) // NOLINT(bugprone-branch-clone)
    default: return 2;
    }
}

gp_status gp_cpu_map(const gp_map_spec *spec, const gp_chunk *chunk) {
    const gp_map_loop *loop = &gp_cpu_maps[spec->map];
    if (!gp_map_has_step(loop->kind, loop->numbers, spec->step))
        return gp_fail(GP_BAD_VALUE, "map %d has no step %d", spec->map, spec->step);
    const mapping m = {spec->map, spec->step, inputs_of(spec)};
    gp_elementwise work = {.spec = &m, .input_count = m.inputs};
    work.loop = loop->kind == GP_COMPUTES ? compute
                : loop->run != NULL       ? run_directly
                : loop->kind == GP_CLIPS  ? clip
                                          : compare;
    work.operands[0].span = chunk->out;
    work.operands[0].size = loop->result_size;
    for (int k = 0; k < m.inputs; k++) {
        const gp_span constant = {.data = (char *)&spec->operands[k].constant};
        work.operands[1 + k].span =
            spec->operands[k].is_array ? chunk->in[spec->operands[k].input] : constant;
        work.operands[1 + k].size =
            k < 2 ? loop->operand_size : gp_third_operand_size(loop->kind, loop->operand_size);
    }
    // A fill or an assignment is a choice by a constant.
    filling constant;
    if (loop->kind == GP_CHOOSES && !spec->operands[2].is_array) {
        const int chosen = spec->operands[2].constant.bytes[0] == 0;
        constant = (filling){spec->operands[chosen].constant, loop->result_size};
        work.operands[1] = work.operands[1 + chosen];
        work.input_count = spec->operands[chosen].is_array;
        work.loop = work.input_count > 0 ? copy : fill;
        if (work.input_count == 0) work.spec = &constant;
    }
    gp_run_elementwise(&work, chunk->extent);
    return GP_OK;
}
