// The extremes of a tile, and their positions (totals.h).
//
// The loops work on the keys of core/key.h with their top bit inverted, since vectors compare
// signed numbers best. Lowering a key to the *ceiling*, where winning NaNs tie, can wait until the
// end.
#include "cpu/lanes.h"
#include "cpu/totals.h"

typedef struct keying {
    uint64_t magnitude, flip, bias, clamp; // as in gp_key; the last is for bools
    uint64_t sign;
    int64_t ceiling;
    // A *rank* is a key, plus 1 if it is below this. So the two zeros of a float tie, and losing
    // NaNs are below gp_key's `rank.least`.
    int64_t upper_zero;
    bool only_flips; // so a key is the element with some bits inverted
} keying;

#define DEFINE_KEY(bits)                                                                           \
    GP_INLINE int##bits##_t key##bits(uint##bits##_t x, const keying *k) {                         \
        typedef uint##bits##_t word;                                                               \
        const word plain = (bits) > 8           ? gp_mirror##bits(x, k->magnitude)                 \
                           : x < (word)k->clamp ? x                                                \
                                                : (word)k->clamp;                                  \
        return (int##bits##_t)(word)((plain ^ (word)k->flip) + (word)k->bias);                     \
    }                                                                                              \
    GP_INLINE int##bits##_t larger##bits(int##bits##_t a, int##bits##_t b) { return a > b ? a : b; }
DEFINE_KEY(8)
DEFINE_KEY(16)
DEFINE_KEY(32)
DEFINE_KEY(64)

enum { VECTOR_BYTES = 64 };

