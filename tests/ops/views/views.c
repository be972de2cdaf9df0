/* Views share memory with their tensor, and no argument takes one outside it. */
#include "ops/tensor/views.h"

#include "tests/ops/elementwise/strided_cases.h"
#include "tests/support/script.h"

/* Mostly small, and else near a limit of int64. */
static int64_t pick_number(strided_case *c) {
    static const int64_t far[] = {INT64_MIN, INT64_MIN / 2, INT32_MAX, INT64_MAX / 2,
                                  INT64_MAX - 2};
    return pick(c, 0, 3) ? pick(c, -2, 4) : far[pick(c, 0, 4)] + pick(c, 0, 2);
}

static tsvm_status *random_step(strided_case *c, const tsvm_tensor *x, tsvm_tensor **out) {
    tsvm_op_call *call = &c->call;
    int64_t dim = pick(c, -2, 2), n[] = {pick_number(c), pick_number(c), pick_number(c)};
    switch (pick(c, 0, 8)) {
    case 0:
        return tsvm_select(call, x, dim, n[0], out);
    case 1:
        return tsvm_narrow(call, x, dim, n[0], n[1], out);
    case 2:
        return tsvm_slice(call, x, dim, n[0], n[1], n[2], out);
    case 3:
        return tsvm_diagonal(call, x, n[0], dim, pick(c, -2, 2), out);
    case 4:
        return tsvm_unfold(call, x, dim, n[0], n[1], out);
    case 5:
        return tsvm_expand(call, x, (int)pick(c, 1, 3), n, out);
    case 6:
        return tsvm_unflatten(call, x, dim, 2, n, out);
    case 7:
        return tsvm_unsqueeze(call, x, dim, out);
    default:
        return tsvm_movedim(call, x, dim, n[0], out);
    }
}

static void check_chain(strided_case *c) {
    tsvm_ints shape = {3, {pick(c, 1, 4), pick(c, 1, 4), pick(c, 1, 4)}};
    tsvm_tensor *x = pick_tensor(c, TSVM_FLOAT32, &shape), *next;
    for (int step = 0; step < 30; step++) {
        tsvm_status *status = random_step(c, x, &next);
        if (status) {
            cr_assert_neq(tsvm_status_code(status), TSVM_ERR_INTERNAL);
            tsvm_status_free(status);
            continue;
        }
        int64_t extent;
        must(tsvm_layout_extent(next->rank, next->size, next->stride, &extent));
        cr_assert(next->storage == x->storage);
        cr_assert(extent == 0 || (next->offset >= 0 && (size_t)(next->offset + extent) <=
                                                           x->storage->bytes / sizeof(float)),
                  "seed %d", c->seed);
        x = next;
    }
}

Test(views, any_chain_of_views_stays_within_its_storage) {
    for_strided_cases(300, check_chain);
}

static void check_reshape(strided_case *c) {
    tsvm_ints shape = pick_shape(c), regrouped = {1, {1}};
    tsvm_tensor *x = pick_operand(c, pick_dtype(c), &shape), *y;
    must(tsvm_expand(&c->call, x, shape.count, shape.at, &x));
    for (int64_t rest = tsvm_numel(x), factor = 2; rest > 1; rest /= factor) {
        while (rest % factor != 0)
            factor++;
        if (regrouped.count < 6 && pick(c, 0, 1))
            regrouped.at[regrouped.count++] = 1;
        regrouped.at[pick(c, 0, regrouped.count - 1)] *= factor;
    }
    must(tsvm_reshape(&c->call, x, regrouped.count, regrouped.at, &y));
    cr_assert(!tsvm_is_contiguous(x) || y->storage == x->storage);
    for (int64_t i = 0; i < tsvm_numel(x); i++)
        expect_near(c, element_within(y, y, i), element_within(x, x, i), 0);
}

Test(views, reshape_keeps_the_order_of_elements) {
    for_strided_cases(100, check_reshape);
}

Test(views, as_strided_is_checked) {
    expect_error("return torch.as_strided(torch.zeros([6]), [2, 3], [4, 1])", "storage");
    expect_error("return torch.as_strided(torch.zeros([6]), [2], [1], 5)", "storage");
}

Test(views, resizing_keeps_the_elements_and_the_other_views) {
    expect_result("x = torch.arange(2)\n"
                  "y = torch.view(x, [2, 1])\n"
                  "_0 = torch.resize_(x, [1000])\n"
                  "_1 = torch.add_(y, 5)\n"
                  "return torch.slice(x, 0, 0, 2)",
                  "int64[2]{5, 6}");
}
