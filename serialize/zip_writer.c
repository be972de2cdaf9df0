/* Writes zip files. Every size and offset is in the zip64 form, so large files take no other path.
 */
#include "serialize/zip_writer.h"

#include <string.h>

#include "serialize/bytes.h"
#include "serialize/crc32.h"
#include "serialize/zip_format.h"

enum {
    VERSION_ZIP64 = 45,
    FLAG_UTF8 = 0x800,
    FIRST_DATE = 0x21, /* 1 January 1980, so that the output depends on nothing but the input */
    FIELD_PADDING = 'F' | 'B' << 8,
    ALIGNMENT = 64,
};

typedef struct {
    uint64_t number;
    size_t width;
} field;

static void add_fields(tsvm_text *text, const field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        tsvm_text_add_little(text, fields[i].number, fields[i].width);
}

#define ADD(text, ...)                                                                             \
    add_fields(text, (const field[]){__VA_ARGS__}, TSVM_COUNT_OF(((const field[]){__VA_ARGS__})))

/* What a local header and a directory entry have in common. */
static void add_description(tsvm_text *text, uint32_t crc, size_t name_length, size_t fields_size) {
    ADD(text, {VERSION_ZIP64, 2}, {FLAG_UTF8, 2}, {ZIP_STORED, 2}, {0, 2}, {FIRST_DATE, 2},
        {crc, 4}, {UINT32_MAX, 4}, {UINT32_MAX, 4}, {name_length, 2}, {fields_size, 2});
}

tsvm_status *tsvm_zip_add(tsvm_zip_writer *writer, const char *name, const void *bytes,
                          size_t size) {
    static const char zeros[ALIGNMENT];
    enum { LOCAL_FIELDS = 4 + 16 + 4, DIRECTORY_FIELDS = 4 + 24 };
    uint64_t at = writer->output->position;
    uint32_t crc = tsvm_crc32(0, bytes, size);
    size_t length = strlen(name);
    size_t padding = -(at + ZIP_LOCAL_HEADER_SIZE + length + LOCAL_FIELDS) % ALIGNMENT;

    tsvm_text *entry = &writer->directory;
    ADD(entry, {ZIP_DIRECTORY_ENTRY, 4}, {VERSION_ZIP64, 2});
    add_description(entry, crc, length, DIRECTORY_FIELDS);
    ADD(entry, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {UINT32_MAX, 4}); /* no comment, disk or attribute */
    tsvm_text_add(entry, name, length);
    ADD(entry, {ZIP_FIELD_ZIP64, 2}, {24, 2}, {size, 8}, {size, 8}, {at, 8});
    writer->count++;

    tsvm_text header = {0};
    ADD(&header, {ZIP_LOCAL_HEADER, 4});
    add_description(&header, crc, length, LOCAL_FIELDS + padding);
    tsvm_text_add(&header, name, length);
    ADD(&header, {ZIP_FIELD_ZIP64, 2}, {16, 2}, {size, 8}, {size, 8}, {FIELD_PADDING, 2},
        {padding, 2});
    tsvm_text_add(&header, zeros, padding);
    tsvm_status *status = tsvm_output_drain(writer->output, &header);
    tsvm_text_free(&header);
    return status ? status : tsvm_output_write(writer->output, bytes, size);
}

tsvm_status *tsvm_zip_finish(tsvm_zip_writer *writer, tsvm_status *status) {
    tsvm_text *text = &writer->directory;
    if (!status) {
        uint64_t at = writer->output->position, size = text->length;
        ADD(text, {ZIP_END64, 4}, {ZIP_END64_SIZE - 12, 8}, {VERSION_ZIP64, 2}, {VERSION_ZIP64, 2},
            {0, 8}, {writer->count, 8}, {writer->count, 8}, {size, 8}, {at, 8});
        ADD(text, {ZIP_END64_LOCATOR, 4}, {0, 4}, {at + size, 8}, {1, 4});
        ADD(text, {ZIP_END, 4}, {0, 4}, {UINT32_MAX, 4}, {UINT64_MAX, 8}, {0, 2});
        status = tsvm_output_drain(writer->output, text);
    }
    tsvm_text_free(text);
    return status;
}
