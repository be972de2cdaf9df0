/* Products by Winograd's inner product: each output is close to its own terms' sum, and no row
 * changes another's bits. */
#include "ops/compute/cpu/product/fast_product.h"

#include "tests/ops/cpu/dense_cases.h"

/* Of the sum of an output's terms' magnitudes. */
#define USUAL_ERROR 5e-7
#define WORST_ERROR 3e-5

static bool has_kernels(const dense_case *c) {
    return TSVM_SIMD_FOR(c->settings.isa, tsvm_fast_products)->multiply != NULL;
}

static float normal(dense_case *c) {
    return (float)(between(c, -99999, 99999) + between(c, -99999, 99999)) / 81650.0f;
}

static float *normals(dense_case *c, int64_t count, float scale) {
    float *data = elements(c, count);
    for (int64_t i = 0; i < count; i++)
        data[i] = normal(c) * scale;
    return data;
}

/* Its weights lie as aten::linear's do. */
static tsvm_gemm random_gemm(dense_case *c, int64_t m, int64_t n, int64_t k) {
    c->dtype = TSVM_FLOAT32;
    c->settings.processor = (tsvm_processor){.level2_bytes = 1 << 18, .has_spare_adders = true};
    int64_t stride = n + between(c, 0, 1) * 3;
    tsvm_gemm gemm = {TSVM_ALL_FLOAT32, {1, 1}, m, n, k};
    gemm.a = (tsvm_matrix){normals(c, m * k, 1), k, 1};
    gemm.b = (tsvm_matrix){normals(c, n * k, 0.05f), 1, k};
    gemm.out = (tsvm_matrix){filled(c, m * stride, UNTOUCHED, UNTOUCHED), stride, 1};
    return gemm;
}

/* Says whether the identity was used. */
static bool multiply(dense_case *c, tsvm_gemm gemm) {
    tsvm_value packed;
    tsvm_conv as_conv = {gemm.dtypes,
                         {.groups = 1},
                         .weight = {gemm.b.data, {gemm.n, gemm.k, 1, 1, 1}, {gemm.k, 1}},
                         .epilogue.scale = gemm.epilogue.scale};
    expect_ok(tsvm_cpu_pack(&c->exec, &as_conv, &packed));
    gemm.packed_b = tsvm_packed_of(packed);
    cr_assert(!gemm.packed_b->has_scale);
    bool is_fast = tsvm_takes_fast_product(&(tsvm_product){&gemm});
    expect_ok(tsvm_cpu_gemm(&c->exec, &gemm));
    tsvm_release(packed);
    return is_fast;
}

static void expect_close(const dense_case *c, const tsvm_gemm *gemm, const void *residual,
                         double tolerance) {
    const float *a = gemm->a.data, *b = gemm->b.data, *out = gemm->out.data;
    bool adds = gemm->epilogue.bias || residual || gemm->epilogue.activation.kind;
    for (int64_t at = 0; at < gemm->m * gemm->out.row_stride; at++) {
        int64_t i = at / gemm->out.row_stride, j = at % gemm->out.row_stride;
        if (j >= gemm->n) {
            cr_assert(out[at] == UNTOUCHED || gemm->epilogue.residual == out);
            continue;
        }
        double sum = 0, magnitude = adds ? 6 : 0;
        for (int64_t k = 0; k < gemm->k; k++) {
            double term = (double)a[i * gemm->a.row_stride + k * gemm->a.column_stride] *
                          b[j * gemm->k + k] * (gemm->epilogue.scale ? gemm->epilogue.scale[j] : 1);
            sum += term, magnitude += fabs(term);
        }
        double want = after_epilogue(c, &gemm->epilogue, sum, j, residual, at);
        if (isfinite(want) ? !(fabs(out[at] - want) <= tolerance * magnitude)
                           : out[at] != want && !(isnan(out[at]) && isnan(want)))
            cr_assert_fail("%s, seed %d: (%d, %d) is %.9g, not %.9g, from terms of %g",
                           tsvm_isa_name(c->settings.isa), c->seed, (int)i, (int)j, out[at], want,
                           magnitude);
    }
}

static void check_usual(dense_case *c) {
    if (!has_kernels(c))
        return;
    static const int64_t large[][3] = {{9, 70, 4400}, {230, 300, 64}, {13, 700, 200}};
    const int64_t small[] = {between(c, 8, 50), between(c, 64, 150), 8 * between(c, 6, 20)};
    const int64_t *size = c->seed < 6 ? large[c->seed / 2] : small;
    tsvm_gemm gemm = random_gemm(c, size[0], size[1], size[2]);
    float *a = gemm.a.data;
    for (int64_t i = 0; c->seed % 3 == 0 && i < gemm.m * gemm.k; i++)
        a[i] = fmaxf(a[i], 0);
    const void *residual;
    gemm.out.data =
        random_epilogue(c, gemm.m * gemm.out.row_stride, gemm.n, &gemm.epilogue, &residual);
    cr_assert(multiply(c, gemm), "seed %d", c->seed);
    expect_close(c, &gemm, residual, USUAL_ERROR);
}

