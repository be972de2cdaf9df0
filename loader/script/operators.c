/* Calls operators by name. Overloads are not saved, so they are chosen again from static types. */
#include "loader/frontend/missing.h"
#include "loader/script/lower.h"

/* All that a name may stand for. */
typedef struct {
    const tsvm_operator *overloads;
    tsvm_helper *helpers;
} family;

/* One of the two is set. */
typedef struct {
    const tsvm_operator *op;
    tsvm_helper *helper;
    bool lenient;
} choice;

static tsvm_status *find_family(tsvm_script *script, tsvm_name name, family **out) {
    *out = tsvm_map_get(&script->operators, name.bytes, name.length);
    if (*out)
        return NULL;
    TSVM_TRY(tsvm_arena_string(&script->arena, name.bytes, name.length, &name.bytes));
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof **out, out));
    TSVM_TRY(
        tsvm_registry_overloads(script->registry, name.bytes, name.length, &(*out)->overloads));
    TSVM_TRY(tsvm_prelude_helpers(&script->prelude, script->program, name, &(*out)->helpers));
    return tsvm_map_put(&script->operators, name.bytes, name.length, *out);
}

/* Among the old meanings for an archive's `version`, or with 0 among the other helpers. */
static tsvm_helper *choose_helper(const family *candidates, int version,
                                  const tsvm_operands *operands, bool lenient) {
    for (tsvm_helper *helper = candidates->helpers; helper; helper = helper->next)
        if ((version ? version <= helper->last_version : !helper->last_version) &&
            tsvm_schema_accepts(&helper->schema, operands, lenient))
            return helper;
    return NULL;
}

static bool is_number(const tsvm_type *type) {
    return tsvm_is_subtype(type, tsvm_type_of_kind(TSVM_TYPE_NUMBER));
}

/* Where PyTorch took a number from a tensor, the source says so. If tsvm lacks an operator's tensor
 * form, its form for plain numbers must not stand in. */
static bool mistakes_a_tensor(const tsvm_schema *schema, const tsvm_operands *operands) {
    return operands->positional && operands->items[0].type->kind == TSVM_TYPE_TENSOR &&
           schema->argument_count && is_number(schema->arguments[0].type) && schema->result_count &&
           schema->results[0].type->kind != TSVM_TYPE_TENSOR;
}

static const tsvm_operator *choose_overload(const family *candidates, const tsvm_operands *operands,
                                            bool lenient) {
    for (const tsvm_operator *op = candidates->overloads; op; op = op->next_overload)
        if (tsvm_schema_accepts(&op->schema, operands, lenient) &&
            !mistakes_a_tensor(&op->schema, operands) && !(op->flags & TSVM_OP_BY_FULL_NAME))
            return op;
    return NULL;
}

static bool choose(const tsvm_lowering *l, const family *candidates, const tsvm_operands *operands,
                   choice *out) {
    const tsvm_source *source = l->script->location.source;
    bool in_archive = source && source->record_name;
    for (int lenient = 0; lenient < 2; lenient++) {
        *out = (choice){.lenient = lenient};
        if (in_archive)
            out->helper = choose_helper(candidates, l->script->version, operands, lenient);
        if (!out->helper)
            out->op = choose_overload(candidates, operands, lenient);
        if (!out->helper && !out->op)
            out->helper = choose_helper(candidates, 0, operands, lenient);
        if (out->helper || out->op)
            return true;
    }
    return false;
}

static const tsvm_schema *schema_of(choice chosen) {
    return chosen.op ? &chosen.op->schema : &chosen.helper->schema;
}

static tsvm_status *call_chosen(tsvm_lowering *l, choice chosen, const tsvm_operands *operands,
                                tsvm_ssa **out) {
    const tsvm_schema *schema = schema_of(chosen);
    bool reads_only =
        chosen.op && schema->result_count && schema->results[0].type->kind == TSVM_TYPE_TENSOR;
    tsvm_ssa **inputs;
    size_t count;
    TSVM_TRY(
        tsvm_lower_arguments(l, schema, operands, chosen.lenient, reads_only, &inputs, &count));
    if (chosen.op && tsvm_is_autocasting(l))
        return tsvm_autocast_operator(l, chosen.op, inputs, count, out);
    if (chosen.op)
        return tsvm_lower_operator_node(l, chosen.op, inputs, count, out);
    tsvm_function *function;
    TSVM_TRY(
        tsvm_prelude_function(&l->script->prelude, l->script->program, chosen.helper, &function));
    return tsvm_lower_invoke(l, function, inputs, count, out);
}

