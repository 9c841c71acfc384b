#include "runtime/general_map.h"

#include <stdlib.h>

#include "core/general_map.h"
#include "core/search.h"

static const gp_operand *operand_of(const gp_job *job, int k) {
    return k < job->input_count ? &job->in[k] : &job->out;
}

// The primitive's own kernel moves dense arrays in vectors. It takes spans too, but finds each
// element's address apart, which only a small call does not notice.
static bool suits_own_kernel(const gp_job *job) {
    enum { MOST_IN_SPANS = 1 << 18 };
    const bool takes_spans =
        !job->needs_dense &&
        gp_operand_bytes(&job->out) <= (int64_t)MOST_IN_SPANS * gp_dtype_size(job->out.dtype);
    for (int k = 0; k <= job->input_count; k++) {
        const gp_operand *o = operand_of(job, k);
        if (o->dtype != o->engine_dtype ||
            !(takes_spans ? gp_operand_is_span(o) : gp_operand_is_dense(o)))
            return false;
    }
    return true;
}

static bool can_reach(const gp_operand *o) {
    int64_t reach = 0;
    for (int dim = 0; dim < o->end[GP_INNER]; dim++)
        reach += (o->dims[dim].size - 1) * llabs(o->dims[dim].stride);
    return !o->on_host && !o->converts_twice && gp_operand_is_plain(o) &&
           reach / gp_dtype_size(o->dtype) <= INT32_MAX;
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

static int largest_stored(const gp_general_map *g, int input_count) {
    int largest = gp_dtype_size(g->out.stored);
    for (int k = 0; k < input_count; k++)
        largest = (int)gp_max(largest, gp_dtype_size(g->in[k].stored));
    return largest;
}

static int word_of(const gp_general_map *g) {
#define WORD_OF_MAP(name, kind, numbers, operand, ...) GP_GENERAL_WORD(numbers, sizeof(operand)),
    static const uint8_t words[] = {GP_MAPS(WORD_OF_MAP)};
    return words[g->map != NULL ? g->map->map : gp_computing_map(g->formula->dtype)];
}

static bool has_conversions(const gp_general_map *g, int input_count) {
    bool has = gp_general_map_converts(g->out.worked, g->out.stored);
    for (int k = 0; k < input_count; k++)
        has &= gp_general_map_converts(g->in[k].stored, g->in[k].worked);
    return has && largest_stored(g, input_count) <= g->word;
}

// Logical functions take any dtype, which the word of bools may not hold. Once the operands have
// become 0 or 1, a bitwise function of longer words does the same.
static void widen_logic(gp_general_map *g, gp_map_spec *wider) {
    const int step = g->map->step;
    if (step < GP_DO_LOGICAL_AND || step > GP_DO_LOGICAL_NOT) return;
    *wider = *g->map;
    wider->map = GP_MAP_compute_u64;
    wider->step = step == GP_DO_LOGICAL_AND  ? GP_DO_AND
                  : step == GP_DO_LOGICAL_OR ? GP_DO_OR
                                             : GP_DO_XOR;
    // A bool that is stored as one may be any byte, and is 0 or 1 only after a conversion.
    for (int k = 0; k < GP_MAX_INPUTS; k++)
        if (g->in[k].stored == GP_BOOL) g->in[k].stored = GP_U8;
    if (step == GP_DO_LOGICAL_NOT) wider->operands[1].constant = (gp_value){{1}};
    for (int k = 0; k < 2; k++)
        wider->operands[k].constant =
            gp_convert_value(wider->operands[k].constant, GP_BOOL, GP_U64);
    g->map = wider;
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
        suits_own_kernel(job))
        return GP_OK;
    gp_general_map g = {.map = job->primitive == engine->map ? job->spec : NULL,
                        .formula = job->primitive == engine->formula ? job->spec : NULL};
    if (!describe_arrays(job, &g)) return GP_OK;
    // A cast is the map that copies, in the wider of the two dtypes.
    gp_map_spec copy;
    if (casts) {
        const gp_dtype from = g.in[0].stored, to = g.out.stored;
        if (from != g.in[0].worked || to != g.out.worked) return GP_OK;
        g.in[0].worked = g.out.worked = gp_dtype_size(from) > gp_dtype_size(to) ? from : to;
        copy = gp_copying(g.out.worked);
        g.map = &copy;
    }
    gp_map_spec wider;
    if (g.map != NULL && !gp_general_map_has(g.map)) widen(&g, job->input_count, &wider);
    if (g.map != NULL && g.map->map == GP_MAP_compute_b8 &&
        largest_stored(&g, job->input_count) == 8)
        widen_logic(&g, &wider);
    g.word = word_of(&g);
    *has_run =
        has_conversions(&g, job->input_count) && (g.map == NULL || gp_general_map_has(g.map));
    return *has_run ? engine->general_map(&job->queue, &g) : GP_OK;
}
