/* WAV, FLAC and Ogg files, through libsndfile. */
#include <sndfile.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/formats/formats.h"

typedef struct {
    buffer content;
    sf_count_t at;
} cursor;

typedef ARRAY(float) samples;

static sf_count_t get_length(void *user) {
    return (sf_count_t)((cursor *)user)->content.size;
}

static sf_count_t tell(void *user) {
    return ((cursor *)user)->at;
}

static sf_count_t seek(sf_count_t offset, int whence, void *user) {
    offset += whence == SEEK_CUR ? tell(user) : whence == SEEK_END ? get_length(user) : 0;
    return offset < 0 ? -1 : (((cursor *)user)->at = offset);
}

static sf_count_t read_bytes(void *target, sf_count_t count, void *user) {
    cursor *file = user;
    if (count > get_length(user) - file->at)
        count = get_length(user) - file->at;
    if (count <= 0)
        return 0;
    memcpy(target, (char *)file->content.bytes + file->at, (size_t)count);
    file->at += count;
    return count;
}

/* To the end, since a recorder that writes to a pipe can't put the length in the header. */
static tsvm_status *read_samples(SNDFILE *file, int channels, samples *out) {
    float block[4096];
    for (sf_count_t frames;
         (frames = sf_readf_float(file, block, (int)COUNT_OF(block) / channels)) > 0;)
        for (sf_count_t i = 0; i < frames * channels; i++)
            TRY(APPEND(out, block[i]));
    return sf_error(file) ? failure(TSVM_ERR_FORMAT, "the audio is damaged: %s", sf_strerror(file))
                          : NULL;
}

static tsvm_status *to_tensor(const samples *all, size_t channels, bool mono, tsvm_value **out) {
    size_t frames = all->count / channels;
    TRY(tsvm_value_new_tensor(
        TSVM_FLOAT32, (int64_t[]){mono ? 1 : (int64_t)channels, (int64_t)frames}, 2, NULL, out));
    float *target = tsvm_value_data(*out);
    for (size_t i = 0; i < all->count; i++) {
        if (mono)
            target[i / channels] += all->items[i] / (float)channels;
        else
            target[i % channels * frames + i / channels] = all->items[i];
    }
    return NULL;
}

tsvm_status *audio_decode(buffer content, const reading *how, tsvm_value **out) {
    size_t rate = 0;
    TRY(request_count(how->asked, FLAG_SAMPLE_RATE, INT32_MAX, &rate));
    SF_VIRTUAL_IO io = {get_length, seek, read_bytes, NULL, tell};
    SF_INFO info = {0};
    cursor position = {content};
    SNDFILE *file = sf_open_virtual(&io, SFM_READ, &info, &position);
    if (!file)
        return failure(TSVM_ERR_FORMAT, "cannot read the audio: %s", sf_strerror(NULL));
    samples all = {0};
    tsvm_status *status =
        rate && rate != (size_t)info.samplerate
            ? failure(TSVM_ERR_VALUE,
                      "expected %zu samples a second, but got %d; resample the file", rate,
                      info.samplerate)
            : read_samples(file, info.channels, &all);
    if (!status)
        status = to_tensor(&all, (size_t)info.channels, how->asked->flags[FLAG_MONO], out);
    sf_close(file);
    free(all.items);
    return status;
}
