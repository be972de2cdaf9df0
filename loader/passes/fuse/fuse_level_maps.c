/* Keeps what lies between integer products in bytes. With Q for quantise and DQ for dequantise:
 *
 *     Q([clamp](DQ a + DQ b)), and the same for *     one map of levels
 *     Q(f(DQ x)), for elementwise operators f         a table of 256 levels
 *     Q(cat(DQ a, DQ b...))                           a cat of such tables' results
 *
 * A table that changes nothing is then dropped, as between PT2E's views and max pools. */
#include "loader/passes/fuse/levels.h"
#include "ops/compute/portable/quantised.h"

enum { LEVEL_COUNT = 256 };

static tsvm_status *emit_map(tsvm_optimiser *opt, tsvm_node *node, const tsvm_level_plan *plan,
                             const tsvm_dequantised *a, const tsvm_dequantised *b,
                             const tsvm_node *shown) {
    tsvm_ssa *inputs[3];
    TSVM_TRY(tsvm_emit_levels(opt, node, a, &inputs[0]));
    TSVM_TRY(b ? tsvm_emit_levels(opt, node, b, &inputs[1])
               : tsvm_emit_constant(opt, node, tsvm_none(), &inputs[1]));
    TSVM_TRY(tsvm_emit_quantised_plan(opt, node, &tsvm_level_plan_class, plan, sizeof *plan,
                                      &inputs[2]));
    return tsvm_turn_into(opt, node, "tsvm::map_levels", inputs, 3, shown);
}

/* The nodes come before their users. */
static void remove_unused(tsvm_optimiser *opt, const tsvm_fusion_group *run) {
    for (size_t i = run->count; i-- > 0;)
        if (!run->nodes[i]->outputs->uses)
            tsvm_remove(opt, run->nodes[i]);
}

/* Whether nothing else sees the node's result, or what it writes. */
static bool is_private(const tsvm_node *node) {
    return node && node->kind == TSVM_NODE_OPERATOR && node->output_count == 1 &&
           tsvm_only_user(node->outputs) &&
           (!node->op->written || (node->op->written == 1 && tsvm_only_user(tsvm_input(node, 0))));
}

static tsvm_status *fuse_binary(tsvm_optimiser *opt, tsvm_node *quantise, tsvm_level_plan *plan) {
    tsvm_node *last = tsvm_input(quantise, 0)->node, *node = last;
    tsvm_activation clamp = {TSVM_ACT_CLAMP, -INFINITY, INFINITY};
    if (is_private(last) && tsvm_read_activation(last, &clamp))
        node = tsvm_input(last, 0)->node;
    bool is_add = tsvm_is_plain_add(node);
    if (clamp.kind != TSVM_ACT_CLAMP || !is_private(node) ||
        !(is_add || (tsvm_role_of(node) == TSVM_IS_MUL && node->input_count == 2)))
        return NULL;
    tsvm_dequantised terms[2];
    for (int i = 0; i < 2; i++) {
        if (!tsvm_read_dequantised(opt, tsvm_input(node, i), quantise, &terms[i]) ||
            !terms[i].has_levels || terms[i].dtype != plan->dtype)
            return NULL;
        plan->program.input[i] = terms[i].levels;
    }
    if (node->op->written && terms[0].move_count > 0)
        return NULL;
    plan->input_dtype = plan->dtype;
    plan->program.formula = is_add ? TSVM_LEVELS_ADD : TSVM_LEVELS_MUL;
    tsvm_clamp_levels(&plan->program.out, &clamp);
    TSVM_TRY(emit_map(opt, quantise, plan, &terms[0], &terms[1], node));
    remove_unused(opt, &(tsvm_fusion_group){{node, last}, 1 + (node != last)});
    return NULL;
}

/* Elementwise operators that read one dequantised tensor, and otherwise numbers. */
typedef struct {
    tsvm_optimiser *opt;
    const tsvm_node *quantise;
    const tsvm_ssa *source;
    tsvm_dequantised levels;
    tsvm_fusion_group run;
} function;

static size_t position_in(const tsvm_fusion_group *run, const tsvm_node *node) {
    size_t at = 0;
    while (at < run->count && run->nodes[at] != node)
        at++;
    return at;
}

