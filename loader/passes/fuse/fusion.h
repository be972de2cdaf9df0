/* What the fusing passes share. Each replaces a run of operators, whose values in between have no
 * other user, with one of ops/library/fused/. */
#pragma once

#include "loader/passes/passes.h"
#include "ops/library/fused/plan.h"

/* The nodes to fuse, in their order, all in one block. Each has one output. */
typedef struct {
    tsvm_node *nodes[TSVM_MAX_STEPS];
    size_t count;
} tsvm_fusion_group;

static inline tsvm_node *tsvm_last_of(const tsvm_fusion_group *run) {
    return run->nodes[run->count - 1];
}
static inline bool tsvm_is_in_run(const tsvm_fusion_group *run, const tsvm_node *node) {
    for (size_t i = 0; i < run->count; i++)
        if (run->nodes[i] == node)
            return true;
    return false;
}
/* The only user of the run's result, if it is an operator that the run could wait for; or NULL. */
tsvm_node *tsvm_next_in_run(const tsvm_fusion_group *run);
/* Whether it is floating or int8, on the host, with elements but no more than it stores. */
bool tsvm_is_packable(const tsvm_tensor *tensor);
/* NULL unless the value is such a constant, and floating. The first may give a narrow one
 * (vm/value/narrow.h), whose elements no pass can read. */
const tsvm_tensor *tsvm_weight_to_prepare(const tsvm_ssa *value);
const tsvm_tensor *tsvm_constant_weight(const tsvm_ssa *value);
/* Replaces it with a view that is held until the passes end. */
tsvm_status *tsvm_transpose_constant(tsvm_optimiser *opt, const tsvm_tensor **matrix);

static inline bool tsvm_sums_in_float32(const tsvm_tensor *weight) {
    return weight->dtype == TSVM_FLOAT32 || tsvm_dtype_is_half(weight->dtype);
}
/* For a floating tensor on the host; `at` counts elements from its first. */
double tsvm_real_at(const tsvm_tensor *tensor, int64_t at);

/* For one of PyTorch's convolutions. Leaves no weight unless all but the input is constant and
 * valid. The weight may be narrow. */
tsvm_status *tsvm_read_convolution(const tsvm_node *node, tsvm_convolution *out);
/* Whether PyTorch's sums may be exact, as counts are. A scale must then wait until they are made. A
 * linear layer has a weight and no geometry. */
bool tsvm_may_sum_exactly(const tsvm_convolution *conv);
bool tsvm_pads_input(const tsvm_convolution *conv);

static inline bool tsvm_is_fused_conv(const tsvm_node *node) {
    return tsvm_role_of(node) == TSVM_IS_FUSED_CONV;
}
/* For such a node. */
static inline tsvm_plan *tsvm_plan_of_conv(const tsvm_node *conv) {
    return tsvm_plan_of(*tsvm_constant_of(tsvm_input(conv, TSVM_PRODUCT_PLAN)));
}
static inline const tsvm_tensor *tsvm_weight_of_conv(const tsvm_node *conv) {
    return tsvm_constant_of(tsvm_input(conv, TSVM_PRODUCT_WEIGHT))->tensor;
}
/* How many channels a value has, where it is the result of a tsvm::conv alone; else 0. */
int64_t tsvm_channels_of_conv(const tsvm_ssa *value);
/* For a tsvm::cat_channels node, the LIST that only it uses; else NULL. */
const tsvm_node *tsvm_list_of_cat(const tsvm_node *node);

/* An empty plan, as a constant in front of `before`. */
tsvm_status *tsvm_emit_plan(tsvm_optimiser *opt, tsvm_node *before, tsvm_plan **plan,
                            tsvm_ssa **out);
/* `inputs` must hold all that the run reads, except constants. */
tsvm_status *tsvm_record_steps(const tsvm_fusion_group *run, tsvm_plan *plan,
                               tsvm_ssa *const *inputs, size_t count);
/* Records the run so, and puts the named operator in the place of its last node. It is called after
 * its steps, as in "aten::conv2d+relu", and counts towards the line of `site`. */
tsvm_status *tsvm_fuse_run(tsvm_optimiser *opt, const tsvm_fusion_group *run, tsvm_plan *plan,
                           const char *full_name, tsvm_ssa *const *inputs, size_t count,
                           tsvm_site site);

/* ---- Steps that weights or an epilogue can take over --------------------------------------- */

/* x * scale + shift, for each channel. */
typedef struct {
    tsvm_dtype dtype; /* of x */
    int64_t channels;
    /* How many dimensions follow the channels', and how many x is known to have at least. */
    int trailing, least_rank;
    double *scale, *shift; /* one block, with as much again to work in */
    bool has_scale, has_shift;
    bool needs_second_dim; /* a norm was taken in, so the channels must be dimension 1 */
} tsvm_affine;

/* The identity. Free it with tsvm_free(affine.scale). */
tsvm_status *tsvm_affine_new(tsvm_dtype dtype, int64_t channels, int trailing, int least_rank,
                             tsvm_affine *out);
/* Where `node` is such a map of `x`, with constants, composes it onto `affine`. */
bool tsvm_affine_take(tsvm_affine *affine, const tsvm_node *node, const tsvm_ssa *x);
/* Whether `node` is an activation of its first input that an epilogue can apply. */
bool tsvm_read_activation(const tsvm_node *node, tsvm_activation *out);

/* ---- Devices and their weights ------------------------------------------------------------- */

/* As tsvm_visit_nodes over the current unit's operators, with the device that each is placed on. A
 * function that was not inlined is taken to be on the module's. A wrong device costs only speed. */
typedef tsvm_status *tsvm_placed_visit_fn(tsvm_optimiser *opt, tsvm_node *node, tsvm_device device);
tsvm_status *tsvm_visit_placed_operators(tsvm_optimiser *opt, tsvm_placed_visit_fn *visit);

/* Only has the device prepare it, once for all who ask alike. */
tsvm_status *tsvm_find_or_prepare(tsvm_optimiser *opt, tsvm_device device,
                                  const tsvm_weight_request *request, tsvm_prepared_weight *out);
/* Gives the tensor to use for the weight. All results are borrowed, until the passes end. */
tsvm_status *tsvm_prepare_weight(tsvm_optimiser *opt, tsvm_device device,
                                 const tsvm_weight_request *given, tsvm_prepared_weight *prepared,
                                 const tsvm_tensor **out);
