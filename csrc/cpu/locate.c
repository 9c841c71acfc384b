#include "cpu/locate.h"

#define DEFINE_LOCATE(name, dtype, element, as)                                                    \
    GP_VECTORISED static void locate_##name(int64_t *restrict found, const void *from,             \
                                            int64_t count, const gp_bins *given) {                 \
        const gp_bins bins = *given;                                                               \
        const element *x = from;                                                                   \
        int unsure = 0;                                                                            \
        for (int64_t k = 0; k < count; k++) {                                                      \
            found[k] = gp_sure_bin_##as((gp_compared_##as)x[k], &bins);                            \
            unsure |= found[k] == GP_UNSURE;                                                       \
        }                                                                                          \
        for (int64_t k = 0; unsure && k < count; k++)                                              \
            if (found[k] == GP_UNSURE)                                                             \
                found[k] = gp_search_bin_##as((gp_compared_##as)x[k], &bins);                      \
    }
GP_LOCATORS(DEFINE_LOCATE)

#define LIST_LOCATE(name, dtype, element, ...) {sizeof(element), locate_##name},
const gp_cpu_locator gp_cpu_locators[] = {GP_LOCATORS(LIST_LOCATE)};
