/* Names the submodule that a call runs, as a path from the caller's own module. An error joins the
 * paths of its calls: see tsvm_program_note_layer. */
#include "loader/script/lower.h"

/* The position of the module that a function works for: `self`, or a hook's or a closure's first
 * module. -1 where it has none. */
static int64_t find_module(const tsvm_function *function) {
    for (uint32_t at = 0; at < function->parameter_count; at++) {
        const tsvm_class *class_of = function->parameters[at].type->class_of;
        if (class_of &&
            (class_of->kind == TSVM_CLASS_MODULE || class_of->kind == TSVM_CLASS_INTERFACE))
            return at;
    }
    return -1;
}

/* The container of `modules[key]`, which is lowered as an item of all its children; or NULL. */
static const tsvm_ssa *indexed_container(const tsvm_node *node) {
    if (!node || node->kind != TSVM_NODE_OPERATOR || node->op->row->role != TSVM_IS_GET_ITEM)
        return NULL;
    const tsvm_node *all = tsvm_input(node, 0)->node;
    if (!all || (all->kind != TSVM_NODE_LIST && all->kind != TSVM_NODE_DICT) || !all->input_count)
        return NULL;
    const tsvm_node *last = tsvm_input(all, all->input_count - 1)->node;
    return last && last->kind == TSVM_NODE_GET_ATTR ? tsvm_input(last, 0) : NULL;
}

/* Puts a dot before each part. What is known only when the model runs is shown as "*". */
static void add_path(tsvm_text *path, const tsvm_ssa *module, const tsvm_ssa *own, int depth) {
    if (module == own)
        return;
    const tsvm_node *node = depth < TSVM_MAX_NESTING ? module->node : NULL;
    if (node && node->kind == TSVM_NODE_CAST) {
        add_path(path, tsvm_input(node, 0), own, depth + 1);
    } else if (node && node->kind == TSVM_NODE_GET_ATTR) {
        const tsvm_ssa *parent = tsvm_input(node, 0);
        add_path(path, parent, own, depth + 1);
        tsvm_text_printf(path, ".%.100s",
                         parent->type->class_of->attributes.items[node->index].name.string->bytes);
    } else {
        if (indexed_container(node))
            add_path(path, indexed_container(node), own, depth + 1);
        tsvm_text_add(path, ".*", 2);
    }
}

static tsvm_status *give_layer(tsvm_lowering *l, tsvm_node *call, tsvm_text *path) {
    tsvm_program *program = l->script->program;
    TSVM_TRY(tsvm_text_check(path));
    if (!path->length || !call->site)
        return NULL;
    tsvm_site_entry entry = program->sites.items[call->site - 1];
    TSVM_TRY(tsvm_script_spend(l->script, path->length / 8));
    TSVM_TRY(tsvm_arena_string(&program->arena, path->bytes + 1, path->length - 1, &entry.layer));
    return tsvm_program_add_site(program, entry, &call->site);
}

tsvm_status *tsvm_lower_layer(tsvm_lowering *l, tsvm_node *call, const tsvm_function *callee) {
    int64_t theirs = find_module(callee), ours = find_module(l->function);
    tsvm_text path = {0};
    if (theirs >= 0)
        add_path(&path, tsvm_input(call, (size_t)theirs),
                 ours < 0 ? NULL : &l->at.graph->body->parameters[ours], 0);
    tsvm_status *status = give_layer(l, call, &path);
    tsvm_text_free(&path);
    return status;
}
