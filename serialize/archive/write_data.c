/* Puts types, classes and values into the archive's stream. */
#include "serialize/archive/writer.h"
#include "serialize/crc32.h"
#include "serialize/deflate.h"

static void put_attributes(tsvm_writer *w, const tsvm_class *class_of) {
    tsvm_put_int(w, (int64_t)class_of->attributes.count);
    for (size_t i = 0; i < class_of->attributes.count; i++) {
        const tsvm_attribute *attribute = &class_of->attributes.items[i];
        tsvm_put_name(w, attribute->name.string->bytes);
        tsvm_put_type(w, attribute->type);
        tsvm_put_word(w, &tsvm_role_words, attribute->role);
    }
}

void tsvm_put_type(tsvm_writer *w, const tsvm_type *type) {
    const tsvm_class *class_of = type->class_of;
    const void *key = class_of ? (const void *)class_of : type;
    if (tsvm_put_known(w, &w->types, key, TSVM_BY_ADDRESS))
        return;
    tsvm_put_word(w, &tsvm_type_words, class_of ? TSVM_TYPE_CLASS : type->kind);
    if (class_of) {
        tsvm_put_word(w, &tsvm_class_words, class_of->kind);
        tsvm_put_name(w, class_of->name);
        if (class_of->kind == TSVM_CLASS_NAMED_TUPLE)
            put_attributes(w, class_of);
    } else if (type->kind >= TSVM_TYPE_OPTIONAL) {
        tsvm_put_int(w, type->count);
        for (size_t i = 0; i < type->count; i++)
            tsvm_put_type(w, type->items[i]);
    }
    tsvm_give_number(w, &w->types, key, TSVM_BY_ADDRESS);
}

void tsvm_put_classes(tsvm_writer *w) {
    tsvm_put_int(w, (int64_t)w->program->classes.count);
    for (size_t i = 0; i < w->program->classes.count; i++) {
        const tsvm_class *class_of = w->program->classes.items[i];
        tsvm_put_type(w, class_of->type);
        if (class_of->kind != TSVM_CLASS_NAMED_TUPLE)
            put_attributes(w, class_of);
    }
}

/* Leaves the blob as it is where compression does not pay. */
static tsvm_status *compress_blob(tsvm_blob *blob, size_t planes) {
    size_t size = blob->storage->bytes;
    uint8_t *arranged;
    TSVM_TRY(tsvm_alloc(size, &arranged));
    tsvm_transpose_bytes(arranged, blob->storage->data, size / planes, planes);
    tsvm_status *status = tsvm_deflate(arranged, size, &blob->compressed);
    tsvm_free(arranged);
    if (blob->compressed.length >= size) {
        tsvm_text_free(&blob->compressed);
        blob->compressed = (tsvm_text){0};
    }
    return status;
}

static void define_storage(tsvm_writer *w, const tsvm_storage *storage, tsvm_dtype dtype) {
    if (!tsvm_writer_ok(w, tsvm_exec_poll(w->exec)) ||
        !tsvm_writer_ok(w, TSVM_PUSH(&w->blobs, (tsvm_blob){storage})))
        return;
    tsvm_blob *blob = &w->blobs.items[w->blobs.count - 1];
    size_t planes = storage->bytes % tsvm_element_size(dtype) == 0 ? tsvm_element_size(dtype) : 1;
    if (w->options.compress)
        tsvm_writer_ok(w, compress_blob(blob, planes));
    const tsvm_text *packed = blob->compressed.length > 0 ? &blob->compressed : NULL;
    tsvm_put_int(w, (int64_t)storage->bytes);
    tsvm_put_int(w, (int64_t)(packed ? packed->length : storage->bytes));
    tsvm_put_int(w, packed ? (int64_t)planes : 0);
    tsvm_put_int(w, packed ? tsvm_crc32(0, packed->bytes, packed->length)
                           : tsvm_storage_crc32(storage));
}

static void put_storage(tsvm_writer *w, const tsvm_storage *storage, tsvm_dtype dtype) {
    if (tsvm_put_known(w, &w->storages, storage, TSVM_BY_ADDRESS))
        return;
    define_storage(w, storage, dtype);
    tsvm_give_number(w, &w->storages, storage, TSVM_BY_ADDRESS);
}

