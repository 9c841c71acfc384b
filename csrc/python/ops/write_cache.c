// The binding of write_kv_cache: checks its arguments, and writes the tokens where the cache lives.
#include "python/base/devices.h"
#include "python/call/transfer.h"
#include "python/ops/cache.h"

enum { KEY, VALUE, SLOTS, KEY_CACHE, VALUE_CACHE, ARRAYS };
enum { GIVEN, DEVICE, OPTIONS, ARGUMENTS };

static int check_slots(const gp_array *given, const gp_cache_write *w, gp_array *copy) {
    gp_integers slots;
    GP_CHECK(gp_read_integers(given, copy, &slots));
    for (int64_t token = 0; token < w->tokens; token++) {
        const long long slot = gp_integer_at(&slots, token, 0);
        if ((slot >= 0 || given->dtype == GP_U64) && !gp_has_slot(&w->pages, slot))
            return GP_RAISE(
                PyExc_IndexError, "slot_mapping[%lld] is %llu, but there are %lld slots",
                (long long)token, slot, (long long)w->pages.blocks << w->pages.page_bits);
    }
    return 0;
}

static int check(gp_call *call, const gp_cache_options *options, gp_cache_write *w) {
    const gp_array *in = call->in;
    GP_CHECK(gp_describe_pages(&in[KEY_CACHE], options, &w->pages));
    if ((in[KEY_CACHE].place < 0) != (in[VALUE_CACHE].place < 0))
        return GP_RAISE(PyExc_ValueError, "one cache is on a GPU, and the other on the host");
    GP_CHECK(gp_check_table(&in[SLOTS], "slot_mapping"));
    GP_CHECK(gp_check_shape(&in[SLOTS], "slot_mapping", "(tokens,)", 1, (npy_intp[]){-1}));
    w->tokens = PyArray_DIM(in[SLOTS].view, 0);
    for (int k = KEY; k <= VALUE; k++) {
        const char *role = k == KEY ? "key" : "value";
        GP_CHECK(gp_check_floats(&in[k], role, 1));
        GP_CHECK(gp_check_shape(&in[k], role, "(tokens, KV heads, head size)", 3,
                                (npy_intp[]){w->tokens, w->pages.heads, w->pages.head_size}));
    }
    if (!options->checks && in[SLOTS].place >= 0) return 0;
    gp_array copy = {0};
    const int status = check_slots(&in[SLOTS], w, &copy);
    return gp_array_release(&copy) | status;
}

// A cache that is misaligned or swapped is written through a copy, and `originals` keeps it.
static int write_tokens(gp_call *call, const gp_cache_options *options, gp_cache_write *w,
                        gp_array originals[ARRAYS]) {
    gp_array *in = call->in;
    const int device = call->queue.device;
    for (int k = KEY_CACHE; k < ARRAYS; k++) {
        if (gp_array_is_plain(&in[k])) continue;
        originals[k] = in[k];
        in[k] = (gp_array){0};
        GP_CHECK(gp_array_take(gp_copy_to(originals[k].object, device, false, Py_None), &in[k]));
    }
    for (int k = KEY; k <= VALUE; k++) {
        if (gp_arrays_overlap(&in[k], &in[KEY_CACHE]) ||
            gp_arrays_overlap(&in[k], &in[VALUE_CACHE]))
            GP_CHECK(gp_array_replace(&in[k], gp_copy_to(in[k].object, device, false, Py_None)));
        GP_CHECK(gp_array_bring(&in[k], device, false));
    }
    GP_CHECK(gp_bring_integers(&in[SLOTS], device, &w->slots));
    GP_CHECK(gp_describe_pages(&in[KEY_CACHE], options, &w->pages));
    w->keys = gp_vectors_of(&in[KEY]);
    w->values = gp_vectors_of(&in[VALUE]);
    GP_CHECK(gp_call_perform(call, call->queue.engine->write_cache, w));
    for (int k = KEY_CACHE; k < ARRAYS; k++)
        if (originals[k].object != NULL)
            GP_CHECK(gp_array_replace(
                &in[k], gp_copy_to(in[k].object, originals[k].place, false, originals[k].object)));
    return 0;
}

static int run_write(gp_call *call, PyObject *const *args, gp_array originals[ARRAYS]) {
    PyObject *given[ARRAYS];
    gp_cache_options options;
    gp_cache_write w;
    if (!PyArg_UnpackTuple(args[GIVEN], "write_cache", ARRAYS, ARRAYS, &given[KEY], &given[VALUE],
                           &given[SLOTS], &given[KEY_CACHE], &given[VALUE_CACHE]))
        return -1;
    GP_CHECK(gp_call_open(call, given, KEY_CACHE, Py_None));
    GP_CHECK(gp_call_add_changed(call, given[KEY_CACHE], "key_cache"));
    GP_CHECK(gp_call_add_changed(call, given[VALUE_CACHE], "value_cache"));
    GP_CHECK(gp_parse_cache_options(call, args[OPTIONS], &options));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], false));
    GP_CHECK(check(call, &options, &w));
    // The tokens go to the cache, never the other way, and both engines write the same bits.
    GP_CHECK(gp_queue_at(call->in[KEY_CACHE].place, &call->queue));
    GP_CHECK(gp_bring_scales(&options, w.pages.heads, call->queue.device));
    return w.tokens == 0 ? 0 : write_tokens(call, &options, &w, originals);
}

static PyObject *write_cache(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (gp_expect_arguments(count, ARGUMENTS) < 0) return NULL;
    gp_call call = {0};
    gp_array originals[ARRAYS] = {{0}};
    int status = run_write(&call, args, originals);
    for (int k = KEY_CACHE; k < ARRAYS; k++) status |= gp_array_release(&originals[k]);
    return (gp_call_release(&call) | status) < 0 ? NULL : Py_NewRef(Py_None);
}

PyMethodDef gp_write_cache_methods[] = {GP_FAST_METHOD("write_cache", write_cache), {0}};
