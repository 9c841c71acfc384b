// One thread's segmented scan of its run, in place in shared memory. It uses the stretches of
// run_scan.cuh, and never combines across a segment's end.
#pragma once

#include "run_scan.cuh"

namespace gp {

// The operator of a segmented scan, on pairs of a value and its marks (see core/segment.h).
template <class Monoid> struct Marked {
    struct Acc {
        typename Monoid::Acc value;
        unsigned marks;
    };

    static __device__ __forceinline__ Acc combine(Acc left, Acc right) {
        return {gp_reaches(left.marks, right.marks) ? Monoid::combine(left.value, right.value)
                                                    : right.value,
                gp_join_marks(left.marks, right.marks)};
    }
};

// Whether `ends` has no bit at the positions [first, end).
__device__ __forceinline__ bool is_whole(unsigned ends, int first, int end) {
    return (ends & ((1U << end) - (1U << first))) == 0;
}

// A segmented Sklansky scan in registers.
template <class Monoid, class Acc, int N>
__device__ __forceinline__ void scan_segments(Acc (&values)[N], unsigned ends) {
#pragma unroll
    for (int half = 1; half < N; half *= 2)
#pragma unroll
        for (int k = 0; k < N; k++)
            if ((k & half) && is_whole(ends, (k & -half) - 1, k))
                values[k] = Monoid::combine(values[(k & -half) - 1], values[k]);
}

// A `visit_lead(apply)` argument gives the values of the earlier nodes that belong to the run's
// first segment, nearest first.
template <class Scan> struct RunSegments {
    using Fold = typename Scan::Fold;
    using Acc = typename Scan::Acc;
    using Node = typename Marked<Fold>::Acc;
    static constexpr int kRun = Scan::Shape::kRun, kStretch = kRun / 2;

    RunScanner<Scan> scanner;
    uint64_t ends; // bit k is set if element k of the run ends a segment

    // Scans as if the run began a segment, and gives its node.
    __device__ __forceinline__ Node scan() const {
        Node node{{}, GP_CLOSED};
#pragma unroll 1
        for (int first = 0; first < kRun; first += kStretch)
            scanner.template transform<kStretch>(first, [&](Acc(&values)[kStretch]) {
                const unsigned bits = unsigned(ends >> first);
                const Node before = node;
                node = scan_stretch(values, bits, before);
                if (scanner.exclusive) shift_in_starts(values, bits, before);
            });
        return with_marks(node);
    }

    // Likewise, but keeps only the value at each end, and packs those totals at the start of the
    // run.
    __device__ __forceinline__ Node reduce() const {
        Node node{{}, GP_CLOSED};
        unsigned next = 0;
#pragma unroll 1
        for (int first = 0; first < kRun; first += kStretch) {
            Acc values[kStretch];
            const unsigned bits = unsigned(ends >> first);
            scanner.read(first, values);
            node = scan_stretch(values, bits, node);
            if (bits == 0) continue;
#pragma unroll
            for (int k = 0; k < kStretch; k++)
                if (bits >> k & 1)
                    total_at(scanner.run.offset ^ next) = values[k], next += scanner.run.pitch;
        }
        return with_marks(node);
    }

    __device__ Acc &total_at(unsigned offset) const {
        return *reinterpret_cast<Acc *>(scanner.shared + offset);
    }

    // After scan(): combines the earlier nodes into the values of the run's first segment. In a
    // tile that `is_endless`, those are all its values.
    template <class VisitLead>
    __device__ __forceinline__ void extend(bool is_endless, VisitLead visit_lead) const {
        constexpr int N = kStretch / 2;
        const int open = ends == 0 ? kRun : __ffsll(ends);
#pragma unroll 1
        for (int first = 0; first < open; first += N)
            scanner.template transform<N>(first, [&](Acc(&values)[N]) {
                const bool vacant = scanner.exclusive && first == 0;
                if (std::is_same_v<Acc, float> && is_endless)
                    return scanner.apply_nodes(values, vacant, visit_lead);
                Acc joined[N];
                memcpy(joined, values, sizeof values);
                scanner.apply_nodes(joined, vacant, visit_lead);
#pragma unroll
                for (int k = 0; k < N; k++)
                    if (k < open - first) values[k] = joined[k];
            });
    }

    // After reduce(): combines the earlier nodes into the run's first total.
    template <class VisitLead>
    __device__ __forceinline__ void complete(VisitLead visit_lead) const {
        Acc total = total_at(scanner.run.offset);
        visit_lead([&](Acc node) { total = Fold::combine(node, total); });
        total_at(scanner.run.offset) = total;
    }

  private:
    // `before` and the result are the run's node before and after this stretch. Of their marks,
    // only GP_CLOSED is valid.
    __device__ __forceinline__ Node scan_stretch(Acc (&values)[kStretch], unsigned bits,
                                                 Node before) const {
        scan_segments<Fold>(values, bits);
        if ((before.marks & GP_CLOSED) == 0) {
#pragma unroll
            for (int k = 0; k < kStretch; k++)
                if (is_whole(bits, 0, k)) values[k] = Fold::combine(before.value, values[k]);
        }
        return {values[kStretch - 1], bits >> (kStretch - 1) & GP_CLOSED};
    }

    __device__ __forceinline__ Node with_marks(Node last) const {
        return {last.value, gp_marks_of(__popcll(ends), last.marks & GP_CLOSED)};
    }

    __device__ __forceinline__ void shift_in_starts(Acc (&values)[kStretch], unsigned bits,
                                                    Node before) const {
        const Acc start = initial_of<Acc>(scanner.params);
        scanner.shift_in(values, before.marks & GP_CLOSED ? start : before.value);
#pragma unroll
        for (int k = 1; k < kStretch; k++)
            if (bits >> (k - 1) & 1) values[k] = start;
    }
};

} // namespace gp
