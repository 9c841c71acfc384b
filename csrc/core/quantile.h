// What a quantile is: which two order statistics of a line it lies between, and its value given
// those. Both engines use this, and it follows NumPy's arithmetic rounding for rounding. The one
// difference is that no intermediate value overflows.
#ifndef GP_CORE_QUANTILE_H
#define GP_CORE_QUANTILE_H

#include <math.h>

#include "core/bits.h"
#include "core/real.h"

// X(tag, name). All but `rank` and `median` are NumPy's methods. With `rank`, each q is the index
// of an element in the sorted line, where NaNs come last. Methods up to `nearest` pick an element.
#define GP_QUANTILE_METHODS(X)                                                                     \
    X(GP_AT_RANK, rank)                                                                            \
    X(GP_INVERTED_CDF, inverted_cdf)                                                               \
    X(GP_CLOSEST_OBSERVATION, closest_observation)                                                 \
    X(GP_LOWER, lower)                                                                             \
    X(GP_HIGHER, higher)                                                                           \
    X(GP_NEAREST, nearest)                                                                         \
    X(GP_AVERAGED_INVERTED_CDF, averaged_inverted_cdf)                                             \
    X(GP_INTERPOLATED_INVERTED_CDF, interpolated_inverted_cdf)                                     \
    X(GP_HAZEN, hazen)                                                                             \
    X(GP_WEIBULL, weibull)                                                                         \
    X(GP_LINEAR, linear)                                                                           \
    X(GP_MEDIAN_UNBIASED, median_unbiased)                                                         \
    X(GP_NORMAL_UNBIASED, normal_unbiased)                                                         \
    X(GP_MIDPOINT, midpoint)                                                                       \
    X(GP_MEDIAN, median)

#define GP_METHOD_TAG(tag, name) tag,
typedef enum gp_quantile_method { GP_QUANTILE_METHODS(GP_METHOD_TAG) } gp_quantile_method;

// The quantiles that are wanted of each line. Here and below, "NaN" includes NaT.
typedef struct gp_quantiles {
    gp_quantile_method method;
    bool skips_nan;
    gp_dtype dtype;     // of the elements
    gp_dtype result;    // the same if the method picks an element, or for times; else a float
    gp_dtype precision; // the float in which ranks are worked out, which NumPy takes from q
    int64_t count;
    const double *q; // NULL if there is only the one below, which then needs no upload
    double only_q;
} gp_quantiles;

GP_INLINE double gp_q_of(const gp_quantiles *wanted, int64_t k) {
    return wanted->q ? wanted->q[k] : wanted->only_q;
}

// Two ranks in the sorted line, and the weight of the upper one. Both are -1 if the result is NaN.
typedef struct gp_neighbours {
    int64_t lower, upper;
    double weight;
} gp_neighbours;

GP_INLINE bool gp_picks_an_element(gp_quantile_method method) { return method <= GP_NEAREST; }

GP_INLINE bool gp_is_finite(double x) { return x - x == 0; }

GP_OUTLINE double gp_round_to_narrow(double x, gp_dtype dtype) {
    const double rounded = gp_real_of_bits(gp_bits_of_real(x, dtype), dtype);
    return gp_is_finite(rounded) ? rounded : x;
}

// An operation in double followed by this equals the operation in a narrower float, except that a
// value too large for that float is kept.
GP_INLINE double gp_round_to(double x, gp_dtype dtype) {
    return dtype == GP_F64 ? x : gp_round_to_narrow(x, dtype);
}

// ---- Ranks ----

// NumPy's *virtual index*: the rank of a quantile among `count` elements, which may be fractional.
GP_INLINE double gp_virtual_index(gp_quantile_method method, double q, int64_t count, gp_dtype p) {
    const bool spans_ends = method == GP_LINEAR || method == GP_MIDPOINT ||
                            (method >= GP_LOWER && method <= GP_NEAREST);
    const double scaled = gp_round_to(gp_round_to((double)(count - spans_ends), p) * q, p);
    if (method == GP_MIDPOINT) return gp_round_to(floor(scaled) + ceil(scaled), p) / 2;
    if (spans_ends) return scaled;
    if (method <= GP_AVERAGED_INVERTED_CDF) return gp_round_to(scaled - 1, p);
    // Hyndman and Fan's plotting positions.
    const double alpha = method == GP_HAZEN             ? 0.5
                         : method == GP_MEDIAN_UNBIASED ? 1 / 3.0
                         : method == GP_NORMAL_UNBIASED ? 3 / 8.0
                                                        : 0;
    const double beta = method == GP_INTERPOLATED_INVERTED_CDF ? 1 : alpha;
    const double slope = gp_round_to(q * gp_round_to(1 - alpha - beta, p), p);
    const double shift = gp_round_to(gp_round_to(alpha, p) + slope, p);
    return gp_round_to(gp_round_to(scaled + shift, p) - 1, p);
}

GP_INLINE double gp_picked_rank(gp_quantile_method method, double index, gp_dtype p) {
    if (method == GP_LOWER) return floor(index);
    if (method == GP_NEAREST) return rint(index);
    if (method != GP_CLOSEST_OBSERVATION) return ceil(index);
    index = gp_round_to(index - 0.5, p);
    const double whole = floor(index);
    return index == whole && ((int64_t)whole & 1) ? whole : gp_round_to(whole + 1, p);
}

GP_INLINE gp_neighbours gp_neighbours_within(int64_t count, int64_t lower, int64_t upper,
                                             double weight) {
    const gp_neighbours n = {gp_min(gp_max(lower, 0), count - 1),
                             gp_min(gp_max(upper, 0), count - 1), weight};
    return n;
}

