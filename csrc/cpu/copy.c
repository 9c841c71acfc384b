// Copying between any two layouts in host memory. This also fills and empties the pinned staging
// buffers of a GPU's pipeline.
#include <stdlib.h>
#include <string.h>

#include "cpu/internal.h"

// A transposition is copied in *bands* of this many columns.
enum { STEP_BYTES = 512, BAND = 32 };

#define SWAP_EACH(bits)                                                                            \
    for (int64_t at = 0; at < bytes; at += (bits) / 8) {                                           \
        uint##bits##_t word;                                                                       \
        memcpy(&word, block->bytes + at, sizeof word);                                             \
        word = __builtin_bswap##bits(word);                                                        \
        memcpy(block->bytes + at, &word, sizeof word);                                             \
    }

GP_VECTORISED static void swap_bytes(gp_block *block, int64_t bytes, int part) {
    if (part == 2) SWAP_EACH(16)
    if (part == 4) SWAP_EACH(32)
    if (part == 8) SWAP_EACH(64)
}

static bool streams_rows(const gp_copy *copy, int64_t count) {
    return copy->streaming && copy->dims[copy->ndim - 1].to_stride == copy->size &&
           count * copy->size >= GP_KIB;
}

static void copy_row(const gp_copy *copy, char *to, const char *from, int64_t count) {
    const gp_copy_dim row = copy->dims[copy->ndim - 1];
    const int size = copy->size;
    const bool streams = streams_rows(copy, count);
    if (!copy->swap && !streams) {
        gp_cpu_move(to, row.to_stride, from, row.from_stride, count, size);
    } else if (!copy->swap && row.from_stride == size) {
        gp_cpu_stream(to, from, count * size, true);
    } else {
        // Small steps keep reads and writes in flight together.
        const int64_t step = STEP_BYTES / size;
        const bool forward = row.from_stride > 0 && row.from_stride <= GP_CACHE_LINE;
        gp_block block;
        for (int64_t done = 0; done < count;) {
            char *target = to + done * row.to_stride;
            const char *source = from + done * row.from_stride;
            const int64_t n =
                gp_min(count - done, step - (int64_t)((uintptr_t)target % GP_CACHE_LINE) / size);
            if (forward) gp_read_ahead(source, n * row.from_stride);
            gp_cpu_move(block.bytes, size, source, row.from_stride, n, size);
            if (copy->swap) swap_bytes(&block, n * size, copy->swap);
            if (streams)
                gp_cpu_stream(target, block.bytes, n * size, false);
            else
                gp_cpu_move(target, row.to_stride, block.bytes, size, n, size);
            done += n;
        }
    }
}

static int64_t reach(gp_copy_dim dim) { return gp_max(labs(dim.from_stride), labs(dim.to_stride)); }

// Copies as many whole rows as stay in the cache, up to `most`, and gives their number. That is 0
// for a copy that does not suit this.
static int64_t copy_rows(const gp_copy *copy, char *to, const char *from, int64_t most) {
    enum { CACHED_BYTES = 2 * GP_BLOCK_BYTES };
    const gp_copy_dim row = copy->dims[copy->ndim - 1], column = copy->dims[copy->ndim - 2];
    if (copy->swap || streams_rows(copy, row.size)) return 0;
    const int64_t row_bytes = gp_max(row.size * copy->size, gp_min(reach(column), GP_CACHE_LINE));
    const int64_t rows = gp_min(most, CACHED_BYTES / row_bytes);
    gp_cpu_move_rows((gp_matrix){to, column.to_stride, row.to_stride},
                     (gp_matrix){(char *)from, column.from_stride, row.from_stride}, rows, row.size,
                     copy->size);
    return rows;
}

static int64_t count_of(const gp_copy *copy) {
    int64_t count = 1;
    for (int dim = 0; dim < copy->ndim; dim++) count *= copy->dims[dim].size;
    return count;
}

typedef struct copy_work {
    const gp_copy *copy;
    int64_t step; // elements in a task
} copy_work;

static void copy_task(void *context, int64_t task) {
    const copy_work *work = context;
    const gp_copy *copy = work->copy;
    const int last = copy->ndim - 1;
    int64_t rest = task * work->step;
    int64_t left = gp_min(count_of(copy) - rest, work->step);
    int64_t index[GP_MAX_DIMS];
    int64_t from = 0;
    int64_t to = 0;
    for (int dim = last; dim >= 0; dim--) {
        index[dim] = rest % copy->dims[dim].size;
        rest /= copy->dims[dim].size;
        from += index[dim] * copy->dims[dim].from_stride;
        to += index[dim] * copy->dims[dim].to_stride;
    }
    const int64_t width = copy->dims[last].size;
    while (left > 0) {
        int64_t rows = 0;
        if (last > 0 && index[last] == 0)
            rows = copy_rows(copy, copy->to + to, copy->from + from,
                             gp_min(left / width, copy->dims[last - 1].size - index[last - 1]));
        int64_t step = rows > 0 ? rows : gp_min(left, width - index[last]);
        if (rows == 0) copy_row(copy, copy->to + to, copy->from + from, step);
        left -= rows > 0 ? rows * width : step;
        for (int dim = last - (rows > 0); dim >= 0; dim--, step = 1) {
            bool wraps = index[dim] + step == copy->dims[dim].size;
            if (wraps) step = -index[dim];
            index[dim] += step;
            from += step * copy->dims[dim].from_stride;
            to += step * copy->dims[dim].to_stride;
            if (!wraps) break;
        }
    }
    if (copy->streaming) gp_cpu_end_streaming();
}

