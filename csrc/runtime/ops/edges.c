// Even edges are a formula that the engine evaluates, so the host's work does not grow with their
// number. Any others are listed and checked on the host, and then uploaded. So are even edges that
// may be too close together for their dtype (see gp_engines_take).
#include "runtime/ops/edges.h"

#include <string.h>

#include "runtime/binning.h"
#include "runtime/ops/passes.h"

// Up to this size an upload travels as kernel arguments, and does not wait.
#define MOST_INLINE_BYTES (32 * GP_KIB)

// ---- A list of edges ----

// Both are dense, and the first is on the host.
static gp_status upload(gp_run *run, const gp_tensor *from, const gp_tensor *to) {
    const gp_inline_upload small = {from->data, to->data,
                                    from->shape[0] * gp_dtype_size(from->dtype)};
    if (to->on_host || small.bytes > MOST_INLINE_BYTES) return gp_run_copy(run, from, to);
    gp_counters[GP_BYTES_TO_DEVICE] += small.bytes;
    return run->queue.engine->upload_inline(&run->queue, &small);
}

// Copies edges on the host to the 64-bit dtype of their kind.
static gp_status widen(gp_run *run, const gp_tensor *edges, gp_listed_edges *list) {
    const char kind = gp_dtype_kind(edges->dtype);
    const gp_dtype dtype = kind == 'f' ? GP_F64 : kind == 'i' ? GP_I64 : GP_U64;
    gp_tensor wide;
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, dtype, 1, edges->shape, &wide));
    *list = (gp_listed_edges){wide.data, dtype, edges->shape[0] - 1, NULL};
    return gp_run_copy(run, edges, &wide);
}

// Integers could wrap, and narrow floats overflow.
static gp_dtype dtype_of_widths(gp_dtype dtype, const gp_listed_edges *list) {
    if (list->dtype != GP_F64) return GP_U64;
    const double *edges = list->data;
    for (int64_t k = 0; dtype == GP_F32 && k < list->count; k++)
        if (!isfinite((float)edges[k + 1] - (float)edges[k])) return GP_F64;
    return dtype == GP_F32 ? GP_F32 : GP_F64;
}

static gp_status check_list(const gp_listed_edges *list, bool must_rise) {
    for (int64_t k = 0; must_rise && k < list->count; k++)
        if (gp_listed_edge(list, k) > gp_listed_edge(list, k + 1))
            return gp_fail(GP_BAD_VALUE, "`bins` must increase monotonically, when an array");
    for (int64_t k = 0; list->dtype == GP_F64 && k <= list->count; k++)
        if (isnan(((const double *)list->data)[k])) return gp_fail(GP_BAD_VALUE, "an edge is NaN");
    return GP_OK;
}

// `limits` are as in gp_listed_edges, and are NULL for the user's own edges.
static gp_status use_list(gp_run *run, gp_edges *e, const gp_edge_request *a,
                          const gp_tensor *edges, const long double *limits) {
    const gp_queue *host = gp_queue_near(run, edges);
    gp_listed_edges list;
    GP_TRY(widen(run, edges, &list));
    GP_TRY(check_list(&list, limits == NULL));
    list.limits = limits;
    e->width_dtype = dtype_of_widths(edges->dtype, &list);
    gp_tensor dense = *edges;
    GP_TRY(gp_run_bring_dense(run, host, &dense));
    GP_TRY(gp_run_new_like(run, a->slot, edges, 1, edges->shape, &e->edges));
    GP_TRY(upload(run, &dense, &e->edges));
    if (list.count < 1) return GP_OK;

    const gp_dtype values = a->values->dtype, compared = gp_compared_as(values, &list);
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, compared, 1, edges->shape, &dense));
    e->bins = gp_bins_for_list(values, compared, &list, dense.data);
    if (run->queue.engine == host->engine) return GP_OK;
    gp_tensor resident;
    dense.shape[0] = e->bins.count + 1;
    GP_TRY(gp_run_new(run, GP_SCRATCH, compared, 1, dense.shape, &resident));
    e->bins.edges = resident.data;
    return upload(run, &dense, &resident);
}

