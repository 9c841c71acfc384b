// The *monoids* of reductions and scans. Each is a type of accumulator, an associative way to
// combine two of them, and a way to *finish* one into an element of the result.
#ifndef GP_CORE_MONOID_H
#define GP_CORE_MONOID_H

#include <math.h>

#include "core/affine.h"
#include "core/exp_sum.h"
#include "core/key.h"
#include "core/smoothing.h"

// What happens to a total before it is stored.
typedef enum gp_ending {
    GP_END_TOTAL,
    GP_END_MEAN, // divide by `divisor`, or by the number of values that were not left out
    GP_END_ROOT, // take the square root of the mean
    GP_END_ALL,  // tell whether the total equals `divisor`
    // For sums of exponentials, whose usual ending is their log. These store a *pair* of values.
    GP_END_SIGNED,      // the log of the magnitude, and the sign
    GP_END_SOFTMAX,     // a normaliser (exp_sum.h)
    GP_END_LOG_SOFTMAX, // the same, for the log of a softmax
    GP_END_MOMENTS,     // for a variance of real numbers: the pair (spread, offset) of gp_moments
} gp_ending;

// Room for an element of any dtype.
typedef struct __attribute__((aligned(16))) gp_value {
    unsigned char bytes[16];
} gp_value;

// The run-time parameters of a fold (fold.h), which let one kernel serve several operations and
// dtypes.
typedef struct gp_fold_params {
    gp_key key;
    uint64_t mask;  // for counts, an element is non-zero if it has one of these bits; for a fill,
                    // lower keys are NaN's
    uint64_t sign;  // for integers: the sign bit, or 0 if they are unsigned
    bool conjugate; // for complex dots: conjugate the first operand
    bool has_initial;
    bool has_mask, skips_nan; // for the masked folds: what they leave out
    gp_ending ending;
    gp_dtype dtype; // of the stored result
    double divisor;
    double ddof; // for a variance that counts its own values
    // One accumulator. It is also the first value of an exclusive scan, even without has_initial.
    // A recurrence keeps an element here, for lines that have no initial value of their own.
    gp_value initial[sizeof(gp_scaled_c128) / sizeof(gp_value)];
    gp_value factor; // of a recurrence in which it is constant
    double alpha;    // of an exponentially weighted mean
} gp_fold_params;

// For argmin and argmax: the largest key (key.h) so far, and its position.
typedef struct __attribute__((aligned(16))) gp_best32 {
    int64_t index;
    uint32_t key;
} gp_best32;

typedef struct __attribute__((aligned(16))) gp_best64 {
    int64_t index;
    uint64_t key;
} gp_best64;

// For minmax: the smallest and the largest key so far.
typedef struct __attribute__((aligned(8))) gp_bounds32 {
    uint32_t least, most;
} gp_bounds32;

typedef struct __attribute__((aligned(16))) gp_bounds64 {
    uint64_t least, most;
} gp_bounds64;

// The state of a variance. `spread` is the sum of squared deviations from the mean, usually called
// M2. The mean is pivot + offset, where the pivot is the first value. Values close to the pivot
// differ from it exactly, so a large mean costs no precision (shifted data).
typedef struct __attribute__((aligned(16))) gp_moments {
    double count, spread, pivot, offset;
} gp_moments;

typedef struct gp_complex_moments {
    gp_moments re, im;
} gp_complex_moments;

// An integer of 128 bits in two's complement, which holds any sum of 64-bit integers.
typedef struct __attribute__((aligned(16))) gp_long {
    uint64_t low, high;
} gp_long;

typedef struct gp_long_tally {
    gp_long total;
    int64_t count;
} gp_long_tally;

// ---- Combining ----

