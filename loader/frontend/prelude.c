/* Parses the rows of prelude.def when they are asked for, and makes their functions. */
#include "loader/frontend/prelude.h"

static const struct {
    int last_version;
    uint32_t length; /* of the schema */
    const char *schema, *body;
} rows[] = {
#define HELPER(schema, body) {0, sizeof(schema) - 1, (schema), (body)},
#define OLD(version, schema, body) {(version), sizeof(schema) - 1, (schema), (body)},
#include "loader/frontend/prelude.def"
#include "loader/frontend/quantised/decomposed.def"
#include "loader/frontend/quantised/dynamic.def"
#include "loader/frontend/quantised/embeddings.def"
#include "loader/frontend/quantised/packing.def"
#include "loader/frontend/quantised/static.def"
#include "loader/frontend/quantised/tensors.def"

#include "loader/frontend/composites/foreach.def"
#include "loader/frontend/composites/inner.def"
#include "loader/frontend/composites/segments.def"
#include "loader/frontend/composites/sparse.def"
#include "loader/frontend/composites/windows.def"
};

tsvm_status *tsvm_prelude_helpers(tsvm_prelude *prelude, tsvm_program *program, tsvm_name name,
                                  tsvm_helper **out) {
    *out = tsvm_map_get(&prelude->by_name, name.bytes, name.length);
    if (*out)
        return NULL;
    tsvm_helper **link = out;
    for (size_t at = 0; at < TSVM_COUNT_OF(rows); at++) {
        const char *schema = rows[at].schema;
        if (rows[at].length <= name.length || schema[name.length] != '(' ||
            memcmp(schema, name.bytes, name.length) != 0)
            continue;
        tsvm_helper *helper;
        TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *helper, &helper));
        helper->body = rows[at].body;
        helper->last_version = rows[at].last_version;
        TSVM_TRY(TSVM_PUSH(&prelude->parsed, helper));
        TSVM_TRY(tsvm_schema_parse(&program->arena, schema, &helper->schema));
        *link = helper;
        link = &helper->next;
    }
    return *out ? tsvm_map_put(&prelude->by_name, (*out)->schema.name, name.length, *out) : NULL;
}

static tsvm_status *make_function(tsvm_program *program, const tsvm_schema *schema,
                                  tsvm_function **out) {
    TSVM_TRY(tsvm_program_add_function(program, schema->name, strlen(schema->name),
                                       schema->argument_count, out));
    for (uint32_t at = 0; at < schema->argument_count; at++)
        (*out)->parameters[at] =
            (tsvm_parameter){schema->arguments[at].name, schema->arguments[at].type};
    (*out)->result = schema->results[0].type;
    return NULL;
}

tsvm_status *tsvm_prelude_function(tsvm_prelude *prelude, tsvm_program *program,
                                   tsvm_helper *helper, tsvm_function **out) {
    if (!helper->function) {
        TSVM_TRY(make_function(program, &helper->schema, &helper->function));
        TSVM_TRY(TSVM_PUSH(&prelude->pending, helper));
    }
    *out = helper->function;
    return NULL;
}

void tsvm_prelude_finish(tsvm_prelude *prelude) {
    for (size_t at = 0; at < prelude->parsed.count; at++)
        tsvm_schema_finish(&prelude->parsed.items[at]->schema);
    tsvm_map_free(&prelude->by_name);
    tsvm_free(prelude->parsed.items);
    tsvm_free(prelude->pending.items);
    *prelude = (tsvm_prelude){0};
}
