// Chooses the sides of a chunk: whole lines if they fit, or else a power of two of rows.
#include "runtime/chunking.h"

#include "core/bits.h"

gp_chunking gp_chunking_of_sides(const int64_t extent[GP_RANK], const int64_t side[GP_RANK]) {
    gp_chunking c;
    for (int axis = 0; axis < GP_RANK; axis++) {
        c.side[axis] = side[axis];
        c.extent[axis] = extent[axis];
        c.count[axis] = extent[axis] == side[axis] ? 1 : gp_ceil_div(extent[axis], side[axis]);
    }
    return c;
}

gp_chunking gp_chunking_with_rows(const int64_t extent[GP_RANK], int64_t most_elements,
                                  int64_t least_rows) {
    least_rows = (int64_t)1 << gp_ceil_log2(gp_min(least_rows, extent[GP_LENGTH]));
    most_elements = gp_max(most_elements, least_rows);
    const int64_t length = extent[GP_LENGTH];
    const int64_t inner = extent[GP_INNER];
    gp_chunking c = {.side = {1, length, inner}};
    if (length * inner <= most_elements) {
        c.side[GP_OUTER] = gp_min(extent[GP_OUTER], most_elements / (length * inner));
    } else {
        int64_t rows =
            gp_max(most_elements / inner, gp_min(gp_max(GP_LEAST_ROWS, least_rows), most_elements));
        c.side[GP_LENGTH] = gp_min(length, gp_floor_pow2(rows));
        c.side[GP_INNER] = gp_min(inner, gp_floor_pow2(most_elements / c.side[GP_LENGTH]));
        if (c.side[GP_LENGTH] * inner <= most_elements) c.side[GP_INNER] = inner;
    }
    return gp_chunking_of_sides(extent, c.side);
}

gp_chunking gp_chunking_of_strips(const int64_t extent[GP_RANK], int64_t columns,
                                  int64_t most_rows) {
    const int64_t rows = gp_min(extent[GP_LENGTH], gp_floor_pow2(most_rows));
    return gp_chunking_of_sides(extent, (int64_t[]){1, rows, columns});
}

gp_chunking gp_chunking_of(const int64_t extent[GP_RANK], int64_t most_elements) {
    return gp_chunking_with_rows(extent, most_elements, 1);
}

gp_chunking gp_chunking_of_lines(const int64_t extent[GP_RANK], int64_t most_elements) {
    const int64_t lines[GP_RANK] = {extent[GP_OUTER], 1, extent[GP_INNER]};
    gp_chunking c = gp_chunking_of(lines, gp_max(most_elements / extent[GP_LENGTH], 1));
    c.extent[GP_LENGTH] = c.side[GP_LENGTH] = extent[GP_LENGTH];
    return c;
}

gp_box gp_chunking_box(const gp_chunking *chunking, int64_t index) {
    static const int fastest_first[GP_RANK] = {GP_LENGTH, GP_INNER, GP_OUTER};
    gp_box box = {{0}, {0}};
    for (int k = 0; k < GP_RANK; k++) {
        int axis = fastest_first[k];
        if (index > 0) { // Most jobs have one chunk, and divisions would be much of their cost.
            box.start[axis] = index % chunking->count[axis] * chunking->side[axis];
            index /= chunking->count[axis];
        }
        box.extent[axis] = gp_min(chunking->side[axis], chunking->extent[axis] - box.start[axis]);
    }
    return box;
}
