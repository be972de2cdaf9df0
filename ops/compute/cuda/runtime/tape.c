/* See tape.h. */
#include "ops/compute/cuda/runtime/tape.h"

#include "ops/compute/cuda/runtime/queue.h"

tsvm_status *tsvm_tape_add(tsvm_tape *tape, const tsvm_command *command, const void *job) {
    size_t offset = tsvm_round_up((int64_t)tape->jobs.count, _Alignof(max_align_t));
    TSVM_TRY(TSVM_RESERVE(&tape->jobs, offset + command->bytes));
    TSVM_TRY(TSVM_PUSH(&tape->commands, *command));
    tape->commands.items[tape->commands.count - 1].offset = offset;
    memcpy(tape->jobs.items + offset, job, command->bytes);
    tape->jobs.count = offset + command->bytes;
    return NULL;
}

void tsvm_tape_free(tsvm_tape *tape) {
    tsvm_free(tape->commands.items);
    tsvm_free(tape->jobs.items);
    *tape = (tsvm_tape){0};
}

tsvm_status *tsvm_command_issue(tsvm_queue *queue, const tsvm_command *command, const void *job,
                                CUstream stream) {
    if (command->issue)
        return command->issue(queue, job, stream);
    const tsvm_grid *grid = &command->grid;
    return TSVM_CU(queue->driver, cuLaunchKernel, command->kernel, grid->blocks[0], grid->blocks[1],
                   grid->blocks[2], grid->threads, 1, 1, 0, stream, (void *[]){(void *)job}, NULL);
}
