/* Runs one function on several threads. */
#include "tools/runmodel/threads.h"

#include <pthread.h>
#include <string.h>

typedef struct {
    thread_work *work;
    void *shared;
    size_t index;
    pthread_t thread;
} task;

static void *start(void *argument) {
    task *self = argument;
    return self->work(self->shared, self->index);
}

tsvm_status *run_on_threads(thread_work *work, void *shared, size_t count) {
    task tasks[MOST_THREADS];
    size_t started = 1;
    int error = 0;
    while (started < count && !error) {
        tasks[started] = (task){work, shared, started};
        error = pthread_create(&tasks[started].thread, NULL, start, &tasks[started]);
        started += !error;
    }
    tsvm_status *status =
        error ? failure(TSVM_ERR_MEMORY, "cannot start a thread: %s", strerror(error))
              : work(shared, 0);
    for (size_t i = 1; i < started; i++) {
        void *other;
        pthread_join(tasks[i].thread, &other);
        if (status)
            tsvm_status_free(other);
        else
            status = other;
    }
    return status;
}
