/* Counts forks, since getpid is a system call and process ids are reused. */
#include "vm/base/fork.h"

#include <pthread.h>

/* Written only in a new child, which has one thread. */
static unsigned generation;

static void note_fork(void) {
    generation++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

unsigned tsvm_fork_generation(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    return generation;
}
