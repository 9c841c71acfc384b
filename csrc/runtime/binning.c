#include "runtime/binning.h"

#include <float.h>

#include "core/grid.h"
#include "core/real.h"

// More than the rounding error of any sum with the margin.
#define MARGIN_SLACK 0x1p-20

gp_dtype gp_bins_read(const gp_bins *bins) {
#define LIST_DTYPE(name, dtype, ...) dtype,
    static const gp_dtype dtypes[] = {GP_LOCATORS(LIST_DTYPE)};
    return dtypes[bins->locator];
}

gp_bins gp_bins_for_keys(gp_dtype keys, int64_t count, bool from_end) {
    const gp_locator locator = keys == GP_BOOL || keys == GP_U8 ? GP_LOCATE_key_u8
                               : keys == GP_U16                 ? GP_LOCATE_key_u16
                               : keys <= GP_I32                 ? GP_LOCATE_key_i32
                                                                : GP_LOCATE_key_i64;
    return (gp_bins){.locator = locator, .count = count, .from_end = from_end};
}

gp_dtype gp_compared_as_float(gp_dtype values) {
    return values == GP_F32 || gp_dtype_size(values) <= 2 ? GP_F32 : GP_F64;
}

static gp_locator locator_for(gp_dtype values, gp_dtype compared) {
    if (compared == GP_F32) return values == GP_U8 ? GP_LOCATE_u8_as_f32 : GP_LOCATE_f32;
    if (compared != GP_F64) return compared == GP_I64 ? GP_LOCATE_i64 : GP_LOCATE_u64;
    return values == GP_I32   ? GP_LOCATE_i32_as_f64
           : values == GP_I64 ? GP_LOCATE_i64_as_f64
                              : GP_LOCATE_f64;
}

static bool is_64_bit_integer(gp_dtype dtype) { return dtype == GP_I64 || dtype == GP_U64; }

// Rounding an integer to float64 cannot take it past such an edge.
static bool is_small(double edge) { return fabs(edge) < 0x1p53 || isinf(edge); }

// ---- The guess (see gp_bins) ----

static void start_guess(gp_bins *bins, double first, double last) {
    bins->origin = first;
    bins->scale = (double)bins->count / (last - first);
}

// Widens the margin to cover edge k, which is exact in `compared`.
static void cover_edge(gp_bins *bins, gp_dtype compared, int64_t k, double edge) {
    const double guess =
        compared == GP_F32 ? gp_guess_f32((float)edge, bins) : gp_guess_f64(edge, bins);
    const double distance = isfinite(guess) ? fabs(guess - (double)k) + MARGIN_SLACK : INFINITY;
    if (distance > bins->margin) bins->margin = distance;
}

static void finish_guess(gp_bins *bins) {
    if (!(bins->scale > 0) || bins->margin > (double)bins->count)
        bins->margin = (double)bins->count;
    bins->window = (int64_t)bins->margin + 1;
}

// ---- A list of edges ----

long double gp_listed_edge(const gp_listed_edges *edges, int64_t k) {
    if (edges->dtype == GP_F32) return ((const float *)edges->data)[k];
    if (edges->dtype == GP_F64) return ((const double *)edges->data)[k];
    return edges->dtype == GP_I64 ? (long double)((const int64_t *)edges->data)[k]
                                  : (long double)((const uint64_t *)edges->data)[k];
}

gp_dtype gp_compared_as(gp_dtype values, const gp_listed_edges *edges) {
    if (!is_64_bit_integer(values)) return gp_compared_as_float(values);
    if (edges->dtype != GP_F64) return values;
    for (int64_t k = 0; k <= edges->count; k++)
        if (!is_small(((const double *)edges->data)[k])) return values;
    return GP_F64;
}

// These two round inward: every edge up, but the last one down.
static void round_to_floats(const gp_listed_edges *edges, gp_dtype dtype, void *prepared) {
    for (int64_t k = 0; k <= edges->count; k++) {
        const bool is_last = k == edges->count;
        const long double exact = gp_listed_edge(edges, k);
        double edge = (double)exact;
        if (is_last ? edge > exact : edge < exact)
            edge = nextafter(edge, is_last ? -INFINITY : INFINITY);
        gp_store_edge(prepared, dtype, k, edge, is_last);
    }
}

// Gives the number of bins that do not lie above every integer of the dtype.
static int64_t round_to_integers(const gp_listed_edges *edges, gp_dtype dtype, uint64_t *prepared) {
    const long double least = dtype == GP_I64 ? INT64_MIN : 0, most = least + UINT64_MAX;
    const long double *limits = edges->limits;
    const long double last = floorl(limits ? limits[1] : gp_listed_edge(edges, edges->count));
    if (last < least) return 0;
    for (int64_t k = 0;; k++) {
        long double edge = ceill(limits && k == 0 ? limits[0] : gp_listed_edge(edges, k));
        const bool is_last = k == edges->count || edge > most;
        edge = fmaxl(is_last ? fminl(last, most) : edge, least);
        prepared[k] = dtype == GP_I64 ? (uint64_t)(int64_t)edge : (uint64_t)edge;
        if (is_last) return k;
    }
}

