/* Products of float32 with levels of 4 or 8 bits, which have a scale, and perhaps an offset, for
 * each group of a column's rows.
 *
 * A panel is as wide as float32's. It has its groups in turn: the scales, the offsets if there are
 * any, and then rows of 32-bit words. A word holds the levels of several rows, the first lowest. */
#pragma once

#include "ops/compute/cpu/product/product.h"
#include "ops/compute/primitives/weights.h"

/* The most rows of `a` that a kernel takes, and what a group's depth is a multiple of. */
enum { TSVM_GROUP_ROWS = 4, TSVM_GROUP_UNIT = 8 };

/* In words, from one group of a panel to the next. */
static inline int64_t tsvm_group_stride(const tsvm_packed *packed) {
    return packed->width * (1 + packed->has_offsets + packed->group_depth * packed->bits / 32);
}

/* out += a b, for one panel. */
typedef struct {
    const tsvm_packed *packed;
    const uint32_t *panel;
    int64_t groups;
    const float *a;
    int64_t rows, a_stride;
    const float *a_sums; /* over each group of each row; read only where there are offsets */
    float *out;          /* whole rows of the panel */
} tsvm_group_product;

typedef struct {
    void (*multiply)(const tsvm_group_product *product);
    /* Gives `depth` rows from `first` on as a float32 panel. Both are multiples of the unit. */
    void (*widen)(const tsvm_packed *packed, const uint32_t *panel, int64_t first, int64_t depth,
                  float *to);
} tsvm_group_kernels;
TSVM_SIMD_DECLARE(tsvm_group_kernels, tsvm_group_products);

/* For a packed_b with a group_depth. No size may be 0. */
tsvm_status *tsvm_multiply_groups(tsvm_exec *exec, const tsvm_gemm *job);
