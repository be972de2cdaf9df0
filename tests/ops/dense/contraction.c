/* Contractions in an order of their own, against the same from left to right. */
#include "ops/library/dense/contraction_path.h"
#include "tests/ops/elementwise/strided_cases.h"

enum { LABELS = 5, MOST_TERMS = 4 };

static int reordered;

static tsvm_labels pick_labels(strided_case *c, unsigned allowed) {
    tsvm_labels labels = {0};
    for (int i = 0, first = (int)pick(c, 0, LABELS - 1); i < LABELS; i++)
        if (allowed >> (first + i) % LABELS & 1 && pick(c, 0, 1))
            labels.at[labels.count++] = (uint8_t)((first + i) % LABELS);
    return labels;
}

static void check_order(strided_case *c) {
    int64_t sizes[TSVM_LABEL_LIMIT];
    for (int label = 0; label < LABELS; label++)
        sizes[label] = pick(c, 2, 7);
    size_t count = pick(c, 3, MOST_TERMS);
    tsvm_term terms[MOST_TERMS], copies[MOST_TERMS];
    unsigned used = 0;
    for (size_t i = 0; i < count; i++) {
        terms[i].labels = pick_labels(c, ~0U);
        tsvm_ints shape = {terms[i].labels.count};
        for (int d = 0; d < shape.count; d++) {
            shape.at[d] = sizes[terms[i].labels.at[d]];
            used |= 1U << terms[i].labels.at[d];
        }
        terms[i].tensor = pick_tensor(c, TSVM_FLOAT64, &shape);
        copies[i] = terms[i];
    }
    tsvm_labels result = pick_labels(c, used);
    tsvm_value path[2 * MOST_TERMS];
    reordered += tsvm_find_cheaper_path(terms, count, &result, sizes, path);
    /* Integers are never reordered, so the other side counts quarters. */
    for (size_t i = 0; i < count; i++) {
        tsvm_tensor *quarters = copies[i].tensor;
        must(tsvm_empty_strided(&c->call, TSVM_INT64, quarters->rank, quarters->size,
                                quarters->stride, &copies[i].tensor));
        for (size_t at = 0; at < copies[i].tensor->storage->bytes / sizeof(int64_t); at++)
            ((int64_t *)tsvm_data(copies[i].tensor))[at] =
                (int64_t)(4 * ((const double *)tsvm_data(quarters))[at]);
    }
    tsvm_tensor *got, *wanted;
    must(tsvm_contract(&c->call, terms, count, &result, NULL, &got));
    must(tsvm_contract(&c->call, copies, count, &result, NULL, &wanted));
    for (int d = 0; d < got->rank; d++)
        cr_assert_eq(got->stride[d], wanted->stride[d], "seed %d", c->seed);
    for (int64_t i = 0; i < tsvm_numel(got); i++)
        expect_near(c, ldexp(element_within(got, got, i), 2 * (int)count),
                    element_within(wanted, wanted, i), 0);
}

Test(contraction, another_order_gives_the_same_elements_and_strides) {
    for_strided_cases(300, check_order);
    cr_assert_gt(reordered, 50);
}
