/* Reading and writing the operands of a tsvm_loop. */
#pragma once

#include "ops/compute/cuda/kernels/kernel.h"
#include "ops/compute/portable/element.h"
#include "ops/compute/primitives/pointwise.h"

/* Where each of the first N operands is, at one step of a loop. */
template <int N> struct loop_place {
    int64_t at[N] = {};

    __device__ __forceinline__ loop_place(const tsvm_loop &loop, int64_t step) {
        for (int d = 0; d < loop.rank && step > 0; d++) {
            int64_t index = step, size = loop.size[d];
            step = index < size ? 0 : index / size;
            index -= step * size;
#pragma unroll
            for (int i = 0; i < N && i < loop.count; i++)
                at[i] += index * loop.operand[i].stride[d];
        }
    }
};

/* Conversions stay out of line, so that the float32 path is short. */
static __device__ __noinline__ float convert_to_f32(const tsvm_operand *operand, int64_t at) {
    return tsvm_load_f32(operand->dtype, tsvm_operand_data(operand), at);
}
static __device__ __noinline__ void convert_from_f32(const tsvm_operand *out, int64_t at, float x) {
    tsvm_store_f32(out->dtype, out->data, at, x);
}

DEVICE float load_f32(const tsvm_operand &operand, int64_t at) {
    if (operand.dtype != TSVM_FLOAT32)
        return convert_to_f32(&operand, at);
    return operand.data ? ((const float *)operand.data)[at] : operand.constant.f32;
}

DEVICE void store_f32(const tsvm_operand &out, int64_t at, float x) {
    if (out.dtype == TSVM_FLOAT32)
        ((float *)out.data)[at] = x;
    else
        convert_from_f32(&out, at, x);
}

/* out = formula(a, b, c, d) at each step, where `load` gives an operand as the formula takes it. */
template <class Load, class Formula, class Store>
DEVICE void map_loop(const tsvm_loop &loop, Load load, Formula formula, Store store) {
    FOR_THREAD(step, tsvm_loop_length(&loop)) {
        loop_place<1 + TSVM_MAX_OPERANDS> place(loop, step);
        decltype(load(loop.operand[0], 0)) x[TSVM_MAX_OPERANDS] = {};
#pragma unroll
        for (int i = 1; i <= TSVM_MAX_OPERANDS && i < loop.count; i++)
            x[i - 1] = load(loop.operand[i], place.at[i]);
        store(loop.operand[0], place.at[0], formula(x[0], x[1], x[2], x[3]));
    }
}

/* Runs a chain, where `formula` computes one step. */
template <class Formula> DEVICE void chain_loop(const tsvm_chain &job, Formula formula) {
    const tsvm_chain_program &program = job.program;
    FOR_THREAD(step, tsvm_loop_length(&job.loop)) {
        loop_place<TSVM_LOOP_OPERANDS> place(job.loop, step);
        float values[TSVM_CHAIN_SOURCES], result = 0;
        values[0] = 0;
#pragma unroll
        for (int i = TSVM_FROM_INPUT; i < TSVM_LOOP_OPERANDS && i < job.loop.count; i++)
            values[i] = load_f32(job.loop.operand[i], place.at[i]);
        auto read = [&](int source) {
            bool is_constant = source >= TSVM_FROM_CONSTANT && source < TSVM_FROM_STEP;
            return is_constant ? program.constant[source - TSVM_FROM_CONSTANT] : values[source];
        };
#pragma unroll 1
        for (int i = 0; i < program.step_count; i++) {
            const uint8_t *source = program.step[i].source;
            result = formula((tsvm_formula)program.step[i].formula, read(source[0]),
                             read(source[1]), read(source[2]), read(source[3]));
            values[TSVM_FROM_STEP + i] = result;
        }
        store_f32(job.loop.operand[0], place.at[0], result);
    }
}
