// Moving a few elements between two layouts, on the calling thread.
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include "cpu/internal.h"
#include "cpu/transpose.h"

// Up to this many bytes, two overlapping moves are quicker than a call of memcpy.
enum { LONGEST_INLINE = 64 };

GP_INLINE void move_sized(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                          int64_t count, int size) {
    if (to_stride == size && from_stride == 2 * (int64_t)size)
        for (int64_t k = 0; k < count; k++) memcpy(to + k * size, from + k * 2 * size, size);
    else if (to_stride == size && from_stride == 0)
        for (int64_t k = 0; k < count; k++) memcpy(to + k * size, from, size);
    else if (to_stride == size && from_stride == -size)
        for (int64_t k = 0; k < count; k++) memcpy(to + k * size, from - k * size, size);
    else
#pragma GCC unroll 4
        for (int64_t k = 0; k < count; k++)
            memcpy(to + k * to_stride, from + k * from_stride, size);
}

// For a size from `part` to twice that.
GP_INLINE void move_in_two(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                           int64_t count, int size, int part) {
    for (; count > 0; count--, to += to_stride, from += from_stride) {
        memcpy(to, from, part);
        memcpy(to + size - part, from + size - part, part);
    }
}

GP_VECTORISED static void move_strided(char *restrict to, int64_t to_stride,
                                       const char *restrict from, int64_t from_stride,
                                       int64_t count, int size) {
    switch (size) {
    case 1: move_sized(to, to_stride, from, from_stride, count, 1); break;
    case 2: move_sized(to, to_stride, from, from_stride, count, 2); break;
    case 3: move_in_two(to, to_stride, from, from_stride, count, size, 2); break;
    case 4: move_sized(to, to_stride, from, from_stride, count, 4); break;
    case 5 ... 7: move_in_two(to, to_stride, from, from_stride, count, size, 4); break;
    case 8: move_sized(to, to_stride, from, from_stride, count, 8); break;
    case 9 ... 15: move_in_two(to, to_stride, from, from_stride, count, size, 8); break;
    case 16: move_sized(to, to_stride, from, from_stride, count, 16); break;
    case 17 ... 32: move_in_two(to, to_stride, from, from_stride, count, size, 16); break;
    case 33 ... LONGEST_INLINE:
        move_in_two(to, to_stride, from, from_stride, count, size, 32);
        break;
    default:
        for (int64_t k = 0; k < count; k++)
            memcpy(to + k * to_stride, from + k * from_stride, size);
    }
}

void gp_cpu_move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                 int size) {
    if (to_stride == size && from_stride == size)
        memcpy(to, from, count * size);
    else
        move_strided(to, to_stride, from, from_stride, count, size);
}

// ---- Rows ----

GP_INLINE int side_of_square(int size) { return size == 8 ? 4 : 8; }

// `to` has the rows, and `from` the columns, each with consecutive elements. The last squares
// overlap the ones before.
GP_INLINE void transpose_sized(gp_matrix to, gp_matrix from, int64_t rows, int64_t width,
                               int size) {
    const int side = side_of_square(size);
    for (int64_t r = 0; r < rows; r += side)
        for (int64_t c = 0; c < width; c += side) {
            const int64_t row = gp_min(r, rows - side), column = gp_min(c, width - side);
            char *square = to.data + row * to.row_stride + column * size;
            const char *source = from.data + column * from.stride + row * size;
            if (size <= 2) gp_transpose_narrow(square, to.row_stride, source, from.stride, size);
            if (size == 4) gp_transpose32(square, to.row_stride, source, from.stride);
            if (size == 8) gp_transpose64(square, to.row_stride, source, from.stride);
        }
}

GP_VECTORISED static void transpose(gp_matrix to, gp_matrix from, int64_t rows, int64_t width,
                                    int size) {
    if (size == 1) transpose_sized(to, from, rows, width, 1);
    if (size == 2) transpose_sized(to, from, rows, width, 2);
    if (size == 4) transpose_sized(to, from, rows, width, 4);
    if (size == 8) transpose_sized(to, from, rows, width, 8);
}

static gp_matrix turned(gp_matrix m) { return (gp_matrix){m.data, m.stride, m.row_stride}; }

void gp_cpu_move_rows(gp_matrix to, gp_matrix from, int64_t rows, int64_t width, int size) {
    enum { SHORT_ROW = 16 };
    if (width == 1) to.stride = to.row_stride, from.stride = from.row_stride;
    if (to.row_stride == width * to.stride && from.row_stride == width * from.stride) {
        gp_cpu_move(to.data, to.stride, from.data, from.stride, rows * width, size);
        return;
    }
    if (rows > 1 && to.stride == size && from.stride == size && width * size <= GP_BLOCK_BYTES) {
        gp_cpu_move(to.data, to.row_stride, from.data, from.row_stride, rows, (int)width * size);
        return;
    }
    const bool has_squares =
        size <= 8 && (size & (size - 1)) == 0 && gp_min(rows, width) >= side_of_square(size);
    if (has_squares && to.stride == size && from.row_stride == size && from.stride != 0) {
        transpose(to, from, rows, width, size);
    } else if (has_squares && to.row_stride == size && from.stride == size) {
        transpose(turned(to), turned(from), width, rows, size);
    } else if (width < SHORT_ROW && rows > width) {
        for (int64_t k = 0; k < width; k++)
            gp_cpu_move(to.data + k * to.stride, to.row_stride, from.data + k * from.stride,
                        from.row_stride, rows, size);
    } else {
        for (int64_t k = 0; k < rows; k++)
            gp_cpu_move(to.data + k * to.row_stride, to.stride, from.data + k * from.row_stride,
                        from.stride, width, size);
    }
}

// ---- Non-temporal stores ----

void gp_cpu_stream(char *to, const char *from, int64_t bytes, bool cold) {
    int64_t done = 0;
#ifdef __x86_64__
    done = gp_min((int64_t)(-(uintptr_t)to % GP_CACHE_LINE), bytes);
    memcpy(to, from, done);
    for (; done + GP_CACHE_LINE <= bytes; done += GP_CACHE_LINE) {
        if (cold) gp_read_ahead(from + done, GP_CACHE_LINE);
        for (int64_t at = done; at < done + GP_CACHE_LINE; at += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    }
#endif
    memcpy(to + done, from + done, bytes - done);
}

void gp_cpu_end_streaming(void) {
#ifdef __x86_64__
    _mm_sfence();
#endif
}
