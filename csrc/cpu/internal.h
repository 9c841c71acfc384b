// What the files of the CPU engine share.
#ifndef GP_CPU_INTERNAL_H
#define GP_CPU_INTERNAL_H

#include "core/bits.h"
#include "runtime/operand.h"
#include "runtime/settings.h"
#include "runtime/threads.h"

// Compiles a function twice, and lets the loader pick the one that this CPU can run.
//
// The clone must not have FMA, as arch=x86-64-v3 does. GCC 12.2's vectoriser then fuses complex
// products into vfmaddsub in spite of -ffp-contract=off, which changes their bits.
//
// GP_WIDELY_VECTORISED adds AVX-512, which has FMA. So it is only for loops over integers.
// ThreadSanitizer would instrument the code that picks, which runs before the sanitizer is linked.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define GP_VECTORISED __attribute__((target_clones("avx2", "default")))
#define GP_WIDELY_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define GP_VECTORISED
#define GP_WIDELY_VECTORISED
#endif

// A build for a CPU that is known to have AVX2 and FMA skips the baseline's clones, to compile
// sooner. Like a clone, such a function is never inlined, so it cannot come to use FMA that way.
#ifdef GP_ASSUME_AVX2
#undef GP_VECTORISED
#undef GP_FUSED
#define GP_VECTORISED __attribute__((noinline, target("avx2")))
#define GP_FUSED __attribute__((noinline, target("avx2,fma,bmi,bmi2,lzcnt")))
#endif

// No iteration of the loop that follows depends on an earlier one.
#ifdef __clang__
#define GP_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GP_INDEPENDENT _Pragma("GCC ivdep")
#endif

// One task for the thread pool covers about this much memory.
#define GP_TASK_BYTES (128 * GP_KIB)

// The same for work on `total` bytes, which is cut finer if it is too little to give every thread
// a share. It is a power of two.
static inline int64_t gp_task_bytes(int64_t total) {
    if (total <= GP_TASK_BYTES / 2) return GP_TASK_BYTES / 2;
    const int64_t share = gp_floor_pow2(total / (2 * (int64_t)gp_thread_count()));
    return gp_min(gp_max(share, GP_TASK_BYTES / 4), GP_TASK_BYTES);
}

// Loops pass data to each other in blocks that stay in the first-level cache.
enum { GP_BLOCK_BYTES = 4096 };

typedef struct gp_block {
    _Alignas(GP_CACHE_LINE) char bytes[GP_BLOCK_BYTES];
} gp_block;

// Into the second-level cache.
GP_INLINE void gp_prefetch(const char *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += GP_CACHE_LINE) __builtin_prefetch(from + at, 0, 2);
}

// The hardware's own prefetching starts anew at each page. Asking two pages ahead made staged
// uploads 15 to 25% faster on a Xeon.
GP_INLINE void gp_read_ahead(const void *reading, int64_t bytes) {
    gp_prefetch((const char *)reading + 8 * GP_KIB, bytes);
}

// An atomic maximum.
// NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it
GP_INLINE void gp_raise_word(uint64_t *word, uint64_t to) {
    uint64_t seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (seen < to && !__atomic_compare_exchange_n(word, &seen, to, true, __ATOMIC_RELAXED,
                                                     __ATOMIC_RELAXED)) {
    }
}

// Copies `count` elements of `size` bytes between two strides.
void gp_cpu_move(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t count,
                 int size);

// The elements where they are if they are consecutive, and else a copy in `room`.
static inline const char *gp_side_by_side(const char *from, int64_t stride, int64_t count, int size,
                                          void *room) {
    if (stride == size) return from;
    gp_cpu_move(room, size, from, stride, count, size);
    return room;
}

// Rows of elements. Strides are in bytes.
typedef struct gp_matrix {
    char *data;
    int64_t row_stride, stride;
} gp_matrix;

// Copies a few rows, in whichever order is quickest if they fit in the cache.
void gp_cpu_move_rows(gp_matrix to, gp_matrix from, int64_t rows, int64_t width, int size);

// Copies with non-temporal stores, which write whole cache lines without reading them first. A
// `cold` source is not in the cache, and is prefetched. A task that uses it must end with
// gp_cpu_end_streaming.
void gp_cpu_stream(char *to, const char *from, int64_t bytes, bool cold);
void gp_cpu_end_streaming(void);

// Converts consecutive elements on the calling thread. The two arrays are apart or the same.
void gp_cpu_convert(gp_cast_spec types, void *to, const void *from, int64_t count);

// The entries of core/entries.h. The CPU engine takes its own scratch memory, so it has two shapes.
#define GP_CPU_CHUNK(X, ...) X##_CHUNK(__VA_ARGS__)
#define GP_CPU_TASK(X, ...) X##_TASK(__VA_ARGS__)
#define GP_CPU_CHUNK_WITH_SCRATCH GP_CPU_CHUNK
#define GP_CPU_TASK_WITH_SCRATCH GP_CPU_TASK
#define GP_CPU_TASK_WITH_LIBRARY GP_CPU_TASK

#define GP_DECLARE_CHUNK(name, Spec)                                                               \
    gp_status gp_cpu_##name(const Spec *spec, const gp_chunk *chunk);
#define GP_DECLARE_TASK(name, Spec) gp_status gp_cpu_##name(const Spec *spec);
#define GP_DECLARE_ON_CPU(name, Spec, shape) GP_CPU_##shape(GP_DECLARE, name, Spec)
GP_ENTRIES(GP_DECLARE_ON_CPU)

#endif
