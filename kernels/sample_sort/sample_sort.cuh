// A sample sort of one long row of 32- or 64-bit elements, in three passes over memory.
//
// A sorted random sample gives *splitters*, which part the keys into *buckets* of about equal size,
// whatever their distribution. Consecutive buckets form a *group*.
//
//   1. scatter.cuh  moves each element to its group,
//   2. scatter.cuh  and then to its bucket.
//   3. buckets.cuh  sorts each bucket in shared memory.
//
// An element that equals a splitter is a *tie*. Ties are only counted, and written out from the
// splitter, so a popular key fills no bucket. Nothing is counted in advance: groups and buckets
// have *slots* with room to spare, which chance overflows about once in 200,000 sorts. A slow merge
// sort then starts again (rescue.cuh). The sample differs from call to call, so no input is
// unlucky.
//
// No pass is stable, and none needs to be (items.cuh).
#pragma once

#include "../api.h"

namespace gp {

// Whether this is the quickest sort for such a row on the current device.
cudaError_t sample_sort_suits(const gp_sorting &row, bool &suits);

// Without scratch, it only sets the bytes that are needed.
cudaError_t sample_sort(const gp_sorting &row, char *scratch, size_t &bytes, cudaStream_t stream);

} // namespace gp
