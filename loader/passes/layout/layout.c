/* Keeps the results of convolutions channels-last, for as long as no operator can tell.
 *
 * Such a value gets a flag, as ops/library/fused/layout.h describes. Flags are values too, since
 * PyTorch's strides depend on those of the model's input. A user that could see the strides gets a
 * copy with PyTorch's. Within one network all values share one flag, so the cost is one test at its
 * start. A value whose strides nothing can tell needs neither test nor copy: its flag is true. */
#include "ops/library/fused/layout.h"

#include "loader/passes/fuse/levels.h"
#include "loader/passes/layout/exposure.h"

/* Views of views are followed this far. */
enum { DEEPEST_VIEW = 6 };

typedef struct {
    tsvm_ssa *flag;      /* NULL where the strides are always PyTorch's */
    tsvm_ssa *row_major; /* for such a value, a test that was already made */
} layout_facts;

typedef struct {
    tsvm_optimiser *opt;
    layout_facts *facts; /* for the values that the pass started with */
    uint32_t count;
    tsvm_exposures exposures;
    tsvm_ssa *always; /* the constant true; later passes compare flags by identity */
} layout;

/* Whether no strides matter at the node, on either side. */
static bool is_unexposed(const layout *l, const tsvm_node *node) {
    return tsvm_exposure_of(&l->exposures, node->outputs) == TSVM_EXPOSES_ELEMENTS &&
           tsvm_exposure_by(&l->exposures, node->inputs) == TSVM_EXPOSES_ELEMENTS;
}

static tsvm_ssa *flag_of(const layout *l, const tsvm_ssa *value) {
    return value->id < l->count ? l->facts[value->id].flag : NULL;
}

/* The operands whose strides choose those of the result. */
static bool is_operand(const tsvm_ssa *value) {
    return tsvm_is_tensor(value) && !tsvm_constant_of(value);
}

/* Whether the node's other inputs leave the choice of strides to its operands. */
static bool has_plain_inputs(const tsvm_node *node, uint32_t first) {
    for (uint32_t i = first; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        const tsvm_value *constant = tsvm_constant_of(input);
        if (constant ? constant->kind == TSVM_TENSOR && !tsvm_is_row_major(constant->tensor)
                     : input->type->kind == TSVM_TYPE_OPTIONAL)
            return false;
    }
    return true;
}

static bool may_go_channels_last(const tsvm_node *node) {
    const tsvm_value *residual = tsvm_constant_of(tsvm_input(node, TSVM_PRODUCT_RESIDUAL));
    return (tsvm_plan_of_conv(node)->convolution.weight_is_channels_last ||
            !tsvm_weight_suggests_channels_last(tsvm_weight_of_conv(node))) &&
           (!residual || residual->kind != TSVM_TENSOR || tsvm_is_row_major(residual->tensor)) &&
           !tsvm_constant_of(tsvm_input(node, TSVM_PRODUCT_INPUT));
}

static bool takes_any_strides(const layout *l, const tsvm_use *use, int depth);

static bool all_take_any_strides(const layout *l, const tsvm_node *node, int depth) {
    for (uint32_t i = 0; i < node->output_count; i++)
        for (const tsvm_use *use = node->outputs[i].uses; use; use = use->next)
            if (depth == DEEPEST_VIEW || !takes_any_strides(l, use, depth + 1))
                return false;
    return true;
}

