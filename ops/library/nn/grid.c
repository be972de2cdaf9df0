/* grid_sampler and affine_grid_generator. */
#include "ops/library/nn/grid.h"

#include "ops/autograd/steps.h"
#include "ops/compute/primitives/primitives.h"
#include "ops/tensor/copy.h"
#include "ops/tensor/product/convolution.h"
#include "ops/tensor/record.h"
#include "ops/tensor/views.h"

/* The variant is the number of spatial dimensions, or 0 for either. */
static tsvm_status *check_sampling(const tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0), *grid = tsvm_arg_tensor(call, 1);
    int64_t filter = tsvm_arg_int(call, 2), padding = tsvm_arg_int(call, 3);
    int rank = call->op->variant;
    TSVM_TRY(tsvm_expect_rank(input, "input", rank ? rank + 2 : 4, rank ? rank + 2 : 5));
    TSVM_TRY(tsvm_expect_rank(grid, "grid", input->rank, input->rank));
    TSVM_TRY(tsvm_expect_floating(input, "input"));
    TSVM_TRY(tsvm_expect_dtype(grid, "grid", input->dtype));
    bool fits = grid->size[0] == input->size[0] && grid->size[grid->rank - 1] == input->rank - 2;
    for (int d = 2; d < input->rank; d++)
        fits &= input->size[d] > 0;
    if (!fits)
        return tsvm_error(
            TSVM_ERR_SHAPE,
            "expected images with pixels, and a grid of points for each, but got %s and %s",
            tsvm_show_sizes(input).text, tsvm_show_sizes(grid).text);
    int last_filter = input->rank == 4 ? TSVM_GRID_CUBIC : TSVM_GRID_NEAREST;
    if (filter < 0 || filter > last_filter || padding < 0 || padding > TSVM_GRID_REFLECTION)
        return tsvm_error(
            TSVM_ERR_VALUE,
            "expected an interpolation mode up to %d and a padding mode up to 2, but got %" PRId64
            " and %" PRId64,
            last_filter, filter, padding);
    return NULL;
}

tsvm_status *tsvm_sample_at(tsvm_op_call *call, tsvm_grid_sample job, tsvm_tensor *input,
                            tsvm_tensor *grid, tsvm_tensor **result) {
    if (tsvm_is_recording(call))
        return tsvm_grid_sample_in_steps(call, &job, input, grid, result);
    tsvm_tensor *out;
    tsvm_dtype dtype = input->dtype, wide = tsvm_compute_dtype(dtype);
    int64_t size[] = {input->size[0], input->size[1], grid->size[1], grid->size[2], grid->size[3]};
    TSVM_TRY(tsvm_cast(call, input, wide, &input));
    TSVM_TRY(tsvm_contiguous_as(call, grid, wide, &grid));
    TSVM_TRY(tsvm_empty(call, wide, input->rank, size, &out));
    if (tsvm_numel(out) > 0) {
        job.dtype = wide;
        job.rank = input->rank - 2;
        job.input = tsvm_ncdhw_of(input, job.rank);
        job.points = tsvm_numel(out) / (size[0] * size[1]);
        job.grid = tsvm_data(grid);
        job.out = tsvm_data(out);
        TSVM_TRY(tsvm_run_grid_sample(call, &job));
    }
    return tsvm_cast(call, out, dtype, result);
}

static tsvm_status *op_grid_sampler(tsvm_op_call *call) {
    TSVM_TRY(check_sampling(call));
    tsvm_grid_sample modes = {.filter = (tsvm_grid_filter)tsvm_arg_int(call, 2),
                              .padding = (tsvm_grid_padding)tsvm_arg_int(call, 3),
                              .align_corners = tsvm_arg_bool(call, 4)};
    tsvm_tensor *out;
    TSVM_TRY(tsvm_sample_at(call, modes, tsvm_arg_tensor(call, 0), tsvm_arg_tensor(call, 1), &out));
    return tsvm_return_tensor(call, out);
}

/* The centres of `count` pixels that span -1 to 1, as a vector. */
static tsvm_status *pixel_centres(tsvm_op_call *call, int64_t count, bool align_corners,
                                  tsvm_tensor **out) {
    TSVM_TRY(tsvm_empty_on_host(call, TSVM_FLOAT64, 1, &count, out));
    double *centres = tsvm_data(*out);
    for (int64_t i = 0; i < count; i++)
        centres[i] = count == 1 ? 0 : (double)(2 * i + 1 - count) / (double)(count - align_corners);
    return NULL;
}

/* Each point's x, y, perhaps z, and 1, times the transpose of theta. */
static tsvm_status *op_affine_grid(tsvm_op_call *call) {
    tsvm_tensor *theta = tsvm_arg_tensor(call, 0), *points, *part, *centres;
    tsvm_ints size;
    TSVM_TRY(tsvm_arg_ints(call, 1, &size));
    if (size.count != 4 && size.count != 5)
        return tsvm_error(TSVM_ERR_VALUE, "expected 4 or 5 sizes, but got %d", size.count);
    int rank = size.count - 2;
    TSVM_TRY(tsvm_expect_floating(theta, "theta"));
    TSVM_TRY(tsvm_expect_sizes(theta, "theta", 3, (int64_t[]){size.at[0], rank, rank + 1}));
    int64_t shape[] = {size.at[0], size.at[2], size.at[3], size.at[rank + 1], 0};
    shape[rank + 1] = rank + 1;
    TSVM_TRY(tsvm_full(call, theta->dtype, rank + 1, shape + 1, tsvm_of_int(1), &points));
    for (int axis = 0; axis < rank && tsvm_numel(points) > 0; axis++) {
        TSVM_TRY(pixel_centres(call, shape[rank - axis], tsvm_arg_bool(call, 2), &centres));
        TSVM_TRY(tsvm_select(call, points, rank, axis, &part));
        TSVM_TRY(tsvm_movedim(call, part, rank - 1 - axis, -1, &part));
        TSVM_TRY(tsvm_copy_into(call, part, centres));
    }
    TSVM_TRY(tsvm_flatten(call, points, 0, rank - 1, &points));
    TSVM_TRY(tsvm_transpose(call, theta, 1, 2, &theta));
    TSVM_TRY(tsvm_matmul(call, points, theta, &points));
    shape[rank + 1] = rank;
    TSVM_TRY(tsvm_reshape(call, points, rank + 2, shape, &points));
    return tsvm_return_tensor(call, points);
}

const tsvm_op_def tsvm_grid_ops[] = {
    {"aten::grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor",
     op_grid_sampler, .quantised = TSVM_AVERAGES_STEPS},
    {"aten::grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor",
     op_grid_sampler, 0, 2, .quantised = TSVM_AVERAGES_STEPS},
    {"aten::grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor",
     op_grid_sampler, 0, 3},
    {"aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor",
     op_affine_grid},
    {0},
};
