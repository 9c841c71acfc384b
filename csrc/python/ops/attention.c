// The binding of paged_attention: checks its arguments, and brings them to the engine.
#include "python/call/transfer.h"
#include "python/ops/cache.h"

#include "runtime/attention.h"

enum { QUERY, KEY_CACHE, VALUE_CACHE, BLOCKS, LENGTHS, ARRAYS };
enum { GIVEN, OUT, DEVICE, OPTIONS, SCALE, WINDOW, SOFTCAP, WANTS_LSE, ARGUMENTS };

typedef struct attention_options {
    gp_cache_options cache;
    gp_array *slopes, *offsets; // columns of the call, or NULL
} attention_options;

static int count_sequences(const gp_array *offsets, gp_attention *a) {
    a->sequences = a->rows;
    if (offsets == NULL) return 0;
    GP_CHECK(gp_check_table(offsets, "query_offsets"));
    GP_CHECK(gp_check_shape(offsets, "query_offsets", "(sequences + 1,)", 1, (npy_intp[]){-1}));
    a->sequences = PyArray_DIM(offsets->view, 0) - 1;
    if (a->sequences > 0 || (a->sequences == 0 && a->rows == 0)) return 0;
    return GP_RAISE(PyExc_ValueError,
                    "query_offsets must rise from 0 to the query's %lld rows, but has %lld items",
                    (long long)a->rows, (long long)a->sequences + 1);
}

static int check_arrays(const gp_call *call, const attention_options *options, gp_attention *a) {
    const gp_array *in = call->in;
    const bool has_offsets = options->offsets != NULL;
    GP_CHECK(gp_check_floats(&in[QUERY], "query", 2));
    GP_CHECK(
        gp_check_shape(&in[QUERY], "query",
                       has_offsets ? "(tokens, heads, head size)" : "(sequences, heads, head size)",
                       3, (npy_intp[]){-1, -1, a->pages.head_size}));
    const npy_intp *shape = PyArray_DIMS(in[QUERY].view);
    if (shape[1] % a->pages.heads != 0 || shape[1] > INT32_MAX)
        return GP_RAISE(PyExc_ValueError, "%zd query heads cannot share %d KV heads evenly",
                        shape[1], a->pages.heads);
    a->rows = shape[0];
    a->group = (int)(shape[1] / a->pages.heads);
    GP_CHECK(count_sequences(options->offsets, a));
    const npy_intp each_head[] = {a->sequences, shape[1]};
    GP_CHECK(gp_check_table(&in[BLOCKS], "block_tables"));
    GP_CHECK(gp_check_table(&in[LENGTHS], "seq_lens"));
    GP_CHECK(gp_check_shape(&in[BLOCKS], "block_tables", "(sequences, pages)", 2,
                            (npy_intp[]){a->sequences, -1}));
    GP_CHECK(gp_check_shape(&in[LENGTHS], "seq_lens", "(sequences,)", 1, each_head));
    a->capacity = gp_min(PyArray_DIM(in[BLOCKS].view, 1), INT32_MAX) << a->pages.page_bits;
    if (has_offsets) a->capacity = gp_min(a->capacity, GP_LONGEST_PROMPT);
    GP_CHECK(gp_call_check_out_shape(call, 3, shape));
    if (options->slopes == NULL) return 0;
    const bool has_rows = PyArray_NDIM(options->slopes->view) == 2;
    return gp_check_shape(options->slopes, "alibi_slopes", "(heads,) or (sequences, heads)",
                          1 + has_rows, each_head + !has_rows);
}

static int read_options(PyObject *const *args, gp_attention *a) {
    a->scale = (float)(args[SCALE] == Py_None ? 1 / sqrt(a->pages.head_size)
                                              : PyFloat_AsDouble(args[SCALE]));
    if (PyErr_Occurred()) return -1;
    int64_t window = 0;
    GP_CHECK(gp_parse_clamped(args[WINDOW], &window));
    a->window = gp_min(window, a->capacity);
    a->softcap = (float)PyFloat_AsDouble(args[SOFTCAP]);
    if (PyErr_Occurred()) return -1;
    return isfinite(a->scale * a->pages.keys.scale)
               ? 0
               : GP_RAISE(PyExc_ValueError,
                          "scale times k_scale must be finite in float32, but scale is %R",
                          args[SCALE]);
}

