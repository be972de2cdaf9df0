/* Float32 softmax, along rows or down columns. */
#include "ops/compute/cpu/nn/softmax.h"

#include "ops/compute/cpu/simd/vector_rows.h"

/* Each step is taken for several rows in turn, so that short rows overlap their latencies. */
static void softmax_rows(const void *context, int64_t begin, int64_t end, int worker) {
    enum { MOST_ROWS = 8, CACHED_FLOATS = 2048 };
    const tsvm_softmax *job = context;
    int64_t length = job->length, rows = length * MOST_ROWS <= CACHED_FLOATS ? MOST_ROWS : 1;
    bool logarithm = job->kind == TSVM_SOFTMAX_LOG;
    (void)worker;
    for (int64_t first = begin; first < end; first += rows) {
        const float *x = (const float *)job->input + first * length;
        float *out = (float *)job->out + first * length, largest[MOST_ROWS], sums[MOST_ROWS];
        int64_t count = tsvm_min(rows, end - first);
        for (int64_t r = 0; r < count; r++) {
            largest[r] = row_largest(x + r * length, length);
            if (job->kind == TSVM_SOFTMAX_SAFE && largest[r] == -INFINITY)
                largest[r] = 0;
        }
        for (int64_t r = 0; r < count; r++)
            sums[r] = row_exponentials(x + r * length, length, largest[r],
                                       logarithm ? NULL : out + r * length);
        for (int64_t r = 0; r < count; r++, x += length, out += length) {
            if (logarithm)
                row_affine(x, length, largest[r], 1, -logf(sums[r]), out);
            else
                row_affine(out, length, 0, sums[r] == 0 ? 0 : 1 / sums[r], 0, out);
        }
    }
}

/* For `width` neighbouring rows, which lie in the lanes of up to a strip's worth of vectors. */
static void softmax_strip(const tsvm_softmax *job, const float *x, float *out, int64_t width) {
    vec largest[TSVM_SOFTMAX_STRIP / VEC_LANES], sums[TSVM_SOFTMAX_STRIP / VEC_LANES];
    int64_t step = job->inner, end = job->length * step;
    bool logarithm = job->kind == TSVM_SOFTMAX_LOG;
#define EACH_VECTOR for (int64_t v = 0, i = 0; i < width; v++, i += VEC_LANES)
    EACH_VECTOR {
        largest[v] = vec_splat(-INFINITY);
        sums[v] = vec_zero();
    }
    for (int64_t at = 0; at < end; at += step) {
        EACH_VECTOR {
            largest[v] = vec_max(vec_load_up_to(x + at + i, width - i), largest[v]);
        }
    }
    EACH_VECTOR {
        if (job->kind == TSVM_SOFTMAX_SAFE)
            largest[v] = vec_select(largest[v] == -INFINITY, vec_zero(), largest[v]);
    }
    for (int64_t at = 0; at < end; at += step) {
        EACH_VECTOR {
            vec shifted = vec_load_up_to(x + at + i, width - i) - largest[v];
            vec term = softmax_term(shifted);
            sums[v] += term;
            vec_store_up_to(out + at + i, logarithm ? shifted : term, width - i);
        }
    }
    EACH_VECTOR {
        sums[v] = logarithm ? vec_log(sums[v]) : vec_select(sums[v] == 0, sums[v], 1 / sums[v]);
    }
    for (int64_t at = 0; at < end; at += step) {
        EACH_VECTOR {
            vec value = vec_load_up_to(out + at + i, width - i);
            vec_store_up_to(out + at + i, logarithm ? value - sums[v] : value * sums[v], width - i);
        }
    }
#undef EACH_VECTOR
}

static void softmax_strips(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_softmax *job = context;
    int64_t strips = tsvm_ceil_div(job->inner, TSVM_SOFTMAX_STRIP);
    (void)worker;
    for (int64_t item = begin; item < end; item++) {
        int64_t column = item % strips * TSVM_SOFTMAX_STRIP;
        int64_t first = item / strips * job->length * job->inner + column;
        softmax_strip(job, (const float *)job->input + first, (float *)job->out + first,
                      tsvm_min(TSVM_SOFTMAX_STRIP, job->inner - column));
    }
}

const tsvm_softmax_kernels TSVM_SIMD(tsvm_softmaxes) = {softmax_rows, softmax_strips};
