/* Replaces a call with the canonical form that its row gives, as in "aten::softmax.int($0, $1)". */
#include <stdlib.h>

#include "loader/passes/canonical/canonical.h"

enum { LONGEST_NAME = 63, MOST_ARGUMENTS = 12 };

/* What the form leaves out must ask for nothing. A required int only restates a size. */
static bool can_omit(const tsvm_optimiser *opt, const tsvm_node *node, uint32_t at) {
    const tsvm_value *constant = tsvm_constant_of(tsvm_input(node, at));
    if (constant && constant->kind == TSVM_DEVICE)
        return constant->device.kind == TSVM_CPU && !opt->exec->settings->backend;
    return node->op->schema.arguments[at].type->kind == TSVM_TYPE_INT ||
           tsvm_lacks_input(node, at) || tsvm_is_constant_int(tsvm_input(node, at), 0);
}

static bool form_applies(const tsvm_optimiser *opt, const tsvm_node *node) {
    uint64_t named = 0;
    for (char *at = strchr(node->op->row->canonical, '$'); at; at = strchr(at, '$')) {
        long position = strtol(at + 1, &at, 10);
        tsvm_type_kind kind = tsvm_input(node, position)->type->kind;
        if (*at == '!' && (kind == TSVM_TYPE_NONE || kind == TSVM_TYPE_OPTIONAL))
            return false;
        named |= 1ULL << position;
    }
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!(named >> i & 1) && !can_omit(opt, node, i))
            return false;
    for (uint32_t i = 1; i < node->output_count; i++)
        if (node->outputs[i].uses)
            return false;
    return true;
}

/* Reads an argument, a bool, an int or a call, and moves *text past it. */
static tsvm_status *emit_form(tsvm_optimiser *opt, tsvm_node *node, const char **text,
                              tsvm_ssa **out) {
    const char *start = *text;
    size_t length = strcspn(start, "(,)");
    *text += length;
    if (*start == '$') {
        *out = tsvm_input(node, strtol(start + 1, NULL, 10));
        return NULL;
    }
    if (**text != '(') {
        bool is_bool = *start == 'T' || *start == 'F';
        return tsvm_emit_constant(
            opt, node, is_bool ? tsvm_of_bool(*start == 'T') : tsvm_of_int(strtol(start, NULL, 10)),
            out);
    }
    char name[LONGEST_NAME + 1] = "";
    tsvm_ssa *inputs[MOST_ARGUMENTS];
    size_t count = 0;
    memcpy(name, start, tsvm_min(length, LONGEST_NAME));
    while (**text != ')' && count < MOST_ARGUMENTS) {
        *text += 1 + strspn(*text + 1, " ");
        TSVM_TRY(emit_form(opt, node, text, &inputs[count++]));
    }
    ++*text;
    return tsvm_emit_call(opt, node, name, inputs, count, out);
}

tsvm_status *tsvm_respell(tsvm_canonicaliser *c, tsvm_node *node) {
    const char *form = node->op->row->canonical;
    const tsvm_node *previous = node->previous;
    tsvm_ssa *value;
    if (!form_applies(c->opt, node))
        return NULL;
    TSVM_TRY(emit_form(c->opt, node, &form, &value));
    for (tsvm_node *added = node->previous; added != previous; added = added->previous) {
        if (added->kind != TSVM_NODE_OPERATOR)
            continue;
        tsvm_ssa_copy_type(added->outputs, node->outputs);
        TSVM_TRY(tsvm_rename_node(c->opt, added, "", node->op->schema.name));
    }
    return tsvm_supersede(c, node, value);
}
