// Between flat indices and coordinates, one axis at a time: the spec of the entry `ravel`.
//
// A flat index is the sum, over the axes, of each coordinate times its axis's *weight*.
#ifndef GP_CORE_RAVEL_H
#define GP_CORE_RAVEL_H

#include "core/take.h"
#include "core/work.h"

// The flat index of coordinates that are to be ignored. It is below any valid one, even counted
// from the end.
#define GP_NOWHERE INT64_MIN

// The chunk is one line. Its first input has the indices, and any second one the sums so far.
// Without an output, the indices are only checked.
typedef struct gp_raveling {
    gp_dtype dtype; // of the indices: int32, int64 or uint64
    // An index outside [0, length) is dealt with as in core/take.h. The length is not 0.
    int64_t length;
    gp_index_mode mode;
    bool refuses_negative; // so GP_FROM_END counts nothing from the end
    bool ignores_bad;      // a bad index is not clipped, but makes the flat index GP_NOWHERE
    int64_t weight;
    int64_t origin; // the sum so far, if there is no second input
    // 0, or the size of an axis. The indices are then flat ones, and give their coordinates in it.
    int64_t unravels;
    // NULL, or a word that each bad index raises to ~position, so that it names the first.
    uint64_t *first_bad;
} gp_raveling;

GP_INLINE int64_t gp_read_index(const gp_raveling *s, const gp_span *indices, int64_t k) {
    const char *at = indices->data + k * indices->stride[GP_LENGTH];
    const int64_t index = s->dtype == GP_I32 ? *(const int32_t *)at : *(const int64_t *)at;
    const bool counts_from_end =
        s->mode == GP_FROM_END && !s->refuses_negative && s->dtype != GP_U64;
    return index < 0 && counts_from_end ? index + s->length : index;
}

GP_INLINE bool gp_is_bad_index(const gp_raveling *s, int64_t index) {
    return (uint64_t)index >= (uint64_t)s->length && s->first_bad != NULL;
}

GP_INLINE int64_t gp_sum_so_far(const gp_raveling *s, const gp_span *sums, int64_t k) {
    return sums->data == NULL ? s->origin
                              : *(const int64_t *)(sums->data + k * sums->stride[GP_LENGTH]);
}

GP_INLINE int64_t gp_ravel_step(const gp_raveling *s, int64_t index, int64_t sum) {
    const bool is_outside = (uint64_t)index >= (uint64_t)s->length;
    if (s->ignores_bad && (is_outside || sum == GP_NOWHERE)) return GP_NOWHERE;
    if (is_outside) index = gp_bring_inside(s->mode, s->dtype, s->length, index);
    if (s->unravels == 0) return sum + index * s->weight;
    return (int64_t)((uint64_t)index / (uint64_t)s->weight % (uint64_t)s->unravels);
}

// ---- unravel: splits flat indices that are known to be good, for several axes at once ----

enum { GP_MOST_UNRAVELED_AXES = 8 };

typedef struct gp_unraveling {
    int64_t count; // at least 1
    int64_t *flat; // which become the flat indices among the axes before these
    int axis_count;
    struct {
        int64_t size, *coordinates;
    } axes[GP_MOST_UNRAVELED_AXES]; // the last axis first
} gp_unraveling;

#endif
