/* One output element of a resampling. */

TSVM_PORTABLE void REAL(tsvm_resample_element)(const tsvm_resample *job, const int64_t *position) {
    const int64_t *stride = job->input.stride;
    const real *first =
        (const real *)job->input.data + position[0] * stride[0] + position[1] * stride[1];
    const real *weights[3];
    int64_t counts[3];
    for (int axis = 0; axis < 3; axis++) {
        const tsvm_taps *taps = &job->axes[axis];
        int64_t at = position[2 + axis];
        first += taps->spans[at].first * stride[2 + axis];
        counts[axis] = taps->spans[at].count;
        weights[axis] = (const real *)taps->weights + at * taps->most;
    }
    real sum = (real)-0.0; /* which adds nothing, even to a negative zero */
    for (int64_t z = 0; z < counts[0]; z++)
        for (int64_t y = 0; y < counts[1]; y++)
            for (int64_t x = 0; x < counts[2]; x++)
                sum += weights[0][z] * weights[1][y] * weights[2][x] *
                       first[z * stride[2] + y * stride[3] + x * stride[4]];
    ((real *)job->out.data)[tsvm_ncdhw_offset(&job->out, position)] = sum;
}
