/* One output element of a pooling. Beside the reals, it serves `real` = int64_t. */

/* `plane` is the input at one batch and channel, and `at` is the element's offset in the output. */
TSVM_PORTABLE void REAL(tsvm_pool_windows)(const tsvm_pool *job, const real *plane,
                                           const tsvm_window *windows, int64_t at) {
    const int64_t *size = job->input.size, *stride = job->input.stride;
    const tsvm_window depth = windows[0], height = windows[1], width = windows[2];
    real result = job->average ? 0 : (real)0.5 == 0 ? (real)INT64_MIN : (real)-HUGE_VAL;
    int64_t where = (depth.first * size[3] + height.first) * size[4] + width.first;
    for (int64_t i = 0, z = depth.first; i < depth.count; i++, z += depth.step) {
        for (int64_t j = 0, y = height.first; j < height.count; j++, y += height.step) {
            const real *row = plane + z * stride[2] + y * stride[3];
            for (int64_t k = 0, x = width.first; k < width.count; k++, x += width.step) {
                real value = row[x * stride[4]];
                if (job->average) {
                    result += value;
                } else if (value > result || isnan((double)value)) {
                    result = value;
                    where = (z * size[3] + y) * size[4] + x;
                }
            }
        }
    }
    if (job->average && result != 0) {
        int64_t weight = depth.weight * height.weight * width.weight;
        /* The lowest integer has no quotient by -1. */
        result = job->divisor == -1 ? -result : result / (job->divisor ? job->divisor : weight);
    }
    ((real *)job->out.data)[at] = result;
    if (job->indices)
        job->indices[at] = where;
}
