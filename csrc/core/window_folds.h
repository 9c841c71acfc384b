// The folds of rolling windows. Each leaves NaNs out and counts the other values, and has:
//
//   gp_window_<name>         its accumulator
//   gp_no_<name>()           that of no values
//   gp_with_<name>(a, x, …)  a with one more element, which is earlier or later than all of a's
//   gp_both_<name>(a, b)     two accumulators, of which a is the earlier
//   gp_outcome_<name>(a, p)  the result's bits, for a window with enough values
#ifndef GP_CORE_WINDOW_FOLDS_H
#define GP_CORE_WINDOW_FOLDS_H

#include "core/errors.h"
#include "core/fold.h"

// X(name, bits of an element, bits of a result). The names that end in 64 take floats and integers.
// clang-format off
#define GP_WINDOW_FOLDS(X)                                                                         \
    X(sum_f32, 32, 32) X(sum_f64, 64, 64) X(sum_long, 64, 64)                                      \
    X(peak_f32, 32, 32) X(peak_i32, 32, 32) X(peak64, 64, 64) X(count_f32, 32, 64)                 \
    X(squares_f32, 32, 32) X(moments64, 64, 64) X(latest_f32, 32, 32) X(latest64, 64, 64)
// clang-format on

#define GP_WINDOW_TAG(name, ...) GP_WINDOW_##name,
typedef enum gp_window_fold { GP_WINDOW_FOLDS(GP_WINDOW_TAG) } gp_window_fold;

typedef enum gp_window_ending {
    GP_WINDOW_TOTAL, // or the extreme, or the variance
    GP_WINDOW_MEAN,
    GP_WINDOW_ROOT,
    GP_WINDOW_COUNT,
    GP_WINDOW_AS_FLOAT, // an integer as float64, and an error if that would round it
} gp_window_ending;

typedef struct gp_window_params {
    gp_window_ending ending;
    uint32_t min_count;
    uint64_t fill; // the result's bits where there are fewer values
    double ddof;
    bool is_float;
    uint64_t sign;      // of a 64-bit integer, or 0 if it is unsigned
    float direction;    // -1 for a minimum of float32, and else 1
    gp_key key;         // of the other extremes
    uint64_t least_key; // lower keys are NaN's or NaT's
    int64_t *errors;    // the word of errors.h, which the engine sets
} gp_window_params;

// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it
GP_OUTLINE uint64_t gp_float_bits_of_long(gp_long x, int64_t *errors) {
    const bool negative = x.high >> 63;
    const uint64_t low = negative ? 0 - x.low : x.low;
    const uint64_t high = negative ? ~x.high + (x.low == 0) : x.high;
    const int digits = high != 0 ? 64 + gp_bit_length((int64_t)high) : gp_bit_length((int64_t)low);
    if (digits > 53 && low << (64 - (digits - 53)) != 0) {
#ifdef __CUDA_ARCH__
        gp_record_error(errors, GP_ROUNDED, 0);
#else
        __atomic_store_n(errors, GP_ROUNDED, __ATOMIC_RELAXED);
#endif
    }
    return gp_f64_bits(gp_f64_from_long(x));
}

// ---- Sums and means ----

#define GP_WINDOW_SUM(name, real, bits)                                                            \
    typedef struct __attribute__((aligned(2 * sizeof(real)))) gp_window_sum_##name {               \
        real total;                                                                                \
        uint32_t count;                                                                            \
    } gp_window_sum_##name;                                                                        \
    GP_INLINE gp_window_sum_##name gp_no_sum_##name(void) {                                        \
        const gp_window_sum_##name none = {0, 0};                                                  \
        return none;                                                                               \
    }                                                                                              \
    GP_INLINE gp_window_sum_##name gp_both_sum_##name(gp_window_sum_##name a,                      \
                                                      gp_window_sum_##name b) {                    \
        const gp_window_sum_##name both = {a.total + b.total, a.count + b.count};                  \
        return both;                                                                               \
    }                                                                                              \
    GP_INLINE gp_window_sum_##name gp_with_sum_##name(                                             \
        gp_window_sum_##name a, uint##bits##_t x, bool is_earlier, const gp_window_params *p) {    \
        const real value = gp_##name##_of_bits(x);                                                 \
        if (value == value) a.total += value, a.count++;                                           \
        return a;                                                                                  \
    }                                                                                              \
    GP_INLINE uint##bits##_t gp_outcome_sum_##name(gp_window_sum_##name a,                         \
                                                   const gp_window_params *p) {                    \
        if (p->ending == GP_WINDOW_MEAN) a.total /= (real)a.count;                                 \
        return gp_##name##_bits(gp_##name##_from_##name(a.total));                                 \
    }
