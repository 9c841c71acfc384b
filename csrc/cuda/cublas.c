// Floating-point matrix products through cuBLASLt, which is loaded with dlopen. Its headers come
// only with the library, so the little of its interface that we use is declared here.
#include <dlfcn.h>
#include <library_types.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/bits.h"
#include "cuda/internal.h"
#include "runtime/settings.h"

enum { OUT_OF_MEMORY = 3, NOT_SUPPORTED = 15 };
enum { COMPUTE_F32 = 68, COMPUTE_F32_PEDANTIC = 69, COMPUTE_F64 = 70, COMPUTE_TF32 = 77 };
enum { TRANSPOSE_A = 3, TRANSPOSE_B = 4, BATCH_COUNT = 5, BATCH_STRIDE = 6 };
enum { WORKSPACE_BYTES = 1, REDUCTION_SCHEMES = 3, ALIGNMENT_A = 5, IMPLEMENTATIONS = 12 };
enum { INPUT_IN_TF32 = 4 << 16 };
enum { REDUCE_IN_COMPUTE_TYPE = 2, MOST_ALIGNMENT = 256, MOST_BATCH = 65535 };
enum { A, B, C, MATRICES };

// The layout of cublasLtMatmulHeuristicResult_t.
typedef struct choice {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
} choice;

// X(name after "cublasLt", parameters)
#define FUNCTIONS(X)                                                                               \
    X(Create, void **)                                                                             \
    X(MatmulDescCreate, void **, int, cudaDataType)                                                \
    X(MatmulDescSetAttribute, void *, int, const void *, size_t)                                   \
    X(MatmulDescDestroy, void *)                                                                   \
    X(MatrixLayoutCreate, void **, cudaDataType, uint64_t, uint64_t, int64_t)                      \
    X(MatrixLayoutSetAttribute, void *, int, const void *, size_t)                                 \
    X(MatrixLayoutDestroy, void *)                                                                 \
    X(MatmulPreferenceCreate, void **)                                                             \
    X(MatmulPreferenceSetAttribute, void *, int, const void *, size_t)                             \
    X(MatmulPreferenceDestroy, void *)                                                             \
    X(MatmulAlgoGetHeuristic, void *, void *, void *, void *, void *, void *, void *, int,         \
      choice *, int *)                                                                             \
    X(Matmul, void *, void *, const void *, const void *, void *, const void *, void *,            \
      const void *, const void *, void *, void *, void *, const void *, void *, size_t,            \
      cudaStream_t)
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
static struct { FUNCTIONS(DECLARE) } lt;
static _Atomic bool is_loaded;

static gp_status find(void *library, const char *name, void *function) {
    *(void **)function = library == NULL ? NULL : dlsym(library, name);
    if (*(void **)function != NULL) return GP_OK;
    return gp_fail(GP_CUDA_ERROR, "cuBLASLt could not be loaded: %s", dlerror());
}

gp_status gp_cuda_use_cublas(const char *path) {
    is_loaded = false;
    if (path == NULL) return GP_OK;
    void *library = dlopen(path, RTLD_NOW);
#define FIND(name, ...) GP_TRY(find(library, "cublasLt" #name, &lt.name));
    FUNCTIONS(FIND)
    is_loaded = true;
    return GP_OK;
}

static gp_status check(int status, const char *name) {
    if (status == 0) return GP_OK;
    return gp_fail(status == OUT_OF_MEMORY ? GP_OUT_OF_MEMORY : GP_CUDA_ERROR,
                   "cublasLt%s failed with status %d", name, status);
}

