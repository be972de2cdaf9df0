/* Runs a chain on four neighbouring elements at a time, all in registers. Every thread takes the
 * same steps, so interpreting them costs no divergence. */
#define RESIDENT_BLOCKS 4

#include "ops/compute/cuda/kernels/vec4.h"

#include "ops/compute/cuda/kernels/vec4.cuh"
#include "ops/compute/portable/formulas.h"

DEVICE vec4<float> apply(int formula, const vec4<float> (&sources)[TSVM_VEC4_SOURCES]) {
    using real = float;
    vec4<float> result = {};
#define REAL(name) name##_f32
#define MATH(name) name##f
    switch (formula) {
#define FORMULA(name, inputs, parameters, rules, of_reals, of_integers)                            \
    case TSVM_MAP_##name:                                                                          \
        FOR_VEC4(i) {                                                                              \
            float a = sources[0].at[i], b = sources[1].at[i], c = sources[2].at[i], d = 0;         \
            result.at[i] = tsvm_is_vec4_formula(TSVM_MAP_##name) ? (real)(of_reals) : 0;           \
        }                                                                                          \
        break;
#include "ops/compute/primitives/formulas.def"
    }
#undef REAL
#undef MATH
    return result;
}

template <class T> DEVICE void vec4_chain(const tsvm_vec4_chain &job) {
    FOR_THREAD(thread, job.vec4s) {
        uint32_t at[TSVM_VEC4_RANK];
        at[TSVM_VEC4_RANK - 1] = thread;
#pragma unroll
        for (int d = 0; d < TSVM_VEC4_RANK - 1; d++)
            at[d] = take_digit(at[TSVM_VEC4_RANK - 1], job.size[d]);
        at[0] *= 4;
        int count = job.row_length - at[0];
        auto offset_in = [&](int operand) {
            int32_t offset = 0;
#pragma unroll
            for (int d = 0; d < TSVM_VEC4_RANK; d++)
                offset += at[d] * job.operand[operand].stride[d];
            return offset;
        };
        auto access = [&](int operand, auto action) {
            void *data = job.operand[operand].data;
            int32_t offset = offset_in(operand), stride = job.operand[operand].stride[0];
            return sizeof(T) == 2 && job.float32_operands >> operand & 1
                       ? action((float *)data + offset, stride)
                       : action((T *)data + offset, stride);
        };
        vec4<float> result = {}, kept[TSVM_KEPT_STEPS] = {};
        auto read = [&](int source) -> vec4<float> {
            if (source >= TSVM_FROM_INPUT && source < TSVM_FROM_CONSTANT)
                return access(source, [&](auto *first, int stride) {
                    return load_vec4(first, stride, count);
                });
            if (source >= TSVM_FROM_CONSTANT && source < TSVM_FROM_STEP) {
                float constant = job.constant[source - TSVM_FROM_CONSTANT];
                return {constant, constant, constant, constant};
            }
            vec4<float> x = result;
#pragma unroll
            for (int k = 0; k < TSVM_KEPT_STEPS; k++)
                FOR_VEC4(i)
                    x.at[i] = source == TSVM_FROM_KEPT + k ? kept[k].at[i] : x.at[i];
            return x;
        };
#pragma unroll 1
        for (int step = 0; step < job.step_count; step++) {
            const uint8_t *source = job.step[step].source;
            result =
                apply(job.step[step].formula, {read(source[0]), read(source[1]), read(source[2])});
#pragma unroll
            for (int k = 0; k < TSVM_KEPT_STEPS; k++)
                FOR_VEC4(i)
                    kept[k].at[i] =
                        job.step[step].kept_as == TSVM_FROM_KEPT + k ? result.at[i] : kept[k].at[i];
        }
        access(0, [&](auto *first, int stride) { store_vec4(first, stride, count, result); });
    }
}
TYPED_KERNELS(vec4_chain, tsvm_vec4_chain, TSVM_FLOATS)
