// Gathering and scattering by index (core/take.h). The addresses of a block of positions are worked
// out first, so that the loop which moves the elements has many cache misses in flight.
#include <string.h>

#include "core/take.h"
#include "cpu/indices.h"

enum { BLOCK = GP_BLOCK_BYTES / sizeof(int64_t) };
// From this length on, a strided row is quicker to move whole than element by element.
enum { LEAST_ROW = 24 };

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

// The next indices, where they are if they are consecutive int32 or of 64 bits, and else in `room`.
static gp_indices read_indices(cursor *c, gp_dtype dtype, int64_t count, int64_t *room) {
    const int size = gp_dtype_size(dtype);
    if ((size < 8 && dtype != GP_I32) || c->stride != size || left_in_run(c) < count) {
        load_indices(c, dtype, count, room);
        return (gp_indices){room, sizeof *room, .count = count};
    }
    int64_t at = 0;
    next_run(c, count, &at);
    return (gp_indices){c->walk->data + at, size, .count = count};
}

// Reads the next `count` values of index number `which`, and adds their steps to the offsets.
GP_VECTORISED static void add_index(const gp_indexed_copy *copy, int which, cursor *c,
                                    int64_t count, int64_t *restrict offsets) {
    const gp_index_walk *index = &copy->indices[which];
    int64_t values[BLOCK];
    gp_indices given = read_indices(c, index->dtype, count, values);
    given.length = index->length;
    given.from_end = gp_from_end(copy, index);
    const bool are_inside = gp_check_block(given, copy->size == 0 ? NULL : values);
    if (!are_inside && copy->report.bad != NULL)
        __atomic_store_n(copy->report.bad, 1, __ATOMIC_RELAXED);
    if (copy->size == 0) return;
    for (int64_t k = 0; !are_inside && k < count; k++)
        if ((uint64_t)values[k] >= (uint64_t)index->length)
            values[k] = gp_bring_inside(copy->mode, index->dtype, index->length, values[k]);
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

// Moves the elements at these offsets from the start of each of the array's rows.
static void move_lines(bool puts, gp_matrix array, const int64_t *offsets, gp_matrix list,
                       int64_t lines, int64_t count, int64_t size) {
#define MOVE_AS(bytes)                                                                             \
    for (; lines > 0; lines--, array.data += array.row_stride, list.data += list.row_stride)       \
        move_sized(puts, array.data, offsets, list.data, list.stride, count, bytes);               \
    break
    switch (size) {
    case 1: MOVE_AS(1);
    case 2: MOVE_AS(2);
    case 4: MOVE_AS(4);
    case 8: MOVE_AS(8);
    case 16: MOVE_AS(16);
    default: MOVE_AS(size);
    }
}

static void move_block(const sharing *s, cursor *listed, int64_t skipped, const int64_t *offsets,
                       int64_t count) {
    const gp_matrix array = {.data = s->copy->starts.data + skipped};
    for (int64_t run = 0, at = 0; count > 0; count -= run, offsets += run) {
        run = next_run(listed, count, &at);
        const gp_matrix list = {listed->walk->data + at + skipped, 0, listed->stride};
        move_lines(s->puts, array, offsets, list, 1, run,
                   gp_min(s->copy->size - skipped, GP_TASK_BYTES));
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
                       int64_t count, int64_t offsets[BLOCK]) {
    int64_t values[BLOCK];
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
    int64_t offsets[BLOCK];
    const cursor index = c->indices[0], listed = c->listed;
    if (copy->size > 0) list_offsets(&c->starts, count, offsets);
    for (int k = 0; k < copy->index_count; k++) add_index(copy, k, &c->indices[k], count, offsets);
    if (copy->size > 0) move_block(s, &c->listed, skipped, offsets, count);
    if (copy->mode == GP_FILL) fill_block(copy, index, listed, skipped, count, offsets);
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
    if (copy->mode == GP_FILL) {
        cursor index = c->indices[0];
        load_indices(&index, copy->indices->dtype, 1, &value);
    }
    const bool fills = is_missing(copy, value);
    next_run(&c->starts, count, &in_array);
    next_run(&c->listed, count, &in_list);
    for (int k = 0; k < copy->index_count; k++) {
        add_index(copy, k, &c->indices[k], 1, &in_array);
        next_run(&c->indices[k], count - 1, &unused);
    }
    char *selected = copy->starts.data + in_array, *listed = copy->listed.data + in_list;
    if (fills)
        gp_cpu_move(listed, c->listed.stride, (const char *)&copy->fill, 0, count, (int)copy->size);
    else if (s->puts)
        gp_cpu_move(selected, c->starts.stride, listed, c->listed.stride, count, (int)copy->size);
    else
        gp_cpu_move(listed, c->listed.stride, selected, c->starts.stride, count, (int)copy->size);
}

// ---- One index along one axis ----

// A line of the array, its indices, and their part of the list.
typedef struct picking {
    char *line, *list;
    const char *indices;
    int64_t stride, list_stride, index_stride, count;
    uint64_t length;
} picking;

// Reads all `count` indices before any store (see GP_EACH_CELL). False if one is not inside.
GP_INLINE bool pick_few(picking *p, int count, bool puts, gp_dtype dtype, int size) {
    uint64_t values[4];
    for (int k = 0; k < count; k++) {
        const char *at = p->indices + k * p->index_stride;
        values[k] = dtype == GP_I64 ? *(const int64_t *)at : *(const int32_t *)at;
        if (values[k] >= p->length) return false;
    }
    p->indices += count * p->index_stride;
    for (int k = 0; k < count; k++, p->list += p->list_stride) {
        char *element = p->line + (int64_t)values[k] * p->stride;
        memcpy(puts ? element : p->list, puts ? p->list : element, size);
    }
    return true;
}

GP_INLINE int64_t pick_sized(picking p, bool puts, gp_dtype dtype, int size) {
    int64_t done = 0;
    while (puts && done + 4 <= p.count && pick_few(&p, 4, puts, dtype, size)) done += 4;
    while (done < p.count && pick_few(&p, 1, puts, dtype, size)) done++;
    return done;
}

GP_INLINE int64_t pick_as(picking p, bool puts, gp_dtype dtype, int64_t size) {
    switch (size) {
    case 1: return pick_sized(p, puts, dtype, 1);
    case 2: return pick_sized(p, puts, dtype, 2);
    case 4: return pick_sized(p, puts, dtype, 4);
    case 8: return pick_sized(p, puts, dtype, 8);
    default: return 0;
    }
}

// The usual copy takes one loop, in which a run of indices picks elements of one line. It stops at
// an index that is negative or bad, and gives how many positions it has done.
static int64_t pick_from_line(const sharing *s, cursors *c, int64_t count) {
    const gp_indexed_copy *copy = s->copy;
    cursor *index = c->indices;
    count = gp_min(gp_min(count, left_in_run(index)),
                   gp_min(left_in_run(&c->starts), left_in_run(&c->listed)));
    if (copy->axis_count != 1 || count < LEAST_ROW || c->starts.stride != 0) return 0;
    const picking p = {copy->starts.data + c->starts.offset,
                       copy->listed.data + c->listed.offset,
                       index->walk->data + index->offset,
                       copy->axes->stride,
                       c->listed.stride,
                       index->stride,
                       count,
                       copy->indices->length};
    int64_t done = 0, unused = 0;
    if (copy->indices->dtype == GP_I64)
        done =
            s->puts ? pick_as(p, true, GP_I64, copy->size) : pick_as(p, false, GP_I64, copy->size);
    if (copy->indices->dtype == GP_I32)
        done =
            s->puts ? pick_as(p, true, GP_I32, copy->size) : pick_as(p, false, GP_I32, copy->size);
    next_run(index, done, &unused);
    next_run(&c->starts, done, &unused);
    next_run(&c->listed, done, &unused);
    return done;
}

// Whether the walk's runs have this length. If so, it gives how many are left in a row, and the
// stride between them.
static bool has_runs(const cursor *c, int64_t length, int64_t *count, int64_t *stride) {
    const int dim = c->walk->ndim - 2;
    if (dim < 0 || c->walk->dims[dim + 1].size != length) return false;
    *count = gp_min(*count, c->walk->dims[dim].size - c->place[dim]);
    *stride = c->walk->dims[dim].stride;
    return true;
}

static void start_all_at(const gp_indexed_copy *copy, cursors *c, int64_t position) {
    start_at(&c->starts, &copy->starts, position);
    start_at(&c->listed, &copy->listed, position);
    for (int k = 0; k < copy->index_count; k++)
        start_at(&c->indices[k], &copy->indices[k].walk, position);
}

// Where many lines have the same few indices, their offsets are worked out once. This does up to
// `most` positions from `position` on, and gives their number.
static int64_t pick_from_lines(const sharing *s, cursors *c, int64_t position, int64_t most) {
    const gp_indexed_copy *copy = s->copy;
    const gp_walk *index = &copy->indices->walk;
    const int64_t width = index->dims[index->ndim - 1].size;
    if (width > BLOCK || c->starts.stride != 0 || copy->size == 0 || s->slices > 1 ||
        copy->mode == GP_FILL)
        return 0;
    gp_matrix array = {.data = copy->starts.data + c->starts.offset};
    gp_matrix list = {copy->listed.data + c->listed.offset, width * c->listed.stride,
                      c->listed.stride};
    int64_t lines = most / width, index_step = 0;
    if (!has_runs(&c->listed, width, &lines, &list.row_stride))
        lines = gp_min(lines, left_in_run(&c->listed) / width);
    if (!has_runs(c->indices, width, &lines, &index_step) || index_step != 0 ||
        !has_runs(&c->starts, width, &lines, &array.row_stride) || lines < 2)
        return 0;
    const int64_t rest = left_in_run(c->indices);
    if (rest < width) { // of a line in which the task began
        copy_block(s, c, 0, rest);
        return rest;
    }
    int64_t offsets[BLOCK];
    memset(offsets, 0, width * sizeof *offsets);
    add_index(copy, 0, c->indices, width, offsets);
    move_lines(s->puts, array, offsets, list, lines, width, copy->size);
    start_all_at(copy, c, position + lines * width);
    return lines * width;
}

// ---- Tasks ----

static void copy_batch(void *context, int64_t task) {
    const sharing *s = context;
    const gp_indexed_copy *copy = s->copy;
    const int64_t first = task / s->slices * s->batch, end = gp_min(first + s->batch, copy->count);
    cursors c;
    start_all_at(copy, &c, first);
    for (int64_t at = first, count = 0; at < end; at += count) {
        count = copy->index_count == 1 ? pick_from_lines(s, &c, at, end - at) : 0;
        if (count == 0 && copy->index_count == 1) count = pick_from_line(s, &c, end - at);
        if (count > 0) continue;
        count = gp_min(end - at, row_length(copy, &c));
        if (count >= LEAST_ROW) {
            copy_row(s, &c, count);
        } else {
            count = gp_min(end - at, BLOCK);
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
