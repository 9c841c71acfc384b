// Gathering and scattering by index (core/take.h). The addresses of a block of positions are worked
// out first, so that the loop which moves the elements has many cache misses in flight.
#include <string.h>

#include "core/take.h"
#include "cpu/internal.h"

enum { BLOCK = GP_BLOCK_BYTES / sizeof(int64_t) };
// From this length on, a strided row is quicker to move whole than element by element.
enum { LEAST_ROW = 32 };

// A place in a walk. It advances by *runs* of positions along the innermost dimension.
typedef struct cursor {
    const gp_walk *walk;
    int64_t offset, stride;
    int64_t place[GP_WALK_DIMS];
} cursor;

static void start_at(cursor *c, const gp_walk *walk, int64_t position) {
    c->walk = walk;
    c->offset = 0;
    c->stride = walk->dims[walk->ndim - 1].stride;
    position += walk->first;
    for (int dim = walk->ndim - 1; dim >= 0; position /= walk->dims[dim--].size) {
        c->place[dim] = position % walk->dims[dim].size;
        c->offset += c->place[dim] * walk->dims[dim].stride;
    }
}

GP_INLINE int64_t left_in_run(const cursor *c) {
    return c->walk->dims[c->walk->ndim - 1].size - c->place[c->walk->ndim - 1];
}

// Gives the length of the next run, up to `most`, and the offset at which it starts.
GP_INLINE int64_t next_run(cursor *c, int64_t most, int64_t *offset) {
    const gp_walk_dim *dims = c->walk->dims;
    int dim = c->walk->ndim - 1;
    const int64_t count = gp_min(most, left_in_run(c));
    *offset = c->offset;
    for (int64_t steps = count;; steps = 1, dim--) {
        c->place[dim] += steps;
        c->offset += steps * dims[dim].stride;
        if (c->place[dim] < dims[dim].size || dim == 0) return count;
        c->offset -= dims[dim].size * dims[dim].stride;
        c->place[dim] = 0;
    }
}

// ---- The addresses of a block ----

GP_VECTORISED static void list_offsets(cursor *c, int64_t count, int64_t *offsets) {
    const int64_t stride = c->stride;
    for (int64_t k = 0, at = 0; k < count;)
        for (const int64_t end = k + next_run(c, count - k, &at); k < end; k++, at += stride)
            offsets[k] = at;
}

#define LOAD_AS(tag, type)                                                                         \
    if (dtype == (tag) && stride == sizeof(type))                                                  \
        for (int64_t k = 0; k < run; k++) values[k] = (int64_t)((const type *)from)[k];            \
    else if (dtype == (tag))                                                                       \
        for (int64_t k = 0; k < run; k++) values[k] = (int64_t) * (const type *)(from + k * stride);

GP_VECTORISED static void load_indices(cursor *c, gp_dtype dtype, int64_t count,
                                       int64_t *restrict values) {
    const int64_t stride = c->stride;
    for (int64_t run = 0, at = 0; count > 0; count -= run, values += run) {
        run = next_run(c, count, &at);
        const char *from = c->walk->data + at;
        GP_INDEX_DTYPES(LOAD_AS) // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
    }
}

// Whether all the values are inside their axes, once the negative ones count from the end.
GP_VECTORISED static bool count_from_end(int64_t from_end, int64_t length, int64_t count,
                                         int64_t *values) {
    int64_t outside = 0; // in its sign
    for (int64_t k = 0; k < count; k++) {
        values[k] += values[k] < 0 ? from_end : 0;
        outside |= values[k] | (int64_t)((uint64_t)(length - 1) - (uint64_t)values[k]);
    }
    return outside >= 0;
}

GP_VECTORISED static void add_index(const gp_indexed_copy *copy, const gp_index_walk *index,
                                    int64_t count, int64_t *restrict values,
                                    int64_t *restrict offsets) {
    if (!count_from_end(gp_from_end(copy, index), index->length, count, values)) {
        if (copy->report.bad != NULL) __atomic_store_n(copy->report.bad, 1, __ATOMIC_RELAXED);
        for (int64_t k = 0; k < count; k++)
            if ((uint64_t)values[k] >= (uint64_t)index->length)
                values[k] = gp_bring_inside(copy->mode, index->dtype, index->length, values[k]);
    }
    if (copy->size == 0) return;
    for (int axis = index->end_axis - 1; axis > index->first_axis; axis--)
        for (int64_t k = 0; k < count; k++) {
            offsets[k] += values[k] % copy->axes[axis].size * copy->axes[axis].stride;
            values[k] /= copy->axes[axis].size;
        }
    const int64_t stride = copy->axes[index->first_axis].stride;
    for (int64_t k = 0; k < count; k++) offsets[k] += values[k] * stride;
}

