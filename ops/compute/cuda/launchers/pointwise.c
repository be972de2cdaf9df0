/* Launches the primitives that make each element on its own. */
#include "ops/compute/cuda/kernels/pointwise.h"

#include "ops/compute/cuda/launchers/vec4.h"
#include "ops/compute/cuda/runtime/checks.h"

static tsvm_grid grid_of(const tsvm_queue *queue, const tsvm_loop *loop) {
    return tsvm_grid_of_threads(queue, tsvm_loop_length(loop));
}

static tsvm_status *launch_vec4s(tsvm_queue *queue, const tsvm_vec4_chain *chain) {
    return tsvm_launch_vec4_chain(queue, chain->dtype, tsvm_grid_of_threads(queue, chain->vec4s),
                                  chain);
}

/* A half type would lose the bits of a NaN on its way through a float. So where a copy's elements
 * lie in aligned pairs, this makes it one of float32. */
static bool pair_halves(tsvm_loop *loop) {
    for (int i = 0; i < 2; i++) {
        tsvm_operand *operand = &loop->operand[i];
        if (operand->stride[0] != 1 || (uintptr_t)operand->data % sizeof(float) != 0)
            return false;
        operand->dtype = TSVM_FLOAT32;
        for (int d = 1; d < loop->rank; d++) {
            if (loop->size[d] > 1 && operand->stride[d] % 2 != 0)
                return false;
            operand->stride[d] /= 2;
        }
    }
    bool is_even = loop->size[0] % 2 == 0;
    loop->size[0] /= 2;
    return is_even;
}

static bool vec4s_of_copy(const tsvm_copy *job, tsvm_vec4_chain *out) {
    tsvm_loop loop = job->loop;
    tsvm_dtype to = loop.operand[0].dtype, from = loop.operand[1].dtype;
    if (to == from ? tsvm_dtype_is_half(to) && !pair_halves(&loop) : !loop.operand[1].data)
        return false;
    return tsvm_vec4s_of_formula(TSVM_MAP_IDENTITY, &loop, out);
}

tsvm_status *tsvm_cuda_copy(tsvm_queue *queue, const tsvm_copy *job) {
    bool same = job->loop.operand[0].dtype == job->loop.operand[1].dtype;
    tsvm_vec4_chain chain;
    if (vec4s_of_copy(job, &chain))
        return launch_vec4s(queue, &chain);
    tsvm_copy tidy = *job;
    tsvm_tidy_loop(&tidy.loop);
    return (same ? tsvm_launch_copy : tsvm_launch_cast)(queue, grid_of(queue, &job->loop), &tidy);
}

static tsvm_status *zero_divisor(const tsvm_index_range *range, int64_t position, int64_t value) {
    (void)range, (void)position, (void)value;
    return tsvm_error(TSVM_ERR_VALUE, "ZeroDivisionError: an integer divisor is zero");
}

static tsvm_status *check_divisors(tsvm_queue *queue, const tsvm_loop *loop) {
    if (!loop->operand[2].data)
        return loop->operand[2].constant.i64 == 0 ? zero_divisor(NULL, 0, 0) : NULL;
    tsvm_divisor_check check = {*loop};
    TSVM_TRY(tsvm_checks_add(queue, zero_divisor, &(tsvm_index_range){0}, &check.slot));
    TSVM_TRY(tsvm_launch_check_divisors(queue, grid_of(queue, loop), &check));
    return queue->writes_state ? tsvm_exec_confirm(queue->exec) : NULL;
}

tsvm_status *tsvm_cuda_pointwise(tsvm_queue *queue, const tsvm_pointwise *job) {
    tsvm_vec4_chain chain;
    if (job->dtype == TSVM_FLOAT32 && tsvm_vec4s_of_formula(job->formula, &job->loop, &chain))
        return launch_vec4s(queue, &chain);
    tsvm_pointwise tidy = *job;
    tsvm_tidy_loop(&tidy.loop);
    job = &tidy;
    tsvm_grid grid = grid_of(queue, &job->loop);
    if (job->dtype == TSVM_INT64 && tsvm_formulas[job->formula].rules & TSVM_RULE_DIVIDES)
        TSVM_TRY(check_divisors(queue, &job->loop));
    if (job->dtype == TSVM_INT64)
        return tsvm_launch_pointwise_i64(queue, grid, job);
    if (job->dtype == TSVM_COMPLEX128)
        return tsvm_launch_pointwise_c128(queue, grid, job);
    if (job->dtype == TSVM_FLOAT64 || TSVM_IS_SPECIAL(job->formula))
        return tsvm_launch_pointwise_f64(queue, grid, job);
    return tsvm_launch_pointwise_f32(queue, grid, job);
}

tsvm_status *tsvm_cuda_chain(tsvm_queue *queue, const tsvm_chain *job) {
    tsvm_vec4_chain chain;
    if (tsvm_vec4s_of_chain(&job->program, &job->loop, &chain))
        return launch_vec4s(queue, &chain);
    tsvm_chain tidy = *job;
    tsvm_tidy_loop(&tidy.loop);
    job = &tidy;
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
