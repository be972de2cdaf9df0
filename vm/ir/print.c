/* Graphs as text. */
#include "vm/ir/program.h"

const char *const tsvm_node_kind_names[] = {
    [TSVM_NODE_CONSTANT] = "constant",
    [TSVM_NODE_GLOBAL] = "global",
    [TSVM_NODE_PLACEHOLDER] = "placeholder",
    [TSVM_NODE_OPERATOR] = "operator",
    [TSVM_NODE_UNSUPPORTED] = "unsupported",
    [TSVM_NODE_CALL] = "call",
    [TSVM_NODE_CALL_METHOD] = "call_method",
    [TSVM_NODE_FORK] = "fork",
    [TSVM_NODE_AWAITABLE] = "awaitable",
    [TSVM_NODE_WAIT] = "wait",
    [TSVM_NODE_GUARD] = "guard",
    [TSVM_NODE_UNGUARD] = "unguard",
    [TSVM_NODE_NEW_OBJECT] = "new_object",
    [TSVM_NODE_GET_ATTR] = "get_attribute",
    [TSVM_NODE_SET_ATTR] = "set_attribute",
    [TSVM_NODE_TUPLE] = "tuple",
    [TSVM_NODE_LIST] = "list",
    [TSVM_NODE_DICT] = "dict",
    [TSVM_NODE_UNPACK] = "unpack",
    [TSVM_NODE_TUPLE_ITEM] = "tuple_item",
    [TSVM_NODE_CAST] = "cast",
    [TSVM_NODE_IS_INSTANCE] = "is_instance",
    [TSVM_NODE_IF] = "if",
    [TSVM_NODE_LOOP] = "loop",
    [TSVM_NODE_YIELD] = "yield",
};

static void add_definitions(tsvm_text *text, const tsvm_ssa *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        tsvm_text_printf(text, "%s%%%u: %s", i ? ", " : "", values[i].id,
                         values[i].type ? tsvm_show_type(values[i].type).text : "?");
}

static void add_field(tsvm_text *text, const tsvm_node *node) {
    switch (node->kind) {
    case TSVM_NODE_CONSTANT:
        tsvm_text_add(text, " ", 1);
        tsvm_text_add_brief(text, node->constant);
        break;
    case TSVM_NODE_OPERATOR:
        tsvm_text_printf(text, "%s", node->op->schema.full_name);
        break;
    case TSVM_NODE_UNSUPPORTED:
    case TSVM_NODE_CALL_METHOD:
        tsvm_text_printf(text, " \"%s\"", node->name);
        break;
    case TSVM_NODE_CALL:
    case TSVM_NODE_FORK:
    case TSVM_NODE_AWAITABLE:
    case TSVM_NODE_GUARD:
        tsvm_text_printf(text, " %s", node->callee->name);
        break;
    case TSVM_NODE_GLOBAL:
    case TSVM_NODE_GET_ATTR:
    case TSVM_NODE_SET_ATTR:
    case TSVM_NODE_TUPLE_ITEM:
        tsvm_text_printf(text, " %u", node->index);
        break;
    case TSVM_NODE_IS_INSTANCE:
        tsvm_text_printf(text, " %s", tsvm_show_type(node->tested).text);
        break;
    default:
        break;
    }
}

static void add_block(tsvm_text *text, const tsvm_block *block, int indent) {
    tsvm_text_printf(text, "%*sblock(", indent, "");
    add_definitions(text, block->parameters, block->parameter_count);
    tsvm_text_printf(text, "):\n");
    for (const tsvm_node *node = block->first; node; node = node->next) {
        tsvm_text_printf(text, "%*s", indent + 2, "");
        add_definitions(text, node->outputs, node->output_count);
        tsvm_text_printf(text, "%s%s", node->output_count ? " = " : "",
                         node->kind == TSVM_NODE_OPERATOR ? "" : tsvm_node_kind_names[node->kind]);
        add_field(text, node);
        for (size_t i = 0; i < node->input_count; i++)
            tsvm_text_printf(text, "%s%%%u", i ? ", " : "(", tsvm_input(node, i)->id);
        tsvm_text_printf(text, "%s\n", node->input_count ? ")" : "");
        for (int b = 0; b < tsvm_block_count(node); b++)
            add_block(text, node->blocks[b], indent + 4);
    }
}

void tsvm_text_add_graph(tsvm_text *text, const tsvm_graph *graph) {
    add_block(text, graph->body, 0);
}
