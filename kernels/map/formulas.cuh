// The fused formulas of core/formula.h, applied to the items that a thread holds.
#pragma once

#include "../common/basics.cuh"
#include "core/formula.h"

namespace gp {

template <gp_dtype> struct Formulas;

#define GP_FORMULAS_OF(dtype, name, stored, ...)                                                   \
    template <> struct Formulas<dtype> {                                                           \
        using Operand = stored;                                                                    \
        Operand p[GP_FORMULA_PARAMETERS];                                                          \
        __device__ explicit Formulas(const gp_fused_formula &formula) {                            \
            _Pragma("unroll") for (int k = 0; k < GP_FORMULA_PARAMETERS; k++) p[k] =               \
                *reinterpret_cast<const Operand *>(&formula.parameters[k]);                        \
        }                                                                                          \
        __device__ uint8_t compare(gp_formula_kind kind, Operand a, Operand b) const {             \
            return gp_compare_##name(kind, a, b, p);                                               \
        }                                                                                          \
        __device__ Operand transform(gp_formula_kind kind, Operand a) const {                      \
            return gp_transform_##name(kind, a, p);                                                \
        }                                                                                          \
    };
GP_FORMULA_TYPES(GP_FORMULAS_OF)

// Calls apply(kind) for a formula that does not compare. Each kind gets a call of its own, in which
// it is a constant.
template <class Apply>
__device__ __forceinline__ void with_transform(gp_formula_kind kind, Apply apply) {
    if (kind == GP_REPLACE)
        apply(GP_REPLACE);
    else if (kind == GP_ROUND_RIGHT)
        apply(GP_ROUND_RIGHT);
    else
        apply(GP_ROUND_LEFT);
}

} // namespace gp
