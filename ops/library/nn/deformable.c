/* torchvision's deform_conv2d: a grid sampling at each tap, and then a matrix product. */
#include "ops/library/nn/expression.h"
#include "ops/library/nn/grid.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/convolution.h"
#include "vm/value/containers.h"

enum { INPUT, WEIGHT, OFFSET, MASK, BIAS, STRIDES, GROUPS = 11, OFFSET_GROUPS, USE_MASK };

typedef struct {
    tsvm_convolution conv;
    tsvm_ints shape; /* of the result */
    int64_t offset_groups, taps;
    tsvm_dtype dtype; /* to compute in */
} deformation;

static tsvm_status *read_geometry(tsvm_op_call *call, tsvm_convolution *conv) {
    tsvm_value lists[4] = {0};
    for (int i = 0; i < 3; i++) {
        int64_t pair[] = {tsvm_arg_int(call, STRIDES + 2 * i),
                          tsvm_arg_int(call, STRIDES + 2 * i + 1)};
        TSVM_TRY(tsvm_list_of_ints(pair, 2, &lists[i]));
        TSVM_TRY(tsvm_exec_hold(call->exec, lists[i].ref));
    }
    TSVM_TRY(tsvm_expect_rank(tsvm_arg_tensor(call, WEIGHT), "weight", 4, 4));
    return tsvm_convolution_init(tsvm_arg_tensor(call, WEIGHT), tsvm_arg_tensor(call, BIAS), lists,
                                 tsvm_arg_int(call, GROUPS), conv);
}

static tsvm_status *read_deformation(tsvm_op_call *call, deformation *out) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, INPUT);
    TSVM_TRY(read_geometry(call, &out->conv));
    TSVM_TRY(tsvm_convolution_shape(&out->conv, input, &out->shape));
    TSVM_TRY(tsvm_expect_floating(input, "input"));
    out->dtype = tsvm_compute_dtype(input->dtype);
    out->taps = out->conv.weight->size[2] * out->conv.weight->size[3];
    out->offset_groups = tsvm_arg_int(call, OFFSET_GROUPS);
    if (out->offset_groups < 1 || out->offset_groups > input->size[1] ||
        input->size[1] % out->offset_groups != 0)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected offset groups that divide the channels of %s, but got %" PRId64,
                          tsvm_show_sizes(input).text, out->offset_groups);
    int64_t size[] = {input->size[0], out->offset_groups * out->taps, out->shape.at[2],
                      out->shape.at[3]};
    if (tsvm_arg_bool(call, USE_MASK))
        TSVM_TRY(tsvm_expect_sizes(tsvm_arg_tensor(call, MASK), "mask", 4, size));
    size[1] *= 2;
    return tsvm_expect_sizes(tsvm_arg_tensor(call, OFFSET), "offset", 4, size);
}

/* Where the taps fall along y, which is axis 0, or x, as a grid holds it. `offsets` are
 * [images, kernel height, kernel width, 2, height, width]. */
static tsvm_status *tap_positions(tsvm_op_call *call, const deformation *deform,
                                  const tsvm_tensor *offsets, int axis, tsvm_tensor **out) {
    const tsvm_conv_geometry *geometry = &deform->conv.geometry;
    tsvm_tensor *starts, *taps, *shifts;
    TSVM_TRY(tsvm_select(call, offsets, 3, axis, &shifts));
    TSVM_TRY(tsvm_arange(call, -geometry->padding[1 + axis], geometry->stride[1 + axis],
                         shifts->size[3 + axis], &starts));
    TSVM_TRY(tsvm_arange(call, 0, geometry->dilation[1 + axis], shifts->size[1 + axis], &taps));
    TSVM_TRY(tsvm_reshape(call, starts, 2 - axis, (int64_t[]){-1, 1}, &starts));
    TSVM_TRY(tsvm_reshape(call, taps, 4 - axis, (int64_t[]){-1, 1, 1, 1}, &taps));
    double size = (double)tsvm_arg_tensor(call, INPUT)->size[2 + axis];
    tsvm_expression e = {call};
    tsvm_value pixels = TSVM_APPLY(&e, ADD, tsvm_of_tensor(starts), tsvm_of_tensor(taps));
    pixels = TSVM_APPLY(&e, ADD, tsvm_of_tensor(shifts), pixels);
    pixels = TSVM_APPLY(&e, SUB, pixels, tsvm_of_float((size - 1) / 2));
    return tsvm_expression_finish(&e, TSVM_APPLY(&e, DIV, pixels, tsvm_of_float(size / 2)), out);
}

