// A fork-join thread pool. A caller publishes a loop, and it and the workers take the loop's
// indices from an atomic counter.
#include "runtime/threads.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>

#include "core/bits.h"
#include "runtime/quota.h"
#include "runtime/settings.h"

// The pipeline publishes a loop for every chunk, and waking a sleeping thread takes as long as
// copying a chunk. So idle workers spin for this long before they sleep.
#define SPIN_SECONDS 1e-3

// Copies saturate memory bandwidth long before MOST_BY_DEFAULT threads are at work. At most NOTICES
// loops are published at once, and a further caller runs its loop alone.
enum { MOST_BY_DEFAULT = 32, NOTICES = 16 };

typedef struct loop {
    void (*task)(void *, int64_t);
    void *context;
    int64_t count;
    _Atomic int64_t next;
} loop;

// A slot in which one loop is published. The loop lives on its caller's stack, so a worker
// increments `visitors` before it reads `posted` for use. Once the caller has cleared `posted` and
// seen no visitors, the loop is both finished and unreferenced.
typedef struct notice {
    _Alignas(GP_CACHE_LINE) _Atomic bool taken;
    loop *_Atomic posted;
    _Atomic int visitors;
} notice;

typedef struct thread_pool {
    notice notices[NOTICES];
    _Alignas(GP_CACHE_LINE) _Atomic uint64_t postings;
    _Alignas(GP_CACHE_LINE) _Atomic int sleepers;
    _Atomic int started, numbered, cores;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} thread_pool;

#define EMPTY_POOL                                                                                 \
    { .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER }
static thread_pool pool = EMPTY_POOL;

static void forget_workers(void) { pool = (thread_pool)EMPTY_POOL; }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

double gp_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int gp_thread_count(void) {
    if (pool.cores == 0) {
        cpu_set_t allowed;
        bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
        const int most = (int)gp_min(gp_cpu_quota("/proc/self"), MOST_BY_DEFAULT);
        pool.cores = known ? (int)gp_min(CPU_COUNT(&allowed), most) : most;
    }
    return (int)gp_min(gp_setting_or(GP_THREADS, pool.cores), GP_MAX_THREADS);
}

// Runs indices until none are left. It sets the default floating-point mode, since other libraries
// may have told this thread to flush subnormals, or to round another way.
static void drain(loop *work) {
    femode_t mode;
    fegetmode(&mode);
    fesetmode(FE_DFL_MODE);
    for (int64_t index = work->next++; index < work->count; index = work->next++)
        work->task(work->context, index);
    fesetmode(&mode);
}

void gp_wait_a_moment(int *tries) {
    // A yield is a system call, which takes longer than most waits for another thread do.
    enum { TRIES_BEFORE_YIELDING = 128 };
    if (++*tries == TRIES_BEFORE_YIELDING) {
        *tries = 0;
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void await_posting(uint64_t seen, bool spin) {
    const double deadline = gp_now() + SPIN_SECONDS;
    for (int tries = 0; spin && pool.postings == seen && (tries > 0 || gp_now() < deadline);)
        gp_wait_a_moment(&tries);
    if (pool.postings != seen) return;
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (pool.postings == seen) pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

static void *work_forever(void *unused) {
    const int number = ++pool.numbered;
    for (;;) {
        uint64_t seen = pool.postings;
        bool wanted = number < gp_thread_count();
        for (notice *n = pool.notices; wanted && n < pool.notices + NOTICES; n++) {
            if (n->posted == NULL) continue;
            n->visitors++;
            loop *work = n->posted;
            if (work != NULL) drain(work);
            n->visitors--;
        }
        await_posting(seen, wanted);
    }
    return unused;
}

// If the system refuses a thread, the others do its share.
static void start_workers(int wanted) {
    // Signals are left to Python's threads, except those that a fault raises.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_mutex_lock(&pool.lock);
    pthread_t thread;
    while (pool.started < wanted && pthread_create(&thread, NULL, work_forever, NULL) == 0) {
        pthread_detach(thread);
        pool.started++;
    }
    pthread_mutex_unlock(&pool.lock);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static notice *post(loop *work) {
    int workers = gp_thread_count() - 1;
    if (workers == 0) return NULL;
    if (pool.started < workers) start_workers(workers);
    for (notice *n = pool.notices; n < pool.notices + NOTICES; n++) {
        if (atomic_exchange(&n->taken, true)) continue;
        n->posted = work;
        pool.postings++;
        if (pool.sleepers > 0) {
            pthread_mutex_lock(&pool.lock);
            pthread_mutex_unlock(&pool.lock);
            pthread_cond_broadcast(&pool.wake);
        }
        return n;
    }
    return NULL;
}

void gp_parallel_for(int64_t count, void (*task)(void *, int64_t), void *context) {
    loop work = {task, context, count, 0};
    notice *n = count > 1 ? post(&work) : NULL;
    drain(&work);
    if (n == NULL) return;
    n->posted = NULL;
    for (int tries = 0; n->visitors > 0;) gp_wait_a_moment(&tries);
    n->taken = false;
}