GP_WINDOW_SUM(f32, float, 32)
GP_WINDOW_SUM(f64, double, 64)

typedef struct gp_window_sum_long {
    uint64_t low, high;
    uint32_t count;
} gp_window_sum_long;

GP_INLINE gp_window_sum_long gp_no_sum_long(void) {
    const gp_window_sum_long none = {0, 0, 0};
    return none;
}

GP_INLINE gp_window_sum_long gp_both_sum_long(gp_window_sum_long a, gp_window_sum_long b) {
    const gp_long x = {a.low, a.high}, y = {b.low, b.high}, sum = gp_add_long(x, y);
    const gp_window_sum_long both = {sum.low, sum.high, a.count + b.count};
    return both;
}

GP_INLINE gp_window_sum_long gp_with_sum_long(gp_window_sum_long a, uint64_t x, bool is_earlier,
                                              const gp_window_params *p) {
    const gp_window_sum_long one = {x, gp_make_long(x, p->sign).high, 1};
    return gp_both_sum_long(a, one);
}

GP_INLINE uint64_t gp_outcome_sum_long(gp_window_sum_long a, const gp_window_params *p) {
    const gp_long total = {a.low, a.high};
    if (p->ending == GP_WINDOW_TOTAL) return a.low;
    if (p->ending == GP_WINDOW_MEAN) return gp_f64_bits(gp_f64_from_long(total) / a.count);
    return gp_float_bits_of_long(total, p->errors);
}

// ---- Folds that pick one value: extremes, and the latest for ffill ----

// `lifted` is what is kept of x, if `counts`. `picked` is an expression of two such, the earlier
// and the later, of which the later is `lowest` if it is of no values.
#define GP_WINDOW_PICK(name, Kept, bits, lowest, counts, lifted, picked)                           \
    typedef struct __attribute__((aligned(2 * sizeof(Kept)))) gp_window_##name {                   \
        Kept kept;                                                                                 \
        uint32_t count;                                                                            \
    } gp_window_##name;                                                                            \
    GP_INLINE gp_window_##name gp_no_##name(void) {                                                \
        const gp_window_##name none = {lowest, 0};                                                 \
        return none;                                                                               \
    }                                                                                              \
    GP_INLINE gp_window_##name gp_both_##name(gp_window_##name a, gp_window_##name b) {            \
        const gp_window_##name both = {picked, a.count + b.count};                                 \
        return both;                                                                               \
    }                                                                                              \
    GP_INLINE gp_window_##name gp_with_##name(gp_window_##name a, uint##bits##_t x,                \
                                              bool is_earlier, const gp_window_params *p) {        \
        const gp_window_##name one = {lifted, 1};                                                  \
        if (!(counts)) return a;                                                                   \
        return is_earlier ? gp_both_##name(one, a) : gp_both_##name(a, one);                       \
    }

// Of two numbers. 0.0 is greater than -0.0, as a GPU has it.
GP_INLINE float gp_greater_f32(float a, float b) {
#ifdef __CUDA_ARCH__
    return fmaxf(a, b);
#else
    return gp_f32_of_bits(gp_f32_bits(a > b ? a : b) & gp_f32_bits(b > a ? b : a));
#endif
}

GP_INLINE bool gp_is_number_f32(uint32_t x) { return gp_f32_of_bits(x) == gp_f32_of_bits(x); }

GP_WINDOW_PICK(peak_f32, float, 32, -INFINITY, gp_is_number_f32(x),
               gp_f32_of_bits(x) * p->direction, gp_greater_f32(a.kept, b.kept))
GP_WINDOW_PICK(peak_i32, uint32_t, 32, 0, true, x ^ (uint32_t)p->key.flip,
               a.kept < b.kept ? b.kept : a.kept)
GP_WINDOW_PICK(peak64, uint64_t, 64, 0, one.kept >= p->least_key, gp_key64(x, &p->key),
               a.kept < b.kept ? b.kept : a.kept)
GP_WINDOW_PICK(count_f32, uint32_t, 32, 0, gp_is_number_f32(x), 0, 0)
GP_WINDOW_PICK(latest_f32, uint32_t, 32, 0, gp_is_number_f32(x), x, b.count > 0 ? b.kept : a.kept)
GP_WINDOW_PICK(latest64, uint64_t, 64, 0, gp_key64(x, &p->key) >= p->least_key, x,
               b.count > 0 ? b.kept : a.kept)

GP_INLINE uint32_t gp_outcome_peak_f32(gp_window_peak_f32 a, const gp_window_params *p) {
    return gp_f32_bits(a.kept * p->direction);
}

