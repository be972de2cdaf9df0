/* Tells files apart by their content, so that a wrong one gets a message that says what it is. */
#include "serialize/identify.h"

/* A model in training mode would keep its dropout and its batch statistics. A trace would keep only
 * the branches that its example took, with no error for other inputs. */
#define EXPORT_IT                                                                                  \
    "in Python, call the model's eval(), and write it with torch.export.export and "               \
    "torch.export.save, or with torch.jit.script and torch.jit.save"
#define LOAD_AND_EXPORT_IT                                                                         \
    "it holds weights but no program, so load them into the model; then, " EXPORT_IT

static const struct {
    const char *what;
    const char *advice;       /* whatever was expected */
    const char *model_advice; /* where a model was */
} descriptions[] = {
    [TSVM_FILE_ARCHIVE] = {"a .tsvm model"},
    [TSVM_FILE_TORCHSCRIPT] = {"a TorchScript model"},
    [TSVM_FILE_CHECKPOINT] = {"a checkpoint from torch.save", NULL, LOAD_AND_EXPORT_IT},
    [TSVM_FILE_OLD_CHECKPOINT] = {"a torch.save checkpoint in the format before PyTorch 1.6",
                                  "load it and save it again with a later PyTorch",
                                  LOAD_AND_EXPORT_IT},
    [TSVM_FILE_EMPTY] = {"empty", "copy or download it again"},
    [TSVM_FILE_CUT_SHORT] = {"truncated after its first bytes", "copy or download it again"},
    [TSVM_FILE_LFS_POINTER] = {"a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    [TSVM_FILE_HTML] = {"an HTML page", "download the raw file, and not the page that shows it"},
    [TSVM_FILE_TEXT] = {"text", "if it was downloaded, it may hold the server's error message"},
    [TSVM_FILE_SAFETENSORS] = {"a safetensors file", NULL, LOAD_AND_EXPORT_IT},
    [TSVM_FILE_ONNX] = {"an ONNX model", NULL, "go back to the PyTorch model: " EXPORT_IT},
    [TSVM_FILE_GGUF] = {"a GGUF model", NULL, "go back to the PyTorch model: " EXPORT_IT},
    [TSVM_FILE_NUMPY] = {"a NumPy array"},
    [TSVM_FILE_PICKLE] = {"a Python pickle", NULL, EXPORT_IT},
    [TSVM_FILE_COMPRESSED] = {"a compressed or tar archive", "unpack it first"},
    [TSVM_FILE_FLATBUFFER] = {"a PyTorch Mobile flatbuffer", NULL,
                              "open it with torch.jit.load, and write it with torch.jit.save"},
    [TSVM_FILE_EXECUTORCH] = {"an ExecuTorch program", NULL, EXPORT_IT},
    [TSVM_FILE_EXPORTED] = {"a torch.export model"},
    [TSVM_FILE_PACKAGE] = {"a torch.package archive, which needs Python", NULL, EXPORT_IT},
    [TSVM_FILE_OTHER_ZIP] = {"a zip file with no data.pkl", "if the file is inside, unzip it"},
    [TSVM_FILE_UNKNOWN] = {"of no kind that tsvm knows", NULL, EXPORT_IT},
};

#define SIGN(kind, at, text)                                                                       \
    { kind, at, text, sizeof(text) - 1 }

static const struct {
    tsvm_file_kind kind;
    size_t at;
    const char *bytes;
    size_t length;
} signs[] = {
    SIGN(TSVM_FILE_ZIP, 0, "PK\3\4"),
    SIGN(TSVM_FILE_ZIP, 0, "PK\5\6"),
    SIGN(TSVM_FILE_ARCHIVE, 0, TSVM_ARCHIVE_MAGIC),
    SIGN(TSVM_FILE_FLATBUFFER, 4, "PTMF"),
    SIGN(TSVM_FILE_EXECUTORCH, 4, "ET1"),
    SIGN(TSVM_FILE_OLD_CHECKPOINT, 2, "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19"),
    SIGN(TSVM_FILE_LFS_POINTER, 0, "version https://git-lfs"),
    SIGN(TSVM_FILE_NUMPY, 0, "\x93NUMPY"),
    SIGN(TSVM_FILE_GGUF, 0, "GGUF"),
    SIGN(TSVM_FILE_SAFETENSORS, 4, "\0\0\0\0{"),
    SIGN(TSVM_FILE_COMPRESSED, 0, "\x1F\x8B\x08"),
    SIGN(TSVM_FILE_COMPRESSED, 0, "\x28\xB5\x2F\xFD"),
    SIGN(TSVM_FILE_COMPRESSED, 1, "7zXZ"),
    SIGN(TSVM_FILE_COMPRESSED, 257, "ustar"),
};

/* A protocol buffer whose first field is a small version number, and whose next is the producer's
 * name or the graph. */
static bool is_onnx(const uint8_t *bytes, size_t size) {
    return size > 3 && bytes[0] == 0x08 && bytes[1] < 0x20 &&
           (bytes[2] == 0x12 || bytes[2] == 0x3A);
}

static tsvm_file_kind identify_text(const uint8_t *bytes, size_t size) {
    char start[512];
    size_t length = size < sizeof start ? size : sizeof start - 1;
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] < ' ' && (bytes[i] < '\t' || bytes[i] > '\r'))
            return TSVM_FILE_UNKNOWN;
        start[i] = (char)(bytes[i] >= 'A' && bytes[i] <= 'Z' ? bytes[i] - 'A' + 'a' : bytes[i]);
    }
    start[length] = 0;
    return strstr(start, "<!doctype html") || strstr(start, "<html") ? TSVM_FILE_HTML
                                                                     : TSVM_FILE_TEXT;
}

