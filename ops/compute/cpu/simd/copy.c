/* Fills, casts and transpositions of float32. */
#include "ops/compute/cpu/blocks.h"
#include "ops/compute/cpu/simd/vector.h"
#include "ops/compute/portable/element.h"

static void fill(void *to, const void *element, int64_t count) {
    float x;
    memcpy(&x, element, sizeof x);
    for (int64_t i = 0; i < count; i += VEC_LANES)
        vec_store_up_to((float *)to + i, vec_splat(x), count - i);
}

/* These two do what the processor has instructions for, and say how many elements that was. */
static int64_t load_float16(float *to, const uint16_t *from, int64_t count) {
    int64_t i = 0;
#ifdef __F16C__
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
#endif
    (void)to, (void)from, (void)count;
    return i;
}

static int64_t store_float16(uint16_t *to, const float *from, int64_t count) {
    int64_t i = 0;
#ifdef __F16C__
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
#endif
    (void)to, (void)from, (void)count;
    return i;
}

/* The compiler vectorises these loops. */
__attribute__((flatten)) static void load(float *restrict to, tsvm_dtype dtype,
                                          const void *restrict from, int64_t count) {
    int64_t done = dtype == TSVM_FLOAT16 ? load_float16(to, from, count) : 0;
    switch (dtype) {
#define LOAD_CASE(dtype)                                                                           \
    case dtype:                                                                                    \
        for (int64_t i = done; i < count; i++)                                                     \
            to[i] = tsvm_load_f32(dtype, from, i);                                                 \
        break;
        TSVM_EACH_REAL_DTYPE(LOAD_CASE)
    }
}

__attribute__((flatten)) static void store(tsvm_dtype dtype, void *restrict to,
                                           const float *restrict from, int64_t count) {
    int64_t done = dtype == TSVM_FLOAT16 ? store_float16(to, from, count) : 0;
    switch (dtype) {
#define STORE_CASE(dtype)                                                                          \
    case dtype:                                                                                    \
        for (int64_t i = done; i < count; i++)                                                     \
            tsvm_store_f32(dtype, to, i, from[i]);                                                 \
        break;
        TSVM_EACH_REAL_DTYPE(STORE_CASE)
    }
}

/* Needs at least a square's worth of rows and columns. The last squares overlap their neighbours.
 */
static void transpose_squares(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                              int64_t rows, int64_t columns) {
    for (int64_t r = 0; r < rows; r += VEC_LANES) {
        int64_t row = tsvm_min(r, rows - VEC_LANES);
        for (int64_t c = 0; c < columns; c += VEC_LANES) {
            int64_t column = tsvm_min(c, columns - VEC_LANES);
            vec square[VEC_LANES];
            VEC_FOR (int i = 0; i < VEC_LANES; i++) {
                square[i] = vec_load(from + (column + i) * from_stride + row);
            }
            vec_transpose(square);
            VEC_FOR (int i = 0; i < VEC_LANES; i++) {
                vec_store(to + (row + i) * to_stride + column, square[i]);
            }
        }
    }
}

/* Elements of any dtype of this size. */
typedef uint32_t word __attribute__((may_alias));

/* The compiler vectorises these two where `ways` is a constant. */
VEC_INLINE void interleave(word *restrict to, const word *restrict from, int64_t from_stride,
                           int64_t count, int ways) {
    for (int64_t i = 0; i < count; i++)
        for (int w = 0; w < ways; w++)
            to[i * ways + w] = from[w * from_stride + i];
}

VEC_INLINE void separate(word *restrict to, int64_t to_stride, const word *restrict from,
                         int64_t count, int ways) {
    for (int64_t i = 0; i < count; i++)
        for (int w = 0; w < ways; w++)
            to[w * to_stride + i] = from[i * ways + w];
}

static bool transpose(const tsvm_loop_block *to, const tsvm_loop_block *from, int64_t rows,
                      int64_t columns) {
    int64_t to_stride = to->row_stride, from_stride = from->column_stride;
    if (rows >= VEC_LANES && columns >= VEC_LANES)
        transpose_squares(to->data, to_stride, from->data, from_stride, rows, columns);
    else if (columns == 2 && to_stride == 2)
        interleave(to->data, from->data, from_stride, rows, 2);
    else if (columns == 3 && to_stride == 3)
        interleave(to->data, from->data, from_stride, rows, 3);
    else if (rows == 2 && from_stride == 2)
        separate(to->data, to_stride, from->data, columns, 2);
    else if (rows == 3 && from_stride == 3)
        separate(to->data, to_stride, from->data, columns, 3);
    else
        return false;
    return true;
}

const tsvm_copy_kernels TSVM_SIMD(tsvm_copy_kernels_for) = {fill, load, store, transpose};
