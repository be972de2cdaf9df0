/* Makes functions of the rows of prelude.def, and explains the operators that tsvm leaves out. */
#include "loader/script/prelude.h"

/* Weight, bias, geometry and bounds, in the order in which PyTorch saves them. */
#define LINEAR_CONTEXT "(Tensor, Tensor?, Scalar?, Scalar?)"
#define CONV_CONTEXT "(Tensor, Tensor?, int[], int[], int[], int, Scalar?, Scalar?)"
#define TRANSPOSED_CONV_CONTEXT                                                                    \
    "(Tensor, Tensor?, int[], int[], int[], int[], int, Scalar?, Scalar?)"

static const struct {
    int last_version; /* 0 for every version */
    const char *schema, *body;
} rows[] = {
#define HELPER(schema, body) {0, (schema), (body)},
#define OLD(version, schema, body) {(version), (schema), (body)},
#include "loader/script/prelude.def"
};

static tsvm_status *parse_schema(tsvm_script *script, const char *text, tsvm_schema *out) {
    TSVM_TRY(TSVM_PUSH(&script->schemas, out));
    return tsvm_schema_parse(&script->program->arena, text, out);
}

tsvm_status *tsvm_prelude_helpers(tsvm_script *script, tsvm_name name, tsvm_helper **out) {
    *out = NULL;
    for (size_t at = 0; at < TSVM_COUNT_OF(rows); at++) {
        const char *schema = rows[at].schema;
        int last_version = rows[at].last_version;
        if (strncmp(schema, name.bytes, name.length) != 0 || schema[name.length] != '(' ||
            (last_version && script->version > last_version))
            continue;
        TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof **out, out));
        (*out)->body = rows[at].body;
        (*out)->old_meaning = last_version != 0;
        TSVM_TRY(parse_schema(script, schema, &(*out)->schema));
        out = &(*out)->next;
    }
    return NULL;
}

static tsvm_status *make_function(tsvm_script *script, tsvm_helper *helper) {
    const tsvm_schema *schema = &helper->schema;
    tsvm_function *function;
    TSVM_TRY(tsvm_program_add_function(script->program, schema->name, strlen(schema->name),
                                       schema->argument_count, &function));
    for (uint32_t at = 0; at < schema->argument_count; at++)
        function->parameters[at] =
            (tsvm_parameter){schema->arguments[at].name, schema->arguments[at].type};
    function->result = schema->results[0].type;
    helper->function = function;

    tsvm_source *source;
    TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *source, &source));
    *source = (tsvm_source){.bytes = helper->body, .size = (uint32_t)strlen(helper->body)};
    return TSVM_PUSH(&script->bodies, (tsvm_pending_body){function, {source, 0, source->size}});
}

tsvm_status *tsvm_prelude_function(tsvm_script *script, tsvm_helper *helper, tsvm_function **out) {
    if (!helper->function)
        TSVM_TRY(make_function(script, helper));
    *out = helper->function;
    return NULL;
}

static const char native_prefix[] = "__torch__.torch.classes.";
static const char quantised[] = "tsvm does not run quantised models; export the float model";

bool tsvm_is_native_class(tsvm_name name) {
    return tsvm_name_starts(name, native_prefix);
}

tsvm_status *tsvm_native_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out) {
#define STATE(type) "tsvm::state(" type " state) -> ()"
    static const struct {
        const char *name, *schema;
    } classes[] = {
        {"xnnpack.LinearOpContext", STATE(LINEAR_CONTEXT)},
        {"xnnpack.Conv2dOpContext", STATE(CONV_CONTEXT)},
        {"xnnpack.TransposeConv2dOpContext", STATE(TRANSPOSED_CONV_CONTEXT)},
        {"profiler._RecordFunction", STATE("int")},
    };
    name = tsvm_name_after(name, strlen(native_prefix));
    for (size_t at = 0; at < TSVM_COUNT_OF(classes); at++) {
        if (!tsvm_name_is(name, classes[at].name))
            continue;
        tsvm_schema *schema;
        TSVM_TRY(tsvm_arena_alloc(&script->arena, 1, sizeof *schema, &schema));
        TSVM_TRY(parse_schema(script, classes[at].schema, schema));
        *out = schema->arguments[0].type;
        return NULL;
    }
    bool is_quantised = tsvm_name_starts(name, "quantized.") || tsvm_name_starts(name, "rnn.");
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "torch.classes.%.*s is not supported: %s",
                      TSVM_SHOW_NAME(name),
                      is_quantised ? quantised : "it is native code that the file does not hold");
}

tsvm_status *tsvm_missing_operator(tsvm_name name) {
    static const char files[] = "tsvm never lets a model touch files";
    static const char network[] = "tsvm never lets a model reach other processes";
    static const char gradients[] = "tsvm does not compute gradients";
    static const char python[] = "it calls Python code that the file does not hold";
    /* A pattern that ends in '*' is a prefix. */
    static const struct {
        const char *pattern, *reason;
    } reasons[] = {
        {"aten::save", files},
        {"aten::from_file", files},
        {"debugprims::load_tensor", files},
        {"prim::rpc_*", network},
        {"c10d*", network},
        {"_c10d_functional*", network},
        {"_dtensor::*", network},
        {"symm_mem::*", network},
        {"prim::PythonOp", python},
        {"prim::IgnoredPythonOp", python},
        {"aten::grad", gradients},
        {"aten::backward", gradients},
        {"quantized::*", quantised},
        {"_quantized::*", quantised},
        {"aten::quantize*", quantised},
        {"aten::dequantize", quantised},
    };
    for (size_t at = 0; at < TSVM_COUNT_OF(reasons); at++) {
        const char *pattern = reasons[at].pattern;
        size_t length = strcspn(pattern, "*");
        if ((pattern[length] ? name.length >= length : name.length == length) &&
            memcmp(name.bytes, pattern, length) == 0)
            return tsvm_error(TSVM_ERR_UNSUPPORTED, "%.*s is not supported: %s",
                              TSVM_SHOW_NAME(name), reasons[at].reason);
    }
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "%.*s is not supported", TSVM_SHOW_NAME(name));
}
