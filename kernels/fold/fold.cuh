// What the reductions and scans share: the tables of core/fold.h as C++ types, the reduction of one
// thread's run (see common/tiling.cuh), and the carry between chunks.
#pragma once

#include "../common/tile.cuh"
#include "../common/words.cuh"
#include "core/order.h"

namespace gp {

#define GP_MONOID_TYPE(name, ...)                                                                  \
    struct Monoid_##name {                                                                         \
        using Acc = gp_acc_##name;                                                                 \
        static constexpr bool kExact = gp_exact_##name, kRecurs = gp_recurs_##name;                \
        static __device__ __forceinline__ Acc combine(Acc a, Acc b) {                              \
            return gp_combine_##name(a, b);                                                        \
        }                                                                                          \
        static __device__ __forceinline__ void finish(void *out, Acc a, const gp_fold_params &p) { \
            gp_finish_##name(out, a, &p);                                                          \
        }                                                                                          \
    };
GP_MONOIDS(GP_MONOID_TYPE)

#define GP_FOLD_TYPE(name, element, operands, monoid, ...)                                         \
    struct Fold_##name : Monoid_##monoid {                                                         \
        using Monoid = Monoid_##monoid;                                                            \
        using Element = element;                                                                   \
        static constexpr int kOperands = operands;                                                 \
        static __device__ __forceinline__ Acc lift(Element x, Element y, int at,                   \
                                                   const gp_fold_params &p) {                      \
            return gp_lift_##name(x, y, at, &p);                                                   \
        }                                                                                          \
    };
GP_FOLDS(GP_FOLD_TYPE)

// The fold whose elements are already accumulators.
template <class M> struct Partials : M {
    using Monoid = M;
    using Element = typename M::Acc;
    static constexpr int kOperands = 1;
    static __device__ __forceinline__ Element lift(Element x, Element, int,
                                                   const gp_fold_params &) {
        return x;
    }
};

template <class T, class... Others> constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

template <class Fold>
constexpr bool kMakesMoments = kIsOneOf<Fold, Fold_moments_f32, Fold_moments_f64, Fold_moments64>;

template <class Fold> constexpr bool kIsMasked = false;
#define GP_MASKED_TYPE(name, ...) template <> inline constexpr bool kIsMasked<Fold_##name> = true;
GP_MASKED_FOLDS(GP_MASKED_TYPE)

// Whether each combination takes an exp, which makes it long.
template <class Fold, class Acc = typename Fold::Acc>
constexpr bool kTakesExp =
    kIsOneOf<Acc, gp_exp_sum_f32, gp_exp_sum_f64, gp_weighted_f32, gp_weighted_f64>;

// Reduces the first `count` items pairwise, in the order of core/order.h.
template <class Fold, class Acc, int N>
__device__ __forceinline__ Acc tree_of(Acc (&items)[N], int count) {
#pragma unroll
    for (int half = 1; half < N; half *= 2)
#pragma unroll
        for (int k = 0; k < N; k += 2 * half)
            if (k + half < count) items[k] = Fold::combine(items[k], items[k + half]);
    return items[0];
}

// The nodes (see core/order.h) of the pieces that one thread has been through, by level. Constant
// indices keep them in registers. In local memory they would cost a sum 7% on an H100.
template <class Monoid, int Levels> struct Ladder {
    using Acc = typename Monoid::Acc;
    Acc nodes[most(Levels, 1)] = {};

    // The levels of the nodes that join a piece's total, to make the node that ends with it.
    static __device__ int absorbed_by(int piece) { return piece & ~(piece + 1); }

    // Combines into a total the nodes whose levels are set in `levels`, nearest first. If `kept` is
    // the bit of a level, the result becomes the node there.
    __device__ __forceinline__ Acc climb(Acc total, int levels, int kept = 0) {
#pragma unroll
        for (int level = 0; level < Levels; level++) {
            if (levels >> level & 1) total = Monoid::combine(nodes[level], total);
            if (kept == 1 << level) nodes[level] = total;
        }
        return total;
    }
};

