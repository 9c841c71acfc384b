// Totalling four positions of a panel at a time (totals.h). The two lowest levels of the tree then
// stay in registers.
#include "cpu/totals.h"

// X(fold, monoid)
// clang-format off
#define SIMPLE_FOLDS(X)                                                                            \
    X(add_i32, add_u64) X(add_u32, add_u64) \
    X(add_u64, add_u64) X(add_f32, add_f32) X(add_f64, add_f64)                \
    X(dot_f32, add_f32) X(dot_f64, add_f64) X(plain_f32, plain_f32) X(plain_f64, plain_f64)
#define PLANAR_FOLDS(X)                                                                            \
    X(tally_f32, tally_f32) X(tally_f64, tally_f64) X(moments_f32, moments)                        \
    X(moments_f64, moments) X(moments64, moments) X(sparse_f32, sparse) X(sparse_f64, sparse)      \
    X(moments_c128, complex_moments)

// X(field, the type of its plane). A tile's counts fit in 32 bits.
#define FIELDS_tally_f32(X) X(total, float) X(count, int32_t)
#define FIELDS_tally_f64(X) X(total, double) X(count, int64_t)
#define FIELDS_moments(X) X(count, double) X(spread, double) X(pivot, double) X(offset, double)
#define FIELDS_sparse FIELDS_moments
#define FIELDS_complex_moments(X)                                                                  \
    X(re.count, double) X(re.spread, double) X(re.pivot, double) X(re.offset, double)              \
    X(im.count, double) X(im.spread, double) X(im.pivot, double) X(im.offset, double)
// clang-format on

// A variance is bound by arithmetic, so it gains from the widest vectors. It multiplies no complex
// numbers, which is where GCC would use FMA (see GP_VECTORISED).
#define CLONES_moments GP_WIDELY_VECTORISED
#define CLONES_sparse GP_WIDELY_VECTORISED
#define CLONES_complex_moments GP_VECTORISED
#define CLONES_add_u64 GP_VECTORISED
#define CLONES_add_f32 GP_VECTORISED
#define CLONES_add_f64 GP_VECTORISED
#define CLONES_plain_f32 GP_VECTORISED
#define CLONES_plain_f64 GP_VECTORISED
#define CLONES_tally_f32 GP_VECTORISED
#define CLONES_tally_f64 GP_VECTORISED

// ---- Rows ----

