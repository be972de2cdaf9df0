/* Register tiles for levels by int8 weights. */
#include "ops/compute/cpu/integer/winograd.h"
#include "ops/compute/cpu/simd/integer/multiply.h"

typedef enum {
    WORDS,     /* widens the weights, for pmaddwd */
    ONE_QUAD,  /* pmaddubsw, and then pmaddwd by ones */
    TWO_QUADS, /* the same, with two pmaddubsw added up in between */
    DOTS,
    LONG_PAIRS, /* NEON's smull and sadalp, with two accumulators for each vector of columns */
} method;

#if defined(TSVM_FOR_NEON)
/* GCC spills the accumulators of taller tiles. */
enum { VECTORS = 4, FULL_ROWS = 4, CHAINED_ROWS = 2 };
#elif VEC_LANES == 16
enum { VECTORS = 2, FULL_ROWS = 8, CHAINED_ROWS = 8 };
#else
enum { VECTORS = 2, FULL_ROWS = 6, CHAINED_ROWS = 4 };
#endif
enum { WIDTH = VECTORS * VEC_LANES, QUAD_BYTES = WIDTH * TSVM_QUAD };

typedef struct {
    ivec sums[FULL_ROWS][VECTORS];
    const uint8_t *a[FULL_ROWS];
} tile;

VEC_INLINE ivec weights_at(const int8_t *b, int64_t quad, int64_t v) {
    return vec_load_bits(b + quad * QUAD_BYTES + v * VEC_BYTES);
}

VEC_INLINE void add_words(tile *t, int rows, int64_t k, const int8_t *b) {
    VEC_FOR (int64_t half = 0; half < 2; half++) {
        wvec weights[VECTORS];
        VEC_FOR (int v = 0; v < VECTORS; v++)
            weights[v] =
                half ? vec_odd_weights(weights_at(b, 0, v)) : vec_even_weights(weights_at(b, 0, v));
        VEC_FOR (int r = 0; r < rows; r++) {
            wvec a = (wvec)vec_splat_quad(t->a[r] + 2 * k + half * TSVM_QUAD);
            VEC_FOR (int v = 0; v < VECTORS; v++) {
                t->sums[r][v] += vec_multiply_words(a, weights[v]);
                IN_REGISTER(t->sums[r][v]);
            }
        }
    }
}

VEC_INLINE void add_chain(tile *t, int rows, int quads, int64_t k, const int8_t *b) {
    VEC_FOR (int r = 0; r < rows; r++) {
        wvec chain[VECTORS] = {0};
        VEC_FOR (int64_t q = 0; q < quads; q++) {
            ivec a = vec_splat_quad(t->a[r] + k + q * TSVM_QUAD);
            VEC_FOR (int v = 0; v < VECTORS; v++) {
                chain[v] += vec_multiply_bytes(a, weights_at(b, q, v));
                IN_REGISTER(chain[v]);
            }
        }
        VEC_FOR (int v = 0; v < VECTORS; v++) {
            t->sums[r][v] += vec_multiply_words(chain[v], (wvec){0} + 1);
            IN_REGISTER(t->sums[r][v]);
        }
    }
}

VEC_INLINE void add_dots(tile *t, int rows, int64_t k, const int8_t *b) {
    VEC_FOR (int r = 0; r < rows; r++) {
        ivec a = vec_splat_quad(t->a[r] + k);
        VEC_FOR (int v = 0; v < VECTORS; v++)
            t->sums[r][v] = vec_add_dots(t->sums[r][v], a, weights_at(b, 0, v));
    }
}

#ifdef TSVM_FOR_NEON
/* Row r has the halves of its first two columns in sums[r], and those of the others in
 * sums[CHAINED_ROWS + r]. One product fits in an int16, but two may not. */
VEC_INLINE void add_long_pairs(tile *t, int rows, int64_t k, const int8_t *b) {
    VEC_FOR (int r = 0; r < rows; r++) {
        int8x16_t a = (int8x16_t)vec_splat_quad(t->a[r] + k);
        VEC_FOR (int v = 0; v < VECTORS; v++) {
            int8x16_t weights = (int8x16_t)weights_at(b, 0, v);
            ivec *low = &t->sums[r][v], *high = &t->sums[CHAINED_ROWS + r][v];
            *low = vpadalq_s16(*low, vmull_s8(vget_low_s8(a), vget_low_s8(weights)));
            *high = vpadalq_s16(*high, vmull_high_s8(a, weights));
        }
    }
}
#endif

