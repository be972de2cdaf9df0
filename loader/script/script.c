/* The state of a load, and the way from a qualified name to the text that defines it. */
#include "loader/script/script.h"

enum {
    /* A node, a value or a part of a type costs about 1. */
    ALLOWANCE_PER_BYTE = 8,
    FIRST_ALLOWANCE = 1 << 20,
    WORK_BETWEEN_POLLS = 1 << 12,
    /* A vocabulary of a million words takes 2 million. */
    MOST_VALUES_VISITED = 1 << 26,
};

#define BARE_NAMES "libs.py"

typedef struct {
    tsvm_source source; /* with no bytes until it is read */
    tsvm_map definitions;
} source_file;

tsvm_status *tsvm_script_hold(tsvm_script *script, tsvm_value value) {
    tsvm_status *status = TSVM_PUSH(&script->held, value);
    if (status)
        tsvm_release(value);
    return status;
}

tsvm_status *tsvm_script_spend(tsvm_script *script, size_t work) {
    int64_t before = script->allowance;
    script->allowance -= (int64_t)work;
    if (script->allowance < 0)
        return tsvm_error(TSVM_ERR_LIMIT, "the source expands to far more code than its size");
    if (before / WORK_BETWEEN_POLLS == script->allowance / WORK_BETWEEN_POLLS)
        return NULL;
    return tsvm_exec_poll(tsvm_load_exec(script->load));
}

tsvm_status *tsvm_script_visit(tsvm_script *script, size_t count) {
    script->values_visited += count;
    if (script->values_visited <= MOST_VALUES_VISITED)
        return NULL;
    return tsvm_error(TSVM_ERR_LIMIT, "the saved containers and objects hold more than %d values",
                      MOST_VALUES_VISITED);
}

tsvm_status *tsvm_script_descend(tsvm_script *script) {
    if (++script->depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT,
                          "types, classes or constants are nested more than %d deep",
                          TSVM_MAX_NESTING);
    return tsvm_script_spend(script, 1);
}

tsvm_status *tsvm_script_note_location(tsvm_script *script, tsvm_status *status) {
    const tsvm_source *source = script->location.source;
    if (!status || tsvm_status_is_fatal(status) || !source || !source->record_name)
        return status;
    tsvm_site site = 0;
    tsvm_site_entry entry = {.file = source->record, .offset = script->location.offset};
    tsvm_status *failure = tsvm_program_add_site(script->program, entry, &site);
    if (!failure)
        status = tsvm_program_note_site(script->program, site, status);
    tsvm_status_free(failure);

    size_t line = 1;
    for (uint32_t at = 0; at < script->location.offset; at++)
        line += source->bytes[at] == '\n';
    return tsvm_status_note(status, "in the archive's %.200s, line %zu", source->record_name, line);
}

/* A copy with dots for slashes, and perhaps in lower case. */
static tsvm_status *make_key(tsvm_script *script, tsvm_name name, bool folded, tsvm_name *out) {
    char *key;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, name.length, 1, &key));
    for (size_t at = 0; at < name.length; at++) {
        char c = name.bytes[at];
        key[at] = c == '/' ? '.' : folded && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
    }
    *out = (tsvm_name){key, name.length};
    return NULL;
}

/* "code/__torch__/a/b.py" gives "__torch__/a/b", and a record that is no source gives "". The
 * first generation keeps its classes under libs/, or in libs.py. */
static tsvm_name stem_of(const char *record) {
    tsvm_name path = tsvm_name_of(record);
    if (tsvm_name_is(path, BARE_NAMES))
        return path;
    if (!(tsvm_name_starts(path, "code/") || tsvm_name_starts(path, "libs/")) ||
        path.length < strlen("code/.py") ||
        !tsvm_name_is(tsvm_name_after(path, path.length - 3), ".py"))
        return tsvm_name_of("");
    return (tsvm_name){path.bytes + strlen("code/"), path.length - strlen("code/.py")};
}

/* As in PyTorch, a name in another case finds it too, since some file systems merge folders whose
 * names differ only so. */
static tsvm_status *list_file(tsvm_script *script, size_t record) {
    const char *path = tsvm_zip_name(script->zip, record);
    tsvm_name stem = stem_of(path), key;
    if (!stem.length)
        return NULL;
    source_file *file;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *file, &file));
    file->source = (tsvm_source){.record = (uint32_t)record, .record_name = path};
    TSVM_TRY(make_key(script, stem, true, &key));
    if (!tsvm_map_get(&script->files, key.bytes, key.length))
        TSVM_TRY(tsvm_map_put(&script->files, key.bytes, key.length, file));
    TSVM_TRY(make_key(script, stem, false, &key));
    return tsvm_map_put(&script->files, key.bytes, key.length, file);
}

