/* Writes in place that PyTorch refuses, and their neighbours that it allows. */
#include "tests/support/script.h"

#define X "x = torch.requires_grad_(torch.tensor([1., 2., 3.]))\ny = torch.mul(x, 1)\n"
#define SLOPE(y) "return (torch.autograd.grad([torch.sum(" y ")], [x]))[0]"
#define WITHOUT_GRAD(code) "torch.set_grad_enabled(False)\n" code "\ntorch.set_grad_enabled(True)\n"

Test(autograd_writes, an_operand_that_shares_the_written_memory) {
    expect_error(X SLOPE("torch.mul_(y, y)"), "modified by an inplace operation");
    expect_error(X "_0 = torch.mul_(torch.select(y, 0, 0), torch.select(y, 0, 1))\n" SLOPE("y"),
                 "modified by an inplace operation");
    expect_result(X "_0 = torch.add_(torch.select(y, 0, 0), torch.select(y, 0, 1))\n" SLOPE("y"),
                  "float32[3]{1., 2., 1.}");
    expect_error(X SLOPE("torch.index_add_(y, 0, torch.tensor([1, 2, 0]), y)"),
                 "the same memory location");
    expect_result(X SLOPE("torch.mul_(y, x)"), "float32[3]{2., 4., 6.}");
}

Test(autograd_writes, a_result_that_was_saved_through_a_view) {
#define WRITTEN                                                                                    \
    X                                                                                              \
    "v = torch.relu_(torch.slice(y, 0, 0, 2))\n"
    expect_result(WRITTEN SLOPE("y"), "float32[3]{1., 1., 1.}");
    expect_error(WRITTEN "_0 = torch.neg_(v)\n" SLOPE("y"), "modified by an inplace operation");
}

Test(autograd_writes, a_target_that_overlaps_itself) {
    expect_error(X "_0 = torch.mul_(torch.unfold(y, 0, 2, 1), 2)\n" SLOPE("y"),
                 "single memory location");
    expect_error(X "z = torch.zeros([1])\n"
                   "_0 = torch.fill_(torch.expand(z, [3]), torch.sum(x))\n" SLOPE("z"),
                 "single memory location");
}

Test(autograd_writes, a_view_made_without_grad) {
#define VIEW WITHOUT_GRAD("v = torch.slice(y, 0, 0, 2)")
    expect_error(X VIEW "_0 = torch.mul_(v, 2)\n" SLOPE("y"), "created in no_grad mode");
    expect_error(X VIEW "_0 = torch.mul_(torch.select(v, 0, 0), 2)\n" SLOPE("y"),
                 "created in no_grad mode");
    expect_error(X VIEW "_0 = torch.mul_(y, 2)\n" SLOPE("torch.mul(torch.sum(v), x)"),
                 "its base or another view");
    expect_result(X VIEW SLOPE("torch.mul(torch.sum(v), x)"), "float32[3]{3., 3., 3.}");
    expect_result(X VIEW WITHOUT_GRAD("_0 = torch.mul_(v, 2)") SLOPE("torch.mul(y, y)"),
                  "float32[3]{4., 8., 6.}");
}

Test(autograd_writes, one_of_several_views) {
    expect_error(X "_0 = torch.mul_((torch.unbind(y))[0], 2)\n" SLOPE("y"), "multiple views");
    expect_error(X "v = (torch.split(y, 2))[0]\n_0 = torch.mul_(y, 2)\n" SLOPE("v"),
                 "multiple views");
    expect_error(
        X "z = torch.zeros([2, 3])\n_0 = torch.copy_((torch.chunk(z, 2))[0], x)\n" SLOPE("z"),
        "multiple views");
    expect_result(X "z = torch.ones([2, 3])\n_0 = torch.mul_((torch.unbind(z))[0], 2)\n" SLOPE(
                      "torch.mul(z, x)"),
                  "float32[3]{3., 3., 3.}");
    expect_result(X "_0 = torch.mul_((torch.tensor_split(y, 3))[0], 2)\n" SLOPE("y"),
                  "float32[3]{2., 1., 1.}");
}

Test(autograd_writes, running_statistics_of_an_empty_batch) {
    expect_result(X "_0 = torch.batch_norm(torch.ones([0, 3]), None, None, x, x, True, 0.1, 1e-5, "
                    "False)\n" SLOPE("x"),
                  "float32[3]{1., 1., 1.}");
}

Test(autograd_writes, running_statistics_get_no_history) {
    expect_result(X
                  "mean = torch.zeros([1])\n"
                  "_0 = torch.batch_norm(torch.unsqueeze(y, 1), None, None, mean, torch.ones([1]), "
                  "True, 1., 1e-5, False)\n" SLOPE("torch.mul(mean, x)"),
                  "float32[3]{2., 2., 2.}");
}
