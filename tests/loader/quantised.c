/* Quantised models and tensors, through the public API. tests/fixtures/make_quantised.py records
 * PyTorch's answers for the operators. */
#include "tests/support/recorded.h"
#include "tests/support/scratch.h"
#include "tests/support/script.h"
#include "tsvm_dlpack.h"

TestSuite(quantised, .init = scratch_enter, .fini = scratch_leave);

static const double scales[] = {0.5, 2}, zero_points[] = {-1, 3};

/* [[-2, 1], [2, 8]] by row. */
static tsvm_value *new_matrix(int axis, size_t count) {
    tsvm_value *levels, *quantised;
    OK(tsvm_value_new_tensor(TSVM_INT8, (int64_t[]){2, 2}, 2, (int8_t[]){-5, 1, 4, 7}, &levels));
    OK(tsvm_value_new_quantised(levels, axis, scales, zero_points, count, &quantised));
    tsvm_value_free(levels);
    return quantised;
}

static void expect_matrix(const tsvm_value *matrix, int wanted_axis, const float *wanted) {
    float values[4];
    int64_t levels[4];
    const double *got_scales, *got_zero_points;
    size_t count;
    int axis;
    cr_assert_eq(tsvm_value_dtype(matrix), TSVM_QINT8);
    OK(tsvm_value_get_quantisation(matrix, &axis, &got_scales, &got_zero_points, &count));
    cr_assert(axis == wanted_axis && count == (axis < 0 ? 1U : 2U));
    cr_assert(got_scales[count - 1] == scales[count - 1] && got_zero_points[0] == zero_points[0]);
    OK(tsvm_value_read(matrix, TSVM_FLOAT32, values, 4));
    OK(tsvm_value_read(matrix, TSVM_INT64, levels, 4));
    for (size_t i = 0; i < 4; i++)
        cr_assert_eq(values[i], wanted[i]);
    cr_assert(levels[0] == -5 && levels[3] == 7);
}

Test(quantised, tensors_keep_their_parameters_in_copies_and_files) {
    static const float wanted[3][4] = {{-2, 1, 2.5F, 4}, {-2, 1, 2, 8}, {-2, -4, 2.5F, 8}};
    for (int axis = -1; axis < 2; axis++) {
        tsvm_value *values[3] = {new_matrix(axis, axis < 0 ? 1 : 2)};
        OK(tsvm_value_clone(values[0], &values[1]));
        OK(tsvm_value_save(values[0], "matrix.pt"));
        OK(tsvm_value_load("matrix.pt", &values[2]));
        for (size_t i = 0; i < 3; i++) {
            expect_matrix(values[i], axis, wanted[axis + 1]);
            tsvm_value_free(values[i]);
        }
    }
}

Test(quantised, parameters_must_suit_the_levels) {
    tsvm_value *levels, *floats, *out, *matrix = new_matrix(0, 2);
    struct DLManagedTensorVersioned *lent;
    const double *numbers;
    OK(tsvm_value_new_tensor(TSVM_UINT8, (int64_t[]){2}, 1, NULL, &levels));
    OK(tsvm_value_new_tensor(TSVM_FLOAT32, NULL, 0, NULL, &floats));
    FAILS(tsvm_value_new_quantised(levels, -1, scales, zero_points, 1, &out), TSVM_ERR_VALUE,
          "zero point from 0 to 255, but got -1");
    FAILS(tsvm_value_new_quantised(levels, 0, scales, scales, 1, &out), TSVM_ERR_SHAPE,
          "expected 2 scales");
    FAILS(tsvm_value_new_quantised(levels, 1, scales, scales, 2, &out), TSVM_ERR_INDEX, "no axis");
    FAILS(tsvm_value_new_quantised(floats, -1, scales, scales, 1, &out), TSVM_ERR_TYPE, "levels");
    FAILS(tsvm_value_new_quantised(matrix, -1, scales, scales, 1, &out), TSVM_ERR_TYPE, "levels");
    FAILS(tsvm_value_new_tensor(TSVM_QUINT8, NULL, 0, NULL, &out), TSVM_ERR_ARGUMENT, "scales");
    FAILS(tsvm_value_get_quantisation(levels, &(int){0}, &numbers, &numbers, &(size_t){0}),
          TSVM_ERR_TYPE, "expected a quantised tensor");
    FAILS(tsvm_value_to_dlpack(matrix, &lent), TSVM_ERR_UNSUPPORTED, "quantised");
    tsvm_value_free(levels);
    tsvm_value_free(floats);
    tsvm_value_free(matrix);
}

