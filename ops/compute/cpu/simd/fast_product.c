/* The kernels of ops/compute/cpu/product/fast_product.h, for the one instruction set on which they
 * have been found to pay. */
#include "ops/compute/cpu/product/fast_product.h"

#include "ops/compute/cpu/simd/tile.h"

#ifndef TSVM_FOR_AVX2
const tsvm_fast_kernels TSVM_SIMD(tsvm_fast_products) = {0};
#else
enum { ROWS = TSVM_FAST_TILE_ROWS, PANEL = TILE_VECTORS * VEC_LANES };

static void sum_columns(const float *panel, int64_t depth, int64_t columns, tsvm_column_sums sums) {
    for (int64_t column = 0; column < columns; column += VEC_LANES) {
        const float *first = panel + column, *end = first + depth * PANEL;
        int64_t paired = column / VEC_LANES % 2 * 2 * PANEL;
        vec squares[4] = {0}, shortfalls[4] = {0}, excess = vec_zero();
        for (const float *b = first; b < end; b += 4 * PANEL) {
            VEC_FOR (int i = 0; i < 4; i++)
                squares[i] += vec_load(b + i * PANEL) * vec_load(b + i * PANEL);
            excess += vec_load(b + paired) * vec_load(b + paired + PANEL);
        }
        vec square = (squares[0] + squares[1]) + (squares[2] + squares[3]);
        vec over_bound = 1 / (vec_sqrt(square / (float)depth) * TSVM_SMALL_WEIGHT);
        for (const float *b = first; b < end; b += 4 * PANEL)
            VEC_FOR (int i = 0; i < 4; i++) {
                vec gap = vec_max(vec_zero(), 1 - vec_abs(vec_load(b + i * PANEL)) * over_bound);
                shortfalls[i] += gap * gap;
            }
        vec_store(sums.square_length + column, square);
        vec_store(sums.square_shortfall + column,
                  (shortfalls[0] + shortfalls[1]) + (shortfalls[2] + shortfalls[3]));
        vec_store(sums.excess + column, excess);
    }
}

typedef struct {
    vec squares, magnitudes, products; /* the last of each element and its neighbour */
} row_sums;

VEC_INLINE void add_elements(row_sums *sums, vec x) {
    sums->squares += x * x;
    sums->magnitudes += vec_abs(x);
    sums->products += x * VEC_SHUFFLE(x, x, VEC_PICK_PARTNER, 1);
}

VEC_INLINE int32_t exponent_of(float x) {
    return ((ivec)vec_splat(x))[0] >> 23;
}
VEC_INLINE float power_of_two(int32_t exponent) {
    return ((vec)(ivec){(exponent + 127) << 23})[0];
}

/* The strip that takes the next row of that kind. */
VEC_INLINE tsvm_scaled_strip *open_strip(tsvm_scaled_rows *rows, bool is_balanced) {
    tsvm_scaled_strip *strip = rows->open[is_balanced];
    int64_t left = rows->last + 1 - rows->next;
    if (strip && strip->height < strip->most_height)
        return strip;
    strip = rows->open[is_balanced] = rows->end++;
    strip->data = rows->unused;
    rows->unused += tsvm_scaled_strip_size(rows->depth);
    strip->height = 0;
    /* The last strips share the rows evenly, since a low one is slow. */
    strip->most_height = left > 4 * (ROWS - 1) ? ROWS : (int32_t)tsvm_even_part(left, ROWS, 1);
    strip->is_balanced = is_balanced;
    return strip;
}

VEC_INLINE row_sums sum_row(const float *row, int64_t depth) {
    enum { CHAINS = 3 };
    row_sums sums[CHAINS] = {0};
    int64_t k = 0;
    for (; k + CHAINS * VEC_LANES <= depth; k += CHAINS * VEC_LANES)
        VEC_FOR (int i = 0; i < CHAINS; i++)
            add_elements(&sums[i], vec_load(row + k + i * VEC_LANES));
    VEC_FOR (int i = 0; i < CHAINS; i++, k += VEC_LANES)
        if (k < depth)
            add_elements(&sums[i], vec_load(row + k));
    return (row_sums){sums[0].squares + sums[1].squares + sums[2].squares,
                      sums[0].magnitudes + sums[1].magnitudes + sums[2].magnitudes,
                      sums[0].products + sums[1].products + sums[2].products};
}

