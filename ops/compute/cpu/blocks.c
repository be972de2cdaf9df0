/* Cuts a loop into blocks, and shares them among threads. */
#include "ops/compute/cpu/blocks.h"

#include "vm/device/pace.h"

typedef struct {
    const tsvm_loop *loop;
    int64_t extent[2]; /* the columns and rows of a whole block */
    int64_t count[2];  /* blocks along dimensions 0 and 1 */
    tsvm_block_fn *function;
    const void *job;
} block_walk;

static void run_blocks(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const block_walk *walk = job;
    const tsvm_loop *loop = walk->loop;
    int64_t index[TSVM_MAX_RANK] = {0}, rest = begin;
    for (int d = 0; rest != 0; d++) {
        int64_t count = d < 2 ? walk->count[d] : loop->size[d];
        index[d] = rest % count * (d < 2 ? walk->extent[d] : 1);
        rest /= count;
    }
    for (int64_t i = begin; i < end; i++) {
        tsvm_loop_block blocks[TSVM_LOOP_OPERANDS];
        for (int k = 0; k < loop->count; k++) {
            const tsvm_operand *operand = &loop->operand[k];
            int64_t at = 0;
            for (int d = 0; d < loop->rank; d++)
                at += index[d] * operand->stride[d];
            blocks[k] = tsvm_first_block(operand);
            blocks[k].data = (char *)blocks[k].data + at * tsvm_element_size(operand->dtype);
        }
        walk->function(walk->job, blocks, tsvm_min(walk->extent[1], loop->size[1] - index[1]),
                       tsvm_min(walk->extent[0], loop->size[0] - index[0]));
        for (int d = 0; d < loop->rank; d++) {
            index[d] += d < 2 ? walk->extent[d] : 1;
            if (index[d] < loop->size[d])
                break;
            index[d] = 0;
        }
    }
}

static bool has_transposed_operand(const tsvm_loop *loop) {
    for (int k = 0; k < loop->count; k++)
        if (loop->operand[k].stride[1] == 1 && loop->operand[k].stride[0] > 1)
            return true;
    return false;
}

void tsvm_for_blocks(tsvm_exec *exec, const tsvm_loop *loop, int64_t block_elements, int64_t grain,
                     tsvm_block_fn *function, const void *job) {
    if (loop->rank == 2 && loop->size[0] * loop->size[1] <= block_elements) {
        tsvm_loop_block blocks[TSVM_LOOP_OPERANDS];
        for (int k = 0; k < loop->count; k++)
            blocks[k] = tsvm_first_block(&loop->operand[k]);
        function(job, blocks, loop->size[1], loop->size[0]);
        return;
    }
    /* A block that is read down its columns is near square, so that it uses whole cache lines. */
    int64_t columns = block_elements;
    if (has_transposed_operand(loop))
        columns = tsvm_max(32, block_elements / tsvm_min(loop->size[1], 128) / 16 * 16);
    columns = tsvm_min(columns, loop->size[0]);
    int64_t rows = tsvm_min(block_elements / columns, loop->size[1]);
    if (rows > 16 && rows < loop->size[1])
        rows -= rows % 16;

    block_walk walk = {loop, {columns, rows}, .function = function, .job = job};
    int64_t total = 1;
    for (int d = 0; d < 2; d++)
        walk.count[d] = tsvm_ceil_div(loop->size[d], walk.extent[d]);
    for (int d = 0; d < loop->rank; d++)
        total *= d < 2 ? walk.count[d] : loop->size[d];
    tsvm_stoppable_for(exec, total, tsvm_ceil_div(grain, rows * columns), run_blocks, &walk);
}
