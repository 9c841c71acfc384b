// The linear recurrence y[n] = a[n] * y[n - 1] + b[n], as a scan of affine maps.
//
// Each *step* is the map y -> a * y + b, with *factor* a and *term* b. Composing such maps is
// associative, so they can be scanned in parallel. Steps are taken serially within a *group* of
// GP_GROUP_BYTES, and the tree of order.h composes whole groups.
#ifndef GP_CORE_AFFINE_H
#define GP_CORE_AFFINE_H

#include "core/scaled.h"

// An exponent beyond this is *lost*: it is no longer added to, so the factor stays zero or
// infinite, as it would in a serial loop.
enum { GP_LOST_EXPONENT = 1 << 29 };

GP_INLINE bool gp_is_lost(int32_t exponent) {
    return (uint32_t)(exponent + GP_LOST_EXPONENT) > 2U * GP_LOST_EXPONENT;
}

// Integers wrap in a *word* of 64 bits. Nothing is ever scaled or lost, so it has the size 1.
typedef uint64_t gp_wide_word;
GP_INLINE uint64_t gp_add_word(uint64_t a, uint64_t b) { return a + b; }
GP_INLINE uint64_t gp_mul_word(uint64_t a, uint64_t b) { return a * b; }
GP_INLINE uint64_t gp_size_word(uint64_t x) { return (void)x, 1; }
GP_INLINE int32_t gp_exponent_word(uint64_t x) { return (void)x, 0; }
GP_INLINE uint64_t gp_shift_word(uint64_t x, int32_t exponent) { return (void)exponent, x; }
#define gp_ldexp_word gp_shift_word
#define gp_word_from_small(x) ((uint64_t)(x))
#define gp_word_from_word(x) (x)