static int check_offsets(const gp_attention *a) {
    for (long long k = 0; k <= a->sequences; k++)
        if (gp_is_bad_offset(a, k))
            return GP_RAISE(PyExc_ValueError,
                            "query_offsets must rise from 0 to the query's %lld rows, but "
                            "query_offsets[%lld] is %lld",
                            (long long)a->rows, k, (long long)gp_integer_at(&a->offsets, k, 0));
    return 0;
}

static int check_sequence(const gp_attention *a, long long sequence, bool blocks_too) {
    const gp_reach reach = gp_reach_of(a, sequence);
    const long long length = gp_integer_at(&a->lengths, sequence, 0);
    if (length < 0 || length > a->capacity)
        return GP_RAISE(PyExc_IndexError,
                        "seq_lens[%lld] is %lld, but block_tables covers 0 to %lld tokens",
                        sequence, length, (long long)a->capacity);
    if (reach.is_bad)
        return GP_RAISE(PyExc_IndexError,
                        "seq_lens[%lld] is %lld, but must count the sequence's %lld new tokens",
                        sequence, length, (long long)reach.tokens);
    const long long page = blocks_too ? gp_first_bad_page(a, sequence, &reach) : -1;
    if (page < 0) return 0;
    return GP_RAISE(PyExc_IndexError, "block_tables[%lld, %lld] is %lld, but there are %lld blocks",
                    sequence, page, (long long)gp_integer_at(&a->blocks, sequence, page),
                    (long long)a->pages.blocks);
}

// Checks the tables that the host can read without a wait, or with `checks` all of them. A block
// table can be checked only together with the other two.
static int check_tables(const gp_call *call, const attention_options *options, gp_attention a,
                        gp_array copies[3]) {
    const bool blocks_too = options->cache.checks || call->in[BLOCKS].place < 0;
    if (options->offsets != NULL && (blocks_too || options->offsets->place < 0)) {
        GP_CHECK(gp_read_integers(options->offsets, &copies[0], &a.offsets));
        GP_CHECK(check_offsets(&a));
    }
    if (!blocks_too && call->in[LENGTHS].place >= 0) return 0;
    GP_CHECK(gp_read_integers(&call->in[LENGTHS], &copies[1], &a.lengths));
    if (blocks_too) GP_CHECK(gp_read_integers(&call->in[BLOCKS], &copies[2], &a.blocks));
    for (int64_t sequence = 0; sequence < a.sequences; sequence++)
        GP_CHECK(check_sequence(&a, sequence, blocks_too));
    return 0;
}

// Whether the tensor-core kernels can use it: its last axis is dense, and its address and
// other strides are multiples of 16 bytes, or of a row if that is shorter.
static bool has_chunks(PyArrayObject *view) {
    const int last = PyArray_NDIM(view) - 1;
    const npy_intp row = PyArray_DIM(view, last) * PyArray_ITEMSIZE(view);
    uintptr_t addresses = (uintptr_t)PyArray_DATA(view);
    for (int dim = 0; dim < last; dim++)
        addresses |= PyArray_DIM(view, dim) > 1 ? PyArray_STRIDE(view, dim) : 0;
    return PyArray_STRIDE(view, last) == PyArray_ITEMSIZE(view) &&
           addresses % gp_min(row, GP_CHUNK_OF_CHANNELS) == 0;
}

static int bring(gp_call *call, const attention_options *options, gp_attention *a) {
    gp_array *in = call->in;
    const int device = call->queue.device;
    GP_CHECK(gp_bring_scales(&options->cache, a->pages.heads, device));
    if (options->slopes != NULL) {
        GP_CHECK(gp_bring_floats(options->slopes, "alibi_slopes", device));
        a->slopes = gp_vectors_of(options->slopes);
        if (PyArray_NDIM(options->slopes->view) == 1)
            a->slopes.head = a->slopes.row, a->slopes.row = 0;
    }
    // An array that does not suit the tensor-core kernels is copied. The plain kernels could read
    // it in place, but the result's bits would then depend on the layout.
    a->query.dtype = in[QUERY].dtype;
    for (gp_array *array = &in[QUERY]; array <= &in[VALUE_CACHE]; array++) {
        if (device >= 0 && (array->place < 0 || (gp_loads_chunks(a) && !has_chunks(array->view))))
            GP_CHECK(gp_array_replace(array, gp_copy_to(array->object, device, true, Py_None)));
        GP_CHECK(gp_array_bring(array, device, false));
    }
    a->query = gp_vectors_of(&in[QUERY]);
    GP_CHECK(gp_describe_pages(&in[KEY_CACHE], &options->cache, &a->pages));
    GP_CHECK(gp_bring_integers(&in[BLOCKS], device, &a->blocks));
    GP_CHECK(gp_bring_integers(&in[LENGTHS], device, &a->lengths));
    return options->offsets == NULL ? 0 : gp_bring_integers(options->offsets, device, &a->offsets);
}

