// The reductions and scans that both engines compile.
//
// A *fold* is an element type, a monoid (monoid.h), and a way to *lift* an element to that monoid's
// accumulator. A fold that also scans has a way to *lower* an accumulator to a result element.
// runtime/recipe.c maps each operation and dtype to one of these.
#ifndef GP_CORE_FOLD_H
#define GP_CORE_FOLD_H

#include "core/monoid.h"

// Sign-extends a signed input, given its sign bit, and leaves an unsigned one alone.
GP_INLINE uint64_t gp_extend(uint64_t x, uint64_t sign) { return (x ^ sign) - sign; }

GP_INLINE gp_long gp_make_long(uint64_t x, uint64_t sign) {
    gp_long wide = {x, 0 - ((x & sign) >> 63)};
    return wide;
}

// Converts to the signed integer type that has this sign bit, except that NaN gives 0.
GP_INLINE uint64_t gp_whole_part(double x, uint64_t sign) {
    const int64_t most = (int64_t)(sign - 1);
    return x == x ? (uint64_t)gp_max(gp_min(gp_i64_from_f64(x), most), -most - 1) : 0;
}

GP_INLINE gp_best32 gp_make_best32(uint32_t key, int64_t index) {
    gp_best32 best = {index, key};
    return best;
}

GP_INLINE gp_best64 gp_make_best64(uint64_t key, int64_t index) {
    gp_best64 best = {index, key};
    return best;
}

// The moments of one value. Its squared deviation is zero, or NaN if it is infinite or NaN.
GP_INLINE gp_moments gp_make_moments(double x) {
    gp_moments one = {1, x * 0, x, 0};
    return one;
}

// The moments of a 64-bit integer. The pivot is the nearest double, and the offset is exactly what
// that rounding lost (Fast2Sum of its two halves).
GP_INLINE gp_moments gp_make_integer_moments(uint64_t x, uint64_t sign) {
    const double high = (double)(int64_t)gp_extend(x >> 32, sign >> 32) * 0x1p32;
    const double low = (double)(uint32_t)x;
    gp_moments one = {1, 0, high + low, (high - (high + low)) + low};
    return one;
}

GP_INLINE gp_complex_moments gp_make_complex_moments(gp_c128 z) {
    gp_complex_moments one = {gp_make_moments(z.re), gp_make_moments(z.im)};
    return one;
}

GP_INLINE gp_bounds32 gp_make_bounds32(uint32_t key) {
    gp_bounds32 one = {key, key};
    return one;
}

GP_INLINE gp_bounds64 gp_make_bounds64(uint64_t key) {
    gp_bounds64 one = {key, key};
    return one;
}

GP_INLINE float gp_widen_half(uint16_t x, gp_dtype dtype) {
    return dtype == GP_BF16 ? gp_widen_bf16(x) : gp_widen_f16(x);
}

// ---- Leaving elements out ----

GP_BIT_CAST(gp_c64_of_bits, gp_c64, uint64_t)

GP_INLINE bool gp_is_selected(bool mask, const gp_fold_params *p) { return mask | !p->has_mask; }

// gp_counts tells whether a masked fold takes this element.
#define GP_MAKE_TALLY(name, is_number)                                                             \
    GP_INLINE bool gp_counts_##name(gp_wide_##name x, bool mask, const gp_fold_params *p) {        \
        return gp_is_selected(mask, p) & ((is_number) | !p->skips_nan);                            \
    }                                                                                              \
    GP_INLINE gp_tally_##name gp_tally_if_##name(gp_wide_##name x, bool counts) {                  \
        gp_tally_##name one = {counts ? x : gp_##name##_from_small(0), counts};                    \
        return one;                                                                                \
    }                                                                                              \
    GP_INLINE gp_tally_##name gp_make_tally_##name(gp_wide_##name x) {                             \
        return gp_tally_if_##name(x, is_number);                                                   \
    }                                                                                              \
    GP_INLINE gp_tally_##name gp_mask_tally_##name(gp_wide_##name x, bool mask,                    \
                                                   const gp_fold_params *p) {                      \
        return gp_tally_if_##name(x, gp_counts_##name(x, mask, p));                                \
    }
GP_MAKE_TALLY(f32, x == x)
GP_MAKE_TALLY(f64, x == x)
GP_MAKE_TALLY(c64, x.re == x.re && x.im == x.im)
GP_MAKE_TALLY(c128, x.re == x.re && x.im == x.im)

GP_INLINE gp_long_tally gp_mask_long(uint64_t x, bool counts, uint64_t sign) {
    gp_long_tally one = {gp_make_long(counts ? x : 0, sign), counts};
    return one;
}

