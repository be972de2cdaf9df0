/* What the optimiser works out for one fused operator, which gets it as an opaque constant.
 *
 * A plan keeps the operators that were fused. Wherever a fast path doesn't apply, the handler runs
 * those instead, so it takes every input and fails as they would have. */
#pragma once

#include "ops/compute/primitives/pointwise.h"
#include "ops/library/fused/layout.h"
#include "ops/tensor/product/convolution.h"

enum { TSVM_MAX_STEPS = TSVM_CHAIN_STEPS, TSVM_MAX_STEP_ARGUMENTS = 13 };

/* Where a step finds an argument. A plan stays on the host, so tensors come through the fused
 * operator's arguments, which move to its device. */
typedef enum {
    TSVM_PLAN_CONSTANT,
    TSVM_PLAN_ARGUMENT,
    TSVM_PLAN_STEP,
    TSVM_PLAN_ORIGINAL, /* an item of a product's `originals` */
    TSVM_PLAN_WEIGHT,   /* a product's weight, as it was before it was prepared */
} tsvm_plan_source;

/* One of the original operators. It has one result. */
typedef struct {
    const tsvm_operator *op;
    uint32_t count, site;
    struct {
        uint8_t source, position;
    } from[TSVM_MAX_STEP_ARGUMENTS];
    tsvm_value constants[TSVM_MAX_STEP_ARGUMENTS]; /* references of its own */
} tsvm_step;

typedef struct {
    TSVM_ARRAY(tsvm_step) steps;

    /* For a product: the steps that its weights and bias stand for. The rest are its epilogue. */
    size_t weighted_steps;
    int input_rank; /* that the weights were folded for, or 0 for any */
    /* How the weight argument's elements differ from those that the step took. */
    bool weight_is_scaled, weight_is_transposed;
    tsvm_activation input_activation, activation;
    bool is_gated; /* what stands in the residual's place multiplies the activation's result */
    tsvm_convolution convolution; /* with no tensors */
    tsvm_spare_channels capacity;

    /* For attention: the mask is true where a key is hidden, and is not added. */
    bool mask_hides;
    bool shares_heads; /* its keys and values come from tsvm::share_heads */
    /* What the steps cast to, or TSVM_NO_DTYPE: attention's weights, or an RMS norm's input. */
    tsvm_dtype dtype;
    bool casts_last; /* an RMS norm casts its result after it applies its weight, not before */
    double eps;
    tsvm_chain_program chain;
} tsvm_plan;

tsvm_status *tsvm_plan_new(tsvm_value *out, tsvm_plan **plan);
static inline tsvm_plan *tsvm_plan_of(tsvm_value value) {
    return (tsvm_plan *)value.opaque->payload;
}

/* Runs the steps from `first` on, and gives the last one's result as a temporary. `previous`
 * stands for the step before `first`, or for the first argument where `first` is 0 and it is given.
 */
tsvm_status *tsvm_replay(tsvm_op_call *call, const tsvm_plan *plan, size_t first,
                         const tsvm_tensor *previous, tsvm_tensor **out);
/* Ends a handler with the result of all the steps. */
tsvm_status *tsvm_return_replay(tsvm_op_call *call, const tsvm_plan *plan);

/* The handler that does so, for an operator with one opaque argument: its plan. */
tsvm_status *tsvm_op_replay(tsvm_op_call *call);

/* The tensors that tsvm::chain takes, before its plan. */
enum { TSVM_CHAIN_INPUTS = 5 };

/* The arguments of tsvm::rms_norm. The dtype is None, a ScalarType, or a tensor that has it. */
enum { TSVM_RMS_INPUT, TSVM_RMS_WEIGHT, TSVM_RMS_DTYPE, TSVM_RMS_PLAN, TSVM_RMS_ARGUMENTS };

/* Of tsvm::rotary. The steps read cat([-high, low], -1) in the place of `high`. */
enum {
    TSVM_ROTARY_HIGH,
    TSVM_ROTARY_LOW,
    TSVM_ROTARY_INPUT,
    TSVM_ROTARY_COS,
    TSVM_ROTARY_SIN,
    TSVM_ROTARY_PLAN,
    TSVM_ROTARY_ARGUMENTS
};

/* Of tsvm::share_heads. The repeats are a count, or the sizes that an expanded input is given. */
enum {
    TSVM_HEADS_INPUT,
    TSVM_HEADS_REPEATS,
    TSVM_HEADS_QUERY,
    TSVM_HEADS_PLAN,
    TSVM_HEADS_ARGUMENTS
};

/* The arguments of tsvm::conv. tsvm::linear has those up to the plan. */
enum {
    TSVM_PRODUCT_INPUT,
    TSVM_PRODUCT_WEIGHT,
    TSVM_PRODUCT_BIAS,
    TSVM_PRODUCT_RESIDUAL,
    /* A tuple: the epilogue's scale or None, and then the other tensors that the steps read. */
    TSVM_PRODUCT_ORIGINALS,
    TSVM_PRODUCT_PLAN,
    TSVM_PRODUCT_INPUT_NORM, /* two rows: a scale and a shift for each channel */
    TSVM_PRODUCT_BESIDE,     /* the result is then cat([beside, what it would have been], 1) */
    TSVM_PRODUCT_CHANNELS_LAST,
    TSVM_PRODUCT_ARGUMENTS
};
