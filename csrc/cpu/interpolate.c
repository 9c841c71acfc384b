// Not written yet, and nothing calls it.
#include "cpu/internal.h"

gp_status gp_cpu_interpolate(const struct gp_interpolation *spec) {
    return gp_fail(GP_BAD_VALUE, "interpolate is not written yet");
}