/* A program that no pass has touched has only the sources that tsvm_narrow_weights makes. */
static void put_narrow_storage(tsvm_writer *w, const tsvm_storage *storage) {
    if (tsvm_put_known(w, &w->storages, storage, TSVM_BY_ADDRESS))
        return;
    const tsvm_narrow_source *source = tsvm_narrow_source_of(storage);
    tsvm_put_word(w, &tsvm_dtype_words, (size_t)source->levels->dtype);
    define_storage(w, source->levels->storage, source->levels->dtype);
    tsvm_put_int(w, source->scales.run);
    if (source->scales.run > 0)
        define_storage(w, source->scales.numbers->storage, TSVM_FLOAT32);
    tsvm_give_number(w, &w->storages, storage, TSVM_BY_ADDRESS);
}

static void put_sparse(tsvm_writer *w, const tsvm_tensor *sparse) {
    tsvm_put_word(w, &tsvm_tensor_words, TSVM_WORD_SPARSE);
    tsvm_put_word(w, &tsvm_dtype_words, (size_t)sparse->dtype);
    put_storage(w, sparse->storage, sparse->dtype);
    tsvm_put_int(w, sparse->offset);
    tsvm_put_word(w, &tsvm_layout_words, sparse->sparse.layout);
    tsvm_put_int(w, sparse->sparse.is_coalesced);
    tsvm_put_int(w, sparse->sparse.has_int32_indices);
    put_storage(w, sparse->extra->storage, TSVM_INT64);
    tsvm_put_int(w, tsvm_sparse_rank(sparse));
    tsvm_put_int(w, tsvm_entry_count(sparse));
    tsvm_put_int(w, sparse->rank);
    for (int d = 0; d < sparse->rank; d++)
        tsvm_put_int(w, sparse->size[d]);
}

static void put_tensor(tsvm_writer *w, const tsvm_tensor *tensor) {
    if (tsvm_is_sparse(tensor)) {
        put_sparse(w, tensor);
        return;
    }
    if (tensor->kind == TSVM_NESTED)
        tsvm_writer_ok(w, tsvm_error(TSVM_ERR_UNSUPPORTED, "a nested tensor can't be saved"));
    tsvm_put_word(w, &tsvm_tensor_words,
                  tensor->undefined           ? TSVM_WORD_UNDEFINED
                  : tsvm_is_quantised(tensor) ? TSVM_WORD_QUANTISED
                  : tsvm_is_narrow(tensor)    ? TSVM_WORD_NARROW
                  : tensor->requires_grad     ? TSVM_WORD_TRAINABLE
                                              : TSVM_WORD_ORDINARY);
    if (tensor->undefined)
        return;
    tsvm_put_word(w, &tsvm_dtype_words, (size_t)tsvm_level_dtype(tensor->dtype));
    if (tsvm_is_narrow(tensor)) {
        tsvm_put_bool(w, tensor->requires_grad);
        put_narrow_storage(w, tensor->storage);
    } else {
        put_storage(w, tensor->storage, tensor->dtype);
    }
    tsvm_put_int(w, tensor->offset);
    tsvm_put_int(w, tensor->rank);
    for (int d = 0; d < tensor->rank; d++) {
        tsvm_put_int(w, tensor->size[d]);
        tsvm_put_int(w, tensor->stride[d]);
    }
    if (!tsvm_is_quantised(tensor))
        return;
    tsvm_put_word(w, &tsvm_qscheme_words, tensor->qscheme);
    tsvm_put_int(w, tensor->channel_axis);
    put_storage(w, tensor->extra->storage, TSVM_FLOAT64);
}

static void put_nested(tsvm_writer *w, tsvm_value value, int depth);

