// What the kernels of an indexed copy share (core/take.h).
//
// A position's bytes are cut into the widest *units* that every address is aligned for, and
// neighbouring threads take neighbouring units. So rows move in coalesced accesses of 16 bytes, and
// a misaligned element in parts.
#pragma once

#include "../common/launch.cuh"
#include "../common/report.cuh"

namespace gp {

constexpr int kMoveThreads = 256, kMoveItems = 4;

// ---- Division by a multiplication and a shift, which is exact below 2^31 ----

inline void invert(gp_walk_dim &dim) {
    dim.inverse = uint32_t(gp_ceil_div(int64_t(1) << (31 + gp_ceil_log2(dim.size)), dim.size));
}

// Divides `rest` by the dimension's size, and gives the remainder.
__device__ __forceinline__ unsigned divide(unsigned &rest, const gp_walk_dim &dim) {
    const unsigned whole = rest;
    rest = __umulhi(2 * whole, dim.inverse) >> (32 - __clz(int(dim.size - 1)));
    return whole - rest * dim.size;
}

// ---- Units ----

// These two join all that an address is a sum of, so that the lowest set bit is its alignment.
inline uint64_t address_bits(const gp_walk &walk) {
    uint64_t bits = uintptr_t(walk.data);
    for (int dim = 0; dim < walk.ndim; dim++) bits |= walk.dims[dim].stride;
    return bits;
}

inline uint64_t array_address_bits(const gp_indexed_copy &copy) {
    uint64_t bits = address_bits(copy.starts);
    for (int axis = 0; axis < copy.axis_count; axis++) bits |= copy.axes[axis].stride;
    return bits;
}

// log2 of a unit's bytes.
inline int unit_bits(const gp_indexed_copy &copy) {
    return gp_lowest_bit(int64_t(array_address_bits(copy) | address_bits(copy.listed) | copy.size |
                                 GP_WIDEST_ELEMENT));
}

// ---- gather.cu ----

bool is_plain_gather(const gp_indexed_copy &copy);
cudaError_t gather(const gp_indexed_copy &copy, cudaStream_t stream);

} // namespace gp
