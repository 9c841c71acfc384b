// Not written yet, and nothing calls it.
#include "cpu/internal.h"

gp_status gp_cpu_merge(const struct gp_merging *spec) {
    return gp_fail(GP_BAD_VALUE, "merge is not written yet");
}
