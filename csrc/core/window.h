// Rolling windows. Nothing is ever subtracted, and both engines combine values in the order that is
// set here, which depends only on the window's length and on its place in the line.
//
// A line is cut into *groups* of GP_GROUP positions. Their totals are the leaves of an aligned
// binary tree, so any range is a few elements, a few nodes and a few more elements
// (gp_range_<fold>).
//
// Fixed windows that end in one group share one such range, their *core*. A backward scan from the
// core gives each its start, and a forward scan of the group its end, as in van Herk's method
// (gp_roll_<fold>). Windows that vary, with times or segments, each take a range of their own.
#ifndef GP_CORE_WINDOW_H
#define GP_CORE_WINDOW_H

#include "core/quantile.h"
#include "core/window_folds.h"
#include "core/work.h"

// It is odd, so that threads which each read a group of shared memory use different banks.
enum { GP_GROUP = 15 };
// A shorter range is added up one element at a time, and needs no tree.
enum { GP_LEAST_TREE_RANGE = 4 * GP_GROUP };

// The spec of the entries `roll` and `roll_median`. The chunk's input has a halo of the reach.
typedef struct gp_rolling {
    gp_window_fold fold;
    gp_dtype dtype; // of the elements, for a median
    gp_window_params params;
    int64_t before, after; // how far a window *reaches* from its own position, at most
    int64_t length;        // of the lines
    int64_t origin;        // the position of their start in longer ones, which decides the groups
    // For windows that vary, the reach of each position of the chunk. A NULL `ahead` is 0.
    const uint32_t *behind, *ahead;
} gp_rolling;

GP_INLINE int64_t gp_window_length(const gp_rolling *r) { return r->before + r->after + 1; }

// Positions [first, end), counted from the origin's line.
typedef struct gp_positions {
    int64_t first, end;
} gp_positions;

// Those of a chunk's results, and those that it can read.
GP_INLINE gp_positions gp_written_by(const gp_rolling *r, const gp_chunk *chunk) {
    const gp_positions own = {r->origin + chunk->position,
                              r->origin + chunk->position + chunk->extent[GP_LENGTH]};
    return own;
}

GP_INLINE gp_positions gp_read_by(const gp_rolling *r, const gp_chunk *chunk) {
    const gp_positions own = gp_written_by(r, chunk);
    const gp_positions read = {gp_max(own.first - r->before, r->origin),
                               gp_min(own.end + r->after, r->origin + r->length)};
    return read;
}

// The window of the chunk's result number `index` along the line.
GP_INLINE gp_positions gp_window_at(const gp_rolling *r, const gp_chunk *chunk, int64_t index) {
    const int64_t at = r->origin + chunk->position + index;
    const int64_t before = r->behind == NULL ? r->before : r->behind[index];
    const int64_t after = r->ahead == NULL ? r->after : r->ahead[index];
    const gp_positions read = gp_read_by(r, chunk);
    const gp_positions window = {gp_max(at - before, read.first), gp_min(at + after + 1, read.end)};
    return window;
}

// The groups that have any of these positions.
GP_INLINE gp_positions gp_groups_of(gp_positions at) {
    const gp_positions groups = {at.first / GP_GROUP, gp_ceil_div(at.end, GP_GROUP)};
    return groups;
}

// Those in which the chunk's fixed windows end.
GP_INLINE gp_positions gp_ending_groups(const gp_rolling *r, const gp_chunk *chunk) {
    const gp_positions own = gp_written_by(r, chunk),
                       ends = {own.first + r->after, own.end + r->after};
    return gp_groups_of(ends);
}

// ---- Lines ----

// The part of one line that is at hand. Elements outside it are left out, as NaNs are.
typedef struct gp_line {
    char *data; // at its first position
    int64_t stride;
    gp_positions at;
} gp_line;

GP_INLINE gp_line gp_line_of(const gp_span *span, int64_t outer, int64_t inner, int64_t own_first,
                             gp_positions at) {
    const int64_t stride = span->stride[GP_LENGTH];
    const gp_line line = {span->data + outer * span->stride[GP_OUTER] +
                              inner * span->stride[GP_INNER] + (at.first - own_first) * stride,
                          stride, at};
    return line;
}

