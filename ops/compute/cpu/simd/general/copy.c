/* Copies, fills, casts and transpositions. */
#include "ops/compute/cpu/blocks.h"
#include "ops/compute/cpu/simd/vector_bytes.h"
#include "ops/compute/portable/element.h"

enum { NARROW_ROW = 6 }; /* elements */

/* `repeated` is 0, or the size of an element that fills each row. */
VEC_INLINE void move_rows(const tsvm_loop_block *to, const tsvm_loop_block *from, int64_t rows,
                          int64_t bytes, int64_t chunk, int64_t repeated) {
    int64_t size = (int64_t)tsvm_element_size(to->dtype);
    int64_t to_step = to->row_stride * size, from_step = from->row_stride * size;
    char *target = to->data;
    const char *source = from->data;
    for (int64_t row = 0; row < rows; row++) {
        if (!repeated) {
            vec_move_bytes(target + row * to_step, source + row * from_step, bytes, chunk);
            continue;
        }
        vec pattern = vec_splat_element(source + row * from_step, repeated);
        char *start = target + row * to_step;
        if (chunk < (int64_t)sizeof(vec)) {
            memcpy(start, &pattern, chunk % sizeof(vec));
            memcpy(start + bytes - chunk, &pattern, chunk % sizeof(vec));
            continue;
        }
        for (int64_t i = 0; i < (chunk == sizeof(vec) ? 1 : bytes - (int64_t)sizeof(vec));
             i += sizeof(vec))
            *(vec_anywhere *)(start + i) = pattern;
        *(vec_anywhere *)(start + bytes - sizeof(vec)) = pattern;
    }
}

/* Repeats each of some adjacent elements of 4 or 8 bytes, into rows that lie end to end. A vector
 * of them makes one vector for each column. Says how many rows it did. */
static int64_t spread_elements(char *to, const char *from, int64_t rows, int64_t columns,
                               int64_t size) {
    ivec lanes[NARROW_ROW];
    int32_t wide = size == 8, inverse = 65536 / (int32_t)columns + 1;
    VEC_ROLLED_FOR (int32_t c = 0; c < columns; c++) {
        ivec lane = vec_lane_numbers() + c * VEC_LANES;
        lanes[c] = ((lane >> wide) * inverse >> 16 << wide) + (lane & wide);
    }
    int64_t done = 0, step = VEC_LANES >> wide;
    for (; done + step <= rows; done += step) {
        vec elements = *(const vec_anywhere *)(from + done * size);
        for (int c = 0; c < tsvm_min(columns, NARROW_ROW); c++, to += sizeof(vec))
            *(vec_anywhere *)to = vec_permute(elements, lanes[c]);
    }
    return done;
}

VEC_INLINE vec reversed(vec v, int64_t size) {
    return size == 4 ? VEC_SHUFFLE(v, v, VEC_PICK_PARTNER, VEC_LANES - 1)
                     : VEC_SHUFFLE(v, v, VEC_PICK_PARTNER, VEC_LANES - 2);
}

/* From a row that runs backwards, or has every other 4-byte element. The last vector overlaps. */
VEC_INLINE void move_stepped(char *to, const char *from, int64_t bytes, int64_t stride,
                             int64_t size) {
    const int64_t width = sizeof(vec);
    for (int64_t next = 0; next < bytes; next += width) {
        int64_t i = tsvm_min(next, bytes - width);
        if (stride < 0) {
            *(vec_anywhere *)(to + i) =
                reversed(*(const vec_anywhere *)(from - i - width + size), size);
            continue;
        }
        /* The second load starts early, so as not to pass the last element. */
#define PICK_EVERY_OTHER(x, lane) (2 * (lane) + ((lane) >= VEC_LANES / 2))
        *(vec_anywhere *)(to + i) =
            VEC_SHUFFLE(*(const vec_anywhere *)(from + 2 * i),
                        *(const vec_anywhere *)(from + 2 * i + width - 4), PICK_EVERY_OTHER, 0);
    }
}

