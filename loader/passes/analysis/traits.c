/* The table of operators' traits. */
#include "loader/passes/analysis/traits.h"

// clang-format off
#define ELEMENTWISE(name) {"aten::" name, TSVM_IS_OTHER, TSVM_GIVES_BROADCAST, TSVM_LAYOUT_FOLLOWS}
#define BY_CHANNEL(name) {"aten::" name, TSVM_IS_OTHER, TSVM_GIVES_SAME, TSVM_LAYOUT_FOLLOWS}

/* The first row that names an operator counts. Rules check the types of the arguments, since a name
 * such as aten::add also serves numbers and lists. */
static const tsvm_traits table[] = {
    {"aten::dim", TSVM_IS_DIM},
    {"prim::dtype", TSVM_IS_DTYPE},
    {"aten::size.int", TSVM_IS_SIZE},
    {"aten::size", TSVM_IS_SIZES},
    {"prim::shape", TSVM_IS_SIZES},
    {"prim::device", TSVM_IS_DEVICE},
    {"prim::is_nested", TSVM_IS_SAME_FOR_ALL},
    {"prim::requires_grad", TSVM_IS_SAME_FOR_ALL},
    {"prim::is_sparse", TSVM_IS_SAME_FOR_ALL},
    {"prim::is_quantized", TSVM_IS_SAME_FOR_ALL},
    {"prim::is_mkldnn", TSVM_IS_SAME_FOR_ALL},
    {"aten::numel", TSVM_IS_QUESTION},
    {"aten::len.Tensor", TSVM_IS_QUESTION},
    {"aten::is_floating_point", TSVM_IS_QUESTION},

    {"aten::len.t", TSVM_IS_LENGTH},
    {"aten::len.any", TSVM_IS_LENGTH},
    {"aten::__getitem__.t", TSVM_IS_GET_ITEM},
    {"aten::append.t", TSVM_IS_APPEND},
    {"aten::__is__", TSVM_IS_SAME},
    {"aten::__isnot__", TSVM_IS_NOT_SAME},
    {"aten::eq.int", TSVM_IS_EQUAL_INT},
    {"aten::ne.int", TSVM_IS_UNEQUAL_INT},
    {"aten::__not__", TSVM_IS_NOT},
    {"prim::NumToTensor.Scalar", TSVM_IS_NUMBER_TO_TENSOR},
    {"aten::Int.Tensor", TSVM_IS_TENSOR_TO_NUMBER},
    {"aten::IntImplicit", TSVM_IS_TENSOR_TO_NUMBER},
    {"aten::ScalarImplicit", TSVM_IS_TENSOR_TO_NUMBER},
    {"aten::dropout", TSVM_IS_DROPOUT, TSVM_GIVES_SAME},
    {"aten::feature_dropout", TSVM_IS_DROPOUT, TSVM_GIVES_SAME},
    {"aten::alpha_dropout", TSVM_IS_DROPOUT, TSVM_GIVES_SAME},
    {"aten::feature_alpha_dropout", TSVM_IS_DROPOUT, TSVM_GIVES_SAME},
    {"aten::to.dtype", TSVM_IS_TO_DTYPE, TSVM_GIVES_SAME_RANK},
    {"aten::to", TSVM_IS_OTHER, TSVM_GIVES_SAME_RANK},
    {"aten::type_as", TSVM_IS_OTHER, TSVM_GIVES_SAME_RANK},

    {"aten::conv1d", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::conv2d", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::conv3d", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::conv_transpose1d", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::conv_transpose2d", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::conv_transpose3d", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::convolution", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::_convolution", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::_convolution_mode", TSVM_IS_CONVOLUTION, TSVM_GIVES_WEIGHTED},
    {"aten::linear", TSVM_IS_LINEAR, TSVM_GIVES_WEIGHTED},
    {"aten::matmul", TSVM_IS_MATMUL, TSVM_GIVES_SAME_DTYPE},
    {"aten::mm", TSVM_IS_MATMUL, TSVM_GIVES_SAME_DTYPE},
    {"aten::addmm", TSVM_IS_ADDMM},
    {"aten::batch_norm", TSVM_IS_BATCH_NORM, TSVM_GIVES_SAME, TSVM_LAYOUT_FOLLOWS},
    {"aten::layer_norm", TSVM_IS_LAYER_NORM, TSVM_GIVES_SAME},
    {"aten::instance_norm", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::softmax", TSVM_IS_SOFTMAX, TSVM_GIVES_SAME_RANK},
    {"aten::scaled_dot_product_attention", TSVM_IS_OTHER, TSVM_GIVES_SAME_DTYPE},
    {"aten::_native_multi_head_attention", TSVM_IS_MULTI_HEAD, TSVM_GIVES_SAME},
    {"aten::_transformer_encoder_layer_fwd", TSVM_IS_ENCODER_LAYER, TSVM_GIVES_SAME},
    {"aten::gru_cell", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::lstm_cell", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::lstm.input", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::gru.input", TSVM_IS_OTHER, TSVM_GIVES_SAME},

    {"aten::cat", TSVM_IS_CAT, TSVM_GIVES_JOINED, TSVM_LAYOUT_FOLLOWS},
    {"aten::view", TSVM_IS_VIEW, TSVM_GIVES_LISTED_SIZES},
    {"aten::reshape", TSVM_IS_VIEW, TSVM_GIVES_LISTED_SIZES},
    {"aten::expand", TSVM_IS_OTHER, TSVM_GIVES_LISTED_SIZES},
    {"aten::permute", TSVM_IS_OTHER, TSVM_GIVES_LISTED_SIZES},
    {"aten::transpose", TSVM_IS_TRANSPOSE, TSVM_GIVES_SAME},
    {"aten::contiguous", TSVM_IS_CONTIGUOUS, TSVM_GIVES_SAME},
    {"aten::t", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::clone", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::detach", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"prim::data", TSVM_IS_OTHER, TSVM_GIVES_SAME},
    {"aten::slice.Tensor", TSVM_IS_SLICE, TSVM_GIVES_SAME, TSVM_LAYOUT_NARROWS},
    {"aten::narrow", TSVM_IS_OTHER, TSVM_GIVES_SAME, TSVM_LAYOUT_NARROWS},
    {"aten::chunk", TSVM_IS_OTHER, TSVM_GIVES_UNKNOWN, TSVM_LAYOUT_NARROWS},
    {"aten::split", TSVM_IS_OTHER, TSVM_GIVES_UNKNOWN, TSVM_LAYOUT_NARROWS},
    {"aten::split_with_sizes", TSVM_IS_OTHER, TSVM_GIVES_UNKNOWN, TSVM_LAYOUT_NARROWS},
    {"aten::unsqueeze", TSVM_IS_OTHER, TSVM_GIVES_ONE_MORE},
    {"aten::select.int", TSVM_IS_SELECT, TSVM_GIVES_ONE_FEWER},
    {"aten::squeeze", TSVM_IS_OTHER, TSVM_GIVES_SAME_DTYPE},
    {"aten::flatten", TSVM_IS_OTHER, TSVM_GIVES_SAME_DTYPE},
    {"aten::unflatten", TSVM_IS_OTHER, TSVM_GIVES_SAME_DTYPE},
    {"aten::mean.dim", TSVM_IS_OTHER, TSVM_GIVES_UNKNOWN, TSVM_LAYOUT_FOLLOWS},

    {"aten::add", TSVM_IS_ADD, TSVM_GIVES_BROADCAST, TSVM_LAYOUT_FOLLOWS},
    {"aten::sub", TSVM_IS_SUB, TSVM_GIVES_BROADCAST, TSVM_LAYOUT_FOLLOWS},
    {"aten::mul", TSVM_IS_MUL, TSVM_GIVES_BROADCAST, TSVM_LAYOUT_FOLLOWS},
    {"aten::div", TSVM_IS_DIV, TSVM_GIVES_BROADCAST, TSVM_LAYOUT_FOLLOWS},
    {"aten::floor_divide", TSVM_IS_FLOOR_DIV, TSVM_GIVES_BROADCAST, TSVM_LAYOUT_FOLLOWS},
    ELEMENTWISE("rsub"), ELEMENTWISE("neg"), ELEMENTWISE("abs"), ELEMENTWISE("pow"),
    ELEMENTWISE("sqrt"), ELEMENTWISE("rsqrt"), ELEMENTWISE("exp"), ELEMENTWISE("log"),
    ELEMENTWISE("log1p"), ELEMENTWISE("square"), ELEMENTWISE("sin"), ELEMENTWISE("cos"),
    ELEMENTWISE("maximum"), ELEMENTWISE("minimum"), ELEMENTWISE("clamp"), ELEMENTWISE("clamp_min"),
    ELEMENTWISE("clamp_max"), ELEMENTWISE("relu"), ELEMENTWISE("relu6"), ELEMENTWISE("hardtanh"),
    ELEMENTWISE("leaky_relu"), ELEMENTWISE("elu"), ELEMENTWISE("selu"), ELEMENTWISE("celu"),
    ELEMENTWISE("gelu"), ELEMENTWISE("silu"), ELEMENTWISE("mish"), ELEMENTWISE("sigmoid"),
    ELEMENTWISE("tanh"), ELEMENTWISE("hardswish"), ELEMENTWISE("hardsigmoid"),
    ELEMENTWISE("softplus"),

    BY_CHANNEL("prelu"), BY_CHANNEL("group_norm"), BY_CHANNEL("max_pool1d"),
    BY_CHANNEL("max_pool2d"), BY_CHANNEL("max_pool3d"), BY_CHANNEL("avg_pool1d"),
    BY_CHANNEL("avg_pool2d"), BY_CHANNEL("avg_pool3d"), BY_CHANNEL("adaptive_avg_pool1d"),
    BY_CHANNEL("adaptive_avg_pool2d"), BY_CHANNEL("adaptive_avg_pool3d"),
    BY_CHANNEL("upsample_nearest1d"),
    BY_CHANNEL("upsample_nearest2d"), BY_CHANNEL("upsample_nearest3d"),
    BY_CHANNEL("upsample_linear1d"), BY_CHANNEL("upsample_bilinear2d"),
    BY_CHANNEL("upsample_bicubic2d"), BY_CHANNEL("upsample_trilinear3d"), BY_CHANNEL("pad"),
    BY_CHANNEL("constant_pad_nd"), BY_CHANNEL("reflection_pad1d"), BY_CHANNEL("reflection_pad2d"),
    BY_CHANNEL("replication_pad1d"), BY_CHANNEL("replication_pad2d"),

    {"tsvm::conv", TSVM_IS_FUSED_CONV},
    {"tsvm::cat_channels", TSVM_IS_FUSED_CAT},
    {"tsvm::chain", TSVM_IS_RELAYABLE, TSVM_GIVES_UNKNOWN, TSVM_LAYOUT_FOLLOWS},
    {"tsvm::shuffle_channels", TSVM_IS_RELAYABLE, TSVM_GIVES_UNKNOWN, TSVM_LAYOUT_FOLLOWS},
};
// clang-format on

bool tsvm_op_is_named(const tsvm_operator *op, const char *name) {
    const char *rest = op->schema.full_name;
    for (; *name; name++, rest++)
        if (*name != *rest)
            return false;
    rest += rest[0] == '_' && op->written == 1;
    return rest[0] == '\0' || rest[0] == '.';
}

const tsvm_traits *tsvm_find_traits(const tsvm_operator *op) {
    static const tsvm_traits none = {""};
    /* This overload reinterprets bytes, and shares only its name with the one that takes sizes. */
    if (op->custom || tsvm_op_is_named(op, "aten::view.dtype"))
        return &none;
    for (size_t i = 0; i < TSVM_COUNT_OF(table); i++)
        if (tsvm_op_is_named(op, table[i].name))
            return &table[i];
    return &none;
}
