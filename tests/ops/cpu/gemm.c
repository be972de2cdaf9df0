/* Matrix products of random shapes and strides, against three plain loops. */
#include "ops/compute/cpu/product/product.h"
#include "tests/ops/cpu/dense_cases.h"

static tsvm_matrix random_matrix(dense_case *c, const int64_t batch[2], int64_t rows,
                                 int64_t columns, int64_t *stored) {
    int64_t inner = one_in(c, 8) ? between(c, 0, 2) : 1, gap = one_in(c, 3) ? between(c, 1, 5) : 0;
    tsvm_matrix matrix = {NULL, columns * inner + gap, inner};
    if (one_in(c, 3))
        matrix = (tsvm_matrix){NULL, inner, rows * inner + gap};
    int64_t count = rows && columns
                        ? (rows - 1) * matrix.row_stride + (columns - 1) * matrix.column_stride + 1
                        : 0;
    for (int d = 1; d >= 0; d--)
        if (!one_in(c, 4)) {
            matrix.batch_stride[d] = count;
            count *= batch[d];
        }
    matrix.data = random_elements(c, count);
    *stored = count;
    return matrix;
}

static int64_t offset_in(const tsvm_matrix *matrix, const int64_t item[2], int64_t row,
                         int64_t column) {
    return item[0] * matrix->batch_stride[0] + item[1] * matrix->batch_stride[1] +
           row * matrix->row_stride + column * matrix->column_stride;
}

static void multiply_plainly(const dense_case *c, const tsvm_gemm *gemm, const int64_t item[2],
                             const void *residual, void *out) {
    for (int64_t i = 0; i < gemm->m; i++)
        for (int64_t j = 0; j < gemm->n; j++) {
            int64_t a = offset_in(&gemm->a, item, i, 0), b = offset_in(&gemm->b, item, 0, j);
            int64_t at = offset_in(&gemm->out, item, i, j);
            double sum = 0;
            for (int64_t k = 0; k < gemm->k; k++)
                sum += element(c, gemm->a.data, a + k * gemm->a.column_stride) *
                       element(c, gemm->b.data, b + k * gemm->b.row_stride);
            sum *= gemm->epilogue.scale ? gemm->epilogue.scale[j] : 1;
            set_element(c, out, at, after_epilogue(c, &gemm->epilogue, sum, j, residual, at));
        }
}

static void narrow_weights(dense_case *c, tsvm_gemm *gemm, int64_t count) {
    uint16_t *narrow = elements(c, count);
    gemm->dtypes.weight = one_in(c, 2) ? TSVM_FLOAT16 : TSVM_BFLOAT16;
    for (int64_t i = 0; i < count; i++)
        tsvm_element_convert(gemm->dtypes.weight, narrow + i, TSVM_FLOAT32,
                             (float *)gemm->b.data + i);
    gemm->b.data = narrow;
}

static void check_gemm(dense_case *c, tsvm_gemm gemm) {
    gemm.dtypes = tsvm_uniform_dtypes(c->dtype);
    bool packs = one_in(c, 2);
    gemm.a = random_matrix(c, gemm.batch, gemm.m, gemm.k, &(int64_t){0});
    int64_t weights;
    gemm.b = random_matrix(c, gemm.batch, gemm.k, gemm.n, &weights);
    int64_t stride = gemm.n + between(c, 0, 1) * 3, each = gemm.m * stride;
    int64_t count = gemm.batch[0] * gemm.batch[1] * each;
    const void *residual;
    void *out = random_epilogue(c, count, gemm.n, &gemm.epilogue, &residual);
    gemm.out = (tsvm_matrix){out, stride, 1, {gemm.batch[1] * each, each}};
    if (packs)
        gemm.b.batch_stride[0] = gemm.b.batch_stride[1] = 0;

    bool narrows = c->dtype == TSVM_FLOAT32 && one_in(c, 3);
    if (c->dtype == TSVM_FLOAT32 && !narrows && one_in(c, 3))
        gemm.epilogue.scale = filled(c, gemm.n, -2, 2);

    void *want = copy_of(c, out, count);
    for (int64_t i = 0; i < gemm.batch[0] * gemm.batch[1]; i++)
        multiply_plainly(c, &gemm, (int64_t[]){i / gemm.batch[1], i % gemm.batch[1]}, residual,
                         want);
    if (narrows)
        narrow_weights(c, &gemm, weights);
    tsvm_value packed = {0};
    if (packs) {
        tsvm_conv as_conv = {gemm.dtypes,
                             {.groups = 1},
                             .weight = {gemm.b.data,
                                        {gemm.n, gemm.k, 1, 1, 1},
                                        {gemm.b.column_stride, gemm.b.row_stride}},
                             .epilogue.scale = gemm.epilogue.scale};
        expect_ok(tsvm_cpu_pack(&c->exec, &as_conv, &packed));
        gemm.epilogue.scale = NULL;
        gemm.packed_b = tsvm_packed_of(packed);
        gemm.b = (tsvm_matrix){0};
    }
    expect_ok(tsvm_cpu_gemm(&c->exec, &gemm));
    tsvm_release(packed);
    expect_elements(c, out, want, count, 1e-6);
}

static int64_t random_size(dense_case *c, int64_t largest) {
    if (one_in(c, 3))
        return between(c, 0, 7);
    return one_in(c, 3) ? 16 * between(c, 1, largest / 16) : between(c, 1, largest);
}

