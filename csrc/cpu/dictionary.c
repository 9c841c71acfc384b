// Inserting keys into a dictionary, and finding them there (core/dictionary.h). Threads share the
// table, and take slots with a compare-and-swap.
//
// Keys go in blocks. A first look at each one's home bucket has no branch that depends on the keys,
// so many cache misses overlap. It settles most of them, and only the rest are probed for.
#include <sched.h>

#include "core/dictionary.h"
#include "cpu/internal.h"

enum { BLOCK = 512, AHEAD = 32, TASK_ROWS = 16 * BLOCK, NO_SLOT = -1 };

#define LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)

typedef struct block {
    uint32_t first;
    int count, unsettled_count;
    uint64_t keys[BLOCK], hashes[BLOCK];
    uint32_t homes[BLOCK + AHEAD]; // buckets
    int32_t codes[BLOCK];          // where they are not wanted, any code will do for a key
    uint16_t unsettled[BLOCK];
} block;

// ---- Keys ----

// `size` is a constant.
GP_INLINE void load_part(const gp_coding *c, gp_key_part part, int size, block *b) {
    const int count = b->count, shift = 8 * part.offset;
    uint64_t *restrict keys = b->keys;
    if (c->population != 0) {
        for (int k = 0; k < count; k++) {
            const char *from = part.data + (int64_t)gp_sampled_row(c, b->first + k) * size;
            keys[k] |= gp_canonical_bits(gp_load_bits(from, size), &part) << shift;
        }
        return;
    }
    const char *from = part.data + (int64_t)b->first * size;
    gp_read_ahead(from, (int64_t)count * size);
    for (int64_t k = 0; k < count; k++)
        keys[k] |= gp_canonical_bits(gp_load_bits(from + k * size, size), &part) << shift;
}

GP_WIDELY_VECTORISED static void hash_keys(const gp_coding *c, block *b) {
    memset(b->keys, 0, b->count * sizeof *b->keys);
    for (const gp_key_part *part = c->parts; part < c->parts + c->part_count; part++)
        switch (part->size) {
        case 1: load_part(c, *part, 1, b); break;
        case 2: load_part(c, *part, 2, b); break;
        case 4: load_part(c, *part, 4, b); break;
        default: load_part(c, *part, 8, b);
        }
    const gp_dictionary d = c->dictionary;
    for (int k = 0, count = b->count; k < count; k++) {
        b->hashes[k] = gp_hash_of(&d, b->keys[k]);
        b->homes[k] = gp_home_bucket(&d, b->hashes[k]);
    }
}

// ---- The first look ----

// The flags are constants. A bucket's slots fill in order, so a key that is not in a bucket whose
// last slot is vacant is nowhere.
GP_INLINE void look_at_homes(gp_dictionary d, block *b, bool finds, bool wants_codes) {
    _Static_assert(GP_BUCKET_SLOTS == 2, "a look compares two slots");
    int unsettled = 0;
    for (int64_t first = 0, count = b->count; first < count; first += 64) {
        uint64_t marks = 0; // so that no store's address waits for a load (see GP_EACH_CELL)
        const int64_t end = gp_min(first + 64, count);
        for (int64_t k = first; k < end; k++) {
            const int64_t later = (int64_t)GP_BUCKET_SLOTS * b->homes[k + AHEAD];
            __builtin_prefetch(d.slots + later);
            if (wants_codes) __builtin_prefetch(d.codes + later);
            const int64_t home = (int64_t)GP_BUCKET_SLOTS * b->homes[k];
            const uint64_t hash = b->hashes[k], last = LOAD(d.slots + home + 1);
            const int64_t slot = home + (last == hash);
            const bool is_there = (LOAD(d.slots + slot) == hash) & (hash != GP_VACANT);
            const uint32_t code = (wants_codes ? LOAD(d.codes + slot) : 1) & -(uint32_t)is_there;
            b->codes[k] = (int32_t)code - 1;
            marks = 2 * marks + ((code == 0) & !(finds & (last == GP_VACANT)));
        }
        for (; marks != 0; marks ^= 1ULL << (63 - __builtin_clzll(marks)))
            b->unsettled[unsettled++] = (uint16_t)(end - 64 + __builtin_clzll(marks));
    }
    b->unsettled_count = unsettled;
}

// ---- Finding ----

static int64_t next_slot(const gp_dictionary *d, int64_t slot) {
    return slot + 1 == (int64_t)GP_BUCKET_SLOTS * d->buckets ? 0 : slot + 1;
}

