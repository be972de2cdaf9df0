/* The convolution operators, which spell their arguments in three ways. */
#include "ops/library/dense/convolution.h"

#include "ops/tensor/copy.h"
#include "ops/tensor/views.h"

/* A variant is a form, plus SPATIAL(n) where the operator's name fixes the number of dimensions. */
enum { FORM_PLAIN, FORM_TRANSPOSED, FORM_GENERAL, FORM_COUNT };
#define SPATIAL(rank) (FORM_COUNT * (rank))

tsvm_status *tsvm_convolution_read(const tsvm_operator *op, const tsvm_value *args,
                                   tsvm_convolution *out) {
    const tsvm_tensor *weight = args[1].tensor;
    const tsvm_tensor *bias = tsvm_arg_optional_tensor(&(tsvm_op_call){.args = args}, 2);
    int form = op->variant % FORM_COUNT, rank = op->variant / FORM_COUNT;
    if (rank > 0)
        TSVM_TRY(tsvm_expect_rank(weight, "weight", rank + 2, rank + 2));
    tsvm_value lists[4] = {args[3], args[4], args[form == FORM_TRANSPOSED ? 7 : 5]};
    if (form == FORM_TRANSPOSED)
        lists[3] = args[5];
    else if (form == FORM_GENERAL && args[6].i)
        lists[3] = args[7];
    TSVM_TRY(tsvm_convolution_init(weight, bias, lists, args[form == FORM_GENERAL ? 8 : 6].i, out));
    out->batch_is_optional = rank > 0;
    return NULL;
}

static tsvm_status *op_convolution(tsvm_op_call *call) {
    tsvm_convolution conv;
    tsvm_tensor *out;
    TSVM_TRY(tsvm_convolution_read(call->op, call->args, &conv));
    TSVM_TRY(tsvm_convolve(call, &conv, tsvm_arg_tensor(call, 0), NULL, &out));
    return tsvm_return_tensor(call, out);
}

/* Time, batch and channels, with a weight of width, input channels and output channels. */
static tsvm_status *op_conv_tbc(tsvm_op_call *call) {
    tsvm_tensor *input = tsvm_arg_tensor(call, 0), *weight = tsvm_arg_tensor(call, 1), *out;
    TSVM_TRY(tsvm_expect_rank(input, "input", 3, 3));
    TSVM_TRY(tsvm_expect_rank(weight, "weight", 3, 3));
    TSVM_TRY(tsvm_movedim(call, input, 0, 2, &input));
    TSVM_TRY(tsvm_transpose(call, weight, 0, 2, &weight));
    tsvm_convolution conv;
    tsvm_value lists[4] = {tsvm_of_int(1), call->args[3], tsvm_of_int(1)};
    TSVM_TRY(tsvm_convolution_init(weight, tsvm_arg_tensor(call, 2), lists, 1, &conv));
    TSVM_TRY(tsvm_convolve(call, &conv, input, NULL, &out));
    TSVM_TRY(tsvm_movedim(call, out, 2, 0, &out));
    TSVM_TRY(tsvm_contiguous(call, out, &out));
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_convolution_ops[] = {
    {"aten::conv1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], SymInt[1] padding=[0], SymInt[1] dilation=[1], SymInt groups=1) -> Tensor",
     op_convolution, 0, SPATIAL(1), .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], str padding=\"valid\", SymInt[1] dilation=[1], SymInt groups=1) -> Tensor",
     op_convolution, 0, SPATIAL(1), .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv2d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, 1], SymInt[2] padding=[0, 0], SymInt[2] dilation=[1, 1], SymInt groups=1) -> Tensor",
     op_convolution, 0, SPATIAL(2), .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, 1], str padding=\"valid\", SymInt[2] dilation=[1, 1], SymInt groups=1) -> Tensor",
     op_convolution, 0, SPATIAL(2), .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv3d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, 1], SymInt[3] padding=[0, 0, 0], SymInt[3] dilation=[1, 1, 1], SymInt groups=1) -> Tensor",
     op_convolution, 0, SPATIAL(3), .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, 1], str padding=\"valid\", SymInt[3] dilation=[1, 1, 1], SymInt groups=1) -> Tensor",
     op_convolution, 0, SPATIAL(3), .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], SymInt[1] padding=[0], SymInt[1] output_padding=[0], SymInt groups=1, SymInt[1] dilation=[1]) -> Tensor",
     op_convolution, 0, FORM_TRANSPOSED + SPATIAL(1), .role = TSVM_IS_CONVOLUTION,
     .gives = TSVM_GIVES_WEIGHTED, .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, 1], SymInt[2] padding=[0, 0], SymInt[2] output_padding=[0, 0], SymInt groups=1, SymInt[2] dilation=[1, 1]) -> Tensor",
     op_convolution, 0, FORM_TRANSPOSED + SPATIAL(2), .role = TSVM_IS_CONVOLUTION,
     .gives = TSVM_GIVES_WEIGHTED, .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER},
    {"aten::conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, 1], SymInt[3] padding=[0, 0, 0], SymInt[3] output_padding=[0, 0, 0], SymInt groups=1, SymInt[3] dilation=[1, 1, 1]) -> Tensor",
     op_convolution, 0, FORM_TRANSPOSED + SPATIAL(3), .role = TSVM_IS_CONVOLUTION,
     .gives = TSVM_GIVES_WEIGHTED, .autocast = TSVM_AUTOCAST_LOWER_IN_EAGER},
    {"aten::convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups) -> Tensor",
     op_convolution, 0, FORM_GENERAL, .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::_convolution.deprecated(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, int[] output_padding, SymInt groups, bool benchmark, bool deterministic, bool cudnn_enabled) -> Tensor",
     op_convolution, 0, FORM_GENERAL, .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::_convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, bool benchmark, bool deterministic, bool cudnn_enabled, bool allow_tf32) -> Tensor",
     op_convolution, 0, FORM_GENERAL, .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED,
     .autocast = TSVM_AUTOCAST_LOWER},
    {"aten::_convolution_mode(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, str padding, SymInt[] dilation, SymInt groups) -> Tensor",
     op_convolution, .role = TSVM_IS_CONVOLUTION, .gives = TSVM_GIVES_WEIGHTED},
    {"aten::conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor", op_conv_tbc,
     .autocast = TSVM_AUTOCAST_LOWER},
    {0},
};
