/* Drives the kernels of groups.h. A few rows meet the levels as they stream past. For more, blocks
 * of the weights are widened in the cache, and the float32 tiles take those. */
#include "ops/compute/cpu/product/groups.h"

enum { MOST_DIRECT_ROWS = 2 * TSVM_GROUP_ROWS, WIDEST_PANEL = 64 };

typedef struct {
    const tsvm_gemm *gemm;
    const tsvm_group_kernels *kernels;
    tsvm_activate_fn *activate;
    float *a_sums;
} plan;

static const uint32_t *panel_at(const tsvm_packed *packed, int64_t column) {
    return (const uint32_t *)packed->data + column / packed->width * packed->panel_stride;
}

static void widen_panel(const void *context, int64_t column, int64_t first, int64_t depth,
                        float *to) {
    const plan *p = context;
    p->kernels->widen(p->gemm->packed_b, panel_at(p->gemm->packed_b, column), first, depth, to);
}

static void finish_row(const plan *p, int64_t row, int64_t column, const float *sums) {
    const tsvm_gemm *gemm = p->gemm;
    const float *bias = gemm->epilogue.bias, *residual = gemm->epilogue.residual;
    int64_t at = row * gemm->out.row_stride + column;
    int64_t count = tsvm_min(gemm->packed_b->width, gemm->n - column);
    float *out = (float *)gemm->out.data + at;
    for (int64_t j = 0; j < count; j++)
        out[j] = sums[j] + (bias ? bias[column + j] : 0) + (residual ? residual[at + j] : 0);
    if (gemm->epilogue.activation.kind != TSVM_ACT_NONE)
        p->activate(&gemm->epilogue.activation, out, 1, 0, count);
    tsvm_apply_gate(gemm, out, 1, count);
}

static void multiply_panels(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const plan *p = context;
    const tsvm_gemm *gemm = p->gemm;
    const tsvm_packed *packed = gemm->packed_b;
    float sums[TSVM_GROUP_ROWS * WIDEST_PANEL];
    tsvm_group_product job = {.packed = packed,
                              .groups = gemm->k / packed->group_depth,
                              .a_stride = gemm->a.row_stride,
                              .out = sums};
    for (int64_t column = begin * packed->width; column < end * packed->width;
         column += packed->width)
        for (int64_t row = 0; row < gemm->m; row += job.rows) {
            job.panel = panel_at(packed, column);
            job.rows = tsvm_min(gemm->m - row, TSVM_GROUP_ROWS);
            job.a = (const float *)gemm->a.data + row * job.a_stride;
            job.a_sums = p->a_sums ? p->a_sums + row * job.groups : NULL;
            memset(sums, 0, (size_t)(job.rows * packed->width) * sizeof *sums);
            p->kernels->multiply(&job);
            for (int64_t r = 0; r < job.rows; r++)
                finish_row(p, row + r, column, sums + r * packed->width);
        }
}

static tsvm_status *sum_groups(tsvm_exec *exec, plan *p) {
    const tsvm_gemm *gemm = p->gemm;
    int64_t depth = gemm->packed_b->group_depth, groups = gemm->k / depth;
    TSVM_TRY(tsvm_scratch(exec, (size_t)(gemm->m * groups), sizeof(float), &p->a_sums));
    for (int64_t i = 0; i < gemm->m * groups; i++) {
        const float *a =
            (const float *)gemm->a.data + i / groups * gemm->a.row_stride + i % groups * depth;
        double sum = 0;
        for (int64_t k = 0; k < depth; k++)
            sum += a[k];
        p->a_sums[i] = (float)sum;
    }
    return NULL;
}

tsvm_status *tsvm_multiply_groups(tsvm_exec *exec, const tsvm_gemm *job) {
    plan p = {job, TSVM_SIMD_PICK(exec, tsvm_group_products),
              TSVM_SIMD_PICK(exec, tsvm_activations)->apply};
    const tsvm_packed *packed = job->packed_b;
    if (job->m > MOST_DIRECT_ROWS || job->batch[0] * job->batch[1] > 1 ||
        job->a.column_stride != 1) {
        tsvm_gemm wide = *job;
        wide.dtypes = TSVM_ALL_FLOAT32;
        wide.b = (tsvm_matrix){0};
        wide.packed_b = NULL;
        return tsvm_cpu_product(exec,
                                &(tsvm_product){&wide, packed->kernels, .make_panel = widen_panel,
                                                .panel_context = &p});
    }
    if (packed->has_offsets)
        TSVM_TRY(sum_groups(exec, &p));
    return tsvm_dense_for(exec, tsvm_ceil_div(job->n, packed->width),
                          (double)((job->m + 2) * packed->width) * (double)job->k, 1,
                          multiply_panels, &p);
}