static void replay_converted(const char *name, const char *const *options) {
    if (strncmp(name, "quantised", strlen("quantised")) != 0)
        return;
    tsvm_module *module = recorded_open(name, NULL);
    OK(tsvm_module_save(module, "model.tsvm", options));
    tsvm_module_free(module);
    OK(tsvm_module_open("model.tsvm", NULL, &module));
    recorded_replay_on(module, name);
    tsvm_module_free(module);
}

Test(quantised, models_survive_conversion) {
    recorded_for_each(replay_converted, NULL);
    replay_converted("quantised_static", (const char *[]){"compress=true", NULL});
}

#define Q "q = torch.quantize_per_tensor(torch.tensor([[1., -2.]]), 0.5, 8, 13)\n"
#define W "w = torch.quantize_per_channel(torch.eye(2), torch.ones([2]), torch.tensor([0, 0]), "

Test(quantised, only_rows_with_a_rule_take_such_tensors) {
    expect_error(Q "return torch.exp(q)", "aten::exp is not supported where 'self' is a quantised");
    expect_error(Q "return torch.to(q, 6)", "another dtype only by dequantize");
    expect_error(Q "return torch.cat([q, torch.int_repr(q)])", "all the tensors of a list");
    expect_error(Q "return torch.copy_(torch.ones([1, 2]), q)", "'self' must be quantised");
    expect_error(W "0, 12)\nreturn torch.flip(w, [0])", "quantised per channel");
    expect_error("return torch.zeros([1], dtype=13)", "only with a scale and a zero point");
    expect_error("return torch.quantize_per_tensor(torch.ones([1]), 1., 0, 0)", "quantised dtype");
}

Test(quantised, text_shows_the_real_values) {
    expect_result(Q "return torch.format('{}', q)",
                  " 1 -2\n[ QuantizedCPUQUInt8Type{1,2}, qscheme: per_tensor_affine, scale: 0.5, "
                  "zero_point: 8 ]");
}

Test(quantised, a_write_to_an_argument_gives_it_the_new_scale) {
    script_model model = {.attributes = "kept : Optional[Tensor]",
                          .setup = "self.kept = None",
                          .methods = "def forward(self, x: Tensor) -> NoneType:\n"
                                     "  self.kept = x\n"
                                     "  torch.hardsigmoid_(x)"};
    tsvm_module *module = script_open(model);
    tsvm_context *context;
    tsvm_value *matrix = new_matrix(-1, 1);
    float values[4];
    OK(tsvm_context_new(module, NULL, &context));
    cr_assert_str_eq(script_call(module, context, NULL, &matrix, 1), "None");
    OK(tsvm_value_read(matrix, TSVM_FLOAT32, values, 4));
    cr_assert(values[0] == 43 / 256.F && values[3] == 255 / 256.F);
    tsvm_value_free(matrix);
    tsvm_context_free(context);
    tsvm_module_free(module);
}

Test(quantised, fake_quantisation_passes_gradients_straight_through) {
    expect_result("x = torch.requires_grad_(torch.tensor([0.3, 9.]))\n"
                  "y = torch.fake_quantize_per_tensor_affine(x, 0.25, 0, 0, 7)\n"
                  "return (torch.detach(y), torch.autograd.grad([torch.sum(y)], [x]))",
                  "(float32[2]{0.25, 1.75}, [float32[2]{1., 0.}])");
}

Test(quantised, layers_check_their_operands) {
#define LINEAR(input, zero) "return ops.quantized.linear(" input ", packed, 1., " zero ")"
#define PACKED(axis) Q W axis ", 12)\npacked = ops.quantized.linear_prepack(w)\n"
    expect_error(PACKED("0") LINEAR("torch.ones([2])", "0"), "to be quantised");
    expect_error(PACKED("0") LINEAR("torch.t(q)", "0"), "[2, 1]");
    expect_error(PACKED("0") LINEAR("q", "300"), "zero point from 0 to 255, but got 300");
    expect_error(PACKED("1") LINEAR("q", "0"), "along axis 0");
}

Test(quantised, a_state_of_no_known_form_is_refused) {
#define HOLDING(state)                                                                             \
    ((script_model){                                                                               \
        .attributes = "p : __torch__.torch.classes.quantized.Conv2dPackedParamsBase",              \
        .records = (script_record[]){                                                              \
            SCRIPT_RECORD("data.pkl",                                                              \
                          "\x80\2c__torch__\nM\n)\x81}X\1\0\0\0pc__torch__.torch."                 \
                          "classes.quantized\nConv2dPackedParamsBase\n)\x81" state "bsb."),        \
            {0}}})
    expect_model_error(HOLDING("K\1"), "has no form that PyTorch writes");
    expect_model_error(HOLDING("K\4]]\x87"), "version 4 of a packed convolution is unknown");
    expect_model_error(HOLDING("K\3]]\x87"), "while a quantized.Conv2dPackedParamsBase was");
}
