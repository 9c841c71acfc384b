// Rolling medians. The elements that a tile of results reads are sorted once. A window is then a
// set of ranks, in which a cursor follows the median as ranks come and go.
#include <string.h>

#include "core/window.h"
#include "cpu/internal.h"
#include "runtime/host_memory.h"
#include "runtime/progress.h"

enum { LEAST_TILE = 256, TASK_RESULTS = 1 << 13 };

// ---- A set of ranks ----

// A bit for each rank. Each further level has a bit for each word below that is not 0, so that the
// next member is near at hand however few there are.
enum { WORD_BITS = 6, WORD = 1 << WORD_BITS, MOST_LEVELS = 7 };

typedef struct rank_set {
    uint64_t *levels[MOST_LEVELS];
    int height;
    int64_t count;
    int64_t cursor, below; // a rank, and the members that are less
} rank_set;

static int64_t words_for(int64_t ranks) { return 2 * (ranks / WORD + MOST_LEVELS); }

static void clear_set(rank_set *s, uint64_t *words, int64_t ranks) {
    *s = (rank_set){0};
    memset(words, 0, words_for(ranks) * sizeof *words);
    do {
        s->levels[s->height++] = words;
        ranks = ranks / WORD + 1;
        words += ranks;
    } while (ranks > 1);
}

// Adds a rank if `change` is 1, and removes it if -1.
GP_INLINE void toggle(rank_set *s, int64_t rank, int change) {
    s->count += change;
    s->below += rank < s->cursor ? change : 0;
    for (int level = 0; level < s->height; level++, rank /= WORD) {
        uint64_t *word = &s->levels[level][rank / WORD];
        const uint64_t bit = 1ULL << rank % WORD;
        if (((*word ^= bit) & ~bit) != 0) return;
    }
}

// The nearest member from a rank up, or below it. There must be one.
GP_INLINE int64_t nearest(const rank_set *s, int64_t rank, bool goes_up) {
    int level = 0;
    uint64_t word = 0;
    for (;; level++, rank = rank / WORD + goes_up) {
        const uint64_t from_rank = UINT64_MAX << rank % WORD;
        word = s->levels[level][rank / WORD] & (goes_up ? from_rank : ~from_rank);
        if (word != 0) break;
    }
    for (rank /= WORD;; word = s->levels[--level][rank]) {
        rank = rank * WORD + (goes_up ? __builtin_ctzll(word) : WORD - 1 - __builtin_clzll(word));
        if (level == 0) return rank;
    }
}

// Moves the cursor to the member that has this many below it.
GP_INLINE int64_t seek(rank_set *s, int64_t below) {
    for (; s->below > below; s->below--) s->cursor = nearest(s, s->cursor, false);
    for (s->cursor = nearest(s, s->cursor, true); s->below < below; s->below++)
        s->cursor = nearest(s, s->cursor + 1, true);
    return s->cursor;
}

// ---- Tiles ----

typedef struct medians {
    const gp_rolling *spec;
    const gp_chunk *chunk;
    int size;
    int64_t tile, tiles;      // the results of one, and their number in a line
    int64_t most_read, batch; // the elements of one, and the tiles of a task
    _Atomic bool has_failed;
} medians;

typedef struct room {
    int64_t *order, *ranks;
    char *elements, *sorted;
    uint64_t *words;
} room;

// Gives the number of ranks that are not NaN's, which come last.
static gp_status rank_elements(const medians *m, gp_line line, const room *in, int64_t *numbers) {
    const int64_t count = line.at.end - line.at.first;
    gp_cpu_move(in->elements, m->size, line.data, line.stride, count, m->size);
    const gp_sorting sorting = {gp_ordering_of(m->spec->dtype, false),
                                1,
                                count,
                                count,
                                in->elements,
                                in->sorted,
                                in->order,
                                &(gp_progress){0}};
    GP_TRY(gp_cpu_sort(&sorting));
    for (int64_t rank = 0; rank < count; rank++) in->ranks[in->order[rank]] = rank;
    for (*numbers = count; m->spec->params.is_float && *numbers > 0; --*numbers)
        if (!isnan(gp_real_of_bits(gp_load_bits(in->sorted + (*numbers - 1) * m->size, m->size),
                                   m->spec->dtype)))
            break;
    return GP_OK;
}

