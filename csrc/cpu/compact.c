// Stream compaction in two passes. The first counts each task's *survivors*, the elements that pass
// the test, and a prefix sum of the counts tells each task where to write. The second tests again
// and writes, while the chunk is still in the cache. A lone task needs only the second.
#include <string.h>

#include "cpu/internal.h"
#include "runtime/host_memory.h"

// In elements. One pass over MOST_ALONE is quicker than two that threads share.
enum { BLOCK = 1024, GROUP = 64, MOST_ALONE = 1 << 14 };

typedef struct compact_work {
    const gp_compact_spec *spec;
    const gp_chunk *chunk;
    int size;
    int64_t count, step;
    int64_t *before; // for each task: first its survivors, and after the prefix sum those before it
} compact_work;

#define TEST_EACH(bits)                                                                            \
    for (int64_t k = 0; size == (bits) / 8 && k < count; k++)                                      \
        found += flags[k] = gp_passes##bits(((const uint##bits##_t *)from)[k], &test);

GP_VECTORISED static int test_block(const compact_work *work, int64_t first, int64_t count,
                                    uint8_t *restrict flags) {
    const gp_range_test test = work->spec->test;
    const int size = work->spec->masked ? 1 : work->size;
    const char *from = work->chunk->in[work->spec->masked].data + first * size;
    uint16_t found = 0;
    gp_read_ahead(from, count * size);
    TEST_EACH(8)
    TEST_EACH(16)
    TEST_EACH(32)
    TEST_EACH(64)
    return found;
}

static void count_task(void *context, int64_t task) {
    const compact_work *work = context;
    const int64_t end = gp_min((task + 1) * work->step, work->count);
    uint8_t flags[BLOCK];
    int64_t found = 0;
    for (int64_t first = task * work->step; first < end; first += BLOCK)
        found += test_block(work, first, gp_min(BLOCK, end - first), flags);
    work->before[task] = found;
}

// For each byte, the positions of its set bits.
static uint16_t places_of[256][8];

__attribute__((constructor)) static void list_places(void) {
    for (int flags = 0; flags < 256; flags++)
        for (int place = 0, found = 0; place < 8; place++)
            if (flags >> place & 1) places_of[flags][found++] = (uint16_t)place;
}

// Lists the positions of the set flags, of which it reads a group before it stores any (see
// GP_EACH_CELL). It may write up to eight entries of junk after the last.
GP_VECTORISED static void find_places(const uint8_t *flags, int64_t count, uint16_t *places) {
    typedef uint16_t eight_places __attribute__((vector_size(16), aligned(1), may_alias));
    eight_places first = {0};
    for (const uint8_t *end = flags + count; flags < end; flags += GROUP) {
        uint64_t eights[GROUP / 8];
        for (size_t k = 0; k < GROUP / 8; k++) memcpy(&eights[k], flags + 8 * k, sizeof *eights);
        for (int k = 0; k < GROUP / 8; k++, first += 8) {
            const uint16_t *listed = places_of[eights[k] * 0x0102040810204080ULL >> 56];
            *(eight_places *)places = first + *(const eight_places *)listed;
            places += eights[k] * 0x0101010101010101ULL >> 56;
        }
    }
}

#define PICK_EACH(bytes)                                                                           \
    for (int64_t k = 0; size == (bytes) && k < count; k++)                                         \
        memcpy(values + (rank + k) * (bytes), from + (int64_t)places[k] * (bytes), bytes);

static void write_block(const compact_work *work, int64_t first, const uint16_t *places,
                        int64_t count, int64_t rank) {
    const int64_t size = work->size;
    const char *from = work->chunk->in[0].data + first * size;
    const int64_t position = work->chunk->position + first;
    char *values = work->chunk->kept.data[GP_VALUES];
    int64_t *positions = (int64_t *)work->chunk->kept.data[GP_POSITIONS];
    for (int64_t k = 0; positions != NULL && k < count; k++)
        positions[rank + k] = position + places[k];
    if (values == NULL) return;
    for (int64_t k = 0; work->spec->encodes && k < count; k++) {
        const int32_t entry = (int32_t)(position + places[k] + 1);
        const bool negative = (uint8_t)from[(places[k] + 1) * size - 1] >> 7;
        ((int32_t *)values)[rank + k] = negative ? -entry : entry;
    }
    if (work->spec->encodes) return;
    if (work->spec->masked) gp_read_ahead(from, BLOCK * size);
    PICK_EACH(1)
    PICK_EACH(2)
    PICK_EACH(4)
    PICK_EACH(8)
    PICK_EACH(16)
}

// Writes the block's survivors from `rank` on, but none from `last` on, and gives their number.
static int64_t keep_block(const compact_work *work, int64_t first, int64_t end, int64_t rank,
                          int64_t last) {
    uint8_t flags[BLOCK + GROUP];
    uint16_t places[BLOCK + 8];
    const int64_t count = gp_min(BLOCK, end - first), found = test_block(work, first, count, flags);
    if (found == 0 || rank >= last) return found;
    memset(flags + count, 0, GROUP);
    find_places(flags, count, places);
    write_block(work, first, places, gp_min(found, last - rank), rank);
    return found;
}

static void write_task(void *context, int64_t task) {
    const compact_work *work = context;
    const int64_t end = gp_min((task + 1) * work->step, work->count);
    const int64_t last = gp_min(work->before[task + 1], work->chunk->kept.capacity);
    int64_t rank = work->before[task];
    for (int64_t first = task * work->step; first < end && rank < last; first += BLOCK)
        rank += keep_block(work, first, end, rank, last);
    // The input has changed since it was counted. Pad, so that no output is left unset.
    for (; rank < last; rank++) write_block(work, end - 1, &(uint16_t){0}, 1, rank);
}

gp_status gp_cpu_compact(const gp_compact_spec *spec, const gp_chunk *chunk) {
    compact_work work = {.spec = spec, .chunk = chunk, .count = gp_volume(chunk->extent)};
    work.size = gp_dtype_size(work.spec->dtype);
    work.step = gp_task_bytes(work.count * work.size) / work.size;
    int64_t total = 0;
    if (work.count <= gp_max(work.step, MOST_ALONE) || gp_thread_count() == 1) {
        for (int64_t first = 0; first < work.count; first += BLOCK)
            total += keep_block(&work, first, work.count, total, chunk->kept.capacity);
        *chunk->kept.count = total;
        return GP_OK;
    }
    const int64_t tasks = gp_ceil_div(work.count, work.step);
    GP_TRY(gp_host_allocate((tasks + 1) * sizeof(int64_t), (void **)&work.before));
    gp_parallel_for(tasks, count_task, &work);
    for (int64_t task = 0; task < tasks; task++) {
        const int64_t found = work.before[task];
        work.before[task] = total;
        total += found;
    }
    *chunk->kept.count = work.before[tasks] = total;
    if (chunk->kept.capacity > 0) gp_parallel_for(tasks, write_task, &work);
    gp_host_release(work.before);
    return GP_OK;
}
