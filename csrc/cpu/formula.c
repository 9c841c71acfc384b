// Fused formulas.
#include "core/formula.h"
#include "cpu/elementwise.h"

#define EACH_ELEMENT(results, value)                                                               \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++)(results)[k] = (value);                      \
    break

// GP_REPLACE for a 16-bit float whose infinity has these bits, in lanes of its own width.
GP_INLINE uint16_t replace_half(uint16_t x, int16_t infinity, const uint16_t *p) {
    const uint16_t unless_nan = (int16_t)x == infinity               ? p[1]
                                : x == (uint16_t)(0x8000 | infinity) ? p[2]
                                                                     : x;
    return (int16_t)(x & INT16_MAX) > infinity ? p[0] : unless_nan;
}

#define REPLACED_f16(x) replace_half(x, 0x7c00, p)
#define REPLACED_bf16(x) replace_half(x, 0x7f80, p)
#define REPLACED_f32(x) gp_transform_f32(GP_REPLACE, x, p)
#define REPLACED_f64(x) gp_transform_f64(GP_REPLACE, x, p)

#define DEFINE_LOOP(dtype, name, stored, ...)                                                      \
    GP_VECTORISED static void loop_##name(const void *spec, void *out, const void *const *in,      \
                                          int64_t count) {                                         \
        const gp_fused_formula *formula = spec;                                                    \
        const stored *a = in[0];                                                                   \
        const stored *b = in[1];                                                                   \
        const gp_formula_kind kind = formula->kind;                                                \
        stored p[GP_FORMULA_PARAMETERS];                                                           \
        for (int k = 0; k < GP_FORMULA_PARAMETERS; k++)                                            \
            memcpy(&p[k], &formula->parameters[k], sizeof *p);                                     \
        switch (kind) {                                                                            \
        case GP_REPLACE: EACH_ELEMENT((stored *)out, REPLACED_##name(a[k]));                       \
        case GP_ROUND_RIGHT:                                                                       \
            EACH_ELEMENT((stored *)out, gp_transform_##name(GP_ROUND_RIGHT, a[k], p));             \
        case GP_ROUND_LEFT:                                                                        \
            EACH_ELEMENT((stored *)out, gp_transform_##name(GP_ROUND_LEFT, a[k], p));              \
        default: EACH_ELEMENT((uint8_t *)out, gp_compare_##name(kind, a[k], b[k], p));             \
        }                                                                                          \
    }
GP_FORMULA_TYPES(DEFINE_LOOP) // NOLINT(bugprone-macro-parentheses)

#define LIST_LOOP(dtype, name, ...) [dtype] = loop_##name,
static const gp_elementwise_loop loops[] = {GP_FORMULA_TYPES(LIST_LOOP)};

gp_status gp_cpu_formula(const gp_fused_formula *spec, const gp_chunk *chunk) {
    const bool compares = GP_FORMULA_COMPARES(spec->kind);
    const int size = gp_dtype_size(spec->dtype);
    const gp_span constant = {.data = (char *)&spec->parameters[GP_FORMULA_PARAMETERS - 1]};
    const gp_elementwise work = {loops[spec->dtype],
                                 spec,
                                 1 + compares,
                                 {{chunk->out, compares ? 1 : size},
                                  {chunk->in[0], size},
                                  {spec->has_second_input ? chunk->in[1] : constant, size}}};
    gp_run_elementwise(&work, chunk->extent);
    return GP_OK;
}
