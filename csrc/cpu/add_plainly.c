// Say that a cell has n terms, each of them at most the largest of all, and a multiple of the
// *grain*, which is the last place of the least that is not zero. Then a *bound*, n times the
// largest, limits every partial sum and every word of digits. There are two ways to be sure of the
// cell:
//
//   - Below 2^53 grains nothing rounds, here or in the digits, so both give the exact sum.
//   - Otherwise they differ by less than (n + 4) * bound * 2^-52. That does not matter if a target
//     of float32 rounds both ends of this interval alike.
#include "cpu/add_plainly.h"

#include "cpu/digits.h"
#include "runtime/host_memory.h"

// Up to MOST_TERMS, two digits hold at least 78 bits. The cells must stay near the core.
enum { MOST_TERMS = (1 << 24) - 1, MOST_CELLS = 1 << 16, BLOCK = GP_LOCATED_BLOCK };

// A cell's sum and its number of terms. The sum starts as -0.0, which is no peak to gp_add_sums.
typedef double tally __attribute__((vector_size(16)));

// The bits of magnitudes. `least` is 1 too low, so that a zero counts as the largest.
typedef struct range {
    uint32_t least, largest;
} range;

typedef struct summing {
    const gp_row_addition *spec;
    int64_t tasks, pitch;
    tally *tables; // one for each task
    range *ranges;
} summing;

static range both(range a, range b) {
    return (range){gp_min(a.least, b.least), gp_max(a.largest, b.largest)};
}

GP_VECTORISED static range widen_block(const gp_row_addition *s, int64_t first, int64_t count,
                                       double *restrict terms) {
    gp_block room;
    const float *x =
        gp_dense_block(s->values + first * s->row_stride, s->row_stride, count, sizeof *x, &room);
    uint32_t least = UINT32_MAX, largest = 0;
    for (int64_t k = 0; k < count; k++) {
        const uint32_t magnitude = gp_f32_bits(x[k]) & INT32_MAX;
        least = magnitude - 1 < least ? magnitude - 1 : least;
        largest = magnitude > largest ? magnitude : largest;
        terms[k] = x[k];
    }
    return (range){least, largest};
}

GP_VECTORISED static void sum_share(void *context, int64_t task) {
    const summing *w = context;
    const gp_row_addition *s = w->spec;
    tally *table = w->tables + task * w->pitch;
    for (int64_t cell = 0, cells = s->bins.count; cell < cells; cell++)
        table[cell] = (tally){-0.0, 0};
    range seen = {UINT32_MAX, 0};
    const int64_t end = s->count * (task + 1) / w->tasks;
    for (int64_t first = s->count * task / w->tasks; first < end; first += BLOCK) {
        const int64_t count = gp_min(end - first, BLOCK);
        double terms[BLOCK];
        int64_t room[BLOCK];
        seen = both(seen, widen_block(s, first, count, terms));
        const gp_cells cells =
            gp_find_cells(&s->bins, s->keys + first * s->key_stride, s->key_stride, count, room);
        GP_EACH_CELL(cells, table[cell] += (tally){terms[k], 1})
    }
    w->ranges[task] = seen;
}

// 2^53 grains.
static double exact_limit(range r) {
    const int exponent = (int)(gp_min(r.least, INT32_MAX - 1) + 1) >> 23;
    return ldexp(0x1p53, (int)gp_max(exponent, 1) - 127 - 23);
}

static bool are_sure(const gp_row_addition *s, const tally *table, range r) {
    const double largest = gp_f32_of_bits(r.largest), limit = exact_limit(r);
    if ((double)s->count * largest < limit) return true;
    if (!isfinite(largest)) return false;
    for (int64_t cell = 0; cell < s->bins.count; cell++) {
        const double sum = table[cell][0], count = table[cell][1], bound = count * largest;
        if (bound < limit) continue;
        if (s->flush.dtype != GP_F32) return false;
        const double old = *(const float *)(s->flush.target + cell * s->flush.dims[0].stride);
        const double error = (count + 4) * bound * 0x1p-52;
        if (gp_f32_bits((float)(old + (sum - error))) != gp_f32_bits((float)(old + (sum + error))))
            return false;
    }
    return true;
}

// Sums of a few terms often lie just between two floats, so they have to be exact. The first block
// shows whether they can be.
static bool is_worth_trying(const gp_row_addition *s) {
    enum { MANY_HITS = 256 };
    const int64_t hits = gp_ceil_div(s->count, s->bins.count);
    if (s->dtype != GP_F32 || s->count > MOST_TERMS || s->bins.count > MOST_CELLS ||
        s->bins.count > 4 * s->count)
        return false;
    if (hits >= MANY_HITS && s->flush.dtype == GP_F32) return true;
    double terms[BLOCK];
    const range r = widen_block(s, 0, gp_min(s->count, BLOCK), terms);
    return (double)hits * gp_f32_of_bits(r.largest) < exact_limit(r);
}

gp_status gp_try_adding_plainly(const gp_row_addition *spec, bool *is_done) {
    *is_done = false;
    if (!is_worth_trying(spec)) return GP_OK;
    const int64_t cells = spec->bins.count, stride = spec->flush.dims[0].stride;
    // Tables do not share a cache line.
    summing w = {spec, gp_counting_tasks(spec->count, cells),
                 .pitch = gp_round_up(cells, GP_CACHE_LINE / sizeof(tally))};
    GP_TRY(
        gp_host_allocate(w.tasks * (w.pitch * sizeof(tally) + sizeof(range)), (void **)&w.tables));
    w.ranges = (range *)(w.tables + w.tasks * w.pitch);
    gp_parallel_for(w.tasks, sum_share, &w);
    for (int64_t task = 1; task < w.tasks; task++) {
        w.ranges[0] = both(w.ranges[0], w.ranges[task]);
        for (int64_t cell = 0; cell < cells; cell++)
            w.tables[cell] += w.tables[task * w.pitch + cell];
    }
    *is_done = are_sure(spec, w.tables, w.ranges[0]);
    for (int64_t first = 0; *is_done && first < cells; first += BLOCK) {
        double sums[BLOCK];
        const int64_t count = gp_min(cells - first, BLOCK);
        gp_cpu_move((char *)sums, sizeof *sums, (const char *)(w.tables + first), sizeof(tally),
                    count, sizeof *sums);
        gp_add_sums(spec->flush.target + first * stride, stride, NULL, spec->flush.dtype, sums,
                    count);
    }
    gp_host_release(w.tables);
    return GP_OK;
}
