/* Takes the descriptions of arguments from the archive's stream. */
#include "serialize/archive/reader.h"

static tsvm_status *take_size(tsvm_reader *r, tsvm_size_spec *size) {
    const char *symbol;
    TSVM_TRY(tsvm_take_int(r, &size->example));
    TSVM_TRY(tsvm_take_int(r, &size->least));
    TSVM_TRY(tsvm_take_int(r, &size->most));
    TSVM_TRY(tsvm_take_text(r, &symbol));
    size->symbol = *symbol ? symbol : NULL;
    return NULL;
}

static tsvm_status *take_leaf(tsvm_reader *r, tsvm_input_spec *spec) {
    size_t most_sizes = spec->kind == TSVM_TENSOR ? TSVM_MAX_RANK : spec->kind == TSVM_INT;
    if (spec->count > most_sizes)
        return tsvm_archive_invalid("an input has %zu sizes", spec->count);
    for (size_t i = 0; i < spec->count; i++)
        TSVM_TRY(take_size(r, &spec->sizes[i]));
    if (spec->kind == TSVM_TENSOR) {
        int dtype;
        TSVM_TRY(tsvm_take_word(r, &tsvm_dtype_words, &dtype));
        spec->dtype = dtype;
        return NULL;
    }
    TSVM_TRY(tsvm_take_value(r, tsvm_type_of_kind(TSVM_TYPE_ANY), &spec->value));
    if (spec->value.kind != spec->kind)
        return tsvm_archive_invalid("an input's example is not of its kind");
    return tsvm_take_bool(r, &spec->is_fixed);
}

static tsvm_status *take_nested(tsvm_reader *r, int depth, tsvm_input_spec *spec) {
    if (depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "an input is nested more than %d deep", TSVM_MAX_NESTING);
    int kind;
    size_t count;
    TSVM_TRY(tsvm_take_word(r, &tsvm_value_words, &kind));
    if (kind > TSVM_DICT)
        return tsvm_archive_invalid("an input is described as '%s'", tsvm_value_words.words[kind]);
    /* Items are allocated ahead, so together they may not outnumber the bytes of the stream. */
    TSVM_TRY(tsvm_take_below(r, r->size - r->input_parts, &count));
    r->input_parts += count;
    TSVM_TRY(tsvm_input_spec_start(&r->program->arena, kind, count, spec));
    if (!tsvm_input_spec_is_container(spec))
        return take_leaf(r, spec);
    for (tsvm_input_spec *item = spec->items; item < spec->items + count; item++) {
        if (kind == TSVM_DICT)
            TSVM_TRY(tsvm_take_value(r, tsvm_type_of_kind(TSVM_TYPE_ANY), &item->key));
        TSVM_TRY(take_nested(r, depth + 1, item));
    }
    return NULL;
}

tsvm_status *tsvm_take_input_spec(tsvm_reader *r, tsvm_input_spec *spec) {
    return take_nested(r, 0, spec);
}
