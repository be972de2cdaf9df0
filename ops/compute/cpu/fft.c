/* The FFT on the CPU: makes the table of roots, and shares out blocks of rows. */
#include "ops/compute/cpu/fft.h"

#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static tsvm_status *tabulate(tsvm_exec *exec, const tsvm_fft *job, int64_t step, int64_t count,
                             const double **out) {
    double *table;
    TSVM_TRY(tsvm_scratch(exec, count, 2 * sizeof *table, &table));
    for (int64_t k = 0; k < count; k++) {
        double angle = -2 * M_PI * (double)(k * step) / (double)job->length;
        table[2 * k] = cos(angle);
        table[2 * k + 1] = sin(angle);
    }
    *out = table;
    return NULL;
}

/* Most roots are the product of two others, so that only about 2 sqrt(length) need a sine. */
static tsvm_status *make_roots(tsvm_exec *exec, const tsvm_fft *job, tsvm_fft_roots *roots) {
    enum { LONGEST_TABLE = 1 << 16 };
    roots->shift = (64 - __builtin_clzll((uint64_t)job->length)) / 2;
    int64_t span = INT64_C(1) << roots->shift;
    TSVM_TRY(tabulate(exec, job, 1, span, &roots->low));
    TSVM_TRY(tabulate(exec, job, span, tsvm_ceil_div(job->length, span), &roots->high));
    if (job->length > LONGEST_TABLE)
        return NULL;
    void *all;
    TSVM_TRY(tsvm_scratch(exec, job->length, 2 * tsvm_element_size(job->dtype), &all));
    const tsvm_fft_roots factors = *roots;
    bool is_wide = job->dtype == TSVM_FLOAT64;
    for (int64_t k = 0, length = job->length; k < length; k++) {
        double root[2];
        tsvm_fft_root(&factors, k, root);
        if (is_wide)
            ((double *)all)[2 * k] = root[0], ((double *)all)[2 * k + 1] = root[1];
        else
            ((float *)all)[2 * k] = (float)root[0], ((float *)all)[2 * k + 1] = (float)root[1];
    }
    roots->all = all;
    return NULL;
}

tsvm_status *tsvm_cpu_fft(tsvm_exec *exec, const tsvm_fft *job) {
    enum { BLOCK_BYTES = 1 << 18 /* of a plane */, GRAIN = 1 << 12 };
    const tsvm_fft_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_fft_simd);
    tsvm_task_fn *transform =
        job->dtype == TSVM_FLOAT32 ? kernels->transform_f32 : kernels->transform_f64;
    size_t mark = tsvm_exec_mark(exec);
    bool halves = job->kind != TSVM_FFT_COMPLEX && job->length % 2 == 0;
    tsvm_fft_plan plan = {job, exec, .length = halves ? job->length / 2 : job->length, .block = 1};
    TSVM_TRY(make_roots(exec, job, &plan.roots));
    /* A row for each lane, even if some lanes repeat a row. */
    if (job->rows > 2 && plan.length <= BLOCK_BYTES / kernels->vector_bytes)
        plan.block = kernels->vector_bytes / (int64_t)tsvm_element_size(job->dtype);
    int64_t blocks = tsvm_ceil_div(job->rows, plan.block),
            elements = plan.block * (plan.length + 1);
    /* The gap keeps the planes of a power of two from sharing the cache's sets. */
    plan.plane = tsvm_round_up(elements, 16) + 80;
    size_t workers = blocks == 1 ? 1 : exec->thread_count;
    TSVM_TRY(
        tsvm_scratch(exec, plan.plane, 4 * tsvm_element_size(job->dtype) * workers, &plan.scratch));
    if (blocks == 1)
        transform(&plan, 0, 1, 0);
    else
        tsvm_stoppable_for(exec, blocks, tsvm_ceil_div(GRAIN, elements), transform, &plan);
    tsvm_exec_release_to(exec, mark);
    return NULL;
}
