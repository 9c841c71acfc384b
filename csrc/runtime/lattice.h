// From virtual addresses (tensor.h) back to indices.
//
// A view of a dense array is an address and strides, and may have been reshaped. A *lattice* is a
// part of it in which each dimension steps along one axis of the array, and never wraps around to
// the next. So it can be found in any other array of that shape, whatever its strides, or in a
// file.
#ifndef GP_RUNTIME_LATTICE_H
#define GP_RUNTIME_LATTICE_H

#include "runtime/engine.h"
#include "runtime/tensor.h"

typedef struct gp_lattice_dim {
    int64_t size, step, to_stride; // `step` is in elements of the axis, and may be 0 or negative
    int axis;
} gp_lattice_dim;

// With the place to which its elements are to be copied.
typedef struct gp_lattice {
    int64_t start[GP_MAX_DIMS]; // the index of its first element
    char *to;
    int ndim;
    gp_lattice_dim dims[GP_MAX_DIMS];
} gp_lattice;

typedef gp_status (*gp_lattice_visitor)(void *context, const gp_lattice *lattice);

// Cuts a copy from a view of `whole`, which is in C order, into lattices. If one lattice can cover
// it, there is only that one.
gp_status gp_visit_lattices(const gp_tensor *whole, const gp_copy *copy, gp_lattice_visitor visit,
                            void *context);

// Makes `copy` take the lattice's elements from `array`, whose first element has the index
// `origin`, or zeros if that is NULL.
void gp_lattice_copy(const gp_lattice *lattice, const gp_tensor *array, const int64_t *origin,
                     gp_copy *copy);

#endif
