/* Choosing overloads, `out=` forms, and operators that tsvm lacks or refuses. */
#include "tests/support/script.h"

Test(overloads, static_types_choose) {
    expect_result("return (torch.add(1, 2), torch.add(1, 0.5), torch.add('a', 'b'))",
                  "(3, 1.5, ab)");
    expect_result("return torch.max(torch.tensor([[1, 5], [7, 2]]), 0)",
                  "(int64[2]{7, 5}, int64[2]{1, 0})");
    expect_result("return torch.to(torch.tensor([1.5]), 4)", "int64[1]{1}");
}

Test(overloads, a_tuple_or_one_number_may_stand_for_a_list) {
    expect_result("return torch.zeros((1, 2))", "float32[1, 2]{0., 0.}");
    expect_result("return torch.max_pool2d(torch.ones([1, 2, 2]), 2)", "float32[1, 1, 1]{1.}");
}

Test(overloads, the_second_pass_converts_and_gathers) {
    expect_result("return torch.zeros(1, torch.tensor(2), dtype=3, device='cpu')",
                  "int32[1, 2]{0, 0}");
    expect_result("return torch.unsqueeze(torch.ones([2]), True)", "float32[2, 1]{1., 1.}");
}

Test(overloads, view_with_an_int_is_a_reshape) {
    expect_result("return torch.view(torch.ones([3, 1]), 3)", "float32[3]{1., 1., 1.}");
}

Test(overloads, an_int_never_becomes_a_float) {
    expect_error("return torch.dropout(torch.ones([1]), 0, False)",
                 "aten::dropout is not supported with the arguments (Tensor, int, bool)");
}

Test(overloads, a_form_for_numbers_never_stands_in_for_a_tensors) {
    expect_error("return torch.factorial(torch.tensor(3))", "with the arguments (Tensor)");
}

Test(overloads, a_traced_number_is_a_number_again) {
    /* A float64 tensor with no dimensions, which holds 2.5. */
    const script_record records[] = {
        SCRIPT_RECORD("constants.pkl", "\x80\x02\x63torch._utils\n_rebuild_tensor_v2\n"
                                       "((X\x07\0\0\0storagectorch\nDoubleStorage\n"
                                       "X\x01\0\0\0\x30X\x03\0\0\0cpuK\x01tQK\0))\x89}tR\x85."),
        SCRIPT_RECORD("constants/0", "\0\0\0\0\0\0\x04\x40"),
        {0},
    };
    script_model model = {.forward = "x, c = torch.tensor([2]), CONSTANTS.c0\n"
                                     "return (torch.mul(x, c), torch.mul(c, x))",
                          .records = records};
    expect_model_result(model, "(float32[1]{5.}, float64[1]{5.})");
}

Test(overloads, keywords_must_be_known_and_given_once) {
    expect_result("return torch.sum(torch.ones([1, 2]), keepdim=True, dim=[1])",
                  "float32[1, 1]{2.}");
    expect_error("x = torch.ones([1])\nreturn torch.neg(x, weight=x)", "(Tensor, weight=Tensor)");
    expect_error("x = torch.ones([1])\nreturn torch.neg(x, self=x)", "(Tensor, self=Tensor)");
}

Test(out_forms, the_destination_is_resized_written_and_returned) {
    expect_result("out = torch.zeros([0], dtype=7)\n"
                  "result = torch.add(torch.ones([2]), torch.ones([2]), alpha=2, out=out)\n"
                  "torch.neg_(result)\n"
                  "return out",
                  "float64[2]{-3., -3.}");
}

Test(out_forms, each_result_has_a_destination) {
    expect_result("a, b = torch.zeros([0]), torch.zeros([0], dtype=4)\n"
                  "torch.max(torch.tensor([[1., 5.]]), 1, max=a, max_values=b)\n"
                  "return (a, b)",
                  "(float32[1]{5.}, int64[1]{1})");
}

Test(out_forms, the_destination_decides_the_dtype_of_the_work) {
    expect_result("return torch.full([1], 0.1, out=torch.zeros([1], dtype=7))",
                  "float64[1]{0.10000000000000001}");
}

Test(missing, an_operator_fails_only_when_it_is_reached) {
#define GUARDED(condition)                                                                         \
    "if " condition ":\n"                                                                          \
    "  a, b = ops.acme.warp(1)\n"                                                                  \
    "  x = [torch.add(a.c, b.d(1))[0]]\n"                                                          \
    "  for i in range(3):\n"                                                                       \
    "    a = i\n"                                                                                  \
    "else:\n"                                                                                      \
    "  x = [2]\n"                                                                                  \
    "return torch.neg(x[0])"
    expect_result(GUARDED("False"), "-2");
    expect_error(GUARDED("True"), "error: acme::warp is not supported");
}

Test(missing, a_type_that_the_gap_hid_does_not_stop_the_load) {
    script_model model = {
        .methods = "def other(self, c: bool) -> List[Optional[int]]:\n"
                   "  if c:\n"
                   "    x = ops.acme.warp()\n"
                   "  else:\n"
                   "    x = None\n"
                   "  xs = [x]\n"
                   "  return xs",
        .forward = "return 1",
    };
    expect_model_result(model, "1");
}

Test(missing, refusals_give_their_reason) {
    expect_error("torch.save(1, 'written.pt')", "aten::save is not supported: tsvm never lets");
    expect_error("torch.from_file('a')", "touch files");
    expect_error("ops.c10d_functional.all_reduce()", "reach other processes");
    expect_error("ops.prim.ConstantMKLDNNTensor()", "load error: this model was saved after "
                                                    "torch.jit.optimize_for_inference");
    expect_model_error(
        ((script_model){.attributes = "p : __torch__.torch.classes.sparse.LinearPackedParamsBase"}),
        "native code");
}
