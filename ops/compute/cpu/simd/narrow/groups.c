/* The kernels of ops/compute/cpu/product/groups.h. */
#include "ops/compute/cpu/product/groups.h"

#include "ops/compute/cpu/simd/tile.h"

enum { WIDTH = TILE_VECTORS * VEC_LANES, FETCHED_AHEAD = 3072 /* bytes */ };

/* Level `i` of each word, times 2^(32 - bits). At the top of the word it has its sign, and needs no
 * shift back down. */
VEC_INLINE vec raised_levels(vec words, int bits, int i) {
    return vec_from_ints((ivec)((uvec)words << (32 - bits * (i + 1)) & ~0U << (32 - bits)));
}

VEC_INLINE float lowering(int bits) {
    return 1 / (float)(1U << (32 - bits));
}

VEC_INLINE vec load_words(const uint32_t *from, int v) {
    return vec_load((const float *)from + v * VEC_LANES);
}

VEC_INLINE void multiply_group(const tsvm_group_product *job, int64_t group, int rows, int bits) {
    /* One row alone has too few accumulators, so its terms take turns between two sets. */
    int sets = rows == 1 ? 2 : 1;
    vec sums[TSVM_GROUP_ROWS][TILE_VECTORS];
    VEC_FOR (int i = 0; i < sets * rows * TILE_VECTORS; i++)
        sums[i / TILE_VECTORS][i % TILE_VECTORS] = vec_zero();
    const tsvm_packed *packed = job->packed;
    const uint32_t *start = job->panel + group * tsvm_group_stride(packed);
    const uint32_t *words = start + WIDTH * (1 + packed->has_offsets);
    const float *a = job->a + group * packed->group_depth;
    __builtin_prefetch((const char *)start + FETCHED_AHEAD);
    for (const float *end = a + packed->group_depth; a != end; a += 32 / bits, words += WIDTH) {
        __builtin_prefetch((const char *)words + FETCHED_AHEAD);
        VEC_FOR (int i = 0; i < 32 / bits; i++)
            VEC_FOR (int v = 0; v < TILE_VECTORS; v++) {
                vec levels = raised_levels(load_words(words, v), bits, i);
                VEC_FOR (int r = 0; r < rows; r++)
                    sums[r + i % sets][v] += vec_splat(a[r * job->a_stride + i]) * levels;
            }
    }
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int v = 0; v < TILE_VECTORS; v++) {
            float *out = job->out + r * WIDTH + v * VEC_LANES;
            vec sum = sets == 2 ? sums[0][v] + sums[1][v] : sums[r][v];
            vec total = vec_load(out) + sum * lowering(bits) * load_words(start, v);
            if (packed->has_offsets)
                total += load_words(start + WIDTH, v) * job->a_sums[r * job->groups + group];
            vec_store(out, total);
        }
}

VEC_INLINE void multiply_rows(const tsvm_group_product *given, int bits) {
    tsvm_packed packed = *given->packed;
    tsvm_group_product job = *given;
    job.packed = &packed;
    VEC_FOR (int rows = 1; rows <= TSVM_GROUP_ROWS; rows++)
        for (int64_t group = 0; rows == job.rows && group < job.groups; group++)
            multiply_group(&job, group, rows, bits);
}

static void multiply(const tsvm_group_product *job) {
    if (job->packed->bits == 4)
        multiply_rows(job, 4);
    else
        multiply_rows(job, 8);
}

VEC_INLINE void widen_rows(const tsvm_packed *packed, const uint32_t *panel, int64_t k, int64_t end,
                           float *to, int bits) {
    while (k < end) {
        int64_t group = k / packed->group_depth, top = group * packed->group_depth;
        const uint32_t *start = panel + group * tsvm_group_stride(packed);
        const uint32_t *words = start + WIDTH * (1 + packed->has_offsets + (k - top) * bits / 32);
        vec scales[TILE_VECTORS], offsets[TILE_VECTORS];
        VEC_FOR (int v = 0; v < TILE_VECTORS; v++) {
            scales[v] = load_words(start, v) * lowering(bits);
            offsets[v] = packed->has_offsets ? load_words(start + WIDTH, v) : vec_zero();
        }
        for (int64_t stop = tsvm_min(top + packed->group_depth, end); k < stop;
             k += 32 / bits, words += WIDTH)
            VEC_FOR (int i = 0; i < 32 / bits; i++, to += WIDTH)
                VEC_FOR (int v = 0; v < TILE_VECTORS; v++)
                    vec_store(to + v * VEC_LANES,
                              raised_levels(load_words(words, v), bits, i) * scales[v] +
                                  offsets[v]);
    }
}

static void widen(const tsvm_packed *packed, const uint32_t *panel, int64_t first, int64_t depth,
                  float *to) {
    if (packed->bits == 4)
        widen_rows(packed, panel, first, first + depth, to, 4);
    else
        widen_rows(packed, panel, first, first + depth, to, 8);
}

const tsvm_group_kernels TSVM_SIMD(tsvm_group_products) = {multiply, widen};