static bool read_function(function *f, const tsvm_ssa *value, int depth) {
    tsvm_node *node = value->node;
    const tsvm_op_def *row = tsvm_row_of(node);
    if (value == f->source || position_in(&f->run, node) < f->run.count)
        return true;
    if (row->gives != TSVM_GIVES_BROADCAST || row->layout != TSVM_LAYOUT_FOLLOWS) {
        bool is_first = !f->source;
        f->source = value;
        return is_first && tsvm_read_dequantised(f->opt, value, f->quantise, &f->levels) &&
               f->levels.has_levels;
    }
    bool is_safe = node->op->written
                       ? is_private(node) && node->op->functional
                       : tsvm_is_pure(node) &&
                             (is_private(node) || !(tsvm_effects_on(f->opt, value) & TSVM_CHANGED));
    if (!is_safe || depth == TSVM_MAX_STEPS || node->output_count != 1 ||
        node->input_count > TSVM_MAX_STEP_ARGUMENTS || tsvm_constant_of(tsvm_input(node, 0)))
        return false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, i));
        if (constant ? constant->kind == TSVM_TENSOR && constant->tensor->rank > 0
                     : !read_function(f, tsvm_input(node, i), depth + 1))
            return false;
    }
    if (f->run.count == TSVM_MAX_STEPS ||
        (node->op->written && tsvm_input(node, 0) == f->source && f->levels.move_count > 0))
        return false;
    f->run.nodes[f->run.count++] = node;
    return true;
}

/* The result is held until the passes end, and is NULL where the node fails. */
static tsvm_status *try_node(tsvm_optimiser *opt, const tsvm_node *node, const tsvm_value *args,
                             const tsvm_tensor **out) {
    const tsvm_operator *op = node->op->functional ? node->op->functional : node->op;
    tsvm_value result;
    tsvm_status *status = tsvm_op_run(opt->exec, op, args, node->input_count, &result);
    *out = NULL;
    if (status && tsvm_status_is_fatal(status))
        return status;
    if (status) {
        tsvm_status_free(status);
        return NULL;
    }
    if (result.kind == TSVM_TENSOR && !result.tensor->storage->backend)
        *out = result.tensor;
    return tsvm_hold(opt, result);
}

/* results[0] stands for the source, and the others for the nodes of the run. */
static tsvm_status *run_node(const function *f, const tsvm_node *node, const tsvm_tensor **results,
                             const tsvm_tensor **out) {
    tsvm_value args[TSVM_MAX_STEP_ARGUMENTS];
    *out = NULL;
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, i));
        size_t at = position_in(&f->run, tsvm_input(node, i)->node);
        const tsvm_tensor *made = results[at < f->run.count ? 1 + at : 0];
        if (!constant && !made)
            return NULL;
        args[i] = constant ? *constant : tsvm_of_tensor(made);
    }
    return try_node(f->opt, node, args, out);
}

/* Runs the operators themselves on every level. */
static tsvm_status *fill_table(const function *f, tsvm_level_plan *plan, bool *done) {
    const tsvm_tensor *results[1 + TSVM_MAX_STEPS], *table;
    tsvm_tensor *values;
    TSVM_TRY(tsvm_tensor_new(TSVM_FLOAT32, 1, (int64_t[]){LEVEL_COUNT}, NULL, &values));
    TSVM_TRY(tsvm_hold(f->opt, tsvm_of_tensor(values)));
    for (int i = 0; i < LEVEL_COUNT; i++)
        ((float *)tsvm_data(values))[i] =
            tsvm_value_of_level(f->levels.dtype == TSVM_INT8 ? (int8_t)i : i, &f->levels.levels);
    results[0] = values;
    for (size_t i = 0; i < f->run.count; i++)
        TSVM_TRY(run_node(f, f->run.nodes[i], results, &results[1 + i]));
    TSVM_TRY(run_node(f, f->quantise, results, &table));
    *done = table && table->rank == 1 && table->size[0] == LEVEL_COUNT && table->stride[0] == 1;
    if (*done)
        memcpy(plan->program.table, tsvm_data(table), LEVEL_COUNT);
    plan->input_dtype = f->levels.dtype;
    plan->program.formula = TSVM_LEVELS_LOOK_UP;
    return NULL;
}

static tsvm_status *fuse_table(tsvm_optimiser *opt, tsvm_node *quantise, tsvm_level_plan *plan) {
    function f = {opt, quantise};
    bool done = read_function(&f, tsvm_input(quantise, 0), 0);
    if (done)
        TSVM_TRY(fill_table(&f, plan, &done));
    if (!done)
        return NULL;
    TSVM_TRY(emit_map(opt, quantise, plan, &f.levels, NULL,
                      f.run.count > 0 ? tsvm_last_of(&f.run) : quantise));
    remove_unused(opt, &f.run);
    return NULL;
}

