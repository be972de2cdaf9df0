/* A program's tables. */
#include "vm/ir/program.h"

static void finish_function(tsvm_function *function) {
    tsvm_graph_free(function->graph);
    for (size_t i = 0; i < function->parameter_count; i++) {
        tsvm_release(function->parameters[i].default_value);
        if (function->parameters[i].spec)
            tsvm_input_spec_finish(function->parameters[i].spec);
    }
    if (function->code)
        tsvm_ref_release(function->code);
}

static void finish_class(tsvm_class *class_of) {
    for (size_t i = 0; i < class_of->attributes.count; i++)
        tsvm_release(class_of->attributes.items[i].name);
    tsvm_free(class_of->attributes.items);
    tsvm_map_free(&class_of->attribute_slots);
    tsvm_free(class_of->dynamic_methods.items);
}

tsvm_status *tsvm_program_add_narrow_storage(tsvm_program *program,
                                             const tsvm_narrow_source *source, tsvm_storage **out) {
    TSVM_TRY(TSVM_RESERVE(&program->narrow_storages, program->narrow_storages.count + 1));
    TSVM_TRY(tsvm_narrow_storage_new(source, out));
    program->narrow_storages.items[program->narrow_storages.count++] = *out;
    return NULL;
}

tsvm_status *tsvm_program_widen_weights(tsvm_program *program) {
    for (; program->narrow_storages.count > 0; program->narrow_storages.count--) {
        tsvm_storage *storage = program->narrow_storages.items[program->narrow_storages.count - 1];
        TSVM_TRY(tsvm_storage_reallocate(storage, storage->bytes));
        tsvm_ref_release(&storage->ref);
    }
    return NULL;
}

void tsvm_program_finish(tsvm_program *program) {
    for (size_t i = 0; i < program->narrow_storages.count; i++)
        tsvm_ref_release(&program->narrow_storages.items[i]->ref);
    tsvm_free(program->narrow_storages.items);
    tsvm_release(program->root);
    tsvm_release(program->globals);
    for (size_t i = 0; i < program->shared.count; i++)
        tsvm_release(program->shared.items[i]);
    for (size_t i = 0; i < program->functions.count; i++)
        finish_function(program->functions.items[i]);
    for (size_t i = 0; i < program->classes.count; i++)
        finish_class(program->classes.items[i]);
    for (size_t i = 0; i < program->operators.count; i++)
        tsvm_schema_finish(&program->operators.items[i]->schema);
    for (size_t i = 0; i < program->extra_files.count; i++) {
        tsvm_release(program->extra_files.items[i].name);
        tsvm_release(program->extra_files.items[i].bytes);
    }
    if (program->source_map)
        program->source_map->free(program->source_map);
    tsvm_free(program->classes.items);
    tsvm_free(program->functions.items);
    tsvm_free(program->operators.items);
    tsvm_free(program->sites.items);
    tsvm_free(program->shared.items);
    tsvm_free(program->methods.items);
    tsvm_free(program->extra_files.items);
    tsvm_free(program->settable.items);
    tsvm_map_free(&program->changes.attributes);
    tsvm_free(program->refusals.items);
    tsvm_arena_free(&program->arena);
    *program = (tsvm_program){0};
}

tsvm_status *tsvm_program_add_class(tsvm_program *program, const char *name, size_t length,
                                    tsvm_class_kind kind, tsvm_class **out) {
    tsvm_class *class_of;
    tsvm_type *type;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *class_of, &class_of));
    TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *type, &type));
    TSVM_TRY(tsvm_arena_string(&program->arena, name, length, &class_of->name));
    *type = (tsvm_type){.kind = TSVM_TYPE_CLASS, .class_of = class_of, .weight = 1};
    type->hash = (uint32_t)tsvm_hash_bytes(name, length);
    class_of->kind = kind;
    class_of->type = type;
    *out = class_of;
    return TSVM_PUSH(&program->classes, class_of);
}

tsvm_status *tsvm_class_finish_named_tuple(tsvm_program *program, tsvm_class *class_of) {
    const tsvm_type **items, *plain;
    size_t count = class_of->attributes.count;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, count, sizeof *items, &items));
    for (size_t i = 0; i < count; i++)
        items[i] = class_of->attributes.items[i].type;
    TSVM_TRY(tsvm_type_new(&program->arena, TSVM_TYPE_TUPLE, items, count, &plain));
    tsvm_type *named;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *named, &named));
    *named = *plain;
    named->class_of = class_of;
    class_of->type = named;
    return NULL;
}

tsvm_function *tsvm_class_find_dynamic_method(const tsvm_class *class_of, const char *name) {
    for (size_t i = 0; i < class_of->dynamic_methods.count; i++)
        if (strcmp(class_of->dynamic_methods.items[i]->name, name) == 0)
            return class_of->dynamic_methods.items[i];
    return NULL;
}