// With a count of 0, only the spread is ever read.
GP_INLINE gp_moments gp_moments_if(gp_moments one, bool counts) {
    one.count = counts ? 1 : 0;
    one.spread = counts ? one.spread : 0;
    return one;
}

#define GP_MASK_MOMENTS(name)                                                                      \
    GP_INLINE gp_moments gp_mask_moments_##name(gp_wide_##name x, bool mask,                       \
                                                const gp_fold_params *p) {                         \
        return gp_moments_if(gp_make_moments(x), gp_counts_##name(x, mask, p));                    \
    }
GP_MASK_MOMENTS(f32)
GP_MASK_MOMENTS(f64)

GP_INLINE gp_complex_moments gp_mask_moments_c128(gp_c128 z, bool mask, const gp_fold_params *p) {
    const bool counts = gp_counts_c128(z, mask, p);
    gp_complex_moments one = {gp_moments_if(gp_make_moments(z.re), counts),
                              gp_moments_if(gp_make_moments(z.im), counts)};
    return one;
}

// ---- The tables ----

#define GP_COMPLEX_TERM(name)                                                                      \
    GP_INLINE gp_##name gp_term_##name(gp_##name x, gp_##name y, bool conjugate) {                 \
        return gp_mul_##name(gp_make_##name(x.re, conjugate ? -x.im : x.im), y);                   \
    }
GP_COMPLEX_TERM(c64)
GP_COMPLEX_TERM(c128)

