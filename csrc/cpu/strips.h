// Dividing a chunk among the thread pool, for elementwise work.
#ifndef GP_CPU_STRIPS_H
#define GP_CPU_STRIPS_H

#include "cpu/internal.h"

// A *strip* is what one inner loop covers: at most a gp_block of consecutive elements along one
// axis.
typedef struct gp_strip {
    int64_t start[GP_RANK];
    int axis;
    int64_t count;
} gp_strip;

typedef void (*gp_strip_task)(const void *spec, const gp_chunk *chunk, const gp_strip *strip);

// Calls `task` on the thread pool for every strip of `extent`. `size` is that of the widest
// element.
void gp_visit_strips(const void *spec, const gp_chunk *chunk, const int64_t extent[GP_RANK],
                     int size, gp_strip_task task);

static inline char *gp_strip_at(const gp_strip *strip, const gp_span *span) {
    return span->data + strip->start[GP_OUTER] * span->stride[GP_OUTER] +
           strip->start[GP_LENGTH] * span->stride[GP_LENGTH] +
           strip->start[GP_INNER] * span->stride[GP_INNER];
}

// The strip's elements side by side, where they are or else in `room`.
static inline const char *gp_read_strip(const gp_strip *strip, const gp_span *span, int size,
                                        gp_block *room) {
    return gp_side_by_side(gp_strip_at(strip, span), span->stride[strip->axis], strip->count, size,
                           room);
}

#endif
