/* Float32 products with fewer columns than half a vector, as a network's last layer may have. A
 * tile would leave most lanes empty, so each output is a dot product instead. */
#include "ops/compute/cpu/product/product.h"

enum { RUN_ROWS = 64 };

typedef struct {
    const tsvm_product *product;
    tsvm_activate_fn *activate;
    const float *columns;
    int64_t taps, depth;
} plan;

/* A dot product ends with a sum across lanes, which costs about as much as this many steps. */
enum { SUM_COST = 8 };

bool tsvm_has_few_columns(const tsvm_product *product) {
    const tsvm_gemm *gemm = product->gemm;
    int64_t lanes = product->kernels->lanes;
    if (2 * gemm->n >= lanes || gemm->m < RUN_ROWS || !gemm->packed_b || product->prologue ||
        !tsvm_same_dtypes(gemm->dtypes, TSVM_ALL_FLOAT32) || gemm->batch[0] * gemm->batch[1] > 1 ||
        (!product->windows && gemm->a.column_stride != 1))
        return false;
    int64_t depth = gemm->k / (product->windows ? product->windows->taps : 1);
    return gemm->n * (tsvm_ceil_div(depth, lanes) + SUM_COST) < depth;
}

/* For `count` rows that lie `step` apart. */
static void multiply_run(const plan *p, const float *a, int64_t step, int64_t first,
                         int64_t count) {
    const tsvm_gemm *gemm = p->product->gemm;
    const tsvm_windows *windows = p->product->windows;
    int64_t size = sizeof(float), stride = gemm->out.row_stride;
    float *out = (float *)gemm->out.data + first * stride;
    const char *residual = tsvm_offset_by(gemm->epilogue.residual, first * stride * size);
    for (int64_t tap = 0; tap < p->taps; tap++)
        for (int64_t j = 0; j < gemm->n; j++)
            p->product->kernels->dots(&(tsvm_dots){
                .x = p->columns + j * gemm->k + tap * p->depth,
                .rows = a + (windows ? windows->tap_offsets[tap] : 0),
                .bias = tap == 0 ? tsvm_offset_by(gemm->epilogue.bias, j * size) : NULL,
                .addend = tap == 0 ? tsvm_offset_by(residual, j * size) : out + j,
                .out = out + j,
                .count = count,
                .depth = p->depth,
                .row_stride = step,
                .out_stride = stride,
            });
    p->activate(&gemm->epilogue.activation, out, count, stride, gemm->n);
}

static void multiply_runs(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const plan *p = job;
    const tsvm_gemm *gemm = p->product->gemm;
    int64_t row = begin * RUN_ROWS, end_row = tsvm_min(end * RUN_ROWS, gemm->m);
    for (int64_t count; row < end_row; row += count) {
        tsvm_row_walk walk = {.next_run = row};
        tsvm_start_run(p->product, gemm->a.data, sizeof(float), &walk);
        count = tsvm_min(tsvm_min(walk.run, RUN_ROWS), end_row - row);
        multiply_run(p, (const float *)walk.row, walk.step, row, count);
    }
}

tsvm_status *tsvm_multiply_few_columns(tsvm_exec *exec, const tsvm_product *product) {
    const tsvm_gemm *gemm = product->gemm;
    const float *panel = gemm->packed_b->data;
    size_t mark = tsvm_exec_mark(exec);
    float *columns;
    TSVM_TRY(tsvm_scratch(exec, (size_t)(gemm->n * gemm->k), sizeof *columns, &columns));
    for (int64_t j = 0; j < gemm->n; j++)
        for (int64_t k = 0; k < gemm->k; k++)
            columns[j * gemm->k + k] = panel[k * gemm->packed_b->width + j];
    int64_t taps = product->windows ? product->windows->taps : 1;
    plan p = {product, TSVM_SIMD_PICK(exec, tsvm_activations)->apply, columns, taps,
              gemm->k / taps};
    tsvm_status *status =
        tsvm_dense_for(exec, tsvm_ceil_div(gemm->m, RUN_ROWS),
                       (double)(2 * RUN_ROWS * gemm->n * gemm->k), 1, multiply_runs, &p);
    tsvm_exec_release_to(exec, mark);
    return status;
}