// For quantile `k` of a line of `length` elements, of which `valid` are not NaN.
GP_INLINE gp_neighbours gp_neighbours_of(const gp_quantiles *wanted, int64_t k, int64_t valid,
                                         int64_t length) {
    const gp_neighbours none = {-1, -1, 0};
    const gp_quantile_method method = wanted->method;
    const gp_dtype p = wanted->precision;
    if (method == GP_AT_RANK) {
        const int64_t rank = (int64_t)gp_q_of(wanted, k);
        return rank < valid ? gp_neighbours_within(valid, rank, rank, 0) : none;
    }
    if (valid == 0 || (valid < length && !wanted->skips_nan)) return none;
    if (method == GP_MEDIAN) return gp_neighbours_within(valid, (valid - 1) / 2, valid / 2, 0.5);
    const double index = gp_virtual_index(method, gp_q_of(wanted, k), valid, p);
    if (gp_picks_an_element(method)) {
        const int64_t rank = (int64_t)gp_picked_rank(method, index, p);
        return gp_neighbours_within(valid, rank, rank, 0);
    }
    // Beyond either end both neighbours are one element. NumPy's weight then only signs a zero.
    const bool is_last = index >= gp_round_to((double)(valid - 1), p);
    const double whole = is_last ? -1 : index < 0 ? 0 : floor(index);
    double weight = gp_round_to(index - whole, p);
    if (method == GP_AVERAGED_INVERTED_CDF) weight = weight == 0 ? 0.5 : 1;
    if (method == GP_MIDPOINT) weight = index == floor(index) ? 0 : 0.5;
    if (is_last) return gp_neighbours_within(valid, valid, valid, weight);
    const int64_t upper = index < 0 ? 0 : (int64_t)gp_round_to(whole + 1, p);
    return gp_neighbours_within(valid, (int64_t)whole, upper, weight);
}

// ---- Values. An element is passed as its bits, with zeros above them. ----

// From the nearer end, so that the result is exact at both. `gap` is upper - lower.
GP_INLINE double gp_lerp(const gp_quantiles *wanted, double lower, double upper, double gap,
                         double weight) {
    const gp_dtype r = wanted->result;
    const double share = weight < 0.5 ? weight : gp_round_to(1 - weight, wanted->precision);
    const double step = gp_round_to(gap * gp_round_to(share, r), r);
    return weight < 0.5 ? lower + step : upper - step;
}

GP_INLINE double gp_between_floats(const gp_quantiles *wanted, double lower, double upper,
                                   double weight) {
    if (wanted->method == GP_MEDIAN) {
        const double sum = gp_round_to(0.0 + lower + upper, wanted->result);
        return gp_is_finite(sum) ? sum / 2 : lower / 2 + upper / 2;
    }
    if (!gp_is_finite(lower) || !gp_is_finite(upper))
        return lower == upper || weight == 0 ? lower : weight == 1 ? upper : lower + upper;
    const double scale = gp_is_finite(upper - lower) ? 1 : 0.5;
    const double gap = gp_round_to(upper * scale - lower * scale, wanted->dtype);
    const double value = gp_lerp(wanted, lower * scale, upper * scale, gap, weight);
    return scale == 1 ? value : 2 * value;
}

GP_INLINE double gp_between_integers(const gp_quantiles *wanted, uint64_t lower, uint64_t upper,
                                     double weight) {
    const bool is_signed = gp_dtype_kind(wanted->dtype) == 'i';
    const uint64_t sign = is_signed ? 1ULL << (8 * gp_dtype_size(wanted->dtype) - 1) : 0;
    lower = (lower ^ sign) - sign, upper = (upper ^ sign) - sign;
    const double low = is_signed ? (double)(int64_t)lower : (double)lower;
    const double high = is_signed ? (double)(int64_t)upper : (double)upper;
    if (wanted->method == GP_MEDIAN) return (low + high) / 2;
    return gp_lerp(wanted, low, high, (double)(upper - lower), weight); // `result` holds all three
}

// NumPy truncates toward zero: a median's quotient, and the step of any other quantile.
GP_INLINE uint64_t gp_between_times(const gp_quantiles *wanted, uint64_t lower, uint64_t upper,
                                    double weight) {
    const uint64_t gap = upper - lower;
    if (gap == 0) return lower;
    if (wanted->method == GP_MEDIAN) {
        const uint64_t floored = lower + gap / 2;
        return floored + (gap % 2 == 1 && (int64_t)floored < 0);
    }
    if (weight < 0.5) return lower + (uint64_t)((double)gap * weight);
    return upper - (uint64_t)((double)gap * gp_round_to(1 - weight, wanted->precision));
}

// The bits of the result, from the elements at the neighbours' ranks.
GP_INLINE uint64_t gp_interpolate(const gp_quantiles *wanted, gp_neighbours n, uint64_t lower,
                                  uint64_t upper) {
    const gp_dtype dtype = wanted->dtype;
    if (n.lower < 0)
        return dtype == GP_TIME ? 1ULL << 63
                                : gp_bits_of_real(gp_f64_of_bits(GP_NAN_F64), wanted->result);
    if (gp_picks_an_element(wanted->method)) return lower;
    if (dtype == GP_TIME) return gp_between_times(wanted, lower, upper, n.weight);
    const double value = gp_dtype_kind(dtype) == 'f'
                             ? gp_between_floats(wanted, gp_real_of_bits(lower, dtype),
                                                 gp_real_of_bits(upper, dtype), n.weight)
                             : gp_between_integers(wanted, lower, upper, n.weight);
    return gp_bits_of_real(value, wanted->result);
}

#endif
