/* The pickle machine. Whatever it makes is acyclic and of bounded depth and size, so that the code
 * which walks the result may recurse. */
#include "serialize/unpickle.h"

#include "serialize/bytes.h"
#include "serialize/limits.h"
#include "serialize/pickle_format.h"
#include "serialize/pickle_globals.h"
#include "vm/base/map.h"
#include "vm/value/quantised.h"

typedef enum {
    VALUE,
    FUNCTION,
    CLASS,          /* `value` is its name */
    UNBUILT_OBJECT, /* between NEWOBJ and BUILD; `value` is its class's name */
} thing_kind;

/* Something that the pickle has made. It lasts until the end, and is known by its position. */
typedef struct {
    tsvm_value value;
    const tsvm_pickle_function *function;
    uint32_t weight; /* its parts, written out in full */
    uint16_t depth;
    uint8_t kind;
    /* It may be inside another container, so adding to it could close a cycle. */
    bool closed;
} thing;

typedef struct {
    const uint8_t *at, *end;
    const tsvm_zip *zip; /* NULL where there are no storages */
    const char *folder;
    bool sizes_only; /* its storages are not read */
    bool skips_code; /* unknown names, and all that they would make, are None */
    const tsvm_unpickle_classes *classes;
    TSVM_ARRAY(thing) things;
    TSVM_ARRAY(uint32_t) stack, marks, memo; /* the memo holds a position plus one, or 0 */
    tsvm_map storages;                       /* by key */
    uint64_t repeated;
    size_t size;
} machine;

static tsvm_status *malformed(const char *what) {
    return tsvm_error(TSVM_ERR_FORMAT, "the pickle is damaged: %s", what);
}

static tsvm_status *take_bytes(machine *m, uint64_t count, const uint8_t **out) {
    *out = m->at;
    if (count > (size_t)(m->end - m->at))
        return malformed("it ends too soon");
    m->at += count;
    return NULL;
}

static tsvm_status *take_number(machine *m, size_t width, uint64_t *out) {
    const uint8_t *bytes;
    TSVM_TRY(take_bytes(m, width, &bytes));
    *out = tsvm_get_little(bytes, width);
    return NULL;
}

/* Takes the thing's value. */
static tsvm_status *push_thing(machine *m, thing made) {
    tsvm_status *status = TSVM_PUSH(&m->things, made);
    if (status) {
        tsvm_release(made.value);
        return status;
    }
    return TSVM_PUSH(&m->stack, (uint32_t)m->things.count - 1);
}

static tsvm_status *push(machine *m, tsvm_value value) {
    return push_thing(m, (thing){.value = value, .weight = 1});
}

static thing *from_top(const machine *m, size_t below) {
    return &m->things.items[m->stack.items[m->stack.count - 1 - below]];
}

/* An opcode may reach no lower than the latest mark. */
static tsvm_status *need(const machine *m, size_t count) {
    size_t floor = m->marks.count > 0 ? m->marks.items[m->marks.count - 1] : 0;
    return m->stack.count - floor >= count ? NULL : malformed("an opcode lacks its operands");
}

static tsvm_status *need_value(const thing *operand) {
    return operand->kind == VALUE ? NULL : malformed("a class or a function is used as a value");
}

static tsvm_status *pop_mark(machine *m, size_t *count) {
    if (m->marks.count == 0)
        return malformed("a mark is missing");
    *count = m->stack.count - m->marks.items[--m->marks.count];
    return NULL;
}

static tsvm_status *push_int(machine *m, size_t width, bool is_signed) {
    if (width > 8)
        return tsvm_error(TSVM_ERR_VALUE, "an int of %zu bytes does not fit in 64 bits", width);
    uint64_t bits = 0;
    TSVM_TRY(take_number(m, width, &bits));
    if (is_signed && width > 0 && width < 8 && bits >> (8 * width - 1))
        bits |= UINT64_MAX << 8 * width;
    return push(m, tsvm_of_int((int64_t)bits));
}

static tsvm_status *push_float(machine *m) {
    uint64_t bits = 0;
    double number;
    TSVM_TRY(take_number(m, 8, &bits));
    bits = __builtin_bswap64(bits);
    memcpy(&number, &bits, sizeof number);
    return push(m, tsvm_of_float(number));
}