GP_INLINE gp_long gp_add_long(gp_long a, gp_long b) {
    gp_long sum = {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
    return sum;
}

GP_INLINE gp_long_tally gp_merge_long_tally(gp_long_tally a, gp_long_tally b) {
    gp_long_tally merged = {gp_add_long(a.total, b.total), a.count + b.count};
    return merged;
}

#define GP_MERGE_BOUNDS(name)                                                                      \
    GP_INLINE gp_##name gp_merge_##name(gp_##name a, gp_##name b) {                                \
        gp_##name merged = {b.least < a.least ? b.least : a.least,                                 \
                            b.most > a.most ? b.most : a.most};                                    \
        return merged;                                                                             \
    }
GP_MERGE_BOUNDS(bounds32)
GP_MERGE_BOUNDS(bounds64)

#define GP_PICK_BEST(name)                                                                         \
    GP_INLINE gp_##name gp_pick_##name(gp_##name a, gp_##name b) {                                 \
        gp_##name best = {b.key > a.key ? b.index : a.index, b.key > a.key ? b.key : a.key};       \
        return best;                                                                               \
    }
GP_PICK_BEST(best32)
GP_PICK_BEST(best64)

// The pairwise update of Chan's parallel variance.
GP_INLINE gp_moments gp_merge_moments(gp_moments a, gp_moments b) {
    double count = a.count + b.count;
    double share = a.count == b.count ? 0.5 : b.count / count;
    double gap = (b.pivot - a.pivot) + (b.offset - a.offset);
    gp_moments merged = {count, (a.spread + b.spread) + gap * (gap * (a.count * share)), a.pivot,
                         a.offset + gap * share};
    return merged;
}

GP_INLINE gp_complex_moments gp_merge_complex_moments(gp_complex_moments a, gp_complex_moments b) {
    gp_complex_moments merged = {gp_merge_moments(a.re, b.re), gp_merge_moments(a.im, b.im)};
    return merged;
}

// *Sparse* moments may be those of no values, with a count of 0.
GP_INLINE gp_moments gp_merge_sparse(gp_moments a, gp_moments b) {
    if (a.count == 0) return b;
    return b.count == 0 ? a : gp_merge_moments(a, b);
}

GP_INLINE gp_complex_moments gp_merge_complex_sparse(gp_complex_moments a, gp_complex_moments b) {
    if (a.re.count == 0) return b;
    return b.re.count == 0 ? a : gp_merge_complex_moments(a, b);
}

// ---- Finishing ----

GP_INLINE uint64_t gp_load_bits(const void *from, int size) {
    return size == 8   ? *(const uint64_t *)from
           : size == 4 ? *(const uint32_t *)from
           : size == 2 ? *(const uint16_t *)from
                       : *(const uint8_t *)from;
}

GP_INLINE void gp_store_bits(void *out, uint64_t bits, int size) {
    if (size == 8)
        *(uint64_t *)out = bits;
    else if (size == 4)
        *(uint32_t *)out = (uint32_t)bits;
    else if (size == 2)
        *(uint16_t *)out = (uint16_t)bits;
    else
        *(uint8_t *)out = (uint8_t)bits;
}

#define GP_STORE_REAL(wide)                                                                        \
    GP_INLINE void gp_store_##wide(void *out, gp_wide_##wide value, gp_dtype dtype) {              \
        if (dtype == GP_F32)                                                                       \
            *(float *)out = gp_f32_from_##wide(value);                                             \
        else if (dtype == GP_F64)                                                                  \
            *(double *)out = gp_f64_from_##wide(value);                                            \
        else if (dtype == GP_F16)                                                                  \
            *(uint16_t *)out = gp_f16_from_##wide(value);                                          \
        else                                                                                       \
            *(uint16_t *)out = gp_bf16_from_##wide(value);                                         \
    }
GP_STORE_REAL(f32)
GP_STORE_REAL(f64)

#define GP_END_REAL(wide)                                                                          \
    GP_INLINE void gp_end_##wide(void *out, gp_wide_##wide total, double divisor,                  \
                                 const gp_fold_params *p) {                                        \
        if (p->ending == GP_END_TOTAL)                                                             \
            gp_store_##wide(out, total, p->dtype);                                                 \
        else                                                                                       \
            gp_store_f64(out, (double)total / divisor, p->dtype);                                  \
    }
