// Copying between any two layouts in host memory. This also fills and empties the pinned staging
// buffers of a GPU's pipeline.
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "cpu/internal.h"

enum { STEP_BYTES = 512, TRANSPOSE_WIDTH = 16, SHORT_ROW = 16 };

GP_INLINE void move_sized(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t count, int size) {
    if (to_stride == size && from_stride == 2 * (int64_t)size)
        for (int64_t k = 0; k < count; k++) memcpy(to + k * size, from + k * 2 * size, size);
    else if (to_stride == size && from_stride == 0)
        for (int64_t k = 0; k < count; k++) memcpy(to + k * size, from, size);
    else if (to_stride == size && from_stride == -size)
        for (int64_t k = 0; k < count; k++) memcpy(to + k * size, from - k * size, size);
    else
        for (int64_t k = 0; k < count; k++)
            memcpy(to + k * to_stride, from + k * from_stride, size);
}

GP_VECTORISED static void move_strided(char *restrict to, int64_t to_stride,
                                       const char *restrict from, int64_t from_stride,
                                       int64_t count, int size) {
    switch (size) {
    case 1: move_sized(to, to_stride, from, from_stride, count, 1); break;
    case 2: move_sized(to, to_stride, from, from_stride, count, 2); break;
    case 4: move_sized(to, to_stride, from, from_stride, count, 4); break;
    case 8: move_sized(to, to_stride, from, from_stride, count, 8); break;
    case 16: move_sized(to, to_stride, from, from_stride, count, 16); break;
    default: move_sized(to, to_stride, from, from_stride, count, size);
    }
}

void gp_cpu_move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                 int size) {
    if (to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else
        move_strided(to, to_stride, from, from_stride, count, size);
}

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

// Copies with non-temporal stores, which write whole cache lines without reading them first. A
// `cold` source is not in the cache, and is prefetched.
GP_INLINE void stream(char *to, const char *from, int64_t bytes, bool cold) {
    int64_t done = 0;
#ifdef __x86_64__
    done = gp_min((int64_t)(-(uintptr_t)to % GP_CACHE_LINE), bytes);
    memcpy(to, from, done);
    for (; done + GP_CACHE_LINE <= bytes; done += GP_CACHE_LINE) {
        if (cold) gp_read_ahead(from + done, GP_CACHE_LINE);
        for (int64_t at = done; at < done + GP_CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    }
#endif
    memcpy(to + done, from + done, bytes - done);
}

static void copy_row(const gp_copy *copy, char *to, const char *from, int64_t count) {
    const gp_copy_dim row = copy->dims[copy->ndim - 1];
    const int size = copy->size;
    const bool streams = copy->streaming && row.to_stride == size && count * size >= GP_KIB;
    if (!copy->swap && !streams) {
        gp_cpu_move(to, row.to_stride, from, row.from_stride, count, size);
    } else if (!copy->swap && row.from_stride == size) {
        stream(to, from, count * size, true);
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
                stream(target, block.bytes, n * size, false);
            else
                gp_cpu_move(target, row.to_stride, block.bytes, size, n, size);
            done += n;
        }
    }
}

static int64_t reach(gp_copy_dim dim) {
    return gp_max(gp_max(dim.from_stride, -dim.from_stride), gp_max(dim.to_stride, -dim.to_stride));
}

// Rows too short to pay for a call each are copied a cached block at a time, column by column.
// Gives the number of rows done, out of `most`, which is 0 for a copy that does not suit this.
static int64_t copy_short_rows(const gp_copy *copy, char *to, const char *from, int64_t most) {
    const gp_copy_dim row = copy->dims[copy->ndim - 1], column = copy->dims[copy->ndim - 2];
    const int64_t count = gp_min(most, GP_BLOCK_BYTES / gp_max(reach(column), GP_WIDEST_ELEMENT));
    if (copy->swap || count <= 2 * row.size) return 0;
    for (int64_t k = 0; k < row.size; k++)
        gp_cpu_move(to + k * row.to_stride, column.to_stride, from + k * row.from_stride,
                    column.from_stride, count, copy->size);
    return count;
}

static int64_t count_of(const gp_copy *copy) {
    int64_t count = 1;
    for (int dim = 0; dim < copy->ndim; dim++) count *= copy->dims[dim].size;
    return count;
}

// A small copy is cut finer, to give every thread a share.
static int64_t task_elements(const gp_copy *copy, int threads) {
    const int64_t share = gp_floor_pow2(count_of(copy) * copy->size / (2 * (int64_t)threads));
    return gp_min(gp_max(share, GP_TASK_BYTES / 4), GP_TASK_BYTES) / copy->size;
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
        if (width < SHORT_ROW && last > 0 && index[last] == 0)
            rows =
                copy_short_rows(copy, copy->to + to, copy->from + from,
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
#ifdef __x86_64__
    if (copy->streaming) _mm_sfence();
#endif
}

static void copy_in_parallel(const gp_copy *copy) {
    copy_work work = {copy, task_elements(copy, gp_thread_count())};
    gp_parallel_for(gp_ceil_div(count_of(copy), work.step), copy_task, &work);
}

// Whether the copy is a transposition: each element of a row is in a new cache line, and the next
// row uses the same lines.
static bool transposes(const gp_copy *copy) {
    if (copy->ndim < 2 || copy->ndim == GP_MAX_DIMS) return false;
    const gp_copy_dim row = copy->dims[copy->ndim - 1];
    const gp_copy_dim column = copy->dims[copy->ndim - 2];
    return row.size > TRANSPOSE_WIDTH && reach(row) >= GP_CACHE_LINE &&
           (column.from_stride == copy->size || column.to_stride == copy->size);
}

gp_status gp_cpu_copy(const gp_copy *spec) {
    gp_copy rest = *spec;
    if (transposes(spec)) {
        // Cache blocking: a narrow band of columns is copied at a time, so that those lines are
        // still cached for the next row.
        const gp_copy_dim row = spec->dims[spec->ndim - 1];
        const int64_t bands = row.size / TRANSPOSE_WIDTH;
        gp_copy banded = *spec;
        gp_copy_dim *dims = &banded.dims[banded.ndim++ - 2];
        dims[1] = dims[0];
        dims[0] = (gp_copy_dim){bands, row.from_stride * TRANSPOSE_WIDTH,
                                row.to_stride * TRANSPOSE_WIDTH};
        dims[2] = (gp_copy_dim){TRANSPOSE_WIDTH, row.from_stride, row.to_stride};
        copy_in_parallel(&banded);
        rest.from += bands * dims[0].from_stride;
        rest.to += bands * dims[0].to_stride;
        rest.dims[rest.ndim - 1].size %= TRANSPOSE_WIDTH;
    }
    copy_in_parallel(&rest);
    return GP_OK;
}

gp_status gp_cpu_upload_inline(const gp_inline_upload *spec) {
    memcpy(spec->to, spec->from, spec->bytes);
    return GP_OK;
}
