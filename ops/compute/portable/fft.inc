/* Reading and writing one element of a row of tsvm_fft, whatever its kind. */

TSVM_PORTABLE void REAL(tsvm_fft_load)(const tsvm_fft *job, int64_t row, int64_t at, real *re,
                                       real *im) {
    const real *input = (const real *)job->input;
    if (job->kind == TSVM_FFT_FROM_REAL) {
        *re = input[row * job->length + at];
        *im = 0;
        return;
    }
    int64_t stored = job->kind == TSVM_FFT_COMPLEX ? job->length : job->length / 2 + 1;
    input += 2 * (row * stored + (at < stored ? at : job->length - at));
    *re = input[0];
    *im = at < stored ? input[1] : -input[1];
    if (job->kind == TSVM_FFT_TO_REAL && (at == 0 || 2 * at == job->length))
        *im = 0;
}

/* Scales the element, and drops it where the output has no place for it. */
TSVM_PORTABLE void REAL(tsvm_fft_store)(const tsvm_fft *job, int64_t row, int64_t at, real re,
                                        real im) {
    real *out = (real *)job->out, scale = (real)job->scale;
    if (job->kind == TSVM_FFT_TO_REAL) {
        out[row * job->length + at] = re * scale;
        return;
    }
    int64_t stored = job->kind == TSVM_FFT_COMPLEX ? job->length : job->length / 2 + 1;
    if (at >= stored)
        return;
    bool is_real = job->kind == TSVM_FFT_FROM_REAL && (at == 0 || 2 * at == job->length);
    out[2 * (row * stored + at)] = re * scale;
    out[2 * (row * stored + at) + 1] = is_real ? 0 : im * scale;
}
