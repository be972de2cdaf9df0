/* Gradients through sparse tensors, scatters, segments and tables of embeddings. */
#include "tests/support/script.h"

#define X "x = torch.requires_grad_(torch.tensor([1., 2., 3.]))\n"
#define SLOPE(y) "return (torch.autograd.grad([torch.sum(" y ")], [x]))[0]"
#define SQUARES(y) SLOPE("torch.pow(" y ", 2)")
/* [[0, 0, a + c], [b, 0, 0]] */
#define SPARSE(values)                                                                             \
    "s = torch.sparse_coo_tensor(torch.tensor([[0, 1, 0], [2, 0, 2]]), " values ", [2, 3])\n"

Test(autograd_graphs, sparse_products) {
    expect_result(X SPARSE("torch.detach(x)") SQUARES("torch.mv(s, x)"), "float32[3]{8., 0., 96.}");
    expect_result(X SPARSE("x") SQUARES("torch.mv(s, torch.detach(x))"),
                  "float32[3]{72., 4., 72.}");
    expect_result(X SPARSE("x") SQUARES("torch.mv(torch.to_sparse_csr(s), x)"),
                  "float32[3]{80., 4., 168.}");
    expect_result(X "s = torch.sparse_coo_tensor([2, 3])\n" SLOPE("torch.mv(s, x)"),
                  "float32[3]{0., 0., 0.}");
}

Test(autograd_graphs, sparse_values) {
    expect_result(X SPARSE("x") SQUARES("torch.values(torch.coalesce(s))"),
                  "float32[3]{8., 4., 8.}");
    expect_result(X SPARSE("x") SLOPE("torch.mul(torch._values(s), x)"), "float32[3]{1., 2., 3.}");
    expect_error(X SLOPE("torch.to_dense(torch.to_sparse(x))"), "derivative of aten::to_sparse");
    expect_error(X SPARSE("x") "return torch.autograd.grad([torch.sum(s)], [s])", "sparse");
}

Test(autograd_graphs, scatters_and_segments) {
#define BINS                                                                                       \
    X                                                                                              \
    "i = torch.tensor([0, 0, 2])\noffsets = torch.tensor([0, 2, 2, 3])\n"
    expect_result(BINS SQUARES("ops.torch_scatter.scatter_sum(x, i, 0, None, None)"),
                  "float32[3]{6., 6., 6.}");
    expect_result(BINS SQUARES("ops.torch_scatter.segment_mean_csr(x, offsets, None)"),
                  "float32[3]{1.5, 1.5, 6.}");
    expect_result(BINS SQUARES("(ops.torch_scatter.scatter_max(x, i, 0, None, None))[0]"),
                  "float32[3]{0., 4., 6.}");
    expect_result(BINS SQUARES("ops.torch_scatter.gather_csr(x, offsets, None)"),
                  "float32[3]{4., 0., 6.}");
    expect_result(BINS SQUARES("torch.segment_reduce(x, 'sum', offsets=offsets)"),
                  "float32[3]{6., 6., 6.}");
}

Test(autograd_graphs, a_graph_with_no_edges) {
#define NO_EDGES                                                                                   \
    X                                                                                              \
    "i = torch.zeros([0], dtype=4)\nmessages = torch.gather(x, 0, i)\n"
    expect_result(NO_EDGES SLOPE("ops.torch_scatter.scatter_sum(messages, i, 0, None, 3)"),
                  "float32[3]{0., 0., 0.}");
    expect_result(NO_EDGES SQUARES("torch.scatter_add(x, 0, i, messages)"),
                  "float32[3]{2., 4., 6.}");
    expect_result(NO_EDGES SQUARES("torch.scatter_reduce(x, 0, i, messages, 'amax')"),
                  "float32[3]{2., 4., 6.}");
}

Test(autograd_graphs, an_embedding_is_scaled_by_frequency_once) {
#define ROWS                                                                                       \
    X                                                                                              \
    "rows = torch.embedding(torch.unsqueeze(x, 1), torch.tensor([0, 0, 2]), -1, True)\n"
    expect_error(X "bags = torch.embedding_bag(torch.unsqueeze(x, 1), torch.tensor([0, 0, 2]), "
                   "torch.tensor([0]), True)\n" SLOPE("bags[0]"),
                 "derivative of aten::embedding_bag");
    expect_result(ROWS SQUARES("rows"), "float32[3]{2., 0., 6.}");
    expect_result(ROWS "g = torch.autograd.grad([torch.sum(torch.pow(rows, 2))], [x], None, None, "
                       "True)\n" SLOPE("unchecked_cast(Tensor, g[0])"),
                  "float32[3]{2., 0., 2.}");
}
