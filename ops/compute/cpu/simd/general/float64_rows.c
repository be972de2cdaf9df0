/* Softmax and layer normalisation of float64. */
#include "ops/compute/cpu/nn/float64_rows.h"

#include "ops/compute/cpu/simd/vector_math_f64.h"
#include "ops/compute/portable/norm.h"
#include "ops/compute/primitives/softmax.h"

/* Lanes past the end of the row get `padding`. */
VEC_INLINE dvec load_padded(const double *x, int64_t left, double padding) {
    if (left >= DVEC_LANES)
        return dvec_load(x);
    return dvec_select((lvec)vec_first_lanes(2 * left), dvec_load_up_to(x, left),
                       dvec_splat(padding));
}

static void softmax_rows(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_softmax *job = context;
    int64_t length = job->length;
    bool is_log = job->kind == TSVM_SOFTMAX_LOG;
    for (int64_t row = begin; row < end; row++) {
        const double *x = (const double *)job->input + row * length;
        double *out = (double *)job->out + row * length, largest = -INFINITY;
        dvec peaks = dvec_splat(-INFINITY), sums = {0};
        for (int64_t i = 0; i < length; i += DVEC_LANES)
            peaks = dvec_max(load_padded(x + i, length - i, -INFINITY), peaks);
        for (int lane = 0; lane < DVEC_LANES; lane++)
            largest = peaks[lane] > largest ? peaks[lane] : largest;
        if (job->kind == TSVM_SOFTMAX_SAFE && largest == -INFINITY)
            largest = 0;
        for (int64_t i = 0; i < length; i += DVEC_LANES) {
            dvec shifted = load_padded(x + i, length - i, -INFINITY) - largest;
            dvec terms = dvec_exp(shifted);
            dvec_store_up_to(out + i, is_log ? shifted : terms, length - i);
            sums += terms;
        }
        double sum = dvec_sum(sums), scale = is_log ? 1 : sum == 0 ? 0 : 1 / sum;
        double shift = is_log ? log(sum) : 0;
        for (int64_t i = 0; i < length; i += DVEC_LANES)
            dvec_store_up_to(out + i, dvec_load_up_to(out + i, length - i) * scale - shift,
                             length - i);
    }
}

/* Of x - centre, or of its squares. */
VEC_INLINE double row_mean(const double *x, int64_t length, double centre, bool squared) {
    dvec sums[2] = {0};
    int64_t i = 0;
    for (; i + 2 * DVEC_LANES <= length; i += 2 * DVEC_LANES) {
        VEC_FOR (int chain = 0; chain < 2; chain++) {
            dvec v = dvec_load(x + i + chain * DVEC_LANES) - centre;
            sums[chain] += squared ? v * v : v;
        }
    }
    for (; i < length; i += DVEC_LANES) {
        dvec v = load_padded(x + i, length - i, centre) - centre;
        sums[0] += squared ? v * v : v;
    }
    return dvec_sum(sums[0] + sums[1]) / (double)length;
}

static void normalise_rows(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tsvm_norm *job = context;
    const double *weight = job->weight, *bias = job->bias;
    int64_t length = job->channels;
    for (int64_t row = begin; row < end; row++) {
        const double *x = (const double *)job->input + row * length;
        double *out = (double *)job->out + row * length;
        double mean = job->kind == TSVM_NORM_STANDARD ? row_mean(x, length, 0, false) : 0;
        double scale = tsvm_norm_record_f64(job, row, mean, row_mean(x, length, mean, true));
        for (int64_t i = 0; i < length; i += DVEC_LANES) {
            dvec y = (dvec_load_up_to(x + i, length - i) - mean) * scale;
            if (weight)
                y *= dvec_load_up_to(weight + i, length - i);
            if (bias)
                y += dvec_load_up_to(bias + i, length - i);
            dvec_store_up_to(out + i, y, length - i);
        }
    }
}

const tsvm_float64_row_kernels TSVM_SIMD(tsvm_float64_rows) = {softmax_rows, normalise_rows};
