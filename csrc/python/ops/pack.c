// packbits and unpackbits.
#include "runtime/ops/pack.h"
#include "python/call/algorithm.h"

enum { ARRAY, AXIS, BITORDER, DEVICE, PACK_ARGUMENTS, COUNT = PACK_ARGUMENTS, UNPACK_ARGUMENTS };

// Fills in all but the length, for a spec that says whether it unpacks.
static int open_packing(gp_call *call, PyObject *const *args, gp_pack_arguments *a) {
    a->spec.little = gp_is_text(args[BITORDER], "little");
    if (!a->spec.little && !gp_is_text(args[BITORDER], "big"))
        return GP_RAISE(PyExc_ValueError, "bitorder must be 'big' or 'little', not %R",
                        args[BITORDER]);
    call->streamed = GP_STREAMS_ALL;
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    const gp_array *array = &call->in[ARRAY];
    const gp_dtype dtype = gp_array_describe(array, &a->array)->dtype;
    if (a->spec.unpacks ? dtype != GP_U8 : dtype != GP_BOOL && !gp_dtype_is_integer(dtype)) {
        GP_CHECK(gp_refuse_nulls(array));
        return GP_RAISE(PyExc_TypeError, "%s, not %S",
                        a->spec.unpacks ? "unpackbits takes uint8"
                                        : "packbits takes bools or integers",
                        PyArray_DESCR(array->view));
    }
    if (a->array.ndim == 0) gp_tensor_insert(&a->array, 0, 1);
    a->axis = GP_FLATTENED;
    if (args[AXIS] != Py_None) GP_CHECK(gp_parse_axis(args[AXIS], a->array.ndim, &a->axis));
    return gp_call_choose_device(call, args[DEVICE], false);
}

static int run_packbits(gp_call *call, PyObject *const *args) {
    gp_pack_arguments a = {0};
    GP_CHECK(open_packing(call, args, &a));
    a.length = gp_packed_length(gp_line_length(&a.array, a.axis));
    return gp_call_run_algorithm(call, gp_pack, &a);
}

static int run_unpackbits(gp_call *call, PyObject *const *args) {
    gp_pack_arguments a = {.spec.unpacks = true};
    GP_CHECK(open_packing(call, args, &a));
    const int64_t bytes = gp_line_length(&a.array, a.axis);
    const long long bits = bytes > INT64_MAX / 8 ? INT64_MAX : 8 * bytes;
    a.length = bits;
    if (args[COUNT] != Py_None) GP_CHECK(gp_parse_clamped(args[COUNT], &a.length));
    if (a.length < 0) a.length += bits;
    if (a.length < 0)
        return GP_RAISE(PyExc_ValueError,
                        "count=%S would drop more than the %lld bits that there are", args[COUNT],
                        bits);
    return gp_call_run_algorithm(call, gp_pack, &a);
}

GP_OPERATION(packbits, run_packbits, PACK_ARGUMENTS)
GP_OPERATION(unpackbits, run_unpackbits, UNPACK_ARGUMENTS)

PyMethodDef gp_pack_methods[] = {
    GP_FAST_METHOD("packbits", packbits), GP_FAST_METHOD("unpackbits", unpackbits), {0}};