static void find_block(const gp_coding *c, block *b) {
    const gp_dictionary d = c->dictionary;
    const bool wants_codes = c->mode == GP_FIND_CODE;
    wants_codes ? look_at_homes(d, b, true, true) : look_at_homes(d, b, true, false);
    for (int u = 0; u < b->unsettled_count; u++) {
        const int k = b->unsettled[u];
        int64_t slot = (int64_t)GP_BUCKET_SLOTS * gp_next_bucket(&d, b->homes[k]);
        while (d.slots[slot] != GP_VACANT && d.slots[slot] != b->hashes[k])
            slot = next_slot(&d, slot);
        if (d.slots[slot] != GP_VACANT) b->codes[k] = wants_codes ? (int32_t)d.codes[slot] - 1 : 0;
    }
}

// ---- Inserting ----

// The slot that has the hash, which is taken now if none has, or else NO_SLOT.
static int64_t take_slot(const gp_dictionary *d, uint64_t hash, uint32_t home, bool *is_new) {
    int64_t slot = (int64_t)GP_BUCKET_SLOTS * home;
    for (int probe = 0; probe < GP_MOST_PROBES * GP_BUCKET_SLOTS && hash != GP_VACANT; probe++) {
        uint64_t held = LOAD(d->slots + slot);
        *is_new =
            held == GP_VACANT && __atomic_compare_exchange_n(d->slots + slot, &held, hash, false,
                                                             __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        if (*is_new || held == hash) return slot;
        slot = next_slot(d, slot);
    }
    return NO_SLOT;
}

// Returns whether the insertion may go on. The block's new keys get their codes together, since
// threads would queue for the count. It sets them all before it waits for another thread's.
static bool insert_block(const gp_coding *c, block *b) {
    const gp_dictionary d = c->dictionary;
    const bool wants_codes = c->answers != NULL;
    wants_codes ? look_at_homes(d, b, false, true) : look_at_homes(d, b, false, false);
    int64_t slots[BLOCK];
    uint16_t added[BLOCK];
    uint32_t added_count = 0;
    bool goes_on = true;
    for (int u = 0; u < b->unsettled_count && goes_on; u++) {
        const uint16_t k = b->unsettled[u];
        bool is_new = false;
        slots[k] = take_slot(&d, b->hashes[k], b->homes[k], &is_new);
        goes_on = slots[k] != NO_SLOT;
        added[added_count] = k;
        added_count += is_new;
    }
    const bool restores = c->mode == GP_RESTORE;
    const uint32_t first =
        restores || added_count == 0
            ? 0
            : __atomic_fetch_add(d.state + GP_KEY_COUNT, added_count, __ATOMIC_RELAXED);
    for (uint32_t a = 0; a < added_count; a++) {
        const uint32_t code = restores ? b->first + added[a] : first + a;
        STORE(d.codes + slots[added[a]], code + 1);
        if (code >= d.capacity)
            goes_on = false;
        else if (!restores)
            d.keys[code] = b->keys[added[a]];
    }
    for (int u = 0; u < b->unsettled_count && goes_on && wants_codes; u++) {
        const int k = b->unsettled[u];
        while ((b->codes[k] = (int32_t)LOAD(d.codes + slots[k]) - 1) == GP_NO_CODE) sched_yield();
    }
    return goes_on;
}

// ---- Tasks ----

GP_VECTORISED static void answer(const gp_coding *c, const block *b) {
    if (c->mode <= GP_FIND_CODE) {
        memcpy((int32_t *)c->answers + b->first, b->codes, b->count * sizeof *b->codes);
        return;
    }
    char *restrict answers = c->answers + b->first;
    const bool wants_absent = c->mode == GP_FIND_ABSENT;
    for (int k = 0, count = b->count; k < count; k++)
        answers[k] = (char)((b->codes[k] == GP_NO_CODE) == wants_absent);
}

static void encode_task(void *context, int64_t task) {
    const gp_coding *c = context;
    uint32_t *has_stopped = c->dictionary.state + GP_HAS_STOPPED;
    const bool finds = c->mode >= GP_FIND_CODE;
    if (!finds && LOAD(has_stopped)) return;
    block b;
    memset(b.homes, 0, sizeof b.homes); // which are prefetched beyond the block's end
    const int64_t end = gp_min((task + 1) * TASK_ROWS, c->rows);
    for (b.first = task * TASK_ROWS; b.first < end; b.first += BLOCK) {
        b.count = (int)gp_min(end - b.first, BLOCK);
        hash_keys(c, &b);
        if (finds) {
            find_block(c, &b);
        } else if (!insert_block(c, &b)) {
            STORE(has_stopped, 1);
            return;
        }
        if (c->answers != NULL) answer(c, &b);
    }
}

gp_status gp_cpu_encode(const gp_coding *spec) {
    gp_parallel_for(gp_ceil_div(spec->rows, TASK_ROWS), encode_task, (void *)spec);
    return GP_OK;
}
