/* WAV, FLAC, Ogg and MP3 files, through libsndfile, and resampling, through libsoxr. */
#include "tools/runmodel/formats/audio.h"

#include <sndfile.h>
#include <soxr.h>
#include <unistd.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/files.h"
#include "tools/support/lazy_library.h"
#include "tools/support/memory_file.h"

/* clang-format off */
#define SNDFILE_FUNCTIONS(F)                                                                       \
    F(sf_open_fd) F(sf_close) F(sf_error) F(sf_strerror) F(sf_command) F(sf_readf_float)           \
    F(sf_writef_float)
#define SOXR_FUNCTIONS(F) F(soxr_create) F(soxr_process) F(soxr_delete)
LAZY_LIBRARY(libsndfile, SNDFILE_SONAME, SNDFILE_FUNCTIONS)
LAZY_LIBRARY(libsoxr, SOXR_SONAME, SOXR_FUNCTIONS)
/* clang-format on */

enum { BLOCK_SAMPLES = 4096, MOST_RATIO = 1000, MOST_CHANNELS_SAVED = 64 };

struct audio_reader {
    SNDFILE *file;
    SF_INFO stored;
    size_t channels, rate; /* of what it gives */
    soxr_t resampler;      /* NULL at the file's own rate */
    ARRAY(float) ready;    /* interleaved */
    bool has_frames, ended;
};

/* An ID3 tag, or a frame of MPEG's layer III. */
static bool is_mp3(buffer content) {
    const uint8_t *bytes = content.bytes;
    return content.size >= 4 &&
           (starts_with(content, "ID3") ? bytes[3] >= 2 && bytes[3] <= 4
                                        : bytes[0] == 0xFF && (bytes[1] & 0xE6) == 0xE2);
}

static bool is_wave(buffer content, const char *mark) {
    return starts_with(content, mark) && content.size >= 12 &&
           memcmp((char *)content.bytes + 8, "WAVE", 4) == 0;
}

/* libsndfile seeks in the other formats. With MP3 from a pipe, its 1.2.0 reads outside a buffer. */
bool can_stream_audio(buffer content) {
    return is_wave(content, "RIFF") || is_wave(content, "RIFX") || starts_with(content, "OggS");
}

bool is_audio(buffer content) {
    return can_stream_audio(content) || is_wave(content, "RF64") || starts_with(content, "fLaC") ||
           is_mp3(content);
}

static tsvm_status *resampling_failure(soxr_error_t error) {
    return error ? failure(TSVM_ERR_VALUE, "cannot resample the audio: %s", error) : NULL;
}

static tsvm_status *start_resampling(audio_reader *s) {
    size_t stored = (size_t)s->stored.samplerate;
    if (s->rate > MOST_RATIO * stored || stored > MOST_RATIO * s->rate)
        return failure(TSVM_ERR_LIMIT, "cannot resample from %zu to %zu Hz, over %d times apart",
                       stored, s->rate, MOST_RATIO);
    TRY(libsoxr_open());
    soxr_error_t error;
    s->resampler = libsoxr.soxr_create((double)stored, (double)s->rate, (unsigned)s->channels,
                                       &error, NULL, NULL, NULL);
    return resampling_failure(error);
}

/* libsndfile closes the descriptor that it fails to open, whatever it is told, so it gets a copy.
 */
static SNDFILE *open_copy(int descriptor, int mode, SF_INFO *info) {
    return libsndfile.sf_open_fd(dup(descriptor), mode, info, SF_TRUE);
}

tsvm_status *audio_open(int descriptor, bool mono, size_t *rate, audio_reader **out) {
    audio_reader *s = *out = calloc(1, sizeof *s);
    if (!s)
        return out_of_memory();
    TRY(libsndfile_open());
    s->file = open_copy(descriptor, SFM_READ, &s->stored);
    if (!s->file)
        return failure(TSVM_ERR_FORMAT, "cannot read the audio: %s", libsndfile.sf_strerror(NULL));
    s->channels = mono ? 1 : (size_t)s->stored.channels;
    s->rate = *rate = *rate ? *rate : (size_t)s->stored.samplerate;
    return s->rate == (size_t)s->stored.samplerate ? NULL : start_resampling(s);
}

