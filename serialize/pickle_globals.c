/* The names that a pickle may use, and what calling each one gives. */
#include "serialize/pickle_globals.h"

#include "serialize/file.h"
#include "serialize/pickle_format.h"
#include "vm/value/quantised.h"
#include "vm/value/sparse.h"

static tsvm_status *read_ints(const tsvm_list *tuple, int64_t *numbers) {
    if (tuple->count > TSVM_MAX_RANK)
        return tsvm_error(TSVM_ERR_LIMIT, "a tensor has rank %zu, but the limit is %d",
                          tuple->count, TSVM_MAX_RANK);
    for (size_t i = 0; i < tuple->count; i++) {
        if (tuple->items[i].kind != TSVM_INT)
            return tsvm_error(TSVM_ERR_FORMAT, "expected ints as sizes and strides, but got %s",
                              tsvm_kind_name(tuple->items[i].kind));
        numbers[i] = tuple->items[i].i;
    }
    return NULL;
}

static bool has_flag(tsvm_value flags, const char *name) {
    for (size_t i = 0; flags.kind == TSVM_DICT && i < flags.dict->count; i++) {
        const tsvm_dict_entry *entry = &tsvm_dict_entries(flags.dict)[i];
        if (entry->key.kind == TSVM_STRING && tsvm_string_is(entry->key.string, name))
            return entry->item.kind == TSVM_BOOL && entry->item.i;
    }
    return false;
}

/* PyTorch may put off a conjugation or a negation. Here it is done at once, on a copy. */
static tsvm_status *apply_lazy_signs(const tsvm_tensor *whole, tsvm_value flags,
                                     tsvm_storage **out) {
    bool negate = has_flag(flags, "neg"), complex = tsvm_dtype_is_complex(whole->dtype);
    bool conjugate = complex && has_flag(flags, "conj");
    if (!negate && !conjugate) {
        tsvm_ref_retain(&whole->storage->ref);
        *out = whole->storage;
        return NULL;
    }
    if (!complex && !tsvm_dtype_is_floating(whole->dtype))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a lazily negated %s tensor is not supported",
                          tsvm_dtype_name(whole->dtype));
    size_t bytes = whole->storage->bytes;
    size_t part = tsvm_element_size(tsvm_dtype_to_real(whole->dtype));
    TSVM_TRY(tsvm_storage_new(bytes, out));
    uint8_t *data = memcpy((*out)->data, whole->storage->data, bytes);
    for (size_t i = 0; i < bytes / part; i++)
        if (negate != (conjugate && i % 2 == 1))
            data[i * part + part - 1] ^= 0x80;
    return NULL;
}

/* `args` start with (storage, offset, sizes, strides). */
static tsvm_status *view_storage(const tsvm_value *args, tsvm_dtype dtype, tsvm_value flags,
                                 tsvm_value *out) {
    int64_t size[TSVM_MAX_RANK], stride[TSVM_MAX_RANK];
    size_t rank = args[2].list->count;
    if (args[3].list->count != rank)
        return tsvm_error(TSVM_ERR_FORMAT, "a tensor has %zu sizes but %zu strides", rank,
                          args[3].list->count);
    TSVM_TRY(read_ints(args[2].list, size));
    TSVM_TRY(read_ints(args[3].list, stride));
    /* From tsvm_unpickle_sizes. */
    bool hollow = args[0].tensor->rank == 1 && args[0].tensor->stride[0] == 0;
    if (hollow)
        memset(stride, 0, sizeof stride);
    tsvm_storage *storage = NULL;
    TSVM_TRY(apply_lazy_signs(args[0].tensor, flags, &storage));
    tsvm_tensor *tensor;
    tsvm_status *status = tsvm_tensor_over(storage, dtype, (int64_t)rank, size, stride,
                                           hollow ? 0 : args[1].i, &tensor);
    tsvm_ref_release(&storage->ref);
    if (status)
        return tsvm_blame_file(status);
    *out = tsvm_of_tensor(tensor);
    return NULL;
}