GP_INLINE void slide(const gp_rolling *r, const gp_chunk *chunk, const room *in, gp_positions read,
                     int64_t numbers, gp_positions results, gp_line out, int size) {
    rank_set set;
    clear_set(&set, in->words, read.end - read.first);
    gp_positions held = {read.first, read.first};
    for (int64_t k = results.first; k < results.end; k++) {
        const gp_positions window = gp_window_at(r, chunk, k);
        for (; held.end < gp_min(window.end, read.end); held.end++)
            if (in->ranks[held.end - read.first] < numbers)
                toggle(&set, in->ranks[held.end - read.first], 1);
        for (; held.first < gp_min(window.first, held.end); held.first++)
            if (in->ranks[held.first - read.first] < numbers)
                toggle(&set, in->ranks[held.first - read.first], -1);
        const int64_t lower = set.count == 0 ? 0 : seek(&set, (set.count - 1) / 2);
        const int64_t upper =
            set.count % 2 == 1 || set.count == 0 ? lower : nearest(&set, lower + 1, true);
        gp_store_bits(out.data + k * out.stride,
                      gp_median_between(r, set.count, gp_load_bits(in->sorted + lower * size, size),
                                        gp_load_bits(in->sorted + upper * size, size)),
                      size);
    }
}

static gp_status find_medians(const medians *m, int64_t index, const room *in) {
    const gp_chunk chunk = *m->chunk;
    const gp_rolling r = *m->spec;
    const int64_t inner = index % chunk.extent[GP_INNER], rest = index / chunk.extent[GP_INNER];
    const int64_t outer = rest / m->tiles, first = rest % m->tiles * m->tile;
    const gp_positions results = {first, gp_min(first + m->tile, chunk.extent[GP_LENGTH])};
    const gp_positions read = {gp_window_at(&r, &chunk, first).first,
                               gp_window_at(&r, &chunk, results.end - 1).end};
    gp_line line = gp_input_line(&r, &chunk, outer, inner);
    line = (gp_line){gp_address_in(line, read.first), line.stride, read};
    int64_t numbers = 0;
    GP_TRY(rank_elements(m, line, in, &numbers));
    const gp_line out = gp_output_line(&r, &chunk, outer, inner);
    if (m->size == 4)
        slide(&r, &chunk, in, read, numbers, results, out, 4);
    else
        slide(&r, &chunk, in, read, numbers, results, out, 8);
    return GP_OK;
}

static int64_t tile_count(const medians *m) {
    return m->chunk->extent[GP_OUTER] * m->tiles * m->chunk->extent[GP_INNER];
}

static void median_task(void *context, int64_t task) {
    medians *m = context;
    const int64_t most = m->most_read;
    int64_t *block = NULL;
    if (gp_host_allocate((4 * most + words_for(most)) * sizeof *block, (void **)&block) != GP_OK) {
        m->has_failed = true;
        return;
    }
    const room in = {block, block + most, (char *)(block + 2 * most), (char *)(block + 3 * most),
                     (uint64_t *)(block + 4 * most)};
    for (int64_t index = task * m->batch; index < gp_min((task + 1) * m->batch, tile_count(m));
         index++)
        if (find_medians(m, index, &in) != GP_OK) m->has_failed = true;
    gp_host_release(block);
}

gp_status gp_cpu_roll_median(const gp_rolling *spec, const gp_chunk *chunk) {
    const gp_positions read = gp_read_by(spec, chunk);
    const int64_t halo = gp_min(spec->before + spec->after, read.end - read.first);
    medians m = {spec, chunk, .size = gp_dtype_size(spec->dtype)};
    m.tile = gp_min(gp_max(2 * halo, LEAST_TILE), chunk->extent[GP_LENGTH]);
    m.tiles = gp_ceil_div(chunk->extent[GP_LENGTH], m.tile);
    m.most_read = gp_min(m.tile + halo, read.end - read.first);
    m.batch = gp_ceil_div(TASK_RESULTS, m.tile);
    gp_parallel_for(gp_ceil_div(tile_count(&m), m.batch), median_task, &m);
    if (!m.has_failed) return GP_OK;
    return gp_fail(GP_OUT_OF_MEMORY, "host memory ran out for medians of %lld elements",
                   (long long)halo + 1);
}
