/* Pooling on the CPU: chooses a kernel by the layout. */
#include "ops/compute/cpu/nn/pool.h"

#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/integer/max_pool.h"
#include "ops/compute/portable/pool.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

/* With fewer output rows than this, threads share out the channels too. */
enum { FEW_ROWS = 8, CHANNEL_SLICE = 128 };

/* Only the last window changes along a row. */
#define POOL_ROW(type, suffix)                                                                     \
    for (int64_t x = 0; x < count; x++) {                                                          \
        windows[2] = tsvm_pool_window(&job, 2, position[4] + x);                                   \
        tsvm_pool_windows_##suffix(&job, (const type *)job.input.data + plane, windows,            \
                                   at + x * job.out.stride[4]);                                    \
    }

__attribute__((flatten)) static void pool_elements(const void *context, int64_t begin, int64_t end,
                                                   int worker) {
    (void)worker;
    const tsvm_pool job = *(const tsvm_pool *)context;
    int64_t position[5];
    tsvm_ncdhw_position(&job.out, begin, position);
    for (int64_t count; begin < end; begin += count) {
        count = tsvm_min(end - begin, job.out.size[4] - position[4]);
        tsvm_window windows[3] = {tsvm_pool_window(&job, 0, position[2]),
                                  tsvm_pool_window(&job, 1, position[3])};
        int64_t plane = position[0] * job.input.stride[0] + position[1] * job.input.stride[1];
        int64_t at = tsvm_ncdhw_offset(&job.out, position);
        if (job.dtype == TSVM_FLOAT32)
            POOL_ROW(float, f32)
        else if (job.dtype == TSVM_FLOAT64)
            POOL_ROW(double, f64)
        else
            POOL_ROW(int64_t, i64)
        position[4] += count - 1;
        tsvm_ncdhw_advance(&job.out, position);
    }
}

static int64_t typical_window(const tsvm_pool *job) {
    int64_t elements = 1;
    for (int axis = 0; axis < 3; axis++)
        elements *= tsvm_pool_window(job, axis, job->out.size[2 + axis] / 2).count;
    return elements;
}

static bool averages_whole_planes(const tsvm_pool *job) {
    if (!job->average || !job->adaptive)
        return false;
    for (int64_t d = 4, stride = 1; d >= 2; stride *= job->input.size[d--])
        if (job->out.size[d] != 1 || (job->input.size[d] > 1 && job->input.stride[d] != stride))
            return false;
    return true;
}

static bool is_adjacent(const tsvm_pool *job, int dim) {
    return job->input.stride[dim] == 1 && (job->out.stride[dim] == 1 || job->out.size[dim] == 1);
}

static tsvm_status *plan_rows(tsvm_exec *exec, tsvm_pool_plan *plan) {
    const tsvm_pool *job = plan->job;
    int64_t width = job->out.size[4];
    float *divisors;
    TSVM_TRY(tsvm_scratch(exec, width + TSVM_POOL_ROW_SLACK, sizeof(float), &divisors));
    for (int64_t x = 0; x < width + TSVM_POOL_ROW_SLACK; x++)
        divisors[x] = x < width && !job->divisor ? (float)plan->columns[x].weight : 1;
    plan->divisors = divisors;
    int64_t padding = job->adaptive ? 0 : job->padding[2];
    plan->row_size = job->input.size[4] + 2 * padding + 2 * TSVM_POOL_ROW_SLACK;
    return tsvm_scratch(exec, plan->row_size, exec->thread_count * sizeof(float), &plan->rows);
}

tsvm_status *tsvm_cpu_pool(tsvm_exec *exec, const tsvm_pool *job) {
    const tsvm_pool_kernels *kernels = TSVM_SIMD_PICK(exec, tsvm_pooling);
    const int64_t *size = job->out.size;
    int64_t window = typical_window(job), rows = size[0] * size[2] * size[3];
    if (job->dtype == TSVM_UINT8 || job->dtype == TSVM_INT8) {
        tsvm_max_pool_bytes(exec, job, window);
        return NULL;
    }
    bool by_pixels = size[1] > 1 && is_adjacent(job, 1);
    /* The kernel for rows spells the padding out, so that must be modest. */
    bool by_rows = is_adjacent(job, 4) && job->padding[2] <= job->input.size[4];
    if (job->indices) {
        by_pixels &= job->input.size[2] * job->input.size[3] * job->input.size[4] <= INT32_MAX;
        by_rows = false;
    }
    if (job->dtype != TSVM_FLOAT32 || !(by_pixels || by_rows)) {
        tsvm_stoppable_for(exec, tsvm_ncdhw_count(&job->out),
                           tsvm_grain_for(window * TSVM_SCALAR_COST), pool_elements, job);
        return NULL;
    }
    tsvm_pool_plan plan = {job, exec};
    if (!by_pixels && averages_whole_planes(job)) {
        tsvm_stoppable_for(exec, size[0] * size[1], tsvm_grain_for(window), kernels->planes, &plan);
        return NULL;
    }
    tsvm_window *columns;
    TSVM_TRY(tsvm_scratch(exec, size[4], sizeof *columns, &columns));
    for (int64_t x = 0; x < size[4]; x++)
        columns[x] = tsvm_pool_window(job, 2, x);
    plan.columns = columns;
    if (by_pixels) {
        plan.slice = rows < FEW_ROWS ? tsvm_min(size[1], CHANNEL_SLICE) : size[1];
        plan.slices = tsvm_ceil_div(size[1], plan.slice);
        tsvm_stoppable_for(exec, rows * plan.slices, tsvm_grain_for(window * size[4] * plan.slice),
                           job->indices ? kernels->pixels_with_indices : kernels->pixels, &plan);
        return NULL;
    }
    TSVM_TRY(plan_rows(exec, &plan));
    tsvm_stoppable_for(exec, rows * size[1], tsvm_grain_for(window * size[4]), kernels->rows,
                       &plan);
    return NULL;
}
