// Counting the elements of a tile that are not zero (totals.h).
#include "cpu/totals.h"

enum { VECTOR_BYTES = 32, MOST_ROWS = 128 }; // which an 8-bit counter holds

#define COUNTS(k) (word)((x[k] & mask) != 0)

// A line is read in four quarters, so that their counts are added before they are widened.
#define DEFINE_LOOPS(bits, sum)                                                                    \
    GP_VECTORISED static int64_t along##bits(const void *from, int64_t count, uint64_t bit_mask) { \
        typedef uint##bits##_t word;                                                               \
        const word *x = from, mask = (word)bit_mask;                                               \
        const int64_t q = count / 4 & -(VECTOR_BYTES / (int64_t)sizeof(word));                     \
        sum total = 0;                                                                             \
        for (int64_t k = 0; k < q; k++)                                                            \
            total += (word)(COUNTS(k) + COUNTS(k + q) + COUNTS(k + 2 * q) + COUNTS(k + 3 * q));    \
        for (int64_t k = 4 * q; k < count; k++) total += COUNTS(k);                                \
        return (int64_t)total;                                                                     \
    }                                                                                              \
    GP_VECTORISED static void across##bits(uint64_t *restrict totals, gp_matrix m, int64_t rows,   \
                                           int64_t width, uint64_t bit_mask) {                     \
        typedef uint##bits##_t word;                                                               \
        const word mask = (word)bit_mask;                                                          \
        word counts[GP_BLOCK_BYTES / sizeof *totals];                                              \
        memset(counts, 0, width * sizeof(word));                                                   \
        for (int64_t row = 0; row < rows; row++) {                                                 \
            const word *x = (const word *)(m.data + row * m.row_stride);                           \
            for (int64_t k = 0; k < width; k++) counts[k] += COUNTS(k);                            \
        }                                                                                          \
        for (int64_t k = 0; k < width; k++) totals[k] += counts[k];                                \
    }
DEFINE_LOOPS(8, uint16_t)
DEFINE_LOOPS(16, uint16_t)
DEFINE_LOOPS(32, uint32_t)
DEFINE_LOOPS(64, uint64_t)

static const struct {
    int64_t (*along)(const void *from, int64_t count, uint64_t mask);
    void (*across)(uint64_t *totals, gp_matrix m, int64_t rows, int64_t width, uint64_t mask);
} loops[] = {{along8, across8}, {along16, across16}, {along32, across32}, {along64, across64}};

void gp_total_counts(const gp_panels *panels, const gp_tile *tile, void *row) {
    const int size = panels->fold->size, which = gp_lowest_bit(size);
    const uint64_t mask = size == 1 ? UINT8_MAX : panels->spec->params.mask;
    const bool may_settle = gp_fold_may_settle(panels->spec);
    const gp_matrix all = gp_tile_rows(panels, tile, 0);
    uint64_t *totals = memset(row, 0, tile->width * sizeof *totals);
    const int64_t step = gp_min(gp_sheet_rows(tile->width, size), MOST_ROWS);
    for (int64_t first = 0; !panels->along && first < tile->length; first += step) {
        const int64_t rows = gp_min(step, tile->length - first);
        loops[which].across(totals, gp_read_rows(all, 0, first, rows, tile->width, size), rows,
                            tile->width, mask);
    }
    for (int64_t line = 0; panels->along && line < tile->width; line++)
        for (int64_t first = 0, count = 0; first < tile->length; first += count) {
            if (first > 0 && may_settle && gp_total_settles(panels, &totals[line], first)) break;
            count =
                gp_min(gp_next_block(panels, may_settle && size == 1, first), tile->length - first);
            totals[line] +=
                loops[which].along(gp_read_line(panels, all, line, first, count), count, mask);
        }
}
