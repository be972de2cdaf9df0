/* The threads behind tsvm_parallel_for. Each context has its own. */
#pragma once

#include "vm/device/exec.h"

typedef struct tsvm_workers tsvm_workers;

tsvm_status *tsvm_workers_start(int count, tsvm_workers **out);
void tsvm_workers_stop(tsvm_workers *pool);

/* Those that the calling thread may run on; at least 1. */
int tsvm_count_processors(void);
