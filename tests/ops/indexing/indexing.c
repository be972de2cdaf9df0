/* Gather, scatter and sort against plain loops, over random layouts; and what bad indices give. */

#include "ops/tensor/copy.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/views.h"
#include "tests/ops/elementwise/strided_cases.h"
#include "tests/support/script.h"

static double element_at(const tsvm_tensor *x, int64_t position) {
    return element_within(x, x, position);
}

/* Row-major positions split around one dimension. */
typedef struct {
    int dim;
    int64_t length, inner;
} axis;

static int64_t moved_to(axis a, int64_t position, int64_t index) {
    return position + (index - position / a.inner % a.length) * a.inner;
}

static tsvm_tensor *pick_table(strided_case *c, axis *a) {
    tsvm_ints shape = pick_shape(c);
    if (shape.count == 0)
        shape = (tsvm_ints){1, {pick(c, 1, 3000)}};
    a->dim = (int)pick(c, 0, shape.count - 1);
    a->length = shape.at[a->dim];
    a->inner = 1;
    for (int d = a->dim + 1; d < shape.count; d++)
        a->inner *= shape.at[d];
    return pick_tensor(c, pick_dtype(c), &shape);
}

/* With the sizes of `x`, and expanded along some dimensions. */
static tsvm_tensor *pick_index(strided_case *c, const tsvm_tensor *x, axis a) {
    int64_t size[TSVM_MAX_RANK];
    for (int d = 0; d < x->rank; d++)
        size[d] = pick(c, 0, 2) ? x->size[d] : 1;
    tsvm_tensor *index;
    must(tsvm_empty(&c->call, TSVM_INT64, x->rank, size, &index));
    for (int64_t i = 0; i < tsvm_numel(index); i++)
        ((int64_t *)tsvm_data(index))[i] = pick(c, 0, a.length - 1);
    must(tsvm_expand(&c->call, index, x->rank, x->size, &index));
    return index;
}

static void check_gather(strided_case *c) {
    axis a;
    tsvm_tensor *x = pick_table(c, &a), *index = pick_index(c, x, a), *out;
    must(tsvm_gather_along(&c->call, x, a.dim, index, &out));
    for (int64_t i = 0; i < tsvm_numel(x); i++)
        expect_near(c, element_at(out, i),
                    element_at(x, moved_to(a, i, (int64_t)element_at(index, i))), 0);
}

Test(indexing, gather_reads_what_each_index_names) {
    for_strided_cases(60, check_gather);
}

static void check_scatter(strided_case *c) {
    axis a;
    tsvm_tensor *source = pick_table(c, &a), *index = pick_index(c, source, a), *got, *wanted;
    bool adds = pick(c, 0, 1);
    must(tsvm_zeros(&c->call, TSVM_FLOAT32, source->rank, source->size, &got));
    must(tsvm_clone(&c->call, got, &wanted));
    must(tsvm_scatter_along(&c->call, got, a.dim, index, source, adds));
    float *sums = tsvm_data(wanted);
    for (int64_t i = 0; i < tsvm_numel(source); i++) {
        float *place = &sums[moved_to(a, i, (int64_t)element_at(index, i))];
        *place = (adds ? *place : 0) + (float)element_at(source, i);
    }
    for (int64_t i = 0; i < tsvm_numel(source); i++)
        expect_near(c, element_at(got, i), sums[i], 0);
}

Test(indexing, scatter_writes_in_row_major_order) {
    for_strided_cases(60, check_scatter);
}

static void check_sort(strided_case *c) {
    axis a;
    tsvm_tensor *x = pick_table(c, &a), *values, *order, *best;
    bool descending = pick(c, 0, 1);
    int64_t kept = pick(c, 1, tsvm_min(a.length, 100));
    must(tsvm_sort_along(&c->call, x, a.dim, descending, &values, &order));
    /* Pairs of a value and its position rise strictly, so no position comes twice. */
    for (int64_t i = 0; i < tsvm_numel(x); i++) {
        double value = element_at(values, i), position = element_at(order, i);
        expect_near(c, value, element_at(x, moved_to(a, i, (int64_t)position)), 0);
        if (i / a.inner % a.length == 0)
            continue;
        double rise = (value - element_at(values, i - a.inner)) * (descending ? -1 : 1);
        if (rise < 0 || (rise == 0 && position <= element_at(order, i - a.inner)))
            cr_assert_fail("seed %d: element %lld is out of order", c->seed, (long long)i);
    }
    must(tsvm_order_along(&c->call, x, a.dim, kept, descending, &best));
    must(tsvm_narrow(&c->call, order, a.dim, 0, kept, &order));
    for (int64_t i = 0; i < tsvm_numel(order); i++)
        expect_near(c, element_at(best, i), element_at(order, i), 0);
}

Test(indexing, sort_is_stable_and_the_first_few_agree_with_it) {
    for_strided_cases(60, check_sort);
}

#define TABLE "x = torch.zeros([51, 4])\ni = torch.tensor([[1, 2], [200, 300]])\n"

Test(indexing, a_bad_index_is_named_with_its_position_and_range) {
    const char *in_matrix =
        "index 200 at position [1, 0] is out of range for dimension 0 of size 51: expected 0 to 50";
    expect_error(TABLE "return torch.embedding(x, i)", in_matrix);
    expect_error(TABLE "return torch.gather(x, 0, i)", in_matrix);
    expect_error(TABLE "return torch.scatter(x, 0, i, 1.5)", in_matrix);
    expect_error(TABLE "return torch.scatter_add_(x, 0, i, x)", in_matrix);
    expect_error(TABLE "return torch.index_select(x, 1, torch.flatten(i))",
                 "index 200 at position [2] is out of range for dimension 1 of size 4");
    expect_error(TABLE "return torch.index(x, [i])", "size 51: expected -51 to 50");
    expect_error(TABLE "return torch.index_put_(x, [i], torch.ones([4]))", "index 200 at position");
    expect_error(TABLE "return torch.take(x, i)",
                 "index 300 at position [1, 1] is out of range for 204 elements");
    expect_error(TABLE "return torch.embedding(x, torch.neg(i))", "index -1 at position [0, 0]");
    expect_error(TABLE "return torch.one_hot(i, 5)", "index 200 at position [1, 0");
    expect_error(TABLE "return torch.gather(torch.zeros([0, 2]), 0, i)", "dimension 0 of size 0");
}

Test(indexing, a_source_may_overlap_the_tensor_that_it_is_written_to) {
    expect_result("x = torch.arange(3)\n"
                  "return torch.index_put_(x, [torch.tensor([1, 2, 0])], x)",
                  "int64[3]{2, 0, 1}");
}
