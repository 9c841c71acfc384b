// Selection from a long line in about one read, after Floyd and Rivest. Two keys of a random sample
// *bracket* each wanted rank. One pass, the *sift*, counts what lies outside the brackets and keeps
// what lies inside, which is little. The sample decides only how long this takes, never the result.
#ifndef GP_CORE_SIFT_H
#define GP_CORE_SIFT_H

#include "core/hash.h"
#include "core/select.h"

// ---- Sampling ----

// About length^(2/3), which makes the sample about as large as what its bracket keeps.
GP_INLINE int64_t gp_sample_size(int64_t length, int most_bits) {
    return gp_min((int64_t)1 << gp_min((2 * gp_ceil_log2(length) + 1) / 3, most_bits), length);
}

// A stratified sample: element `k` comes from a random place in the k-th of `size` equal stretches.
GP_INLINE int64_t gp_sampled_position(int64_t k, int64_t size, int64_t length) {
    const double within = (double)(gp_scramble((uint64_t)k + 1) >> 40) / (1 << 24);
    return gp_min((int64_t)(((double)k + within) * ((double)length / (double)size)), length - 1);
}

// Ranks in a sample, which may lie beyond its ends.
typedef struct gp_bracket {
    int64_t low, high;
} gp_bracket;

// Four standard deviations to either side, so about one bracket in 15,000 misses its rank.
GP_INLINE gp_bracket gp_bracket_of(double fraction, int64_t size) {
    const double middle = fraction * (double)size, margin = 4 * sqrt(middle * (1 - fraction)) + 8;
    const gp_bracket b = {(int64_t)floor(middle - margin), (int64_t)(middle + margin)};
    return b;
}

// For quantile `k` of a line, in a sample of `size` of which `valid` are not NaN.
GP_INLINE gp_bracket gp_bracket_quantile(const gp_quantiles *wanted, int64_t k, int64_t length,
                                         int64_t size, int64_t valid) {
    if (wanted->method != GP_AT_RANK) return gp_bracket_of(gp_q_of(wanted, k), valid);
    const gp_bracket b = gp_bracket_of(gp_q_of(wanted, k) / (double)length, size);
    const gp_bracket within = {gp_min(b.low, valid - 1), b.high};
    return within;
}

// ---- sift ----

// Rising keys, the *splitters*, divide all keys into *cells*. Cell 2i is *gap* i: the keys below
// splitter i and above the one before. Cell 2i + 1 is the keys that equal splitter i, so ties with
// the end of a bracket are counted and never kept. The last splitter is the highest key that is not
// NaN's, and NaNs are in no cell.
//
// The input is a piece of one line. Each chunk adds to `counts` and appends to `kept`.
typedef struct gp_sifting {
    gp_keying keying;
    int splitter_count;
    const uint64_t *splitters;
    const uint8_t *keeps; // for each gap, whether its keys go to `kept`
    int64_t *counts;      // how many keys were kept, even beyond the capacity, and then each cell's
    char *kept;           // keys in gp_key_dtype, in any order
    int64_t capacity;
    // If the gaps hold too many keys, a random one in `step` is kept as a sample of them.
    int64_t step;
    uint64_t seed;
} gp_sifting;

enum { GP_KEPT_COUNT, GP_FIRST_CELL };

// Each is one less than a power of two.
enum { GP_MOST_SPLITTERS = 4095, GP_MOST_SPLITTERS_ON_GPU = 31 };

#endif
