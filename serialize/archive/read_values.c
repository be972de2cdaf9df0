/* Takes values from the archive's stream, and their storages from the file behind it. */
#include "serialize/archive/reader.h"
#include "serialize/deflate.h"

/* Storages lie in the order of their definitions, each after the zeros that align it. */
static tsvm_status *next_stored(tsvm_reader *r, size_t size, uint32_t crc, tsvm_storage **out) {
    static const uint8_t zeros[TSVM_ARCHIVE_ALIGNMENT];
    size_t padding = tsvm_archive_padding(r->stored_end);
    if (padding + size > r->file->size - r->stored_end)
        return tsvm_archive_invalid("a storage lies beyond its end");
    bool sound = !r->verify || memcmp(r->file->bytes + r->stored_end, zeros, padding) == 0;
    TSVM_TRY(tsvm_file_part(r->file, r->stored_end + padding, size, out));
    r->stored_end += padding + size;
    if (sound && (!r->verify || tsvm_storage_crc32(*out) == crc))
        return NULL;
    tsvm_ref_release(&(*out)->ref);
    return tsvm_error(
        TSVM_ERR_FORMAT,
        "the archive is damaged: the checksum of storage %zu does not match its bytes",
        r->storages.count);
}

static tsvm_status *inflate_planes(tsvm_reader *r, const tsvm_storage *stored, size_t size,
                                   size_t planes, tsvm_storage **out) {
    TSVM_TRY(tsvm_check_inflated_size(r->inflated += size, r->file->size));
    uint8_t *arranged;
    TSVM_TRY(tsvm_alloc(size, &arranged));
    tsvm_status *status = tsvm_inflate(stored->data, stored->bytes, arranged, size);
    tsvm_drop_pages(stored, 0, stored->bytes);
    if (!status)
        status = tsvm_storage_new(size, out);
    if (!status)
        tsvm_transpose_bytes((*out)->data, arranged, planes, size / planes);
    tsvm_free(arranged);
    return status;
}

static tsvm_status *define_storage(tsvm_reader *r, tsvm_storage **out) {
    enum { WIDEST_ELEMENT = 16 };
    size_t size, stored_size, planes, crc;
    TSVM_TRY(tsvm_take_below(r, INT64_MAX, &size));
    TSVM_TRY(tsvm_take_below(r, r->file->size, &stored_size));
    TSVM_TRY(tsvm_take_below(r, WIDEST_ELEMENT + 1, &planes));
    TSVM_TRY(tsvm_take_below(r, (size_t)UINT32_MAX + 1, &crc));
    if (planes == 0 ? size != stored_size : size % planes != 0)
        return tsvm_archive_invalid("a storage's sizes disagree");
    TSVM_TRY(tsvm_exec_poll(r->exec));
    size_t at = r->stored_end + tsvm_archive_padding(r->stored_end);
    *out = NULL;
    if (planes > 0 && at < r->file->size)
        TSVM_TRY(tsvm_file_recall(r->file, at, out));
    if (*out) {
        r->stored_end = at + stored_size;
        return NULL;
    }
    TSVM_TRY(next_stored(r, stored_size, (uint32_t)crc, out));
    if (planes == 0)
        return NULL;
    tsvm_storage *stored = *out;
    tsvm_status *status = inflate_planes(r, stored, size, planes, out);
    tsvm_ref_release(&stored->ref);
    TSVM_TRY(status);
    status = tsvm_file_replace(r->file, at, stored_size, out);
    if (status)
        tsvm_ref_release(&(*out)->ref);
    return status;
}

static tsvm_status *take_known_storage(tsvm_reader *r, bool is_narrow, tsvm_storage **out) {
    size_t number;
    TSVM_TRY(tsvm_take_below(r, r->storages.count, &number));
    *out = r->storages.items[number];
    bool was_narrow = tsvm_narrow_source_of(*out) != NULL;
    return was_narrow == is_narrow ? NULL
                                   : tsvm_archive_invalid("a storage is both narrow and not");
}

/* The reader holds the storage until the end. */
static tsvm_status *take_storage(tsvm_reader *r, tsvm_storage **out) {
    if (tsvm_take_nil(r)) {
        TSVM_TRY(TSVM_RESERVE(&r->storages, r->storages.count + 1));
        TSVM_TRY(define_storage(r, out));
        r->storages.items[r->storages.count++] = *out;
        return NULL;
    }
    return take_known_storage(r, false, out);
}

/* All of a storage of its own, which no tensor of the state can then write to. */
static tsvm_status *take_vector(tsvm_reader *r, tsvm_dtype dtype, tsvm_tensor **out) {
    tsvm_storage *storage;
    TSVM_TRY(define_storage(r, &storage));
    int64_t length = (int64_t)(storage->bytes / tsvm_element_size(dtype));
    tsvm_status *status = length == 0 ? tsvm_archive_invalid("a narrow weight is empty")
                                      : tsvm_tensor_over(storage, dtype, 1, &length, NULL, 0, out);
    tsvm_ref_release(&storage->ref);
    return status;
}