static void copy_in_parallel(const gp_copy *copy) {
    copy_work work = {copy, gp_task_bytes(count_of(copy) * copy->size) / copy->size};
    gp_parallel_for(gp_ceil_div(count_of(copy), work.step), copy_task, &work);
}

// A copy is a *transposition* if a row is spread out on one side, where the elements of another
// dimension are consecutive. This moves that dimension next to the row, so that rows that are
// copied together use the same cache lines.
static bool arrange_transposition(gp_copy *copy) {
    if (copy->ndim < 2 || copy->ndim == GP_MAX_DIMS) return false;
    const int last = copy->ndim - 1;
    const gp_copy_dim row = copy->dims[last];
    const bool gathers = labs(row.from_stride) > labs(row.to_stride);
    for (int dim = last - 1; dim >= 0 && reach(row) > copy->size; dim--) {
        const gp_copy_dim column = copy->dims[dim];
        if ((gathers ? column.from_stride : column.to_stride) != copy->size) continue;
        // A few elements would make more calls than they save cache misses.
        if (column.size < gp_min(copy->dims[last - 1].size, 8)) return false;
        for (; dim < last - 1; dim++) copy->dims[dim] = copy->dims[dim + 1];
        copy->dims[last - 1] = column;
        return true;
    }
    return false;
}

// A few short rows do not pay for a call of copy_rows. So the nearest long dimension is cut into
// stretches that stay in the cache, and a stretch takes the place next to the row. This copies the
// whole stretches, and leaves the last one in `copy`.
static void copy_small_planes(gp_copy *copy) {
    enum { SMALL_PLANE = 64, LONG = 16, STRETCH_BYTES = 4 * GP_BLOCK_BYTES };
    const int last = copy->ndim - 1;
    if (last < 2 || copy->ndim == GP_MAX_DIMS) return;
    int dim = last - 1;
    int64_t inside = copy->dims[last].size * copy->size;
    const int64_t plane = copy->dims[dim].size * copy->dims[last].size;
    for (; dim >= 0 && copy->dims[dim].size < LONG; dim--) inside *= copy->dims[dim].size;
    if (dim < 0 || dim == last - 1 ||
        inside > (plane < SMALL_PLANE ? STRETCH_BYTES : STRETCH_BYTES / (2 * LONG)))
        return;
    const gp_copy_dim whole = copy->dims[dim];
    const int64_t stretch = gp_max(STRETCH_BYTES / inside, 2 * (int64_t)LONG);
    const int64_t count = (whole.size - 1) / stretch;
    copy->dims[dim] = (gp_copy_dim){count, whole.from_stride * stretch, whole.to_stride * stretch};
    copy->dims[copy->ndim++] = copy->dims[last];
    copy->dims[last] = (gp_copy_dim){stretch, whole.from_stride, whole.to_stride};
    if (count > 0) copy_in_parallel(copy);
    copy->from += count * copy->dims[dim].from_stride;
    copy->to += count * copy->dims[dim].to_stride;
    copy->dims[dim].size = 1;
    copy->dims[last].size = whole.size - count * stretch;
}

gp_status gp_cpu_copy(const gp_copy *spec) {
    gp_copy rest;
    memcpy(&rest, spec, offsetof(gp_copy, dims) + spec->ndim * sizeof *spec->dims);
    if (arrange_transposition(&rest) && rest.dims[rest.ndim - 1].size >= 2 * (int64_t)BAND &&
        reach(rest.dims[rest.ndim - 1]) >= GP_CACHE_LINE) {
        // Cache blocking: a band's lines are still cached for the next rows. The rest is at least
        // as wide as a band.
        const gp_copy_dim row = rest.dims[rest.ndim - 1];
        const int64_t bands = row.size / BAND - (row.size % BAND != 0);
        gp_copy banded = rest;
        gp_copy_dim *dims = &banded.dims[banded.ndim++ - 2];
        dims[1] = dims[0];
        dims[0] = (gp_copy_dim){bands, row.from_stride * BAND, row.to_stride * BAND};
        dims[2] = (gp_copy_dim){BAND, row.from_stride, row.to_stride};
        copy_in_parallel(&banded);
        rest.from += bands * dims[0].from_stride;
        rest.to += bands * dims[0].to_stride;
        rest.dims[rest.ndim - 1].size -= bands * BAND;
    } else {
        copy_small_planes(&rest);
    }
    copy_in_parallel(&rest);
    return GP_OK;
}

gp_status gp_cpu_upload_inline(const gp_inline_upload *spec) {
    memcpy(spec->to, spec->from, spec->bytes);
    return GP_OK;
}