/* (storage, offset, sizes, strides[, requires_grad, hooks[, flags]]) */
static tsvm_status *rebuild_tensor(const tsvm_value *args, size_t count, tsvm_value *out) {
    TSVM_TRY(view_storage(args, args[0].tensor->dtype, count > 6 ? args[6] : tsvm_none(), out));
    out->tensor->requires_grad = count > 4 && args[4].kind == TSVM_BOOL && args[4].i;
    return NULL;
}

/* (storage, offset, sizes, strides, requires_grad, hooks, dtype[, flags]) */
static tsvm_status *rebuild_from_bytes(const tsvm_value *args, size_t count, tsvm_value *out) {
    TSVM_TRY(tsvm_dtype_check(args[6].i));
    return view_storage(args, (tsvm_dtype)args[6].i, count > 7 ? args[7] : tsvm_none(), out);
}

/* (storage, offset, sizes, strides, (scheme, scales, zero points[, axis]), ...) */
static tsvm_status *rebuild_quantised(const tsvm_value *args, size_t count, tsvm_value *out) {
    (void)count;
    const tsvm_list *params = args[4].list;
    const tsvm_value *items = params->items;
    if (params->count < 3 || items[0].kind != TSVM_INT ||
        (params->count > 3 && items[3].kind != TSVM_INT))
        return tsvm_error(TSVM_ERR_FORMAT, "a quantised tensor lacks its scheme or its scales");
    tsvm_value levels = {0};
    TSVM_TRY(rebuild_tensor(args, 4, &levels));
    tsvm_status *status = tsvm_set_qparams_from(
        levels.tensor, items[0].i, params->count > 3 ? items[3].i : -1, items[1], items[2]);
    if (status)
        tsvm_release(levels);
    else
        *out = levels;
    return tsvm_blame_file(status);
}

/* The tensors are the offsets of a compressed layout, the indices and the values. TorchScript
 * writes (layout, sizes, requires_grad, tensors...), and Python (layout, (tensors..., sizes[,
 * is_coalesced])). */
static tsvm_status *rebuild_sparse(const tsvm_value *args, size_t count, tsvm_value *out) {
    if (args[0].i != TSVM_COO && args[0].i != TSVM_CSR && args[0].i != TSVM_CSC)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "the sparse layout %" PRId64 " is not supported",
                          args[0].i);
    size_t needed = args[0].i == TSVM_COO ? 2 : 3;
    bool from_python = count == 2;
    const tsvm_value *parts = from_python ? args[1].list->items : args + 3;
    size_t given = from_python ? args[1].list->count : count - 3;
    bool sound =
        given >= needed + from_python && (!from_python || parts[needed].kind == TSVM_TUPLE);
    for (size_t i = 0; sound && i < needed; i++)
        sound = parts[i].kind == TSVM_TENSOR;
    if (!sound)
        return tsvm_error(TSVM_ERR_FORMAT, "a sparse tensor lacks one of its parts");
    const tsvm_list *sizes = (from_python ? parts[needed] : args[1]).list;
    tsvm_sparse_format format = {(uint8_t)args[0].i};
    format.is_coalesced =
        given > needed + 1 && parts[needed + 1].kind == TSVM_BOOL && parts[needed + 1].i;
    int64_t size[TSVM_MAX_RANK];
    tsvm_tensor *sparse;
    TSVM_TRY(read_ints(sizes, size));
    TSVM_TRY(tsvm_blame_file(tsvm_sparse_new(format, needed == 3 ? parts[0].tensor : NULL,
                                             parts[needed - 2].tensor, parts[needed - 1].tensor,
                                             (int64_t)sizes->count, size, &sparse)));
    *out = tsvm_of_tensor(sparse);
    return NULL;
}

static tsvm_status *first_argument(const tsvm_value *args, size_t count, tsvm_value *out) {
    (void)count;
    *out = tsvm_retain(args[0]);
    return NULL;
}

static tsvm_status *empty_dict(const tsvm_value *args, size_t count, tsvm_value *out) {
    bool given_nothing = count == 0 || (args[0].kind == TSVM_LIST && args[0].list->count == 0);
    if (!given_nothing)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "an OrderedDict from Python 2 is not supported");
    return tsvm_dict_new(out);
}

