/* One point of a grid sampling, in every channel. */

/* Along one axis: the pixels that count, which leaves out those beyond the edges. */
typedef struct {
    int count;
    int64_t offsets[4];
    real weights[4];
} REAL(tsvm_grid_taps);

/* Brings a position in pixels inside the image, unless the padding is zeros. */
TSVM_PORTABLE real REAL(tsvm_grid_pad)(const tsvm_grid_sample *job, real at, int64_t size) {
    if (job->padding == TSVM_GRID_ZEROS)
        return at;
    if (job->padding == TSVM_GRID_REFLECTION) {
        real low = job->align_corners ? 0 : (real)-0.5, span = (real)size - job->align_corners;
        real turned = span > 0 ? MATH(fmod)(MATH(fabs)(at - low), 2 * span) : 0;
        at = low + (turned > span ? 2 * span - turned : turned);
    }
    return at > (real)(size - 1) ? (real)(size - 1) : at > 0 ? at : 0;
}

/* `dim` is the input's, and `coordinate` the grid's. */
TSVM_PORTABLE REAL(tsvm_grid_taps)
    REAL(tsvm_grid_axis)(const tsvm_grid_sample *job, int dim, real coordinate) {
    int64_t size = job->input.size[dim];
    bool cubic = job->filter == TSVM_GRID_CUBIC, nearest = job->filter == TSVM_GRID_NEAREST;
    real at = job->align_corners ? (coordinate + 1) * ((real)(size - 1) / 2)
                                 : (coordinate + 1) * ((real)size / 2) - (real)0.5;
    at = cubic ? at : REAL(tsvm_grid_pad)(job, at, size);
    real base = nearest ? MATH(rint)(at) : MATH(floor)(at), part = nearest ? 0 : at - base;
    REAL(tsvm_grid_taps) taps = {0};
    for (int tap = cubic ? -1 : 0; tap <= (cubic ? 2 : nearest ? 0 : 1); tap++) {
        real pixel = cubic ? REAL(tsvm_grid_pad)(job, base + tap, size) : base + tap;
        real distance = MATH(fabs)(tap - part);
        if (pixel >= 0 && pixel < (real)0x1p62 && (int64_t)pixel < size) {
            taps.offsets[taps.count] = (int64_t)pixel * job->input.stride[dim];
            taps.weights[taps.count++] = cubic ? (real)tsvm_cubic(distance, -0.75) : 1 - distance;
        }
    }
    return taps;
}

/* `point` counts samples and their points together. */
TSVM_PORTABLE void REAL(tsvm_grid_sample_point)(const tsvm_grid_sample *job, int64_t point) {
    const real *coordinates = (const real *)job->grid + point * job->rank;
    REAL(tsvm_grid_taps) depth = {1, {0}, {1}};
    REAL(tsvm_grid_taps) height = REAL(tsvm_grid_axis)(job, 3, coordinates[1]);
    REAL(tsvm_grid_taps) width = REAL(tsvm_grid_axis)(job, 4, coordinates[0]);
    if (job->rank == 3)
        depth = REAL(tsvm_grid_axis)(job, 2, coordinates[2]);
    int64_t sample = point / job->points, channels = job->input.size[1];
    real *out = (real *)job->out + sample * (channels - 1) * job->points + point;
    for (int64_t channel = 0; channel < channels; channel++) {
        const real *plane = (const real *)job->input.data + sample * job->input.stride[0] +
                            channel * job->input.stride[1];
        real sum = 0;
        for (int z = 0; z < depth.count; z++)
            for (int y = 0; y < height.count; y++)
                for (int x = 0; x < width.count; x++)
                    sum += depth.weights[z] * height.weights[y] * width.weights[x] *
                           plane[depth.offsets[z] + height.offsets[y] + width.offsets[x]];
        out[channel * job->points] = sum;
    }
}