/* A view can't be restored, so all that use it must take it as it is, and only read it. */
static bool takes_any_strides(const layout *l, const tsvm_use *use, int depth) {
    const tsvm_node *user = use->user;
    const tsvm_op_def *row = tsvm_row_of(user);
    if (tsvm_exposure_by(&l->exposures, use) == TSVM_EXPOSES_ELEMENTS)
        return true;
    if (!tsvm_is_tensor(use->value))
        return user->kind == TSVM_NODE_UNPACK && all_take_any_strides(l, user, depth);
    if (user->kind == TSVM_NODE_LIST)
        return tsvm_role_of(tsvm_only_user(user->outputs)) == TSVM_IS_CAT &&
               tsvm_can_delay(user, tsvm_only_user(user->outputs)) && has_plain_inputs(user, 0);
    if (tsvm_is_fused_conv(user))
        return may_go_channels_last(user);
    if (row->layout == TSVM_LAYOUT_NARROWS)
        return use == user->inputs && all_take_any_strides(l, user, depth);
    if (row->layout != TSVM_LAYOUT_FOLLOWS)
        return tsvm_role_is_question(row->role);
    if (user->op->written && use == user->inputs)
        return depth == 0 && tsvm_only_user(use->value) && tsvm_block_of(use->value) == user->block;
    bool is_fresh = row->role == TSVM_TAKES_LAYOUT_FLAG || tsvm_gives_fresh_results(user);
    return user->op->written || (is_fresh && tsvm_is_pure(user) && has_plain_inputs(user, 0));
}

static tsvm_status *emit_restore(const layout *l, tsvm_node *before, tsvm_ssa *value,
                                 tsvm_ssa *may_stay, tsvm_ssa **out) {
    if (!may_stay)
        TSVM_TRY(tsvm_emit_constant(l->opt, before, tsvm_of_bool(false), &may_stay));
    tsvm_ssa *inputs[] = {value, flag_of(l, value), may_stay};
    TSVM_TRY(tsvm_emit(l->opt, before, "tsvm::restore", inputs, 3, out));
    const tsvm_node *maker = value->node;
    return tsvm_rename_node(l->opt, (*out)->node, "layout copy after ",
                            maker->kind == TSVM_NODE_OPERATOR ? maker->op->schema.name : "a split");
}

/* Flags a node's result, and hands a restored copy to the users that need one. */
static tsvm_status *publish(const layout *l, tsvm_ssa *value, tsvm_ssa *flag) {
    l->facts[value->id].flag = flag;
    bool is_needed = false;
    for (const tsvm_use *use = value->uses; use && !is_needed; use = use->next)
        is_needed = !takes_any_strides(l, use, 0);
    if (!is_needed)
        return NULL;
    /* A write must reach every user, so then they all take the copy. */
    bool is_for_all = tsvm_effects_on(l->opt, value) & TSVM_CHANGED;
    tsvm_ssa *restored;
    TSVM_TRY(emit_restore(l, value->node->next, value, NULL, &restored));
    restored->node->site = value->node->site;
    for (tsvm_use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (use->user != restored->node && (is_for_all || !takes_any_strides(l, use, 0)))
            tsvm_use_set(use, restored);
    }
    return NULL;
}

/* The flag of any operand: for one with PyTorch's strides, whether those are row-major. */
static tsvm_status *find_flag(const layout *l, tsvm_node *before, tsvm_ssa *value, tsvm_ssa **out) {
    *out = flag_of(l, value);
    if (*out)
        return NULL;
    layout_facts *facts = value->id < l->count ? &l->facts[value->id] : NULL;
    if (facts && facts->row_major && tsvm_block_of(facts->row_major) == before->block &&
        !(tsvm_effects_on(l->opt, value) & TSVM_RESHAPED)) {
        *out = facts->row_major;
        return NULL;
    }
    TSVM_TRY(tsvm_emit(l->opt, before, "tsvm::is_row_major", &value, 1, out));
    TSVM_TRY(tsvm_rename_node(l->opt, (*out)->node, "", "layout test"));
    if (facts)
        facts->row_major = *out;
    return NULL;
}

/* The result's flag is true where all the operands' are. Otherwise each gets PyTorch's strides. */
static tsvm_status *merge_flags(const layout *l, tsvm_node *node, uint32_t first, tsvm_ssa **out) {
    *out = is_unexposed(l, node) ? l->always : NULL;
    if (*out)
        return NULL;
    for (uint32_t i = first; i < node->input_count; i++) {
        tsvm_ssa *pair[2] = {*out};
        if (!is_operand(tsvm_input(node, i)))
            continue;
        TSVM_TRY(find_flag(l, node, tsvm_input(node, i), &pair[1]));
        if (!pair[0] || tsvm_is_constant_int(pair[0], true))
            *out = pair[1];
        else if (pair[0] != pair[1] && !tsvm_is_constant_int(pair[1], true))
            TSVM_TRY(tsvm_emit(l->opt, node, "aten::__and__.bool", pair, 2, out));
    }
    if (!*out)
        *out = l->always;
    for (uint32_t i = first; i < node->input_count && !tsvm_is_constant_int(*out, true); i++) {
        tsvm_ssa *operand = tsvm_input(node, i), *flag = flag_of(l, operand), *restored;
        if (!flag || flag == *out)
            continue;
        TSVM_TRY(emit_restore(l, node, operand, *out, &restored));
        tsvm_use_set(&node->inputs[i], restored);
    }
    return NULL;
}

