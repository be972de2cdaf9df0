/* The registry: an index of the rows by name, made at each load in some tens of microseconds. */
#include "ops/registry.h"

#include "ops/compute/primitives/formulas.h"
#include "ops/in_place.h"
#include "vm/api/custom.h"

#define OP_TABLE(name) extern const tsvm_op_def tsvm_##name##_ops[];
#include "ops/tables.def"
#undef OP_TABLE

const tsvm_op_def *tsvm_op_table(size_t index) {
    static const tsvm_op_def *const tables[] = {
#define OP_TABLE(name) tsvm_##name##_ops,
#include "ops/tables.def"
#undef OP_TABLE
        NULL};
    return index < TSVM_COUNT_OF(tables) ? tables[index] : NULL;
}

typedef struct row {
    const char *schema;
    const tsvm_op_def *def;
    const tsvm_custom_def *custom; /* NULL for tsvm's own */
    struct row *next, *last;       /* of the same name; `last` only in the first */
} row;

struct tsvm_registry {
    tsvm_program *program;
    tsvm_arena arena;
    tsvm_map rows;   /* from a name to its first row */
    tsvm_map parsed; /* from a name to its first operator */
    /* The same two for the internal rows, by their full names. */
    tsvm_map internal_rows, internal_parsed;
};

static const tsvm_op_def custom_row = {NULL, tsvm_op_custom,
                                       TSVM_OP_EFFECT | TSVM_OP_MAY_ALIAS_ANY};

static tsvm_status *index_row(tsvm_registry *registry, row contents) {
    row *added;
    TSVM_TRY(tsvm_arena_alloc(&registry->arena, 1, sizeof *added, &added));
    *added = contents;
    added->schema += strspn(added->schema, " ");
    if (added->def->flags & TSVM_OP_INTERNAL)
        return tsvm_map_put(&registry->internal_rows, added->schema, strcspn(added->schema, "("),
                            added);
    size_t length = strcspn(added->schema, ".( ");
    row *first = tsvm_map_get(&registry->rows, added->schema, length);
    if (first) {
        first->last = first->last->next = added;
        return NULL;
    }
    added->last = added;
    return tsvm_map_put(&registry->rows, added->schema, length, added);
}

static tsvm_status *index_all(tsvm_registry *registry, const tsvm_custom_def *customs,
                              size_t count) {
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(index_row(registry, (row){customs[i].schema, &custom_row, &customs[i]}));
    for (size_t i = 0; tsvm_op_table(i); i++)
        for (const tsvm_op_def *def = tsvm_op_table(i); def->schema; def++)
            TSVM_TRY(index_row(registry, (row){def->schema, def}));
    return NULL;
}

tsvm_status *tsvm_registry_new(tsvm_program *program, const tsvm_custom_def *customs,
                               size_t custom_count, tsvm_registry **out) {
    tsvm_registry *registry;
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *registry, &registry));
    registry->program = program;
    tsvm_status *status = index_all(registry, customs, custom_count);
    if (status)
        tsvm_registry_free(registry);
    else
        *out = registry;
    return status;
}

void tsvm_registry_free(tsvm_registry *registry) {
    if (!registry)
        return;
    tsvm_map_free(&registry->rows);
    tsvm_map_free(&registry->parsed);
    tsvm_map_free(&registry->internal_rows);
    tsvm_map_free(&registry->internal_parsed);
    tsvm_arena_free(&registry->arena);
    tsvm_free(registry);
}

/* A formula that turns integers into floats is meant for complex numbers too, and may lack them. */
static uint32_t accepted_dtypes(const tsvm_op_def *def) {
    unsigned rules = def->flags & TSVM_OP_FORMULA ? tsvm_formulas[def->variant].rules : 0;
    if (rules & TSVM_RULE_TO_FLOAT && !(rules & TSVM_RULE_COMPLEX))
        return TSVM_REAL_DTYPES;
    return def->dtypes ? def->dtypes : TSVM_ALL_DTYPES;
}

static bool needs_checking(const tsvm_operator *op, const tsvm_argument *argument) {
    const tsvm_type *type = argument->type;
    while (type->kind == TSVM_TYPE_OPTIONAL || type->kind == TSVM_TYPE_LIST)
        type = type->items[0];
    if (type->kind == TSVM_TYPE_TENSOR)
        return op->dtypes != TSVM_ALL_DTYPES || !(op->flags & TSVM_OP_TAKES_NESTED);
    unsigned marks = op->custom ? 0 : argument->marks;
    return marks & (TSVM_ARG_ONLY_DEFAULT | TSVM_ARG_LAYOUT) ||
           (marks & TSVM_ARG_DTYPE && op->dtypes != TSVM_ALL_DTYPES);
}

static void note_arguments(tsvm_operator *op) {
    for (size_t i = 0; i < op->schema.argument_count; i++) {
        const tsvm_argument *argument = &op->schema.arguments[i];
        uint64_t bit = UINT64_C(1) << i;
        op->written |= argument->written ? bit : 0;
        op->updated |= argument->marks & TSVM_ARG_UPDATED ? bit : 0;
        op->training |= argument->marks & TSVM_ARG_TRAINING ? bit : 0;
        op->checked |= needs_checking(op, argument) ? bit : 0;
    }
    op->flags |= op->updated ? TSVM_OP_HIDDEN_WRITES : 0;
}

