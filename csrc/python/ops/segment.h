// What the segmented calls and reduce_by_key share.
#ifndef GP_PYTHON_OPS_SEGMENT_H
#define GP_PYTHON_OPS_SEGMENT_H

#include "python/call/fold.h"

#include "runtime/ops/segment.h"

// Describes the fold of the call's first input, and sets the call's queue. `request` and `recipe`
// come from gp_fold_prepare. The fold starts as zeros, but for its gathering.
int gp_prepare_segment_fold(gp_call *call, const gp_request *request, const gp_recipe *recipe,
                            PyObject *device, gp_segment_fold *fold);

// Raises unless they are 1-d integers, and not empty.
int gp_describe_offsets(const gp_array *offsets, gp_tensor *tensor);

#endif
