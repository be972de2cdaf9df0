/* See launch_list.h. */
#include "ops/compute/cuda/runtime/launch_list.h"

#include "ops/compute/cuda/runtime/queue.h"

tsvm_status *tsvm_launch_list_add(tsvm_launch_list *launches, const tsvm_command *command,
                                  const void *job) {
    size_t offset = tsvm_round_up((int64_t)launches->jobs.count, _Alignof(max_align_t));
    TSVM_TRY(TSVM_RESERVE(&launches->jobs, offset + command->bytes));
    TSVM_TRY(TSVM_PUSH(&launches->commands, *command));
    launches->commands.items[launches->commands.count - 1].offset = offset;
    memcpy(launches->jobs.items + offset, job, command->bytes);
    launches->jobs.count = offset + command->bytes;
    if (command->needs)
        tsvm_ref_retain(command->needs);
    return NULL;
}

void tsvm_launch_list_clear(tsvm_launch_list *launches) {
    for (size_t at = 0; at < launches->commands.count; at++)
        if (launches->commands.items[at].needs)
            tsvm_ref_release(launches->commands.items[at].needs);
    launches->commands.count = launches->jobs.count = 0;
}

void tsvm_launch_list_free(tsvm_launch_list *launches) {
    tsvm_launch_list_clear(launches);
    tsvm_free(launches->commands.items);
    tsvm_free(launches->jobs.items);
    *launches = (tsvm_launch_list){0};
}

tsvm_status *tsvm_command_issue(tsvm_queue *queue, const tsvm_command *command, const void *job,
                                CUstream stream) {
    if (command->issue)
        return command->issue(queue, job, stream);
    const tsvm_grid *grid = &command->grid;
    return TSVM_CU(queue->driver, cuLaunchKernel, command->kernel, grid->blocks[0], grid->blocks[1],
                   grid->blocks[2], grid->threads, 1, 1, 0, stream, (void *[]){(void *)job}, NULL);
}
