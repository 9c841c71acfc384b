// Fixed windows along long rows. A block stages a *tile* of groups in shared memory, and a thread
// takes each group. If a window is *near*, the block stages all of it and builds its own tree, so
// the row is read once. Otherwise it stages the windows' two ends, and an earlier pass made the
// tree.
#pragma once

#include "../common/async.cuh"
#include "window.cuh"

namespace gp {

template <class Fold> struct RowTile {
    using Element = typename Fold::Element;
    static constexpr int kWidest = most(sizeof(Element), sizeof(typename Fold::Result));
    static constexpr int kThreads = 1024 / kWidest, kPositions = kThreads * GP_GROUP;
    // That a multiprocessor should hold.
    __host__ __device__ static constexpr int blocks(bool is_near) {
        return blocks_that_fit(sizeof(typename Fold::Acc) <= 8    ? (is_near ? 6 : 5)
                               : sizeof(typename Fold::Acc) <= 16 ? 5
                                                                  : 2,
                               kThreads);
    }
    // Room for this many elements at any alignment.
    __host__ __device__ static constexpr int room(int64_t count, int size = sizeof(Element)) {
        return int(count * size + 31) / 16 * 16;
    }
    static constexpr int kEndBytes = room(kPositions + 2 * GP_GROUP, kWidest);

    __host__ __device__ static int64_t near_element_bytes(const gp_rolling &r) {
        return most(room(kPositions + gp_window_length(&r)), room(kPositions, kWidest));
    }
    static size_t near_bytes(const gp_rolling &r, bool has_tree) {
        const int64_t groups = kThreads + gp_window_length(&r) / GP_GROUP + 2;
        return near_element_bytes(r) + (has_tree ? 2 * groups * sizeof(typename Fold::Acc) : 0);
    }
    static bool is_near(const gp_rolling &r) {
        return gp_window_length(&r) <= kPositions && near_bytes(r, true) <= 48 * 1024;
    }
};

// A place in shared memory for some positions of a line, at which 16 bytes are aligned where the
// line's are.
template <class T>
__device__ __forceinline__ gp_line place_for(gp_line line, gp_positions at, unsigned char *shared) {
    at.first = gp_min(gp_max(at.first, line.at.first), line.at.end);
    at.end = gp_max(gp_min(at.end, line.at.end), at.first);
    return {reinterpret_cast<char *>(shared) + uintptr_t(gp_address_in(line, at.first)) % 16,
            sizeof(T), at};
}

// Between such a place and the line. A load has arrived after wait_for_loads().
template <class T, int kThreads, bool kLoads>
__device__ __forceinline__ void move_staged(gp_line line, gp_line staged) {
    constexpr int kVector = 16 / sizeof(T);
    const int count = int(staged.at.end - staged.at.first);
    char *global = gp_address_in(line, staged.at.first);
    const int head =
        line.stride == sizeof(T) ? min(int(-uintptr_t(global) % 16 / sizeof(T)), count) : count;
    const int vectors = (count - head) / kVector;
#pragma unroll 4
    for (int k = threadIdx.x; k < vectors; k += kThreads) {
        uint4 *near = reinterpret_cast<uint4 *>(staged.data + head * sizeof(T)) + k;
        uint4 *far = reinterpret_cast<uint4 *>(global + head * sizeof(T)) + k;
        if (kLoads)
            start_copy(near, far);
        else
            *far = *near;
    }
#pragma unroll 4
    for (int k = threadIdx.x; k < count - vectors * kVector; k += kThreads) {
        const int at = k < head ? k : k + vectors * kVector;
        T *near = reinterpret_cast<T *>(staged.data) + at,
          *far = reinterpret_cast<T *>(global + at * line.stride);
        if (kLoads)
            *near = *far;
        else
            *far = *near;
    }
}

template <class Fold>
__device__ __forceinline__ gp_line stage(gp_line line, gp_positions at, unsigned char *shared) {
    const gp_line staged = place_for<typename Fold::Element>(line, at, shared);
    move_staged<typename Fold::Element, RowTile<Fold>::kThreads, true>(line, staged);
    return staged;
}

// The tree of a staged line, up to nodes of `largest` groups. It ends with a barrier.
template <class Fold>
__device__ __forceinline__ gp_tree build_tree(gp_line staged, int largest, unsigned char *shared,
                                              const gp_window_params *params) {
    constexpr int kThreads = RowTile<Fold>::kThreads;
    const gp_tree tree{reinterpret_cast<char *>(shared), sizeof(typename Fold::Acc),
                       gp_groups_of(staged.at)};
    const int count = int(tree.groups.end - tree.groups.first);
#pragma unroll 1
    for (int k = threadIdx.x; k < count; k += kThreads)
        Fold::make_leaf(staged, tree, tree.groups.first + k, params);
    __syncthreads();
#pragma unroll 1
    for (int size = 2; size <= largest; size *= 2) {
        const int skipped = int(-tree.groups.first) & (size - 1);
#pragma unroll 1
        for (int k = skipped + threadIdx.x * size; k + size <= count; k += kThreads * size)
            Fold::make_node(tree, tree.groups.first + k, int64_t(size));
        __syncthreads();
    }
    return tree;
}

// The lowest levels of the trees in global memory. A step is an aligned tile.
template <class Fold>
__global__ void __launch_bounds__(RowTile<Fold>::kThreads)
    grow_rows(const __grid_constant__ WindowArgs args) {
    using Shape = RowTile<Fold>;
    using Acc = typename Fold::Acc;
    extern __shared__ __align__(16) unsigned char shared[];
    const int64_t outer = blockIdx.x / args.strips,
                  first = (args.steps.first + blockIdx.x % args.strips) * Shape::kPositions;
    const gp_line staged = stage<Fold>(gp_input_line(&args.spec, &args.chunk, outer, 0),
                                       {first, first + Shape::kPositions}, shared);
    // Some places have no node, at the ends of the line and after the last leaf.
    constexpr int kTreeVectors = 2 * Shape::kThreads * sizeof(Acc) / sizeof(uint4);
    for (int k = threadIdx.x; k < kTreeVectors; k += Shape::kThreads)
        reinterpret_cast<uint4 *>(shared + Shape::kEndBytes)[k] = {};
    wait_for_loads();
    const gp_tree own =
        build_tree<Fold>(staged, Shape::kThreads, shared + Shape::kEndBytes, &args.spec.params);
    Acc *nodes =
        reinterpret_cast<Acc *>(gp_node_in(args.tree<Fold>(outer, 0), own.groups.first, 1));
    for (int k = threadIdx.x; k < int(gp_node_count(own.groups)); k += Shape::kThreads)
        nodes[k] = reinterpret_cast<const Acc *>(own.nodes)[k];
}

template <class Fold, bool kIsNear>
__global__ void __launch_bounds__(RowTile<Fold>::kThreads, RowTile<Fold>::blocks(kIsNear))
    roll_rows(const __grid_constant__ WindowArgs args) {
    using Shape = RowTile<Fold>;
    using Result = typename Fold::Result;
    extern __shared__ __align__(16) unsigned char shared[];
    const gp_rolling *r = &args.spec;
    const int64_t outer = blockIdx.x / args.strips,
                  first_group =
                      args.steps.first + int64_t(blockIdx.x % args.strips) * args.tile_groups;
    const int64_t end_group = gp_min(first_group + args.tile_groups, args.steps.end),
                  group = first_group + threadIdx.x;
    const gp_positions ends{first_group * GP_GROUP, end_group * GP_GROUP};
    const int64_t halo = gp_window_length(r) - 1;
    const gp_line line = gp_input_line(r, &args.chunk, outer, 0);
    const gp_line early = stage<Fold>(
        line, {ends.first - halo, kIsNear ? ends.end : ends.end - halo + 2 * GP_GROUP}, shared);
    const gp_line late = kIsNear ? early : stage<Fold>(line, ends, shared + Shape::kEndBytes);
    wait_for_loads();
    gp_tree tree = kIsNear ? gp_tree{reinterpret_cast<char *>(shared), sizeof(typename Fold::Acc)}
                           : args.tree<Fold>(outer, 0);
    if (kIsNear && args.node_size > 0)
        tree = build_tree<Fold>(early, int(args.node_size), shared + Shape::near_element_bytes(*r),
                                &r->params);

    // A far core has elements outside its tree only at its start, unless the line cuts it short.
    typename Fold::Acc totals[GP_GROUP];
    constexpr gp_reading kReading = kIsNear ? GP_ALL_NEAR : GP_TREE_FAR;
    const bool is_inside = args.is_inside(group);
    if (group < end_group) {
        if (is_inside)
            Fold::roll(r, early, early, late, tree, line.at, group, true, kReading, totals);
        else
            Fold::roll(r, early, kIsNear ? early : line, late, tree, line.at, group, false,
                       kReading, totals);
    }
    __syncthreads();
    const gp_line out = gp_output_line(r, &args.chunk, outer, 0);
    const gp_line results =
        place_for<Result>(out, {ends.first - r->after, ends.end - r->after}, shared);
    if (group < end_group) {
        if (is_inside)
            Fold::store_group(r, results, group, true, totals);
        else
            Fold::store_group(r, results, group, false, totals);
    }
    __syncthreads();
    move_staged<Result, Shape::kThreads, false>(out, results);
}

} // namespace gp
