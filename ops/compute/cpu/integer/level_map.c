/* Maps to, from and between levels on the CPU. */
#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/integer/kernels.h"
#include "ops/compute/portable/quantised.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

/* Of a run whose inputs are copied to be contiguous. */
enum { GATHERED_BYTES = 2048, SHORT_ROW = 256 };

typedef struct {
    const tsvm_level_map *job;
    const tsvm_level_kernels *kernels;
    bool is_signed;
    /* A run is within one row, or where rows are short within the two innermost dimensions. */
    int64_t span, longest_run;
    bool is_gathered[2];
} plan;

static void map_elements(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (; begin < end; begin++)
        tsvm_map_level(job, begin);
}

static void *element_at(const tsvm_loop *loop, int operand, int64_t step) {
    return (char *)loop->operand[operand].data +
           tsvm_loop_offset(loop, operand, step) * tsvm_element_size(loop->operand[operand].dtype);
}

static void gather(const tsvm_loop *loop, int operand, int64_t step, int64_t count, char *to) {
    const int64_t *stride = loop->operand[operand].stride;
    int64_t size = (int64_t)tsvm_element_size(loop->operand[operand].dtype);
    int64_t column = step % loop->size[0];
    const char *plane = element_at(loop, operand, step - column);
    for (int64_t row = 0, length; count > 0;
         row++, column = 0, count -= length, to += length * size) {
        const char *from = plane + (row * stride[1] + column * stride[0]) * size;
        length = tsvm_min(loop->size[0] - column, count);
        if (stride[0] == 1)
            memcpy(to, from, length * size);
        else if (size == 1)
            for (int64_t i = 0; i < length; i++)
                to[i] = from[i * stride[0]];
        else
            for (int64_t i = 0; i < length; i++)
                memcpy(to + i * size, from + i * stride[0] * size, sizeof(float));
    }
}

static void map_rows(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const plan *p = job;
    const tsvm_loop *loop = &p->job->loop;
    float gathered[2][GATHERED_BYTES / sizeof(float)];
    tsvm_level_row row = {&p->job->program, p->is_signed};
    for (; begin < end; begin += row.count) {
        row.count = tsvm_min(tsvm_min(p->span - begin % p->span, end - begin), p->longest_run);
        row.out = element_at(loop, 0, begin);
        for (int i = 0; i < loop->count - 1; i++) {
            if (p->is_gathered[i])
                gather(loop, 1 + i, begin, row.count, (char *)gathered[i]);
            row.input[i] = p->is_gathered[i] ? gathered[i] : element_at(loop, 1 + i, begin);
        }
        p->kernels->map_row(&row);
    }
}

static void plan_runs(plan *p, const tsvm_loop *loop) {
    int64_t width = loop->size[0];
    bool joins_rows = width < SHORT_ROW && loop->operand[0].stride[1] == width;
    p->span = p->longest_run = joins_rows ? width * loop->size[1] : width;
    for (int i = 0; i < loop->count - 1; i++) {
        const tsvm_operand *input = &loop->operand[1 + i];
        p->is_gathered[i] = input->stride[0] != 1 || (p->span > width && input->stride[1] != width);
        if (p->is_gathered[i])
            p->longest_run = GATHERED_BYTES / (int64_t)tsvm_element_size(input->dtype);
    }
}

tsvm_status *tsvm_cpu_level_map(tsvm_exec *exec, const tsvm_level_map *job) {
    const tsvm_loop *loop = &job->loop;
    const tsvm_level_program *program = &job->program;
    bool dequantises = program->formula == TSVM_LEVELS_DEQUANTISE;
    tsvm_dtype dtype = loop->operand[dequantises].dtype;
    plan p = {job, TSVM_SIMD_PICK(exec, tsvm_level_rows), dtype == TSVM_INT8};
    plan_runs(&p, loop);
    bool has_bytes = program->formula == TSVM_LEVELS_LOOK_UP ||
                     tsvm_are_byte_levels(dequantises ? program->input : &program->out, dtype);
    if (has_bytes && loop->operand[0].stride[0] == 1)
        tsvm_stoppable_for(exec, tsvm_loop_length(loop), tsvm_grain_for(1), map_rows, &p);
    else
        tsvm_stoppable_for(exec, tsvm_loop_length(loop), tsvm_grain_for(TSVM_SCALAR_COST),
                           map_elements, job);
    return NULL;
}
