/* Launches that are held back, so that a run of them can go to the GPU as one graph. */
#pragma once

#include "ops/compute/cuda/runtime/driver.h"
#include "vm/value/value.h"

typedef struct tsvm_queue tsvm_queue;

typedef struct {
    uint32_t blocks[3], threads;
} tsvm_grid;

/* Calls a vendor's library, with the GPU bound. It must be safe in a capture. */
typedef tsvm_status *tsvm_issue_fn(tsvm_queue *queue, const void *job, CUstream stream);

/* Either a kernel with its grid, or a function. */
typedef struct {
    CUfunction kernel;
    tsvm_grid grid;
    tsvm_issue_fn *issue;
    tsvm_ref *needs;      /* may be NULL; a launch list keeps it alive */
    size_t bytes, offset; /* of its job, among a launch list's */
} tsvm_command;

/* All zeros is an empty one. */
typedef struct {
    TSVM_ARRAY(tsvm_command) commands;
    TSVM_ARRAY(char) jobs;
} tsvm_launch_list;

tsvm_status *tsvm_launch_list_add(tsvm_launch_list *launches, const tsvm_command *command,
                                  const void *job);
void tsvm_launch_list_clear(tsvm_launch_list *launches);
void tsvm_launch_list_free(tsvm_launch_list *launches);

static inline void *tsvm_launch_list_job(const tsvm_launch_list *launches, size_t at) {
    return launches->jobs.items + launches->commands.items[at].offset;
}

tsvm_status *tsvm_command_issue(tsvm_queue *queue, const tsvm_command *command, const void *job,
                                CUstream stream);
