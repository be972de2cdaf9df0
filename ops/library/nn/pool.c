/* Maximum, average and adaptive pooling in one to three dimensions, and unpooling. */
#include "ops/library/nn/pool.h"

#include "ops/autograd/windows.h"
#include "ops/compute/primitives/pool.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/indexing.h"
#include "ops/tensor/product/convolution.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"
#include "vm/value/containers.h"

/* A variant is the number of pooled dimensions, plus these. */
enum { RANK_BITS = 3, AVERAGE = 4, WITH_INDICES = 8 };

typedef struct {
    const tsvm_tensor *input;
    int rank; /* of the pooled dimensions */
    bool with_indices;
    bool needs_indices; /* for the gradient, though the operator does not give them */
    tsvm_pool job;
    int64_t made[3]; /* the result's depth, height and width */
} pooling;

static int64_t input_extent(const pooling *pool, int axis) {
    return pool->input->size[pool->input->rank - 3 + axis];
}

static bool is_global_average(const pooling *pool) {
    bool global = pool->job.adaptive && pool->job.average;
    for (int axis = 3 - pool->rank; axis < 3; axis++)
        global &= pool->made[axis] == 1;
    return global;
}

static tsvm_status *check_input(const pooling *pool) {
    const tsvm_tensor *input = pool->input;
    int least = pool->rank + !is_global_average(pool);
    TSVM_TRY(tsvm_expect_rank(input, "input", least, pool->rank + 2));
    for (int d = input->rank - pool->rank - !pool->job.adaptive; d < input->rank; d++)
        if (input->size[d] == 0 || input->size[d] > INT32_MAX)
            return tsvm_error(TSVM_ERR_SHAPE,
                              "expected sizes from 1 to %d after the batch, but got %s", INT32_MAX,
                              tsvm_show_sizes(input).text);
    bool takes_integers =
        pool->job.average ? input->dtype == TSVM_INT64 : pool->rank > 1 || pool->with_indices;
    if (takes_integers && !pool->job.adaptive && tsvm_dtype_is_integer(input->dtype))
        return NULL;
    return tsvm_expect_floating(input, "input");
}

/* PyTorch's kernels differ in whether they keep the input's format. Its one-dimensional ones are
 * two-dimensional ones with a height of 1, except for the plain maximum. */
static bool gives_channels_last(const pooling *pool) {
    const tsvm_tensor *input = pool->input;
    if (input->rank != pool->rank + 2)
        return false;
    if (pool->rank == 1) {
        tsvm_tensor image = {
            .rank = 4,
            .size = {input->size[0], input->size[1], 1, input->size[2]},
            .stride = {input->stride[0], input->stride[1], input->size[2] * input->stride[2],
                       input->stride[2]},
        };
        return (pool->job.average || pool->with_indices) && tsvm_suggests_channels_last(&image);
    }
    bool keeps_format =
        pool->rank == 2 || is_global_average(pool) || (!pool->job.average && !pool->job.adaptive);
    return keeps_format && tsvm_suggests_channels_last(input);
}

static tsvm_status *record_pooling(tsvm_op_call *call, pooling *pool, tsvm_tensor **out,
                                   tsvm_tensor **indices);

static tsvm_status *run_pooling(tsvm_op_call *call, pooling *pool, tsvm_tensor **out,
                                tsvm_tensor **indices) {
    if (tsvm_is_recording(call))
        return record_pooling(call, pool, out, indices);
    const tsvm_tensor *input = pool->input;
    int64_t size[5] = {input->size[0], input->size[1]};
    memcpy(size + input->rank - pool->rank, pool->made + 3 - pool->rank, pool->rank * sizeof *size);
    bool channels_last = gives_channels_last(pool);
    tsvm_tensor *source, *result;
    bool stays_in_bytes = call->device.kind == TSVM_CPU && channels_last && input->stride[1] == 1 &&
                          (input->dtype == TSVM_UINT8 || input->dtype == TSVM_INT8) &&
                          !pool->job.average && !pool->with_indices &&
                          (size_t)tsvm_numel(input) <= input->storage->bytes;
    pool->job.dtype = stays_in_bytes ? input->dtype : tsvm_primitive_dtype(call, input->dtype);
    TSVM_TRY(tsvm_cast(call, input, pool->job.dtype, &source));
    /* Nothing stops one window midway, so a view must not make it larger than the memory. */
    if ((size_t)tsvm_numel(source) > source->storage->bytes)
        TSVM_TRY(tsvm_contiguous(call, source, &source));
    TSVM_TRY(tsvm_empty_in_format(call, source->dtype, input->rank, size, channels_last, &result));
    if (pool->with_indices || pool->needs_indices) {
        TSVM_TRY(tsvm_empty_in_format(call, TSVM_INT64, input->rank, size, channels_last, indices));
        pool->job.indices = tsvm_data(*indices);
    }
    pool->job.input = tsvm_ncdhw_of(source, pool->rank);
    pool->job.out = tsvm_ncdhw_of(result, pool->rank);
    if (tsvm_numel(result) > 0)
        TSVM_TRY(tsvm_run_pool(call, &pool->job));
    return tsvm_cast(call, result, input->dtype, out);
}

