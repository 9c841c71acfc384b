// The parts of NumPy's arithmetic that are too long for a row of core/functions.h.
#ifndef GP_CORE_ARITHMETIC_H
#define GP_CORE_ARITHMETIC_H

#include <math.h>

#include "core/monoid.h"

// A comparison is the set of relations for which it is true.
enum { GP_LESS = 1, GP_EQUAL = 2, GP_GREATER = 4, GP_UNORDERED = 8 };

#define GP_RELATION(a, b)                                                                          \
    ((a) < (b) ? GP_LESS : (a) == (b) ? GP_EQUAL : (a) > (b) ? GP_GREATER : GP_UNORDERED)

#define GP_NAT INT64_MIN

// X(suffix, type, an unsigned type that C does not promote, whether it is signed)
#define GP_INTEGER_TYPES(X)                                                                        \
    X(i8, int8_t, uint32_t, true)                                                                  \
    X(u8, uint8_t, uint32_t, false)                                                                \
    X(i16, int16_t, uint32_t, true)                                                                \
    X(u16, uint16_t, uint32_t, false)                                                              \
    X(i32, int32_t, uint32_t, true)                                                                \
    X(u32, uint32_t, uint32_t, false)                                                              \
    X(i64, int64_t, uint64_t, true)                                                                \
    X(u64, uint64_t, uint64_t, false)

// Division rounds down and gives 0 for a divisor of 0. Powers are by repeated squaring. A shift by
// a negative count, or by the width or more, moves every bit out.
#define GP_INTEGER_HELPERS(name, type, word, is_signed)                                            \
    GP_INLINE bool gp_is_negative_##name(type a) {                                                 \
        return (is_signed) && (word)a >> (8 * sizeof(word) - 1);                                   \
    }                                                                                              \
    /* Of the absolute value. */                                                                   \
    GP_INLINE int gp_count_ones_##name(type a) {                                                   \
        const uint64_t size = gp_is_negative_##name(a) ? (word)(0 - (word)a) : (word)a;            \
        return gp_count_bits((uint32_t)size) + gp_count_bits((uint32_t)(size >> 32));              \
    }                                                                                              \
    GP_INLINE type gp_divide_##name(type a, type b, bool remainder) {                              \
        if (b == 0) return 0;                                                                      \
        if ((is_signed) && b == (type)-1) return remainder ? 0 : (type)(0 - (word)a);              \
        const type rest = (type)(a % b);                                                           \
        const bool rounded_up = rest != 0 && gp_is_negative_##name((type)(a ^ b));                 \
        return (type)(remainder ? rest + (rounded_up ? b : 0) : a / b - rounded_up);               \
    }                                                                                              \
    /* As C's, this remainder takes the dividend's sign. */                                        \
    GP_INLINE type gp_fmod_##name(type a, type b) {                                                \
        return b == 0 || ((is_signed) && b == (type)-1) ? 0 : (type)(a % b);                       \
    }                                                                                              \
    GP_INLINE type gp_power_##name(type a, type b) {                                               \
        if (gp_is_negative_##name(b))                                                              \
            return a; /* an error, which must leave `a **= b` as it was */                         \
        word result = 1;                                                                           \
        for (word factor = (word)a, rest = (word)b; rest != 0; rest >>= 1, factor *= factor)       \
            if (rest & 1) result *= factor;                                                        \
        return (type)result;                                                                       \
    }                                                                                              \
    GP_INLINE type gp_shift_left_##name(type a, type b) {                                          \
        return (word)b >= 8 * sizeof(type) ? 0 : (type)((word)a << b);                             \
    }                                                                                              \
    GP_INLINE type gp_shift_right_##name(type a, type b) {                                         \
        const type sign = (type)(0 - (word)gp_is_negative_##name(a));                              \
        return (word)b >= 8 * sizeof(type) ? sign : (type)(a >> b);                                \
    }
GP_INTEGER_TYPES(GP_INTEGER_HELPERS) // NOLINT(bugprone-signed-char-misuse): a number

// `f` is the suffix of the type's functions in math.h.
#define GP_REAL_HELPERS(name, type, f)                                                             \
    /* The remainder takes the divisor's sign, and the quotient is derived from it. */             \
    GP_INLINE type gp_divide_##name(type a, type b, bool remainder) {                              \
        const type rest = fmod##f(a, b);                                                           \
        const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);                                \
        if (remainder) return rest == 0 ? copysign##f((type)0, b) : rounded_up ? rest + b : rest;  \
        if (b == 0) return a / b;                                                                  \
        const type nearly = (a - rest) / b - (type)rounded_up;                                     \
        if (nearly == 0) return copysign##f((type)0, a / b);                                       \
        return floor##f(nearly) + (type)(nearly - floor##f(nearly) > (type)0.5);                   \
    }                                                                                              \
    /* A NaN wins. Combining the bits of equal numbers makes -0.0 the smaller zero. */             \
    GP_INLINE type gp_minimum_##name(type a, type b) {                                             \
        const type either = gp_##name##_of_bits(gp_##name##_bits(a) | gp_##name##_bits(b));        \
        return a == b ? either : ((a < b) | (a != a)) ? a : b;                                     \
    }                                                                                              \
    GP_INLINE type gp_maximum_##name(type a, type b) {                                             \
        const type both = gp_##name##_of_bits(gp_##name##_bits(a) & gp_##name##_bits(b));          \
        return a == b ? both : ((a > b) | (a != a)) ? a : b;                                       \
    }
GP_REAL_HELPERS(f32, float, f)
GP_REAL_HELPERS(f64, double, )

// The bits of the float next to `a` in the direction of `b`. A float's bits count up with its size.
// Both are numbers, and `relation` is that of `a` to `b`.
GP_INLINE uint64_t gp_next_bits(uint64_t a, uint64_t b, int relation, uint64_t sign) {
    if (relation == GP_EQUAL) return b;
    if ((a & ~sign) == 0) return (b & sign) | 1;
    return (relation == GP_LESS) == !(a & sign) ? a + 1 : a - 1;
}

// ---- Complex numbers. The slow operations are always done in double precision. ----

// Smith's method, which avoids squaring the divisor.
GP_INLINE gp_c128 gp_complex_divide(gp_c128 a, gp_c128 b) {
    if (b.re == 0 && b.im == 0) return gp_make_c128(a.re / fabs(b.re), a.im / fabs(b.re));
    if (fabs(b.re) < fabs(b.im)) a = gp_make_c128(a.im, -a.re), b = gp_make_c128(b.im, -b.re);
    const double ratio = b.im / b.re;
    const double scale = b.re + b.im * ratio;
    return gp_make_c128((a.re + a.im * ratio) / scale, (a.im - a.re * ratio) / scale);
}

// Complex numbers are equal or not. Which other relations are set means nothing, except for NaN.
#define GP_COMPLEX_RELATION(name)                                                                  \
    GP_INLINE int gp_relation_##name(gp_##name a, gp_##name b) {                                   \
        const int parts = GP_RELATION(a.re, b.re) | GP_RELATION(a.im, b.im);                       \
        return parts == GP_EQUAL ? parts : parts & ~GP_EQUAL;                                      \
    }
GP_COMPLEX_RELATION(c64)
GP_COMPLEX_RELATION(c128)

#endif