tsvm_status *tsvm_script_start(tsvm_script *script) {
    script->allowance = FIRST_ALLOWANCE;
    for (size_t record = 0; script->zip && record < tsvm_zip_count(script->zip); record++)
        TSVM_TRY(list_file(script, record));
    return tsvm_script_type_around(script, TSVM_TYPE_LIST, tsvm_type_of_kind(TSVM_TYPE_INT),
                                   &script->int_list);
}

void tsvm_script_finish(tsvm_script *script) {
    for (size_t at = 0; at < script->held.count; at++)
        tsvm_release(script->held.items[at]);
    for (size_t at = 0; at < script->maps.count; at++)
        tsvm_map_free(script->maps.items[at]);
    for (size_t at = 0; at < script->schemas.count; at++)
        tsvm_schema_finish(script->schemas.items[at]);
    tsvm_free(script->held.items);
    tsvm_free(script->maps.items);
    tsvm_free(script->schemas.items);
    tsvm_free(script->bodies.items);
    tsvm_free(script->dynamic_methods.items);
    tsvm_map_free(&script->files);
    tsvm_map_free(&script->classes);
    tsvm_map_free(&script->functions);
    tsvm_map_free(&script->methods);
    tsvm_map_free(&script->operators);
    tsvm_prelude_finish(&script->prelude);
    tsvm_arena_free(&script->arena);
}

static tsvm_status *read_file(tsvm_script *script, source_file *file) {
    tsvm_source *source = &file->source;
    tsvm_storage *storage;
    TSVM_TRY(tsvm_zip_read(script->zip, source->record_name, &storage));
    TSVM_TRY(tsvm_script_hold(script, tsvm_of_ref(&storage->ref)));
    if (storage->bytes > INT32_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "%.200s is larger than 2 GB", source->record_name);
    source->bytes = storage->bytes ? storage->data : "";
    source->size = (uint32_t)storage->bytes;
    script->allowance += (int64_t)source->size * ALLOWANCE_PER_BYTE;
    TSVM_TRY(TSVM_PUSH(&script->maps, &file->definitions));

    /* Besides definitions there are only the `import` and `op_version_set` lines of old files. */
    tsvm_clause clause;
    for (tsvm_source_span rest = {source, 0, source->size}; tsvm_next_clause(&rest, &clause);) {
        TSVM_TRY(tsvm_script_spend(script, 1));
        if (clause.kind != TSVM_CLAUSE_DEF && clause.kind != TSVM_CLAUSE_CLASS)
            continue;
        tsvm_definition *definition;
        TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *definition, &definition));
        definition->clause = clause;
        TSVM_TRY(
            tsvm_map_put(&file->definitions, clause.name.bytes, clause.name.length, definition));
    }
    return NULL;
}

/* Gives NULL where there is none. */
static tsvm_status *find_file(tsvm_script *script, tsvm_name name, source_file **out) {
    *out = tsvm_map_get(&script->files, name.bytes, name.length);
    if (!*out) {
        TSVM_TRY(make_key(script, name, true, &name));
        *out = tsvm_map_get(&script->files, name.bytes, name.length);
    }
    return *out && !(*out)->source.bytes ? read_file(script, *out) : NULL;
}

tsvm_status *tsvm_script_source(tsvm_script *script, const char *record, const tsvm_source **out) {
    tsvm_name stem = stem_of(record);
    source_file *file = NULL;
    if (stem.length)
        TSVM_TRY(find_file(script, stem, &file));
    if (!file)
        return tsvm_error(TSVM_ERR_FORMAT, "the archive lacks the source %.200s", record);
    *out = &file->source;
    return NULL;
}

tsvm_status *tsvm_script_find(tsvm_script *script, tsvm_name name, tsvm_definition **out) {
    tsvm_name last = tsvm_name_split_last(&name);
    source_file *file;
    TSVM_TRY(find_file(script, name.length ? name : tsvm_name_of(BARE_NAMES), &file));
    *out = file ? tsvm_map_get(&file->definitions, last.bytes, last.length) : NULL;
    return NULL;
}
