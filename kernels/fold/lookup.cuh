// Filling a tile with table[indices] * weights, as it reads them (gp_lookup in core/segment.h).
#pragma once

#include "core/errors.h"
#include "scan.cuh"

namespace gp {

struct Lookup {
    gp_lookup of;
    gp_span indices, weights;
    bool has_vectors; // every 16 bytes of a tile's row can be read at once
    int64_t position; // of the chunk
    int64_t *errors;
};

// Neighbouring threads take neighbouring *units* of kCount elements of a row. A thread has a batch
// of them in flight, as each takes two trips to memory.
template <class Scan, int kCount, class Shape>
__device__ __forceinline__ void look_up_units(const Tile<Shape> &tile, const Lookup &l,
                                              unsigned char *shared, const gp_fold_params &params) {
    using Element = typename Scan::Source::Element;
    using Held = std::conditional_t<Scan::kWidens, typename Scan::Acc, Element>;
    using Row = Pack<Element, kCount>;
    constexpr int kUnits = Shape::kRun / kCount;
    constexpr int kBatch = 8;
    const int column_bits = tile.tiling.bits[GP_INNER];
    const int64_t first = tile.start(GP_LENGTH);
    const int index_stride = int(l.indices.stride[GP_LENGTH]),
              weight_stride = int(l.weights.stride[GP_LENGTH]);
    const char *indices = l.indices.data + first * index_stride;
    const char *weights = l.weights.data + first * weight_stride;
    const char *table = l.of.table + tile.start(GP_INNER) * l.of.column_stride;
#pragma unroll 1
    for (int unit = 0; unit < kUnits; unit += kBatch) {
        const auto index_of = [&](int k) {
            return ((unit + k) * Shape::kThreads + threadIdx.x) * kCount;
        };
        // Units that the array lacks repeat others, and are never read from the tile.
        const auto position_of = [&](int k) {
            return min(int(index_of(k) >> column_bits), tile.filled[GP_LENGTH] - 1);
        };
        int64_t rows[kBatch];
#pragma unroll
        for (int k = 0; k < kBatch; k++) {
            const char *at = indices + position_of(k) * index_stride;
            rows[k] = l.of.index_size == 4 ? __ldcs(reinterpret_cast<const int32_t *>(at))
                                           : __ldcs(reinterpret_cast<const int64_t *>(at));
        }
        Row found[kBatch];
        int bad = -1;
#pragma unroll
        for (int k = kBatch - 1; k >= 0; k--) {
            uint64_t row = rows[k] + (rows[k] < 0 ? l.of.from_end : 0);
            if (row >= uint64_t(l.of.rows)) row = 0, bad = position_of(k);
            const int column =
                min(int(index_of(k) & ((1 << column_bits) - 1)), tile.filled[GP_INNER] - kCount);
            found[k] = *reinterpret_cast<const Row *>(table + int64_t(row) * l.of.row_stride +
                                                      column * l.of.column_stride);
        }
        if (l.weights.data != nullptr)
#pragma unroll
            for (int k = 0; k < kBatch; k++) {
                const Element weight = __ldcs(
                    reinterpret_cast<const Element *>(weights + position_of(k) * weight_stride));
#pragma unroll
                for (Element &x : found[k].item) {
                    if constexpr (std::is_signed_v<Element> && std::is_integral_v<Element>)
                        x = Element(unsigned(x) * unsigned(weight));
                    else
                        x *= weight;
                }
            }
#pragma unroll
        for (int k = 0; k < kBatch; k++) {
            Pack<Held, kCount> held;
#pragma unroll
            for (int n = 0; n < kCount; n++) {
                const Element x = found[k].item[n];
                held.item[n] = Scan::kWidens ? Held(Scan::Source::lift(x, x, 0, params)) : Held(x);
            }
            *reinterpret_cast<decltype(held) *>(shared + tile.offset(index_of(k))) = held;
        }
        if (bad >= 0)
            gp_record_error(l.errors, GP_BAD_LOOKUP, l.of.first + l.position + first + bad);
    }
}

template <class Scan, class Shape>
__device__ __forceinline__ void look_up_tile(const Tile<Shape> &tile, const Lookup &l,
                                             unsigned char *shared, const gp_fold_params &params) {
    if (l.has_vectors)
        look_up_units<Scan, Shape::kVector>(tile, l, shared, params);
    else
        look_up_units<Scan, 1>(tile, l, shared, params);
}

} // namespace gp