#define DEFINE_SIMPLE_ROW(name)                                                                    \
    GP_INLINE void put_##name(void *row, int64_t k, gp_acc_##name a) {                             \
        ((gp_acc_##name *)row)[k] = a;                                                             \
    }
DEFINE_SIMPLE_ROW(add_u64)
DEFINE_SIMPLE_ROW(add_f32)
DEFINE_SIMPLE_ROW(add_f64)
DEFINE_SIMPLE_ROW(plain_f32)
DEFINE_SIMPLE_ROW(plain_f64)

// The planes are as long as a row of accumulators, and follow each other.
#define PLANE(type) ((type *)plane)[k]
#define NEXT_PLANE(type) plane += GP_BLOCK_BYTES / sizeof a * sizeof(type);
#define GET_FIELD(field, type) a.field = PLANE(type), NEXT_PLANE(type)
#define PUT_FIELD(field, type) PLANE(type) = (type)a.field, NEXT_PLANE(type)

// `unpack` makes a row of accumulators. `climb` totals such a row, and overwrites it. Where all
// lines have the same count, `share_counts` says so, and `join` then divides only once.
// clang-format off
#define DEFINE_PLANAR_ROW(name, share_counts)                                                      \
    GP_INLINE gp_acc_##name get_##name(const char *plane, int64_t k) {                             \
        gp_acc_##name a;                                                                           \
        FIELDS_##name(GET_FIELD)                                                                   \
        return a;                                                                                  \
    }                                                                                              \
    GP_INLINE void put_##name(char *plane, int64_t k, gp_acc_##name a) {                           \
        FIELDS_##name(PUT_FIELD)                                                                   \
    }                                                                                              \
    CLONES_##name static void join_##name(void *out, const void *left, const void *right,          \
                                          int64_t count) {                                         \
        const gp_acc_##name first[] = {get_##name(left, 0), get_##name(right, 0)};                 \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) {                                       \
            gp_acc_##name a = get_##name(left, k), b = get_##name(right, k);                       \
            share_counts(a, first[0]), share_counts(b, first[1]);                                  \
            put_##name(out, k, gp_combine_##name(a, b));                                           \
        }                                                                                          \
    }                                                                                              \
    static void unpack_##name(void *restrict out, const void *planes, int64_t count) {             \
        for (int64_t k = 0; k < count; k++) ((gp_acc_##name *)out)[k] = get_##name(planes, k);     \
    }                                                                                              \
    static void climb_##name(void *out, void *row, int64_t count) {                                \
        gp_acc_##name *v = row;                                                                    \
        for (int64_t half = 1; half < count; half *= 2)                                            \
            for (int64_t k = 0; k + half < count; k += 2 * half)                                   \
                v[k] = gp_combine_##name(v[k], v[k + half]);                                       \
        *(gp_acc_##name *)out = v[0];                                                              \
    }
// clang-format on
#define OWN_COUNT(a, first) (void)(first)
#define SAME_COUNT(a, first) (a).count = (first).count
#define SAME_COUNTS(a, first) (a).re.count = (a).im.count = (first).re.count
DEFINE_PLANAR_ROW(tally_f32, OWN_COUNT)
DEFINE_PLANAR_ROW(tally_f64, OWN_COUNT)
DEFINE_PLANAR_ROW(moments, SAME_COUNT)
DEFINE_PLANAR_ROW(sparse, OWN_COUNT)
DEFINE_PLANAR_ROW(complex_moments, SAME_COUNTS)

// ---- Folds ----

// Of the parameters, these folds read only a sign and, with no mask, that NaNs are left out.
#define LIFTED(name, row)                                                                          \
    gp_lift_##name(((const gp_element_##name *)(x.data + (row)*x.row_stride))[k],                  \
                   ((const gp_element_##name *)(y.data + (row)*y.row_stride))[k], 0, &p)
#define PAIR(name, monoid, row) gp_combine_##monoid(LIFTED(name, row), LIFTED(name, (row) + 1))

#define DEFINE_FOUR(name, monoid)                                                                  \
    CLONES_##monoid static void four_##name(void *out, const gp_matrix *in, int64_t count,         \
                                            uint64_t sign) {                                       \
        const gp_fold_params p = {.sign = sign, .skips_nan = true};                                \
        const gp_matrix x = in[0], y = in[1];                                                      \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) put_##monoid(                           \
            out, k, gp_combine_##monoid(PAIR(name, monoid, 0), PAIR(name, monoid, 2)));            \
    }
#define DEFINE_ONE(name, monoid)                                                                   \
    GP_VECTORISED static void one_##name(void *out, const void *row, const void *unused,           \
                                         int64_t count, int64_t first, int64_t step,               \
                                         const gp_fold_params *params) {                           \
        const gp_fold_params p = {.sign = params->sign, .skips_nan = true};                        \
        const gp_matrix x = {.data = (char *)row}, y = x;                                          \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) put_##monoid(out, k, LIFTED(name, 0));  \
    }
SIMPLE_FOLDS(DEFINE_FOUR)
PLANAR_FOLDS(DEFINE_FOUR)
PLANAR_FOLDS(DEFINE_ONE)

typedef struct four_loops {
    void (*four)(void *out, const gp_matrix *in, int64_t count, uint64_t sign);
    // Only planar folds have the rest. These two stand in for the fold's `lift` and `join`.
    void (*one)(void *out, const void *x, const void *y, int64_t count, int64_t first, int64_t step,
                const gp_fold_params *params);
    void (*join)(void *out, const void *left, const void *right, int64_t count);
    void (*unpack)(void *out, const void *planes, int64_t count);
    void (*climb)(void *out, void *row, int64_t count);
} four_loops;

