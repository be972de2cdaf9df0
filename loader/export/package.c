/* Finds the programs in an archive, refuses what can't be run, and translates each in turn. */
#include "loader/export/translator.h"
#include "loader/frontend/extra_files.h"
#include "serialize/file.h"

/* Those of PyTorch 2.4 and 2.13. A new minor version only adds fields. */
enum { OLDEST_SCHEMA = 5, NEWEST_SCHEMA = 8 };

#define EXPORT_IT_AGAIN "export the model with PyTorch 2.4 to 2.13"

/* Before PyTorch 2.8 an archive held one program, in this record. */
static const char only_program[] = "serialized_exported_program.json";

static tsvm_status *check_schema(const json_object *json) {
    const json_object *version = tsvm_json_find(json, "schema_version");
    int64_t major;
    if (json_object_is_type(version, json_type_int))
        major = json_object_get_int64(version);
    else
        TSVM_TRY(tsvm_json_get_int(version, "major", &major));
    if (major >= OLDEST_SCHEMA && major <= NEWEST_SCHEMA)
        return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "the program has schema version %" PRId64 ", but tsvm " TSVM_VERSION
                      " reads %d to %d; %s" EXPORT_IT_AGAIN,
                      major, OLDEST_SCHEMA, NEWEST_SCHEMA,
                      major > NEWEST_SCHEMA ? "use a later tsvm, or " : "");
}

static tsvm_status *translate_json(tsvm_translator *t, tsvm_name name) {
    TSVM_TRY(check_schema(t->json));
    TSVM_TRY(tsvm_arena_string(&t->scratch, name.bytes, name.length, &t->name));
    t->module = tsvm_json_find(t->json, "graph_module");
    TSVM_TRY(tsvm_json_expect(t->module, "graph_module", json_type_object));
    return tsvm_translate_method(t);
}

static tsvm_status *translate_program(tsvm_package *package, const char *record, tsvm_name name) {
    tsvm_storage *text;
    tsvm_json json;
    TSVM_TRY(tsvm_zip_read(package->zip, record, &text));
    tsvm_status *status = tsvm_json_parse(text->data, text->bytes, &json);
    tsvm_ref_release(&text->ref);
    tsvm_translator t = {package, package->program, .json = json.root};
    if (!status)
        status = translate_json(&t, name);
    tsvm_map_free(&t.recorded);
    tsvm_map_free(&t.frames);
    tsvm_map_free(&t.subclasses);
    tsvm_map_free(&t.layer_classes);
    tsvm_arena_free(&t.scratch);
    tsvm_json_free(&json);
    status = tsvm_blame_file(status);
    if (tsvm_status_code(status) != TSVM_ERR_FORMAT)
        return status;
    return tsvm_status_note(tsvm_status_prefix(status, "%s: ", record),
                            "the archive is damaged; copy it or export it again");
}

/* Whether the record is models/NAME.json. */
static bool holds_program(const char *record, tsvm_name *name) {
    *name = tsvm_name_of(record);
    if (!tsvm_name_starts(*name, "models/") || name->length <= strlen("models/.json"))
        return false;
    *name = tsvm_name_after(*name, strlen("models/"));
    name->length -= strlen(".json");
    return strcmp(name->bytes + name->length, ".json") == 0 && !strchr(name->bytes, '/');
}

static tsvm_status *refuse_without_programs(const tsvm_zip *zip) {
    for (size_t at = 0; at < tsvm_zip_count(zip); at++)
        if (tsvm_name_starts(tsvm_name_of(tsvm_zip_name(zip, at)), "data/aotinductor/"))
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "the file is an AOTInductor package, which holds native code and no "
                              "graph; write the exported program with torch.export.save instead");
    return tsvm_error(TSVM_ERR_FORMAT, "the archive holds no exported program; write one with "
                                       "torch.export.save");
}

static tsvm_status *check_archive_version(const tsvm_zip *zip) {
    if (!tsvm_zip_has(zip, "archive_version"))
        return NULL;
    tsvm_storage *record;
    TSVM_TRY(tsvm_zip_read(zip, "archive_version", &record));
    tsvm_name version = {record->bytes ? record->data : "", record->bytes};
    tsvm_status *status = NULL;
    if (!tsvm_name_starts(version, "0"))
        status = tsvm_error(TSVM_ERR_UNSUPPORTED,
                            "the archive's layout has version '%.*s', but tsvm " TSVM_VERSION
                            " reads version 0; use a later tsvm, or " EXPORT_IT_AGAIN,
                            TSVM_SHOW_NAME(version));
    tsvm_ref_release(&record->ref);
    return status;
}

static tsvm_status *translate_programs(tsvm_package *package) {
    const tsvm_zip *zip = package->zip;
    if (tsvm_zip_has(zip, only_program)) {
        TSVM_TRY(translate_program(package, only_program, tsvm_name_of("model")));
        return tsvm_read_extra_files(zip, "extra_files/", package->program);
    }
    size_t count = 0;
    tsvm_name name;
    for (size_t at = 0; at < tsvm_zip_count(zip); at++)
        count += holds_program(tsvm_zip_name(zip, at), &name);
    if (count == 0)
        return refuse_without_programs(zip);
    TSVM_TRY(check_archive_version(zip));
    package->has_several = count > 1;
    for (size_t at = 0; at < tsvm_zip_count(zip); at++)
        if (holds_program(tsvm_zip_name(zip, at), &name))
            TSVM_TRY(translate_program(package, tsvm_zip_name(zip, at), name));
    return tsvm_read_extra_files(zip, "extra/", package->program);
}

tsvm_status *tsvm_load_exported(const tsvm_zip *zip, tsvm_exec *exec, tsvm_registry *registry,
                                tsvm_prelude *prelude, tsvm_program *program) {
    tsvm_package package = {zip, exec, registry, prelude, program};
    TSVM_TRY(tsvm_list_new(0, &program->globals));
    tsvm_status *status = translate_programs(&package);
    if (!status)
        status = tsvm_make_modules(&package);
    for (size_t at = 0; at < package.state.count; at++)
        tsvm_release(package.state.items[at].tensor);
    tsvm_free(package.state.items);
    tsvm_map_free(&package.class_names);
    return status;
}