static tsvm_status *push_string(machine *m, size_t length_width) {
    uint64_t length = 0;
    const uint8_t *bytes;
    tsvm_value string;
    TSVM_TRY(take_number(m, length_width, &length));
    TSVM_TRY(take_bytes(m, length, &bytes));
    TSVM_TRY(tsvm_string_new((const char *)bytes, length, &string));
    return push(m, string);
}

/* Moves the top `count` things into the container, which is on the stack or about to be. */
static tsvm_status *fill(machine *m, thing *container, size_t count) {
    bool is_dict = container->value.kind == TSVM_DICT;
    if (is_dict && count % 2 != 0)
        return malformed("a key lacks its item");
    for (size_t i = 0; i < count; i++) {
        const thing *item = from_top(m, count - 1 - i);
        /* _rebuild_from_type_v2 takes a function and a class first. It gets None for them. */
        bool may_be_function = container->value.kind == TSVM_TUPLE && count == 4 && i < 2;
        if (item->kind != FUNCTION || !may_be_function)
            TSVM_TRY(need_value(item));
        if (item->depth >= TSVM_MAX_NESTING)
            return tsvm_error(TSVM_ERR_LIMIT, "values are nested more than %d deep",
                              TSVM_MAX_NESTING);
        container->depth = (uint16_t)tsvm_max(container->depth, item->depth + 1);
        container->weight += item->weight;
        if (container->value.kind == TSVM_TUPLE)
            container->value.list->items[i] = tsvm_retain(item->value);
        else if (!is_dict)
            TSVM_TRY(tsvm_list_append(container->value.list, tsvm_retain(item->value)));
        else if (i % 2 == 1)
            TSVM_TRY(tsvm_dict_set(container->value.dict,
                                   tsvm_retain(from_top(m, count - i)->value),
                                   tsvm_retain(item->value)));
    }
    m->stack.count -= count;
    return NULL;
}

/* As a count of operands: all that are above the latest mark. */
#define MARKED SIZE_MAX

static tsvm_status *push_container(machine *m, tsvm_kind kind, size_t count) {
    TSVM_TRY(count == MARKED ? pop_mark(m, &count) : need(m, count));
    thing made = {.weight = 1};
    TSVM_TRY(kind == TSVM_TUPLE  ? tsvm_tuple_new(count, &made.value)
             : kind == TSVM_LIST ? tsvm_list_new(0, &made.value)
                                 : tsvm_dict_new(&made.value));
    tsvm_status *status = fill(m, &made, count);
    if (status)
        tsvm_release(made.value);
    return status ? status : push_thing(m, made);
}

static tsvm_status *add_to_container(machine *m, tsvm_kind kind, size_t count) {
    if (count == MARKED)
        TSVM_TRY(pop_mark(m, &count));
    TSVM_TRY(need(m, count + 1));
    thing *container = from_top(m, count);
    if (container->value.kind != kind)
        return malformed("items are added to what cannot hold them");
    if (container->closed)
        return tsvm_error(TSVM_ERR_UNSUPPORTED, "a %s that may contain itself is not supported",
                          tsvm_kind_name(kind));
    return fill(m, container, count);
}

static tsvm_status *remember(machine *m, uint64_t key) {
    TSVM_TRY(need(m, 1));
    /* Writers number their entries in order. */
    if (key > m->size)
        return malformed("a memo key is too large");
    while (m->memo.count <= key)
        TSVM_TRY(TSVM_PUSH(&m->memo, 0));
    m->memo.items[key] = m->stack.items[m->stack.count - 1] + 1;
    return NULL;
}

static tsvm_status *recall(machine *m, uint64_t key) {
    if (key >= m->memo.count || m->memo.items[key] == 0)
        return malformed("a memo key is unknown");
    TSVM_TRY(TSVM_PUSH(&m->stack, m->memo.items[key] - 1));
    from_top(m, 0)->closed = true;
    m->repeated += from_top(m, 0)->weight;
    if (m->repeated > TSVM_MAX_REPEATED_VALUES)
        return tsvm_error(TSVM_ERR_LIMIT, "the pickle repeats more than %d values",
                          TSVM_MAX_REPEATED_VALUES);
    return NULL;
}

static bool is_first_generation(const machine *m) {
    return m->classes && m->classes->first_generation;
}

static bool is_class(const machine *m, const char *name) {
    if (is_first_generation(m) &&
        (strncmp(name, "__main__.", 9) == 0 || strcmp(name, TSVM_TENSOR_FROM_ID) == 0))
        return true;
    return m->classes && strncmp(name, "__torch__.", 10) == 0;
}

