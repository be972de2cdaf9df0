/* Loads an archive in PyTorch's order: version, constants, objects, and then the root's methods. */
#include "loader/torchscript.h"

#include "loader/frontend/extra_files.h"
#include "loader/model_json.h"
#include "loader/script/lower.h"
#include "loader/script/source_map.h"
#include "loader/script/traced_inputs.h"

enum { NEWEST_VERSION = 10 };

/* The script holds the text. */
static tsvm_status *read_text(tsvm_script *script, const char *record, tsvm_name *out) {
    tsvm_storage *storage;
    TSVM_TRY(tsvm_zip_read(script->zip, record, &storage));
    *out = (tsvm_name){storage->bytes ? storage->data : "", storage->bytes};
    return tsvm_script_hold(script, tsvm_of_ref(&storage->ref));
}

static tsvm_status *read_version(tsvm_script *script) {
    const char *record = tsvm_zip_has(script->zip, ".data/version") ? ".data/version" : "version";
    if (!tsvm_zip_has(script->zip, record))
        return tsvm_error(TSVM_ERR_FORMAT, "the archive has no version record");
    tsvm_name text;
    TSVM_TRY(read_text(script, record, &text));
    while (text.length && (unsigned char)text.bytes[text.length - 1] <= ' ')
        text.length--;
    for (size_t at = 0; at < text.length && script->version <= NEWEST_VERSION; at++) {
        if (text.bytes[at] < '0' || text.bytes[at] > '9')
            return tsvm_error(TSVM_ERR_FORMAT, "the archive's version, '%.*s', is not a number",
                              TSVM_SHOW_NAME(text));
        script->version = script->version * 10 + text.bytes[at] - '0';
    }
    if (script->version < 1 || script->version > NEWEST_VERSION)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the archive has version '%.*s', but tsvm reads versions 1 to %d",
                          TSVM_SHOW_NAME(text), NEWEST_VERSION);
    return NULL;
}

static tsvm_status *read_constants(tsvm_script *script) {
    tsvm_value *globals = &script->program->globals, constants;
    /* An object among the constants may run its __setstate__, which sees no globals yet. */
    TSVM_TRY(tsvm_list_new(0, globals));
    TSVM_TRY(tsvm_script_unpickle(script, "constants", &constants));
    TSVM_TRY(tsvm_script_hold(script, constants));
    if (constants.kind != TSVM_TUPLE)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a tuple in constants.pkl, but found %s",
                          tsvm_kind_name(constants.kind));
    for (size_t at = 0; at < constants.list->count; at++)
        TSVM_TRY(tsvm_list_append(globals->list, tsvm_retain(constants.list->items[at])));
    return tsvm_arena_alloc(&script->arena, constants.list->count, sizeof *script->constant_types,
                            &script->constant_types);
}

static tsvm_status *read_root(tsvm_script *script) {
    tsvm_value root;
    TSVM_TRY(tsvm_script_unpickle(script, "data", &root));
    script->program->root = root;
    if (root.kind != TSVM_OBJECT || !tsvm_type_has_objects(root.object->class_of->type))
        return tsvm_error(TSVM_ERR_FORMAT, "expected a module in data.pkl, but found %s",
                          tsvm_kind_name(root.kind));
    return NULL;
}

static tsvm_status *add_methods(tsvm_script *script) {
    tsvm_program *program = script->program;
    const tsvm_type *type = program->root.object->class_of->type;
    const tsvm_declared_class *root = tsvm_script_class(script, type);
    tsvm_function *function;
    TSVM_TRY(tsvm_lower_hooks(script, root, &function));
    if (function)
        TSVM_TRY(TSVM_PUSH(&program->methods, function));

    /* Hooks and the bodies of forks are left out, and so is what only saving and loading use: a
     * host that could call __setstate__ would make every weight mutable. */
    for (tsvm_definition *member = root->first_member; member; member = member->next_member) {
        tsvm_name name = member->clause.name;
        if (member->clause.kind != TSVM_CLAUSE_DEF || member->is_hook ||
            tsvm_name_starts(name, "__forked_function") || tsvm_name_is(name, "__setstate__") ||
            tsvm_name_is(name, "__getstate__"))
            continue;
        TSVM_TRY(tsvm_script_function(script, member, &function));
        TSVM_TRY(TSVM_PUSH(&program->methods, function));
    }
    return tsvm_script_compile(script);
}

/* The first generation lists every weight among them, which would keep it from being freed. */
static void drop_unnamed_constants(tsvm_script *script) {
    tsvm_list *globals = script->program->globals.list;
    for (size_t at = 0; at < globals->count; at++)
        if (!script->constant_types[at])
            tsvm_assign(&globals->items[at], tsvm_none());
}

static tsvm_status *load_archive(tsvm_script *script) {
    TSVM_TRY(read_version(script));
    TSVM_TRY(tsvm_debug_map_new(script->zip, &script->program->source_map));
    TSVM_TRY(tsvm_script_start(script));
    if (tsvm_zip_has(script->zip, "model.json")) {
        TSVM_TRY(tsvm_read_model_json(script));
    } else {
        TSVM_TRY(read_constants(script));
        TSVM_TRY(read_root(script));
    }
    TSVM_TRY(add_methods(script));
    TSVM_TRY(tsvm_read_traced_inputs(script->zip, script->program));
    drop_unnamed_constants(script);
    return tsvm_read_extra_files(script->zip, "extra/", script->program);
}

tsvm_status *tsvm_load_torchscript(tsvm_zip *zip, tsvm_load *load, tsvm_registry *registry,
                                   tsvm_program *program) {
    tsvm_script script = {.zip = zip, .load = load, .registry = registry, .program = program};
    tsvm_status *status = tsvm_script_note_location(&script, load_archive(&script));
    tsvm_script_finish(&script);
    return status;
}

tsvm_status *tsvm_compile_prelude(tsvm_prelude *prelude, tsvm_load *load, tsvm_registry *registry,
                                  tsvm_program *program) {
    tsvm_script script = {
        .load = load, .registry = registry, .program = program, .prelude = *prelude};
    *prelude = (tsvm_prelude){0};
    tsvm_status *status = tsvm_script_start(&script);
    if (!status)
        status = tsvm_script_compile(&script);
    tsvm_script_finish(&script);
    return status;
}
