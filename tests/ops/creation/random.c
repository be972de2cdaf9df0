/* Random numbers have the right distributions, and depend on the seed alone. */
#include "tests/support/script.h"

/* `draws` has 20,000 elements, so 0.05 is at least five standard errors for each of these. */
#define expect_moments(draws, mean, deviation)                                                     \
    expect_result("x = torch.to(" draws ", 7)\n"                                                   \
                  "a = float(torch.abs(torch.sub(torch.mean(x), " #mean ")))\n"                    \
                  "b = float(torch.abs(torch.sub(torch.std(x), " #deviation ")))\n"                \
                  "return (torch.lt(a, 0.05), torch.lt(b, 0.05))",                                 \
                  "(True, True)")

Test(random, distributions_have_their_moments) {
    expect_moments("torch.rand([20000])", 0.5, 0.2887);
    expect_moments("torch.randn([20000])", 0, 1);
    expect_moments("torch.randint(2, 5, [20000])", 3, 0.8165);
    expect_moments("torch.uniform_(torch.t(torch.empty([100, 200])), -3., -1.)", -2, 0.5774);
    expect_moments("torch.normal(torch.full([20000], 3.), torch.tensor([0.5]))", 3, 0.5);
    expect_moments("torch.exponential_(torch.empty([20000]), 2.)", 0.5, 0.5);
    expect_moments("torch.log_normal_(torch.empty([20000]), 0., 0.25)", 1.0317, 0.2620);
    expect_moments("torch.geometric_(torch.empty([20000]), 0.75)", 1.3333, 0.6667);
    expect_moments("torch.bernoulli(torch.full([20000], 0.2))", 0.2, 0.4);
    expect_moments("torch.bernoulli_(torch.empty([20000], dtype=11), 0.9)", 0.9, 0.3);
}

Test(random, dropout_keeps_the_mean) {
    expect_moments("torch.dropout(torch.ones([20000]), 0.2, True)", 1, 0.5);
    expect_moments("torch.dropout_(torch.ones([20000]), 1., True)", 0, 0);
    expect_moments("torch.alpha_dropout(torch.randn([20000]), 0.3, True)", 0, 1);
    expect_result(
        "x = torch.feature_dropout(torch.ones([4, 9, 5]), 0.5, True)\n"
        "return (torch.equal(torch.amax(x, [2]), torch.amin(x, [2])), float(torch.max(x)))",
        "(True, 2.)");
}

Test(random, choices_follow_their_weights) {
    expect_moments("torch.multinomial(torch.tensor([0., 1., 0., 3., 0.]), 20000, True)", 2.5,
                   0.866);
    expect_moments("torch.multinomial(torch.expand(torch.tensor([0., 1., 0., 3.]), [20000, 4]), 1)",
                   2.5, 0.866);
    expect_result(
        "x, _0 = torch.sort(torch.multinomial(torch.tensor([1., 0., 2., 5.]), 3))\nreturn x",
        "int64[3]{0, 2, 3}");
    expect_result("x = torch.randperm(50)\ny, _0 = torch.sort(x)\n"
                  "return (torch.equal(y, torch.arange(50)), torch.equal(x, y))",
                  "(True, False)");
}

Test(random, a_half_type_never_rounds_up_to_one) {
    expect_result("return bool(torch.lt(torch.max(torch.rand([20000], dtype=15)), 1))", "True");
}

Test(random, a_seed_repeats_the_stream) {
    expect_result(
        "torch.manual_seed(5)\na = torch.rand([8])\nb = torch.rand([8])\n"
        "torch.manual_seed(5)\nc = torch.rand([16])\n"
        "torch.manual_seed(6)\nd = torch.rand([8])\n"
        "return (torch.equal(torch.cat([a, b]), c), torch.equal(a, b), torch.equal(a, d))",
        "(True, False, False)");
}

Test(random, bad_parameters_are_errors) {
    expect_error("return torch.randint(3, 3, [1])", "no numbers from 3");
    expect_error("return torch.randint(300, [1], dtype=0)", "without overflow");
    expect_error("return torch.rand([1], dtype=4)", "floating");
    expect_error("return torch.bernoulli(torch.tensor([1.5]))", "probabilities from 0 to 1");
    expect_error("return torch.multinomial(torch.zeros([3]), 1)", "a sum above 0");
    expect_error("return torch.multinomial(torch.ones([3]), 4)", "can't draw 4 samples");
    expect_error("return torch.dropout(torch.ones([3]), 2., False)", "probability from 0 to 1");
}
