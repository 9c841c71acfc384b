// Division by a number that is fixed for a whole launch, as a multiplication and a shift. A GPU has
// no instruction that divides.
#ifndef GP_CORE_DIVISOR_H
#define GP_CORE_DIVISOR_H

#include "core/bits.h"

// One that is all zeros gives quotients of 0.
typedef struct gp_divisor {
    uint32_t multiplier, shift;
} gp_divisor;

// `value` is from 2 to 2^31. The multiplier is 2^(31 + bits) / value, rounded up. Its excess is
// under 1, which adds less than 1 / value to a quotient, so that never reaches the next integer.
GP_INLINE gp_divisor gp_divisor_of(int64_t value) {
    const int bits = gp_ceil_log2(value);
    const gp_divisor divisor = {(uint32_t)gp_ceil_div((int64_t)1 << (31 + bits), value),
                                (uint32_t)bits - 1};
    return divisor;
}

// `dividend` is below 2^31.
GP_INLINE uint32_t gp_quotient(uint32_t dividend, gp_divisor divisor) {
    return (uint32_t)((uint64_t)dividend * divisor.multiplier >> 32) >> divisor.shift;
}

#endif