/* Leaves the tensors in `source` even on failure. */
static tsvm_status *take_narrow_source(tsvm_reader *r, tsvm_narrow_source *source) {
    int dtype;
    size_t run;
    TSVM_TRY(tsvm_take_word(r, &tsvm_dtype_words, &dtype));
    if (dtype != TSVM_INT8 && !tsvm_dtype_is_half(dtype))
        return tsvm_archive_invalid("a narrow weight's levels are %s", tsvm_dtype_name(dtype));
    TSVM_TRY(take_vector(r, dtype, &source->levels));
    TSVM_TRY(tsvm_take_below(r, (size_t)source->levels->size[0] + 1, &run));
    source->scales.run = (int64_t)run;
    if (run == 0)
        return NULL;
    TSVM_TRY(take_vector(r, TSVM_FLOAT32, &source->scales.numbers));
    bool fits = source->scales.numbers->size[0] <= source->levels->size[0] / source->scales.run;
    return fits ? NULL : tsvm_archive_invalid("a narrow weight has too many scales");
}

static tsvm_status *take_narrow_storage(tsvm_reader *r, tsvm_storage **out) {
    if (!tsvm_take_nil(r))
        return take_known_storage(r, true, out);
    tsvm_narrow_source source = {TSVM_FLOAT32};
    tsvm_status *status = take_narrow_source(r, &source);
    if (!status)
        status = tsvm_program_add_narrow_storage(r->program, &source, out);
    tsvm_release(tsvm_of_tensor(source.levels));
    tsvm_release(tsvm_of_tensor(source.scales.numbers));
    TSVM_TRY(status);
    TSVM_TRY(TSVM_PUSH(&r->storages, *out));
    tsvm_ref_retain(&(*out)->ref);
    return NULL;
}

static tsvm_status *take_qparams(tsvm_reader *r, tsvm_tensor *levels) {
    int scheme;
    int64_t axis;
    tsvm_storage *storage = NULL;
    TSVM_TRY(tsvm_take_word(r, &tsvm_qscheme_words, &scheme));
    TSVM_TRY(tsvm_take_int(r, &axis));
    TSVM_TRY(take_storage(r, &storage));
    const double *numbers = storage->data;
    int64_t count = (int64_t)(storage->bytes / (2 * sizeof *numbers));
    return tsvm_set_qparams(levels, &(tsvm_qparams){scheme, axis, count, numbers, numbers + count});
}

/* The coordinates are copied, so that nothing else in the file can write to them. */
static tsvm_status *take_sparse(tsvm_reader *r, tsvm_dtype dtype, tsvm_storage *values,
                                int64_t offset, tsvm_value *out) {
    int layout;
    size_t is_coalesced, has_int32_indices, dims, rank;
    int64_t count, size[TSVM_MAX_RANK], values_size[TSVM_MAX_RANK + 1];
    tsvm_storage *listed = NULL;
    tsvm_tensor *tensor, *given, *coordinates = NULL;
    TSVM_TRY(tsvm_take_word(r, &tsvm_layout_words, &layout));
    TSVM_TRY(tsvm_take_below(r, 2, &is_coalesced));
    TSVM_TRY(tsvm_take_below(r, 2, &has_int32_indices));
    TSVM_TRY(take_storage(r, &listed));
    TSVM_TRY(tsvm_take_below(r, TSVM_MAX_RANK + 1, &dims));
    TSVM_TRY(tsvm_take_int(r, &count));
    TSVM_TRY(tsvm_take_below(r, TSVM_MAX_RANK + 1, &rank));
    int64_t values_rank = 1;
    values_size[0] = count;
    for (size_t d = 0; d < rank; d++) {
        TSVM_TRY(tsvm_take_int(r, &size[d]));
        if (d >= dims)
            values_size[values_rank++] = size[d];
    }
    TSVM_TRY(tsvm_tensor_over(values, dtype, values_rank, values_size, NULL, offset, &tensor));
    *out = tsvm_of_tensor(tensor);
    TSVM_TRY(tsvm_tensor_over(listed, TSVM_INT64, 2, (int64_t[]){(int64_t)dims, count}, NULL, 0,
                              &given));
    tsvm_status *status = tsvm_read_coordinates(TSVM_COO, NULL, given, 0, NULL, &coordinates);
    if (!status)
        status = tsvm_set_coordinates(
            tensor, coordinates, (int64_t)rank, size,
            (tsvm_sparse_format){(uint8_t)layout, is_coalesced, has_int32_indices});
    tsvm_release(tsvm_of_tensor(coordinates));
    tsvm_ref_release(&given->ref);
    return status;
}

