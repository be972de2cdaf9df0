/* Reductions over random layouts and dimensions, against plain loops. */
#include "ops/tensor/reduce.h"

#include "ops/tensor/copy.h"
#include "tests/ops/elementwise/strided_cases.h"
#include "tests/support/elements.h"

typedef struct {
    double sum, squares, largest;
    int64_t seen, place;
} figures;

/* One for each result, in row-major order. */
static figures *gather_plainly(strided_case *c, const tsvm_tensor *x, uint32_t dims) {
    figures *all;
    size_t count = tsvm_numel(x) / tsvm_reduced_count(x, dims);
    must(tsvm_scratch(&c->exec, count, sizeof *all, &all));
    memset(all, 0, count * sizeof *all);
    for (int64_t i = 0; i < tsvm_numel(x); i++) {
        int64_t at = 0, weight = 1, rest = i;
        for (int d = x->rank - 1; d >= 0; rest /= x->size[d--]) {
            at += dims >> d & 1 ? 0 : rest % x->size[d] * weight;
            weight *= dims >> d & 1 ? 1 : x->size[d];
        }
        double element = element_within(x, x, i);
        figures *own = &all[at];
        if (own->seen == 0 || element > own->largest || (isnan(element) && !isnan(own->largest))) {
            own->largest = element;
            own->place = own->seen;
        }
        own->sum += element;
        own->squares += element * element;
        own->seen++;
    }
    return all;
}

static void check_any_dims(strided_case *c) {
    tsvm_ints shape = pick_shape(c);
    tsvm_tensor *x = pick_tensor(c, pick_dtype(c), &shape), *sum, *largest, *variance = NULL, *mean;
    uint32_t dims = (uint32_t)pick(c, 0, 15);
    bool keep = pick(c, 0, 1);
    const figures *wanted = gather_plainly(c, x, dims);
    must(tsvm_sum(&c->call, x, dims, keep, &sum));
    must(tsvm_amax(&c->call, x, dims, keep, &largest));
    if (x->dtype == TSVM_FLOAT32 || x->dtype == TSVM_FLOAT64)
        must(tsvm_var_mean(&c->call, x, dims, 0, keep, &variance, &mean));
    for (int64_t i = 0; i < tsvm_numel(sum); i++) {
        double count = (double)wanted[i].seen, centre = wanted[i].sum / count;
        expect_near(c, element_within(sum, sum, i), rounded_to(sum->dtype, wanted[i].sum), 0);
        expect_near(c, element_within(largest, sum, i), wanted[i].largest, 0);
        if (!variance)
            continue;
        expect_near(c, element_within(mean, sum, i), centre, 1e-6);
        expect_near(c, element_within(variance, sum, i),
                    wanted[i].squares / count - centre * centre, 1e-5);
    }
}

Test(reduce, any_dimensions_of_any_layout) {
    for_strided_cases(400, check_any_dims);
}

static void check_indices(strided_case *c) {
    tsvm_ints shape = pick_shape(c);
    tsvm_tensor *x = pick_tensor(c, pick_dtype(c), &shape), *values, *indices;
    for (int64_t left = pick(c, 0, 3); left > 0; left--)
        tsvm_store_f64(x->dtype, element_address(x, pick(c, 0, tsvm_numel(x) - 1)), 0,
                       tsvm_dtype_is_floating(x->dtype) && pick(c, 0, 1) ? NAN : 9);
    int dim = (int)pick(c, 0, tsvm_max(x->rank - 1, 0));
    const figures *wanted = gather_plainly(c, x, 1U << dim);
    must(tsvm_extremes(&c->call, TSVM_REDUCE_MAX, x, dim, false, &values, &indices));
    for (int64_t i = 0; i < tsvm_numel(values); i++) {
        expect_near(c, element_within(values, values, i), wanted[i].largest, 0);
        expect_near(c, element_within(indices, values, i), (double)wanted[i].place, 0);
    }
}

Test(reduce, the_first_largest_element_or_nan_is_found) {
    for_strided_cases(300, check_indices);
}

static void check_long_sums(strided_case *c) {
    const int64_t size[] = {1 << 19, 4};
    tsvm_tensor *x, *sum;
    must(tsvm_full(&c->call, TSVM_FLOAT32, 2, size, tsvm_of_float(0.1), &x));
    must(tsvm_sum(&c->call, x, TSVM_ALL_DIMS, false, &sum));
    expect_near(c, element_within(sum, sum, 0), 0.1 * 4 * (1 << 19), 2e-6);
    must(tsvm_sum(&c->call, x, 1, false, &sum));
    expect_near(c, element_within(sum, sum, 3), 0.1 * (1 << 19), 2e-6);
}

Test(reduce, long_sums_do_not_drift) {
    for_strided_cases(1, check_long_sums);
}

static void check_extreme_spread(strided_case *c) {
    const double size = c->seed ? 1e25 : 1e-25;
    tsvm_tensor *x, *spread;
    must(tsvm_empty(&c->call, TSVM_FLOAT32, 2, (int64_t[]){40, 40}, &x));
    for (int i = 0; i < 40 * 40; i++)
        ((float *)tsvm_data(x))[i] = (float)((i + i / 40) % 2 ? size : -size);
    for (uint32_t dims = 1; dims <= 2; dims++) {
        must(tsvm_spread(&c->call, x, dims, 0, false, true, &spread, NULL));
        expect_near(c, element_within(spread, spread, 7) / size, 1, 1e-6);
    }
}

Test(reduce, a_deviation_needs_no_squares_in_range) {
    for_strided_cases(2, check_extreme_spread);
}

static void check_scans(strided_case *c) {
    tsvm_ints shape = pick_shape(c);
    tsvm_tensor *x = pick_tensor(c, pick_dtype(c), &shape), *sums, *peaks, *places;
    int dim = (int)pick(c, 0, tsvm_max(x->rank - 1, 0));
    must(tsvm_cumsum(&c->call, x, dim, &sums));
    must(tsvm_running(&c->call, TSVM_REDUCE_MAX, x, dim, x->dtype, &peaks, &places));
    int64_t length = x->rank ? x->size[dim] : 1, inner = x->rank ? sums->stride[dim] : 1;
    for (int64_t line = 0; line < tsvm_numel(x) / length; line++) {
        double sum = 0, peak = -INFINITY, place = 0;
        for (int64_t i = 0; i < length; i++) {
            int64_t at = (line / inner * length + i) * inner + line % inner;
            double element = element_within(x, x, at);
            place = element >= peak ? (double)i : place;
            peak = fmax(peak, element);
            sum += element;
            expect_near(c, element_within(sums, x, at), rounded_to(sums->dtype, sum), 0);
            expect_near(c, element_within(peaks, x, at), peak, 0);
            expect_near(c, element_within(places, x, at), place, 0);
        }
    }
}

Test(reduce, running_sums_and_peaks_along_any_dimension) {
    for_strided_cases(100, check_scans);
}
