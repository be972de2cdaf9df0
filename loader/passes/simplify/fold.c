/* Constant folding, by the operators' own handlers. */
#include "loader/passes/simplify/simplify.h"
#include "vm/value/copy.h"
#include "vm/value/eviction.h"

enum {
    MOST_ARGUMENTS = 32,
    MOST_ELEMENTS_READ = 1 << 26,
    MOST_BYTES_IN_ONE_FOLD = 64 << 20,
    MOST_BYTES_FOLDED = 1 << 30,
    /* Larger results move to the load's own heap, so that they count against the host's limit. */
    MOST_BYTES_UNCOUNTED = 4 << 10,
};

/* One constant can stand for a new value only where nothing tells them apart. A view of a constant
 * was shared anyway. */
static bool outputs_may_be_shared(tsvm_optimiser *opt, const tsvm_node *node) {
    bool is_view = node->kind == TSVM_NODE_OPERATOR && node->output_count == 1 &&
                   tsvm_is_tensor(node->outputs) && node->op->schema.results[0].alias;
    for (uint32_t i = 0; i < node->output_count; i++) {
        const tsvm_ssa *output = &node->outputs[i];
        unsigned effects = tsvm_effects_on(opt, output);
        if (!tsvm_type_is_data(output->type) ||
            (effects & (is_view ? TSVM_CHANGED : TSVM_ANY_EFFECT)))
            return false;
    }
    return true;
}

static tsvm_status *fold_sequence(tsvm_optimiser *opt, tsvm_node *node) {
    tsvm_value sequence;
    bool is_list = node->kind == TSVM_NODE_LIST;
    TSVM_TRY((is_list ? tsvm_list_new : tsvm_tuple_new)(node->input_count, &sequence));
    if (is_list)
        sequence.list->type = node->outputs->type;
    for (uint32_t i = 0; i < node->input_count; i++)
        sequence.list->items[i] = tsvm_retain(*tsvm_constant_of(tsvm_input(node, i)));
    tsvm_status *status = tsvm_replace_with_constant(opt, node, sequence);
    tsvm_release(sequence);
    return status;
}

static bool reads_no_elements(const tsvm_node *node, const tsvm_value *args) {
    const tsvm_op_def *row = tsvm_row_of(node);
    switch (row->role) {
    case TSVM_IS_VIEW:
    case TSVM_IS_RESHAPE:
        return tsvm_is_contiguous(args[0].tensor);
    case TSVM_IS_T:
    case TSVM_IS_TRANSPOSE:
    case TSVM_IS_PERMUTE:
    case TSVM_IS_EXPAND:
    case TSVM_IS_SELECT:
    case TSVM_IS_ALIAS:
    case TSVM_IS_GET_ITEM:
    case TSVM_IS_LENGTH:
        return true;
    default:
        return tsvm_role_is_question(row->role) || row->layout == TSVM_LAYOUT_NARROWS;
    }
}

/* A narrow weight has elements only while it is pinned. */
static void for_each_storage(const tsvm_value *values, size_t count,
                             void (*visit)(const tsvm_storage *)) {
    for (size_t i = 0; i < count; i++) {
        size_t inner;
        const tsvm_value *children = tsvm_children(values[i], &inner);
        for_each_storage(children, inner, visit);
        if (values[i].kind == TSVM_TENSOR)
            visit(values[i].tensor->storage);
    }
}

/* Gives how many bytes the results hold. The heap's limit stops a fold before it takes more. */
static tsvm_status *run_bounded(tsvm_optimiser *opt, const tsvm_node *node, const tsvm_value *args,
                                tsvm_value *results, size_t *bytes) {
    size_t before = tsvm_heap_measure(opt->folding_heap).in_use;
    tsvm_heap *outer = tsvm_heap_enter(opt->folding_heap);
    bool pins = opt->program->narrow_storages.count > 0 && !reads_no_elements(node, args);
    for_each_storage(args, pins ? node->input_count : 0, tsvm_storage_pin);
    tsvm_status *status = tsvm_op_run(opt->exec, node->op, args, node->input_count, results);
    for_each_storage(args, pins ? node->input_count : 0, tsvm_storage_unpin);
    tsvm_heap_enter(outer);
    size_t after = tsvm_heap_measure(opt->folding_heap).in_use;
    *bytes = after > before ? after - before : 0;
    return status;
}