/* Gives the row a place in a strip, and returns that and its scale. */
VEC_INLINE float *place_row(tsvm_scaled_rows *rows, const tsvm_balance *balance, row_sums sums,
                            float *scale) {
    float square = vec_sum(sums.squares), magnitude = vec_sum(sums.magnitudes);
    VEC_FOLD_STEP(vec_add, sums.products, 4);
    /* A NaN or an infinity fails too. */
    bool is_balanced = square > 0x1p-60f && square < 0x1p60f &&
                       magnitude * magnitude >= balance->least_spread * square;
    int32_t shift =
        is_balanced ? (exponent_of(balance->square_length) - exponent_of(square)) >> 1 : 0;
    *scale = power_of_two(shift);
    tsvm_scaled_strip *strip = open_strip(rows, is_balanced);
    int32_t r = strip->height++;
    strip->index[r] = rows->next++;
    strip->unscale[r] = power_of_two(-shift);
    strip->excess[r][0] = -sums.products[0] * *scale * *scale;
    strip->excess[r][1] = -sums.products[2] * *scale * *scale;
    return strip->data + r * VEC_LANES;
}

/* Each step takes all the rows before the next does, so that their latencies overlap. */
static void add_rows(tsvm_scaled_rows *rows, const tsvm_balance *balance, const float *const *from,
                     int64_t count, int64_t ahead) {
    int64_t depth = rows->depth;
    row_sums sums[ROWS];
    float scales[ROWS], *places[ROWS];
    for (int64_t r = 0; r < count; r++)
        sums[r] = sum_row(from[r], depth);
    for (int64_t r = 0; r < count; r++)
        places[r] = place_row(rows, balance, sums[r], &scales[r]);
    for (int64_t r = 0; r < count; r++) {
        const float *row = from[r];
        float *to = places[r], scale = scales[r];
        for (int64_t k = 0; k < depth; k += VEC_LANES, to += ROWS * VEC_LANES) {
            __builtin_prefetch(row + k + ahead);
            vec_store(to, vec_load(row + k) * scale);
        }
    }
}

typedef vec tile_accumulators[ROWS][TILE_VECTORS];

/* Where a tile lies, and all that it reads of its block. */
typedef struct {
    const tsvm_scaled_strip *strip;
    const float *a, *b;
    int64_t depth;
    const float (*row_excess)[2], *column_excess; /* zeros, and NULL, unless it takes them */
    const float *scale, *bias, *addend;
    float *out;
    int64_t row_offsets[ROWS];
    bool clamps_low, clamps_high;
    float low, high;
    const char *ahead;
    int64_t ahead_step; /* for four rows of `b` */
} cursor;

/* Directly, for what is not balanced. */
VEC_INLINE void sum_tile(const cursor *at, tile_accumulators acc, int rows, int vectors) {
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int v = 0; v < vectors; v++)
            acc[r][v] = vec_zero();
    const float *a = at->a, *b = at->b, *end = b + at->depth * PANEL;
    for (const char *ahead = at->ahead; b != end; a += (ROWS - 1) * VEC_LANES)
        for (int half = 0; half < 2; half++, ahead += at->ahead_step) {
            __builtin_prefetch(ahead, 0, 2);
            VEC_FOR (int k = 0; k < 4; k++, a++, b += PANEL) {
                vec row[TILE_VECTORS];
                VEC_FOR (int v = 0; v < vectors; v++)
                    row[v] = vec_load(b + v * VEC_LANES);
                VEC_FOR (int r = 0; r < rows; r++) {
                    vec x = vec_splat(a[r * VEC_LANES]);
                    VEC_FOR (int v = 0; v < vectors; v++)
                        acc[r][v] += x * row[v];
                    DONE_WITH(x);
                }
            }
        }
}

/* The same by the identity. Five rows take all 16 registers, and compilers then
 * spill some and run at 60% of the speed. A step is two rows of `b`. */
// clang-format off
#define EACH_OF_1(f, ...) f(0, __VA_ARGS__)
#define EACH_OF_2(f, ...) EACH_OF_1(f, __VA_ARGS__) f(1, __VA_ARGS__)
#define EACH_OF_3(f, ...) EACH_OF_2(f, __VA_ARGS__) f(2, __VA_ARGS__)
#define EACH_OF_4(f, ...) EACH_OF_3(f, __VA_ARGS__) f(3, __VA_ARGS__)
#define EACH_OF_5(f, ...) EACH_OF_4(f, __VA_ARGS__) f(4, __VA_ARGS__)
#define START_ROW(r, ...)                                                                          \
    "vbroadcastss 8*" #r "(%[excess]), %[acc" #r "0]\n"                                            \
    "vbroadcastss 8*" #r "+4(%[excess]), %[acc" #r "1]\n"
