/* The input is a .tsvm file, or one laid out so that mutations reach its program: the stream before
 * compression, "\n@@\n", and then the storages. Such a stream is read as each version in turn. */
#include <string.h>

#include "serialize/archive/format.h"
#include "serialize/bytes.h"
#include "serialize/identify.h"
#include "tests/fuzz/harness.h"

/* A deflate stream may hold its bytes as they are, in blocks with a header of five bytes. */
static void add_stored_blocks(tsvm_text *file, const uint8_t *bytes, size_t size) {
    do {
        size_t length = size < UINT16_MAX ? size : UINT16_MAX;
        size -= length;
        tsvm_text_add_little(file, size == 0, 1);
        tsvm_text_add_little(file, length | ~length << 16, 4);
        tsvm_text_add(file, bytes, length);
        bytes += length;
    } while (size > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char zeros[TSVM_ARCHIVE_ALIGNMENT];
    const uint8_t *divide = memmem(data, size, "\n@@\n", 4);
    if (!divide) {
        exercise_model(data, size);
        return 0;
    }
    tsvm_archive_header header = {.program_size = (size_t)(divide - data)};
    memcpy(header.magic, TSVM_ARCHIVE_MAGIC, sizeof header.magic);
    tsvm_text file = {0};
    tsvm_text_add(&file, zeros, sizeof header);
    add_stored_blocks(&file, data, header.program_size);
    header.program_stored_size = file.length - sizeof header;
    size_t rest = size - header.program_size - 4;
    tsvm_text_add(&file, zeros, rest > 0 ? tsvm_archive_padding(file.length) : 0);
    tsvm_text_add(&file, divide + 4, rest);
    must(tsvm_text_check(&file));
    header.file_size = file.length;
    for (header.version = 1; header.version <= TSVM_ARCHIVE_VERSION; header.version++) {
        memcpy(file.bytes, &header, sizeof header);
        exercise_model(file.bytes, file.length);
    }
    tsvm_text_free(&file);
    return 0;
}
