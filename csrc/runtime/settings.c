// The storage of the settings and the counters.
#include "runtime/settings.h"

#include "core/sample_sort.h"

_Atomic int64_t gp_settings[GP_SETTING_COUNT] = {GP_AUTOMATIC, GP_AUTOMATIC, GP_AUTOMATIC,
                                                 GP_AUTOMATIC};
_Atomic int64_t gp_counters[GP_COUNTER_COUNT];
int gp_sample_sort_mode;
