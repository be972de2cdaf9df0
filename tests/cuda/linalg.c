/* Small matrices are factored on the GPU, and larger or complex ones go through the host. */
#include "tests/cuda/compare.h"

#define NO_HOST OPTIONS(last_gpu(), "cuda.pool=off", "host_fallback=off")

Test(linalg, small_matrices_need_no_host) {
    static const int orders[] = {0, 1, 2, 3, 4, 7, 33, 64};
    for (size_t i = 0; i < TSVM_COUNT_OF(orders); i++) {
        int n = orders[i], count = n < 10 ? 37 : 2;
        /* The large elements lie off the diagonal, so that rows must be swapped. */
        compare_in(i % 2 ? TSVM_FLOAT64 : TSVM_FLOAT32, "1",
                   "  n = torch.size(x, 1)\n"
                   "  a = torch.add(torch.mul(x, 0.02), torch.flip(torch.eye(n), [0]))\n"
                   "  return (torch.det(a), torch.slogdet(a), torch.logdet(a), torch.inverse(a),\n"
                   "    torch.linalg_solve(a, r), torch.linalg_solve(torch.select(a, 0, 1), r),\n"
                   "    torch.linalg_solve(a, torch.transpose(r, 1, 2), left=False),\n"
                   "    torch._linalg_solve_ex(a, torch.select(r, 2, 0)),\n"
                   "    torch.linalg_solve_triangular(torch.flip(a, [1]), r, upper=True))",
                   ARGS(NOISE(&seed, count, n, n), NOISE(&seed, count, n, 5)), NO_HOST);
    }
    expect_runs(OPTIONS("lu", "substitution", "determinant"));
}

Test(linalg, singular_matrices_give_the_same_errors_and_results) {
    static const char *const calls[] = {"torch.inverse(a)", "torch.linalg_solve(a, a)",
                                        "(torch.linalg_inv_ex(a))[1]",
                                        "(torch.det(a), torch.slogdet(a))"};
    char body[256];
    for (size_t i = 0; i < TSVM_COUNT_OF(calls); i++)
        compare("1", FORMAT(body, "  a = torch.mul(torch.eye(3), x)\n  return %s", calls[i]),
                ARGS(NOISE(&seed, 20, 3, 3), NOISE(&seed, 1)), NO_HOST);
}

Test(linalg, others_go_through_the_host) {
    compare("1",
            "  a = torch.add(torch.mul(x, 0.01), torch.eye(65))\n"
            "  return (torch.det(a), torch.inverse(a), torch.linalg_solve(a, x))",
            ARGS(NOISE(&seed, 65, 65), NOISE(&seed, 1)), OWN_KERNELS);
    cr_expect(!on_simulator() || cudasim_count_runs("lu") == 0);
}
