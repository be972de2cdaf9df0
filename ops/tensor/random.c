/* Fills a tensor with random numbers. */
#include "ops/tensor/random.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/twister.h"
#include "ops/tensor/views.h"

/* As in PyTorch, numbers go to elements in the order of their addresses. */
static tsvm_status *draw_seeded(tsvm_op_call *call, tsvm_twister *twister,
                                const tsvm_tensor *target, tsvm_random job) {
    tsvm_tensor *drawn = (tsvm_tensor *)target;
    if (target->storage->backend || !tsvm_is_dense(target)) {
        tsvm_device device = call->device;
        call->device = (tsvm_device){TSVM_CPU};
        tsvm_status *status = tsvm_empty_like(call, target, target->dtype, &drawn);
        call->device = device;
        TSVM_TRY(status);
    }
    /* A call that has failed on a device draws nothing more. */
    TSVM_TRY(tsvm_exec_confirm(call->exec));
    job.out = tsvm_data(drawn);
    TSVM_TRY(tsvm_twister_fill(call->exec, twister, &job, tsvm_is_contiguous(target)));
    return drawn == target ? NULL : tsvm_copy_into(call, target, drawn);
}

static tsvm_status *draw(tsvm_op_call *call, const tsvm_tensor *target, tsvm_random job) {
    tsvm_tensor *drawn = (tsvm_tensor *)target;
    tsvm_twister *twister;
    TSVM_TRY(tsvm_expect_no_self_overlap(target));
    TSVM_TRY(tsvm_seeded_twister(call, &twister));
    job.dtype = target->dtype;
    job.count = tsvm_numel(target);
    if (twister)
        return draw_seeded(call, twister, target, job);
    if (!tsvm_is_contiguous(target))
        TSVM_TRY(tsvm_empty(call, target->dtype, target->rank, target->size, &drawn));
    job.out = tsvm_data(drawn);
    job.seed = call->exec->random_seed;
    job.position = call->exec->random_position;
    call->exec->random_position += (uint64_t)job.count;
    if (job.count > 0)
        TSVM_TRY(tsvm_run_random(call, &job));
    return drawn == target ? NULL : tsvm_copy_into(call, target, drawn);
}

/* What is wrong with the parameters, or NULL. */
static const char *unmet_condition(tsvm_distribution distribution, double a, double b) {
    switch (distribution) {
    case TSVM_RANDOM_UNIFORM:
        return a <= b ? NULL : "a lower bound that is not above the upper";
    case TSVM_RANDOM_NORMAL:
        return b >= 0 ? NULL : "a standard deviation of at least 0";
    case TSVM_RANDOM_EXPONENTIAL:
        return a > 0 ? NULL : "a rate above 0";
    case TSVM_RANDOM_GEOMETRIC:
        return a > 0 && a < 1 ? NULL : "a probability strictly between 0 and 1";
    case TSVM_RANDOM_BERNOULLI:
        return a >= 0 && a <= 1 ? NULL : "a probability from 0 to 1";
    default:
        return b > 0 ? NULL : "a scale above 0";
    }
}

tsvm_status *tsvm_draw(tsvm_op_call *call, const tsvm_tensor *target,
                       tsvm_distribution distribution, double a, double b) {
    const char *expected = unmet_condition(distribution, a, b);
    if (expected)
        return tsvm_error(TSVM_ERR_VALUE, "expected %s, but the parameters are %g and %g", expected,
                          a, b);
    tsvm_tensor *parts;
    if (tsvm_dtype_is_complex(target->dtype) && distribution <= TSVM_RANDOM_NORMAL) {
        TSVM_TRY(tsvm_view_as_real(call, target, &parts));
        target = parts;
        b *= distribution == TSVM_RANDOM_NORMAL ? M_SQRT1_2 : 1;
    }
    if (distribution != TSVM_RANDOM_BERNOULLI && distribution != TSVM_RANDOM_GEOMETRIC)
        TSVM_TRY(tsvm_expect_floating(target, "the result"));
    return draw(call, target, (tsvm_random){.distribution = distribution, .a = a, .b = b});
}

tsvm_status *tsvm_draw_integers(tsvm_op_call *call, const tsvm_tensor *target, int64_t low,
                                uint64_t range, bool is_whole_dtype) {
    bool is_wide =
        is_whole_dtype ? tsvm_element_size(target->dtype) == 8 : range - 1 >= (1U << 28) - 1;
    return draw(call, target,
                (tsvm_random){.distribution = TSVM_RANDOM_INTEGER,
                              .low = low,
                              .range = range,
                              .takes_64_bits = is_wide});
}
