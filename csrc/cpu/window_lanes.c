#include "cpu/window_lanes.h"

#include "cpu/internal.h"
#include "cpu/transpose.h"

// ---- Blocks ----

// A *block* has a group's worth of positions of every lane, as [position][lane]. This moves one
// from a line, or to it. The lanes that there are not get zeros.
GP_INLINE void move_block(char *block, gp_line line, int64_t position, int64_t step, int count,
                          int size, bool loads) {
    const int64_t pitch = (int64_t)GP_WINDOW_LANES * size, side = sizeof(gp_lanes_f32) / size;
    char *at = gp_address_in(line, position);
    if (loads && count < GP_WINDOW_LANES) memset(block, 0, GP_GROUP * pitch);
    int64_t lane = 0;
    // The last square overlaps the one before it.
    for (; line.stride == size && lane + side <= count; lane += side)
        for (int64_t next = 0; next < GP_GROUP; next += side) {
            const int64_t k = gp_min(next, GP_GROUP - side);
            char *near = block + k * pitch + lane * size, *far = at + lane * step + k * size;
            if (size == 4)
                gp_transpose32(loads ? near : far, loads ? pitch : step, loads ? far : near,
                               loads ? step : pitch);
            else
                gp_transpose64(loads ? near : far, loads ? pitch : step, loads ? far : near,
                               loads ? step : pitch);
        }
    for (int64_t k = 0; lane < count && k < GP_GROUP; k++) {
        char *near = block + k * pitch + lane * size, *far = at + lane * step + k * line.stride;
        gp_cpu_move(loads ? near : far, loads ? size : step, loads ? far : near,
                    loads ? step : size, count - lane, size);
    }
}

#define DEFINE_MOVES(bits)                                                                         \
    typedef uint##bits##_t row##bits[GP_WINDOW_LANES];                                             \
    GP_VECTORISED static void load##bits(row##bits block[GP_GROUP], const gp_lanes *l,             \
                                         int64_t position) {                                       \
        move_block((char *)block, l->in, position, l->in_step, l->count, (bits) / 8, true);        \
    }                                                                                              \
    GP_VECTORISED static void store##bits(row##bits block[GP_GROUP], const gp_lanes *l,            \
                                          int64_t position) {                                      \
        move_block((char *)block, l->out, position, l->out_step, l->count, (bits) / 8, false);     \
    }
DEFINE_MOVES(32)
DEFINE_MOVES(64)

// ---- Totals ----

// The fields of each accumulator. Each has an array of its own, or the loops would not vectorise.
#define SUM_FIELDS(F, real) F(real, total) F(uint32_t, count)
#define PICK_FIELDS(F, Kept) F(Kept, kept) F(uint32_t, count)
#define FIELDS_sum_f32(F) SUM_FIELDS(F, float)
#define FIELDS_sum_f64(F) SUM_FIELDS(F, double)
#define FIELDS_sum_long(F) F(uint64_t, low) F(uint64_t, high) F(uint32_t, count)
#define FIELDS_peak_f32(F) PICK_FIELDS(F, float)
#define FIELDS_peak_i32(F) PICK_FIELDS(F, uint32_t)
#define FIELDS_peak64(F) PICK_FIELDS(F, uint64_t)
#define FIELDS_count_f32(F) PICK_FIELDS(F, uint32_t)
#define FIELDS_squares_f32(F) F(double, sum) F(double, squares) F(float, pivot) F(uint32_t, count)
#define FIELDS_moments64(F) F(double, count) F(double, spread) F(double, pivot) F(double, offset)
#define FIELDS_latest_f32(F) PICK_FIELDS(F, uint32_t)
#define FIELDS_latest64(F) PICK_FIELDS(F, uint64_t)

#define DECLARE(type, field) type field[GP_WINDOW_LANES];
#define GET(type, field) one.field = all->field[lane];
#define PUT(type, field) all->field[lane] = one.field;
#define LANES(first, end) GP_INDEPENDENT for (int64_t lane = (first); lane < (end); lane++)
#define EACH_LANE LANES(0, GP_WINDOW_LANES)
#define JOIN(name, all, later) put_##name(all, lane, gp_both_##name(get_##name(all, lane), later))

// ---- Cores ----

