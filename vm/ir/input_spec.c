/* Building the descriptions of arguments. */
#include "vm/ir/input_spec.h"

tsvm_status *tsvm_input_spec_start(tsvm_arena *arena, tsvm_kind kind, size_t count,
                                   tsvm_input_spec *spec) {
    spec->kind = kind;
    if (tsvm_input_spec_is_container(spec))
        TSVM_TRY(tsvm_arena_alloc(arena, count, sizeof *spec->items, &spec->items));
    else if (count > 0)
        TSVM_TRY(tsvm_arena_alloc(arena, count, sizeof *spec->sizes, &spec->sizes));
    spec->count = count;
    return NULL;
}

static tsvm_status *describe_tensor(tsvm_arena *arena, const tsvm_tensor *tensor,
                                    tsvm_input_spec *spec) {
    TSVM_TRY(tsvm_input_spec_start(arena, TSVM_TENSOR, (size_t)tensor->rank, spec));
    spec->dtype = tensor->dtype;
    for (int d = 0; d < tensor->rank; d++)
        spec->sizes[d] = (tsvm_size_spec){.example = tensor->size[d], .most = INT64_MAX};
    return NULL;
}

static tsvm_status *describe(tsvm_arena *arena, tsvm_value example, int depth,
                             tsvm_input_spec *spec) {
    if (depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "an example input is nested more than %d deep",
                          TSVM_MAX_NESTING);
    if (example.kind == TSVM_TENSOR)
        return describe_tensor(arena, example.tensor, spec);
    if (example.kind == TSVM_OBJECT || example.kind == TSVM_OPAQUE)
        return NULL;
    spec->kind = example.kind;
    if (!tsvm_input_spec_is_container(spec)) {
        spec->value = tsvm_retain(example);
        return NULL;
    }
    size_t count, step = example.kind == TSVM_DICT ? 2 : 1;
    const tsvm_value *children = tsvm_children(example, &count);
    TSVM_TRY(tsvm_input_spec_start(arena, example.kind, count / step, spec));
    for (size_t i = 0; i < spec->count; i++, children += step) {
        if (example.kind == TSVM_DICT)
            spec->items[i].key = tsvm_retain(children[0]);
        TSVM_TRY(describe(arena, children[step - 1], depth + 1, &spec->items[i]));
    }
    return NULL;
}

tsvm_status *tsvm_input_spec_from_example(tsvm_arena *arena, tsvm_value example,
                                          tsvm_input_spec *spec) {
    return describe(arena, example, 0, spec);
}

void tsvm_input_spec_finish(tsvm_input_spec *spec) {
    for (size_t i = 0; spec->items && i < spec->count; i++)
        tsvm_input_spec_finish(&spec->items[i]);
    tsvm_assign(&spec->key, tsvm_none());
    tsvm_assign(&spec->value, tsvm_none());
}
