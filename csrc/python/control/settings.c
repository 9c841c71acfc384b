// gp.configure and gp.stats.
#include "python/base/errors.h"

#include "cpu/quicksort.h"
#include "cuda/gpu.h"
#include "runtime/host_memory.h"
#include "runtime/settings.h"
#include "runtime/threads.h"

static const struct {
    const char *name;
    long long least, most;
} known[GP_SETTING_COUNT] = {
    [GP_THREADS] = {"threads", 1, GP_MAX_THREADS},
    [GP_DEVICE_MEMORY_LIMIT] = {"device_memory_limit", 0, INT64_MAX},
    [GP_HOST_POOL_LIMIT] = {"host_pool_limit", 0, INT64_MAX},
    [GP_CHUNK_BYTES] = {"chunk_bytes", 1, INT64_MAX},
};

static int parse_setting(PyObject *object, int setting, int64_t *value) {
    *value = GP_AUTOMATIC;
    if (object == Py_None) return 0;
    if (!PyIndex_Check(object) || PyBool_Check(object))
        return GP_RAISE(PyExc_TypeError, "%s must be an integer or None, not %R",
                        known[setting].name, object);
    GP_CHECK(gp_parse_clamped(object, value));
    if (*value >= known[setting].least && *value <= known[setting].most) return 0;
    return GP_RAISE(PyExc_ValueError, "%s must be between %lld and %lld, not %R",
                    known[setting].name, known[setting].least, known[setting].most, object);
}

// Reads one setting into `values`, and notes the present one in `previous`.
static int exchange(PyObject *changes, int setting, int64_t *values, PyObject *previous) {
    values[setting] = gp_settings[setting];
    PyObject *old =
        values[setting] == GP_AUTOMATIC ? Py_NewRef(Py_None) : PyLong_FromLongLong(values[setting]);
    int status = old == NULL ? -1 : PyDict_SetItemString(previous, known[setting].name, old);
    Py_XDECREF(old);
    PyObject *change = status < 0 ? NULL : PyDict_GetItemString(changes, known[setting].name);
    return change == NULL ? status : parse_setting(change, setting, &values[setting]);
}

// configure(changes): either all of them take effect, or none.
static PyObject *configure(PyObject *module, PyObject *changes) {
    int64_t values[GP_SETTING_COUNT];
    PyObject *previous = PyDict_New();
    for (int setting = 0; previous != NULL && setting < GP_SETTING_COUNT; setting++)
        if (exchange(changes, setting, values, previous) < 0) Py_CLEAR(previous);
    if (previous == NULL) return NULL;
    for (int setting = 0; setting < GP_SETTING_COUNT; setting++)
        gp_settings[setting] = values[setting];
    gp_host_trim(false);
    return previous;
}

static PyObject *stats(PyObject *module, PyObject *unused) {
    return Py_BuildValue("{sLsLsLsLsL}", "kernel_launches", (long long)gp_cuda_launches(),
                         "bytes_to_device", (long long)gp_counters[GP_BYTES_TO_DEVICE],
                         "bytes_to_host", (long long)gp_counters[GP_BYTES_TO_HOST], "device_bytes",
                         (long long)gp_counters[GP_DEVICE_BYTES], "pinned_bytes",
                         (long long)gp_counters[GP_PINNED_BYTES]);
}

// For tests: limit_sort_vectors(bits) makes the CPU engine sort as on a CPU with no wider vectors,
// and gives the previous limit.
static PyObject *limit_sort_vectors(PyObject *module, PyObject *number) {
    int bits = 0;
    if (!PyArg_Parse(number, "i", &bits)) return NULL;
    return PyLong_FromLong(atomic_exchange(&gp_widest_sort_vector_bits, bits));
}

PyMethodDef gp_setting_methods[] = {
    {"limit_sort_vectors", limit_sort_vectors, METH_O, NULL},
    {"configure", configure, METH_O, NULL},
    {"stats", stats, METH_NOARGS, NULL},
    {0},
};
