/* Reductions along rows and across them. */
#include "ops/compute/cpu/reduce.h"

#include "ops/compute/cpu/simd/vector_bytes.h"
#include "ops/compute/cpu/simd/vector_math_f64.h"

enum {
    /* Independent chains, which hide the latency of an addition. */
    WAYS = 4,
    /* Up to this many vectors, folding each row on its own would cost more than reading it. */
    SHORT_ROW = 16,
};

VEC_INLINE lvec lvec_maximum(lvec a, lvec b) {
    return (lvec)dvec_select(a > b, (dvec)a, (dvec)b);
}
VEC_INLINE lvec lvec_minimum(lvec a, lvec b) {
    return (lvec)dvec_select(a < b, (dvec)a, (dvec)b);
}

#define PICK_BLEND(x, i) ((i) & (x) ? (i) + VEC_LANES : (i))

#define TSVM_TEMPLATE "ops/compute/cpu/simd/general/reduce.inc"
#include "ops/compute/portable/for_numbers.h"

static void finish_f32(void *results, int64_t count, double divisor, bool root) {
    for (int64_t i = 0; i < count; i += VEC_LANES) {
        vec x = vec_load_up_to((float *)results + i, count - i) / (float)divisor;
        vec_store_up_to((float *)results + i, root ? vec_sqrt(x) : x, count - i);
    }
}

static void finish_f64(void *results, int64_t count, double divisor, bool root) {
    for (int64_t i = 0; i < count; i += DVEC_LANES) {
        dvec x = dvec_load_up_to((double *)results + i, count - i) / divisor;
        dvec_store_up_to((double *)results + i, root ? dvec_sqrt(x) : x, count - i);
    }
}

const tsvm_reduce_kernel_set TSVM_SIMD(tsvm_reduce_kernels_for) = {
    {along_f32, across_f32, find_along_f32, find_across_f32, finish_f32},
    {along_f64, across_f64, find_along_f64, find_across_f64, finish_f64},
    {along_i64, across_i64, find_along_i64, find_across_i64},
};