static tsvm_status *fuse_cat(tsvm_optimiser *opt, tsvm_node *quantise, tsvm_level_plan *plan) {
    tsvm_node *cat = tsvm_input(quantise, 0)->node, *list = tsvm_input(cat, 0)->node, *made;
    if (!is_private(cat) || cat->op->written || cat->input_count != 2 || !list ||
        list->kind != TSVM_NODE_LIST || !tsvm_only_user(list->outputs))
        return NULL;
    tsvm_dequantised part;
    for (uint32_t i = 0; i < list->input_count; i++)
        if (!tsvm_read_dequantised(opt, tsvm_input(list, i), quantise, &part) || !part.has_levels)
            return NULL;
    tsvm_cursor at = tsvm_before(opt, quantise);
    tsvm_ssa **parts, **inputs;
    TSVM_TRY(tsvm_copy_inputs(opt, list, 0, &parts));
    TSVM_TRY(tsvm_copy_inputs(opt, quantise, 0, &inputs));
    for (uint32_t i = 0; i < list->input_count; i++) {
        inputs[0] = parts[i];
        TSVM_TRY(tsvm_add_operator(&at, &opt->program->arena, quantise->op, inputs,
                                   quantise->input_count, &made));
        TSVM_TRY(fuse_table(opt, made, plan));
        parts[i] = made->outputs;
    }
    TSVM_TRY(tsvm_node_add(&at, TSVM_NODE_LIST, parts, list->input_count, 1, &made));
    made->outputs->type = list->outputs->type;
    quantise->op = cat->op;
    quantise->site = cat->site;
    return tsvm_node_set_inputs(opt->unit->graph, quantise,
                                (tsvm_ssa *[]){made->outputs, tsvm_input(cat, 1)}, 2);
}

static tsvm_status *visit_quantise(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    if (tsvm_role_of(node) != TSVM_IS_QUANTISE)
        return NULL;
    tsvm_level_plan plan = {0};
    if (!tsvm_read_quantise(node, &plan.dtype, &plan.program.out))
        return NULL;
    *(bool *)context = true;
    if (tsvm_role_of(tsvm_input(node, 0)->node) == TSVM_IS_CAT)
        return fuse_cat(opt, node, &plan);
    TSVM_TRY(fuse_binary(opt, node, &plan));
    return tsvm_role_of(node) == TSVM_IS_QUANTISE ? fuse_table(opt, node, &plan) : NULL;
}

static bool changes_nothing(const tsvm_level_plan *plan) {
    bool same = plan->program.formula == TSVM_LEVELS_LOOK_UP && plan->dtype == plan->input_dtype;
    for (int i = 0; i < LEVEL_COUNT && same; i++)
        same = plan->program.table[i] == i;
    return same;
}

/* Whether the user makes something new of the elements, so that it can't tell them from a copy. */
static bool only_reads(const tsvm_node *user, const tsvm_node *copy) {
    if (user->kind == TSVM_NODE_LIST && tsvm_role_of(tsvm_only_user(user->outputs)) == TSVM_IS_CAT)
        user = tsvm_only_user(user->outputs);
    return user->kind == TSVM_NODE_OPERATOR && tsvm_is_pure(user) &&
           tsvm_gives_fresh_results(user) && !(user->op->flags & TSVM_OP_SEES_STORAGE) &&
           tsvm_is_tensor(user->outputs) && tsvm_can_delay(copy, user);
}

static tsvm_status *drop_identity(tsvm_optimiser *opt, tsvm_node *node, void *context) {
    (void)opt, (void)context;
    const tsvm_level_plan *plan = tsvm_quantised_plan_of(node, 2, &tsvm_level_plan_class);
    if (!plan || !changes_nothing(plan))
        return NULL;
    for (tsvm_use *use = node->outputs->uses, *next; use; use = next) {
        next = use->next;
        if (use->user->output_count == 1 && only_reads(use->user, node))
            tsvm_use_set(use, tsvm_input(node, 0));
    }
    return NULL;
}

tsvm_status *tsvm_fuse_level_maps(tsvm_optimiser *opt) {
    bool quantises = false;
    TSVM_TRY(tsvm_visit_nodes(opt, opt->unit->graph->body, visit_quantise, &quantises));
    return quantises ? tsvm_visit_nodes(opt, opt->unit->graph->body, drop_identity, NULL) : NULL;
}
