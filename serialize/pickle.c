/* Writes values as torch.save does, for torch.load(weights_only=True) to read. */
#include "serialize/pickle.h"

#include <stdio.h>

#include "serialize/bytes.h"
#include "serialize/pickle_format.h"
#include "vm/device/backend.h"
#include "vm/value/quantised.h"
#include "vm/value/sparse.h"
#include "vm/value/type.h"

typedef struct {
    tsvm_zip_writer *zip;
    tsvm_text pickle;
    tsvm_map memo;               /* from a value's address to its memo key plus one */
    tsvm_map keys;               /* from a storage's address to its position below, plus one */
    TSVM_ARRAY(tsvm_dtype) kept; /* the dtype that each record was written for */
    TSVM_ARRAY(tsvm_tensor *)
    made; /* the parts of sparse tensors, whose addresses must stay theirs */
} pickler;

static void emit(pickler *p, uint8_t opcode) {
    tsvm_text_add(&p->pickle, &opcode, 1);
}

static void emit_with(pickler *p, uint8_t opcode, uint64_t number, size_t width) {
    emit(p, opcode);
    tsvm_text_add_little(&p->pickle, number, width);
}

static void emit_global(pickler *p, const char *module, const char *member) {
    tsvm_text_printf(&p->pickle, "%c%s\n%s\n", PICKLE_GLOBAL, module, member);
}

static void emit_int(pickler *p, int64_t number) {
    if (number >= 0 && number <= UINT8_MAX) {
        emit_with(p, PICKLE_BININT1, (uint64_t)number, 1);
    } else if (number == (int32_t)number) {
        emit_with(p, PICKLE_BININT, (uint64_t)number, 4);
    } else {
        emit_with(p, PICKLE_LONG1, 8, 1);
        tsvm_text_add_little(&p->pickle, (uint64_t)number, 8);
    }
}

static void emit_float(pickler *p, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    emit_with(p, PICKLE_BINFLOAT, __builtin_bswap64(bits), 8);
}

static void emit_text(pickler *p, const char *bytes, size_t length) {
    emit_with(p, PICKLE_BINUNICODE, length, 4);
    tsvm_text_add(&p->pickle, bytes, length);
}

static void emit_name(pickler *p, const char *name) {
    emit_text(p, name, strlen(name));
}

static void emit_ints(pickler *p, const int64_t *numbers, int count) {
    emit(p, PICKLE_MARK);
    for (int i = 0; i < count; i++)
        emit_int(p, numbers[i]);
    emit(p, PICKLE_TUPLE);
}

static void emit_call(pickler *p, uint8_t tuple_opcode) {
    emit(p, tuple_opcode);
    emit(p, PICKLE_REDUCE);
}

/* As Python's unpickler judges it, which lets surrogates pass. */
static bool is_utf8(const uint8_t *bytes, size_t length) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t at = 0; at < length;) {
        uint32_t code = bytes[at++];
        if (code < 0x80)
            continue;
        size_t more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
        if (code < 0xC0 || code >= 0xF8 || more > length - at)
            return false;
        code &= 0x3FU >> more;
        for (size_t i = 0; i < more; i++, at++) {
            if ((bytes[at] & 0xC0) != 0x80)
                return false;
            code = code << 6 | (bytes[at] & 0x3FU);
        }
        if (code < least[more] || code > 0x10FFFF)
            return false;
    }
    return true;
}

static tsvm_status *emit_string(pickler *p, const tsvm_string *string) {
    const uint8_t *bytes = (const uint8_t *)string->bytes;
    if (string->length > INT32_MAX)
        return tsvm_error(TSVM_ERR_LIMIT, "a string of %zu bytes is too long to save",
                          string->length);
    if (is_utf8(bytes, string->length)) {
        emit_text(p, string->bytes, string->length);
        return NULL;
    }
    size_t length = string->length;
    for (size_t i = 0; i < string->length; i++)
        length += bytes[i] >> 7;
    emit_global(p, "_codecs", "encode");
    emit_with(p, PICKLE_BINUNICODE, length, 4);
    for (size_t i = 0; i < string->length; i++) {
        if (bytes[i] >= 0x80)
            emit(p, 0xC0 | bytes[i] >> 6);
        emit(p, bytes[i] >= 0x80 ? bytes[i] & 0xBF : bytes[i]);
    }
    emit_name(p, "latin1");
    emit_call(p, PICKLE_TUPLE2);
    return NULL;
}

static tsvm_status *add_storage_record(pickler *p, const tsvm_storage *storage, size_t bytes) {
    char name[48];
    (void)snprintf(name, sizeof name, "archive/data/%zu", p->kept.count);
    if (!storage->backend)
        return tsvm_zip_add(p->zip, name, storage->data, bytes);
    void *copy;
    TSVM_TRY(tsvm_alloc(bytes, &copy));
    tsvm_status *status = storage->backend->download(storage, 0, bytes, copy);
    if (!status)
        status = tsvm_zip_add(p->zip, name, copy, bytes);
    tsvm_free(copy);
    return status;
}

