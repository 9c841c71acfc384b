// Binary searches of a sorted table.
#include "core/search.h"
#include "cpu/rows.h"
#include "cpu/strips.h"

// This many searches advance together, so that their cache misses overlap.
enum { TOGETHER = 32 };

GP_INLINE bool is_before(uint64_t met, uint64_t key, bool right) {
    return (met < key) | (right & (met == key));
}

// `condition` says whether the element at `met` comes before key k.
#define DESCEND(condition)                                                                         \
    for (; left > 0; left /= 2) {                                                                  \
        const char *middle = s.table + left / 2 * stride_bytes;                                    \
        const int64_t leap = left - left / 2;                                                      \
        for (int64_t k = 0; k < count; k++) {                                                      \
            const void *met = middle + found[k] * stride_bytes;                                    \
            found[k] += -(int64_t)(condition)&leap;                                                \
        }                                                                                          \
        for (int64_t k = 0; is_long && k < count; k++)                                             \
            __builtin_prefetch(s.table + (found[k] + left / 4) * stride_bytes);                    \
    }

#define DESCEND_BY(met, key)                                                                       \
    if (s.right) {                                                                                 \
        DESCEND((met) <= (key))                                                                    \
    } else {                                                                                       \
        DESCEND((met) < (key))                                                                     \
    }

// While the lowest and the highest key take the same turns, so do all the others. Keys that are
// sorted, or close together, thus share most of their search.
#define DESCEND_AS_ONE(width)                                                                      \
    uint##width##_t lowest = -1, highest = 0;                                                      \
    for (int64_t k = 0; k < count; k++) {                                                          \
        lowest = radix_keys[k] < lowest ? radix_keys[k] : lowest;                                  \
        highest = radix_keys[k] > highest ? radix_keys[k] : highest;                               \
    }                                                                                              \
    int64_t left = s.length, shared = 0;                                                           \
    for (; left > 0; left /= 2) {                                                                  \
        const uint##width##_t met =                                                                \
            gp_radix_key##width(table[(shared + left / 2) * s.step], &s.ordering);                 \
        if (met >= lowest && met <= highest) break;                                                \
        if (met < lowest) shared += left - left / 2;                                               \
    }                                                                                              \
    for (int64_t k = 0; k < count; k++) found[k] = shared;

// Integers need only an offset to be compared, and floats nothing, unless a key is NaN. `real` is
// the float of the width, if the CPU has one.
#define SEARCH(width, real, real_dtype)                                                            \
    static void search##width(const gp_search_spec *spec, const char *from, int64_t count,         \
                              int64_t *restrict found) {                                           \
        typedef uint##width##_t word;                                                              \
        const gp_search_spec s = *spec;                                                            \
        const word *table = (const word *)s.table;                                                 \
        const int64_t stride_bytes = s.step * (int64_t)sizeof(word);                               \
        const bool is_long = s.length > GP_TASK_BYTES / (int64_t)sizeof(word);                     \
        word neighbours[TOGETHER], radix_keys[TOGETHER];                                           \
        bool rights[TOGETHER], exact[TOGETHER];                                                    \
        for (int64_t k = 0; s.foreign && k < count; k++) {                                         \
            const gp_neighbour near = gp_neighbour_of(((const uint64_t *)from)[k], spec);          \
            neighbours[k] = (word)near.bits;                                                       \
            rights[k] = near.right;                                                                \
            exact[k] = near.is_exact;                                                              \
        }                                                                                          \
        if (!s.foreign) memset(rights, s.right, sizeof rights), memset(exact, true, sizeof exact); \
        const word *keys = s.foreign ? neighbours : (const word *)from;                            \
        for (int64_t k = 0; k < count; k++)                                                        \
            radix_keys[k] = gp_radix_key##width(keys[k], &s.ordering);                             \
        DESCEND_AS_ONE(width)                                                                      \
        if (!s.foreign && gp_dtype_is_integer(s.dtype)) {                                          \
            DESCEND_BY((word)(*(const word *)met + (word)s.ordering.offset), radix_keys[k])        \
        } else if (!s.foreign && s.dtype == (real_dtype) && !gp_is_key_of_nan(highest, spec)) {    \
            DESCEND_BY(*(const real *)met, ((const real *)keys)[k])                                \
        } else {                                                                                   \
            DESCEND(is_before(gp_radix_key##width(*(const word *)met, &s.ordering), radix_keys[k], \
                              rights[k]))                                                          \
        }                                                                                          \
        for (int64_t k = 0; k < count && s.answer != GP_PLACE; k++) {                              \
            const bool is_there =                                                                  \
                exact[k] && found[k] < s.length &&                                                 \
                gp_radix_key##width(table[found[k] * s.step], &s.ordering) == radix_keys[k] &&     \
                !gp_is_key_of_nan(radix_keys[k], spec);                                            \
            found[k] = is_there == (s.answer == GP_IS_THERE);                                      \
        }                                                                                          \
    }