// Reads runs of a tile in shared memory. A second operand's tile follows the first.
//
// Runs in tiles of several columns are usually reduced by compact loops. `InColumns` promises such
// a tile, and unrolls its runs as if they were dense.
template <class Fold, class Shape, bool InColumns = false> struct RunReader {
    using Acc = typename Fold::Acc;
    const unsigned char *shared;
    const Run &run;
    const gp_fold_params &params;

    // Reads N elements of the run as accumulators. The positions given to Fold::lift count from the
    // start of the run, which keeps them compile-time constants.
    template <bool Dense, int N>
    __device__ __forceinline__ void lift(int first, Acc (&out)[N]) const {
        typename Fold::Element x[N], y[N];
        read_run<Shape, Dense>(shared, run, first, x);
        const bool has_second = Fold::kOperands == 2 && (!kIsMasked<Fold> || params.has_mask);
        read_run<Shape, Dense>(shared + has_second * Shape::kBytes, run, first, y);
#pragma unroll
        for (int k = 0; k < N; k++) out[k] = Fold::lift(x[k], y[k], first + k, params);
    }

    // Reduces the run, which must have at least one element.
    __device__ __forceinline__ Acc total() const {
        const int uneven = run.count & (kTakesExp<Fold> ? Shape::kVector - 1 : run.count - 1);
        bool dense =
            (InColumns || run.pitch == Shape::kSize) && run.count >= Shape::kVector && uneven == 0;
        return dense ? tree<true, Shape::kRun>(0) : tree<false, Shape::kRun>(0);
    }

    // The same for a run of at most N elements, in less code and more time.
    template <int N> __device__ __forceinline__ Acc sparse_total() const {
        return tree<false, N>(0);
    }

  private:
    // The most elements to unroll. Wide accumulators and exps take long to combine, so a loop costs
    // them little, and unrolling much. Dense runs of moments are unrolled anyway, because their
    // counts are then constants, which saves the divisions.
    static constexpr int kUnrolled = kTakesExp<Fold>    ? 2 * Shape::kVector
                                     : sizeof(Acc) > 16 ? 4
                                                        : 32;
    static constexpr int kUnrolledIfDense = kMakesMoments<Fold> ? 32 : kUnrolled;

    // `Whole` promises that all N elements exist. A dense run has a power-of-two count, or if only
    // two vectors are unrolled, any whole number of those.
    template <bool Dense, int N, bool Whole = false>
    __device__ __forceinline__ Acc tree(int first) const {
        constexpr int kLeaf = Dense ? Shape::kVector : 4;
        if constexpr (N <= kLeaf) {
            return leaf<Dense, N>(first);
        } else if constexpr (N > (Dense ? kUnrolledIfDense : kUnrolled / 2)) {
            Acc sum{};
#pragma unroll 1
            for (int at = first; at < min(first + N, run.count); at += N / 2) {
                Acc half = tree<Dense, N / 2>(at);
                sum = at == first ? half : Fold::combine(sum, half);
            }
            return sum;
        } else {
            Acc left = tree<Dense, N / 2, Whole>(first);
            if (!Whole && run.count <= first + N / 2) return left;
            return Fold::combine(left, tree<Dense, N / 2, Dense>(first + N / 2));
        }
    }

    template <bool Dense, int N> __device__ __forceinline__ Acc leaf(int first) const {
        if constexpr (Dense && ByWords<Fold>::kExists) {
            typename Fold::Element elements[N];
            unsigned words[sizeof elements / 4], state = 0;
            read_run<Shape, Dense>(shared, run, first, elements);
            memcpy(words, elements, sizeof words);
            if constexpr (std::is_same_v<Acc, gp_best32>) {
#pragma unroll
                for (int k = 0; k < N; k += 4 / Shape::kSize)
                    state = ByWords<Fold>::take(words[k * Shape::kSize / 4], state, params, k);
                return ByWords<Fold>::total(state, params, first);
            } else {
#pragma unroll
                for (unsigned word : words) state = ByWords<Fold>::take(word, state, params);
                return ByWords<Fold>::total(state, params);
            }
        }
        Acc items[N];
        lift<Dense && !InColumns>(first, items);
        return tree_of<Fold>(items, Dense ? N : run.count - first);
    }
};

template <class Acc> __device__ __forceinline__ Acc initial_of(const gp_fold_params &params) {
    Acc initial{};
    memcpy(&initial, &params.initial, least(sizeof initial, sizeof params.initial));
    return initial;
}

// Stores an accumulator with its padding. Readers load whole vectors, so no byte may stay
// unwritten.
template <class Acc> __device__ __forceinline__ void store_whole(void *to, Acc value) {
    if constexpr (sizeof(Acc) % kVectorBytes != 0) {
        *static_cast<Acc *>(to) = value;
    } else {
        Unit<sizeof(Acc)> words;
        memcpy(&words, &value, sizeof value);
#pragma unroll
        for (uint32_t &word : words.item) asm volatile("" : "+r"(word));
        *static_cast<decltype(words) *>(to) = words;
    }
}

// The *carry*: the nodes of a line's earlier chunks, kept by level (see core/order.h).
template <class Acc> struct Carry {
    Acc *nodes;
    int64_t piece, lines;
    bool last;

    explicit Carry(const gp_chunk &chunk)
        : nodes(static_cast<Acc *>(chunk.carry)), piece(chunk.piece), lines(chunk.extent[GP_INNER]),
          last(chunk.last) {}

    // Calls apply(node) for the nodes of `line` whose levels are set in `levels`, nearest first.
    template <class Apply>
    __device__ __forceinline__ void visit(int64_t line, int64_t levels, Apply apply) const {
#pragma unroll 1
        for (; levels != 0; levels = gp_next_node(levels))
            apply(nodes[gp_lowest_bit(levels) * lines + line]);
    }

    // The same for all the nodes of `line`, farthest first.
    template <class Apply>
    __device__ __forceinline__ void visit_from_farthest(int64_t line, Apply apply) const {
#pragma unroll 1
        for (int64_t levels = piece; levels != 0; levels -= gp_floor_pow2(levels))
            apply(nodes[(gp_bit_length(levels) - 1) * lines + line]);
    }

    // Given this chunk's total, stores the node that ends with it, for later chunks.
    template <class Monoid> __device__ __forceinline__ void pass_on(int64_t line, Acc total) const {
        visit(line, piece & ~(piece + 1), [&](Acc node) { total = Monoid::combine(node, total); });
        store_whole(nodes + gp_node_level(piece) * lines + line, total);
    }
};

} // namespace gp
