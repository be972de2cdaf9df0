/* One element of a recurrent cell. */

TSVM_PORTABLE real REAL(tsvm_gate)(real x) {
    return 1 / (1 + MATH(exp)(-x));
}

TSVM_PORTABLE void REAL(tsvm_rnn_cell_element)(const tsvm_rnn_cell *job, int64_t row,
                                               int64_t column) {
    int64_t width = job->width, at = row * width + column;
    int64_t first = row * tsvm_cell_gates(job->kind) * width + column;
    const real *x = (const real *)job->from_input + first;
    const real *h = (const real *)job->from_hidden + first;
    real sum = x[0] + h[0], hidden;
    if (job->kind == TSVM_CELL_LSTM) {
        real cell = REAL(tsvm_gate)(x[width] + h[width]) * ((const real *)job->carried)[at] +
                    REAL(tsvm_gate)(sum) * MATH(tanh)(x[2 * width] + h[2 * width]);
        ((real *)job->cell)[at] = cell;
        hidden = REAL(tsvm_gate)(x[3 * width] + h[3 * width]) * MATH(tanh)(cell);
    } else if (job->kind == TSVM_CELL_GRU) {
        real fresh = MATH(tanh)(x[2 * width] + REAL(tsvm_gate)(sum) * h[2 * width]);
        real kept = REAL(tsvm_gate)(x[width] + h[width]);
        hidden = (((const real *)job->carried)[at] - fresh) * kept + fresh;
    } else {
        hidden = job->kind == TSVM_CELL_TANH ? MATH(tanh)(sum) : sum < 0 ? 0 : sum;
    }
    ((real *)job->hidden)[at] = hidden;
    if (job->copy)
        ((real *)job->copy)[row * job->copy_stride + column] = hidden;
}