static bool move(const tsvm_loop_block *to, const tsvm_loop_block *from, int64_t rows,
                 int64_t columns) {
    int64_t size = (int64_t)tsvm_element_size(to->dtype), bytes = columns * size;
    int64_t stride = from->column_stride;
    if (!VEC_IS_FALLBACK && stride == 0 && from->row_stride == 1 && to->row_stride == columns &&
        columns <= NARROW_ROW && rows >= 2 * VEC_LANES && (size == 4 || size == 8)) {
        int64_t done = spread_elements(to->data, from->data, rows, columns, size);
        return move(&(tsvm_loop_block){tsvm_block_at(to, done, 0), to->dtype, columns, 1},
                    &(tsvm_loop_block){tsvm_block_at(from, done, 0), to->dtype, 1, 0}, rows - done,
                    columns);
    }
    if (stride == 1 && bytes > VEC_LONGEST_MOVE) {
        for (int64_t row = 0; row < rows; row++)
            memmove(tsvm_block_at(to, row, 0), tsvm_block_at(from, row, 0), bytes);
    } else if (stride == 1) {
        VEC_WITH_CHUNK(bytes, move_rows(to, from, rows, bytes, chunk, 0));
    } else if (stride == 0 && size == 4) {
        VEC_WITH_CHUNK(bytes, move_rows(to, from, rows, bytes, chunk, 4));
    } else if (stride == 0 && size == 8) {
        VEC_WITH_CHUNK(bytes, move_rows(to, from, rows, bytes, chunk, 8));
    } else if (stride == 0 && bytes >= (int64_t)sizeof(vec)) {
        move_rows(to, from, rows, bytes, VEC_MANY_CHUNKS, size);
    } else if (bytes >= (int64_t)sizeof(vec) &&
               ((stride == -1 && size == 8) || ((stride == -1 || stride == 2) && size == 4))) {
        for (int64_t row = 0; row < rows; row++)
            move_stepped(tsvm_block_at(to, row, 0), tsvm_block_at(from, row, 0), bytes, stride,
                         size);
    } else {
        return false;
    }
    return true;
}

/* These three do what the processor has instructions for, and say how many elements that was. */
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