// X(name, element type, number of operands, monoid, lift). The lift is an expression of the element
// x, the second operand's element y, their position `at`, and the gp_fold_params p.
// clang-format off
#define GP_REDUCE_FOLDS(X)                                                                         \
    X(add_i8, int8_t, 1, add_u64, (uint64_t)gp_i64_from_small(x))                                  \
    X(add_u8, uint8_t, 1, add_u64, x)                                                              \
    X(add_i16, int16_t, 1, add_u64, (uint64_t)x)                                                   \
    X(add_u16, uint16_t, 1, add_u64, x)                                                            \
    X(add_i32, int32_t, 1, add_u64, (uint64_t)x)                                                   \
    X(add_u32, uint32_t, 1, add_u64, x)                                                            \
    X(add_u64, uint64_t, 1, add_u64, x)                                                            \
    X(add_f16, uint16_t, 1, add_f32, gp_widen_f16(x))                                              \
    X(add_bf16, uint16_t, 1, add_f32, gp_widen_bf16(x))                                            \
    X(add_f32, float, 1, add_f32, x)                                                               \
    X(add_f64, double, 1, add_f64, x)                                                              \
    X(add_c64, gp_c64, 1, add_c64, x)                                                              \
    X(add_c128, gp_c128, 1, add_c128, x)                                                           \
    X(long_sum, uint64_t, 1, add_long, gp_make_long(x, p->sign))                                   \
    X(whole_parts, double, 1, add_u64, gp_whole_part(x, p->sign))                                  \
    X(count8, uint8_t, 1, add_u64, x != 0)                                                         \
    X(count16, uint16_t, 1, add_u64, (x & (uint16_t)p->mask) != 0)                                 \
    X(count32, uint32_t, 1, add_u64, (x & (uint32_t)p->mask) != 0)                                 \
    X(count64, uint64_t, 1, add_u64, (x & p->mask) != 0)                                           \
    X(count128, gp_c128, 1, add_u64, gp_b8_from_c128(x))                                           \
    X(mul8, uint8_t, 1, mul_u64, gp_extend(x, p->sign))                                            \
    X(mul16, uint16_t, 1, mul_u64, gp_extend(x, p->sign))                                          \
    X(mul32, uint32_t, 1, mul_u64, gp_extend(x, p->sign))                                          \
    X(mul64, uint64_t, 1, mul_u64, x)                                                              \
    X(mul_f16, uint16_t, 1, mul_f32, gp_scale_f32(gp_widen_f16(x), 0))                             \
    X(mul_bf16, uint16_t, 1, mul_f32, gp_scale_f32(gp_widen_bf16(x), 0))                           \
    X(mul_f32, float, 1, mul_f32, gp_scale_f32(x, 0))                                              \
    X(mul_f64, double, 1, mul_f64, gp_scale_f64(x, 0))                                             \
    X(mul_c64, gp_c64, 1, mul_c64, gp_scale_c64(x, 0))                                             \
    X(mul_c128, gp_c128, 1, mul_c128, gp_scale_c128(x, 0))                                         \
    X(max8, uint8_t, 1, max_u32, gp_key8(x, &p->key))                                              \
    X(max16, uint16_t, 1, max_u32, gp_key16(x, &p->key))                                           \
    X(max32, uint32_t, 1, max_u32, gp_key32(x, &p->key))                                           \
    X(max64, uint64_t, 1, max_u64, gp_key64(x, &p->key))                                           \
    X(or8, uint8_t, 1, or_u32, gp_key8(x, &p->key))                                                \
    X(or16, uint16_t, 1, or_u32, (uint16_t)(x ^ p->key.flip))                                      \
    X(or32, uint32_t, 1, or_u32, x ^ (uint32_t)p->key.flip)                                        \
    X(or64, uint64_t, 1, or_u64, x ^ p->key.flip)                                                  \
    X(xor8, uint8_t, 1, xor_u32, gp_key8(x, &p->key))                                              \
    X(xor16, uint16_t, 1, xor_u32, x)                                                              \
    X(xor32, uint32_t, 1, xor_u32, x)                                                              \
    X(xor64, uint64_t, 1, xor_u64, x)                                                              \
    X(best8, uint8_t, 1, best32, gp_make_best32(gp_key8(x, &p->key), at))                          \
    X(best16, uint16_t, 1, best32, gp_make_best32(gp_rank16(x, &p->key), at))                      \
    X(best32, uint32_t, 1, best32, gp_make_best32(gp_rank32(x, &p->key), at))                      \
    X(best64, uint64_t, 1, best64, gp_make_best64(gp_rank64(x, &p->key), at))                      \
    X(bounds8, uint8_t, 1, bounds32, gp_make_bounds32(gp_key8(x, &p->key)))                        \
    X(bounds16, uint16_t, 1, bounds32, gp_make_bounds32(gp_key16(x, &p->key)))                     \
    X(bounds32, uint32_t, 1, bounds32, gp_make_bounds32(gp_key32(x, &p->key)))                     \
    X(bounds64, uint64_t, 1, bounds64, gp_make_bounds64(gp_key64(x, &p->key)))                     \
    X(tally_f32, float, 1, tally_f32, gp_make_tally_f32(x))                                        \
    X(tally_f64, double, 1, tally_f64, gp_make_tally_f64(x))                                       \
    X(tally_c64, gp_c64, 1, tally_c64, gp_make_tally_c64(x))                                       \
    X(tally_c128, gp_c128, 1, tally_c128, gp_make_tally_c128(x))                                   \
    X(moments_f32, float, 1, moments, gp_make_moments(x))                                          \
    X(moments_f64, double, 1, moments, gp_make_moments(x))                                         \
    X(moments64, uint64_t, 1, moments, gp_make_integer_moments(x, p->sign))                        \
    X(moments_c128, gp_c128, 1, complex_moments, gp_make_complex_moments(x))                       \
    X(exp16, uint16_t, 1, exp_sum_f32, gp_make_exp_sum_f32(gp_widen_half(x, p->dtype)))            \
    X(exp_f32, float, 1, exp_sum_f32, gp_make_exp_sum_f32(x))                                      \
    X(exp_f64, double, 1, exp_sum_f64, gp_make_exp_sum_f64(x))                                     \
    X(weighted_f32, float, 2, weighted_f32, gp_make_weighted_f32(x, y))                            \
    X(weighted_f64, double, 2, weighted_f64, gp_make_weighted_f64(x, y))                           \
    X(dot_b8, uint8_t, 2, add_u64, (x != 0) & (y != 0))                                            \
    X(dot8, uint8_t, 2, add_u32, (uint32_t)x * y)                                                  \
    X(dot16, uint16_t, 2, add_u32, (uint32_t)x * y)                                                \
    X(dot32, uint32_t, 2, add_u32, x * y)                                                          \
    X(dot64, uint64_t, 2, add_u64, x * y)                                                          \
    X(dot_f16, uint16_t, 2, add_f32, gp_widen_f16(x) * gp_widen_f16(y))                            \
    X(dot_bf16, uint16_t, 2, add_f32, gp_widen_bf16(x) * gp_widen_bf16(y))                         \
    X(dot_f32, float, 2, add_f32, x * y)                                                           \
    X(dot_f64, double, 2, add_f64, x * y)                                                          \
    X(dot_c64, gp_c64, 2, add_c64, gp_term_c64(x, y, p->conjugate))                                \
    X(dot_c128, gp_c128, 2, add_c128, gp_term_c128(x, y, p->conjugate))                            \
    GP_MASKED_FOLDS(X)