static tsvm_status *adopt_results(tsvm_optimiser *opt, tsvm_node *node, tsvm_value *results,
                                  size_t bytes) {
    tsvm_cursor at = tsvm_before(opt, node);
    for (uint32_t i = 0; i < node->output_count; i++)
        if (!tsvm_value_has_type(results[i], node->outputs[i].type) ||
            !tsvm_may_be_constant(results[i]))
            return NULL;
    for (uint32_t i = 0; i < node->output_count; i++) {
        tsvm_ssa *output = &node->outputs[i], *constant;
        tsvm_value result = results[i];
        if (bytes > MOST_BYTES_UNCOUNTED && tsvm_gives_fresh_results(node))
            TSVM_TRY(tsvm_copy_graph(results[i], TSVM_COPY_ALL, NULL, &result));
        else
            tsvm_retain(result);
        tsvm_mark_type(result, output->type);
        TSVM_TRY(tsvm_add_constant(&at, result, output->type, &constant));
        tsvm_replace_uses(output, constant);
    }
    opt->bytes_folded += bytes;
    tsvm_remove(opt, node);
    return NULL;
}

tsvm_status *tsvm_evaluate(tsvm_optimiser *opt, tsvm_node *node, const tsvm_value *args) {
    tsvm_value results[TSVM_MAX_RESULTS];
    size_t bytes;
    if (!outputs_may_be_shared(opt, node) || opt->bytes_folded > MOST_BYTES_FOLDED)
        return NULL;
    if (!opt->folding_heap)
        TSVM_TRY(tsvm_heap_new(false, MOST_BYTES_IN_ONE_FOLD, &opt->folding_heap));
    TSVM_TRY(tsvm_exec_poll(opt->exec));
    tsvm_status *status = run_bounded(opt, node, args, results, &bytes);
    if (status) {
        /* The node stays, and fails when it is reached, or has the memory that it needs then. */
        if (tsvm_status_is_fatal(status) && tsvm_status_code(status) != TSVM_ERR_MEMORY)
            return status;
        tsvm_status_free(status);
        return NULL;
    }
    status = adopt_results(opt, node, results, bytes);
    for (uint32_t i = 0; i < node->output_count; i++)
        tsvm_release(results[i]);
    return status;
}

static bool is_too_large(tsvm_value value) {
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++)
        if (children[i].kind == TSVM_TENSOR && is_too_large(children[i]))
            return true;
    return value.kind == TSVM_TENSOR && tsvm_numel(value.tensor) > MOST_ELEMENTS_READ;
}

/* With a GPU, constants move there after the passes. That would misplace a tensor that is made from
 * nothing, or sent to a device that the code names. */
static bool places_a_tensor(const tsvm_node *node, const tsvm_value *args) {
    bool reads_tensor = false, gives_tensor = false;
    for (uint32_t i = 0; i < node->input_count; i++) {
        if (args[i].kind == TSVM_DEVICE)
            return tsvm_type_is_mutable(node->outputs->type);
        reads_tensor |= args[i].kind == TSVM_TENSOR;
    }
    for (uint32_t i = 0; i < node->output_count; i++)
        gives_tensor |= tsvm_is_tensor(&node->outputs[i]);
    return gives_tensor && (!reads_tensor || tsvm_role_of(node) == TSVM_IS_TRANSFER);
}

tsvm_status *tsvm_fold(tsvm_simplifier *s, tsvm_node *node) {
    tsvm_optimiser *opt = s->opt;
    bool is_sequence = node->kind == TSVM_NODE_LIST || node->kind == TSVM_NODE_TUPLE;
    if (!is_sequence && node->kind != TSVM_NODE_OPERATOR)
        return NULL;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!tsvm_constant_of(tsvm_input(node, i)))
            return NULL;
    if (is_sequence)
        return outputs_may_be_shared(opt, node) ? fold_sequence(opt, node) : NULL;
    if (node->output_count == 0 || node->input_count > MOST_ARGUMENTS || !tsvm_is_pure(node))
        return NULL;
    if (tsvm_may_be_weight(node))
        return NULL;
    if (outputs_may_be_shared(opt, node))
        TSVM_TRY(tsvm_fold_narrow(opt, node));
    if (!node->block || tsvm_awaits_narrow_fold(opt, node))
        return NULL;
    tsvm_value args[MOST_ARGUMENTS];
    for (uint32_t i = 0; i < node->input_count; i++) {
        args[i] = *tsvm_constant_of(tsvm_input(node, i));
        if (is_too_large(args[i]) && tsvm_gives_fresh_results(node))
            return NULL;
    }
    if (opt->exec->settings->backend && places_a_tensor(node, args))
        return NULL;
    return tsvm_evaluate(opt, node, args);
}