GP_END_REAL(f32)
GP_END_REAL(f64)

#define GP_END_COMPLEX(name)                                                                       \
    GP_INLINE void gp_end_##name(void *out, gp_##name total, double divisor,                       \
                                 const gp_fold_params *p) {                                        \
        gp_c128 mean = gp_make_c128(total.re, total.im);                                           \
        if (p->ending != GP_END_TOTAL) mean = gp_make_c128(mean.re / divisor, mean.im / divisor);  \
        *(gp_##name *)out = gp_##name##_from_c128(mean);                                           \
    }
GP_END_COMPLEX(c64)
GP_END_COMPLEX(c128)

// A mean in an integer dtype is NumPy's: the wrapped sum, divided as a float and truncated.
GP_INLINE uint64_t gp_integer_mean(uint64_t total, double divisor, const gp_fold_params *p) {
    int spare = 64 - 8 * gp_dtype_size(p->dtype);
    if (gp_dtype_kind(p->dtype) == 'u')
        return gp_u64_from_f64((double)(total << spare >> spare) / divisor);
    if (divisor == 0) return 1ULL << (63 - spare); // as NaN converts
    return (uint64_t)gp_i64_from_f64((double)((int64_t)(total << spare) >> spare) / divisor);
}

GP_INLINE void gp_end_integer(void *out, uint64_t total, const gp_fold_params *p) {
    if (p->dtype == GP_BOOL)
        *(uint8_t *)out = p->ending == GP_END_ALL ? (double)total == p->divisor : total != 0;
    else if (p->ending == GP_END_TOTAL)
        gp_store_bits(out, total, gp_dtype_size(p->dtype));
    else if (p->dtype == GP_F64)
        *(double *)out = gp_f64_from_f64((double)(int64_t)total / p->divisor);
    else
        gp_store_bits(out, gp_integer_mean(total, p->divisor, p), gp_dtype_size(p->dtype));
}

// Rounds once: the bits below the top 64 are ORed into the last of those, as a sticky bit.
GP_INLINE double gp_f64_from_long(gp_long x) {
    const bool negative = x.high >> 63;
    const uint64_t low = negative ? 0 - x.low : x.low;
    const uint64_t high = negative ? ~x.high + (x.low == 0) : x.high;
    const int excess = gp_bit_length((int64_t)high);
    const uint64_t top =
        excess == 0 ? low : high << (64 - excess) | low >> excess | (low << (64 - excess) != 0);
    const double magnitude = (double)top * (double)(1ULL << excess);
    return negative ? -magnitude : magnitude;
}

GP_INLINE void gp_end_long_tally(void *out, gp_long_tally a, const gp_fold_params *p) {
    if (p->dtype == GP_F64)
        gp_end_f64(out, gp_f64_from_long(a.total), (double)a.count, p);
    else
        gp_store_bits(out, gp_integer_mean(a.total.low, (double)a.count, p),
                      gp_dtype_size(p->dtype));
}

GP_INLINE void gp_end_key32(void *out, uint32_t key, const gp_fold_params *p) {
    if (p->key.size == 4)
        *(uint32_t *)out = gp_unkey32(key, &p->key);
    else if (p->key.size == 2)
        *(uint16_t *)out = gp_unkey16(key, &p->key);
    else
        *(uint8_t *)out = gp_unkey8(key, &p->key);
}

// Stores the pair (minimum, maximum). A NaN has the top key, and is then the minimum too.
GP_INLINE void gp_end_bounds(void *out, uint64_t least, uint64_t most, const gp_fold_params *p) {
    const int size = p->key.size;
    const bool is_nan = p->key.bias != 0 && (most ^ p->key.top) << (64 - 8 * size) == 0;
    for (int k = 0; k < 2; k++) {
        const uint64_t key = k == 1 || is_nan ? most : least;
        if (size == 8)
            ((uint64_t *)out)[k] = gp_unkey64(key, &p->key);
        else
            gp_end_key32((char *)out + (ptrdiff_t)k * size, (uint32_t)key, p);
    }
}

// The position of the best element, or -1 if that is a NaN which should have lost.
GP_INLINE void gp_end_best(void *out, int64_t index, uint64_t rank, const gp_fold_params *p) {
    *(int64_t *)out = rank < p->key.rank.least ? -1 : index;
}

GP_INLINE void gp_end_spread(void *out, double spread, double divisor, const gp_fold_params *p) {
    double variance = fabs(spread) / divisor; // that of one negative value is -0.0
    gp_store_f64(out, p->ending == GP_END_ROOT ? sqrt(variance) : variance, p->dtype);
}

GP_INLINE void gp_end_moments(void *out, gp_moments a, const gp_fold_params *p) {
    if (p->ending != GP_END_MOMENTS) {
        gp_end_spread(out, a.spread, p->divisor, p);
        return;
    }
    ((double *)out)[0] = gp_f64_from_f64(a.spread);
    ((double *)out)[1] = gp_f64_from_f64(a.offset);
}

// With no degrees of freedom, NumPy's var divides by 0 and its nanvar gives NaN.
GP_INLINE void gp_end_sparse(void *out, double spread, double count, const gp_fold_params *p) {
    const bool has_freedom = count > p->ddof;
    gp_end_spread(out, has_freedom || !p->skips_nan ? spread : 0, has_freedom ? count - p->ddof : 0,
                  p);
}

// gp_end_log takes the log of a sum's magnitude, and any number that has the sum's sign.
#define GP_END_EXP_SUMS(name, real)                                                                \
    GP_INLINE void gp_end_log_##name(void *out, real value, real like_sum,                         \
                                     const gp_fold_params *p) {                                    \
        const real sign = value != value ? value : (real)((like_sum > 0) - (like_sum < 0));        \
        const bool is_signed = p->ending == GP_END_SIGNED;                                         \
        gp_store_##name(out, sign < 0 && !is_signed ? (real)NAN : value, p->dtype);                \
        if (is_signed) gp_store_##name((char *)out + gp_dtype_size(p->dtype), sign, p->dtype);     \
    }                                                                                              \
    GP_INLINE void gp_end_exp_sum_##name(void *out, gp_exp_sum_##name a,                           \
                                         const gp_fold_params *p) {                                \
        const gp_normaliser_##name n = gp_make_normaliser_##name(a, p->ending != GP_END_SOFTMAX);  \
        if (p->ending == GP_END_SOFTMAX || p->ending == GP_END_LOG_SOFTMAX)                        \
            *(gp_normaliser_##name *)out = n;                                                      \
        else                                                                                       \
            gp_end_log_##name(out, n.top + n.scale, a.top != (real)-INFINITY, p);                  \
    }
GP_END_EXP_SUMS(f32, float)
GP_END_EXP_SUMS(f64, double)

// A *tally* is a sum that leaves some elements out, with the number of values in it.
#define GP_TALLY(name)                                                                             \
    typedef struct __attribute__((aligned(16))) gp_tally_##name {                                  \
        gp_wide_##name total;                                                                      \
        int64_t count;                                                                             \
    } gp_tally_##name;                                                                             \
    GP_INLINE gp_tally_##name gp_merge_tally_##name(gp_tally_##name a, gp_tally_##name b) {        \
        gp_tally_##name merged = {gp_add_##name(a.total, b.total), a.count + b.count};             \
        return merged;                                                                             \
    }                                                                                              \
    GP_INLINE void gp_end_tally_##name(void *out, gp_tally_##name a, const gp_fold_params *p) {    \
        gp_end_##name(out, gp_add_##name(gp_##name##_from_small(0), a.total), (double)a.count, p); \
    }
