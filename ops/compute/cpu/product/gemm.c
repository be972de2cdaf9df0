/* Matrix products on the CPU. */
#include "ops/compute/cpu/product/groups.h"
#include "ops/compute/cpu/small_product.h"
#include "ops/compute/primitives/primitives.h"

/* Up to this many rows or columns, dot products cost less than packing the other side. */
enum { DOT_LIMIT = 4, DOT_RUN = 32 };

typedef struct {
    const tsvm_gemm *gemm;
    const tsvm_product_kernels *kernels;
    tsvm_isa isa;
    bool along_rows; /* each run of dot products fills a part of a row of `out`, not of a column */
    int64_t runs;    /* in each product */
} dot_plan;

static char *element_of(const tsvm_matrix *matrix, const void *data, const int64_t item[2],
                        int64_t row, int64_t column, int64_t size) {
    return tsvm_offset_by(data,
                          (item[0] * matrix->batch_stride[0] + item[1] * matrix->batch_stride[1] +
                           row * matrix->row_stride + column * matrix->column_stride) *
                              size);
}

static void dot_runs(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const dot_plan *p = job;
    const tsvm_gemm *gemm = p->gemm;
    const tsvm_activation *activation = &gemm->epilogue.activation;
    int64_t size = (int64_t)tsvm_element_size(gemm->dtypes.out),
            few = p->along_rows ? gemm->m : gemm->n;
    tsvm_matrix out = gemm->out;
    out.column_stride = 1;
    for (int64_t run = begin; run < end; run++) {
        int64_t item[2] = {run / p->runs / gemm->batch[1], run / p->runs % gemm->batch[1]};
        int64_t first = run % p->runs * DOT_RUN;
        for (int64_t i = 0; i < few; i++) {
            int64_t row = p->along_rows ? i : first, column = p->along_rows ? first : i;
            const char *a = element_of(&gemm->a, gemm->a.data, item, row, 0, size);
            const char *b = element_of(&gemm->b, gemm->b.data, item, 0, column,
                                       (int64_t)tsvm_element_size(gemm->dtypes.weight));
            tsvm_dots dots = {
                .x = p->along_rows ? a : b,
                .rows = p->along_rows ? b : a,
                .bias = tsvm_offset_by(gemm->epilogue.bias, column * size),
                .addend = element_of(&out, gemm->epilogue.residual, item, row, column, size),
                .out = element_of(&out, out.data, item, row, column, size),
                .count = tsvm_min(DOT_RUN, (p->along_rows ? gemm->n : gemm->m) - first),
                .depth = gemm->k,
                .row_stride = p->along_rows ? gemm->b.column_stride : gemm->a.row_stride,
                .bias_stride = p->along_rows,
                .out_stride = p->along_rows ? 1 : out.row_stride,
            };
            p->kernels->dots(&dots);
            if (activation->kind != TSVM_ACT_NONE)
                TSVM_SIMD_FOR(p->isa, tsvm_activations)
                    ->apply(activation, dots.out, p->along_rows ? 1 : dots.count, out.row_stride,
                            p->along_rows ? dots.count : 1);
        }
    }
}

tsvm_status *tsvm_cpu_gemm(tsvm_exec *exec, const tsvm_gemm *job) {
    const tsvm_product_kernels *kernels = job->packed_b ? job->packed_b->kernels : NULL;
    if (!kernels)
        TSVM_TRY(tsvm_find_product_kernels(exec, job->dtypes, &kernels));
    if (job->m == 0 || job->n == 0 || job->batch[0] == 0 || job->batch[1] == 0)
        return NULL;
    if (job->packed_b && job->packed_b->group_depth > 0)
        return tsvm_multiply_groups(exec, job);
    int64_t few = tsvm_min(job->m, job->n), many = tsvm_max(job->m, job->n);
    if (job->packed_b || job->a.column_stride != 1 || job->b.row_stride != 1 || few > DOT_LIMIT ||
        job->k < 16 || !kernels->dots || job->epilogue.scale ||
        (job->m > job->n && job->dtypes.input != job->dtypes.weight))
        return tsvm_cpu_small_product(exec, job)
                   ? NULL
                   : tsvm_cpu_product(exec, &(tsvm_product){job, kernels});
    dot_plan plan = {job, kernels, exec->settings->isa, job->m <= job->n,
                     tsvm_ceil_div(many, DOT_RUN)};
    return tsvm_dense_for(exec, job->batch[0] * job->batch[1] * plan.runs,
                          (double)(few + 8) * DOT_RUN * (double)job->k, 1, dot_runs, &plan);
}
