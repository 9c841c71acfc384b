// Sums of exponentials, for logsumexp and softmax. Such a sum is kept relative to its largest
// exponent, so it cannot overflow, and joining two of them takes one exp (the online softmax).
#ifndef GP_CORE_EXP_SUM_H
#define GP_CORE_EXP_SUM_H

#include "core/elementary/exp.h"
#include "core/elementary/log.h"
#include "core/scaled.h"

// An *exp sum* stands for exp(top) * (1 + rest). The largest term is kept out of `rest`, so that
// log1p keeps the small ones: logsumexp([0, -40]) is 4e-18 and not 0. A NaN ends up in `rest`,
// unless it is alone.
//
// A *weighted* one stands for exp(top) * (lead + rest), where `lead` is the sum of the weights of
// the terms at the top. A term whose weight is 0 counts for nothing, whatever its exponent. An
// infinite exponent is also multiplied into the weight, so that inf - inf is NaN.
//
// A *normaliser* turns a line's elements into its softmax, as exp(x - top) * scale, or into the log
// of that, as (x - top) - scale.
#define GP_EXP_SUMS(name, real, fused, lowest)                                                     \
    typedef struct __attribute__((aligned(2 * sizeof(real)))) gp_exp_sum_##name {                  \
        real top, rest;                                                                            \
    } gp_exp_sum_##name;                                                                           \
    typedef struct __attribute__((aligned(16))) gp_weighted_##name {                               \
        real top, lead, rest;                                                                      \
    } gp_weighted_##name;                                                                          \
    typedef struct __attribute__((aligned(2 * sizeof(real)))) gp_normaliser_##name {               \
        real top, scale;                                                                           \
    } gp_normaliser_##name;                                                                        \
                                                                                                   \
    /* Adding -0.0 changes nothing, so the compiler can drop it. */                                \
    GP_INLINE gp_exp_sum_##name gp_make_exp_sum_##name(real x) {                                   \
        gp_exp_sum_##name one = {x, (real)-0.0};                                                   \
        return one;                                                                                \
    }                                                                                              \
    GP_INLINE gp_weighted_##name gp_make_weighted_##name(real x, real weight) {                    \
        const real top = weight == 0 ? (real)-INFINITY : x;                                        \
        const real factor = top == (real)INFINITY ? top : top == (real)-INFINITY ? 0 : 1;          \
        gp_weighted_##name one = {top, weight * factor, 0};                                        \
        return one;                                                                                \
    }                                                                                              \
                                                                                                   \
    /* The bits of gp_exp for x <= 0 or NaN, in two thirds of the instructions. */                 \
    GP_INLINE real gp_decay_##name(real x) {                                                       \
        x = x < (lowest) ? (lowest) : x;                                                           \
        const gp_whole_##name k = gp_nearest_whole_##name(x, (real)M_LOG2E);                       \
        const real rest =                                                                          \
            fused(-k.value, gp_ln2_##name().low, fused(-k.value, gp_ln2_##name().high, x));        \
        return gp_exp_near_0_##name(rest) * gp_power_of_two_##name(k.bits + 96) * (real)0x1p-96;   \
    }                                                                                              \
    /* The smaller of exp(a) and exp(b) over the larger. Equal infinities give 1. */               \
    GP_INLINE real gp_exp_ratio_##name(real a, real b) {                                           \
        return gp_decay_##name(a == b ? 0 : -gp_size_##name(a - b));                               \
    }                                                                                              \
    GP_INLINE gp_exp_sum_##name gp_merge_exp_sum_##name(gp_exp_sum_##name a,                       \
                                                        gp_exp_sum_##name b) {                     \
        const bool rises = b.top > a.top;                                                          \
        const real kept = rises ? b.rest : a.rest;                                                 \
        const real scaled = (1 + (rises ? a.rest : b.rest)) * gp_exp_ratio_##name(a.top, b.top);   \
        gp_exp_sum_##name merged = {rises ? b.top : a.top, kept + scaled};                         \
        return merged;                                                                             \
    }                                                                                              \
    GP_INLINE gp_weighted_##name gp_merge_weighted_##name(gp_weighted_##name a,                    \
                                                          gp_weighted_##name b) {                  \
        const bool rises = b.top > a.top;                                                          \
        const bool ties = b.top == a.top;                                                          \
        const real lower = rises ? a.lead + a.rest : ties ? b.rest : b.lead + b.rest;              \
        const real scaled = lower * gp_exp_ratio_##name(a.top, b.top);                             \
        gp_weighted_##name merged = {rises ? b.top : a.top,                                        \
                                     rises ? b.lead : a.lead + (ties ? b.lead : 0),                \
                                     (rises ? b.rest : a.rest) + scaled};                          \
        return merged;                                                                             \
    }                                                                                              \
                                                                                                   \
    /* The log of the magnitude. `lead` is factored out only if it is the larger part. */          \
    GP_INLINE real gp_log_weighted_##name(gp_weighted_##name a) {                                  \
        const bool leads = gp_size_##name(a.rest) < gp_size_##name(a.lead) / 2;                    \
        const real most = gp_log_##name(gp_size_##name(leads ? a.lead : a.lead + a.rest));         \
        return a.top + (most + gp_log1p_##name(leads ? a.rest / a.lead : 0));                      \
    }                                                                                              \
                                                                                                   \
    /* As in SciPy, an infinite top makes all of a softmax NaN. */                                 \
    GP_INLINE gp_normaliser_##name gp_make_normaliser_##name(gp_exp_sum_##name a,                  \
                                                             bool takes_log) {                     \
        gp_normaliser_##name made = {a.top, takes_log ? gp_log1p_##name(a.rest)                    \
                                                      : 1 / (1 + a.rest) + a.top * 0};             \
        return made;                                                                               \
    }                                                                                              \
    GP_INLINE real gp_normalise_##name(real x, gp_normaliser_##name n, bool takes_log) {           \
        return takes_log ? (x - n.top) - n.scale : gp_decay_##name(x - n.top) * n.scale;           \
    }
GP_EXP_SUMS(f32, float, fmaf, -110)
GP_EXP_SUMS(f64, double, fma, -760)

#endif
