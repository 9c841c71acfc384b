// Expands every monoid and fold into the loops of loops.h.
#include "cpu/loops.h"

#include "cpu/internal.h"
#include "cpu/lanes.h"

#define UNROLLED _Pragma("GCC unroll 64")

// How many accumulators share a register in lanes.h, or 0. The compiler drops what does not apply.
#define IS(monoid, other) (MONOID_##monoid == MONOID_##other)
#define MULTIPLIES(monoid) (IS(monoid, plain_f32) || IS(monoid, plain_f64))
#define LANES(monoid)                                                                              \
    (IS(monoid, add_f32) || IS(monoid, plain_f32)) * GP_LANES_f32 +                                \
        (IS(monoid, add_f64) || IS(monoid, plain_f64)) * GP_LANES_f64

#define MONOIDS(X) GP_MONOIDS(X) GP_PLAIN_MONOIDS(X)
#define FOLDS(X) GP_FOLDS(X) GP_PLAIN_FOLDS(X)
#define SCAN_FOLDS(X) GP_SCAN_FOLDS(X) GP_POSITION_FOLDS(X) GP_PLAIN_SCANS(X)

#define MONOID_TAG(name, ...) MONOID_##name,
enum { MONOIDS(MONOID_TAG) };
#define MONOID_OF(name, element, operands, monoid, ...) MONOID_OF_##name = MONOID_##monoid,
enum { FOLDS(MONOID_OF) };

GP_INLINE void total_lanes(int lanes, bool multiplies, void *totals, const void *values) {
    if (lanes == GP_LANES_f32) gp_total_lanes_f32(totals, values, multiplies);
    if (lanes == GP_LANES_f64) gp_total_lanes_f64(totals, values, multiplies);
}

GP_INLINE void scan_lanes(int lanes, bool multiplies, void *values) {
    if (lanes == GP_LANES_f32) gp_scan_lanes_f32(values, multiplies);
    if (lanes == GP_LANES_f64) gp_scan_lanes_f64(values, multiplies);
}

// PICK(X_##monoid, usual) gives `usual`, unless the monoid has such a macro. That starts with a
// comma, which shifts its own choice into second place.
#define SECOND(first, second, ...) second
#define PICK(...) SECOND(__VA_ARGS__, )

// The clones of a loop that combines accumulators. An exp needs the FMA instruction.
#define FUSES_exp_sum_f32 , GP_FUSED
#define FUSES_exp_sum_f64 , GP_FUSED
#define FUSES_weighted_f32 , GP_FUSED
#define FUSES_weighted_f64 , GP_FUSED
#define CLONES(monoid) PICK(FUSES_##monoid, GP_VECTORISED)

// ---- Monoids ----

