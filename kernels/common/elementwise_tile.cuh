// Loading and storing for elementwise kernels. A block takes a tile of consecutive elements of the
// chunk, in C order, whatever the arrays' strides.
//
// If every array is contiguous and aligned, a thread moves *packs* of neighbouring elements in
// vectorised accesses. Otherwise it moves single elements, and finds their addresses with no
// division for each.
#pragma once

#include <cstdlib>

#include "launch.cuh"

namespace gp {

constexpr int kElementwiseThreads = 256;

// Counts how often the index of an axis wraps around within a tile, dividing by a multiplication
// with a precomputed reciprocal. An axis longer than kLongest wraps at most once in a tile, so it
// is treated as one of length kLongest with the same number of steps left.
struct Period {
    static constexpr unsigned kLongest = 1 << 15;
    unsigned length, inverse;

    Period() = default;

    explicit Period(int64_t extent)
        : length(gp_min(extent, kLongest)), inverse(gp_ceil_div(1LL << 31, length)) {}

    __device__ unsigned phase(int64_t steps_left) const {
        return length - unsigned(gp_min(steps_left, length));
    }

    // steps / length, which is exact for steps below 2 * kLongest.
    __device__ unsigned wraps(unsigned steps) const { return __umulhi(2 * steps, inverse); }
};

// An array, as an ElementwiseTile steps through it.
struct Route : gp_span {
    // The stride of an axis, less the bytes covered by a full pass along the axis inside it. An
    // offset is then the sum over the axes of the jump times the steps so far, with no remainders
    // to take.
    int64_t jump[GP_RANK];
    bool contiguous;
    bool near; // the elements of a tile are less than 2^31 bytes apart, so offsets fit 32 bits

    bool is_dense(int pack_bytes) const {
        return data == nullptr || (contiguous && uintptr_t(data) % pack_bytes == 0);
    }
};

// The shape that all the arrays of a chunk share.
struct Elements {
    int64_t count = 1, extent[GP_RANK];
    Period period[GP_RANK];
    bool dense = false; // every array is contiguous, and aligned for packs

    explicit Elements(const int64_t (&sizes)[GP_RANK]) {
        for (int axis = 0; axis < GP_RANK; count *= sizes[axis++])
            extent[axis] = sizes[axis], period[axis] = Period(sizes[axis]);
    }

