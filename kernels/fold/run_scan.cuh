// One thread's scan of its run (see common/tiling.cuh), in place in shared memory.
#pragma once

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
        if constexpr (Fold::kExact)
            scan_serially<N>(visit_nodes);
        else
            scan_in_order<N>(visit_nodes);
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
#pragma unroll
        for (int k = 0; k < N; k++) results[k] = Scan::lower(values[k], params);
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

    template <int N> __device__ int end() const { return N < kStretch ? N : run.count; }

    template <int N, class VisitNodes>
    __device__ __forceinline__ void scan_serially(VisitNodes visit_nodes) const {
        Acc before = initial_of<Acc>(params);
        visit_nodes([&](Acc node) { before = Fold::combine(node, before); });
#pragma unroll 1
        for (int first = 0; first < end<N>(); first += N)
            transform<N>(first, [&](Acc(&values)[N]) {
                const Acc start = before;
#pragma unroll
                for (Acc &value : values) value = before = Fold::combine(before, value);
                if (exclusive) shift_in(values, start);
            });
    }

    // A Sklansky scan in registers, followed by the preceding nodes. Returns the stretch's own
    // total.
    template <int N, class VisitNodes>
    __device__ __forceinline__ Acc scan_stretch(Acc (&values)[N], VisitNodes visit_nodes) const {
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

    template <int N, class VisitNodes>
    __device__ __forceinline__ void scan_in_order(VisitNodes visit_nodes) const {
        constexpr int kLevels = N < kStretch ? 0 : log2_of(Shape::kRun / N);
        Acc earlier[most(kLevels, 1)] = {}; // the nodes of the stretches, by level
#pragma unroll 1
        for (int piece = 0; piece * N < end<N>(); piece++) {
            Acc total;
            transform<N>(piece * N, [&](Acc(&values)[N]) {
                total = scan_stretch(values, [&](auto apply) {
#pragma unroll
                    for (int level = 0; level < kLevels; level++)
                        if (piece >> level & 1) keep_branch(), apply(earlier[level]);
                    visit_nodes(apply);
                });
            });
#pragma unroll
            for (int level = 0; level < kLevels; level++) {
                if ((piece >> level & 1) == 0) {
                    earlier[level] = total;
                    break;
                }
                total = Fold::combine(earlier[level], total);
            }
        }
    }
};

} // namespace gp