static tsvm_status *record_pooling(tsvm_op_call *call, pooling *pool, tsvm_tensor **out,
                                   tsvm_tensor **indices) {
    pool->needs_indices = !pool->job.average;
    TSVM_TRY(TSVM_UNRECORDED(call, run_pooling(call, pool, out, indices)));
    return tsvm_record_pooling(call, &pool->job, pool->rank, pool->input,
                               pool->job.average ? NULL : *indices, *out);
}

static tsvm_status *return_pooled(tsvm_op_call *call, pooling *pool) {
    tsvm_tensor *out, *indices;
    TSVM_TRY(run_pooling(call, pool, &out, &indices));
    TSVM_TRY(tsvm_return_tensor(call, out));
    return pool->with_indices ? tsvm_return_tensor(call, indices) : NULL;
}

static pooling pooling_of(const tsvm_tensor *input, int variant) {
    return (pooling){
        .input = input,
        .rank = variant & RANK_BITS,
        .with_indices = variant & WITH_INDICES,
        .job = {.average = variant & AVERAGE,
                .kernel = {1, 1, 1},
                .stride = {1, 1, 1},
                .dilation = {1, 1, 1}},
    };
}

static tsvm_status *size_windows(pooling *pool, bool ceil_mode) {
    const tsvm_pool *job = &pool->job;
    for (int axis = 3 - pool->rank; axis < 3; axis++) {
        int64_t extent = input_extent(pool, axis), kernel = job->kernel[axis];
        int64_t stride = job->stride[axis], padding = job->padding[axis];
        if (padding > kernel / 2)
            return tsvm_error(TSVM_ERR_VALUE,
                              "expected padding of at most half the kernel size %" PRId64
                              ", but got %" PRId64,
                              kernel, padding);
        int64_t slack = extent + 2 * padding - job->dilation[axis] * (kernel - 1) - 1 +
                        (ceil_mode ? stride - 1 : 0);
        int64_t made = slack < 0 ? 0 : slack / stride + 1;
        /* The last window must start inside the input, or in the padding before it. */
        if (ceil_mode && (made - 1) * stride >= extent + padding)
            made--;
        if (made < 1 || (job->average && pool->rank == 3 && extent < kernel))
            return tsvm_error(TSVM_ERR_SHAPE, "input %s is too small for a kernel of %s",
                              tsvm_show_sizes(pool->input).text,
                              tsvm_show_ints(job->kernel + 3 - pool->rank, pool->rank).text);
        pool->made[axis] = made;
    }
    return NULL;
}

static tsvm_status *op_pool(tsvm_op_call *call) {
    pooling pool = pooling_of(tsvm_arg_tensor(call, 0), call->op->variant);
    tsvm_pool *job = &pool.job;
    const tsvm_value *args = call->args;
    TSVM_TRY(check_input(&pool));
    TSVM_TRY(tsvm_read_spatial(args[1], "kernel size", pool.rank, 1, job->kernel));
    tsvm_value stride = args[2].kind == TSVM_LIST && args[2].list->count == 0 ? args[1] : args[2];
    TSVM_TRY(tsvm_read_spatial(stride, "stride", pool.rank, 1, job->stride));
    TSVM_TRY(tsvm_read_spatial(args[3], "padding", pool.rank, 0, job->padding));
    if (job->average) {
        job->count_padding = tsvm_arg_bool(call, 5);
        if (pool.rank > 1 && !tsvm_arg_is_none(call, 6) && !(job->divisor = tsvm_arg_int(call, 6)))
            return tsvm_error(TSVM_ERR_VALUE, "expected a divisor other than 0");
    } else {
        TSVM_TRY(tsvm_read_spatial(args[4], "dilation", pool.rank, 1, job->dilation));
    }
    TSVM_TRY(size_windows(&pool, tsvm_arg_bool(call, job->average ? 4 : 5)));
    return return_pooled(call, &pool);
}

static tsvm_status *read_output_size(const tsvm_ints *size, pooling *pool) {
    bool valid = size->count == pool->rank;
    for (int d = 0; valid && d < pool->rank; d++) {
        valid = size->at[d] >= 0 && size->at[d] <= INT32_MAX;
        pool->made[3 - pool->rank + d] = size->at[d];
    }
    if (!valid)
        return tsvm_error(TSVM_ERR_VALUE, "expected %d output sizes from 0 to %d, but got %s",
                          pool->rank, INT32_MAX, tsvm_show_ints(size->at, size->count).text);
    pool->job.adaptive = true;
    return check_input(pool);
}