SEARCH(8, uint8_t, GP_U8)
SEARCH(16, uint16_t, GP_U16)
SEARCH(32, float, GP_F32)
SEARCH(64, double, GP_F64)

static void store_answers(const gp_search_spec *s, const gp_chunk *chunk, const gp_strip *strip,
                          int64_t first, int64_t count, const int64_t *found) {
    const int64_t stride = chunk->out.stride[strip->axis];
    char *to = gp_strip_at(strip, &chunk->out) + first * stride;
    if (stride == 1 && s->answer != GP_PLACE)
        gp_cpu_convert((gp_cast_spec){GP_U64, GP_U8}, to, found, count);
    else // A bool is the first byte of its int64.
        gp_cpu_move(to, stride, (const char *)found, sizeof *found, count,
                    s->answer == GP_PLACE ? sizeof *found : 1);
}

static void search_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    static void (*const searches[])(const gp_search_spec *, const char *, int64_t,
                                    int64_t *) = {search8, search16, search32, search64};
    const gp_search_spec *s = spec;
    const int size = gp_dtype_size(s->keys);
    gp_block room;
    const char *keys = gp_read_strip(strip, chunk->in, size, &room);
    for (int64_t first = 0; first < strip->count; first += TOGETHER) {
        const int64_t count = gp_min(TOGETHER, strip->count - first);
        int64_t found[TOGETHER];
        searches[gp_ceil_log2(s->ordering.size)](s, keys + first * size, count, found);
        store_answers(s, chunk, strip, first, count, found);
    }
}

// ---- Short tables ----
//
// If a table is in order, a key's place is the number of its elements that come before the key.
// In a short one, vectors count those sooner than a search finds it.

enum { LONGEST_COUNTED = 64, STRIP = GP_BLOCK_BYTES / sizeof(int64_t) };

typedef struct short_table {
    const gp_search_spec *spec;
    int64_t keys[LONGEST_COUNTED]; // padded with INT64_MAX
} short_table;

// Radix keys as signed numbers, which vectors compare best. This bit of them is inverted.
static uint64_t sign_of_keys(const gp_search_spec *s) {
    return s->ordering.size == 8 ? 1ULL << 63 : 0;
}

static void read_keys(const gp_search_spec *s, const char *from, int64_t count, int64_t *keys) {
    gp_ordering ordering = s->ordering;
    ordering.invert ^= sign_of_keys(s);
    gp_read_radix_keys(&ordering, from, count, (uint64_t *)keys);
}

