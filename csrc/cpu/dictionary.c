// Inserting keys into a dictionary, and finding them there (core/dictionary.h). Threads share the
// table, and take slots with a compare-and-swap.
#include "core/dictionary.h"
#include "cpu/internal.h"

enum { BLOCK = 256, TASK_ROWS = GP_TASK_BYTES / sizeof(uint64_t) };

#define LOAD(word) __atomic_load_n(word, __ATOMIC_RELAXED)
#define STORE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)

static void load_keys(const gp_coding *c, uint32_t first, uint32_t count, uint64_t *keys) {
    memset(keys, 0, count * sizeof *keys);
    for (const gp_key_part *part = c->parts; part < c->parts + c->part_count; part++)
        for (uint32_t k = 0; k < count; k++) {
            const int64_t row = c->population == 0 ? first + k : gp_sampled_row(c, first + k);
            const uint64_t bits = gp_load_bits(part->data + row * part->size, part->size);
            keys[k] |= gp_canonical_bits(bits, part) << 8 * part->offset;
        }
}

// The key's code, or GP_NO_CODE if the insertion must stop.
static int32_t insert(const gp_coding *c, uint64_t key, uint64_t hash, uint32_t row) {
    const gp_dictionary *d = &c->dictionary;
    uint32_t bucket = gp_home_bucket(d, hash);
    for (int probe = 0; probe < GP_MOST_PROBES && hash != GP_VACANT; probe++) {
        for (int64_t slot = (int64_t)GP_BUCKET_SLOTS * bucket, end = slot + GP_BUCKET_SLOTS;
             slot < end; slot++) {
            uint64_t held = LOAD(d->slots + slot);
            if (held == GP_VACANT &&
                __atomic_compare_exchange_n(d->slots + slot, &held, hash, false, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED)) {
                const uint32_t code =
                    c->mode == GP_RESTORE
                        ? row
                        : __atomic_fetch_add(d->state + GP_KEY_COUNT, 1, __ATOMIC_RELAXED);
                STORE(d->codes + slot, code + 1);
                if (code >= d->capacity) return GP_NO_CODE;
                if (c->mode == GP_INSERT) d->keys[code] = key;
                return (int32_t)code;
            }
            if (held != hash) continue;
            uint32_t code = c->answers == NULL;
            while (code == 0) code = LOAD(d->codes + slot);
            return (int32_t)code - 1;
        }
        bucket = gp_next_bucket(d, bucket);
    }
    return GP_NO_CODE;
}

static int32_t find(const gp_coding *c, uint64_t hash) {
    const gp_dictionary *d = &c->dictionary;
    for (uint32_t bucket = gp_home_bucket(d, hash);; bucket = gp_next_bucket(d, bucket))
        for (int64_t slot = (int64_t)GP_BUCKET_SLOTS * bucket, end = slot + GP_BUCKET_SLOTS;
             slot < end; slot++) {
            if (d->slots[slot] == GP_VACANT) return GP_NO_CODE;
            if (d->slots[slot] == hash)
                return c->mode == GP_FIND_CODE ? (int32_t)d->codes[slot] - 1 : 0;
        }
}

static void encode_task(void *context, int64_t task) {
    const gp_coding *c = context;
    const gp_dictionary *d = &c->dictionary;
    const bool finds = c->mode >= GP_FIND_CODE;
    const uint32_t end = (uint32_t)gp_min((task + 1) * TASK_ROWS, c->rows);
    for (uint32_t first = task * TASK_ROWS; first < end; first += BLOCK) {
        if (!finds && LOAD(d->state + GP_HAS_STOPPED)) return;
        const uint32_t count = (uint32_t)gp_min(end - first, BLOCK);
        uint64_t keys[BLOCK], hashes[BLOCK];
        load_keys(c, first, count, keys);
        for (uint32_t k = 0; k < count; k++) {
            hashes[k] = gp_hash_of(d, keys[k]);
            __builtin_prefetch(d->slots + (int64_t)GP_BUCKET_SLOTS * gp_home_bucket(d, hashes[k]));
        }
        for (uint32_t k = 0; k < count; k++) {
            const int32_t code =
                finds ? find(c, hashes[k]) : insert(c, keys[k], hashes[k], first + k);
            if (!finds && code == GP_NO_CODE) {
                STORE(d->state + GP_HAS_STOPPED, 1);
                return;
            }
            if (c->mode > GP_FIND_CODE)
                c->answers[first + k] = (char)((code == GP_NO_CODE) == (c->mode == GP_FIND_ABSENT));
            else if (c->answers != NULL)
                ((int32_t *)c->answers)[first + k] = code;
        }
    }
}

gp_status gp_cpu_encode(const gp_coding *spec) {
    gp_parallel_for(gp_ceil_div(spec->rows, TASK_ROWS), encode_task, (void *)spec);
    return GP_OK;
}