#define KEY(bits, from, at) key##bits(((const uint##bits##_t *)(from))[at], &k)
#define FLIPPED(bits, from, at)                                                                    \
    (int##bits##_t)(((const uint##bits##_t *)(from))[at] ^ (uint##bits##_t)(k.flip ^ k.sign))
#define RAISE_TOP(bits, READ)                                                                      \
    for (int64_t at = 0; at < q; at++)                                                             \
        top = larger##bits(                                                                        \
            top, larger##bits(larger##bits(READ(bits, x, at), READ(bits, x, second + at)),         \
                              larger##bits(READ(bits, x, third + at), READ(bits, x, last + at))));

// top:   the largest key of a line. It reads four quarters at once, which hides the latency of the
//        comparisons. They overlap, so that none ends within a vector.
// find:  the position of the first key that reaches `least`.
// lift:  raises each line's key in `tops` to those of the rows.
// place: the same for ranks, with the numbers of their rows in `places`.
// widen: turns those into the keys of accumulators that are `stride` words apart.
#define DEFINE_LOOPS(bits, position, wide)                                                         \
    GP_WIDELY_VECTORISED static int64_t top##bits(const char *x, int64_t count,                    \
                                                  const keying *of) {                              \
        const keying k = *of;                                                                      \
        const int64_t q =                                                                          \
            gp_min(gp_round_up(gp_ceil_div(count, 4), VECTOR_BYTES * 8 / (bits)), count);          \
        const int64_t last = count - q, second = gp_min(q, last), third = gp_min(2 * q, last);     \
        int##bits##_t top = INT##bits##_MIN;                                                       \
        if ((bits) > 8 && k.only_flips)                                                            \
            RAISE_TOP(bits, FLIPPED)                                                               \
        else                                                                                       \
            RAISE_TOP(bits, KEY)                                                                   \
        return top;                                                                                \
    }                                                                                              \
    GP_VECTORISED static int64_t find##bits(const char *x, int64_t count, const keying *of,        \
                                            int64_t least) {                                       \
        const keying k = *of;                                                                      \
        position first = (position)(count - 1), here = 0;                                          \
        for (int64_t at = 0; at < count; at++, here++) {                                           \
            const position own = here | (position)(0 - (KEY(bits, x, at) < (int##bits##_t)least)); \
            first = own < first ? own : first;                                                     \
        }                                                                                          \
        return first;                                                                              \
    }                                                                                              \
    GP_WIDELY_VECTORISED static void lift##bits(void *restrict tops, gp_matrix m, int64_t rows,    \
                                                int64_t width, const keying *of) {                 \
        const keying k = *of;                                                                      \
        int##bits##_t *top = tops;                                                                 \
        for (int64_t row = 0; row < rows; row += 2) {                                              \
            const char *a = m.data + row * m.row_stride,                                           \
                       *b = row + 1 < rows ? a + m.row_stride : a;                                 \
            GP_INDEPENDENT for (int64_t at = 0; at < width; at++) top[at] =                        \
                larger##bits(top[at], larger##bits(KEY(bits, a, at), KEY(bits, b, at)));           \
        }                                                                                          \
    }                                                                                              \
    GP_VECTORISED static void place##bits(void *tops, void *places, gp_matrix m, int64_t first,    \
                                          int64_t rows, int64_t width, const keying *of) {         \
        typedef int##bits##_t signed_word;                                                         \
        const keying k = *of;                                                                      \
        signed_word *top = tops;                                                                   \
        position *place = places;                                                                  \
        for (int64_t row = 0; row < rows; row++)                                                   \
            GP_INDEPENDENT for (int64_t at = 0; at < width; at++) {                                \
                const signed_word key = KEY(bits, m.data + row * m.row_stride, at);                \
                const signed_word raised = (signed_word)(key + (key < (signed_word)k.upper_zero)); \
                const signed_word rank =                                                           \
                    raised < (signed_word)k.ceiling ? raised : (signed_word)k.ceiling;             \
                const position wins = (position)(0 - (rank > top[at]));                            \
                place[at] ^= (place[at] ^ (position)(first + row)) & wins;                         \
                top[at] = larger##bits(rank, top[at]);                                             \
            }                                                                                      \
    }                                                                                              \
    GP_VECTORISED static void widen##bits(void *restrict out, int64_t stride, const void *tops,    \
                                          int64_t width, int64_t invert, const keying *of) {       \
        typedef int##bits##_t signed_word;                                                         \
        const signed_word ceiling = (signed_word)of->ceiling;                                      \
        for (int64_t at = 0; at < width; at++) {                                                   \
            const signed_word key = ((const signed_word *)tops)[at] ^ (signed_word)invert;         \
            ((wide *)out)[at * stride] =                                                           \
                (uint##bits##_t)((key < ceiling ? key : ceiling) ^ INT##bits##_MIN);               \
        }                                                                                          \
    }
// NOLINTBEGIN(bugprone-signed-char-misuse): keys are numbers
DEFINE_LOOPS(8, uint16_t, uint32_t)
DEFINE_LOOPS(16, uint16_t, uint32_t)
DEFINE_LOOPS(32, uint32_t, uint32_t)
DEFINE_LOOPS(64, uint32_t, uint64_t)
// NOLINTEND(bugprone-signed-char-misuse)

// ---- Floats as they are ----
//
// Comparing floats takes a third of the instructions that their keys do, but overlooks NaNs and the
// signs of zeros. So `top_of_reals` gives the largest key only if its element is not a zero, and a
// sum of all shows that none is NaN.

enum { LEAST_REAL_BYTES = 4 * sizeof(gp_lanes_f32) };

#ifdef __x86_64__
// Compilers vectorise no maximum of floats. The last four vectors may overlap the ones before.
#define DEFINE_BEST(function, name, real, instruction)                                             \
    __attribute__((target("avx2"))) static real function(const char *x, int64_t bytes) {           \
        const gp_lanes_##name *last = (const gp_lanes_##name *)(x + bytes) - 4;                    \
        gp_lanes_##name a = last[0], b = last[1], c = last[2], d = last[3];                        \
        gp_lanes_##name sums[] = {a, b, c, d};                                                     \
        for (const gp_lanes_##name *v = (const gp_lanes_##name *)x; v < last; v += 4) {            \
            const gp_lanes_##name next[] = {v[0], v[1], v[2], v[3]};                               \
            KEEP_BETTER(instruction, a, next[0]), KEEP_BETTER(instruction, b, next[1]);            \
            KEEP_BETTER(instruction, c, next[2]), KEEP_BETTER(instruction, d, next[3]);            \
            sums[0] += next[0], sums[1] += next[1], sums[2] += next[2], sums[3] += next[3];        \
        }                                                                                          \
        KEEP_BETTER(instruction, a, b), KEEP_BETTER(instruction, c, d);                            \
        KEEP_BETTER(instruction, a, c);                                                            \
        gp_lanes_##name sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);                           \
        _Pragma("GCC unroll 3") for (int apart = 4; apart * sizeof(float) >= sizeof(real);         \
                                     apart /= 2) {                                                 \
            KEEP_BETTER(instruction, a, (gp_lanes_##name)EXCHANGED(a, apart));                     \
            sum += (gp_lanes_##name)EXCHANGED(sum, apart);                                         \
        }                                                                                          \
        return sum[0] == sum[0] ? a[0] : 0;                                                        \
    }
#define KEEP_BETTER(instruction, best, x)                                                          \
    ({ __asm__(instruction " %1, %0, %0" : "+x"(best) : "x"(x)); })
#define SHUFFLED(v, ...) GP_SHUFFLE(32, (gp_lanes_f32)(v), (gp_lanes_f32)(v), __VA_ARGS__)
#define EXCHANGED(v, apart)                                                                        \
    ((apart) == 4   ? SHUFFLED(v, 4, 5, 6, 7, 0, 1, 2, 3)                                          \
     : (apart) == 2 ? SHUFFLED(v, 2, 3, 0, 1, 6, 7, 4, 5)                                          \
                    : SHUFFLED(v, 1, 0, 3, 2, 5, 4, 7, 6))
// NOLINTBEGIN(bugprone-macro-parentheses)
DEFINE_BEST(highest_f32, f32, float, "vmaxps")
DEFINE_BEST(lowest_f32, f32, float, "vminps")
DEFINE_BEST(highest_f64, f64, double, "vmaxpd")
DEFINE_BEST(lowest_f64, f64, double, "vminpd")
// NOLINTEND(bugprone-macro-parentheses)

static bool top_of_reals(const char *x, int64_t bytes, const keying *k, int64_t *top) {
    if (!__builtin_cpu_supports("avx2")) return false;
    const bool lowest = k->flip & 1;
    if (k->sign >> 63) {
        const double best = lowest ? lowest_f64(x, bytes) : highest_f64(x, bytes);
        *top = key64(gp_f64_bits(best), k);
        return best != 0;
    }
    const float best = lowest ? lowest_f32(x, bytes) : highest_f32(x, bytes);
    *top = key32(gp_f32_bits(best), k);
    return best != 0;
}
#else
static bool top_of_reals(const char *x, int64_t bytes, const keying *k, int64_t *top) {
    return false;
}
#endif

// ---- Tiles ----

typedef struct key_loops {
    int64_t (*top)(const char *x, int64_t count, const keying *of);
    int64_t (*find)(const char *x, int64_t count, const keying *of, int64_t least);
    void (*lift)(void *tops, gp_matrix m, int64_t rows, int64_t width, const keying *of);
    void (*place)(void *tops, void *places, gp_matrix m, int64_t first, int64_t rows, int64_t width,
                  const keying *of);
    void (*widen)(void *out, int64_t stride, const void *tops, int64_t width, int64_t invert,
                  const keying *of);
} key_loops;

#define LIST_LOOPS(bits)                                                                           \
    { top##bits, find##bits, lift##bits, place##bits, widen##bits }
static const key_loops loops[] = {LIST_LOOPS(8), LIST_LOOPS(16), LIST_LOOPS(32), LIST_LOOPS(64)};

static int64_t extended(uint64_t bits, uint64_t sign) {
    return (int64_t)gp_extend(bits & (sign | (sign - 1)), sign);
}

static keying keying_of(const gp_key *key) {
    const uint64_t sign = 1ULL << (8 * key->size - 1);
    keying k = {key->magnitude, key->flip, key->bias + sign, key->top, .sign = sign};
    k.only_flips = key->magnitude == 0 && key->bias == 0;
    k.ceiling = extended(key->top ^ sign, sign);
    k.upper_zero = extended(sign, sign);
    // The zeros mirror to 0 and to all ones.
    if (key->magnitude != 0)
        k.upper_zero = gp_max(extended(k.flip + k.bias, sign), extended(~k.flip + k.bias, sign));
    return k;
}

// One tile. A minmax has a second *side*, whose keys are the first's with all bits inverted.
typedef struct work {
    const gp_panels *panels;
    const gp_tile *tile;
    const key_loops *loops;
    int size, sides;
    bool has_places;
    bool compares_reals[2]; // for each side, until that has once failed
    keying keyings[2];
    gp_matrix all;
    gp_block tops[2], places; // for each line
} work;

static void total_across(work *w) {
    // Narrow rows are padded to whole vectors, or their last elements would take most of the time.
    const int64_t lines = w->tile->width;
    const bool is_narrow = lines * w->size < 4 * (int64_t)VECTOR_BYTES;
    const int64_t width = is_narrow ? gp_round_up(lines, gp_max(32 / w->size, 8)) : lines;
    const int64_t step = gp_sheet_rows(width, w->size);
    for (int side = 0; side < w->sides; side++)
        gp_cpu_move(w->tops[side].bytes, w->size, (const char *)&w->keyings->sign, 0, width,
                    w->size);
    if (w->has_places) memset(&w->places, 0, width * sizeof(uint32_t));
    for (int64_t first = 0; first < w->tile->length; first += step) {
        const int64_t rows = gp_min(step, w->tile->length - first);
        const gp_matrix m = width > lines
                                ? gp_read_padded_rows(w->all, 0, first, rows, lines, width, w->size)
                                : gp_read_rows(w->all, 0, first, rows, width, w->size);
        if (w->has_places)
            w->loops->place(w->tops, &w->places, m, first, rows, width, w->keyings);
        else
            for (int side = 0; side < w->sides; side++)
                w->loops->lift(&w->tops[side], m, rows, width, &w->keyings[side]);
    }
}

static int64_t top_of(work *w, int side, const char *x, int64_t count) {
    const keying *k = &w->keyings[side];
    int64_t top = 0;
    if (w->compares_reals[side] && count * w->size >= LEAST_REAL_BYTES) {
        if (top_of_reals(x, count * w->size, k, &top)) return top;
        w->compares_reals[side] = false;
    }
    return w->loops->top(x, count, k);
}

// Gives the position of the best element, if the tile needs that.
static int64_t total_along(work *w, int64_t line) {
    const keying *k = w->keyings;
    const int64_t length = w->tile->length;
    const bool has_bools = k->clamp == 1 && w->sides == 1;
    int64_t tops[2] = {INT64_MIN, INT64_MIN}, best = 0, first = 0, count = 0;
    const char *x = NULL;
    for (; first < length && (tops[0] < k->ceiling || w->sides > 1); first += count) {
        count = gp_min(gp_next_block(w->panels, has_bools, first), length - first);
        x = gp_read_line(w->panels, w->all, line, first, count);
        int64_t top = top_of(w, 0, x, count);
        if (w->has_places) top = gp_min(top + (top < k->upper_zero), k->ceiling);
        best = top > tops[0] ? first : best;
        tops[0] = gp_max(tops[0], top);
        if (w->sides > 1) tops[1] = gp_max(tops[1], top_of(w, 1, x, count));
    }
    for (int side = 0; side < w->sides; side++)
        gp_store_bits(w->tops[side].bytes + line * w->size, tops[side], w->size);
    if (!w->has_places) return 0;
    if (best != first - count) {
        count = gp_min(gp_next_block(w->panels, has_bools, best), length - best);
        x = gp_read_line(w->panels, w->all, line, best, count);
    }
    const bool was_raised = k->magnitude != 0 && tops[0] <= k->upper_zero;
    return best + w->loops->find(x, count, k, tops[0] - was_raised);
}

void gp_total_keys(const gp_panels *panels, const gp_tile *tile, void *row) {
    work w;
    w.panels = panels;
    w.tile = tile;
    w.size = panels->fold->size;
    w.loops = &loops[gp_lowest_bit(w.size)];
    w.has_places = GP_FOLD_IS_IN(panels->spec->fold, best8, best64);
    w.sides = GP_FOLD_IS_IN(panels->spec->fold, bounds8, bounds64) ? 2 : 1;
    w.keyings[0] = w.keyings[1] = keying_of(&panels->spec->params.key);
    w.keyings[1].flip = ~w.keyings[0].flip;
    w.keyings[1].bias = 0 - w.keyings[0].bias;
    w.compares_reals[0] = w.compares_reals[1] = w.size >= 4 && w.keyings->magnitude != 0;
    w.all = gp_tile_rows(panels, tile, 0);

    if (!panels->along) total_across(&w);
    const int64_t start = panels->chunk->position + tile->start[GP_LENGTH];
    for (int64_t line = 0; (panels->along || w.has_places) && line < tile->width; line++) {
        const int64_t place = panels->along ? total_along(&w, line)
                              : w.size <= 2 ? ((const uint16_t *)&w.places)[line]
                                            : ((const uint32_t *)&w.places)[line];
        if (w.has_places) ((gp_best64 *)row)[line] = (gp_best64){start + place, 0};
    }
    // The largest key is the last field of each accumulator, and a smallest one comes before it.
    const int wide = w.size == 8 ? 8 : 4, stride = panels->monoid->size / wide;
    const size_t offset = w.has_places ? offsetof(gp_best64, key) : (size_t)(w.sides - 1) * wide;
    w.loops->widen((char *)row + offset, stride, w.tops, tile->width, 0, w.keyings);
    if (w.sides > 1) w.loops->widen(row, stride, w.tops + 1, tile->width, -1, w.keyings);
}
