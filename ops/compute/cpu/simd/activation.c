/* Activations over memory, with a loop for each kind. */
#include "ops/compute/cpu/product/activation.h"
#include "ops/compute/cpu/simd/vector_math.h"

/* GELU is a longer chain of steps than a processor can overlap with the next vector's, so a batch
 * of vectors takes its two halves in turn. Gives how many floats it did. */
VEC_INLINE int64_t apply_gelu_in_halves(float *data, int64_t count) {
    enum { BATCH = 8 * VEC_LANES };
    int64_t done = 0;
    for (; done + BATCH <= count; done += BATCH, data += BATCH) {
        float halfway[BATCH];
        VEC_FOR (int i = 0; i < BATCH; i += VEC_LANES)
            vec_store(halfway + i, vec_log2_normal_tail(vec_load(data + i)));
        __asm__("" : : "r"(halfway) : "memory");
        VEC_FOR (int i = 0; i < BATCH; i += VEC_LANES)
            vec_store(data + i, vec_gelu_from(vec_load(data + i), vec_load(halfway + i)));
    }
    return done;
}

VEC_INLINE void apply_kind(tsvm_activation activation, float *data, int64_t rows, int64_t stride,
                           int64_t count) {
    if (stride == count)
        count *= rows, rows = 1;
    for (int64_t row = 0; row < rows; row++, data += stride) {
        int64_t i = activation.kind == TSVM_ACT_GELU ? apply_gelu_in_halves(data, count) : 0;
        for (; i + VEC_LANES <= count; i += VEC_LANES)
            vec_store(data + i, vec_activate(vec_load(data + i), activation));
        if (i < count)
            vec_store_part(data + i, vec_activate(vec_load_part(data + i, count - i), activation),
                           count - i);
    }
}

static void apply(const tsvm_activation *activation, float *data, int64_t rows, int64_t stride,
                  int64_t count) {
#define KIND(kind)                                                                                 \
    case kind:                                                                                     \
        apply_kind((tsvm_activation){kind, activation->a, activation->b}, data, rows, stride,      \
                   count);                                                                         \
        break
    switch (activation->kind) {
    case TSVM_ACT_NONE:
        break;
        KIND(TSVM_ACT_CLAMP);
        KIND(TSVM_ACT_LEAKY_RELU);
        KIND(TSVM_ACT_ELU);
        KIND(TSVM_ACT_SIGMOID);
        KIND(TSVM_ACT_TANH);
        KIND(TSVM_ACT_SILU);
        KIND(TSVM_ACT_GELU);
        KIND(TSVM_ACT_GELU_TANH);
        KIND(TSVM_ACT_HARDSWISH);
        KIND(TSVM_ACT_HARDSIGMOID);
    }
#undef KIND
}

static void prepare(const tsvm_prologue *prologue, int64_t first_channel, float *to,
                    const float *from, int64_t count) {
    const float *scale = prologue->scale + first_channel, *shift = prologue->shift + first_channel;
    bool clamps = prologue->activation.kind == TSVM_ACT_CLAMP;
    float low = clamps ? prologue->activation.a : -INFINITY;
    float high = clamps ? prologue->activation.b : INFINITY;
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        vec x = vec_load(from + i) * vec_load(scale + i) + vec_load(shift + i);
        vec_store(to + i, vec_clamp(x, low, high));
    }
    if (i < count) {
        int64_t left = count - i;
        vec x = vec_load_part(from + i, left) * vec_load_part(scale + i, left) +
                vec_load_part(shift + i, left);
        vec_store_part(to + i, vec_clamp(x, low, high), left);
    }
    if (!clamps)
        apply(&prologue->activation, to, 1, 0, count);
}

const tsvm_activation_kernels TSVM_SIMD(tsvm_activations) = {apply, prepare};
