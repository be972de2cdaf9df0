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
    int64_t depth;
    int64_t next, last; /* the indices of the rows still to come */
    tsvm_scaled_strip *strips, *end;
    tsvm_scaled_strip *open[2]; /* the latest of each kind, the balanced last; or NULL */
    float *unused;              /* where the next strip's elements go */
} tsvm_scaled_rows;

/* out = activation(a b * scale + bias + addend), over a range of the depth and some whole panels.
 */
typedef struct {
    const tsvm_scaled_rows *a;
    const tsvm_packed *b;
    int64_t first_k, depth; /* the range at 0 takes all the excess; others start at whole lines */
    int64_t first_column, columns;
    /* These start at `first_column` of row 0. All but the first may be NULL. */
    float *out;
    const float *scale, *bias, *addend;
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

/* All NULL for an instruction set that has none. */
typedef struct {
    void (*sum_columns)(const float *panel, int64_t depth, int64_t columns, tsvm_column_sums sums);
    /* Takes up to a tile's worth of rows, and fetches what lies `ahead` floats after each. */
    void (*add_rows)(tsvm_scaled_rows *rows, const tsvm_balance *balance, const float *const *from,
                     int64_t count, int64_t ahead);
    void (*multiply)(const tsvm_fast_block *block);
} tsvm_fast_kernels;
TSVM_SIMD_DECLARE(tsvm_fast_kernels, tsvm_fast_products);

/* Whether float32 weights of these sizes, in one group, are worth a balance. */
bool tsvm_wants_balance(const tsvm_exec *exec, int64_t depth, int64_t columns);
/* From the sums of all the panels. Unless a balance `is_needed`, `packed` gets none where too few
 * of them are balanced. */
tsvm_status *tsvm_find_balance(tsvm_packed *packed, int64_t columns, tsvm_column_sums sums,
                               bool is_needed);

/* Scratch memory for up to `most_rows` on each worker. */
typedef struct {
    char *memory;
    int64_t most_rows, depth;
} tsvm_band_scratch;
tsvm_status *tsvm_allocate_bands(tsvm_exec *exec, tsvm_band_scratch *scratch);
/* Scales a product's rows [first, end) into one worker's part of it. */
tsvm_scaled_rows tsvm_scale_band(tsvm_isa isa, const tsvm_product *product, int64_t first,
                                 int64_t end, const tsvm_band_scratch *scratch, int worker);

/* A strip's elements take this many floats. */
static inline int64_t tsvm_scaled_strip_size(int64_t depth) {
    return TSVM_FAST_TILE_ROWS * tsvm_round_up(depth, TSVM_CACHE_LINE / sizeof(float));
}

/* Whether the identity is allowed and likely to pay, or the weights' scale was left for these
 * kernels: the direct ones for float32 apply none. */
bool tsvm_takes_fast_product(const tsvm_product *product);
tsvm_status *tsvm_fast_product(tsvm_exec *exec, const tsvm_product *whole);
