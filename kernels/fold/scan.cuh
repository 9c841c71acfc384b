// The scans of core/fold.h as types, and the tiles that they work on.
#pragma once

#include "fold.cuh"

namespace gp {

// A scan's speed depends on the bytes of tiles that are resident on a multiprocessor, so an H100
// must hold six of these 32 KB tiles. With so few threads each has 80 registers, and nothing
// spills.
constexpr int kScanThreads = 128, kRunBytes = 256, kResidentBlocks = 6;
// The width of a tile when scanning columns. Half and twice this were up to 20% slower on an H100.
constexpr int kRowBytes = 128;

template <class Result, int Operands>
using ScanShape = TileShape<Result, kScanThreads, kRunBytes / Operands>;

// A tile holds elements of the result type, so that it can be scanned in place. Narrower input is
// lifted to accumulators while it loads (kWidens), and `Fold` is then the fold of those. Two
// operands have half of the shared memory each, and the results replace the first.
#define GP_SCAN_TYPE(name, ...)                                                                    \
    struct Scan_##name {                                                                           \
        using Source = Fold_##name;                                                                \
        using Acc = Source::Acc;                                                                   \
        using Result = gp_result_##name;                                                           \
        using Shape = ScanShape<Result, Source::kOperands>;                                        \
        static constexpr bool kWidens = sizeof(Result) > sizeof(Source::Element);                  \
        using Fold = std::conditional_t<kWidens, Partials<Source::Monoid>, Source>;                \
        static __device__ __forceinline__ Result lower(Acc a, const gp_fold_params &p) {           \
            return gp_lower_##name(a, &p);                                                         \
        }                                                                                          \
    };
GP_SCAN_FOLDS(GP_SCAN_TYPE)
GP_POSITION_FOLDS(GP_SCAN_TYPE)

// Starts loading one operand. It has arrived after wait_for_loads().
template <class Scan, class Shape>
__device__ __forceinline__ void load_operand(const Tile<Shape> &tile, const Traffic &traffic,
                                             unsigned char *shared, const gp_fold_params &params) {
    if constexpr (Scan::kWidens) {
        using Element = typename Scan::Source::Element;
        tile.template load_as<Element>(
            traffic, shared, [&](Element x) { return Scan::Source::lift(x, x, 0, params); });
    } else {
        tile.load(traffic, shared);
    }
}

#ifndef __CUDACC_RTC__
struct ScanLauncher {
    size_t (*scratch_size)(const gp_chunk &);
    cudaError_t (*scan)(const gp_fold_spec &, const gp_chunk &, char *, cudaStream_t);
};
#endif

} // namespace gp
