/* Bad arguments to the dense and nn operators get an error that says what was wrong. */
#include "tests/support/script.h"

#define IMAGE "torch.ones([1, 2, 4, 4])"

Test(nn_errors, products) {
    expect_error("return torch.matmul(torch.ones([2, 3]), torch.ones([4, 5]))",
                 "[2, 3] times [4, 5]");
    expect_error("return torch.mm(torch.ones([1, 1], dtype=11), torch.ones([1, 1], dtype=11))",
                 "numeric dtype");
    expect_error("return torch.einsum('ab,b', [torch.ones([2, 3]), torch.ones([2])])", "size of 3");
    expect_error("return torch.einsum('a->aa', [torch.ones([2])])", "repeated");
    expect_error("return torch.einsum('a.b', [torch.ones([2])])", "got '.b'");
    expect_error("x = torch.ones([2])\nreturn torch.einsum('a,a', [x, x], path=[0, 2])", "path");
}

Test(nn_errors, convolutions) {
    expect_error("return torch.conv2d(" IMAGE ", torch.ones([1, 3, 1, 1]))", "3 channels");
    expect_error("return torch.conv2d(" IMAGE ", torch.ones([1, 2, 5, 5]))", "gives no output");
    expect_error("return torch.conv2d(" IMAGE ", torch.ones([1, 2, 1, 1]), None, [0, 1])",
                 "stride from 1");
    expect_error("return torch.conv2d(" IMAGE
                 ", torch.ones([1, 2, 1, 1]), None, [1, 1], [4611686018427387904, 0])",
                 "padding from 0");
}

Test(nn_errors, windows_and_sizes) {
    expect_error("return torch.max_pool2d(" IMAGE ", [2, 2], [1, 1], [2, 2])", "half the kernel");
    expect_error("return torch.avg_pool2d(" IMAGE ", [5, 5])", "too small");
    expect_error("return torch.upsample_nearest2d(" IMAGE ", None, [0.1, 1e300])", "sizes from 1");
    expect_error("return torch.group_norm(" IMAGE ", 0)", "groups that divide");
    expect_error("return torch.layer_norm(" IMAGE ", [2, 4])", "ends the sizes [1, 2, 4, 4]");
}

Test(nn_errors, values_that_index) {
    expect_error("return ops.torchvision.roi_align(" IMAGE
                 ", torch.ones([1, 5]), 1., 2, 2, 2, False)",
                 "in image 1, but there are 1");
    expect_error("return ops.torchvision.roi_align(" IMAGE
                 ", torch.tensor([[0., 0., 0., 1e9, 1.]]), 1., 2, 2, -1, False)",
                 "would be sampled at 2e+09 points");
    expect_error(
        "return torch._pad_packed_sequence(torch.ones([3]), torch.tensor([2, 2]), False, 0., 0)",
        "add up to 3");
    expect_error("return torch._pack_padded_sequence(torch.ones([2, 1]), torch.tensor([3]), False)",
                 "from 1 to 2");
    expect_error("return torch.ctc_loss(torch.ones([2, 1, 3]), torch.tensor([[3]]), [2], [1])",
                 "labels from 0 to 2");
}

Test(nn_errors, recurrent_weights) {
    expect_error(
        "x = torch.ones([1, 1, 2])\nreturn torch.gru(x, x, [torch.ones([6, 2])], False, 1, 0., False, False, False)",
        "expected 2 weights");
    expect_error(
        "x = torch.ones([1, 2])\nreturn torch.lstm_cell(x, [x, x], torch.ones([6, 2]), torch.ones([6, 2]))",
        "4 gates of 2 rows");
}
