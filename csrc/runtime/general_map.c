#include "runtime/general_map.h"

#include <stdlib.h>

#include "core/general_map.h"
#include "core/search.h"
#include "runtime/settings.h"

// A transposed array that is larger than this is better gathered, through tiles in shared memory.
#define MOST_TRANSPOSED_BYTES (4 * GP_MIB)
enum { SECTOR_BYTES = 32 };

static const gp_operand *operand_of(const gp_job *job, int k) {
    return k < job->input_count ? &job->in[k] : &job->out;
}

// Whether the primitive's own kernel can take every array where it is.
static bool needs_no_copy(const gp_job *job) {
    bool needs_none = true;
    for (int k = 0; k <= job->input_count; k++) {
        const gp_operand *o = operand_of(job, k);
        needs_none &= o->dtype == o->engine_dtype &&
                      (job->needs_dense ? gp_operand_is_dense(o) : gp_operand_is_span(o));
    }
    return needs_none;
}

// On an H200 the general kernel's instructions take as long as 20 bytes of traffic an element. So
// large arrays of narrow dtypes are sooner converted by passes of their own, if none is gathered.
static bool converts_sooner_apart(const gp_job *job) {
    enum { BYTES_OF_INSTRUCTIONS = 20, LEAST_LARGE = 1 << 22 };
    int bytes = 0;
    for (int k = 0; k <= job->input_count; k++) {
        const gp_operand *o = operand_of(job, k);
        const bool converts = o->dtype != o->engine_dtype;
        if (converts || job->needs_dense ? !gp_operand_is_dense(o) : !gp_operand_is_span(o))
            return false;
        bytes += gp_dtype_size(o->dtype) + (converts ? 2 * gp_dtype_size(o->engine_dtype) : 0);
    }
    return bytes < BYTES_OF_INSTRUCTIONS &&
           gp_operand_bytes(&job->out) / gp_dtype_size(job->out.dtype) >= LEAST_LARGE;
}

// Whether the kernel can address the operand, and would use the sectors that it fetches.
static bool can_reach(const gp_operand *o) {
    const int64_t size = gp_dtype_size(o->dtype);
    uint64_t addresses = (uintptr_t)o->data;
    int64_t reach = 0, bytes = size, least = INT64_MAX, innermost = 0;
    for (int dim = 0; dim < o->end[GP_INNER]; dim++) {
        const int64_t step = llabs(o->dims[dim].stride);
        if (step == 0) continue;
        addresses |= step;
        reach += (o->dims[dim].size - 1) * step;
        bytes *= o->dims[dim].size;
        least = gp_min(least, step);
        innermost = step;
    }
    const bool is_transposed = innermost >= SECTOR_BYTES && least < innermost;
    return !o->on_host && o->source == NULL && !o->swapped && !o->converts_twice &&
           addresses % size == 0 && reach / size <= INT32_MAX &&
           !(is_transposed && bytes > MOST_TRANSPOSED_BYTES);
}

// Each operand has merged whichever dimensions it could. This cuts them all at the same places,
// from the innermost on.
static bool share_dimensions(const gp_job *job, gp_general_map *g) {
    int dims[GP_MAX_INPUTS + 1];
    int64_t taken[GP_MAX_INPUTS + 1], count = 1; // of the size of each one's current dimension
    for (int k = 0; k <= job->input_count; k++) {
        dims[k] = operand_of(job, k)->end[GP_INNER] - 1;
        taken[k] = 1;
    }
    for (g->ndim = 0; dims[0] >= 0; g->ndim++) {
        int64_t size = INT64_MAX;
        for (int k = 0; k <= job->input_count; k++) {
            if (dims[k] < 0) return false;
            size = gp_min(size, operand_of(job, k)->dims[dims[k]].size / taken[k]);
        }
        count *= size;
        if (g->ndim == GP_MOST_GENERAL_DIMS || count > INT32_MAX) return false;
        g->shape[g->ndim] = (int32_t)size;
        for (int k = 0; k <= job->input_count; k++) {
            const gp_operand *o = operand_of(job, k);
            gp_general_array *array = k < job->input_count ? &g->in[k] : &g->out;
            array->strides[g->ndim] =
                (int32_t)(o->dims[dims[k]].stride / gp_dtype_size(o->dtype) * taken[k]);
            taken[k] *= size;
            if (o->dims[dims[k]].size % taken[k] != 0) return false;
            if (taken[k] < o->dims[dims[k]].size) continue;
            dims[k]--;
            taken[k] = 1;
        }
    }
    if (g->ndim == 0) g->shape[g->ndim++] = 1;
    return true;
}