    Route route(const gp_span &span, int size) const {
        Route r{span, {}, true, false};
        int64_t inside = 1, covered = 0, reach = 0;
        for (int axis = GP_RANK - 1; axis >= 0; inside *= extent[axis--]) {
            const int64_t stride = extent[axis] == 1 ? covered : span.stride[axis];
            r.jump[axis] = stride - covered;
            r.contiguous &= extent[axis] == 1 || stride == inside * size;
            reach += std::abs(r.jump[axis]) * gp_ceil_div(Period::kLongest, inside);
            covered = stride * extent[axis];
        }
        r.near = reach <= INT32_MAX;
        return r;
    }
};

// A thread's kItems elements of a tile, in a striped arrangement: `Packs` packs of `Pack` elements,
// kElementwiseThreads packs apart. Unless the tile is full and every array is dense, they are
// single elements instead, kElementwiseThreads apart.
template <int Pack, int Packs> struct ElementwiseTile {
    static constexpr int kItems = Pack * Packs, kTile = kElementwiseThreads * kItems;
    static_assert(kTile <= Period::kLongest);
    const Elements &all;
    int64_t start;
    bool packed;
    // Only for single elements.
    int room = 0;                // of the tile, from this thread's first element on
    int64_t first[GP_RANK] = {}; // of the tile
    unsigned phase[GP_RANK] = {};

    __device__ explicit ElementwiseTile(const Elements &elements, int64_t tile = blockIdx.x)
        : all(elements), start(tile * kTile), packed(all.dense && start + kTile <= all.count) {
        if (packed) return;
        room = int(gp_min(all.count - start, kTile)) - int(threadIdx.x);
        int64_t rest = start;
#pragma unroll
        for (int axis = GP_INNER; axis > GP_OUTER; axis--) {
            const int64_t size = all.extent[axis];
            const int64_t lines = size == 1     ? rest
                                  : rest < size ? 0
                                                : int64_t(uint64_t(rest) / size);
            first[axis] = rest - lines * size, rest = lines;
            phase[axis] = all.period[axis].phase(size - first[axis]);
        }
        first[GP_OUTER] = rest;
    }

    // Whether single element k exists.
    __device__ bool has(int k) const { return k * kElementwiseThreads < room; }

    // Calls use(k, the address of item k, its position in its line) for each single element.
    template <class Use> __device__ __forceinline__ void walk(const Route &route, Use use) const {
        route.near ? walk_in<int32_t>(route, use) : walk_in<int64_t>(route, use);
    }

    template <class T>
    __device__ __forceinline__ void load(const Route &route, T (&items)[kItems]) const {
        visit<T>(route, [&](int k, const void *from, auto unit) {
            unit = *static_cast<const decltype(unit) *>(from);
            memcpy(&items[k], &unit, sizeof unit);
        });
    }

    // For a packed tile, and an array that is contiguous but not aligned as the others are.
    template <class T>
    __device__ __forceinline__ void load_skewed(const Route &route, T (&items)[kItems]) const {
        const T *own = reinterpret_cast<const T *>(route.data) + start + threadIdx.x * Pack;
#pragma unroll
        for (int k = 0; k < kItems; k++)
            items[k] = own[k / Pack * Pack * kElementwiseThreads + k % Pack];
    }

    template <class T>
    __device__ __forceinline__ void store(const Route &route, const T (&items)[kItems]) const {
        visit<T>(route, [&](int k, void *to, auto unit) {
            memcpy(&unit, &items[k], sizeof unit);
            *static_cast<decltype(unit) *>(to) = unit;
        });
    }

  private:
    template <class Offset, class Use>
    __device__ __forceinline__ void walk_in(const Route &route, Use use) const {
        char *origin = route.data;
#pragma unroll
        for (int axis = 0; axis < GP_RANK; axis++) origin += first[axis] * route.stride[axis];
        int thread = threadIdx.x;
        // Hides the value from the compiler, which would otherwise keep every item's offset in a
        // register from one walk to the next.
        asm volatile("" : "+r"(thread));
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            const int steps = thread + k * kElementwiseThreads;
            const int positions = all.period[GP_INNER].wraps(phase[GP_INNER] + steps);
            const int lines = all.period[GP_LENGTH].wraps(phase[GP_LENGTH] + positions);
            char *at = origin + (steps * Offset(route.jump[GP_INNER]) +
                                 positions * Offset(route.jump[GP_LENGTH]) +
                                 lines * Offset(route.jump[GP_OUTER]));
            if (has(k)) use(k, at, first[GP_LENGTH] + positions - lines * all.extent[GP_LENGTH]);
        }
    }

    // Calls move(k, the address of item k, a unit's type) for each unit that exists.
    template <class T, class Move>
    __device__ __forceinline__ void visit(const Route &route, Move move) const {
        T *tile = reinterpret_cast<T *>(route.data) + start;
        if (packed) {
#pragma unroll
            for (int k = 0; k < kItems; k += Pack)
                move(k, tile + threadIdx.x * Pack + k * kElementwiseThreads,
                     Unit<Pack * sizeof(T)>());
        } else if (route.contiguous) {
#pragma unroll
            for (int k = 0; k < kItems; k++)
                if (has(k))
                    move(k, tile + threadIdx.x + k * kElementwiseThreads, Unit<sizeof(T)>());
        } else {
            walk(route, [&](int k, char *at, int64_t) { move(k, at, Unit<sizeof(T)>()); });
        }
    }
};

} // namespace gp
