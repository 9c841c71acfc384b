// Fused formulas. They load and store as the maps do.
#include "../common/elementwise_tile.cuh"
#include "formulas.cuh"

namespace gp {
namespace {

struct FormulaArgs {
    Elements elements;
    Route in[2], out; // the second has no data unless it is an input
    gp_fused_formula formula;
};

template <gp_dtype Dtype> constexpr int kPack = 16 / sizeof(typename Formulas<Dtype>::Operand);
template <gp_dtype Dtype> using TileOf = ElementwiseTile<kPack<Dtype>, 2>;

template <gp_dtype Dtype, bool Compares>
__global__ void __launch_bounds__(kElementwiseThreads)
    formula_tiles(const __grid_constant__ FormulaArgs args) {
    constexpr int kItems = TileOf<Dtype>::kItems;
    const TileOf<Dtype> tile(args.elements);
    const Formulas<Dtype> formulas(args.formula);
    typename Formulas<Dtype>::Operand a[kItems] = {};
    tile.load(args.in[0], a);
    if constexpr (Compares) {
        typename Formulas<Dtype>::Operand b[kItems];
#pragma unroll
        for (auto &item : b) item = formulas.p[GP_FORMULA_PARAMETERS - 1];
        if (args.in[1].data != nullptr) tile.load(args.in[1], b);
        uint8_t results[kItems];
#pragma unroll
        for (int k = 0; k < kItems; k++)
            results[k] = formulas.compare(args.formula.kind, a[k], b[k]);
        tile.store(args.out, results);
    } else {
        with_transform(args.formula.kind, [&](gp_formula_kind kind) {
#pragma unroll
            for (auto &item : a) item = formulas.transform(kind, item);
        });
        tile.store(args.out, a);
    }
}

template <gp_dtype Dtype>
cudaError_t formula_as(const gp_fused_formula &formula, const gp_chunk &chunk,
                       cudaStream_t stream) {
    const bool compares = GP_FORMULA_COMPARES(formula.kind);
    const int size = gp_dtype_size(Dtype), result_size = compares ? 1 : size;
    const Elements elements(chunk.extent);
    FormulaArgs args{elements, {}, elements.route(chunk.out, result_size), formula};
    args.elements.dense = args.out.is_dense(result_size * kPack<Dtype>);
    for (int k = 0; k <= formula.has_second_input; k++) {
        args.in[k] = elements.route(chunk.in[k], size);
        args.elements.dense &= args.in[k].is_dense(size * kPack<Dtype>);
    }
    return launch(compares ? formula_tiles<Dtype, true> : formula_tiles<Dtype, false>,
                  gp_ceil_div(elements.count, TileOf<Dtype>::kTile), kElementwiseThreads, 0, stream,
                  args);
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_formula(const gp_fused_formula *formula, const gp_chunk *chunk,
                              cudaStream_t stream) {
#define GP_CASE(tag, ...)                                                                          \
    if (formula->dtype == (tag)) return gp::formula_as<tag>(*formula, *chunk, stream);
    GP_FORMULA_TYPES(GP_CASE)
    return cudaErrorInvalidValue;
}
