#include "cpu/indices.h"

GP_INLINE bool check_as(gp_indices indices, int size, int64_t *copy) {
    uint64_t outside = 0; // in its sign
    const uint64_t last = indices.length - 1, from_end = indices.from_end;
    GP_INDEPENDENT for (int64_t k = 0; k < indices.count; k++) {
        const int64_t given =
            size == 4 ? ((const int32_t *)indices.data)[k] : ((const int64_t *)indices.data)[k];
        outside |= ((uint64_t)given + from_end) | (last - (uint64_t)given);
        if (copy != NULL) copy[k] = given + (given < 0 ? (int64_t)from_end : 0);
    }
    return outside <= INT64_MAX;
}

GP_VECTORISED bool gp_check_block(gp_indices indices, int64_t *copy) {
    if (indices.size == 4)
        return copy == NULL ? check_as(indices, 4, NULL) : check_as(indices, 4, copy);
    return copy == NULL ? check_as(indices, 8, NULL) : check_as(indices, 8, copy);
}
