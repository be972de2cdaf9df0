/* Finding runs of operators, and replacing them. */
#include "loader/passes/fuse/fusion.h"

#include <assert.h>
#include <stdio.h>

#include "ops/compute/portable/element.h"
#include "ops/library/dense/convolution.h"

tsvm_node *tsvm_next_in_run(const tsvm_fusion_group *run) {
    tsvm_node *last = tsvm_last_of(run), *user = tsvm_only_user(last->outputs);
    bool fits = user && run->count < TSVM_MAX_STEPS && user->kind == TSVM_NODE_OPERATOR &&
                user->output_count == 1 && user->input_count <= TSVM_MAX_STEP_ARGUMENTS;
    return fits && tsvm_can_delay(last, user) ? user : NULL;
}

bool tsvm_is_packable(const tsvm_tensor *tensor) {
    int64_t count = tsvm_numel(tensor);
    return (tsvm_dtype_is_floating(tensor->dtype) || tensor->dtype == TSVM_INT8) &&
           !tensor->storage->backend && count > 0 &&
           (size_t)count <= tensor->storage->bytes / tsvm_element_size(tensor->dtype);
}

const tsvm_tensor *tsvm_weight_to_prepare(const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    bool is_tensor = constant && constant->kind == TSVM_TENSOR;
    return is_tensor && tsvm_dtype_is_floating(constant->tensor->dtype) &&
                   tsvm_is_packable(constant->tensor)
               ? constant->tensor
               : NULL;
}

const tsvm_tensor *tsvm_constant_weight(const tsvm_ssa *value) {
    const tsvm_tensor *tensor = tsvm_weight_to_prepare(value);
    return tensor && !tsvm_is_narrow(tensor) ? tensor : NULL;
}

double tsvm_real_at(const tsvm_tensor *tensor, int64_t at) {
    return tsvm_load_f64(tensor->dtype, tsvm_data(tensor), at);
}

tsvm_status *tsvm_transpose_constant(tsvm_optimiser *opt, const tsvm_tensor **matrix) {
    const tsvm_tensor *from = *matrix;
    tsvm_tensor *to;
    TSVM_TRY(tsvm_tensor_over(from->storage, from->dtype, 2,
                              (int64_t[]){from->size[1], from->size[0]},
                              (int64_t[]){from->stride[1], from->stride[0]}, from->offset, &to));
    *matrix = to;
    return tsvm_hold(opt, tsvm_of_tensor(to));
}

tsvm_status *tsvm_read_convolution(const tsvm_node *node, tsvm_convolution *out) {
    tsvm_value args[TSVM_MAX_STEP_ARGUMENTS] = {0};
    out->weight = NULL;
    if (node->input_count > TSVM_MAX_STEP_ARGUMENTS || !tsvm_has_constants_from(node, 1) ||
        !tsvm_weight_to_prepare(tsvm_input(node, 1)))
        return NULL;
    for (uint32_t i = 1; i < node->input_count; i++)
        args[i] = *tsvm_constant_of(tsvm_input(node, i));
    tsvm_status *status = tsvm_convolution_read(node->op, args, out);
    if (!status && out->bias && tsvm_is_narrow(out->bias))
        out->weight = NULL;
    if (!status || tsvm_status_is_fatal(status))
        return status;
    out->weight = NULL;
    tsvm_status_free(status);
    return NULL;
}

bool tsvm_may_sum_exactly(const tsvm_convolution *conv) {
    tsvm_ncdhw weight = tsvm_ncdhw_of(conv->weight, conv->weight->rank - 2), filters = weight;
    for (int d = 0; d < 2 && conv->geometry.transposed; d++)
        filters.size[d] = weight.size[1 - d], filters.stride[d] = weight.stride[1 - d];
    /* The scale of a narrow weight waits anyway. */
    return tsvm_sums_in_float32(conv->weight) && !tsvm_is_narrow(conv->weight) &&
           tsvm_has_whole_filter(conv->weight->dtype, &filters);
}

bool tsvm_pads_input(const tsvm_convolution *conv) {
    for (int d = 0; d < 3; d++)
        if (conv->geometry.padding[d] != 0 || conv->padding_behind[d] != 0)
            return true;
    return conv->geometry.transposed;
}

int64_t tsvm_channels_of_conv(const tsvm_ssa *value) {
    const tsvm_node *conv = value->node;
    if (!tsvm_is_fused_conv(conv) || !tsvm_lacks_input(conv, TSVM_PRODUCT_BESIDE))
        return 0;
    return tsvm_output_channels(tsvm_weight_of_conv(conv),
                                &tsvm_plan_of_conv(conv)->convolution.geometry);
}