/* Gives [batch * offset groups, channels of each, taps, pixels]. */
static tsvm_status *sample_taps(tsvm_op_call *call, const deformation *deform, tsvm_tensor **out) {
    tsvm_tensor *input, *offsets, *positions[2], *grid, *mask;
    const int64_t *kernel = deform->conv.weight->size + 2, *made = deform->shape.at + 2;
    int64_t images = deform->shape.at[0] * deform->offset_groups;
    TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, OFFSET), deform->dtype, &offsets));
    TSVM_TRY(tsvm_reshape(call, offsets, 6,
                          (int64_t[]){images, kernel[0], kernel[1], 2, made[0], made[1]},
                          &offsets));
    for (int axis = 0; axis < 2; axis++)
        TSVM_TRY(tap_positions(call, deform, offsets, axis, &positions[axis]));
    TSVM_TRY(tsvm_stack(call,
                        (tsvm_value[]){tsvm_of_tensor(positions[1]), tsvm_of_tensor(positions[0])},
                        2, -1, &grid));
    TSVM_TRY(tsvm_reshape(call, grid, 4, (int64_t[]){images, deform->taps, -1, 2}, &grid));
    TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, INPUT), deform->dtype, &input));
    TSVM_TRY(tsvm_reshape(call, input, 4, (int64_t[]){images, -1, input->size[2], input->size[3]},
                          &input));
    TSVM_TRY(
        tsvm_sample_at(call, (tsvm_grid_sample){.filter = TSVM_GRID_LINEAR}, input, grid, out));
    if (!tsvm_arg_bool(call, USE_MASK))
        return NULL;
    TSVM_TRY(tsvm_cast(call, tsvm_arg_tensor(call, MASK), deform->dtype, &mask));
    TSVM_TRY(tsvm_reshape(call, mask, 4, (int64_t[]){images, 1, deform->taps, -1}, &mask));
    return tsvm_binary(call, TSVM_MAP_MUL, *out, mask, out);
}

static tsvm_status *op_deform_conv2d(tsvm_op_call *call) {
    deformation deform;
    tsvm_tensor *columns, *weight, *bias, *out;
    TSVM_TRY(read_deformation(call, &deform));
    const int64_t *shape = deform.shape.at, groups = deform.conv.geometry.groups;
    if (shape[0] == 0) {
        TSVM_TRY(tsvm_empty(call, deform.conv.weight->dtype, 4, shape, &out));
        return tsvm_return_tensor(call, out);
    }
    TSVM_TRY(sample_taps(call, &deform, &columns));
    TSVM_TRY(tsvm_reshape(call, columns, 4, (int64_t[]){shape[0], groups, -1, columns->size[3]},
                          &columns));
    TSVM_TRY(tsvm_cast(call, deform.conv.weight, deform.dtype, &weight));
    TSVM_TRY(tsvm_reshape(call, weight, 3, (int64_t[]){groups, shape[1] / groups, -1}, &weight));
    TSVM_TRY(tsvm_matmul(call, weight, columns, &out));
    TSVM_TRY(tsvm_reshape(call, out, 4, shape, &out));
    TSVM_TRY(tsvm_reshape(call, deform.conv.bias, 3, (int64_t[]){-1, 1, 1}, &bias));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, out, bias, &out));
    TSVM_TRY(tsvm_cast(call, out, deform.conv.weight->dtype, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_deformable_ops[] = {
    {"torchvision::deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, SymInt stride_h, SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt dilation_w, SymInt groups, SymInt offset_groups, bool use_mask) -> Tensor",
     op_deform_conv2d},
    {0},
};
