/* Float32 products by Winograd's inner product of 1968, for processors with spare adders:
 *
 *     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
 *
 * The last two terms, the excess, are summed once for each row and each column. Half of a tile's
 * terms go this way, which keeps the adders and the multipliers about equally busy. Of each four
 * rows of a panel, its even vectors so take the first two, and its odd vectors the others.
 *
 * An output reads only its own row and column, but its rounding errors go with their lengths. So a
 * row is first scaled to a typical column's length, by a power of two. And the identity is used
 * only where the magnitudes of the output's terms are sure to add up to a fair share of the product
 * of those lengths: see tsvm_balance. Other rows and panels are multiplied directly. */
#pragma once

#include "ops/compute/cpu/product/product.h"

enum { TSVM_FAST_TILE_ROWS = 5 };

/* A weight is small below this share of its column's root mean square. */
#define TSVM_SMALL_WEIGHT 0.0625f

/* What is known of packed weights. Call the small weights' distances from that bound, as shares of
 * it, a column's shortfall s. For any row a, the terms' magnitudes add up to at least
 * bound * (sum |a| - |a| |s|). A row is balanced if it keeps that well above zero in every balanced
 * panel, which an outlier or a row of mostly zeros does not. */
typedef struct tsvm_balance {
    float square_length; /* of a typical column */
    float least_spread;  /* of a balanced row, as (sum |a|)^2 / sum a^2 */
    bool *is_balanced;   /* for each panel: its columns are typical, with few small weights */
    float excess[];      /* for each column of each panel */
} tsvm_balance;

/* Rows of `a` that are all balanced and scaled, or all as they were. Their elements lie a vector at
 * a time from each row of a tile in turn, which makes them one stream. */
typedef struct {
    float *data;
    int32_t height, most_height;
    bool is_balanced;
    int64_t index[TSVM_FAST_TILE_ROWS];
    float unscale[TSVM_FAST_TILE_ROWS];
    float excess[TSVM_FAST_TILE_ROWS][2]; /* negated, for the even and the odd vectors */
} tsvm_scaled_strip;

/* A band of rows of `a`, in scratch memory. */
typedef struct {
    int64_t depth, rows_to_come;
    tsvm_scaled_strip *strips, *end;
    tsvm_scaled_strip *open[2]; /* the latest of each kind, the balanced last; or NULL */
    float *unused;              /* where the next strip's elements go */
    float *spare_row;
} tsvm_scaled_rows;

/* out = activation(a b + bias + addend), over a range of the depth and some whole panels. */
typedef struct {
    const tsvm_scaled_rows *a;
    const tsvm_packed *b;
    int64_t first_k, depth; /* the range at 0 takes all the excess; others start at whole lines */
    int64_t first_column, columns;
    /* These start at `first_column` of row 0. The last two may be NULL. */
    float *out;
    const float *bias, *addend;
    int64_t out_stride;
    tsvm_activation activation;
    /* Memory to fetch meanwhile: `ahead_bytes` for each panel, `ahead_stride` bytes apart. */
    const char *ahead;
    int64_t ahead_bytes, ahead_stride;
} tsvm_fast_block;

/* Sums down each column of a panel. */
typedef struct {
    float *square_length, *square_shortfall, *excess;
} tsvm_column_sums;

typedef struct {
    void (*sum_columns)(const float *panel, int64_t depth, int64_t columns, tsvm_column_sums sums);
    void (*add_row)(tsvm_scaled_rows *rows, const tsvm_balance *balance, const float *row,
                    int64_t index);
    void (*multiply)(const tsvm_fast_block *block);
} tsvm_fast_kernels;
TSVM_SIMD_DECLARE(tsvm_fast_kernels, tsvm_fast_products);

/* Whether float32 weights of these sizes, in one group, are worth a balance. */
bool tsvm_wants_balance(const tsvm_exec *exec, int64_t depth, int64_t columns);
/* From the sums of all the panels. It leaves `packed` as it is if too few of them are balanced. */
tsvm_status *tsvm_find_balance(tsvm_packed *packed, int64_t columns, tsvm_column_sums sums);

/* Scratch memory for up to `most_rows` on each worker, and a band of `count` in one worker's. */
typedef struct {
    char *memory;
    int64_t most_rows, depth;
} tsvm_band_scratch;
tsvm_status *tsvm_allocate_bands(tsvm_exec *exec, tsvm_band_scratch *scratch);
tsvm_scaled_rows tsvm_start_band(const tsvm_band_scratch *scratch, int worker, int64_t count);

/* A strip's elements take this many floats. */
static inline int64_t tsvm_scaled_strip_size(int64_t depth) {
    return TSVM_FAST_TILE_ROWS * tsvm_round_up(depth, TSVM_CACHE_LINE / sizeof(float));
}

/* Whether the identity is allowed, and likely to beat the direct product. */
bool tsvm_fast_product_pays(const tsvm_product *product);
tsvm_status *tsvm_fast_product(tsvm_exec *exec, const tsvm_product *product);