static tsvm_status *push_global(machine *m, const void *module, size_t module_length,
                                const void *member, size_t member_length) {
    tsvm_value name;
    TSVM_TRY(tsvm_string_new(NULL, module_length + 1 + member_length, &name));
    char *text = name.string->bytes;
    memcpy(text, module, module_length);
    text[module_length] = '.';
    memcpy(text + module_length + 1, member, member_length);
    if (is_class(m, text))
        return push_thing(m, (thing){.kind = CLASS, .value = name});
    const tsvm_pickle_function *function;
    int64_t number = 0;
    tsvm_status *status = tsvm_pickle_find_global(text, &function, &number);
    tsvm_release(name);
    if (m->skips_code && tsvm_status_code(status) == TSVM_ERR_UNSUPPORTED) {
        tsvm_status_free(status);
        return push(m, tsvm_none());
    }
    TSVM_TRY(status);
    return function ? push_thing(m, (thing){.kind = FUNCTION, .function = function})
                    : push(m, tsvm_of_int(number));
}

static tsvm_status *global_from_lines(machine *m) {
    const uint8_t *module = m->at, *first = memchr(module, '\n', (size_t)(m->end - module));
    const uint8_t *second = first ? memchr(first + 1, '\n', (size_t)(m->end - first - 1)) : NULL;
    if (!second)
        return malformed("it ends too soon");
    m->at = second + 1;
    return push_global(m, module, (size_t)(first - module), first + 1,
                       (size_t)(second - first - 1));
}

static tsvm_status *global_from_stack(machine *m) {
    TSVM_TRY(need(m, 2));
    tsvm_value module = from_top(m, 1)->value, member = from_top(m, 0)->value;
    if (module.kind != TSVM_STRING || member.kind != TSVM_STRING || m->classes)
        return malformed("a global has no name");
    m->stack.count -= 2;
    return push_global(m, module.string->bytes, module.string->length, member.string->bytes,
                       member.string->length);
}

/* A model needs all of its tensors. In a file of values, one of too high a rank becomes an opaque
 * value that no method accepts, so that the others stay usable. */
static tsvm_status *apply(const machine *m, const tsvm_pickle_function *function, tsvm_value args,
                          tsvm_value *out) {
    static const tsvm_opaque_class beyond_rank = {"tensor with too many dimensions", NULL};
    tsvm_status *status = tsvm_pickle_apply(function, args, out);
    if (m->classes || tsvm_status_code(status) != TSVM_ERR_LIMIT)
        return status;
    tsvm_status_free(status);
    return tsvm_opaque_new(&beyond_rank, 0, out);
}

static bool is_skipped(const machine *m, const thing *code) {
    return m->skips_code && code->kind == VALUE && code->value.kind == TSVM_NONE;
}

/* A tensor with attributes is rebuilt from (function, class, arguments, attributes). The arguments
 * of a wrapper start with its class, and not with a storage. */
static bool rebuilds_wrapper(const machine *m, tsvm_value args) {
    const tsvm_value *items =
        args.kind == TSVM_TUPLE && args.list->count == 4 ? args.list->items : NULL;
    return m->skips_code && items && items[2].kind == TSVM_TUPLE && items[2].list->count > 0 &&
           items[2].list->items[0].kind == TSVM_NONE && items[3].kind == TSVM_DICT;
}

static tsvm_status *reduce(machine *m) {
    TSVM_TRY(need(m, 2));
    const thing *callee = from_top(m, 1), *operand = from_top(m, 0);
    TSVM_TRY(need_value(operand));
    thing made = {.weight = 1};
    if (callee->kind == FUNCTION && rebuilds_wrapper(m, operand->value))
        made.value = tsvm_retain(operand->value.list->items[3]);
    else if (callee->kind == FUNCTION)
        TSVM_TRY(apply(m, callee->function, operand->value, &made.value));
    else if (callee->kind == CLASS)
        TSVM_TRY(m->classes->build_enum(m->classes->user, callee->value.string->bytes,
                                        operand->value, &made.value));
    else if (!is_skipped(m, callee))
        return malformed("a value is called");
    /* A container that is not new is one of the arguments. */
    bool is_container = made.value.kind >= TSVM_TUPLE && made.value.kind <= TSVM_DICT;
    if (is_container && !tsvm_ref_is_unique(made.value.ref))
        made = (thing){made.value, .weight = operand->weight, .closed = true,
                       .depth = (uint16_t)(operand->depth - 1)};
    m->stack.count -= 2;
    return push_thing(m, made);
}

