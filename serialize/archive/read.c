/* Reads the archive: checks the header, inflates the stream, and takes its sections in order. */
#include "serialize/archive/reader.h"
#include "serialize/crc32.h"
#include "serialize/deflate.h"

static tsvm_status *damaged(const char *part) {
    return tsvm_error(TSVM_ERR_FORMAT,
                      "the archive is damaged: the checksum of its %s does not match its bytes",
                      part);
}

static tsvm_status *wrong_size(uint64_t expected, size_t size) {
    return tsvm_error(TSVM_ERR_FORMAT,
                      "the archive is %s: expected %" PRIu64 " bytes, but the file has %zu",
                      size < expected ? "truncated" : "followed by other data", expected, size);
}

static tsvm_status *read_header(const tsvm_reader *r, tsvm_archive_header *header) {
    const tsvm_file *file = r->file;
    if (file->size < sizeof *header)
        return wrong_size(sizeof *header, file->size);
    memcpy(header, file->bytes, sizeof *header);
    if (r->verify && header->crc != tsvm_crc32(0, header, offsetof(tsvm_archive_header, crc)))
        return damaged("header");
    if (header->version > TSVM_ARCHIVE_VERSION)
        return tsvm_error(TSVM_ERR_UNSUPPORTED,
                          "the archive has version %" PRIu32 ", but tsvm " TSVM_VERSION " reads up "
                          "to version %d; use a later tsvm, or convert the model with this one",
                          header->version, TSVM_ARCHIVE_VERSION);
    if (header->file_size != file->size)
        return wrong_size(header->file_size, file->size);
    if (header->version == 0 || header->program_stored_size > file->size - sizeof *header)
        return tsvm_archive_invalid("its header is wrong");
    return tsvm_check_inflated_size(header->program_size, file->size);
}

static tsvm_status *inflate_program(tsvm_reader *r) {
    tsvm_archive_header header = {0};
    TSVM_TRY(read_header(r, &header));
    const uint8_t *stored = r->file->bytes + sizeof header;
    if (r->verify && header.program_crc != tsvm_crc32(0, stored, header.program_stored_size))
        return damaged("program");
    char *stream;
    TSVM_TRY(tsvm_alloc(header.program_size, &stream));
    r->stream = stream;
    r->version = header.version;
    r->inflated = r->size = header.program_size;
    r->stored_end = sizeof header + header.program_stored_size;
    return tsvm_inflate(stored, header.program_stored_size, stream, r->size);
}

static tsvm_status *read_sections(tsvm_reader *r) {
    TSVM_TRY(inflate_program(r));
    TSVM_TRY(tsvm_take_classes(r));
    TSVM_TRY(tsvm_take_state(r));
    TSVM_TRY(tsvm_take_functions(r));
    if (r->at != r->size || r->stored_end != r->file->size)
        return tsvm_archive_invalid("it holds bytes that its program does not account for");
    return NULL;
}

tsvm_status *tsvm_archive_read(const tsvm_file *file, bool verify, const tsvm_exec *exec,
                               tsvm_registry *registry, tsvm_program *program) {
    tsvm_reader r = {file, verify, exec, registry, program};
    tsvm_status *status = read_sections(&r);
    for (size_t i = 0; i < r.values.count; i++)
        tsvm_release(r.values.items[i].value);
    for (size_t i = 0; i < r.storages.count; i++)
        tsvm_ref_release(&r.storages.items[i]->ref);
    tsvm_free((void *)r.stream);
    tsvm_free(r.names.items);
    tsvm_free(r.types.items);
    tsvm_free(r.values.items);
    tsvm_free(r.storages.items);
    tsvm_free(r.listed_classes.items);
    tsvm_map_free(&r.class_names);
    return tsvm_blame_file(status);
}