#define LIST_SIMPLE(name, monoid) [GP_FOLD_##name] = {.four = four_##name},
#define LIST_PLANAR(name, monoid)                                                                  \
    [GP_FOLD_##name] = {four_##name, one_##name, join_##monoid, unpack_##monoid, climb_##monoid},
static const four_loops loops[GP_CPU_FOLD_COUNT] = {SIMPLE_FOLDS(LIST_SIMPLE)
                                                        PLANAR_FOLDS(LIST_PLANAR)};

bool gp_fold_has_fours(const gp_fold_spec *spec) {
    const bool reads_mask = gp_fold_is_masked(spec->fold) && spec->params.has_mask;
    return loops[spec->fold].four != NULL && !reads_mask;
}

bool gp_fold_is_planar(const gp_fold_spec *spec) {
    return gp_fold_has_fours(spec) && loops[spec->fold].unpack != NULL;
}

// ---- Tiles ----

// Totals each column of the inputs. Meanwhile it prefetches as many bytes from `ahead` on, unless
// that is NULL.
static void total_columns(const gp_panels *panels, const gp_matrix *all, int64_t length,
                          int64_t width, const char *ahead, void *out) {
    static _Thread_local gp_ladder own_ladder;
    gp_ladder *ladder = &own_ladder;
    const gp_fold_params *params = &panels->spec->params;
    four_loops l = loops[panels->spec->fold];
    if (l.unpack == NULL) l.one = panels->fold->lift, l.join = panels->monoid->join;
    const int size = panels->fold->size, inputs = l.unpack == NULL ? panels->fold->operands : 1;
    const int64_t sheet_rows = gp_sheet_rows(width, size), bytes = width * size;
    const bool is_cold = gp_volume(panels->chunk->extent) * size >= GP_MIB;
    gp_block single;
    gp_matrix in[2] = {{0}};
    char *node = NULL;
    for (int64_t first = 0; first < length; first += 4) {
        for (int k = 0; k < inputs; k++) {
            if ((first & (sheet_rows - 1)) == 0)
                in[k] =
                    gp_read_rows(all[k], k, first, gp_min(sheet_rows, length - first), width, size);
            else
                in[k].data += 4 * in[k].row_stride;
            // The next rows may be many pages away.
            const int64_t end = is_cold && all[k].stride == size ? gp_min(length - first, 8) : 0;
            for (int64_t row = 4; row < end; row++)
                gp_prefetch(in[k].data + row * in[k].row_stride, bytes);
        }
        if (inputs == 1) in[1] = in[0];
        if (ahead != NULL && is_cold) gp_prefetch(ahead + first * bytes, 4 * bytes);
        node = gp_ladder_rung(ladder, first / 4);
        if (length - first >= 4) l.four(node, in, width, params->sign);
        for (int64_t row = 0; length - first < 4 && row < length - first; row++) {
            l.one(row == 0 ? node : single.bytes, in[0].data + row * in[0].row_stride,
                  in[1].data + row * in[1].row_stride, width, 0, 0, params);
            if (row > 0) l.join(node, node, &single, width);
        }
        for (int level = 0; level < gp_node_level(first / 4); level++)
            l.join(node, &ladder->rows[level], node, width);
    }
    const int64_t steps = gp_ceil_div(length, 4);
    for (int64_t rest = gp_next_node(steps); rest != 0; rest = gp_next_node(rest))
        l.join(node, &ladder->rows[gp_lowest_bit(rest)], node, width);
    if (l.unpack != NULL)
        l.unpack(out, node, width);
    else
        gp_cpu_move(out, panels->monoid->size, node, panels->monoid->size, width,
                    panels->monoid->size);
}

void gp_total_in_fours(const gp_panels *panels, const gp_tile *tile, void *row) {
    const bool has_second = panels->fold->operands == 2 && !gp_fold_is_planar(panels->spec);
    const gp_matrix all[] = {gp_tile_rows(panels, tile, 0), gp_tile_rows(panels, tile, has_second)};
    total_columns(panels, all, tile->length, tile->width, NULL, row);
}

// The pieces have a power-of-two length, so their totals are nodes of the line.
void gp_total_step_in_pieces(const gp_panels *panels, const gp_tile *tile, int64_t step,
                             char *row) {
    enum { MOST_PIECES = 64, SHORTEST_PIECE = 8 };
    const int64_t first = step * panels->step, count = gp_min(panels->step, tile->length - first);
    const int64_t piece = gp_max(((int64_t)1 << gp_ceil_log2(count)) / MOST_PIECES, SHORTEST_PIECE);
    const int64_t pieces = count / piece, rest = count % piece, size = panels->monoid->size;
    const gp_matrix all = gp_tile_rows(panels, tile, 0);
    gp_block nodes;
    for (int64_t line = 0; line < tile->width; line++) {
        char *x = all.data + line * all.stride + first * all.row_stride;
        const gp_matrix cut[2] = {{x, all.row_stride, piece * all.row_stride}};
        const bool is_consecutive = all.row_stride == panels->fold->size;
        const bool has_next = is_consecutive && (first + count < tile->length || tile->width > 1);
        // The pieces are not read in order, which would leave the hardware's prefetching idle.
        if (is_consecutive && step == 0 && line == 0) gp_prefetch(x, count * all.row_stride);
        if (pieces > 0)
            total_columns(panels, cut, piece, pieces, has_next ? x + count * all.row_stride : NULL,
                          &nodes);
        if (rest > 0) {
            const char *last = gp_read_line(panels, all, line, first + count - rest, rest);
            panels->fold->total(nodes.bytes + pieces * size, last, last, rest, 0,
                                &panels->spec->params);
        }
        loops[panels->spec->fold].climb(row + line * size, &nodes, pieces + (rest > 0));
    }
}