static tsvm_status *new_object(machine *m) {
    TSVM_TRY(need(m, 2));
    if (is_skipped(m, from_top(m, 1))) {
        m->stack.count--;
        return NULL;
    }
    if (from_top(m, 1)->kind != CLASS)
        return malformed("an object has no class");
    tsvm_value name = tsvm_retain(from_top(m, 1)->value);
    m->stack.count -= 2;
    return push_thing(m, (thing){.kind = UNBUILT_OBJECT, .value = name});
}

static tsvm_status *build(machine *m) {
    TSVM_TRY(need(m, 2));
    thing *object = from_top(m, 1);
    const thing *state = from_top(m, 0);
    TSVM_TRY(need_value(state));
    m->stack.count--;
    /* The state of a state_dict is only its version numbers. */
    if (object->value.kind == TSVM_DICT || is_skipped(m, object))
        return NULL;
    if (object->kind != UNBUILT_OBJECT)
        return malformed("a state belongs to no object");
    if (state->depth > TSVM_MAX_NESTING)
        return tsvm_error(TSVM_ERR_LIMIT, "objects are nested more than %d deep", TSVM_MAX_NESTING);
    tsvm_value built;
    TSVM_TRY(m->classes->build_object(m->classes->user, object->value.string->bytes, state->value,
                                      &built));
    tsvm_release(object->value);
    uint16_t depth = state->depth + (state->value.kind != TSVM_DICT);
    *object = (thing){built, .weight = 1, .depth = depth, .closed = true};
    return NULL;
}

/* The machine holds the storage until the end. */
static tsvm_status *find_storage(machine *m, const tsvm_string *key, tsvm_storage **out) {
    *out = tsvm_map_get(&m->storages, key->bytes, key->length);
    if (*out)
        return NULL;
    if (strlen(key->bytes) != key->length)
        return malformed("a storage's key holds a zero byte");
    tsvm_text name = {0};
    tsvm_text_add(&name, m->folder, strlen(m->folder));
    tsvm_text_add(&name, "/", 1);
    tsvm_text_add(&name, key->bytes, key->length);
    tsvm_status *status = tsvm_text_check(&name);
    if (!status)
        status = tsvm_zip_read(m->zip, tsvm_text_string(&name), out);
    tsvm_text_free(&name);
    TSVM_TRY(status);
    status = TSVM_PUSH(&m->things, (thing){.value = tsvm_of_ref(&(*out)->ref)});
    if (status)
        tsvm_ref_release(&(*out)->ref);
    return status ? status : tsvm_map_put(&m->storages, key->bytes, key->length, *out);
}

/* One zero, repeated by a stride of 0. */
static tsvm_status *push_hollow_storage(machine *m, tsvm_dtype dtype, int64_t count) {
    tsvm_storage *storage;
    TSVM_TRY(tsvm_storage_new(tsvm_element_size(dtype), &storage));
    memset(storage->data, 0, storage->bytes);
    tsvm_tensor *whole;
    tsvm_status *status = tsvm_tensor_over(storage, dtype, 1, &count, &(int64_t){0}, 0, &whole);
    tsvm_ref_release(&storage->ref);
    return status ? status : push(m, tsvm_of_tensor(whole));
}

/* Gives each half of a byte a byte of its own, the lower half first, once for each record. */
static tsvm_status *spread_nibbles(machine *m, const tsvm_storage *packed, tsvm_storage **out) {
    *out = tsvm_map_get(&m->storages, packed, TSVM_BY_ADDRESS);
    if (*out)
        return NULL;
    TSVM_TRY(TSVM_RESERVE(&m->things, m->things.count + 1));
    TSVM_TRY(tsvm_storage_new(2 * packed->bytes, out));
    m->things.items[m->things.count++] = (thing){.value = tsvm_of_ref(&(*out)->ref)};
    for (size_t i = 0; i < (*out)->bytes; i++)
        ((uint8_t *)(*out)->data)[i] = ((const uint8_t *)packed->data)[i / 2] >> (i % 2 * 4) & 0xF;
    return tsvm_map_put(&m->storages, packed, TSVM_BY_ADDRESS, *out);
}