static bool has_flagged_input(const layout *l, const tsvm_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        if (flag_of(l, tsvm_input(node, i)))
            return true;
    return false;
}

/* For an operator whose last argument is `channels_last`. */
static tsvm_status *pass_flag(const layout *l, tsvm_node *node, uint32_t first_operand) {
    tsvm_ssa *flag;
    TSVM_TRY(merge_flags(l, node, first_operand, &flag));
    tsvm_use_set(&node->inputs[node->input_count - 1], flag);
    return publish(l, node->outputs, flag);
}

static tsvm_status *flag_cat(const layout *l, tsvm_node *cat, tsvm_ssa *flag) {
    if (!tsvm_is_constant_int(tsvm_input(cat, 1), 1))
        return publish(l, cat->outputs, flag);
    const tsvm_operator *op;
    tsvm_ssa *inputs[4] = {tsvm_input(cat, 0), [3] = flag};
    TSVM_TRY(tsvm_registry_find_for_pass(l->opt->registry, "tsvm::cat_channels", &op));
    TSVM_TRY(tsvm_emit_constant(l->opt, cat, tsvm_of_int(0), &inputs[1]));
    TSVM_TRY(tsvm_emit_constant(l->opt, cat, tsvm_of_bool(false), &inputs[2]));
    TSVM_TRY(tsvm_node_set_inputs(l->opt->unit->graph, cat, inputs, 4));
    const char *name = cat->op->schema.name;
    cat->op = op;
    TSVM_TRY(tsvm_rename_node(l->opt, cat, "", name));
    return publish(l, cat->outputs, flag);
}

/* A transposition alone may be of a sparse tensor, which can't be made contiguous. */
static bool is_rearranged(const tsvm_ssa *value) {
    if (tsvm_role_of(value->node) == TSVM_IS_TRANSPOSE) {
        const tsvm_op_def *source = tsvm_row_of(tsvm_input(value->node, 0)->node);
        return tsvm_role_is_reshape(source->role) || source->layout == TSVM_LAYOUT_PASSES_ON;
    }
    return tsvm_role_of(value->node) == TSVM_IS_PERMUTE ||
           tsvm_role_of(value->node) == TSVM_IS_RESHAPE;
}

/* A sum keeps the strides of its first term, so those of a transposed input would last through all
 * of a transformer's layers, and each would copy it for its norm. */
static tsvm_status *straighten_residual(const layout *l, tsvm_node *linear) {
    tsvm_ssa *residual = tsvm_input(linear, TSVM_PRODUCT_RESIDUAL), *inputs[2] = {residual}, *copy;
    if (!is_rearranged(residual) || tsvm_effects_on(l->opt, residual) & TSVM_CHANGED ||
        tsvm_exposure_of(&l->exposures, residual) != TSVM_EXPOSES_ELEMENTS)
        return NULL;
    tsvm_node *after = residual->node->next;
    TSVM_TRY(tsvm_emit_constant(l->opt, after, tsvm_of_int(0), &inputs[1]));
    TSVM_TRY(tsvm_emit(l->opt, after, "aten::contiguous", inputs, 2, &copy));
    copy->node->site = residual->node->site;
    tsvm_replace_uses(residual, copy);
    tsvm_use_set(copy->node->inputs, residual);
    return NULL;
}

