/* Gradients on a GPU are the CPU's, and need no help from the host. */
#include "tests/cuda/compare.h"

#define NO_HOST OPTIONS(last_gpu(), "cuda.pool=off", "host_fallback=off")

/* The first and second derivatives of an expression in `x` and `r`. */
static void compare_gradients(tsvm_dtype dtype, const char *weight_sizes, const char *expression,
                              tsvm_value *const *args, const char *const *options) {
    char body[1024];
    compare_in(dtype, weight_sizes,
               FORMAT(body,
                      "  x = torch.requires_grad_(torch.detach(x))\n"
                      "  y = torch.sum(torch.square(%s))\n"
                      "  g = unchecked_cast(Tensor, (torch.autograd.grad([y], [x], None, None, "
                      "True))[0])\n"
                      "  return (g, torch.autograd.grad([torch.sum(torch.mul(g, g))], [x]))",
                      expression),
               args, options);
}

Test(gradients, match_the_cpu) {
    static const char *const expressions[] = {
        "torch.mul(torch.silu(torch.linear(x, w, b)), torch.sin(torch.mean(r)))",
        "torch.index_add(r, 0, torch.tensor([2, 0, 2, 1, 0]), torch.tanh(x))",
        "torch.index_select(torch.softmax(x, 1), 0, torch.tensor([4, 4, 1]))",
        "torch.einsum('ij,ik,jl->kl', [x, r, torch.t(w)])",
        "torch.mul_(torch.slice(torch.cat([x, r], 1), 1, 2, 8), x)",
        "torch.add(torch.layer_norm(x, [6]), r)",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(expressions); i++)
        compare_gradients(i % 2 ? TSVM_FLOAT64 : TSVM_FLOAT32, "4, 6", expressions[i],
                          ARGS(NOISE(&seed, 5, 6), NOISE(&seed, 5, 6)), NO_HOST);
    compare_gradients(TSVM_FLOAT32, "4, 3, 3, 3",
                      "torch.max_pool2d(torch.conv2d(x, w, b, [2, 1], [1, 1]), [2, 2])",
                      ARGS(NOISE(&seed, 2, 3, 7, 6), NOISE(&seed, 1)), NO_HOST);
}

Test(gradients, pass_between_devices) {
    compare_gradients(TSVM_FLOAT64, "1", "torch.exp(torch.cpu(torch.mul(x, r)))",
                      ARGS(NOISE(&seed, 3, 3), NOISE(&seed, 3)), OWN_KERNELS);
    compare_gradients(TSVM_FLOAT64, "1",
                      "torch.linalg_cholesky(torch.add(torch.mm(x, torch.t(x)), torch.eye(3)))",
                      ARGS(NOISE(&seed, 3, 3), NOISE(&seed, 3)), OWN_KERNELS);
}