/* ("storage", class, key, device, count) becomes a one-dimensional tensor. */
static tsvm_status *push_storage(machine *m) {
    static const tsvm_kind kinds[] = {TSVM_STRING, TSVM_INT, TSVM_STRING, TSVM_STRING, TSVM_INT};
    TSVM_TRY(need(m, 1));
    tsvm_value id = from_top(m, 0)->value;
    m->stack.count--;
    bool sound = m->zip && id.kind == TSVM_TUPLE && id.list->count >= TSVM_COUNT_OF(kinds);
    for (size_t i = 0; sound && i < TSVM_COUNT_OF(kinds); i++)
        sound = id.list->items[i].kind == kinds[i];
    if (!sound)
        return malformed("a persistent id does not name a storage");
    const tsvm_value *parts = id.list->items;
    bool has_nibbles = parts[1].i == TSVM_PICKLE_QUINT4X2;
    tsvm_dtype dtype = has_nibbles ? TSVM_UINT8 : tsvm_level_dtype(parts[1].i);
    TSVM_TRY(tsvm_dtype_check(dtype));
    int64_t count = parts[4].i;
    if (m->sizes_only)
        return push_hollow_storage(m, dtype, count);
    if (count != 0 && tsvm_string_is(parts[3].string, "meta"))
        return tsvm_error(TSVM_ERR_FORMAT, "a tensor was saved on the meta device, so the file "
                                           "lacks its elements; load the weights before saving");
    tsvm_storage *storage;
    TSVM_TRY(find_storage(m, parts[2].string, &storage));
    if (storage->bytes / tsvm_element_size(dtype) != (uint64_t)count)
        return tsvm_error(TSVM_ERR_FORMAT,
                          "expected %" PRId64 " %s elements in record %s/%s, but it has %zu bytes",
                          count, tsvm_dtype_name(dtype), m->folder, parts[2].string->bytes,
                          storage->bytes);
    if (has_nibbles) {
        TSVM_TRY(spread_nibbles(m, storage, &storage));
        count *= 2;
    }
    tsvm_tensor *whole;
    TSVM_TRY(tsvm_tensor_over(storage, dtype, 1, &count, NULL, 0, &whole));
    return push(m, tsvm_of_tensor(whole));
}

/* Opcodes that are followed by a number. */
static tsvm_status *step_with_number(machine *m, uint8_t opcode, size_t width) {
    uint64_t number = 0;
    TSVM_TRY(take_number(m, width, &number));
    if (opcode == PICKLE_BINPUT || opcode == PICKLE_LONG_BINPUT)
        return remember(m, number);
    if (opcode == PICKLE_BINGET || opcode == PICKLE_LONG_BINGET)
        return recall(m, number);
    return opcode == PICKLE_LONG1 ? push_int(m, number, true) : NULL;
}

static tsvm_status *step(machine *m, uint8_t opcode) {
    // clang-format off
    switch (opcode) {
    case PICKLE_PROTO:
    case PICKLE_LONG1:
    case PICKLE_BINPUT:
    case PICKLE_BINGET:           return step_with_number(m, opcode, 1);
    case PICKLE_LONG_BINPUT:
    case PICKLE_LONG_BINGET:      return step_with_number(m, opcode, 4);
    case PICKLE_FRAME:            return step_with_number(m, opcode, 8);
    case PICKLE_MEMOIZE:          return remember(m, m->memo.count);
    case PICKLE_MARK:             return TSVM_PUSH(&m->marks, (uint32_t)m->stack.count);
    case PICKLE_NONE:             return push(m, tsvm_none());
    case PICKLE_NEWTRUE:          return push(m, tsvm_of_bool(true));
    case PICKLE_NEWFALSE:         return push(m, tsvm_of_bool(false));
    case PICKLE_BININT1:          return push_int(m, 1, is_first_generation(m));
    case PICKLE_BININT2:          return push_int(m, 2, false);
    case PICKLE_BININT:           return push_int(m, 4, true);
    case PICKLE_BINFLOAT:         return push_float(m);
    case PICKLE_SHORT_BINUNICODE:
    case PICKLE_SHORT_BINSTRING:
    case PICKLE_SHORT_BINBYTES:   return push_string(m, 1);
    case PICKLE_BINUNICODE:
    case PICKLE_BINSTRING:
    case PICKLE_BINBYTES:         return push_string(m, 4);
    case PICKLE_EMPTY_TUPLE:      return push_container(m, TSVM_TUPLE, 0);
    case PICKLE_TUPLE1:
    case PICKLE_TUPLE2:
    case PICKLE_TUPLE3:           return push_container(m, TSVM_TUPLE, opcode - PICKLE_TUPLE1 + 1);
    case PICKLE_TUPLE:            return push_container(m, TSVM_TUPLE, MARKED);
    case PICKLE_EMPTY_LIST:       return push_container(m, TSVM_LIST, 0);
    case PICKLE_LIST:             return push_container(m, TSVM_LIST, MARKED);
    case PICKLE_EMPTY_DICT:       return push_container(m, TSVM_DICT, 0);
    case PICKLE_DICT:             return push_container(m, TSVM_DICT, MARKED);
    case PICKLE_APPEND:           return add_to_container(m, TSVM_LIST, 1);
    case PICKLE_APPENDS:          return add_to_container(m, TSVM_LIST, MARKED);
    case PICKLE_SETITEM:          return add_to_container(m, TSVM_DICT, 2);
    case PICKLE_SETITEMS:         return add_to_container(m, TSVM_DICT, MARKED);
    case PICKLE_GLOBAL:           return global_from_lines(m);
    case PICKLE_STACK_GLOBAL:     return global_from_stack(m);
    case PICKLE_REDUCE:           return reduce(m);
    case PICKLE_NEWOBJ:           return new_object(m);
    case PICKLE_BUILD:            return build(m);
    case PICKLE_BINPERSID:        return push_storage(m);
    default:
        return tsvm_error(TSVM_ERR_FORMAT, "the pickle has the unknown opcode 0x%02x", opcode);
    }
    // clang-format on
}

