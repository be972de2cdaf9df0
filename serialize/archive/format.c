/* The archive's words, and the arrangement of its compressed weights. */
#include "serialize/archive/format.h"

static const char *const types[] = {
    [TSVM_TYPE_NEVER] = "never",       [TSVM_TYPE_ANY] = "any",
    [TSVM_TYPE_NONE] = "none",         [TSVM_TYPE_BOOL] = "bool",
    [TSVM_TYPE_INT] = "int",           [TSVM_TYPE_FLOAT] = "float",
    [TSVM_TYPE_COMPLEX] = "complex",   [TSVM_TYPE_NUMBER] = "number",
    [TSVM_TYPE_STRING] = "string",     [TSVM_TYPE_DEVICE] = "device",
    [TSVM_TYPE_TENSOR] = "tensor",     [TSVM_TYPE_OPAQUE] = "opaque",
    [TSVM_TYPE_ANY_ENUM] = "any_enum", [TSVM_TYPE_OPTIONAL] = "optional",
    [TSVM_TYPE_UNION] = "union",       [TSVM_TYPE_LIST] = "list",
    [TSVM_TYPE_DICT] = "dict",         [TSVM_TYPE_TUPLE] = "tuple",
    [TSVM_TYPE_FUTURE] = "future",     [TSVM_TYPE_AWAIT] = "await",
    [TSVM_TYPE_CLASS] = "class",
};

static const char *const classes[] = {
    [TSVM_CLASS_PLAIN] = "plain",         [TSVM_CLASS_MODULE] = "module",
    [TSVM_CLASS_ENUM] = "enum",           [TSVM_CLASS_NAMED_TUPLE] = "named_tuple",
    [TSVM_CLASS_INTERFACE] = "interface",
};

static const char *const roles[] = {
    [TSVM_ROLE_PLAIN] = "plain",
    [TSVM_ROLE_PARAMETER] = "parameter",
    [TSVM_ROLE_BUFFER] = "buffer",
};

static const char *const values[] = {
    [TSVM_NONE] = "none",        [TSVM_BOOL] = "bool",      [TSVM_INT] = "int",
    [TSVM_FLOAT] = "float",      [TSVM_DEVICE] = "device",  [TSVM_COMPLEX] = "complex",
    [TSVM_STRING] = "string",    [TSVM_TENSOR] = "tensor",  [TSVM_TUPLE] = "tuple",
    [TSVM_LIST] = "list",        [TSVM_DICT] = "dict",      [TSVM_OBJECT] = "object",
    [TSVM_WORD_UNSET] = "unset", [TSVM_WORD_SAME] = "same",
};

static const char *const tensors[] = {
    [TSVM_WORD_ORDINARY] = "ordinary",   [TSVM_WORD_UNDEFINED] = "undefined",
    [TSVM_WORD_QUANTISED] = "quantised", [TSVM_WORD_TRAINABLE] = "requires_grad",
    [TSVM_WORD_NARROW] = "narrow",       [TSVM_WORD_SPARSE] = "sparse",
};

const tsvm_vocabulary tsvm_node_words = {"a kind of node", tsvm_node_kind_names,
                                         TSVM_COUNT_OF(tsvm_node_kind_names)};
const tsvm_vocabulary tsvm_type_words = {"a kind of type", types, TSVM_COUNT_OF(types)};
const tsvm_vocabulary tsvm_class_words = {"a kind of class", classes, TSVM_COUNT_OF(classes)};
const tsvm_vocabulary tsvm_role_words = {"an attribute's role", roles, TSVM_COUNT_OF(roles)};
const tsvm_vocabulary tsvm_value_words = {"a kind of value", values, TSVM_COUNT_OF(values)};
const tsvm_vocabulary tsvm_dtype_words = {"a dtype", tsvm_dtype_names, TSVM_DTYPE_LIMIT};
const tsvm_vocabulary tsvm_tensor_words = {"a kind of tensor", tensors, TSVM_COUNT_OF(tensors)};
const tsvm_vocabulary tsvm_layout_words = {"a layout", tsvm_layout_names,
                                           TSVM_COUNT_OF(tsvm_layout_names)};
const tsvm_vocabulary tsvm_qscheme_words = {"a quantisation scheme", tsvm_qscheme_names,
                                            TSVM_COUNT_OF(tsvm_qscheme_names)};

void tsvm_transpose_bytes(uint8_t *target, const uint8_t *source, size_t rows, size_t columns) {
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            target[column * rows + row] = source[row * columns + column];
}
