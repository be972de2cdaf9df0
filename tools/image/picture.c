/* What all formats of picture share. */
#include "tools/image/picture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

picture_decoder *decoder_for(buffer content) {
    if (starts_with(content, "RIFF") && content.size >= 12 &&
        memcmp((char *)content.bytes + 8, "WEBP", 4) == 0)
        return webp_decode;
    if (starts_with(content, "GIF87a") || starts_with(content, "GIF89a"))
        return gif_decode;
    if (starts_with(content, "\xFF\xD8\xFF"))
        return jpeg_decode;
    return starts_with(content, "\x89PNG") ? png_decode : NULL;
}

tsvm_status *picture_allocate(picture *image) {
    enum { MOST_PIXELS = 1 << 28 };
    int64_t rows = image->height * (image->frames > 1 ? image->frames : 1);
    if (image->width < 1 || rows < 1 || image->width > MOST_PIXELS / rows)
        return failure(TSVM_ERR_LIMIT,
                       "expected a picture of 1 to %d pixels, but got %" PRId64 " by %" PRId64,
                       MOST_PIXELS, image->width, rows);
    image->samples = calloc((size_t)(image->width * rows * image->channels), image->deep ? 2 : 1);
    return image->samples ? NULL : out_of_memory();
}

/* 0 past the end. */
static size_t exif_number(const uint8_t *exif, size_t size, size_t at, size_t width) {
    size_t number = 0;
    for (size_t i = 0; i < width && at + width <= size; i++)
        number = number << 8 | exif[at + (exif[0] == 'M' ? i : width - 1 - i)];
    return number;
}

int exif_orientation(const uint8_t *exif, size_t size) {
    enum { ORIENTATION_TAG = 0x112, ENTRY_SIZE = 12, VALUE_AT = 8 };
    size_t directory = exif_number(exif, size, 4, 4);
    for (size_t i = 0; i < exif_number(exif, size, directory, 2); i++) {
        size_t entry = directory + 2 + i * ENTRY_SIZE,
               value = exif_number(exif, size, entry + VALUE_AT, 2);
        if (exif_number(exif, size, entry, 2) == ORIENTATION_TAG)
            return value <= 8 ? (int)value : 0;
    }
    return 0;
}

tsvm_status *picture_turn_upright(picture *image) {
    int turn = image->orientation;
    if (turn <= 1)
        return NULL;
    bool sideways = turn >= 5, flip_x = turn == 2 || turn == 3 || turn >= 7,
         flip_y = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    picture upright = {sideways ? image->height : image->width,
                       sideways ? image->width : image->height, image->channels, image->deep};
    size_t size = (size_t)image->channels << image->deep;
    TRY(picture_allocate(&upright));
    for (int64_t y = 0; y < image->height; y++) {
        for (int64_t x = 0; x < image->width; x++) {
            int64_t from = (flip_y ? image->height - 1 - y : y) * image->width +
                           (flip_x ? image->width - 1 - x : x);
            int64_t to = sideways ? x * upright.width + y : y * upright.width + x;
            memcpy((char *)upright.samples + to * size, (char *)image->samples + from * size, size);
        }
    }
    free(image->samples);
    *image = upright;
    return NULL;
}
