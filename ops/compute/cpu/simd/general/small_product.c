/* Register tiles that read both matrices where they lie. */
#include "ops/compute/cpu/small_product.h"

#include "ops/compute/cpu/simd/vector_bytes.h"

enum {
    TILE_ROWS = 4,
    TILE_VECTORS = 2,
    BLOCK_DEPTH = 256, /* long sums go in blocks, which keeps rounding errors small */
    /* Few enough wide rows at a time that the processor follows them all through memory. */
    WIDE_ROW_BYTES = 512,
    WIDE_BLOCK_DEPTH = 16,
};

#define TSVM_TEMPLATE "ops/compute/cpu/simd/general/small_product.inc"
#include "ops/compute/portable/for_reals.h"

const tsvm_small_product_kernels TSVM_SIMD(tsvm_small_products) = {multiply_f32, multiply_f64};
