/* The type of each native class, and the way to it from each saved form. */
#include "loader/script/native_classes.h"

#include "serialize/file.h"

typedef struct {
    const char *name, *schema;
    /* The prelude's function with an overload for each form, or NULL where it is saved as it is. */
    const char *restorer;
} native_class;

#define STATE(type) "tsvm::state(" type " state) -> ()"
static const native_class classes[] = {
    {"quantized.LinearPackedParamsBase", STATE(TSVM_PACKED_LINEAR), "tsvm::restore_linear"},
    {"quantized.Conv2dPackedParamsBase", STATE(TSVM_PACKED_CONV), "tsvm::restore_conv"},
    {"quantized.Conv3dPackedParamsBase", STATE(TSVM_PACKED_CONV), "tsvm::restore_conv"},
    {"quantized.EmbeddingPackedParamsBase", STATE(TSVM_PACKED_EMBEDDING), "tsvm::restore_table"},
    {"rnn.CellParamsBase", STATE(TSVM_PACKED_CELL), "tsvm::restore_cell"},
    {"xnnpack.LinearOpContext", STATE(TSVM_LINEAR_CONTEXT)},
    {"xnnpack.Conv2dOpContext", STATE(TSVM_CONV_CONTEXT)},
    {"xnnpack.TransposeConv2dOpContext", STATE(TSVM_TRANSPOSED_CONV_CONTEXT)},
    {"profiler._RecordFunction", STATE("int")},
};

static const char native_prefix[] = "__torch__.torch.classes.";

bool tsvm_is_native_class(tsvm_name name) {
    return tsvm_name_starts(name, native_prefix);
}

/* NULL for one that tsvm lacks. */
static const native_class *find_class(tsvm_name name) {
    name = tsvm_name_after(name, strlen(native_prefix));
    for (size_t at = 0; at < TSVM_COUNT_OF(classes); at++)
        if (tsvm_name_is(name, classes[at].name))
            return &classes[at];
    return NULL;
}

static tsvm_status *parse_type(tsvm_script *script, const char *text, const tsvm_type **out) {
    tsvm_schema *schema;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *schema, &schema));
    TSVM_TRY(TSVM_PUSH(&script->schemas, schema));
    TSVM_TRY(tsvm_schema_parse(&script->program->arena, text, schema));
    *out = schema->arguments[0].type;
    return NULL;
}

tsvm_status *tsvm_native_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out) {
    const native_class *found = find_class(name);
    if (found)
        return parse_type(script, found->schema, out);
    name = tsvm_name_after(name, strlen(native_prefix));
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "torch.classes.%.*s is not supported: it is native code that the file does "
                      "not hold",
                      TSVM_SHOW_NAME(name));
}

tsvm_status *tsvm_restore_native_state(tsvm_script *script, tsvm_name name, tsvm_value *state) {
    const native_class *class_of = find_class(name);
    if (!class_of->restorer)
        return NULL;
    tsvm_helper *form;
    TSVM_TRY(tsvm_prelude_helpers(&script->prelude, script->program,
                                  tsvm_name_of(class_of->restorer), &form));
    for (bool fits = false; form; form = form->next) {
        TSVM_TRY(tsvm_script_give_type(script, *state, form->schema.arguments[0].type, &fits));
        if (fits)
            break;
    }
    if (!form)
        return tsvm_error(TSVM_ERR_FORMAT, "the state of a %s has no form that PyTorch writes",
                          class_of->name);
    tsvm_function *function;
    tsvm_value object;
    TSVM_TRY(tsvm_prelude_function(&script->prelude, script->program, form, &function));
    TSVM_TRY(tsvm_script_compile(script));
    tsvm_status *status = tsvm_load_call(script->load, function, state, &object);
    if (status)
        return tsvm_status_note(tsvm_blame_file(status), "while a %s was unpacked", class_of->name);
    *state = object;
    return tsvm_script_hold(script, object);
}

tsvm_status *tsvm_retype_packed(tsvm_script *script, tsvm_source_span body, tsvm_name attribute,
                                const tsvm_type **type) {
    static const struct {
        const char *call, *schema;
    } packers[] = {
        {"ops.quantized.linear_prepack", STATE(TSVM_PACKED_LINEAR)},
        {"ops.quantized.conv", STATE(TSVM_PACKED_CONV)},
    };
    if ((*type)->kind != TSVM_TYPE_TENSOR || !tsvm_name_is(attribute, "_packed_params"))
        return NULL;
    TSVM_TRY(tsvm_script_spend(script, (body.end - body.start) / 64));
    for (size_t at = 0; at < TSVM_COUNT_OF(packers); at++)
        if (memmem(body.source->bytes + body.start, body.end - body.start, packers[at].call,
                   strlen(packers[at].call)))
            return parse_type(script, packers[at].schema, type);
    return NULL;
}
