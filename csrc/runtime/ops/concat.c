// The result is seen as a matrix, whose rows are the dimensions before the axis. On a GPU,
// neighbouring parts that need no conversion are collected into a band (see core/work.h), which is
// one launch. Any other part is a copy of its own, or shares one with neighbours that are alike.
#include "runtime/ops/concat.h"

#include <string.h>

#include "runtime/settings.h"

// Queues the band if it has parts, and starts the next one after it.
static gp_status finish_band(gp_run *run, gp_band *band) {
    if (band->count > 0) GP_TRY(run->queue.engine->concat(&run->queue, band));
    band->to += band->width;
    band->width = band->count = 0;
    return GP_OK;
}

// The part is a matrix with contiguous rows. If it is too wide for the band it goes on in the next.
static gp_status add_to_band(gp_run *run, gp_band *band, const gp_tensor *part) {
    const int64_t chunk = gp_min(gp_setting_or(GP_CHUNK_BYTES, INT64_MAX), GP_WIDEST_BAND);
    const int64_t widest = gp_ceil_div(chunk, GP_WIDEST_ELEMENT) * GP_WIDEST_ELEMENT;
    const int64_t width = part->shape[1] * gp_dtype_size(part->dtype);
    for (int64_t done = 0; done < width;) {
        if (band->count == GP_MOST_PARTS || band->width >= widest) GP_TRY(finish_band(run, band));
        const int64_t taken = gp_min(width - done, widest - band->width);
        band->parts[band->count].from = part->data + done;
        band->parts[band->count].stride = part->strides[0];
        band->parts[band->count++].width = taken;
        band->width += taken;
        done += taken;
    }
    return GP_OK;
}

static bool moves_within_gpu(const gp_tensor *part, const gp_tensor *out) {
    return !out->on_host && !part->on_host && part->dtype == out->dtype;
}

// Makes the part a matrix with contiguous rows, if it can be in a band.
static bool suits_band(gp_tensor *part, const gp_tensor *out, int64_t rows) {
    if (!moves_within_gpu(part, out)) return false;
    const int64_t shape[] = {rows, gp_tensor_size(part) / rows};
    return gp_tensor_reshape(part, 2, shape) &&
           (shape[1] == 1 || part->strides[1] == gp_dtype_size(part->dtype));
}

// From one part's address to the next one's.
static int64_t spacing(const gp_tensor *part) {
    return (intptr_t)part[1].data - (intptr_t)part->data;
}

// How many parts from `first` on have its layout and are evenly spaced, as any two with one layout
// are. They are then one array, with a dimension more.
static int64_t count_alike(const gp_concat_arguments *a, const gp_tensor *first) {
    if (!moves_within_gpu(first, &a->out) || first->ndim == GP_MAX_DIMS) return 1;
    const size_t bytes = first->ndim * sizeof *first->shape;
    const gp_tensor *part = first + 1;
    while (part < a->parts + a->count && moves_within_gpu(part, &a->out) &&
           memcmp(part->shape, first->shape, bytes) == 0 &&
           memcmp(part->strides, first->strides, bytes) == 0 && spacing(part - 1) == spacing(first))
        part++;
    return part - first;
}

// The target is the slice of the result that they fill.
static gp_status copy_parts(gp_run *run, const gp_tensor *first, int64_t count, int axis,
                            gp_tensor *target) {
    if (count == 1) return gp_run_copy(run, first, target);
    gp_tensor all = *first;
    gp_tensor_insert(&all, axis, count);
    all.strides[axis] = spacing(first);
    gp_tensor_reshape(target, all.ndim, all.shape);
    return gp_run_copy(run, &all, target);
}

gp_status gp_concat(gp_run *run, const void *arguments) {
    const gp_concat_arguments *a = arguments;
    const gp_tensor *out = &a->out;
    if (gp_tensor_size(out) == 0) return GP_OK;
    gp_band band = {.to = out->data, .rows = 1};
    for (int dim = 0; dim < a->axis; dim++) band.rows *= out->shape[dim];
    band.stride = gp_tensor_size(out) / band.rows * gp_dtype_size(out->dtype);
    const int64_t step = band.stride / out->shape[a->axis];

    int64_t position = 0;
    for (const gp_tensor *part = a->parts; part < a->parts + a->count; part++) {
        int64_t length = part->shape[a->axis];
        if (length == 0) continue;
        gp_tensor matrix = *part, target = *out;
        if (suits_band(&matrix, out, band.rows)) {
            GP_TRY(add_to_band(run, &band, &matrix));
        } else {
            GP_TRY(finish_band(run, &band));
            const int64_t count = count_alike(a, part);
            length *= count;
            gp_tensor_slice(&target, a->axis, position, length);
            GP_TRY(copy_parts(run, part, count, a->axis, &target));
            part += count - 1;
            band.to += length * step;
        }
        position += length;
    }
    return finish_band(run, &band);
}
