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
    int64_t rank = pick(c, 0, a.length - 1);
    must(tsvm_position_of_rank(&c->call, x, a.dim, rank, &best));
    must(tsvm_sort_along(&c->call, x, a.dim, false, NULL, &order));
    must(tsvm_narrow(&c->call, order, a.dim, rank, 1, &order));
    for (int64_t i = 0; i < tsvm_numel(order); i++)
        expect_near(c, element_at(best, i), element_at(order, i), 0);
}

Test(indexing, sort_is_stable_and_the_first_few_agree_with_it) {
    for_strided_cases(60, check_sort);
}

static void check_search(strided_case *c) {
    tsvm_dtype dtype = pick_dtype(c);
    int64_t rows = pick(c, 1, 3), length = pick(c, 0, 40), count = pick(c, 1, 40);
    tsvm_tensor *sorted = pick_tensor(c, dtype, &(tsvm_ints){2, {rows, length + 1}}), *found;
    tsvm_tensor *values = pick_tensor(c, dtype, &(tsvm_ints){2, {rows, count}});
    bool right = pick(c, 0, 1);
    if (tsvm_dtype_is_floating(dtype) && pick(c, 0, 1)) {
        tsvm_store_f64(dtype, tsvm_data(sorted), 0, NAN);
        tsvm_store_f64(dtype, tsvm_data(values), 0, NAN);
    }
    must(tsvm_sort_along(&c->call, sorted, 1, false, &sorted, &found));
    must(tsvm_narrow(&c->call, sorted, 1, 1, length, &sorted));
    must(tsvm_search_sorted(&c->call, sorted, values, right, &found));
    for (int64_t i = 0; i < rows * count; i++) {
        double value = element_at(values, i), before = 0;
        for (int64_t j = 0; j < length; j++) {
            double other = element_at(sorted, i / count * length + j);
            before += isnan(value) ? right || !isnan(other)
                      : right      ? other <= value
                                   : other < value;
        }
        expect_near(c, element_at(found, i), before, 0);
    }
}

Test(indexing, a_search_counts_what_comes_before) {
    for_strided_cases(100, check_search);
}

static void check_nonzero(strided_case *c) {
    axis a;
    tsvm_tensor *x = pick_table(c, &a), *columns;
    must(tsvm_nonzero_columns(&c->call, x, &columns));
    int64_t found = 0;
    for (int64_t i = 0; i < tsvm_numel(x); i++) {
        if (element_at(x, i) == 0)
            continue;
        for (int64_t d = x->rank - 1, rest = i; d >= 0; rest /= x->size[d--])
            expect_near(c, element_at(columns, d * columns->size[1] + found),
                        (double)(rest % x->size[d]), 0);
        found++;
    }
    cr_assert_eq(found, columns->size[1]);
}

Test(indexing, nonzero_lists_coordinates_in_order) {
    for_strided_cases(60, check_nonzero);
}

/* float64 takes the general way in both. */
Test(indexing, counted_labels_are_those_that_sorting_finds) {
    expect_result("x = torch.sub(torch.remainder(torch.pow(torch.arange(600), 2), 91), 7)\n"
                  "x = torch.view(x, [20, 30])\n"
                  "a, b, c = torch._unique2(x, True, True, True)\n"
                  "d, e, f = torch._unique2(torch.to(x, 7), True, True, True)\n"
                  "return torch.equal(torch.to(a, 7), d), torch.equal(b, e), torch.equal(c, f)",
                  "(True, True, True)");
}

Test(indexing, bags_in_one_pass_are_those_made_in_steps) {
    for (int n = 0; n < 8; n++) {
        tsvm_text body = {0};
        tsvm_text_printf(
            &body, "w = torch.view(torch.remainder(torch.arange(1510., dtype=6), 13), [10, 151])\n"
                   "i = torch.remainder(torch.pow(torch.arange(40), 2), 10)\n"
                   "starts = torch.tensor([0, 0, 3, 20, 40])\n");
        for (int dtype = 6; dtype <= 7; dtype++)
            tsvm_text_printf(
                &body,
                "x%d, a, b, c = torch.embedding_bag(torch.to(w, %d), i, starts, False, "
                "%d, False, None, %s, %s)\n",
                dtype, dtype, n & 1, n & 2 ? "True" : "False", n & 4 ? "-6" : "None");
        tsvm_text_printf(&body, "return torch.equal(x6, torch.to(x7, 6))");
        expect_result(tsvm_text_string(&body), "True");
        tsvm_text_free(&body);
    }
}

Test(indexing, a_large_roll_is_right_in_every_part) {
    expect_result("x = torch.view(torch.arange(210000), [70, 30, 100])\n"
                  "y = torch.cat([torch.slice(x, 2, 97), torch.slice(x, 2, 0, 97)], 2)\n"
                  "return torch.equal(torch.roll(x, [3], [2]), y)",
                  "True");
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