GP_INLINE gp_line gp_input_line(const gp_rolling *r, const gp_chunk *chunk, int64_t outer,
                                int64_t inner) {
    return gp_line_of(&chunk->in[0], outer, inner, gp_written_by(r, chunk).first,
                      gp_read_by(r, chunk));
}

GP_INLINE gp_line gp_output_line(const gp_rolling *r, const gp_chunk *chunk, int64_t outer,
                                 int64_t inner) {
    const gp_positions own = gp_written_by(r, chunk);
    return gp_line_of(&chunk->out, outer, inner, own.first, own);
}

GP_INLINE char *gp_address_in(gp_line line, int64_t position) {
    return line.data + (position - line.at.first) * line.stride;
}

// A *run* is up to two groups' worth of positions. Bit k of `present` says whether the line has the
// kth.
typedef struct gp_line_run {
    char *data;
    int64_t stride;
    uint32_t present;
} gp_line_run;

// With `is_inside` the caller vouches for all of it, and the compiler drops the tests.
GP_INLINE gp_line_run gp_run_in(gp_line line, int64_t first, bool is_inside) {
    enum { most = 2 * GP_GROUP };
    if (!is_inside) first = gp_min(gp_max(first, line.at.first - most), line.at.end);
    const int low = (int)gp_max(line.at.first - first, 0),
              high = (int)gp_min(line.at.end - first, most);
    const gp_line_run run = {gp_address_in(line, first), line.stride,
                             is_inside ? ~0U : ((1U << high) - 1) >> low << low};
    return run;
}

// The groups in which every window that ends is whole, and is wanted by the chunk. There may be
// none.
GP_INLINE gp_positions gp_inside_groups(const gp_rolling *r, const gp_chunk *chunk) {
    const gp_positions own = gp_written_by(r, chunk), read = gp_read_by(r, chunk);
    const int64_t first = gp_max(own.first, read.first + r->before) + r->after;
    const gp_positions groups = {gp_ceil_div(first, GP_GROUP), read.end / GP_GROUP};
    return groups;
}

// ---- The tree ----

// Its nodes lie in order: each is between its two children, and the leaves are at even places.
typedef struct gp_tree {
    char *nodes;
    int64_t stride;
    gp_positions groups;
} gp_tree;

GP_INLINE int64_t gp_node_count(gp_positions groups) { return 2 * (groups.end - groups.first); }

// The node of `size` groups from `first` on.
GP_INLINE char *gp_node_in(gp_tree tree, int64_t first, int64_t size) {
    return tree.nodes + (2 * (first - tree.groups.first) + size - 1) * tree.stride;
}

// The most groups in a node that any window needs, or 0 if it needs no tree.
GP_INLINE int64_t gp_largest_node(const gp_rolling *r, gp_positions read) {
    const int64_t longest =
        gp_min(gp_window_length(r) - (r->behind == NULL ? GP_GROUP : 0), read.end - read.first);
    return longest < GP_LEAST_TREE_RANGE ? 0 : gp_floor_pow2(longest / GP_GROUP);
}

// The trees of all of a chunk's lines lie as (outer, node, inner).
GP_INLINE int64_t gp_forest_nodes(const gp_rolling *r, const gp_chunk *chunk) {
    const gp_positions read = gp_read_by(r, chunk);
    if (gp_largest_node(r, read) == 0) return 0;
    return chunk->extent[GP_OUTER] * gp_node_count(gp_groups_of(read)) * chunk->extent[GP_INNER];
}

GP_INLINE gp_tree gp_tree_of(const gp_rolling *r, const gp_chunk *chunk, char *forest, int64_t size,
                             int64_t outer, int64_t inner) {
    const gp_positions groups = gp_groups_of(gp_read_by(r, chunk));
    const int64_t width = chunk->extent[GP_INNER];
    const gp_tree tree = {
        forest == NULL ? NULL : forest + (outer * gp_node_count(groups) * width + inner) * size,
        width * size, groups};
    return tree;
}