static int check(gp_call *call, PyObject *const *args, attention_options *options,
                 gp_attention *a) {
    PyObject *given[ARRAYS] = {NULL}, *slopes = NULL, *offsets = NULL;
    if (!PyArg_UnpackTuple(args[GIVEN], "attention", ARRAYS, ARRAYS + 2, &given[QUERY],
                           &given[KEY_CACHE], &given[VALUE_CACHE], &given[BLOCKS], &given[LENGTHS],
                           &slopes, &offsets))
        return -1;
    GP_CHECK(gp_call_open(call, given, ARRAYS, args[OUT]));
    GP_CHECK(gp_parse_cache_options(call, args[OPTIONS], &options->cache));
    GP_CHECK(gp_add_optional(call, slopes, &options->slopes));
    GP_CHECK(gp_add_optional(call, offsets, &options->offsets));
    GP_CHECK(gp_describe_pages(&call->in[KEY_CACHE], &options->cache, &a->pages));
    GP_CHECK(check_arrays(call, options, a));
    GP_CHECK(read_options(args, a));
    call->descr = gp_native_descr(PyArray_DESCR(call->in[QUERY].view));
    if (call->descr == NULL) return -1;
    if (call->out.object != NULL && gp_dtype_kind(call->out.dtype) != 'f')
        return GP_RAISE(PyExc_TypeError, "out must be floats, not %S",
                        PyArray_DESCR(call->out.view));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    gp_array copies[3] = {{0}};
    int status = check_tables(call, options, *a, copies);
    for (int k = 0; k < 3; k++) status |= gp_array_release(&copies[k]);
    return status;
}

// Whether the engine can write the user's `out` in place, as far as attention itself knows.
static bool out_suits(const gp_call *call, const gp_attention *a) {
    if (call->out.object == NULL) return true;
    for (Py_ssize_t k = 0; k < call->column_count; k++)
        if (gp_arrays_overlap(&call->columns[k], &call->out)) return false;
    const bool writes_pairs =
        call->queue.device >= 0 && a->offsets.data != NULL && gp_loads_chunks(a);
    return !writes_pairs || has_chunks(call->out.view);
}

static int run_attend(gp_call *call, PyObject *const *args, gp_array *lse) {
    attention_options options;
    gp_attention_job job = {0};
    gp_attention *a = &job.whole;
    GP_CHECK(check(call, args, &options, a));
    GP_CHECK(bring(call, &options, a));
    const npy_intp *shape = PyArray_DIMS(call->in[QUERY].view);
    const gp_array *out = NULL;
    GP_CHECK(gp_resident_output(call, 3, shape, a->query.dtype, out_suits(call, a), &out));
    a->out = gp_vectors_of(out);
    if (args[WANTS_LSE] == Py_True) {
        GP_CHECK(gp_resident_new(call, 2, shape, GP_F32, lse));
        a->lse = gp_vectors_of(lse);
    }
    if (PyArray_SIZE(out->view) > 0)
        GP_CHECK(gp_call_perform_interruptibly(call, gp_attend_all, &job, &job.progress));
    if (lse->object != NULL) GP_CHECK(gp_resident_return(call, lse));
    return gp_resident_deliver(call);
}

static PyObject *attend(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    gp_call call = {0};
    gp_array lse = {0};
    PyObject *result = gp_call_close(&call, run_attend(&call, args, &lse));
    if (result != NULL && lse.object != NULL) result = Py_BuildValue("NO", result, lse.object);
    if (gp_array_release(&lse) < 0) Py_CLEAR(result);
    return result;
}

PyMethodDef gp_attention_methods[] = {GP_FAST_METHOD("attention", attend), {0}};
