/* Puts msgpack scalars and names into the archive's stream. */
#include <msgpack.h>

#include "serialize/archive/writer.h"

bool tsvm_writer_ok(tsvm_writer *w, tsvm_status *status) {
    if (w->stream.failure)
        tsvm_status_free(status);
    else
        w->stream.failure = status;
    return !w->stream.failure;
}

static int add_to_stream(void *stream, const char *bytes, size_t size) {
    tsvm_text_add(stream, bytes, size);
    return 0;
}

#define PACKER(w) (&(msgpack_packer){&(w)->stream, add_to_stream})

void tsvm_put_nil(tsvm_writer *w) {
    msgpack_pack_nil(PACKER(w));
}

void tsvm_put_bool(tsvm_writer *w, bool flag) {
    if (flag)
        msgpack_pack_true(PACKER(w));
    else
        msgpack_pack_false(PACKER(w));
}

void tsvm_put_int(tsvm_writer *w, int64_t number) {
    msgpack_pack_int64(PACKER(w), number);
}

void tsvm_put_float(tsvm_writer *w, double number) {
    msgpack_pack_double(PACKER(w), number);
}

void tsvm_put_bytes(tsvm_writer *w, const void *bytes, size_t size) {
    if (size > UINT32_MAX)
        tsvm_writer_ok(w, tsvm_error(TSVM_ERR_LIMIT, "a string of %zu bytes is too long", size));
    msgpack_pack_bin(PACKER(w), size);
    tsvm_text_add(&w->stream, bytes, size);
}

int64_t tsvm_number_of(const tsvm_map *numbers, const void *key, size_t length) {
    return (int64_t)(uintptr_t)tsvm_map_get(numbers, key, length) - 1;
}

void tsvm_give_number(tsvm_writer *w, tsvm_map *numbers, const void *key, size_t length) {
    const char *kept = key;
    if (length == TSVM_BY_ADDRESS ||
        tsvm_writer_ok(w, tsvm_arena_string(&w->arena, key, length, &kept)))
        tsvm_writer_ok(w, tsvm_map_put(numbers, kept, length, (void *)(numbers->count + 1)));
}

bool tsvm_put_known(tsvm_writer *w, const tsvm_map *numbers, const void *key, size_t length) {
    int64_t number = tsvm_number_of(numbers, key, length);
    if (number >= 0)
        tsvm_put_int(w, number);
    else
        tsvm_put_nil(w);
    return number >= 0 || w->stream.failure;
}

void tsvm_put_name(tsvm_writer *w, const char *name) {
    size_t length = strlen(name);
    int64_t number = tsvm_number_of(&w->names, name, length);
    if (number >= 0) {
        tsvm_put_int(w, number);
        return;
    }
    msgpack_pack_str(PACKER(w), length);
    tsvm_text_add(&w->stream, name, length);
    tsvm_give_number(w, &w->names, name, length);
}

void tsvm_put_word(tsvm_writer *w, const tsvm_vocabulary *vocabulary, size_t member) {
    if (member < vocabulary->count && vocabulary->words[member])
        tsvm_put_name(w, vocabulary->words[member]);
    else
        tsvm_writer_ok(w, tsvm_error(TSVM_ERR_INTERNAL, "the archive has no word for %zu as %s",
                                     member, vocabulary->what));
}