static tsvm_status *run(machine *m, tsvm_value *out) {
    /* Positions and weights then fit in 32 bits. */
    if (m->size > TSVM_MAX_PICKLE_BYTES)
        return tsvm_error(TSVM_ERR_LIMIT, "a pickle has %zu bytes, but the limit is %d", m->size,
                          TSVM_MAX_PICKLE_BYTES);
    for (;;) {
        const uint8_t *opcode;
        TSVM_TRY(take_bytes(m, 1, &opcode));
        if (*opcode == PICKLE_STOP)
            break;
        TSVM_TRY(step(m, *opcode));
    }
    TSVM_TRY(need(m, 1));
    TSVM_TRY(need_value(from_top(m, 0)));
    *out = tsvm_retain(from_top(m, 0)->value);
    return NULL;
}

static tsvm_status *unpickle(machine m, const void *bytes, size_t size, tsvm_value *out) {
    m.at = bytes;
    m.end = m.at + size;
    m.size = size;
    tsvm_status *status = run(&m, out);
    for (size_t i = 0; i < m.things.count; i++)
        tsvm_release(m.things.items[i].value);
    tsvm_free(m.things.items);
    tsvm_free(m.stack.items);
    tsvm_free(m.marks.items);
    tsvm_free(m.memo.items);
    tsvm_map_free(&m.storages);
    return status;
}

static tsvm_status *unpickle_record(machine m, tsvm_value *out) {
    tsvm_text record_name = {0};
    tsvm_text_printf(&record_name, "%s.pkl", m.folder);
    tsvm_storage *record = NULL;
    tsvm_status *status = tsvm_text_check(&record_name);
    if (!status)
        status = tsvm_zip_read(m.zip, tsvm_text_string(&record_name), &record);
    tsvm_text_free(&record_name);
    TSVM_TRY(status);
    status = unpickle(m, record->data, record->bytes, out);
    tsvm_ref_release(&record->ref);
    return tsvm_status_note(status, "while reading %s.pkl", m.folder);
}

tsvm_status *tsvm_unpickle_record(const tsvm_zip *zip, const char *name,
                                  const tsvm_unpickle_classes *classes, tsvm_value *out) {
    return unpickle_record((machine){.zip = zip, .folder = name, .classes = classes}, out);
}

tsvm_status *tsvm_unpickle_sizes(const tsvm_zip *zip, const char *name, tsvm_value *out) {
    return unpickle_record((machine){.zip = zip, .folder = name, .sizes_only = true}, out);
}

tsvm_status *tsvm_unpickle_wrapper(const tsvm_zip *zip, const char *name, tsvm_value *out) {
    return unpickle_record((machine){.zip = zip, .folder = name, .skips_code = true}, out);
}

tsvm_status *tsvm_unpickle_plain(const void *bytes, size_t size, tsvm_value *out) {
    return unpickle((machine){0}, bytes, size, out);
}
