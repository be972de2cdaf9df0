/* What is recorded, the values at kinks, and the errors. Each expected value is PyTorch's. */
#include "tests/support/script.h"

#define X "x = torch.requires_grad_(torch.tensor([-1., 0., 2.]))\n"
#define GRAD(y, x) "unchecked_cast(Tensor, (torch.autograd.grad([torch.sum(" y ")], [" x "]))[0])"
#define SLOPE(y) "return " GRAD(y, "x")

Test(autograd, kinks_and_ties) {
    expect_result(X SLOPE("torch.relu(x)"), "float32[3]{0., 0., 1.}");
    expect_result(X SLOPE("torch.abs(x)"), "float32[3]{-1., 0., 1.}");
    expect_result(X SLOPE("torch.clamp(x, 0, 2)"), "float32[3]{0., 1., 1.}");
    expect_result(X SLOPE("torch.hardtanh(x, 0, 2)"), "float32[3]{0., 0., 0.}");
    expect_result(X SLOPE("torch.maximum(x, torch.zeros([3]))"), "float32[3]{0., 0.5, 1.}");
    expect_result(X SLOPE("torch.pow(x, 0)"), "float32[3]{0., 0., 0.}");
    expect_result(X SLOPE("torch.prod(x)"), "float32[3]{0., -2., 0.}");
    expect_result(X SLOPE("torch.amax(torch.mul(x, torch.tensor([-2., 1., 1.])))"),
                  "float32[3]{-1., 0., 0.5}");
    expect_result(X SLOPE("torch.linalg_vector_norm(torch.slice(x, 0, 1, 2))"),
                  "float32[3]{0., 0., 0.}");
}

Test(autograd, writes_through_views) {
    expect_result(X "y = torch.ones([2, 3])\n"
                    "row = torch.select(y, 0, 1)\n"
                    "_0 = torch.copy_(row, x)\n"
                    "_1 = torch.mul_(y, 3)\n"
                    "_2 = torch.zero_(torch.slice(row, 0, 0, 1))\n" SLOPE("torch.mul(y, y)"),
                  "float32[3]{0., 0., 36.}");
    expect_result(X "y = torch.mul(x, 1)\n"
                    "part = torch.slice(y, 0, 1, 3)\n"
                    "return " GRAD("torch.add(torch.sum(y), torch.mul(part, part))", "part"),
                  "float32[2]{0., 4.}");
    expect_error(X SLOPE("torch.add_(x, 1)"), "a leaf Variable that requires grad");
    expect_error(X "y = torch.exp(x)\n_0 = torch.add_(y, 1)\n" SLOPE("y"), "inplace operation");
    expect_error(X SLOPE("torch.neg_(torch.relu_(torch.neg(x)))"), "that aten::relu saved");
}

Test(autograd, equal_tensors_are_not_merged) {
    expect_result("a = torch.requires_grad_(torch.zeros([1]))\n"
                  "b = torch.requires_grad_(torch.zeros([1]))\n"
                  "y = torch.add(torch.mul(a, 2), torch.mul(b, 3))\n"
                  "return torch.autograd.grad([y], [a, b])",
                  "[float32[1]{2.}, float32[1]{3.}]");
}

Test(autograd, what_is_cut_off) {
    expect_result(X SLOPE("torch.mul(torch.detach(x), x)"), "float32[3]{-1., 0., 2.}");
    expect_result(X "torch.set_grad_enabled(False)\n"
                    "a = torch.mul(x, 2)\n"
                    "torch.set_grad_enabled(True)\n" SLOPE("torch.mul(a, torch.mul(x, 2))"),
                  "float32[3]{-4., 0., 8.}");
    expect_error(X SLOPE("torch.detach(x)"), "does not require grad");
    expect_error(X "return " GRAD("x", "torch.ones([1])"), "does not require grad");
    expect_error(X "return " GRAD("x", "torch.neg(x)"), "allow_unused");
    expect_result(X "return torch.autograd.grad([torch.sum(x)], [torch.neg(x)], None, None, False, "
                    "True)",
                  "[None]");
    expect_error(X "return torch.autograd.grad([x], [x])", "only for scalar outputs");
}

Test(autograd, higher_orders) {
    expect_result(X "y = torch.pow(x, 4)\n"
                    "for _0 in range(3):\n"
                    "  _1 = torch.autograd.grad([torch.sum(y)], [x], None, None, True)\n"
                    "  y = unchecked_cast(Tensor, _1[0])\n"
                    "return y",
                  "float32[3]{-24., 0., 48.}");
    expect_error(X "y = torch.mul(x, x)\n_0 = " GRAD("y", "x") "\n" SLOPE("y"), "a second time");
}

Test(autograd, backward_accumulates) {
    expect_result(X "y = torch.sum(torch.mul(x, x))\n"
                    "torch.backward(y, None, True)\n"
                    "torch.backward(y)\n"
                    "return ops.prim.grad(x)",
                  "float32[3]{-4., 0., 8.}");
}

Test(autograd, a_missing_derivative_is_named) {
    expect_error(X SLOPE("torch.add(x, torch.sum(torch.abs(torch.fft_rfft(x))))"),
                 "the derivative of aten::");
    expect_error(X SLOPE("torch.add(x, torch.nextafter(x, x))"),
                 "the derivative of aten::nextafter is not supported");
    expect_error(X SLOPE("torch.add(x, torch.real(torch.fft_fft(x)))"), "complex64");
    expect_error(X SLOPE("torch.to(torch.mul(torch.to(x, 5), 2), 6)"), "float16");
    expect_result(X "y = torch.nextafter(x, x)\n" SLOPE("torch.mul(x, torch.detach(y))"),
                  "float32[3]{-1., 0., 2.}");
}

/* The optimiser would fuse each of these, and a fused operator has no derivative. */
Test(autograd, fusions_leave_recorded_code_alone) {
    expect_result(X
                  "y = torch.relu(torch.linear(x, torch.ones([16, 3]), torch.ones([16])))\n" SLOPE(
                      "torch.add(torch.mul(y, 2), y)"),
                  "float32[3]{48., 48., 48.}");
}