// gp_affine is several steps composed: y -> fraction * 2^exponent * y + offset. The exponent is
// kept apart, as in scaled.h, so that a long product of factors neither overflows nor underflows.
// gp_advance applies one to a value, and gp_chain composes two.
//
// gp_group composes the steps of one group, and for speed multiplies their factors plainly. If that
// product overflowed or underflowed (`sank`) on the way, which is rare, gp_group_lost says so. The
// caller then redoes it in scaled form: gp_unit, and gp_refactor for each factor.
#define GP_AFFINE(name, part, tiny)                                                                \
    typedef struct gp_affine_##name {                                                              \
        gp_wide_##name fraction, offset;                                                           \
        int32_t exponent;                                                                          \
    } gp_affine_##name;                                                                            \
    GP_INLINE gp_wide_##name gp_recur_##name(gp_wide_##name a, gp_wide_##name y,                   \
                                             gp_wide_##name b) {                                   \
        return gp_add_##name(gp_mul_##name(a, y), b);                                              \
    }                                                                                              \
    GP_INLINE gp_wide_##name gp_advance_##name(gp_affine_##name steps, gp_wide_##name y) {         \
        return gp_recur_##name(steps.fraction, gp_ldexp_##name(y, steps.exponent), steps.offset);  \
    }                                                                                              \
    /* A zero factor has no exponent, with which y could overflow before it met the zero. */       \
    GP_INLINE gp_affine_##name gp_make_affine_##name(gp_wide_##name factor, int32_t exponent,      \
                                                     gp_wide_##name offset) {                      \
        const int32_t own = gp_exponent_##name(factor);                                            \
        gp_affine_##name steps = {gp_shift_##name(factor, -own), offset,                           \
                                  gp_size_##name(factor) == 0 ? 0 : exponent + own};               \
        return steps;                                                                              \
    }                                                                                              \
    GP_INLINE gp_affine_##name gp_chain_##name(gp_affine_##name a, gp_affine_##name b) {           \
        const int32_t exponent = gp_is_lost(a.exponent)   ? a.exponent                             \
                                 : gp_is_lost(b.exponent) ? b.exponent                             \
                                                          : a.exponent + b.exponent;               \
        return gp_make_affine_##name(gp_mul_##name(b.fraction, a.fraction), exponent,              \
                                     gp_advance_##name(b, a.offset));                              \
    }                                                                                              \
    typedef struct gp_group_##name {                                                               \
        gp_wide_##name factor, offset;                                                             \
        bool sank, has_zero;                                                                       \
    } gp_group_##name;                                                                             \
    GP_INLINE gp_group_##name gp_group_start_##name(gp_wide_##name a, gp_wide_##name b) {          \
        gp_group_##name group = {a, b, false, gp_size_##name(a) == 0};                             \
        return group;                                                                              \
    }                                                                                              \
    GP_INLINE gp_group_##name gp_group_add_##name(gp_group_##name group, gp_wide_##name a,         \
                                                  gp_wide_##name b) {                              \
        group.factor = gp_mul_##name(a, group.factor);                                             \
        group.offset = gp_recur_##name(a, group.offset, b);                                        \
        group.sank |= gp_size_##name(group.factor) < (tiny);                                       \
        group.has_zero |= gp_size_##name(a) == 0;                                                  \
        return group;                                                                              \
    }                                                                                              \
    GP_INLINE bool gp_group_lost_##name(gp_group_##name group) {                                   \
        const gp_wide_##part nothing = gp_size_##name(group.factor) * 0;                           \
        return nothing != 0 || (group.sank && !group.has_zero);                                    \
    }                                                                                              \
    GP_INLINE gp_affine_##name gp_group_total_##name(gp_group_##name group) {                      \
        return gp_make_affine_##name(group.factor, 0, group.offset);                               \
    }                                                                                              \
    GP_INLINE gp_affine_##name gp_unit_##name(gp_wide_##name offset) {                             \
        return gp_make_affine_##name(gp_##name##_from_small(1), 0, offset);                        \
    }                                                                                              \
    GP_INLINE gp_affine_##name gp_refactor_##name(gp_affine_##name total, gp_wide_##name a) {      \
        const int32_t own = gp_exponent_##name(a);                                                 \
        return gp_make_affine_##name(gp_mul_##name(gp_shift_##name(a, -own), total.fraction),      \
                                     total.exponent + own, total.offset);                          \
    }
GP_AFFINE(f32, f32, 0x1p-120F)
GP_AFFINE(f64, f64, 0x1p-1000)
GP_AFFINE(c64, f32, 0x1p-120F)
GP_AFFINE(c128, f64, 0x1p-1000)
GP_AFFINE(word, word, 1)

// A value within a group, in two parts: `carried` is the value before the group times the factors
// so far, and `own` comes from the group's terms. Kept apart, small terms are not rounded against a
// large value one by one.
#define GP_PARTS(name)                                                                             \
    typedef struct gp_parts_##name {                                                               \
        gp_wide_##name carried, own;                                                               \
    } gp_parts_##name;                                                                             \
    GP_INLINE gp_parts_##name gp_parts_start_##name(gp_wide_##name before) {                       \
        gp_parts_##name y = {before, gp_##name##_from_small(0)};                                   \
        return y;                                                                                  \
    }                                                                                              \
    GP_INLINE gp_parts_##name gp_parts_step_##name(gp_parts_##name y, gp_wide_##name a,            \
                                                   gp_wide_##name b) {                             \
        gp_parts_##name next = {gp_mul_##name(a, y.carried), gp_recur_##name(a, y.own, b)};        \
        return next;                                                                               \
    }                                                                                              \
    GP_INLINE gp_wide_##name gp_parts_sum_##name(gp_parts_##name y) {                              \
        return gp_##name##_from_##name(gp_add_##name(y.carried, y.own));                           \
    }
GP_PARTS(f32)
GP_PARTS(f64)
GP_PARTS(c64)
GP_PARTS(c128)
GP_PARTS(word)

#endif
