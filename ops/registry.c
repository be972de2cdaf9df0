/* The registry: an index of the rows by name, made at each load. */
#include "ops/registry.h"

#include "ops/autograd/derivatives.h"
#include "ops/in_place.h"
#include "ops/library/fused/plan.h"
#include "ops/library/quantised/quantised.h"
#include "ops/library/sparse/entries.h"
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

typedef struct {
    const char *schema;
    const tsvm_op_def *def;
    const tsvm_custom_def *custom; /* NULL for tsvm's own */
    uint32_t length;               /* of its name; of the full name where the row is internal */
    uint32_t next;                 /* in its bucket, counting from 1 */
} row;

/* A general map would take a tenth of a small model's start-up to fill. */
enum { BUCKETS = 1024 };

struct tsvm_registry {
    tsvm_program *program;
    row *rows;
    uint32_t buckets[BUCKETS];
    /* From a name to its first operator, and from an internal row's full name to its own. */
    tsvm_map parsed, internal_parsed;
};

static const tsvm_op_def custom_row = {NULL, tsvm_op_custom,
                                       TSVM_OP_EFFECT | TSVM_OP_MAY_ALIAS_ANY};

static size_t bucket_of(const char *name, size_t length) {
    return tsvm_hash_bytes(name, length) % BUCKETS;
}

/* The next row of that name, in the order of the tables; with NULL, the first. */
static const row *next_row(const tsvm_registry *registry, const row *previous, const char *name,
                           size_t length, bool is_internal) {
    uint32_t number = previous ? previous->next : registry->buckets[bucket_of(name, length)];
    for (const row *found; number; number = found->next) {
        found = &registry->rows[number - 1];
        if (found->length == length && memcmp(found->schema, name, length) == 0 &&
            is_internal == !!(found->def->flags & TSVM_OP_INTERNAL))
            return found;
    }
    return NULL;
}

static void index_row(tsvm_registry *registry, uint32_t number) {
    row *added = &registry->rows[number - 1];
    while (*added->schema == ' ')
        added->schema++;
    added->length = strcspn(added->schema, added->def->flags & TSVM_OP_INTERNAL ? "(" : ".( ");
    uint32_t *bucket = &registry->buckets[bucket_of(added->schema, added->length)];
    added->next = *bucket;
    *bucket = number;
}

static tsvm_status *index_all(tsvm_registry *registry, const tsvm_custom_def *customs,
                              size_t custom_count) {
    size_t count = custom_count;
    for (size_t i = 0; tsvm_op_table(i); i++)
        for (const tsvm_op_def *def = tsvm_op_table(i); def->schema; def++)
            count++;
    TSVM_TRY(tsvm_alloc(count * sizeof(row), &registry->rows));
    row *next = registry->rows;
    for (size_t i = 0; i < custom_count; i++)
        *next++ = (row){customs[i].schema, &custom_row, &customs[i]};
    for (size_t i = 0; tsvm_op_table(i); i++)
        for (const tsvm_op_def *def = tsvm_op_table(i); def->schema; def++)
            *next++ = (row){def->schema, def};
    while (count > 0)
        index_row(registry, count--);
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
    tsvm_free(registry->rows);
    tsvm_map_free(&registry->parsed);
    tsvm_map_free(&registry->internal_parsed);
    tsvm_free(registry);
}

static bool only_moves_elements(const tsvm_operator *op) {
    const tsvm_argument *result = op->schema.result_count ? op->schema.results : NULL;
    bool is_view = result && result->alias && (!result->written || op->flags & TSVM_OP_RESHAPES);
    return !(op->flags & TSVM_OP_RANDOM) &&
           (is_view || op->custom || op->flags & (TSVM_OP_ANY_DEVICE | TSVM_OP_MAY_ALIAS_SELF));
}

static tsvm_dtype_set accepted_dtypes(const tsvm_operator *op) {
    if (op->row->dtypes)
        return op->row->dtypes;
    return only_moves_elements(op) ? TSVM_ALL_DTYPES : TSVM_COMPUTED_DTYPES;
}

static uint32_t accepted_kinds(const tsvm_op_def *def) {
    uint32_t kinds = 1U << TSVM_PLAIN;
    if (def->flags & TSVM_OP_TAKES_NESTED)
        kinds |= 1U << TSVM_NESTED;
    if (def->flags & TSVM_OP_TAKES_QUANTISED || def->quantised)
        kinds |= 1U << TSVM_QUANTISED;
    if (def->flags & TSVM_OP_TAKES_SPARSE || def->sparse)
        kinds |= 1U << TSVM_SPARSE;
    return kinds;
}

static bool needs_checking(const tsvm_operator *op, const tsvm_argument *argument) {
    const tsvm_type *type = argument->type;
    while (type->kind == TSVM_TYPE_OPTIONAL || type->kind == TSVM_TYPE_LIST)
        type = type->items[0];
    if (type->kind == TSVM_TYPE_TENSOR)
        return op->dtypes != TSVM_ALL_DTYPES || op->on_quantised || op->on_sparse ||
               op->kinds != (1U << TSVM_TENSOR_KIND_COUNT) - 1;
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

static bool lacks_derivative(const tsvm_operator *op) {
    if (!(op->flags & TSVM_OP_FORMULA))
        return op->custom || op->row->gives == TSVM_GIVES_COMPLEX ||
               (op->flags & TSVM_OP_HOST_ONLY && !op->row->backward);
    unsigned rules = tsvm_formulas[op->variant].rules;
    return rules & TSVM_RULE_FLOATS && !(rules & TSVM_RULE_GIVES_BOOL) &&
           !tsvm_derivative_of(op->variant, 0) && !tsvm_derivative_of(op->variant, 1);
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
    op->kinds = accepted_kinds(source->def);
    if (source->def->sparse)
        op->on_sparse =
            source->def->sparse == TSVM_SPARSE_REPLAYS ? tsvm_op_replay : tsvm_op_on_sparse;
    op->on_quantised = source->def->quantised ? tsvm_op_on_quantised : NULL;
    if (source->custom) {
        op->custom = source->custom->function;
        op->custom_user = source->custom->user;
    }
    op->dtypes = accepted_dtypes(op);
    op->flags |= lacks_derivative(op) ? TSVM_OP_NO_DERIVATIVE : 0;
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
    const row *source = next_row(registry, NULL, name, length, false);
    const tsvm_operator *functional = NULL;
    if (source && name[length - 1] != '_')
        TSVM_TRY(tsvm_registry_overloads(registry, name, length, &functional));
    for (; functional; functional = functional->next_overload,
                       source = next_row(registry, source, name, length, false)) {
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
    for (const row *source = NULL; (source = next_row(registry, source, name, length, false));) {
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
    const row *source = next_row(registry, NULL, full_name, length, true);
    if (!source)
        return tsvm_registry_find(registry, full_name, out);
    if ((*out = tsvm_map_get(&registry->internal_parsed, full_name, length)))
        return NULL;
    tsvm_operator *op;
    TSVM_TRY(parse_row(registry->program, source, &op));
    *out = op;
    return tsvm_map_put(&registry->internal_parsed, source->schema, length, op);
}