/* Python has no class of storage for the later dtypes, and keeps their elements as bytes. */
static bool is_saved_as_bytes(tsvm_dtype dtype) {
    return dtype >= TSVM_FLOAT8_E5M2;
}

/* PyTorch gives a record one dtype, so a view of another dtype gets a record of its own. */
static tsvm_status *emit_storage(pickler *p, const tsvm_storage *storage, tsvm_dtype dtype) {
    size_t count = storage->bytes / tsvm_element_size(dtype);
    uintptr_t position = (uintptr_t)tsvm_map_get(&p->keys, storage, TSVM_BY_ADDRESS);
    if (position == 0 || p->kept.items[position - 1] != dtype) {
        TSVM_TRY(add_storage_record(p, storage, count * tsvm_element_size(dtype)));
        TSVM_TRY(TSVM_PUSH(&p->kept, dtype));
        position = p->kept.count;
        TSVM_TRY(tsvm_map_put(&p->keys, storage, TSVM_BY_ADDRESS, (void *)position));
    }
    char key[24];
    (void)snprintf(key, sizeof key, "%zu", (size_t)position - 1);
    emit(p, PICKLE_MARK);
    emit_name(p, "storage");
    if (is_saved_as_bytes(dtype))
        emit_global(p, "torch.storage", "UntypedStorage");
    else
        tsvm_text_printf(&p->pickle, "%ctorch\n%sStorage\n", PICKLE_GLOBAL,
                         tsvm_scalar_type_names[dtype]);
    emit_name(p, key);
    emit_name(p, "cpu");
    emit_int(p, (int64_t)(is_saved_as_bytes(dtype) ? count * tsvm_element_size(dtype) : count));
    emit(p, PICKLE_TUPLE);
    emit(p, PICKLE_BINPERSID);
    return NULL;
}

/* Lists stand for the vectors, as in old files, which every release reads. */
static void emit_qparams(pickler *p, const tsvm_tensor *quantised) {
    tsvm_qparams params = tsvm_qparams_of(quantised);
    bool per_channel = params.scheme != TSVM_PER_TENSOR;
    emit(p, PICKLE_MARK);
    emit_global(p, "torch", tsvm_qscheme_names[params.scheme]);
    for (int zeros = 0; zeros < 2; zeros++) {
        if (per_channel) {
            emit(p, PICKLE_EMPTY_LIST);
            emit(p, PICKLE_MARK);
        }
        for (int64_t i = 0; i < params.count; i++) {
            if (zeros && params.scheme != TSVM_PER_CHANNEL_FRACTIONAL)
                emit_int(p, (int64_t)params.zero_points[i]);
            else
                emit_float(p, (zeros ? params.zero_points : params.scales)[i]);
        }
        if (per_channel)
            emit(p, PICKLE_APPENDS);
    }
    if (per_channel)
        emit_int(p, params.axis);
    emit(p, PICKLE_TUPLE);
}

static tsvm_status *emit_tensor(pickler *p, const tsvm_tensor *tensor) {
    if (tensor->undefined) {
        emit(p, PICKLE_NONE);
        return NULL;
    }
    bool as_bytes = is_saved_as_bytes(tensor->dtype);
    emit_global(p, "torch._utils",
                tsvm_is_quantised(tensor) ? "_rebuild_qtensor"
                : as_bytes                ? "_rebuild_tensor_v3"
                                          : "_rebuild_tensor_v2");
    emit(p, PICKLE_MARK);
    TSVM_TRY(emit_storage(p, tensor->storage, tensor->dtype));
    emit_int(p, tensor->offset);
    emit_ints(p, tensor->size, tensor->rank);
    emit_ints(p, tensor->stride, tensor->rank);
    if (tsvm_is_quantised(tensor))
        emit_qparams(p, tensor);
    emit(p, PICKLE_NEWFALSE); /* requires_grad, and then no hooks */
    emit_global(p, "collections", "OrderedDict");
    emit_call(p, PICKLE_EMPTY_TUPLE);
    if (as_bytes)
        emit_global(p, "torch", tsvm_dtype_name(tensor->dtype));
    emit_call(p, PICKLE_TUPLE);
    return NULL;
}

static tsvm_status *emit_sparse(pickler *p, const tsvm_tensor *sparse) {
    enum { OFFSETS, INDICES, VALUES, PARTS };
    for (int i = 0; i < PARTS; i++)
        TSVM_TRY(TSVM_PUSH(&p->made, NULL));
    tsvm_tensor **parts = p->made.items + p->made.count - PARTS;
    TSVM_TRY(tsvm_write_indices(sparse, &parts[OFFSETS], &parts[INDICES]));
    TSVM_TRY(tsvm_tensor_alias(sparse, &parts[VALUES]));
    tsvm_drop_coordinates(parts[VALUES]);
    char layout[32];
    (void)snprintf(layout, sizeof layout, "torch.%s", tsvm_layout_names[sparse->sparse.layout]);
    emit_global(p, "torch._utils", "_rebuild_sparse_tensor");
    emit_global(p, "torch.serialization", "_get_layout");
    emit_name(p, layout);
    emit_call(p, PICKLE_TUPLE1);
    emit(p, PICKLE_MARK);
    for (int i = !parts[OFFSETS]; i < PARTS; i++)
        TSVM_TRY(emit_tensor(p, parts[i]));
    emit_ints(p, sparse->size, sparse->rank);
    if (!parts[OFFSETS])
        emit(p, sparse->sparse.is_coalesced ? PICKLE_NEWTRUE : PICKLE_NEWFALSE);
    emit(p, PICKLE_TUPLE);
    emit_call(p, PICKLE_TUPLE2);
    return NULL;
}