#define STEP_ROW(r, step, paired, direct)                                                          \
    "vbroadcastss 32*" #r "+8*" #step "-32(%[a]), %%ymm14\n"                                       \
    "vfmadd231ps %%ymm14, %%ymm10, %[acc" #r #direct "]\n"                                         \
    "vaddps %%ymm14, %%ymm13, %%ymm14\n"                                                           \
    "vbroadcastss 32*" #r "+8*" #step "-28(%[a]), %%ymm15\n"                                       \
    "vfmadd231ps %%ymm15, %%ymm11, %[acc" #r #direct "]\n"                                         \
    "vaddps %%ymm15, %%ymm12, %%ymm15\n"                                                           \
    "vfmadd231ps %%ymm14, %%ymm15, %[acc" #r #paired "]\n"
#define STEP(EACH_ROW, step, paired, direct)                                                       \
    "vmovups 128*" #step "+32*" #direct "(%[b]), %%ymm10\n"                                        \
    "vmovups 128*" #step "+32*" #direct "+64(%[b]), %%ymm11\n"                                     \
    "vmovups 128*" #step "+32*" #paired "(%[b]), %%ymm12\n"                                        \
    "vmovups 128*" #step "+32*" #paired "+64(%[b]), %%ymm13\n"                                     \
    EACH_ROW(STEP_ROW, step, paired, direct)
#define ROW_OUTPUTS(r, ...) [acc##r##0] "=&x"(acc[r][0]), [acc##r##1] "=&x"(acc[r][1]),
#define SUM_TILE(EACH_ROW)                                                                         \
    __asm__(EACH_ROW(START_ROW, 0)                                                                 \
            ".p2align 6\n"                                                                         \
            "1: prefetcht1 (%[ahead])\n"                                                           \
            STEP(EACH_ROW, 0, 0, 1) STEP(EACH_ROW, 1, 1, 0)                                        \
            "prefetcht1 (%[ahead],%[step])\n"                                                      \
            STEP(EACH_ROW, 2, 0, 1) STEP(EACH_ROW, 3, 1, 0)                                        \
            "lea (%[ahead],%[step],2), %[ahead]\n"                                                 \
            "add $160, %[a]\n"                                                                     \
            "add $512, %[b]\n"                                                                     \
            "cmp %[b], %[end]\n"                                                                   \
            "jne 1b"                                                                               \
            : EACH_ROW(ROW_OUTPUTS, 0) [a] "+&r"(a), [b] "+&r"(b), [ahead] "+&r"(ahead)            \
            : [excess] "r"(at->row_excess), [end] "r"(b + at->depth * PANEL),                      \
              [step] "r"(at->ahead_step)                                                           \
            : "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc", "memory")
// clang-format on

VEC_INLINE void sum_fast_tile(const cursor *at, tile_accumulators acc, int rows) {
    const float *a = at->a + VEC_LANES /* keeps the offsets within a byte */, *b = at->b;
    const char *ahead = at->ahead;
    if (rows == 5)
        SUM_TILE(EACH_OF_5);
    else if (rows == 4)
        SUM_TILE(EACH_OF_4);
    else if (rows == 3)
        SUM_TILE(EACH_OF_3);
    else if (rows == 2)
        SUM_TILE(EACH_OF_2);
    else
        SUM_TILE(EACH_OF_1);
}

/* `left` is what the last vector holds. */
VEC_INLINE void finish_tile(const cursor *at, tile_accumulators acc, int rows, int vectors,
                            int64_t column, int64_t left) {
    vec biases[TILE_VECTORS];
    VEC_FOR (int v = 0; v < vectors; v++) {
        int64_t first = column + v * VEC_LANES, count = v < vectors - 1 ? VEC_LANES : left;
        biases[v] = at->bias ? vec_load_up_to(at->bias + first, count) : vec_zero();
        if (at->scale)
            VEC_FOR (int r = 0; r < rows; r++)
                acc[r][v] *= vec_load_up_to(at->scale + first, count);
    }
    VEC_FOR (int r = 0; r < rows; r++)
        VEC_FOR (int v = 0; v < vectors; v++)
            acc[r][v] = acc[r][v] * at->strip->unscale[r] + biases[v];
    if (at->addend)
        VEC_FOR (int r = 0; r < rows; r++)
            VEC_FOR (int v = 0; v < vectors; v++)
                acc[r][v] +=
                    vec_load_up_to(at->addend + column + at->row_offsets[r] + v * VEC_LANES,
                                   v < vectors - 1 ? VEC_LANES : left);
    if (at->clamps_low) {
        VEC_FOR (int i = 0; i < rows * vectors; i++)
            acc[i / vectors][i % vectors] =
                vec_max(vec_splat(at->low), acc[i / vectors][i % vectors]);
        if (at->clamps_high)
            VEC_FOR (int i = 0; i < rows * vectors; i++)
                acc[i / vectors][i % vectors] =
                    vec_min(vec_splat(at->high), acc[i / vectors][i % vectors]);
    }
    float *out = at->out + column;
    VEC_FOR (int r = 0; r < rows; r++) {
        float *row = out + at->row_offsets[r];
        VEC_FOR (int v = 0; v < vectors; v++)
            vec_store_up_to(row + v * VEC_LANES, acc[r][v], v < vectors - 1 ? VEC_LANES : left);
    }
}