// A *masked* fold lifts an element that is left out to the empty state of its monoid. Its second
// operand is the mask, if p->has_mask: an array of bytes, which the engine widens to elements as it
// reads them. Means and variances need these folds, since they must count what they take. Sums and
// extremes use them for speed, and the other reductions substitute (runtime/substitution.h).
#define GP_MASKED_FOLDS(X)                                                                         \
    X(masked_f32, uint32_t, 2, tally_f32, gp_mask_tally_f32(gp_f32_of_bits(x), y, p))              \
    X(masked_f64, uint64_t, 2, tally_f64, gp_mask_tally_f64(gp_f64_of_bits(x), y, p))              \
    X(masked_c64, uint64_t, 2, tally_c64, gp_mask_tally_c64(gp_c64_of_bits(x), y, p))              \
    X(masked_c128, gp_c128, 2, tally_c128, gp_mask_tally_c128(x, y.re != 0, p))                    \
    X(masked_long, uint64_t, 2, long_tally, gp_mask_long(x, y, p->sign))                           \
    X(masked_max32, uint32_t, 2, max_u32, y ? gp_key32(x, &p->key) : 0)                            \
    X(masked_max64, uint64_t, 2, max_u64, y ? gp_key64(x, &p->key) : 0)                            \
    X(sparse_f32, uint32_t, 2, sparse, gp_mask_moments_f32(gp_f32_of_bits(x), y, p))               \
    X(sparse_f64, uint64_t, 2, sparse, gp_mask_moments_f64(gp_f64_of_bits(x), y, p))               \
    X(sparse64, uint64_t, 2, sparse, gp_moments_if(gp_make_integer_moments(x, p->sign), y))        \
    X(sparse_c128, gp_c128, 2, complex_sparse, gp_mask_moments_c128(x, y.re != 0, p))

// Only scans use the last few. wrap32 is a sum that stays 32 bits wide, which pays only where every
// prefix is stored. A fill keeps the latest value that is not NaN.
#define GP_FOLDS(X)                                                                                \
    GP_REDUCE_FOLDS(X)                                                                             \
    X(wrap32, uint32_t, 1, add_u32, x)                                                             \
    X(fill_f32, float, 1, latest_f32, x)                                                           \
    X(fill64, uint64_t, 1, latest_u64, gp_key64(x, &p->key) < p->mask ? 0 : gp_key64(x, &p->key))  \
    X(ewm, double, 1, weighed, gp_make_weighed(x, 1 - p->alpha))                                   \
    X(plain_ewm, double, 1, smoothed, gp_make_smoothed(x, p->alpha))

// Linear recurrences (affine.h): X(name, type, operands). A `decay` is one whose factor is
// constant.
#define GP_RECURRENCES(X)                                                                          \
    X(recur_f32, f32, 2) X(recur_f64, f64, 2) X(recur_c64, c64, 2) X(recur_c128, c128, 2)          \
    X(recur_word, word, 2)                                                                         \
    X(decay_f32, f32, 1) X(decay_f64, f64, 1) X(decay_c64, c64, 1) X(decay_c128, c128, 1)          \
    X(decay_word, word, 1)

