// What the kernels of an indexed copy share (core/take.h).
//
// A position's bytes are cut into the widest *units* that every address is aligned for, and
// neighbouring threads take neighbouring units. So rows move in coalesced accesses of 16 bytes, and
// a misaligned element in parts.
#pragma once

#include "../common/launch.cuh"
#include "../common/report.cuh"
#include "core/divisor.h"

namespace gp {

constexpr int kMoveThreads = 256, kMoveItems = 4, kMoveTile = kMoveThreads * kMoveItems;

// ---- Walks ----

// Only a walk's first dimension can have size 1, and nothing is divided by that.
inline void prepare_divisors(gp_walk_dim *dims, int ndim) {
    for (int dim = 1; dim < ndim; dim++)
        dims[dim].multiplier = gp_divisor_of(dims[dim].size).multiplier;
}

// Divides `rest` by the dimension's size, and gives the remainder. A kernel's arguments have no
// room for the shifts, so those are worked out here.
__device__ __forceinline__ unsigned step_out(unsigned &rest, const gp_walk_dim &dim) {
    const unsigned whole = rest;
    rest = gp_quotient(whole, {dim.multiplier, unsigned(31 - __clz(int(dim.size - 1)))});
    return whole - rest * dim.size;
}

// Drops the dimensions along which a whole walk repeats itself, and gives how many steps are left.
inline int64_t drop_repeats(gp_walk &walk) {
    int64_t count = 1;
    int kept = 0;
    for (int dim = 0; dim < walk.ndim; dim++)
        if (walk.dims[dim].stride != 0) count *= (walk.dims[kept++] = walk.dims[dim]).size;
    walk.ndim = most(kept, 1);
    return count;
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

// The units of one position.
struct Row {
    unsigned units;
    gp_divisor divisor;

    explicit Row(const gp_indexed_copy &copy)
        : units(unsigned(gp_max(copy.size >> unit_bits(copy), 1))),
          divisor(units == 1 ? gp_divisor{} : gp_divisor_of(units)) {}

    __device__ unsigned position_of(unsigned unit) const {
        return units == 1 ? unit : gp_quotient(unit, divisor);
    }
};

// ---- gather.cu ----

bool is_plain_gather(const gp_indexed_copy &copy);
cudaError_t gather(const gp_indexed_copy &copy, cudaStream_t stream);

} // namespace gp
