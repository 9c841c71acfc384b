// Mixing the bits of a word, for hash tables and random samples.
#ifndef GP_CORE_HASH_H
#define GP_CORE_HASH_H

#include "core/dtype.h"

// The finaliser of SplitMix64. No two words give the same result.
GP_INLINE uint64_t gp_scramble(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

// Its inverse. The factors are those above, inverted modulo 2^64.
GP_INLINE uint64_t gp_unscramble(uint64_t x) {
    x = (x ^ x >> 31 ^ x >> 62) * 0x319642b2d24d8ec3ULL;
    x = (x ^ x >> 27 ^ x >> 54) * 0x96de1b173f119089ULL;
    return x ^ x >> 30 ^ x >> 60;
}

#endif
