// Cutting a chunk into tiles, on the host. A *tile* is what one block holds in shared memory.
//
// A tile is a box of (outer, length, inner) with power-of-two sides, of which the array may fill
// only a part. An element's *index* in it is its three coordinates packed into bit fields, inner
// lowest. One kernel thus serves long rows, many short rows, and narrow or wide columns.
//
// A block moves its tile with coalesced accesses, and then each thread works on consecutive
// elements of one line. Shared memory thus turns a striped arrangement into a blocked one.
#pragma once

#include "core/view.h"
#include "launch.cuh"

namespace gp {

constexpr int kLineBytes = 128; // of the caches, and across the banks of shared memory
constexpr int kVectorBytes = 16;

// The fixed sizes of the tiles of one kernel. A thread works on a *run*: consecutive elements of
// one line, as many as fit in RunBytes.
template <class Element, int Threads, int RunBytes> struct TileShape {
    static constexpr int kThreads = Threads;
    static constexpr int kSize = sizeof(Element);
    static constexpr int kRun = RunBytes / kSize;
    static constexpr int kVector = most(kVectorBytes / kSize, 1);
    static constexpr int kBytes = Threads * RunBytes;
    static constexpr int kSizeBits = log2_of(kSize);
    static constexpr int kRunBits = log2_of(kRun);
    static constexpr int kThreadBits = log2_of(Threads);
    static constexpr int kBits = kRunBits + kThreadBits;
    static_assert(1 << kSizeBits == kSize);
};

struct Tiling {
    int64_t extent[GP_RANK]; // of the chunk
    int bits[GP_RANK];       // of a tile's side
    unsigned count[GP_RANK]; // of tiles
    // An XOR swizzle of shared memory against bank conflicts: threads that read the same element of
    // their runs use different banks.
    int swizzle_shift;
    unsigned swizzle_mask;
    int shrink; // tiles and runs are 2^shrink times smaller than their TileShape allows

    int64_t tiles() const { return int64_t(count[GP_OUTER]) * count[GP_LENGTH] * count[GP_INNER]; }