GP_INLINE uint32_t gp_outcome_peak_i32(gp_window_peak_i32 a, const gp_window_params *p) {
    return a.kept ^ (uint32_t)p->key.flip;
}

GP_INLINE uint64_t gp_outcome_peak64(gp_window_peak64 a, const gp_window_params *p) {
    if (p->ending == GP_WINDOW_COUNT) return a.count;
    const uint64_t x = gp_unkey64(a.kept, &p->key);
    return p->ending == GP_WINDOW_TOTAL
               ? x
               : gp_float_bits_of_long(gp_make_long(x, p->sign), p->errors);
}

GP_INLINE uint64_t gp_outcome_count_f32(gp_window_count_f32 a, const gp_window_params *p) {
    return a.count;
}

GP_INLINE uint32_t gp_outcome_latest_f32(gp_window_latest_f32 a, const gp_window_params *p) {
    return a.kept;
}

GP_INLINE uint64_t gp_outcome_latest64(gp_window_latest64 a, const gp_window_params *p) {
    return a.kept;
}

// ---- Variances ----

// The sums of the differences from a *pivot*, and of their squares, which need no division. The
// pivot is one of the window's own values, so the variance of n values cancels at most log2(n)
// bits. Up to this n, that leaves a float64 more than a float32 has.
enum { GP_LONGEST_SQUARED = 1 << 22 };

typedef struct gp_window_squares_f32 {
    double sum, squares;
    float pivot;
    uint32_t count;
} gp_window_squares_f32;

GP_INLINE gp_window_squares_f32 gp_no_squares_f32(void) {
    const gp_window_squares_f32 none = {0, 0, 0, 0};
    return none;
}

GP_INLINE gp_window_squares_f32 gp_both_squares_f32(gp_window_squares_f32 a,
                                                    gp_window_squares_f32 b) {
    const float pivot = a.count > 0 ? a.pivot : b.pivot;
    const double gap = (double)(b.count > 0 ? b.pivot : pivot) - (double)pivot;
    const double moved = b.sum + gap * b.count;
    const gp_window_squares_f32 both = {
        a.sum + moved, a.squares + (b.squares + gap * (b.sum + moved)), pivot, a.count + b.count};
    return both;
}

GP_INLINE gp_window_squares_f32 gp_with_squares_f32(gp_window_squares_f32 a, uint32_t x,
                                                    bool is_earlier, const gp_window_params *p) {
    // A NaN counts as the pivot, which adds nothing, so that there is no branch.
    const float value = gp_is_number_f32(x) ? gp_f32_of_bits(x) : a.pivot;
    a.pivot = a.count == 0 ? value : a.pivot;
    a.count += gp_is_number_f32(x);
    const double gap = (double)value - (double)a.pivot;
    a.sum += gap;
    a.squares += gap * gap;
    return a;
}

GP_INLINE uint32_t gp_outcome_squares_f32(gp_window_squares_f32 a, const gp_window_params *p) {
    const double count = a.count;
    const double variance = (count * a.squares - a.sum * a.sum) / (count * (count - p->ddof));
    return gp_f32_bits(gp_f32_from_f64(p->ending == GP_WINDOW_ROOT ? sqrt(variance) : variance));
}

// The moments of gp.var, for any other window.
typedef gp_moments gp_window_moments64;

GP_INLINE gp_moments gp_no_moments64(void) {
    const gp_moments none = {0, 0, 0, 0};
    return none;
}

// A kernel has dozens of these, so it calls one. With all of them inlined, CUDA 13.0's machine code
// for sm_90 also gave wrong results at a line's ends, from PTX that the simulator runs correctly.
#ifdef __CUDACC__
#define GP_CALLED_ON_GPU GP_OUTLINE
#else
#define GP_CALLED_ON_GPU GP_INLINE
#endif
GP_CALLED_ON_GPU gp_moments gp_both_moments64(gp_moments a, gp_moments b) {
    return gp_merge_sparse(a, b);
}

GP_INLINE gp_moments gp_with_moments64(gp_moments a, uint64_t x, bool is_earlier,
                                       const gp_window_params *p) {
    const gp_moments one =
        p->is_float ? gp_make_moments(gp_f64_of_bits(x)) : gp_make_integer_moments(x, p->sign);
    return one.pivot == one.pivot ? gp_both_moments64(a, one) : a;
}

GP_INLINE uint64_t gp_outcome_moments64(gp_moments a, const gp_window_params *p) {
    const double variance = fabs(a.spread) / (a.count - p->ddof);
    return gp_f64_bits(gp_f64_from_f64(p->ending == GP_WINDOW_ROOT ? sqrt(variance) : variance));
}

#endif