/* Meanwhile fetches weights from `ahead` on, at `ahead_step` for each TSVM_DEPTH_UNIT. */
VEC_INLINE void multiply_tile(method how, int rows, const tsvm_integer_block *job, int64_t row,
                              const int8_t *b, int64_t column, uintptr_t ahead,
                              int64_t ahead_step) {
    tile t = {0};
    VEC_FOR (int r = 0; r < rows; r++) {
        t.a[r] = (const uint8_t *)job->a + (row + r) * job->a_stride;
        VEC_FOR (int64_t v = 0; v < VECTORS; v++)
            if (how != LONG_PAIRS)
                t.sums[r][v] = vec_load_bits(job->start + column + v * VEC_LANES);
    }
    for (int64_t k = 0; k < job->depth; k += TSVM_DEPTH_UNIT, ahead += ahead_step) {
        if (rows > 1)
            __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
        VEC_FOR (int64_t quad = 0; quad < TSVM_LONGEST_CHAIN; quad++) {
            int64_t at = k + quad * TSVM_QUAD;
            if (how == WORDS)
                add_words(&t, rows, at, b);
            else if (how == ONE_QUAD || (how == TWO_QUADS && quad == 0))
                add_chain(&t, rows, how == ONE_QUAD ? 1 : 2, at, b);
            else if (how == DOTS)
                add_dots(&t, rows, at, b);
#ifdef TSVM_FOR_NEON
            else
                add_long_pairs(&t, rows, at, b);
#endif
            b += QUAD_BYTES;
        }
    }
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int64_t v = 0; v < VECTORS; v++) {
#ifdef TSVM_FOR_NEON
            if (how == LONG_PAIRS)
                t.sums[r][v] = vpaddq_s32(t.sums[r][v], t.sums[CHAINED_ROWS + r][v]) +
                               vec_load_bits(job->start + column + v * VEC_LANES);
#endif
            vec_store_bits(job->sums + (row + r) * job->sums_stride + column + v * VEC_LANES,
                           t.sums[r][v]);
        }
}

/* A panel's tiles share the fetching of the next one. */
VEC_INLINE void multiply_block(method how, int rows, const tsvm_integer_block *given) {
    const tsvm_integer_block job = *given;
    int64_t tiles = job.rows / rows, panel_bytes = job.depth * WIDTH;
    int64_t ahead_step = tsvm_min(tsvm_ceil_div(2 * QUAD_BYTES, tsvm_max(tiles, 1)), 64);
    for (int64_t panel = 0; panel < job.panels; panel++) {
        const int8_t *b = job.b + panel * panel_bytes;
        uintptr_t ahead = (uintptr_t)b + panel_bytes;
        int64_t row = 0;
        for (; row + rows <= job.rows;
             row += rows, ahead += job.depth / TSVM_DEPTH_UNIT * ahead_step)
            multiply_tile(how, rows, &job, row, b, panel * WIDTH, ahead, ahead_step);
        for (; row < job.rows; row++)
            multiply_tile(how, 1, &job, row, b, panel * WIDTH, 0, 0);
    }
}

/* Older Clangs accept sdot only in such a function, even where it is dead code. */
#if defined(TSVM_FOR_NEON) && defined(__clang__)
#define KERNEL_TARGET __attribute__((target("dotprod")))
#else
#define KERNEL_TARGET
#endif

#define BLOCK_KERNEL(name, how, rows)                                                              \
    KERNEL_TARGET static void name(const tsvm_integer_block *job) {                                \
        multiply_block(how, rows, job);                                                            \
    }

#if defined(TSVM_FOR_PORTABLE)
BLOCK_KERNEL(multiply_words, WORDS, CHAINED_ROWS)
const tsvm_integer_kernels TSVM_SIMD(tsvm_integer_tiles) = {
    WIDTH, multiply_words, TSVM_WORDS, .winograd = &TSVM_SIMD(tsvm_winograd_words)};
#elif defined(TSVM_FOR_NEON)
BLOCK_KERNEL(multiply_long_pairs, LONG_PAIRS, CHAINED_ROWS)
BLOCK_KERNEL(multiply_dots, DOTS, FULL_ROWS)
const tsvm_integer_kernels TSVM_SIMD(tsvm_integer_tiles) = {WIDTH, multiply_long_pairs,
                                                            TSVM_SIGNED_BYTES};
const tsvm_integer_kernels TSVM_SIMD(tsvm_dot_tiles) = {WIDTH, multiply_dots, TSVM_SIGNED_BYTES};
#else
BLOCK_KERNEL(multiply_words, WORDS, FULL_ROWS)
BLOCK_KERNEL(multiply_one_quad, ONE_QUAD, CHAINED_ROWS)
BLOCK_KERNEL(multiply_two_quads, TWO_QUADS, CHAINED_ROWS)
BLOCK_KERNEL(multiply_dots, DOTS, FULL_ROWS)
const tsvm_integer_kernels TSVM_SIMD(tsvm_integer_tiles) = {WIDTH,
                                                            multiply_words,
                                                            TSVM_WORDS,
                                                            {multiply_one_quad, multiply_two_quads},
                                                            &TSVM_SIMD(tsvm_winograd_words)};
const tsvm_integer_kernels TSVM_SIMD(tsvm_dot_tiles) = {WIDTH, multiply_dots, TSVM_UNSIGNED_BYTES};
#endif