#ifdef __AVX2__
/* Rounded, in the low half of each lane. */
static inline __m256i to_bfloat16(const float *from) {
    __m256 x = _mm256_loadu_ps(from);
    __v8su bits = (__v8su)x, rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    return _mm256_blendv_epi8((__m256i)rounded, _mm256_set1_epi32(0x7FC0),
                              (__m256i)_mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}
#endif

static int64_t store_bfloat16(uint16_t *to, const float *from, int64_t count) {
    int64_t i = 0;
#ifdef __AVX2__
    for (; i + 16 <= count; i += 16) {
        __m256i packed = _mm256_packus_epi32(to_bfloat16(from + i), to_bfloat16(from + i + 8));
        _mm256_storeu_si256((void *)(to + i), _mm256_permute4x64_epi64(packed, 0xD8));
    }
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
    int64_t done = dtype == TSVM_FLOAT16    ? store_float16(to, from, count)
                   : dtype == TSVM_BFLOAT16 ? store_bfloat16(to, from, count)
                                            : 0;
    switch (dtype) {
#define STORE_CASE(dtype)                                                                          \
    case dtype:                                                                                    \
        for (int64_t i = done; i < count; i++)                                                     \
            tsvm_store_f32(dtype, to, i, from[i]);                                                 \
        break;
        TSVM_EACH_REAL_DTYPE(STORE_CASE)
    }
}

/* A constant count leaves no loop for the rest. */
enum { CAST_RUN = 32 };
#define CAST_CASE(to_name, to_type, from_name, from_type, value)                                   \
    case TSVM_##to_name *TSVM_DTYPE_LIMIT + TSVM_##from_name:                                      \
        for (; i + CAST_RUN <= count; i += CAST_RUN) {                                             \
            VEC_ROLLED_FOR (int j = 0; j < CAST_RUN; j++) {                                        \
                const from_type x = ((const from_type *)from + i)[j];                              \
                ((to_type *)to + i)[j] = (to_type)(value);                                         \
            }                                                                                      \
        }                                                                                          \
        return i;

/* A pair of floats, as the bits of a complex64. */
typedef uint64_t float_pair __attribute__((aligned(4), may_alias));
typedef uint32_t word __attribute__((may_alias)); /* any element of this size */

/* NOLINTNEXTLINE(readability-function-size): it is a table. */
static int64_t cast(tsvm_dtype to_dtype, void *restrict to, tsvm_dtype from_dtype,
                    const void *restrict from, int64_t count) {
    int64_t i = 0;
    switch (VEC_IS_FALLBACK ? -1 : (int)to_dtype * TSVM_DTYPE_LIMIT + (int)from_dtype) {
        CAST_CASE(BOOL8, uint8_t, UINT8, uint8_t, x != 0)
        CAST_CASE(BOOL8, uint8_t, INT8, int8_t, x != 0)
        CAST_CASE(BOOL8, uint8_t, INT16, int16_t, x != 0)
        CAST_CASE(BOOL8, uint8_t, INT32, int32_t, x != 0)
        CAST_CASE(BOOL8, uint8_t, INT64, int64_t, x != 0)
        CAST_CASE(BOOL8, uint8_t, FLOAT64, double, x != 0 ? 1L : 0L)
        CAST_CASE(UINT8, uint8_t, BOOL8, uint8_t, x != 0)
        CAST_CASE(UINT8, uint8_t, INT32, int32_t, x)
        CAST_CASE(UINT8, uint8_t, INT64, int64_t, x)
        CAST_CASE(INT8, int8_t, UINT8, uint8_t, x)
        CAST_CASE(INT32, int32_t, BOOL8, uint8_t, x != 0)
        CAST_CASE(INT32, int32_t, UINT8, uint8_t, x)
        CAST_CASE(INT32, int32_t, INT8, int8_t, x)
        CAST_CASE(INT32, int32_t, INT16, int16_t, x)
        CAST_CASE(INT32, int32_t, INT64, int64_t, x)
        CAST_CASE(INT64, int64_t, BOOL8, uint8_t, x != 0)
        CAST_CASE(INT64, int64_t, UINT8, uint8_t, x)
        CAST_CASE(INT64, int64_t, INT32, int32_t, x)
        CAST_CASE(INT64, int64_t, FLOAT64, double, tsvm_float_to_int(x))
        CAST_CASE(FLOAT64, double, BOOL8, uint8_t, (int32_t)(x != 0))
        CAST_CASE(FLOAT64, double, UINT8, uint8_t, (int32_t)x)
        CAST_CASE(FLOAT64, double, INT32, int32_t, x)
        CAST_CASE(FLOAT64, double, INT64, int64_t, x)
        CAST_CASE(COMPLEX64, float_pair, FLOAT32, word, x)
        CAST_CASE(FLOAT32, word, COMPLEX64, float_pair, x)
    default:
        return 0;
    }
}

/* Needs at least a square's worth of rows and columns. The last squares overlap their neighbours.
 */
VEC_INLINE void transpose_squares(char *to, int64_t to_stride, const char *from,
                                  int64_t from_stride, int64_t rows, int64_t columns,
                                  int64_t size) {
    const int side = (int)(sizeof(vec) / size);
    for (int64_t r = 0; r < rows; r += side) {
        int64_t row = tsvm_min(r, rows - side);
        for (int64_t c = 0; c < columns; c += side) {
            int64_t column = tsvm_min(c, columns - side);
            vec square[VEC_LANES];
            VEC_FOR (int i = 0; i < side; i++)
                square[i] =
                    *(const vec_anywhere *)(from + ((column + i) * from_stride + row) * size);
            vec_transpose_elements(square, size);
            VEC_FOR (int i = 0; i < side; i++)
                *(vec_anywhere *)(to + ((row + i) * to_stride + column) * size) = square[i];
        }
    }
}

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
    size_t size = tsvm_element_size(to->dtype);
    bool has_squares = rows * size >= sizeof(vec) && columns * size >= sizeof(vec);
    if (size != 4 && (size != 8 || !has_squares))
        return false;
    if (size == 8)
        transpose_squares(to->data, to_stride, from->data, from_stride, rows, columns, 8);
    else if (has_squares)
        transpose_squares(to->data, to_stride, from->data, from_stride, rows, columns, 4);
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

const tsvm_copy_kernels TSVM_SIMD(tsvm_copy_kernels_for) = {move, load, store, cast, transpose};