/* (name) or (kind, index) */
static tsvm_status *make_device(const tsvm_value *args, size_t count, tsvm_value *out) {
    tsvm_text name = {0};
    tsvm_text_add(&name, args[0].string->bytes, args[0].string->length);
    if (count > 1 && args[1].kind == TSVM_INT)
        tsvm_text_printf(&name, ":%" PRId64, args[1].i);
    tsvm_device device = {0};
    tsvm_status *status = tsvm_text_check(&name);
    if (!status)
        status = tsvm_device_parse(tsvm_text_string(&name), &device);
    tsvm_text_free(&name);
    *out = tsvm_of_device(device);
    return status;
}

static tsvm_status *make_complex(const tsvm_value *args, size_t count, tsvm_value *out) {
    (void)count;
    return tsvm_complex_new(tsvm_number_to_float(args[0]), tsvm_number_to_float(args[1]), out);
}

static tsvm_status *make_layout(const tsvm_value *args, size_t count, tsvm_value *out) {
    (void)count;
    for (*out = tsvm_of_int(0); out->i < (int64_t)TSVM_COUNT_OF(tsvm_layout_names); out->i++)
        if (tsvm_layout_names[out->i] && strncmp(args[0].string->bytes, "torch.", 6) == 0 &&
            strcmp(args[0].string->bytes + 6, tsvm_layout_names[out->i]) == 0)
            return NULL;
    return tsvm_error(TSVM_ERR_UNSUPPORTED, "the layout %s is not supported",
                      args[0].string->bytes);
}

/* Protocol 2 writes bytes as text with one character for each. */
static tsvm_status *encode_latin1(const tsvm_value *args, size_t count, tsvm_value *out) {
    (void)count;
    const tsvm_string *text = args[0].string;
    if (!tsvm_string_is(args[1].string, "latin1"))
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "the encoding %s is not supported",
                          args[1].string->bytes);
    tsvm_text bytes = {0};
    for (size_t i = 0; i < text->length; i++) {
        uint8_t byte = (uint8_t)text->bytes[i];
        if (byte >= 0x80)
            byte = (uint8_t)(byte << 6 | (text->bytes[++i] & 0x3F));
        tsvm_text_add(&bytes, &byte, 1);
    }
    return tsvm_string_from_text(&bytes, out);
}

static tsvm_status *refuse_call(const tsvm_value *args, size_t count, tsvm_value *out) {
    (void)args, (void)count, (void)out;
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "the file calls torch.Tensor, which only Python can do");
}

/* (function, class, its arguments, attributes): a tensor with Python attributes, as nn.Buffer
 * makes. The name of any class but torch.Tensor has been refused. */
static tsvm_status *rebuild_with_attributes(const tsvm_value *args, size_t count, tsvm_value *out) {
    static const tsvm_pickle_function plain = {"torch._utils._rebuild_tensor_v2", rebuild_tensor,
                                               "Titt"};
    (void)count;
    return tsvm_pickle_apply(&plain, args[2], out);
}

static const tsvm_pickle_function functions[] = {
    {"torch._utils._rebuild_tensor_v2", rebuild_tensor, "Titt"},
    {"torch._utils._rebuild_tensor_v3", rebuild_from_bytes, "Titt??i"},
    {"torch._utils._rebuild_tensor", rebuild_tensor, "Titt"},
    {"torch._utils._rebuild_sparse_tensor", rebuild_sparse, "it"},
    {"torch._utils._rebuild_qtensor", rebuild_quantised, "Tittt"},
    {"torch._tensor._rebuild_from_type_v2", rebuild_with_attributes, "??t"},
    {"torch.Tensor", refuse_call, ""},
    {"torch._utils._rebuild_parameter", first_argument, "T"},
    {"torch._utils._rebuild_parameter_with_state", first_argument, "T"},
    {"torch.jit._pickle.build_intlist", first_argument, "l"},
    {"torch.jit._pickle.build_doublelist", first_argument, "l"},
    {"torch.jit._pickle.build_boollist", first_argument, "l"},
    {"torch.jit._pickle.build_tensorlist", first_argument, "l"},
    {"torch.jit._pickle.restore_type_tag", first_argument, "?s"},
    {"torch.Size", first_argument, "t"},
    {"torch.device", make_device, "s"},
    {"torch.serialization._get_layout", make_layout, "s"},
    {"collections.OrderedDict", empty_dict, ""},
    {"builtins.complex", make_complex, "nn"},
    {"__builtin__.complex", make_complex, "nn"},
    {"_codecs.encode", encode_latin1, "ss"},
};

