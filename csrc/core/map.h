// Maps: the elementwise kernels that both engines compile. Which operation a map performs is a
// run-time argument, so there is one for each type and signature. Their code is in core/bodies.h.
#ifndef GP_CORE_MAP_H
#define GP_CORE_MAP_H

#include "core/arithmetic.h"
#include "core/functions.h"

// What `step` means to a map, and whether it reads a third operand.
typedef enum gp_map_kind {
    // These run the function that the gp_step names, whose body must give that kind of result.
    GP_COMPUTES = GP_GIVES_SAME,
    GP_CLASSIFIES = GP_GIVES_BOOL,
    GP_MEASURES = GP_GIVES_REAL,

    GP_TESTS,   // a set of relations
    GP_DIFFERS, // nothing
    GP_CHOOSES, // nothing; the bool c picks a, or else b
    GP_CLIPS,   // nothing; a is kept between b and c, which has their type
} gp_map_kind;

#define GP_RUNS_FUNCTIONS(kind) ((kind) < GP_TESTS)

// Whether a map can take this step.
GP_INLINE bool gp_map_has_step(gp_map_kind kind, gp_numbers numbers, int step) {
    return !GP_RUNS_FUNCTIONS(kind) || (int)gp_step_gives(step, numbers) == (int)kind;
}

// As keys, all NaNs are equal.
GP_INLINE bool gp_reals_differ_f32(float a, float b) { return (a != b) & ((a == a) | (b == b)); }
GP_INLINE bool gp_reals_differ_f64(double a, double b) { return (a != b) & ((a == a) | (b == b)); }
#define GP_COMPLEXES_DIFFER(name)                                                                  \
    GP_INLINE bool gp_complexes_differ_##name(gp_##name a, gp_##name b) {                          \
        const bool a_is_number = a.re == a.re && a.im == a.im;                                     \
        const bool b_is_number = b.re == b.re && b.im == b.im;                                     \
        return (a.re != b.re || a.im != b.im) && (a_is_number || b_is_number);                     \
    }
GP_COMPLEXES_DIFFER(c64)
GP_COMPLEXES_DIFFER(c128)

// clang-format off
// The maps of a family follow the order of gp_dtype, with times in place of the float8s.
// Each is made by WHOLE(X, name, kind of number, type, the suffix of the type it is computed in),
// or by the macro for its kind.
#define GP_MAP_FAMILY(X, WHOLE, REAL, COMPLEX, TIME)                                               \
    WHOLE(X, b8, GP_BOOLS, uint8_t, b8)                                                            \
    WHOLE(X, i8, GP_INTEGERS, int8_t, i8)                                                          \
    WHOLE(X, u8, GP_INTEGERS, uint8_t, u8)                                                         \
    WHOLE(X, i16, GP_INTEGERS, int16_t, i16)                                                       \
    WHOLE(X, u16, GP_INTEGERS, uint16_t, u16)                                                      \
    WHOLE(X, i32, GP_INTEGERS, int32_t, i32)                                                       \
    WHOLE(X, u32, GP_INTEGERS, uint32_t, u32)                                                      \
    WHOLE(X, i64, GP_INTEGERS, int64_t, i64)                                                       \
    WHOLE(X, u64, GP_INTEGERS, uint64_t, u64)                                                      \
    REAL(X, f16, GP_REALS, uint16_t, f32)                                                          \
    REAL(X, f32, GP_REALS, float, f32)                                                             \
    REAL(X, f64, GP_REALS, double, f64)                                                            \
    COMPLEX(X, c64, GP_COMPLEXES, gp_c64, c64)                                                     \
    COMPLEX(X, c128, GP_COMPLEXES, gp_c128, c128)                                                  \
    REAL(X, bf16, GP_REALS, uint16_t, f32)                                                         \
    TIME(X, time, GP_TIMES, int64_t, time)

