// Reading an array in place when one stride for each of (outer, length, inner) cannot describe it,
// as with a cropped image, or a reduction over axes that are not neighbours.
//
// Such an axis is several of the array's dimensions. Its span has the stride of the last, and each
// of the others is a *wrap*: whenever the coordinate passes a multiple of the wrap's period, the
// address jumps. So an element's address is the span's, plus the jumps along each axis.
#ifndef GP_CORE_VIEW_H
#define GP_CORE_VIEW_H

#include "core/divisor.h"
#include "core/work.h"

enum { GP_MOST_WRAPS = 2 };

// The wraps of one axis, which then has fewer than 2^31 elements. Unused ones are all zeros.
typedef struct gp_wraps {
    uint32_t first; // the coordinate of the chunk's first element in the array
    uint32_t period[GP_MOST_WRAPS];
    gp_divisor divisor[GP_MOST_WRAPS];
    int64_t jump[GP_MOST_WRAPS]; // in bytes
} gp_wraps;

typedef struct gp_view {
    gp_wraps along[GP_RANK];
} gp_view;

// The sum of the jumps up to a coordinate of the chunk.
GP_INLINE int64_t gp_jumps(const gp_wraps *wraps, uint32_t coordinate) {
    int64_t bytes = 0;
    for (int k = 0; k < GP_MOST_WRAPS; k++)
        bytes += gp_quotient(wraps->first + coordinate, wraps->divisor[k]) * wraps->jump[k];
    return bytes;
}

#endif
