// The simple passes that algorithms are made of: maps, reductions and scans.
//
// Each streams any tensor, and does nothing if its output is empty. Those with no `queue` run near
// their tensors. An output may be an input, but must not overlap one in any other way.
#ifndef GP_RUNTIME_OPS_PASSES_H
#define GP_RUNTIME_OPS_PASSES_H

#include "runtime/ops/run.h"
#include "runtime/recipe.h"
#include "runtime/values.h"

// Any map. Its `count` array inputs broadcast to the shape of `out`, and are converted to `reads`.
gp_status gp_pass_map(gp_run *run, const gp_queue *queue, const gp_map_spec *spec, int count,
                      const gp_tensor *const *inputs, const gp_dtype *reads, const gp_tensor *out);

// Writes one value, which is in the dtype of `out`, everywhere.
gp_status gp_pass_fill(gp_run *run, gp_value value, const gp_tensor *out);

// out = a <step> b, worked out in the dtype of `out`. The second takes an integer for b.
gp_status gp_pass_compute(gp_run *run, gp_step step, const gp_tensor *a, const gp_tensor *b,
                          const gp_tensor *out);
gp_status gp_pass_compute_with(gp_run *run, gp_step step, const gp_tensor *a, int64_t b,
                               const gp_tensor *out);

// Reduces some axes, which `out` lacks. Its dtype is the result's. They must not be empty.
gp_status gp_pass_reduce(gp_run *run, const gp_queue *queue, gp_operation operation,
                         const gp_tensor *in, gp_axes axes, const gp_tensor *out);

// The same for the sum of the products of two tensors that have one shape and dtype.
gp_status gp_pass_dot(gp_run *run, const gp_tensor *a, const gp_tensor *b, gp_axes axes,
                      const gp_tensor *out);

// A prefix sum along the last axis, in the dtype of `out`.
gp_status gp_pass_prefix_sum(gp_run *run, const gp_tensor *in, bool exclusive,
                             const gp_tensor *out);

// The same with any operator, for tensors that lie together. It is inclusive.
gp_status gp_pass_scan(gp_run *run, gp_operation operation, const gp_tensor *in,
                       const gp_tensor *out);

// These wait. They reduce a whole tensor that is not empty, and read each broadcast element once.
//
// values[k] becomes the result of operations[k]. All must have one default result dtype.
gp_status gp_reduce_to_values(gp_run *run, const gp_tensor *in, int count,
                              const gp_operation *operations, gp_value *values);

// This one takes an empty tensor too.
gp_status gp_count_nonzero(gp_run *run, const gp_tensor *in, int64_t *count);

#endif
