/* Copies, casts and fills on the CPU. */
#include "ops/compute/cpu/blocks.h"
#include "ops/compute/portable/element.h"
#include "ops/compute/primitives/pointwise.h"
#include "ops/compute/primitives/primitives.h"

enum { CAST_TILE = 256, SHORT_ROW = 8 };

static inline void move_strided(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                                int64_t count, int64_t size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_stride * size, from + i * from_stride * size, size);
}

static void move_row(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                     int64_t count, int64_t size) {
    if (size == 4)
        move_strided(to, to_stride, from, from_stride, count, 4);
    else if (size == 8)
        move_strided(to, to_stride, from, from_stride, count, 8);
    else if (size == 1)
        move_strided(to, to_stride, from, from_stride, count, 1);
    else if (size == 2)
        move_strided(to, to_stride, from, from_stride, count, 2);
    else
        move_strided(to, to_stride, from, from_stride, count, 16);
}

#define LOAD_CASE(dtype)                                                                           \
    case dtype:                                                                                    \
        for (int64_t i = 0; i < count; i++)                                                        \
            tile[i] = NUMBER(tsvm_load)(dtype, from, i * from_stride);                             \
        break;
#define STORE_CASE(dtype)                                                                          \
    case dtype:                                                                                    \
        for (int64_t i = 0; i < count; i++)                                                        \
            NUMBER(tsvm_store)(dtype, to, i * to_stride, tile[i]);                                 \
        break;
/* Casts up to CAST_TILE real elements, through a type that holds the source's exactly. */
#define DEFINE_CAST(number)                                                                        \
    __attribute__((flatten)) static void NUMBER(cast_through)(                                     \
        tsvm_dtype to_dtype, void *to, int64_t to_stride, tsvm_dtype from_dtype, const void *from, \
        int64_t from_stride, int64_t count) {                                                      \
        number tile[CAST_TILE];                                                                    \
        switch (from_dtype) {                                                                      \
            TSVM_EACH_REAL_DTYPE(LOAD_CASE)                                                        \
        default:                                                                                   \
            return;                                                                                \
        }                                                                                          \
        switch (to_dtype) { TSVM_EACH_REAL_DTYPE(STORE_CASE) }                                     \
    }

#define NUMBER(name) name##_f64
DEFINE_CAST(double)
#undef NUMBER
#define NUMBER(name) name##_i64
DEFINE_CAST(int64_t)
#undef NUMBER

static void cast_row(const tsvm_copy_kernels *kernels, const tsvm_loop_block *to,
                     const tsvm_loop_block *from, int64_t row, int64_t count);

/* The real or the imaginary parts of a complex block, or a real block itself. */
static tsvm_loop_block part_of(const tsvm_loop_block *block, int part) {
    if (!tsvm_dtype_is_complex(block->dtype))
        return *block;
    tsvm_dtype real = tsvm_dtype_to_real(block->dtype);
    return (tsvm_loop_block){(char *)block->data + part * tsvm_element_size(real), real,
                             2 * block->row_stride, 2 * block->column_stride};
}

static void cast_complex_row(const tsvm_copy_kernels *kernels, const tsvm_loop_block *to,
                             const tsvm_loop_block *from, int64_t row, int64_t count) {
    tsvm_loop_block target = part_of(to, 0), source = part_of(from, 0);
    bool from_complex = source.dtype != from->dtype;
    if (to->dtype == TSVM_BOOL8) {
        for (int64_t i = 0; i < count; i++)
            tsvm_store_c128(TSVM_BOOL8, tsvm_block_at(to, row, i), 0,
                            tsvm_load_c128(from->dtype, tsvm_block_at(from, row, i), 0));
    } else if (target.dtype == to->dtype) {
        cast_row(kernels, to, &source, row, count);
    } else if (from_complex && to->column_stride == 1 && from->column_stride == 1) {
        target.column_stride = source.column_stride = 1;
        cast_row(kernels, &target, &source, row, 2 * count);
    } else {
        cast_row(kernels, &target, &source, row, count);
        target = part_of(to, 1);
        source = from_complex ? part_of(from, 1) : (tsvm_loop_block){&(double){0}, TSVM_FLOAT64};
        cast_row(kernels, &target, &source, row, count);
    }
}

