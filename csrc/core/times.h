// Elementwise work on datetime64 and timedelta64, in any units.
//
// Each operand is brought to the step's unit in 128 bits, where nothing overflows, so a comparison
// is exact and so is any result that its dtype can hold. A time that it cannot hold is NaT.
#ifndef GP_CORE_TIMES_H
#define GP_CORE_TIMES_H

#include "core/arithmetic.h"
#include "core/units.h"
#include "core/work.h"

// The steps have the names of NumPy's functions, except that all comparisons are one.
// clang-format off
#define GP_TIME_STEPS(X)                                                                           \
    X(positive) X(negative) X(absolute) X(sign) X(add) X(subtract) X(multiply) X(divide)           \
    X(floor_divide) X(remainder) X(minimum) X(maximum) X(fmin) X(fmax) X(clip) X(where) X(compare)
// clang-format on

#define GP_TIME_STEP_TAG(name) GP_TIME_##name,
typedef enum gp_time_step { GP_TIME_STEPS(GP_TIME_STEP_TAG) GP_TIME_STEP_COUNT } gp_time_step;

// NaT in 128 bits, which no step on other values can reach.
#define GP_WIDE_NAT (-((gp_i128)1 << 126) * 2)

// One copy of what is slow and seldom needed, which every loop calls.
#ifdef __CUDACC__
#define GP_SELDOM static __host__ __device__ __attribute__((noinline))
#else
#define GP_SELDOM static __attribute__((noinline, unused))
#endif

GP_SELDOM gp_i128 gp_rounded_to_unit(int64_t ticks, gp_unit_change change) {
    return gp_in_unit(ticks, &change).whole;
}

GP_SELDOM gp_i128 gp_time_quotient(gp_i128 a, gp_i128 b) { return gp_wide_quotient(a, b); }

GP_INLINE gp_i128 gp_ticks_in_unit(int64_t ticks, const gp_unit_change *change) {
    if (ticks == GP_NAT) return GP_WIDE_NAT;
    if ((change->months_in | change->months_out) == 0 && change->denominator == 1)
        return (gp_i128)ticks * change->numerator;
    return gp_rounded_to_unit(ticks, *change);
}

GP_INLINE bool gp_is_in_time_range(gp_i128 x) { return gp_fits_64_bits(x) && x != GP_NAT; }

// As in NumPy, a real number of ticks is rounded toward zero.
GP_INLINE gp_i128 gp_ticks_of_real(double x) {
    return fabs(x) < 0x1p63 ? (gp_i128)(int64_t)x : GP_WIDE_NAT;
}

GP_INLINE double gp_real_of_ticks(gp_i128 x) {
    if (gp_fits_64_bits(x)) return (double)(int64_t)x;
    return x == GP_WIDE_NAT ? NAN : (double)(int64_t)(x >> 64) * 0x1p64 + (double)(uint64_t)x;
}

// `bits` are those of operand k.
GP_INLINE gp_i128 gp_time_operand(const gp_times_spec *s, int k, uint64_t bits) {
    switch (s->operands[k].dtype) {
    case GP_TIME: return gp_ticks_in_unit((int64_t)bits, &s->operands[k].change);
    case GP_F64: return gp_ticks_of_real(gp_f64_of_bits(bits));
    case GP_I64: return (int64_t)bits;
    case GP_BOOL: return bits != 0;
    default: return bits;
    }
}

GP_INLINE uint64_t gp_time_result(const gp_times_spec *s, gp_i128 x) {
    if (s->result == GP_F64) return gp_f64_bits(gp_f64_from_f64(gp_real_of_ticks(x)));
    if (s->result != GP_TIME) // a quotient, which saturates, and as in NumPy is 0 if there is none
        return x == GP_WIDE_NAT     ? 0
               : gp_fits_64_bits(x) ? (int64_t)x
               : x < 0              ? INT64_MIN
                                    : INT64_MAX;
    if (gp_is_in_time_range(x)) x = gp_ticks_in_unit((int64_t)x, &s->result_change);
    return gp_is_in_time_range(x) ? (int64_t)x : GP_NAT;
}

