/* Maps to, from and between levels on the CPU. */
#include "ops/compute/cpu/grain.h"
#include "ops/compute/cpu/integer/kernels.h"
#include "ops/compute/portable/quantised.h"
#include "ops/compute/primitives/primitives.h"
#include "vm/device/pace.h"

/* Of a run whose inputs are copied to be contiguous. */
enum { LONGEST_GATHERED = 256 };

typedef struct {
    const tsvm_level_map *job;
    const tsvm_level_kernels *kernels;
    bool is_signed, gathers;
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

static void gather(const tsvm_operand *operand, const void *from, int64_t count, float *to) {
    int64_t stride = operand->stride[0];
    for (int64_t i = 0; i < count && operand->dtype == TSVM_FLOAT32; i++)
        to[i] = ((const float *)from)[i * stride];
    for (int64_t i = 0; i < count && operand->dtype != TSVM_FLOAT32; i++)
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i * stride];
}

static void map_rows(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const plan *p = job;
    const tsvm_loop *loop = &p->job->loop;
    float gathered[2][LONGEST_GATHERED];
    tsvm_level_row row = {&p->job->program, p->is_signed};
    for (; begin < end; begin += row.count) {
        row.count = tsvm_min(loop->size[0] - begin % loop->size[0], end - begin);
        if (p->gathers)
            row.count = tsvm_min(row.count, LONGEST_GATHERED);
        row.out = element_at(loop, 0, begin);
        for (int i = 0; i < loop->count - 1; i++) {
            row.input[i] = element_at(loop, 1 + i, begin);
            if (loop->operand[1 + i].stride[0] == 1)
                continue;
            gather(&loop->operand[1 + i], row.input[i], row.count, gathered[i]);
            row.input[i] = gathered[i];
        }
        p->kernels->map_row(&row);
    }
}

tsvm_status *tsvm_cpu_level_map(tsvm_exec *exec, const tsvm_level_map *job) {
    const tsvm_loop *loop = &job->loop;
    const tsvm_level_program *program = &job->program;
    bool dequantises = program->formula == TSVM_LEVELS_DEQUANTISE;
    tsvm_dtype dtype = loop->operand[dequantises].dtype;
    plan p = {job, TSVM_SIMD_PICK(exec, tsvm_level_rows), dtype == TSVM_INT8};
    for (int i = 1; i < loop->count; i++)
        p.gathers |= loop->operand[i].stride[0] != 1;
    bool has_bytes = program->formula == TSVM_LEVELS_LOOK_UP ||
                     tsvm_are_byte_levels(dequantises ? program->input : &program->out, dtype);
    if (has_bytes && loop->operand[0].stride[0] == 1)
        tsvm_stoppable_for(exec, tsvm_loop_length(loop), tsvm_grain_for(1), map_rows, &p);
    else
        tsvm_stoppable_for(exec, tsvm_loop_length(loop), tsvm_grain_for(TSVM_SCALAR_COST),
                           map_elements, job);
    return NULL;
}