const tsvm_node *tsvm_list_of_cat(const tsvm_node *node) {
    if (tsvm_role_of(node) != TSVM_IS_FUSED_CAT ||
        !tsvm_constant_of(tsvm_input(node, TSVM_CAT_SPARE)) ||
        !tsvm_constant_of(tsvm_input(node, TSVM_CAT_EXTENDS)))
        return NULL;
    const tsvm_node *list = tsvm_input(node, TSVM_CAT_TENSORS)->node;
    bool is_built = list && list->kind == TSVM_NODE_LIST && list->input_count > 0;
    return is_built && tsvm_only_user(list->outputs) ? list : NULL;
}

typedef struct {
    tsvm_placed_visit_fn *visit;
    tsvm_device device;
} placed_walk;

static tsvm_status *visit_placed(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    placed_walk *walk = context;
    if (node->kind != TSVM_NODE_OPERATOR)
        return NULL;
    if (tsvm_role_of(node) == TSVM_IS_ENTER_DEVICE && tsvm_constant_of(tsvm_input(node, 0)))
        walk->device = tsvm_exec_device(opt->exec, tsvm_constant_of(tsvm_input(node, 0))->device);
    return walk->visit(opt, node, walk->device);
}

tsvm_status *tsvm_visit_placed_operators(tsvm_optimiser *opt, tsvm_placed_visit_fn *visit) {
    return tsvm_visit_nodes(opt, opt->unit->graph->body, visit_placed,
                            &(placed_walk){visit, opt->exec->settings->device});
}

tsvm_status *tsvm_emit_plan(tsvm_optimiser *opt, tsvm_node *before, tsvm_plan **plan,
                            tsvm_ssa **out) {
    tsvm_value value;
    TSVM_TRY(tsvm_plan_new(&value, plan));
    tsvm_cursor at = tsvm_before(opt, before);
    return tsvm_add_constant(&at, value, tsvm_type_of_kind(TSVM_TYPE_OPAQUE), out);
}

static void record_argument(const tsvm_fusion_group *run, tsvm_ssa *const *inputs, size_t count,
                            const tsvm_ssa *value, tsvm_step *step) {
    uint32_t at = step->count++;
    const tsvm_value *constant = tsvm_constant_of(value);
    size_t made = 0, given = 0;
    while (made < run->count && run->nodes[made] != value->node)
        made++;
    while (given < count && inputs[given] != value)
        given++;
    if (constant && (constant->kind != TSVM_TENSOR || given == count)) {
        step->constants[at] = tsvm_retain(*constant);
        return;
    }
    assert(made < run->count || given < count);
    step->from[at].source = made < run->count ? TSVM_PLAN_STEP : TSVM_PLAN_ARGUMENT;
    step->from[at].position = (uint8_t)(made < run->count ? made : given);
}

static tsvm_status *name_after_steps(tsvm_optimiser *opt, tsvm_node *node,
                                     const tsvm_fusion_group *run) {
    char later[TSVM_MAX_STEPS * 32] = "";
    for (size_t i = 1, length = 0; i < run->count && length < sizeof later; i++) {
        const char *name = run->nodes[i]->op->schema.name;
        length +=
            (size_t)snprintf(later + length, sizeof later - length, "+%s", strrchr(name, ':') + 1);
    }
    return tsvm_rename_node(opt, node, run->nodes[0]->op->schema.name, later);
}

tsvm_status *tsvm_record_steps(const tsvm_fusion_group *run, tsvm_plan *plan,
                               tsvm_ssa *const *inputs, size_t count) {
    TSVM_TRY(TSVM_RESERVE(&plan->steps, run->count));
    for (size_t i = 0; i < run->count; i++) {
        const tsvm_node *node = run->nodes[i];
        tsvm_step *step = &plan->steps.items[plan->steps.count++];
        *step = (tsvm_step){node->op, .site = node->site};
        for (uint32_t a = 0; a < node->input_count; a++)
            record_argument(run, inputs, count, tsvm_input(node, a), step);
    }
    return NULL;
}

tsvm_status *tsvm_fuse_run(tsvm_optimiser *opt, const tsvm_fusion_group *run, tsvm_plan *plan,
                           const char *full_name, tsvm_ssa *const *inputs, size_t count,
                           tsvm_site site) {
    TSVM_TRY(tsvm_record_steps(run, plan, inputs, count));
    tsvm_ssa *fused;
    TSVM_TRY(tsvm_emit(opt, tsvm_last_of(run), full_name, inputs, count, &fused));
    fused->node->site = site;
    TSVM_TRY(name_after_steps(opt, fused->node, run));
    tsvm_replace_uses(tsvm_last_of(run)->outputs, fused);
    for (size_t i = run->count; i > 0; i--)
        tsvm_remove(opt, run->nodes[i - 1]);
    return NULL;
}
