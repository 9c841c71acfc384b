// Fused formulas, a strip at a time.
#include "core/formula.h"
#include "cpu/strips.h"

// The result is apart from each operand or the same as it.
#define EACH_ELEMENT(results, value)                                                               \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++)(results)[k] = (value);                      \
    break

#define DEFINE_LOOP(dtype, name, stored, ...)                                                      \
    GP_VECTORISED static void loop_##name(const gp_fused_formula *formula, void *out,              \
                                          const void *const *in, int64_t count) {                  \
        const stored *a = in[0];                                                                   \
        const stored *b = in[1];                                                                   \
        const gp_formula_kind kind = formula->kind;                                                \
        stored p[GP_FORMULA_PARAMETERS];                                                           \
        for (int k = 0; k < GP_FORMULA_PARAMETERS; k++)                                            \
            memcpy(&p[k], &formula->parameters[k], sizeof *p);                                     \
        switch (kind) {                                                                            \
        case GP_REPLACE: EACH_ELEMENT((stored *)out, gp_transform_##name(GP_REPLACE, a[k], p));    \
        case GP_ROUND_RIGHT:                                                                       \
            EACH_ELEMENT((stored *)out, gp_transform_##name(GP_ROUND_RIGHT, a[k], p));             \
        case GP_ROUND_LEFT:                                                                        \
            EACH_ELEMENT((stored *)out, gp_transform_##name(GP_ROUND_LEFT, a[k], p));              \
        default: EACH_ELEMENT((uint8_t *)out, gp_compare_##name(kind, a[k], b[k], p));             \
        }                                                                                          \
    }
GP_FORMULA_TYPES(DEFINE_LOOP) // NOLINT(bugprone-macro-parentheses)

#define LIST_LOOP(dtype, name, ...) [dtype] = loop_##name,
static void (*const loops[])(const gp_fused_formula *, void *, const void *const *,
                             int64_t) = {GP_FORMULA_TYPES(LIST_LOOP)};

static void formula_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const gp_fused_formula *formula = spec;
    const bool compares = GP_FORMULA_COMPARES(formula->kind);
    const int size = gp_dtype_size(formula->dtype), result_size = compares ? 1 : size;
    const gp_span constant = {.data = (char *)&formula->parameters[GP_FORMULA_PARAMETERS - 1]};
    gp_block blocks[2], spare;
    const void *in[2] = {gp_read_strip(strip, &chunk->in[0], size, &blocks[0])};
    if (compares)
        in[1] = gp_read_strip(strip, formula->has_second_input ? &chunk->in[1] : &constant, size,
                              &blocks[1]);
    char *out = gp_strip_at(strip, &chunk->out);
    const int64_t stride = chunk->out.stride[strip->axis];
    loops[formula->dtype](formula, stride == result_size ? out : spare.bytes, in, strip->count);
    if (stride != result_size)
        gp_cpu_move(out, stride, spare.bytes, result_size, strip->count, result_size);
}

gp_status gp_cpu_formula(const gp_fused_formula *spec, const gp_chunk *chunk) {
    gp_visit_strips(spec, chunk, chunk->extent, gp_dtype_size(spec->dtype), formula_strip);
    return GP_OK;
}
