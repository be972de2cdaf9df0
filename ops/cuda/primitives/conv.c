/* Launches convolutions. */
#include <stdlib.h>

#include "ops/cuda/kernels/dense.h"
#include "ops/kernels/volume.h"

/* With fewer filters in a group, most of a tile would be empty. */
enum { LEAST_FILTERS = 8 };

static bool suits_tiles(const tsvm_conv *job) {
    const tsvm_conv_geometry *geometry = &job->geometry;
    const int64_t most = 1 << 29;
    int64_t weights = tsvm_volume_count(&job->weight);
    if (job->dtype != TSVM_FLOAT32 || geometry->transposed || weights == 0 ||
        job->out.size[1] < LEAST_FILTERS * geometry->groups)
        return false;
    for (int axis = 0; axis < 3; axis++)
        if (job->out.size[2 + axis] > most / geometry->stride[axis] ||
            job->weight.size[2 + axis] > most / geometry->dilation[axis] ||
            job->input.size[2 + axis] > most || llabs(geometry->padding[axis]) > most)
            return false;
    return weights / job->weight.size[0] <= most &&
           tsvm_volume_count(&job->out) / job->out.size[1] <= most;
}

tsvm_status *tsvm_cuda_conv(tsvm_queue *queue, const tsvm_conv *job) {
    int64_t count = tsvm_volume_count(&job->out), groups = job->geometry.groups;
    if (!suits_tiles(job))
        return tsvm_launch_direct_conv(queue, job->dtype, tsvm_grid_of_threads(queue, count), job);
    int64_t tiles = groups * tsvm_ceil_div(count / job->out.size[1], TSVM_TILE) *
                    tsvm_ceil_div(job->out.size[1] / groups, TSVM_TILE);
    return tsvm_launch_tiled_conv_f32(queue, tsvm_grid_of_blocks(queue, tiles), job);
}
