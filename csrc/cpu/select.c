// Quantiles of lines that fit in a thread's cache, by a bucket select: count the keys in even bins
// between their extremes, and go on only with the bins that hold a wanted rank. Each level takes
// several bits off the range of the keys, so no input is slow.
#include <stdlib.h>

#include "cpu/keys.h"
#include "cpu/rows.h"
#include "runtime/host_memory.h"

enum { LONGEST_SORTED = 12, MOST_BIN_BITS = 11, MOST_RANKS = 2 * GP_FEW_QUANTILES };

// A task takes about this many elements. Lines that lie side by side are read in *strips* of up to
// a cache line's worth, a few rows at a time.
enum { TASK_ELEMENTS = 1 << 16, WIDEST_STRIP = 16, STRIP_ROWS = 64 };

#define MOST_SCRATCH (64 * GP_MIB)

// An insertion sort with no branch that depends on the keys.
static void sort_few(uint64_t *keys, int count) {
    for (int next = 1; next < count; next++) {
        uint64_t key = keys[next];
        for (int k = 0; k < next; k++) {
            const uint64_t other = keys[k];
            keys[k] = other < key ? other : key;
            key = other < key ? key : other;
        }
        keys[next] = key;
    }
}

typedef struct extremes {
    uint64_t least, most;
} extremes;

GP_WIDELY_VECTORISED static extremes extremes_of(const uint64_t *keys, int count) {
    extremes e = {UINT64_MAX, 0};
    for (int k = 0; k < count; k++) {
        e.least = keys[k] < e.least ? keys[k] : e.least;
        e.most = keys[k] > e.most ? keys[k] : e.most;
    }
    return e;
}

// A rank that is wanted, and where its key goes.
typedef struct request {
    int rank;
    uint64_t *key;
} request;

// A bin that holds some of the wanted ranks.
typedef struct needed_bin {
    int bin, start, count; // its keys are copied to this stretch of the spare buffer
    int first_request;
} needed_bin;

// Answers requests, which are in the order of their ranks. It overwrites `keys`, and `spare`, which
// is as long.
// NOLINTNEXTLINE(misc-no-recursion): each level takes at least 3 bits off the range of the keys
static void find(uint64_t *keys, uint64_t *spare, int count, request *requests, int asked) {
    const extremes e = count <= LONGEST_SORTED ? (extremes){0, 0} : extremes_of(keys, count);
    if (e.least == e.most) {
        if (count <= LONGEST_SORTED) sort_few(keys, count);
        for (int k = 0; k < asked; k++) *requests[k].key = keys[requests[k].rank];
        return;
    }
    const int bits = (int)gp_min(gp_bit_length(count) - 1, MOST_BIN_BITS);
    const int shift = (int)gp_max(64 - __builtin_clzll(e.most - e.least) - bits, 0);
    int table[1 << bits];
    memset(table, 0, sizeof table);
    for (int k = 0; k < count; k++) table[(keys[k] - e.least) >> shift]++;

    needed_bin needed[MOST_RANKS + 1];
    int bins = 0;
    for (int k = 0, bin = 0, before = 0, start = 0; k < asked; k++) {
        while (before + table[bin] <= requests[k].rank) before += table[bin++];
        requests[k].rank -= before;
        if (bins > 0 && needed[bins - 1].bin == bin) continue;
        needed[bins++] = (needed_bin){bin, start, table[bin], k};
        start += table[bin];
    }
    needed[bins].first_request = asked;

    // Keys outside the span of those bins are dropped first, which is quick.
    const uint64_t last = ((uint64_t)needed[bins - 1].bin << shift) + ((1ULL << shift) - 1);
    const int left = gp_keep_keys(keys, count, e.least + ((uint64_t)needed[0].bin << shift),
                                  last < e.most - e.least ? e.least + last : e.most);
    if (bins == 1) {
        find(keys, spare, left, requests, asked);
        return;
    }

    // The table now says where each bin's next key goes.
    memset(table, -1, sizeof table);
    for (int k = 0; k < bins; k++) table[needed[k].bin] = needed[k].start;
    for (int k = 0; k < left; k++) {
        int *place = &table[(keys[k] - e.least) >> shift];
        if (*place >= 0) spare[(*place)++] = keys[k];
    }
    for (const needed_bin *b = needed; b < needed + bins; b++)
        find(spare + b->start, keys + b->start, b->count, requests + b->first_request,
             b[1].first_request - b->first_request);
}