Test(fast_product, usual_products_match_plain_loops) {
    for_each_case(40, true, check_usual);
}

/* These kernels alone apply such a scale, so they take few rows too, and rows with gaps. */
static void check_scaled(dense_case *c) {
    if (!has_kernels(c))
        return;
    tsvm_gemm gemm = random_gemm(c, between(c, 1, 20), between(c, 64, 150), 8 * between(c, 6, 9));
    float *scale = normals(c, gemm.n, 1), *b = gemm.b.data;
    scale[0] = 0, scale[1] = 1e-9f;
    gemm.epilogue.scale = scale;
    if (one_in(c, 2))
        gemm.a = (tsvm_matrix){gemm.a.data, 1, gemm.m};
    for (int64_t i = 0; c->seed % 4 == 0 && i < gemm.n * gemm.k; i += 2)
        b[i] = 0;
    cr_assert(multiply(c, gemm));
    expect_close(c, &gemm, NULL, USUAL_ERROR);
}

Test(fast_product, unlike_scales_wait_for_the_epilogue) {
    for_each_case(20, true, check_scaled);
}

static void spoil_row(dense_case *c, float *row, int64_t depth, const float *column) {
    static const float outliers[] = {30, 1e3f, 1e8f, 1e30f, INFINITY, NAN};
    static const float scales[] = {0, 1e-25f, 1e-7f, 1e7f, 1e25f};
    int64_t kind = between(c, 0, 3);
    float scale = scales[between(c, 0, TSVM_COUNT_OF(scales) - 1)];
    float small = 0.05f * (float)between(c, 2, 40) / 100;
    for (int64_t k = 0; k < depth; k++) {
        if (kind == 0)
            row[k] *= scale;
        else if (kind == 1) /* just where one column is smallest, which is the worst case */
            row[k] = fabsf(column[k]) < small ? 1 : 0;
    }
    if (kind == 2)
        row[between(c, 0, depth - 1)] = outliers[between(c, 0, TSVM_COUNT_OF(outliers) - 1)];
}

static void check_unusual(dense_case *c) {
    if (!has_kernels(c))
        return;
    static const float scales[] = {0, 1e-9f, 0.2f, 5, 1e4f};
    tsvm_gemm gemm = random_gemm(c, 60, 512, 8 * between(c, 6, 40));
    float *a = gemm.a.data, *b = gemm.b.data;
    for (int64_t k = 0; k < gemm.k; k++) {
        b[k] *= scales[c->seed % TSVM_COUNT_OF(scales)];
        b[100 * gemm.k + k] *= (float)(k % 2);
    }
    for (int64_t i = 0; i < gemm.m; i++)
        spoil_row(c, a + i * gemm.k, gemm.k, b + (i % 2) * between(c, 1, gemm.n - 1) * gemm.k);
    cr_assert(multiply(c, gemm));
    expect_close(c, &gemm, NULL, WORST_ERROR);
}

Test(fast_product, zeros_and_outliers_reach_only_their_own_terms) {
    for_each_case(20, true, check_unusual);
}

static void check_independence(dense_case *c) {
    if (!has_kernels(c))
        return;
    tsvm_gemm gemm = random_gemm(c, between(c, 8, 230), 80, 64);
    int64_t stride = gemm.out.row_stride, kept = between(c, 0, gemm.m - 1);
    float *a = gemm.a.data, *out = gemm.out.data;
    cr_assert(multiply(c, gemm));
    const float *before = copy_of(c, out + kept * stride, gemm.n);
    for (int64_t i = 0; i < gemm.m; i++)
        if (i != kept)
            spoil_row(c, a + i * gemm.k, gemm.k, gemm.b.data);
    cr_assert(multiply(c, gemm));
    cr_assert_arr_eq(before, out + kept * stride, gemm.n * sizeof(float), "seed %d", c->seed);
}

Test(fast_product, a_row_gives_the_same_bits_whatever_the_others_hold) {
    for_each_case(20, true, check_independence);
}

static void check_refusals(dense_case *c) {
    tsvm_gemm gemm = random_gemm(c, 20, 128, 64);
    float *b = gemm.b.data;
    c->settings.winograd = c->seed != 0;
    c->settings.processor.has_spare_adders = c->seed != 1;
    for (int64_t i = 0; i < gemm.n * gemm.k; i++) {
        if (c->seed == 2) /* sums of whole numbers are exact */
            b[i] = i < gemm.k ? 0.0625f : b[i];
        else if (c->seed == 3) /* a zero hides an input */
            b[i] *= (float)between(c, 0, 1);
        else if (c->seed == 4)
            b[i] = i == 0 ? INFINITY : b[i];
    }
    cr_assert(!multiply(c, gemm), "seed %d", c->seed);
    expect_close(c, &gemm, NULL, USUAL_ERROR);
}

Test(fast_product, weights_that_it_could_spoil_are_multiplied_directly) {
    for_each_case(5, true, check_refusals);
}