// ---- Even edges, by the rules of np.histogram_bin_edges ----

gp_limit gp_limit_of(gp_value value, gp_dtype dtype) {
    const char kind = gp_dtype_kind(dtype);
    const gp_dtype wide = kind == 'f' ? GP_F64 : kind == 'i' ? GP_I64 : GP_U64;
    value = gp_convert_value(value, dtype, wide);
    union {
        double f64;
        int64_t i64;
        uint64_t u64;
    } number;
    memcpy(&number, &value, sizeof number);
    return (gp_limit){gp_listed_edge(&(gp_listed_edges){&number, wide, 0, NULL}, 0), dtype, false};
}

// np.result_type of numbers, and then float64 if that is no float.
static gp_dtype common_float(const gp_limit *numbers, int count) {
    gp_dtype half = GP_BOOL; // the 16-bit float among them
    bool has_float = false;
    int bytes = 2;
    for (const gp_limit *number = numbers; number < numbers + count; number++) {
        const int size = gp_dtype_size(number->dtype);
        const bool is_float = gp_dtype_is_inexact(number->dtype);
        if (number->is_weak) continue;
        has_float |= is_float;
        bytes = (int)gp_max(bytes, is_float ? size : 2 * size);
        if (!is_float || size != 2) continue;
        if (half != GP_BOOL && half != number->dtype) bytes = (int)gp_max(bytes, 4);
        half = number->dtype;
    }
    return !has_float || bytes > 4 ? GP_F64 : bytes == 4 ? GP_F32 : half;
}

// NumPy makes no edges from bfloat16, so those values count as float32.
static gp_dtype dtype_for_edges(gp_dtype values) { return values == GP_BF16 ? GP_F32 : values; }

// Waits.
static gp_status find_range(gp_run *run, const gp_tensor *values, gp_dtype dtype,
                            gp_limit range[2]) {
    static const gp_operation ends[] = {GP_MIN, GP_MAX};
    gp_value found[2];
    const bool is_empty = gp_tensor_size(values) == 0;
    if (!is_empty) GP_TRY(gp_reduce_to_values(run, values, 2, ends, found));
    for (int k = 0; k < 2; k++) {
        range[k] = is_empty ? (gp_limit){k, GP_I64, true}
                            : gp_limit_of(gp_convert_value(found[k], values->dtype, dtype), dtype);
        range[k].dtype = dtype_for_edges(range[k].dtype);
    }
    return GP_OK;
}

// Checks the range, and widens one that is empty.
static gp_status settle_range(gp_limit range[2], bool is_given) {
    long double low = range[0].value, high = range[1].value;
    const bool has_float =
        gp_dtype_is_inexact(range[0].dtype) || gp_dtype_is_inexact(range[1].dtype);
    if (has_float && !(range[0].is_weak && range[1].is_weak)) {
        low = gp_round_to((double)low, common_float(range, 2));
        high = gp_round_to((double)high, common_float(range, 2));
    }
    if (low > high) return gp_fail(GP_BAD_VALUE, "max must be larger than min in range parameter.");
    if (!isfinite(range[0].value) || !isfinite(range[1].value))
        return gp_fail(GP_BAD_VALUE, "%s range of [%Lg, %Lg] is not finite",
                       is_given ? "supplied" : "autodetected", range[0].value, range[1].value);
    for (int k = 0; k < 2 && low == high; k++) {
        if (!gp_dtype_is_inexact(range[k].dtype)) range[k].dtype = GP_F64;
        range[k].value = gp_round_to((double)range[k].value + (k - 0.5), range[k].dtype);
    }
    return GP_OK;
}

// It takes no memory, so too many bins are refused before any is spent on them.
static gp_status check_distinct(gp_run *run, const gp_even_edges *even) {
    enum { POLLED = 1 << 16 };
    double edge = gp_any_even_edge(even, 0);
    for (int64_t k = 1; k <= even->count; k++) {
        const double before = edge;
        edge = gp_any_even_edge(even, k);
        if (before >= edge)
            return gp_fail(GP_BAD_VALUE,
                           "Too many bins for data range. Cannot create %lld finite-sized bins.",
                           (long long)even->count);
        if (k % POLLED == 0) GP_TRY(gp_progress_check(&run->progress));
    }
    return GP_OK;
}