// ---- Moving ----

// Each task takes a batch of positions, and of a long row only one slice.
typedef struct sharing {
    const gp_indexed_copy *copy;
    bool puts;
    int64_t batch, slices;
} sharing;

GP_INLINE void move_sized(bool puts, char *array, const int64_t *offsets, char *list,
                          int64_t stride, int64_t count, int64_t size) {
    if (puts)
        for (int64_t k = 0; k < count; k++) memcpy(array + offsets[k], list + k * stride, size);
    else
        for (int64_t k = 0; k < count; k++) memcpy(list + k * stride, array + offsets[k], size);
}

static void move_block(const sharing *s, cursor *listed, int64_t skipped, const int64_t *offsets,
                       int64_t count) {
    const int64_t size = gp_min(s->copy->size - skipped, GP_TASK_BYTES);
    char *array = s->copy->starts.data + skipped;
    for (int64_t run = 0, at = 0; count > 0; count -= run, offsets += run) {
        run = next_run(listed, count, &at);
        char *list = listed->walk->data + at + skipped;
        switch (size) {
        case 1: move_sized(s->puts, array, offsets, list, listed->stride, run, 1); break;
        case 2: move_sized(s->puts, array, offsets, list, listed->stride, run, 2); break;
        case 4: move_sized(s->puts, array, offsets, list, listed->stride, run, 4); break;
        case 8: move_sized(s->puts, array, offsets, list, listed->stride, run, 8); break;
        case 16: move_sized(s->puts, array, offsets, list, listed->stride, run, 16); break;
        default: move_sized(s->puts, array, offsets, list, listed->stride, run, size);
        }
    }
}

typedef struct cursors {
    cursor starts, listed, indices[GP_MOST_INDICES];
} cursors;

// Whether GP_FILL replaces the elements of this value of its one index.
static bool is_missing(const gp_indexed_copy *copy, int64_t value) {
    return copy->mode == GP_FILL && (uint64_t)value >= (uint64_t)copy->indices->length;
}

// Overwrites what a block has taken for such values. The cursors are copies, from before it.
static void fill_block(const gp_indexed_copy *copy, cursor index, cursor listed, int64_t skipped,
                       int64_t count, int64_t offsets[BLOCK], int64_t values[BLOCK]) {
    const int64_t size = gp_min(copy->size - skipped, GP_TASK_BYTES);
    load_indices(&index, copy->indices->dtype, count, values);
    list_offsets(&listed, count, offsets);
    for (int64_t k = 0; k < count; k++)
        for (int64_t at = 0; is_missing(copy, values[k]) && at < size; at += sizeof copy->fill)
            memcpy(copy->listed.data + offsets[k] + skipped + at, &copy->fill,
                   gp_min(size - at, sizeof copy->fill));
}

static void copy_block(const sharing *s, cursors *c, int64_t skipped, int64_t count) {
    const gp_indexed_copy *copy = s->copy;
    int64_t offsets[BLOCK], values[BLOCK];
    const cursor index = c->indices[0], listed = c->listed;
    if (copy->size > 0) list_offsets(&c->starts, count, offsets);
    for (int k = 0; k < copy->index_count; k++) {
        load_indices(&c->indices[k], copy->indices[k].dtype, count, values);
        add_index(copy, &copy->indices[k], count, values, offsets);
    }
    if (copy->size > 0) move_block(s, &c->listed, skipped, offsets, count);
    if (copy->mode == GP_FILL) fill_block(copy, index, listed, skipped, count, offsets, values);
}

// How many of the next positions are evenly spaced on both sides, with the same indices.
static int64_t row_length(const gp_indexed_copy *copy, const cursors *c) {
    int64_t length = gp_min(left_in_run(&c->starts), left_in_run(&c->listed));
    for (int k = 0; k < copy->index_count; k++)
        length = c->indices[k].stride == 0 ? gp_min(length, left_in_run(&c->indices[k])) : 0;
    return copy->size > 0 && copy->size <= GP_WIDEST_ELEMENT ? length : 0;
}

