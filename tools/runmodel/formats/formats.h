/* The kinds of file that runmodel reads and writes, each in a source file of its name. */
#pragma once

#include "tools/image/picture.h"
#include "tools/runmodel/conform.h"
#include "tools/runmodel/files.h"
#include "tools/runmodel/formats/audio.h"
#include "tools/runmodel/request.h"

/* What the audio among one call's inputs has in common. */
typedef struct {
    size_t wanted_rate; /* 0 leaves a file at its own */
    bool shares_rate;   /* the first file's rate is then wanted of the others */
    size_t rate;        /* of the first file, as it is given to the model; or 0 */
    bool from_pipe;     /* the input that --chunk cuts is a pipe, of audio or not */
    audio_reader *live; /* its frames, if they are still to be read; the input then has none */
} audio_state;

/* What an input is read for. */
typedef struct {
    const request *asked;
    const tsvm_type *type; /* the parameter's */
    tsvm_dtype cast;       /* what --cast asks for, or NO_CAST */
    audio_state *audio;
    bool in_chunks; /* --chunk will cut it */
} reading;

/* Tells the format by its content, and for text by its name too. `path` may be "-". */
tsvm_status *load_input_file(const char *path, const reading *how, tsvm_value **out);

typedef tsvm_status *writer(const tsvm_value *value, const char *path);
/* Each goes by the path's extension. Audio needs a rate, so it has no writer. */
writer *writer_for(const char *path);
bool names_audio(const char *path);
bool names_json_lines(const char *path);

/* Text in UTF-8 or UTF-16 becomes a string in UTF-8, with no byte-order mark, whose lines end in
 * "\n". Free it whether this succeeds or not. */
tsvm_status *decode_text(buffer content, char **out);

/* Arrays become lists, and objects dicts. */
tsvm_status *json_decode(const char *text, tsvm_value **out);
/* From table/: [rows, columns] of float32 unless there is a cast. Writes over the text. */
tsvm_status *table_decode(char *text, const reading *how, tsvm_value **out);

/* A dict of the arrays. */
tsvm_status *npz_decode(buffer content, tsvm_value **out);
writer npz_save;

/* Resizes, crops and normalises as the flags say: float32 [1, channels, height, width]. */
tsvm_status *picture_to_tensor(const picture *image, const reading *how, tsvm_value **out);
writer picture_save;
