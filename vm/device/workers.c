/* Workers spin briefly for the next job, and then sleep. The caller never waits for one to wake: it
 * takes pieces from the front while they take from the back, which also leaves each thread much the
 * same part of successive layers, and so of its cache. */
#include "vm/device/workers.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include "vm/base/fork.h"

enum {
    PIECES_PER_THREAD = 8,
    SPIN_NS = 300000, /* longer than the serial stretches between a network's layers */
    SPINS_BETWEEN_CHECKS = 256,
};

typedef struct {
    tsvm_workers *pool;
    int number;
    pthread_t thread;
    unsigned environment_version; /* of the one that it has taken */
} worker;

struct tsvm_workers {
    /* Read only after claiming a piece, which keeps them from changing. */
    tsvm_task_fn *task;
    const void *job;
    int64_t count, pieces;
    /* The caller's rounding and flush-to-zero modes, so that no result depends on who computed it.
     */
    unsigned environment_version;
    fenv_t environment;

    /* The pieces [front, back) are unclaimed; front is in the low half. */
    _Alignas(64) _Atomic uint64_t unclaimed;
    _Alignas(64) atomic_long unfinished;

    _Alignas(64) atomic_int sleepers;
    atomic_bool stopping;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    int wanted, started;
    unsigned fork_generation; /* of the process that has the threads */
    worker workers[];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool any_in(uint64_t range) {
    return (uint32_t)range < range >> 32;
}

static void take_environment(worker *self) {
    if (self->environment_version == self->pool->environment_version)
        return;
    self->environment_version = self->pool->environment_version;
    fesetenv(&self->pool->environment);
    /* A trap would end the process, since workers block every signal. */
    fenv_t unused;
    feholdexcept(&unused);
}

static void offer_environment(tsvm_workers *pool) {
    fenv_t environment = {0};
    fegetenv(&environment);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference only costs time. */
    if (pool->environment_version && memcmp(&environment, &pool->environment, sizeof(fenv_t)) == 0)
        return;
    pool->environment = environment;
    pool->environment_version++;
}

/* NULL `self` is the caller. */
static void run_pieces(tsvm_workers *pool, worker *self) {
    int number = self ? self->number : 0;
    uint64_t range = atomic_load(&pool->unclaimed);
    while (any_in(range)) {
        uint64_t rest = number == 0 ? range + 1 : range - (1ULL << 32);
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &range, rest))
            continue;
        int64_t piece = (int64_t)(number == 0 ? (uint32_t)range : rest >> 32);
        int64_t size = pool->count / pool->pieces, larger = pool->count % pool->pieces;
        int64_t begin = piece * size + tsvm_min(piece, larger);
        if (self)
            take_environment(self);
        pool->task(pool->job, begin, begin + size + (piece < larger), number);
        atomic_fetch_sub(&pool->unfinished, 1);
        range = rest;
    }
}

static bool is_wanted(tsvm_workers *pool) {
    return any_in(atomic_load(&pool->unclaimed)) || atomic_load(&pool->stopping);
}

static void wait_until_wanted(tsvm_workers *pool) {
    for (int64_t until = tsvm_now_ns() + SPIN_NS; tsvm_now_ns() < until;) {
        for (int i = 0; i < SPINS_BETWEEN_CHECKS; i++) {
            if (is_wanted(pool))
                return;
            relax();
        }
    }
    pthread_mutex_lock(&pool->lock);
    atomic_fetch_add(&pool->sleepers, 1);
    /* Once woken it spins again, even if it was too late for this job. */
    if (!is_wanted(pool))
        pthread_cond_wait(&pool->wake, &pool->lock);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->lock);
}

static void wake_sleepers(tsvm_workers *pool) {
    if (atomic_load(&pool->sleepers) == 0)
        return;
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument) {
    worker *self = argument;
    while (!atomic_load(&self->pool->stopping)) {
        wait_until_wanted(self->pool);
        run_pieces(self->pool, self);
    }
    return NULL;
}

/* In a forked child this starts afresh: the old threads are gone, and may have held the lock. */
static void start_threads(tsvm_workers *pool) {
    pool->fork_generation = tsvm_fork_generation();
    atomic_store(&pool->sleepers, 0);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    /* The host's signals stay with the host's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pool->started = 0; pool->started < pool->wanted; pool->started++) {
        worker *next = &pool->workers[pool->started];
        *next = (worker){pool, pool->started + 1};
        if (pthread_create(&next->thread, NULL, work, next) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

tsvm_status *tsvm_workers_start(int count, tsvm_workers **out) {
    tsvm_workers *pool;
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *pool + (size_t)count * sizeof(worker), &pool));
    pool->wanted = count;
    start_threads(pool);
    if (pool->started < count) {
        tsvm_workers_stop(pool);
        return tsvm_error(TSVM_ERR_MEMORY, "the system could not start %d worker threads", count);
    }
    *out = pool;
    return NULL;
}

void tsvm_workers_stop(tsvm_workers *pool) {
    if (!pool || pool->fork_generation != tsvm_fork_generation()) {
        tsvm_free(pool);
        return;
    }
    atomic_store(&pool->stopping, true);
    wake_sleepers(pool);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    tsvm_free(pool);
}

void tsvm_parallel_for(tsvm_exec *exec, int64_t count, int64_t grain, tsvm_task_fn *task,
                       const void *job) {
    tsvm_workers *pool = exec->workers;
    int64_t threads = exec->thread_count;
    int64_t pieces = pool ? tsvm_min(count / tsvm_max(grain, 1), threads * PIECES_PER_THREAD) : 1;
    if (pieces <= 1) {
        if (count > 0)
            task(job, 0, count, 0);
        return;
    }
    if (pieces > threads && pieces < count)
        pieces -= pieces % threads;
    /* The caller does the pieces of any thread that fails to start. */
    if (pool->fork_generation != tsvm_fork_generation())
        start_threads(pool);
    offer_environment(pool);
    pool->task = task;
    pool->job = job;
    pool->count = count;
    pool->pieces = pieces;
    atomic_store(&pool->unfinished, pieces);
    atomic_store(&pool->unclaimed, (uint64_t)pieces << 32);
    wake_sleepers(pool);
    run_pieces(pool, NULL);
    for (unsigned spins = 1; atomic_load(&pool->unfinished) > 0; spins++) {
        if (spins % SPINS_BETWEEN_CHECKS == 0)
            sched_yield();
        relax();
    }
}

int tsvm_count_processors(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