/* ---- out= forms ---------------------------------------------------------------------------- */

/* The tensors at the end of the keywords: one named `out`, or one for each of several results,
 * whose names vary. */
static size_t count_destinations(const tsvm_operands *operands) {
    size_t first = operands->count;
    while (first > operands->positional &&
           operands->items[first - 1].type->kind == TSVM_TYPE_TENSOR) {
        if (tsvm_name_is(operands->items[--first].keyword, "out"))
            return first + 1 == operands->count;
    }
    return operands->count - first > 1 ? operands->count - first : 0;
}

/* An operator that can be given a dtype computes in that of its destination. The operand goes
 * where the destination stood. */
static tsvm_status *pass_dtype(tsvm_lowering *l, const family *candidates, tsvm_operands *operands,
                               choice *chosen) {
    tsvm_call_operand *slot = &operands->items[operands->count];
    tsvm_ssa *destination = slot->value;
    *slot = (tsvm_call_operand){tsvm_name_of("dtype"), tsvm_type_of_kind(TSVM_TYPE_INT)};
    choice with_dtype;
    operands->count++;
    if (!choose(l, candidates, operands, &with_dtype) || with_dtype.lenient != chosen->lenient) {
        operands->count--;
        return NULL;
    }
    *chosen = with_dtype;
    return tsvm_lower_apply(l, "prim::dtype", &destination, 1, &slot->value);
}

/* Leaves `out` NULL where the call is not of this form. */
static tsvm_status *call_with_destinations(tsvm_lowering *l, const family *candidates,
                                           tsvm_operands operands, tsvm_ssa **out) {
    size_t count = count_destinations(&operands);
    operands.count -= count;
    choice chosen;
    *out = NULL;
    if (!count || !choose(l, candidates, &operands, &chosen) ||
        schema_of(chosen)->result_count != count)
        return NULL;

    tsvm_ssa **destinations, *result, **results = &result;
    TSVM_TRY(tsvm_lower_scratch(l, count, &destinations));
    for (size_t at = 0; at < count; at++)
        destinations[at] = operands.items[operands.count + at].value;
    if (count == 1)
        TSVM_TRY(pass_dtype(l, candidates, &operands, &chosen));
    /* Autocast leaves these forms alone. */
    tsvm_autocast region = l->autocast;
    l->autocast = (tsvm_autocast){0};
    TSVM_TRY(call_chosen(l, chosen, &operands, &result));
    l->autocast = region;
    if (count > 1)
        TSVM_TRY(tsvm_lower_unpack(l, result, count, &results));
    for (size_t at = 0; at < count; at++)
        TSVM_TRY(tsvm_lower_apply(l, "tsvm::assign_out",
                                  (tsvm_ssa *[]){destinations[at], results[at]}, 2, &results[at]));
    *out = results[0];
    return count > 1 ? tsvm_lower_tuple(l, results, count, out) : NULL;
}

/* ---- Calls --------------------------------------------------------------------------------- */

/* Tracing saves Python's numbers as tensors with no dimensions. PyTorch's executor turns them back
 * for these operators, which changes the result's dtype. */
static tsvm_status *restore_traced_number(tsvm_lowering *l, tsvm_name name,
                                          tsvm_operands *operands) {
    const tsvm_call_operand *first = operands->items;
    if (operands->positional != 2 || first->type->kind != TSVM_TYPE_TENSOR)
        return NULL;
    tsvm_call_operand *second = &operands->items[1];
    const tsvm_node *node = second->value ? second->value->node : NULL;
    if (!node || node->kind != TSVM_NODE_GLOBAL || second->type->kind != TSVM_TYPE_TENSOR)
        return NULL;
    const tsvm_tensor *tensor = l->script->program->globals.list->items[node->index].tensor;
    bool arithmetic = tsvm_name_is(name, "aten::add") || tsvm_name_is(name, "aten::sub") ||
                      tsvm_name_is(name, "aten::mul") || tsvm_name_is(name, "aten::div");
    bool plain = operands->count == 2 ||
                 (operands->count == 3 && tsvm_name_is(operands->items[2].keyword, "alpha"));
    if (!arithmetic || !plain || tensor->rank != 0 || tensor->dtype == TSVM_BOOL8)
        return NULL;
    tsvm_value number;
    TSVM_TRY(tsvm_element_load(tensor->dtype, tsvm_data(tensor), &number));
    TSVM_TRY(tsvm_lower_plain(l, number, &second->value));
    second->type = second->value->type;
    return NULL;
}

