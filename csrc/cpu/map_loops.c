// Expands the maps into the loops of map_loops.h.
#include "cpu/map_loops.h"

#include "core/bodies.h"
#include "cpu/internal.h"

#define EACH_ELEMENT(step, shortcut)                                                               \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++) results[k] =                                \
        apply(step, a[k], b[k], third_size > 0 ? c + k * third_size : c, shortcut);

GP_INLINE bool all_allow_shortcut(int step, int size, const void *const *in, int64_t count) {
    const float *a32 = in[0], *b32 = in[1];
    const double *a64 = in[0], *b64 = in[1];
    int64_t allowed = 0;
    for (int64_t k = 0; k < count; k++)
        allowed += size == sizeof(float) ? gp_allows_shortcut_f32(step, a32[k], b32[k])
                                         : gp_allows_shortcut_f64(step, a64[k], b64[k]);
    return allowed == count;
}

#define TAKES_BITS_UNDEFINED false
#define TAKES_BITS_SAME(...) false
#define TAKES_BITS_BOOL(...) false
#define TAKES_BITS_BITS(...) true
#define TAKES_BITS(bools, integers, reals, ...) TAKES_BITS_##reals
#define OR_TAKES_BITS(name, known, inputs, rule, cost, ...)                                        \
    | (TAKES_BITS(__VA_ARGS__) && step == (known))

bool gp_step_takes_bits(int step) { return false GP_FUNCTIONS(OR_TAKES_BITS, , ); }

#define FUNCTION_LOOP(name, known, inputs, rule, cost, ...)                                        \
    case known:                                                                                    \
        if (GP_GIVES((int)map_numbers, __VA_ARGS__) != map_kind ||                                 \
            (computes_halves && !TAKES_BITS(__VA_ARGS__))) {                                       \
            return;                                                                                \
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
            map_kind = (kind),                                                                     \
            map_numbers = (numbers),                                                               \
            is_real = (numbers) == GP_REALS,                                                       \
            computes_halves = is_real && (kind) == GP_COMPUTES && sizeof(operand) == 2             \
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

// The compiler drops the loops that are not listed.
#define IS_COMPOSED(name, kind, numbers)                                                           \
    ((kind) == GP_CLIPS || ((kind) == GP_TESTS && GP_MAP_##name <= GP_MAP_test_bf16 &&             \
                            ((numbers) == GP_INTEGERS || (numbers) == GP_REALS)))
#define LIST_LOOP(name, kind, numbers, operand, result, ...)                                       \
    {IS_COMPOSED(name, kind, numbers) ? NULL : (name), sizeof(operand), sizeof(result), kind,      \
     numbers},
const gp_map_loop gp_cpu_maps[GP_MAP_COUNT] = {GP_MAPS(LIST_LOOP)};
