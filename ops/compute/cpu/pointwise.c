/* Formulas and chains of formulas on the CPU. */
#include "ops/compute/cpu/pointwise.h"

#include "ops/compute/cpu/tiles.h"
#include "ops/compute/portable/element.h"
#include "ops/compute/primitives/pointwise.h"
#include "ops/compute/primitives/primitives.h"

enum {
    TILE_BYTES = 4096,       /* at most */
    CHAIN_TILE_BYTES = 2048, /* at most */
    SCALAR_GRAIN = 4096,
};

static tsvm_formula_kernel *find_kernel(tsvm_isa isa, tsvm_dtype dtype, tsvm_formula formula) {
    if (dtype == TSVM_FLOAT32 || dtype == TSVM_COMPLEX64)
        return TSVM_SIMD_FOR(isa, tsvm_float32_formulas)->find(dtype, formula);
    if (dtype == TSVM_FLOAT64 || dtype == TSVM_COMPLEX128)
        return TSVM_SIMD_FOR(isa, tsvm_float64_formulas)->find(dtype, formula);
    if (tsvm_dtype_is_half(dtype))
        return TSVM_SIMD_FOR(isa, tsvm_half_formulas)->find(dtype, formula);
    return TSVM_SIMD_FOR(isa, tsvm_integer_formulas)->find(dtype, formula);
}

static void run_formula(tsvm_isa isa, tsvm_formula formula, tsvm_formula_kernel *kernel,
                        const tsvm_loop_block *blocks, int64_t rows, int64_t columns) {
    if (kernel)
        TSVM_SIMD_FOR(isa, tsvm_formula_rows_for)
            ->apply(kernel, tsvm_operand_count(formula), blocks, rows, columns);
    else
        tsvm_apply_scalar_formula(formula, blocks, rows, columns);
}

typedef struct {
    tsvm_isa isa;
    tsvm_formula formula;
    tsvm_formula_kernel *kernel;
} lone_formula;

static void run_lone_formula(const void *job, const tsvm_loop_block *blocks, char *spare,
                             int64_t rows, int64_t columns) {
    (void)spare;
    const lone_formula *lone = job;
    run_formula(lone->isa, lone->formula, lone->kernel, blocks, rows, columns);
}

static void find_zero_divisor(const void *found, tsvm_loop_block *blocks, int64_t rows,
                              int64_t columns) {
    const tsvm_loop_block *divisors = &blocks[2];
    for (int64_t row = 0; row < (divisors->row_stride ? rows : 1); row++)
        for (int64_t column = 0; column < (divisors->column_stride ? columns : 1); column++)
            if (tsvm_load_i64(divisors->dtype, tsvm_block_at(divisors, row, column), 0) == 0)
                atomic_store((atomic_bool *)found, true);
}

/* Before anything is written, since the result may be state. */
static tsvm_status *check_divisors(tsvm_exec *exec, const tsvm_loop *loop) {
    atomic_bool found = false;
    tsvm_for_blocks(exec, loop, 2 * SCALAR_GRAIN, SCALAR_GRAIN, find_zero_divisor, &found);
    return found ? tsvm_error(TSVM_ERR_VALUE, "ZeroDivisionError: an integer divisor is zero")
                 : NULL;
}

static bool holds_constant(tsvm_dtype dtype, const tsvm_operand *operand) {
    tsvm_constant narrow;
    double value = tsvm_load_f64(operand->dtype, &operand->constant, 0);
    tsvm_element_convert(dtype, &narrow, operand->dtype, &operand->constant);
    return tsvm_load_f64(dtype, &narrow, 0) == value;
}

/* A job asks for a dtype that is wide enough for any operands. This gives a narrower one in which
 * the formula has the same result, or else the job's. */
static tsvm_dtype narrowest_dtype(const tsvm_pointwise *job) {
    const tsvm_loop *loop = &job->loop;
    if (job->dtype == TSVM_COMPLEX128) {
        for (int k = 0; k < loop->count; k++)
            if (loop->operand[k].data && tsvm_dtype_to_real(loop->operand[k].dtype) == TSVM_FLOAT64)
                return TSVM_COMPLEX128;
        return TSVM_COMPLEX64;
    }
    unsigned rules = tsvm_formulas[job->formula].rules;
    tsvm_dtype dtype = rules & TSVM_RULE_GIVES_BOOL ? TSVM_NO_DTYPE : loop->operand[0].dtype;
    int first = rules & TSVM_RULE_CONDITION && loop->operand[1].dtype == TSVM_BOOL8 ? 2 : 1;
    for (int k = first; k < loop->count && dtype == TSVM_NO_DTYPE; k++)
        dtype = loop->operand[k].data ? loop->operand[k].dtype : dtype;
    if (job->dtype == TSVM_INT64 ? !tsvm_dtype_is_integer(dtype)
                                 : dtype != TSVM_BOOL8 && !tsvm_dtype_is_half(dtype))
        return job->dtype;
    for (int k = first; k < loop->count; k++) {
        const tsvm_operand *operand = &loop->operand[k];
        if (operand->data ? operand->dtype != dtype : !holds_constant(dtype, operand))
            return job->dtype;
    }
    return dtype;
}

