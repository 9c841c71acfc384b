// Order-preserving keys: unsigned integers that compare as the elements do, so that one kernel of
// each width serves every dtype. All start from gp_mirror, and differ in what ties:
//
//   gp_key        min and max. The winner has the largest key, and gp_unkey gives its bits back.
//   gp_rank       argmin and argmax. Like gp_key, but -0.0 ties with +0.0.
//   gp_radix_key  sorting and searching (sort.h). Both zeros tie, and so do all NaNs.
//   gp_passes     comparing with a constant (compact.h). Nothing ties.
#ifndef GP_CORE_KEY_H
#define GP_CORE_KEY_H

#include "core/convert.h"

// The radix sort's usual trick for floats: inverting the magnitude of a negative one makes the bits
// compare as a signed integer's do. `magnitude` has the bits to invert, and is 0 for an integer.
#define GP_MIRROR(bits)                                                                            \
    GP_INLINE uint##bits##_t gp_mirror##bits(uint##bits##_t x, uint64_t magnitude) {               \
        const uint##bits##_t negative = (uint##bits##_t)((int##bits##_t)x >> ((bits)-1));          \
        return x ^ (negative & (uint##bits##_t)magnitude);                                         \
    }
GP_MIRROR(8)
GP_MIRROR(16)
GP_MIRROR(32)
GP_MIRROR(64)

typedef struct gp_key {
    uint64_t magnitude; // a float's bits below the sign, inverted when it is negative; else 0
    uint64_t flip;      // inverts the sign bit, and everything for a minimum
    uint64_t bias;      // rotates the NaNs from both ends of the range to one
    uint64_t top;       // larger keys tie with this one: winning NaNs, or true bools
    uint64_t infinity, nan;
    // A rank is the mirrored bits times `slope`, plus `offset`, less `nudge` if negative. Written
    // as multiply-adds, it runs on a GPU's multiplier, and leaves the integer unit to the
    // comparisons.
    struct {
        uint64_t slope, offset, nudge, top;
        uint64_t least; // lower ranks are those of losing NaNs
    } rank;
    int size;
} gp_key;

#define GP_KEYS(bits, key_type)                                                                    \
    GP_INLINE key_type gp_key##bits(uint##bits##_t x, const gp_key *k) {                           \
        uint##bits##_t key = gp_mirror##bits(x, k->magnitude) ^ (uint##bits##_t)k->flip;           \
        key += (uint##bits##_t)k->bias;                                                            \
        return key < (uint##bits##_t)k->top ? key : (uint##bits##_t)k->top;                        \
    }                                                                                              \
    GP_INLINE key_type gp_rank##bits(uint##bits##_t x, const gp_key *k) {                          \
        key_type negative = (key_type)((int##bits##_t)x >> ((bits)-1));                            \
        key_type offset = negative * (key_type)k->rank.nudge + (key_type)k->rank.offset;           \
        uint##bits##_t rank = gp_mirror##bits(x, k->magnitude) * (key_type)k->rank.slope + offset; \
        return rank < (uint##bits##_t)k->rank.top ? rank : (uint##bits##_t)k->rank.top;            \
    }                                                                                              \
    GP_INLINE uint##bits##_t gp_unkey##bits(key_type key, const gp_key *k) {                       \
        uint##bits##_t x = (uint##bits##_t)((key - (key_type)k->bias) ^ (key_type)k->flip);        \
        x = gp_mirror##bits(x, k->magnitude);                                                      \
        bool is_nan = (x & (uint##bits##_t)k->magnitude) > (uint##bits##_t)k->infinity;            \
        return is_nan ? (uint##bits##_t)k->nan : x;                                                \
    }
GP_KEYS(16, uint32_t)
GP_KEYS(32, uint32_t)
GP_KEYS(64, uint64_t)

// One-byte elements are never floats here, and a bool must be clamped before it is flipped.
GP_INLINE uint32_t gp_key8(uint8_t x, const gp_key *k) {
    return (uint8_t)((x < (uint8_t)k->top ? x : (uint8_t)k->top) ^ (uint8_t)k->flip);
}

GP_INLINE uint8_t gp_unkey8(uint32_t key, const gp_key *k) { return (uint8_t)(key ^ k->flip); }

// A key that leaves the bits as they are, or inverts them all, for the bitwise operators.
GP_INLINE gp_key gp_bitwise_key(gp_dtype dtype, bool inverted) {
    gp_key key;
    memset(&key, 0, sizeof key);
    key.size = gp_dtype_size(dtype);
    key.top = dtype == GP_BOOL ? 1 : UINT64_MAX;
    key.flip = inverted ? key.top : 0;
    return key;
}

// Ranks the largest or the smallest element first. NaN and NaT rank before all others, or after.
GP_INLINE gp_key gp_ordering_key(gp_dtype dtype, bool smallest, bool nan_wins) {
    gp_key key = gp_bitwise_key(dtype, smallest);
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): complex has no order
    uint64_t sign = 1ULL << (8 * key.size - 1);
    char kind = gp_dtype_kind(dtype);
    if (kind != 'u' && kind != 'b') key.flip ^= sign;
    // NaT is the lowest integer, so it starts at the winning end exactly for a minimum.
    if (kind == 'm' && smallest != nan_wins) key.bias = nan_wins ? UINT64_MAX : 1;
    if (kind == 'f') {
        int fraction = dtype == GP_F16 ? 10 : dtype == GP_BF16 ? 7 : dtype == GP_F32 ? 23 : 52;
        uint64_t nans = (1ULL << fraction) - 1; // of each sign
        key.magnitude = sign - 1;
        key.infinity = key.magnitude - nans;
        key.nan = key.infinity | 1ULL << (fraction - 1);
        key.bias = nan_wins ? 0 - nans : nans;
        if (nan_wins) key.top = 0 - 2 * nans;
    }
    key.rank.slope = smallest ? UINT64_MAX : 1;
    key.rank.offset = key.flip + key.bias;
    key.rank.top = key.top;
    if (kind == 'f') {
        // The half of the range that holds the larger keys moves down by one. If NaNs lose, the
        // other half moves up instead, since one of them has the key 0.
        key.rank.nudge = 0 - key.rank.slope;
        key.rank.offset += (uint64_t)!nan_wins - !smallest;
        key.rank.top -= nan_wins;
    }
    if (!nan_wins) key.rank.least = kind == 'f' ? 2 * key.bias + 1 : kind == 'm';
    return key;
}

// Where NaN and NaT lose, they have the keys below this one.
GP_INLINE uint64_t gp_least_key_of_number(gp_dtype dtype, const gp_key *key) {
    return gp_dtype_kind(dtype) == 'f' ? 2 * key->bias : dtype == GP_TIME;
}

#endif
