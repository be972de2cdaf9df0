/* Formulas and chains of formulas on the CPU. An operand that a kernel can't read or write where
 * it lies goes through a tile that stays in the first-level cache. */
#include "ops/cpu/pointwise.h"

#include "ops/kernels/formulas.h"
#include "ops/primitives/pointwise.h"
#include "ops/primitives/primitives.h"

enum { TILE_BYTES = 4096, UNTILED_ELEMENTS = 8192, SCALAR_GRAIN = 4096, CHAIN_TILE = 512 };

typedef struct {
    _Alignas(64) char bytes[TILE_BYTES];
} tile;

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

#define TSVM_TEMPLATE "ops/cpu/pointwise_row.inc"
#include "ops/kernels/for_reals.h"

static void row_i64(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                    int64_t count) {
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        if (TSVM_RULE_BITS & (rules))                                                              \
            EACH_ELEMENT(int64_t, of_integers)                                                     \
        break;
#include "ops/primitives/formulas.def"
    default:
        break;
    }
}

static void row_c128(tsvm_formula formula, void *const *at, const int64_t *restrict step,
                     int64_t count) {
    EACH_ELEMENT(tsvm_c128, tsvm_formula_c128(formula, a, b, c, d))
}

static int operand_count(tsvm_formula formula) {
    return tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
}

/* The blocks have one dtype. */
static void run_by_rows(tsvm_formula formula, const tsvm_block *blocks, int64_t rows,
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
            const tsvm_block *block = &blocks[k < last ? k : last];
            at[k] = tsvm_block_at(block, row, 0);
            step[k] = block->column_stride;
        }
        run(formula, at, step, columns);
    }
}

static bool needs_tile(tsvm_dtype has, int64_t column_stride, tsvm_dtype dtype, bool vectors) {
    return has != dtype || (vectors && column_stride > 1);
}

/* Copies an input to `bytes`, and points the block there. A repeated row is copied once. */
static void stage(tsvm_isa isa, tsvm_block *block, tsvm_dtype dtype, void *bytes, int64_t rows,
                  int64_t columns) {
    bool one_row = block->row_stride == 0;
    tsvm_block staged = {bytes, dtype, one_row ? 0 : columns, 1};
    tsvm_convert_block(isa, &staged, block, one_row ? 1 : rows, columns);
    *block = staged;
}

typedef struct {
    const tsvm_pointwise *job;
    tsvm_isa isa;
    tsvm_formula_kernel *kernel;
    atomic_bool *divided_by_zero; /* NULL unless it could */
} pointwise_run;

static bool holds_zero(const tsvm_block *block, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < columns; i++)
            if (*(const int64_t *)tsvm_block_at(block, row, i) == 0)
                return true;
    return false;
}

static void run_in_place(const void *context, tsvm_block *blocks, int64_t rows, int64_t columns) {
    const pointwise_run *run = context;
    if (run->kernel) {
        run->kernel(blocks, rows, columns);
        return;
    }
    if (run->divided_by_zero && holds_zero(&blocks[2], rows, columns))
        atomic_store(run->divided_by_zero, true);
    run_by_rows(run->job->formula, blocks, rows, columns);
}

static void run_in_tiles(const void *context, tsvm_block *blocks, int64_t rows, int64_t columns) {
    const pointwise_run *run = context;
    tsvm_dtype dtype = run->job->dtype;
    tile tiles[1 + TSVM_MAX_OPERANDS];
    for (int k = 1; k < run->job->loop.count; k++)
        if (needs_tile(blocks[k].dtype, blocks[k].column_stride, dtype, run->kernel))
            stage(run->isa, &blocks[k], dtype, &tiles[k], rows, columns);
    tsvm_block out = blocks[0];
    if (needs_tile(out.dtype, out.column_stride, dtype, run->kernel))
        blocks[0] = (tsvm_block){&tiles[0], dtype, columns, 1};
    run_in_place(run, blocks, rows, columns);
    if (blocks[0].data != out.data)
        tsvm_convert_block(run->isa, &out, &blocks[0], rows, columns);
}