static tsvm_status *parse_row(tsvm_program *program, const row *source, tsvm_operator **out) {
    tsvm_operator *op;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *op, &op));
    TSVM_TRY(TSVM_PUSH(&program->operators, op));
    TSVM_TRY(tsvm_schema_parse(&program->arena, source->schema, &op->schema));
    if (op->schema.result_count > TSVM_MAX_RESULTS)
        return tsvm_error(TSVM_ERR_LIMIT, "%s has more than %d results", op->schema.name,
                          TSVM_MAX_RESULTS);
    op->row = source->def;
    op->handler = source->def->handler;
    op->flags = source->def->flags;
    op->variant = source->def->variant;
    op->dtypes = accepted_dtypes(source->def);
    if (source->custom) {
        op->custom = source->custom->function;
        op->custom_user = source->custom->user;
    }
    note_arguments(op);
    *out = op;
    return NULL;
}

static bool is_fresh_tensor(const tsvm_argument *argument) {
    return argument->type->kind == TSVM_TYPE_TENSOR && !argument->alias;
}

static bool can_derive_from(const tsvm_operator *op) {
    const tsvm_schema *schema = &op->schema;
    return !op->custom && schema->argument_count > 0 && schema->result_count == 1 &&
           is_fresh_tensor(&schema->arguments[0]) && is_fresh_tensor(&schema->results[0]);
}

/* Parses the row again, and makes it the in-place form of `functional`. */
static tsvm_status *derive(tsvm_program *program, const row *source,
                           const tsvm_operator *functional, tsvm_operator **out) {
    TSVM_TRY(parse_row(program, source, out));
    tsvm_operator *op = *out;
    tsvm_schema *schema = &op->schema;
    size_t length = strlen(schema->name);
    const char *overload =
        op->row->in_place_overload ? op->row->in_place_overload : schema->full_name + length;
    char *full_name;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, length + strlen(overload) + 2, 1, &full_name));
    memcpy(full_name, schema->name, length);
    full_name[length] = '_';
    memcpy(full_name + length + 1, overload, strlen(overload) + 1);
    schema->full_name = full_name;
    schema->arguments[0].alias = schema->results[0].alias = 'a';
    schema->arguments[0].written = schema->results[0].written = true;
    op->written |= 1;
    op->handler = tsvm_op_in_place;
    op->functional = functional;
    return tsvm_arena_string(&program->arena, full_name, length + 1, &schema->name);
}

static bool has_form_for_tensors(const tsvm_operator *op) {
    for (; op; op = op->next_overload)
        if (op->schema.argument_count > 0 && op->schema.arguments[0].alias &&
            op->schema.arguments[0].type->kind == TSVM_TYPE_TENSOR)
            return true;
    return false;
}

static void append(const tsvm_operator ***link, tsvm_operator *op) {
    **link = op;
    *link = &op->next_overload;
}

static tsvm_status *derive_all(tsvm_registry *registry, const char *name, size_t length,
                               const tsvm_operator ***link) {
    const row *source = tsvm_map_get(&registry->rows, name, length);
    const tsvm_operator *functional = NULL;
    if (source && name[length - 1] != '_')
        TSVM_TRY(tsvm_registry_overloads(registry, name, length, &functional));
    for (; functional; functional = functional->next_overload, source = source->next) {
        tsvm_operator *op;
        if (!can_derive_from(functional))
            continue;
        TSVM_TRY(derive(registry->program, source, functional, &op));
        append(link, op);
    }
    return NULL;
}

tsvm_status *tsvm_registry_overloads(tsvm_registry *registry, const char *name, size_t length,
                                     const tsvm_operator **out) {
    if ((*out = tsvm_map_get(&registry->parsed, name, length)))
        return NULL;
    const tsvm_operator *first = NULL, **link = &first;
    for (const row *source = tsvm_map_get(&registry->rows, name, length); source;
         source = source->next) {
        tsvm_operator *op;
        TSVM_TRY(parse_row(registry->program, source, &op));
        append(&link, op);
    }
    if (length > 1 && name[length - 1] == '_' && !has_form_for_tensors(first)) {
        const tsvm_operator *own = first;
        link = &first;
        TSVM_TRY(derive_all(registry, name, length - 1, &link));
        *link = own;
    }
    *out = first;
    return first ? tsvm_map_put(&registry->parsed, first->schema.name, length, (void *)first)
                 : NULL;
}

tsvm_status *tsvm_registry_find(tsvm_registry *registry, const char *full_name,
                                const tsvm_operator **out) {
    TSVM_TRY(tsvm_registry_overloads(registry, full_name, strcspn(full_name, "."), out));
    while (*out && strcmp((*out)->schema.full_name, full_name) != 0)
        *out = (*out)->next_overload;
    return *out ? NULL : tsvm_error(TSVM_ERR_UNSUPPORTED, "%s is not supported", full_name);
}

tsvm_status *tsvm_registry_find_for_pass(tsvm_registry *registry, const char *full_name,
                                         const tsvm_operator **out) {
    size_t length = strlen(full_name);
    const row *source = tsvm_map_get(&registry->internal_rows, full_name, length);
    if (!source)
        return tsvm_registry_find(registry, full_name, out);
    if ((*out = tsvm_map_get(&registry->internal_parsed, full_name, length)))
        return NULL;
    tsvm_operator *op;
    TSVM_TRY(parse_row(registry->program, source, &op));
    *out = op;
    return tsvm_map_put(&registry->internal_parsed, source->schema, length, op);
}
