// Elementwise operations. A thread loads a few elements of each operand, applies the step to all of
// them, and stores the results.
#include "../common/elementwise_tile.cuh"
#include "map_by_table.cuh"

namespace gp {

namespace {

struct MapArgs {
    Elements elements;
    Route in[GP_MAX_INPUTS], out; // with no data for a constant
    gp_value constant[GP_MAX_INPUTS];
    int step;
    int64_t *errors;
    unsigned skewed; // a bit for each input that is contiguous, but misaligned for packs
};

// Such inputs of wider elements are as quick without packs.
constexpr int kMostSkewedBytes = 2;

template <class Tile, class T, int N>
__device__ __forceinline__ void load(const Tile &tile, const MapArgs &args, int operand,
                                     T (&items)[N]) {
#pragma unroll
    for (T &item : items) item = *reinterpret_cast<const T *>(&args.constant[operand]);
    if (args.in[operand].data == nullptr) return;
    if constexpr (sizeof(T) <= kMostSkewedBytes)
        if (tile.packed && args.skewed >> operand & 1)
            return tile.load_skewed(args.in[operand], items);
    tile.load(args.in[operand], items);
}

template <class Map> using TileOf = ElementwiseTile<kPackOf<Map>, 2>;

// Items beyond the end of the array hold the constant, which the host has checked.
template <class T, int N>
__device__ __forceinline__ void check_exponents(const MapArgs &args, const T (&exponents)[N]) {
    T lowest = 0;
#pragma unroll
    for (const T exponent : exponents) lowest = exponent < lowest ? exponent : lowest;
    if (lowest < 0) gp_record_error(args.errors, GP_NEGATIVE_POWER, lowest);
}

template <class Map, bool Slow>
__global__ void __launch_bounds__(kElementwiseThreads)
    map_tiles(const __grid_constant__ MapArgs args) {
    constexpr int kItems = TileOf<Map>::kItems;
    const TileOf<Map> tile(args.elements);
    typename Map::Operand a[kItems], b[kItems];
    typename Map::Result results[kItems];
    typename Map::Third c[kItems] = {};
    load(tile, args, 0, a);
    load(tile, args, 1, b);
    if constexpr (Map::kKind == GP_CHOOSES || Map::kKind == GP_CLIPS) load(tile, args, 2, c);
    using Operand = typename Map::Operand;
    if constexpr (Slow && std::is_integral_v<Operand> && std::is_signed_v<Operand>)
        if (args.step == GP_DO_POWER) check_exponents(args, b);
    if constexpr (Slow)
        apply_costly<Map>(args.step, a, b, results);
    else
        with_step<Map>(args.step, [&](int step) {
#pragma unroll
            for (int k = 0; k < kItems; k++) results[k] = Map::apply(step, a[k], b[k], c[k]);
        });
    tile.store(args.out, results);
}

template <class Map>
cudaError_t map(const gp_map_spec &spec, const gp_chunk &chunk, cudaStream_t stream) {
    if (!gp_map_has_step(Map::kKind, Map::kNumbers, spec.step)) return cudaErrorInvalidValue;
    constexpr int kResult = sizeof(typename Map::Result);
    const Elements elements(chunk.extent);
    MapArgs args{elements, {}, elements.route(chunk.out, kResult), {}, spec.step, gp_error_word};
    args.elements.dense = args.out.is_dense(kResult * kPackOf<Map>);
    for (int k = 0; k < GP_MAX_INPUTS; k++) {
        const int size = k < 2 ? sizeof(typename Map::Operand) : sizeof(typename Map::Third);
        args.constant[k] = spec.operands[k].constant;
        if (spec.operands[k].is_array)
            args.in[k] = elements.route(chunk.in[spec.operands[k].input], size);
        if (args.in[k].is_dense(size * kPackOf<Map>)) continue;
        args.skewed |= 1 << k;
        args.elements.dense &= args.in[k].contiguous && size <= kMostSkewedBytes;
    }
    constexpr bool kComputes = Map::kKind == GP_COMPUTES;
    if constexpr (kComputes && Map::kNumbers == GP_REALS && kResult == 2)
        if (args.elements.dense && args.skewed == 0 && args.in[0].data != nullptr &&
            args.in[1].data == nullptr && gp_step_is_polynomial(spec.step)) {
            TableArgs table{reinterpret_cast<const uint16_t *>(args.in[0].data),
                            reinterpret_cast<uint16_t *>(args.out.data), elements.count, spec.step};
            memcpy(&table.second, &args.constant[1], sizeof table.second);
            bool done = false;
            const cudaError_t error = try_table<Map>(table, stream, done);
            if (error != cudaSuccess || done) return error;
        }
    return launch(
        args.step >= GP_FIRST_SLOW_STEP ? map_tiles<Map, kComputes> : map_tiles<Map, false>,
        gp_ceil_div(args.elements.count, TileOf<Map>::kTile), kElementwiseThreads, 0, stream, args);
}

#define GP_ENTRY(name, ...) map<Map_##name>,
cudaError_t (*const kMaps[])(const gp_map_spec &, const gp_chunk &,
                             cudaStream_t) = {GP_MAPS(GP_ENTRY)};

} // namespace
} // namespace gp

cudaError_t gp_kernel_map(const gp_map_spec *spec, const gp_chunk *chunk, cudaStream_t stream) {
    return gp::kMaps[spec->map](*spec, *chunk, stream);
}
