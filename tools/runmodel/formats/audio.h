/* Sound, from a file or as a pipe delivers it, and to a file. */
#pragma once

#include "tools/runmodel/values.h"

/* An open file, which gives frames at the rate that was asked for. */
typedef struct audio_reader audio_reader;

enum { AUDIO_MARK_SIZE = 12 };
/* Both go by the first AUDIO_MARK_SIZE bytes. */
bool is_audio(buffer content);
bool can_stream_audio(buffer content);

/* Reads from a copy of the descriptor. A `*rate` of 0 is set to the file's own. Close the reader
 * whether this succeeds or not. */
tsvm_status *audio_open(int descriptor, bool mono, size_t *rate, audio_reader **out);
/* The next frames, as float32 [channels, frames] from -1 to 1. They are fewer than `most` only at
 * the end. Audio with none at all is an error. */
tsvm_status *audio_read(audio_reader *source, size_t most, tsvm_value **out);
void audio_close(audio_reader *source);

/* A WAV file of the first tensor of each piece, one after another, without the last `surplus`
 * frames. */
tsvm_status *audio_save(const values *pieces, size_t surplus, size_t rate, const char *path);
