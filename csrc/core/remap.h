// A *remapping* fills a dense array, each element of which is one of a source or else a constant:
// as `pad`, `roll`, `tril` and `eye` do. Along each dimension, element i is the source's i - shift.
#ifndef GP_CORE_REMAP_H
#define GP_CORE_REMAP_H

#include "core/work.h"

// What lies beyond the ends of the source.
typedef enum gp_border {
    GP_CONSTANT_BORDER,
    GP_EDGE_BORDER,    // the nearest element
    GP_WRAPPED_BORDER, // those of the other end
} gp_border;

// The shift is from 0 to size - source_size, or for a wrapped border below both, which are equal.
typedef struct gp_remapped_dim {
    int64_t size, shift, source_size, stride; // the last is the source's, in bytes
    int slope; // what each step along it adds to an element's *diagonal*: 1, -1 or 0
} gp_remapped_dim;

// Elements on diagonals outside [lowest, highest] are the constant too. Dimensions are listed from
// the outermost, and have at least 2 elements unless there is only one.
typedef struct gp_remapping {
    const char *from; // or NULL for a source that is `uniform` everywhere
    char *to;
    int size; // of an element
    gp_border border;
    gp_value constant, uniform;
    int64_t lowest, highest;
    int ndim;
    gp_remapped_dim dims[GP_MAX_DIMS];
} gp_remapping;

#endif