VEC_INLINE void tile(const cursor *at, int rows, int vectors, bool is_fast, int64_t column,
                     int64_t left) {
    if (at->addend)
        VEC_FOR (int r = 0; r < rows; r++)
            __builtin_prefetch(at->addend + column + at->row_offsets[r]);
    tile_accumulators acc;
    if (is_fast)
        sum_fast_tile(at, acc, rows);
    else
        sum_tile(at, acc, rows, vectors);
    KEEP_IN_REGISTER(at);
    if (is_fast && at->column_excess)
        VEC_FOR (int v = 0; v < vectors; v++)
            VEC_FOR (int r = 0; r < rows; r++)
                acc[r][v] -= vec_load(at->column_excess + column + v * VEC_LANES);
    finish_tile(at, acc, rows, vectors, column, left);
}

VEC_INLINE void strip_of(const tsvm_fast_block *block, cursor *at, int rows) {
    const bool *is_balanced = block->b->balance->is_balanced + block->first_column / PANEL;
    for (int64_t column = 0; column < block->columns; column += PANEL, is_balanced++) {
        int64_t left = block->columns - column;
        /* A last panel that is not whole is never balanced. */
        if (*is_balanced && at->strip->is_balanced)
            tile(at, rows, TILE_VECTORS, true, column, VEC_LANES);
        else
            VEC_FOR (int v = TILE_VECTORS; v > 0; v--)
                if (left > (v - 1) * VEC_LANES && (v == TILE_VECTORS || left <= v * VEC_LANES))
                    tile(at, rows, v, false, column, left - (v - 1) * VEC_LANES);
        at->b += block->b->panel_stride;
        at->ahead += block->ahead_stride;
    }
}

#define DEFINE_STRIP(rows)                                                                         \
    static void strip_##rows(const tsvm_fast_block *block, cursor *at) {                           \
        strip_of(block, at, rows);                                                                 \
    }
DEFINE_STRIP(1)
DEFINE_STRIP(2)
DEFINE_STRIP(3)
DEFINE_STRIP(4)
DEFINE_STRIP(5)

static void activate(const tsvm_fast_block *block, const tsvm_scaled_strip *strip) {
    int64_t height = strip->height;
    int64_t together = strip->index[height - 1] - strip->index[0] == height - 1 ? height : 1;
    for (int64_t r = 0; r < height; r += together)
        TSVM_SIMD(tsvm_activations)
            .apply(&block->activation, block->out + strip->index[r] * block->out_stride, together,
                   block->out_stride, block->columns);
}

static void multiply(const tsvm_fast_block *block) {
    static void (*const strips[ROWS])(const tsvm_fast_block *,
                                      cursor *) = {strip_1, strip_2, strip_3, strip_4, strip_5};
    static const float no_excess[ROWS][2];
    const tsvm_scaled_rows *a = block->a;
    const tsvm_packed *b = block->b;
    const float *panels = (const float *)b->data + block->first_column / PANEL * b->panel_stride +
                          block->first_k * PANEL;
    int64_t rounds = block->depth / 4;
    cursor at = {
        .depth = block->depth,
        .column_excess = block->first_k == 0 ? b->balance->excess + block->first_column : NULL,
        .scale = block->scale,
        .bias = block->bias,
        .addend = block->addend,
        .out = block->out,
        .clamps_low = block->activation.kind == TSVM_ACT_CLAMP,
        .clamps_high = block->activation.b < INFINITY,
        .low = block->activation.a,
        .high = block->activation.b,
        .ahead_step = tsvm_ceil_div(block->ahead_bytes, (a->end - a->strips) * rounds),
    };
    for (at.strip = a->strips; at.strip < a->end; at.strip++) {
        at.a = at.strip->data + block->first_k * ROWS;
        at.b = panels;
        at.row_excess = block->first_k == 0 ? at.strip->excess : no_excess;
        at.ahead = block->ahead + (at.strip - a->strips) * rounds * at.ahead_step;
        for (int r = 0; r < at.strip->height; r++)
            at.row_offsets[r] = at.strip->index[r] * block->out_stride;
        strips[at.strip->height - 1](block, &at);
        if (block->activation.kind > TSVM_ACT_CLAMP)
            activate(block, at.strip);
    }
}

const tsvm_fast_kernels TSVM_SIMD(tsvm_fast_products) = {sum_columns, add_rows, multiply};
#endif
