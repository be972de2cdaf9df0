/* The FFT on the CPU: makes the table of roots, and shares out blocks of rows. */
#include "ops/compute/cpu/fft.h"

#include "ops/compute/primitives/primitives.h"

/* Most roots are the product of two others, so that only about 2 sqrt(length) need a sine. */
static void make_roots(double *roots, int64_t length, bool inverse) {
    int64_t span = (int64_t)sqrt((double)length);
    for (int64_t first = 0; first < length; first += span) {
        for (int64_t k = 0; k < span && first + k < length; k++) {
            double *root = roots + 2 * (first + k);
            if (first == 0 || k == 0) {
                double angle = (inverse ? 2 : -2) * M_PI * (double)(first + k) / (double)length;
                root[0] = cos(angle);
                root[1] = sin(angle);
            } else {
                const double *a = roots + 2 * first, *b = roots + 2 * k;
                root[0] = a[0] * b[0] - a[1] * b[1];
                root[1] = a[0] * b[1] + a[1] * b[0];
            }
        }
    }
}

tsvm_status *tsvm_cpu_fft(tsvm_exec *exec, const tsvm_fft *job) {
    enum { BLOCK_ROWS = 8, BLOCK_ELEMENTS = 1 << 15, GRAIN = 1 << 12 };
    const tsvm_fft_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_fft_simd);
    tsvm_task_fn *transform =
        job->dtype == TSVM_FLOAT32 ? kernels->transform_f32 : kernels->transform_f64;
    double *roots;
    TSVM_TRY(tsvm_scratch(exec, job->length, 2 * sizeof *roots, &roots));
    make_roots(roots, job->length, job->inverse);
    tsvm_fft_plan plan = {.job = job, .roots = roots, .block = BLOCK_ROWS};
    while (plan.block > 1 && plan.block * job->length > BLOCK_ELEMENTS)
        plan.block /= 2;
    plan.block = tsvm_min(plan.block, job->rows);
    int64_t blocks = tsvm_ceil_div(job->rows, plan.block), elements = plan.block * job->length;
    /* The gap keeps the planes of a power of two from sharing the cache's sets. */
    plan.plane = tsvm_round_up(elements, 16) + 80;
    size_t workers = blocks == 1 ? 1 : exec->thread_count;
    TSVM_TRY(
        tsvm_scratch(exec, plan.plane, 4 * tsvm_element_size(job->dtype) * workers, &plan.scratch));
    if (blocks == 1)
        transform(&plan, 0, 1, 0);
    else
        tsvm_parallel_for(exec, blocks, tsvm_ceil_div(GRAIN, elements), transform, &plan);
    return NULL;
}
