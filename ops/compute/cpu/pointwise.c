/* Formulas and chains of formulas on the CPU. An operand that a kernel can't read or write where
 * it lies goes through a tile that stays in the first-level cache. */
#include "ops/compute/cpu/pointwise.h"

#include "ops/compute/portable/formulas.h"
#include "ops/compute/primitives/pointwise.h"
#include "ops/compute/primitives/primitives.h"

enum {
    STACK_FOR_TILES = 16384, /* bytes, which all of a block's tiles share */
    TILE_BYTES = 4096,       /* at most */
    UNTILED_ELEMENTS = 8192,
    SCALAR_GRAIN = 4096,
    CHAIN_TILE_BYTES = 2048, /* at most */
    SHORT_ROW = 8
};

/* Each of these runs one row, with any strides. There are always four operands. */
#define OPERAND(type, k) ((const type *)at[k])[i * step[k]]
#define EACH_ELEMENT(type, result)                                                                 \
    for (int64_t i = 0; i < count; i++) {                                                          \
        __attribute__((unused)) const type a = OPERAND(type, 1), b = OPERAND(type, 2),             \
                                           c = OPERAND(type, 3), d = OPERAND(type, 4);             \
        ((type *)at[0])[i * step[0]] = (result);                                                   \
    }
typedef void row_fn(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                    int64_t count);

#define TSVM_TEMPLATE "ops/compute/cpu/pointwise_row.inc"
#include "ops/compute/portable/for_reals.h"

/* NOLINTNEXTLINE(readability-function-size): it expands the table. */
static void row_i64(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                    int64_t count) {
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        if (TSVM_RULE_BITS & (rules))                                                              \
            EACH_ELEMENT(int64_t, of_integers)                                                     \
        break;
#include "ops/compute/primitives/formulas.def"
    default:
        break;
    }
}

/* What spectrograms and rotary embeddings use has a loop of its own. */
static void row_c128(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                     int64_t count) {
    if (formula == TSVM_MAP_MUL)
        EACH_ELEMENT(tsvm_c128, tsvm_c128_mul(a, b))
    else if (formula == TSVM_MAP_ADD)
        EACH_ELEMENT(tsvm_c128, tsvm_c128_add(a, b))
    else if (formula == TSVM_MAP_ABS)
        EACH_ELEMENT(tsvm_c128, tsvm_c128_real(tsvm_c128_abs(a)))
    else
        EACH_ELEMENT(tsvm_c128, tsvm_formula_c128(formula, a, b, c, d))
}

static int operand_count(tsvm_formula formula) {
    return tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
}

/* The blocks have one dtype. */
static void run_by_rows(tsvm_formula formula, const tsvm_loop_block *blocks, int64_t rows,
                        int64_t columns) {
    tsvm_dtype dtype = blocks[0].dtype;
    row_fn *run = dtype == TSVM_FLOAT32   ? row_f32
                  : dtype == TSVM_FLOAT64 ? row_f64
                  : dtype == TSVM_INT64   ? row_i64
                                          : row_c128;
    int last = operand_count(formula);
    for (int64_t row = 0; row < rows; row++) {
        void *at[1 + TSVM_MAX_OPERANDS];
        int64_t step[1 + TSVM_MAX_OPERANDS];
        for (int k = 0; k <= TSVM_MAX_OPERANDS; k++) {
            const tsvm_loop_block *block = &blocks[k < last ? k : last];
            at[k] = tsvm_block_at(block, row, 0);
            step[k] = block->column_stride;
        }
        run(formula, at, step, columns);
    }
}

/* How a kernel needs its operands. */
typedef struct {
    tsvm_isa isa;
    tsvm_dtype dtype;
    bool vectors; /* columns are adjacent, or all the same */
    bool packed;  /* so are rows, which then count as one */
} operand_form;

/* Rows that are shorter than a vector are packed together. */
static operand_form form_for(const tsvm_exec *exec, const tsvm_loop *loop, tsvm_dtype dtype,
                             bool vectors) {
    return (operand_form){exec->settings->isa, dtype, vectors,
                          loop->size[0] < SHORT_ROW && loop->size[1] >= SHORT_ROW};
}

static bool needs_tile(const operand_form *form, const tsvm_loop_block *block, int64_t columns) {
    return block->dtype != form->dtype || (form->vectors && block->column_stride > 1) ||
           (form->packed && block->row_stride != columns * block->column_stride);
}

