// Conversion of consecutive elements. A loop for every pair of types would take long to compile, so
// the rarer pairs pass through a third type, where that changes no bit.
#include "cpu/internal.h"

typedef void (*cast_loop)(void *to, const void *from, int64_t count);

// The two arrays are either apart or the same, so no element depends on an earlier one.
#define DEFINE_LOOP(to_tag, to_name, to_type, to_wide, to_kind, tag, name, type, wide)             \
    GP_VECTORISED static void name##_to_##to_name(void *to, const void *from, int64_t count) {     \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++)((to_type *)to)[k] =                     \
            gp_##to_name##_from_##wide(gp_widen_##name(((const type *)from)[k]));                  \
    }
GP_DTYPE_PAIRS(DEFINE_LOOP)

// These are constant expressions, so that the compiler drops the loops that are not listed.
#define IS_WHOLE(dtype) ((dtype) <= GP_U64)
#define IS_SIGNED(dtype) (IS_WHOLE(dtype) && ((dtype)-GP_BOOL) % 2 == 1)
#define IS_NARROW_FLOAT(dtype) ((dtype) == GP_F16 || (dtype) >= GP_BF16)
#define IS_WIDE_FLOAT(dtype) ((dtype) == GP_F32 || (dtype) == GP_F64)
#define IS_SHORT(dtype) ((dtype) > GP_BOOL && (dtype) < GP_I32)
#define IS_COMPLEX(dtype) ((dtype) == GP_C64 || (dtype) == GP_C128)
#define PART(dtype) ((dtype) == GP_C64 ? GP_F32 : GP_F64)

// The type that a conversion passes through, which is `to` if it takes one step.
#define VIA(from, to)                                                                              \
    (IS_NARROW_FLOAT(from)                                                           ? GP_F32      \
     : IS_COMPLEX(from) && !IS_COMPLEX(to) && (to) != GP_BOOL                        ? PART(from)  \
     : IS_WHOLE(from) && IS_COMPLEX(to)                                              ? PART(to)    \
     : IS_WHOLE(from) && IS_NARROW_FLOAT(to) && ((to) != GP_BF16 || (from) < GP_I32) ? GP_F32      \
                                                                                     : (to))
// Integers wrap, so they become a signed type just as they become the unsigned one that follows it.
#define WRAPS_TO_SIGNED(from, to) (IS_WHOLE(from) && IS_SIGNED(to))

#define LIST_LOOP(to, to_name, to_type, to_wide, to_kind, from, name, ...)                         \
    [from][to] = (from) != (to) && VIA(from, to) == (to) && !WRAPS_TO_SIGNED(from, to) &&          \
                         !(IS_WIDE_FLOAT(from) && IS_SHORT(to))                                    \
                     ? name##_to_##to_name                                                         \
                     : NULL,
static const cast_loop loops[GP_NUMBER_DTYPES][GP_NUMBER_DTYPES] = {GP_DTYPE_PAIRS(LIST_LOOP)};

#ifdef __x86_64__
// Converts float16 by instruction, which every CPU with AVX2 has, and gives the number done.
__attribute__((target("avx2"))) static int64_t convert_halves(bool widens, char *to,
                                                              const char *from, int64_t count) {
    typedef int32_t floats __attribute__((vector_size(32), aligned(1), may_alias));
    typedef int16_t halves __attribute__((vector_size(16), aligned(1), may_alias));
    for (int64_t k = 0; k < count / 8; k++) {
        floats x;
        if (widens)
            __asm__("vcvtph2ps %1, %0" : "=x"(x) : "x"(((const halves *)from)[k]));
        else
            x = ((const floats *)from)[k];
        const floats is_nan = (x & INT32_MAX) > 0x7f800000;
        x = (x & ~is_nan) | (is_nan & (int32_t)GP_NAN_F32);
        if (widens)
            ((floats *)to)[k] = x;
        else
            __asm__("vcvtps2ph $0, %1, %0" : "=x"(((halves *)to)[k]) : "x"(x));
    }
    return count / 8 * 8;
}
#endif

// ---- Floats to integers ----
//
// Vectors convert floats only to int32. Clamping them first gives any result of up to 16 bits, and
// a wider one if no float was moved.

