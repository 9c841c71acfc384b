// Elementwise operations, a strip at a time.
#include "core/bodies.h"
#include "cpu/strips.h"

typedef struct map_loop {
    void (*run)(int step, void *out, const void *const *in, int64_t count);
    int operand_size, result_size;
    gp_map_kind kind;
    gp_numbers numbers;
} map_loop;

// The result is apart from each operand or the same as it.
#define EACH_ELEMENT(step, shortcut)                                                               \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++) results[k] =                                \
        apply(step, a[k], b[k], c + k * third_size, shortcut);

GP_INLINE bool all_allow_shortcut(int step, int size, const void *const *in, int64_t count) {
    const float *a32 = in[0], *b32 = in[1];
    const double *a64 = in[0], *b64 = in[1];
    int64_t allowed = 0;
    for (int64_t k = 0; k < count; k++)
        allowed += size == sizeof(float) ? gp_allows_shortcut_f32(step, a32[k], b32[k])
                                         : gp_allows_shortcut_f64(step, a64[k], b64[k]);
    return allowed == count;
}

// The polynomials of 16-bit floats borrow the loops of float32.
GP_VECTORISED static void through_float32(bool is_bfloat16, int step, uint16_t *out,
                                          const void *const *in, int64_t count);

#define FUNCTION_LOOP(name, known, inputs, rule, cost, ...)                                        \
    case known:                                                                                    \
        if (GP_GIVES((int)map_numbers, __VA_ARGS__) != map_kind) return;                           \
        if ((cost) == GP_POLYNOMIAL && is_real && sizeof *a < sizeof(float)) {                     \
            through_float32((int)map == GP_MAP_compute_bf16, step, out, in, count);                \
        } else if (GP_HAS_SHORTCUT(known) && is_real &&                                            \
                   all_allow_shortcut(known, sizeof *a, in, count)) {                              \
            EACH_ELEMENT(known, true)                                                              \
        } else {                                                                                   \
            EACH_ELEMENT(known, false)                                                             \
        }                                                                                          \
        return;

#define CLONES_GP_REALS GP_FUSED
#define CLONES_GP_BOOLS GP_VECTORISED
#define CLONES_GP_INTEGERS GP_VECTORISED
#define CLONES_GP_COMPLEXES GP_VECTORISED
#define CLONES_GP_TIMES GP_VECTORISED

#define DEFINE_LOOP(name, kind, numbers, operand, result, ...)                                     \
    CLONES_##numbers static void name(int step, void *out, const void *const *in, int64_t count) { \
        enum {                                                                                     \
            map = GP_MAP_##name,                                                                   \
            map_kind = (kind),                                                                     \
            map_numbers = (numbers),                                                               \
            is_real = (numbers) == GP_REALS                                                        \
        };                                                                                         \
        const int third_size = gp_third_operand_size(kind, sizeof(operand));                       \
        result (*const apply)(int, operand, operand, const void *, bool) = gp_map_##name;          \
        const operand *a = in[0];                                                                  \
        const operand *b = in[1];                                                                  \
        const char *c = in[2];                                                                     \
        result *results = out;                                                                     \
        if (!GP_RUNS_FUNCTIONS(kind)) {                                                            \
            EACH_ELEMENT(step, false)                                                              \
            return;                                                                                \
        }                                                                                          \
        switch (step) {                                                                            \
            GP_FUNCTIONS(FUNCTION_LOOP, , )                                                        \
        default: return;                                                                           \
        }                                                                                          \
    }
GP_MAPS(DEFINE_LOOP) // NOLINT(bugprone-branch-clone)

GP_VECTORISED static void through_float32(bool is_bfloat16, int step, uint16_t *out,
                                          const void *const *in, int64_t count) {
    float wide[2][GP_BLOCK_BYTES / sizeof *out];
    for (int operand = 0; operand < 2; operand++) {
        const uint16_t *narrow = in[operand];
        for (int64_t k = 0; k < count; k++)
            wide[operand][k] = is_bfloat16 ? gp_widen_bf16(narrow[k]) : gp_widen_f16(narrow[k]);
    }
    compute_f32(step, wide[0], (const void *[]){wide[0], wide[1], wide}, count);
    for (int64_t k = 0; k < count; k++)
        out[k] = is_bfloat16 ? gp_bf16_from_f32(wide[0][k]) : gp_f16_from_f32(wide[0][k]);
}

#define LIST_LOOP(name, kind, numbers, operand, result, ...)                                       \
    {name, sizeof(operand), sizeof(result), kind, numbers},
static const map_loop loops[GP_MAP_COUNT] = {GP_MAPS(LIST_LOOP)};

static void map_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_map_spec *map = spec;
    const map_loop *loop = &loops[map->map];
    gp_block blocks[GP_MAX_INPUTS + 1];
    const int third_size = gp_third_operand_size(loop->kind, loop->operand_size);
    const void *in[GP_MAX_INPUTS] = {[2] = blocks};
    for (int k = 0; k < (third_size > 0 ? 3 : 2); k++) {
        const int size = k < 2 ? loop->operand_size : third_size;
        const gp_span constant = {.data = (char *)&map->operands[k].constant};
        const gp_span *span =
            map->operands[k].is_array ? &chunk->in[map->operands[k].input] : &constant;
        in[k] = gp_read_strip(strip, span, size, &blocks[k]);
    }
    char *out = gp_strip_at(strip, &chunk->out);
    char *spare = blocks[GP_MAX_INPUTS].bytes;
    const int64_t stride = chunk->out.stride[strip->axis];
    loop->run(map->step, stride == loop->result_size ? out : spare, in, strip->count);
    if (stride != loop->result_size)
        gp_cpu_move(out, stride, spare, loop->result_size, strip->count, loop->result_size);
}

gp_status gp_cpu_map(const gp_map_spec *spec, const gp_chunk *chunk) {
    const map_loop *loop = &loops[spec->map];
    if (!gp_map_has_step(loop->kind, loop->numbers, spec->step))
        return gp_fail(GP_BAD_VALUE, "map %d has no step %d", spec->map, spec->step);
    gp_visit_strips(spec, chunk, chunk->extent, loop->operand_size, map_strip);
    return GP_OK;
}