static bool needs_tiles(const operand_form *form, const tsvm_loop *loop) {
    bool found = form->packed;
    for (int k = 0; k < loop->count; k++) {
        tsvm_loop_block block = tsvm_first_block(&loop->operand[k]);
        found |= needs_tile(form, &block, loop->size[0]);
    }
    return found;
}

/* The size of each of `count` tiles, in whole cache lines. */
static size_t tile_bytes_for(int count, size_t most) {
    return count * most <= STACK_FOR_TILES ? most : (size_t)STACK_FOR_TILES / count / 64 * 64;
}

/* Copies each input that needs it to its tile, and points its block there. A repeated row is copied
 * once. Gives the block that the result is to be written to. */
static tsvm_loop_block stage(const operand_form *form, tsvm_loop_block *blocks, int count,
                             char *tiles, size_t tile_bytes, int64_t rows, int64_t columns) {
    for (int k = 1; k < count; k++) {
        if (!needs_tile(form, &blocks[k], columns))
            continue;
        bool one_row = blocks[k].row_stride == 0 && !form->packed;
        tsvm_loop_block staged = {tiles + k * tile_bytes, form->dtype, one_row ? 0 : columns, 1};
        tsvm_convert_block(form->isa, &staged, &blocks[k], one_row ? 1 : rows, columns);
        blocks[k] = staged;
    }
    return needs_tile(form, &blocks[0], columns) ? (tsvm_loop_block){tiles, form->dtype, columns, 1}
                                                 : blocks[0];
}

typedef struct {
    const tsvm_pointwise *job;
    operand_form form;
    tsvm_formula_kernel *kernel;
    size_t tile_bytes;
} pointwise_run;

static void find_zero_divisor(const void *found, tsvm_loop_block *blocks, int64_t rows,
                              int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            if (tsvm_load_i64(blocks[2].dtype, tsvm_block_at(&blocks[2], row, column), 0) == 0)
                atomic_store((atomic_bool *)found, true);
}

/* Before anything is written, since the result may be state. */
static tsvm_status *check_divisors(tsvm_exec *exec, const tsvm_loop *loop) {
    atomic_bool found = false;
    tsvm_for_blocks(exec, loop, UNTILED_ELEMENTS, SCALAR_GRAIN, find_zero_divisor, &found);
    return found ? tsvm_error(TSVM_ERR_VALUE, "ZeroDivisionError: an integer divisor is zero")
                 : NULL;
}

static void run_in_place(const void *context, tsvm_loop_block *blocks, int64_t rows,
                         int64_t columns) {
    const pointwise_run *run = context;
    if (run->kernel) {
        run->kernel(blocks, rows, columns);
        return;
    }
    run_by_rows(run->job->formula, blocks, rows, columns);
}

static void run_in_tiles(const void *context, tsvm_loop_block *blocks, int64_t rows,
                         int64_t columns) {
    const pointwise_run *run = context;
    _Alignas(64) char tiles[STACK_FOR_TILES];
    tsvm_loop_block out = blocks[0];
    blocks[0] =
        stage(&run->form, blocks, run->job->loop.count, tiles, run->tile_bytes, rows, columns);
    run_in_place(run, blocks, run->form.packed ? 1 : rows,
                 run->form.packed ? rows * columns : columns);
    if (blocks[0].data != out.data)
        tsvm_convert_block(run->form.isa, &out, &blocks[0], rows, columns);
}

tsvm_status *tsvm_cpu_pointwise(tsvm_exec *exec, const tsvm_pointwise *job) {
    pointwise_run run = {job};
    if (job->dtype == TSVM_FLOAT32)
        run.kernel = TSVM_SIMD_PICK(exec, tsvm_formula_kernels_for)->kernel[job->formula];
    if (job->dtype == TSVM_INT64 && tsvm_formulas[job->formula].rules & TSVM_RULE_DIVIDES)
        TSVM_TRY(check_divisors(exec, &job->loop));
    run.form = form_for(exec, &job->loop, job->dtype, run.kernel);
    bool tiled = needs_tiles(&run.form, &job->loop);
    run.tile_bytes = tile_bytes_for(job->loop.count, TILE_BYTES);
    int64_t elements = tiled ? run.tile_bytes / tsvm_element_size(job->dtype) : UNTILED_ELEMENTS;
    tsvm_for_blocks(exec, &job->loop, elements, run.kernel ? TSVM_STREAM_GRAIN : SCALAR_GRAIN,
                    tiled ? run_in_tiles : run_in_place, &run);
    return NULL;
}