// One step of the *climb* joins this many nodes of one size into all the nodes above them.
enum { GP_CLIMB = 16 };

GP_INLINE gp_positions gp_climbs_over(gp_positions groups, int64_t size) {
    const gp_positions steps = {groups.first / (GP_CLIMB * size),
                                gp_ceil_div(groups.end, GP_CLIMB * size)};
    return steps;
}

// ---- Medians ----

// The result for a window of `count` values, whose middle two have these bits.
GP_INLINE uint64_t gp_median_between(const gp_rolling *r, int64_t count, uint64_t lower,
                                     uint64_t upper) {
    if (count < r->params.min_count) return r->params.fill;
    const gp_dtype result = r->dtype == GP_F32 ? GP_F32 : GP_F64;
    const gp_quantiles median = {GP_MEDIAN, true, r->dtype, result, GP_F64, 1, NULL, 0.5};
    return gp_interpolate(&median, gp_neighbours_of(&median, 0, count, count), lower, upper);
}

// ---- For each fold ----

// Where a GPU's thread reads, which decides how many of its loads should be in flight together.
typedef enum gp_reading { GP_ALL_NEAR, GP_TREE_FAR, GP_ALL_FAR } gp_reading;

#ifdef __CUDA_ARCH__
#define GP_EACH(k, count) _Pragma("unroll") for (int k = 0; (k) < (count); (k)++)
#define GP_ROLLED _Pragma("unroll 1")
#define GP_PAIRED _Pragma("unroll 2")
#elif defined(__CUDACC__)
#define GP_EACH(k, count) for (int k = 0; (k) < (count); (k)++)
#define GP_ROLLED
#define GP_PAIRED
#else
#define GP_EACH(k, count) _Pragma("GCC unroll 15") for (int k = 0; (k) < (count); (k)++)
#define GP_ROLLED
#define GP_PAIRED
#endif

