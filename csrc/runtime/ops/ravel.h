// Between flat indices and coordinates (core/ravel.h), and finding the first index that is bad.
#ifndef GP_RUNTIME_OPS_RAVEL_H
#define GP_RUNTIME_OPS_RAVEL_H

#include "core/take.h"
#include "runtime/ops/run.h"

// An array of indices for each of some axes.
typedef struct gp_coordinates {
    int count;
    gp_tensor *indices; // of integers or bools
    struct {
        int64_t size, weight;
        gp_index_mode mode;
    } axes[GP_MAX_DIMS];
    int64_t origin;   // the flat index of coordinates that are all 0
    bool ignores_bad; // as in gp_raveling
} gp_coordinates;

// Sets the weights for an array in C order, or else in Fortran's, and gives its size. That is -1
// from 2^63 on.
int64_t gp_weigh_axes(gp_coordinates *c, bool in_c_order);

// Broadcasts the indices to one shape, or fails with `failure`.
gp_status gp_broadcast_coordinates(gp_coordinates *c, gp_status failure);

// Makes the dense int64 flat indices of such coordinates, in scratch of the queue's engine. It
// checks none. `piece` is NULL for all of them.
gp_status gp_ravel_to_scratch(gp_run *run, const gp_queue *queue, const gp_coordinates *c,
                              const gp_pieces *piece, gp_tensor *flat);

// Copies indices to the int64 `out`, with GP_NOWHERE for each that is outside [0, length).
gp_status gp_pass_keep_inside(gp_run *run, const gp_tensor *indices, int64_t length,
                              const gp_tensor *out);

// The elements of a piece that needs 8 bytes of scratch for each.
int64_t gp_elements_at_once(const gp_run *run);

// Waits, and fails with the value and the position of the first index outside [-length, length).
// 1-d indices may be a stretch of a longer list, which starts at position `first` of it.
gp_status gp_name_bad_index(gp_run *run, const gp_tensor *indices, int64_t first, int64_t length,
                            int axis);

// The algorithms. Each takes a gp_coordinates with its weights, and refuses negative indices unless
// an axis clips or wraps them. For the second, the one array of indices has the flat ones.
gp_status gp_ravel_multi_index(gp_run *run, const void *arguments);
gp_status gp_unravel_index(gp_run *run, const void *arguments);

#endif