static bool find_number(const char *name, int64_t *out) {
    static const char *const memory_formats[] = {"contiguous_format", "preserve_format",
                                                 "channels_last", "channels_last_3d"};
    for (*out = 0; *out < TSVM_DTYPE_LIMIT; ++*out) {
        const char *type = tsvm_scalar_type_names[*out];
        if (type && (strcmp(name, tsvm_dtype_names[*out]) == 0 ||
                     (strncmp(name, type, strlen(type)) == 0 &&
                      strcmp(name + strlen(type), "Storage") == 0)))
            return true;
    }
    *out = TSVM_PICKLE_QUINT4X2;
    if (strcmp(name, "QUInt4x2Storage") == 0)
        return true;
    *out = TSVM_UINT8;
    if (strcmp(name, "storage.UntypedStorage") == 0)
        return true;
    for (*out = 0; *out < (int64_t)TSVM_COUNT_OF(memory_formats); ++*out)
        if (strcmp(name, memory_formats[*out]) == 0)
            return true;
    for (*out = 0; *out < (int64_t)TSVM_COUNT_OF(tsvm_qscheme_names); ++*out)
        if (strcmp(name, tsvm_qscheme_names[*out]) == 0)
            return true;
    return false;
}

static tsvm_status *refuse_global(const char *name) {
    static const struct {
        const char *part, *what;
    } kinds[] = {
        {"_rebuild_meta_tensor", "a tensor on the meta device"},
        {"Storage", "a tensor of a dtype that tsvm lacks"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(kinds); i++)
        if (strncmp(name, "torch.", 6) == 0 && strstr(name, kinds[i].part))
            return tsvm_error(TSVM_ERR_UNSUPPORTED,
                              "the file holds %s (%s), which is not supported", kinds[i].what,
                              name);
    return tsvm_error(TSVM_ERR_UNSUPPORTED,
                      "expected tensors, numbers, strings and containers, but the file names %s, "
                      "which only Python can make",
                      name);
}

tsvm_status *tsvm_pickle_find_global(const char *name, const tsvm_pickle_function **function,
                                     int64_t *number) {
    for (size_t i = 0; i < TSVM_COUNT_OF(functions); i++) {
        *function = &functions[i];
        if (strcmp(name, functions[i].name) == 0)
            return NULL;
    }
    *function = NULL;
    bool found = strncmp(name, "torch.", 6) == 0 && find_number(name + 6, number);
    return found ? NULL : refuse_global(name);
}

static bool fits(char letter, tsvm_value value) {
    switch (letter) {
    case 'T':
        return value.kind == TSVM_TENSOR;
    case 'i':
        return value.kind == TSVM_INT;
    case 'n':
        return tsvm_is_number(value);
    case 's':
        return value.kind == TSVM_STRING;
    case 't':
        return value.kind == TSVM_TUPLE;
    case 'l':
        return value.kind == TSVM_LIST;
    default:
        return true;
    }
}

tsvm_status *tsvm_pickle_apply(const tsvm_pickle_function *function, tsvm_value args,
                               tsvm_value *out) {
    size_t needed = strlen(function->arguments);
    if (args.kind != TSVM_TUPLE || args.list->count < needed)
        return tsvm_error(TSVM_ERR_FORMAT, "%s takes a tuple of %zu arguments", function->name,
                          needed);
    for (size_t i = 0; i < needed; i++)
        if (!fits(function->arguments[i], args.list->items[i]))
            return tsvm_error(TSVM_ERR_FORMAT, "%s cannot take %s as argument %zu", function->name,
                              tsvm_kind_name(args.list->items[i].kind), i + 1);
    return function->call(args.list->items, args.list->count, out);
}
