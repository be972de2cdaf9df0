/* Picks the format of a file. */
#include "tools/runmodel/formats/formats.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/runmodel/formats/npy.h"
#include "tools/support/memory_file.h"

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

/* A zip file is told by the name of its first record. */
static bool is_zip_of(buffer content, const char suffix[4]) {
    enum { LENGTH_AT = 26, NAME_AT = 30, SUFFIX = 4 };
    const uint8_t *bytes = content.bytes;
    if (!starts_with(content, "PK\3\4") || content.size < NAME_AT)
        return false;
    size_t end = NAME_AT + (bytes[LENGTH_AT] | (size_t)bytes[LENGTH_AT + 1] << 8);
    return end <= content.size && memcmp(bytes + end - SUFFIX, suffix, SUFFIX) == 0;
}

static tsvm_status *open_audio(int descriptor, const reading *how, audio_reader **out) {
    audio_state *audio = how->audio;
    size_t rate = audio->shares_rate && audio->rate ? audio->rate : audio->wanted_rate;
    TRY(audio_open(descriptor, how->asked->flags[FLAG_MONO], &rate, out));
    audio->rate = audio->rate ? audio->rate : rate;
    return NULL;
}

static tsvm_status *read_audio(buffer content, const reading *how, tsvm_value **out) {
    int descriptor;
    audio_reader *source;
    TRY(open_memory_file(content, &descriptor));
    tsvm_status *status = open_audio(descriptor, how, &source);
    close(descriptor);
    if (!status)
        status = audio_read(source, SIZE_MAX, out);
    audio_close(source);
    return status;
}

static tsvm_status *read_picture(picture_decoder *decode, buffer content, const reading *how,
                                 tsvm_value **out) {
    picture image = {0};
    tsvm_status *status = decode(content, AS_SHOWN, &image);
    if (!status)
        status = picture_turn_upright(&image);
    if (!status)
        status = picture_to_tensor(&image, how, out);
    free(image.samples);
    return status;
}

static tsvm_status *read_text(const char *path, buffer content, const reading *how,
                              tsvm_value **out) {
    char *text;
    tsvm_status *status = decode_text(content, &text);
    if (!status) {
        char first = text[strspn(text, " \t\n")];
        bool json = has_extension(path, ".json") ||
                    (!has_extension(path, ".csv") && (first == '[' || first == '{'));
        status = json ? json_decode(text, out) : table_decode(text, how, out);
    }
    free(text);
    return status;
}

static tsvm_status *decode_file(const char *path, buffer content, const reading *how,
                                tsvm_value **out) {
    if (content.size == 0)
        return failure(TSVM_ERR_FORMAT, "the file is empty");
    if (is_npy(content.bytes, content.size))
        return npy_decode(content.bytes, content.size, out);
    if (is_zip_of(content, ".xml") || is_zip_of(content, "rels") || is_zip_of(content, "type") ||
        starts_with(content, "\xD0\xCF\x11\xE0"))
        return failure(TSVM_ERR_FORMAT, "this is a spreadsheet's own file; save the table as CSV");
    if (starts_with(content, "\x1F\x8B"))
        return failure(TSVM_ERR_FORMAT,
                       "the file is compressed; pipe it from zcat, with - for its name");
    if (is_zip_of(content, ".csv"))
        return failure(TSVM_ERR_FORMAT, "the table is in a zip file; unzip it first");
    if (is_zip_of(content, ".npy"))
        return npz_decode(content, out);
    if (starts_with(content, "PK\3\4") || starts_with(content, "\x80"))
        return tsvm_value_load_memory(content.bytes, content.size, out);
    picture_decoder *decode = is_tiff(content)  ? tiff_decode
                              : is_bmp(content) ? bmp_decode
                                                : decoder_for(content);
    if (decode)
        return read_picture(decode, content, how, out);
    return is_audio(content) ? read_audio(content, how, out) : read_text(path, content, how, out);
}

static tsvm_status *decode_stream(const char *path, FILE *stream, const reading *how,
                                  tsvm_value **out) {
    if (how->in_chunks && !how->audio->from_pipe && is_pipe(stream)) {
        char mark[AUDIO_MARK_SIZE];
        how->audio->from_pipe = true;
        if (can_stream_audio((buffer){mark, peek_pipe(stream, mark, sizeof mark)})) {
            TRY(open_audio(fileno(stream), how, &how->audio->live));
            return audio_read(how->audio->live, 0, out);
        }
    }
    buffer content = {0};
    tsvm_status *status = read_stream(stream, &content);
    if (!status)
        status = decode_file(path, content, how, out);
    free(content.bytes);
    return status;
}

tsvm_status *load_input_file(const char *path, const reading *how, tsvm_value **out) {
    if (is_folder(path))
        return failure(TSVM_ERR_IO, "%s is a folder; --each makes a call for each file in it",
                       path);
    FILE *stream;
    tsvm_status *status = open_input(path, &stream);
    if (!status)
        status = decode_stream(path, stream, how, out);
    close_input(stream);
    return about(strcmp(path, "-") == 0 ? "standard input" : path, status);
}

bool names_audio(const char *path) {
    return has_extension(path, ".wav");
}

bool names_json_lines(const char *path) {
    return has_extension(path, ".jsonl") || has_extension(path, ".ndjson");
}

writer *writer_for(const char *path) {
    static const struct {
        const char *extension;
        writer *write;
    } formats[] = {{".pt", tsvm_value_save},
                   {".pth", tsvm_value_save},
                   {".npy", npy_save},
                   {".npz", npz_save},
                   {".png", picture_save}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (has_extension(path, formats[i].extension))
            return formats[i].write;
    return NULL;
}
