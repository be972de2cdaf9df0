/* One row of a softmax. */

/* `row` is below outer * inner. */
TSVM_PORTABLE void REAL(tsvm_softmax_row)(const tsvm_softmax *job, int64_t row) {
    int64_t step = job->inner, end = job->length * step, first = row / step * end + row % step;
    const real *x = (const real *)job->input + first;
    real *out = (real *)job->out + first;
    real largest = -INFINITY, sum = 0;
    for (int64_t at = 0; at < end; at += step)
        largest = x[at] > largest ? x[at] : largest;
    if (job->kind == TSVM_SOFTMAX_SAFE && largest == -INFINITY)
        largest = 0;
    for (int64_t at = 0; at < end; at += step) {
        real shifted = x[at] - largest, term = MATH(exp)(shifted);
        out[at] = job->kind == TSVM_SOFTMAX_LOG ? shifted : term;
        sum += term;
    }
    real log_sum = MATH(log)(sum), scale = sum == 0 ? 0 : 1 / sum;
    for (int64_t at = 0; at < end; at += step)
        out[at] = job->kind == TSVM_SOFTMAX_LOG ? out[at] - log_sum : out[at] * scale;
}
