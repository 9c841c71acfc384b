// A *dataset* is an array on disk, such as h5py's or Zarr's (see gpuprim/_array/_datasets.py).
#ifndef GP_PYTHON_ARRAY_DATASET_H
#define GP_PYTHON_ARRAY_DATASET_H

#include "python/array/array.h"

#include "runtime/source.h"

// Those that a call reads. It starts as zeros.
typedef struct gp_datasets {
    struct gp_dataset *latest;
    gp_slab_cache cache;
} gp_datasets;

// Gives the source for a Dataset of the Python layer, which is the same for the same array.
int gp_dataset_open(gp_datasets *datasets, PyObject *dataset, const gp_source **source);

void gp_datasets_close(gp_datasets *datasets);

// Converts a tuple of at most GP_MAX_DIMS integers, and gives their number or -1.
int gp_parse_shape(PyObject *tuple, int64_t *sizes);

#endif
