/* The operators of weight-only quantisation. On the CPU, the optimiser packs their constant weights
 * instead: see loader/passes/simplify/narrow_weights.c. */
#include "ops/library/dense/weight_only.h"

#include "ops/tensor/map.h"
#include "ops/tensor/movement.h"
#include "ops/tensor/product/matmul.h"

/* Splits each dimension into its blocks and their elements, and leaves out what has size 1. */
static tsvm_status *split_into_blocks(const tsvm_tensor *input, const tsvm_ints *block,
                                      tsvm_ints *elements, tsvm_ints *blocks) {
    elements->count = blocks->count = 0;
    for (int d = 0; d < input->rank; d++) {
        int64_t size = input->size[d], each = block->count == input->rank ? block->at[d] : -1;
        if (each != size && (each < 1 || size % each != 0))
            return tsvm_error(TSVM_ERR_SHAPE, "expected a block_size that divides %s, but got %s",
                              tsvm_show_sizes(input).text,
                              tsvm_show_ints(block->at, block->count).text);
        if (each != size) {
            elements->at[elements->count++] = size / each;
            blocks->at[blocks->count++] = size / each;
        }
        if (each != 1) {
            elements->at[elements->count++] = each;
            blocks->at[blocks->count++] = 1;
        }
    }
    return NULL;
}

static tsvm_status *op_dequantise_blocks(tsvm_op_call *call) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    tsvm_tensor *scale = tsvm_arg_tensor(call, 2), *zero = tsvm_arg_optional_tensor(call, 3), *out;
    tsvm_ints block, elements, blocks;
    tsvm_dtype dtype;
    TSVM_TRY(tsvm_arg_dtype(call, 7, TSVM_FLOAT32, &dtype));
    if (tsvm_compute_dtype(dtype) != TSVM_FLOAT32)
        return tsvm_error(TSVM_ERR_TYPE,
                          "expected an output_dtype of float32 or a half type, but got %s",
                          tsvm_dtype_name(dtype));
    TSVM_TRY(tsvm_arg_ints(call, 1, &block));
    TSVM_TRY(split_into_blocks(input, &block, &elements, &blocks));
    TSVM_TRY(tsvm_reshape(call, input, elements.count, elements.at, &out));
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    if (zero) {
        TSVM_TRY(tsvm_reshape(call, zero, blocks.count, blocks.at, &zero));
        TSVM_TRY(tsvm_cast(call, zero, dtype, &zero));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_SUB, out, zero, &out));
    }
    TSVM_TRY(tsvm_reshape(call, scale, blocks.count, blocks.at, &scale));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, out, scale, &out));
    TSVM_TRY(tsvm_reshape(call, out, input->rank, input->size, &out));
    TSVM_TRY(tsvm_cast(call, out, dtype, &out));
    return tsvm_return_tensor(call, out);
}

/* The weight is float32, and the result is rounded once. */
static tsvm_status *return_product(tsvm_op_call *call, const tsvm_tensor *weight,
                                   const tsvm_tensor *scales) {
    const tsvm_tensor *input = tsvm_arg_tensor(call, 0);
    TSVM_TRY(tsvm_expect_rank(input, "the input", 2, 2));
    if (tsvm_compute_dtype(input->dtype) != TSVM_FLOAT32)
        return tsvm_error(TSVM_ERR_TYPE, "expected an input of float32 or a half type, but got %s",
                          tsvm_dtype_name(input->dtype));
    TSVM_TRY(tsvm_expect_dtype(scales, "the scales", input->dtype));
    tsvm_tensor *out;
    TSVM_TRY(tsvm_cast(call, input, TSVM_FLOAT32, &out));
    TSVM_TRY(tsvm_linear(call, out, weight, NULL, &out));
    TSVM_TRY(tsvm_cast(call, out, input->dtype, &out));
    return tsvm_return_tensor(call, out);
}

static tsvm_status *op_int8_product(tsvm_op_call *call) {
    tsvm_tensor *weight = tsvm_arg_tensor(call, 1), *scales = tsvm_arg_tensor(call, 2);
    TSVM_TRY(tsvm_expect_rank(weight, "the weight", 2, 2));
    TSVM_TRY(tsvm_expect_dtype(weight, "the weight", TSVM_INT8));
    TSVM_TRY(tsvm_expect_sizes(scales, "the scales", 1, weight->size));
    TSVM_TRY(tsvm_unsqueeze(call, scales, 1, &scales));
    TSVM_TRY(tsvm_cast(call, weight, TSVM_FLOAT32, &weight));
    TSVM_TRY(tsvm_binary(call, TSVM_MAP_MUL, weight, scales, &weight));
    return return_product(call, weight, scales);
}

static tsvm_nibbles layout_on_this_processor(int64_t columns) {
#ifdef __x86_64__
    bool has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq");
    return (tsvm_nibbles){has_avx512 ? 64 : 32, __builtin_cpu_supports("avx2"), columns};
#else
    return (tsvm_nibbles){16, false, columns};
#endif
}

