// Rolling windows (core/window.h). A first pass makes the leaves of the trees, later ones climb
// them, and the last gives the results. Each works on *tiles*, which are a stretch of a few lines.
// Threads take whole parts of a chunk if it has enough, and otherwise the tiles of each pass.
#include "core/window.h"

#include "cpu/internal.h"
#include "cpu/window_lanes.h"
#include "runtime/chunking.h"
#include "runtime/host_memory.h"
#include "runtime/steps.h"

// A tile has about this many steps in all. Fewer columns than this are taken one at a time.
enum { TILE_STEPS = 2048, LEAST_COLUMNS = 8 };

// One line, or several neighbouring columns.
typedef struct lines {
    int64_t outer, inner;
    int count;
} lines;

typedef struct rolling rolling;
typedef void (*visitor)(const rolling *w, lines at, gp_positions steps);

// These take one line at a time, and any steps along it.
typedef struct passes {
    int size; // of a node
    visitor climb, roll_fixed, roll_varying;
} passes;

struct rolling {
    gp_rolling spec;
    const gp_chunk *chunk;
    bool is_shared; // among the threads
    const passes *passes;
    char *forest;
    int64_t node_size; // from which a climb starts
    // Each pass takes these steps along every line, be they groups, climbs or positions.
    gp_positions steps;
    int64_t side[GP_RANK], count[GP_RANK];
    visitor visit;
};

// ---- One line at a time ----

// clang-format off
// The spec is a copy, which no store can change.
#define EACH_STEP(work)                                                                            \
    const gp_rolling r = w->spec;                                                                  \
    for (int64_t inner = at.inner; inner < at.inner + at.count; inner++) {                         \
        const gp_tree tree = gp_tree_of(&r, w->chunk, w->forest, w->passes->size, at.outer, inner);\
        const gp_line in = gp_input_line(&r, w->chunk, at.outer, inner);                           \
        const gp_line out = gp_output_line(&r, w->chunk, at.outer, inner);                         \
        (void)in, (void)out;                                                                       \
        for (int64_t step = steps.first; step < steps.end; step++) { work; }                       \
    }

#define DEFINE_PASSES(name, bits, result_bits)                                                     \
    static void climb_##name(const rolling *w, lines at, gp_positions steps) {                     \
        EACH_STEP(gp_climb_##name(tree, step, w->node_size))                                       \
    }                                                                                              \
    static void roll_fixed_##name(const rolling *w, lines at, gp_positions steps) {                \
        gp_window_##name totals[GP_GROUP];                                                         \
        EACH_STEP(gp_roll_##name(&r, in, in, in, tree, in.at, step, false, GP_ALL_NEAR, totals);   \
                  gp_store_group_##name(&r, out, step, false, totals))                             \
    }                                                                                              \
    static void roll_varying_##name(const rolling *w, lines at, gp_positions steps) {              \
        EACH_STEP(*(uint##result_bits##_t *)(out.data + step * out.stride) = gp_result_##name##_of(\
            gp_range_##name(in, tree, gp_window_at(&r, w->chunk, step), GP_ALL_NEAR, &r.params),   \
            &r.params))                                                                            \
    }
// clang-format on
GP_WINDOW_FOLDS(DEFINE_PASSES)

