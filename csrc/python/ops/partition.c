// partition and argpartition. gpuprim/_ops/_partition.py checks kth, and sorts what suits a sort.
#include "runtime/ops/partition.h"
#include "python/call/ordering.h"

enum { ARRAY, RANKS, AXIS, GIVES_POSITIONS, DEVICE, ARGUMENTS };

// A list of rising ranks within the line.
static int parse_ranks(PyObject *ranks, int64_t length, gp_partition_arguments *a) {
    const Py_ssize_t count = PyList_Size(ranks);
    if (count < 1 || count > GP_MOST_PIVOTS)
        return GP_RAISE(PyExc_ValueError, "a partition has 1 to %d pivots", GP_MOST_PIVOTS);
    for (a->rank_count = 0; a->rank_count < count; a->rank_count++) {
        const long long rank = PyLong_AsLongLong(PyList_GetItem(ranks, a->rank_count));
        if (rank < 0 || rank >= length)
            return GP_RAISE(PyExc_ValueError, "%R are not ranks within the line", ranks);
        a->ranks[a->rank_count] = (double)rank;
    }
    return 0;
}

static int run_partition(gp_call *call, PyObject *const *args) {
    gp_partition_arguments a = {.flattens = args[AXIS] == Py_None,
                                .list =
                                    args[GIVES_POSITIONS] == Py_True ? GP_POSITIONS : GP_VALUES};
    GP_CHECK(gp_call_open(call, args, 1, Py_None));
    GP_CHECK(gp_check_ordered(&call->in[ARRAY]));
    gp_array_describe(&call->in[ARRAY], &a.array);
    if (!a.flattens) GP_CHECK(gp_parse_axis(args[AXIS], a.array.ndim, &a.axis));
    const int64_t size = gp_tensor_size(&a.array);
    const int64_t length = a.flattens || size == 0 ? size : a.array.shape[a.axis];
    GP_CHECK(parse_ranks(args[RANKS], length, &a));
    GP_CHECK(gp_call_choose_device(call, args[DEVICE], gp_call_suits_gpu(call, GP_SELECTING)));
    return gp_call_run_ordering(call, args[DEVICE], gp_partition, &a, NULL);
}

GP_OPERATION(partition, run_partition, ARGUMENTS)

PyMethodDef gp_partition_methods[] = {GP_FAST_METHOD("partition", partition), {0}};