// A core is made of the nodes that lie in it while their parents do not: right children in rising
// sizes, and then left ones in falling sizes. Along a row each lane's core is one group further on,
// so a node serves a *run* of neighbouring lanes. These are the runs of one size and side.
typedef struct runs {
    const char *node; // of the first run, which may end before lane 0
    int64_t first, width, end;
    int64_t step, node_step; // to the next run
} runs;

// Columns all have the same groups, so they count as one lane.
GP_INLINE runs runs_of(const gp_lanes *l, int64_t groups, int level, bool is_rising) {
    const int64_t size = (int64_t)1 << level, low = l->group - groups;
    const int64_t at = is_rising ? ((low + size - 1) & -size) | size : l->group & -(2 * size);
    const int64_t width = gp_min(size, groups - size + 1);
    return (runs){.node = gp_node_in(l->tree, at, size),
                  .first = is_rising ? at - low + 1 - width : at + size - l->group,
                  .width = width,
                  .end = l->group_step == 0 ? 1 : l->count,
                  .step = 2 * size,
                  .node_step = 4 * size * l->tree.stride};
}

// ---- For each fold ----

// clang-format off
#define DEFINE_LANES(name, bits, result_bits)                                                      \
    typedef struct totals_##name { FIELDS_##name(DECLARE) } totals_##name;                         \
    GP_INLINE gp_window_##name get_##name(const totals_##name *all, int64_t lane) {                \
        gp_window_##name one;                                                                      \
        FIELDS_##name(GET)                                                                         \
        return one;                                                                                \
    }                                                                                              \
    GP_INLINE void put_##name(totals_##name *all, int64_t lane, gp_window_##name one) {            \
        FIELDS_##name(PUT)                                                                         \
    }                                                                                              \
    /* Adds an element to each lane. `to` may be `from`. */                                        \
    GP_INLINE void add_##name(totals_##name *to, const totals_##name *from, const row##bits x,     \
                              bool is_earlier, const gp_window_params *p) {                        \
        EACH_LANE put_##name(to, lane, gp_with_##name(get_##name(from, lane), x[lane],             \
                                                      is_earlier, p));                             \
    }                                                                                              \
    GP_INLINE void clear_##name(totals_##name *all) {                                              \
        EACH_LANE put_##name(all, lane, gp_no_##name());                                           \
    }                                                                                              \
    /* It reads on to the end of a block. */                                                       \
    GP_INLINE void add_up_##name(totals_##name *to, const gp_lanes *l, int64_t first, int64_t count,\
                                 const gp_window_params *p) {                                      \
        row##bits x[GP_GROUP];                                                                     \
        clear_##name(to);                                                                          \
        for (; count > 0; count -= GP_GROUP, first += GP_GROUP) {                                  \
            load##bits(x, l, first);                                                               \
            for (int k = 0; k < gp_min(count, GP_GROUP); k++) add_##name(to, to, x[k], false, p);  \
        }                                                                                          \
    }                                                                                              \
    GP_VECTORISED static void make_leaves_##name(const gp_rolling *r, const gp_lanes *l) {         \
        const gp_window_params p = r->params;                                                      \
        totals_##name all;                                                                         \
        if (l->in_step == GP_GROUP * (bits) / 8)                                                   \
            gp_read_ahead(gp_address_in(l->in, l->group * GP_GROUP), l->count * l->in_step);       \
        add_up_##name(&all, l, l->group * GP_GROUP, GP_GROUP, &p);                                 \
        gp_window_##name *leaves = (void *)gp_node_in(l->tree, l->group, 1);                       \
        const int64_t count = l->count;                                                            \
        const int64_t step = l->group_step == 0 ? 1 : 2 * l->tree.stride / (int64_t)sizeof *leaves;\
        for (int64_t lane = 0; lane < count; lane++) leaves[lane * step] = get_##name(&all, lane); \
    }                                                                                              \
    /* Adds the node of a run to its lanes, or in columns each lane's own. */                      \
    GP_VECTORISED static void spread_##name(totals_##name *cores, const gp_lanes *l,               \
                                            const gp_window_##name *node, gp_positions run) {      \
        const gp_window_##name one = *node;                                                        \
        const int64_t end = l->group_step == 0 ? l->count : gp_min(run.end, GP_WINDOW_LANES);      \
        if (l->group_step == 0) LANES(0, end) JOIN(name, cores, node[lane]);                       \
        else LANES(gp_max(run.first, 0), end) JOIN(name, cores, one);                              \
    }                                                                                              \
    /* A run of a `known` width needs no loop, unless it juts out. */                              \
    GP_INLINE void add_runs_##name(totals_##name *cores, const gp_lanes *l, runs all, int known) { \
        for (; all.first < all.end; all.first += all.step, all.node += all.node_step) {            \
            const gp_window_##name *node = (const void *)all.node;                                 \
            const gp_positions run = {all.first, all.first + all.width};                           \
            if (known > 0 && run.first >= 0 && run.end <= GP_WINDOW_LANES) {                       \
                const gp_window_##name one = *node;                                                \
                LANES(run.first, run.first + known) JOIN(name, cores, one);                        \
            } else if (run.end > 0) {                                                              \
                spread_##name(cores, l, node, run);                                                \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    /* The cores, as gp_range_<name> adds them up. They end at a group's start. */                 \
    GP_INLINE void find_cores_##name(totals_##name *cores, const gp_lanes *l, int64_t length,      \
                                     const gp_window_params *p) {                                  \
        const int64_t groups = length < GP_LEAST_TREE_RANGE ? 0 : length / GP_GROUP;               \
        add_up_##name(cores, l, l->group * GP_GROUP - length, length - groups * GP_GROUP, p);      \
        for (int step = 0, levels = gp_bit_length(groups); step < 2 * levels; step++) {            \
            const bool is_rising = step < levels;                                                  \
            const int level = is_rising ? step : 2 * levels - 1 - step;                            \
            const runs all = runs_of(l, groups, level, is_rising);                                 \
            switch (l->group_step * all.width) {                                                   \
            case 1: add_runs_##name(cores, l, all, 1); break;                                      \
            case 2: add_runs_##name(cores, l, all, 2); break;                                      \
            case 4: add_runs_##name(cores, l, all, 4); break;                                      \
            default: add_runs_##name(cores, l, all, 0);                                            \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    GP_VECTORISED static void roll_##name(const gp_rolling *r, const gp_lanes *l) {                \
        const gp_window_params p = r->params;                                                      \
        const int64_t length = gp_window_length(r), end = l->group * GP_GROUP;                     \
        totals_##name totals[GP_GROUP], ends;                                                      \
        row##bits x[2 * GP_GROUP];                                                                 \
        row##result_bits results[GP_GROUP];                                                        \
        load##bits(x, l, end - length + 1);                                                        \
        load##bits(x + gp_min(length - 1, GP_GROUP), l, end);                                      \
        if (length >= GP_GROUP) {                                                                  \
            find_cores_##name(&totals[GP_GROUP - 1], l, length - GP_GROUP, &p);                    \
            for (int k = GP_GROUP - 2; k >= 0; k--)                                                \
                add_##name(&totals[k], &totals[k + 1], x[k], true, &p);                            \
        }                                                                                          \
        clear_##name(&ends);                                                                       \
        for (int k = 0; k < GP_GROUP; k++) {                                                       \
            totals_##name *own = &totals[k];                                                       \
            if (length < GP_GROUP) {                                                               \
                clear_##name(own);                                                                 \
                for (int at = k; at < k + length; at++) add_##name(own, own, x[at], false, &p);    \
                EACH_LANE results[k][lane] = gp_result_##name##_of(get_##name(own, lane), &p);     \
                continue;                                                                          \
            }                                                                                      \
            add_##name(&ends, &ends, x[gp_min(length - 1, GP_GROUP) + k], false, &p);              \
            EACH_LANE results[k][lane] = gp_result_##name##_of(                                    \
                gp_both_##name(get_##name(own, lane), get_##name(&ends, lane)), &p);               \
        }                                                                                          \
        store##result_bits(results, l, end - r->after);                                            \
    }
// clang-format on

GP_WINDOW_FOLDS(DEFINE_LANES)

#define LIST_LANES(name, ...) {make_leaves_##name, roll_##name},
const gp_lane_loops gp_window_lanes[] = {GP_WINDOW_FOLDS(LIST_LANES)};
