/* Elementwise work in float64 and complex numbers. It is large, and most models never load it. */
#include "ops/compute/cuda/kernels/loop.cuh"
#include "ops/compute/cuda/kernels/pointwise.h"
#include "ops/compute/portable/formulas.h"
#include "ops/compute/portable/generate.h"

static __device__ __noinline__ tsvm_c128 load_c128(const tsvm_operand &operand, int64_t at) {
    return tsvm_load_c128(operand.dtype, tsvm_operand_data(&operand), at);
}

static __device__ __noinline__ void store_c128(const tsvm_operand &out, int64_t at, tsvm_c128 z) {
    tsvm_store_c128(out.dtype, out.data, at, z);
}

static __device__ __noinline__ double formula_f64(tsvm_formula formula, double a, double b,
                                                  double c, double d) {
    return tsvm_formula_f64(formula, a, b, c, d);
}

KERNEL(pointwise_f64, tsvm_pointwise) {
    /* A float32 formula that is computed here still sees its operands as float32. */
    auto load = [&](auto &operand, int64_t at) {
        double x = load_c128(operand, at).re;
        return job.dtype == TSVM_FLOAT32 ? (float)x : x;
    };
    auto formula = [&](auto... x) { return formula_f64(job.formula, x...); };
    auto store = [](auto &out, int64_t at, double x) { store_c128(out, at, tsvm_c128_of(x, 0)); };
    map_loop(job.loop, load, formula, store);
}

KERNEL(pointwise_c128, tsvm_pointwise) {
    auto formula = [&](auto... z) { return tsvm_formula_c128(job.formula, z...); };
    map_loop(job.loop, load_c128, formula, store_c128);
}

KERNEL(special_chain, tsvm_chain) {
    chain_loop(job, [](auto... x) { return (float)formula_f64(x...); });
}

KERNEL(random_numbers, tsvm_random) {
    FOR_THREAD(i, job.count)
        tsvm_random_element(&job, i);
}
