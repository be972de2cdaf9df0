/* See tiles.h. Long rows are taken a block at a time. Short ones are packed end to end, across as
 * many dimensions as fill a tile, so that the kernel sees one long row. */
#include "ops/compute/cpu/tiles.h"

#include "vm/device/pace.h"

enum {
    STACK_FOR_TILES = 16384, /* bytes, which all of a block's tiles share */
    UNTILED_ELEMENTS = 8192,
    /* Up to here, packing a row costs less than a call of the kernel for it. */
    SHORT_ROW_BYTES = 192,
    SHORT_STRIDED_ROW = 7,
    FEWEST_PACKED_ROWS = 4,
};

typedef struct {
    const tsvm_loop *loop;
    tsvm_tiling tiling;
    tsvm_isa isa;
    tsvm_tile_fn *function;
    const void *job;
    /* A bit for each operand: whether all its rows are evenly spaced, and whether it needs a tile.
     */
    unsigned is_even, is_staged;
    int64_t rows_in_tile, row_count; /* where rows are packed */
    tsvm_constant constants[TSVM_LOOP_OPERANDS];
} tile_walk;

/* Constants were converted beforehand. */
static tsvm_loop_block constant_block(const tile_walk *walk, int k) {
    return (tsvm_loop_block){(void *)&walk->constants[k], walk->tiling.dtype};
}

static char *tile_of(const tile_walk *walk, char *tiles, int k) {
    int before = walk->tiling.spare_tiles;
    for (unsigned staged = walk->is_staged & ((1U << k) - 1); staged; staged &= staged - 1)
        before++;
    return tiles + before * walk->tiling.tile_bytes;
}

static void run_untiled(const void *context, tsvm_loop_block *blocks, int64_t rows,
                        int64_t columns) {
    const tile_walk *walk = context;
    for (int k = 1; k < walk->loop->count; k++)
        if (!walk->loop->operand[k].data)
            blocks[k] = constant_block(walk, k);
    walk->function(walk->job, blocks, NULL, rows, columns);
}

/* What is repeated along rows or columns is copied once. */
static void run_block(const void *context, tsvm_loop_block *blocks, int64_t rows, int64_t columns) {
    const tile_walk *walk = context;
    _Alignas(64) char tiles[STACK_FOR_TILES];
    tsvm_loop_block out = blocks[0];
    for (int k = 0; k < walk->loop->count; k++) {
        if (!walk->loop->operand[k].data)
            blocks[k] = constant_block(walk, k);
        if (!(walk->is_staged >> k & 1))
            continue;
        bool one_row = k > 0 && blocks[k].row_stride == 0;
        bool one_column = k > 0 && blocks[k].column_stride == 0;
        int64_t width = one_column ? 1 : columns;
        tsvm_loop_block staged = {tile_of(walk, tiles, k), walk->tiling.dtype, one_row ? 0 : width,
                                  !one_column};
        if (k > 0)
            tsvm_convert_block(walk->isa, &staged, &blocks[k], one_row ? 1 : rows, width);
        blocks[k] = staged;
    }
    walk->function(walk->job, blocks, tiles, rows, columns);
    if (walk->is_staged & 1)
        tsvm_convert_block(walk->isa, &out, &blocks[0], rows, columns);
}

/* Copies rows of an input to its tile, or rows of the output from its tile. */
static void move_packed(const tile_walk *walk, int k, char *tile, int64_t first, int64_t rows) {
    const tsvm_loop *loop = walk->loop;
    const tsvm_operand *operand = &loop->operand[k];
    int64_t columns = loop->size[0], size = (int64_t)tsvm_element_size(operand->dtype);
    tsvm_loop_block packed = {tile, walk->tiling.dtype, columns, 1};
    tsvm_loop_block lying = tsvm_first_block(operand);
    if (walk->is_even >> k & 1) {
        lying.data = (char *)operand->data + first * lying.row_stride * size;
        tsvm_convert_block(walk->isa, k ? &packed : &lying, k ? &lying : &packed, rows, columns);
        return;
    }
    int64_t index[TSVM_MAX_RANK], at = 0;
    for (int d = 1; d < loop->rank; first /= loop->size[d++]) {
        index[d] = first % loop->size[d];
        at += index[d] * operand->stride[d];
    }
    while (rows > 0) {
        int64_t count = tsvm_min(rows, loop->size[1] - index[1]);
        lying.data = (char *)operand->data + at * size;
        tsvm_convert_block(walk->isa, k ? &packed : &lying, k ? &lying : &packed, count, columns);
        packed.data = tsvm_block_at(&packed, count, 0);
        rows -= count;
        at -= index[1] * operand->stride[1];
        index[1] = 0;
        for (int d = 2; d < loop->rank; d++) {
            at += operand->stride[d];
            if (++index[d] < loop->size[d])
                break;
            at -= index[d] * operand->stride[d];
            index[d] = 0;
        }
    }
}

