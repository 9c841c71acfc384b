// Finishing a reduction whose first pass another kernel has done.
#pragma once

#include "../common/launch.cuh"

namespace gp {

// The input of `totals` has an accumulator for each tile of each line.
size_t later_passes_scratch(const gp_fold_spec &spec, const gp_chunk &totals);
cudaError_t run_later_passes(const gp_fold_spec &spec, const gp_chunk &totals, char *scratch,
                             cudaStream_t stream);

} // namespace gp
