/* The steps of a normalisation. A row is one group of one sample. */

/* The offset of an element, by its sample, its channel and its place in the channel. */
TSVM_PORTABLE int64_t REAL(tsvm_norm_offset)(const tsvm_norm *job, int64_t sample, int64_t channel,
                                             int64_t at) {
    return job->channels_last ? (sample * job->inner + at) * job->channels + channel
                              : (sample * job->channels + channel) * job->inner + at;
}

/* The row's sum of input - centre, or of its squares. */
TSVM_PORTABLE double REAL(tsvm_norm_sum)(const tsvm_norm *job, int64_t row, double centre,
                                         bool squared) {
    int64_t width = job->channels / job->groups, sample = row / job->groups;
    int64_t first = row % job->groups * width;
    const real *input = (const real *)job->input;
    double sum = 0;
    for (int64_t channel = first; channel < first + width; channel++) {
        for (int64_t at = 0; at < job->inner; at++) {
            double x = input[REAL(tsvm_norm_offset)(job, sample, channel, at)] - centre;
            sum += squared ? x * x : x;
        }
    }
    return sum;
}

/* Gives the row's scale, and records what the job asks for. */
TSVM_PORTABLE real REAL(tsvm_norm_record)(const tsvm_norm *job, int64_t row, real mean,
                                          real variance) {
    real scale = 1 / MATH(sqrt)(variance + (real)job->eps);
    if (job->means)
        ((real *)job->means)[row] = mean;
    if (job->scales)
        ((real *)job->scales)[row] = scale;
    return scale;
}

/* Gives the row's scale, and its mean. */
TSVM_PORTABLE real REAL(tsvm_norm_statistics)(const tsvm_norm *job, int64_t row, real *mean) {
    if (job->kind == TSVM_NORM_GIVEN) {
        int64_t channel = row % job->channels;
        *mean = ((const real *)job->given_mean)[channel];
        return REAL(tsvm_norm_record)(job, row, *mean,
                                      ((const real *)job->given_variance)[channel]);
    }
    int64_t count = job->channels / job->groups * job->inner;
    double centre = 0;
    if (job->kind == TSVM_NORM_STANDARD)
        centre = REAL(tsvm_norm_sum)(job, row, 0, false) / (double)count;
    *mean = (real)centre;
    double variance = REAL(tsvm_norm_sum)(job, row, centre, true) / (double)count;
    return REAL(tsvm_norm_record)(job, row, *mean, (real)variance);
}

TSVM_PORTABLE void REAL(tsvm_norm_element)(const tsvm_norm *job, int64_t offset, int64_t channel,
                                           real mean, real scale) {
    real x = (((const real *)job->input)[offset] - mean) * scale;
    if (job->weight)
        x *= ((const real *)job->weight)[channel];
    if (job->bias)
        x += ((const real *)job->bias)[channel];
    ((real *)job->out)[offset] = x;
}

TSVM_PORTABLE void REAL(tsvm_norm_row)(const tsvm_norm *job, int64_t row) {
    int64_t width = job->channels / job->groups, sample = row / job->groups;
    int64_t first = row % job->groups * width;
    real mean, scale = REAL(tsvm_norm_statistics)(job, row, &mean);
    for (int64_t channel = first; channel < first + width; channel++) {
        for (int64_t at = 0; at < job->inner; at++) {
            int64_t offset = REAL(tsvm_norm_offset)(job, sample, channel, at);
            REAL(tsvm_norm_element)(job, offset, channel, mean, scale);
        }
    }
}