/* PyTorch's own gives a contiguous result, whatever its input. */
static tsvm_status *let_instance_norm_follow(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    enum { RUNNING_MEAN = 3, RUNNING_VARIANCE, USES_OWN, CHANNELS_LAST = 8 };
    (void)context;
    if (tsvm_role_of(node) != TSVM_IS_INSTANCE_NORM ||
        !tsvm_is_fused_conv(tsvm_input(node, 0)->node) || !tsvm_lacks_input(node, RUNNING_MEAN) ||
        !tsvm_lacks_input(node, RUNNING_VARIANCE) ||
        !tsvm_is_constant_int(tsvm_input(node, USES_OWN), true))
        return NULL;
    const char *name = node->op->schema.name;
    tsvm_ssa *flag;
    TSVM_TRY(tsvm_emit_constant(opt, node, tsvm_of_bool(false), &flag));
    tsvm_use_set(&node->inputs[CHANNELS_LAST], flag);
    TSVM_TRY(tsvm_registry_find_for_pass(opt->registry, "tsvm::instance_norm", &node->op));
    return tsvm_rename_node(opt, node, "", name);
}

static tsvm_status *visit_node(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)opt;
    const layout *l = context;
    const tsvm_op_def *row = tsvm_row_of(node);
    if (tsvm_is_fused_conv(node) && may_go_channels_last(node)) {
        /* In one dimension PyTorch's result is contiguous, whatever the input. */
        bool is_1d = tsvm_weight_of_conv(node)->rank == 3;
        return pass_flag(l, node, is_1d ? TSVM_PRODUCT_RESIDUAL : TSVM_PRODUCT_INPUT);
    }
    if (row->role == TSVM_TAKES_LAYOUT_FLAG &&
        tsvm_quantised_plan_of(node, TSVM_INTEGER_PLAN, &tsvm_integer_plan_class)) {
        bool is_1d = tsvm_constant_of(tsvm_input(node, TSVM_INTEGER_WEIGHT))->tensor->rank == 3;
        return has_plain_inputs(node, 0)
                   ? pass_flag(l, node, is_1d ? TSVM_INTEGER_RESIDUAL : TSVM_INTEGER_INPUT)
                   : NULL;
    }
    if (row->role == TSVM_IS_FUSED_LINEAR)
        return straighten_residual(l, node);
    if (!has_flagged_input(l, node))
        return NULL;
    tsvm_ssa *flag = flag_of(l, tsvm_input(node, 0));
    if (node->kind == TSVM_NODE_LIST)
        return merge_flags(l, node, 0, &l->facts[node->outputs->id].flag);
    if (node->kind == TSVM_NODE_UNPACK || row->layout == TSVM_LAYOUT_NARROWS) {
        for (uint32_t i = 0; i < node->output_count; i++)
            l->facts[node->outputs[i].id].flag = flag;
        return NULL;
    }
    if (row->layout != TSVM_LAYOUT_FOLLOWS)
        return NULL;
    if (row->role == TSVM_IS_CAT)
        return flag_cat(l, node, flag);
    if (row->role == TSVM_TAKES_LAYOUT_FLAG)
        return pass_flag(l, node, 0);
    if (!node->op->written)
        TSVM_TRY(merge_flags(l, node, 0, &flag));
    return flag ? publish(l, node->outputs, flag) : NULL;
}

static tsvm_status *choose_layouts(layout *l) {
    tsvm_optimiser *opt = l->opt;
    tsvm_graph *graph = opt->unit->graph;
    TSVM_TRY(tsvm_visit_nodes(opt, graph->body, let_instance_norm_follow, NULL));
    TSVM_TRY(tsvm_emit_constant(opt, graph->body->first, tsvm_of_bool(true), &l->always));
    l->count = graph->value_count;
    TSVM_TRY(tsvm_alloc_zeroed(l->count, sizeof *l->facts, &l->facts));
    TSVM_TRY(tsvm_find_exposures(opt, &l->exposures));
    return tsvm_visit_nodes(opt, graph->body, visit_node, l);
}

tsvm_status *tsvm_choose_layouts(tsvm_optimiser *opt) {
    layout l = {opt};
    tsvm_status *status = choose_layouts(&l);
    tsvm_free(l.facts);
    tsvm_free(l.exposures.by_value);
    return status;
}
