/* Tells files apart by their content, so that a wrong one gets a message that says what it is. */
#pragma once

#include "serialize/zip.h"

typedef enum {
    TSVM_FILE_ZIP, /* see tsvm_identify_zip */
    TSVM_FILE_ARCHIVE,
    TSVM_FILE_TORCHSCRIPT,
    TSVM_FILE_CHECKPOINT,
    TSVM_FILE_OLD_CHECKPOINT,
    TSVM_FILE_EMPTY,
    TSVM_FILE_CUT_SHORT,
    TSVM_FILE_LFS_POINTER,
    TSVM_FILE_HTML,
    TSVM_FILE_TEXT,
    TSVM_FILE_SAFETENSORS,
    TSVM_FILE_ONNX,
    TSVM_FILE_GGUF,
    TSVM_FILE_NUMPY,
    TSVM_FILE_PICKLE,
    TSVM_FILE_COMPRESSED,
    TSVM_FILE_FLATBUFFER,
    TSVM_FILE_EXECUTORCH,
    TSVM_FILE_EXPORTED,
    TSVM_FILE_PACKAGE,
    TSVM_FILE_OTHER_ZIP,
    TSVM_FILE_UNKNOWN,
} tsvm_file_kind;

/* The first bytes of tsvm's own archive. A transfer in text mode would change them. */
#define TSVM_ARCHIVE_MAGIC "\x89TSVM\r\n\x1A"

tsvm_file_kind tsvm_identify(const uint8_t *bytes, size_t size);
tsvm_file_kind tsvm_identify_zip(const tsvm_zip *zip);
/* Says what was `expected`, what the file is, and what to do about it. */
tsvm_status *tsvm_wrong_file(tsvm_file_kind kind, const char *expected, bool wants_model);
/* Refuses an archive that was written on a big-endian machine. */
tsvm_status *tsvm_check_byte_order(const tsvm_zip *zip);