void audio_close(audio_reader *source) {
    if (!source)
        return;
    if (source->resampler)
        libsoxr.soxr_delete(source->resampler);
    if (source->file)
        libsndfile.sf_close(source->file);
    free(source->ready.items);
    free(source);
}

static tsvm_status *keep(audio_reader *s, const float *block, size_t frames) {
    for (size_t i = 0; i < frames * s->channels; i++)
        TRY(APPEND(&s->ready, block[i]));
    return NULL;
}

/* No frames mark the end, at which the resampler gives up what it has held back. */
static tsvm_status *resample(audio_reader *s, const float *block, size_t frames) {
    float resampled[BLOCK_SAMPLES];
    const float *input = frames ? block : NULL;
    for (size_t made = 1; made > 0; frames = 0) {
        TRY(resampling_failure(libsoxr.soxr_process(s->resampler, input, frames, NULL, resampled,
                                                    BLOCK_SAMPLES / s->channels, &made)));
        TRY(keep(s, resampled, made));
    }
    return NULL;
}

static void average_channels(float *block, size_t frames, size_t channels) {
    for (size_t frame = 0; frame < frames; frame++) {
        float mean = 0;
        for (size_t c = 0; c < channels; c++)
            mean += block[frame * channels + c] / (float)channels;
        block[frame] = mean;
    }
}

/* Asks for no more than the `missing` frames take, since a pipe makes it wait for them all. The
 * header's length is no guide: a recorder that writes to a pipe can't know it. */
static tsvm_status *read_block(audio_reader *s, size_t missing) {
    float block[BLOCK_SAMPLES];
    size_t channels = (size_t)s->stored.channels, frames = BLOCK_SAMPLES / channels;
    double needed = (double)missing * s->stored.samplerate / (double)s->rate;
    frames = needed >= (double)frames ? frames : needed < 1 ? 1 : (size_t)needed;
    frames = (size_t)libsndfile.sf_readf_float(s->file, block, (sf_count_t)frames);
    if (libsndfile.sf_error(s->file))
        return failure(TSVM_ERR_FORMAT, "the audio is damaged: %s",
                       libsndfile.sf_strerror(s->file));
    s->ended = frames == 0;
    s->has_frames |= frames > 0;
    if (s->channels < channels)
        average_channels(block, frames, channels);
    return s->resampler ? resample(s, block, frames) : keep(s, block, frames);
}

tsvm_status *audio_read(audio_reader *source, size_t most, tsvm_value **out) {
    size_t channels = source->channels, frames;
    while ((frames = source->ready.count / channels) < most && !source->ended)
        TRY(read_block(source, most - frames));
    if (source->ended && !source->has_frames)
        return failure(TSVM_ERR_FORMAT,
                       "the audio has no samples, or its header says so, as an unfinished one may");
    frames = frames < most ? frames : most;
    TRY(tsvm_value_new_tensor(TSVM_FLOAT32, (int64_t[]){(int64_t)channels, (int64_t)frames}, 2,
                              NULL, out));
    float *target = tsvm_value_data(*out), *ready = source->ready.items;
    for (size_t i = 0; i < frames * channels; i++)
        target[i % channels * frames + i / channels] = ready[i];
    source->ready.count -= frames * channels;
    if (source->ready.count > 0)
        memmove(ready, ready + frames * channels, source->ready.count * sizeof *ready);
    return NULL;
}

