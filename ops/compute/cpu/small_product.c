/* See small_product.h. */
#include "ops/compute/cpu/small_product.h"

#include "ops/compute/cpu/blocks.h"
#include "vm/device/pace.h"

/* Measured with batches of each size, on one AVX2 core of an AMD EPYC (Zen 3). */
enum {
    LONGEST_SIDE = 40,
    NARROW_SIDE = 12, /* within which any depth will do */
    FEW_ROWS = 4,     /* which read a wide `b` where it lies, up to this size: */
    MOST_UNPACKED = 1 << 19,
    GRAIN = 1 << 17, /* multiplications */
    COPY_BYTES = 8192,
};

typedef struct {
    const tsvm_gemm *job;
    tsvm_isa isa;
    bool copies_b;
} small_plan;

static char *item_of(const tsvm_matrix *matrix, int64_t outer, int64_t inner, int64_t size) {
    return (char *)matrix->data +
           (outer * matrix->batch_stride[0] + inner * matrix->batch_stride[1]) * size;
}

/* Gives `part` a copy of `count` of its matrices `b`, with contiguous rows. */
static void copy_b(tsvm_isa isa, tsvm_gemm *part, int64_t count, char *copy) {
    tsvm_dtype dtype = part->dtypes.weight;
    int64_t size = (int64_t)tsvm_element_size(dtype), each = part->k * part->n;
    const tsvm_matrix b = part->b;
    part->b = (tsvm_matrix){copy, part->n, 1, {0, b.batch_stride[1] ? each : 0}};
    count = b.batch_stride[1] ? count : 1;
    /* Tiny matrices go an element at a time, each along the whole batch. */
    if (count > each) {
        for (int64_t i = 0; i < part->k; i++)
            tsvm_convert_block(isa, &(tsvm_loop_block){copy + i * part->n * size, dtype, 1, each},
                               &(tsvm_loop_block){(char *)b.data + i * b.row_stride * size, dtype,
                                                  b.column_stride, b.batch_stride[1]},
                               part->n, count);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        tsvm_convert_block(
            isa, &(tsvm_loop_block){copy + i * each * size, dtype, part->n, 1},
            &(tsvm_loop_block){item_of(&b, 0, i, size), dtype, b.row_stride, b.column_stride},
            part->k, part->n);
}

static void multiply_items(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const small_plan *plan = context;
    const tsvm_gemm *job = plan->job;
    const tsvm_small_product_kernels *kernels = TSVM_SIMD_FOR(plan->isa, tsvm_small_products);
    int64_t size = (int64_t)tsvm_element_size(job->dtypes.out);
    _Alignas(64) char copy[COPY_BYTES];
    tsvm_gemm part = *job;
    for (int64_t count; begin < end; begin += count) {
        int64_t outer = begin / job->batch[1], inner = begin % job->batch[1];
        count = tsvm_min(end - begin, job->batch[1] - inner);
        part.b = job->b;
        part.a.data = item_of(&job->a, outer, inner, size);
        part.b.data = item_of(&job->b, outer, inner, size);
        part.out.data = item_of(&job->out, outer, inner, size);
        if (plan->copies_b) {
            if (job->b.batch_stride[1])
                count = tsvm_min(count, COPY_BYTES / (job->k * job->n * size));
            copy_b(plan->isa, &part, count, copy);
        }
        (size == sizeof(float) ? kernels->f32 : kernels->f64)(&part, count);
    }
}

static bool has_small_sizes(const tsvm_gemm *job) {
    int64_t side = tsvm_max(job->m, job->n);
    if (job->m <= FEW_ROWS && job->k <= MOST_UNPACKED / job->n)
        return true;
    return side <= LONGEST_SIDE && job->k <= (side > NARROW_SIDE ? LONGEST_SIDE : MOST_UNPACKED);
}

static tsvm_matrix transposed(tsvm_matrix x) {
    return (tsvm_matrix){
        x.data, x.column_stride, x.row_stride, {x.batch_stride[0], x.batch_stride[1]}};
}

bool tsvm_cpu_small_product(tsvm_exec *exec, const tsvm_gemm *job) {
    tsvm_dtype dtype = job->dtypes.out;
    if (job->packed_b || job->k == 0 || job->epilogue.scale || job->epilogue.residual ||
        job->epilogue.activation.kind != TSVM_ACT_NONE ||
        (dtype != TSVM_FLOAT32 && dtype != TSVM_FLOAT64) ||
        !tsvm_same_dtypes(job->dtypes, tsvm_uniform_dtypes(dtype)))
        return false;
    /* A column of results can be a row instead, which fills the vectors. */
    tsvm_gemm turned;
    if (job->n == 1 && job->m > 1 && job->a.row_stride == 1 && job->out.row_stride == 1 &&
        !job->epilogue.bias) {
        turned = (tsvm_gemm){job->dtypes,
                             {job->batch[0], job->batch[1]},
                             1,
                             job->m,
                             job->k,
                             transposed(job->b),
                             transposed(job->a),
                             job->out};
        job = &turned;
    }
    if (!has_small_sizes(job))
        return false;
    small_plan plan = {job, exec->settings->isa, job->n > 1 && job->b.column_stride != 1};
    if (plan.copies_b && job->k * job->n * tsvm_element_size(dtype) > COPY_BYTES)
        return false;
    tsvm_stoppable_for(exec, job->batch[0] * job->batch[1],
                       1 + GRAIN / ((job->m + 2) * (job->n + 8) * (job->k + 4)), multiply_items,
                       &plan);
    return true;
}