static tsvm_status *emit_value(pickler *p, tsvm_value value, int depth);

static tsvm_status *emit_container(pickler *p, tsvm_value value, int depth) {
    if (depth >= TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "a value contains itself, or is nested more than %d deep",
                          TSVM_MAX_NESTING);
    bool is_tuple = value.kind == TSVM_TUPLE, is_list = value.kind == TSVM_LIST;
    if (!is_tuple)
        emit(p, is_list ? PICKLE_EMPTY_LIST : PICKLE_EMPTY_DICT);
    emit(p, PICKLE_MARK);
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++) {
        if (value.kind == TSVM_OBJECT)
            TSVM_TRY(emit_string(p, value.object->class_of->attributes.items[i].name.string));
        TSVM_TRY(emit_value(p, children[i], depth + 1));
    }
    emit(p, is_tuple ? PICKLE_TUPLE : is_list ? PICKLE_APPENDS : PICKLE_SETITEMS);
    return NULL;
}

/* A tensor or a container that appears twice is written once. */
static tsvm_status *emit_shared(pickler *p, tsvm_value value, int depth) {
    uintptr_t key = (uintptr_t)tsvm_map_get(&p->memo, value.ref, TSVM_BY_ADDRESS);
    if (key > 0) {
        emit_with(p, PICKLE_LONG_BINGET, key - 1, 4);
        return NULL;
    }
    TSVM_TRY(value.kind == TSVM_TENSOR
                 ? (tsvm_is_sparse(value.tensor) ? emit_sparse : emit_tensor)(p, value.tensor)
                 : emit_container(p, value, depth));
    key = p->memo.count + 1;
    emit_with(p, PICKLE_LONG_BINPUT, key - 1, 4);
    return tsvm_map_put(&p->memo, value.ref, TSVM_BY_ADDRESS, (void *)key);
}

static tsvm_status *emit_value(pickler *p, tsvm_value value, int depth) {
    switch (value.kind) {
    case TSVM_NONE:
    case TSVM_UNSET:
        emit(p, PICKLE_NONE);
        return NULL;
    case TSVM_BOOL:
        emit(p, value.i ? PICKLE_NEWTRUE : PICKLE_NEWFALSE);
        return NULL;
    case TSVM_INT:
        emit_int(p, value.i);
        return NULL;
    case TSVM_FLOAT:
        emit_float(p, value.f);
        return NULL;
    case TSVM_COMPLEX:
        emit_global(p, "builtins", "complex");
        emit_float(p, value.z->real);
        emit_float(p, value.z->imaginary);
        emit_call(p, PICKLE_TUPLE2);
        return NULL;
    case TSVM_DEVICE:
        emit_global(p, "torch", "device");
        emit_name(p, tsvm_device_name(value.device));
        emit_call(p, PICKLE_TUPLE1);
        return NULL;
    case TSVM_STRING:
        return emit_string(p, value.string);
    case TSVM_OPAQUE:
        return tsvm_error(TSVM_ERR_TYPE, "a %s cannot be saved", value.opaque->class_of->name);
    default:
        return emit_shared(p, value, depth);
    }
}

static tsvm_status *add_records(pickler *p, tsvm_value value) {
    TSVM_TRY(tsvm_zip_add(p->zip, "archive/version", "3\n", 2));
    TSVM_TRY(tsvm_zip_add(p->zip, "archive/byteorder", "little", 6));
    emit_with(p, PICKLE_PROTO, 2, 1);
    TSVM_TRY(emit_value(p, value, 0));
    emit(p, PICKLE_STOP);
    TSVM_TRY(tsvm_text_check(&p->pickle));
    return tsvm_zip_add(p->zip, "archive/data.pkl", p->pickle.bytes, p->pickle.length);
}

tsvm_status *tsvm_pickle_records(tsvm_zip_writer *zip, tsvm_value value) {
    pickler p = {.zip = zip};
    tsvm_status *status = add_records(&p, value);
    tsvm_text_free(&p.pickle);
    tsvm_map_free(&p.memo);
    tsvm_map_free(&p.keys);
    for (size_t i = 0; i < p.made.count; i++)
        tsvm_release(tsvm_of_tensor(p.made.items[i]));
    tsvm_free(p.made.items);
    tsvm_free(p.kept.items);
    return status;
}