static void run_packed(const void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const tile_walk *walk = context;
    const tsvm_loop *loop = walk->loop;
    _Alignas(64) char tiles[STACK_FOR_TILES];
    for (int64_t tile = begin; tile < end; tile++) {
        int64_t first = tile * walk->rows_in_tile;
        int64_t rows = tsvm_min(walk->rows_in_tile, walk->row_count - first);
        tsvm_loop_block blocks[TSVM_LOOP_OPERANDS];
        for (int k = 0; k < loop->count; k++) {
            blocks[k] = (tsvm_loop_block){loop->operand[k].data, walk->tiling.dtype, 0, 1};
            if (!blocks[k].data) {
                blocks[k] = constant_block(walk, k);
            } else if (walk->is_staged >> k & 1) {
                blocks[k].data = tile_of(walk, tiles, k);
                bool repeats = walk->is_even >> k & 1 && loop->operand[k].stride[1] == 0;
                if (k > 0 && (tile == begin || !repeats))
                    move_packed(walk, k, blocks[k].data, first, rows);
            } else {
                blocks[k].data = tsvm_block_at(&blocks[k], 0, first * loop->size[0]);
            }
        }
        walk->function(walk->job, blocks, tiles, 1, rows * loop->size[0]);
        if (walk->is_staged & 1)
            move_packed(walk, 0, blocks[0].data, first, rows);
    }
}

/* Says whether the rows are worth packing. */
static bool plan_packing(tile_walk *walk) {
    const tsvm_loop *loop = walk->loop;
    int64_t columns = loop->size[0];
    if (loop->size[1] == 1 || columns * tsvm_element_size(walk->tiling.dtype) > SHORT_ROW_BYTES)
        return false;
    walk->row_count = tsvm_loop_length(loop) / columns;
    bool is_strided = false;
    for (int k = 0; k < loop->count; k++) {
        const int64_t *stride = loop->operand[k].stride;
        bool is_even = true;
        for (int d = 2; d < loop->rank; d++)
            is_even &= stride[d] == stride[d - 1] * loop->size[d - 1];
        walk->is_even |= (unsigned)is_even << k;
        is_strided |= stride[0] > 1;
    }
    return walk->row_count >= FEWEST_PACKED_ROWS && (!is_strided || columns <= SHORT_STRIDED_ROW);
}

/* Whether an operand is one run in the loop's order. */
static bool is_flat(const tile_walk *walk, int k) {
    const int64_t *stride = walk->loop->operand[k].stride;
    return walk->is_even >> k & 1 && stride[0] == 1 && stride[1] == walk->loop->size[0];
}

void tsvm_for_tiles(tsvm_exec *exec, const tsvm_loop *loop, tsvm_tiling *tiling,
                    tsvm_tile_fn *function, const void *job) {
    tile_walk walk;
    walk.loop = loop;
    walk.tiling = *tiling;
    walk.isa = exec->settings->isa;
    walk.function = function;
    walk.job = job;
    walk.is_even = walk.is_staged = 0;
    bool packs = plan_packing(&walk);
    int tiles = tiling->spare_tiles;
    for (int k = 0; k < loop->count; k++) {
        const tsvm_operand *operand = &loop->operand[k];
        bool converts = operand->dtype != tiling->dtype;
        if (!operand->data && converts)
            tsvm_element_convert(tiling->dtype, &walk.constants[k], operand->dtype,
                                 &operand->constant);
        else if (!operand->data)
            walk.constants[k] = operand->constant;
        else if (converts ||
                 (packs ? !is_flat(&walk, k) : tiling->needs_vectors && operand->stride[0] > 1)) {
            walk.is_staged |= 1U << k;
            tiles++;
        }
    }
    if (tiles * tiling->tile_bytes > STACK_FOR_TILES)
        walk.tiling.tile_bytes = tiling->tile_bytes = (size_t)STACK_FOR_TILES / tiles / 64 * 64;
    int64_t elements =
        (int64_t)(tiling->tile_bytes >> __builtin_ctzl(tsvm_element_size(tiling->dtype)));
    if (packs) {
        walk.rows_in_tile = elements / loop->size[0];
        /* Then every tile but the last is whole vectors. */
        if (walk.rows_in_tile > 16)
            walk.rows_in_tile -= walk.rows_in_tile % 8;
        tsvm_stoppable_for(exec, tsvm_ceil_div(walk.row_count, walk.rows_in_tile),
                           tsvm_ceil_div(tiling->grain, elements), run_packed, &walk);
    } else {
        tsvm_for_blocks(exec, loop, tiles ? elements : UNTILED_ELEMENTS, tiling->grain,
                        tiles ? run_block : run_untiled, &walk);
    }
}
