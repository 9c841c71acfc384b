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

gp_cells gp_list_cells(const gp_bins *bins, const char *from, int64_t stride, int64_t count,
                       int64_t *room) {
    const gp_cpu_locator *locator = &gp_cpu_locators[bins->locator];
    gp_block gathered;
    locator->locate(room, gp_dense_block(from, stride, count, locator->size, &gathered), count,
                    bins);
    return (gp_cells){room, count, bins->count, 0};
}

gp_cells gp_find_cells(const gp_bins *bins, const char *from, int64_t stride, int64_t count,
                       int64_t *room) {
    if (bins->locator != GP_LOCATE_key_i64) return gp_list_cells(bins, from, stride, count, room);
    return (gp_cells){gp_dense_block(from, stride, count, sizeof *room, room), count, bins->count,
                      bins->from_end ? bins->count : 0};
}