#define LIST_PASSES(name, ...)                                                                     \
    {sizeof(gp_window_##name), climb_##name, roll_fixed_##name, roll_varying_##name},
static const passes all_passes[] = {GP_WINDOW_FOLDS(LIST_PASSES)};

// ---- In lanes ----

static gp_positions within(gp_positions steps, int64_t first, int64_t end) {
    first = gp_min(gp_max(first, steps.first), steps.end);
    return (gp_positions){first, gp_max(gp_min(end, steps.end), first)};
}

static void visit_lanes(const rolling *w, lines at, gp_positions groups,
                        void (*loop)(const gp_rolling *r, const gp_lanes *lanes)) {
    const gp_rolling *r = &w->spec;
    gp_lanes l = {.count = at.count,
                  .in = gp_input_line(r, w->chunk, at.outer, at.inner),
                  .out = gp_output_line(r, w->chunk, at.outer, at.inner),
                  .tree = gp_tree_of(r, w->chunk, w->forest, w->passes->size, at.outer, at.inner),
                  .in_step = w->chunk->in[0].stride[GP_INNER],
                  .out_step = w->chunk->out.stride[GP_INNER]};
    if (at.count == 1) {
        l.group_step = 1;
        l.in_step = GP_GROUP * l.in.stride, l.out_step = GP_GROUP * l.out.stride;
    }
    for (l.group = groups.first; l.group < groups.end; l.group += at.count == 1 ? l.count : 1) {
        if (at.count == 1) l.count = (int)gp_min(groups.end - l.group, GP_WINDOW_LANES);
        loop(r, &l);
    }
}

// No range has a group that the line has only a part of. The climb reads its leaf, so that is
// cleared.
static void make_leaves(const rolling *w, lines at, gp_positions groups) {
    const gp_positions read = gp_read_by(&w->spec, w->chunk);
    const gp_positions whole =
        within(groups, gp_ceil_div(read.first, GP_GROUP), read.end / GP_GROUP);
    const gp_tree tree =
        gp_tree_of(&w->spec, w->chunk, w->forest, w->passes->size, at.outer, at.inner);
    memset(gp_node_in(tree, groups.first, 1), 0, (size_t)at.count * w->passes->size);
    memset(gp_node_in(tree, groups.end - 1, 1), 0, (size_t)at.count * w->passes->size);
    visit_lanes(w, at, whole, gp_window_lanes[w->spec.fold].make_leaves);
}

static void roll_fixed(const rolling *w, lines at, gp_positions groups) {
    const gp_rolling *r = &w->spec;
    const gp_positions inside = gp_inside_groups(r, w->chunk),
                       whole = within(groups, inside.first, inside.end);
    if (groups.first < whole.first)
        w->passes->roll_fixed(w, at, (gp_positions){groups.first, whole.first});
    visit_lanes(w, at, whole, gp_window_lanes[r->fold].roll);
    if (whole.end < groups.end) w->passes->roll_fixed(w, at, (gp_positions){whole.end, groups.end});
}

// ---- Passes ----

static void visit_tile(void *context, int64_t index) {
    const rolling *w = context;
    const int64_t *extent = w->chunk->extent, *side = w->side;
    const int64_t column = index % w->count[GP_INNER] * side[GP_INNER];
    const int columns = (int)gp_min(side[GP_INNER], extent[GP_INNER] - column);
    index /= w->count[GP_INNER];
    const int64_t first = w->steps.first + index % w->count[GP_LENGTH] * side[GP_LENGTH];
    const gp_positions steps = {first, gp_min(first + side[GP_LENGTH], w->steps.end)};
    const int64_t line = index / w->count[GP_LENGTH] * side[GP_OUTER];
    const int at_once = columns < LEAST_COLUMNS ? 1 : columns;
    for (int64_t outer = line; outer < gp_min(line + side[GP_OUTER], extent[GP_OUTER]); outer++)
        for (int k = 0; k < columns; k += at_once)
            w->visit(w, (lines){outer, column + k, at_once}, steps);
}

static void run_pass(rolling *w, visitor visit, gp_positions steps, int64_t tile_steps) {
    const int64_t extent[] = {w->chunk->extent[GP_OUTER], steps.end - steps.first,
                              w->chunk->extent[GP_INNER]};
    w->visit = visit;
    w->steps = steps;
    w->side[GP_INNER] = gp_min(extent[GP_INNER], GP_WINDOW_LANES);
    w->side[GP_LENGTH] = gp_min(extent[GP_LENGTH], tile_steps / w->side[GP_INNER]);
    w->side[GP_OUTER] = tile_steps / (w->side[GP_INNER] * w->side[GP_LENGTH]);
    for (int axis = 0; axis < GP_RANK; axis++)
        w->count[axis] = gp_ceil_div(extent[axis], w->side[axis]);
    if (w->is_shared) gp_parallel_for(gp_volume(w->count), visit_tile, w);
    for (int64_t k = 0; !w->is_shared && k < gp_volume(w->count); k++) visit_tile(w, k);
}

static gp_status run_passes(const gp_rolling *spec, const gp_chunk *chunk, bool is_shared) {
    const gp_positions read = gp_read_by(spec, chunk), groups = gp_groups_of(read);
    const int64_t largest = gp_largest_node(spec, read);
    rolling w = {*spec, chunk, is_shared, .passes = &all_passes[spec->fold]};
    if (largest > 0) {
        GP_TRY(gp_host_allocate(gp_forest_nodes(spec, chunk) * w.passes->size, (void **)&w.forest));
        run_pass(&w, make_leaves, groups, TILE_STEPS);
    }
    for (w.node_size = 1; w.node_size < largest; w.node_size *= GP_CLIMB)
        run_pass(&w, w.passes->climb, gp_climbs_over(groups, w.node_size), TILE_STEPS / 4);
    if (spec->behind == NULL)
        run_pass(&w, roll_fixed, gp_ending_groups(spec, chunk), TILE_STEPS);
    else
        run_pass(&w, w.passes->roll_varying, (gp_positions){0, chunk->extent[GP_LENGTH]},
                 TILE_STEPS);
    if (largest > 0) gp_host_release(w.forest);
    return GP_OK;
}

// ---- Parts ----

// A *part* is a smaller chunk, for which one thread makes every pass while its elements and trees
// are in the cache. Each reads its own halo, so it must be many windows long.
enum { PART_ELEMENTS = 1 << 15, PART_WINDOWS = 16, LEAST_PARTS = 4 };

typedef struct parts {
    gp_rolling spec;
    const gp_chunk *chunk;
    gp_chunking boxes;
    int64_t skew; // by which the first along a line is shorter, so that no group is cut
    _Atomic bool has_failed;
} parts;

static void roll_part(void *context, int64_t index) {
    parts *all = context;
    gp_rolling spec = all->spec;
    gp_chunk part = *all->chunk;
    gp_box box = gp_chunking_box(&all->boxes, index);
    if (box.start[GP_LENGTH] == 0)
        box.extent[GP_LENGTH] -= all->skew;
    else
        box.start[GP_LENGTH] -= all->skew;
    memcpy(part.extent, box.extent, sizeof part.extent);
    part.in[0] = gp_span_at(part.in[0], &box);
    part.out = gp_span_at(part.out, &box);
    part.position += box.start[GP_LENGTH];
    if (spec.behind != NULL) spec.behind += box.start[GP_LENGTH];
    if (spec.ahead != NULL) spec.ahead += box.start[GP_LENGTH];
    if (run_passes(&spec, &part, false) != GP_OK) all->has_failed = true;
}

static void cut_into_parts(parts *all) {
    const gp_rolling *r = &all->spec;
    const int64_t *extent = all->chunk->extent, step = (int64_t)GP_GROUP * GP_WINDOW_LANES;
    const int64_t columns = gp_min(extent[GP_INNER], GP_WINDOW_LANES);
    const int64_t window = gp_min(gp_window_length(r), extent[GP_LENGTH]);
    const int64_t length = gp_max(PART_ELEMENTS / columns, PART_WINDOWS * window);
    const int64_t side[GP_RANK] = {gp_ceil_div(PART_ELEMENTS, columns * extent[GP_LENGTH]),
                                   gp_round_up(length, step), columns};
    if (extent[GP_LENGTH] > side[GP_LENGTH])
        all->skew = (gp_written_by(r, all->chunk).first + r->after) % GP_GROUP;
    all->boxes = gp_chunking_of_sides(
        (int64_t[]){extent[GP_OUTER], extent[GP_LENGTH] + all->skew, extent[GP_INNER]}, side);
}

gp_status gp_cpu_roll(const gp_rolling *spec, const gp_chunk *chunk) {
    int64_t error = 0;
    parts all = {.spec = *spec, .chunk = chunk};
    all.spec.params.errors = &error;
    cut_into_parts(&all);
    if (gp_volume(all.boxes.count) < (int64_t)LEAST_PARTS * gp_thread_count())
        GP_TRY(run_passes(&all.spec, chunk, true));
    else
        gp_parallel_for(gp_volume(all.boxes.count), roll_part, &all);
    if (all.has_failed) return gp_fail(GP_OUT_OF_MEMORY, "host memory ran out for rolling windows");
    return error == 0 ? GP_OK : gp_fail(GP_BAD_VALUE, GP_ROUNDED_MESSAGE);
}