tsvm_status *tsvm_program_add_function(tsvm_program *program, const char *name, size_t length,
                                       size_t parameter_count, tsvm_function **out) {
    tsvm_function *function;
    TSVM_TRY(tsvm_arena_alloc(&program->arena, 1, sizeof *function, &function));
    TSVM_TRY(tsvm_arena_string(&program->arena, name, length, &function->name));
    TSVM_TRY(tsvm_arena_alloc(&program->arena, parameter_count, sizeof(tsvm_parameter),
                              &function->parameters));
    function->parameter_count = (uint32_t)parameter_count;
    *out = function;
    return TSVM_PUSH(&program->functions, function);
}

tsvm_status *tsvm_program_add_site(tsvm_program *program, tsvm_site_entry entry, tsvm_site *out) {
    TSVM_TRY(TSVM_PUSH(&program->sites, entry));
    *out = (tsvm_site)program->sites.count;
    return NULL;
}

int64_t tsvm_program_locate(const tsvm_program *program, tsvm_site site, tsvm_text *file_name,
                            tsvm_text *line_text) {
    if (!program->source_map || site == 0 || site > program->sites.count)
        return 0;
    const tsvm_site_entry *entry = &program->sites.items[site - 1];
    return program->source_map->locate(program->source_map, entry->file, entry->offset, file_name,
                                       line_text);
}

int64_t tsvm_program_locate_author(const tsvm_program *program, tsvm_site site,
                                   tsvm_text *file_name, tsvm_text *line_text) {
    tsvm_site at = site;
    for (int depth = 0; at && at <= program->sites.count && depth < TSVM_MAX_NESTING; depth++) {
        int64_t line = tsvm_program_locate(program, at, file_name, line_text);
        const char *name = tsvm_text_string(file_name);
        if (line > 0 && !strstr(name, "/torch/nn/") && strcmp(name, "<string>") != 0)
            return line;
        file_name->length = line_text->length = 0;
        at = program->sites.items[at - 1].caller;
    }
    return tsvm_program_locate(program, site, file_name, line_text);
}

tsvm_status *tsvm_program_note_lines(const tsvm_program *program, tsvm_site site,
                                     tsvm_status *status) {
    enum { MOST_LINES = 12, LONGEST_LINE = 160 };
    /* A call that ran out of memory should still say where. */
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    for (int shown = 0; status && site && site <= program->sites.count && shown < MOST_LINES;
         shown++) {
        tsvm_text file = {0}, text = {0};
        int64_t line = tsvm_program_locate(program, site, &file, &text);
        const char *code = tsvm_text_string(&text);
        code += strspn(code, " \t");
        if (line > 0)
            status = tsvm_status_note(status, "at %s:%" PRId64 "%s%.*s", tsvm_text_string(&file),
                                      line, *code ? ": " : "", LONGEST_LINE, code);
        tsvm_text_free(&file);
        tsvm_text_free(&text);
        site = program->sites.items[site - 1].caller;
    }
    tsvm_heap_enter(heap);
    return status;
}

tsvm_status *tsvm_program_note_layer(const tsvm_program *program, const tsvm_site *sites,
                                     size_t count, bool complete, tsvm_status *status) {
    /* Filled from its end, since the innermost part comes first. */
    char path[256], *const end = path + sizeof path, *start = end;
    bool fits = true;
    for (size_t i = 0; status && fits && i < count; i++) {
        tsvm_site site = sites[i];
        for (int depth = 0;
             fits && site && site <= program->sites.count && depth < TSVM_MAX_CALL_DEPTH; depth++) {
            const char *layer = program->sites.items[site - 1].layer;
            size_t size = layer ? strlen(layer) + 1 : 0;
            fits = size <= (size_t)(start - path);
            if (layer && fits) {
                start -= size;
                *start = '.';
                memcpy(start + 1, layer, size - 1);
            }
            site = program->sites.items[site - 1].caller;
        }
    }
    if (start == end)
        return status;
    return tsvm_status_note(status, "in the layer %s%.*s", complete && fits ? "" : "...",
                            (int)(end - start - 1), start + 1);
}

tsvm_status *tsvm_program_note_site(const tsvm_program *program, tsvm_site site,
                                    tsvm_status *status) {
    status = tsvm_program_note_layer(program, &site, 1, true, status);
    return tsvm_program_note_lines(program, site, status);
}

tsvm_status *tsvm_find_attribute(tsvm_value root, const char *path, tsvm_value **slot,
                                 const tsvm_type **type) {
    tsvm_value holder = root;
    for (const char *name = path;;) {
        size_t length = strcspn(name, ".");
        int64_t index = holder.kind == TSVM_OBJECT
                            ? tsvm_class_find_attribute(holder.object->class_of, name, length)
                            : -1;
        if (index < 0 || holder.object->attributes[index].kind == TSVM_UNSET)
            return tsvm_error(TSVM_ERR_NOT_FOUND, "the model has no attribute '%.*s'",
                              (int)(name + length - path), path);
        *slot = &holder.object->attributes[index];
        *type = holder.object->class_of->attributes.items[index].type;
        if (!name[length])
            return NULL;
        holder = **slot;
        name += length + 1;
    }
}
