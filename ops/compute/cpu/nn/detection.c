/* Non-maximum suppression and RoI align on the CPU. */
#include "ops/compute/cpu/nn/detection.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/product/strip.h"
#include "ops/compute/portable/detection.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

static bool keeps_double(const tsvm_nms *job, int64_t at, int64_t kept) {
    for (int64_t i = 0; i < kept; i++)
        if (tsvm_nms_overlaps_f64(job, job->kept[i], at))
            return false;
    return true;
}

/* A box that is kept joins `kept`. */
static bool keeps_float(const tsvm_detection_kernels *kernels, const float *corners,
                        float threshold, tsvm_box_columns *kept) {
    float box[5] = {corners[0], corners[1], corners[2], corners[3],
                    (corners[2] - corners[0]) * (corners[3] - corners[1])};
    if (kernels->overlaps(kept, box, threshold))
        return false;
    for (int i = 0; i < 5; i++)
        kept->columns[i][kept->count] = box[i];
    return true;
}

tsvm_status *tsvm_cpu_nms(tsvm_exec *exec, const tsvm_nms *job) {
    tsvm_box_columns kept = {0};
    TSVM_TRY(tsvm_scratch(exec, job->count, 5 * sizeof(float), &kept.columns[0]));
    for (int i = 1; i < 5; i++)
        kept.columns[i] = kept.columns[i - 1] + job->count;
    /* Rounded down, so that a float is above it exactly when it is above the double. */
    float threshold = (float)job->threshold;
    if (threshold > job->threshold)
        threshold = nextafterf(threshold, -INFINITY);
    for (int64_t at = 0; at < job->count; at++) {
        if (job->dtype == TSVM_FLOAT64
                ? keeps_double(job, at, kept.count)
                : keeps_float(TSVM_SIMD_PICK(exec, tsvm_detection),
                              (const float *)job->boxes + 4 * at, threshold, &kept))
            job->kept[kept.count++] = at;
        if (at % 256 == 255)
            TSVM_TRY(tsvm_exec_poll(exec));
    }
    *job->kept_count = kept.count;
    return NULL;
}

typedef struct {
    const tsvm_roi_align *job;
    tsvm_isa isa;
    float *bins; /* one region's for each worker */
} roi_plan;

static void align_regions(const void *context, int64_t begin, int64_t end, int worker) {
    const roi_plan *plan = context;
    const tsvm_roi_align *job = plan->job;
    int64_t area = job->height * job->width, channels = job->input.size[1];
    float *bins = plan->bins + worker * area * channels;
    for (int64_t region = begin; region < end; region++) {
        TSVM_SIMD_FOR(plan->isa, tsvm_detection)->align_region(job, region, bins);
        tsvm_block_copy transpose = {
            (float *)job->out + region * area * channels, bins, channels, area, area, 1, channels};
        tsvm_layouts_for(plan->isa, TSVM_FLOAT32)->copy_block(&transpose);
    }
}

static void pool_elements(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_roi_align *job = context;
    (void)worker;
    for (int64_t at = begin; at < end; at++) {
        if (job->dtype == TSVM_FLOAT64)
            tsvm_roi_element_f64(job, at);
        else
            tsvm_roi_element_f32(job, at);
    }
}

/* About the most pixels that one bin reads. */
static int64_t reads_per_bin(const tsvm_roi_align *job) {
    if (job->sampling)
        return 4 * job->sampling * job->sampling;
    int64_t most = 4;
    for (int64_t region = 0; region < job->count; region++) {
        int64_t reads = 4;
        for (int axis = 0; axis < 2; axis++)
            reads *=
                tsvm_min(job->dtype == TSVM_FLOAT64 ? tsvm_roi_along_f64(job, region, axis).points
                                                    : tsvm_roi_along_f32(job, region, axis).points,
                         job->input.size[4 - axis]);
        most = tsvm_max(most, reads);
    }
    return most;
}

tsvm_status *tsvm_cpu_roi_align(tsvm_exec *exec, const tsvm_roi_align *job) {
    enum { LONGEST_REGION = 1 << 28 }; /* reads; nothing stops a region midway */
    int64_t reads = reads_per_bin(job);
    int64_t region_size = tsvm_roi_bins(job);
    if (job->dtype == TSVM_FLOAT64 || job->argmax || job->position_sensitive ||
        reads > LONGEST_REGION / region_size ||
        (job->input.stride[1] != 1 && job->input.size[1] > 1)) {
        tsvm_stoppable_for(exec, job->count * region_size, tsvm_grain_for(reads * TSVM_SCALAR_COST),
                           pool_elements, job);
        return NULL;
    }
    roi_plan plan = {job, exec->settings->isa};
    TSVM_TRY(tsvm_scratch(exec, region_size, exec->thread_count * sizeof(float), &plan.bins));
    tsvm_stoppable_for(exec, job->count, tsvm_grain_for(region_size * reads), align_regions, &plan);
    return NULL;
}