static void cast_row(const tsvm_copy_kernels *kernels, const tsvm_loop_block *to,
                     const tsvm_loop_block *from, int64_t row, int64_t count) {
    void *target = tsvm_block_at(to, row, 0);
    const void *source = tsvm_block_at(from, row, 0);
    bool contiguous = to->column_stride == 1 && from->column_stride == 1;
    if (tsvm_dtype_is_float8(to->dtype) || tsvm_dtype_is_float8(from->dtype)) {
        for (int64_t i = 0; i < count; i++)
            tsvm_cast_float8(to->dtype, target, i * to->column_stride, from->dtype, source,
                             i * from->column_stride);
    } else if (tsvm_dtype_is_complex(to->dtype) || tsvm_dtype_is_complex(from->dtype)) {
        cast_complex_row(kernels, to, from, row, count);
    } else if (contiguous && to->dtype == TSVM_FLOAT32) {
        kernels->load(target, from->dtype, source, count);
    } else if (contiguous && from->dtype == TSVM_FLOAT32) {
        kernels->store(to->dtype, target, source, count);
    } else if (contiguous && (tsvm_dtype_is_half(to->dtype) || tsvm_dtype_is_half(from->dtype))) {
        float tile[CAST_TILE];
        for (int64_t i = 0; i < count; i += CAST_TILE) {
            kernels->load(tile, from->dtype, tsvm_block_at(from, row, i),
                          tsvm_min(CAST_TILE, count - i));
            kernels->store(to->dtype, tsvm_block_at(to, row, i), tile,
                           tsvm_min(CAST_TILE, count - i));
        }
    } else {
        for (int64_t i = 0; i < count; i += CAST_TILE)
            (tsvm_casts_as_whole(to->dtype, from->dtype) ? cast_through_i64 : cast_through_f64)(
                to->dtype, tsvm_block_at(to, row, i), to->column_stride, from->dtype,
                tsvm_block_at(from, row, i), from->column_stride, tsvm_min(CAST_TILE, count - i));
    }
}

/* Moves the block on, past what a vector kernel did of each row, and gives the columns left. */
static int64_t cast_whole_vectors(const tsvm_copy_kernels *kernels, tsvm_loop_block *to,
                                  tsvm_loop_block *from, int64_t rows, int64_t columns) {
    if (to->column_stride != 1 || from->column_stride != 1 || tsvm_dtype_is_half(to->dtype) ||
        tsvm_dtype_is_half(from->dtype))
        return columns;
    int64_t done = 1;
    for (int64_t row = 0; row < rows && done > 0; row++)
        done = kernels->cast(to->dtype, tsvm_block_at(to, row, 0), from->dtype,
                             tsvm_block_at(from, row, 0), columns);
    to->data = tsvm_block_at(to, 0, done);
    from->data = tsvm_block_at(from, 0, done);
    return columns - done;
}

void tsvm_convert_block(tsvm_isa isa, const tsvm_loop_block *to, const tsvm_loop_block *from,
                        int64_t rows, int64_t columns) {
    const tsvm_copy_kernels *kernels = TSVM_SIMD_FOR(isa, tsvm_copy_kernels_for);
    int64_t size = (int64_t)tsvm_element_size(to->dtype);
    if (to->row_stride == columns * to->column_stride &&
        from->row_stride == columns * from->column_stride) {
        columns *= rows;
        rows = 1;
    }
    if (to->dtype == from->dtype && to->column_stride == 1 && (columns > 1 || rows == 1)) {
        if (from->row_stride == 1 && from->column_stride > 1 &&
            kernels->transpose(to, from, rows, columns))
            return;
        if (kernels->move(to, from, rows, columns))
            return;
    }
    if (columns < SHORT_ROW && rows > columns) {
        tsvm_loop_block to_turned = tsvm_turned_block(to), from_turned = tsvm_turned_block(from);
        tsvm_convert_block(isa, &to_turned, &from_turned, columns, rows);
    } else if (to->dtype != from->dtype) {
        tsvm_loop_block target = *to, source = *from;
        columns = cast_whole_vectors(kernels, &target, &source, rows, columns);
        for (int64_t row = 0; row < rows && columns > 0; row++)
            cast_row(kernels, &target, &source, row, columns);
    } else {
        for (int64_t row = 0; row < rows; row++)
            move_row(tsvm_block_at(to, row, 0), to->column_stride, tsvm_block_at(from, row, 0),
                     from->column_stride, columns, size);
    }
}

static void copy_block(const void *isa, tsvm_loop_block *blocks, int64_t rows, int64_t columns) {
    tsvm_convert_block(*(const tsvm_isa *)isa, &blocks[0], &blocks[1], rows, columns);
}

tsvm_status *tsvm_cpu_copy(tsvm_exec *exec, const tsvm_copy *job) {
    tsvm_for_blocks(exec, &job->loop, 8192, TSVM_STREAM_GRAIN, copy_block, &exec->settings->isa);
    return NULL;
}