GP_TALLY(f32)
GP_TALLY(f64)
GP_TALLY(c64)
GP_TALLY(c128)

// An *ordered* monoid rounds, so engines must follow order.h. An *exact* one gives the same bits in
// any grouping, so they need not.
enum { GP_ORDERED, GP_EXACT, GP_RECURRENCE };

// X(name, accumulator, which of those it is, a combined with b, storing a at out given p).
// clang-format off
#define GP_MONOIDS(X)                                                                              \
    X(add_u32, uint32_t, GP_EXACT, a + b, gp_end_integer(out, a, p))                               \
    X(add_u64, uint64_t, GP_EXACT, a + b, gp_end_integer(out, a, p))                               \
    X(add_long, gp_long, GP_EXACT, gp_add_long(a, b),                                              \
      gp_end_f64(out, gp_f64_from_long(a), p->divisor, p))                                         \
    X(add_f32, float, GP_ORDERED, a + b, gp_end_f32(out, a, p->divisor, p))                        \
    X(add_f64, double, GP_ORDERED, a + b, gp_end_f64(out, a, p->divisor, p))                       \
    X(add_c64, gp_c64, GP_ORDERED, gp_add_c64(a, b), gp_end_c64(out, a, p->divisor, p))            \
    X(add_c128, gp_c128, GP_ORDERED, gp_add_c128(a, b), gp_end_c128(out, a, p->divisor, p))        \
    X(mul_u64, uint64_t, GP_EXACT, a * b, gp_end_integer(out, a, p))                               \
    X(mul_f32, gp_scaled_f32, GP_ORDERED, gp_times_f32(a, b),                                      \
      gp_store_f32(out, gp_unscale_f32(a), p->dtype))                                              \
    X(mul_f64, gp_scaled_f64, GP_ORDERED, gp_times_f64(a, b),                                      \
      *(double *)out = gp_f64_from_f64(gp_unscale_f64(a)))                                         \
    X(mul_c64, gp_scaled_c64, GP_ORDERED, gp_times_c64(a, b),                                      \
      *(gp_c64 *)out = gp_c64_from_c64(gp_unscale_c64(a)))                                         \
    X(mul_c128, gp_scaled_c128, GP_ORDERED, gp_times_c128(a, b),                                   \
      *(gp_c128 *)out = gp_c128_from_c128(gp_unscale_c128(a)))                                     \
    X(max_u32, uint32_t, GP_EXACT, a < b ? b : a, gp_end_key32(out, a, p))                         \
    X(max_u64, uint64_t, GP_EXACT, a < b ? b : a, *(uint64_t *)out = gp_unkey64(a, &p->key))       \
    X(or_u32, uint32_t, GP_EXACT, a | b, gp_end_key32(out, a, p))                                  \
    X(or_u64, uint64_t, GP_EXACT, a | b, *(uint64_t *)out = gp_unkey64(a, &p->key))                \
    X(xor_u32, uint32_t, GP_EXACT, a ^ b, gp_end_key32(out, a, p))                                 \
    X(xor_u64, uint64_t, GP_EXACT, a ^ b, *(uint64_t *)out = gp_unkey64(a, &p->key))               \
    X(best32, gp_best32, GP_EXACT, gp_pick_best32(a, b), gp_end_best(out, a.index, a.key, p))      \
    X(best64, gp_best64, GP_EXACT, gp_pick_best64(a, b), gp_end_best(out, a.index, a.key, p))      \
    X(bounds32, gp_bounds32, GP_EXACT, gp_merge_bounds32(a, b),                                    \
      gp_end_bounds(out, a.least, a.most, p))                                                      \
    X(bounds64, gp_bounds64, GP_EXACT, gp_merge_bounds64(a, b),                                    \
      gp_end_bounds(out, a.least, a.most, p))                                                      \
    X(long_tally, gp_long_tally, GP_EXACT, gp_merge_long_tally(a, b), gp_end_long_tally(out, a, p))\
    X(tally_f32, gp_tally_f32, GP_ORDERED, gp_merge_tally_f32(a, b), gp_end_tally_f32(out, a, p))  \
    X(tally_f64, gp_tally_f64, GP_ORDERED, gp_merge_tally_f64(a, b), gp_end_tally_f64(out, a, p))  \
    X(tally_c64, gp_tally_c64, GP_ORDERED, gp_merge_tally_c64(a, b), gp_end_tally_c64(out, a, p))  \
    X(tally_c128, gp_tally_c128, GP_ORDERED, gp_merge_tally_c128(a, b),                            \
      gp_end_tally_c128(out, a, p))                                                                \
    X(moments, gp_moments, GP_ORDERED, gp_merge_moments(a, b), gp_end_moments(out, a, p))          \
    X(complex_moments, gp_complex_moments, GP_ORDERED, gp_merge_complex_moments(a, b),             \
      gp_end_spread(out, a.re.spread + a.im.spread, p->divisor, p))                                \
    X(sparse, gp_moments, GP_ORDERED, gp_merge_sparse(a, b),                                       \
      gp_end_sparse(out, a.spread, a.count, p))                                                    \
    X(complex_sparse, gp_complex_moments, GP_ORDERED, gp_merge_complex_sparse(a, b),               \
      gp_end_sparse(out, a.re.spread + a.im.spread, a.re.count, p))                                \
    X(exp_sum_f32, gp_exp_sum_f32, GP_ORDERED, gp_merge_exp_sum_f32(a, b),                         \
      gp_end_exp_sum_f32(out, a, p))                                                               \
    X(exp_sum_f64, gp_exp_sum_f64, GP_ORDERED, gp_merge_exp_sum_f64(a, b),                         \
      gp_end_exp_sum_f64(out, a, p))                                                               \
    X(weighted_f32, gp_weighted_f32, GP_ORDERED, gp_merge_weighted_f32(a, b),                      \
      gp_end_log_f32(out, gp_log_weighted_f32(a), a.lead + a.rest, p))                             \
    X(weighted_f64, gp_weighted_f64, GP_ORDERED, gp_merge_weighted_f64(a, b),                      \
      gp_end_log_f64(out, gp_log_weighted_f64(a), a.lead + a.rest, p))                             \
    X(latest_f32, float, GP_EXACT, b != b ? a : b, (void)out)                                      \
    X(latest_u64, uint64_t, GP_EXACT, b == 0 ? a : b, (void)out)                                   \
    X(weighed, gp_weighed, GP_ORDERED, gp_merge_weighed(a, b), (void)out)                          \
    X(smoothed, gp_smoothed, GP_ORDERED, gp_merge_smoothed(a, b), (void)out)                       \
    X(affine_f32, gp_affine_f32, GP_RECURRENCE, gp_chain_f32(a, b), (void)out)                     \
    X(affine_f64, gp_affine_f64, GP_RECURRENCE, gp_chain_f64(a, b), (void)out)                     \
    X(affine_c64, gp_affine_c64, GP_RECURRENCE, gp_chain_c64(a, b), (void)out)                     \
    X(affine_c128, gp_affine_c128, GP_RECURRENCE, gp_chain_c128(a, b), (void)out)                  \
    X(affine_word, gp_affine_word, GP_RECURRENCE, gp_chain_word(a, b), (void)out)
// clang-format on

#define GP_DEFINE_MONOID(name, accumulator, rule, combined, store)                                 \
    typedef accumulator gp_acc_##name;                                                             \
    enum { gp_exact_##name = (rule) == GP_EXACT, gp_recurs_##name = (rule) == GP_RECURRENCE };     \
    GP_INLINE gp_acc_##name gp_combine_##name(gp_acc_##name a, gp_acc_##name b) {                  \
        return combined;                                                                           \
    }                                                                                              \
    GP_INLINE void gp_finish_##name(void *out, gp_acc_##name a, const gp_fold_params *p) {         \
        (void)p;                                                                                   \
        store;                                                                                     \
    }
GP_MONOIDS(GP_DEFINE_MONOID)

enum { GP_WIDEST_ACCUMULATOR = sizeof(gp_complex_moments) };

#endif
