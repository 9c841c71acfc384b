// A *selection* is what arrays of indices pick out of an array, by NumPy's rules. take.h reads one,
// and put.h writes to one.
#ifndef GP_RUNTIME_OPS_SELECTION_H
#define GP_RUNTIME_OPS_SELECTION_H

#include "core/take.h"
#include "runtime/status.h"
#include "runtime/tensor.h"

typedef struct gp_index {
    gp_tensor values;     // integers, or bools that stand for 0 and 1
    int axis, axis_count; // the values count the elements of these axes, in C order
    int named_axis;       // for an error's message
    bool is_known_good;   // as the positions of a mask are
} gp_index;

typedef struct gp_selection {
    gp_tensor array;
    gp_index *indices; // which broadcast together, and have no axis in common
    int count;
    gp_index_mode mode;
    gp_value fill; // for GP_FILL, as in gp_indexed_copy
    // The indices' dimensions come after this many of the axes that are not indexed.
    int place;
    // Instead, as in take_along_axis: the one index has a dimension for each axis of the array, and
    // the two broadcast in all but the indexed one.
    bool along;
    bool distinct; // no element is selected twice

    // These are set by gp_selection_find_shape.
    int ndim, index_ndim;
    int64_t shape[GP_MAX_DIMS];
} gp_selection;

// Starts a selection whose one index is `index`. Its axis may be GP_FLATTENED, for all of them.
void gp_selection_start(gp_selection *s, const gp_tensor *array, const gp_tensor *values, int axis,
                        gp_index_mode mode, gp_index *index);

// Fails if the indices do not broadcast, or if the selection would have too many dimensions.
gp_status gp_selection_find_shape(gp_selection *s);

// The number of elements that the index chooses from.
int64_t gp_index_length(const gp_selection *s, const gp_index *index);

// Views in the selection's shape: of the elements that indices of 0 would pick, and of an index.
void gp_selection_starts(const gp_selection *s, gp_tensor *starts);
void gp_selection_index(const gp_selection *s, const gp_index *index, gp_tensor *values);

#endif
