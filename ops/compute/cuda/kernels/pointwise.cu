/* Copies, casts, sequences, and the formulas that most models use. */
#include "ops/compute/cuda/kernels/pointwise.h"

#include "ops/compute/cuda/kernels/loop.cuh"
#include "ops/compute/portable/formulas.h"
#include "ops/compute/portable/generate.h"

KERNEL(copy, tsvm_copy) {
    const tsvm_operand &out = job.loop.operand[0], &source = job.loop.operand[1];
    FOR_THREAD(step, tsvm_loop_length(&job.loop)) {
        loop_place<2> place(job.loop, step);
        move_element(out.dtype, out.data, place.at[0], tsvm_operand_data(&source), place.at[1]);
    }
}

/* Through a type that holds the source exactly. */
KERNEL(cast, tsvm_copy) {
    const tsvm_operand &out = job.loop.operand[0], &source = job.loop.operand[1];
    const void *data = tsvm_operand_data(&source);
    FOR_THREAD(step, tsvm_loop_length(&job.loop)) {
        loop_place<2> place(job.loop, step);
        int64_t to = place.at[0], from = place.at[1];
        if (tsvm_dtype_is_float8(out.dtype) || tsvm_dtype_is_float8(source.dtype))
            tsvm_cast_float8(out.dtype, out.data, to, source.dtype, data, from);
        else if (tsvm_casts_as_whole(out.dtype, source.dtype))
            tsvm_store_i64(out.dtype, out.data, to, tsvm_load_i64(source.dtype, data, from));
        else if (source.dtype == TSVM_FLOAT64 || source.dtype == TSVM_UINT64 ||
                 source.dtype == TSVM_COMPLEX64 || source.dtype == TSVM_COMPLEX128)
            tsvm_store_c128(out.dtype, out.data, to, tsvm_load_c128(source.dtype, data, from));
        else
            store_f32(out, to, load_f32(source, from));
    }
}

DEVICE float ordinary_formula(tsvm_formula formula, float a, float b, float c, float d) {
    using real = float;
#define REAL(name) name##_f32
#define MATH(name) name##f
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        return TSVM_IS_SPECIAL(TSVM_MAP_##name) ? 0 : (real)(of_reals);
#include "ops/compute/primitives/formulas.def"
    default:
        return 0;
    }
#undef REAL
#undef MATH
}

KERNEL(pointwise_f32, tsvm_pointwise) {
    auto formula = [&](auto... x) { return ordinary_formula(job.formula, x...); };
    map_loop(job.loop, load_f32, formula, store_f32);
}

KERNEL(chain, tsvm_chain) {
    chain_loop(job, ordinary_formula);
}

static __device__ __noinline__ int64_t load_i64(const tsvm_operand &operand, int64_t at) {
    return tsvm_load_i64(operand.dtype, tsvm_operand_data(&operand), at);
}

KERNEL(pointwise_i64, tsvm_pointwise) {
    auto formula = [&](auto... x) { return tsvm_formula_i64(job.formula, x...); };
    auto store = [](auto &out, int64_t at, auto x) { tsvm_store_i64(out.dtype, out.data, at, x); };
    map_loop(job.loop, load_i64, formula, store);
}

KERNEL(check_divisors, tsvm_divisor_check) {
    FOR_THREAD(step, tsvm_loop_length(&job.loop))
        if (load_i64(job.loop.operand[2], loop_place<3>(job.loop, step).at[2]) == 0)
            report_fault(job.slot, 0, 0);
}

KERNEL(sequence, tsvm_sequence) {
    FOR_THREAD(i, job.count)
        tsvm_sequence_element(&job, i);
}
