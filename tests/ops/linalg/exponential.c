/* Exponentials of a batch whose matrices need different numbers of squarings. */
#include "tests/support/check.h"
#include "tests/support/script.h"

Test(matrix_exp, each_matrix_is_squared_as_often_as_it_was_halved) {
    expect_result("d = torch.tensor([[0., 0.01], [1.5, -2.], [40., -30.]], dtype=7)\n"
                  "got = torch.matrix_exp(torch.diag_embed(d))\n"
                  "return torch.allclose(got, torch.diag_embed(torch.exp(d)), 1e-12, 0.)",
                  "True");
}
