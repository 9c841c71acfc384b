// The predicate of a stream compaction.
#ifndef GP_CORE_COMPACT_H
#define GP_CORE_COMPACT_H

#include "core/key.h"

// Whether an element's bits, as an unsigned integer, lie in [low, low + span], which may wrap
// around. `outside` negates the answer. Every comparison with a constant can be written so, and one
// kernel of each width thus serves all dtypes.
typedef struct gp_range_test {
    uint64_t mirror; // the bits to invert where the top bit is set, which puts floats in order
    uint64_t low, span;
    bool outside;
} gp_range_test;

#define GP_PASSES(bits)                                                                            \
    GP_INLINE bool gp_passes##bits(uint##bits##_t x, const gp_range_test *t) {                     \
        const uint##bits##_t place = gp_mirror##bits(x, t->mirror);                                \
        return ((uint##bits##_t)(place - (uint##bits##_t)t->low) <= (uint##bits##_t)t->span) !=    \
               t->outside;                                                                         \
    }
GP_PASSES(8)
GP_PASSES(16)
GP_PASSES(32)
GP_PASSES(64)

#endif
