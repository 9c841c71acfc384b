// Keys of int32 or int64, as their bins say, for kernels that are not compiled for each.
#pragma once

#include "core/bins.h"

namespace gp {

__device__ __forceinline__ int64_t load_key(const char *at, const gp_bins &bins) {
    if (bins.locator == GP_LOCATE_key_i32) return __ldcs(reinterpret_cast<const int32_t *>(at));
    return __ldcs(reinterpret_cast<const int64_t *>(at));
}

} // namespace gp