static tsvm_status *take_tensor(tsvm_reader *r, tsvm_value *out) {
    int kind, dtype;
    TSVM_TRY(tsvm_take_word(r, &tsvm_tensor_words, &kind));
    if (kind == TSVM_WORD_UNDEFINED)
        return tsvm_undefined_tensor(out);
    tsvm_storage *storage = NULL;
    int64_t offset, size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
    size_t rank;
    TSVM_TRY(tsvm_take_word(r, &tsvm_dtype_words, &dtype));
    TSVM_TRY(tsvm_dtype_check(dtype));
    bool requires_grad = kind == TSVM_WORD_TRAINABLE;
    if (kind == TSVM_WORD_NARROW)
        TSVM_TRY(tsvm_take_bool(r, &requires_grad));
    TSVM_TRY((kind == TSVM_WORD_NARROW ? take_narrow_storage : take_storage)(r, &storage));
    TSVM_TRY(tsvm_take_int(r, &offset));
    if (kind == TSVM_WORD_SPARSE)
        return take_sparse(r, dtype, storage, offset, out);
    TSVM_TRY(tsvm_take_below(r, TSVM_MAX_RANK + 1, &rank));
    if (kind == TSVM_WORD_NARROW && (dtype != TSVM_FLOAT32 || rank < 2))
        return tsvm_archive_invalid("a narrow tensor is no float32 weight");
    for (size_t d = 0; d < rank; d++) {
        TSVM_TRY(tsvm_take_int(r, &size[d]));
        TSVM_TRY(tsvm_take_int(r, &stride[d]));
    }
    tsvm_tensor *tensor;
    TSVM_TRY(tsvm_tensor_over(storage, dtype, (int64_t)rank, size, stride, offset, &tensor));
    tensor->requires_grad = requires_grad;
    *out = tsvm_of_tensor(tensor);
    return kind == TSVM_WORD_QUANTISED ? take_qparams(r, tensor) : NULL;
}

static tsvm_status *take_leaf(tsvm_reader *r, tsvm_kind kind, tsvm_value *out) {
    bool flag;
    double real, imaginary;
    const char *name;
    switch (kind) {
    case TSVM_BOOL:
        TSVM_TRY(tsvm_take_bool(r, &flag));
        *out = tsvm_of_bool(flag);
        return NULL;
    case TSVM_INT:
        *out = tsvm_of_int(0);
        return tsvm_take_int(r, &out->i);
    case TSVM_FLOAT:
        *out = tsvm_of_float(0);
        return tsvm_take_float(r, &out->f);
    case TSVM_DEVICE:
        TSVM_TRY(tsvm_take_text(r, &name));
        *out = tsvm_of_device((tsvm_device){0});
        return tsvm_device_parse(name, &out->device);
    case TSVM_COMPLEX:
        TSVM_TRY(tsvm_take_float(r, &real));
        TSVM_TRY(tsvm_take_float(r, &imaginary));
        return tsvm_complex_new(real, imaginary, out);
    case TSVM_STRING:
        return tsvm_take_string(r, out);
    case TSVM_TENSOR:
        return take_tensor(r, out);
    default:
        *out = tsvm_none();
        return NULL;
    }
}

/* The second look finds a list that the value holds twice, under two types. */
static tsvm_status *check_type(tsvm_value value, const tsvm_type *type) {
    if (tsvm_value_has_type(value, type)) {
        tsvm_mark_type(value, type);
        if (tsvm_value_has_type(value, type))
            return NULL;
    }
    return tsvm_archive_invalid("expected a value of type %s, but got another %s",
                                tsvm_show_type(type).text, tsvm_kind_name(value.kind));
}

/* Where a value stands: how deep, and whether it is an attribute, which alone may be unset. */
typedef struct {
    int depth;
    bool attribute;
} position;

/* Leaves what it has made in `out` even on failure, and adds to `weight`. */
static tsvm_status *take_nested(tsvm_reader *r, position at, uint64_t *weight, tsvm_value *out);

static tsvm_status *take_object(tsvm_reader *r, int depth, tsvm_value *out) {
    const tsvm_class *class_of;
    TSVM_TRY(tsvm_take_class(r, &class_of));
    if (class_of->kind == TSVM_CLASS_NAMED_TUPLE || class_of->kind == TSVM_CLASS_INTERFACE)
        return tsvm_archive_invalid("%s can have no objects", class_of->name);
    TSVM_TRY(tsvm_object_new(class_of, out));
    position inside = {depth + 1, .attribute = class_of->kind != TSVM_CLASS_ENUM};
    for (size_t i = 0; i < out->object->count; i++) {
        uint64_t unused = 0; /* no walk by type enters an object */
        tsvm_value *slot = &out->object->attributes[i];
        TSVM_TRY(take_nested(r, inside, &unused, slot));
        if (slot->kind != TSVM_UNSET)
            TSVM_TRY(check_type(*slot, class_of->attributes.items[i].type));
    }
    return NULL;
}