GP_WIDELY_VECTORISED static int count_up_to(const uint64_t *keys, int count, uint64_t highest) {
    int64_t total = 0;
    for (int k = 0; k < count; k++) total += keys[k] <= highest;
    return (int)total;
}

static void insert(request *requests, int count, request r) {
    for (; count > 0 && requests[count - 1].rank > r.rank; count--)
        requests[count] = requests[count - 1];
    requests[count] = r;
}

// NaNs stay among the keys, above every rank that is asked for.
static void select_line(const gp_selecting *s, int64_t line, uint64_t *keys, uint64_t *spare) {
    const int length = (int)s->lines.length, valid = count_up_to(keys, length, s->keying.highest);
    gp_neighbours neighbours[GP_FEW_QUANTILES];
    uint64_t found[GP_FEW_QUANTILES][2];
    request requests[MOST_RANKS];
    int asked = 0;
    for (int k = 0; k < s->wanted.count; k++) {
        const gp_neighbours n = neighbours[k] = gp_neighbours_of(&s->wanted, k, valid, length);
        found[k][0] = found[k][1] = 0;
        if (n.lower < 0) continue;
        insert(requests, asked++, (request){(int)n.lower, &found[k][0]});
        insert(requests, asked++, (request){(int)n.upper, &found[k][1]});
    }
    if (asked > 0) find(keys, spare, length, requests, asked);
    for (int k = 0; k < s->wanted.count; k++)
        gp_store_quantile(s, line, k, neighbours[k], found[k][0], found[k][1]);
}

// The tasks of a wave each have a slot of scratch memory.
typedef struct work {
    const gp_selecting *spec;
    int64_t slots, task_lines, strip;
    int64_t pitch; // of a line's keys, padded so that a strip's lines use different cache sets
    uint64_t *scratch;
} work;

static void run_task(void *context, int64_t task) {
    const work *w = context;
    const gp_strided_lines *lines = &w->spec->lines;
    const int64_t slot = task % w->slots;
    uint64_t *spare = w->scratch + slot * (w->strip + 1) * w->pitch, *keys = spare + w->pitch;
    const int64_t start = task * w->task_lines;
    const int64_t end = gp_min(start + w->task_lines, lines->count);
    const int64_t rows = w->strip == 1 ? lines->length : STRIP_ROWS;
    for (int64_t first = start; first < end; first += w->strip) {
        const int64_t width = gp_min(w->strip, end - first);
        for (int64_t row = 0; row < lines->length; row += rows)
            for (int64_t k = 0; k < width; k++)
                gp_read_keys(
                    &w->spec->keying.key, gp_start_of_line(lines, first + k) + row * lines->stride,
                    lines->stride, gp_min(rows, lines->length - row), keys + k * w->pitch + row);
        for (int64_t k = 0; k < width; k++)
            select_line(w->spec, first + k, keys + k * w->pitch, spare);
    }
}

gp_status gp_cpu_select(const gp_selecting *spec) {
    const gp_strided_lines *lines = &spec->lines;
    const bool are_columns = lines->inner > 1 && labs(lines->inner_stride) < labs(lines->stride);
    work w = {spec, .pitch = gp_round_up(lines->length, 16) + 8};
    w.strip = are_columns ? gp_min(GP_LONGEST_CACHED_LINE / lines->length, WIDEST_STRIP) : 1;
    w.task_lines = gp_round_up(gp_ceil_div(TASK_ELEMENTS, lines->length + LONGEST_SORTED), w.strip);
    const int64_t slot_bytes = (w.strip + 1) * w.pitch * (int64_t)sizeof(uint64_t);
    const int64_t tasks = gp_ceil_div(lines->count, w.task_lines);
    w.slots = gp_min(gp_min(4 * (int64_t)gp_thread_count(), MOST_SCRATCH / slot_bytes), tasks);
    void *scratch = NULL;
    GP_TRY(gp_host_allocate(w.slots * slot_bytes, &scratch));
    w.scratch = scratch;
    const gp_status status = gp_run_in_waves_of(w.slots, spec->progress, tasks, run_task, &w);
    gp_host_release(scratch);
    return status;
}
