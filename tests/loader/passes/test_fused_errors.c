/* What errors and profiles call the optimiser's operators. */
#include "tests/loader/passes/twins.h"

#define CONV(x, channels) "torch.conv2d(" x ", __torch__.noise([" #channels ", 4, 1, 1], 1))"

static void expect_same_error(const char *body, twin_input input) {
    twins *both = twins_open((twin_source){.body = body});
    both->compares_errors = true;
    cr_expect_not(twins_call(both, input), "%s", body);
    twins_close(both);
}

Test(fused_errors, name_the_step_that_failed) {
    static const char *const bodies[] = {
        "y = torch.tanh(x)\nz = torch.mul(y, __torch__.noise([7], 1))\nreturn torch.exp(z)",
        "y = " CONV("x", 3) "\nz = torch.add(y, x)\nreturn torch.relu(z)",
        "y = torch.linear(x, __torch__.noise([3, 7], 1))\nreturn torch.relu(y)",
        "s = torch.matmul(x, torch.transpose(x, -1, -2))\nw = torch.softmax(s, -1)\n"
        "return torch.matmul(w, torch.transpose(x, -1, -2))",
        "y = torch.conv2d(x, __torch__.noise([4, 9, 1, 1], 1))\n"
        "return torch.conv2d(y, __torch__.noise([4, 1, 3, 3], 2), None, [1], [1], [1], 4)",
        "return torch.gru_cell(x, x, __torch__.noise([12, 4], 1), __torch__.noise([12, 4], 2))",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(bodies); i++)
        expect_same_error(bodies[i], SIZES(2, 4, 5, 6));
}

Test(fused_errors, profiles_show_the_operators_of_the_model) {
    twins *both = twins_open((twin_source){
        .body = "y = torch.relu(" CONV("x", 3) ")\nreturn torch.exp(torch.neg(torch.flatten(y)))"});
    cr_assert(twins_call(both, SIZES(2, 4, 5, 6)));
    cr_expect_str_eq(tsvm_text_string(&both->shown),
                     " layout test  aten::conv2d+relu  layout copy after aten::conv2d+relu "
                     " aten::flatten  aten::neg+exp ");
    twins_close(both);
}
