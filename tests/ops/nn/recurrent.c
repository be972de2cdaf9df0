/* What recorded answers can't show of recurrent layers. */
#include "tests/support/script.h"

/* Two layers of one unit that pass on their input, at each of 64 steps. */
#define PASS_THROUGH(dropout, train)                                                               \
    "w = [torch.ones([1, 1]), torch.zeros([1, 1]), torch.ones([1, 1]), torch.zeros([1, 1])]\n"     \
    "y, h = torch.rnn_relu(torch.ones([64, 1, 1]), torch.zeros([2, 1, 1]), w, False, 2, " dropout  \
    ", " train ", False, False)\n"                                                                 \
    "return (float(torch.min(y)), float(torch.max(y)))"

Test(recurrent, dropout_between_layers_acts_only_in_training) {
    expect_result(PASS_THROUGH("0.5", "True"), "(0., 2.)");
    expect_result(PASS_THROUGH("1.", "True"), "(0., 0.)");
    expect_result(PASS_THROUGH("0.5", "False"), "(1., 1.)");
}
