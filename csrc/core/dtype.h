// The element types, listed once. Like everything in core/, this is both C11 and CUDA C++.
#ifndef GP_CORE_DTYPE_H
#define GP_CORE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define GP_INLINE static __host__ __device__ __forceinline__
#else
#define GP_INLINE static inline __attribute__((always_inline, unused))
#endif

// For a long function of a header, so that all its callers in a file share one copy.
#ifdef __CUDACC__
#define GP_OUTLINE inline __host__ __device__ __attribute__((noinline))
#else
#define GP_OUTLINE static __attribute__((noinline, unused))
#endif

// For a CPU function that calls `fma`, which is a slow library call in the baseline x86-64 code.
// The loader picks a clone with the instruction if the CPU has it. Such a function must not
// multiply complex numbers: see GP_VECTORISED in cpu/internal.h.
#if !__x86_64__ || defined(__CUDACC__) || defined(__clang__) || defined(__SANITIZE_THREAD__)
#define GP_FUSED
#elif __GNUC__ >= 12
#define GP_FUSED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define GP_FUSED __attribute__((target_clones("fma", "default")))
#endif

// Engines only ever see elements that are aligned to their full size.
typedef struct __attribute__((aligned(8))) gp_c64 {
    float re, im;
} gp_c64;

typedef struct __attribute__((aligned(16))) gp_c128 {
    double re, im;
} gp_c128;

// X(tag, name, storage, wide, kind, ...). Every value of a type is exact in its `wide` form
// (see convert.h), and `kind` is NumPy's letter.
#define GP_DTYPES(X, ...)                                                                          \
    X(GP_BOOL, b8, uint8_t, small, 'b', __VA_ARGS__)                                               \
    X(GP_I8, i8, int8_t, small, 'i', __VA_ARGS__)                                                  \
    X(GP_U8, u8, uint8_t, small, 'u', __VA_ARGS__)                                                 \
    X(GP_I16, i16, int16_t, small, 'i', __VA_ARGS__)                                               \
    X(GP_U16, u16, uint16_t, small, 'u', __VA_ARGS__)                                              \
    X(GP_I32, i32, int32_t, i64, 'i', __VA_ARGS__)                                                 \
    X(GP_U32, u32, uint32_t, i64, 'u', __VA_ARGS__)                                                \
    X(GP_I64, i64, int64_t, i64, 'i', __VA_ARGS__)                                                 \
    X(GP_U64, u64, uint64_t, u64, 'u', __VA_ARGS__)                                                \
    X(GP_F16, f16, uint16_t, f32, 'f', __VA_ARGS__)                                                \
    X(GP_F32, f32, float, f32, 'f', __VA_ARGS__)                                                   \
    X(GP_F64, f64, double, f64, 'f', __VA_ARGS__)                                                  \
    X(GP_C64, c64, gp_c64, c64, 'c', __VA_ARGS__)                                                  \
    X(GP_C128, c128, gp_c128, c128, 'c', __VA_ARGS__)                                              \
    X(GP_BF16, bf16, uint16_t, f32, 'f', __VA_ARGS__)                                              \
    X(GP_E4M3, e4m3, uint8_t, f32, 'f', __VA_ARGS__)                                               \
    X(GP_E5M2, e5m2, uint8_t, f32, 'f', __VA_ARGS__)

#define GP_DTYPE_TAG(tag, ...) tag,
#define GP_DTYPE_SIZE(tag, name, storage, ...) dtype == (tag) ? sizeof(storage):
#define GP_DTYPE_KIND(tag, name, storage, wide, kind, ...) dtype == (tag) ? (kind):

// GP_TIME is datetime64 or timedelta64 in any unit. Only core/times.h converts it.
typedef enum gp_dtype { GP_DTYPES(GP_DTYPE_TAG, ) GP_TIME } gp_dtype;

// From the unit of one time to another's: a ratio. Between dates in months or years and those in
// a unit of fixed length, the ratio is to or from days, and a tick of that side has so many months.
typedef struct gp_unit_change {
    int64_t months_in, numerator, denominator, months_out;
} gp_unit_change;

enum { GP_NUMBER_DTYPES = GP_TIME, GP_WIDEST_ELEMENT = 16, GP_MAX_DIMS = 64 };

GP_INLINE int gp_dtype_size(gp_dtype dtype) {
    return (int)(GP_DTYPES(GP_DTYPE_SIZE, ) sizeof(int64_t));
}

GP_INLINE char gp_dtype_kind(gp_dtype dtype) { return (char)(GP_DTYPES(GP_DTYPE_KIND, ) 'm'); }

GP_INLINE bool gp_dtype_is_inexact(gp_dtype dtype) {
    return gp_dtype_kind(dtype) == 'f' || gp_dtype_kind(dtype) == 'c';
}

GP_INLINE bool gp_dtype_is_integer(gp_dtype dtype) {
    return gp_dtype_kind(dtype) == 'i' || gp_dtype_kind(dtype) == 'u';
}

#endif
