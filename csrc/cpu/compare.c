// Comparisons of real numbers. Working out the relation of each pair would take several compare
// instructions, so a set of relations is brought to one of <, == and <=, by swapping the operands
// or inverting the result.
#include "cpu/internal.h"
#include "cpu/map_loops.h"

#define EACH_PAIR(test)                                                                            \
    GP_INDEPENDENT for (int64_t k = 0; k < count; k++) out[k] = (test) ^ inverted;

#define DEFINE_LOOP(name, type, is_real)                                                           \
    GP_VECTORISED static void compare_##name(int relations, uint8_t inverted, uint8_t *out,        \
                                             const void *left, const void *right, int64_t count) { \
        const type *a = left;                                                                      \
        const type *b = right;                                                                     \
        if (relations == GP_LESS) {                                                                \
            EACH_PAIR(a[k] < b[k])                                                                 \
        } else if (relations == GP_EQUAL || !(is_real)) {                                          \
            EACH_PAIR(a[k] == b[k])                                                                \
        } else if (relations == (GP_LESS | GP_EQUAL)) {                                            \
            EACH_PAIR(a[k] <= b[k])                                                                \
        } else {                                                                                   \
            EACH_PAIR((GP_RELATION(a[k], b[k]) & relations) != 0)                                  \
        }                                                                                          \
    }
#define DEFINE_INTEGER_LOOP(name, type, ...) DEFINE_LOOP(name, type, false)
GP_INTEGER_TYPES(DEFINE_INTEGER_LOOP)
DEFINE_LOOP(f32, float, true)
DEFINE_LOOP(f64, double, true)

#define LIST_LOOP(name, ...) compare_##name,
static void (*const loops[])(int, uint8_t, uint8_t *, const void *, const void *, int64_t) = {
    [GP_I8] = GP_INTEGER_TYPES(LIST_LOOP)[GP_F32] = compare_f32, compare_f64};

void gp_cpu_compare(gp_dtype dtype, int relations, uint8_t *out, const void *const *in,
                    int64_t count) {
    const bool is_real = dtype >= GP_F32;
    const int possible = GP_LESS | GP_EQUAL | GP_GREATER | (is_real ? GP_UNORDERED : 0);
    relations &= possible;
    const bool inverted = is_real ? relations & GP_UNORDERED : relations & (relations - 1);
    if (inverted) relations ^= possible;
    const bool swaps = (relations & (GP_LESS | GP_GREATER)) == GP_GREATER;
    if (swaps) relations ^= GP_LESS | GP_GREATER;
    if (relations == 0)
        memset(out, inverted, count);
    else
        loops[dtype](relations, inverted, out, in[swaps], in[!swaps], count);
}
