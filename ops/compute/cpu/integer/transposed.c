/* Transposed convolutions: a product gives each tap's terms, and each output pixel then adds up
 * those that reach it. */
#include "ops/compute/cpu/integer/conv.h"
#include "ops/compute/portable/quantised.h"

enum { RUN = 16 };

typedef struct {
    const tsvm_finishing *finishing;
    tsvm_isa isa;
    const int32_t *terms;
    int32_t *sums; /* RUN rows for each worker */
    int64_t stride;
} gathering;

static void add_terms(const gathering *g, int64_t pixel, int32_t *sums) {
    const tsvm_conv *conv = &g->finishing->job->conv;
    const int64_t *size = conv->out.size, *from = conv->input.size, *taps = conv->weight.size;
    int64_t groups = conv->geometry.groups, channels = taps[1];
    int64_t columns = channels * tsvm_ncdhw_area(&conv->weight);
    int64_t line = pixel / size[4], plane = line / size[3];
    for (int64_t i = 0; i < taps[2]; i++) {
        int64_t z = tsvm_tap_source(conv, 0, plane % size[2], i);
        for (int64_t j = 0; j < taps[3] && z >= 0; j++) {
            int64_t y = tsvm_tap_source(conv, 1, line % size[3], j);
            for (int64_t k = 0; k < taps[4] && y >= 0; k++) {
                int64_t x = tsvm_tap_source(conv, 2, pixel % size[4], k);
                int64_t row = ((plane / size[2] * from[2] + z) * from[3] + y) * from[4] + x;
                int64_t at = row * groups * columns + ((i * taps[3] + j) * taps[4] + k) * channels;
                for (int64_t group = 0; group < groups && x >= 0; group++)
                    TSVM_SIMD_FOR(g->isa, tsvm_level_rows)
                        ->add_sums(sums + group * channels, g->terms + at + group * columns,
                                   channels);
            }
        }
    }
}

static void gather_pixels(const void *job, int64_t begin, int64_t end, int worker) {
    const gathering *g = job;
    int32_t *sums = g->sums + worker * g->stride * RUN;
    int64_t channels = g->finishing->job->conv.out.size[TSVM_CHANNEL];
    for (int64_t rows; begin < end; begin += rows) {
        rows = tsvm_min(RUN, end - begin);
        memset(sums, 0, rows * g->stride * sizeof *sums);
        for (int64_t r = 0; r < rows; r++)
            add_terms(g, begin + r, sums + r * g->stride);
        tsvm_finish_sums(g->isa, g->finishing,
                         &(tsvm_sums){sums, rows, channels, g->stride, begin});
    }
}

tsvm_status *tsvm_integer_transposed(tsvm_exec *exec, const tsvm_finishing *finishing,
                                     const tsvm_integer_panels *panels) {
    const tsvm_conv *conv = &finishing->job->conv;
    int64_t channels = conv->out.size[TSVM_CHANNEL], taps = tsvm_ncdhw_area(&conv->weight);
    gathering g = {finishing, exec->settings->isa,
                   .stride = tsvm_round_up(channels, TSVM_COLUMN_UNIT)};
    int32_t *terms;
    TSVM_TRY(tsvm_scratch(exec, tsvm_ncdhw_pixels(&conv->input), channels * taps * sizeof *terms,
                          &terms));
    TSVM_TRY(tsvm_scratch(exec, exec->thread_count, g.stride * RUN * sizeof *g.sums, &g.sums));
    TSVM_TRY(tsvm_integer_product(exec, finishing, panels, terms));
    g.terms = terms;
    return tsvm_dense_for(exec, tsvm_ncdhw_pixels(&conv->out),
                          4 * (double)taps * (double)(channels + 64), RUN, gather_pixels, &g);
}
