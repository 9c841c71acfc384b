// Parsing and checking the grid, the block and the shared memory of a launch.
#include "python/ops/sizes.h"

enum { MOST_THREADS = 1024 };

static int parse_size(PyObject *given, const char *role, Py_ssize_t least, Py_ssize_t most,
                      unsigned *size) {
    if (!PyIndex_Check(given))
        return GP_RAISE(PyExc_TypeError, "%s must be an integer, not %R", role, given);
    int64_t value = 0;
    GP_CHECK(gp_parse_clamped(given, &value));
    *size = (unsigned)value;
    if (value >= least && value <= most) return 0;
    return GP_RAISE(PyExc_ValueError, "%s must be from %zd to %zd, not %R", role, least, most,
                    given);
}

static int parse_sides(PyObject *given, bool is_grid, unsigned sides[3]) {
    static const char *const roles[2][3] = {{"block.x", "block.y", "block.z"},
                                            {"grid.x", "grid.y", "grid.z"}};
    static const Py_ssize_t most[2][3] = {{MOST_THREADS, MOST_THREADS, 64},
                                          {INT32_MAX, UINT16_MAX, UINT16_MAX}};
    const Py_ssize_t count = PyTuple_Check(given) ? PyTuple_Size(given) : 1;
    if (count < 1 || count > 3)
        return GP_RAISE(PyExc_ValueError, "a grid or a block has one to three sizes, not %R",
                        given);
    sides[1] = sides[2] = 1;
    for (int k = 0; k < count; k++)
        GP_CHECK(parse_size(PyTuple_Check(given) ? PyTuple_GetItem(given, k) : given,
                            roles[is_grid][k], 1, most[is_grid][k], &sides[k]));
    return 0;
}

static unsigned threads_in(const gp_launch *launch) {
    return launch->block[0] * launch->block[1] * launch->block[2];
}

static int check_threads(PyObject *name, const gp_launch *launch, unsigned most) {
    if (threads_in(launch) <= most) return 0;
    return GP_RAISE(PyExc_ValueError, "a block of %U has at most %u threads, not %u", name, most,
                    threads_in(launch));
}

int gp_parse_sizes(PyObject *name, PyObject *sizes, gp_launch *launch) {
    const Py_ssize_t count = PyTuple_Check(sizes) ? PyTuple_Size(sizes) : 0;
    if (count != 2 && count != 3)
        return GP_RAISE(PyExc_TypeError,
                        "launch as kernel[grid, block] or kernel[grid, block, shared_bytes]");
    GP_CHECK(parse_sides(PyTuple_GetItem(sizes, 0), true, launch->grid));
    GP_CHECK(parse_sides(PyTuple_GetItem(sizes, 1), false, launch->block));
    GP_CHECK(check_threads(name, launch, MOST_THREADS));
    launch->shared_bytes = 0;
    return count == 2 ? 0
                      : parse_size(PyTuple_GetItem(sizes, 2), "shared_bytes", 0, INT32_MAX,
                                   &launch->shared_bytes);
}

int gp_check_sizes(PyObject *name, const gp_launch *launch, const gp_function *function) {
    GP_CHECK(check_threads(name, launch, function->most_threads));
    if (launch->shared_bytes <= (unsigned)function->most_shared_bytes) return 0;
    return GP_RAISE(PyExc_ValueError,
                    "%U can have at most %d bytes of dynamic shared memory, not %u", name,
                    function->most_shared_bytes, launch->shared_bytes);
}

// launch_sizes(name, sizes) gives (the grid's blocks, a block's threads, its dynamic shared bytes).
static PyObject *launch_sizes(PyObject *module, PyObject *args) {
    PyObject *name = NULL, *sizes = NULL;
    gp_launch l = {0};
    if (!PyArg_ParseTuple(args, "UO", &name, &sizes) || gp_parse_sizes(name, sizes, &l) < 0)
        return NULL;
    return Py_BuildValue("LII", (long long)l.grid[0] * l.grid[1] * l.grid[2], threads_in(&l),
                         l.shared_bytes);
}

PyMethodDef gp_sizes_methods[] = {{"launch_sizes", launch_sizes, METH_VARARGS, NULL}, {0}};