#define LT(name, ...) check(lt.name(__VA_ARGS__), #name)
#define SET(kind, object, attribute, type, value)                                                  \
    GP_TRY(LT(kind##SetAttribute, object, attribute, &(type){value}, sizeof(type)))

// NULL if cuBLASLt cannot start on this GPU, as when it is too old for it or memory is short.
static void *handle_of(int device) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *handles[GP_MAX_GPUS];
    pthread_mutex_lock(&lock);
    if (handles[device] == NULL && lt.Create(&handles[device]) != 0) handles[device] = NULL;
    void *handle = handles[device];
    pthread_mutex_unlock(&lock);
    return handle;
}

// A matrix as cuBLAS sees it: stored by columns, and perhaps transposed for use.
typedef struct stored {
    gp_matrices at;
    int64_t rows, columns, pitch; // `pitch` is the leading dimension, or 0 if cuBLAS cannot read it
    bool transposed;
} stored;

static stored store(gp_matrices m, int64_t rows, int64_t columns, int size) {
    stored s = {m, rows, columns, gp_pitch(gp_transposed(m), columns, rows, size), false};
    if (s.pitch == 0) s = (stored){m, columns, rows, gp_pitch(m, rows, columns, size), true};
    if (m.batch < 0 || gp_max(s.pitch, s.columns) > INT32_MAX) s.pitch = 0;
    return s;
}

typedef struct descriptors {
    void *operation, *preference, *layouts[MATRICES];
} descriptors;

// NVIDIA_TF32_OVERRIDE=1 makes cuBLASLt take COMPUTE_F32 as permission to use TF32.
static int compute_type(const gp_product *p) {
    if (p->dtype == GP_F64 || p->dtype == GP_C128) return COMPUTE_F64;
    if (gp_dtype_size(p->dtype) == 2) return COMPUTE_F32;
    if (p->allows_tf32) return COMPUTE_TF32;
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    return override == NULL || strcmp(override, "0") == 0 ? COMPUTE_F32 : COMPUTE_F32_PEDANTIC;
}

static gp_status describe(const gp_product *p, const stored *m, descriptors *d) {
    static const cudaDataType types[GP_NUMBER_DTYPES] = {
        [GP_F16] = CUDA_R_16F, [GP_BF16] = CUDA_R_16BF, [GP_F32] = CUDA_R_32F,
        [GP_F64] = CUDA_R_64F, [GP_C64] = CUDA_C_32F,   [GP_C128] = CUDA_C_64F};
    const int size = gp_dtype_size(p->dtype);
    const int compute = compute_type(p);
    GP_TRY(LT(MatmulDescCreate, &d->operation, compute, size == 2 ? CUDA_R_32F : types[p->dtype]));
    SET(MatmulDesc, d->operation, TRANSPOSE_A, int32_t, m[A].transposed);
    SET(MatmulDesc, d->operation, TRANSPOSE_B, int32_t, m[B].transposed);
    for (int k = A; k < MATRICES; k++) {
        GP_TRY(LT(MatrixLayoutCreate, &d->layouts[k], types[p->dtype], m[k].rows, m[k].columns,
                  m[k].pitch));
        SET(MatrixLayout, d->layouts[k], BATCH_COUNT, int32_t, p->batch);
        SET(MatrixLayout, d->layouts[k], BATCH_STRIDE, int64_t, m[k].at.batch / size);
    }
    return GP_OK;
}

typedef struct footprint {
    int64_t rows, columns, pitch, batch_stride, transposed, alignment;
} footprint;

// All that the choice of an algorithm depends on. It has no padding, so memcmp compares two.
typedef struct problem {
    uintptr_t library, handle;
    int64_t dtype, compute, batch;
    footprint matrices[MATRICES];
} problem;

static problem problem_of(void *handle, const gp_product *p, const stored *m) {
    problem asked = {.library = (uintptr_t)lt.Matmul,
                     .handle = (uintptr_t)handle,
                     .dtype = p->dtype,
                     .compute = compute_type(p),
                     .batch = p->batch};
    for (int k = A; k < MATRICES; k++) {
        const uint32_t addresses = (uintptr_t)m[k].at.data | m[k].at.batch |
                                   m[k].pitch * gp_dtype_size(p->dtype) | MOST_ALIGNMENT;
        asked.matrices[k] = (footprint){m[k].rows,     m[k].columns,    m[k].pitch,
                                        m[k].at.batch, m[k].transposed, addresses & -addresses};
    }
    return asked;
}

static gp_status describe_preference(const problem *asked, descriptors *d) {
    const int size = gp_dtype_size((gp_dtype)asked->dtype);
    GP_TRY(LT(MatmulPreferenceCreate, &d->preference));
    SET(MatmulPreference, d->preference, WORKSPACE_BYTES, uint64_t, 32 * GP_MIB);
    // The other reduction schemes for split-K round partial sums to the result's 16-bit type.
    if (size == 2)
        SET(MatmulPreference, d->preference, REDUCTION_SCHEMES, uint32_t, REDUCE_IN_COMPUTE_TYPE);
    // Rule out TF32 kernels too: NVIDIA_TF32_OVERRIDE may have been set when cuBLASLt read it, and
    // unset since.
    if (size > 2 && (asked->compute == COMPUTE_F32 || asked->compute == COMPUTE_F32_PEDANTIC))
        SET(MatmulPreference, d->preference, IMPLEMENTATIONS, uint64_t, ~(uint64_t)INPUT_IN_TF32);
    for (int role = A; role <= MATRICES; role++) // C is both read and written
        SET(MatmulPreference, d->preference, ALIGNMENT_A + role, uint32_t,
            asked->matrices[gp_min(role, C)].alignment);
    return GP_OK;
}

// Asking cuBLASLt is a good part of a small product's time, so each thread keeps its latest
// answers.
static gp_status choose(void *handle, const problem *asked, descriptors *d, choice *best,
                        bool *exists) {
    enum { KEPT = 8 };
    static _Thread_local problem problems[KEPT];
    static _Thread_local choice choices[KEPT];
    static _Thread_local unsigned next;
    *exists = true;
    for (int k = 0; k < KEPT; k++)
        if (memcmp(&problems[k], asked, sizeof *asked) == 0) {
            *best = choices[k];
            return GP_OK;
        }
    GP_TRY(describe_preference(asked, d));
    int found = 0;
    const int answer =
        lt.MatmulAlgoGetHeuristic(handle, d->operation, d->layouts[A], d->layouts[B], d->layouts[C],
                                  d->layouts[C], d->preference, 1, best, &found);
    if (answer != NOT_SUPPORTED) GP_TRY(check(answer, "MatmulAlgoGetHeuristic"));
    *exists = answer == 0 && found > 0;
    if (*exists) problems[next % KEPT] = *asked, choices[next++ % KEPT] = *best;
    return GP_OK;
}

static gp_status forget(const descriptors *d, gp_status status) {
    if (d->operation) status = gp_first_failure(status, LT(MatmulDescDestroy, d->operation));
    if (d->preference)
        status = gp_first_failure(status, LT(MatmulPreferenceDestroy, d->preference));
    for (int k = A; k < MATRICES && d->layouts[k] != NULL; k++)
        status = gp_first_failure(status, LT(MatrixLayoutDestroy, d->layouts[k]));
    return status;
}

static gp_status multiply(const gp_queue *queue, const gp_product *p, const stored *m,
                          descriptors *d, bool *done) {
    void *handle = handle_of(queue->device);
    *done = handle != NULL;
    if (!*done) return GP_OK;
    GP_TRY(describe(p, m, d));
    choice best = {.status = 0};
    const problem asked = problem_of(handle, p, m);
    GP_TRY(choose(handle, &asked, d, &best, done));
    if (!*done) return GP_OK;

    const gp_c64 one = {1, 0};
    const gp_c128 wide_one = {1, 0}, zero = {0, 0};
    const bool is_wide = p->dtype == GP_F64 || p->dtype == GP_C128;
    void *scratch = NULL;
    GP_TRY(gp_cuda_take_scratch(queue, best.workspace_bytes, &scratch));
    return gp_cuda_give_scratch(queue, best.workspace_bytes, scratch,
                                LT(Matmul, handle, d->operation,
                                   is_wide ? (const void *)&wide_one : &one, m[A].at.data,
                                   d->layouts[A], m[B].at.data, d->layouts[B], &zero, m[C].at.data,
                                   d->layouts[C], m[C].at.data, d->layouts[C], best.algorithm,
                                   scratch, best.workspace_bytes, queue->stream));
}

gp_status gp_cublas_multiply(const gp_queue *queue, const gp_product *product, bool *done) {
    *done = false;
    if (!is_loaded || !gp_dtype_is_inexact(product->dtype)) return GP_OK;
    const int size = gp_dtype_size(product->dtype);
    gp_product p = *product;
    // A result that is stored by rows is the transpose of b.T @ a.T, stored by columns.
    if (gp_pitch(p.out, p.rows, p.columns, size) > 0) {
        p.rows = product->columns, p.columns = product->rows;
        p.a = gp_transposed(product->b), p.b = gp_transposed(product->a);
        p.out = gp_transposed(product->out);
    }
    stored m[] = {store(p.a, p.rows, p.inner, size), store(p.b, p.inner, p.columns, size),
                  store(p.out, p.rows, p.columns, size)};
    *done = m[A].pitch > 0 && m[B].pitch > 0 && m[C].pitch > 0 && !m[C].transposed;
    for (int64_t left = product->batch; left > 0 && *done; left -= MOST_BATCH) {
        descriptors d = {0};
        p.batch = gp_min(left, MOST_BATCH);
        GP_TRY(forget(&d, multiply(queue, &p, m, &d, done)));
        for (int k = A; k < MATRICES; k++) m[k].at.data += p.batch * m[k].at.batch;
    }
    return GP_OK;
}
