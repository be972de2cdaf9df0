/* Looks for packed weights among a module's constants. */
#pragma once

#include "vm/bytecode/code.h"
#include "vm/runtime/module.h"
#include "vm/value/containers.h"
#include "vm/value/tensor.h"

static inline int count_packed_among(const tsvm_value *values, size_t count) {
    int packed = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].kind == TSVM_TENSOR)
            packed += values[i].tensor->packed != NULL;
        else if (values[i].kind == TSVM_LIST)
            packed += count_packed_among(values[i].list->items, values[i].list->count);
    }
    return packed;
}

/* Those that `forward` passes to its operators, alone or in lists. */
static inline int count_packed_weights(const tsvm_module *module) {
    const tsvm_method *forward;
    tsvm_status_free(tsvm_module_method(module, "forward", &forward));
    const tsvm_bytecode *code = tsvm_code_of(forward->function);
    return count_packed_among(code->constants.items, code->constants.count);
}
