/* The blocked matrix product that serves both gemm and convolutions. */
#pragma once

#include "ops/compute/cpu/product/activation.h"
#include "ops/compute/cpu/product/strip.h"

/* Rows that are windows on an image: one for each point of a grid, in row-major order. */
typedef struct {
    int64_t size[4], stride[4];
    int64_t taps; /* each row is this many runs of k / taps elements */
    const int64_t *tap_offsets;
} tsvm_windows;

typedef struct {
    /* A convolution's groups are batch[1], and each has its own packed weights. */
    const tsvm_gemm *gemm;
    const tsvm_product_kernels *kernels;
    /* Where they are given, they replace the strides of the rows and columns of `a`. */
    const tsvm_windows *windows;
    /* For `a`, whose columns must be contiguous channels. May be NULL. */
    const tsvm_prologue *prologue;
    int64_t group_channels; /* between two groups' biases, or scales */
    /* Where it is given, it stands for `b`: it makes `depth` rows, from `first` on, of the float32
     * panel at `column`. */
    void (*make_panel)(const void *context, int64_t column, int64_t first, int64_t depth,
                       float *to);
    const void *panel_context;
} tsvm_product;

/* No size may be 0, except k. */
tsvm_status *tsvm_cpu_product(tsvm_exec *exec, const tsvm_product *product);

/* It hands a product with few columns on to dot products. */
bool tsvm_has_few_columns(const tsvm_product *product);
tsvm_status *tsvm_multiply_few_columns(tsvm_exec *exec, const tsvm_product *product);

/* Walks over the rows of `a`. It starts as zeros, but for the first row's number in `next_run`. */
typedef struct {
    const char *row;
    int64_t step;
    int64_t run; /* rows that follow at this step */
    int64_t next_run;
} tsvm_row_walk;

static inline void tsvm_start_run(const tsvm_product *product, const char *a, int64_t element_size,
                                  tsvm_row_walk *walk) {
    const tsvm_windows *windows = product->windows;
    int64_t index = walk->next_run;
    if (!windows) {
        int64_t step = product->gemm->a.row_stride;
        *walk = (tsvm_row_walk){a + index * step * element_size, step, INT64_MAX, 0};
        return;
    }
    walk->step = windows->stride[3];
    walk->run = windows->size[3] - index % windows->size[3];
    walk->next_run += walk->run;
    for (int d = 3; index; index /= windows->size[d--])
        a += index % windows->size[d] * windows->stride[d] * element_size;
    walk->row = a;
}

static inline const void *tsvm_next_row(const tsvm_product *product, const char *a,
                                        int64_t element_size, tsvm_row_walk *walk) {
    if (walk->run == 0)
        tsvm_start_run(product, a, element_size, walk);
    const char *row = walk->row;
    walk->run--;
    walk->row += walk->step * element_size;
    return row;
}

/* A block of `b` shares the second-level cache with the next one, and with what streams past. A
 * strip's rows of `a` share the first. Both shares were tuned with tests/bench on a Zen 3. */
static inline int64_t tsvm_block_bytes(const tsvm_exec *exec) {
    return tsvm_level2_bytes(exec) / 4;
}
static inline int64_t tsvm_depth_bytes(const tsvm_exec *exec) {
    return tsvm_level1_bytes(exec) / 16;
}

/* With enough rows each, threads split the rows, which they mostly wrote themselves in the layer
 * before. With fewer, they would wait for the weights, which each then reads in full. */
static inline bool tsvm_splits_rows(const tsvm_exec *exec, const tsvm_gemm *gemm) {
    enum { OWN_ROWS = 32 };
    return gemm->m > gemm->n || gemm->m >= OWN_ROWS * exec->thread_count;
}

/* Multiplications that are worth waking a worker for: about 10 microseconds. */
enum { TSVM_DENSE_GRAIN = 1 << 19 };

/* Multiplications between two chances to stop: about a millisecond. */
#define TSVM_DENSE_STRETCH 0x1p25

/* How many items make a grain, given the multiplications or their equivalent in each. */
static inline int64_t tsvm_dense_grain(double work_per_item) {
    return (int64_t)(TSVM_DENSE_GRAIN / (work_per_item + 1)) + 1;
}

/* As tsvm_parallel_for, with at least `least` items to a piece. The host may stop it between
 * items. */
tsvm_status *tsvm_dense_for(tsvm_exec *exec, int64_t count, double work_per_item, int64_t least,
                            tsvm_task_fn *task, const void *job);

/* The size of the fewest equal parts of `total` that are multiples of `unit`, and no larger than
 * `limit` is when it is rounded up to one. */
static inline int64_t tsvm_even_part(int64_t total, int64_t limit, int64_t unit) {
    if (total <= limit)
        return total;
    return tsvm_round_up(tsvm_ceil_div(total, tsvm_ceil_div(total, limit)), unit);
}

/* Multiplies a finished block of the output by the product's gate, if it has one. */
static inline void tsvm_apply_gate(const tsvm_gemm *gemm, float *restrict block, int64_t rows,
                                   int64_t columns) {
    if (!gemm->gate)
        return;
    const float *gate = gemm->gate + (block - (float *)gemm->out.data);
    for (int64_t r = 0, stride = gemm->out.row_stride; r < rows; r++)
        for (int64_t j = 0; j < columns; j++)
            block[r * stride + j] *= gate[r * stride + j];
}

/* NULL stays NULL. */
static inline void *tsvm_offset_by(const void *pointer, int64_t bytes) {
    return pointer ? (char *)pointer + bytes : NULL;
}
