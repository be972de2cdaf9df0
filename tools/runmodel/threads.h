/* Runs one function on several threads. */
#pragma once

#include "tools/runmodel/errors.h"

enum { MOST_THREADS = 256 };

typedef tsvm_status *thread_work(void *shared, size_t index);

/* Index 0 runs on this thread. Waits for them all, and returns the first failure. */
tsvm_status *run_on_threads(thread_work *work, void *shared, size_t count);
