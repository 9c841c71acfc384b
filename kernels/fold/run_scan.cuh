// One thread's scan of its run (see common/tiling.cuh), in place in shared memory.
#pragma once

#include "../common/pairs.cuh"
#include "fold.cuh"

namespace gp {

// A run passes through registers in *stretches* of N elements, where N is kStretch unless the line
// is shorter. A `visit_nodes(apply)` argument gives the nodes before the run, nearest first.
template <class Scan> struct RunScanner {
    using Fold = typename Scan::Fold;
    using Acc = typename Scan::Acc;
    using Shape = typename Scan::Shape;
    // An ordered monoid has to read all the preceding nodes again for each stretch, so its
    // stretches are as long as registers allow.
    static constexpr int kOrderedStretch = 128 / sizeof(Acc);
    static constexpr int kStretch = Fold::kExact ? kOrderedStretch / 2 : kOrderedStretch;

    unsigned char *shared;
    const Run &run;
    const gp_fold_params &params;
    bool exclusive;

    // An exact monoid is scanned serially, starting from `initial`. An ordered one follows
    // core/order.h, and `visit_nodes` must give `initial`, if there is one, as the last node.
    template <int N, class VisitNodes>
    __device__ __forceinline__ void scan(VisitNodes visit_nodes) const {
        constexpr int kLevels = N < kStretch ? 0 : log2_of(Shape::kRun / N);
        scan_stretches<N, kLevels>(N < kStretch ? N : run.count, params, exclusive, visit_nodes,
                                   [&](int first, auto change) { transform<N>(first, change); });
    }

    // The same for `count` elements that may lie anywhere, in at most 2^Levels stretches. It calls
    // rewrite(first, change) for each in turn, which must do what transform() does.
    template <int N, int Levels, class VisitNodes, class Rewrite>
    static __device__ __forceinline__ void scan_stretches(int count, const gp_fold_params &params,
                                                          bool exclusive, VisitNodes visit_nodes,
                                                          Rewrite rewrite) {
        if constexpr (Fold::kExact)
            scan_serially<N>(count, initial_of<Acc>(params), exclusive, visit_nodes, rewrite);
        else
            scan_in_order<N, Levels>(count, params, exclusive, visit_nodes, rewrite);
    }

    // Combines further nodes into a run that was already scanned. The scan's result type must be
    // its accumulator.
    template <class VisitNodes>
    __device__ __forceinline__ void extend(VisitNodes visit_nodes) const {
#pragma unroll 1
        for (int first = 0; first < run.count; first += kStretch)
            transform<kStretch>(first, [&](Acc(&values)[kStretch]) {
                apply_nodes(values, exclusive && run.position + first == 0, visit_nodes);
            });
    }

    template <int N> __device__ __forceinline__ void read(int first, Acc (&values)[N]) const {
        const RunReader<Fold, Shape> reader{shared, run, params};
        if (run.pitch == Shape::kSize)
            reader.template lift<true>(first, values);
        else
            reader.template lift<false>(first, values);
    }

    // Replaces the elements from `first` on with what change(values) makes of them.
    template <int N, class Change>
    __device__ __forceinline__ void transform(int first, Change change) const {
        const bool dense = run.pitch == Shape::kSize;
        Acc values[N];
        read(first, values);
        change(values);
        typename Scan::Result results[N];
        lower_all(values, results);
        if (dense)
            write_run<true>(shared, run, first, results);
        else
            write_run<false>(shared, run, first, results);
    }

    template <int N> static __device__ __forceinline__ void shift_in(Acc (&values)[N], Acc first) {
        keep_branch();
#pragma unroll
        for (int k = N - 1; k > 0; k--) values[k] = values[k - 1];
        values[0] = first;
    }

    // Combines each node in turn on the left of every value. If `vacant`, values[0] is the empty
    // first value of an exclusive scan, and the first node replaces it.
    template <int N, class VisitNodes>
    static __device__ __forceinline__ void apply_nodes(Acc (&values)[N], bool vacant,
                                                       VisitNodes visit_nodes) {
        if constexpr (std::is_same_v<Acc, gp_scaled_f32> || std::is_same_v<Acc, gp_scaled_f64>) {
            // As gp_attach, with the exponents added up once for all the values.
            int64_t exponent = 0;
            if (vacant) values[0] = {1, 0};
            visit_nodes([&](Acc node) {
                exponent += node.exponent;
#pragma unroll
                for (Acc &value : values) value.fraction *= node.fraction;
            });
#pragma unroll
            for (Acc &value : values) value.exponent += exponent;
        } else {
            visit_nodes([&](Acc node) {
                values[0] = vacant ? node : Fold::combine(node, values[0]);
                vacant = false;
#pragma unroll
                for (int k = 1; k < N; k++) values[k] = Fold::combine(node, values[k]);
            });
        }
    }

  private:
    // Keeps the compiler from turning a branch into a selection for every value.
    static __device__ __forceinline__ void keep_branch() { asm volatile(""); }

    // Sums of 16-bit floats are limited by their instructions, so those are rounded in pairs. The
    // hardware's NaN is the largest int16, and a minimum turns it into ours.
    template <int N>
    __device__ __forceinline__ void lower_all(const Acc (&values)[N],
                                              typename Scan::Result (&results)[N]) const {
#if __CUDA_ARCH__ >= 800
        constexpr bool kIsHalf = std::is_same_v<Fold, Fold_add_f16>;
        if constexpr (N > 1 && (kIsHalf || std::is_same_v<Fold, Fold_add_bf16>)) {
#pragma unroll
            for (int k = 0; k < N; k += 2) {
                const unsigned pair = __vmins2(pair_of<!kIsHalf>(values[k], values[k + 1]),
                                               (kIsHalf ? GP_NAN_F16 : GP_NAN_BF16) * 0x10001U);
                memcpy(results + k, &pair, sizeof pair);
            }
        } else
#endif
        {
#pragma unroll
            for (int k = 0; k < N; k++) results[k] = Scan::lower(values[k], params);
        }
    }

    template <int N, class VisitNodes, class Rewrite>
    static __device__ __forceinline__ void scan_serially(int count, Acc before, bool exclusive,
                                                         VisitNodes visit_nodes, Rewrite rewrite) {
        visit_nodes([&](Acc node) { before = Fold::combine(node, before); });
#pragma unroll 1
        for (int first = 0; first < count; first += N)
            rewrite(first, [&](Acc(&values)[N]) {
                const Acc start = before;
#pragma unroll
                for (Acc &value : values) value = before = Fold::combine(before, value);
                if (exclusive) shift_in(values, start);
            });
    }

    // A Sklansky scan in registers, followed by the preceding nodes. Returns the stretch's own
    // total.
    template <int N, class VisitNodes>
    static __device__ __forceinline__ Acc scan_stretch(Acc (&values)[N],
                                                       const gp_fold_params &params, bool exclusive,
                                                       VisitNodes visit_nodes) {
#pragma unroll
        for (int half = 1; half < N; half *= 2)
#pragma unroll
            for (int k = 0; k < N; k++)
                if (k & half) values[k] = Fold::combine(values[(k & -half) - 1], values[k]);
        const Acc total = values[N - 1];
        if (exclusive) shift_in(values, initial_of<Acc>(params));
        apply_nodes(values, exclusive, visit_nodes);
        return total;
    }

    template <int N, int Levels, class VisitNodes, class Rewrite>
    static __device__ __forceinline__ void scan_in_order(int count, const gp_fold_params &params,
                                                         bool exclusive, VisitNodes visit_nodes,
                                                         Rewrite rewrite) {
        Ladder<Fold, Levels> earlier;
#pragma unroll 1
        for (int piece = 0; piece * N < count; piece++) {
            Acc total;
            rewrite(piece * N, [&](Acc(&values)[N]) {
                total = scan_stretch(values, params, exclusive, [&](auto apply) {
#pragma unroll
                    for (int level = 0; level < Levels; level++)
                        if (piece >> level & 1) keep_branch(), apply(earlier.nodes[level]);
                    visit_nodes(apply);
                });
            });
            const int absorbed = earlier.absorbed_by(piece);
            earlier.climb(total, absorbed, absorbed + 1);
        }
    }
};

} // namespace gp