static bool describe_arrays(const gp_job *job, gp_general_map *g) {
    for (int k = 0; k <= job->input_count; k++) {
        const gp_operand *o = operand_of(job, k);
        if (!can_reach(o)) return false;
        *(k < job->input_count ? &g->in[k] : &g->out) =
            (gp_general_array){.data = o->data, .stored = o->dtype, .worked = o->engine_dtype};
    }
    return share_dimensions(job, g);
}

// The registers that hold a narrower result have no room for a complex128.
static bool has_conversions(const gp_general_map *g, int input_count) {
    bool has = gp_general_map_converts(g->out.worked, g->out.stored) &&
               (g->out.stored != GP_C128 || g->out.worked == GP_C128);
    for (int k = 0; k < input_count; k++)
        has &= gp_general_map_converts(g->in[k].stored, g->in[k].worked);
    return has;
}

// The kernel lacks the costly functions of narrow dtypes. But 16-bit floats are computed as float32
// anyway, except by nextafter, and integers give the same low bits in a wider type.
static void widen(gp_general_map *g, int input_count, gp_map_spec *wider) {
    const gp_dtype own = g->out.worked;
    const bool is_half = own == GP_F16 || own == GP_BF16;
    bool can = g->out.stored == own && g->map->step != GP_DO_NEXTAFTER &&
               (is_half || (gp_dtype_is_integer(own) && own != GP_U64));
    for (int k = 0; k < input_count; k++) can &= gp_converts_exactly(g->in[k].stored, own);
    if (!can) return;
    const gp_dtype wide = is_half ? GP_F32 : gp_dtype_size(own) < 4 ? GP_I32 : GP_I64;
    *wider = *g->map;
    wider->map = gp_computing_map(wide);
    for (int k = 0; k < GP_MAX_INPUTS; k++) {
        wider->operands[k].constant = gp_convert_value(wider->operands[k].constant, own, wide);
        g->in[k].worked = wide;
    }
    g->out.worked = wide;
    g->map = wider;
}

gp_status gp_try_general_map(const gp_job *job, bool *has_run) {
    const gp_engine *engine = job->queue.engine;
    const bool casts = job->primitive == engine->cast;
    *has_run = false;
    if (engine->general_map == NULL || job->length > 0 ||
        (job->primitive != engine->map && job->primitive != engine->formula && !casts) ||
        needs_no_copy(job) || converts_sooner_apart(job))
        return GP_OK;
    gp_general_map g = {.map = job->primitive == engine->map ? job->spec : NULL,
                        .formula = job->primitive == engine->formula ? job->spec : NULL};
    if (!describe_arrays(job, &g)) return GP_OK;
    // A cast is the map that copies, of an operand that is converted as it is read.
    gp_map_spec copy = gp_filling(g.out.worked, (gp_value){{0}});
    copy.operands[0].is_array = true;
    if (casts) {
        if (g.in[0].stored != g.in[0].worked) return GP_OK;
        g.in[0].worked = g.out.worked;
        g.map = &copy;
    }
    gp_map_spec wider;
    if (g.map != NULL && !gp_general_map_has(g.map)) widen(&g, job->input_count, &wider);
    *has_run =
        has_conversions(&g, job->input_count) && (g.map == NULL || gp_general_map_has(g.map));
    return *has_run ? engine->general_map(&job->queue, &g) : GP_OK;
}
