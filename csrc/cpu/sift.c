// Not written yet, and nothing calls it.
#include "cpu/internal.h"

gp_status gp_cpu_sift(const struct gp_sifting *spec, const gp_chunk *chunk) {
    return gp_fail(GP_BAD_VALUE, "sift is not written yet");
}