static void put_contents(tsvm_writer *w, tsvm_value value, int depth) {
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    switch (value.kind) {
    case TSVM_NONE:
    case TSVM_UNSET:
        return;
    case TSVM_BOOL:
        tsvm_put_bool(w, value.i);
        return;
    case TSVM_INT:
        tsvm_put_int(w, value.i);
        return;
    case TSVM_FLOAT:
        tsvm_put_float(w, value.f);
        return;
    case TSVM_COMPLEX:
        tsvm_put_float(w, value.z->real);
        tsvm_put_float(w, value.z->imaginary);
        return;
    case TSVM_DEVICE:
        tsvm_put_name(w, tsvm_device_name(value.device));
        return;
    case TSVM_STRING:
        tsvm_put_bytes(w, value.string->bytes, value.string->length);
        return;
    case TSVM_TENSOR:
        put_tensor(w, value.tensor);
        return;
    case TSVM_OBJECT:
        tsvm_put_type(w, value.object->class_of->type);
        break;
    default:
        tsvm_put_int(w, (int64_t)(value.kind == TSVM_DICT ? count / 2 : count));
    }
    for (size_t i = 0; i < count && !w->stream.failure; i++)
        put_nested(w, children[i], depth + 1);
}

static void put_nested(tsvm_writer *w, tsvm_value value, int depth) {
    bool has_identity = value.kind >= TSVM_STRING;
    int64_t number = has_identity ? tsvm_number_of(&w->values, value.ref, TSVM_BY_ADDRESS) : -1;
    if (number >= 0) {
        tsvm_put_word(w, &tsvm_value_words, TSVM_WORD_SAME);
        tsvm_put_int(w, number);
    } else if (value.kind == TSVM_OPAQUE) {
        tsvm_writer_ok(w, tsvm_error(TSVM_ERR_UNSUPPORTED, "a %s in a model's state can't be saved",
                                     value.opaque->class_of->name));
    } else if (depth > TSVM_MAX_NESTING) {
        tsvm_writer_ok(w, tsvm_error(TSVM_ERR_LIMIT,
                                     "the state contains itself, or is nested more than %d deep",
                                     TSVM_MAX_NESTING));
    } else {
        tsvm_put_word(w, &tsvm_value_words,
                      value.kind == TSVM_UNSET ? TSVM_WORD_UNSET : (size_t)value.kind);
        put_contents(w, value, depth);
        if (has_identity)
            tsvm_give_number(w, &w->values, value.ref, TSVM_BY_ADDRESS);
    }
}

void tsvm_put_value(tsvm_writer *w, tsvm_value value) {
    put_nested(w, value, 0);
}

static void put_size_spec(tsvm_writer *w, const tsvm_size_spec *size) {
    tsvm_put_int(w, size->example);
    tsvm_put_int(w, size->least);
    tsvm_put_int(w, size->most);
    tsvm_put_name(w, size->symbol ? size->symbol : "");
}

void tsvm_put_input_spec(tsvm_writer *w, const tsvm_input_spec *spec) {
    bool is_container = tsvm_input_spec_is_container(spec);
    tsvm_put_word(w, &tsvm_value_words, (size_t)spec->kind);
    tsvm_put_int(w, (int64_t)spec->count);
    for (size_t i = 0; i < spec->count; i++) {
        if (spec->kind == TSVM_DICT)
            tsvm_put_value(w, spec->items[i].key);
        if (is_container)
            tsvm_put_input_spec(w, &spec->items[i]);
        else
            put_size_spec(w, &spec->sizes[i]);
    }
    if (spec->kind == TSVM_TENSOR) {
        tsvm_put_word(w, &tsvm_dtype_words, (size_t)spec->dtype);
    } else if (!is_container) {
        tsvm_put_value(w, spec->value);
        tsvm_put_bool(w, spec->is_fixed);
    }
}

void tsvm_put_state(tsvm_writer *w) {
    const tsvm_program *program = w->program;
    tsvm_put_value(w, program->root);
    size_t count;
    const tsvm_value *globals = tsvm_children(program->globals, &count);
    tsvm_put_int(w, (int64_t)count);
    for (size_t i = 0; i < count; i++)
        tsvm_put_value(w, globals[i]);
    tsvm_put_int(w, (int64_t)program->extra_files.count);
    for (size_t i = 0; i < program->extra_files.count; i++) {
        const tsvm_extra_file *extra = &program->extra_files.items[i];
        tsvm_put_name(w, extra->name.string->bytes);
        tsvm_put_bytes(w, extra->bytes.string->bytes, extra->bytes.string->length);
    }
}
