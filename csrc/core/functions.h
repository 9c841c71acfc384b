// The elementwise functions, one row each. Everything else about a function is generated from its
// row: its step, its code (core/bodies.h), its case in both engines' loops, its ufunc, and the
// dtypes that it takes and gives.
#ifndef GP_CORE_FUNCTIONS_H
#define GP_CORE_FUNCTIONS_H

#include "core/dtype.h"

// The dtype to which a function's operands are converted (see python/ops/promotion.c).
typedef enum gp_dtype_rule {
    GP_COMMON,   // np.result_type, and it is an error if the function has no body for that
    GP_WIDENING, // the first dtype that holds all operands and has a body: sqrt(int8) is float16
    GP_DIVIDING, // as GP_COMMON, but float64 for integers and bools
    GP_COUNTING_BITS, // as GP_WIDENING, but the result is a uint8
    GP_LOGICAL,       // bool
    GP_COMPARING,     // as GP_COMMON, but integers of mixed signs stay exact
} gp_dtype_rule;

// On the CPU every function has its own loop. On a GPU that would be too much machine code.
typedef enum gp_cost {
    GP_CHEAP,      // a few instructions, which a GPU has inline for all of a thread's items
    GP_COSTLY,     // a GPU calls it for a few items at a time
    GP_POLYNOMIAL, // costly, and long enough that 16-bit floats share float32's loop on the CPU
} gp_cost;