tsvm_status *tsvm_adaptive_avg_pool(tsvm_op_call *call, const tsvm_tensor *input,
                                    const tsvm_ints *size, tsvm_tensor **out) {
    pooling pool = pooling_of(input, size->count | AVERAGE);
    TSVM_TRY(read_output_size(size, &pool));
    return run_pooling(call, &pool, out, NULL);
}

static tsvm_status *op_adaptive_pool(tsvm_op_call *call) {
    pooling pool = pooling_of(tsvm_arg_tensor(call, 0), call->op->variant);
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_ints(call, 1, &size));
    TSVM_TRY(read_output_size(&size, &pool));
    return return_pooled(call, &pool);
}

/* A scatter along each flattened plane, which checks the indices. */
static tsvm_status *op_max_unpool(tsvm_op_call *call) {
    pooling pool = pooling_of(tsvm_arg_tensor(call, 0), call->op->variant);
    tsvm_tensor *values = tsvm_arg_tensor(call, 0), *indices = tsvm_arg_tensor(call, 1);
    tsvm_tensor *out, *planes;
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_ints(call, 2, &size));
    TSVM_TRY(read_output_size(&size, &pool));
    TSVM_TRY(tsvm_expect_dtype(indices, "indices", TSVM_INT64));
    TSVM_TRY(tsvm_expect_sizes(indices, "indices", values->rank, values->size));
    int first = values->rank - pool.rank;
    int64_t shape[5] = {values->size[0], values->size[1]};
    memcpy(shape + first, size.at, pool.rank * sizeof *shape);
    bool channels_last = pool.rank == 2 && tsvm_suggests_channels_last(values);
    TSVM_TRY(tsvm_empty_in_format(call, values->dtype, values->rank, shape, channels_last, &out));
    TSVM_TRY(tsvm_fill_with(call, out, tsvm_of_int(0)));
    TSVM_TRY(tsvm_flatten(call, out, first, -1, &planes));
    TSVM_TRY(tsvm_flatten(call, values, first, -1, &values));
    TSVM_TRY(tsvm_flatten(call, indices, first, -1, &indices));
    TSVM_TRY(tsvm_scatter_along(call, planes, first, indices, values, false));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_pool_ops[] = {
    {"aten::max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], int[1] dilation=[1], bool ceil_mode=False) -> Tensor",
     op_pool, 0, 1, TSVM_BY_CHANNEL, .quantised = TSVM_MAPS_VALUES},
    {"aten::max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor",
     op_pool, 0, 2, TSVM_BY_CHANNEL, .quantised = TSVM_MOVES_LEVELS},
    {"aten::max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> Tensor",
     op_pool, 0, 3, TSVM_BY_CHANNEL, .quantised = TSVM_MOVES_LEVELS},
    {"aten::max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], int[1] dilation=[1], bool ceil_mode=False) -> (Tensor, Tensor)",
     op_pool, 0, 1 | WITH_INDICES, .canonical = "aten::max_pool1d($0, $1, $2, $3, $4, $5)"},
    {"aten::max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     op_pool, 0, 2 | WITH_INDICES, .canonical = "aten::max_pool2d($0, $1, $2, $3, $4, $5)"},
    {"aten::max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
     op_pool, 0, 3 | WITH_INDICES, .canonical = "aten::max_pool3d($0, $1, $2, $3, $4, $5)"},
    {"aten::avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], bool ceil_mode=False, bool count_include_pad=True) -> Tensor",
     op_pool, 0, 1 | AVERAGE, TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_STEPS},
    {"aten::avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     op_pool, 0, 2 | AVERAGE, .role = TSVM_IS_AVG_POOL2D, TSVM_BY_CHANNEL,
     .quantised = TSVM_AVERAGES_STEPS},
    {"aten::avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor",
     op_pool, 0, 3 | AVERAGE, TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_STEPS},
    {"aten::adaptive_avg_pool1d(Tensor self, int[1] output_size) -> Tensor", op_adaptive_pool, 0,
     1 | AVERAGE, TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", op_adaptive_pool, 0,
     2 | AVERAGE, TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor", op_adaptive_pool, 0,
     3 | AVERAGE, TSVM_BY_CHANNEL, .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor", op_adaptive_pool,
     0, 2 | AVERAGE, .canonical = "aten::adaptive_avg_pool2d($0, $1)",
     .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor", op_adaptive_pool,
     0, 3 | AVERAGE, .canonical = "aten::adaptive_avg_pool3d($0, $1)",
     .quantised = TSVM_AVERAGES_LEVELS},
    {"aten::adaptive_max_pool1d(Tensor self, int[1] output_size) -> (Tensor, Tensor)",
     op_adaptive_pool, 0, 1 | WITH_INDICES},
    {"aten::adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)",
     op_adaptive_pool, 0, 2 | WITH_INDICES},
    {"aten::adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)",
     op_adaptive_pool, 0, 3 | WITH_INDICES},
    {"aten::max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor",
     op_max_unpool, 0, 2},
    {"aten::max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] padding) -> Tensor",
     op_max_unpool, 0, 3},
    {0},
};
