/* Transforms of every kind and many lengths, against the sum that defines them. */
#include "ops/library/spectral/spectral.h"
#include "ops/tensor/views.h"
#include "tests/ops/elementwise/strided_cases.h"
#include "tests/support/script.h"

/* `signal` is [rows, length, 2], of which a real one uses the first of each pair. */
static double summed(const tsvm_tensor *signal, tsvm_transform t, int64_t row, int64_t k,
                     bool imaginary) {
    double sum = 0;
    for (int64_t j = 0; j < t.length; j++) {
        bool mirrored = t.kind == TSVM_FFT_TO_REAL && j > t.length / 2;
        int64_t at = 2 * (row * t.length + (mirrored ? t.length - j : j));
        double re = element_within(signal, signal, at), im = element_within(signal, signal, at + 1);
        im *= t.kind == TSVM_FFT_FROM_REAL ? 0 : mirrored ? -1 : 1;
        double angle = (t.inverse ? 2 : -2) * M_PI * (double)(j * k % t.length) / (double)t.length;
        sum += imaginary ? re * sin(angle) + im * cos(angle) : re * cos(angle) - im * sin(angle);
    }
    return sum * t.scale;
}

static void check_transform(strided_case *c) {
    /* Powers of two, mixed factors, the largest factor, and lengths that need a convolution. */
    static const int64_t special[] = {256, 512, 400, 1155, 61 * 4, 67, 2 * 101, 509};
    tsvm_transform t = {.kind = c->seed % 3, .inverse = pick(c, 0, 1)};
    t.length = c->seed < 96 ? c->seed / 3 + 1 : special[c->seed / 3 % TSVM_COUNT_OF(special)];
    t.scale = 1 / sqrt((double)t.length);
    tsvm_dtype dtype = pick(c, 0, 1) ? TSVM_FLOAT32 : TSVM_FLOAT64;
    int64_t rows = pick(c, 1, 20);
    tsvm_tensor *signal = pick_tensor(c, dtype, &(tsvm_ints){3, {rows, t.length, 2}}), *x, *part;
    must(tsvm_contiguous_copy(&c->call, signal, &x));
    must(t.kind == TSVM_FFT_FROM_REAL ? tsvm_select(&c->call, x, 2, 0, &x)
                                      : tsvm_view_as_complex(&c->call, x, &x));
    must(tsvm_fourier(&c->call, x, 1, t, &x));
    cr_assert_eq(x->size[1], t.kind == TSVM_FFT_FROM_REAL ? t.length / 2 + 1 : t.length);
    for (int i = 0; i < 24; i++) {
        bool imaginary = t.kind != TSVM_FFT_TO_REAL && i % 2;
        int64_t row = pick(c, 0, rows - 1), k = pick(c, 0, x->size[1] - 1);
        must(tsvm_complex_part(&c->call, x, imaginary, &part));
        expect_near(c, element_within(part, part, row * x->size[1] + k),
                    summed(signal, t, row, k, imaginary), dtype == TSVM_FLOAT32 ? 1e-4 : 1e-12);
    }
}

Test(fourier, matches_the_defining_sum) {
    for_strided_cases(144, check_transform);
}

static void check_long_transform(strided_case *c) {
    /* Past the table of roots; and a prime whose chirp is made in pieces. */
    tsvm_transform t = {
        .kind = TSVM_FFT_FROM_REAL, .length = c->seed ? 70001 : 5 << 14, .scale = 1};
    tsvm_tensor *signal = pick_tensor(c, TSVM_FLOAT64, &(tsvm_ints){3, {1, t.length, 2}}), *x;
    must(tsvm_contiguous_copy(&c->call, signal, &signal));
    must(tsvm_select(&c->call, signal, 2, 0, &x));
    must(tsvm_fourier(&c->call, x, 1, t, &x));
    must(tsvm_complex_part(&c->call, x, true, &x));
    for (int i = 0; i < 4; i++) {
        int64_t k = pick(c, 0, t.length / 2);
        expect_near(c, element_within(x, x, k), summed(signal, t, 0, k, true), 1e-9);
    }
}

Test(fourier, long_transforms_match_it_too) {
    for_strided_cases(2, check_long_transform);
}

/* PyTorch refuses these calls now, so they can't be recorded. */
Test(fourier, the_older_stft_has_pairs_of_reals) {
    expect_result("return torch.stft(torch.tensor([1., 2., 3., 4.]), 4)",
                  "float32[3, 1, 2]{10., 0., -2., 2., -2., 0.}");
    expect_result("s = torch.stft(torch.tensor([1., 2., 3., 4.]), 4)\n"
                  "return torch.istft(s, 4, None, None, None, False)",
                  "float32[4]{1., 2., 3., 4.}");
}
