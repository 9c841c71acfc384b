// Clipping in one pass, with the bits of a maximum and then a minimum (core/arithmetic.h).
#include "cpu/internal.h"
#include "cpu/map_loops.h"

// Each choice is one instruction, which takes its second operand if they tie. So both orders are
// combined, to make -0.0 the smaller zero.
#define DEFINE_LOOP(name, real)                                                                    \
    GP_VECTORISED static void clip_##name(void *out, const void *const *in, int64_t count) {       \
        const real *x = in[0];                                                                     \
        const real *lows = in[1];                                                                  \
        const real *highs = in[2];                                                                 \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) {                                       \
            const real a = x[k], low = lows[k], high = highs[k];                                   \
            const real b = gp_##name##_of_bits(gp_##name##_bits(a > low ? a : low) &               \
                                               gp_##name##_bits(low > a ? low : a));               \
            const real c = gp_##name##_of_bits(gp_##name##_bits(b < high ? b : high) |             \
                                               gp_##name##_bits(high < b ? high : b));             \
            ((real *)out)[k] = (isunordered(a, low) | (high != high)) ? (real)NAN : c;             \
        }                                                                                          \
    }
DEFINE_LOOP(f32, float)
DEFINE_LOOP(f64, double)

#define DEFINE_INTEGER_LOOP(name, type, ...)                                                       \
    GP_VECTORISED static void clip_##name(void *out, const void *const *in, int64_t count) {       \
        const type *x = in[0];                                                                     \
        const type *lows = in[1];                                                                  \
        const type *highs = in[2];                                                                 \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) {                                       \
            const type raised = x[k] > lows[k] ? x[k] : lows[k];                                   \
            ((type *)out)[k] = raised < highs[k] ? raised : highs[k];                              \
        }                                                                                          \
    }
GP_INTEGER_TYPES(DEFINE_INTEGER_LOOP)

#define LIST_LOOP(name, ...) clip_##name,
static void (*const loops[])(void *, const void *const *, int64_t) = {
    [GP_I8] = GP_INTEGER_TYPES(LIST_LOOP)[GP_F32] = clip_f32, clip_f64};

void gp_cpu_clip(gp_dtype dtype, void *out, const void *const *in, int64_t count) {
    loops[dtype](out, in, count);
}