// X(NumPy's name, step, inputs, dtype rule, cost,
//   then a body for each kind of number: bool, integer, real, complex and time)
//
// A body is an expression of `a` and `b`, wrapped in the dtype of its result:
//
//   SAME(...)  that of the operands
//   BITS(...)  the same, as the bits of a real number
//   WIDE(...)  the same, as a complex number in double precision
//   BOOL(...)  bool
//   BYTE(...)  uint8, which the maps that give bools store
//   REAL(...)  that of a complex number's parts
//   UNDEFINED  there is none
//
// In a body, `T` is the operands' type, `n` its suffix in core/convert.h and `f` its suffix in
// math.h. `W` is an unsigned type in which integers wrap. 16-bit floats are computed as float32.
// `p` and `q` are the bits of real operands as they are stored, and `sign` and `nan` are such too.
// `x` and `y` are complex operands in double precision. A body may give any NaN. If `shortcut` is
// true, gp_allows_shortcut holds for the operands.
// clang-format off
#define GP_FUNCTIONS(X, n, f)                                                                      \
    X(add, GP_DO_ADD, 2, GP_COMMON, GP_CHEAP,                                                      \
      SAME(a | b), SAME((T)((W)a + (W)b)), SAME(a + b),                                            \
      SAME(gp_make_##n(a.re + b.re, a.im + b.im)), UNDEFINED)                                      \
    X(subtract, GP_DO_SUBTRACT, 2, GP_COMMON, GP_CHEAP,                                            \
      UNDEFINED, SAME((T)((W)a - (W)b)), SAME(a - b),                                              \
      SAME(gp_make_##n(a.re - b.re, a.im - b.im)), UNDEFINED)                                      \
    X(multiply, GP_DO_MULTIPLY, 2, GP_COMMON, GP_CHEAP,                                            \
      SAME(a & b), SAME((T)((W)a * (W)b)), SAME(a * b), SAME(gp_mul_##n(a, b)), UNDEFINED)         \
    X(negative, GP_DO_NEGATE, 1, GP_COMMON, GP_CHEAP,                                              \
      UNDEFINED, SAME((T)(0 - (W)a)), SAME(-a), SAME(gp_make_##n(-a.re, -a.im)), UNDEFINED)        \
    X(absolute, GP_DO_ABS, 1, GP_COMMON, GP_CHEAP,                                                 \
      SAME(a), SAME(gp_is_negative_##n(a) ? (T)(0 - (W)a) : a), SAME(fabs##f(a)),                  \
      REAL(gp_modulus(x)), UNDEFINED)                                                              \
    X(minimum, GP_DO_MIN, 2, GP_COMMON, GP_CHEAP,                                                  \
      SAME(a & b), SAME(a < b ? a : b), SAME(gp_minimum_##n(a, b)), UNDEFINED,                     \
      SAME(a < b ? a : b))                                                                         \
    X(maximum, GP_DO_MAX, 2, GP_COMMON, GP_CHEAP,                                                  \
      SAME(a | b), SAME(a > b ? a : b), SAME(gp_maximum_##n(a, b)), UNDEFINED,                     \
      SAME(a == GP_NAT || b == GP_NAT ? GP_NAT : a > b ? a : b))                                   \
    X(bitwise_and, GP_DO_AND, 2, GP_COMMON, GP_CHEAP,                                              \
      SAME(a & b), SAME(a & b), UNDEFINED, UNDEFINED, UNDEFINED)                                   \
    X(bitwise_or, GP_DO_OR, 2, GP_COMMON, GP_CHEAP,                                                \
      SAME(a | b), SAME(a | b), UNDEFINED, UNDEFINED, UNDEFINED)                                   \
    X(bitwise_xor, GP_DO_XOR, 2, GP_COMMON, GP_CHEAP,                                              \
      SAME(a ^ b), SAME(a ^ b), UNDEFINED, UNDEFINED, UNDEFINED)                                   \
    X(invert, GP_DO_INVERT, 1, GP_COMMON, GP_CHEAP,                                                \
      SAME(!a), SAME((T)~a), UNDEFINED, UNDEFINED, UNDEFINED)                                      \
    X(left_shift, GP_DO_SHIFT_LEFT, 2, GP_WIDENING, GP_CHEAP,                                      \
      UNDEFINED, SAME(gp_shift_left_##n(a, b)), UNDEFINED, UNDEFINED, UNDEFINED)                   \
    X(right_shift, GP_DO_SHIFT_RIGHT, 2, GP_WIDENING, GP_CHEAP,                                    \
      UNDEFINED, SAME(gp_shift_right_##n(a, b)), UNDEFINED, UNDEFINED, UNDEFINED)                  \
    X(bitwise_count, GP_DO_COUNT_BITS, 1, GP_COUNTING_BITS, GP_CHEAP,                              \
      UNDEFINED, BYTE(gp_count_ones_##n(a)), UNDEFINED, UNDEFINED, UNDEFINED)                      \
    X(floor, GP_DO_FLOOR, 1, GP_COMMON, GP_CHEAP,                                                  \
      SAME(a), SAME(a), SAME(floor##f(a)), UNDEFINED, UNDEFINED)                                   \
    X(rint, GP_DO_RINT, 1, GP_WIDENING, GP_CHEAP,                                                  \
      UNDEFINED, UNDEFINED, SAME(rint##f(a)), SAME(gp_make_##n(rint##f(a.re), rint##f(a.im))),     \
      UNDEFINED)                                                                                   \
    X(positive, GP_DO_KEEP, 1, GP_COMMON, GP_CHEAP,                                                \
      UNDEFINED, SAME(a), SAME(a), SAME(a), UNDEFINED)                                             \
    X(logical_and, GP_DO_LOGICAL_AND, 2, GP_LOGICAL, GP_CHEAP,                                     \
      SAME(a & b), UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED)                                     \
    X(logical_or, GP_DO_LOGICAL_OR, 2, GP_LOGICAL, GP_CHEAP,                                       \
      SAME(a | b), UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED)                                     \
    X(logical_xor, GP_DO_LOGICAL_XOR, 2, GP_LOGICAL, GP_CHEAP,                                     \
      SAME(a ^ b), UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED)                                     \
    X(logical_not, GP_DO_LOGICAL_NOT, 1, GP_LOGICAL, GP_CHEAP,                                     \
      SAME(!a), UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED)                                        \
    X(isnan, GP_DO_ISNAN, 1, GP_COMMON, GP_CHEAP,                                                  \
      BOOL(false), BOOL(false), BOOL(a != a), BOOL((a.re != a.re) | (a.im != a.im)),               \
      BOOL(a == GP_NAT))                                                                           \
    X(isfinite, GP_DO_ISFINITE, 1, GP_COMMON, GP_CHEAP,                                            \
      BOOL(true), BOOL(true), BOOL(a - a == 0), BOOL((a.re - a.re) + (a.im - a.im) == 0),          \
      BOOL(a != GP_NAT))                                                                           \
    X(ceil, GP_DO_CEIL, 1, GP_COMMON, GP_CHEAP,                                                    \
      SAME(a), SAME(a), SAME(ceil##f(a)), UNDEFINED, UNDEFINED)                                    \
    X(trunc, GP_DO_TRUNC, 1, GP_COMMON, GP_CHEAP,                                                  \
      SAME(a), SAME(a), SAME(trunc##f(a)), UNDEFINED, UNDEFINED)                                   \
    X(square, GP_DO_SQUARE, 1, GP_WIDENING, GP_CHEAP,                                              \
      UNDEFINED, SAME((T)((W)a * (W)a)), SAME(a * a), SAME(gp_mul_##n(a, a)), UNDEFINED)           \
    X(conjugate, GP_DO_CONJUGATE, 1, GP_WIDENING, GP_CHEAP,                                        \
      UNDEFINED, SAME(a), SAME(a), SAME(gp_make_##n(a.re, -a.im)), UNDEFINED)                      \
    X(fmin, GP_DO_FMIN, 2, GP_COMMON, GP_CHEAP,                                                    \
      SAME(a & b), SAME(a < b ? a : b), SAME(gp_minimum_##n(a != a ? b : a, b != b ? a : b)),      \
      UNDEFINED, SAME(a == GP_NAT ? b : b == GP_NAT || a < b ? a : b))                             \
    X(fmax, GP_DO_FMAX, 2, GP_COMMON, GP_CHEAP,                                                    \
      SAME(a | b), SAME(a > b ? a : b), SAME(gp_maximum_##n(a != a ? b : a, b != b ? a : b)),      \
      UNDEFINED, SAME(a > b ? a : b))                                                              \
    X(isinf, GP_DO_ISINF, 1, GP_COMMON, GP_CHEAP,                                                  \
      BOOL(false), BOOL(false), BOOL(fabs##f(a) == INFINITY),                                      \
      BOOL((fabs##f(a.re) == INFINITY) | (fabs##f(a.im) == INFINITY)), BOOL(false))                \
    X(isnat, GP_DO_ISNAT, 1, GP_COMMON, GP_CHEAP,                                                  \
      UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED, BOOL(a == GP_NAT))                               \
    X(signbit, GP_DO_SIGNBIT, 1, GP_WIDENING, GP_CHEAP,                                            \
      UNDEFINED, UNDEFINED, BOOL(p >= sign), UNDEFINED, UNDEFINED)                                 \
    X(copysign, GP_DO_COPYSIGN, 2, GP_WIDENING, GP_CHEAP,                                          \
      UNDEFINED, UNDEFINED, BITS(((a != a ? nan : p) & ~sign) | (q & sign)), UNDEFINED,            \
      UNDEFINED)                                                                                   \
    X(divide, GP_DO_DIVIDE, 2, GP_DIVIDING, GP_COSTLY,                                             \
      UNDEFINED, UNDEFINED, SAME(a / b), WIDE(gp_complex_divide(x, y)),                            \
      UNDEFINED)                                                                                   \
    X(floor_divide, GP_DO_FLOOR_DIVIDE, 2, GP_WIDENING, GP_COSTLY,                                 \
      UNDEFINED, SAME(gp_divide_##n(a, b, false)), SAME(gp_divide_##n(a, b, false)), UNDEFINED,    \
      UNDEFINED)                                                                                   \
    X(remainder, GP_DO_REMAINDER, 2, GP_WIDENING, GP_COSTLY,                                       \
      UNDEFINED, SAME(gp_divide_##n(a, b, true)), SAME(gp_divide_##n(a, b, true)), UNDEFINED,      \
      UNDEFINED)                                                                                   \
    X(sign, GP_DO_SIGN, 1, GP_COMMON, GP_COSTLY,                                                   \
      UNDEFINED, SAME((T)((a > 0) - gp_is_negative_##n(a))),                                       \
      SAME(a > 0 ? 1 : a < 0 ? -1 : a + 0), WIDE(gp_complex_sign(x)), UNDEFINED)                   \
    X(reciprocal, GP_DO_RECIPROCAL, 1, GP_WIDENING, GP_COSTLY,                                     \
      UNDEFINED, SAME(a == 1 || (gp_is_negative_##n(a) && a == (T)-1) ? a : 0), SAME(1 / a),       \
      WIDE(gp_complex_divide(gp_make_c128(1, 0), x)), UNDEFINED)                                   \
    X(sqrt, GP_DO_SQRT, 1, GP_WIDENING, GP_COSTLY,                                                 \
      UNDEFINED, UNDEFINED, SAME(sqrt##f(a)), WIDE(gp_complex_sqrt(x)), UNDEFINED)                 \
    X(fabs, GP_DO_FABS, 1, GP_WIDENING, GP_CHEAP,                                                  \
      UNDEFINED, UNDEFINED, SAME(fabs##f(a)), UNDEFINED, UNDEFINED)                                \
    X(deg2rad, GP_DO_DEG2RAD, 1, GP_WIDENING, GP_COSTLY,                                           \
      UNDEFINED, UNDEFINED, SAME(a * ((T)M_PI / 180)), UNDEFINED, UNDEFINED)                       \
    X(rad2deg, GP_DO_RAD2DEG, 1, GP_WIDENING, GP_COSTLY,                                           \
      UNDEFINED, UNDEFINED, SAME(a * (180 / (T)M_PI)), UNDEFINED, UNDEFINED)                       \
    X(fmod, GP_DO_FMOD, 2, GP_WIDENING, GP_COSTLY,                                                 \
      UNDEFINED, SAME(gp_fmod_##n(a, b)), SAME(fmod##f(a, b)), UNDEFINED, UNDEFINED)               \
    X(nextafter, GP_DO_NEXTAFTER, 2, GP_WIDENING, GP_COSTLY,                                       \
      UNDEFINED, UNDEFINED,                                                                        \
      BITS(a != a || b != b ? nan : gp_next_bits(p, q, GP_RELATION(a, b), sign)), UNDEFINED,       \
      UNDEFINED)                                                                                   \
    X(power, GP_DO_POWER, 2, GP_WIDENING, GP_POLYNOMIAL,                                           \
      UNDEFINED, SAME(gp_power_##n(a, b)),                                                         \
      SAME(shortcut ? gp_small_power_##n(a, b) : gp_power_##n(a, b)),                              \
      WIDE(gp_complex_power(x, y)), UNDEFINED)                                                     \
    X(cbrt, GP_DO_CBRT, 1, GP_WIDENING, GP_POLYNOMIAL,                                             \
      UNDEFINED, UNDEFINED, SAME(gp_cbrt_##n(a)), UNDEFINED, UNDEFINED)                            \
    X(hypot, GP_DO_HYPOT, 2, GP_WIDENING, GP_POLYNOMIAL,                                           \
      UNDEFINED, UNDEFINED, SAME(gp_hypot_##n(a, b)), UNDEFINED, UNDEFINED)                        \
    X(exp, GP_DO_EXP, 1, GP_WIDENING, GP_POLYNOMIAL,                                               \
      UNDEFINED, UNDEFINED, SAME(gp_exp_##n(a)), WIDE(gp_complex_exp(x)),                          \
      UNDEFINED)                                                                                   \
    X(exp2, GP_DO_EXP2, 1, GP_WIDENING, GP_POLYNOMIAL,                                             \
      UNDEFINED, UNDEFINED, SAME(gp_exp2_##n(a)), WIDE(gp_complex_exp2(x)),                        \
      UNDEFINED)                                                                                   \
    X(expm1, GP_DO_EXPM1, 1, GP_WIDENING, GP_POLYNOMIAL,                                           \
      UNDEFINED, UNDEFINED, SAME(gp_expm1_##n(a)), WIDE(gp_complex_expm1(x)),                      \
      UNDEFINED)                                                                                   \
    X(log, GP_DO_LOG, 1, GP_WIDENING, GP_POLYNOMIAL,                                               \
      UNDEFINED, UNDEFINED, SAME(gp_log_##n(a)), WIDE(gp_complex_log(x)),                          \
      UNDEFINED)                                                                                   \
    X(log2, GP_DO_LOG2, 1, GP_WIDENING, GP_POLYNOMIAL,                                             \
      UNDEFINED, UNDEFINED, SAME(gp_log2_##n(a)),                                                  \
      WIDE(gp_times_real(gp_complex_log(x), M_LOG2E)), UNDEFINED)                                  \
    X(log10, GP_DO_LOG10, 1, GP_WIDENING, GP_POLYNOMIAL,                                           \
      UNDEFINED, UNDEFINED, SAME(gp_log10_##n(a)),                                                 \
      WIDE(gp_times_real(gp_complex_log(x), M_LOG10E)), UNDEFINED)                                 \
    X(log1p, GP_DO_LOG1P, 1, GP_WIDENING, GP_POLYNOMIAL,                                           \
      UNDEFINED, UNDEFINED, SAME(gp_log1p_##n(a)), WIDE(gp_complex_log1p(x)),                      \
      UNDEFINED)                                                                                   \
    X(logaddexp, GP_DO_LOGADDEXP, 2, GP_WIDENING, GP_POLYNOMIAL,                                   \
      UNDEFINED, UNDEFINED, SAME(gp_logaddexp_##n(a, b)), UNDEFINED, UNDEFINED)                    \
    X(sin, GP_DO_SIN, 1, GP_WIDENING, GP_POLYNOMIAL,                                               \
      UNDEFINED, UNDEFINED, SAME(gp_sin_##n(a, !shortcut)),                                        \
      WIDE(gp_swap_parts(gp_complex_hyperbolic(gp_swap_parts(x), true))), UNDEFINED)               \
    X(cos, GP_DO_COS, 1, GP_WIDENING, GP_POLYNOMIAL,                                               \
      UNDEFINED, UNDEFINED, SAME(gp_cos_##n(a, !shortcut)),                                        \
      WIDE(gp_complex_hyperbolic(gp_make_c128(-x.im, x.re), false)), UNDEFINED)                    \
    X(tan, GP_DO_TAN, 1, GP_WIDENING, GP_POLYNOMIAL,                                               \
      UNDEFINED, UNDEFINED, SAME(gp_tan_##n(a, !shortcut)),                                        \
      WIDE(gp_swap_parts(gp_complex_tanh(gp_swap_parts(x)))), UNDEFINED)                           \
    X(arcsin, GP_DO_ARCSIN, 1, GP_WIDENING, GP_POLYNOMIAL,                                         \
      UNDEFINED, UNDEFINED, SAME(gp_arcsin_##n(a)), WIDE(gp_complex_arc(x, true)),                 \
      UNDEFINED)                                                                                   \
    X(arccos, GP_DO_ARCCOS, 1, GP_WIDENING, GP_POLYNOMIAL,                                         \
      UNDEFINED, UNDEFINED, SAME(gp_arccos_##n(a)), WIDE(gp_complex_arc(x, false)),                \
      UNDEFINED)                                                                                   \
    X(arctan, GP_DO_ARCTAN, 1, GP_WIDENING, GP_POLYNOMIAL,                                         \
      UNDEFINED, UNDEFINED, SAME(gp_arctan2_##n(a, 1)),                                            \
      WIDE(gp_swap_parts(gp_complex_arctanh(gp_swap_parts(x)))), UNDEFINED)                        \
    X(arctan2, GP_DO_ARCTAN2, 2, GP_WIDENING, GP_POLYNOMIAL,                                       \
      UNDEFINED, UNDEFINED, SAME(gp_arctan2_##n(a, b)), UNDEFINED, UNDEFINED)                      \
    X(sinh, GP_DO_SINH, 1, GP_WIDENING, GP_POLYNOMIAL,                                             \
      UNDEFINED, UNDEFINED, SAME(gp_sinh_##n(a)),                                                  \
      WIDE(gp_complex_hyperbolic(x, true)), UNDEFINED)                                             \
    X(cosh, GP_DO_COSH, 1, GP_WIDENING, GP_POLYNOMIAL,                                             \
      UNDEFINED, UNDEFINED, SAME(gp_cosh_##n(a)),                                                  \
      WIDE(gp_complex_hyperbolic(x, false)), UNDEFINED)                                            \
    X(tanh, GP_DO_TANH, 1, GP_WIDENING, GP_POLYNOMIAL,                                             \
      UNDEFINED, UNDEFINED, SAME(gp_tanh_##n(a)), WIDE(gp_complex_tanh(x)),                        \
      UNDEFINED)                                                                                   \
    X(arcsinh, GP_DO_ARCSINH, 1, GP_WIDENING, GP_POLYNOMIAL,                                       \
      UNDEFINED, UNDEFINED, SAME(gp_arcsinh_##n(a)),                                               \
      WIDE(gp_swap_parts(gp_complex_arc(gp_swap_parts(x), true))), UNDEFINED)                      \
    X(arccosh, GP_DO_ARCCOSH, 1, GP_WIDENING, GP_POLYNOMIAL,                                       \
      UNDEFINED, UNDEFINED, SAME(gp_arccosh_##n(a)), WIDE(gp_complex_arccosh(x)),                  \
      UNDEFINED)                                                                                   \
    X(arctanh, GP_DO_ARCTANH, 1, GP_WIDENING, GP_POLYNOMIAL,                                       \
      UNDEFINED, UNDEFINED, SAME(gp_arctanh_##n(a)), WIDE(gp_complex_arctanh(x)),                  \
      UNDEFINED)

// The comparisons share one loop. X(NumPy's name, the relations for which it is true)
#define GP_COMPARISONS(X)                                                                          \
    X(less, GP_LESS)                                                                               \
    X(less_equal, GP_LESS | GP_EQUAL)                                                              \
    X(equal, GP_EQUAL)                                                                             \
    X(not_equal, GP_LESS | GP_GREATER | GP_UNORDERED)                                              \
    X(greater, GP_GREATER)                                                                         \
    X(greater_equal, GP_GREATER | GP_EQUAL)
// clang-format on

// ---- Steps ----

// A *step* is the number by which an engine knows a function. The cheap ones are the lowest.
#define GP_ROW_TAG(name, ...) GP_ROW_##name,
enum { GP_FUNCTIONS(GP_ROW_TAG, , ) GP_FIRST_SLOW_STEP };
#define GP_STEP_TAG(name, step, inputs, rule, cost, ...)                                           \
    step = GP_ROW_##name + ((cost) == GP_CHEAP ? 0 : GP_FIRST_SLOW_STEP),
typedef enum gp_step { GP_FUNCTIONS(GP_STEP_TAG, , ) } gp_step;

#define GP_OR_IS_POLYNOMIAL(name, known, inputs, rule, cost, ...)                                  \
    | ((cost) == GP_POLYNOMIAL && step == (known))
GP_INLINE bool gp_step_is_polynomial(int step) {
    return false GP_FUNCTIONS(GP_OR_IS_POLYNOMIAL, , );
}

// ---- Which bodies there are ----

typedef enum gp_numbers { GP_BOOLS, GP_INTEGERS, GP_REALS, GP_COMPLEXES, GP_TIMES } gp_numbers;

GP_INLINE gp_numbers gp_numbers_of(gp_dtype dtype) {
    const char kind = gp_dtype_kind(dtype);
    if (gp_dtype_is_integer(dtype)) return GP_INTEGERS;
    return kind == 'b' ? GP_BOOLS : kind == 'f' ? GP_REALS : kind == 'c' ? GP_COMPLEXES : GP_TIMES;
}

typedef enum gp_gives { GP_GIVES_NOTHING, GP_GIVES_SAME, GP_GIVES_BOOL, GP_GIVES_REAL } gp_gives;

#define GP_WRAPPER_UNDEFINED GP_GIVES_NOTHING
#define GP_WRAPPER_SAME(...) GP_GIVES_SAME
#define GP_WRAPPER_BITS(...) GP_GIVES_SAME
#define GP_WRAPPER_WIDE(...) GP_GIVES_SAME
#define GP_WRAPPER_BOOL(...) GP_GIVES_BOOL
#define GP_WRAPPER_BYTE(...) GP_GIVES_BOOL
#define GP_WRAPPER_REAL(...) GP_GIVES_REAL

// What a row's five bodies give for one kind of number, as a constant expression.
#define GP_GIVES(numbers, bools, integers, reals, complexes, times)                                \
    (((numbers) == GP_BOOLS) * GP_WRAPPER_##bools +                                                \
     ((numbers) == GP_INTEGERS) * GP_WRAPPER_##integers +                                          \
     ((numbers) == GP_REALS) * GP_WRAPPER_##reals +                                                \
     ((numbers) == GP_COMPLEXES) * GP_WRAPPER_##complexes +                                        \
     ((numbers) == GP_TIMES) * GP_WRAPPER_##times)

#define GP_GIVES_CASE(name, step, inputs, rule, cost, ...)                                         \
    case step: return (gp_gives)GP_GIVES(numbers, __VA_ARGS__);
GP_INLINE gp_gives gp_step_gives(int step, gp_numbers numbers) {
    switch (step) {
        GP_FUNCTIONS(GP_GIVES_CASE, , ) // NOLINT(bugprone-branch-clone)
    default: return GP_GIVES_NOTHING;
    }
}

#endif
