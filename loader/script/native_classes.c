/* The type of each native class's state. */
#include "loader/script/native_classes.h"

#include "loader/frontend/missing.h"

static const char native_prefix[] = "__torch__.torch.classes.";

bool tsvm_is_native_class(tsvm_name name) {
    return tsvm_name_starts(name, native_prefix);
}

tsvm_status *tsvm_native_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out) {
#define STATE(type) "tsvm::state(" type " state) -> ()"
    static const struct {
        const char *name, *schema;
    } classes[] = {
        {"xnnpack.LinearOpContext", STATE(TSVM_LINEAR_CONTEXT)},
        {"xnnpack.Conv2dOpContext", STATE(TSVM_CONV_CONTEXT)},
        {"xnnpack.TransposeConv2dOpContext", STATE(TSVM_TRANSPOSED_CONV_CONTEXT)},
        {"profiler._RecordFunction", STATE("int")},
    };
    name = tsvm_name_after(name, strlen(native_prefix));
    for (size_t at = 0; at < TSVM_COUNT_OF(classes); at++) {
        if (!tsvm_name_is(name, classes[at].name))
            continue;
        tsvm_schema *schema;
        TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *schema, &schema));
        TSVM_TRY(TSVM_PUSH(&script->schemas, schema));
        TSVM_TRY(tsvm_schema_parse(&script->program->arena, classes[at].schema, schema));
        *out = schema->arguments[0].type;
        return NULL;
    }
    bool is_quantised = tsvm_name_starts(name, "quantized.") || tsvm_name_starts(name, "rnn.");
    return tsvm_error(
        TSVM_ERR_UNSUPPORTED, "torch.classes.%.*s is not supported: %s", TSVM_SHOW_NAME(name),
        is_quantised ? TSVM_NO_QUANTISED_MODELS : "it is native code that the file does not hold");
}