// The folds that also scan: X(fold, monoid, result type, lower). The last is an expression of the
// accumulator a and of p.
#define GP_SCAN_FOLDS(X)                                                                           \
    X(add_i8, add_u64, uint64_t, a)                                                                \
    X(add_u8, add_u64, uint64_t, a)                                                                \
    X(add_i16, add_u64, uint64_t, a)                                                               \
    X(add_u16, add_u64, uint64_t, a)                                                               \
    X(add_i32, add_u64, uint64_t, a)                                                               \
    X(add_u32, add_u64, uint64_t, a)                                                               \
    X(add_u64, add_u64, uint64_t, a)                                                               \
    X(count8, add_u64, uint64_t, a)                                                                \
    X(wrap32, add_u32, uint32_t, a)                                                                \
    X(add_f16, add_f32, uint16_t, gp_f16_from_f32(a))                                              \
    X(add_bf16, add_f32, uint16_t, gp_bf16_from_f32(a))                                            \
    X(add_f32, add_f32, float, gp_f32_from_f32(a))                                                 \
    X(add_f64, add_f64, double, gp_f64_from_f64(a))                                                \
    X(add_c64, add_c64, gp_c64, gp_c64_from_c64(a))                                                \
    X(add_c128, add_c128, gp_c128, gp_c128_from_c128(a))                                           \
    X(mul8, mul_u64, uint64_t, a)                                                                  \
    X(mul16, mul_u64, uint64_t, a)                                                                 \
    X(mul32, mul_u64, uint64_t, a)                                                                 \
    X(mul64, mul_u64, uint64_t, a)                                                                 \
    X(mul_f16, mul_f32, uint16_t, gp_f16_from_f32(gp_unscale_f32(a)))                              \
    X(mul_bf16, mul_f32, uint16_t, gp_bf16_from_f32(gp_unscale_f32(a)))                            \
    X(mul_f32, mul_f32, float, gp_f32_from_f32(gp_unscale_f32(a)))                                 \
    X(mul_f64, mul_f64, double, gp_f64_from_f64(gp_unscale_f64(a)))                                \
    X(mul_c64, mul_c64, gp_c64, gp_c64_from_c64(gp_unscale_c64(a)))                                \
    X(mul_c128, mul_c128, gp_c128, gp_c128_from_c128(gp_unscale_c128(a)))                          \
    X(max8, max_u32, uint8_t, gp_unkey8(a, &p->key))                                               \
    X(max16, max_u32, uint16_t, gp_unkey16(a, &p->key))                                            \
    X(max32, max_u32, uint32_t, gp_unkey32(a, &p->key))                                            \
    X(max64, max_u64, uint64_t, gp_unkey64(a, &p->key))                                            \
    X(or8, or_u32, uint8_t, gp_unkey8(a, &p->key))                                                 \
    X(or16, or_u32, uint16_t, (uint16_t)(a ^ p->key.flip))                                         \
    X(or32, or_u32, uint32_t, a ^ (uint32_t)p->key.flip)                                           \
    X(or64, or_u64, uint64_t, a ^ p->key.flip)                                                     \
    X(xor8, xor_u32, uint8_t, (uint8_t)a)                                                          \
    X(xor16, xor_u32, uint16_t, (uint16_t)a)                                                       \
    X(xor32, xor_u32, uint32_t, a)                                                                 \
    X(xor64, xor_u64, uint64_t, a)                                                                 \
    X(fill_f32, latest_f32, float, gp_f32_from_f32(a))                                             \
    X(fill64, latest_u64, uint64_t, gp_unkey64(a, &p->key))                                        \
    X(ewm, weighed, double, gp_f64_from_f64(a.mean))                                               \
    X(plain_ewm, smoothed, double, gp_f64_from_f64(gp_mean_of_smoothed(a)))

// These have the form of a scan, but only reduce segments.
#define GP_POSITION_FOLDS(X) X(best32, best32, int64_t, a.index) X(best64, best64, int64_t, a.index)

// The scans that also run over segments.
#define GP_SEGMENT_FOLDS(X)                                                                        \
    X(add_i32) X(add_u64) X(add_f32) X(add_f64) X(add_c64) X(add_c128) X(mul64) X(mul_f32)         \
    X(mul_f64) X(mul_c64) X(mul_c128) X(max32) X(max64) X(or64) X(xor64) X(best32) X(best64)

// Those that an engine can feed through a gp_lookup. The sums take weights too.
#define GP_LOOKUP_FOLDS(X) X(add_i32) X(add_u64) X(add_f32) X(add_f64) X(max32) X(max64)
// clang-format on

#define GP_FOLD_TAG(name, ...) GP_FOLD_##name,
typedef enum gp_fold { GP_FOLDS(GP_FOLD_TAG) GP_RECURRENCES(GP_FOLD_TAG) GP_FOLD_COUNT } gp_fold;

GP_INLINE bool gp_fold_is_masked(gp_fold fold) {
    return fold >= GP_FOLD_masked_f32 && fold <= GP_FOLD_sparse_c128;
}

#define GP_DEFINE_LIFT(name, element, operands, monoid, lifted)                                    \
    typedef element gp_element_##name;                                                             \
    GP_INLINE gp_acc_##monoid gp_lift_##name(element x, element y, int64_t at,                     \
                                             const gp_fold_params *p) {                            \
        (void)y, (void)at, (void)p;                                                                \
        return lifted;                                                                             \
    }
GP_FOLDS(GP_DEFINE_LIFT)

#define GP_DEFINE_LOWER(name, monoid, element, lowered)                                            \
    typedef element gp_result_##name;                                                              \
    GP_INLINE gp_result_##name gp_lower_##name(gp_acc_##monoid a, const gp_fold_params *p) {       \
        (void)p;                                                                                   \
        return lowered;                                                                            \
    }
GP_SCAN_FOLDS(GP_DEFINE_LOWER)
GP_POSITION_FOLDS(GP_DEFINE_LOWER)

#endif
