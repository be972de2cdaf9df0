/* The registry: an index of the rows by name, made at each load in some tens of microseconds. */
#include "ops/registry.h"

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
    const tsvm_op_def *def; /* either this, or */
    const tsvm_custom_def *custom;
    struct row *next, *last; /* of the same name; `last` only in the first */
} row;

struct tsvm_registry {
    tsvm_program *program;
    tsvm_arena arena;
    tsvm_map rows;   /* from a name to its first row */
    tsvm_map parsed; /* from a name to its first operator */
};

static tsvm_status *index_row(tsvm_registry *registry, row contents) {
    row *added;
    TSVM_TRY(tsvm_arena_alloc(&registry->arena, 1, sizeof *added, &added));
    *added = contents;
    added->schema += strspn(added->schema, " ");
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
        TSVM_TRY(index_row(registry, (row){.schema = customs[i].schema, .custom = &customs[i]}));
    for (size_t i = 0; tsvm_op_table(i); i++)
        for (const tsvm_op_def *def = tsvm_op_table(i); def->schema; def++)
            TSVM_TRY(index_row(registry, (row){.schema = def->schema, .def = def}));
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
    tsvm_arena_free(&registry->arena);
    tsvm_free(registry);
}

static tsvm_status *parse_row(tsvm_program *program, const row *source, tsvm_operator **out) {
    tsvm_operator *op;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *op, &op));
    TSVM_TRY(TSVM_PUSH(&program->operators, op));
    TSVM_TRY(tsvm_schema_parse(&program->arena, source->schema, &op->schema));
    if (op->schema.result_count > TSVM_MAX_RESULTS)
        return tsvm_error(TSVM_ERR_LIMIT, "%s has more than %d results", op->schema.name,
                          TSVM_MAX_RESULTS);
    for (size_t i = 0; i < op->schema.argument_count; i++)
        op->written |= (uint64_t)op->schema.arguments[i].written << i;
    if (source->def) {
        op->handler = source->def->handler;
        op->flags = source->def->flags;
        op->variant = source->def->variant;
    } else {
        op->handler = tsvm_op_custom;
        op->flags = TSVM_OP_EFFECT | TSVM_OP_MAY_ALIAS_ANY | TSVM_OP_SEES_LAYOUT;
        op->custom = source->custom->function;
        op->custom_user = source->custom->user;
    }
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
    size_t length = strlen(schema->name), full_length = strlen(schema->full_name);
    char *full_name;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, full_length + 2, 1, &full_name));
    memcpy(full_name, schema->full_name, length);
    full_name[length] = '_';
    memcpy(full_name + length + 1, schema->full_name + length, full_length - length);
    schema->full_name = full_name;
    schema->arguments[0].alias = schema->results[0].alias = 'a';
    schema->arguments[0].written = schema->results[0].written = true;
    op->written |= 1;
    op->handler = tsvm_op_in_place;
    op->functional = functional;
    return tsvm_arena_string(&program->arena, full_name, length + 1, &schema->name);
}

static bool writes_to_tensor(const row *rows) {
    for (; rows; rows = rows->next)
        if (strstr(rows->schema, "(Tensor("))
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
    const row *source = tsvm_map_get(&registry->rows, name, length);
    const tsvm_operator *first = NULL, **link = &first;
    if (length > 1 && name[length - 1] == '_' && !writes_to_tensor(source))
        TSVM_TRY(derive_all(registry, name, length - 1, &link));
    for (; source; source = source->next) {
        tsvm_operator *op;
        TSVM_TRY(parse_row(registry->program, source, &op));
        append(&link, op);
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
