// Not written yet, and nothing calls it.
#include "cpu/internal.h"

gp_status gp_cpu_partition(const struct gp_partitioning *spec) {
    return gp_fail(GP_BAD_VALUE, "partition is not written yet");
}