static void copy_row(const sharing *s, cursors *c, int64_t count) {
    const gp_indexed_copy *copy = s->copy;
    int64_t in_array = 0, in_list = 0, value = 0, unused = 0;
    bool fills = false;
    next_run(&c->starts, count, &in_array);
    next_run(&c->listed, count, &in_list);
    for (int k = 0; k < copy->index_count; k++) {
        load_indices(&c->indices[k], copy->indices[k].dtype, 1, &value);
        next_run(&c->indices[k], count - 1, &unused);
        fills = is_missing(copy, value);
        add_index(copy, &copy->indices[k], 1, &value, &in_array);
    }
    char *selected = copy->starts.data + in_array, *listed = copy->listed.data + in_list;
    if (fills)
        gp_cpu_move(listed, c->listed.stride, (const char *)&copy->fill, 0, count, (int)copy->size);
    else if (s->puts)
        gp_cpu_move(selected, c->starts.stride, listed, c->listed.stride, count, (int)copy->size);
    else
        gp_cpu_move(listed, c->listed.stride, selected, c->starts.stride, count, (int)copy->size);
}

#define PICK_AS(type, bytes)                                                                       \
    for (; k < count; k++) {                                                                       \
        const int64_t value = ((const type *)indices)[k];                                          \
        if ((uint64_t)value >= length) break;                                                      \
        memcpy(list + k * (bytes), line + value * stride, bytes);                                  \
    }

#define PICK(type)                                                                                 \
    switch (copy->size) {                                                                          \
    case 1: PICK_AS(type, 1); break;                                                               \
    case 2: PICK_AS(type, 2); break;                                                               \
    case 4: PICK_AS(type, 4); break;                                                               \
    case 8: PICK_AS(type, 8); break;                                                               \
    default: break;                                                                                \
    }

// The usual gather takes one loop: dense indices pick elements of one line into a dense list. It
// stops at an index that is negative or bad, and gives how many positions it has done.
static int64_t pick_from_line(const gp_indexed_copy *copy, cursors *c, int64_t count) {
    if (copy->index_count != 1 || copy->axis_count != 1) return 0;
    cursor *index = c->indices;
    const gp_dtype dtype = copy->indices->dtype;
    count = gp_min(gp_min(count, left_in_run(index)),
                   gp_min(left_in_run(&c->starts), left_in_run(&c->listed)));
    if (count < LEAST_ROW || c->starts.stride != 0 || c->listed.stride != copy->size ||
        index->stride != gp_dtype_size(dtype))
        return 0;
    const char *indices = index->walk->data + index->offset,
               *line = copy->starts.data + c->starts.offset;
    char *list = copy->listed.data + c->listed.offset;
    const uint64_t length = copy->indices->length;
    const int64_t stride = copy->axes->stride;
    int64_t k = 0, unused = 0;
    if (dtype == GP_I64) PICK(int64_t)
    if (dtype == GP_I32) PICK(int32_t)
    next_run(index, k, &unused);
    next_run(&c->starts, k, &unused);
    next_run(&c->listed, k, &unused);
    return k;
}

static void copy_batch(void *context, int64_t task) {
    const sharing *s = context;
    const gp_indexed_copy *copy = s->copy;
    const int64_t first = task / s->slices * s->batch;
    cursors c;
    start_at(&c.starts, &copy->starts, first);
    start_at(&c.listed, &copy->listed, first);
    for (int k = 0; k < copy->index_count; k++)
        start_at(&c.indices[k], &copy->indices[k].walk, first);
    for (int64_t left = gp_min(s->batch, copy->count - first), count = 0; left > 0; left -= count) {
        count = s->puts ? 0 : pick_from_line(copy, &c, left);
        if (count > 0) continue;
        count = gp_min(left, row_length(copy, &c));
        if (count >= LEAST_ROW) {
            copy_row(s, &c, count);
        } else {
            count = gp_min(left, BLOCK);
            copy_block(s, &c, task % s->slices * GP_TASK_BYTES, count);
        }
    }
}

static gp_status share_out(const gp_indexed_copy *copy, bool puts) {
    sharing s = {copy, puts, gp_ceil_div(GP_TASK_BYTES, gp_max(copy->size, sizeof(int64_t))),
                 gp_max(gp_ceil_div(copy->size, GP_TASK_BYTES), 1)};
    // Where an address may come twice, one thread writes in order, so that the last wins.
    if (puts && !copy->distinct) s.batch = copy->count;
    gp_parallel_for(gp_ceil_div(copy->count, s.batch) * s.slices, copy_batch, &s);
    return GP_OK;
}

gp_status gp_cpu_take(const gp_indexed_copy *spec) { return share_out(spec, false); }

gp_status gp_cpu_put(const gp_indexed_copy *spec) { return share_out(spec, true); }
