/* Fills a tensor with random numbers. */
#include "ops/tensor/random.h"

#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/views.h"

/* Numbers go to elements in row-major order, so that strides don't change the result. */
static tsvm_status *draw(tsvm_op_call *call, const tsvm_tensor *target, tsvm_random job) {
    tsvm_tensor *drawn = (tsvm_tensor *)target;
    TSVM_TRY(tsvm_expect_no_self_overlap(target));
    if (!tsvm_is_contiguous(target))
        TSVM_TRY(tsvm_empty(call, target->dtype, target->rank, target->size, &drawn));
    job.out = tsvm_data(drawn);
    job.dtype = drawn->dtype;
    job.count = tsvm_numel(drawn);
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
                                uint64_t range) {
    return draw(call, target,
                (tsvm_random){.distribution = TSVM_RANDOM_INTEGER, .low = low, .range = range});
}