// clang-format off
#define GP_STORE_EACH(bits, result)                                                                \
    { GP_EACH(k, GP_GROUP) if (run.present >> k & 1)                                               \
          *(uint##bits##_t *)(run.data + k * run.stride) = result; }

#define GP_DEFINE_WINDOW(name, bits, result_bits)                                                  \
    GP_INLINE uint##bits##_t gp_read_##name(gp_line_run run, int k) {                              \
        return run.present >> k & 1 ? *(const uint##bits##_t *)(run.data + k * run.stride) : 0;    \
    }                                                                                              \
    GP_INLINE gp_window_##name gp_along_##name(gp_window_##name total, gp_line line, int64_t first,\
                                               int count, const gp_window_params *p) {             \
        const char *at = gp_address_in(line, first);                                               \
        GP_PAIRED for (int k = 0; k < count; k++, at += line.stride)                               \
            total = gp_with_##name(total, *(const uint##bits##_t *)at, false, p);                  \
        return total;                                                                              \
    }                                                                                              \
    /* A group that the line has only a part of is in no range's tree. */                          \
    GP_INLINE void gp_make_leaf_##name(gp_line line, gp_tree tree, int64_t group,                  \
                                       const gp_window_params *p) {                                \
        gp_window_##name total = gp_no_##name();                                                   \
        const gp_line_run run = gp_run_in(line, group * GP_GROUP, true);                           \
        if (group * GP_GROUP >= line.at.first && (group + 1) * GP_GROUP <= line.at.end)            \
            GP_EACH(k, GP_GROUP) total = gp_with_##name(total, gp_read_##name(run, k), false, p);  \
        *(gp_window_##name *)gp_node_in(tree, group, 1) = total;                                   \
    }                                                                                              \
    GP_INLINE void gp_make_node_##name(gp_tree tree, int64_t first, int64_t size) {                \
        if (first < tree.groups.first || first + size > tree.groups.end) return;                   \
        *(gp_window_##name *)gp_node_in(tree, first, size) = gp_both_##name(                       \
            *(const gp_window_##name *)gp_node_in(tree, first, size / 2),                          \
            *(const gp_window_##name *)gp_node_in(tree, first + size / 2, size / 2));              \
    }                                                                                              \
    GP_INLINE void gp_climb_##name(gp_tree tree, int64_t step, int64_t size) {                     \
        const int64_t first = step * GP_CLIMB * size;                                              \
        GP_ROLLED for (int64_t made = 2 * size; made <= GP_CLIMB * size; made *= 2)                \
            GP_ROLLED for (int64_t at = first; at < first + GP_CLIMB * size; at += made)           \
                gp_make_node_##name(tree, at, made);                                               \
    }                                                                                              \
    /* Adds groups [low, high). Nodes grow up to the one with most trailing zeros, then shrink. */ \
    GP_INLINE gp_window_##name gp_nodes_##name(gp_window_##name total, gp_tree tree, int64_t low,  \
                                               int64_t high, gp_reading reading) {                 \
        enum { most = sizeof total > 16 ? 2 : 64 / sizeof total };                                 \
        const int batch = reading == GP_ALL_NEAR ? 1 : most;                                       \
        const int64_t middle = high & -gp_floor_pow2(low ^ high);                                  \
        const char *start = gp_node_in(tree, low, 1);                                              \
        uint32_t rising = (uint32_t)(middle - low), falling = (uint32_t)(high - middle), done = 0; \
        for (int left = gp_count_bits(rising) + gp_count_bits(falling); left > 0; left -= batch) { \
            gp_window_##name nodes[most];                                                          \
            GP_EACH(k, batch) if (k < left) {                                                      \
                const uint32_t size = rising != 0 ? rising & (0 - rising) : gp_top_bit(falling);   \
                if (rising != 0) rising -= size; else falling -= size;                             \
                nodes[k] = *(const gp_window_##name *)(start + (2 * done + size - 1) * tree.stride);\
                done += size;                                                                      \
            }                                                                                      \
            GP_EACH(k, batch) if (k < left) total = gp_both_##name(total, nodes[k]);               \
        }                                                                                          \
        return total;                                                                              \
    }                                                                                              \
    GP_INLINE gp_window_##name gp_range_##name(gp_line line, gp_tree tree, gp_positions range,     \
                                               gp_reading reading, const gp_window_params *p) {    \
        gp_window_##name total = gp_no_##name();                                                   \
        if (range.end - range.first < GP_LEAST_TREE_RANGE)                                         \
            return gp_along_##name(total, line, range.first, (int)(range.end - range.first), p);   \
        const int64_t low = gp_ceil_div(range.first, GP_GROUP), high = range.end / GP_GROUP;       \
        const int head = (int)(low * GP_GROUP - range.first);                                      \
        const int tail = (int)(range.end - high * GP_GROUP);                                       \
        total = gp_along_##name(total, line, range.first, head, p);                                \
        total = gp_nodes_##name(total, tree, low, high, reading);                                  \
        return gp_along_##name(total, line, high * GP_GROUP, tail, p);                             \
    }                                                                                              \
    GP_INLINE uint##result_bits##_t gp_result_##name##_of(gp_window_##name total,                  \
                                                          const gp_window_params *p) {             \
        if (total.count < p->min_count) return (uint##result_bits##_t)p->fill;                     \
        return gp_outcome_##name(total, p);                                                        \
    }                                                                                              \
    /* The totals of the fixed windows that end in a group. Their starts are in `early`, the */    \
    /* elements of their core in `middle` and their ends in `late`, which may all be one line. */  \
    GP_INLINE void gp_roll_##name(const gp_rolling *r, gp_line early, gp_line middle, gp_line late,\
                                  gp_tree tree, gp_positions read, int64_t group, bool is_inside,  \
                                  gp_reading reading, gp_window_##name totals[GP_GROUP]) {         \
        const gp_window_params *p = &r->params;                                                    \
        const int64_t length = gp_window_length(r), first = group * GP_GROUP - length + 1;         \
        gp_line_run starts = gp_run_in(early, first, is_inside);                                   \
        if (length < GP_GROUP) {                                                                   \
            GP_EACH(k, GP_GROUP) totals[k] = gp_no_##name();                                       \
            GP_ROLLED for (int left = (int)length; left > 0; left--) {                             \
                GP_EACH(k, GP_GROUP) if (starts.present >> k & 1)                                  \
                    totals[k] = gp_with_##name(totals[k], gp_read_##name(starts, k), false, p);    \
                starts.data += starts.stride;                                                      \
                if (!is_inside) starts.present >>= 1;                                              \
            }                                                                                      \
            return;                                                                                \
        }                                                                                          \
        const gp_line_run ends = gp_run_in(late, group * GP_GROUP, is_inside);                     \
        uint##bits##_t x[GP_GROUP - 1], y[GP_GROUP];                                               \
        GP_EACH(k, GP_GROUP - 1) if (reading == GP_ALL_FAR) x[k] = gp_read_##name(starts, k);      \
        GP_EACH(k, GP_GROUP) if (reading == GP_ALL_FAR) y[k] = gp_read_##name(ends, k);            \
        gp_positions core = {first + GP_GROUP - 1, group * GP_GROUP};                              \
        if (!is_inside) {                                                                          \
            core.first = gp_min(gp_max(core.first, read.first), read.end);                         \
            core.end = gp_max(gp_min(core.end, read.end), core.first);                             \
        }                                                                                          \
        gp_window_##name total = gp_range_##name(middle, tree, core, reading, p);                  \
        totals[GP_GROUP - 1] = total;                                                              \
        GP_EACH(k, GP_GROUP - 1) if (reading != GP_ALL_FAR) x[k] = gp_read_##name(starts, k);      \
        GP_EACH(k, GP_GROUP) if (reading != GP_ALL_FAR) y[k] = gp_read_##name(ends, k);            \
        GP_EACH(back, GP_GROUP - 1) {                                                              \
            const int k = GP_GROUP - 2 - back;                                                     \
            if (starts.present >> k & 1) total = gp_with_##name(total, x[k], true, p);             \
            totals[k] = total;                                                                     \
        }                                                                                          \
        total = gp_no_##name();                                                                    \
        GP_EACH(k, GP_GROUP) {                                                                     \
            if (ends.present >> k & 1) total = gp_with_##name(total, y[k], false, p);              \
            totals[k] = gp_both_##name(totals[k], total);                                          \
        }                                                                                          \
    }                                                                                              \
    /* Stores the results of those windows that the chunk has. */                                  \
    GP_INLINE void gp_store_group_##name(const gp_rolling *r, gp_line out, int64_t group,          \
                                         bool is_inside, const gp_window_##name totals[GP_GROUP]) {\
        const gp_line_run run = gp_run_in(out, group * GP_GROUP - r->after, is_inside);            \
        /* Most windows have enough values. Each branch knows more, and tests less. */             \
        bool are_full = true;                                                                      \
        GP_EACH(k, GP_GROUP) are_full &= totals[k].count >= r->params.min_count;                   \
        gp_window_params p = r->params;                                                            \
        if (is_inside && are_full && p.ending == GP_WINDOW_TOTAL)                                  \
            GP_STORE_EACH(result_bits, gp_outcome_##name(totals[k], &p))                           \
        else if (is_inside && are_full)                                                            \
            GP_STORE_EACH(result_bits, gp_outcome_##name(totals[k], &p))                           \
        else                                                                                       \
            GP_STORE_EACH(result_bits, gp_result_##name##_of(totals[k], &p))                       \
    }
// clang-format on

GP_INLINE uint32_t gp_top_bit(uint32_t n) {
#ifdef __CUDA_ARCH__
    return 0x80000000U >> __clz((int)n);
#else
    return 0x80000000U >> __builtin_clz(n);
#endif
}

GP_WINDOW_FOLDS(GP_DEFINE_WINDOW)

#endif
