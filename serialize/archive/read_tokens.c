/* Takes msgpack scalars and names from the archive's stream. */
#include <msgpack.h>

#include "serialize/archive/reader.h"
#include "serialize/limits.h"

enum { NIL = 0xC0 };

tsvm_status *tsvm_archive_invalid(const char *format, ...) {
    char what[512];
    va_list args;
    va_start(args, format);
    tsvm_vformat(what, sizeof what, format, args);
    va_end(args);
    return tsvm_error(TSVM_ERR_FORMAT, "the archive is not valid: %s", what);
}

static tsvm_status *expected(const tsvm_reader *r, const char *what) {
    return tsvm_archive_invalid("expected %s before byte %zu of its program", what, r->at);
}

static bool starts_container(uint8_t byte) {
    return (byte >= 0x80 && byte <= 0x9F) || (byte >= 0xDC && byte <= 0xDF);
}

/* The stream has no arrays or maps, so msgpack never allocates from the zone. What can't be read
 * comes back as nil, which no caller accepts. */
static msgpack_object take(tsvm_reader *r) {
    msgpack_object token;
    msgpack_zone unused = {0};
    if (r->at == r->size || starts_container((uint8_t)r->stream[r->at]) ||
        msgpack_unpack(r->stream, r->size, &r->at, &unused, &token) <= 0)
        token.type = MSGPACK_OBJECT_NIL;
    /* msgpack gives NULL for the bytes of an empty name. */
    if (token.type == MSGPACK_OBJECT_STR && token.via.str.size == 0)
        token.via.str.ptr = "";
    return token;
}

bool tsvm_take_nil(tsvm_reader *r) {
    bool found = r->at < r->size && (uint8_t)r->stream[r->at] == NIL;
    r->at += found;
    return found;
}

tsvm_status *tsvm_take_bool(tsvm_reader *r, bool *out) {
    msgpack_object token = take(r);
    if (token.type != MSGPACK_OBJECT_BOOLEAN)
        return expected(r, "a bool");
    *out = token.via.boolean;
    return NULL;
}

tsvm_status *tsvm_take_int(tsvm_reader *r, int64_t *out) {
    msgpack_object token = take(r);
    if (token.type != MSGPACK_OBJECT_NEGATIVE_INTEGER &&
        (token.type != MSGPACK_OBJECT_POSITIVE_INTEGER || token.via.u64 > INT64_MAX))
        return expected(r, "an int");
    *out = token.via.i64;
    return NULL;
}

tsvm_status *tsvm_take_float(tsvm_reader *r, double *out) {
    msgpack_object token = take(r);
    if (token.type != MSGPACK_OBJECT_FLOAT64 && token.type != MSGPACK_OBJECT_FLOAT32)
        return expected(r, "a float");
    *out = token.via.f64;
    return NULL;
}

tsvm_status *tsvm_take_below(tsvm_reader *r, size_t limit, size_t *out) {
    int64_t number = 0;
    TSVM_TRY(tsvm_take_int(r, &number));
    if (number < 0 || (uint64_t)number >= limit)
        return tsvm_archive_invalid("expected a number below %zu before byte %zu of its program, "
                                    "but got %" PRId64,
                                    limit, r->at, number);
    *out = (size_t)number;
    return NULL;
}

tsvm_status *tsvm_take_count(tsvm_reader *r, size_t *out) {
    return tsvm_take_below(r, r->size - r->at, out);
}

tsvm_status *tsvm_take_string(tsvm_reader *r, tsvm_value *out) {
    msgpack_object token = take(r);
    if (token.type != MSGPACK_OBJECT_BIN)
        return expected(r, "bytes");
    return tsvm_string_new(token.via.bin.ptr, token.via.bin.size, out);
}

tsvm_status *tsvm_count_repeat(tsvm_reader *r, uint64_t weight) {
    r->repeated += weight;
    if (r->repeated > TSVM_MAX_REPEATED_VALUES)
        return tsvm_error(TSVM_ERR_LIMIT, "the archive repeats more than %d values",
                          TSVM_MAX_REPEATED_VALUES);
    return NULL;
}

tsvm_status *tsvm_take_name(tsvm_reader *r, tsvm_archive_name **out) {
    msgpack_object token = take(r);
    if (token.type == MSGPACK_OBJECT_POSITIVE_INTEGER && token.via.u64 < r->names.count) {
        *out = &r->names.items[token.via.u64];
        return tsvm_count_repeat(r, (*out)->length / sizeof(tsvm_value));
    }
    if (token.type != MSGPACK_OBJECT_STR || memchr(token.via.str.ptr, 0, token.via.str.size))
        return expected(r, "a name");
    tsvm_archive_name name = {.length = token.via.str.size};
    TSVM_TRY(tsvm_arena_string(&r->program->arena, token.via.str.ptr, name.length, &name.text));
    TSVM_TRY(TSVM_PUSH(&r->names, name));
    *out = &r->names.items[r->names.count - 1];
    return NULL;
}

tsvm_status *tsvm_take_text(tsvm_reader *r, const char **out) {
    tsvm_archive_name *name = NULL;
    TSVM_TRY(tsvm_take_name(r, &name));
    *out = name->text;
    return NULL;
}

tsvm_status *tsvm_take_word(tsvm_reader *r, const tsvm_vocabulary *vocabulary, int *member) {
    tsvm_archive_name *name = NULL;
    TSVM_TRY(tsvm_take_name(r, &name));
    for (size_t i = 0; name->vocabulary != vocabulary && i < vocabulary->count; i++) {
        if (vocabulary->words[i] && strcmp(vocabulary->words[i], name->text) == 0) {
            name->vocabulary = vocabulary;
            name->member = (int)i;
        }
    }
    if (name->vocabulary != vocabulary)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the archive has '%s' as %s, which needs a later version of tsvm",
                          name->text, vocabulary->what);
    *member = name->member;
    return NULL;
}
