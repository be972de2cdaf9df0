/* The kinds of file that runmodel reads and writes, each in a source file of its name. */
#pragma once

#include "tools/runmodel/conform.h"
#include "tools/runmodel/files.h"
#include "tools/runmodel/request.h"

/* What an input is read for. */
typedef struct {
    const request *asked;
    const tsvm_type *type; /* the parameter's */
    tsvm_dtype cast;       /* what --cast asks for, or NO_CAST */
} reading;

/* Tells the format by its content, and for text by its name too. `path` may be "-". */
tsvm_status *load_input_file(const char *path, const reading *how, tsvm_value **out);

typedef tsvm_status *writer(const tsvm_value *value, const char *path);
/* By the path's extension; NULL where there is none. */
writer *writer_for(const char *path);

/* Text in UTF-8 or UTF-16 becomes a string in UTF-8, with no byte-order mark, whose lines end in
 * "\n". Free it whether this succeeds or not. */
tsvm_status *decode_text(buffer content, char **out);

/* Arrays become lists, and objects dicts. */
tsvm_status *json_decode(const char *text, tsvm_value **out);
/* From table/: [rows, columns] of float32 unless there is a cast. Writes over the text. */
tsvm_status *table_decode(char *text, const reading *how, tsvm_value **out);
/* float32 [channels, frames], from -1 to 1. */
tsvm_status *audio_decode(buffer content, const reading *how, tsvm_value **out);

/* A dict of the arrays. */
tsvm_status *npz_decode(buffer content, tsvm_value **out);
writer npz_save;

/* Pixels as a file holds them: row by row, each red, green, blue and perhaps alpha. */
typedef struct {
    int64_t width, height;
    int channels;
    bool deep;       /* samples are uint16_t, and not uint8_t */
    int orientation; /* as in EXIF, from 1 to 8; 0 is upright too */
    void *samples;   /* from malloc */
} picture;

/* Free the samples whether these succeed or not. */
tsvm_status *png_decode(buffer content, picture *out);
tsvm_status *jpeg_decode(buffer content, picture *out);
/* `image` is not deep, and may have one channel. Free the bytes whether this succeeds or not. */
tsvm_status *png_encode(const picture *image, buffer *out);

/* Once the rest of the picture is set. */
tsvm_status *picture_allocate(picture *image);
/* `exif` starts at the TIFF header. 0 where it has no orientation. */
int exif_orientation(const uint8_t *exif, size_t size);
/* Turns, resizes, crops and normalises as the flags say: float32 [1, channels, height, width]. */
tsvm_status *picture_to_tensor(const picture *image, const reading *how, tsvm_value **out);
writer picture_save;