    // Where the field of `axis` starts in an index.
    int field(int axis) const {
        return (axis < GP_INNER ? bits[GP_INNER] : 0) + (axis < GP_LENGTH ? bits[GP_LENGTH] : 0);
    }
};

// Tiles are at most `row_bytes` wide, unless the lines are too short to fill them.
template <class Shape>
Tiling shrunk_tiling(const int64_t extent[GP_RANK], int row_bytes, int shrink) {
    Tiling t{};
    t.shrink = shrink;
    const int bits = Shape::kBits - shrink;
    int columns = gp_ceil_log2(extent[GP_INNER]);
    int preferred = least(log2_of(row_bytes / Shape::kSize), Shape::kThreadBits - 1);
    t.bits[GP_LENGTH] = least(gp_ceil_log2(extent[GP_LENGTH]), bits - least(columns, preferred));
    t.bits[GP_INNER] = least(columns, bits - t.bits[GP_LENGTH]);
    t.bits[GP_OUTER] = bits - t.bits[GP_LENGTH] - t.bits[GP_INNER];
    for (int axis = 0; axis < GP_RANK; axis++) {
        t.extent[axis] = extent[axis];
        t.count[axis] = unsigned(((extent[axis] - 1) >> t.bits[axis]) + 1);
    }
    int unit_bits = most(t.bits[GP_INNER] + Shape::kSizeBits, log2_of(kVectorBytes));
    int run_bits = least(Shape::kRunBits - shrink, t.bits[GP_LENGTH]) + Shape::kSizeBits;
    t.swizzle_shift = most(run_bits + t.bits[GP_INNER], log2_of(kLineBytes)) - unit_bits;
    t.swizzle_mask = (kLineBytes - 1) >> unit_bits << unit_bits;
    return t;
}

template <class Shape> Tiling make_tiling(const int64_t extent[GP_RANK], int row_bytes) {
    return shrunk_tiling<Shape>(extent, row_bytes, 0);
}

#ifndef __CUDACC_RTC__
// A small array would leave most multiprocessors idle while a few threads work through long runs,
// so its tiles shrink. Runs keep `least_run` elements if the lines have them, and a line that fits
// in a tile stays in one, since cutting it would cost a launch.
template <class Shape>
Tiling spread_tiling(const int64_t extent[GP_RANK], int row_bytes, int least_run) {
    const Tiling full = make_tiling<Shape>(extent, row_bytes);
    const int run_bits = least(log2_of(least_run), full.bits[GP_LENGTH]);
    const int idle_bits = gp_bit_length(multiprocessors() / full.tiles());
    for (int shrink = least(idle_bits, Shape::kRunBits - run_bits); shrink > 0; shrink--) {
        const Tiling t = shrunk_tiling<Shape>(extent, row_bytes, shrink);
        if (t.count[GP_LENGTH] == 1 || full.count[GP_LENGTH] > 1) return t;
    }
    return full;
}
#endif

// How a block moves one operand's tile. A *unit* is the 2^unit_bits elements of one access, and
// neighbouring threads take neighbouring units. A thread makes `rounds` rounds of steps along one
// axis, so that each step's address costs one addition.
struct Walk {
    int unit_bits;
    int rounds;
    int axis;
    int shift, bits; // the bits of the index that count the steps
    int step_bits;   // of a step's length along the axis
    int64_t step_bytes;
};

// An operand, with two ways to move its tiles. A tile whose filled part is made of whole units uses
// `wide`, the widest access that alignment allows. Others use `narrow`, an element at a time.
struct Traffic {
    gp_span span;
    Walk wide, narrow;
    int unit_mask[GP_RANK];
    bool has_long_rows; // which are contiguous, along the lowest field of an index
};

template <class Shape> Walk make_walk(const Tiling &t, const gp_span &span, int unit_bits) {
    Walk walk{};
    walk.unit_bits = unit_bits;
    int first = Shape::kThreadBits + unit_bits;
    walk.shift = first;
    for (int axis = 0; axis < GP_RANK; axis++) {
        int shift = most(t.field(axis), first);
        int bits = t.field(axis) + t.bits[axis] - shift;
        if (bits <= walk.bits) continue;
        walk.axis = axis, walk.shift = shift, walk.bits = bits;
        walk.step_bits = shift - t.field(axis);
        walk.step_bytes = span.stride[axis] * (int64_t(1) << walk.step_bits);
    }
    walk.rounds = 1 << most(Shape::kBits - t.shrink - first - walk.bits, 0);
    return walk;
}

// Whether every 2^unit_bits consecutive indices are one aligned stretch of memory.
inline bool has_units(const Tiling &t, const gp_span &span, int size, int unit_bits) {
    int64_t bytes = int64_t(size) << unit_bits;
    if (reinterpret_cast<uintptr_t>(span.data) % bytes != 0) return false;
    for (int axis = 0; axis < GP_RANK; axis++) {
        if (t.extent[axis] == 1) continue;
        bool in_unit = t.field(axis) < unit_bits;
        if (in_unit ? span.stride[axis] != int64_t(size) << t.field(axis)
                    : span.stride[axis] % bytes != 0)
            return false;
        if (in_unit && axis != GP_OUTER && t.count[axis] == 1 &&
            t.extent[axis] % (1 << least(t.bits[axis], unit_bits - t.field(axis))) != 0)
            return false;
    }
    return true;
}

// The same for an operand with wraps, none of which may fall inside a unit.
inline bool has_units(const Tiling &t, const gp_span &span, const gp_view *view, int size,
                      int unit_bits) {
    for (int axis = 0; view != nullptr && axis < GP_RANK; axis++) {
        const gp_wraps &wraps = view->along[axis];
        const unsigned in_unit = (1U << most(unit_bits - t.field(axis), 0)) - 1;
        for (int k = 0; k < GP_MOST_WRAPS; k++)
            if (wraps.jump[k] % (size << unit_bits) != 0 ||
                ((wraps.first | wraps.period[k]) & in_unit) != 0)
                return false;
    }
    return has_units(t, span, size, unit_bits);
}

// `size` is that of the operand's elements, which may be narrower than the tile's.
template <class Shape>
Traffic make_traffic(const Tiling &t, const gp_span &span, int size,
                     const gp_view *view = nullptr) {
    int unit_bits = log2_of(Shape::kVector);
    if (!has_units(t, span, view, size, unit_bits)) unit_bits = log2_of(4 / Shape::kSize);
    if (unit_bits > 0 && !has_units(t, span, view, size, unit_bits)) unit_bits = 0;
    Traffic traffic{span, make_walk<Shape>(t, span, unit_bits), make_walk<Shape>(t, span, 0), {}};
    for (int axis = 0; axis < GP_RANK; axis++)
        traffic.unit_mask[axis] =
            (1 << least(t.bits[axis], most(unit_bits - t.field(axis), 0))) - 1;
    constexpr int kLongRowBytes = 1024;
    const int lowest = t.bits[GP_INNER] > 0 ? GP_INNER : GP_LENGTH;
    traffic.has_long_rows =
        view == nullptr && span.stride[lowest] == size && size << t.bits[lowest] >= kLongRowBytes;
    return traffic;
}

} // namespace gp