typedef struct {
    const tsvm_chain *job;
    operand_form form;
    const tsvm_formula_kernels *kernels;
    /* The tile of each step's result. A step takes over one that is no longer read. */
    uint8_t tile_of[TSVM_CHAIN_STEPS];
    int result_tiles; /* those of the operands follow them */
    size_t tile_bytes;
} chain_run;

static void run_steps(const chain_run *run, const tsvm_loop_block *blocks, char *tiles,
                      int64_t rows, int64_t columns) {
    const tsvm_chain_program *program = &run->job->program;
    tsvm_loop_block operands[1 + TSVM_MAX_OPERANDS];
    for (int s = 0; s < program->step_count; s++) {
        tsvm_formula formula = program->step[s].formula;
        operands[0] =
            (tsvm_loop_block){tiles + run->tile_of[s] * run->tile_bytes, TSVM_FLOAT32, columns, 1};
        for (int k = 0; k < operand_count(formula); k++) {
            int source = program->step[s].source[k];
            tsvm_loop_block *operand = &operands[1 + k];
            if (source >= TSVM_FROM_STEP)
                *operand = (tsvm_loop_block){tiles + run->tile_of[source - TSVM_FROM_STEP] *
                                                         run->tile_bytes,
                                             TSVM_FLOAT32, columns, 1};
            else if (source >= TSVM_FROM_CONSTANT)
                *operand = (tsvm_loop_block){
                    (void *)&program->constant[source - TSVM_FROM_CONSTANT], TSVM_FLOAT32, 0, 0};
            else
                *operand = blocks[source];
        }
        if (s == program->step_count - 1)
            operands[0] = blocks[0];
        if (run->kernels->kernel[formula])
            run->kernels->kernel[formula](operands, rows, columns);
        else
            run_by_rows(formula, operands, rows, columns);
    }
}

static void run_chain(const void *context, tsvm_loop_block *blocks, int64_t rows, int64_t columns) {
    const chain_run *run = context;
    _Alignas(64) char tiles[STACK_FOR_TILES];
    tsvm_loop_block out = blocks[0];
    blocks[0] = stage(&run->form, blocks, run->job->loop.count,
                      tiles + run->result_tiles * run->tile_bytes, run->tile_bytes, rows, columns);
    run_steps(run, blocks, tiles, run->form.packed ? 1 : rows,
              run->form.packed ? rows * columns : columns);
    if (blocks[0].data != out.data)
        tsvm_convert_block(run->form.isa, &out, &blocks[0], rows, columns);
}

/* Walks backwards, so that a result gets its tile where it is last read. */
static void assign_tiles(const tsvm_chain_program *program, uint8_t *tile_of) {
    uint32_t busy = 0, assigned = 0;
    for (int s = program->step_count - 1; s >= 0; s--) {
        if (assigned >> s & 1)
            busy &= ~(1U << tile_of[s]);
        else
            tile_of[s] = (uint8_t)__builtin_ctz(~busy);
        for (int k = 0; k < operand_count(program->step[s].formula); k++) {
            int read = program->step[s].source[k] - TSVM_FROM_STEP;
            if (read < 0 || assigned >> read & 1)
                continue;
            tile_of[read] = (uint8_t)__builtin_ctz(~busy);
            busy |= 1U << tile_of[read];
            assigned |= 1U << read;
        }
    }
}

tsvm_status *tsvm_cpu_chain(tsvm_exec *exec, const tsvm_chain *job) {
    chain_run run = {job, form_for(exec, &job->loop, TSVM_FLOAT32, true),
                     TSVM_SIMD_PICK(exec, tsvm_formula_kernels_for)};
    assign_tiles(&job->program, run.tile_of);
    for (int s = 0; s < job->program.step_count; s++)
        run.result_tiles = (int)tsvm_max(run.result_tiles, run.tile_of[s] + 1);
    run.tile_bytes = tile_bytes_for(run.result_tiles + job->loop.count, CHAIN_TILE_BYTES);
    if (run.tile_bytes < CHAIN_TILE_BYTES && !needs_tiles(&run.form, &job->loop))
        run.tile_bytes = tile_bytes_for(run.result_tiles, CHAIN_TILE_BYTES);
    tsvm_for_blocks(exec, &job->loop, (int64_t)(run.tile_bytes / sizeof(float)),
                    TSVM_STREAM_GRAIN / 2, run_chain, &run);
    return NULL;
}