gp_bins gp_bins_for_list(gp_dtype values, gp_dtype compared, const gp_listed_edges *edges,
                         void *prepared) {
    gp_bins bins = {
        .locator = locator_for(values, compared), .count = edges->count, .edges = prepared};
    if (is_64_bit_integer(compared))
        bins.count = round_to_integers(edges, compared, prepared);
    else
        round_to_floats(edges, compared, prepared);
    if (bins.count == 0) return bins;
    const gp_listed_edges rounded = {prepared, compared, bins.count, NULL};
    start_guess(&bins, (double)gp_listed_edge(&rounded, 0),
                (double)gp_listed_edge(&rounded, bins.count));
    for (int64_t k = 0; k <= bins.count; k++)
        cover_edge(&bins, compared, k, (double)gp_listed_edge(&rounded, k));
    finish_guess(&bins);
    return bins;
}

// ---- Even edges ----

// A list of this many edges stays in a cache, so reading one is quicker than computing it.
enum { MOST_LISTED_BINS = 1 << 14 };
_Static_assert((int)MOST_LISTED_BINS >= GP_MOST_LINE_BINS, "count_lines needs listed edges");
// With this many values for each bin, measuring the margin pays. It is narrower than the bound.
enum { VALUES_TO_MEASURE = 1 << 13 };

// One operation in float64 and then this give the bits of that operation in the narrower dtype.
double gp_round_to(double value, gp_dtype dtype) {
    return gp_real_of_bits(gp_bits_of_real(value, dtype), dtype);
}

// The largest relative error of a rounding.
static double roundoff(gp_dtype dtype) { return dtype == GP_F32 ? 0x1p-24 : 0x1p-53; }

gp_even_edges gp_linspace(double first, double last, int64_t count, gp_dtype computed_in,
                          gp_dtype dtype) {
    first = gp_round_to(first, computed_in);
    last = gp_round_to(last, computed_in);
    const double span = gp_round_to(last - first, computed_in);
    const double step = gp_round_to(span / gp_round_to((double)count, computed_in), computed_in);
    return (gp_even_edges){count, first, span, step, gp_round_to(last, dtype), computed_in, dtype};
}

double gp_any_even_edge(const gp_even_edges *even, int64_t k) {
    if (k == even->count) return even->last;
    const gp_dtype in = even->computed_in;
    const double index = gp_round_to((double)k, in);
    const double offset =
        even->step != 0
            ? index * even->step
            : gp_round_to(index / gp_round_to((double)even->count, in), in) * even->span;
    return gp_round_to(gp_round_to(gp_round_to(offset, in) + even->first, in), even->dtype);
}

static double largest_edge(const gp_even_edges *even) {
    return fmax(fabs(even->first), fmax(fabs(even->last), fabs(even->first + even->span)));
}

bool gp_engines_take(const gp_even_edges *even, gp_dtype values) {
    const double largest = largest_edge(even);
    if (gp_dtype_size(even->computed_in) == 2 || gp_dtype_size(even->dtype) == 2) return false;
    // Nothing overflows or underflows between these, even in float32.
    if (!(largest < 0x1p100 && even->step > 0x1p-100)) return false;
    if (is_64_bit_integer(values) && !is_small(largest)) return false;
    const double least_gap =
        even->step - roundoff(even->computed_in) * (5 * even->span + 3 * largest);
    if (even->dtype == GP_F64 || even->computed_in == GP_F32) return least_gap > 0;
    // Numbers that are further apart than two neighbouring float32s stay apart when rounded.
    return least_gap > ldexp(1, ilogb(nextafter(largest, 0)) - (FLT_MANT_DIG - 1));
}

// How far, in bins, the roundings of an edge and of its guess can move that guess.
static double bound_margin(const gp_even_edges *even, gp_dtype compared) {
    const double largest = largest_edge(even);
    const double of_edge =
        roundoff(even->computed_in) * (4 * even->span + largest) + roundoff(even->dtype) * largest;
    const double of_guess = roundoff(compared) * (4 * even->span + 4 * largest);
    // The ends, from which the guess is made, have the error of an edge too.
    return (2 * of_edge + of_guess) / even->step + MARGIN_SLACK;
}

gp_bins gp_bins_for_even(gp_dtype values, int64_t size, const gp_even_edges *even) {
    const gp_dtype compared = gp_compared_as_float(values);
    gp_bins bins = {.locator = locator_for(values, compared), .count = even->count, .even = *even};
    const bool are_many = bins.count > MOST_LISTED_BINS;
    if (are_many && bins.locator == GP_LOCATE_f32) bins.locator = GP_LOCATE_even_f32;
    if (are_many && bins.locator == GP_LOCATE_f64) bins.locator = GP_LOCATE_even_f64;
    start_guess(&bins, gp_even_edge(even, 0), even->last);
    const bool measures = !are_many && size / VALUES_TO_MEASURE >= bins.count;
    if (!measures) bins.margin = bound_margin(even, compared);
    for (int64_t k = 0; measures && k <= bins.count; k++) {
        const double edge = gp_even_edge(even, k);
        cover_edge(&bins, compared, k,
                   compared == GP_F32 ? gp_edge_as_f32(edge, k == bins.count) : edge);
    }
    finish_guess(&bins);
    return bins;
}

bool gp_bins_need_list(const gp_bins *bins) {
    return bins->locator != GP_LOCATE_even_f32 && bins->locator != GP_LOCATE_even_f64;
}
