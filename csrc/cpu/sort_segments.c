// Not written yet, and nothing calls it.
#include "cpu/internal.h"

gp_status gp_cpu_sort_segments(const struct gp_segment_sorting *spec) {
    return gp_fail(GP_BAD_VALUE, "sort_segments is not written yet");
}