tsvm_status *tsvm_cpu_pointwise(tsvm_exec *exec, const tsvm_pointwise *job) {
    if (job->dtype == TSVM_INT64 && tsvm_formulas[job->formula].rules & TSVM_RULE_DIVIDES)
        TSVM_TRY(check_divisors(exec, &job->loop));
    tsvm_dtype dtype = narrowest_dtype(job);
    lone_formula lone = {exec->settings->isa, job->formula};
    lone.kernel = find_kernel(lone.isa, dtype, job->formula);
    if (!lone.kernel && dtype != job->dtype) {
        dtype = job->dtype;
        lone.kernel = find_kernel(lone.isa, dtype, job->formula);
    }
    tsvm_tiling tiling = {
        .dtype = dtype,
        .needs_vectors = lone.kernel,
        .tile_bytes = TILE_BYTES,
        .grain = lone.kernel ? TSVM_STREAM_GRAIN : SCALAR_GRAIN,
    };
    tsvm_for_tiles(exec, &job->loop, &tiling, run_lone_formula, &lone);
    return NULL;
}

typedef struct {
    const tsvm_chain_program *program;
    tsvm_isa isa;
    tsvm_tiling tiling;
    tsvm_formula_kernel *kernels[TSVM_CHAIN_STEPS];
    /* The tile of each step's result. A step takes over one that is no longer read. */
    uint8_t tile_of[TSVM_CHAIN_STEPS];
} chain_run;

static void run_steps(const void *job, const tsvm_loop_block *blocks, char *tiles, int64_t rows,
                      int64_t columns) {
    const chain_run *run = job;
    const tsvm_chain_program *program = run->program;
    tsvm_dtype dtype = run->tiling.dtype;
    size_t tile_bytes = run->tiling.tile_bytes;
    tsvm_loop_block operands[1 + TSVM_MAX_OPERANDS];
    for (int s = 0; s < program->step_count; s++) {
        tsvm_formula formula = program->step[s].formula;
        operands[0] = (tsvm_loop_block){tiles + run->tile_of[s] * tile_bytes, dtype, columns, 1};
        for (int k = 0; k < tsvm_operand_count(formula); k++) {
            int source = program->step[s].source[k], constant = source - TSVM_FROM_CONSTANT;
            tsvm_loop_block *operand = &operands[1 + k];
            if (source >= TSVM_FROM_STEP)
                *operand = (tsvm_loop_block){
                    tiles + run->tile_of[source - TSVM_FROM_STEP] * tile_bytes, dtype, columns, 1};
            else if (constant >= 0 && program->in_float64)
                *operand = (tsvm_loop_block){(void *)&program->wide_constant[constant], dtype};
            else if (constant >= 0)
                *operand = (tsvm_loop_block){(void *)&program->constant[constant], dtype};
            else
                *operand = blocks[source];
        }
        if (s == program->step_count - 1)
            operands[0] = blocks[0];
        run_formula(run->isa, formula, run->kernels[s], operands, rows, columns);
    }
}

/* Walks backwards, so that a result gets its tile where it is last read. */
static void assign_tiles(const tsvm_chain_program *program, uint8_t *tile_of) {
    uint32_t busy = 0, assigned = 0;
    for (int s = program->step_count - 1; s >= 0; s--) {
        if (assigned >> s & 1)
            busy &= ~(1U << tile_of[s]);
        else
            tile_of[s] = (uint8_t)__builtin_ctz(~busy);
        for (int k = 0; k < tsvm_operand_count(program->step[s].formula); k++) {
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
    const tsvm_chain_program *program = &job->program;
    chain_run run;
    run.program = program;
    run.isa = exec->settings->isa;
    run.tiling = (tsvm_tiling){
        .dtype = program->in_float64 ? TSVM_FLOAT64 : TSVM_FLOAT32,
        .needs_vectors = true,
        .tile_bytes = CHAIN_TILE_BYTES,
        .grain = TSVM_STREAM_GRAIN / 2,
    };
    assign_tiles(program, run.tile_of);
    for (int s = 0; s < program->step_count; s++) {
        run.kernels[s] = find_kernel(run.isa, run.tiling.dtype, program->step[s].formula);
        run.tiling.spare_tiles = (int)tsvm_max(run.tiling.spare_tiles, run.tile_of[s] + 1);
    }
    tsvm_for_tiles(exec, &job->loop, &run.tiling, run_steps, &run);
    return NULL;
}