GP_VECTORISED static void count_before(const short_table *table, const int64_t *keys, int64_t count,
                                       int64_t *restrict found) {
    const int64_t length = table->spec->length;
    const bool right = table->spec->right;
    // On the right of its ties, a key comes after all but the elements that are above it.
    const int64_t start = right ? gp_round_up(length, 4) : 0;
    for (int64_t k = 0; k < count; k++) found[k] = start;
    for (const int64_t *t = table->keys; t < table->keys + length; t += 4) {
        const int64_t a = t[0], b = t[1], c = t[2], d = t[3];
        for (int64_t k = 0; right && k < count; k++)
            found[k] -= (int64_t)(a > keys[k]) + (int64_t)(b > keys[k]) + (int64_t)(c > keys[k]) +
                        (int64_t)(d > keys[k]);
        for (int64_t k = 0; !right && k < count; k++)
            found[k] += (int64_t)(a < keys[k]) + (int64_t)(b < keys[k]) + (int64_t)(c < keys[k]) +
                        (int64_t)(d < keys[k]);
    }
    for (int64_t k = 0; right && k < count; k++) found[k] = gp_min(found[k], length);
}

// Whether each key is there, or is not. A NaN equals nothing.
GP_VECTORISED static void look_for(const short_table *table, const int64_t *keys, int64_t count,
                                   int64_t *restrict found) {
    const gp_search_spec *s = table->spec;
    int64_t last = s->length - 1;
    while (last >= 0 && gp_is_key_of_nan(table->keys[last] ^ sign_of_keys(s), s)) last--;
    memset(found, 0, count * sizeof *found);
    for (int64_t first = 0; first <= last; first += 4) {
        const int64_t *t = table->keys;
        const int64_t a = t[first], b = t[gp_min(first + 1, last)], c = t[gp_min(first + 2, last)],
                      d = t[gp_min(first + 3, last)];
        for (int64_t k = 0; k < count; k++)
            found[k] |= -(int64_t)(a == keys[k]) | -(int64_t)(b == keys[k]) |
                        -(int64_t)(c == keys[k]) | -(int64_t)(d == keys[k]);
    }
    const int64_t inverted = s->answer != GP_IS_THERE;
    for (int64_t k = 0; k < count; k++) found[k] = (found[k] & 1) ^ inverted;
}

static void count_strip(const void *spec, const gp_chunk *chunk, const gp_strip *strip) {
    const short_table *table = spec;
    const gp_search_spec *s = table->spec;
    gp_block room;
    int64_t keys[STRIP], found[STRIP];
    read_keys(s, gp_read_strip(strip, chunk->in, s->ordering.size, &room), strip->count, keys);
    (s->answer == GP_PLACE ? count_before : look_for)(table, keys, strip->count, found);
    store_answers(s, chunk, strip, 0, strip->count, found);
}

// False if the table is long or out of order.
static bool read_short_table(const gp_search_spec *s, short_table *table) {
    if (s->length > LONGEST_COUNTED || s->foreign) return false;
    uint64_t dense[LONGEST_COUNTED];
    const int size = s->ordering.size;
    gp_cpu_move((char *)dense, size, s->table, s->step * size, s->length, size);
    table->spec = s;
    for (int k = 0; k < LONGEST_COUNTED; k++) table->keys[k] = INT64_MAX;
    read_keys(s, (const char *)dense, s->length, table->keys);
    for (int64_t k = 1; k < s->length; k++)
        if (table->keys[k - 1] > table->keys[k]) return false;
    return true;
}

gp_status gp_cpu_search(const gp_search_spec *spec, const gp_chunk *chunk) {
    short_table table;
    if (read_short_table(spec, &table))
        gp_visit_strips(&table, chunk, chunk->extent, sizeof(int64_t), count_strip);
    else
        gp_visit_strips(spec, chunk, chunk->extent, sizeof(int64_t), search_strip);
    return GP_OK;
}

// ---- Neighbours alone ----

enum { TASK_KEYS = GP_TASK_BYTES / sizeof(uint64_t) };

static void cast_task(void *context, int64_t task) {
    const gp_exact_cast c = *(const gp_exact_cast *)context;
    const int64_t end = gp_min((task + 1) * TASK_KEYS, c.count);
    for (int64_t k = task * TASK_KEYS; k < end; k++) gp_cast_one_exactly(&c, k);
}

gp_status gp_cpu_cast_exactly(const gp_exact_cast *spec) {
    gp_parallel_for(gp_ceil_div(spec->count, TASK_KEYS), cast_task, (void *)spec);
    return GP_OK;
}