// clang-format off
// A scan combines a value with many nodes in turn. For real products it is enough to normalise the
// node (AS_NODE), and the value's fraction can be left to grow (see core/scaled.h).
#define ATTACH(name, node, value)                                                                  \
    _Generic((node), gp_scaled_f32: gp_attach_f32, gp_scaled_f64: gp_attach_f64,                   \
             default: gp_combine_##name)(node, value)
#define AS_NODE(name, value)                                                                       \
    _Generic((value), gp_scaled_f32: gp_rescale_f32, gp_scaled_f64: gp_rescale_f64,                \
             default: same_##name)(value)

// Where lines are short, finishing is much of the work. So the usual results have loops that know
// their dtype and stride, and vectorise. Keys need only the size of theirs.
// `keys` is how many a result has, or 0.
#define FINISH_DENSE(name, known, keys)                                                            \
    if (stride == (int64_t)gp_dtype_size(known) * ((keys) + !(keys)) &&                            \
        ((keys) ? p.key.size == gp_dtype_size(known) : p.dtype == (known))) {                      \
        p.dtype = known;                                                                           \
        p.key.size = gp_dtype_size(known);                                                         \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++)                                         \
            gp_finish_##name(out + k * p.key.size * ((keys) + !(keys)),                            \
                             ((const gp_acc_##name *)totals)[k], &p);                              \
        return;                                                                                    \
    }
#define DENSE_add_f32 , FINISH_DENSE(add_f32, GP_F32, 0)
#define DENSE_add_f64 , FINISH_DENSE(add_f64, GP_F64, 0)
#define DENSE_plain_f32 , FINISH_DENSE(plain_f32, GP_F32, 0)
#define DENSE_plain_f64 , FINISH_DENSE(plain_f64, GP_F64, 0)
#define DENSE_add_u64 , FINISH_DENSE(add_u64, GP_I64, 0) FINISH_DENSE(add_u64, GP_U64, 0)           \
    if (stride == 1 && p.dtype == GP_BOOL) { /* `any` and `all`, compared as integers */           \
        const bool is_all = p.ending == GP_END_ALL;                                                \
        const uint64_t false_or_all = is_all ? (uint64_t)p.divisor : 0;                            \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++)                                         \
            out[k] = (char)((((const uint64_t *)totals)[k] == false_or_all) == is_all);            \
        return;                                                                                    \
    }
#define DENSE_mul_u64 , FINISH_DENSE(mul_u64, GP_I64, 0) FINISH_DENSE(mul_u64, GP_U64, 0)
#define DENSE_max_u32 , FINISH_DENSE(max_u32, GP_U8, 1) FINISH_DENSE(max_u32, GP_U16, 1)           \
                        FINISH_DENSE(max_u32, GP_U32, 1)
#define DENSE_max_u64 , FINISH_DENSE(max_u64, GP_U64, 1)
#define DENSE_bounds32 , FINISH_DENSE(bounds32, GP_U32, 2)
#define DENSE_bounds64 , FINISH_DENSE(bounds64, GP_U64, 2)
#define FINISHES_bounds32 , GP_VECTORISED
#define FINISHES_bounds64 , GP_VECTORISED
#define FINISHES_add_f32 , GP_VECTORISED
#define FINISHES_add_f64 , GP_VECTORISED
#define FINISHES_add_u64 , GP_VECTORISED
#define FINISHES_max_u32 , GP_VECTORISED
#define FINISHES_max_u64 , GP_VECTORISED

#define DEFINE_REDUCING(name)                                                                      \
    CLONES(name) static void join_##name(void *out, const void *left, const void *right,           \
                                         int64_t count) {                                         \
        const gp_acc_##name *a = left;                                                             \
        const gp_acc_##name *b = right;                                                            \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++)                                         \
            ((gp_acc_##name *)out)[k] = gp_combine_##name(a[k], b[k]);                             \
    }                                                                                              \
    PICK(FUSES_##name, ) PICK(FINISHES_##name, )                                                   \
    static void finish_##name(char *out, int64_t stride, const void *totals, int64_t count,        \
                              const gp_fold_params *params) {                                      \
        gp_fold_params p = *params;                                                                \
        PICK(DENSE_##name, )                                                                       \
        for (int64_t k = 0; k < count; k++)                                                        \
            gp_finish_##name(out + k * stride, ((const gp_acc_##name *)totals)[k], &p);            \
    }

// Sets of monoids, as bits. The compiler drops the loops that a monoid's table does not list.
#define OR_MONOID(fold, ...) | 1ULL << MONOID_OF_##fold
#define OR_SEGMENT_MONOID(fold) OR_MONOID(fold, )
#define IF_SCANS(name, loop) ((0 SCAN_FOLDS(OR_MONOID)) >> MONOID_##name & 1 ? (loop) : NULL)
#define IF_SEGMENTS(name, loop)                                                                    \
    ((0 GP_SEGMENT_FOLDS(OR_SEGMENT_MONOID)) >> MONOID_##name & 1 ? (loop) : NULL)

// `prefix` is a serial scan for an exact monoid, and otherwise a Sklansky scan, of which `level` is
// one stage: the last value of each left half is combined into all of the right half.
#define DEFINE_SCANNING(name)                                                                      \
    GP_INLINE gp_acc_##name same_##name(gp_acc_##name value) { return value; }                     \
    GP_VECTORISED static void attach_##name(void *values, const void *nodes, int64_t count) {      \
        const gp_acc_##name *n = nodes;                                                            \
        gp_acc_##name *v = values;                                                                 \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) v[k] = ATTACH(name, n[k], v[k]);        \
    }                                                                                              \
    GP_INLINE void level_##name(gp_acc_##name *v, int64_t count, int64_t half) {                   \
        for (int64_t start = half; start < count; start += 2 * half) {                             \
            const gp_acc_##name left = AS_NODE(name, v[start - 1]);                                \
            const int64_t width = half < GP_SCAN_GROUP ? half : gp_min(half, count - start);       \
            for (int64_t k = 0; k < width; k++)                                                    \
                v[start + k] = ATTACH(name, left, v[start + k]);                                   \
        }                                                                                          \
    }                                                                                              \
    GP_VECTORISED static void prefix_##name(void *values, int64_t count) {                         \
        enum { lanes = LANES(name) };                                                              \
        gp_acc_##name *v = values;                                                                 \
        if (gp_exact_##name) {                                                                     \
            gp_acc_##name sum = v[0];                                                              \
            _Pragma("GCC unroll 4")                                                                \
            for (int64_t k = 1; k < count; k++) v[k] = sum = gp_combine_##name(sum, v[k]);         \
            return;                                                                                \
        }                                                                                          \
        for (int64_t k = 0; lanes > 0 && k < count; k += lanes)                                    \
            scan_lanes(lanes, MULTIPLIES(name), v + k);                                            \
        for (gp_acc_##name *four = v; lanes == 0 && four < v + count; four += 4) {                 \
            four[1] = gp_combine_##name(four[0], four[1]);                                         \
            four[3] = gp_combine_##name(four[1], gp_combine_##name(four[2], four[3]));             \
            four[2] = gp_combine_##name(four[1], four[2]);                                         \
        }                                                                                          \
        if (lanes <= 4) level_##name(v, count, 4);                                                 \
        level_##name(v, count, 8);                                                                 \
        level_##name(v, count, 16);                                                                \
        for (int64_t half = GP_SCAN_GROUP; half < count; half *= 2) level_##name(v, count, half);  \
    }                                                                                              \
    GP_VECTORISED static void spread_##name(void *values, int64_t count, const void *const *nodes, \
                                            int node_count) {                                      \
        gp_acc_##name *v = values;                                                                 \
        /* Four nodes a pass keep the values in registers for most of the additions. */            \
        for (; node_count >= 4; node_count -= 4, nodes += 4) {                                     \
            gp_acc_##name n[4];                                                                    \
            for (int k = 0; k < 4; k++) n[k] = *(const gp_acc_##name *)nodes[k];                   \
            for (int64_t k = 0; k < count; k++)                                                    \
                v[k] = ATTACH(name, n[3], ATTACH(name, n[2],                                       \
                       ATTACH(name, n[1], ATTACH(name, n[0], v[k]))));                             \
        }                                                                                          \
        for (; node_count > 0; node_count--, nodes++) {                                            \
            const gp_acc_##name node = *(const gp_acc_##name *)nodes[0];                           \
            for (int64_t k = 0; k < count; k++) v[k] = ATTACH(name, node, v[k]);                   \
        }                                                                                          \
    }

#define DEFINE_PIECE(name)                                                                         \
    GP_INLINE void rows_##name(gp_acc_##name *v, int64_t first, int64_t end, int64_t width,        \
                               bool only_last) {                                                   \
        for (int64_t k = (first + 1) * width; gp_exact_##name && k < end * width; k++)             \
            v[k] = gp_combine_##name(v[k - width], v[k]);                                          \
        for (int64_t half = 1; !gp_exact_##name && half <= (first ^ (end - 1)); half *= 2)         \
            for (int64_t start = ((first + half) & -half) | half; start < end; start += 2 * half) {\
                const gp_acc_##name *left = v + (start - 1) * width;                               \
                const int64_t stop = gp_min(start + half, end);                                    \
                GP_INDEPENDENT for (int64_t row = only_last ? stop - 1 : start; row < stop; row++) \
                    GP_INDEPENDENT for (int64_t k = 0; k < width; k++)                             \
                        v[row * width + k] = gp_combine_##name(left[k], v[row * width + k]);       \
            }                                                                                      \
    }                                                                                              \
    static void piece_##name(void *values, int64_t first, int64_t end, int64_t width,              \
                             bool only_last) {                                                     \
        if (width > 1) rows_##name(values, first, end, width, only_last);                          \
        else if (only_last) rows_##name(values, first, end, 1, true);                              \
        else rows_##name(values, first, end, 1, false);                                            \
    }

// Node k of the tree has the children 2k and 2k + 1. A segment is cut at the `middle` row that has
// the most trailing zeros, and each *side* is one node for each bit of its length, joined from the
// smallest up. A loop over one side's nodes would end at random, which a CPU cannot predict. So
// each round takes one node of many sides, and keeps those that have more.
enum { SIDES = 64 };

typedef struct side {
    uint32_t segment, edge, length; // the edge is the leaf at its far end from the middle
} side;

typedef struct sides {
    side left[SIDES], right[SIDES];
    int lefts, rights;
    uint8_t cut[SIDES]; // the segments that have a right side
} sides;

GP_INLINE void cut_segments(sides *all, const uint16_t *ends, int from, int count,
                            uint32_t leaves) {
    int rights = 0;
    uint32_t first = from == 0 ? 0 : ends[from - 1] + 1;
    for (int k = 0; k < count; k++) {
        const uint32_t end = ends[from + k] + 1;
        const uint32_t middle = end & ~(UINT32_MAX >> 1 >> __builtin_clz(first ^ end));
        all->left[k] = (side){k, leaves + first, middle - first};
        all->right[rights] = (side){k, leaves + end, end - middle};
        all->cut[rights] = (uint8_t)k;
        rights += middle < end;
        first = end;
    }
    all->lefts = count;
    all->rights = rights;
}

GP_INLINE uint32_t take_node(side *s, bool is_left) {
    const int level = __builtin_ctz(s->length);
    const uint32_t node = (s->edge >> level) - !is_left;
    s->edge = (node + is_left) << level;
    s->length &= s->length - 1;
    return node;
}

#define DEFINE_TOTALS(name)                                                                        \
    GP_INLINE void join_sides_##name(gp_acc_##name *totals, const gp_acc_##name *v, side *open,    \
                                     int count, bool is_left) {                                    \
        for (int round = 0, kept = 0; count > 0; round++, count = kept, kept = 0)                  \
            for (int k = 0; k < count; k++) {                                                      \
                side s = open[k];                                                                  \
                gp_acc_##name *total = &totals[s.segment], node = v[take_node(&s, is_left)];       \
                if (round > 0)                                                                     \
                    node = is_left ? gp_combine_##name(*total, node)                               \
                                   : gp_combine_##name(node, *total);                              \
                *total = node;                                                                     \
                open[kept] = s;                                                                    \
                kept += s.length != 0;                                                             \
            }                                                                                      \
    }                                                                                              \
    GP_VECTORISED static void totals_##name(void *out, void *tree, int64_t leaves,                 \
                                            const uint16_t *ends, int count) {                     \
        gp_acc_##name *v = tree, *totals = out, later[SIDES];                                      \
        for (int64_t k = leaves / 2, n = (ends[count - 1] + 1) / 2; n > 0; k /= 2, n /= 2)         \
            GP_INDEPENDENT for (int64_t at = k; at < k + n; at++)                                  \
                v[at] = gp_combine_##name(v[2 * at], v[2 * at + 1]);                               \
        for (int done = 0; done < count; done += SIDES, totals += SIDES) {                         \
            sides all;                                                                             \
            cut_segments(&all, ends, done, (int)gp_min(count - done, SIDES), (uint32_t)leaves);    \
            join_sides_##name(totals, v, all.left, all.lefts, true);                               \
            join_sides_##name(later, v, all.right, all.rights, false);                             \
            for (int k = 0; k < all.rights; k++)                                                   \
                totals[all.cut[k]] = gp_combine_##name(totals[all.cut[k]], later[all.cut[k]]);     \
        }                                                                                          \
    }

