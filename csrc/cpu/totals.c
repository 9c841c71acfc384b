#include "cpu/totals.h"

void gp_choose_totals(gp_panels *panels) {
    const gp_fold_spec *spec = panels->spec;
    if (GP_FOLD_FINDS_KEYS(spec->fold)) {
        panels->total_tile = gp_total_keys;
    } else if (GP_FOLD_COUNTS(spec->fold)) {
        panels->total_tile = gp_total_counts;
    } else if (!panels->along && gp_fold_has_fours(spec)) {
        panels->total_tile = gp_total_in_fours;
    } else if (gp_fold_is_planar(spec)) {
        panels->total_step = gp_total_step_in_pieces;
        panels->step = GP_SHEET_BYTES / panels->fold->size;
    }
}

bool gp_fold_may_settle(const gp_fold_spec *spec) {
    if (GP_FOLD_IS_IN(spec->fold, count8, count128)) return spec->params.dtype == GP_BOOL;
    return GP_FOLD_IS_IN(spec->fold, max8, max64) || GP_FOLD_IS_IN(spec->fold, best8, best64);
}

bool gp_total_settles(const gp_panels *panels, const void *total, int64_t length) {
    const gp_fold_spec *spec = panels->spec;
    if (GP_FOLD_IS_IN(spec->fold, count8, count128)) {
        const int64_t count = *(const int64_t *)total;
        return spec->params.ending == GP_END_ALL ? count < length : count > 0;
    }
    const int size = panels->fold->size;
    const size_t offset = GP_FOLD_IS_IN(spec->fold, best8, best64) ? offsetof(gp_best64, key) : 0;
    const uint64_t key = gp_load_bits((const char *)total + offset, size == 8 ? 8 : 4);
    return key == (spec->params.key.top & UINT64_MAX >> (64 - 8 * size));
}

gp_matrix gp_tile_rows(const gp_panels *panels, const gp_tile *tile, int input) {
    const gp_span *span = &panels->chunk->in[input];
    return (gp_matrix){gp_tile_at(panels, tile, span, 0, 0), span->stride[GP_LENGTH],
                       span->stride[panels->axis]};
}

int64_t gp_sheet_rows(int64_t width, int size) {
    return GP_SHEET_BYTES >> gp_ceil_log2(width * size);
}

// They are too large for a small thread's stack.
static _Thread_local _Alignas(GP_CACHE_LINE) char sheets[2][GP_SHEET_BYTES];

gp_matrix gp_read_padded_rows(gp_matrix all, int input, int64_t first, int64_t rows, int64_t width,
                              int64_t padded, int size) {
    const gp_matrix dense = {sheets[input], padded * size, size};
    all.data += first * all.row_stride;
    gp_cpu_move_rows(dense, all, rows, width, size);
    return dense;
}

gp_matrix gp_read_rows(gp_matrix all, int input, int64_t first, int64_t rows, int64_t width,
                       int size) {
    if (all.stride != size) return gp_read_padded_rows(all, input, first, rows, width, width, size);
    all.data += first * all.row_stride;
    return all;
}

const char *gp_read_line(const gp_panels *panels, gp_matrix rows, int64_t line, int64_t first,
                         int64_t count) {
    const int size = panels->fold->size;
    const char *from = rows.data + line * rows.stride + first * rows.row_stride;
    // Prefetching only costs time where the array is in the cache.
    if (rows.row_stride == size && gp_volume(panels->chunk->extent) * size >= GP_MIB)
        gp_read_ahead(from, count * size);
    return gp_side_by_side(from, rows.row_stride, count, size, sheets[0]);
}