tsvm_status *tsvm_read_int4_weight(const tsvm_tensor *weight, int64_t group_size,
                                   const tsvm_tensor *scales_and_zeros, tsvm_nibbles *out) {
    TSVM_TRY(tsvm_expect_rank(weight, "the weight", 2, 2));
    TSVM_TRY(tsvm_expect_dtype(weight, "the weight", TSVM_UINT8));
    int64_t rows = weight->size[0], columns = 2 * weight->size[1];
    if (group_size != 32 && group_size != 64 && group_size != 128 && group_size != 256)
        return tsvm_error(TSVM_ERR_VALUE,
                          "expected a group size of 32, 64, 128 or 256, but got %" PRId64,
                          group_size);
    if (rows % 16 != 0 || columns % group_size != 0 || !tsvm_is_contiguous(weight))
        return tsvm_error(
            TSVM_ERR_SHAPE,
            "expected a contiguous weight with whole groups, and rows in sixteens, but got %s",
            tsvm_show_sizes(weight).text);
    *out = layout_on_this_processor(columns);
    return tsvm_expect_sizes(scales_and_zeros, "the scales and zeros", 3,
                             (int64_t[]){columns / group_size, rows, 2});
}

/* `count` blocks of `each` rows, from row `first` on, as a matrix of nibbles. */
static tsvm_status *unpack_blocks(tsvm_op_call *call, const tsvm_nibbles *layout, int64_t first,
                                  int64_t count, int64_t each, tsvm_value *out) {
    tsvm_tensor *bytes, *low, *high, *both;
    TSVM_TRY(tsvm_narrow(call, tsvm_arg_tensor(call, 1), 0, first, count * each, &bytes));
    TSVM_TRY(tsvm_reshape(call, bytes, 3, (int64_t[]){count, layout->columns, each / 2}, &bytes));
    TSVM_TRY(tsvm_transpose(call, bytes, 1, 2, &bytes));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_BITWISE_AND, bytes, tsvm_of_int(15), &low));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_BITWISE_RIGHT_SHIFT, bytes, tsvm_of_int(4), &high));
    tsvm_value halves[] = {tsvm_of_tensor(low), tsvm_of_tensor(high)};
    TSVM_TRY(
        tsvm_stack(call, halves, 2, layout->split && each == layout->block_rows ? 1 : 2, &both));
    TSVM_TRY(tsvm_reshape(call, both, 2, (int64_t[]){count * each, layout->columns}, &both));
    *out = tsvm_of_tensor(both);
    return NULL;
}

static tsvm_status *op_int4_product(tsvm_op_call *call) {
    tsvm_tensor *weight = tsvm_arg_tensor(call, 1), *pairs = tsvm_arg_tensor(call, 3), *part;
    tsvm_nibbles layout = {1};
    int64_t group_size = tsvm_arg_int(call, 2);
    TSVM_TRY(tsvm_read_int4_weight(weight, group_size, pairs, &layout));
    int64_t rows = weight->size[0], rest = rows % layout.block_rows;
    tsvm_value parts[2];
    TSVM_TRY(
        unpack_blocks(call, &layout, 0, rows / layout.block_rows, layout.block_rows, &parts[0]));
    TSVM_TRY(unpack_blocks(call, &layout, rows - rest, 1, rest, &parts[1]));
    TSVM_TRY(tsvm_cat(call, parts, 2, 0, &weight));
    TSVM_TRY(tsvm_reshape(call, weight, 3, (int64_t[]){rows, pairs->size[0], group_size}, &weight));
    TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, weight, tsvm_of_float(8), &weight));
    TSVM_TRY(tsvm_transpose(call, pairs, 0, 1, &pairs));
    for (int i = 0; i < 2; i++) {
        TSVM_TRY(tsvm_narrow(call, pairs, 2, i, 1, &part));
        TSVM_TRY(tsvm_binary(call, i == 0 ? TSVM_MAP_MUL : TSVM_MAP_ADD, weight, part, &weight));
    }
    TSVM_TRY(tsvm_flatten(call, weight, 1, 2, &weight));
    return return_product(call, weight, pairs);
}

// clang-format off
const tsvm_op_def tsvm_weight_only_ops[] = {
    {"torchao::dequantize_affine(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, ScalarType input_dtype @operand, Scalar? quant_min=None, Scalar? quant_max=None, ScalarType output_dtype=6) -> Tensor",
     op_dequantise_blocks, .role = TSVM_IS_DEQUANTISE_BLOCKS},
    {"aten::_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor", op_int8_product,
     .role = TSVM_IS_INT8_PRODUCT},
    {"aten::_weight_int4pack_mm_for_cpu(Tensor self, Tensor mat2, int qGroupSize, Tensor qScaleAndZeros) -> Tensor",
     op_int4_product, .role = TSVM_IS_INT4_PRODUCT},
    {0},
};
// clang-format on