tsvm_file_kind tsvm_identify(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return TSVM_FILE_EMPTY;
    for (size_t i = 0; i < TSVM_COUNT_OF(signs); i++) {
        size_t at = signs[i].at, length = signs[i].length;
        if (size >= at + length && memcmp(bytes + at, signs[i].bytes, length) == 0)
            return signs[i].kind;
        if (at == 0 && size < length && memcmp(bytes, signs[i].bytes, size) == 0)
            return TSVM_FILE_CUT_SHORT;
    }
    if (is_onnx(bytes, size))
        return TSVM_FILE_ONNX;
    if (size > 2 && bytes[0] == 0x80 && bytes[1] >= 2 && bytes[1] <= 5)
        return TSVM_FILE_PICKLE;
    return identify_text(bytes, size);
}

tsvm_file_kind tsvm_identify_zip(const tsvm_zip *zip) {
    if (tsvm_zip_has(zip, "archive_format") ||
        tsvm_zip_has(zip, "serialized_exported_program.json"))
        return TSVM_FILE_EXPORTED;
    if (tsvm_zip_has(zip, "model.json"))
        return TSVM_FILE_TORCHSCRIPT;
    if (tsvm_zip_has(zip, ".data/extern_modules"))
        return TSVM_FILE_PACKAGE;
    if (!tsvm_zip_has(zip, "data.pkl"))
        return TSVM_FILE_OTHER_ZIP;
    return tsvm_zip_has(zip, "constants.pkl") ? TSVM_FILE_TORCHSCRIPT : TSVM_FILE_CHECKPOINT;
}

tsvm_status *tsvm_wrong_file(tsvm_file_kind kind, const char *expected, bool wants_model) {
    const char *advice = descriptions[kind].advice;
    if (wants_model && descriptions[kind].model_advice)
        advice = descriptions[kind].model_advice;
    tsvm_status *status = tsvm_error(TSVM_ERR_FORMAT, "expected %s, but the file is %s", expected,
                                     descriptions[kind].what);
    return advice ? tsvm_status_note(status, "%s", advice) : status;
}

tsvm_status *tsvm_check_byte_order(const tsvm_zip *zip) {
    if (!tsvm_zip_has(zip, "byteorder"))
        return NULL;
    tsvm_storage *record;
    TSVM_TRY(tsvm_zip_read(zip, "byteorder", &record));
    bool big = record->bytes >= 3 && memcmp(record->data, "big", 3) == 0;
    tsvm_ref_release(&record->ref);
    return big ? tsvm_error(TSVM_ERR_UNSUPPORTED,
                            "the file is big-endian; save it again on a little-endian machine")
               : NULL;
}
