/* Launches a pass of the Fourier transform for each factor of its length. */
#include "ops/compute/cuda/kernels/fft.h"

/* The largest small factor, which saves passes; failing that, the least. */
static int64_t next_radix(int64_t rest) {
    for (int64_t radix = 8; radix > 1; radix--)
        if (rest % radix == 0)
            return radix;
    int64_t radix = tsvm_min(rest, 11);
    while (rest % radix != 0)
        radix++;
    return radix;
}

tsvm_status *tsvm_cuda_fft(tsvm_queue *queue, const tsvm_fft *job) {
    int64_t count = job->rows * job->length;
    void *spare[2] = {NULL, NULL};
    tsvm_fft_pass pass = {*job, 1};
    for (int i = 0;; i ^= 1, pass.span *= pass.radix) {
        pass.radix = next_radix(job->length / pass.span);
        bool last = pass.span * pass.radix == job->length;
        if (!last && !spare[i])
            TSVM_TRY(tsvm_gpu_scratch(queue, count, 2 * tsvm_element_size(job->dtype), &spare[i]));
        pass.from = pass.to;
        pass.to = last ? NULL : spare[i];
        TSVM_TRY(
            tsvm_launch_fft_pass(queue, job->dtype, tsvm_grid_of_threads(queue, count), &pass));
        if (last)
            return NULL;
    }
}