tsvm_status *tsvm_cpu_pointwise(tsvm_exec *exec, const tsvm_pointwise *job) {
    atomic_bool divided_by_zero = false;
    pointwise_run run = {job, exec->settings->isa};
    if (job->dtype == TSVM_FLOAT32)
        run.kernel = TSVM_SIMD_PICK(exec, tsvm_formula_kernels_for)->kernel[job->formula];
    if (job->dtype == TSVM_INT64 && tsvm_formulas[job->formula].rules & TSVM_RULE_DIVIDES)
        run.divided_by_zero = &divided_by_zero;
    bool tiled = false;
    for (int k = 0; k < job->loop.count; k++) {
        const tsvm_operand *operand = &job->loop.operand[k];
        tiled |= needs_tile(operand->dtype, operand->stride[0], job->dtype, run.kernel);
    }
    int64_t elements = tiled ? TILE_BYTES / tsvm_element_size(job->dtype) : UNTILED_ELEMENTS;
    tsvm_for_blocks(exec, &job->loop, elements, run.kernel ? TSVM_STREAM_GRAIN : SCALAR_GRAIN,
                    tiled ? run_in_tiles : run_in_place, &run);
    if (divided_by_zero)
        return tsvm_error(TSVM_ERR_VALUE, "ZeroDivisionError: an integer divisor is zero");
    return NULL;
}

typedef struct {
    const tsvm_chain *job;
    tsvm_isa isa;
    const tsvm_formula_kernels *kernels;
    /* The tile of each step's result. A step takes over one that is no longer read. */
    uint8_t tile_of[TSVM_CHAIN_STEPS];
} chain_run;

static void run_chain(const void *context, tsvm_block *blocks, int64_t rows, int64_t columns) {
    const chain_run *run = context;
    const tsvm_chain_program *program = &run->job->program;
    _Alignas(64) float inputs[TSVM_LOOP_OPERANDS][CHAIN_TILE],
        results[TSVM_CHAIN_STEPS][CHAIN_TILE];
    for (int k = 1; k < run->job->loop.count; k++)
        if (needs_tile(blocks[k].dtype, blocks[k].column_stride, TSVM_FLOAT32, true))
            stage(run->isa, &blocks[k], TSVM_FLOAT32, inputs[k], rows, columns);
    bool direct = !needs_tile(blocks[0].dtype, blocks[0].column_stride, TSVM_FLOAT32, true);

    tsvm_block operands[1 + TSVM_MAX_OPERANDS];
    for (int s = 0; s < program->step_count; s++) {
        tsvm_formula formula = program->step[s].formula;
        operands[0] = (tsvm_block){results[run->tile_of[s]], TSVM_FLOAT32, columns, 1};
        for (int k = 0; k < operand_count(formula); k++) {
            int source = program->step[s].source[k];
            tsvm_block *operand = &operands[1 + k];
            if (source >= TSVM_FROM_STEP)
                *operand = (tsvm_block){results[run->tile_of[source - TSVM_FROM_STEP]],
                                        TSVM_FLOAT32, columns, 1};
            else if (source >= TSVM_FROM_CONSTANT)
                *operand = (tsvm_block){(void *)&program->constant[source - TSVM_FROM_CONSTANT],
                                        TSVM_FLOAT32, 0, 0};
            else
                *operand = blocks[source];
        }
        if (direct && s == program->step_count - 1)
            operands[0] = blocks[0];
        if (run->kernels->kernel[formula])
            run->kernels->kernel[formula](operands, rows, columns);
        else
            run_by_rows(formula, operands, rows, columns);
    }
    if (!direct)
        tsvm_convert_block(run->isa, &blocks[0], &operands[0], rows, columns);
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
    chain_run run = {job, exec->settings->isa, TSVM_SIMD_PICK(exec, tsvm_formula_kernels_for)};
    assign_tiles(&job->program, run.tile_of);
    tsvm_for_blocks(exec, &job->loop, CHAIN_TILE, TSVM_STREAM_GRAIN / 2, run_chain, &run);
    return NULL;
}
