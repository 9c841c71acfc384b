// The sort of short rows of elements of 1 or 2 bytes, for which the counters of a radix sort would
// cost more than the elements. Each becomes a word (quicksort.h) that has its radix key above its
// index, so that no two tie.
#include "cpu/quicksort.h"
#include "cpu/sort.h"

enum { INDEX_BITS = 16 };

#define MAKE_WORDS(bits)                                                                           \
    for (uint32_t k = 0; 8 * o.size == (bits) && k < count; k++)                                   \
        words[k] =                                                                                 \
            ((uint32_t)gp_radix_key##bits(((const uint##bits##_t *)from)[k], &o) << INDEX_BITS |   \
             k) ^                                                                                  \
            1U << 31;

GP_VECTORISED static void make_words(const gp_ordering o, const char *from, uint32_t count,
                                     uint32_t *restrict words) {
    MAKE_WORDS(8)
    MAKE_WORDS(16)
}

#define PICK_VALUES(bits)                                                                          \
    for (int64_t k = 0; 8 * size == (bits) && values != NULL && k < count; k++)                    \
        ((uint##bits##_t *)values)[k] = ((const uint##bits##_t *)from)[(uint16_t)words[k]];

static gp_status sort_words(const gp_row *row) {
    const int64_t length = row->sorting->length, count = row->rows * length;
    const int size = row->sorting->ordering.size;
    const char *from = row->from;
    char *values = row->values;
    uint32_t *words = (uint32_t *)row->spare;
    make_words(row->sorting->ordering, from, (uint32_t)count, words);
    GP_TRY(gp_quicksort_rows(gp_sort_steps_for(sizeof *words), row->spare, row));
    PICK_VALUES(8)
    PICK_VALUES(16)
    for (int64_t first = 0; row->positions != NULL && first < count; first += length)
        for (int64_t k = first; k < first + length; k++)
            row->positions[k] = (uint16_t)words[k] - first;
    return GP_OK;
}

gp_sort_method gp_narrow_method(const gp_sorting *s) {
    // Longer rows of bytes are quicker in a radix sort, which takes them in one pass.
    const int64_t longest = s->ordering.size == 1 ? 256 : 1 << INDEX_BITS;
    if (s->length > longest) return gp_radix_method(s);
    return (gp_sort_method){sort_words, GP_SORT_BATCH, 0, sizeof(uint32_t)};
}
