// A counting sort of a row that has few distinct keys. Each part counts its own in a hash table,
// and notes the slot of every element. The counts then become places.
#include <string.h>

#include "cpu/quicksort.h"
#include "cpu/sort.h"

// A part gives up beyond these. So no choice of keys is slow.
enum { MOST_KEYS = GP_FEW_SLOTS / 4, MOST_PROBES = 8 };

// In a part's counters.
typedef struct table {
    int64_t distinct;             // or more than MOST_KEYS
    int64_t counts[GP_FEW_SLOTS]; // 0 for a free slot
    int64_t keys[GP_FEW_SLOTS];
} table;

_Static_assert(sizeof(table) == GP_FEW_COUNTERS * sizeof(int64_t), "the table fills the counters");

static table *table_of(const gp_row *row, int64_t part) {
    return (table *)gp_counters_of(row, part);
}

// The slot that has the key, or else a free one, or else -1.
GP_INLINE int64_t slot_for(const table *t, int64_t key) {
    const uint64_t hash = (uint64_t)key * 0x9e3779b97f4a7c15 / (UINT64_MAX / GP_FEW_SLOTS + 1);
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        const int64_t slot = (int64_t)((hash + probe * (probe + 1) / 2) % GP_FEW_SLOTS);
        if (t->keys[slot] == key || t->counts[slot] == 0) return slot;
    }
    return -1;
}

static void count_part(void *context, int64_t part) {
    const gp_row row = *(const gp_row *)context;
    const gp_stretch s = gp_part_of(&row, part);
    table *t = memset(table_of(&row, part), 0, sizeof *t);
    for (int64_t k = s.first; k < s.first + s.count; k++) {
        const int64_t key = row.positions[k], slot = slot_for(t, key);
        if (slot < 0) t->distinct = MOST_KEYS + 1;
        if (slot < 0) return;
        ((uint16_t *)row.spare)[k] = (uint16_t)slot;
        if (t->counts[slot]++ > 0) continue;
        t->keys[slot] = key;
        if (++t->distinct > MOST_KEYS) return;
    }
}

// Lists the distinct keys of all the parts in order, and gives their number, or 0 if they are many.
static int64_t list_keys(const gp_row *row, int64_t keys[2 * MOST_KEYS]) {
    int64_t count = 0;
    for (int64_t part = 0; part < row->parts; part++) {
        const table *t = table_of(row, part);
        if (t->distinct > MOST_KEYS) return 0;
        int64_t listed = count;
        for (int slot = 0; slot < GP_FEW_SLOTS; slot++)
            if (t->counts[slot] > 0) keys[listed++] = t->keys[slot];
        gp_quicksort(gp_sort_steps_for(sizeof *keys), (char *)keys, listed);
        count = 1;
        for (int64_t k = 1; k < listed; k++)
            if (keys[k] != keys[count - 1]) keys[count++] = keys[k];
        if (count > MOST_KEYS) return 0;
    }
    return count;
}

// Each count becomes the end of its elements' places, which is not 0 either.
static void find_ends(const gp_row *row, const int64_t *keys, int64_t count) {
    int64_t end = 0;
    for (int64_t k = 0; k < count; k++)
        for (int64_t part = 0; part < row->parts; part++) {
            table *t = table_of(row, part);
            const int64_t slot = slot_for(t, keys[k]);
            if (slot >= 0 && t->counts[slot] > 0) t->counts[slot] = end += t->counts[slot];
        }
}

static void place_part(void *context, int64_t part) {
    const gp_row row = *(const gp_row *)context;
    const gp_stretch s = gp_part_of(&row, part);
    int64_t *ends = table_of(&row, part)->counts;
    for (int64_t k = s.first + s.count - 1; k >= s.first; k--) {
        int64_t *place = &row.positions[--ends[((const uint16_t *)row.spare)[k]]];
        *place = k;
        __builtin_prefetch((char *)place - GP_CACHE_LINE, 1, 2);
    }
}

gp_status gp_sort_few_keys(const gp_row *row, bool *were_few) {
    GP_TRY(gp_visit_parts(row, count_part, (void *)row));
    int64_t keys[2 * MOST_KEYS];
    const int64_t count = list_keys(row, keys);
    *were_few = count > 0;
    if (!*were_few) return GP_OK;
    find_ends(row, keys, count);
    return gp_visit_parts(row, place_part, (void *)row);
}