static gp_status list_on_host(gp_run *run, const gp_even_edges *even, gp_tensor *edges) {
    const int size = gp_dtype_size(even->dtype);
    GP_TRY(gp_run_new(run, GP_HOST_SCRATCH, even->dtype, 1, &(int64_t){even->count + 1}, edges));
    for (int64_t k = 0; k <= even->count; k++)
        gp_store_bits(edges->data + k * size,
                      gp_bits_of_real(gp_any_even_edge(even, k), even->dtype), size);
    return GP_OK;
}

static gp_status use_formula(gp_run *run, gp_edges *e, const gp_edge_request *a,
                             const gp_even_edges *even) {
    const gp_tensor *values = a->values;
    const int64_t length = even->count + 1;
    gp_edge_list *list = &e->list;
    e->is_pending = true;
    e->bins = gp_bins_for_even(values->dtype, gp_tensor_size(values), even);
    e->width_dtype = even->dtype;
    GP_TRY(gp_run_new(run, a->slot, even->dtype, 1, &length, &e->edges));
    *list = (gp_edge_list){
        .even = *even, .edges = e->edges.data, .compared_as = gp_compared_as_float(values->dtype)};
    if (!gp_engine_holds_results(run)) {
        const gp_queue *host = gp_queue_near(run, &e->edges);
        GP_TRY(host->engine->edges(host, list));
        list->edges = NULL;
    }
    if (!gp_bins_need_list(&e->bins)) return GP_OK;
    e->bins.edges = list->edges;
    if (list->edges != NULL && list->compared_as == even->dtype) return GP_OK;
    gp_tensor compared;
    GP_TRY(gp_run_new(run, GP_SCRATCH, list->compared_as, 1, &length, &compared));
    e->bins.edges = list->compared = compared.data;
    return GP_OK;
}

static gp_status use_even_edges(gp_run *run, gp_edges *e, const gp_edge_request *a) {
    const gp_binning *given = a->binning;
    gp_limit numbers[] = {given->range[0], given->range[1], {.dtype = dtype_for_edges(a->dtype)}};
    if (!given->has_range) GP_TRY(find_range(run, a->values, a->dtype, numbers));
    GP_TRY(settle_range(numbers, given->has_range));
    const gp_even_edges even =
        gp_linspace((double)numbers[0].value, (double)numbers[1].value, given->bins,
                    common_float(numbers, 2), common_float(numbers, a->as_linspace ? 2 : 3));
    if (gp_engines_take(&even, a->values->dtype)) return use_formula(run, e, a, &even);
    if (a->needs_distinct_edges) GP_TRY(check_distinct(run, &even));
    gp_tensor edges;
    GP_TRY(list_on_host(run, &even, &edges));
    // No value is outside the data's own range.
    const long double limits[] = {given->has_range ? given->range[0].value : -INFINITY,
                                  given->has_range ? given->range[1].value : INFINITY};
    return use_list(run, e, a, &edges, limits);
}

// ---- Either kind ----

gp_status gp_make_edges(gp_run *run, const gp_edge_request *request, gp_edges *edges) {
    edges->bins = (gp_bins){.count = 0};
    edges->is_pending = false;
    if (!request->binning->has_edges) return use_even_edges(run, edges, request);
    return use_list(run, edges, request, &request->binning->edges, NULL);
}

gp_status gp_write_edges(gp_run *run, gp_edges *edges) {
    if (!edges->is_pending) return GP_OK;
    edges->is_pending = false;
    return run->queue.engine->edges(&run->queue, &edges->list);
}

gp_status gp_adopt_edges(gp_run *run, const gp_tensor *given, gp_edges *edges) {
    gp_listed_edges list;
    GP_TRY(widen(run, given, &list));
    *edges = (gp_edges){.edges = *given, .width_dtype = dtype_of_widths(given->dtype, &list)};
    return GP_OK;
}
