// Dealing the elements of a chunk out to threads, for kernels that treat each on its own.
#pragma once

#include "launch.cuh"

namespace gp {

constexpr int kShareThreads = 256;

struct Elements {
    int64_t count = 1, extent[GP_RANK];
    int64_t hop[GP_RANK]; // kShareThreads elements, as coordinates
    bool dense = false;   // every array is contiguous, and aligned for packs

    explicit Elements(const int64_t (&sizes)[GP_RANK]) {
        for (int axis = GP_RANK - 1; axis >= 0; count *= sizes[axis--]) {
            extent[axis] = sizes[axis];
            hop[axis] = kShareThreads / count;
            if (axis != GP_OUTER) hop[axis] %= sizes[axis];
        }
    }

    bool is_dense(const gp_span &span, int size, int pack) const {
        int64_t stride = size;
        for (int axis = GP_RANK - 1; axis >= 0 && span.data != nullptr; stride *= extent[axis--])
            if (extent[axis] > 1 && span.stride[axis] != stride) return false;
        return uintptr_t(span.data) % (size * pack) == 0;
    }
};

// A thread's share of a tile: packs that are kShareThreads packs apart, or else single elements.
template <int Pack, int Packs> struct Share {
    static constexpr int kItems = Pack * Packs, kTile = kShareThreads * kItems;
    const Elements &all;
    int64_t start;
    bool packed;
    // Of its single elements: how many exist, and a bit for each after which an axis starts anew.
    int present = kItems;
    unsigned inner_ends = 0, line_ends = 0;
    int64_t first[GP_RANK] = {};

    __device__ explicit Share(const Elements &elements, int64_t tile = blockIdx.x)
        : all(elements), start(tile * kTile), packed(all.dense && start + kTile <= all.count) {
        if (packed) return;
        int64_t rest = start + threadIdx.x;
#pragma unroll
        for (int axis = GP_INNER; axis > GP_OUTER; axis--) {
            const int64_t size = all.extent[axis];
            const int64_t lines = size == 1     ? rest
                                  : rest < size ? 0
                                                : int64_t(uint64_t(rest) / size);
            first[axis] = rest - lines * size, rest = lines;
        }
        first[GP_OUTER] = rest;
        if (start + kTile > all.count)
            present = int(gp_ceil_div(all.count - start - threadIdx.x, kShareThreads));
        int64_t position = first[GP_LENGTH], inner = first[GP_INNER];
        if (inner + (kItems - 1) * all.hop[GP_INNER] < all.extent[GP_INNER] &&
            position + (kItems - 1) * all.hop[GP_LENGTH] < all.extent[GP_LENGTH])
            return;
#pragma unroll
        for (int k = 0; k < kItems - 1; k++) {
            position += all.hop[GP_LENGTH], inner += all.hop[GP_INNER];
            if (inner >= all.extent[GP_INNER])
                inner -= all.extent[GP_INNER], position++, inner_ends |= 1U << k;
            if (position >= all.extent[GP_LENGTH])
                position -= all.extent[GP_LENGTH], line_ends |= 1U << k;
        }
    }

    // Calls use(k, the address of item k, its position in its line) for each single element.
    template <class Use> __device__ __forceinline__ void walk(const gp_span &span, Use use) const {
        static_assert(kItems <= 32);
        char *at = span.data;
        int64_t step = 0, position = first[GP_LENGTH];
#pragma unroll
        for (int axis = 0; axis < GP_RANK; axis++)
            at += first[axis] * span.stride[axis], step += all.hop[axis] * span.stride[axis];
        const int64_t next_position =
            span.stride[GP_LENGTH] - all.extent[GP_INNER] * span.stride[GP_INNER];
        const int64_t next_line =
            span.stride[GP_OUTER] - all.extent[GP_LENGTH] * span.stride[GP_LENGTH];
#pragma unroll
        for (int k = 0; k < kItems; k++) {
            if (k < present) use(k, at, position);
            at += step, position += all.hop[GP_LENGTH];
            if (inner_ends >> k & 1) at += next_position, position++;
            if (line_ends >> k & 1) at += next_line, position -= all.extent[GP_LENGTH];
        }
    }

    template <class T>
    __device__ __forceinline__ void load(const gp_span &span, T (&items)[kItems]) const {
        visit<T>(span, [&](int k, const void *from, auto unit) {
            unit = *static_cast<const decltype(unit) *>(from);
            memcpy(&items[k], &unit, sizeof unit);
        });
    }

    template <class T>
    __device__ __forceinline__ void store(const gp_span &span, const T (&items)[kItems]) const {
        visit<T>(span, [&](int k, void *to, auto unit) {
            memcpy(&unit, &items[k], sizeof unit);
            *static_cast<decltype(unit) *>(to) = unit;
        });
    }

  private:
    // Calls move(k, the address of item k, a unit's type) for each unit that exists.
    template <class T, class Move>
    __device__ __forceinline__ void visit(const gp_span &span, Move move) const {
        if (!packed)
            return walk(span, [&](int k, char *at, int64_t) { move(k, at, Unit<sizeof(T)>()); });
        T *base = reinterpret_cast<T *>(span.data) + start + threadIdx.x * Pack;
#pragma unroll
        for (int k = 0; k < kItems; k += Pack)
            move(k, base + k * kShareThreads, Unit<Pack * sizeof(T)>());
    }
};

} // namespace gp