// NaT is the least of all, so it wins a minimum by itself.
GP_INLINE gp_i128 gp_earlier(gp_i128 a, gp_i128 b) { return a < b ? a : b; }
GP_INLINE gp_i128 gp_later(gp_i128 a, gp_i128 b) { return a < b ? b : a; }

// A duration divided by a duration rounds down. Divided by an integer it rounds toward zero, even
// with `//`, as in NumPy.
GP_INLINE gp_i128 gp_time_divide(int step, bool by_duration, gp_i128 a, gp_i128 b) {
    if (b == 0) return GP_WIDE_NAT;
    const gp_i128 quotient = gp_time_quotient(a, b);
    const gp_i128 rest = a - quotient * b;
    const bool rounded_up = by_duration && rest != 0 && (rest < 0) != (b < 0);
    return step == GP_TIME_remainder ? rest + (rounded_up ? b : 0) : quotient - rounded_up;
}

// The steps whose operands are whole numbers. `step` is the spec's, given apart so that it can be a
// constant.
GP_INLINE gp_i128 gp_whole_step(int step, const gp_times_spec *s, gp_i128 a, gp_i128 b, gp_i128 c) {
    const bool has_nat = a == GP_WIDE_NAT || b == GP_WIDE_NAT;
    if (step == GP_TIME_where) return c != 0 ? a : b;
    if (step == GP_TIME_compare)
        return ((has_nat ? GP_UNORDERED : GP_RELATION(a, b)) & s->relations) != 0;
    if (step == GP_TIME_fmin && !has_nat) return gp_earlier(a, b);
    if (step == GP_TIME_fmin || step == GP_TIME_fmax) return gp_later(a, b);
    if (has_nat) return GP_WIDE_NAT;
    switch (step) {
    case GP_TIME_positive: return a;
    case GP_TIME_negative: return -a;
    case GP_TIME_absolute: return a < 0 ? -a : a;
    case GP_TIME_sign: return (a > 0) - (a < 0);
    case GP_TIME_add: return a + b;
    case GP_TIME_subtract: return a - b;
    case GP_TIME_multiply: return a * b;
    case GP_TIME_minimum: return gp_earlier(a, b);
    case GP_TIME_maximum: return gp_later(a, b);
    case GP_TIME_clip: return gp_earlier(gp_later(a, b), c);
    default: return gp_time_divide(step, s->result != GP_TIME || step == GP_TIME_remainder, a, b);
    }
}

// From the bits of three operands to those of the result. An operand that the step lacks is 0.
GP_INLINE uint64_t gp_time_step_of_bits(int step, const gp_times_spec *s, uint64_t first,
                                        uint64_t second, uint64_t third) {
    const gp_i128 a = gp_time_operand(s, 0, first);
    const gp_i128 b = step <= GP_TIME_sign ? 0 : gp_time_operand(s, 1, second);
    const gp_i128 c =
        step == GP_TIME_clip || step == GP_TIME_where ? gp_time_operand(s, 2, third) : 0;
    const bool is_real[] = {s->operands[0].dtype == GP_F64, s->operands[1].dtype == GP_F64};
    if (step < GP_TIME_multiply || step > GP_TIME_floor_divide ||
        !(is_real[0] || is_real[1] || s->result == GP_F64))
        return gp_time_result(s, gp_whole_step(step, s, a, b, c));
    const double x = is_real[0] ? gp_f64_of_bits(first) : gp_real_of_ticks(a);
    const double y = is_real[1] ? gp_f64_of_bits(second) : gp_real_of_ticks(b);
    const double real = step == GP_TIME_multiply ? x * y : x / y;
    return s->result == GP_F64 ? gp_f64_bits(gp_f64_from_f64(real))
                               : gp_time_result(s, gp_ticks_of_real(real));
}

#endif