#define GP_STEP_OF(name) gp_step_##name(step, a, b, shortcut)
#define GP_COMPUTE_MAP(X, name, numbers, type, wide)                                               \
    X(compute_##name, GP_COMPUTES, numbers, type, type, GP_STEP_OF(name).same)
#define GP_CLASSIFY_MAP(X, name, numbers, type, wide)                                              \
    X(classify_##name, GP_CLASSIFIES, numbers, type, uint8_t, GP_STEP_OF(name).byte)
#define GP_MEASURE_MAP(X, name, type, part)                                                        \
    X(measure_##name, GP_MEASURES, GP_COMPLEXES, gp_##name, type, gp_##part##_from_f64(GP_STEP_OF(name).real))
#define GP_CLIP_MAP(X, name, numbers, type, wide)                                                  \
    X(clip_##name, GP_CLIPS, numbers, type, type,                                                  \
      gp_step_##name(GP_DO_MIN, gp_step_##name(GP_DO_MAX, a, b, false).same, c, false).same)

#define GP_TEST_MAP(X, name, numbers, type, relation)                                              \
    X(test_##name, GP_TESTS, numbers, type, uint8_t, ((relation) & step) != 0)
#define GP_TEST_REAL(X, name, numbers, type, wide)                                                 \
    GP_TEST_MAP(X, name, numbers, type, GP_RELATION(gp_widen_##name(a), gp_widen_##name(b)))
#define GP_TEST_COMPLEX(X, name, numbers, type, wide) GP_TEST_MAP(X, name, numbers, type, gp_relation_##name(a, b))
#define GP_TEST_TIME(X, name, numbers, type, wide)                                                 \
    GP_TEST_MAP(X, name, numbers, type, a == GP_NAT || b == GP_NAT ? GP_UNORDERED : GP_RELATION(a, b))

#define GP_NO_MAP(...)
#define GP_DIFFER_REAL(X, name, numbers, type, wide)                                               \
    X(differ_##name, GP_DIFFERS, numbers, type, uint8_t, gp_reals_differ_##wide(gp_widen_##name(a), gp_widen_##name(b)))
#define GP_DIFFER_COMPLEX(X, name, numbers, type, wide)                                            \
    X(differ_##name, GP_DIFFERS, numbers, type, uint8_t, gp_complexes_differ_##name(a, b))
#define GP_CHOICE_MAP(X, bits, type) X(choose##bits, GP_CHOOSES, GP_INTEGERS, type, type, chosen ? a : b)

// X(name, kind, kind of number, the type of a and b, the result's type, the result)
#define GP_MAPS(X)                                                                                 \
    GP_MAP_FAMILY(X, GP_COMPUTE_MAP, GP_COMPUTE_MAP, GP_COMPUTE_MAP, GP_COMPUTE_MAP)               \
    GP_MAP_FAMILY(X, GP_CLASSIFY_MAP, GP_CLASSIFY_MAP, GP_CLASSIFY_MAP, GP_CLASSIFY_MAP)           \
    GP_MEASURE_MAP(X, c64, float, f32)                                                             \
    GP_MEASURE_MAP(X, c128, double, f64)                                                           \
    GP_MAP_FAMILY(X, GP_TEST_REAL, GP_TEST_REAL, GP_TEST_COMPLEX, GP_TEST_TIME)                    \
    GP_TEST_MAP(X, i64_u64, GP_INTEGERS, uint64_t, (int64_t)a < 0 ? GP_LESS : GP_RELATION(a, b))   \
    GP_TEST_MAP(X, u64_i64, GP_INTEGERS, uint64_t, (int64_t)b < 0 ? GP_GREATER : GP_RELATION(a, b)) \
    GP_MAP_FAMILY(X, GP_NO_MAP, GP_DIFFER_REAL, GP_DIFFER_COMPLEX, GP_NO_MAP)                      \
    GP_MAP_FAMILY(X, GP_CLIP_MAP, GP_CLIP_MAP, GP_NO_MAP, GP_CLIP_MAP)                             \
    GP_CHOICE_MAP(X, 8, uint8_t)                                                                   \
    GP_CHOICE_MAP(X, 16, uint16_t)                                                                 \
    GP_CHOICE_MAP(X, 32, uint32_t)                                                                 \
    GP_CHOICE_MAP(X, 64, uint64_t)                                                                 \
    GP_CHOICE_MAP(X, 128, gp_c128)
// clang-format on

#define GP_MAP_TAG(name, ...) GP_MAP_##name,
typedef enum gp_map { GP_MAPS(GP_MAP_TAG) GP_MAP_COUNT } gp_map;

// The size of a map's third operand, or 0 if it has none.
GP_INLINE int gp_third_operand_size(gp_map_kind kind, int operand_size) {
    return kind == GP_CLIPS ? operand_size : kind == GP_CHOOSES;
}

#endif
