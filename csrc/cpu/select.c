// Not written yet, and nothing calls it.
#include "cpu/internal.h"

gp_status gp_cpu_select(const struct gp_selecting *spec) {
    return gp_fail(GP_BAD_VALUE, "select is not written yet");
}