#define DEFINE_MONOID(name, ...)                                                                   \
    DEFINE_REDUCING(name)                                                                          \
    DEFINE_SCANNING(name)                                                                          \
    DEFINE_PIECE(name)                                                                             \
    DEFINE_TOTALS(name)                                                                            \
    static const gp_monoid_loops monoid_##name = {                                                 \
        sizeof(gp_acc_##name), gp_exact_##name, gp_recurs_##name, join_##name, finish_##name,      \
        IF_SCANS(name, attach_##name), IF_SCANS(name, prefix_##name),                              \
        IF_SCANS(name, spread_##name), IF_SEGMENTS(name, piece_##name),                            \
        IF_SEGMENTS(name, totals_##name)};
MONOIDS(DEFINE_MONOID)

// ---- Folds ----

// Element k of the arguments of a loop, as an accumulator.
#define LIFTED(name, k)                                                                            \
    gp_lift_##name(((const gp_element_##name *)x)[k], ((const gp_element_##name *)y)[k],           \
                   first + (k) * step, &p)

#define DEFINE_LIFT(name, element, operands, monoid, ...)                                          \
    GP_VECTORISED static void lift_##name(void *out, const void *x, const void *y, int64_t count,  \
                                          int64_t first, int64_t step,                             \
                                          const gp_fold_params *params) {                          \
        const gp_fold_params p = *params;                                                          \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++)                                         \
            ((gp_acc_##monoid *)out)[k] = LIFTED(name, k);                                         \
    }
FOLDS(DEFINE_LIFT)

enum { READ_STEP = 128 };
#define READ_AHEAD(name, k, count)                                                                 \
    gp_read_ahead((const gp_element_##name *)x + (k), (count) * (int64_t)sizeof(gp_element_##name))

// argmin and argmax. A loop that tracks a position does not vectorise, so one loop finds the best
// key, and a second finds its first position.
#define TOTAL_BEST(name, monoid)                                                                   \
    __typeof__(LIFTED(name, 0).key) keys[GP_BLOCK_BYTES / sizeof(gp_acc_##monoid)], best = 0;      \
    for (int64_t k = 0; k < count; k++) {                                                          \
        keys[k] = LIFTED(name, k).key;                                                             \
        best = keys[k] > best ? keys[k] : best;                                                    \
    }                                                                                              \
    uint32_t at = UINT32_MAX;                                                                      \
    for (uint32_t k = 0; k < (uint32_t)count; k++) {                                               \
        uint32_t candidate = k | (0U - (keys[k] != best));                                         \
        at = candidate < at ? candidate : at;                                                      \
    }                                                                                              \
    *(gp_acc_##monoid *)out = LIFTED(name, at);

// Sums and plain products of floats, a square of vectors at a time. The last square is padded with
// the identity, which changes no bit.
#define TOTAL_IN_LANES(name, monoid)                                                               \
    enum { lanes = LANES(monoid), square = lanes * lanes };                                        \
    const gp_acc_##monoid identity = MULTIPLIES(monoid) ? 1 : -0.0;                                \
    gp_acc_##monoid nodes[GP_BLOCK_BYTES / sizeof identity / lanes + square];                      \
    int64_t done = 0, made = 0;                                                                    \
    for (; done + square <= count; done += square, made += lanes) {                                \
        READ_AHEAD(name, done, square);                                                            \
        gp_acc_##monoid values[square];                                                            \
        _Pragma("GCC unroll 8") /* once it is vectorised, and not before */                        \
        for (int64_t k = 0; k < square; k++) values[k] = LIFTED(name, done + k);                   \
        total_lanes(lanes, MULTIPLIES(monoid), nodes + made, values);                              \
    }                                                                                              \
    if (done < count) {                                                                            \
        gp_acc_##monoid values[square];                                                            \
        for (int64_t k = 0; k < square; k++) values[k] = identity;                                 \
        for (int64_t k = done; k < count; k++) values[k - done] = LIFTED(name, k);                 \
        total_lanes(lanes, MULTIPLIES(monoid), nodes + made, values);                              \
        made += lanes;                                                                             \
    }                                                                                              \
    for (; made > lanes; made = (made + square - 1) / square * lanes) {                            \
        for (int64_t k = 0; k < square - lanes; k++) nodes[made + k] = identity;                   \
        for (int64_t k = 0; k * square < made; k++)                                                \
            total_lanes(lanes, MULTIPLIES(monoid), nodes + k * lanes, nodes + k * square);         \
    }                                                                                              \
    UNROLLED for (int64_t half = lanes / 2; half > 0; half /= 2)                                   \
        UNROLLED for (int64_t k = 0; k < half; k++)                                                \
            nodes[k] = gp_combine_##monoid(nodes[2 * k], nodes[2 * k + 1]);                        \
    *(gp_acc_##monoid *)out = nodes[0];

// An exact monoid may take any order. For the others, each level of the tree is written after the
// one below, so that its loop vectorises. A block's levels above the elements have one node fewer
// than it has elements.
#define TOTAL_COMBINED(name, monoid)                                                               \
    if (gp_exact_##monoid) {                                                                       \
        gp_acc_##monoid sum = LIFTED(name, 0);                                                     \
        int64_t done = 1;                                                                          \
        for (; done + READ_STEP <= count; done += READ_STEP) {                                     \
            READ_AHEAD(name, done, READ_STEP);                                                     \
            for (int64_t k = 0; k < READ_STEP; k++)                                                \
                sum = gp_combine_##monoid(sum, LIFTED(name, done + k));                            \
        }                                                                                          \
        READ_AHEAD(name, done, count - done);                                                      \
        for (; done < count; done++) sum = gp_combine_##monoid(sum, LIFTED(name, done));           \
        *(gp_acc_##monoid *)out = sum;                                                             \
        return;                                                                                    \
    }                                                                                              \
    gp_acc_##monoid nodes[GP_BLOCK_BYTES / sizeof(gp_acc_##monoid)], *level = nodes;               \
    GP_INDEPENDENT for (int64_t k = 0; k < count / 2; k++)                                         \
        level[k] = gp_combine_##monoid(LIFTED(name, 2 * k), LIFTED(name, 2 * k + 1));              \
    if (count % 2) level[count / 2] = LIFTED(name, count - 1);                                     \
    for (count -= count / 2; count > 1; level += count, count -= count / 2) {                      \
        gp_acc_##monoid *above = level + count;                                                    \
        GP_INDEPENDENT for (int64_t k = 0; k < count / 2; k++)                                     \
            above[k] = gp_combine_##monoid(level[2 * k], level[2 * k + 1]);                        \
        if (count % 2) above[count / 2] = level[count - 1];                                        \
    }                                                                                              \
    *(gp_acc_##monoid *)out = *level;

// Masked sums of real floats. The count is exact, and the rest is an ordinary sum.
#define TOTAL_TALLY(name, monoid)                                                                  \
    __typeof__(LIFTED(name, 0).total) terms[GP_BLOCK_BYTES / sizeof(gp_acc_##monoid)];             \
    gp_acc_##monoid *total = out;                                                                  \
    int32_t taken = 0;                                                                             \
    for (int64_t k = 0; k < count; k++) {                                                          \
        terms[k] = LIFTED(name, k).total;                                                          \
        taken += (int32_t)LIFTED(name, k).count;                                                       \
    }                                                                                              \
    (sizeof *terms == 4 ? total_add_f32 : total_add_f64)(&total->total, terms, terms, count, 0, &p); \
    total->count = taken;

#define TOTAL_OF_tally_f32 , TOTAL_TALLY
#define TOTAL_OF_tally_f64 , TOTAL_TALLY
#define TOTAL_OF_best32 , TOTAL_BEST
#define TOTAL_OF_best64 , TOTAL_BEST
#define TOTAL_OF_add_f32 , TOTAL_IN_LANES
#define TOTAL_OF_add_f64 , TOTAL_IN_LANES
#define TOTAL_OF_plain_f32 , TOTAL_IN_LANES
#define TOTAL_OF_plain_f64 , TOTAL_IN_LANES

#define DEFINE_TOTAL(name, element, operands, monoid, ...)                                         \
    CLONES(monoid) static void total_##name(void *out, const void *x, const void *y, int64_t count,\
                                            int64_t first, const gp_fold_params *params) {         \
        const gp_fold_params p = *params;                                                          \
        const int64_t step = 1;                                                                    \
        PICK(TOTAL_OF_##monoid, TOTAL_COMBINED)(name, monoid)                                      \
    }
FOLDS(DEFINE_TOTAL)

#define DEFINE_LOWER(name, monoid, ...)                                                            \
    GP_VECTORISED static void lower_##name(void *out, const void *values, int64_t count,           \
                                           const gp_fold_params *params) {                         \
        const gp_fold_params p = *params;                                                          \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++)                                         \
            ((gp_result_##name *)out)[k] =                                                         \
                gp_lower_##name(((const gp_acc_##monoid *)values)[k], &p);                         \
    }
SCAN_FOLDS(DEFINE_LOWER)
// clang-format on

#define OR_IS_SEGMENT_FOLD(name) | 1ULL << GP_FOLD_##name
#define NEEDS_TOTAL(fold)                                                                          \
    (!(GP_FOLD_COUNTS(fold) || GP_FOLD_FINDS_KEYS(fold)) ||                                        \
     (0 GP_SEGMENT_FOLDS(OR_IS_SEGMENT_FOLD)) >> (fold) % 64 & 1)
#define LIST_FOLD(name, element, operands, monoid, ...)                                            \
    [GP_FOLD_##name] = {&monoid_##monoid, sizeof(element), operands, lift_##name,                  \
                        NEEDS_TOTAL(GP_FOLD_##name) ? total_##name : NULL},
#define LIST_RECURRENCE(name, type, operands)                                                      \
    [GP_FOLD_##name] = {&monoid_affine_##type, sizeof(gp_wide_##type), operands, NULL, NULL},
const gp_fold_loops gp_cpu_folds[] = {FOLDS(LIST_FOLD) GP_RECURRENCES(LIST_RECURRENCE)};

#define LIST_SCAN(name, ...) [GP_FOLD_##name] = {sizeof(gp_result_##name), lower_##name},
const gp_scan_loops gp_cpu_scans[] = {SCAN_FOLDS(LIST_SCAN)};
