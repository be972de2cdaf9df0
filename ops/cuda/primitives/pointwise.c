/* Launches the primitives that make each element on its own. */
#include "ops/cuda/kernels/pointwise.h"

static tsvm_grid grid_of(const tsvm_queue *queue, const tsvm_loop *loop) {
    return tsvm_grid_of_threads(queue, tsvm_loop_length(loop));
}

tsvm_status *tsvm_cuda_copy(tsvm_queue *queue, const tsvm_copy *job) {
    bool same = job->loop.operand[0].dtype == job->loop.operand[1].dtype;
    return (same ? tsvm_launch_copy : tsvm_launch_cast)(queue, grid_of(queue, &job->loop), job);
}

tsvm_status *tsvm_cuda_pointwise(tsvm_queue *queue, const tsvm_pointwise *job) {
    tsvm_grid grid = grid_of(queue, &job->loop);
    if (job->dtype == TSVM_INT64)
        return tsvm_launch_pointwise_i64(queue, grid, job);
    if (job->dtype == TSVM_COMPLEX128)
        return tsvm_launch_pointwise_c128(queue, grid, job);
    if (job->dtype == TSVM_FLOAT64 || TSVM_IS_SPECIAL(job->formula))
        return tsvm_launch_pointwise_f64(queue, grid, job);
    return tsvm_launch_pointwise_f32(queue, grid, job);
}

tsvm_status *tsvm_cuda_chain(tsvm_queue *queue, const tsvm_chain *job) {
    tsvm_grid grid = grid_of(queue, &job->loop);
    for (int i = 0; i < job->program.step_count; i++)
        if (TSVM_IS_SPECIAL(job->program.step[i].formula))
            return tsvm_launch_special_chain(queue, grid, job);
    return tsvm_launch_chain(queue, grid, job);
}

tsvm_status *tsvm_cuda_sequence(tsvm_queue *queue, const tsvm_sequence *job) {
    return tsvm_launch_sequence(queue, tsvm_grid_of_threads(queue, job->count), job);
}

tsvm_status *tsvm_cuda_random(tsvm_queue *queue, const tsvm_random *job) {
    return tsvm_launch_random_numbers(queue, tsvm_grid_of_threads(queue, job->count), job);
}
