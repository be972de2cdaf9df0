/* Finds the calls that will be refused, from their rows and from what is known of their arguments,
 * so that inspection can list them beside the operators that are missing. */
#include "loader/passes/simplify/simplify.h"

/* 0 where nothing is known. */
static tsvm_dtype_set possible_dtypes(const tsvm_simplifier *s, const tsvm_ssa *value) {
    if (!tsvm_is_tensor(value))
        return 0;
    tsvm_dtype dtype = tsvm_dtype_of(s, value);
    return dtype >= 0                        ? TSVM_ONLY(dtype)
           : tsvm_is_known_complex(s, value) ? TSVM_COMPLEX_DTYPES
                                             : 0;
}

static tsvm_status *check_combination(const tsvm_simplifier *s, const tsvm_node *node) {
    tsvm_value args[TSVM_MAX_ARGUMENTS];
    for (uint32_t i = 0; i < node->op->schema.argument_count; i++) {
        const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, i));
        args[i] = constant ? *constant : (tsvm_value){TSVM_UNSET};
    }
    bool is_complex = possible_dtypes(s, tsvm_input(node, 0)) & TSVM_COMPLEX_DTYPES;
    const char *what = node->op->row->refusal(args, is_complex);
    return what ? tsvm_error(TSVM_ERR_UNSUPPORTED, "%s is not supported for %s",
                             node->op->schema.name, what)
                : NULL;
}

static tsvm_status *check_call(const tsvm_simplifier *s, const tsvm_node *node) {
    const tsvm_operator *op = node->op;
    for (uint32_t i = 0; i < op->schema.argument_count; i++) {
        const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, i));
        tsvm_dtype_set dtypes = possible_dtypes(s, tsvm_input(node, i));
        if (constant && (op->checked >> i & 1 || op->schema.arguments[i].marks & TSVM_ARG_DTYPE))
            TSVM_TRY(tsvm_op_check_argument(op, i, *constant));
        else if (dtypes)
            TSVM_TRY(tsvm_op_check_dtypes(op, i, dtypes));
    }
    return op->row->refusal ? check_combination(s, node) : NULL;
}

static tsvm_status *note_refusal(const tsvm_simplifier *s, const tsvm_node *node) {
    tsvm_status *refusal = check_call(s, node);
    if (!refusal || tsvm_status_is_fatal(refusal))
        return refusal;
    tsvm_program *program = s->opt->program;
    tsvm_refusal found = {tsvm_status_message(refusal), node->site};
    tsvm_status *status =
        tsvm_arena_string(&program->arena, found.message, strlen(found.message), &found.message);
    tsvm_status_free(refusal);
    return status ? status : TSVM_PUSH(&program->refusals, found);
}

static tsvm_status *find_in_block(tsvm_simplifier *s, const tsvm_block *block) {
    for (tsvm_node *node = block->first; node; node = node->next) {
        if (node->kind == TSVM_NODE_OPERATOR && !node->op->custom)
            TSVM_TRY(note_refusal(s, node));
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(find_in_block(s, node->blocks[b]));
        TSVM_TRY(tsvm_infer(s, node));
    }
    return NULL;
}

/* A traced model may be given other dtypes than its examples had, so no rewrite may assume them. */
static void assume_examples(tsvm_simplifier *s) {
    const tsvm_unit *unit = s->opt->unit;
    for (uint32_t i = 0; i < unit->function->parameter_count; i++) {
        const tsvm_input_spec *spec = unit->function->parameters[i].spec;
        if (spec && spec->kind == TSVM_TENSOR)
            tsvm_facts_of(s, &unit->graph->body->parameters[i])->dtype_plus_one =
                (int8_t)(spec->dtype + 1);
    }
}

tsvm_status *tsvm_find_refusals(tsvm_optimiser *opt) {
    tsvm_simplifier s = {opt};
    const tsvm_graph *graph = opt->unit->graph;
    TSVM_TRY(tsvm_alloc_zeroed(graph->value_count + 1, sizeof *s.facts.items, &s.facts.items));
    assume_examples(&s);
    tsvm_status *status = find_in_block(&s, graph->body);
    tsvm_free(s.facts.items);
    tsvm_free(s.checked.items);
    return status;
}
