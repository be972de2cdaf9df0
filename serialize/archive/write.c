/* Writes the archive: the header, the compressed stream, and then each storage. */
#include "serialize/archive/writer.h"
#include "serialize/crc32.h"
#include "serialize/deflate.h"
#include "serialize/identify.h"
#include "serialize/output.h"

static size_t stored_size(const tsvm_blob *blob) {
    return blob->compressed.length > 0 ? blob->compressed.length : blob->storage->bytes;
}

static tsvm_status *make_header(const tsvm_writer *w, const tsvm_text *program,
                                tsvm_archive_header *header) {
    *header = (tsvm_archive_header){.version = TSVM_ARCHIVE_VERSION,
                                    .program_crc = tsvm_crc32(0, program->bytes, program->length),
                                    .file_size = sizeof *header + program->length,
                                    .program_stored_size = program->length,
                                    .program_size = w->stream.length};
    memcpy(header->magic, TSVM_ARCHIVE_MAGIC, sizeof header->magic);
    uint64_t inflated = header->program_size;
    for (size_t i = 0; i < w->blobs.count; i++) {
        const tsvm_blob *blob = &w->blobs.items[i];
        header->file_size += tsvm_archive_padding(header->file_size) + stored_size(blob);
        inflated += blob->compressed.length > 0 ? blob->storage->bytes : 0;
    }
    header->crc = tsvm_crc32(0, header, offsetof(tsvm_archive_header, crc));
    /* Write nothing that would not open. */
    return tsvm_check_inflated_size(inflated, header->file_size);
}

static tsvm_status *write_parts(const tsvm_writer *w, const tsvm_text *program,
                                tsvm_output *output) {
    static const char zeros[TSVM_ARCHIVE_ALIGNMENT];
    tsvm_archive_header header;
    TSVM_TRY(make_header(w, program, &header));
    TSVM_TRY(tsvm_output_write(output, &header, sizeof header));
    TSVM_TRY(tsvm_output_write(output, program->bytes, program->length));
    for (size_t i = 0; i < w->blobs.count; i++) {
        const tsvm_blob *blob = &w->blobs.items[i];
        const void *bytes =
            blob->compressed.length > 0 ? blob->compressed.bytes : blob->storage->data;
        TSVM_TRY(tsvm_exec_poll(w->exec));
        TSVM_TRY(tsvm_output_write(output, zeros, tsvm_archive_padding(output->position)));
        TSVM_TRY(tsvm_output_write(output, bytes, stored_size(blob)));
        tsvm_drop_pages(blob->storage, 0, blob->storage->bytes);
    }
    return tsvm_output_sync(output);
}

static tsvm_status *write_file(tsvm_writer *w, tsvm_text *program, const char *path) {
    tsvm_put_classes(w);
    tsvm_put_state(w);
    tsvm_put_functions(w);
    TSVM_TRY(tsvm_text_check(&w->stream));
    TSVM_TRY(tsvm_deflate(w->stream.bytes, w->stream.length, program));
    tsvm_output output;
    tsvm_status *status = tsvm_output_begin(&output, path);
    return tsvm_output_finish(&output, status ? status : write_parts(w, program, &output));
}

tsvm_status *tsvm_archive_write(const tsvm_program *program, tsvm_archive_options options,
                                const tsvm_exec *exec, tsvm_registry *registry, const char *path) {
    tsvm_writer w = {program, options, exec, registry};
    tsvm_text compressed = {0};
    tsvm_status *status = write_file(&w, &compressed, path);
    tsvm_text_free(&compressed);
    tsvm_text_free(&w.stream);
    tsvm_map *maps[] = {&w.names, &w.types, &w.values, &w.storages, &w.sites, &w.function_numbers};
    for (size_t i = 0; i < TSVM_COUNT_OF(maps); i++)
        tsvm_map_free(maps[i]);
    for (size_t i = 0; i < w.blobs.count; i++)
        tsvm_text_free(&w.blobs.items[i].compressed);
    tsvm_free(w.blobs.items);
    tsvm_free(w.functions.items);
    tsvm_arena_free(&w.arena);
    return status;
}