// NaN gives `low`. An int32 result comes with whether all were inside.
#define DEFINE_CLAMP(name, real, word, bits)                                                       \
    GP_VECTORISED static bool clamp_##name##_##bits(void *to, const void *from, int64_t count,     \
                                                    float low, float high) {                       \
        const real *x = from;                                                                      \
        word moved = 0;                                                                            \
        GP_INDEPENDENT for (int64_t k = 0; k < count; k++) {                                       \
            const real raised = x[k] > low ? x[k] : low, inside = raised < high ? raised : high;   \
            if ((bits) == 32) moved |= gp_##name##_bits(inside) ^ gp_##name##_bits(x[k]);          \
            ((uint##bits##_t *)to)[k] = (uint##bits##_t)(int32_t)inside;                           \
        }                                                                                          \
        return moved == 0;                                                                         \
    }
#define DEFINE_CLAMPS(...)                                                                         \
    DEFINE_CLAMP(__VA_ARGS__, 8) DEFINE_CLAMP(__VA_ARGS__, 16) DEFINE_CLAMP(__VA_ARGS__, 32)
DEFINE_CLAMPS(f32, float, uint32_t)  // NOLINT(bugprone-macro-parentheses)
DEFINE_CLAMPS(f64, double, uint64_t) // NOLINT(bugprone-macro-parentheses)

static void truncate_floats(gp_cast_spec types, char *to, const char *from, int64_t count) {
    static bool (*const clamps[][3])(void *, const void *, int64_t, float, float) = {
        {clamp_f32_8, clamp_f32_16, clamp_f32_32}, {clamp_f64_8, clamp_f64_16, clamp_f64_32}};
    const int64_t size = gp_dtype_size(types.to), from_size = gp_dtype_size(types.from);
    const bool is_signed = IS_SIGNED(types.to);
    const int32_t end = 1 << (size > 2 ? 30 : 8 * size - is_signed);
    const float low = is_signed ? (float)-end : 0, high = (float)(end - 1);
    if (size <= 2) {
        clamps[types.from == GP_F64][size - 1](to, from, count, low, high);
        return;
    }
    enum { STEP = 512 };
    for (int32_t whole[STEP]; count > 0;
         count -= STEP, to += STEP * size, from += STEP * from_size) {
        const int64_t n = gp_min(STEP, count);
        if (!clamps[types.from == GP_F64][2](whole, from, n, low, high))
            loops[types.from][types.to](to, from, n);
        else if (size == sizeof *whole)
            memcpy(to, whole, n * size);
        else
            loops[GP_I32][GP_U64](to, whole, n);
    }
}

// ---- Any pair ----

static void convert_directly(gp_cast_spec types, char *to, const char *from, int64_t count) {
    if (IS_WIDE_FLOAT(types.from) && IS_WHOLE(types.to) && types.to != GP_BOOL) {
        truncate_floats(types, to, from, count);
        return;
    }
    int64_t done = 0;
#ifdef __x86_64__
    const bool widens = types.from == GP_F16, narrows = types.from == GP_F32 && types.to == GP_F16;
    if ((widens || narrows) && __builtin_cpu_supports("avx2"))
        done = convert_halves(widens, to, from, count);
#endif
    loops[types.from][types.to](to + done * gp_dtype_size(types.to),
                                from + done * gp_dtype_size(types.from), count - done);
}

void gp_cpu_convert(gp_cast_spec types, void *to, const void *from, int64_t count) {
    if (types.from != types.to && WRAPS_TO_SIGNED(types.from, types.to)) types.to++;
    const int from_size = gp_dtype_size(types.from), to_size = gp_dtype_size(types.to);
    const gp_dtype via = VIA(types.from, types.to);
    if (types.from == types.to) {
        memmove(to, from, count * to_size);
    } else if (via == types.to) {
        convert_directly(types, to, from, count);
    } else {
        double halfway[GP_BLOCK_BYTES / sizeof(double) / 2];
        const int64_t step = sizeof halfway / gp_dtype_size(via);
        for (int64_t done = 0; done < count; done += step) {
            const int64_t n = gp_min(step, count - done);
            convert_directly((gp_cast_spec){types.from, via}, (char *)halfway,
                             (const char *)from + done * from_size, n);
            convert_directly((gp_cast_spec){via, types.to}, (char *)to + done * to_size,
                             (const char *)halfway, n);
        }
    }
}

typedef struct cast_work {
    gp_cast_spec types;
    const gp_chunk *chunk;
    int64_t count, step;
} cast_work;

static void cast_task(void *context, int64_t task) {
    const cast_work *work = context;
    const int64_t first = task * work->step;
    const int64_t count = gp_min(work->step, work->count - first);
    const char *from = work->chunk->in[0].data + first * gp_dtype_size(work->types.from);
    char *to = work->chunk->out.data + first * gp_dtype_size(work->types.to);
    gp_cpu_convert(work->types, to, from, count);
}

gp_status gp_cpu_cast(const gp_cast_spec *spec, const gp_chunk *chunk) {
    cast_work work = {*spec, chunk, gp_volume(chunk->extent), 0};
    const int64_t size = gp_max(gp_dtype_size(spec->from), gp_dtype_size(spec->to));
    work.step = gp_task_bytes(work.count * size) / size;
    gp_parallel_for(gp_ceil_div(work.count, work.step), cast_task, &work);
    return GP_OK;
}

gp_value gp_convert_value(gp_value value, gp_dtype from, gp_dtype to) {
    gp_value result = {{0}};
    gp_cpu_convert((gp_cast_spec){from, to}, &result, &value, 1);
    return result;
}