static tsvm_status *no_overload(tsvm_name name, const tsvm_operands *operands) {
    enum { MOST_SHOWN = 24 };
    tsvm_text text = {0};
    for (size_t at = 0; at < operands->count && at < MOST_SHOWN; at++) {
        const tsvm_call_operand *operand = &operands->items[at];
        tsvm_text_add(&text, ", ", at ? 2 : 0);
        if (at >= operands->positional)
            tsvm_text_printf(&text, "%.*s=", TSVM_SHOW_NAME(operand->keyword));
        tsvm_text_printf(&text, "%s", tsvm_show_type(operand->type).text);
    }
    tsvm_status *status = tsvm_text_check(&text);
    if (!status)
        status = tsvm_error(TSVM_ERR_UNSUPPORTED, "%.*s is not supported with the arguments (%s)",
                            TSVM_SHOW_NAME(name), tsvm_text_string(&text));
    tsvm_text_free(&text);
    return status;
}

/* A list of objects is sorted by their __lt__. */
static bool may_compare_objects(tsvm_name name, const tsvm_operands *operands) {
    return (tsvm_name_is(name, "aten::sort") || tsvm_name_is(name, "aten::sorted")) &&
           operands->count && operands->items[0].type->kind == TSVM_TYPE_LIST;
}

/* A call with an operand of type Never, as a missing operator gives, is never made, and its result
 * has no type either. It is lowered only so that inspection lists what else it lacks. */
static tsvm_status *note_unreachable_call(tsvm_lowering *l, tsvm_name name,
                                          const family *candidates, const tsvm_operands *operands) {
    choice chosen;
    tsvm_ssa *unused;
    if (choose(l, candidates, operands, &chosen)) {
        tsvm_status *status = chosen.op ? call_chosen(l, chosen, operands, &unused) : NULL;
        if (tsvm_status_is_fatal(status))
            return status;
        tsvm_status_free(status);
        return NULL;
    }
    /* An overload with type variables might take the operand's real type. */
    bool may_fit = count_destinations(operands) > 0 || candidates->helpers;
    for (const tsvm_operator *op = candidates->overloads; op; op = op->next_overload)
        may_fit |= op->schema.argument_count > 0 && op->schema.arguments[0].type->has_variables;
    return may_fit ? NULL : tsvm_lower_gap(l, no_overload(name, operands), &unused);
}

tsvm_status *tsvm_lower_operator(tsvm_lowering *l, tsvm_name name, tsvm_operands *operands,
                                 tsvm_ssa **out) {
    family *candidates;
    TSVM_TRY(find_family(l->script, name, &candidates));
    if (!candidates->overloads && !candidates->helpers)
        return tsvm_lower_gap(l, tsvm_missing_operator(name), out);
    for (size_t at = 0; at < operands->count; at++) {
        TSVM_TRY(tsvm_script_spend(l->script, operands->items[at].type->weight));
        *out = operands->items[at].value;
        if (*out && tsvm_is_never(*out))
            return note_unreachable_call(l, name, candidates, operands);
    }
    TSVM_TRY(restore_traced_number(l, name, operands));
    if (may_compare_objects(name, operands))
        TSVM_TRY(tsvm_script_want_dynamic(l->script, tsvm_name_of("__lt__")));

    choice chosen;
    if (choose(l, candidates, operands, &chosen))
        return call_chosen(l, chosen, operands, out);
    TSVM_TRY(call_with_destinations(l, candidates, *operands, out));
    return *out ? NULL : tsvm_lower_gap(l, no_overload(name, operands), out);
}

tsvm_status *tsvm_lower_apply(tsvm_lowering *l, const char *name, tsvm_ssa *const *values,
                              size_t count, tsvm_ssa **out) {
    tsvm_operands operands = {.count = count, .positional = count};
    TSVM_TRY(tsvm_arena_alloc(&l->scratch, count, sizeof *operands.items, &operands.items));
    for (size_t at = 0; at < count; at++)
        operands.items[at] = (tsvm_call_operand){.type = values[at]->type, .value = values[at]};
    return tsvm_lower_operator(l, tsvm_name_of(name), &operands, out);
}
