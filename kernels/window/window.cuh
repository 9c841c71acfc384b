// The folds of core/window.h as types, and what their kernels share.
#pragma once

#include "../common/launch.cuh"
#include "core/window.h"

namespace gp {

#define GP_WINDOW_TYPE(name, bits, result_bits)                                                    \
    struct Window_##name {                                                                         \
        using Acc = gp_window_##name;                                                              \
        using Element = uint##bits##_t;                                                            \
        using Result = uint##result_bits##_t;                                                      \
        GP_FORWARD(none, gp_no_##name)                                                             \
        GP_FORWARD(with, gp_with_##name)                                                           \
        GP_FORWARD(make_leaf, gp_make_leaf_##name)                                                 \
        GP_FORWARD(make_node, gp_make_node_##name)                                                 \
        GP_FORWARD(climb, gp_climb_##name)                                                         \
        GP_FORWARD(range, gp_range_##name)                                                         \
        GP_FORWARD(result_of, gp_result_##name##_of)                                               \
        GP_FORWARD(roll, gp_roll_##name)                                                           \
        GP_FORWARD(store_group, gp_store_group_##name)                                             \
    };
#define GP_FORWARD(method, function)                                                               \
    template <class... Args> static __device__ __forceinline__ auto method(Args... args) {         \
        return function(args...);                                                                  \
    }
GP_WINDOW_FOLDS(GP_WINDOW_TYPE)

struct WindowArgs {
    gp_rolling spec;
    gp_chunk chunk;
    char *forest;
    gp_positions steps; // that the kernel takes along every line: groups, climbs or positions
    int64_t node_size;  // from which a climb starts
    int column_bits;    // of the neighbouring columns that a block takes
    unsigned strips;    // of that many columns, or else the tiles of a row
    int tile_groups;
    gp_positions inside; // of gp_inside_groups

    __device__ bool is_inside(int64_t group) const {
        return group >= inside.first && group < inside.end;
    }

    template <class Fold> __device__ gp_tree tree(int64_t outer, int64_t inner) const {
        return gp_tree_of(&spec, &chunk, forest, sizeof(typename Fold::Acc), outer, inner);
    }
};

} // namespace gp