static tsvm_status *take_entry(tsvm_reader *r, position at, uint64_t *weight, tsvm_dict *dict) {
    tsvm_value key = {0}, item = {0};
    tsvm_status *status = take_nested(r, at, weight, &key);
    if (!status)
        status = take_nested(r, at, weight, &item);
    if (!status)
        return tsvm_dict_set(dict, key, item);
    tsvm_release(key);
    tsvm_release(item);
    return status;
}

static tsvm_status *take_container(tsvm_reader *r, tsvm_kind kind, int depth, uint64_t *weight,
                                   tsvm_value *out) {
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    TSVM_TRY(kind == TSVM_DICT   ? tsvm_dict_new(out)
             : kind == TSVM_LIST ? tsvm_list_new(0, out)
                                 : tsvm_tuple_new(0, out));
    position inside = {depth + 1};
    for (size_t i = 0; i < count; i++) {
        if (kind == TSVM_DICT) {
            TSVM_TRY(take_entry(r, inside, weight, out->dict));
        } else {
            /* It grows as its items arrive, so a false count costs nothing. */
            TSVM_TRY(tsvm_list_append(out->list, tsvm_none()));
            TSVM_TRY(take_nested(r, inside, weight, &out->list->items[i]));
        }
    }
    return NULL;
}

static tsvm_status *take_same(tsvm_reader *r, uint64_t *weight, tsvm_value *out) {
    size_t number;
    TSVM_TRY(tsvm_take_below(r, r->values.count, &number));
    *out = tsvm_retain(r->values.items[number].value);
    *weight += r->values.items[number].weight;
    return tsvm_count_repeat(r, r->values.items[number].weight);
}

static tsvm_status *take_nested(tsvm_reader *r, position at, uint64_t *weight, tsvm_value *out) {
    if (at.depth > TSVM_MAX_NESTING + 1)
        return tsvm_error(TSVM_ERR_LIMIT, "values are nested more than %d deep", TSVM_MAX_NESTING);
    int kind;
    TSVM_TRY(tsvm_take_word(r, &tsvm_value_words, &kind));
    if (kind == TSVM_WORD_SAME)
        return take_same(r, weight, out);
    if (kind == TSVM_WORD_UNSET)
        return at.attribute ? NULL : tsvm_archive_invalid("a value is unset");
    uint64_t own = 1;
    TSVM_TRY(kind == TSVM_OBJECT  ? take_object(r, at.depth, out)
             : kind >= TSVM_TUPLE ? take_container(r, kind, at.depth, &own, out)
                                  : take_leaf(r, kind, out));
    *weight += own;
    if (kind < TSVM_STRING)
        return NULL;
    /* It gets its number only now, so no value can contain itself. */
    TSVM_TRY(TSVM_PUSH(&r->values, (tsvm_shared_value){*out, own}));
    tsvm_retain(*out);
    return NULL;
}

tsvm_status *tsvm_take_value(tsvm_reader *r, const tsvm_type *type, tsvm_value *out) {
    uint64_t weight = 0;
    TSVM_TRY(take_nested(r, (position){0}, &weight, out));
    return check_type(*out, type);
}

static tsvm_status *take_extra_files(tsvm_reader *r) {
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    for (size_t i = 0; i < count; i++) {
        const char *name;
        TSVM_TRY(TSVM_PUSH(&r->program->extra_files, (tsvm_extra_file){0}));
        tsvm_extra_file *extra = &r->program->extra_files.items[i];
        TSVM_TRY(tsvm_take_text(r, &name));
        TSVM_TRY(tsvm_string_new(name, strlen(name), &extra->name));
        TSVM_TRY(tsvm_take_string(r, &extra->bytes));
    }
    return NULL;
}

tsvm_status *tsvm_take_state(tsvm_reader *r) {
    const tsvm_type *any = tsvm_type_of_kind(TSVM_TYPE_ANY);
    tsvm_program *program = r->program;
    TSVM_TRY(tsvm_take_value(r, any, &program->root));
    if (program->root.kind != TSVM_OBJECT)
        return tsvm_archive_invalid("its root is not an object");
    size_t count;
    TSVM_TRY(tsvm_take_count(r, &count));
    TSVM_TRY(tsvm_list_new(count, &program->globals));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(tsvm_take_value(r, any, &program->globals.list->items[i]));
    return take_extra_files(r);
}