static void check_small(dense_case *c) {
    tsvm_gemm gemm = {.batch = {between(c, 1, 2), between(c, 1, 2)}};
    gemm.m = random_size(c, 20);
    gemm.n = random_size(c, 150);
    gemm.k = random_size(c, 40);
    check_gemm(c, gemm);
}

Test(gemm, small_products_match_plain_loops) {
    for_each_case(600, false, check_small);
}

static void check_tiny(dense_case *c) {
    tsvm_gemm gemm = {.batch = {between(c, 1, 2), one_in(c, 2) ? between(c, 1, 90) : 1}};
    gemm.m = between(c, 1, one_in(c, 2) ? 4 : 18);
    gemm.n = between(c, 1, one_in(c, 2) ? 4 : 18);
    if (gemm.batch[1] == 1 && one_in(c, 2))
        *(gemm.n == 1 ? &gemm.m : &gemm.n) = between(c, 41, 200);
    gemm.k = between(c, 1, one_in(c, 9) ? 600 : one_in(c, 2) ? 4 : 12);
    check_gemm(c, gemm);
}

Test(gemm, batches_of_tiny_products_match_plain_loops) {
    for_each_case(800, false, check_tiny);
}

/* Each shape passes a limit on blocks, and is worth several threads. */
static void check_blocked(dense_case *c) {
    static const int64_t shapes[][3] = {{13, 150, 1100}, {700, 24, 90}, {1, 640, 700},
                                        {600, 2, 2100},  {3, 2200, 70}, {40, 700, 60},
                                        {1100, 5, 1100}};
    const int64_t *shape = shapes[c->seed % TSVM_COUNT_OF(shapes)];
    check_gemm(c, (tsvm_gemm){.batch = {1, 1}, .m = shape[0], .n = shape[1], .k = shape[2]});
}

Test(gemm, products_of_many_blocks_match_plain_loops) {
    for_each_case(28, false, check_blocked);
}

static void check_every_half(dense_case *c) {
    enum { COUNT = 1 << 16 };
    c->dtype = TSVM_FLOAT32;
    uint16_t *weights = elements(c, COUNT);
    float one = 1, want, *out = elements(c, COUNT);
    for (int i = 0; i < COUNT; i++)
        weights[i] = (uint16_t)i;
    tsvm_gemm gemm = {TSVM_ALL_FLOAT32,    {1, 1},         1, COUNT, 1, {&one},
                      {weights, COUNT, 1}, {out, COUNT, 1}};
    gemm.dtypes.weight = c->seed ? TSVM_FLOAT16 : TSVM_BFLOAT16;
    expect_ok(tsvm_cpu_gemm(&c->exec, &gemm));
    for (int i = 0; i < COUNT; i++) {
        tsvm_element_convert(TSVM_FLOAT32, &want, gemm.dtypes.weight, weights + i);
        if (out[i] != want && !(isnan(out[i]) && isnan(want)))
            cr_assert_fail("%s: %#x gives %g", tsvm_isa_name(c->settings.isa), i, out[i]);
    }
}

Test(gemm, every_half_weight_is_widened_exactly) {
    for_each_case(2, false, check_every_half);
}

Test(gemm, dtypes_with_no_row_are_refused) {
    tsvm_exec exec = {.settings = &(tsvm_settings){0}};
    tsvm_status *status =
        tsvm_cpu_gemm(&exec, &(tsvm_gemm){{TSVM_UINT8, TSVM_INT8, TSVM_INT32, TSVM_UINT8}});
    cr_expect_eq(tsvm_status_code(status), TSVM_ERR_UNSUPPORTED);
    cr_expect(strstr(tsvm_status_message(status), "uint8 by int8"));
    tsvm_status_free(status);
}

static void count_items(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t i = begin; i < end; i++)
        (*(int *const *)job)[i]++;
}

static void check_stretches(dense_case *c) {
    int counts[100] = {0}, *job = counts;
    expect_ok(tsvm_dense_for(&c->exec, 100, TSVM_DENSE_STRETCH / 6, 100, count_items, &job));
    for (int i = 0; i < 100; i++)
        cr_expect_eq(counts[i], 1);

    atomic_uint interrupts = 1;
    c->exec.interrupts = &interrupts;
    tsvm_status *status = tsvm_dense_for(&c->exec, 100, TSVM_DENSE_STRETCH, 1, count_items, &job);
    c->exec.interrupts = NULL;
    cr_expect(tsvm_status_code(status) == TSVM_ERR_INTERRUPTED && counts[99] == 1);
    tsvm_status_free(status);
}

/* It would take days. */
static void check_endless_product(dense_case *c) {
    enum { SIDE = 40 };
    atomic_uint interrupts = 1;
    tsvm_matrix repeated = {random_elements(c, 1)};
    tsvm_gemm gemm = {.dtypes = tsvm_uniform_dtypes(c->dtype),
                      .batch = {1, 1},
                      SIDE,
                      SIDE,
                      INT64_C(1) << 42,
                      repeated,
                      repeated,
                      {elements(c, SIDE * SIDE), SIDE, 1}};
    c->exec.interrupts = &interrupts;
    tsvm_status *status = tsvm_cpu_gemm(&c->exec, &gemm);
    c->exec.interrupts = NULL;
    cr_expect_eq(tsvm_status_code(status), TSVM_ERR_INTERRUPTED);
    tsvm_status_free(status);
}

Test(gemm, a_product_stops_even_within_one_strip) {
    for_each_case(5, false, check_endless_product);
}

Test(gemm, long_work_is_done_once_and_can_be_interrupted) {
    for_each_case(2, false, check_stretches);
}