static tsvm_status *measure(const tsvm_value *piece, const tsvm_value **tensor, SF_INFO *out) {
    TRY(first_tensor(piece, tensor));
    tsvm_dtype dtype = tsvm_value_dtype(*tensor);
    if (dtype != TSVM_INT16 && widened(dtype) != TSVM_FLOAT64)
        return failure(TSVM_ERR_TYPE, "expected audio of floats or int16, but got %s",
                       tsvm_dtype_name(dtype));
    const int64_t *sizes = tsvm_value_sizes(*tensor);
    size_t rank = tsvm_value_rank(*tensor);
    int64_t frames = rank > 0 ? sizes[rank - 1] : 0, channels = rank > 1 ? sizes[rank - 2] : 1;
    if (channels < 1 || channels > MOST_CHANNELS_SAVED ||
        (size_t)(channels * frames) != tsvm_value_count(*tensor))
        return failure(TSVM_ERR_SHAPE,
                       "audio is [frames] or [channels, frames], with up to %d channels and no "
                       "batch beyond 1, but got %s",
                       MOST_CHANNELS_SAVED, show_sizes(*tensor).text);
    out->frames = frames;
    out->channels = (int)channels;
    out->format = SF_FORMAT_WAV | (dtype == TSVM_INT16 ? SF_FORMAT_PCM_16 : SF_FORMAT_FLOAT);
    return NULL;
}

static tsvm_status *write_piece(SNDFILE *file, const SF_INFO *whole, const tsvm_value *piece,
                                size_t surplus) {
    const tsvm_value *tensor;
    SF_INFO info = {0};
    TRY(measure(piece, &tensor, &info));
    if (info.channels != whole->channels || info.format != whole->format)
        return failure(TSVM_ERR_SHAPE, "the chunks' results differ in their channels or dtype");
    size_t count = tsvm_value_count(tensor), channels = (size_t)info.channels;
    float *planar = calloc(2 * count + 1, sizeof *planar);
    if (!planar)
        return out_of_memory();
    float *interleaved = planar + count;
    tsvm_status *status = tsvm_value_read(tensor, TSVM_FLOAT32, planar, count);
    for (size_t i = 0; i < count; i++)
        interleaved[i] = planar[i % channels * (size_t)info.frames + i / channels];
    sf_count_t frames = info.frames - (sf_count_t)surplus;
    if (!status && libsndfile.sf_writef_float(file, interleaved, frames) != frames)
        status = failure(TSVM_ERR_IO, "cannot write the audio: %s", libsndfile.sf_strerror(file));
    free(planar);
    return status;
}

static tsvm_status *encode(const values *pieces, size_t surplus, size_t rate, int descriptor) {
    const tsvm_value *tensor;
    SF_INFO info = {.samplerate = (int)rate};
    TRY(libsndfile_open());
    TRY(measure(pieces->items[0], &tensor, &info));
    SNDFILE *file = open_copy(descriptor, SFM_WRITE, &info);
    if (!file)
        return failure(TSVM_ERR_IO, "cannot write the audio: %s", libsndfile.sf_strerror(NULL));
    /* The first keeps int16 levels as they are. The chunk of peaks would hold the time of day. */
    libsndfile.sf_command(file, SFC_SET_NORM_FLOAT, NULL, SF_FALSE);
    libsndfile.sf_command(file, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE);
    tsvm_status *status = NULL;
    for (size_t i = 0; i < pieces->count && !status; i++)
        status = write_piece(file, &info, pieces->items[i], i + 1 == pieces->count ? surplus : 0);
    libsndfile.sf_close(file);
    if (!status && lseek(descriptor, 0, SEEK_END) > UINT32_MAX)
        return failure(TSVM_ERR_LIMIT, "a WAV file holds under 4 GB; save the result as .npy");
    return status;
}

tsvm_status *audio_save(const values *pieces, size_t surplus, size_t rate, const char *path) {
    int descriptor;
    buffer content = {0};
    TRY(open_memory_file(content, &descriptor));
    FILE *stream = fdopen(descriptor, "rb");
    if (!stream) {
        close(descriptor);
        return out_of_memory();
    }
    tsvm_status *status = encode(pieces, surplus, rate, descriptor);
    lseek(descriptor, 0, SEEK_SET);
    if (!status)
        status = read_stream(stream, &content);
    fclose(stream);
    return write_and_free(status, path, content);
}
