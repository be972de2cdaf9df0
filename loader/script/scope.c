/* The variables of one function. A block changes them in place and is then undone, so that it costs
 * only as much as it assigns, however many variables there are. */
#include "loader/script/lower.h"

tsvm_variable *tsvm_scope_find(const tsvm_lowering *l, tsvm_name name) {
    return tsvm_map_get(&l->variables, name.bytes, name.length);
}

tsvm_status *tsvm_scope_bind(tsvm_lowering *l, tsvm_name name, tsvm_meaning meaning) {
    tsvm_variable *variable = tsvm_scope_find(l, name);
    if (!variable) {
        TSVM_TRY(tsvm_arena_alloc(&l->scratch, 1, sizeof *variable, &variable));
        variable->name = name;
        TSVM_TRY(tsvm_map_put(&l->variables, name.bytes, name.length, variable));
    }
    TSVM_TRY(TSVM_PUSH(&l->history, (tsvm_change){variable, variable->meaning}));
    variable->meaning = meaning;
    return NULL;
}

static tsvm_status *reserve(tsvm_lowering *l, size_t count, tsvm_changes *out) {
    l->stamp++;
    out->count = 0;
    TSVM_TRY(tsvm_script_spend(l->script, count));
    return tsvm_arena_alloc(&l->scratch, count, sizeof *out->items, &out->items);
}

/* Lists a variable with its present meaning, the first time. With no items, it only counts. */
static void list_once(const tsvm_lowering *l, tsvm_variable *variable, tsvm_changes *list) {
    if (variable->stamp == l->stamp)
        return;
    variable->stamp = l->stamp;
    if (list->items)
        list->items[list->count] = (tsvm_change){variable, variable->meaning};
    list->count++;
}

tsvm_status *tsvm_scope_undo(tsvm_lowering *l, size_t mark, tsvm_changes *out) {
    TSVM_TRY(reserve(l, l->history.count - mark, out));
    for (size_t at = mark; at < l->history.count; at++)
        list_once(l, l->history.items[at].variable, out);
    while (l->history.count > mark) {
        tsvm_change replaced = l->history.items[--l->history.count];
        replaced.variable->meaning = replaced.meaning;
    }
    return NULL;
}

/* `wanted` says whether the names in this part count. Outside assignments' targets they count only
 * with `all`. */
static void gather(const tsvm_lowering *l, const tsvm_syntax *syntax, bool all, bool wanted,
                   tsvm_changes *list) {
    tsvm_syntax_kind kind = syntax->kind;
    bool binds = kind == TSVM_SYNTAX_FOR || kind == TSVM_SYNTAX_WITH;
    if (binds || (kind == TSVM_SYNTAX_NAME && wanted)) {
        tsvm_variable *variable = tsvm_scope_find(l, syntax->name);
        if (variable && (variable->meaning.value || (all && variable->meaning.function)))
            list_once(l, variable, list);
    }
    for (uint32_t at = 0; at < syntax->count; at++) {
        bool target =
            (kind == TSVM_SYNTAX_ASSIGN && at == 0) || (kind == TSVM_SYNTAX_TUPLE && wanted);
        if (syntax->items[at])
            gather(l, syntax->items[at], all, all || target, list);
    }
}

static tsvm_status *list_variables(tsvm_lowering *l, const tsvm_syntax *block, bool all,
                                   tsvm_changes *out) {
    tsvm_changes counted = {0};
    l->stamp++;
    gather(l, block, all, all, &counted);
    TSVM_TRY(reserve(l, counted.count, out));
    gather(l, block, all, all, out);
    return tsvm_exec_poll(tsvm_load_exec(l->script->load));
}

tsvm_status *tsvm_scope_assigned(tsvm_lowering *l, const tsvm_syntax *block, tsvm_changes *out) {
    return list_variables(l, block, false, out);
}

tsvm_status *tsvm_scope_mentioned(tsvm_lowering *l, const tsvm_syntax *block, tsvm_changes *out) {
    return list_variables(l, block, true, out);
}
